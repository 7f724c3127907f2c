"""The arithmetic of a generated kernel's model: Python's integers and NumPy's floats, in the types that are named."""

import cmath
import math
import operator

import numpy as np

from language.differential.rules import COMPLEX, SIGNED, UNSIGNED, WHOLE

BITS = {name: 8 * np.dtype(name).itemsize for name in WHOLE}
SCALARS = {name: np.dtype(name).type for name in ("float", "float16", "float32", "float64", *COMPLEX)}
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "//": operator.floordiv}
OPERATORS |= {"%": operator.mod, "&": operator.and_, "|": operator.or_, "^": operator.xor, "<<": operator.lshift}
OPERATORS |= {">>": operator.rshift, "<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne}
OPERATORS |= {">": operator.gt, ">=": operator.ge, "**": lambda base, exponent: pow(base, exponent, 2**64)}
WHOLE_CLASSES = (int, np.integer, np.bool_)


class Undetermined(Exception):
    """The language leaves this thread's result to the device."""


def convert(name, value):
    if name == "bool":
        return bool(value)
    if name in SCALARS:
        if isinstance(value, WHOLE_CLASSES):  # by way of float64 it would be rounded twice
            value = np.int64(value) if value < 0 else np.uint64(value)
        return SCALARS[name](value)
    size = 1 << BITS[name]
    low = -size // 2 if name in SIGNED else 0
    if not isinstance(value, WHOLE_CLASSES) and not low - 1 < float(value) < low + size:
        raise Undetermined
    return (int(value) - low) % size + low


def binary(sign, name, left, right):
    if name not in WHOLE:
        return OPERATORS[sign](convert(name, left), convert(name, right))
    left, right = int(convert(name, left)), int(right if sign in ("<<", ">>") else convert(name, right))
    if sign in ("/", "//", "%") and not right:
        return 0
    if sign == "/":
        return convert(name, abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1))
    return convert(name, OPERATORS[sign](left, right))


def extreme(which, name, left, right):
    left, right = convert(name, left), convert(name, right)
    if left == right == 0 and np.signbit(left) != np.signbit(right):
        raise Undetermined
    return right if left != left else left if right != right else which(left, right)


def not_nan(value):
    """No device promises the sign or the payload of a NaN."""
    if value != value:
        raise Undetermined
    return value


def bits(function, name, value):
    digits = format(int(value) % (1 << BITS[name]), f"0{BITS[name]}b")
    results = {"popc": digits.count("1"), "clz": (digits + "1").index("1"), "ffs": digits[::-1].find("1") + 1}
    return convert(name, (results | {"brev": int(digits[::-1], 2)})[function])


def place(array, index):
    """An element as `+=` sees it, before the right side is evaluated."""
    return array, index, array[index]


def augment(sign, working, element, operand):
    array, index, old = element
    array[index] = convert(array.dtype.name, binary(sign, working, old, operand))


def atomic(function, array, index, *operands):
    name = array.dtype.name
    old, value, first = convert(name, array[index]), convert(name, operands[-1]), convert(name, operands[0])
    signs = {"add": "+", "sub": "-", "and_": "&", "or_": "|", "xor": "^"}
    if function in signs:
        new = binary(signs[function], name, old, value)
    elif function in ("min", "max", "nanmin", "nanmax"):
        keeps_nan = old != old and "nan" not in function
        new = old if keeps_nan else extreme(min if "min" in function else max, name, old, value)
    elif function in ("inc", "dec"):
        assert name in UNSIGNED
        new = (0 if old >= value else old + 1) if function == "inc" else (old - 1 if 0 < old <= value else value)
    else:
        new = value if function == "exch" or old == first else old
    array[index] = new
    return old


def replaced(items, index, value):
    return (*items[:index], value, *items[index + 1 :])


def approximately(function, name, *operands):
    """A function's value in float64, and how far from that a result of this type may lie."""
    operands = [(complex if name in COMPLEX else np.float64)(convert(name, operand)) for operand in operands]
    try:
        value = function(*operands)
    except (ValueError, OverflowError, ZeroDivisionError):
        return 0, math.inf
    value = complex(convert(name, value))
    size = abs(value) if cmath.isfinite(value) else 0
    return value, float(np.finfo(SCALARS[name]).eps) * (2 if name == "float16" else 64) * max(size, 1)
