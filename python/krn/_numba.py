"""Takes the place of the package `numba` where the redirect finds none: the types, and what leads to numba.cuda."""

from __future__ import annotations

import builtins
import importlib
from collections.abc import Callable
from typing import Any

import krn

from . import _lacking, cuda, types
from .cuda import core
from .cuda.core import config, errors

# Programs compare it to choose among Numba's spellings, and krn has those of this release.
__version__ = "0.61.0"
__path__: list[str] = []

prange = builtins.range
typeof, from_dtype, literal_unroll = krn.typeof, krn.from_dtype, cuda.literal_unroll

_TYPES = [name for name, value in vars(types).items() if isinstance(value, types.Type)]
__all__ = ["config", "core", "errors", "from_dtype", "guvectorize", "prange", "typeof", "types", "vectorize"]
__all__ += _TYPES


def _for_cuda(decorator: Callable[..., Any], name: str) -> Callable[..., Any]:
    def decorate(*arguments: Any, target: str = "cpu", **options: Any) -> Any:
        if target != "cuda":
            raise ImportError(_lacking.explain(f"numba.{name} with target={target!r}"))
        return decorator(*arguments, **options)

    return decorate


vectorize, guvectorize = _for_cuda(cuda.vectorize, "vectorize"), _for_cuda(cuda.guvectorize, "guvectorize")


def __getattr__(name: str) -> Any:
    if name == "extending":
        return importlib.import_module("krn.cuda.extending")
    if name in _TYPES or name in errors.__all__:
        return getattr(types if name in _TYPES else errors, name)
    return _lacking.refuse("numba", name)
