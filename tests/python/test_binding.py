"""What a kernel reads from the live function: closures, globals, modules and objects."""

import collections
import dataclasses
import enum
import functools
import importlib
import linecache
import math
import operator
import os
import textwrap
import time
import typing
from math import sqrt as root
from types import SimpleNamespace

import numba
import numpy as np
import pytest

import krn
from krn import cuda

SCALE = 3
TABLE = np.array([[1.5, 2.5], [3.5, 4.5]], np.float32)
Pair = collections.namedtuple("Pair", "low high")


class Colour(enum.IntEnum):
    red = 4
    green = 9


def results(kernel, count, *arguments, dtype=np.float64):
    out = np.zeros(count, dtype)
    kernel[1, 1](out, *arguments)
    return out.tolist()


def as_python_does(function, count, *arguments):
    """Asserts that the kernel stores what the same function does when Python runs it."""
    wanted = np.zeros(count)
    function(wanted, *arguments)
    np.testing.assert_allclose(results(cuda.jit(function), count, *arguments), wanted, rtol=1e-14)


def test_values_of_every_kind(device):
    limits, settings = Pair(-2, np.float32(0.1)), SimpleNamespace(inner=SimpleNamespace(step=7), unused=object())
    huge, turn, nested, kind = -math.inf, 2 - 1j, ((1, 2.5), [TABLE, Colour.green]), np.int8

    def k(out):
        out[0] = SCALE + TABLE[1, 0] + limits.low
        out[1] = limits[1]
        out[2] = settings.inner.step * root(16.0) + Colour.red * Colour["green"].value
        out[3] = (turn * turn).imag + max(huge, 2)
        out[4] = nested[0][1] + nested[1][0][0, 1] + nested[1][1] + kind(100)

    as_python_does(k, 5)


def test_factories_keep_their_own_values(device):
    def make(amount, then=lambda x: x):
        @cuda.jit(device=True)
        def step(x, bias=amount / 2):
            return then(x) * amount + bias

        return step

    first = make(2)
    second = make(10, first)

    @cuda.jit
    def k(out):
        out[0], out[1] = first(1), second(1)

    assert results(k, 2) == [3, 35]


def test_one_name_may_mean_several_things(device, tmp_path, monkeypatch):
    (tmp_path / "other_module.py").write_text(
        "SCALE = 100\ndef max(a, b):\n\treturn a + b\ndef helper(x):\n\treturn max(x, SCALE)  # é\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    other = importlib.import_module("other_module")

    def helper(SCALE_2):
        return max(SCALE_2, SCALE)

    def k(out):
        other_helper = 5
        out[0] = other.helper(1) + helper(1) + other_helper
        out[1] = (other
                  .SCALE) + (lambda SCALE: SCALE + 1)(SCALE)  # fmt: skip

    as_python_does(k, 2)


def test_functions_of_numba_and_lambdas_on_one_line(device):
    twice, thrice = (lambda x: 2 * x), (lambda x: 3 * x)
    narrow = numba.njit("int32(int32)")(lambda x: x + 1)
    lazy = numba.njit(lambda x: numba.float32(x) / numba.float32(4))

    def k(out):
        out[0], out[1], out[2], out[3] = twice(5), thrice(5), narrow(2**32 + 6), lazy(1)

    as_python_does(k, 4)


def test_globals_are_read_for_each_list_of_types_or_at_a_signature(device):
    amount = 1

    def k(out):
        out[0] = amount

    declared, lazy = cuda.jit("void(float64[:])")(k), cuda.jit(k)
    amount = 2
    with pytest.warns(RuntimeWarning, match="'amount' has changed"):
        assert (results(declared, 1), results(lazy, 1)) == ([1], [2])
    amount = 3
    with pytest.warns(RuntimeWarning, match="'amount' has changed"):
        assert (results(lazy, 1), results(lazy, 1, dtype=np.int32)) == ([2], [3])


def test_a_global_device_array_is_shared_and_a_host_one_copied(device):
    counts, weights = cuda.to_device(np.zeros(4, np.int32)), np.arange(4)

    def bump(i, by):
        counts[i] += by * weights[i]

    @cuda.jit("void(int8)")
    def k(by):
        bump(cuda.grid(1), by)

    weights[:] = 9
    k[1, 4](257)
    k[1, 4](2)
    assert counts.copy_to_host().tolist() == [0, 3, 6, 9]


def test_tuples_functions_and_none_as_arguments(device):
    def k(out, pair, parts, apply, nothing=None, mode="add"):
        out[0] = apply(pair.high - pair.low) + parts[0][1] + parts[1][0]
        out[1] = 1 if nothing is None else nothing
        out[2] = 1 if mode == "add" else 2

    as_python_does(k, 3, Pair(1, 5.0), (np.arange(3), (7,)), math.sqrt)
    as_python_does(k, 3, Pair(1, 5.0), (np.arange(3), (7,)), lambda x: x * SCALE, 8, "other")


def test_arguments_by_name(device):
    @cuda.jit
    def k(out, a, b=2, c=(3, 4)):
        out[0] = 1000 * a + 100 * b + 10 * c[0] + c[1]

    out = np.zeros(1)
    k[1, 1](out, b=5, a=1)
    assert out[0] == 1534
    k[1, 1](c=(7, 8), a=2, out=out)
    assert out[0] == 2278


def test_krns_own_dialect(device):
    @dataclasses.dataclass
    class Box:
        low: krn.float32
        high: krn.float32 = 2

        def clamp(self, x):
            return min(max(x, self.low), self.high)

    @krn.kernel
    def clamp(out: krn.float32[:], box, k: krn.float32 = 0.1):
        i = krn.grid(1)
        out[i] = box.clamp(i * k) + Box(0).high

    @krn.kernel(size=lambda points: points.shape, block=2)
    def swap(points: krn.float32x2[:]):
        points[krn.grid(1)] = points[krn.grid(1)].yx

    out, points = np.zeros(5, np.float32), np.arange(8, dtype=np.float32).reshape(4, 2)
    clamp(out, Box(0.15, 0.3))
    np.testing.assert_allclose(out, np.clip(np.arange(5) * 0.1, 0.15, 0.3) + 2, rtol=1e-6)
    clamp.over(2)(out, Box(1), 1.5)
    assert out[:3].tolist() == [3, 3.5, np.float32(2.2)]
    swap(points)
    assert points.ravel().tolist() == [1, 0, 3, 2, 5, 4, 7, 6]


def test_text_from_exec_and_from_a_notebook_cell(device):
    names = {}
    for number in (1, 2):
        exec(f"def k(out):\n    out[0] = {number}\nk{number} = k", names)
    cell = "def k(out):\n    out[0] = 3\n"
    linecache.cache["<cell 1>"] = (len(cell), None, cell.splitlines(True), "<cell 1>")
    exec(compile(cell, "<cell 1>", "exec"), names)
    assert [results(cuda.jit(names[name]), 1) for name in ("k1", "k2", "k")] == [[1], [2], [3]]


def test_a_program_on_the_command_line_prints_before_it_ends(python):
    program = """
        @cuda.jit
        def k(x):
            print("got", x)
        k[1, 1](7)
    """
    assert python(program, as_file=False).stdout == "got 7\n"


def test_a_file_that_changed_after_its_import_is_refused(tmp_path, monkeypatch):
    file = tmp_path / "edited_module.py"
    file.write_text("def k(out):\n    out[0] = 1001\n")
    monkeypatch.syspath_prepend(tmp_path)
    k = importlib.import_module("edited_module").k
    file.write_text("def k(out):\n    out[0] = 2\n")
    os.utime(file, (time.time() + 5,) * 2)
    with pytest.raises(krn.CompileError, match=r"edited_module\.py:1: error: the file has changed"):
        results(cuda.jit(k), 1)


def test_an_unusable_value_matters_only_where_it_is_reached():
    getter, is_on = operator.itemgetter(0), False

    def k(out):
        out[0] = getter(out) if is_on else 5

    assert results(cuda.jit(k), 1) == [5]
    is_on = True
    with pytest.raises(krn.CompileError, match="'getter' is of the class itemgetter, which a kernel cannot use"):
        results(cuda.jit(k), 1)


def test_a_wrapper_is_compiled_and_not_what_it_wraps(device):
    def inner(x, y=1):
        return x + y

    @functools.wraps(inner)
    def wrapper(*arguments, **named):
        return 2 * inner(*arguments, **named)

    def k(out):
        out[0] = wrapper(1)

    as_python_does(k, 1)
    helper = cuda.jit(device=True)(inner)
    bound = functools.update_wrapper(functools.partial(helper, y=5), helper)
    assert results(cuda.jit(lambda out: out.fill(bound(1))), 1) == [inner(1, 5)]


def test_text_that_is_awkward_to_rewrite(device):
    micro, on_device = "\N{MICRO SIGN}", cuda.to_device(np.ones(1))
    names = {"options": {"n": 3, "file": object()}, "box": SimpleNamespace(x=2), "steps": range(1, 9, 3)}
    text = f"""
        {micro} = 5
        def {micro}s(): return(box).x
        if True:
        \tdef k(out):
        \t\tout[0] = {micro} + 10 * {micro}s() + options["n"] * \\
        100
        \t\tout[1] = ones[0] if '''a
        b''' == "a\\nb" else 7
        \t\tfor step in steps: out[2] += step
    """
    names["ones"] = on_device
    exec(compile(textwrap.dedent(text).replace("\n", "\r\n"), "generated.py", "exec"), names)
    as_python_does(names["k"], 3)


def test_structs_inherit_and_have_one_type(device):
    @dataclasses.dataclass
    class Base:
        x: "np.int8" = 1
        pair: tuple = (2, 3)
        LIMIT: typing.ClassVar[int] = 40

        def _twice(self):
            return 2 * self.x + self.LIMIT

    @dataclasses.dataclass
    class Derived(Base):
        y: float = 2.5

        @property
        def total(self):
            return self._twice() + self.y + self.pair[1]

    class Doubled:
        x: float

        def __init__(self, half):
            self.x = 2 * half

    def k(out, given, doubled):
        out[0] = Derived(5).total
        out[1] = (given if out[0] > 0 else Derived()).total
        out[2] = doubled.x

    as_python_does(k, 3, Derived(3, (4, 5), 0.5), Doubled(4.0))


def test_what_would_mean_something_else_in_a_kernel_is_refused():
    @dataclasses.dataclass
    class Repeated:
        x: float

        def __iter__(self):
            return iter((self.x, self.x))

    @numba.njit(locals={"y": numba.int8})
    def narrowed(x):
        y = x
        return y + 1

    async def later(x):
        pass

    endless = []
    endless.append(endless)
    for value, reason in (
        (Repeated, "its own __iter__"),
        (narrowed, "option 'locals'"),
        (later, "an async function"),
        (endless, "holds itself"),
    ):
        with pytest.raises(krn.CompileError, match=f"'value' is .*{reason}"):
            results(cuda.jit(lambda out: out.fill(value(1))), 1)  # noqa: B023


def test_a_number_of_the_class_does_not_hide_that_of_the_object():
    class Particle:
        x: float
        mass = 1

    heavy = Particle()
    heavy.x, heavy.mass = 0.0, 5
    with pytest.raises(krn.CompileError, match="has no 'mass'"):
        results(cuda.jit(lambda out, particle: out.fill(particle.mass)), 1, heavy)


def test_a_ufunc_of_numba_keeps_its_signature(device):
    whole = numba.vectorize(["int64(float64)"])(lambda x: x)
    as_python_does(lambda out: out.fill(whole(2.5)), 1)


def test_an_inner_function_may_have_annotations(device):
    single = krn.float32

    @krn.kernel
    def k(out):
        def rounded(x: single) -> single:
            return x

        out[krn.grid(1)] = rounded(out[krn.grid(1)])

    out = np.full(1, 0.1)
    k(out)
    assert out[0] == float(np.float32(0.1))
