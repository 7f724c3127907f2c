"""Dual numbers, real and complex. A dual's parts may be duals themselves, which gives second derivatives."""

import math
from math import fabs
from types import SimpleNamespace

import numpy as np

MARGIN = 1e-9
REALS = (int, float)


class Unsuitable(Exception):
    """The data gives no single right answer, so it cannot test a derivative."""


class Dual:
    """`tangents` maps each source that the value depends on to the derivative along that source's direction.

    `size` sums the magnitudes of all terms that went into the value, so it bounds the rounding error in units of the
    last place. It is 0 for a literal, and is not finite once the value has passed through a singularity.
    """

    __slots__ = ("number", "size", "tangents", "value")

    def __init__(self, value, tangents, size):
        self.value, self.tangents, self.size, self.number = value, tangents, size, float(value)

    def __float__(self):
        return self.number

    def __int__(self):
        if fabs(self.number) > 0.5:
            avoid_integers(self.number, self)
        return int(self.number)

    def __neg__(self):
        return chain(-self.value, self, -1.0)

    def __abs__(self):
        avoid(self.number, "abs", self)
        return -self if self.number < 0 else self

    def __add__(self, other):
        if isinstance(other, Dual):
            return chain_two(self.value + other.value, self, 1.0, other, 1.0)
        if isinstance(other, REALS):
            return Dual(self.value + other, self.tangents, self.size + fabs(self.number + other))
        return NotImplemented

    def __sub__(self, other):
        if isinstance(other, Dual):
            return chain_two(self.value - other.value, self, 1.0, other, -1.0)
        return self + -other if isinstance(other, REALS) else NotImplemented

    def __rsub__(self, other):
        return chain(other - self.value, self, -1.0)

    def __mul__(self, other):
        if isinstance(other, Dual):
            return chain_two(self.value * other.value, self, other.value, other, self.value)
        return chain(self.value * other, self, other) if isinstance(other, REALS) else NotImplemented

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other):
        if not isinstance(other, (Dual, *REALS)):
            return NotImplemented
        other = lift(other)
        inverse, quotient = divide(1.0, other.value), divide(self.value, other.value)
        return chain_two(quotient, self, inverse, other, -quotient * inverse)

    def __rtruediv__(self, other):
        return lift(other) / self

    def __floordiv__(self, other):
        return floor(self / other)

    def __mod__(self, other):
        return self - self // other * other

    def __pow__(self, other):
        return power(self, other)

    def __rpow__(self, other):
        return power(other, self)

    def __lt__(self, other):
        return self.number < compared(self, other)

    def __le__(self, other):
        return self.number <= compared(self, other)

    def __gt__(self, other):
        return self.number > compared(self, other)

    def __ge__(self, other):
        return self.number >= compared(self, other)

    def __eq__(self, other):
        return self.number == compared(self, other)

    __hash__ = None
    real = property(lambda self: self)
    imag = property(lambda self: lift(0.0))

    def conjugate(self):
        return self


class Exact(Dual):
    """A literal, or data that was only copied. Every device has the same bits for it."""

    __slots__ = ()


def lift(number):
    return number if isinstance(number, Dual) else Exact(float(number), {}, 0.0)


def chain(value, operand, slope):
    tangents = {source: slope * tangent if tangent else 0.0 for source, tangent in operand.tangents.items()}
    return Dual(value, tangents, fabs(slope) * operand.size + fabs(value))


def chain_two(value, one, slope, other, other_slope):
    tangents = {}
    for source, tangent in one.tangents.items():
        tangents[source] = slope * tangent if tangent else 0.0
    for source, tangent in other.tangents.items():
        term = other_slope * tangent if tangent else 0.0
        tangents[source] = tangents[source] + term if source in tangents else term
    return Dual(value, tangents, fabs(slope) * one.size + fabs(other_slope) * other.size + fabs(value))


def avoid(distance, what, *operands):
    size = sum(operand.size for operand in operands)
    if size and fabs(distance) < MARGIN + (1e-14 * size if size < math.inf else 0):
        raise Unsuitable(f"a kink or a tie in {what}")


def avoid_integers(number, operand):
    if not math.isfinite(number):
        raise Unsuitable("the rounding of a value that is not finite")
    avoid(number - round(number), "a rounding", operand)


def compared(one, other):
    other = lift(other)
    if one is not other and not (type(one) is type(other) is Exact and one.number == other.number):
        avoid(one.number - other.number, "a comparison", one, other)
    return other.number


def divide(one, other):
    try:
        return one / other
    except ZeroDivisionError:
        return one * math.copysign(math.inf, other)


def total(function, fallback):
    """`function` of floats, with IEEE's result where Python raises an error."""

    def apply(*numbers):
        try:
            return function(*numbers)
        except (ValueError, OverflowError):
            return float(fallback(*map(float, numbers)))

    return apply


def smooth(name, slope, function=None):
    """`slope` takes the operand and the result, either of which may be a dual."""
    plain = total(function or getattr(math, name), getattr(np, name, lambda x: math.nan))

    def apply(x):
        if not isinstance(x, Dual):
            return plain(x)
        value = apply(x.value)
        return chain(value, x, slope(x.value, value))

    return apply


plain_power = total(math.pow, np.power)


def power(base, exponent):
    if isinstance(exponent, Dual) and (exponent.size or exponent.tangents):
        base = lift(base)
        value = power(base.value, exponent.value)
        slope = exponent.value * power(base.value, exponent.value - 1)
        return chain_two(value, base, slope, exponent, value * log(base.value))
    exponent = float(exponent)
    if not isinstance(base, Dual):
        return plain_power(base, exponent)
    return chain(power(base.value, exponent), base, exponent * power(base.value, exponent - 1) if exponent else 0.0)


def digamma(x):
    """By the recurrence and Stirling's series, in operations that duals have."""
    if not float(x) > 0:
        return math.nan
    result = 0.0
    while float(x) < 12:
        result, x = result - 1 / x, x + 1
    square, series = 1 / (x * x), 0.0
    for coefficient in (1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12):
        series = (series + coefficient) * square
    return result + log(x) - 0.5 / x - series


sqrt = smooth("sqrt", lambda x, y: divide(0.5, y))
exp = smooth("exp", lambda x, y: y)
log = smooth("log", lambda x, y: divide(1.0, x))
sin = smooth("sin", lambda x, y: cos(x))
cos = smooth("cos", lambda x, y: -sin(x))
sinh = smooth("sinh", lambda x, y: cosh(x))
cosh = smooth("cosh", lambda x, y: sinh(x))
SLOPES = {
    "expm1": lambda x, y: y + 1,
    "log2": lambda x, y: divide(1 / math.log(2), x),
    "log10": lambda x, y: divide(1 / math.log(10), x),
    "log1p": lambda x, y: divide(1.0, 1 + x),
    "tan": lambda x, y: 1 + y * y,
    "tanh": lambda x, y: 1 - y * y,
    "asin": lambda x, y: divide(1.0, sqrt(1 - x * x)),
    "acos": lambda x, y: divide(-1.0, sqrt(1 - x * x)),
    "atan": lambda x, y: 1 / (1 + x * x),
    "asinh": lambda x, y: 1 / sqrt(x * x + 1),
    "acosh": lambda x, y: divide(1.0, sqrt(x * x - 1)),
    "atanh": lambda x, y: divide(1.0, 1 - x * x),
    "erf": lambda x, y: 2 / math.sqrt(math.pi) * exp(-x * x),
    "erfc": lambda x, y: -2 / math.sqrt(math.pi) * exp(-x * x),
    "gamma": lambda x, y: y * digamma(x),
    "lgamma": lambda x, y: digamma(x),
    "degrees": lambda x, y: 180 / math.pi,
    "radians": lambda x, y: math.pi / 180,
}


def stepped(function, offset=0.0):
    def apply(x):
        x = lift(x)
        if function is not math.trunc or fabs(x.number) > 0.5:
            avoid_integers(x.number + offset, x)
        return lift(function(x.number))

    return apply


floor, ceil, trunc, nearest = stepped(math.floor), stepped(math.ceil), stepped(math.trunc), stepped(round, 0.5)


def atan2(y, x):
    if not isinstance(y, Dual) and not isinstance(x, Dual):
        return math.atan2(y, x)
    y, x = lift(y), lift(x)
    if x.number < MARGIN and fabs(y.number) < MARGIN:
        raise Unsuitable("a branch cut")
    square = x.value * x.value + y.value * y.value
    return chain_two(atan2(y.value, x.value), y, x.value / square, x, -y.value / square)


def hypot(x, y):
    return sqrt(x * x + y * y)


def copysign(x, sign):
    if fabs(sign) < MARGIN:
        raise Unsuitable("the sign of zero")
    return abs(x) if float(sign) > 0 else -abs(x)


def frexp(x):
    exponent = int(floor(log(abs(x)) / math.log(2)).number) + 1
    return x * 2.0**-exponent, exponent


def extreme(builtin):
    def choose(*items):
        items = items if len(items) > 1 else list(items[0])
        if all(type(item) is int for item in items):
            return builtin(items)
        items = [lift(item) for item in items]
        if any(math.isnan(item.number) for item in items):
            raise Unsuitable("a NaN in min or max")
        best = builtin(items, key=float)
        for item in items:
            if item is not best:
                avoid(item.number - best.number, "min or max", item, best)
        return best

    return choose


least, greatest = extreme(min), extreme(max)


def on_complex(operation):
    def apply(self, other):
        return NotImplemented if isinstance(other, np.ndarray) else operation(self, other)

    return apply


class Complex:
    """A pair of duals. Nothing here uses a complex derivative, so the model holds no convention about conjugates."""

    __slots__ = ("imag", "real")

    def __init__(self, real, imag=0.0):
        self.real, self.imag = lift(real), lift(imag)

    def conjugate(self):
        return Complex(self.real, -self.imag)

    def __neg__(self):
        return Complex(-self.real, -self.imag)

    def __abs__(self):
        return hypot(self.real, self.imag)

    __add__ = __radd__ = on_complex(lambda z, w: Complex(z.real + w.real, z.imag + w.imag))
    __sub__ = on_complex(lambda z, w: Complex(z.real - w.real, z.imag - w.imag))
    __rsub__ = on_complex(lambda z, w: -z + w)
    __mul__ = __rmul__ = on_complex(
        lambda z, w: Complex(z.real * w.real - z.imag * w.imag, z.real * w.imag + z.imag * w.real)
    )
    __truediv__ = on_complex(lambda z, w: z * w.conjugate() * (1 / (w.real * w.real + w.imag * w.imag)))
    __rtruediv__ = on_complex(lambda z, w: Complex(w.real, w.imag) / z)

    def __pow__(self, exponent):
        if isinstance(exponent, int) and exponent > 0:
            return math.prod([self] * (exponent - 1), start=self)
        return complex_exp(complex_log(self) * exponent)


def rect(length, angle):
    return Complex(length * cos(angle), length * sin(angle))


def phase(z):
    return atan2(z.imag, z.real)


def complex_exp(z):
    return rect(exp(z.real), z.imag)


def complex_log(z):
    return Complex(log(abs(z)), phase(z))


def complex_sinh(z):
    return Complex(sinh(z.real) * cos(z.imag), cosh(z.real) * sin(z.imag))


def complex_cosh(z):
    return Complex(cosh(z.real) * cos(z.imag), sinh(z.real) * sin(z.imag))


def complex_asinh(z):
    return complex_log(z + (z * z + 1) ** 0.5)


def complex_atanh(z):
    return (complex_log(1 + z) - complex_log(1 - z)) * 0.5


UNIT = Complex(0.0, 1.0)
CMATH = SimpleNamespace(
    exp=complex_exp,
    log=complex_log,
    log10=lambda z: complex_log(z) / math.log(10),
    sqrt=lambda z: z**0.5,
    sinh=complex_sinh,
    cosh=complex_cosh,
    tanh=lambda z: complex_sinh(z) / complex_cosh(z),
    sin=lambda z: complex_sinh(z * UNIT) / UNIT,
    cos=lambda z: complex_cosh(z * UNIT),
    tan=lambda z: CMATH.tanh(z * UNIT) / UNIT,
    asinh=complex_asinh,
    acosh=lambda z: complex_log(z + (z + 1) ** 0.5 * (z - 1) ** 0.5),
    atanh=complex_atanh,
    asin=lambda z: complex_asinh(z * UNIT) / UNIT,
    acos=lambda z: math.pi / 2 - CMATH.asin(z),
    atan=lambda z: complex_atanh(z * UNIT) / UNIT,
    phase=phase,
    polar=lambda z: (abs(z), phase(z)),
    rect=rect,
)
MATH = SimpleNamespace(
    **{name: smooth(name, slope) for name, slope in SLOPES.items()},
    sqrt=sqrt,
    exp=exp,
    log=log,
    sin=sin,
    cos=cos,
    sinh=sinh,
    cosh=cosh,
    pow=power,
    floor=floor,
    ceil=ceil,
    trunc=trunc,
    atan2=atan2,
    hypot=hypot,
    copysign=copysign,
    frexp=frexp,
    fabs=abs,
    cbrt=smooth("cbrt", lambda x, y: divide(1 / 3, y * y), lambda x: float(np.cbrt(x))),
    exp2=smooth("exp2", lambda x, y: y * math.log(2), lambda x: 2.0**x),
    fmod=lambda x, y: x - trunc(x / y) * y,
    remainder=lambda x, y: x - nearest(x / y) * y,
    modf=lambda x: (x - trunc(x), trunc(x)),
    ldexp=lambda x, exponent: x * 2.0**exponent,
    isnan=math.isnan,
    isinf=math.isinf,
    isfinite=math.isfinite,
    pi=lift(math.pi),
    inf=lift(math.inf),
)
LIBDEVICE = SimpleNamespace(
    rsqrt=lambda x: power(x, -0.5),
    exp10=lambda x: exp(x * math.log(10)),
    sinpi=lambda x: sin(x * math.pi),
    cospi=lambda x: cos(x * math.pi),
    fdim=lambda x, y: greatest(x - y, 0.0),
    fmin=least,
    fmax=greatest,
)
