"""Stands for numba.cuda.cudadrv, whose modules programs reach as attributes."""

import importlib
from typing import Any

from ..._lacking import refuse
from . import devicearray

__all__ = ["devicearray"]


def __getattr__(name: str) -> Any:
    if name not in ("devices", "driver", "error", "runtime"):
        refuse("numba.cuda.cudadrv", name)
    return importlib.import_module(f"{__name__}.{name}")
