"""Helpers, their arguments and signatures, and values that are not numbers."""

import numpy as np
import pytest


def test_helpers_however_they_are_marked(krn, device):
    source = """
        import sys
        from numba import njit, jit

        @cuda.jit(device=True, inline=True, fastmath=False)
        def device_function(x): return x + 1
        @cuda.jit("float64(float64)", device=True, fastmatch=True)
        def signed(x): return x * 2
        @njit(cache=True)
        def compiled(x): return device_function(x) - 0.5
        @jit(nopython=True)
        def old(x): return -x
        def plain(x): return x * x
        @cuda.jit
        def marked_as_kernel(x): return x / 4
        @cuda.jit(device=len(sys.argv) > 0)
        def decided_when_run(x): return x - 3
        applied = cuda.jit(device=True)(plain)

        @cuda.jit(max_registers=64, cache=True, lineinfo=True)
        def k(out: "ignored", x: int) -> None:
            "A docstring."
            i = cuda.grid(1)
            out[i] = device_function(signed(compiled(old(plain(marked_as_kernel(decided_when_run(applied(x + i))))))))
    """
    krn.agrees(device, source, 1, 3, out=np.zeros(3), x=1.5)
    assert krn("check", "k.py").stdout.count(": untyped") == 1


def test_default_star_and_keyword_arguments(krn, device):
    source = """
        SCALE = 3
        def mix(a, b=SCALE, *rest, last=-1):
            for value in rest:
                a = 2 * a + value
            return a * b + last + len(rest)
        SCALE = 100

        def forward(*values):
            return mix(*values, *values[:1])

        @cuda.jit
        def k(out, n=7):
            i = cuda.grid(1)
            first, *others, final = (i, 2, 3, n)
            out[i, :] = mix(i), mix(i, 2), mix(b=i, a=5), mix(i, 1, 2, 3, last=n), forward(i, 4), mix(*others), final
    """
    krn.agrees(device, source, 1, 3, out=np.zeros((3, 7), np.int64))


def test_tuples_as_values(krn, device):
    source = """
        from collections import namedtuple
        from enum import IntEnum
        Point = namedtuple("Point", "x y")
        ORIGIN = Point(1, y=2.5)

        class Side(IntEnum):
            LEFT = 1
            RIGHT = 2

        def cross(a, b):
            return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]

        def ordered(a, b):
            if a < b:
                return a, b
            return b, a

        @cuda.jit
        def k(out, data):
            i = cuda.grid(1)
            v = cross(data[i], (1, 0.5, i))
            kept = v
            v = (v[2], v[0], v[1])
            (low, high), at = ordered(v[0], i), (i, 1)
            x, y, z = data[i]
            data[i, 0], data[i, 1] = data[i, 1], data[i, 0]
            p = Point(x, y)
            out[i, :6] = kept + v
            out[i, 6:] = low, high, data[at], z, p.y - ORIGIN.y, ((0, i) * 2)[3], (i, 1) < (1, 2), i == Side.RIGHT
    """
    krn.agrees(device, source, 1, 3, out=np.zeros((3, 14)), data=np.arange(9).reshape(3, 3) * 1.5 - 4)


def test_none_inner_functions_and_functions_as_values(krn, device):
    source = """
        MODE = "fast"

        def find(row, wanted):
            for j in range(len(row)):
                if row[j] == wanted:
                    return j
            return None

        def weigh(x, weights=None):
            return x if weights is None else x * weights[0]

        def twice(function, x):
            return function(function(x))

        def size_of(x):
            return len(x) if isinstance(x, (tuple, np.ndarray)) else 1 if isinstance(x, float) else 0

        STEPS = (abs, math.cos, weigh)

        @cuda.jit
        def k(out, data):
            i = cuda.grid(1)
            place = find(data, 2 * i)
            out[i, 0] = -1 if place is None else place
            best = None
            for value in data[:i]:
                if best is None or value > best:
                    best = value
            if best is not None:
                out[i, 1] = best
            out[i, 2] = weigh(i) + weigh(i, data[1:]) + (MODE == "fast")
            scale = 2
            def scaled(x, more=1):
                out[i, 3] += 1
                return x * scale + more
            scale = i
            out[i, 4] = twice(scaled, 3) + twice(lambda x: x - i, 0) + scaled(1, 2)
            for step in STEPS:
                out[i, 5] += step(-i)
            out[i, 6] = size_of(data) + 10 * size_of((i, i)) + 100 * size_of(0.5 * i) + size_of(i)
    """
    krn.agrees(device, source, 1, 4, out=np.zeros((4, 7)), data=np.array([4, 7, 0, 2]))


SIGNATURES = [
    '"void(float64[:], float32)"',
    '"void(f8[::1],f4)"',
    '"(double[:], float32)"',
    '"float64[:], float32"',
    '["void(int32[:], int32)", "void(float64[:], float32)"]',
    "(numba.float64[:], numba.float32)",
    "[(numba.int32[:], numba.int32), (numba.f8[:], numba.f4)]",
    "numba.void(numba.float64[::1], numba.types.float32)",
    "numba.types.void(numba.types.Array(numba.float64, 1, 'C'), numba.from_dtype(np.dtype('f')))",
    '"void(float64[:], " + ("float32" if 2 > 1 else "int8") + ")"',
    "(numba.typeof(np.zeros(3)), numba.typeof(np.float32(0)))",
    "argtypes=[numba.f8[:], numba.f4]",
    "func_or_sig='void(float64[:], float32)', fastmath=False",
]


@pytest.mark.parametrize("signature", SIGNATURES)
def test_a_signature_converts_scalars(krn, device, signature):
    file = krn.numba_file(f"@cuda.jit({signature})\ndef k(out, x):\n    out[0] = x\n")
    assert krn.launch(file, "--size=1", f"--device={device}", out=np.zeros(1), x=0.1)["out"][0] == np.float32(0.1)


def test_a_helpers_signature_converts_arguments_and_result(krn, device):
    file = krn.numba_file("""
        @cuda.jit("int16(int32, float32)", device=True)
        def narrow(n, x): return n * x
        @cuda.jit("UniTuple(float64, 2)(int64, UniTuple(int64, 2))", device=True)
        def pair(n, other): return n, other[1]
        @cuda.jit(["int32(int32)", "float64(float64)"], device=True)
        def half(x): return x / 2

        @cuda.jit
        def k(out, x):
            out[:] = narrow(x, 10000.5), pair(x, (1, 2))[0], half(x), half(numba.int32(x))
    """)
    got = krn.launch(file, "--size=1", f"--device={device}", out=np.zeros(4), x=7.75)["out"]
    assert got.tolist() == [np.array(70003).astype(np.int16), 7, 7.75 / 2, 3]


def test_an_array_that_does_not_suit_the_signature_is_refused(krn):
    file = krn.numba_file('@cuda.jit("void(float32[:, :])")\ndef k(out):\n    out[0, 0] = 1\n')
    [(_, message, _)] = krn.errors("check", file, "out=float64[:,:]")
    assert "'out' of 'k' is declared as float32[:, :], but is given float64[:, :]" in message


def test_thirty_six_arguments(krn, device):
    arguments = {f"a{n}": np.full(2, n) if n % 3 == 0 else n / 4 for n in range(36)}
    terms = " + ".join(f"{n} * a{n}{'[1]' * (n % 3 == 0)}" for n in range(36))
    krn.agrees(device, f"@cuda.jit\ndef k({', '.join(arguments)}):\n    a0[0] = int({terms})\n", 1, 1, **arguments)


def test_an_inner_functions_default_is_evaluated_where_it_is_defined(krn, device):
    source = """
        @cuda.jit
        def k(out, n):
            x = n + 1
            def add(y, fixed=x, first=out[0]):
                return y + fixed + 100 * x + 1000 * first
            x, out[0] = 7, 5
            for j in range(1, 4):
                scale = lambda y, by=j * n: y * by
                j += 1
                out[j] = add(scale(2))
        """
    krn.agrees(device, source, 1, 1, out=np.arange(5), n=3)


def test_a_value_that_may_be_none_stays_so_wherever_it_is_kept(krn, device):
    source = """
        import collections

        Pair = collections.namedtuple("Pair", "first second")

        def both(x):
            return 1, x

        @cuda.jit
        def k(out, v):
            i = cuda.grid(1)
            x = 2 if i else None
            kept = [1]
            kept.append(x)
            _, passed = both(x)
            out[i, :6] = (1, x)[1] is None, kept[1] is None, passed is None, Pair(1, x).second is None, 2 == x, x == x
            out[i, 6:11] = None in (1, x), 2 in (1, x), (1, 2) == (1, x), all((1, x)), isinstance(x, int)
            out[i, 11:15] = v[:x].sum(), v[x:].sum(), v[x::-1].sum(), v[slice(None, None, x)].sum()
            for j, item in enumerate((x, 5)):
                out[i, 15] += j + 1 if item is None else 0
            if i:
                out[i, 16:] = max((1, x)), out[1, x], (1, x) < (1, 3), (v[:2] + (1, x)).sum()
    """
    krn.agrees(device, source, 1, 2, out=np.zeros((2, 20)), v=np.arange(1, 6))
