"""Reads the compiler's description of a value, from ir/infer/overloads.c, as a type of krn's or of Numba's."""

from __future__ import annotations

import collections
import importlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import types


def _string(digits: str) -> str:
    return bytes.fromhex(digits).decode(errors="replace")


def _record(size: int, *fields: Any) -> np.dtype[Any]:
    names = [_string(field[0]) for field in fields]
    # krn.h gives a time and a string one field with such a name.
    if names[0].startswith(("datetime64", "timedelta64")) and len(names) == 1:
        return np.dtype(names[0])
    if names in (["<bytes>"], ["<str>"]):
        return np.dtype(f"S{size}" if names == ["<bytes>"] else f"U{size // 4}")
    formats = [np.dtype((_element(element).dtype, tuple(shape))) for _, _, element, *shape in fields]
    exact = np.dtype({"names": names, "formats": formats, "offsets": [each[1] for each in fields], "itemsize": size})
    aligned = np.dtype(list(zip(names, formats)), align=True)
    return aligned if aligned == exact else exact


def _element(description: Any) -> Any:
    if not isinstance(description, str):
        return types.Record(_record(*description))
    return types.void if description == "void" else types._vector(description, False) or types.Number(description)


def read(description: Any, classes: Mapping[str, object]) -> types.Type:
    """`classes` are by their names in the compiler's text."""
    form, *parts = description
    if form == "number" and len(parts) == 2:
        return types.BooleanLiteral(bool(parts[1])) if parts[0] == "bool" else types.IntegerLiteral(parts[1])
    if form == "number":
        return types.Boolean("bool") if parts[0] == "bool" else _element(parts[0])
    if form == "array":
        element = types.Boolean("bool") if parts[0] == "bool" else _element(parts[0])
        return element if isinstance(element, types.Record) and not parts[1] else types.Array(element, *parts[1:])
    if form == "time":
        return types.Record(np.dtype(parts[0]))
    if form == "tuple":
        return types.Tuple([read(each, classes) for each in parts])
    if form == "struct":
        name, fields = _string(parts[0]), tuple(_string(field) for field, _ in parts[1:])
        kind = classes.get(name)
        kind = kind if isinstance(kind, type) else collections.namedtuple(name, fields, rename=True)
        return types.Tuple([read(each, classes) for _, each in parts[1:]], kind, fields)
    if form == "optional":
        return types.Optional(read(parts[0], classes))
    if form == "string":
        return types.StringLiteral(_string(parts[0])) if parts else types.unicode_type
    if form == "type":
        return types.NumberClass(_element(parts[0]))
    return types.none if form == "none" else types.Opaque("a function or another object")


def as_numbas(kind: types.Type) -> Any:
    """A type that Numba lacks, such as a vector's, stays krn's."""
    numbas: Any = importlib.import_module("numba.core.types")
    if isinstance(kind, types.Literal):
        return numbas.literal(kind.literal_value)
    if isinstance(kind, types.Boolean):
        return numbas.boolean
    if isinstance(kind, (types.Number, types.UnicodeType)):
        return getattr(numbas, kind.name, kind)
    if isinstance(kind, types.Record):
        return importlib.import_module("numba.np.numpy_support").from_dtype(kind.dtype)
    if isinstance(kind, types.Tuple) and issubclass(kind._class, tuple):
        items = [as_numbas(each) for each in kind.types]
        is_known = all(isinstance(each, numbas.Type) for each in items)
        return numbas.BaseTuple.from_types(items, kind._class if kind._fields else None) if is_known else kind
    if isinstance(kind, types.Array) and isinstance(element := as_numbas(kind.dtype), numbas.Type):
        return numbas.Array(element, kind.ndim, kind.layout)
    if isinstance(kind, types.Optional) and isinstance(inner := as_numbas(kind.type), numbas.Type):
        return numbas.Optional(inner)
    if isinstance(kind, types.NumberClass) and isinstance(inner := as_numbas(kind.instance_type), numbas.Type):
        return numbas.NumberClass(inner) if isinstance(inner, (numbas.Number, numbas.Boolean)) else numbas.DType(inner)
    return numbas.none if kind == types.none else numbas.Opaque(kind.name) if isinstance(kind, types.Opaque) else kind
