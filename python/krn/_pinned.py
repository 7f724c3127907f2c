"""NumPy arrays in pinned memory, which a stream copies without waiting."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._devices import get_current_device
from ._elements import DType, NDArray, address_of, as_dtype, as_shape, as_steps, element_of, wrap_host
from ._holding import is_recording
from ._streams import StreamLike, as_stream, require_cuda

if TYPE_CHECKING:
    from ._native import Handle

_PINNED = 1  # of krn_memory


class _Memory:
    """The base of a pinned array, and of its views."""

    def __init__(self, count: int, dtype: DType) -> None:
        self.device, self.dtype = get_current_device(), dtype
        self.handle = _native.array_new(self.device._queue, _PINNED, element_of(dtype), (count,))
        self.address = _native.array_address(self.handle)[0]
        size = count * dtype.itemsize
        self.__array_interface__ = {"version": 3, "typestr": "|u1", "shape": (size,), "data": (self.address, False)}


def _memory_of(host: NDArray) -> _Memory | None:
    base: object = host
    while isinstance(base, np.ndarray):
        base = base.base
    return base if isinstance(base, _Memory) else None


def pinned_view(host: NDArray) -> Handle | None:
    """The library's own view of the same elements, if they are pinned."""
    memory, steps = _memory_of(host), as_steps(host.shape, host.strides, host.dtype)
    if not memory or steps is None or memory.dtype != host.dtype or not host.flags.writeable:
        return None
    offset, rest = divmod(address_of(host) - memory.address, host.itemsize)
    return None if rest else _native.array_view(memory.handle, offset, host.shape, steps)


def wrap_for_copy(host: NDArray, queue: Handle, stream: StreamLike) -> Handle:
    """On a stream or in a graph, a pinned array is given to the library as such, which keeps it until the copy is done.

    Any other copy must wait, which it does for ordinary memory."""
    view = pinned_view(host) if _memory_of(host) and (stream or is_recording(queue)) else None
    return wrap_host(host) if view is None else view


def pinned_array(shape: Any, dtype: Any = np.float64, strides: Any = None, order: Any = "C") -> NDArray:
    shape, dtype = as_shape(shape), as_dtype(dtype)
    if any(extent < 0 for extent in shape):
        raise ValueError(f"the shape {shape} has a negative extent")
    count = math.prod(shape)
    if strides and count:
        count = 1 + -(-sum((extent - 1) * stride for extent, stride in zip(shape, strides)) // dtype.itemsize)
    return np.ndarray(shape, dtype, np.asarray(_Memory(max(count, 1), dtype)), strides=strides, order=order)


def order_like(ary: Any) -> str:
    """As NumPy's empty_like, it goes by the strides, so a view with gaps has an order too."""
    if not hasattr(ary, "shape") or not hasattr(ary, "dtype"):
        raise TypeError(f"an array is needed for its shape and type, not a {type(ary).__name__}")
    strides = [abs(stride) for extent, stride in zip(ary.shape, getattr(ary, "strides", None) or ()) if extent > 1]
    return "F" if len(strides) > 1 and 0 not in strides and strides == sorted(set(strides)) else "C"


def pinned_array_like(ary: Any) -> NDArray:
    return pinned_array(order=order_like(ary), shape=ary.shape, dtype=ary.dtype)


class MappedNDArray(NDArray):
    """Stands for Numba's mapped and managed arrays. A launch copies it, as it does any NumPy array."""

    stream: StreamLike = 0

    def copy_to_host(self, ary: NDArray | None = None, stream: StreamLike = 0) -> NDArray:
        if ary is None:
            return np.array(self)
        ary[...] = self
        return ary

    def copy_to_device(self, ary: Any, stream: StreamLike = 0) -> None:
        self[...] = ary

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        memory = _memory_of(self)
        if not memory:
            raise AttributeError("a copy of a mapped array is in ordinary memory")
        require_cuda(memory.device, "__cuda_array_interface__", AttributeError)
        return {**self.__array_interface__, "stream": (self.stream.handle or None) if self.stream else None}


def mapped_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C", stream: StreamLike = 0, **flags: bool
) -> MappedNDArray:
    array = pinned_array(shape, dtype, strides, order).view(MappedNDArray)
    array.stream = as_stream(stream) or 0
    return array


def mapped_array_like(ary: Any, stream: StreamLike = 0, **flags: bool) -> MappedNDArray:
    return mapped_array(order=order_like(ary), shape=ary.shape, dtype=ary.dtype, stream=stream)


@contextlib.contextmanager
def pinned(*arrays: NDArray) -> Iterator[None]:
    """The arrays stay where they are, so their copies wait. For copies that do not, use pinned_array."""
    yield


@contextlib.contextmanager
def mapped(*arrays: NDArray, stream: StreamLike = 0) -> Iterator[Any]:
    """Gives the arrays themselves, which each launch copies in and back."""
    views = [array.view(MappedNDArray) for array in arrays]
    yield views[0] if len(views) == 1 else views
