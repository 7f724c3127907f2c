"""Numba's own vectorize and guvectorize import these two classes for target="cuda", and call them as written here."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._gufuncs import guvectorize
from .._ufuncs import cuda_vectorize


class CUDAVectorize:
    def __init__(
        self,
        func: Callable[..., Any],
        identity: object = None,
        cache: bool = False,
        targetoptions: dict[str, Any] | None = None,
    ) -> None:
        self._function, self._options = func, targetoptions or {}
        self._signatures: list[Any] = []

    def add(self, sig: Any) -> None:
        self._signatures.append(sig)

    def disable_compile(self) -> None:
        """A ufunc that has signatures takes no others anyway."""

    def build_ufunc(self) -> Any:
        return cuda_vectorize(self._signatures, **self._options)(self._function)


class CUDAGUFuncVectorize(CUDAVectorize):
    def __init__(
        self,
        func: Callable[..., Any],
        sig: str,
        identity: object = None,
        cache: bool = False,
        targetoptions: dict[str, Any] | None = None,
        writable_args: tuple[object, ...] = (),
    ) -> None:
        if writable_args:
            raise TypeError("guvectorize has no option 'writable_args' for target=\"cuda\"")
        super().__init__(func, identity, cache, targetoptions)
        self._layout = sig

    def build_ufunc(self) -> Any:
        self._options.pop("is_dynamic", None)
        return guvectorize(self._signatures, self._layout, **self._options)(self._function)
