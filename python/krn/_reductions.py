"""NumPy's reductions, scans and products, on device arrays. None of them waits."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _native
from ._arrays import DeviceNDArray, allocate, place_for
from ._elements import ALL_AXES, Axes, DType
from ._elementwise import call, expressions_of, mask_of
from ._operands import (
    BOOL,
    DOUBLE,
    INDEX,
    PYTHON_NUMBERS,
    HostOnly,
    array_of,
    arrays_of,
    axes_of,
    axis_of,
    cast,
    check_output,
    converted,
    delivered,
    evaluate,
    helpers,
    launch,
    number_type,
    operands_of,
    real_of,
    run,
    title_of,
    typed,
    widened,
)

# The device folds in any order, so a ufunc must be associative and commutative.
_FOLDS = {np.add, np.multiply, np.minimum, np.maximum, np.fmin, np.fmax}
_FOLDS |= {np.logical_and, np.logical_or, np.logical_xor, np.bitwise_and, np.bitwise_or, np.bitwise_xor}

# The most rows that one launch can have on every device.
_MOST_ROWS = 65535

_TERMS_IN_PART = 2048
_MOST_PARTIAL_SUMS = 1 << 22


@functools.cache
def _folder(ufunc: np.ufunc, dtype: DType) -> str:
    joined = f"(lambda a, b: {expressions_of(ufunc, dtype)[0]})({typed('x', dtype)}, {typed('y', dtype)})"
    return f"{title_of(ufunc, dtype)}lambda x, y: {typed(joined, dtype)}"


@functools.cache
def _fold_type(ufunc: np.ufunc, given: DType, dtype: DType | None, output: DType | None) -> DType:
    if ufunc not in _FOLDS:
        raise HostOnly
    loop = ufunc.resolve_dtypes((output, given, None), signature=(dtype, None, None), casting="unsafe", reduction=True)
    return number_type(loop[0])


def _result_type(ufunc: np.ufunc, array: DeviceNDArray, dtype: Any, out: Any) -> DType:
    check_output(out, array)
    return _fold_type(ufunc, array.dtype, None if dtype is None else number_type(dtype), getattr(out, "dtype", None))


def _fold(
    ufunc: np.ufunc, dtype: DType, mapping: str | None, operands: tuple[Any, ...], axes: Axes, initial: Any = None
) -> DeviceNDArray:
    """Folds mapping(*operands), whose shape is the first operand's, along some axes, which the result then lacks."""
    rank, function = operands[0].ndim, _folder(ufunc, dtype)
    if rank and not axes:
        raise HostOnly
    # Each pass needs a start in case its axis is empty. A ufunc with no identity is one that may meet a value twice.
    identity = initial if ufunc.identity is None else np.asarray(ufunc.identity).astype(dtype)[()]
    if identity is None and any(not operands[0].shape[axis] for axis in axes):
        raise ValueError(f"zero-size array to reduction operation {ufunc.__name__} which has no identity")
    passes = [ALL_AXES] if len(axes) == rank else axes[::-1]
    for axis in passes:
        start = initial if axis == passes[-1] and initial is not None else identity
        result = run(_native.reduce, operands, helpers(), mapping, function, operands, axis, start, None)
        mapping, operands = None, (result,)
    return result


def _finished(result: DeviceNDArray, dtype: DType, shape: Axes, axes: Axes, keepdims: Any, out: Any) -> DeviceNDArray:
    """`shape` is the one from before the fold."""
    if keepdims:
        result = result._view(tuple(1 if axis in axes else extent for axis, extent in enumerate(shape)), None)
    return delivered(converted(result, dtype), out)


def reduce(
    ufunc: np.ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> DeviceNDArray:
    a = array_of(array, out)
    wanted, axes = _result_type(ufunc, a, dtype, out), axes_of(None if not a.ndim and axis in (0, -1) else axis, a.ndim)
    working = widened(wanted)
    start = None if initial is None else np.asarray(initial, wanted).astype(working)[()]
    element = cast("x", a.dtype, wanted if not np.can_cast(a.dtype, wanted) else working)
    if where is not True:
        mask, other = mask_of(where, a), start if ufunc.identity is None else np.asarray(ufunc.identity).astype(working)
        if other is None or type(mask) is not DeviceNDArray:
            raise HostOnly
        mapping = f"lambda x, chosen, other: {typed(element, working)} if chosen else other"
        result = _fold(ufunc, working, mapping, (a, mask._broadcast(a.shape), other[()]), axes, start)
    else:
        result = _fold(
            ufunc, working, None if np.can_cast(a.dtype, wanted) else f"lambda x: {element}", (a,), axes, start
        )
    return _finished(result, wanted, a.shape, axes, keepdims, out)


def reduction(ufunc: np.ufunc) -> Callable[..., DeviceNDArray]:
    """The function with the parameters of np.sum."""

    def total(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> DeviceNDArray:
        return reduce(ufunc, a, axis, dtype, out, keepdims, initial, where)

    return total


def extreme(ufunc: np.ufunc, dtype: DType | None = None) -> Callable[..., DeviceNDArray]:
    """The function with the parameters of np.max."""

    def fold(
        a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True
    ) -> DeviceNDArray:
        return reduce(ufunc, a, axis, dtype, out, keepdims, initial, where)

    return fold


def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> DeviceNDArray:
    array = array_of(a)
    axes = axes_of(axis, array.ndim)
    result = _fold(np.add, INDEX, "lambda x: np.int64(x != 0)", (array,), axes)
    return _finished(result, INDEX, array.shape, axes, keepdims, None)


def place_of_extreme(operation: Callable[..., Any]) -> Callable[..., DeviceNDArray]:
    """The function with the parameters of np.argmax."""

    def find(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> DeviceNDArray:
        array = array_of(a, out)
        check_output(out, array)
        along = ALL_AXES if axis is None or not array.ndim else axis_of(axis, array.ndim)
        axes = axes_of(None if along == ALL_AXES else along, array.ndim)
        if any(not array.shape[each] for each in axes):
            raise ValueError(f"attempt to get {operation.__name__} of an empty sequence")
        if out is not None and out.dtype != INDEX:
            raise HostOnly
        result = run(operation, (array,), array._handle, along, None)
        return _finished(result, INDEX, array.shape, axes, keepdims, out)

    return find


# ---- Statistics ----


def _statistic_type(array: DeviceNDArray, dtype: Any, out: Any) -> DType:
    check_output(out, array)
    wanted = number_type(dtype) if dtype is not None else array.dtype if array.dtype.kind in "fc" else DOUBLE
    if wanted.kind not in "fc" or (array.dtype.kind == "c") != (wanted.kind == "c"):
        raise HostOnly
    return wanted


def _divided(total: DeviceNDArray, count: float, text: str = "x / count") -> DeviceNDArray:
    return evaluate(f"lambda x, count: {text}", (total, real_of(total.dtype).type(count)), total)


def _count(array: DeviceNDArray, axes: Axes) -> int:
    return math.prod(array.shape[axis] for axis in axes)


def mean(a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False) -> DeviceNDArray:
    array = array_of(a, out)
    wanted, axes = _statistic_type(array, dtype, out), axes_of(axis, array.ndim)
    total = reduce(np.add, array, axes, widened(wanted), None, keepdims)
    return delivered(converted(_divided(total, _count(array, axes)), wanted), out)


def _squared_size(text: str, dtype: DType) -> str:
    return f"(lambda z: z.real * z.real + z.imag * z.imag)({text})" if dtype.kind == "c" else f"np.square({text})"


def spread(text: str) -> Callable[..., DeviceNDArray]:
    """The function with the parameters of np.var. `text` gives it from the sum of squares, x, and their count."""

    def measure(
        a: Any, axis: Any = None, dtype: Any = None, out: Any = None, ddof: float = 0, keepdims: bool = False
    ) -> DeviceNDArray:
        array = array_of(a, out)
        wanted, axes = _statistic_type(array, dtype, out), axes_of(axis, array.ndim)
        working = widened(wanted)
        if dtype is not None and wanted.kind == "c":
            raise HostOnly
        middle = mean(array, axes, working, None, True)
        square = _squared_size(f"{cast('x', array.dtype, working)} - middle", working)
        total = _fold(np.add, real_of(working), f"lambda x, middle: {square}", (array, middle), axes)
        result = _divided(total, max(_count(array, axes) - ddof, 0), text)
        return _finished(result, real_of(wanted), array.shape, axes, keepdims, out)

    return measure


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> DeviceNDArray:
    array = array_of(x)
    wanted, axes = _statistic_type(array, None, None), axes_of(axis, array.ndim)
    real, element = real_of(widened(wanted)), cast("x", array.dtype, widened(wanted))
    if (ord is None and (axis is None or len(axes) <= 2)) or (len(axes), ord) in ((1, 2), (2, "fro")):
        result = _fold(np.add, real, f"lambda x: {_squared_size(element, wanted)}", (array,), axes)
        evaluate("root_of_squares", (result,), result)
    elif len(axes) == 1 and ord in (1, math.inf):
        result = _fold(
            np.add if ord == 1 else np.maximum, real, f"lambda x: abs({element})", (array,), axes, real.type()
        )
    else:
        raise HostOnly
    return _finished(result, real_of(wanted), array.shape, axes, keepdims, None)


# ---- Scans ----


def accumulate(ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> DeviceNDArray:
    a = array_of(array, out)
    if not a.ndim or not isinstance(axis, (int, np.integer)):
        raise HostOnly
    wanted, along = _result_type(ufunc, a, dtype, out), axis_of(axis, a.ndim)
    source, function = a if np.can_cast(a.dtype, wanted) else converted(a, wanted), _folder(ufunc, widened(wanted))
    if out is not None and (out.dtype, out.shape) == (widened(wanted), a.shape):
        _native.scan(place_for((source, out))[2], helpers(), function, source._handle, along, None, out._handle)
        return out  # type: ignore[no-any-return]
    result = run(_native.scan, (source,), helpers(), function, source._handle, along, None, None)
    return delivered(converted(result, wanted), out)


def cumulation(ufunc: np.ufunc) -> Callable[..., DeviceNDArray]:
    """The function with the parameters of np.cumsum."""

    def scan(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> DeviceNDArray:
        array = array_of(a, out)
        if axis is None:
            return accumulate(ufunc, array._reshaped((array.size,)), 0, dtype, out)
        return accumulate(ufunc, array, axis, dtype, out)

    return scan


# ---- Products ----


def _multiply_into(out: DeviceNDArray, a: DeviceNDArray, b: DeviceNDArray) -> None:
    for row in range(0, len(out), _MOST_ROWS):
        rows = out[row : row + _MOST_ROWS]
        launch("multiply_matrices", rows.shape[::-1], rows, a[row : row + _MOST_ROWS], b, a.dtype.type(0))


def _matrix_product(a: DeviceNDArray, b: DeviceNDArray) -> DeviceNDArray:
    """Long sums, as in x.T @ x, are made in parts. A thread for each would lose digits, and leave a GPU idle."""
    (rows, terms), columns, (device, stream, _) = a.shape, b.shape[1], place_for((a, b))
    count = min(terms // _TERMS_IN_PART, _MOST_PARTIAL_SUMS // max(rows * columns, 1), _MOST_ROWS)
    is_whole = count < 2 or not 0 < rows <= _MOST_ROWS
    parts = allocate(device, (1 if is_whole else count + 1, rows, columns), a.dtype, "C", stream or None)
    parts._is_numbas = False
    if is_whole:
        _multiply_into(parts[0], a, b)
        return parts._view((rows, columns), None)
    # Each row of `a` reads all of `b`, so with many it pays to put neighbouring threads' elements side by side.
    length, b = terms // count, b._copy() if rows > 64 and b._steps[1] != 1 else b
    left = a[:, : count * length]._view((rows, count, length), None)._permuted((1, 0, 2))
    right = b[: count * length]._view((count, length, columns), None)
    launch("multiply_stacks", (columns, rows, count), parts[:count], left, right, a.dtype.type(0))
    if terms % count:
        _multiply_into(parts[count], a[:, count * length :], b[count * length :])
    return _fold(np.add, a.dtype, None, (parts,), (0,))


def _product(a: DeviceNDArray, b: DeviceNDArray, out: Any, first: str = "x") -> DeviceNDArray:
    """Of vectors and matrices. `first` is what is taken of each element of `a`."""
    if not (1 <= a.ndim <= 2 and 1 <= b.ndim <= 2):
        raise HostOnly
    if a.shape[-1] != b.shape[0]:
        raise ValueError(f"the shapes {a.shape} and {b.shape} are not aligned for a product")
    wanted = np.result_type(a.dtype, b.dtype)
    working = widened(wanted)
    check_output(out, a)
    if out is not None and out.dtype != wanted:
        raise HostOnly
    if a.ndim == b.ndim == 2:
        working = INDEX if working == BOOL else working
        result = _matrix_product(converted(a, working), converted(b, working))
    else:
        axis, a = a.ndim - 1, a[:, None]._broadcast(b.shape) if b.ndim == 2 else a
        term = typed(f"{cast(first, a.dtype, working)} * {cast('y', b.dtype, working)}", working)
        result = _fold(np.add, working, f"lambda x, y: {term}", (a, b), (axis,))
    return delivered(converted(result, wanted), out)


def matmul(a: Any, b: Any, out: Any = None) -> DeviceNDArray:
    first, second = arrays_of(a, b, beside=out)
    return _product(first, second, out)


def dot(a: Any, b: Any, out: Any = None) -> Any:
    first, second = operands_of(a, b, beside=out)
    if out is None and not (np.ndim(first) and np.ndim(second)):
        # Unlike an operator, it gives a Python number a precision of its own.
        return call(
            np.multiply, *(np.asarray(each)[()] if type(each) in PYTHON_NUMBERS else each for each in (first, second))
        )
    return _product(array_of(first), array_of(second), out)


def vdot(a: Any, b: Any) -> DeviceNDArray:
    first, second = (each._reshaped((each.size,)) for each in arrays_of(a, b))
    return _product(first, second, None, "np.conjugate(x)")
