"""Stands for numba.cuda.core, and for numba.core where Numba is not installed."""

from ... import types
from . import config, errors

__all__ = ["config", "errors", "types"]
