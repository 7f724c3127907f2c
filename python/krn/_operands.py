"""What all operations on device arrays share: their operands, their functions' text, and their results.

A function's text names types and never a number's value, so it is compiled once. It casts each operand and the result,
since the kernel language widens integers and NumPy does not.
"""

from __future__ import annotations

import functools
import operator
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._arrays import DeviceNDArray, as_device_or_host, place_for
from ._creation import upload
from ._devices import get_current_device
from ._elements import CODES, MOST_AXES, Axes, DType
from ._files import Module
from ._foreign import Loans
from ._streams import Stream
from ._switches import UNSWITCHED

if TYPE_CHECKING:
    from ._native import Handle


class HostOnly(Exception):
    """The device cannot do this, and nothing has been changed. NumPy then does it on copies."""


PYTHON_NUMBERS = (bool, int, float, complex)
_NUMBER_CLASSES = {*PYTHON_NUMBERS, *(dtype.type for dtype in CODES)}
BOOL, INDEX, HALF, SINGLE, DOUBLE = map(np.dtype, "?lefd")

# NumPy 1.24 has these at its top level.
_EXCEPTIONS = getattr(np, "exceptions", np)

# What the functions' text may call, and the kernels for what is not an operation of the library's.
_HELPERS = """\
import math
import numpy as np
from krn import grid, kernel, stop_gradient, with_derivative


def integer_power(base, exponent):
    if exponent < 0:
        raise ValueError("Integers to negative integer powers are not allowed.")
    return base**exponent


def multiplied_power(base, exponent):
    # NumPy multiplies for a small whole exponent, which rounds less than a logarithm.
    if exponent.imag != 0 or not abs(exponent.real) < 100 or exponent.real != math.floor(exponent.real) or base == 0:
        return base**exponent
    result, rest = base.dtype.type(1), abs(int(exponent.real))
    while rest:
        if rest & 1:
            result *= base
        base *= base
        rest >>= 1
    return 1 / result if exponent.real < 0 else result


# The products have no slope by the exponent. The builtin's slopes hold on both ways.
def complex_power(base, exponent):
    return with_derivative(multiplied_power(base, exponent), base**exponent, 1)


# A norm or a deviation of 0 has a slope of 0, as abs has, and not the root's infinity times 0.
def root_of_squares(total):
    return stop_gradient(total) if total == 0 else math.sqrt(total)


def comes_before(a, b):
    # NaN is sorted last.
    return a < b or (b != b and a == a)


def is_within(index, extent):
    return -extent <= index < extent


def from_start(index, extent):
    return index + extent if index < 0 else index


# A graph changes arguments by their parameters' names, so these have names that a program's kernels will not.
@kernel
def ramp(_out, _step):
    i = grid(1)
    _out[i] = _step.dtype.type(i) * _step


@kernel
def search(_out, _ordered, _values, _is_right):
    i = grid(1)
    value, low, high = _values[i], 0, _ordered.size
    while low < high:
        middle = (low + high) >> 1
        element = _ordered[middle]
        if not comes_before(value, element) if _is_right else comes_before(element, value):
            low = middle + 1
        else:
            high = middle
    _out[i] = low


@kernel
def multiply_matrices(_out, _left, _right, _zero):
    j, i = grid(2)
    total = _zero
    for k in range(_left.shape[1]):
        total += _left[i, k] * _right[k, j]
    _out[i, j] = total


@kernel
def multiply_stacks(_out, _left, _right, _zero):
    j, i, part = grid(3)
    total = _zero
    for k in range(_left.shape[2]):
        total += _left[part, i, k] * _right[part, k, j]
    _out[part, i, j] = total
"""


@functools.cache
def helpers() -> Handle:
    return _native.module_load(b"<arrays>.krn", _HELPERS, UNSWITCHED, (), ())


@functools.cache
def _kernels() -> Module:
    return Module("<arrays>", helpers(), False)


def launch(name: str, size: Axes, *arguments: Any) -> None:
    """Runs one of the helpers' kernels."""
    device, _, queue = place_for(arguments)
    stream = None if queue is get_current_device()._queue else Stream(device, queue)
    if 0 not in size:
        _kernels()[name].over(size, stream=stream)(*arguments)


# ---- Text ----


def cast(text: str, given: DType, wanted: DType) -> str:
    """An expression of one type as another, by NumPy's rules."""
    if wanted == given:
        return text
    if wanted.kind == "b":
        return f"({text} != 0)"
    if given.kind == "c" and wanted.kind != "c":
        text = f"{text}.real"
    # A negative float wraps in an unsigned type, as it does on most hosts.
    if given.kind in "fc" and wanted.kind in "iu" and wanted.itemsize < 8 and wanted != np.int32:
        text = f"np.int{64 if wanted.itemsize == 4 else 32}({text})"
    return f"np.{wanted.name}({text})"


def typed(text: str, dtype: DType) -> str:
    """A result that the kernel language may have widened."""
    return f"({text}) != 0" if dtype.kind == "b" else f"np.{dtype.name}({text})"


def title_of(ufunc: np.ufunc, dtype: DType) -> str:
    """A comment to open a function's text with, which names it in a profile."""
    return f"# {ufunc.__name__} {dtype.name}\n"


def widened(dtype: DType) -> DType:
    """NumPy computes and sums float16 as float32."""
    return SINGLE if dtype == HALF else dtype


def real_of(dtype: DType) -> DType:
    return np.dtype(dtype.char.lower()) if dtype.kind == "c" else dtype


def warn_of_lost_part(given: DType, wanted: DType) -> None:
    if given.kind == "c" and wanted.kind in "iuf":
        warnings.warn("Casting complex values to real discards the imaginary part", _EXCEPTIONS.ComplexWarning, 5)


# ---- Operands ----


def number_type(given: Any) -> DType:
    dtype: DType = np.dtype(given)
    if dtype not in CODES:
        raise HostOnly
    return dtype


def dtype_of(operand: Any) -> DType:
    return np.dtype(type(operand)) if type(operand) in PYTHON_NUMBERS else operand.dtype


def _is_special(value: Any) -> bool:
    """Masked arrays, matrices and data frames have rules of their own, which only they can apply."""
    if isinstance(value, np.ndarray):
        return type(value) is not np.ndarray and not type(value).__module__.startswith("krn")
    return hasattr(type(value), "__array_ufunc__") and not hasattr(type(value), "__cuda_array_interface__")


def operands_of(*values: Any, beside: Any = None) -> list[Any]:
    """Each as a Python number, a NumPy number or a device array of numbers. `beside` only has a say in the stream."""
    device, stream, _ = place_for((*values, beside))
    operands = []
    for value in values:
        if type(value) is not DeviceNDArray and type(value) not in _NUMBER_CLASSES:
            if _is_special(value):
                raise HostOnly
            with Loans(device, stream or None) as loans:
                value = as_device_or_host(value, loans)
                # Another library may change its array as soon as the loan ends.
                value = value.bind(stream)._copy() if isinstance(value, DeviceNDArray) else value
        if isinstance(value, np.ndarray):
            if value.dtype.newbyteorder("=") not in CODES or value.ndim > MOST_AXES:
                raise HostOnly
            value = upload(value, device, stream) if value.ndim else value[()]
        elif type(value) is DeviceNDArray and (value.dtype not in CODES or value._device is not device):
            raise HostOnly
        operands.append(value)
    return operands


def arrays_of(*values: Any, beside: Any = None) -> list[DeviceNDArray]:
    operands = operands_of(*values, beside=beside)
    if not all(type(each) is DeviceNDArray for each in operands):
        raise HostOnly
    return operands


def array_of(value: Any, beside: Any = None) -> DeviceNDArray:
    return arrays_of(value, beside=beside)[0]


def check_output(out: Any, *others: Any) -> None:
    if out is not None and (
        type(out) is not DeviceNDArray or out.dtype not in CODES or out._device is not place_for((*others, out))[0]
    ):
        raise HostOnly


def axis_of(axis: Any, rank: int) -> int:
    index = operator.index(axis)
    if not -rank <= index < rank:
        raise _EXCEPTIONS.AxisError(index, rank)
    return index % rank


def axes_of(axis: Any, rank: int) -> Axes:
    """In ascending order."""
    if axis is None:
        return tuple(range(rank))
    axes = sorted(axis_of(each, rank) for each in (axis if isinstance(axis, tuple) else (axis,)))
    if len(set(axes)) != len(axes):
        raise ValueError(f"duplicate value in the axes {axis}")
    return tuple(axes)


# ---- Results ----


def run(operation: Callable[..., Handle], operands: Any, *arguments: Any, dtype: DType | None = None) -> DeviceNDArray:
    """The new array of one of the extension's operations, on the queue of these operands."""
    device, stream, queue = place_for(operands)
    return DeviceNDArray._over(device, operation(queue, *arguments), dtype, stream, False, False)


def evaluate(function: str, operands: tuple[Any, ...], out: DeviceNDArray | None = None) -> DeviceNDArray:
    """Applies a function's text to each element."""
    if out is not None:
        _native.operate(place_for((out, *operands))[2], helpers(), function, operands, out._handle)
        return out
    device, stream, queue = place_for(operands)
    handle = _native.operate(queue, helpers(), function, operands, None)
    return DeviceNDArray._over(device, handle, None, stream, False, False)


def converted(array: DeviceNDArray, dtype: DType, out: DeviceNDArray | None = None) -> DeviceNDArray:
    """The array itself, if it has the type and there is no output."""
    if array.dtype == dtype and out is None:
        return array
    warn_of_lost_part(array.dtype, dtype)
    return evaluate(f"lambda a: {cast('a', array.dtype, dtype)}", (array,), out)


def delivered(result: DeviceNDArray, out: DeviceNDArray | None) -> DeviceNDArray:
    if out is not None and out.shape != result.shape:
        raise ValueError(f"the output has the shape {out.shape}, but the result has {result.shape}")
    return result if out is None else converted(result, out.dtype, out)
