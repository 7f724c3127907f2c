"""Runs generated kernels with --remap=always and with -O0, and lists those whose arrays differ afterwards.

usage: python tests/remap/compare.py [--build DIR] [--device NAME] [--jobs N] FIRST_SEED END_SEED
       python tests/remap/compare.py --show FIRST_SEED END_SEED
"""

import argparse
import ctypes
import functools
import multiprocessing
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "bench"))

from binding import GRID_THREADS, Grid, KrnError, Library, make_args  # noqa: E402
from generator import View, generate  # noqa: E402
from jobs import Input  # noqa: E402


def sizes(numbers):
    return (ctypes.c_int64 * len(numbers))(*numbers)


@functools.cache
def connect(build, name):
    library = Library(build)
    return library, library.make("open", "close", name.encode(), None)


def run(library, device, case, **settings):
    """Returns each whole buffer, so that a store beside a view shows too, and the rewrites that were made."""
    buffers, values = {}, dict(case.arguments)
    for name, view in case.arguments.items():
        if not isinstance(view, View):
            continue
        if id(view) not in buffers:
            buffers[id(view)] = (
                name,
                view.buffer.copy(),
                library.zeros(device, Input(view.buffer.shape, view.buffer.dtype)),
            )
            library.write(buffers[id(view)][2], view.buffer)
        layout = view.offset, len(view.shape), sizes(view.shape), sizes(view.strides)
        values[name] = library.make("array_view", "array_free", buffers[id(view)][2], *layout)
    module = library.load(Path("generated.py"), case.source.encode(), explain="1", **settings)
    grid = Grid(GRID_THREADS, sizes((*case.threads, 1, 1)[:3]), sizes((*case.block, 1, 1)[:3]), 0)
    args = make_args(values)
    library.call("start", library.make("prepare", "launch_free", device, module, None, grid, args, len(args)))
    for _, host, array in buffers.values():
        library.read(array, host)
    target = b"cuda" if library.call("device_id", device).startswith(b"cuda") else b"opencl"
    text = library.make("emit", "text_free", device, module, None, target, ctypes.byref(grid), args, len(args))
    return {name: host for name, host, _ in buffers.values()}, ctypes.string_at(text.address).decode()


def rewrites_in(source):
    return {line.split(": ")[1] for line in source.splitlines() if ": made: " in line}


def compare(build, device_name, seed):
    """Returns what is wrong, or "", and the rewrites that were made."""
    library, device = connect(build, device_name)
    case = generate(seed)
    try:
        plain, _ = run(library, device, case, optimize="0")
        remapped, source = run(library, device, case, remap="always")
    except KrnError as error:
        return str(error), set()
    wrong = [name for name in plain if not np.array_equal(plain[name], remapped[name], equal_nan=True)]
    return " and ".join(wrong) + " differs" * bool(wrong), rewrites_in(source)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seeds", type=int, nargs=2)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--show", action="store_true", help="print what --remap=always makes of each kernel")
    options = parser.parse_args()
    seeds = range(*options.seeds)
    if options.show:
        for case in map(generate, seeds):
            print(case.source, run(*connect(options.build, options.device), case, remap="always")[1], sep="\n")
        return 0
    failures, made = 0, Counter()
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        outcomes = pool.map(functools.partial(compare, options.build, options.device), seeds)
        for seed, (fault, rewrites) in zip(seeds, outcomes):
            made.update(rewrites)
            failures += bool(fault)
            if fault:
                print(f"seed {seed}: {fault}", flush=True)
    print("rewrites:", ", ".join(f"{name} {count}" for name, count in sorted(made.items())))
    print(f"{len(seeds) - failures} of {len(seeds)} kernels agree")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
