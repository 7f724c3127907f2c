"""Reads other libraries' arrays, through CUDA's array interface and DLPack."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _native
from ._devices import Device
from ._elements import NUMBERS, DType, as_shape, as_steps, element_of, packed_steps
from ._streams import LEGACY_STREAM, Stream, adopt, require_cuda

if TYPE_CHECKING:
    from ._native import Handle

# DLPack's device types.
DLPACK_CPU, DLPACK_CUDA, DLPACK_CUDA_HOST, DLPACK_OPENCL = 1, 2, 3, 4


class Borrowed(NamedTuple):
    """`stream` may still have work on the array."""

    handle: Handle
    dtype: DType
    stream: Stream | None
    is_read_only: bool


def _dtype_of(interface: dict[str, Any]) -> DType:
    dtype: DType = np.dtype(interface["typestr"])
    if dtype.kind == "V" and interface.get("descr"):
        return np.lib.format.descr_to_dtype(interface["descr"])
    return dtype


def from_interface(interface: dict[str, Any], owner: object, device: Device, stream: Stream | None) -> Borrowed:
    """`stream` is the one that will use the array."""
    require_cuda(device, "an array in CUDA's memory", TypeError)
    if interface.get("mask") is not None:
        raise NotImplementedError("krn cannot use an array that has a mask")
    shape, dtype, (pointer, is_read_only) = as_shape(interface["shape"]), _dtype_of(interface), interface["data"]
    strides = interface.get("strides")
    steps = packed_steps(shape) if strides is None else as_steps(shape, as_shape(strides), dtype)
    if steps is None or len(steps) != len(shape):
        raise ValueError(f"the strides {strides} do not suit elements of {dtype} in the shape {shape}")
    handle = _native.array_wrap(device._queue, pointer or 0, 0, element_of(dtype), shape, steps, is_read_only, owner)
    theirs = interface.get("stream")
    if theirs is not None and not (stream and stream.handle == theirs):
        stream = adopt(device, theirs, owner)
    return Borrowed(handle, dtype, None if theirs is None else stream, bool(is_read_only))


def _is_on_host(tensor: Any) -> bool:
    return tensor.__dlpack_device__()[0] in (DLPACK_CPU, DLPACK_CUDA_HOST)


def from_dlpack(tensor: Any, device: Device, stream: Stream | None) -> Borrowed | None:
    """None for a tensor on the host. The tensor's library makes `stream` wait for its work."""
    if _is_on_host(tensor):
        return None
    ours = ((stream and stream.handle) or LEGACY_STREAM) if device._back_end == "cuda" else None
    try:
        capsule = tensor.__dlpack__(stream=ours, max_version=(1, 0))
    except TypeError:
        capsule = tensor.__dlpack__(stream=ours)
    handle, is_read_only = _native.dlpack_take(device._queue, capsule)
    return Borrowed(handle, NUMBERS[_native.array_describe(handle)[0] - 1], None, is_read_only)


def borrow(given: Any, device: Device, stream: Stream | None) -> Borrowed | None:
    """None for what is not another library's device array."""
    if isinstance(given, (np.ndarray, type)):
        return None
    interface = getattr(given, "__cuda_array_interface__", None)
    if interface is not None:
        return from_interface(interface, given, device, stream)
    return from_dlpack(given, device, stream) if hasattr(given, "__dlpack__") else None


def on_host(given: Any) -> Any:
    """A NumPy view of another library's host tensor. Anything else is returned as it is."""
    is_tensor = hasattr(given, "__dlpack__") and not isinstance(given, (np.ndarray, type))
    return np.from_dlpack(given) if is_tensor else given
