"""NumPy's element types and layouts, as the library takes them. A "step" is a stride that counts elements."""

from __future__ import annotations

import contextlib
import functools
import operator
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from . import _native, types
from ._dtype_classes import classes_in
from ._errors import ArgumentError

Axes: TypeAlias = tuple[int, ...]
DType: TypeAlias = np.dtype[Any]
NDArray: TypeAlias = np.ndarray[Any, Any]
if TYPE_CHECKING:
    from ._native import Element, Handle

    Field: TypeAlias = tuple[str, int, Element, Axes]

# In the order of krn_type, which counts from 1.
NUMBERS = tuple(map(np.dtype, ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]))
CODES = {dtype: code for code, dtype in enumerate(NUMBERS, 1)}
RECORD, BFLOAT16 = 15, 16
# NumPy's classes of scalars, and those of device arrays, as the extension knows them.
CLASS_CODES = {np.dtype(char).type: CODES[np.dtype(char)] for char in "?bhilqBHILQefdFD"}
ALL_AXES = -(2**31)  # KRN_ALL_AXES
MOST_AXES = 8  # KRN_MAX_RANK


def is_bfloat16(dtype: object) -> bool:
    """For the dtype of any library."""
    return str(dtype) in ("bfloat16", "torch.bfloat16")


def dtype_of_code(code: int) -> DType:
    return types.bfloat16.dtype if code == BFLOAT16 else NUMBERS[code - 1]


def _as_bytes(dtype: DType, offset: int) -> Field:
    return f"_bytes_at_{offset}", offset, element_of(np.dtype(np.uint8)), (dtype.itemsize,)


def _only_field(dtype: DType) -> Field | None:
    """The one field that krn.h gives to a date, a duration or a string."""
    if not dtype.isnative or dtype.kind not in "mMSU":
        return None
    if dtype.kind in "mM":
        return dtype.name, 0, element_of(np.dtype(np.int64)), ()
    name, size = ("<bytes>", 1) if dtype.kind == "S" else ("<str>", 4)
    return name, 0, element_of(np.dtype(f"u{size}")), (dtype.itemsize // size,)


def _fields(dtype: DType, may_nest: bool) -> tuple[Field, ...]:
    fields: list[Field] = []
    for name, (field, offset, *_) in ((name, dtype.fields[name]) for name in dtype.names or () if dtype.fields):
        base = field.base
        if base in CODES or is_bfloat16(base) or (may_nest and base.itemsize and (base.names or _only_field(base))):
            fields.append((name, offset, element_of(base), field.shape))
        elif field.itemsize:
            fields.append(_as_bytes(field, offset))
    return tuple(fields) or (_only_field(dtype) or _as_bytes(dtype, 0),)


def element_of(dtype: DType, class_name: str | None = None) -> Element:
    """The name is that of a record's class in the kernel's text, where that is not the class's own."""
    return _element_of(dtype, classes_in(dtype), class_name)


@functools.cache
def _element_of(dtype: DType, classes: tuple[type | None, ...], name: str | None) -> Element:
    """Any other type is a record. A field that a kernel cannot use becomes bytes, so that assignments copy it too."""
    if dtype in CODES:
        return CODES[dtype], None
    if is_bfloat16(dtype):
        CLASS_CODES[dtype.type] = BFLOAT16
        return BFLOAT16, None
    if dtype.hasobject or not dtype.itemsize:
        raise TypeError(f"a device cannot hold elements of {dtype!r}")
    name = name or (classes[0].__name__ if classes and classes[0] else None)
    # Records that nest beyond the library's limits can still be stored and copied.
    with contextlib.suppress(ArgumentError):
        return RECORD, _native.record_new(dtype.itemsize, _fields(dtype, True), name)
    return RECORD, _native.record_new(dtype.itemsize, _fields(dtype, False), name)


def as_integer(value: Any, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{what} must be an integer, not {value!r}") from None


def as_dtype(given: Any) -> DType:
    """NumPy does not know Numba's types, nor classes with fields."""
    is_numbas = type(given).__module__.startswith("numba.")
    return types._numpy_dtype(getattr(types.as_type(given), "dtype", given) if is_numbas else given)


def as_shape(shape: Any) -> Axes:
    try:
        extents = tuple(map(operator.index, shape)) if np.iterable(shape) else (operator.index(shape),)
    except TypeError:
        raise TypeError(f"a shape is an integer or a tuple of them, not {shape!r}") from None
    if any(abs(extent) >= 2**63 for extent in extents):
        raise ValueError(f"the shape {shape} is too large for any array")
    return extents


def packed_steps(shape: Axes, order: str = "C") -> Axes:
    steps, step = [], 1
    for extent in shape if order == "F" else reversed(shape):
        steps.append(step)
        step *= max(extent, 1)
    return tuple(steps if order == "F" else reversed(steps))


def is_packed(shape: Axes, steps: Axes, order: str) -> bool:
    return 0 in shape or all(n == 1 or one == other for n, one, other in zip(shape, steps, packed_steps(shape, order)))


def order_of(shape: Axes, steps: Axes) -> str:
    return "C" if is_packed(shape, steps, "C") else "F" if is_packed(shape, steps, "F") else "A"


def as_steps(shape: Axes, strides: Axes, dtype: DType) -> Axes | None:
    """None where a stride is not a whole number of elements."""
    size = dtype.itemsize
    if any(stride % size for extent, stride in zip(shape, strides) if extent > 1):
        return None
    return tuple(stride // size for stride in strides)


def address_of(host: NDArray) -> int:
    return int(host.__array_interface__["data"][0])


def wrap_host(host: NDArray, class_name: str | None = None) -> Handle:
    """Over the array's own memory, or over a copy where its strides do not count elements."""
    element = element_of(host.dtype, class_name)
    steps = as_steps(host.shape, host.strides, host.dtype)
    if steps is None:
        return wrap_host(host.copy(), class_name)
    return _native.array_wrap(None, address_of(host), 0, element, host.shape, steps, not host.flags.writeable, host)
