"""Imports, constants, factories, host code and binding. Each kernel stores 42, so a device compiles it only once."""

import re
import textwrap

import numpy as np
import pytest

from language import cpython

STORE = "def k(out):\n    out[0] = N\n"
KERNEL = "@cuda.jit\n" + STORE
HEAD = "import math, os, sys\nimport numpy as np\nimport numba\nfrom numba import cuda\n"
LAUNCH = "k[1, 1](np.zeros(1))\n"


def stored(krn, device, *words):
    return krn.launch(*words, "--size=1", f"--device={device}", out=np.zeros(1))["out"][0]


def stored_by_python(krn, file):
    out = np.zeros(1)
    with cpython.opened(krn.folder / file) as names:
        names["k"][1, 1](out)
    return out[0]


SPELLINGS = [
    "import numba\n@numba.cuda.jit",
    "import numba.cuda\n@numba.cuda.jit()",
    "import numba as nb\n@nb.cuda.jit(fastmath=False, cache=True)",
    "from numba import cuda as gpu\n@gpu.jit",
    "import numba.cuda as gpu\n@gpu.jit",
    "from numba import *\n@cuda.jit",
    "from numba.cuda import *\n@jit",
    "from numba import (\n    float32,  # comment\n    cuda,\n)\n@cuda.jit",
    "from numba.cuda import jit as compiled\n@compiled",
    "from numba_cuda_mlir import cuda\n@cuda.jit",
    "try:\n    from numba import cuda\nexcept ImportError:\n    cuda = None\n@cuda.jit",
    "import sys\nif sys.argv:\n    from numba import cuda as gpu\nelse:\n    gpu = None\n@gpu.jit",
    "def start():\n    global cuda\n    from numba import cuda\nstart()\n@cuda.jit",
    HEAD + "fast = cuda.jit(fastmath=False)\n@fast",
    HEAD + "from functools import partial\nfast = partial(cuda.jit, cache=True)\n@fast",
    HEAD + "OPTIONS = dict(cache=True)\n@cuda.jit(**OPTIONS)",
    HEAD + "def mine(function):\n    return cuda.jit(function)\n@mine",
    HEAD + "def mine(**options):\n    return lambda function: cuda.jit(function, **options)\n@mine(cache=True)",
    HEAD + "def mine(f):\n    k = cuda.jit(f)\n    def launch(*a):\n        k[1, 1](*a)\n    return launch\n@mine",
    HEAD + "class Mine:\n    def __init__(self, f):\n        self.f = f\n    def __getitem__(self, size):\n"
    "        return cuda.jit()(self.f)[size]\n@Mine",
    HEAD + "import profiler\n@profiler.timed\n@cuda.jit",
]


@pytest.mark.parametrize("spelling", SPELLINGS, ids=range(len(SPELLINGS)))
def test_ways_to_import_and_apply_jit(krn, device, spelling):
    assert stored(krn, device, krn.write("k.py", f"N = 42\n{spelling}\n{STORE}")) == 42


def nested(text):
    return textwrap.indent(text, "    ")


PLACES = {
    "a call": "N = 42\n" + STORE + "k = cuda.jit(k)\n",
    "a call with a signature": "N = 42\n" + STORE.replace("k(", "f(") + "k = cuda.jit('void(f8[:])')(f)\n",
    "a call into an attribute": "N = 42\n" + STORE + "    return\nclass A:\n    def __init__(self):\n"
    "        self.step = cuda.jit('void(f8[:])')(k)\n",
    "if": "N = 42\nif cuda.is_available():\n" + nested(KERNEL) + "else:\n    k = None\n",
    "try": "N = 42\ntry:\n" + nested(KERNEL) + "except Exception:\n    pass\n",
    "a class": "N = 42\nclass A:\n    N = 1\n    @staticmethod\n" + nested(KERNEL),
    "a function": "N = 1\ndef main():\n    N = 6\n    N *= 7\n" + nested(KERNEL + LAUNCH),
    "a method": "class A:\n    def run(self):\n        N = 42\n" + nested(nested(KERNEL)),
    "a factory called once": "def make(N):\n"
    + nested(KERNEL + "return k\n")
    + "def main():\n    make(6 * 7)[1, 1]()\n",
    "a constructor called once": "class A:\n    def __init__(self, M, N=1):\n" + nested(nested(KERNEL)) + "A(1, 42)\n",
    "a method called once": "class A:\n    def build(self, N):\n" + nested(nested(KERNEL)) + "A().build(42)\n",
    "a factory with a default": "def make(N=42):\n" + nested(KERNEL + "return k\n"),
    "a factory's product": "def make(a, f):\n    N = f(a)\n"
    + nested(KERNEL.replace("k(", "j(") + "return j\n")
    + "other = make(1, abs)\nk = make(21, f=lambda x: 2 * x)\n",
    "global": "N = 42\nk = None\ndef main():\n    global k\n" + nested(KERNEL),
    "global, by a call": "def main():\n    global k\n    N = 42\n"
    + nested(STORE.replace("k(", "f(") + "k = cuda.jit(f)\n"),
    "global, with its helper": "get = None\ndef main():\n    global get, k\n"
    + nested("@cuda.jit(device=True)\ndef get():\n    return 42\n" + KERNEL.replace("= N", "= get()")),
    "nonlocal": "def outer():\n    N, k = 42, None\n    def inner():\n        nonlocal k\n" + nested(nested(KERNEL)),
    "a later definition": "N = 42\n" + KERNEL.replace("= N", "= missing") + KERNEL,
}


@pytest.mark.parametrize("place", PLACES)
def test_where_a_kernel_may_be(krn, device, place):
    assert stored(krn, device, krn.write("k.py", HEAD + PLACES[place]), "k") == 42


@pytest.mark.parametrize(
    "other",
    ["def later():\n    global get\n    get = abs\n", "main()\nget = abs\n"],
    ids=["in a function", "in the file"],
)
def test_a_global_helper_that_is_also_bound_elsewhere_is_not_guessed(krn, other):
    inner = "global get, k\ndef get(x):\n    return 42\n" + KERNEL.replace("= N", "= get(-1)")
    file = krn.write("k.py", HEAD + "def main():\n" + nested(inner) + other)
    [(_, message, _)] = krn.errors("check", file, "k")
    assert "'get' has no fixed value" in message


CONSTANTS = [
    "A, (B, C) = 2, [3, 7]\nN: int = A * B * C",
    "N = int(math.ceil(math.sqrt(1700))) + 2**70 // 2**71",
    "N = M = 0x20; N += 0b1010",
    "SIZES = {'small': (6, 7), 'large': None}\nN = math.prod(SIZES['small'][::-1])",
    "real = np.float32\nN = real(42.000001)",
    "def blocks(n, size=16):\n    return (n + size - 1) // size\nN = blocks(660)",
    "class Settings:\n    WIDTH = 21\n    AREA = WIDTH * 2\nN = Settings.AREA",
    "import dataclasses\n@dataclasses.dataclass\nclass P:\n    a: int\n    b: int = 7\nN = P(6).a * P(a=1).b",
    "import enum\nclass E(enum.Enum):\n    A = 40\n    B = enum.auto()\nN = E.B.value + np.eye(2)[1, 1]",
    "DEBUG = False\nif DEBUG:\n    N = 1\nelif __name__ == '__main__':\n    N = 42\nelse:\n    N = 2",
    "if os.getpid() % 2:\n    N = 42\nelse:\n    N = 6 * 7",
    "M = 21\ndef twice():\n    return 2 * M\nN = twice()\nM = 0",
    "M = 21\ndef make():\n    kept = 2 * M\n    return lambda: kept\nlater = make()\nM = 0\nN = later()",
    "N = np.iinfo(np.int8).max - len(3 * [0]) - ord('R')",
    "W = np.array([[1, 2], [3, 2]], np.float32)\nW /= W.sum()\nN = W.T[0, 1] * 112",
    "G = np.exp(-np.arange(-2, 3) ** 2)\nN = np.outer(G, G[::-1]).max() * np.sum(np.linspace(0, 21, 4))",
    "T = np.array([40, 2])\nassert np.all(T)\nprint(T)\nnp.testing.assert_equal(T, T)\nN = T.sum()",
    "T = np.array([40, 2])\nC = T.copy()\nC[0] = 0\nN = T.sum()",
    "STEPS = [(i, j) for i in range(3) for j in (1, 2) if i != j]\nN = sum(i * 10.5 * j for i, j in STEPS)",
    "N = np.array([[i + j for j in range(3)] for i in np.arange(20, 41, 20)])[1, 2]",
    "N = (1000).bit_length() + math.gcd(24, 18) + math.isqrt(8) + math.factorial(4)",
    "data = cuda.to_device(np.random.rand(6, 7).astype(np.float32))\nN = len(data) * data.shape[1]",
    "big = np.zeros(2_100_000, dtype='u2')\nbig[0] = 1\nN = big.size * big.dtype.itemsize // 100_000",
]


@pytest.mark.parametrize("constants", CONSTANTS, ids=range(len(CONSTANTS)))
def test_constants_fold_as_python_computes_them(krn, device, constants):
    file = krn.write("k.py", f"{HEAD}{constants}\n{KERNEL}")
    assert stored(krn, device, file) == stored_by_python(krn, file) == 42


# Numba reads a global when it compiles: at the first launch, or at the definition if that has a signature.
MOMENTS = {
    "set below the kernel": "N = 1\n" + KERNEL + "N = 42\n",
    "set again after a launch": KERNEL + "N = 42\n" + LAUNCH + "N = 1\n" + LAUNCH,
    "launched under the main guard": "N = 1\n"
    + KERNEL
    + "if __name__ == '__main__':\n"
    + nested("N = 42\n" + LAUNCH + "N = 2\n"),
    "with a signature": "N = 42\n@cuda.jit('void(f8[:])')\n" + STORE + "N = 1\n",
    "a helper with a signature": "M = 42\n@cuda.jit('i8()', device=True)\ndef f():\n    return M\nM = 1\n"
    + KERNEL.replace("= N", "= f()"),
    "launched only from a function": "N = 1\n" + KERNEL + "def run():\n" + nested(LAUNCH) + "N = 42\n",
}


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_global_has_its_value_of_when_numba_compiles(krn, device, moment):
    assert stored(krn, device, krn.write("k.py", HEAD + MOMENTS[moment])) == 42


IMPORTS = [
    "from settings import N",
    "import settings as s\nN = s.N",
    "from settings import *",
    "from package.inner.deep import N",
    "import package.inner.deep\nN = package.inner.deep.N",
    "from package import inner\nN = inner.twice(21)",
    "from package import N",
    "from cycle import N\nM = 42",
]


def write_modules(krn):
    krn.write("settings.py", "import os\nN = 42\nif __name__ == '__main__':\n    N = 0")
    krn.write("package/__init__.py", "from .inner.deep import N")
    krn.write("package/base.py", "from numba import cuda\nHALF = 21")
    krn.write("package/inner/__init__.py", "def twice(x):\n    return 2 * x")
    krn.write("package/inner/deep.py", "from ..base import HALF\nfrom . import twice\nN = twice(HALF)")
    krn.write("cycle.py", "from k import *\nN = M")


@pytest.mark.parametrize("imports", IMPORTS, ids=range(len(IMPORTS)))
def test_sibling_modules_and_packages(krn, device, imports):
    write_modules(krn)
    assert stored(krn, device, krn.write("k.py", f"{HEAD}{imports}\n{KERNEL}")) == 42


def test_a_file_inside_a_package_or_apart_from_it(krn, device):
    write_modules(krn)
    source = "from package.base import cuda\nfrom package import N\n" + KERNEL
    assert stored(krn, device, krn.write("package/inner/k.py", source)) == 42
    assert stored(krn, device, krn.write("elsewhere/k.py", source), "-I", ".") == 42
    [(_, message, hint)] = krn.errors("check", "elsewhere/k.py")
    assert "'package', which krn cannot find" in message
    assert "-I" in hint


TABLE = "T = np.array([1, 2])\n"
UNBOUND = {
    "N = int(sys.argv[1])": "N",
    "N = 1\ndef configure(n):\n    global N\n    N = n": "N",
    "N = 1\nif len(sys.argv) > 1:\n    N = 2": "N",
    "for N in (1, 2):\n    pass": "N",
    "N = 0\nwhile N < 3:\n    N += 1": "N",
    "try:\n    N = 1\n    open('f')\nexcept OSError:\n    N = 2": "N",
    "import argparse\nparser = argparse.ArgumentParser()\nargs = parser.parse_args()\nM = args.m\nN = 2 * M // 2": "M",
    "N = np.random.rand(3)[0]": "N",
    TABLE + "T[0] = 5\nN = T[0]": "N",
    TABLE + "view = T[:1]\nview[0] = 5\nN = T[0]": "N",
    TABLE + "same = T\nsame += 1\nN = T[0]": "N",
    TABLE + "for row in T.reshape(1, 2):\n    row[0] = 5\nN = T[0]": "N",
    TABLE + "def fill(a):\n    a[0] = 5\n    return 1\ncount = fill(T)\nN = T[0]": "N",
    TABLE + "np.random.shuffle(T)\nN = T[0]": "N",
    TABLE + "T.shape = (1, 2)\nN = len(T)": "N",
    "L = [1]\nL.append(2)\nN = len(L)": "N",
    "class C:\n    n = 1\nC.n = 2\nN = C.n": "N",
}


@pytest.mark.parametrize("text", UNBOUND, ids=range(len(UNBOUND)))
def test_what_only_the_running_program_knows_is_never_guessed(krn, device, text):
    file = krn.write("k.py", f"{HEAD}{text}\n{KERNEL}")
    done = krn("check", file, status=1)
    assert done.stdout.endswith("k: unbound\n")
    assert re.search(r"hint: .*-D \w+=VALUE", done.stderr)
    assert stored(krn, device, file, "-D", f"{UNBOUND[text]}=42") == 42


def test_a_global_that_changes_between_launches_from_a_function_is_unbound(krn):
    file = krn.write("k.py", HEAD + "def run():\n" + nested(LAUNCH) + "N = 1\n" + KERNEL + "run()\nN = 2\nrun()\n")
    [(_, message, _)] = krn.errors("check", file)
    assert "changes between launches" in message


def test_a_factorys_argument_that_is_assigned_again_is_unbound(krn):
    source = "def make(N):\n" + nested(KERNEL + "return k\n") + "n = 1\nkept.append(make(n))\nn = 2\n"
    [(_, _, hint)] = krn.errors("check", krn.write("k.py", HEAD + source))
    assert "-D N=VALUE" in hint


def test_binding_numbers_types_arrays_and_functions(krn, device):
    file = krn.numba_file("""
        def square(x):
            return x * x

        class Model:
            def build(self, size, dtype, transform, finish):
                weights = np.load("weights.npy")

                @cuda.jit
                def k(out):
                    kept = cuda.local.array(size * 2, dtype)
                    for j in range(len(kept)):
                        kept[j] = transform(weights[j % 2, 1]) * self.gain
                    out[0] = finish(kept.sum())

                return k
    """)
    errors = krn.errors("check", file)
    names = [re.search(r"-D (\S+)=VALUE", hint)[1] for _, _, hint in errors]
    assert sorted(names) == ["dtype", "finish", "self.gain", "size", "transform", "weights"]
    weights = krn.spell("weights", np.array([[0, 1.5], [0, 2.5]]))
    values = ["size=2", "dtype=int16", "transform=square", "finish=lambda x: math.sqrt(x)", "self.gain=3", weights]
    wanted = np.sqrt(2 * (int(1.5**2 * 3) + int(2.5**2 * 3)))
    assert stored(krn, device, file, *(f"-D{value}" for value in values)) == pytest.approx(wanted, rel=1e-15)


def test_an_overload_gives_the_body_or_is_refused(krn, device):
    source = "from numba.extending import overload\ndef f(x):\n    pass\n@overload(f)\ndef choose(x):\n{}\n"
    kernel = KERNEL.replace("= N", "= f(21)")
    assert stored(krn, device, krn.write("k.py", HEAD + source.format("    return lambda x: 2 * x") + kernel)) == 42
    typed = source.format("    if x.signed:\n        return lambda x: 1\n    return lambda x: 2")
    [(_, message, _)] = krn.errors("check", krn.write("k.py", HEAD + typed + kernel))
    assert "@overload" in message


HOST_CODE = r'''
"""A docstring that holds
@cuda.jit
def decoy(): pass
"""
names = [f"{x!r:>{width}} {d['key']} {{" for x in range(3) if x]
text = f"{d["same quotes"]}" + rb'\\' + 'it\'s # no comment' \
    + "größe 长度 🙂"
class Runner(Base, metaclass=Meta):
	async def run(self, /, *, n: "int" = 3) -> None:
		async with a as b, c as d:
			N = await x
try:
    with open(path) as file: lines = {k: v for k, v in file}
except (A, B) as error:
    raise SystemExit from error
finally:
    pass
match command:
    case {"go": [x, *_]} if (y := x): print(lambda N=3: N)
type Pair[T] = tuple[T, T]
product = (a
@ b
% c)
N = 42
'''
OLD_HOST_CODE = """
print "a %d" % 10L, `x`, 0777, ur"raw"
print >>sys.stderr, 'old'
exec "x = 1" in names
try:
    if a <> b: raise ValueError, "old"
except ValueError, error:
    pass
def pair((a, b)): return a
N = 42
"""
SHELL_LINES = """
!pip install numba  # it's a shell (line
%matplotlib inline
%%time
files = !ls -l
cuda.jit?
for i in range(2):
    %timeit -n 3 f(i)
    !echo $i \\
        continued
N = 42
"""


@pytest.mark.parametrize("host", [HOST_CODE, OLD_HOST_CODE, SHELL_LINES], ids=["python 3", "python 2", "ipython"])
def test_host_code_is_skipped(krn, device, host):
    assert stored(krn, device, krn.write("k.py", HEAD + host + KERNEL + host)) == 42


CLEAN = "from numba import cuda\n\ngröße = 6 * \\\n    7\n@cuda.jit\ndef k(out):\n    # été\n    if größe:\n"
CLEAN += "        out[0] = (größe\n  + 0)\n"
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "tabs": CLEAN.replace("    ", "\t").encode(),
    "tabs and spaces": CLEAN.replace("        ", "\t").encode(),
    "latin-1": ("#!/usr/bin/python\n# -*- coding: latin-1 -*-\n" + CLEAN).encode("latin-1"),
    "cp1252": ("# vim: set fileencoding=cp1252 :\n# €\n" + CLEAN).encode("cp1252"),
    "gbk": ("# coding=gbk\n" + CLEAN.replace("größe", "长度").replace("été", "注")).encode("gbk"),
    "a comment that is not utf-8": b"# \xe9t\xe9\n" + CLEAN.encode(),
    "no final newline": CLEAN.rstrip().encode(),
    "blanks": CLEAN.replace(":\n", ":  \n \t \n").replace("@", "\f\n@").encode() + b"    ",
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(krn, device, form):
    (krn.folder / "k.py").write_bytes(SAVED[form])
    assert stored(krn, device, "k.py") == 42


def test_host_arrays_that_no_kernel_reads_are_not_worked_out(krn, device):
    """Together they would pass the compiler's limit on memory."""
    arrays = "".join(f"a{n} = np.ones(10**6)\nb{n} = a{n}.astype(complex)\n" for n in range(40))
    assert stored(krn, device, krn.write("k.py", f"{HEAD}{arrays}N = 42\n{KERNEL}")) == 42


def test_kernels_are_listed_by_the_names_that_hold_them(krn):
    krn.write("makers.py", HEAD + "def make(N):\n" + nested(KERNEL + "return k\n"))
    source = """
        import makers
        from makers import make
        def get():
            return make(3)
        first = makers.make(1)
        build = make
        second = build(2)
        third = get()
        size = len("abc")
    """
    listed = krn("check", krn.write("k.py", source)).stdout
    assert listed == "k.py:5: first: untyped\nk.py:7: second: untyped\nk.py:8: third: untyped\n"
