"""How much longer remapping makes a first launch on the CPU, over kernels that are hard on the driver's compiler.

usage: python bench/cpu_first_launch.py [--build DIR] [--remap MODE] [NAME...]

Each shape of kernel grows by repeating one statement. A time is the processor's, the driver's child processes
included, with every cache off and the driver's compiler already started: that start would hide a large ratio.
"""

import argparse
import os
import statistics
import sys
import tempfile
import textwrap
import time
from pathlib import Path
from typing import Any

import numpy as np

BOUND = 3
THREADS = 1 << 16
REPEATS = (1, 4, 16, 48)

# K stands for the number of each repeat, and N for how many there are. A statement with no K is not repeated.
SHAPES = {
    "arithmetic": "x = x * y + K; y = y * x - K",
    "bands": "for k in range(N):\n    if x > k / N:\n        out[i, 0] += table[int(x * k)]",
    "branches": "if x > K / N:\n    y = y * x + K\nelse:\n    x = x - y",
    "guarded stores": "if x > K / N:\n    out[i, K] = y",
    "guarded loads": "if x > K / N:\n    y += a[i + K]",
    "gathers": "x += table[int(x * K) & 63]",
    "scatters": "out[order[i], K] = x",
    "rows": "for k in range(N):\n    out[i, k] = rows[i, k] * x",
    "stencil": "for k in range(N):\n    x += a[(i * 3 + k) % a.size] * table[k]",
    "divisions": "n = n // (order[i + K] + 3) + n % (i + K)",
    "hashes": "n = (n ^ n >> 13) * (6364136223846793005 + K); x += n & 255",
    "bytes": "octets[i + K * 65536] = min(octets[i + K * 65536] * x + y, 255)",
    "sines": "x = math.sin(x * K) + math.cos(y); y += x",
    "powers": "x = abs(x) ** y + K",
    "remainders": "x = (x + K) % y + x // y",
    "functions": "x = (math.erfc, math.tan, math.lgamma, math.atanh, math.cbrt, math.log1p, math.sinh, math.acos, "
    "math.gamma, math.exp2, math.asinh, math.tanh, math.log10, math.erf, math.cos, math.atan)[K % 16](x) + y",
    "searches": "while x < K + 2:\n    x += abs(y) + 1\n    if a[int(abs(x)) & 63] > 0.9:\n        break",
    "atomics": "atomic.add(bins, int(abs(x * K)) & 63, y)",
    "guarded atomics": "if x > K / N:\n    atomic.add(bins, int(math.exp(x * y)) & 63, y)",
}


def source_of(statement: str, repeats: int) -> str:
    parts = [statement.replace("K", str(k + 1)) for k in range(repeats if "K" in statement else 1)]
    body = textwrap.indent("\n".join(parts).replace("N", str(repeats)), "    ")
    return (
        "@kernel\ndef k(a, table, rows, order, octets, bins, out, result):\n    i = grid(1)\n"
        f"    x, y, n = a[i], a[i + 1], order[i]\n{body}\n    result[i] = x + y + n\n"
    )


def processor_seconds() -> float:
    children = os.times()
    return time.process_time() + children.children_user + children.children_system


def make_arguments(krn: Any, dtype: str) -> list[Any]:
    random, width = np.random.default_rng(0), max(REPEATS) + 1
    reals = [random.random(shape).astype(dtype) for shape in (THREADS + 64, 64, (THREADS, width))]
    order = np.r_[random.permutation(THREADS), np.arange(64)]
    outputs = np.zeros(THREADS * width, "u1"), *(np.zeros(shape, dtype) for shape in (64, (THREADS, width), THREADS))
    return [krn.cuda.to_device(each) for each in (*reals, order, *outputs)]


def first_launch_seconds(krn: Any, path: Path, source: str, remap: str, arguments: list[Any]) -> float:
    path.write_text(source)
    began = processor_seconds()
    krn.load(path, remap=remap)[path.stem].over(THREADS)(*arguments)
    krn.cuda.synchronize()
    return processor_seconds() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(SHAPES))
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parent.parent / "build")
    parser.add_argument("--remap", default="auto")
    options = parser.parse_args()
    ratios: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(KRN_DEVICE="cpu", KRN_CACHE="0", POCL_CACHE_DIR=folder)
        sys.path.insert(0, str(options.build / "python"))
        krn = __import__("krn")

        def measure(source: str, remap: str, arguments: list[Any]) -> float:
            # Each kernel has a name of its own, so that none is found in the driver's cache.
            name = f"k{len(os.listdir(folder))}"
            named = source.replace("def k(", f"def {name}(")
            return first_launch_seconds(krn, Path(folder, f"{name}.krn"), named, remap, arguments)

        for dtype in ("float32", "float64"):
            arguments = make_arguments(krn, dtype)
            measure(source_of("pass", 1), "never", arguments)
            for name in options.names:
                cells = []
                for repeats in REPEATS:
                    source = source_of(SHAPES[name], repeats)
                    plain, remapped = (measure(source, remap, arguments) for remap in ("never", options.remap))
                    ratios.append(remapped / plain)
                    cells.append(f"{remapped:5.2f} /{plain:5.2f} = {ratios[-1]:4.1f}")
                print(f"{name:16}{dtype:9}", *cells, sep="   ", flush=True)
    print(f"{len(ratios)} kernels: median {statistics.median(ratios):.2f}x, most {max(ratios):.2f}x of --remap=never")
    return int(max(ratios) > BOUND)


if __name__ == "__main__":
    sys.exit(main())
