"""NumPy's ufuncs and its other elementwise functions, on device arrays."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any, NamedTuple

import numpy as np

from ._arrays import DeviceNDArray
from ._creation import zeros
from ._elements import CODES, DType, as_dtype
from ._operands import (
    BOOL,
    DOUBLE,
    PYTHON_NUMBERS,
    HostOnly,
    array_of,
    cast,
    check_output,
    converted,
    delivered,
    dtype_of,
    evaluate,
    number_type,
    operands_of,
    real_of,
    title_of,
    typed,
    warn_of_lost_part,
    widened,
)

_BY_NAME = """
    sqrt exp log log2 log10 sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh conjugate
"""
_BY_NAME_IF_REAL = "cbrt exp2 expm1 log1p fabs signbit degrees radians rad2deg deg2rad"
COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
_OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "floor_divide": "//", "remainder": "%"}
_OPERATORS |= {"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"}

# Each ufunc's results as expressions of `a` and `b`, by the kinds of dtype that they serve.
_ANY = "biufc"
_EXPRESSIONS: dict[str, dict[str, str | tuple[str, str]]] = {
    **{name: {_ANY: f"a {symbol} b"} for name, symbol in _OPERATORS.items()},
    **{name: {_ANY: f"np.{name}(a)"} for name in _BY_NAME.split()},
    **{name: {"f": f"np.{name}(a)"} for name in _BY_NAME_IF_REAL.split()},
    **{name: {"f": f"np.{name}(a, b)"} for name in ("arctan2", "hypot", "copysign", "nextafter", "logaddexp")},
    **{name: {"biu": "a", "f": f"np.{name}(a)"} for name in ("floor", "ceil", "trunc")},
    **{name: {_ANY: f"np.{name}(a, b)"} for name in ("minimum", "maximum", *COMPARISONS)},
    "gcd": {"iu": "np.gcd(a, b)"},
    "lcm": {"iu": "np.uint64(abs(a)) // np.uint64(np.gcd(a, b)) * np.uint64(abs(b))"},
    "negative": {_ANY: "-a"},
    "positive": {_ANY: "a"},
    "absolute": {"bu": "a", "ifc": "abs(a)"},
    "square": {_ANY: "a * a"},
    "reciprocal": {"fc": "1 / a"},
    "sign": {"iuf": "np.sign(a)"},
    "rint": {"f": "np.rint(a)", "c": "complex(np.rint(a.real), np.rint(a.imag))"},
    "power": {"iu": "integer_power(a, b)", "f": "math.pow(a, b)", "c": "complex_power(a, b)"},
    "float_power": {"f": "math.pow(a, b)", "c": "complex_power(a, b)"},
    "fmod": {"u": "a % b", "i": "a % b - (b if a % b != 0 and (a < 0) != (b < 0) else 0)", "f": "np.fmod(a, b)"},
    "divmod": {"iuf": ("a // b", "a % b")},
    "modf": {"f": ("np.modf(a)[0]", "np.modf(a)[1]")},
    "frexp": {"f": ("np.frexp(a)[0]", "np.frexp(a)[1]")},
    "ldexp": {"f": "np.ldexp(a, max(-100000, min(b, 100000)))"},
    "heaviside": {"f": "a if a != a else b if a == 0 else a > 0"},
    "fmin": {_ANY: "a if np.less_equal(a, b) or b != b else b"},
    "fmax": {_ANY: "a if np.greater_equal(a, b) or b != b else b"},
    "invert": {"b": "not a", "iu": "~a"},
    "left_shift": {"iu": "a << b if 0 <= b < 64 else a ^ a"},
    "right_shift": {"iu": "a >> b if 0 <= b < 64 else a >> 63 >> 1"},
    "logical_not": {_ANY: "a == 0"},
    "logical_and": {_ANY: "a != 0 and b != 0"},
    "logical_or": {_ANY: "a != 0 or b != 0"},
    "logical_xor": {_ANY: "(a != 0) != (b != 0)"},
    "isnan": {_ANY: "a != a"},
    "isinf": {"biu": "a != a", "fc": "np.isinf(a)"},
    "isfinite": {"biu": "a == a", "fc": "np.isfinite(a)"},
}

# NumPy takes these ways for a number as the exponent. They differ from pow at zeros and infinities, and are faster.
_POWERS = {2: np.square, 0.5: np.sqrt, -1: np.reciprocal, 1: np.positive}


def expressions_of(ufunc: np.ufunc, dtype: DType) -> tuple[str, ...]:
    """Another library's ufunc may have the name of one of NumPy's."""
    rows = _EXPRESSIONS.get(ufunc.__name__, {}) if getattr(np, ufunc.__name__, None) is ufunc else {}
    for kinds, texts in rows.items():
        if dtype.kind in kinds and dtype in CODES:
            return texts if isinstance(texts, tuple) else (texts,)
    raise HostOnly


class _Plan(NamedTuple):
    """A ufunc for one list of types. `results` are expressions of x and y, and `loop` is NumPy's choice of types."""

    loop: tuple[DType, ...]
    results: tuple[str, ...]
    title: str
    function: str  # for the first result
    numbers: tuple[int, ...]  # the places of the operands that are Python's numbers


def _kind_of(operand: Any) -> Any:
    """What NumPy's promotion asks of an operand. A Python number has no precision of its own."""
    return operand._dtype if type(operand) is DeviceNDArray else type(operand)


@functools.cache
def _plan(
    ufunc: np.ufunc, kinds: tuple[Any, ...], outputs: Any = None, dtype: Any = None, casting: Any = None
) -> _Plan:
    is_weak = [isinstance(kind, type) and kind in (int, float, complex) for kind in kinds]
    given = [kind if weak else np.dtype(kind) for kind, weak in zip(kinds, is_weak)]
    options: dict[str, Any] = {} if dtype is None else {"signature": (None,) * ufunc.nin + (dtype,) * ufunc.nout}
    loop = ufunc.resolve_dtypes((*given, *(outputs or (None,) * ufunc.nout)), casting=casting or "same_kind", **options)
    loop = tuple(map(number_type, loop))
    parameters = "xy"[: ufunc.nin]
    arguments = []
    for name, own, weak, wanted in zip(parameters, given, is_weak, loop):
        argument = name if weak else cast(name, own, wanted)
        arguments.append(argument if ufunc is np.nextafter else cast(argument, wanted, widened(wanted)))
    results = tuple(
        typed(f"(lambda {', '.join('ab'[: ufunc.nin])}: {text})({', '.join(arguments)})", wanted)
        for text, wanted in zip(expressions_of(ufunc, loop[0]), loop[ufunc.nin :])
    )
    numbers = tuple(place for place, weak in enumerate(is_weak) if weak)
    title = title_of(ufunc, loop[0])
    return _Plan(loop, results, title, f"{title}lambda {', '.join(parameters)}: {results[0]}", numbers)


def _with_typed_numbers(plan: _Plan, operands: Any) -> tuple[Any, ...]:
    """It raises OverflowError for an int that does not fit, as NumPy does."""
    values = list(operands)
    for place in plan.numbers:
        values[place] = plan.loop[place].type(values[place])
    return tuple(values)


# The plans for calls with no options, by the ufunc and the kinds of operands, none of which needs preparing.
_usual: dict[tuple[Any, ...], _Plan] = {}


def call_usual(ufunc: np.ufunc, operands: tuple[Any, ...], out: Any = None) -> DeviceNDArray | None:
    """The short path for an operator. None unless `call` has met these types before."""
    plan = _usual.get((ufunc, _kind_of(operands[0]), _kind_of(operands[-1]), _kind_of(out)))
    try:
        return plan and evaluate(plan.function, _with_typed_numbers(plan, operands) if plan.numbers else operands, out)
    except OverflowError:
        return None


def _prepared(ufunc: np.ufunc, operands: list[Any], *options: Any) -> tuple[_Plan, tuple[Any, ...]]:
    plan = _plan(ufunc, tuple(map(_kind_of, operands)), *options)
    try:
        values = _with_typed_numbers(plan, operands)
    except OverflowError:
        if ufunc.__name__ not in COMPARISONS or any(dtype_of(each).kind not in "iu" for each in operands):
            raise
        # An int that is beyond the array's type compares with each element as an infinity does.
        beyond = [(math.inf if each > 0 else -math.inf) if type(each) is int else each for each in operands]
        return _prepared(ufunc, beyond, *options)
    if ufunc is np.power and type(exponent := values[1]) is not DeviceNDArray:
        kind = plan.loop[0].kind
        if kind == "i" and exponent < 0:
            raise ValueError("Integers to negative integer powers are not allowed.")
        if exponent in _POWERS and (kind in "fc" or exponent == 2):
            return _prepared(_POWERS[exponent], operands[:1], options[0], plan.loop[-1], options[2])
    return plan, values


def _store(plan: _Plan, which: int, values: tuple[Any, ...], out: DeviceNDArray | None, where: Any) -> DeviceNDArray:
    head, text = f"{plan.title}lambda {', '.join('xy'[: len(values)])}", plan.results[which]
    if out is not None:
        warn_of_lost_part(own := plan.loop[len(values) + which], out.dtype)
        text = cast(f"({text})", own, out.dtype)
    if where is True:
        return evaluate(f"{head}: {text}", values, out)
    if out is None:
        zero = plan.loop[len(values) + which].type(0)
        return evaluate(f"{head}, chosen, old: ({text}) if chosen else old", (*values, where, zero))
    return evaluate(f"{head}, chosen, old: ({text}) if chosen else old", (*values, where, out), out)


def mask_of(where: Any, beside: Any) -> Any:
    (mask,) = operands_of(where, beside=beside)
    if dtype_of(mask) != BOOL:
        raise HostOnly
    return mask


def call(
    ufunc: np.ufunc, *inputs: Any, out: Any = None, where: Any = True, dtype: Any = None, casting: Any = None
) -> Any:
    outputs = out or (None,) * ufunc.nout
    for each in outputs:
        check_output(each, *inputs)
    if ufunc.__name__ not in _EXPRESSIONS:
        raise HostOnly
    operands = operands_of(*inputs, beside=outputs[0])
    where = where if where is True else mask_of(where, outputs[0] if out else operands[0])
    types = tuple(None if each is None else each.dtype for each in outputs)
    plan, values = _prepared(ufunc, operands, types, None if dtype is None else number_type(dtype), casting)
    if ufunc.nout > 1:
        # An output may be an input too, so both results are computed before either is stored.
        results = [_store(plan, which, values, None, where) for which in range(ufunc.nout)]
        for result, each in zip(results, outputs):
            if each is not None:
                copyto(each, result, "unsafe", where)
        return tuple(result if each is None else each for result, each in zip(results, outputs))
    is_plain = where is True and dtype is None and casting is None and (not out or types[0] == plan.loop[-1])
    if not is_plain:
        return _store(plan, 0, values, outputs[0], where)
    kinds = tuple(map(_kind_of, inputs))
    if (
        ufunc is not np.power
        and all(map(operator.is_, inputs, operands))
        and plan is _plan(ufunc, kinds, types, None, None)
    ):
        _usual[ufunc, kinds[0], kinds[-1], _kind_of(outputs[0])] = plan
    return evaluate(plan.function, values, outputs[0])


def outer(ufunc: np.ufunc, a: Any, b: Any, *, out: Any = None, dtype: Any = None) -> Any:
    first, second = array_of(a, b), array_of(b, a)
    return call(ufunc, first[(..., *(None,) * second.ndim)], second, out=out, dtype=dtype)


# ---- NumPy's functions ----


def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    check_output(dst, src)
    (source,) = operands_of(src, beside=dst)
    if type(source) is not DeviceNDArray:
        number = np.empty((), dst.dtype)
        np.copyto(number, source, casting)
        source = number[()]
    elif not np.can_cast(source.dtype, dst.dtype, casting) or source.ndim > dst.ndim:
        raise HostOnly
    if where is True:
        dst[...] = source
    else:
        text = f"lambda new, chosen, old: {cast('new', source.dtype, dst.dtype)} if chosen else old"
        evaluate(text, (source, mask_of(where, dst), dst), dst)


def _promoted(operands: list[Any]) -> tuple[DType, list[Any]]:
    dtype = number_type(np.result_type(*(each if type(each) in PYTHON_NUMBERS else each.dtype for each in operands)))
    try:
        return dtype, [dtype.type(each) if type(each) in PYTHON_NUMBERS else each for each in operands]
    except OverflowError:
        raise HostOnly from None


def choose_where(condition: Any, x: Any, y: Any) -> DeviceNDArray:
    test, *choices = operands_of(condition, x, y)
    dtype, (one, other) = _promoted(choices)
    text = f"{cast('x', one.dtype, dtype)} if {cast('test', dtype_of(test), BOOL)} else {cast('y', other.dtype, dtype)}"
    return evaluate(f"lambda test, x, y: {text}", (test, one, other))


def clip(a: Any, min: Any = None, max: Any = None, out: Any = None) -> Any:
    array, low, high = array_of(a, out), min, max
    if array.dtype.kind in "iu":
        # An int that is beyond the type is no bound at all.
        limits = np.iinfo(array.dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    outputs = None if out is None else (out,)
    if low is None or high is None:
        ufunc, bounds = (np.maximum, [low]) if low is not None else (np.minimum, [high] * (high is not None))
        return call(ufunc if bounds else np.positive, array, *bounds, out=outputs)
    check_output(out, array)
    dtype, operands = _promoted(operands_of(array, low, high))
    if out is not None and not np.can_cast(dtype, out.dtype, "same_kind"):
        raise HostOnly
    x, least, most = (cast(name, each.dtype, dtype) for name, each in zip(("x", "low", "high"), operands))
    text = typed(f"np.minimum({most}, np.maximum({least}, {x}))", dtype)
    return evaluate(f"lambda x, low, high: {text}", tuple(operands), out)


def around(a: Any, decimals: int = 0, out: Any = None) -> DeviceNDArray:
    array, digits = array_of(a, out), operator.index(decimals)
    check_output(out, array)
    if array.dtype.kind in "bc" or abs(digits) > 22:
        raise HostOnly
    if array.dtype.kind in "iu" and digits >= 0:
        return delivered(array._copy(), out)
    dtype = array.dtype if array.dtype.kind == "f" else DOUBLE
    first, second = "*/" if digits >= 0 else "/*"
    scaled = typed(f"{cast('x', array.dtype, dtype)} {first} scale", dtype)
    text = cast(typed(f"np.rint({scaled}) {second} scale", dtype), dtype, array.dtype)
    return delivered(evaluate(f"lambda x, scale: {text}", (array, dtype.type(10.0 ** abs(digits)))), out)


def part(array: DeviceNDArray, is_imaginary: bool) -> DeviceNDArray:
    """A view of the real or the imaginary parts. Those that real numbers lack are zeros, which cannot be written."""
    if array.dtype.kind == "c":
        real = real_of(array.dtype)
        return array._retyped(real, array.shape, array.strides, real.itemsize * is_imaginary)
    if not is_imaginary:
        return array
    with array._device:
        return zeros((), array.dtype, stream=array.stream)._broadcast(array.shape)


def in_order(array: DeviceNDArray, order: Any, dtype: DType) -> DeviceNDArray:
    """A copy, in one of NumPy's orders."""
    if order not in ("C", "F", "A", "K"):
        raise HostOnly
    if order == "F" or (order != "C" and array._host_order() == "F"):
        return in_order(array._reversed(), "C", dtype)._reversed()
    return array._copy() if dtype == array.dtype else converted(array, dtype)


def copy(a: DeviceNDArray, order: Any = "C") -> DeviceNDArray:
    return in_order(a, order, a.dtype)


def astype(a: DeviceNDArray, dtype: Any, order: Any = "K", casting: Any = "unsafe", *, copy: bool = True) -> Any:
    wanted = as_dtype(dtype)
    if not np.can_cast(a.dtype, wanted, casting):
        raise TypeError(f"Cannot cast array data from {a.dtype!r} to {wanted!r} according to the rule '{casting}'")
    if wanted == a.dtype and not copy and a.flags.get(f"{order}_CONTIGUOUS", True):
        return a
    return in_order(a, order, wanted) if wanted == a.dtype else in_order(array_of(a), order, number_type(wanted))
