"""Packs a tuple or an object as a struct, which a kernel of krn.load takes by value."""

from __future__ import annotations

import enum
import functools
from typing import Any

import numpy as np

from . import _values, types
from ._dtype_classes import classes_in, in_native_order, with_class
from ._elements import DType, NDArray, element_of
from ._structs import declaration_of, fields_of, fixed_dtype

_PYTHON_NUMBERS = {bool: np.dtype("?"), int: np.dtype("i8"), float: np.dtype("f8"), complex: np.dtype("c16")}
_NUMPYS = np.ndarray, np.generic, types._Vector
_MOST_NUMBERS, _MOST_DEPTH = 256, 16  # as in krn.h


class Struct:
    """`data` has no axes. If it is untyped, its float64 and complex128 fields are Python's numbers."""

    def __init__(self, data: NDArray, is_untyped: bool = False) -> None:
        self.data, self.is_untyped = data, is_untyped

    @property
    def kind(self) -> types.Type:
        return types._Struct(self.data.dtype, self.is_untyped)

    def for_library(self) -> tuple[object, bytes, bool]:
        return element_of(self.data.dtype)[1], self.data.tobytes(), self.is_untyped


def is_struct(value: object) -> bool:
    """A tuple, or an object with fields. The annotations of an array's class do not make it one."""
    if isinstance(value, tuple):
        return True
    if type(value) in _PYTHON_NUMBERS or isinstance(value, (*_NUMPYS, enum.Enum)):
        return False
    return not (_values.is_on_device(value) or hasattr(value, "__dlpack__")) and bool(fields_of(type(value)))


@functools.lru_cache(maxsize=256)
def _declared(kind: type) -> tuple[tuple[str, DType | None], ...]:
    """Each field, with the type that its annotation gives it. A vector is an array."""

    def dtype_of(declared: object) -> DType | None:
        element = declared.dtype if isinstance(declared, types.Array) else getattr(declared, "element", declared)
        return fixed_dtype(declared) if isinstance(element, (types.Number, types._VectorType)) else None

    return tuple((name, dtype_of(declaration_of(kind, name))) for name in fields_of(kind))


@functools.lru_cache(maxsize=256)
def _layout(kind: type, fields: tuple[tuple[str, DType], ...], inner_classes: object) -> DType:
    """The last is there because the dtypes of two classes may be equal, which the cache must not take for the same."""
    dtype = np.dtype(list(fields), align=True)
    return dtype if kind is tuple else with_class(dtype, kind)


def _numbers_in(dtype: DType, parts: DType | None = None) -> int:
    """How many real numbers it holds, or how many of one type."""
    count, base = dtype.itemsize // max(dtype.base.itemsize, 1), dtype.base
    if base.names:
        return count * sum(_numbers_in(base[name], parts) for name in base.names)
    each = {"c": 2, "S": base.itemsize, "U": base.itemsize // 4}.get(base.kind, 1)
    is_counted = parts is None or (base.kind in "fc" and base.itemsize == each * parts.itemsize)
    return count * each * is_counted


class _Packer:
    """Each method gives a dtype, and the value in the form that NumPy takes for it."""

    def __init__(self) -> None:
        self.count, self.has_float64 = 0, False

    def struct(self, value: Any, path: str, depth: int) -> tuple[DType, object]:
        if depth > _MOST_DEPTH:
            raise TypeError(f"the struct nests more than {_MOST_DEPTH} deep")
        declared = _declared(type(value)) if type(value) is not tuple else ()  # type: ignore[arg-type]
        if missing := [name for name, _ in declared if not hasattr(value, name)]:
            raise TypeError(f"the field '{path}{missing[0]}' has no value")
        items = [getattr(value, name) for name, _ in declared] if declared else value
        fields = declared or [(str(index), None) for index in range(len(items))]
        if not fields:
            raise TypeError(f"the field '{path[:-1]}' is empty" if path else "the tuple is empty")
        packed = [self.field(item, dtype, path + name, depth) for (name, dtype), item in zip(fields, items)]
        dtypes = tuple((name, dtype) for (name, _), (dtype, _) in zip(fields, packed))
        kind: type = type(value)
        layout = _layout(kind, dtypes, tuple(classes_in(dtype.base) for _, dtype in dtypes))
        return layout, tuple(item for _, item in packed)

    def field(self, value: Any, declared: DType | None, path: str, depth: int) -> tuple[DType, object]:
        value = value.value if isinstance(value, enum.Enum) else value
        if declared is None and type(value) in _PYTHON_NUMBERS:
            dtype: DType = _PYTHON_NUMBERS[type(value)]
            if type(value) is int and not -(2**63) <= value < 2**63:
                if not 0 < value < 2**64:
                    raise OverflowError(f"the field '{path}' does not fit in 64 bits")
                dtype = np.dtype("u8")
            self.add(1 + (dtype.kind == "c"))
            return dtype, value
        if declared is None and is_struct(value):
            return self.struct(value, f"{path}.", depth + 1)
        array = _as_array(value, declared, path)
        dtype = np.dtype((in_native_order(array.dtype), array.shape))
        self.add(_numbers_in(dtype))
        self.has_float64 |= _numbers_in(dtype, np.dtype("f8")) > 0
        return dtype, array

    def add(self, count: int) -> None:
        self.count += count
        if self.count > _MOST_NUMBERS:
            raise ValueError(
                f"the struct has more than {_MOST_NUMBERS} numbers, which is too many to pass by value\n"
                "  hint: pass its large arrays as arguments of their own"
            )


def _as_array(value: Any, declared: DType | None, path: str) -> NDArray:
    if _values.is_on_device(value):
        raise TypeError(f"the field '{path}' is a device array, which must be an argument of its own")
    if declared is None and (isinstance(value, str) or not isinstance(value, _NUMPYS)):
        raise TypeError(
            f"the field '{path}' is a {type(value).__name__}, not a number, a small NumPy array or a struct"
        )
    try:
        array = np.asarray(value)
        types.from_dtype(array.dtype)
        if declared is None:
            return array
        is_complex_lost = array.dtype.kind == "c" and declared.base.kind != "c"
        if array.shape != declared.shape or array.dtype.kind in "mMSU" or is_complex_lost:
            wanted = f"{declared.base}x{declared.shape[0]}" if declared.shape else declared
            wanted = f"{declared.base}{list(declared.shape)}" if declared.ndim > 1 else wanted
            raise TypeError(f"{value!r} is not a {wanted}")
        return np.asarray(value, declared.base)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"the field '{path}': {error}") from None


def pack(value: object) -> Struct:
    """Raises TypeError, ValueError or OverflowError for a value that no struct can hold."""
    packer = _Packer()
    dtype, items = packer.struct(value, "", 1)
    return Struct(np.array(items, dtype), not packer.has_float64)
