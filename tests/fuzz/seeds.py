"""Writes the inputs that each fuzz target starts from, mostly out of the other tests.

usage: python tests/fuzz/seeds.py FOLDER
"""

import ast
import io
import os
import random
import re
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path

import numpy as np

sys.path.extend(str(Path(__file__).resolve().parents[1] / folder) for folder in ("", "schedule"))

from generator import generate
from harness import ROOT, TYPES, Krn
from language.programs import Program
from schedules import draw
from writer import View

SEAL_BYTES = 16
IMPORTS = "import numba, operator\nimport numpy as np\nfrom numba import cuda\n"
VALUES = """3 -0xFF 1_000 0.5:float32 inf nan 1j (1-2j):complex64 True [[1,2],[3,4]] [1.5,2]:float16 [] zeros:4x4
arange:2x3:int8 random:5:complex64 xoroshiro:4:1 data.npy:float32 twice None (1,2) Point(1,2) float32 float32x2[:]
uint8[:,::1] float64[::1,:] shared(4,float32) math.sqrt 18446744073709551615 1e400 ones:3:uint8"""


def type_word(value):
    if isinstance(value, View):
        value = np.empty([1] * len(value.shape), value.buffer.dtype)
    if isinstance(value, np.ndarray):
        return f"{value.dtype.name}[{':,' * (value.ndim - 1)}::1]"
    return value.dtype.name if isinstance(value, np.generic) else type(value).__name__


def with_types(source, values):
    return f"#types {' '.join(map(type_word, values))}\n{source}"


def sources():
    for case in sorted((ROOT / "tests/conformance/cases").glob("*.krn")):
        text = case.read_text()
        arguments = re.search(r"^#: launch \w+\[.*?\]\((.*)\)", text, re.M)[1]
        with np.errstate(all="ignore"):
            values = eval(f"dict({arguments})", {**vars(np), "np": np, "rng": np.random.default_rng(0)}).values()
        yield with_types(re.sub(r"^#.*\n", "", text, flags=re.M), values)
    for test in sorted((ROOT / "tests/language").glob("test_*.py")):
        for node in ast.walk(ast.parse(test.read_text())):
            if isinstance(node, ast.Constant) and re.search(r"(jit|kernel).*\n *def ", str(node.value)):
                yield IMPORTS + textwrap.dedent(node.value)
    for seed in range(40):
        case = generate(seed)
        yield with_types(case.source, case.arguments.values())
        if seed % 2:
            schedule = " ".join(draw(seed, case, is_cpu=seed % 4 == 1))
            yield f"{with_types(case.source, case.arguments.values())}#schedule {schedule}\n"
    for barriers in (None, "uniform", "divergent"):
        yield "#types int64[:,::1] int64\n" + IMPORTS + Program(0, barriers).source()


def npy_files():
    fields = [("x", ">f4"), ("né", "u1", (2, 3)), ("z", "c8")]
    others = [">M8[25ms]", "U3", [("inner", fields, 2), ("when", "m8[D]"), ("name", "S2")]]
    for number, dtype in enumerate([*TYPES, ">i2", ">c16", np.dtype(fields), np.dtype(fields, align=True), *others]):
        file = io.BytesIO()
        array = np.ones([(), (3,), (2, 3), (0, 2)][number % 4], dtype, order="CF"[number % 3 == 2])
        np.lib.format.write_array(file, array, version=(1 + number % 3, 0))
        yield file.getvalue()


def bundles():
    """As `krn build` and the cache write them today, for kernels with records, faults and size rules."""
    kernels = """
        import numpy as np
        PAIR = np.dtype([("x", np.float32), ("v", np.int8, 2)])
        @kernel(size=lambda a, n: (a.size + n) // 2, block=8)
        def ruled(a: PAIR[:], n: int32, z: complex64):
            assert n > 0, f"{n}"
            a[grid(1)].x = z.real
        """
    with tempfile.TemporaryDirectory() as folder:
        krn = Krn(Path(folder))
        plain = "@kernel\ndef k(a: uint8[:]): a[grid(1)] = 1\n"
        for text, flags in ((kernels, ["-O0"]), (plain, ["-O0"]), (plain, [])):
            krn("build", krn.write("k.krn", text), *flags, "-o", "k.c")
            numbers = re.search(r"built\[\] = \{(.*?)\}", (krn.folder / "k.c").read_text(), re.S)[1]
            yield bytes(map(int, re.findall(r"\d+", numbers)))
        cache = {"KRN_CACHE": "1", "KRN_CACHE_DIR": f"{folder}/cache"}
        krn("run", "k.krn", "a=zeros:4:uint8", env=os.environ | cache)
        entries = [path.read_bytes() for path in Path(folder, "cache").rglob("*") if path.is_file()]
        (variants,) = (entry[SEAL_BYTES:] for entry in entries if b"k.krn\0" in entry[:100])
        yield variants


def values():
    return (bytes([use]) + text.encode() for text in VALUES.split() for use in range(3))


def descriptors():
    numbers = random.Random(0)
    return (bytes([11, 2, 4, 6, 7, *(numbers.randrange(8) for _ in range(80))]) for _ in range(200))


MAKERS = {"source": sources, "npy": npy_files, "values": values, "descriptors": descriptors, "cache": bundles}


def write_seeds(target, folder):
    """Returns their paths. Inputs that once found a fault are among them."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for number, seed in enumerate(MAKERS[target]()):
        (folder / str(number)).write_bytes(seed.encode() if isinstance(seed, str) else seed)
    for found in (ROOT / "tests/fuzz/corpus" / target).glob("*"):
        shutil.copy(found, folder)
    return sorted(folder.iterdir())


if __name__ == "__main__":
    for name in MAKERS:
        write_seeds(name, Path(sys.argv[1]) / name)
