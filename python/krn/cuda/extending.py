"""Stands for numba.cuda.extending, and for numba.extending where Numba is not installed."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from .. import _extensions
from .._extensions import Chooser, Member
from .._function import as_function
from .._lacking import refusing

__all__ = ["intrinsic", "is_jitted", "overload", "overload_attribute", "overload_method", "register_jitable"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _registering(
    subject: object, owner: object, target: str, prefers_literal: bool
) -> Callable[[_Function], _Function]:
    def register(chooser: _Function) -> _Function:
        _extensions.register(subject, Chooser(chooser, target, prefers_literal, owner))
        return chooser

    return register


def overload(
    func: Callable[..., Any],
    jit_options: dict[str, Any] | None = None,
    strict: bool = True,
    inline: object = "never",
    prefer_literal: bool = False,
    target: str = "cuda",
    **options: Any,
) -> Callable[[_Function], _Function]:
    """Decorates a function that is given the types of each call of `func`, and returns the body for them, or None.

    With target="generic" the body serves Numba's CPU functions too."""

    def register(chooser: _Function) -> _Function:
        if target in ("generic", "cpu") and getattr(sys.modules.get("numba"), "__name__", "") == "numba":
            numbas = importlib.import_module("numba.core.extending").overload
            numbas(func, jit_options or {}, strict, inline, prefer_literal, target=target, **options)(chooser)
        return _registering(func, None, target, prefer_literal)(chooser)

    return register


def overload_method(
    typ: Any, attr: str, target: str = "cuda", prefer_literal: bool = False, **options: Any
) -> Callable[[_Function], _Function]:
    """The same for a method of a type, or of a class of types such as types.Array."""
    return _registering(Member("method", attr), typ, target, prefer_literal)


def overload_attribute(
    typ: Any, attr: str, target: str = "cuda", prefer_literal: bool = False, **options: Any
) -> Callable[[_Function], _Function]:
    """The same for an attribute, whose body is given the object."""
    return _registering(Member("attribute", attr), typ, target, prefer_literal)


def register_jitable(*function: Any, **options: Any) -> Any:
    """A kernel can call any plain function, so it stays as it is."""
    return function[0] if function else lambda decorated: decorated


def intrinsic(*function: Any, **options: Any) -> Any:
    """A program may define one. It writes LLVM's instructions, so a kernel that calls it is refused."""
    return _extensions.LowLevel(function[0]) if function else _extensions.LowLevel


def is_jitted(function: object) -> bool:
    return hasattr(function, "py_func") and as_function(function) is not None


__getattr__ = refusing("numba.cuda.extending")
