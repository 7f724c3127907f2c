"""Operators, casts and every function of numbers."""

import re

import numpy as np
import pytest

from harness import TYPES

REALS = {"x": [0.3, -0.7, 0.5, -0.125], "y": [2.5, 1.25, -3.5, 7.0]}
INTEGERS = {"m": [7, -7, 0, 123456789, -2, 255], "n": [2, 3, 5, -1000, -9, 16]}


def test_math(krn, device):
    one = "sin cos tan asin acos atan sinh cosh tanh asinh atanh exp expm1 log1p erf erfc gamma lgamma fabs floor ceil"
    calls = [f"math.{name}(x)" for name in f"{one} trunc degrees radians isnan isinf isfinite".split()]
    calls += [f"math.{name}(abs(y))" for name in ("sqrt", "log", "log2", "log10", "acosh")]
    calls += [f"math.{name}(y, x)" for name in ("atan2", "hypot", "fmod", "remainder", "copysign", "nextafter")]
    calls += ["math.pow(abs(x), y)", "math.log(abs(y), 3)", "math.ldexp(x, int(y))", "math.pi * math.e + math.tau"]
    calls += ["math.modf(y)[0]", "math.modf(y)[1]", "math.frexp(y)[0]", "math.frexp(y)[1]"]
    calls += ["min(x, math.inf)", "max(x, -np.inf)", "float('-inf') < x < float('inf')", "math.isnan(x + np.nan)"]
    calls += ["math.isnan(float('nan'))", "np.finfo(np.float32).eps", ("cuda.fma(x, y, 1)", "x * y + 1")]
    krn.evaluates(device, calls, np.float64, **REALS)


def test_builtins_and_operators_on_floats(krn, device):
    calls = ["x + y * 2 - x / y", "y // x", "y % x", "y ** 3", "y ** -2", "abs(y) ** x", "y ** int(y)", "pow(y, 2)"]
    calls += ["min(x, y, 0)", "max(y, 1, x, -5)", "int(y)", "round(y)", "round(x, 2)", "float(int(y))", "bool(x)"]
    calls += ["divmod(y, x)[0]", "divmod(y, x)[1]", "-1 < x < y", "x and y", "x if y > 2 else 1", "not y", "x.real"]
    calls += [f"operator.{name}(y, x)" for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "lt", "ne")]
    calls += [f"np.{name}(x)" for name in ("arcsin", "exp2", "cbrt", "rint", "sign", "square", "abs", "deg2rad")]
    calls += [f"np.{name}(x, y)" for name in ("arctan2", "minimum", "maximum", "fmin", "mod", "isclose", "logical_xor")]
    calls += ["operator.neg(x)", "np.clip(y, -1, 2)", "np.where(x > 0, x, y)", "np.round(y)", "np.signbit(x)"]
    calls += ["np.logaddexp(x, y)", "np.float_power(2, x)"]
    krn.evaluates(device, calls, np.float64, **REALS)


def test_builtins_and_operators_on_integers(krn, device):
    calls = ["m // n", "m % n", "m ** 2", "n ** (m % 5)", "m << 3", "m >> (n & 7)", "m & n | ~m ^ 5", "-m", "abs(m)"]
    calls += ["min(m, n, 3)", "max((m, n))", "round(m, -1)", "divmod(m, n)[0]", "int(m / n)", "(m > n) + (m != 0)"]
    calls += ["math.gcd(m, n)", "math.isqrt(abs(m))", "math.factorial(m % 9)", "m.bit_count()", "np.floor(m)"]
    calls += [
        "math.lcm(m, n)",
        "(2, 3, 5, -1000, -9, 16).index(n)",
        "ord('a')",
        "(2**64 - 1) // 2**40",
        "m * (1 / 2**64) < 1",
    ]
    calls += [("(np.uint64(m) & (1 << 64) - 1) >> 60", "m % 2**64 >> 60")]
    calls += [f"operator.{name}(m, n & 7)" for name in ("lshift", "rshift", "and_", "or_", "xor")]
    calls += [(f"numba.{name}(m)", f"np.array(m).astype(np.{name})") for name in TYPES[1:8]]
    calls += [(f"np.{name}(m % 80 * 1.5)", "int(m % 80 * 1.5)") for name in TYPES[1:9]]
    calls += [("np.add(np.int8(m), np.int8(n))", "np.add(np.array([m]).astype('i1'), np.array([n]).astype('i1'))[0]")]
    calls += [("type(m)(n / 2)", "int(n / 2)"), ("m_.dtype.type(n / 2)", "int(n / 2)"), ("numba.boolean(m)", "m != 0")]
    calls += [("np.float32(m).view(np.int32)", "np.float32(m).view(np.int32)")]
    calls += [
        ("cuda.popc(np.uint32(m))", "(m % 2**32).bit_count()"),
        ("cuda.clz(np.uint32(m))", "32 - (m % 2**32).bit_length()"),
        ("cuda.ffs(m)", "(m & -m).bit_length()"),
        ("cuda.brev(np.uint32(m))", "int(f'{m % 2**32:032b}'[::-1], 2)"),
        ("cuda.clz(cuda.blockIdx.y)", "32"),
        ("cuda.selp(m > n, m, 1)", "m if m > n else 1"),
    ]
    krn.evaluates(device, calls, np.int64, **INTEGERS)


def test_a_negative_float_is_zero_in_an_unsigned_type(krn, device):
    """Numba compiles these to PTX's cvt.rzi.u16, u32 and u64, which saturate."""
    calls = [(f"numba.uint{bits}(y * 100)", f"max(int(y * 100), 0) % 2**{bits}") for bits in (8, 16, 32, 64)]
    calls += [("np.uint8(np.float32(y))", "max(int(y), 0)"), ("np.uint8(-3.5)", "0"), ("np.int8(y)", "int(y)")]
    krn.evaluates(device, calls, np.int64, **REALS)


def test_libdevice(krn, device):
    calls = {
        "sinf(x)": "np.sin(np.float32(x))",
        "rsqrt(y * y)": "1 / abs(y)",
        "fmaf(x, y, 1)": "x * y + 1",
        "exp10(x)": "10**x",
        "sincos(x)[1]": "math.cos(x)",
        "frexpf(y)[1]": "math.frexp(y)[1]",
        "modf(y)[0]": "math.modf(y)[0]",
        "normcdf(x)": "(1 + math.erf(x / 2**0.5)) / 2",
        "rcbrt(y)": "1 / np.cbrt(y)",
        "powi(y, 3)": "y**3",
        "scalbnf(x, 4)": "16 * x",
        "llround(y)": "math.copysign(math.floor(abs(y) + 0.5), y)",
        "llrintf(y)": "round(y)",
        "float2int_rd(y)": "math.floor(y)",
        "double2int_ru(y * 1e10)": "2**31 - 1 if y > 0 else -(2**31)",
        "saturatef(x)": "max(x, 0)",
        "signbitd(x)": "x < 0",
        "finitef(y * 1e38)": "abs(y) < 3.4",
        "fsqrt_rn(y * y)": "abs(y)",
        "fdiv_rn(x, y)": "x / y",
        "fast_fdividef(x, y)": "x / y",
    }
    prelude = "from numba.cuda import libdevice"
    krn.evaluates(device, [("libdevice." + call, value) for call, value in calls.items()], np.float32, prelude, **REALS)
    calls = {
        "mulhi(m, n)": "m * n >> 32",
        "umulhi(m, n) & 0xFFFFFFFF": "m % 2**32 * (n % 2**32) >> 32",
        "mul64hi(m << 30, n << 40)": "m * n << 6",
        "umul64hi(m, n) >> 1 & 2**63 - 1": "m % 2**64 * (n % 2**64) >> 65",
        "mul24(m % 1000, n)": "m % 1000 * n",
        "hadd(m, n)": "m + n >> 1",
        "rhadd(m, n)": "m + n + 1 >> 1",
        "sad(m, n, 4)": "abs(m - n) + 4",
        "float_as_int(m)": "np.float32(m).view(np.int32)",
    }
    krn.evaluates(
        device, [("libdevice." + call, value) for call, value in calls.items()], np.int64, prelude, **INTEGERS
    )


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_numbers(krn, device, dtype):
    names = "exp log log10 sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh phase isnan isinf isfinite"
    calls = [f"cmath.{name}(z)" for name in names.split()]
    calls += ["cmath.polar(z)[0]", "cmath.polar(z)[1]", "cmath.rect(z.real, w.imag)", "cmath.log(z, w)", "np.exp(z)"]
    calls += ["z + w - 1", "z * w", "z / w", "2 / z", "z ** 2", "z ** w", "2 ** z", "z ** -1", "-z * 1j", "abs(z)"]
    calls += ["z.conjugate()", "complex(z.imag, 2)", "complex(w)", "z == w", "z != 0", "bool(z)", "np.angle(w)"]
    ordering = "less less_equal greater greater_equal minimum maximum fmin fmax"
    calls += ["np.log2(z)", "np.less(0.5, z)", *(f"np.{name}(z, w)" for name in ordering.split())]
    z, w = np.array([0.5 + 0.25j, -1.5 + 2j, -0.75 - 1j, 3j], dtype), np.array([2 - 1j, -1.5 + 2j, 0.5j, -2], dtype)
    krn.evaluates(device, calls, dtype, z=z, w=w)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_functions_of_infinities_and_nans(krn, device, dtype):
    names = "exp sinh cosh tanh asinh acosh atanh sin cos tan asin acos atan"
    inf, nan = np.inf, np.nan
    # Python raises for most angles that are infinite, and the sign of an infinity beside a NaN is open.
    z = np.array([complex(inf, nan), complex(nan, 0), complex(nan, nan), complex(1, nan), complex(nan, 2)], dtype)
    krn.evaluates(
        device,
        [f"abs(cmath.{name}(z).{part})" for name in names.split() for part in ("real", "imag")],
        z.real.dtype,
        z=z,
    )
    names = "exp sinh cosh tanh asinh acosh atanh asin acos atan"
    z = np.array([complex(x, y) for x in (inf, -inf) for y in (0, 1, -2)], dtype)
    krn.evaluates(
        device, [f"cmath.{name}(z).{part}" for name in names.split() for part in ("real", "imag")], z.real.dtype, z=z
    )


def test_float16(krn, device):
    source = """
        @cuda.jit
        def k(out, a, scale):
            i = cuda.grid(1)
            kept = cuda.local.array(2, np.float16)
            kept[0] = a[i] * a[i] + scale
            kept[1] = a[i] / scale
            out[i, :] = kept[0] - kept[1], -abs(a[i]), max(a[i], scale), a[i] < scale, np.float16(i / 3), int(a[i])
    """
    a = np.array([0.1, -3.3, 200.7, 6e-5], np.float16)
    krn.agrees(device, source, 1, 4, out=np.zeros((4, 6), np.float16), a=a, scale=np.float16(1.7))


def test_a_float16_is_stored_byte_by_byte_as_its_bits(krn, device):
    source = """
        @cuda.jit
        def k(packed, low, narrow, wide):
            i = cuda.grid(1)
            packed[i]["narrow"] = narrow[i]
            packed[i]["wide"] = wide[i]
            low[i] = np.float16(narrow[i]).view(np.uint16) & 255
    """
    wide = np.array([1925, -5.625, 1, np.inf])
    packed = np.zeros(4, [("tag", "u1"), ("narrow", "f2"), ("wide", "f2")])
    krn.agrees(device, source, 1, 4, packed=packed, low=np.zeros(4, np.uint8), narrow=wide.astype("f4"), wide=wide)


# The first column is what numba-cuda 0.30 infers. Each variable is named for its type.
RULES = {
    "f32 * 0.5": ("float64", "float32", "float32"),
    "f32 * i32": ("float64", "float32", "float32"),
    "f32 * i8": ("float32", "float32", "float32"),
    "f32 * np.uint16(u8)": ("float64", "float32", "float32"),
    "f32 / i64": ("float64", "float32", "float32"),
    "f32 + f64": ("float64", "float64", "float64"),
    "f32 ** 2": ("float32", "float32", "float32"),
    "f32 ** 0.5": ("float64", "float32", "float32"),
    "max(f32, 0)": ("float64", "float32", "float32"),
    "f32 * 1j": ("complex128", "complex64", "complex64"),
    "math.floor(f32)": ("float32", "float32", "float32"),
    "math.sqrt(i32)": ("float64", "float", "float32"),
    "round(f32)": ("int64", "int64", "int64"),
    "i32 / i32": ("float64", "float", "int64"),
    "i8 + i8": ("int64", "int64", "int64"),
    "-i32": ("int64", "int64", "int64"),
    "u8 + u8": ("uint64", "int64", "int64"),
    "u64 + i64": ("int64", "uint64", "uint64"),
    "u8 << 1": ("uint64", "int64", "int64"),
    "int(u8)": ("uint8", "int64", "int64"),
    "u8 if i8 else i8": ("int16", "int16", "int16"),
    "np.bitwise_and(u8, u8)": ("uint8", "int64", "int64"),
    "untyped": ("float64", "float", "float32"),
}


@pytest.mark.parametrize(("column", "decorator"), [(0, "cuda.jit"), (1, "krn.kernel"), (2, "clyther.kernel")])
def test_result_types(krn, column, decorator):
    names = {"i8": "int8", "u8": "uint8", "i32": "int32", "i64": "int64", "u64": "uint64", "untyped": "0.5"}
    names |= {"f32": "float32", "f64": "float64"}
    body = "".join(f"    ({expression}).unknown\n" for expression in RULES)
    file = krn.numba_file(f"import clyther, krn\n@{decorator}\ndef k({', '.join(names)}):\n{body}")
    errors = krn.errors("check", file, *(f"{name}={kind}" for name, kind in names.items()))
    got = [re.search(r"is (\w+), which has no", message)[1] for _, message, _ in errors]
    assert dict(zip(RULES, got)) == {expression: types[column] for expression, types in RULES.items()}


def test_float32_flag_keeps_numba_kernels_in_float32(krn, device):
    file = krn.numba_file("@cuda.jit\ndef k(out, x):\n    out[0] = x * 0.1\n")
    arguments = {"out": np.zeros(1), "x": np.float32(3)}
    assert krn.launch(file, "--size=1", f"--device={device}", **arguments)["out"] == 3 * 0.1
    assert krn.launch(file, "--size=1", f"--device={device}", "--float32", **arguments)["out"] == np.float32(3) * 0.1
    assert "k.py:7:5: note: this computes in float64" in krn("check", file, "out=float64[:]", "x=float32").stderr


@pytest.mark.parametrize(("dtype", "largest"), [(np.float16, 2**11), (np.float32, 2**24), (np.float64, 2**53)])
def test_floor_division_with_a_quotient_of_as_many_digits_as_the_type_has(krn, device, dtype, largest):
    numbers = np.random.default_rng(0)
    a, b = (numbers.uniform(-size, size, 2000).astype(dtype) for size in (largest, 4))
    file = krn.write("k.krn", "@kernel\ndef k(a, b):\n    i = grid(1)\n    a[i], b[i] = a[i] // b[i], a[i] % b[i]\n")
    got = krn.launch(file, f"--device={device}", a=a, b=b)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal([got["a"], got["b"]], np.divmod(a, b))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floor_division_next_to_a_whole_quotient(krn, device, dtype):
    numbers = np.random.default_rng(1)
    b = numbers.uniform(-4, 4, 3000).astype(dtype)
    whole = (numbers.integers(-999, 1000, b.size) * numbers.choice([0, 1, 1000, 1500], b.size)).astype(dtype) * b
    a = np.concatenate([np.nextafter(whole, dtype(-np.inf)), whole, np.nextafter(whole, dtype(np.inf))])
    special = np.array([0, -0.0, 1, -1, 1e-30, 1e30, np.inf, -np.inf, np.nan], dtype)
    a, b = np.append(a, special.repeat(9)), np.append(np.tile(b, 3), np.tile(special, 9))
    file = krn.write("k.krn", "@kernel\ndef k(a, b):\n    i = grid(1)\n    a[i] = a[i] // b[i]\n")
    got = krn.launch(file, f"--device={device}", a=a, b=b)["a"]
    with np.errstate(all="ignore"):
        wanted = a // b
    np.testing.assert_array_equal(got, wanted)
    np.testing.assert_array_equal(np.signbit(got[wanted == 0]), np.signbit(wanted[wanted == 0]))
