"""Tells what a live value is to the compiler."""

from __future__ import annotations

import enum
import sys
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from . import _extensions, types
from ._arrays import DeviceNDArray
from ._intrinsics import Intrinsic
from ._records import RecordPart


class Unusable(Exception):
    """A value that no kernel can hold. That is an error only if the compiler reaches it."""


class Library(NamedTuple):
    """Something that the compiler knows by its dotted path."""

    path: str


# The modules whose contents the compiler knows, with those that name the same things first.
_LIBRARIES = (
    *("builtins", "math", "cmath", "operator", "numpy", "numpy.linalg", "krn", "krn.types"),
    *("functools", "copy"),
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


def refusal_of(value: object) -> str | None:
    """What a function is, if Numba would not compile its text as it stands."""
    if isinstance(value, Unusable):
        return str(value)
    if _extensions.is_intrinsic(value) or (isinstance(value, FunctionType) and _extensions.is_extension(value)):
        what = "an @intrinsic" if _extensions.is_intrinsic(value) else "a function with no @overload for CUDA"
        return f"{what}, of Numba's extension API (write its work as a plain function or a device function)"
    if type(value).__module__.startswith("numba.") and getattr(getattr(value, "_dispatcher", value), "locals", None):
        return "a function with Numba's option 'locals'"
    # CO_COROUTINE or CO_ASYNC_GENERATOR
    return "an async function" if isinstance(value, FunctionType) and value.__code__.co_flags & 0x280 else None


def attribute_of(value: Any, name: str, missing: object) -> object:
    """An attribute that the compiler could not find for itself: that of the user's module, class or object."""
    data = (int, float, complex, str, tuple, list, dict, np.generic, np.ndarray, types._Vector)
    known = (*data, Unusable, FunctionType, Library)
    if not isinstance(value, enum.Enum) and (
        isinstance(value, known) or as_library(value) or as_type(value) or is_on_device(value)
    ):
        return missing
    attribute: Any = getattr(value, name, missing)
    # A method that calls super() needs its class, as does one that a dataclass has generated.
    is_method = isinstance(value, type) and isinstance(attribute, FunctionType)
    if is_method and (name == "__init__" or "__class__" in attribute.__code__.co_freevars):
        return missing
    return missing if isinstance(attribute, MethodType) else attribute
