"""Reads a class as a struct: a named tuple, a dataclass, or any class with fields.

A field is *declared* by an annotation, or else *assigned*: a class that has a constructor stores it in `self`.
"""

from __future__ import annotations

import ast
import contextlib
import dis
import functools
import inspect
import itertools
import sys
from collections.abc import Iterable, Mapping
from numbers import Number
from types import CodeType, FunctionType, GenericAlias
from typing import Any, NamedTuple

import numpy as np

from . import _values, types
from ._dtype_classes import with_class

CONSTRUCTORS = "__new__", "__init__", "__post_init__"
COMPARISONS = {"__eq__": "==", "__lt__": "<", "__le__": "<=", "__gt__": ">", "__ge__": ">="}
_ARITHMETIC = "add sub mul truediv floordiv mod pow lshift rshift and or xor matmul"
# A named tuple keeps a tuple's meaning for these, as in Numba.
_OF_TUPLES = {*COMPARISONS, "__ne__", "__bool__", "__len__", "__getitem__", "__contains__"}
# Any other special method, such as __repr__, matters only on the host.
_SPECIAL = {
    *CONSTRUCTORS,
    *_OF_TUPLES,
    *(f"__{side}{name}__" for name in _ARITHMETIC.split() for side in ("", "r", "i")),
    *("__neg__", "__pos__", "__invert__", "__abs__", "__call__", "__setitem__", "__setattr__"),
    *("__int__", "__float__", "__complex__", "__index__", "__round__", "__copy__", "__deepcopy__"),
}


class Shaped(NamedTuple):
    """The type of an array of structs, or of one with fixed extents: `Body[:]`, `float32[:, 3]`."""

    element: object
    axes: str


# ---- Classes and their methods ----


def _is_library(module: object) -> bool:
    root = str(module).partition(".")[0]
    return root in sys.stdlib_module_names or root in ("krn", "numba", "numpy")


def _jitclass_fields(kind: type) -> Mapping[str, object]:
    """Numba derives a class of its own from the user's, with these names and types."""
    is_jitclass = type(kind).__name__ == "JitClassType"
    return vars(kind)["class_type"].struct if is_jitclass else {}


def lineage(kind: type) -> list[type]:
    """The class and its bases, without Python's own. One that exec made may give its module as `builtins`."""
    return [
        each
        for each in kind.__mro__
        if _jitclass_fields(each)
        or not _is_library(each.__module__)
        or getattr(sys.modules.get(each.__module__), each.__name__, None) is not each
    ]


def function_of(member: object) -> object:
    """What a property, a static method or a class method calls."""
    if isinstance(member, (staticmethod, classmethod)):
        return member.__func__
    if isinstance(member, functools.cached_property):
        return member.func
    return member.fget if isinstance(member, property) else member


def is_generated(method: object) -> bool:
    """Whether it is one of those that dataclasses and named tuples write for a class."""
    method = function_of(method)
    if not isinstance(method, FunctionType) or method.__code__.co_filename != "<string>":
        return False
    if str(method.__globals__.get("__name__")).startswith("namedtuple_"):
        return True
    if sys.version_info >= (3, 11):
        return method.__code__.co_qualname.startswith("__create_fn__")
    return method.__code__.co_name in ("__init__", "__setattr__", *COMPARISONS)


def is_written(kind: type, name: str) -> bool:
    """Whether the class has such a method in Python, from itself or a base."""
    method = getattr(kind, name, None)
    return isinstance(method, FunctionType) and not is_generated(method)


def is_data(member: object) -> bool:
    return isinstance(member, (Number, str, tuple, np.generic, np.ndarray, types._Vector))


def is_shared(kind: type, name: str) -> bool:
    """Whether no object may have a value of its own in place of this one of its class's."""
    return "ClassVar" in str(_annotations(kind).get(name, (None, ""))[1])


def members_of(kind: type) -> dict[str, Any]:
    """What the class's own body holds for a kernel, beside the declared fields."""
    left_out = set(declared_fields(kind))
    if issubclass(kind, tuple):
        left_out |= {*_OF_TUPLES, "_make", "_replace", "_asdict", "_fields", "_field_defaults"}
    if not has_constructor(kind):
        left_out.add("__setattr__")
    return {
        name: value
        for name, value in ({} if _jitclass_fields(kind) else vars(kind)).items()
        if name.isidentifier()
        and name not in left_out
        and (name in _SPECIAL or not name.startswith("__"))
        and not is_generated(value)
        and not inspect.ismemberdescriptor(value)
    }


def has_constructor(kind: type) -> bool:
    """Whether the class or a base has one that is not generated."""
    methods = (vars(base).get(name) for base in kind.__mro__ for name in ("__init__", "__post_init__"))
    return any(
        isinstance(each, FunctionType) and not is_generated(each) and not _is_library(each.__globals__.get("__name__"))
        for each in methods
    )


# ---- Fields ----


def _annotations(kind: type) -> dict[str, tuple[type, object]]:
    """With those of its bases, and the class that has each."""
    return {
        name: (base, annotation)
        for base in reversed(kind.__mro__)
        for name, annotation in inspect.get_annotations(base).items()
    }


def dataclass_fields(kind: type) -> tuple[Any, ...]:
    """The module is slow to import, and whoever has a dataclass has imported it."""
    return tuple(sys.modules["dataclasses"].fields(kind)) if hasattr(kind, "__dataclass_fields__") else ()


def declared_fields(kind: type) -> tuple[str, ...]:
    if issubclass(kind, tuple):
        return tuple(getattr(kind, "_fields", ()))
    if fields := tuple(_jitclass_fields(kind)) or tuple(field.name for field in dataclass_fields(kind)):
        return fields
    return tuple(
        name
        for name, (_, annotation) in _annotations(kind).items()
        if not name.startswith("_") and "ClassVar" not in str(annotation)
    )


@functools.lru_cache(maxsize=1024)
def _stored_in_self(code: CodeType) -> tuple[str, ...]:
    def loads_self(step: dis.Instruction) -> bool:
        # From Python 3.13 one instruction may name two variables.
        last = step.argval[-1:] if isinstance(step.argval, tuple) else (step.argval,)
        return ("LOAD_FAST" in step.opname or step.opname == "LOAD_DEREF") and last == code.co_varnames[:1]

    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    pairs = itertools.pairwise(steps if code.co_argcount else ())
    return tuple(store.argval for load, store in pairs if store.opname == "STORE_ATTR" and loads_self(load))


def assigned_by(method: object) -> tuple[str, ...]:
    return _stored_in_self(method.__code__) if isinstance(method, FunctionType) else ()


def _assigned_fields(kind: type, methods: Iterable[object]) -> list[str]:
    names = dict.fromkeys(name for method in methods for name in assigned_by(method))
    return [name for name in names if not isinstance(getattr(kind, name, None), property)]


def fields_of(kind: type) -> tuple[str, ...]:
    """Those that an argument passes: the declared ones, or else what its constructor assigns, with methods' help."""
    declared = declared_fields(kind)
    if declared or issubclass(kind, tuple) or not has_constructor(kind):
        return declared
    bodies, names, methods = [vars(base) for base in reversed(kind.__mro__)], ["__init__"], []
    for name in names:
        for method in (body[name] for body in bodies if isinstance(body.get(name), FunctionType)):
            methods.append(method)
            names += [each for each in method.__code__.co_names if each not in names]
    return tuple(_assigned_fields(kind, methods))


def all_fields_of(kind: type) -> tuple[str, ...]:
    """The declared fields, and then all that its methods assign."""
    methods = (each for base in reversed(lineage(kind)) for each in members_of(base).values())
    assigned = _assigned_fields(kind, methods) if has_constructor(kind) else ()
    return tuple(dict.fromkeys((*declared_fields(kind), *assigned)))


@functools.lru_cache(maxsize=256)
def further_fields_of(kind: type) -> tuple[str, ...]:
    """Those that its methods assign beside the declared ones."""
    declared = declared_fields(kind)
    return all_fields_of(kind)[len(declared) :] if declared and not issubclass(kind, tuple) else ()


def _is_foreign(value: object, owner: type) -> bool:
    """Whether it is an object of another installed package, such as a table of pandas, whose code is for the host."""
    module = str(type(value).__module__)
    is_installed = "-packages" in str(getattr(sys.modules.get(module), "__file__", ""))
    is_same = module.partition(".")[0] == str(owner.__module__).partition(".")[0]
    is_plain = _is_library(module) or is_data(value) or _values.is_on_device(value) or dataclass_fields(type(value))
    return is_installed and not is_same and not is_plain


def fields_held_by(value: object) -> tuple[str, ...]:
    """The declared fields, and the assigned ones that may be meant for a kernel."""
    kind = type(value)
    declared, fields = declared_fields(kind), all_fields_of(kind)
    assigned = (field for field in fields[len(declared) :] if not _is_foreign(getattr(value, field, None), kind))
    return *declared, *assigned


def defaults_of(kind: type) -> dict[str, object]:
    if issubclass(kind, tuple):
        return dict(getattr(kind, "_field_defaults", {}))
    if fields := dataclass_fields(kind):
        return {
            field.name: field.default for field in fields if field.default is not sys.modules["dataclasses"].MISSING
        }
    found = {field: getattr(kind, field) for field in declared_fields(kind) if hasattr(kind, field)}
    return {field: value for field, value in found.items() if not inspect.isdatadescriptor(value)}


# ---- Annotations ----


def _is_struct(value: object) -> bool:
    return isinstance(value, type) and not isinstance(value, GenericAlias) and bool(fields_of(value))


def _shaped(element: object, index: object) -> Shaped | None:
    axes = index if isinstance(index, tuple) else (index,)
    if not axes or not all(isinstance(axis, (slice, int, np.integer)) for axis in axes):
        return None
    spelled = (("::1" if axis.step == 1 else ":") if isinstance(axis, slice) else str(axis) for axis in axes)
    element = element if _is_struct(element) else _values.as_type(element)
    return Shaped(element, ", ".join(spelled)) if element else None


def meaning_of(annotation: object, names: Mapping[str, object]) -> object:
    """The type, the struct's class or the Shaped that it stands for, or else None.

    Python refuses `Body[:]` and `float32[3, 3]`, so in a string the two sides of the bracket are worked out apart.
    """

    def value_of(node: ast.expr) -> object:
        # The index may hold slices, which are no expressions by themselves.
        return eval(f"__index[{ast.unparse(node)}]", {**vars(types), "__index": np.s_}, names)

    with contextlib.suppress(Exception):
        # Under `from __future__ import annotations`, a quoted one is quoted twice.
        for _ in range(2):
            if isinstance(annotation, str):
                node = ast.parse(annotation.strip(), mode="eval").body
                if isinstance(node, ast.Subscript):
                    return _shaped(value_of(node.value), value_of(node.slice))
                annotation = value_of(node)
    if isinstance(annotation, GenericAlias):  # A named tuple's class can be subscripted.
        return _shaped(annotation.__origin__, annotation.__args__)
    is_pythons = any(annotation is each for each in (bool, int, float, complex))
    return annotation if is_pythons or _is_struct(annotation) else _values.as_type(annotation)


def declaration_of(kind: type, field: str) -> object:
    """A named tuple's fields keep the types of their values, as in Numba."""
    if field in _jitclass_fields(kind):
        return _values.as_type(_jitclass_fields(kind)[field])
    if issubclass(kind, tuple) or field not in _annotations(kind):
        return None
    base, annotation = _annotations(kind)[field]
    return meaning_of(annotation, getattr(sys.modules.get(base.__module__), "__dict__", {}))


# ---- Layouts ----

_DEEPEST_RECORD = 16  # as in the compiler


def fixed_dtype(meaning: object, depth: int = 0) -> np.dtype[Any] | None:
    """For what `meaning_of` gives. None if that leaves the size open."""
    if isinstance(meaning, (types.Number, types.Record, types._VectorType)):
        return meaning.dtype
    if isinstance(meaning, type):
        return layout_of(meaning, depth + 1) if _is_struct(meaning) else np.dtype(meaning)
    if isinstance(meaning, Shaped):
        element, extents = meaning.element, [int(each) if each.isdigit() else 0 for each in meaning.axes.split(", ")]
    elif isinstance(meaning, types.Array):
        element, extents = meaning.dtype, [each or 0 for each in meaning._extents]
    else:
        return None
    inner = fixed_dtype(element, depth) if extents and all(extents) else None
    return None if inner is None else np.dtype((inner.base, (*extents, *inner.shape)))


def layout_of(kind: type, depth: int = 1) -> np.dtype[Any]:
    """As in C, and as record_of_class in frontend/records.c."""
    if depth > _DEEPEST_RECORD:
        raise TypeError(f"{kind.__name__} is no element type, since it nests more than {_DEEPEST_RECORD} deep")
    fields = {field: fixed_dtype(declaration_of(kind, field), depth) for field in all_fields_of(kind)}
    for field in (field for field, dtype in fields.items() if dtype is None):
        raise TypeError(
            f"{kind.__name__} is no element type, since its field '{field}' has no fixed type\n"
            "  hint: annotate it with a type such as float32, float32x3 or float32[3, 3]"
        )
    return with_class(np.dtype(list(fields.items()), align=True), kind)
