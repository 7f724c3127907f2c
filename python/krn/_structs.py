"""Reads a class as a struct: a named tuple, a dataclass, or any class with annotated fields."""

from __future__ import annotations

import contextlib
import inspect
import sys
from numbers import Number
from types import FunctionType
from typing import Any

from . import _values, types

# To the compiler a struct is a tuple, so these would silently have a tuple's meaning.
_OPERATORS = "add radd iadd mul rmul imul eq ne lt le gt ge bool len iter contains getitem getattribute"


def _annotations(kind: type) -> dict[str, tuple[type, object]]:
    """With those of its bases, and the class that has each."""
    return {
        name: (base, annotation)
        for base in reversed(kind.__mro__)
        for name, annotation in inspect.get_annotations(base).items()
    }


def _dataclass_fields(kind: type) -> tuple[Any, ...]:
    """The module is slow to import, and whoever has a dataclass has imported it."""
    return tuple(sys.modules["dataclasses"].fields(kind)) if hasattr(kind, "__dataclass_fields__") else ()


def fields_of(kind: type) -> tuple[str, ...]:
    if issubclass(kind, tuple):
        return tuple(getattr(kind, "_fields", ()))
    annotated = (
        name
        for name, (_, annotation) in _annotations(kind).items()
        if not name.startswith("_") and "ClassVar" not in str(annotation)
    )
    return tuple(field.name for field in _dataclass_fields(kind)) or tuple(annotated)


def declared_type(kind: type, field: str) -> types.Type | None:
    """A named tuple's fields keep the types of their values, as in Numba."""
    if issubclass(kind, tuple):
        return None
    base, annotation = _annotations(kind)[field]
    if isinstance(annotation, str):
        with contextlib.suppress(Exception):
            annotation = eval(annotation, vars(sys.modules[base.__module__]))
    return _values.as_type(annotation)


def defaults_of(kind: type) -> dict[str, object]:
    if issubclass(kind, tuple):
        return dict(getattr(kind, "_field_defaults", {}))
    if fields := _dataclass_fields(kind):
        return {
            field.name: field.default for field in fields if field.default is not sys.modules["dataclasses"].MISSING
        }
    found = {field: getattr(kind, field) for field in fields_of(kind) if hasattr(kind, field)}
    return {field: value for field, value in found.items() if not inspect.isdatadescriptor(value)}


def members_of(kind: type) -> dict[str, Any]:
    """What the class and its bases hold beside the fields, without Python's own."""
    left_out = {*fields_of(kind), "_make", "_replace", "_asdict"}
    members = {name: value for base in reversed(kind.__mro__) for name, value in vars(base).items()}
    # An object may have a number of its own in place of its class's, unless that is declared to be shared.
    shared = {name for name, (_, annotation) in _annotations(kind).items() if "ClassVar" in str(annotation)}
    return {
        name: value
        for name, value in members.items()
        if name not in left_out and not name.startswith("__") and (name in shared or not isinstance(value, Number))
    }


def _is_written(kind: type, name: str) -> bool:
    """Whether the user wrote this method. Those of dataclasses and named tuples are generated."""
    method = inspect.unwrap(getattr(kind, name, print))
    return isinstance(method, FunctionType) and (
        method.__code__.co_filename != "<string>" or not (_dataclass_fields(kind) or issubclass(kind, tuple))
    )


def has_own_constructor(kind: type) -> bool:
    """Whether calling the class does more than to store its arguments, in the order of its fields."""
    if any(_is_written(kind, name) for name in ("__new__", "__init__", "__post_init__")):
        return True
    fields = _dataclass_fields(kind)
    if not fields:
        return False
    has_factory = any(field.default_factory is not sys.modules["dataclasses"].MISSING for field in fields)
    return has_factory or tuple(inspect.signature(kind).parameters) != fields_of(kind)


def own_operator(kind: type) -> str | None:
    """One that a kernel would pass over. Numba passes over those of a named tuple too."""
    names = () if issubclass(kind, tuple) else (f"__{name}__" for name in _OPERATORS.split())
    return next((name for name in names if _is_written(kind, name)), None)
