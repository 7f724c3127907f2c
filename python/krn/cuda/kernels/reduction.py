"""Where Numba defines cuda.reduce."""

from ..._ufuncs import Reduce

__all__ = ["Reduce"]
