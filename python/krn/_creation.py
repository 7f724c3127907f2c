"""Makes device arrays: by Numba's functions, by NumPy's, and over the memory of other libraries."""

from __future__ import annotations

from typing import Any, overload

import numpy as np

from . import _foreign, _methods, _native
from ._arrays import DeviceNDArray, allocate, as_numpy, copy_from_host, is_followed
from ._devices import get_current_device
from ._elements import CODES, NUMBERS, DType, NDArray, as_dtype, as_shape, as_steps
from ._holding import release_finished
from ._pinned import order_like
from ._records import DeviceRecord, RecordPart
from ._streams import StreamLike, as_stream, place_of, queue_for

# The usual ways to name a type of numbers, each with its dtype and its code.
_SPELLINGS: dict[Any, tuple[DType, int]] = {
    spelling: (dtype, CODES[dtype]) for dtype in NUMBERS for spelling in (dtype, dtype.type, dtype.name, dtype.str[1:])
} | {kind: (np.dtype(kind), CODES[np.dtype(kind)]) for kind in (bool, int, float, complex)}


def _new(shape: Any, dtype: Any, order: str, stream: Any, is_numbas: bool) -> DeviceNDArray:
    """Programs make arrays in their inner loops, so numbers in C order take a short path."""
    chosen = None if type(stream) is int and not stream else as_stream(stream)
    device = chosen._device if chosen else get_current_device()
    try:
        known = _SPELLINGS.get(dtype)
    except TypeError:
        known = None
    release_finished()
    if known and order == "C" and (made := _native.array_zeros(queue_for(device, chosen), known[1], shape)):
        array = object.__new__(DeviceNDArray)
        array._handle, array._shape, array._steps = made
        array._device, array._dtype, array.stream = device, known[0], chosen or 0
        array._is_read_only = False
    else:
        dtype = as_dtype(dtype)
        array = allocate(device, as_shape(shape) + dtype.shape, dtype.base, order, chosen)
    array._is_numbas = is_numbas
    return array


# ---- Numba's functions ----


def device_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C", stream: StreamLike = 0
) -> DeviceNDArray:
    """A new array on the current device, or on the stream's."""
    if not strides:
        return _new(shape, dtype, order, stream, True)
    shape, dtype = as_shape(shape), as_dtype(dtype)
    steps = as_steps(shape, as_shape(strides), dtype)
    if steps is None or len(steps) != len(shape):
        raise ValueError(f"the strides {strides} do not suit elements of {dtype} in the shape {shape}")
    count = 1 + sum(max(extent - 1, 0) * step for extent, step in zip(shape, steps))
    return allocate(place_of(stream)[0], (count,), dtype, "C", as_stream(stream))._view(shape, steps)


def device_array_like(ary: Any, stream: StreamLike = 0) -> DeviceNDArray:
    return device_array(order=order_like(ary), shape=ary.shape, dtype=ary.dtype, stream=stream)


def upload(host: NDArray, device: Any, stream: StreamLike, is_numbas: bool = False) -> DeviceNDArray:
    """A copy in the host array's order."""
    host = host if host.dtype.isnative else host.astype(host.dtype.newbyteorder("="))
    if order_like(host) == "F":
        return upload(np.ascontiguousarray(host.T), device, stream, is_numbas)._reversed()
    release_finished()
    return copy_from_host(host if is_followed(host) else np.asarray(host, order="C"), device, stream, is_numbas)


@overload
def to_device(  # type: ignore[overload-overlap]
    obj: np.void | DeviceRecord, stream: StreamLike = 0, copy: bool = True, to: DeviceRecord | None = None
) -> DeviceRecord: ...
@overload
def to_device(
    obj: object, stream: StreamLike = 0, copy: bool = True, to: DeviceNDArray | None = None
) -> DeviceNDArray: ...
def to_device(obj: Any, stream: StreamLike = 0, copy: bool = True, to: Any = None) -> Any:
    """A copy of a host array or record on the device. One that is already there is not copied, unless `to` is given."""
    if to is not None:
        if not hasattr(to, "copy_to_device"):
            raise TypeError(f"'to' must be a device array, not a {type(to).__name__}")
        if copy:
            to.copy_to_device(obj, stream)
        return to
    if isinstance(obj, (DeviceNDArray, DeviceRecord)):
        return obj
    if isinstance(obj, np.void) and obj.dtype.names:
        return DeviceRecord(to_device(np.asarray(obj), stream, copy))
    device = place_of(stream)[0]
    if borrowed := _foreign.view_of(obj, device):
        return DeviceNDArray._over(device, *borrowed)
    host = as_numpy(obj, None)
    if copy:
        return upload(host, device, as_stream(stream), True)
    dtype = host.dtype if host.dtype.isnative else host.dtype.newbyteorder("=")
    return _new(host.shape, dtype, order_like(host), stream, True)


# ---- NumPy's functions, each with a stream too ----


def zeros(shape: Any, dtype: Any = float, order: str = "C", *, stream: StreamLike = 0) -> DeviceNDArray:
    return _new(shape, dtype, order, stream, False)


def empty(shape: Any, dtype: Any = float, order: str = "C", *, stream: StreamLike = 0) -> DeviceNDArray:
    """It is zeroed, as every new array is."""
    return _new(shape, dtype, order, stream, False)


def ones(shape: Any, dtype: Any = None, order: str = "C", *, stream: StreamLike = 0) -> DeviceNDArray:
    return full(shape, 1, as_dtype(dtype), order, stream=stream)


def full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C", *, stream: StreamLike = 0) -> DeviceNDArray:
    return _methods.dispatch.filling.full(as_shape(shape), fill_value, dtype, order, as_stream(stream))


def _layout_like(a: Any, dtype: Any, order: str, shape: Any) -> tuple[Any, Any, str]:
    a = a if hasattr(a, "shape") and hasattr(a, "dtype") else np.asarray(a)
    return (
        a.shape if shape is None else shape,
        as_dtype(a.dtype).newbyteorder("=") if dtype is None else dtype,
        order_like(a) if order in ("A", "K") else order,
    )


def _stream_like(a: Any, stream: StreamLike) -> StreamLike:
    return stream or (a.stream if isinstance(a, DeviceNDArray) else 0)


def zeros_like(
    a: Any, dtype: Any = None, order: str = "K", *, shape: Any = None, stream: StreamLike = 0
) -> DeviceNDArray:
    return zeros(*_layout_like(a, dtype, order, shape), stream=_stream_like(a, stream))


def empty_like(
    a: Any, dtype: Any = None, order: str = "K", *, shape: Any = None, stream: StreamLike = 0
) -> DeviceNDArray:
    return zeros_like(a, dtype, order, shape=shape, stream=stream)


def ones_like(
    a: Any, dtype: Any = None, order: str = "K", *, shape: Any = None, stream: StreamLike = 0
) -> DeviceNDArray:
    return full_like(a, 1, dtype, order, shape=shape, stream=stream)


def full_like(
    a: Any, fill_value: Any, dtype: Any = None, order: str = "K", *, shape: Any = None, stream: StreamLike = 0
) -> DeviceNDArray:
    shape, dtype, order = _layout_like(a, dtype, order, shape)
    return full(shape, fill_value, dtype, order, stream=_stream_like(a, stream))


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None, *, stream: StreamLike = 0) -> DeviceNDArray:
    start, stop = (0, start) if stop is None else (start, stop)
    return _methods.dispatch.filling.arange(start, stop, step, dtype, as_stream(stream))


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    *,
    stream: StreamLike = 0,
) -> Any:
    result = _methods.dispatch.filling.linspace(start, stop, num, endpoint, dtype, as_stream(stream))
    if not retstep:
        return result
    steps = num - bool(endpoint)
    return result, np.diff(np.linspace(start, stop, 2), axis=0)[0] / steps if steps > 0 else np.nan


def asarray(a: Any, dtype: Any = None, *, stream: StreamLike = 0) -> DeviceNDArray:
    """The array itself if it is on a device and has the type, and else a copy there."""
    device, dtype = place_of(stream)[0], None if dtype is None else as_dtype(dtype)
    if not isinstance(a, DeviceNDArray):
        borrowed = _foreign.view_of(a, device)
        if borrowed:
            a = DeviceNDArray._over(device, *borrowed, False)
        elif isinstance(a, np.ndarray) and is_followed(a):
            a = upload(np.asarray(a), device, as_stream(stream))
        else:
            return upload(as_numpy(a, dtype), device, as_stream(stream))
    array: DeviceNDArray = a if dtype is None else a.astype(dtype, copy=False)
    return array


def asnumpy(a: Any) -> NDArray:
    """A copy on the host of any library's device array. Anything else goes to np.asarray."""
    a = as_cuda_array(a) if is_cuda_array(a) and not isinstance(a, (RecordPart, np.ndarray)) else a
    return a.copy_to_host() if isinstance(a, (DeviceNDArray, RecordPart)) else np.asarray(a)


def sort_by_key(keys: Any, values: Any, axis: int = -1) -> tuple[DeviceNDArray, DeviceNDArray]:
    """New arrays of the keys in order, and of the values that go with them. Equal keys keep their order."""
    return _methods.dispatch.sorting.sort_by_key(keys, values, axis)


# ---- From other libraries ----


def from_cuda_array_interface(desc: dict[str, Any], owner: object = None, sync: bool = True) -> DeviceNDArray:
    """A view of the memory that the dictionary describes. It keeps `owner` alive."""
    device = get_current_device()
    return DeviceNDArray._over(device, *_foreign.view_of_interface(desc, owner, device, sync))


def as_cuda_array(obj: Any, sync: bool = True) -> DeviceNDArray:
    """A view of an array of CuPy, PyTorch or any other library that has __cuda_array_interface__."""
    obj = obj._as_array() if isinstance(obj, RecordPart) else obj
    if isinstance(obj, DeviceNDArray):
        return obj.bind(obj.stream)
    interface = getattr(obj, "__cuda_array_interface__", None)
    if interface is None:
        raise TypeError(f"{type(obj).__name__} does not have __cuda_array_interface__")
    return from_cuda_array_interface(interface, obj, sync)


def is_cuda_array(obj: object) -> bool:
    return isinstance(obj, (DeviceNDArray, RecordPart)) or hasattr(obj, "__cuda_array_interface__")


def from_dlpack(obj: Any) -> DeviceNDArray:
    """A view of a tensor on the current device, or a copy of one on the host."""
    if not hasattr(obj, "__dlpack__"):
        raise TypeError(f"{type(obj).__name__} does not have __dlpack__")
    device = get_current_device()
    borrowed = _foreign.view_of_tensor(obj, device)
    return DeviceNDArray._over(device, *borrowed) if borrowed else to_device(_foreign.on_host(obj))
