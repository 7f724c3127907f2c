"""Reads other libraries' arrays, through CUDA's array interface and DLPack, and orders krn's work with theirs.

Any of their streams may be non-blocking, so nothing here counts on CUDA's own order with the legacy stream.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _native
from ._devices import Device
from ._elements import NUMBERS, DType, as_shape, as_steps, element_of, packed_steps
from ._holding import Keeper, hold
from ._records import RecordPart
from ._streams import LEGACY_STREAM, Stream, adopt, order_queues, queue_for, require_cuda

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


def _from_interface(interface: dict[str, Any], owner: object, device: Device, is_view: bool) -> Borrowed:
    """A view may be used at any later time, and on any stream."""
    require_cuda(device, "an array in CUDA's memory", TypeError)
    if interface.get("mask") is not None:
        raise NotImplementedError("krn cannot use an array that has a mask")
    shape, dtype, (pointer, is_read_only) = as_shape(interface["shape"]), _dtype_of(interface), interface["data"]
    strides = interface.get("strides")
    steps = packed_steps(shape) if strides is None else as_steps(shape, as_shape(strides), dtype)
    if steps is None or len(steps) != len(shape):
        raise ValueError(f"the strides {strides} do not suit elements of {dtype} in the shape {shape}")
    # One of krn's own arrays frees its memory only after the work on it.
    needs_keeper = is_view and owner is not None and type(owner).__module__.partition(".")[0] != "krn"
    kept = Keeper(device._queue, owner) if needs_keeper else owner
    handle = _native.array_wrap(device._queue, pointer or 0, 0, element_of(dtype), shape, steps, is_read_only, kept)
    theirs = interface.get("stream")
    return Borrowed(handle, dtype, None if theirs is None else adopt(device, theirs, owner), bool(is_read_only))


def _is_on_host(tensor: Any) -> bool:
    return tensor.__dlpack_device__()[0] in (DLPACK_CPU, DLPACK_CUDA_HOST)


def _from_dlpack(tensor: Any, device: Device, stream: Stream | None) -> Borrowed | None:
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


def _may_be_foreign(given: Any) -> bool:
    return not isinstance(given, (np.ndarray, type, RecordPart))


# ---- Views ----


def view_of_interface(interface: dict[str, Any], owner: object, device: Device, waits: bool = True) -> Borrowed:
    """No event can hold back every stream that may use the view, so the host waits."""
    borrowed = _from_interface(interface, owner, device, True)
    if waits and borrowed.stream:
        borrowed.stream.synchronize()
    return borrowed


def view_of_tensor(tensor: Any, device: Device) -> Borrowed | None:
    borrowed = _from_dlpack(tensor, device, None)
    if borrowed:
        _native.event_reach(_native.event_record(device._queue), True)
    return borrowed


def view_of(given: Any, device: Device) -> Borrowed | None:
    """None for what is not another library's device array."""
    if not _may_be_foreign(given):
        return None
    interface = getattr(given, "__cuda_array_interface__", None)
    if interface is not None:
        return view_of_interface(interface, given, device)
    return view_of_tensor(given, device) if hasattr(given, "__dlpack__") else None


# ---- For one launch or copy ----


def _current_stream(owner: object, named: Stream | None) -> int | None:
    """The stream on which the array's library would run its own work on it."""
    torch = sys.modules.get("torch")
    if not named and torch and isinstance(owner, torch.Tensor):
        return int(torch.cuda.current_stream().cuda_stream)
    return named.handle if named else None


class Loans:
    """Other libraries' arrays, borrowed for the work that a `with` block puts on one stream.

    That stream waits for each array's own. Afterwards each of those waits for it, as the interface asks."""

    def __init__(self, device: Device, stream: Stream | None) -> None:
        self.device, self.stream = device, stream
        self._lenders: dict[int, Stream] = {}
        self._owners: list[object] = []
        self._must_wait = False

    def take(self, given: Any, is_returned: bool = False) -> Borrowed | None:
        """None for what is not another library's device array. One that the caller returns outlives the block."""
        if not _may_be_foreign(given):
            return None
        interface = getattr(given, "__cuda_array_interface__", None)
        if interface is None:
            borrowed = _from_dlpack(given, self.device, self.stream) if hasattr(given, "__dlpack__") else None
            # DLPack names no stream to hold back. The library waits when it gives a tensor back, which may be late.
            self._must_wait |= bool(borrowed) and is_returned
            return borrowed
        borrowed = _from_interface(interface, given, self.device, is_returned)
        ours, theirs = self.stream.handle if self.stream else 0, borrowed.stream
        if theirs and theirs.handle != ours and theirs.handle not in self._lenders:
            order_queues(theirs._queue, self._queue)
            self._lenders[theirs.handle] = theirs
        if not is_returned and _current_stream(given, theirs) != ours:
            self._owners.append(given)
        return borrowed

    @property
    def _queue(self) -> Handle:
        return queue_for(self.device, self.stream)

    def __enter__(self) -> Loans:
        return self

    def __exit__(self, *exception: object) -> None:
        for lender in self._lenders.values():
            order_queues(self._queue, lender._queue)
        if self._owners:
            hold(self._queue, self._owners)
        if self._must_wait:
            _native.event_reach(_native.event_record(self._queue), True)


def on_host(given: Any) -> Any:
    """A NumPy view of another library's host tensor. Anything else is returned as it is."""
    is_tensor = hasattr(given, "__dlpack__") and not isinstance(given, (np.ndarray, type))
    return np.from_dlpack(given) if is_tensor else given
