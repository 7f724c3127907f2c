"""bfloat16 by integer arithmetic, since NumPy has no such type."""

import math
from fractions import Fraction

import numpy as np

NAN = 0x7FC0


def values_of(bits):
    with np.errstate(invalid="ignore"):
        return (np.asarray(bits).astype(np.uint32) << 16).view(np.float32).astype(np.float64)


def bits_of(number, rounding="rn"):
    """Rounds an integer, a float or a fraction once: to the nearest, toward zero, down or up."""
    if number != number:
        return NAN
    sign = 0x8000 if math.copysign(1, number) < 0 else 0
    if number == 0 or abs(number) == math.inf:
        return sign | (0x7F80 if number else 0)
    size = abs(Fraction(number))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent = max(exponent - (size < Fraction(2) ** exponent), -126)
    grows = rounding == ("rd" if sign else "ru")
    whole = round if rounding == "rn" else math.ceil if grows else math.floor
    bits = ((exponent + 126) << 7) + whole(size / Fraction(2) ** (exponent - 7))
    return sign | min(bits, 0x7F80 if rounding == "rn" or grows else 0x7F7F)


def rounded(numbers, rounding="rn"):
    return np.array([bits_of(each, rounding) for each in np.asarray(numbers).tolist()], np.uint16)


def assert_same_bits(got, wanted, name=""):
    """Any NaN stands for any other."""
    got, wanted = (np.where(bits & 0x7FFF > 0x7F80, NAN, bits) for bits in (got, wanted))
    np.testing.assert_array_equal(got, wanted, err_msg=name)
