"""Each math builtin, with its value by NumPy or by the C library, and the data that it is tried on."""

import ctypes
import ctypes.util
import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

LIBM = ctypes.CDLL(ctypes.util.find_library("m"))


@dataclass(frozen=True)
class Function:
    """`text` is an expression of x, y, z and the integer n. `ulps` is OpenCL's bound, which covers CUDA's."""

    text: str
    reference: Callable
    ulps: float = 0
    ordinary: tuple[float, float] = (-8, 8)  # where x is drawn from
    slack: float = 0  # ulps of 1, for a function whose error near its zeros is not relative
    signed_zeros: bool = True


def from_libm(name, arity=1):
    function = getattr(LIBM, name)
    function.restype, function.argtypes = ctypes.c_double, [ctypes.c_double] * arity
    return lambda *operands: np.vectorize(function, otypes=["f8"])(*(each.astype("f8") for each in operands[:arity]))


def wider(function, arity=1):
    """Computed in long double, so that the reference's own error does not count."""
    return lambda *operands: function(*(each.astype(np.longdouble) for each in operands[:arity]))


def as_is(function, arity=1):
    return lambda *operands: function(*operands[:arity])


def sine_of_half_turns(x):
    whole = np.rint(x)
    return np.sin(np.arccos(x.dtype.type(-1)) * (x - whole)) * (1 - 2 * abs(np.fmod(whole, 2)))


def cosine_of_half_turns(x):
    return sine_of_half_turns(0.5 - abs(np.fmod(x, 2)))


def fused(x, y, z, n):
    if x.dtype == np.float64:
        return from_libm("fma", 3)(x, y, z)
    return x.astype(np.longdouble) * y + z


POSITIVE, UNIT = (0.01, 8), (-0.99, 0.99)

# The functions of a group share one kernel.
GROUPS = {
    "roots": [
        Function("math.sqrt(x)", wider(np.sqrt), 3, POSITIVE),
        Function("math.rsqrt(x)", wider(lambda x: 1 / np.sqrt(x)), 2, POSITIVE),
        Function("math.cbrt(x)", wider(np.cbrt), 2),
        Function("math.hypot(x, y)", wider(np.hypot, 2), 4),
        Function("x / y", wider(np.divide, 2), 2.5),
        Function("math.degrees(x)", wider(np.degrees), 2),
        Function("math.radians(x)", wider(np.radians), 2),
    ],
    "exponentials": [
        Function("math.exp(x)", wider(np.exp), 3),
        Function("math.exp2(x)", wider(np.exp2), 3),
        Function("math.exp10(x)", wider(lambda x: 10**x), 3),
        Function("math.expm1(x)", wider(np.expm1), 3),
        Function("math.sinh(x)", wider(np.sinh), 4),
        Function("math.cosh(x)", wider(np.cosh), 4),
        Function("math.tanh(x)", wider(np.tanh), 5),
    ],
    "logarithms": [
        Function("math.log(x)", wider(np.log), 3, POSITIVE),
        Function("math.log2(x)", wider(np.log2), 3, POSITIVE),
        Function("math.log10(x)", wider(np.log10), 3, POSITIVE),
        Function("math.log1p(x)", wider(np.log1p), 2, (-0.99, 8)),
        Function("math.logb(x)", from_libm("logb")),
        Function("math.asinh(x)", wider(np.arcsinh), 4),
        Function("math.acosh(x)", wider(np.arccosh), 4, (1.01, 8)),
        Function("math.atanh(x)", wider(np.arctanh), 5, UNIT),
    ],
    "powers": [
        Function("x ** y", wider(np.power, 2), 16, POSITIVE),
        Function("math.pow(x, y)", wider(np.power, 2), 16, POSITIVE),
        Function("x ** 2.25", wider(lambda x: x**2.25), 16, POSITIVE),
        Function("x ** -3.0", wider(lambda x: x**-3.0), 16),
        Function("1.5 ** x", wider(lambda x: 1.5**x), 16),
    ],
    "circular": [
        Function("math.sin(x)", wider(np.sin), 4),
        Function("math.cos(x)", wider(np.cos), 4),
        Function("math.tan(x)", wider(np.tan), 5),
        Function("math.sinpi(x)", wider(sine_of_half_turns), 4, signed_zeros=False),
        Function("math.cospi(x)", wider(cosine_of_half_turns), 4, signed_zeros=False),
    ],
    "angles": [
        Function("math.asin(x)", wider(np.arcsin), 4, UNIT),
        Function("math.acos(x)", wider(np.arccos), 4, UNIT),
        Function("math.atan(x)", wider(np.arctan), 5),
        Function("math.atan2(x, y)", wider(np.arctan2, 2), 6),
    ],
    "special": [
        Function("math.erf(x)", from_libm("erf"), 16),
        Function("math.erfc(x)", from_libm("erfc"), 16),
        Function("math.gamma(x)", from_libm("tgamma"), 16),
        Function("math.lgamma(x)", from_libm("lgamma"), 16, slack=64),
    ],
    "remainders": [
        Function("x % y", as_is(np.remainder, 2), ordinary=(-700, 700)),
        Function("x // y", as_is(np.floor_divide, 2), ordinary=(-700, 700)),
        Function("x % 360.0", lambda x, *rest: x % x.dtype.type(360), ordinary=(-700, 700)),
        Function("math.fmod(x, y)", as_is(np.fmod, 2), ordinary=(-700, 700)),
        Function("math.remainder(x, y)", from_libm("remainder", 2), ordinary=(-700, 700)),
    ],
    "rounding": [
        Function("math.floor(x)", as_is(np.floor)),
        Function("math.ceil(x)", as_is(np.ceil)),
        Function("math.trunc(x)", as_is(np.trunc)),
        Function("math.rint(x)", as_is(np.rint)),
        Function("math.round(x)", from_libm("round")),
        Function("math.modf(x)[0]", lambda x, *rest: np.modf(x)[0]),
        Function("math.frexp(x)[0]", lambda x, *rest: np.frexp(x)[0]),
        Function("math.frexp(x)[1]", lambda x, *rest: np.frexp(x)[1]),
        Function("math.ldexp(x, n)", lambda x, y, z, n: np.ldexp(x, n)),
    ],
    "exact": [
        Function("math.fabs(x)", as_is(np.fabs)),
        Function("abs(x)", as_is(np.abs)),
        Function("math.copysign(x, y)", as_is(np.copysign, 2)),
        Function("math.nextafter(x, y)", as_is(np.nextafter, 2), signed_zeros=False),
        Function("math.fdim(x, y)", wider(lambda x, y: np.where(x <= y, 0, x - y), 2), 0.5),
        Function("math.fmin(x, y)", as_is(np.fmin, 2), signed_zeros=False),
        Function("math.fmax(x, y)", as_is(np.fmax, 2), signed_zeros=False),
        Function("min(x, y)", as_is(np.fmin, 2), signed_zeros=False),
        Function("max(x, y)", as_is(np.fmax, 2), signed_zeros=False),
        Function("np.minimum(x, y)", as_is(np.minimum, 2), signed_zeros=False),
        Function("np.maximum(x, y)", as_is(np.maximum, 2), signed_zeros=False),
        Function("math.fma(x, y, z)", fused, 0.5),
        Function("math.isnan(x)", as_is(np.isnan)),
        Function("math.isinf(x)", as_is(np.isinf)),
        Function("math.isfinite(x)", as_is(np.isfinite)),
        Function("math.signbit(x)", as_is(np.signbit)),
    ],
}


def special_values(dtype):
    """With both signs: the edges of the type, and the places where libraries change their method."""
    limits = np.finfo(dtype)
    edges = [0, np.inf, limits.smallest_subnormal, limits.smallest_normal / 4, limits.smallest_normal, limits.max]
    changes = [1, 0.5, 2, 3, 1e-30, 1e-9, 100.5, 1000, 1e5, 1e7, 3e9, 1e15, 1e18, 1e30, 1e200]
    with np.errstate(over="ignore"):
        sizes = np.unique(np.array(edges + changes, dtype))
    return np.concatenate([sizes, -sizes, np.array([np.nan], dtype)])


def operands(function, dtype, spacing):
    """Two runs of x, y, z and n that are alike but for every few elements, where the second has special values. Every
    pair of special values is there. Also returns which elements the two runs share."""
    random, special = np.random.default_rng(0), special_values(dtype)
    pairs = [*itertools.product(special, special), *((each, None) for each in special)]
    pairs += [(None, each) for each in special]
    size = len(pairs) * spacing
    size += -size % 16
    ranges = function.ordinary, (-3, 3), (-3, 3)
    plain = [random.uniform(*each, size).astype(dtype) for each in ranges] + [random.integers(-9, 9, size, np.int32)]
    # Small values suffer most from a method that is meant for large ones.
    if function.ordinary[0] < 0:
        plain[0][::5] /= 1000
    mixed, is_shared = [each.copy() for each in plain], np.ones(size, bool)
    for place, index in zip(range(0, size, spacing), random.permutation(len(pairs))):
        is_shared[place] = False
        for column, value in zip(mixed, (*pairs[index], random.choice(special))):
            column[place] = column[place] if value is None else value
        mixed[3][place] = random.choice([0, 1, -1, 30, -30, 140, -140, 1100, -1100, 100_000, -100_000])
    return plain, mixed, is_shared


def wrong_elements(function, got, *columns):
    """Which results are further from the reference than the function's bound."""
    limits = np.finfo(got.dtype)
    with np.errstate(all="ignore"):
        exact = np.asarray(function.reference(*columns)).astype(np.longdouble)
        wanted = exact.astype(got.dtype)
        # A float16 is computed in float32, so it is off by its own rounding alone.
        ulps = min(function.ulps, 1.01) if got.dtype == np.float16 else function.ulps
        size = np.minimum(abs(wanted), np.nextafter(limits.max, 0))
        bound = ulps * np.spacing(size).astype(np.longdouble) + function.slack * limits.eps
        # A result within its error of the largest float may overflow.
        is_near = (abs(np.clip(got, limits.min, limits.max) - exact) <= bound) & (wanted != 0)
        is_near |= (abs(got) <= ulps * limits.smallest_subnormal) & (wanted == 0) & (exact != 0)
    is_same = (got == wanted) & ((np.signbit(got) == np.signbit(wanted)) | (not function.signed_zeros))
    return ~(is_same | is_near | (np.isnan(got) & np.isnan(wanted)))
