"""An @overload picks its body by the types of each call, whether Numba or krn has registered it."""

import collections
import math
import pickle
import subprocess
import sys

import numba
import numba.extending
import numpy as np
import pytest
from numba import types
from numba.core.errors import TypingError

import krn
from harness import TIMEOUT_SECONDS
from krn import cuda
from krn.cuda import extending

Point = collections.namedtuple("Point", "x y")


def stub():
    def function(*arguments, **named):
        raise NotImplementedError

    return function


def results(kernel, count, *arguments):
    out = np.zeros(count)
    kernel[1, 1](out, *arguments)
    return out.tolist()


def total(x):
    return sum(map(total, x)) if np.iterable(x) else 0 if x is None else 100 * x if x is True else abs(x)


@numba.extending.overload(total)
def total_of_a_number(x):
    if isinstance(x, types.Number):
        return lambda x: abs(x)
    return (lambda x: 100 * x) if isinstance(x, types.Boolean) else None


@numba.extending.overload(total, target="generic")
def total_of_many(x):
    if isinstance(x, types.NoneType):
        return lambda x: 0
    if isinstance(x, types.BaseTuple):
        return (lambda x: total(x[0]) + total(x[1:])) if len(x) else (lambda x: 0)
    if not isinstance(x, types.Array):
        raise TypingError("it takes numbers,\n arrays and tuples")

    def rows(x):
        sum = 0
        for i in range(len(x)):
            sum += total(x[i])
        return sum

    return rows


def test_several_types_nested_and_recursive(device):
    @cuda.jit
    def k(out, cube, nested):
        out[0], out[1], out[2] = total(cube), total(nested), total(cube[0, 0, 0] < 0)

    nested = (3 + 4j, None, (np.int8(-2), np.array([0.0, -0.5, math.inf])[:2]))
    for cube in np.arange(-7, 23).reshape(2, 3, 5), np.array([[[-1, math.nan, 0]]], "f4"):
        np.testing.assert_array_equal(results(k, 3, cube, nested), [total(cube), total(nested), 100])


def test_the_types_are_those_that_numba_gives():
    seen, note = [], stub()
    numba.extending.overload(note)(lambda x: seen.append(x) or (lambda x: None))
    record = np.dtype([("a", "i1"), ("b", "f4", (2,))], align=True)

    def k(c, f, gaps, records, time, point, small, flag):
        note(c), note(c[1]), note(c[1:]), note(c[:, 1:]), note(c[:, 0]), note(f), note(f[:, 0]), note(f[0]), note(gaps)
        note(records), note(records[0]), note(time), note(point), note(small), note(flag), note(1), note(2.5)
        # Were this the last line, Python 3.12 would copy the call into each branch.
        note(small if flag else None)
        note(1j), note((1, 2)), note((1, 2.5)), note(()), note(None), note("text"), note(np.float32)

    c, f = np.zeros((2, 3), "f4"), np.zeros((2, 3), "i2", "F")
    arguments = (
        c,
        f,
        np.zeros(4, "u1")[::2],
        np.zeros(1, record),
        np.timedelta64(1, "s"),
        Point(1, 2.0),
        np.int8(1),
        True,
    )
    numba.njit(k).compile(tuple(map(numba.typeof, arguments)))
    wanted, seen[:] = set(seen), []
    cuda.jit(k).emit(*arguments)
    assert set(seen) == wanted


def test_a_body_for_a_layout_is_not_used_for_another():
    letter = stub()
    extending.overload(letter)(lambda x: (lambda n: lambda x: n)("CFA".index(x.layout)))

    @cuda.jit
    def k(out, first, second):
        local = cuda.local.array((2, 2), np.int8)
        out[0], out[1], out[2], out[3] = letter(first), letter(second), letter(local), letter(local[:, 0])

    c, out = np.zeros((3, 4)), np.zeros(4)
    for _ in ("through Python", "through the extension alone"):
        assert results(k, 4, c, c.T) == [0, 1, 0, 2]
        assert results(k, 4, c[:, ::2], c) == [2, 0, 0, 2]
    k[1, 1](out, second=c, first=c.T)
    assert out.tolist() == [1, 0, 0, 2]


def test_literals_defaults_keywords_and_closures(device):
    power, field, zero = stub(), stub(), stub()

    @extending.overload(power, prefer_literal=True)
    def choose_power(x, n=2, *, scale=None):
        known = n if isinstance(n, int) else n.literal_value if isinstance(n, types.IntegerLiteral) else None
        if known is None:
            return lambda x, n=2, *, scale=None: -(x**n)
        return (lambda x, n=2, *, scale=None: x**known) if scale is None else lambda x, n=2, *, scale=None: scale

    @numba.extending.overload(field)
    def choose_field(point, name):
        if not isinstance(name, types.StringLiteral):
            return lambda point, name: numba.literally(name)
        index = point.fields.index(name.literal_value)
        return lambda point, name: point[index]

    @extending.overload(zero)
    def choose_zero(array):
        element = array.dtype

        def wrapped(array):
            local = cuda.local.array(1, element)
            local[0] = 257
            return local[0] + element(256)

        return wrapped

    @cuda.jit
    def k(out, n, point, small):
        out[0], out[1], out[2], out[3] = power(2.0), power(2.0, 3), power(2.0, n=4), power(2.0, n)
        out[4], out[5], out[6] = power(2.0, scale=7), field(point, "x"), field(point, "y")
        out[7], out[8] = zero(small), zero(out)

    assert results(k, 9, 5, Point(8, 9), np.zeros(1, "u1")) == [4, 8, 16, -32, 7, 8, 9, 1, 513]


def test_a_later_launch_may_need_another_body():
    """The extent that sizes a local array is a constant of each variant, which the extension launches by itself."""
    known = stub()
    extending.overload(known, prefer_literal=True)(lambda n: (lambda m: lambda n: m)(getattr(n, "literal_value", -1)))

    @cuda.jit
    def k(out):
        out[0] = known(cuda.local.array(out.shape[0], np.int8).size)

    assert [results(k, count)[0] for count in (2, 3, 2)] == [2, 3, 2]


def test_targets_and_order():
    pick, plain = stub(), extending.register_jitable(inline="always")(lambda x: x + 1)
    theirs = numba.extending.register_jitable(lambda x: x + 10)
    numba.extending.overload(pick, target="cpu")(lambda x: lambda x: 1)
    extending.overload(pick, target="generic")(lambda x: lambda x: 2)
    numba.extending.overload(pick)(lambda x: lambda x: 3)
    numba.extending.overload(pick, target="cuda")(lambda x: (lambda x: 4) if x == types.float64 else None)

    @cuda.jit
    def k(out, given):
        out[0], out[1], out[2] = pick(0), given(0.5), plain(theirs(0))

    assert results(k, 3, pick) == [2, 4, 11]
    both = stub()
    extending.overload(both, target="generic")(lambda x: lambda x: x + 1)
    assert numba.njit(lambda x: both(x))(1) == 2


@pytest.mark.long
def test_wherever_a_function_is_compiled(device):
    x = np.array([0, -1.5, math.inf, math.nan, 4], "f4")
    np.testing.assert_array_equal(cuda.vectorize(lambda x: total((x, 1)))(x), abs(x) + 1)
    assert cuda.reduce(lambda a, b: total((a, b)))(np.array([1, 0, 5])) == 6

    @cuda.guvectorize(["void(f4[:], f4[:])"], "(n)->()")
    def rows(row, out):
        out[0] = total(row)

    np.testing.assert_array_equal(rows(x[:4].reshape(2, 2)), [1.5, math.nan])

    @cuda.jit("void(f8[::1], i4)")
    def declared(out, n):
        out[0] = total((n, True))

    assert results(declared, 1, -3) == [103]
    assert "fabs" in cuda.jit(lambda out: out.fill(total(out))).emit(krn.float32[:], target="cuda")


def test_methods_attributes_and_functions_that_krn_lacks():
    @numba.extending.overload_method(types.Array, "from_end")
    def from_end(array, count=1):
        return lambda array, count=1: array[-count]

    @extending.overload_attribute(krn.types.Array, "bits")
    def bits(array):
        width = array.dtype.bitwidth
        return lambda array: width * array.size

    @extending.overload(np.heaviside)
    def heaviside(x, at_zero):
        return lambda x, at_zero: at_zero if x == 0 else 1.0 * (x > 0)

    @cuda.jit
    def k(out, x):
        out[0], out[1], out[2], out[3] = x.from_end(), x.from_end(count=3), x.bits, np.heaviside(x[1], 0.5)

    assert results(k, 4, np.array([4, 0, 6], "i2")) == [6, 4, 48, 0.5]
    with pytest.raises(krn.CompileError, match=r"'bits' has no @overload for \(float64\).*it is for Array"):
        results(cuda.jit(lambda out: out.fill(out[0].bits)), 1)


def test_a_body_reads_what_a_kernel_does():
    table, shift, look_up = cuda.to_device(np.array([4.0, 0, 6])), 1, stub()
    extending.overload(look_up)(lambda i: lambda i: table[i] + shift)
    k = cuda.jit(lambda out: out.fill(look_up(2)))
    assert results(k, 1) == [7]
    shift = 2
    with pytest.warns(RuntimeWarning, match="'shift' has changed"):
        assert results(k, 1) == [7]


def test_refusals_name_the_call_and_each_reason():
    def k(out):
        out[0] = total("text")

    with pytest.raises(krn.CompileError) as caught:
        results(cuda.jit(k), 1)
    first = caught.value.diagnostics[0]
    assert (first.file, first.line) == (__file__, k.__code__.co_firstlineno + 1)
    assert first.message in str(caught.value)
    assert "_overloaded" not in str(caught.value)
    assert first.message.startswith("'total' has no @overload for (unicode_type)")
    assert "it returns None" in first.message
    assert "it takes numbers, arrays and tuples" in first.message

    broken, mixed, constant, endless = stub(), stub(), stub(), stub()
    raw = extending.intrinsic(lambda context: None)
    extending.overload(broken)(lambda: 1 / 0)
    extending.overload(mixed)(lambda x: x in (types.int8, krn.int16))
    extending.overload(constant)(lambda x: lambda x: numba.literally(x))
    extending.overload(endless)(lambda x: lambda x: endless((x,)))
    for function, error, words in (
        (lambda out: broken(), ZeroDivisionError, "by zero"),
        (lambda out: broken(1), krn.CompileError, "too many positional arguments"),
        (lambda out: mixed(1), krn.CompileError, "both Numba's types and krn's"),
        (lambda out: constant(out.size), krn.CompileError, "needs a constant"),
        (lambda out: endless(out), krn.CompileError, "lambda"),
        (lambda out: raw(), krn.CompileError, "'raw' is an @intrinsic"),
    ):
        with pytest.raises(error, match=words):
            results(cuda.jit(function), 1)


def test_without_numba_and_with_a_warm_cache(python, tmp_path, monkeypatch):
    """The body changes between two runs, while the kernel's text stays."""
    monkeypatch.setenv("KRN_CACHE_DIR", str(tmp_path / "cache"))
    program = """
        import os, sys
        from krn import types
        from krn.cuda.extending import overload
        def code(x): pass
        @overload(code)
        def choose(x):
            tests = [
                isinstance(x, types.Integer) and not x.signed and x.bitwidth == 8, x in types.real_domain,
                isinstance(x, types.Complex), x == types.boolean and not isinstance(x, types.Number),
                isinstance(x, types.UniTuple) and x.count == 2 and x.dtype == types.int64, isinstance(x, types.Tuple),
                isinstance(x, types.Array) and x.ndim == 1 and x.layout == "C" and isinstance(x.dtype, types.Float),
                isinstance(x, (types.NoneType, types.Omitted)),
            ]
            number = tests.index(True) + int(os.environ["SHIFT"])
            return lambda x: number
        @cuda.jit
        def k(out):
            for i, x in enumerate((np.uint8(1), 1.0, 1j, True, (1, 2), (1, 2.0), out, None)):
                out[i] = code(x)
        out = np.zeros(8)
        k[1, 1](out)
        print(out.tolist(), "numba" in sys.modules)
    """
    for shift in 0, 10:
        monkeypatch.setenv("SHIFT", str(shift))
        assert python(program).stdout == f"{[float(shift + each) for each in range(8)]} False\n"


@pytest.mark.long
def test_a_pickled_kernel_takes_its_overloads_along():
    twice = stub()
    extending.overload(twice)(lambda x: (lambda x, /: 2 * x) if isinstance(x, krn.types.Float) else None)
    program = "import pickle, sys, numpy; out = numpy.ones(1); pickle.load(sys.stdin.buffer)[1, 1](out); print(out[0])"
    given = pickle.dumps(cuda.jit(lambda out: out.fill(twice(out[0]))))
    done = subprocess.run([sys.executable, "-c", program], input=given, capture_output=True, timeout=TIMEOUT_SECONDS)
    assert done.stdout == b"2.0\n", done.stderr.decode()
