"""Where Numba's users find the class of device arrays, by its longer path."""

from . import devicearray

__all__ = ["devicearray"]
