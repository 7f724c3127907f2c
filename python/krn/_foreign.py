"""Reads other libraries' arrays, through CUDA's array interface and DLPack, and orders krn's work with theirs.

Any of their streams may be non-blocking, so nothing here counts on CUDA's own order with the legacy stream.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _native, types
from ._devices import Device
from ._elements import BFLOAT16, DType, as_shape, as_steps, element_of, is_bfloat16, packed_steps
from ._holding import Keeper, hold
from ._records import RecordPart
from ._streams import LEGACY_STREAM, Stream, adopt, order_queues, queue_for, require_cuda

if TYPE_CHECKING:
    from ._native import Handle

# DLPack's device types.
DLPACK_CPU, DLPACK_CUDA, DLPACK_CUDA_HOST, DLPACK_OPENCL = 1, 2, 3, 4


class Borrowed(NamedTuple):
    """`stream` may still have work on the array. Numbers may have no `dtype`, since NumPy has none for bfloat16."""

    handle: Handle
    dtype: DType | None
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
    # The interface cannot spell bfloat16, and some versions of PyTorch call it float16.
    is_named_by_owner = dtype.itemsize == 2 and dtype.kind in "fV" and is_bfloat16(getattr(owner, "dtype", None))
    strides = interface.get("strides")
    steps = packed_steps(shape) if strides is None else as_steps(shape, as_shape(strides), dtype)
    if steps is None or len(steps) != len(shape):
        raise ValueError(f"the strides {strides} do not suit elements of {dtype} in the shape {shape}")
    # One of krn's own arrays frees its memory only after the work on it.
    needs_keeper = is_view and owner is not None and type(owner).__module__.partition(".")[0] != "krn"
    kept = Keeper(device._queue, owner) if needs_keeper else owner
    element = (BFLOAT16, None) if is_named_by_owner else element_of(dtype)
    handle = _native.array_wrap(device._queue, pointer or 0, 0, element, shape, steps, is_read_only, kept)
    theirs = interface.get("stream")
    stream = None if theirs is None else adopt(device, theirs, owner)
    return Borrowed(handle, None if is_named_by_owner else dtype, stream, bool(is_read_only))


def _is_on_host(tensor: Any) -> bool:
    return tensor.__dlpack_device__()[0] in (DLPACK_CPU, DLPACK_CUDA_HOST)


def _take_tensor(tensor: Any, queue: Handle | None, stream: int | None) -> Borrowed:
    try:
        capsule = tensor.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        capsule = tensor.__dlpack__(stream=stream)
    handle, is_read_only = _native.dlpack_take(queue, capsule)
    return Borrowed(handle, None, None, is_read_only)


def _from_dlpack(tensor: Any, device: Device, stream: Stream | None) -> Borrowed | None:
    """None for a tensor on the host. The tensor's library makes `stream` wait for its work."""
    if _is_on_host(tensor):
        return None
    ours = ((stream and stream.handle) or LEGACY_STREAM) if device._back_end == "cuda" else None
    return _take_tensor(tensor, device._queue, ours)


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


def _is_tensor(given: Any) -> bool:
    return hasattr(given, "__dlpack__") and not isinstance(given, (np.ndarray, type))


def host_bfloat16(given: Any) -> Borrowed | None:
    """A host tensor of the one type that NumPy cannot take by DLPack, or None."""
    is_one = _is_tensor(given) and is_bfloat16(getattr(given, "dtype", None)) and _is_on_host(given)
    return _take_tensor(given, None, None) if is_one else None


class _Bits:
    """The memory of such a tensor, for NumPy."""

    def __init__(self, borrowed: Borrowed) -> None:
        self.handle = borrowed.handle
        _, shape, steps = _native.array_describe(borrowed.handle)
        data = sum(_native.array_address(borrowed.handle)), borrowed.is_read_only
        strides = tuple(2 * step for step in steps)
        self.__array_interface__ = {"version": 3, "typestr": "<u2", "shape": shape, "strides": strides, "data": data}


def on_host(given: Any) -> Any:
    """A NumPy view of another library's host tensor. Anything else is returned as it is."""
    if not _is_tensor(given):
        return given
    borrowed = host_bfloat16(given)
    return np.asarray(_Bits(borrowed)).view(types.bfloat16.dtype) if borrowed else np.from_dlpack(given)
