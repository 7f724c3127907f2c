"""A host function refuses an array that its launch is certain to leave, and never one that is long enough.

Python runs each kernel's own text, thread by thread, and notes the elements that it touches."""

import itertools
import json
import os
import re
import sys
import textwrap

import pytest

from compilers import LIBKRN, STRICT, call, output_on
from harness import BUILD, COMMAND, ROOT, unsanitized

pytestmark = unsanitized

MOCK = BUILD / "tests/runtime/libmock_drivers.so"
BLOCK = 3
HELPERS = """
def place(i, n):
    if i >= n:
        return 0
    return 2 * i + 1

def fetch(x, i, n):
    if i < n:
        return x[i]
    return 0
"""
# For these, every launch that leaves x is refused. Each body follows `i = grid(1)`.
PROVABLE = {
    "plain": "out[0] = x[i]",
    "stored": "x[i + 1] = 1",
    "added": "atomic.add(x, 2 * i, 1)",
    "guarded": "if i < n:\n    out[0] = x[i]",
    "guarded_by_its_size": "if i < x.size:\n    out[0] = x[i]",
    "guarded_by_one_too_few": "if i < x.size:\n    out[0] = x[i + 1]",
    "returns": "if i >= n:\n    return\nout[0] = x[i]",
    "asserts": "assert i < x.size\nout[0] = x[i]",
    "otherwise": "if i > n:\n    out[0] = 1\nelse:\n    out[0] = x[i]",
    "stencil": "if 0 < i < n - 1:\n    out[0] = x[i - 1] + x[i + 1]",
    "conditional": "out[0] = x[i] if i < n else 0",
    "conjunction": "out[0] = i < n and x[i] > 0",
    "disjunction": "out[0] = i >= n or x[i] > 0",
    "reassigned": "k = i\nif k > n:\n    k = 0\nout[0] = x[k]",
    "clamped": "out[0] = x[min(i, n)]",
    "wrapped": "if x.size:\n    out[0] = x[(i + n) % x.size]",
    "halved": "out[0] = x[i // 2] + x[i >> 2]",
    "reversed": "out[0] = x[threads - 1 - i]",
    "from_the_end": "out[0] = x[-3]",
    "narrow": "out[0] = x[int8(i) + uint32(n)]",
    "last_thread": "if i == threads - 1:\n    out[0] = x[n]",
    "each_block": "if local_id(0) == 0:\n    x[group_id(0)] = 1",
    "loop": "for k in range(n):\n    out[0] += x[i + k]",
    "loop_down": "for k in range(n, 0, -2):\n    out[0] += x[k]",
    "skips": "for k in range(n):\n    if k > 2:\n        continue\n    out[0] += x[k]",
    "triangle": "for k in range(i):\n    for m in range(k):\n        out[0] += x[m]",
    "strides": "for k in range(i, n, gridsize(1)):\n    out[0] += x[k]",
    "after_a_loop": "for k in range(n):\n    if out[0] < 0:\n        break\nout[0] = x[i]",
    "after_data": "if out[0] < 0:\n    out[0] = 0\nout[0] = x[i]",
    "function": "out[0] = x[place(i, n)]",
    "inlined": "out[0] = fetch(x, i, n)",
}
# These rest on an array's contents, which are zeros, or on what an earlier trip did.
UNPROVABLE = {
    "data_guards": "if out[1] > 0:\n    out[0] = x[i]",
    "data_returns": "if out[1] == 0:\n    return\nout[0] = x[i]",
    "data_conjoins": "out[0] = out[1] > 0 and x[i] > 0",
    "data_assigns": "k = i\nif out[1] == 0:\n    k = 0\nout[0] = x[k]",
    "data_counts": "for k in range(out[1]):\n    out[0] += x[k + i]",
    "data_indexes": "out[0] = x[i * out[1]]",
    "float_guards": "if i * 0.5 < n:\n    out[0] = x[i]",
    "breaks": "for k in range(n):\n    if k == x.size:\n        break\n    out[0] += x[k]",
    "returns_later": "for k in range(n):\n    if k == 2:\n        return\nout[0] = x[i]",
    "flag": "go = True\nfor k in range(n):\n    if go:\n        out[0] += x[k]\n    go = False",
    "shrinks": "k = i\nwhile k > 1:\n    k //= 2\nout[0] = x[k]",
    "grows": "while i < n:\n    out[0] += x[i]\n    i += gridsize(1)",
    "overflows": "out[0] = x[uint8(i + 256)]",
}
KERNELS = PROVABLE | UNPROVABLE
HEAD = (
    f"@kernel(size=lambda threads: threads, block={BLOCK})\n"
    "def {}(x: int32[::1], out: int32[::1], n: int64, threads: int64):\n    i = grid(1)\n"
)
SOURCE = HELPERS + "".join(HEAD.format(name) + textwrap.indent(body, "    ") + "\n" for name, body in KERNELS.items())

CALLER = """
import ctypes, json, sys
library = ctypes.CDLL("./libreach.so")
library.reach_error.restype = ctypes.c_char_p
def message(name, size, n, threads):
    x, out = (ctypes.c_int32 * size)(), (ctypes.c_int32 * 2)()
    library["reach_" + name](x, ctypes.c_int64(size), out, *map(ctypes.c_int64, (2, n, threads)))
    return library.reach_error().decode()
print(json.dumps([message(*launch) for launch in json.load(sys.stdin)]))
"""


class Watched:
    """An array of zeros that keeps the size that its subscripts need."""

    def __init__(self, size):
        self.size, self.needed = size, 0

    def __getitem__(self, index):
        self.needed = max(self.needed, index + 1, -index)
        return 0

    def __setitem__(self, index, value):
        self[index]


class Anything:
    """Stands for the types in annotations."""

    def __getitem__(self, index):
        return self


def size_needed(code, name, size, n, threads):
    x, thread = Watched(size), 0
    names = {
        "kernel": lambda **rules: lambda function: function,
        "grid": lambda rank: thread,
        "gridsize": lambda rank: threads,
        "local_id": lambda axis: thread % BLOCK,
        "group_id": lambda axis: thread // BLOCK,
        "atomic": type("atomic", (), {"add": lambda array, index, value: array[index]}),
        "uint8": lambda number: number % 256,
        "int8": int,
        "uint32": int,
        "int32": Anything(),
        "int64": None,
    }
    exec(code, names)
    for thread in range(threads):  # noqa: B007
        try:
            names[name](x, [0, 0], n, threads)
        except AssertionError:
            continue
    return x.needed


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """By kernel, each launch with the size that it needs and its message. The mock of CUDA runs nothing."""
    folder = tmp_path_factory.mktemp("reach")
    (folder / "reach.krn").write_text(SOURCE)
    for library in ("libcuda.so.1", "libnvrtc.so.12", "libnvrtc.so.13"):
        (folder / library).symlink_to(MOCK)
    call(COMMAND, "build", "reach.krn", "-O0", "-o", "libreach.so", cwd=folder)
    code = compile(SOURCE, "reach.krn", "exec")
    launches = list(itertools.product(KERNELS, [0, 1, 2, 5, 6, 7, 11], [0, 1, 6, 11], [0, 1, 7]))
    needs = [size_needed(code, *launch) for launch in launches]
    cases = [
        (launch, need)
        for launch, need in zip(launches, needs, strict=True)
        if launch[0] in PROVABLE or need <= launch[1]
    ]
    environment = os.environ | {"LD_LIBRARY_PATH": str(folder), "KRN_DEVICE": "cuda"}
    given = json.dumps([launch for launch, _ in cases])
    messages = json.loads(call(sys.executable, "-c", CALLER, input=given, cwd=folder, env=environment).stdout)
    found = {name: [] for name in KERNELS}
    for ((name, *numbers), need), message in zip(cases, messages, strict=True):
        found[name].append((numbers, need, message))
    return found


@pytest.mark.parametrize("name", KERNELS)
def test_a_launch_that_stays_inside_is_never_refused(outcomes, name):
    messages = [message for (size, _, _), need, message in outcomes[name] if need <= size]
    assert set(messages) == {""}


@pytest.mark.parametrize("name", PROVABLE)
def test_a_short_array_is_refused_with_the_size_that_it_needs(outcomes, name):
    for (size, n, threads), need, message in outcomes[name]:
        if need > size:
            said = re.search(r"argument 'x' of '(\w+)' has (\d+) elements?, but needs at least (\d+)", message)
            assert said, (size, n, threads, message)
            assert said.groups() == (name, str(size), str(need)), (size, n, threads)


SHAPES = """
    class Pair:
        first: int8
        second: float64

    @kernel
    def product(c: float32[:, ::1], a: float32[:, ::1], b: float32[:, ::1]):
        row, column = grid(2)
        for k in range(b.shape[0]):
            c[row, column] += a[row, k] * b[k, column]

    @kernel
    def seconds(out: complex64[::1], pairs: Pair[::1]):
        out[grid(1)] = pairs[grid(1)].second
"""
PROGRAM = r"""
    #include <stdio.h>
    #include "linear.h"
    #include "shapes.h"

    int main(void)
    {
        float x[12] = {1, 2, 3, 4}, y[12] = {10, 20, 30, 40}, z[12] = {0};
        shapes_Pair pairs[3] = {{0, 0}};
        int status = linear_saxpy(2, x, 3, y, 4);
        printf("%d %g\n%s", status, y[0], linear_error());
        status = linear_saxpy(2, x, 4, y, 3);
        printf("%d %g\n%s", status, y[0], linear_error());
        shapes_product(z, 2, 3, x, 2, 3, y, 4, 3);
        fputs(shapes_error(), stdout);
        shapes_seconds(z, 3, pairs, 2);
        fputs(shapes_error(), stdout);
    }
"""


def test_message_names_the_array_the_size_and_the_line(krn, device):
    types = ["a=float32", "x=float32[::1]", "y=float32[::1]"]
    krn("build", ROOT / "examples/saxpy.krn", *types, "-o", "linear.c")
    krn("build", krn.write("shapes.krn", SHAPES), "-O0", "-o", "shapes.c")
    sources = [krn.write("main.c", PROGRAM), "linear.c", "shapes.c"]
    call("cc", "-std=c11", *STRICT, *sources, *LIBKRN, "-o", "program", cwd=krn.folder)
    lines = output_on(device, krn.folder / "program")
    assert [re.sub(r".*/", "", line) for line in lines if not line.startswith(" ")] == [
        "3 10",
        "saxpy.krn:7:5: error: argument 'x' of 'saxpy' has 3 elements, but needs at least 4 for what this line reads",
        "0 12",
        "shapes.krn:9:9: error: argument 'a' of 'product' has 6 elements in all, but needs at least 7 for what this "
        "line reads",
        "shapes.krn:13:5: error: argument 'pairs' of 'seconds' has 2 elements, but needs at least 3 for what this line "
        "reads",
    ]
