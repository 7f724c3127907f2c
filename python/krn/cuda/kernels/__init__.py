"""Stands for numba.cuda.kernels."""

from . import reduction, transpose

__all__ = ["reduction", "transpose"]
