"""Tells what a live value is to the compiler."""

from __future__ import annotations

import enum
import sys
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from . import types
from ._arrays import DeviceNDArray
from ._intrinsics import Intrinsic
from ._records import RecordPart


class Library(NamedTuple):
    """Something that the compiler knows by its dotted path."""

    path: str


# The modules whose contents the compiler knows, with those that name the same things first.
_LIBRARIES = (
    *("builtins", "math", "cmath", "operator", "numpy", "krn", "krn.types"),
    *("krn.cuda", "krn.cuda.random", "krn.cuda.libdevice", "krn.cuda.bf16", "numba.cuda.bf16"),
    *("numba.cuda", "numba.cuda.random", "numba.cuda.libdevice", "numba", "numba.core.types", "numba.cuda.types"),
)


def as_library(value: object) -> Library | None:
    if isinstance(value, Library):
        return value
    if isinstance(value, Intrinsic):
        return Library(value._path)
    if isinstance(value, ModuleType):
        return Library(value.__name__) if value.__name__ in _LIBRARIES else None
    name = getattr(value, "__name__", None)
    if callable(value) and isinstance(name, str):
        for library in _LIBRARIES:
            if library in sys.modules and vars(sys.modules[library]).get(name) is value:
                return Library(f"{library}.{name}")
    return None


def as_type(value: object) -> types.Type | None:
    if isinstance(value, type) and not issubclass(value, np.generic):
        return None
    try:
        return types.as_type(value)
    except TypeError:
        return None


def is_on_device(value: object) -> bool:
    """Asks the class, since reading the interface may wait for the device."""
    if isinstance(value, (np.ndarray, type)):
        return False
    name = "__cuda_array_interface__"
    return (
        isinstance(value, (DeviceNDArray, RecordPart))
        or hasattr(type(value), name)
        or name in getattr(value, "__dict__", ())
    )


def _is_overloaded(value: object) -> bool:
    """Whether Numba would compile another body in this function's place."""
    for name in ("numba.core.typing.templates", "numba.cuda.typing.templates"):
        registry = getattr(sys.modules.get(name), "builtin_registry", None)
        for function, kind in getattr(registry, "globals", ()):
            # register_jitable makes an overload that is the function itself.
            if function is value and any(
                "ov_wrap" not in repr(vars(each).get("_overload_func")) for each in kind.templates
            ):
                return True
    return False


def refusal_of(value: object) -> str | None:
    """What a function is, if Numba would not compile its text as it stands."""
    if _is_overloaded(value):
        return "a function of Numba's extension API"
    if type(value).__module__.startswith("numba.") and getattr(getattr(value, "_dispatcher", value), "locals", None):
        return "a function with Numba's option 'locals'"
    # CO_COROUTINE or CO_ASYNC_GENERATOR
    return "an async function" if isinstance(value, FunctionType) and value.__code__.co_flags & 0x280 else None


def attribute_of(value: Any, name: str, missing: object) -> object:
    """An attribute that the compiler could not find for itself: that of the user's module, class or object."""
    known = (int, float, complex, str, tuple, list, dict, np.generic, np.ndarray, FunctionType, Library)
    if not isinstance(value, enum.Enum) and (
        isinstance(value, known) or as_library(value) or as_type(value) or is_on_device(value)
    ):
        return missing
    attribute = getattr(value, name, missing)
    return missing if isinstance(attribute, MethodType) else attribute
