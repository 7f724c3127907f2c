"""The types of signatures and annotations, spelled as in Numba."""

from __future__ import annotations

import importlib
import math
from collections.abc import Iterator
from typing import Any, overload

import numpy as np


class _Value:
    """Compares and hashes by its attributes. Dataclasses would take a third of the package's time to import."""

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        shown = (repr(value) for name, value in vars(self).items() if not name.startswith("_"))
        return f"{type(self).__name__}({', '.join(shown)})"


def _is_extent(axis: object) -> bool:
    return isinstance(axis, (int, np.integer)) and not isinstance(axis, bool) and int(axis) >= 0


class Type(_Value):
    """Subscript one for an array of it. Call one with types for a signature, or with a number to convert it."""

    def __getitem__(self, axes: slice | int | tuple[slice | int, ...]) -> Array:
        axes = axes if isinstance(axes, tuple) else (axes,)
        if not axes or not all(isinstance(axis, slice) or _is_extent(axis) for axis in axes):
            raise KeyError(f"write an array's type as {self}[:], {self}[:, ::1] or {self}[:, 3]")
        first, last = (getattr(axis, "step", None) == 1 for axis in (axes[0], axes[-1]))
        array = Array(self, len(axes), "C" if last else "F" if first else "A")
        array._extents = tuple(None if isinstance(axis, slice) else int(axis) for axis in axes)
        return array

    def __call__(self, *parameters: Any) -> Signature:
        return Signature(self, tuple(as_type(each) for each in parameters))

    # Subscripts would otherwise make it look like a sequence.
    __iter__ = None


class Number(Type):
    """Each is of the class for its kind, such as Integer."""

    def __new__(cls, name: Any = "") -> Number:
        stems = {"bool": _Boolean, "int": Integer, "uint": Integer, "complex": Complex} if cls is Number else {}
        return super().__new__(stems.get(name.rstrip("0123456789"), Float) if stems else cls)

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.name != "bfloat16":
            return np.dtype(self.name)
        try:
            dtype: np.dtype[Any] = np.dtype(importlib.import_module("ml_dtypes").bfloat16)
        except ImportError:
            raise TypeError(
                "NumPy has no bfloat16, so only a kernel can take such an array\n  hint: pip install ml_dtypes"
            ) from None
        return dtype

    @property
    def bitwidth(self) -> int:
        return 16 if self.name == "bfloat16" else 8 * self.dtype.itemsize

    @property
    def underlying_float(self) -> Number:
        return Number(np.finfo(self.dtype).dtype.name)

    @overload
    def __call__(self, number: complex | np.generic, /) -> Any: ...
    @overload
    def __call__(self, *parameters: Any) -> Signature: ...
    def __call__(self, *parameters: Any) -> Any:
        if len(parameters) == 1 and isinstance(parameters[0], (int, float, complex, np.generic)):
            return self.dtype.type(parameters[0])
        return super().__call__(*parameters)

    def __repr__(self) -> str:
        return self.name


class Integer(Number):
    @property
    def signed(self) -> bool:
        return self.dtype.kind == "i"

    @property
    def minval(self) -> int:
        return int(np.iinfo(self.dtype).min)

    @property
    def maxval(self) -> int:
        return int(np.iinfo(self.dtype).max)


class Float(Number):
    pass


class Complex(Number):
    pass


class Boolean(Type):
    """To Numba it is no Number, so an @overload is given one of this very class, which is equal to `boolean`."""

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(bool)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Boolean) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return self.name

    __hash__ = Type.__hash__


class _Boolean(Number, Boolean):
    pass


class _Named(Type):
    """A vector's type, or void, which the compiler knows by this name."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name


class NoneType(_Named):
    pass


class _VectorType(_Named):
    """Call one with numbers for a vector."""

    @property
    def dtype(self) -> np.dtype[Any]:
        """To NumPy the components are a last axis."""
        element, _, width = self.name.rpartition("x")
        return np.dtype((Number(element).dtype, (int(width),)))

    def __call__(self, *parameters: Any) -> Any:
        if not any(isinstance(each, (int, float, np.generic, np.ndarray, tuple, list, _Vector)) for each in parameters):
            return super().__call__(*parameters)
        parts, (width,) = [np.asarray(each) for each in parameters], self.dtype.shape
        if any(part.ndim > 1 or not np.can_cast(part.dtype, np.float64, "same_kind") for part in parts):
            raise TypeError(f"{self} takes real numbers, not {', '.join(map(repr, parameters))}")
        numbers = [number for part in parts for number in part.ravel().tolist()]
        numbers *= width if len(parts) == 1 and not parts[0].ndim else 1
        if len(numbers) != width:
            raise TypeError(f"{self} takes {width} numbers or one, not {len(numbers)}")
        return _Vector(self, np.array(numbers, self.dtype.base).tobytes())


class _Vector:
    """A vector on the host. It is no tuple, since + and * would then join and repeat it."""

    __slots__ = ("_bytes", "_kind")

    def __init__(self, kind: _VectorType, data: bytes) -> None:
        self._kind, self._bytes = kind, data

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return np.array(np.frombuffer(self._bytes, self._kind.dtype.base), dtype)

    def __len__(self) -> int:
        return int(self._kind.dtype.shape[0])

    def __getitem__(self, index: int) -> Any:
        return self.__array__()[index]

    def __getattr__(self, name: str) -> Any:
        if name not in ("x", "y", "z", "w") or "xyzw".index(name) >= len(self):
            raise AttributeError(f"a vector on the host has no '{name}'")
        return self["xyzw".index(name)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Vector) and self.__array__().tolist() == other.__array__().tolist()

    def __hash__(self) -> int:
        # Each NaN would have a hash of its own.
        return hash(tuple(each for each in self.__array__().tolist() if not math.isnan(each)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Vector, (self._kind, self._bytes)

    def __repr__(self) -> str:
        return f"{self._kind}({', '.join(map(str, self.__array__()))})"


class Record(Type):
    """Also a date, a duration or a string, which the compiler takes as a record of one field."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype, self.aligned = dtype, dtype.isalignedstruct


def NPDatetime(unit: str) -> Record:
    return Record(np.dtype(f"M8[{unit or 'generic'}]"))


def NPTimedelta(unit: str) -> Record:
    return Record(np.dtype(f"m8[{unit or 'generic'}]"))


class _Struct(Type):
    """An argument that is passed by value. If it is untyped, its float64 and complex128 fields are Python's numbers."""

    def __init__(self, dtype: np.dtype[Any], is_untyped: bool) -> None:
        self.dtype, self.is_untyped = dtype, is_untyped


class Array(Type):
    """`layout` is "C", "F" or "A" for any. Each launch finds out for itself what is read-only or aligned."""

    def __init__(self, dtype: Type, ndim: int, layout: str, readonly: bool = False, aligned: bool = True) -> None:
        self.dtype, self.ndim, self.layout = dtype, ndim, layout
        self._extents: tuple[int | None, ...] = (None,) * ndim

    @property
    def is_c_contig(self) -> bool:
        return self.layout == "C" or (self.ndim <= 1 and self.layout == "F")

    @property
    def is_f_contig(self) -> bool:
        return self.layout == "F" or (self.ndim <= 1 and self.layout == "C")

    @property
    def is_contig(self) -> bool:
        return self.layout != "A"

    def copy(self, dtype: Type | None = None, ndim: int | None = None, layout: str | None = None) -> Array:
        return Array(dtype or self.dtype, self.ndim if ndim is None else ndim, layout or self.layout)

    def __repr__(self) -> str:
        unit = {"C": self.ndim - 1, "F": 0}.get(self.layout)
        axes = ("::1" if axis == unit else ":" if n is None else str(n) for axis, n in enumerate(self._extents))
        return f"{self.dtype}[{', '.join(axes) or '()'}]"


class Tuple(Type):
    """Also an object of `_class`, of which these are the types of `_fields`."""

    def __init__(self, types: Any, _class: type = tuple, _fields: tuple[str, ...] = ()) -> None:
        kinds = tuple(each if isinstance(each, Type) else as_type(each) for each in types)
        self.types, self._class, self._fields = kinds, _class, _fields
        self.__class__ = UniTuple if _class is tuple and kinds and all(each == kinds[0] for each in kinds) else Tuple

    @property
    def count(self) -> int:
        return len(self.types)

    def __len__(self) -> int:
        return len(self.types)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Type]:  # type: ignore[override]
        return iter(self.types)

    def __getitem__(self, index: Any) -> Any:
        return self.types[index]


class UniTuple(Tuple):
    """Any tuple whose items have one type is of this class."""

    def __init__(self, dtype: Type, count: int) -> None:
        super().__init__([dtype] * count)

    @property
    def dtype(self) -> Type:
        return self.types[0]


BaseTuple = Tuple


class Optional(Type):
    def __init__(self, type: Type) -> None:
        self.type = type


class _Constant(Type):
    """An argument that is compiled in: None, a string, a function or a type."""

    def __init__(self, value: object) -> None:
        self.value = value


# ---- What only an @overload is given ----


class Literal(Type):
    """Of a constant."""

    literal_value: Any


class IntegerLiteral(Literal, Integer):
    def __init__(self, value: int) -> None:
        self.name, self.literal_value = "int64", value


class BooleanLiteral(Literal, Boolean):
    def __init__(self, value: bool) -> None:
        self.name, self.literal_value = "bool", value


class StringLiteral(Literal):
    def __init__(self, value: str) -> None:
        self.literal_value = value


class UnicodeType(_Named):
    pass


class NumberClass(Type):
    """Of an argument that is itself a type."""

    def __init__(self, instance_type: Type) -> None:
        self.instance_type = self.dtype = instance_type


class Opaque(_Named):
    """Of a function, or of anything else that has no type of its own."""


class Omitted(Type):
    """Typing functions test for it. An argument that is left out comes as the parameter's default instead."""

    def __init__(self, value: object) -> None:
        self.value = value


class Signature(_Value):
    def __init__(self, return_type: Type | None, args: tuple[Type, ...]) -> None:
        self.return_type, self.args = return_type, args

    def __repr__(self) -> str:
        return f"{self.return_type or ''}({', '.join(map(repr, self.args))})"


void = none = NoneType("void")
unicode_type = string = UnicodeType("unicode_type")
boolean = bool_ = b1 = Number("bool")
int8 = i1 = char = Number("int8")
int16 = i2 = short = Number("int16")
int32 = i4 = intc = Number("int32")
int64 = i8 = intp = int_ = long_ = longlong = Number("int64")
uint8 = u1 = byte = uchar = Number("uint8")
uint16 = u2 = ushort = Number("uint16")
uint32 = u4 = uintc = Number("uint32")
uint64 = u8 = uintp = uint = ulong = ulonglong = size_t = Number("uint64")
float16 = f2 = Number("float16")
bfloat16 = Number("bfloat16")
float32 = f4 = Number("float32")
float64 = f8 = double = Number("float64")
complex64 = c8 = Number("complex64")
complex128 = c16 = Number("complex128")

signed_domain = frozenset((int8, int16, int32, int64))
unsigned_domain = frozenset((uint8, uint16, uint32, uint64))
integer_domain = signed_domain | unsigned_domain
real_domain = frozenset((float32, float64))
complex_domain = frozenset((complex64, complex128))
number_domain = integer_domain | real_domain | complex_domain


def _numpy_dtype(given: Any) -> np.dtype[Any]:
    """np.dtype, which also lays out a class with fields."""
    dtype: np.dtype[Any] = np.dtype(given)
    if dtype.kind != "O" or not isinstance(given, type):
        return dtype
    from . import _structs  # It imports this module.

    return _structs.layout_of(given) if _structs.fields_of(given) else dtype


def from_dtype(dtype: Any) -> Type:
    """Also for a class whose fields all have fixed types."""
    dtype = _numpy_dtype(dtype)
    if dtype.names or (dtype.kind in "mMSU" and dtype.itemsize):
        return Record(dtype)
    if dtype.type.__name__ == "bfloat16":
        return bfloat16
    if dtype.kind not in "biufc" or dtype.char in "gG":
        raise TypeError(f"a kernel cannot use elements of {dtype}")
    return Number(dtype.name)


def as_type(given: Any) -> Type:
    """One of these types for one of these, of Numba's or of NumPy's."""
    if isinstance(given, Type):
        return boolean if type(given) is Boolean else given
    kind = type(given).__name__
    if not type(given).__module__.startswith("numba."):
        if not isinstance(given, (np.dtype, type)):
            raise TypeError(f"{given!r} is not a type")
        return from_dtype(given)
    if kind == "Array":
        return Array(as_type(given.dtype), given.ndim, given.layout)
    if kind == "Record":
        return from_dtype(given.dtype)
    if kind in ("NPDatetime", "NPTimedelta"):
        return (NPDatetime if kind == "NPDatetime" else NPTimedelta)(given.unit)
    if kind in ("CharSeq", "UnicodeCharSeq"):
        return from_dtype(f"{'S' if kind == 'CharSeq' else 'U'}{given.count}")
    if kind == "Bfloat16":
        return bfloat16
    if kind.endswith("Tuple"):
        return Tuple(given.types)
    if kind == "Optional":
        return Optional(as_type(given.type))
    if kind in ("Boolean", "Integer", "Float", "Complex", "NoneType"):
        return void if kind == "NoneType" else Number(given.name)
    raise TypeError(f"krn has no type like Numba's {given}")


def _signature(given: Any) -> Signature:
    """From any of the spellings that Numba takes."""
    if isinstance(given, str):
        try:
            given = eval(given, {"__builtins__": {}}, globals() | {"bool": boolean})
        except (NameError, SyntaxError) as error:
            raise TypeError(f"'{given}' is not a signature: {error}") from None
    if hasattr(given, "return_type"):
        result = None if given.return_type is None else as_type(given.return_type)
        return Signature(result, tuple(map(as_type, given.args)))
    return Signature(None, tuple(map(as_type, given if isinstance(given, tuple) else (given,))))


def _signatures(given: Any) -> tuple[Signature, ...]:
    is_several = isinstance(given, list) or (
        isinstance(given, tuple) and any(isinstance(each, (str, tuple)) or hasattr(each, "args") for each in given)
    )
    return () if given is None else tuple(map(_signature, given if is_several else [given]))


def _vector(name: str, has_c_names: bool) -> Type | None:
    """float32x4 and its like, or with C's names float4 too."""
    stem, cross, width = name.rpartition("x")
    if has_c_names and not cross:
        stem, width = name[:-1], name[-1:]
        stem = {"int": "int32", "uint": "uint32", "long": "int64", "float": "float32"}.get(stem, stem)
    element = globals().get(stem) if cross or has_c_names else None
    is_real = isinstance(element, Number) and (element == bfloat16 or element.dtype.kind in "iuf")
    return _VectorType(f"{element}x{width}") if is_real and width in ("1", "2", "3", "4", "8", "16") else None
