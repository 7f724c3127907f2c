"""Arrays on a device."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from . import _foreign, _native
from ._devices import Device, get_current_device
from ._elements import (
    CODES,
    Axes,
    DType,
    NDArray,
    as_dtype,
    as_shape,
    as_steps,
    element_of,
    is_packed,
    order_of,
    packed_steps,
    wrap_host,
)
from ._errors import ArgumentError
from ._foreign import DLPACK_CPU, DLPACK_CUDA, DLPACK_OPENCL, Loans
from ._holding import release_finished
from ._pinned import order_like, wrap_for_stream
from ._records import DeviceElement, DeviceRecord, RecordPart, as_host_value
from ._streams import LEGACY_STREAM, Stream, StreamLike, adopt, as_stream, order_queues, place_of, require_cuda

if TYPE_CHECKING:
    from ._native import Handle


class _NeedsCopy(ArgumentError, NotImplementedError):
    """Programs that were written for Numba catch the second class, and then copy."""


class DeviceNDArray:
    """Made by to_device or device_array. Subscripts and reshapes give views of the same memory."""

    __slots__ = ("__weakref__", "_device", "_handle", "_is_read_only", "_steps", "dtype", "shape", "stream")

    _device: Device
    _handle: Handle
    _is_read_only: bool
    _steps: Axes
    dtype: DType
    shape: Axes
    stream: StreamLike

    def __new__(cls, shape: Any, strides: Any, dtype: Any, stream: StreamLike = 0) -> DeviceNDArray:
        """As device_array, with the order of Numba's constructor."""
        return device_array(shape, dtype, strides, stream=stream)

    @staticmethod
    def _over(
        device: Device, handle: Handle, dtype: DType, stream: Stream | None, is_read_only: bool = False
    ) -> DeviceNDArray:
        array = object.__new__(DeviceNDArray)
        array._device, array._handle, array._is_read_only = device, handle, is_read_only
        array.dtype, array.stream = dtype, stream or 0
        _, array.shape, array._steps, _, _ = _native.array_describe(handle)
        return array

    # ---- Attributes ----

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def alloc_size(self) -> int:
        """The bytes from its first element to its last."""
        return self.size and self.itemsize + sum((n - 1) * abs(stride) for n, stride in zip(self.shape, self.strides))

    @property
    def strides(self) -> Axes:
        return tuple(step * self.itemsize for step in self._steps)

    @property
    def flags(self) -> dict[str, bool]:
        return {"C_CONTIGUOUS": self.is_c_contiguous(), "F_CONTIGUOUS": self.is_f_contiguous()}

    def is_c_contiguous(self) -> bool:
        return is_packed(self.shape, self._steps, "C")

    def is_f_contiguous(self) -> bool:
        return is_packed(self.shape, self._steps, "F")

    @property
    def device_ctypes_pointer(self) -> ctypes.c_void_p:
        require_cuda(self._device, "a pointer", AttributeError)
        return ctypes.c_void_p(sum(_native.array_describe(self._handle)[3:]) if self.size else 0)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        is_numbers = self.ndim == 1 and not self.dtype.names
        return iter(self.copy_to_host()) if is_numbers else (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"<DeviceNDArray of {self.dtype}, shape {self.shape}, on {self._device.krn_name}>"

    # ---- Views ----

    def _view(self, shape: Axes, steps: Axes | None, offset: int = 0) -> DeviceNDArray:
        handle = _native.array_view(self._handle, offset, shape, steps)
        return DeviceNDArray._over(self._device, handle, self.dtype, self.stream or None, self._is_read_only)

    def _retyped(self, dtype: DType, shape: Axes, strides: Axes, offset: int) -> DeviceNDArray:
        steps = as_steps(shape, strides, dtype)
        if steps is None:
            raise ValueError(f"the strides {strides} do not count whole elements of {dtype}")
        memory, start = _native.array_describe(self._handle)[3:]
        device, element = self._device, element_of(dtype)
        handle = _native.array_wrap(
            device._queue, memory, start + offset, element, shape, steps, self._is_read_only, self._handle
        )
        return DeviceNDArray._over(device, handle, dtype, self.stream or None, self._is_read_only)

    def _field(self, name: str) -> DeviceNDArray:
        if not self.dtype.fields or name not in self.dtype.fields:
            raise KeyError(f"{self.dtype} has no field '{name}'")
        field, offset = self.dtype.fields[name][:2]
        strides = self.strides + tuple(step * field.base.itemsize for step in packed_steps(field.shape))
        return self._retyped(field.base, self.shape + field.shape, strides, offset)

    def _subscript(self, key: Any) -> DeviceNDArray:
        if isinstance(key, str):
            return self._field(key)
        items = list(key) if isinstance(key, tuple) else [key]
        ellipses = [place for place, item in enumerate(items) if item is Ellipsis]
        spare = self.ndim - sum(item is not None for item in items) + len(ellipses)
        if spare < 0 or len(ellipses) > 1:
            raise IndexError(f"there are too many indices for an array of shape {self.shape}")
        place = ellipses[0] if ellipses else len(items)
        items[place : place + 1] = [slice(None)] * spare
        axes, offset, own = [], 0, zip(self.shape, self._steps)
        for item in items:
            extent, step = (1, 0) if item is None else next(own)
            if item is None or isinstance(item, slice):
                picked = range(extent)[item or slice(None)]
                axes.append((len(picked), step * picked.step if len(picked) > 1 else step))
                offset += step * picked.start
            elif isinstance(item, (bool, np.bool_)) or not isinstance(item, (int, np.integer)):
                raise IndexError(f"a device array takes integers, slices, None and ... as indices, not {item!r}")
            elif -extent <= item < extent:
                offset += step * (int(item) % extent)
            else:
                raise IndexError(f"the index {item} is out of bounds for an axis of {extent} elements")
        return self._view(tuple(extent for extent, _ in axes), tuple(step for _, step in axes), offset)

    def _reversed(self) -> DeviceNDArray:
        return self._view(self.shape[::-1], self._steps[::-1])

    def _copy(self) -> DeviceNDArray:
        copy = allocate(self._device, self.shape, self.dtype, "C", self.stream or None)
        copy._assign(self, self.stream or None)
        return copy

    def transpose(self, *axes: Any) -> DeviceNDArray:
        """A copy in C order, as in Numba, unless the axes stay as they are."""
        given = axes[0] if len(axes) == 1 else axes or None
        order = range(self.ndim)[::-1] if given is None else [axis + self.ndim * (axis < 0) for axis in as_shape(given)]
        if sorted(order) != list(range(self.ndim)):
            raise ValueError(f"{given} does not name each of the {self.ndim} axes once")
        view = self._view(tuple(self.shape[axis] for axis in order), tuple(self._steps[axis] for axis in order))
        return view if list(order) == sorted(order) else view._copy()

    @property
    def T(self) -> DeviceNDArray:
        return self.transpose()

    def reshape(self, *shape: Any, order: str = "C") -> DeviceNDArray:
        """Never copies: a shape that the strides cannot give is an error."""
        extents = as_shape(shape[0] if len(shape) == 1 else shape)
        try:
            if order == "F" or (order == "A" and order_of(self.shape, self._steps) == "F"):
                return self._reversed()._view(extents[::-1], None)._reversed()
            return self._view(extents, None)
        except ArgumentError as error:
            known = abs(math.prod(extents))
            if known == self.size or (known and extents.count(-1) == 1 and self.size % known == 0):
                raise _NeedsCopy(*error.args) from None
            raise

    def ravel(self, order: str = "C", stream: StreamLike = 0) -> DeviceNDArray:
        return self.reshape(-1 if self.size else 0, order=order)

    def squeeze(self, axis: Any = None, stream: StreamLike = 0) -> DeviceNDArray:
        ones = {place for place, extent in enumerate(self.shape) if extent == 1}
        dropped = ones if axis is None else {each + self.ndim * (each < 0) for each in as_shape(axis)}
        if not dropped <= ones:
            raise ValueError(f"axis {axis} of the shape {self.shape} does not have one element")
        return self._subscript(tuple(0 if place in dropped else slice(None) for place in range(self.ndim)))

    def view(self, dtype: Any) -> DeviceNDArray:
        """The same bytes as another type."""
        dtype, shape, strides = as_dtype(dtype), self.shape, self.strides
        if dtype.itemsize != self.itemsize:
            if not shape or (shape[-1] > 1 and self._steps[-1] != 1) or shape[-1] * self.itemsize % dtype.itemsize:
                raise ValueError(f"the last axis is not a contiguous run of whole {dtype} elements")
            shape, strides = (*shape[:-1], shape[-1] * self.itemsize // dtype.itemsize), (*strides[:-1], dtype.itemsize)
        return self._retyped(dtype, shape, strides, 0)

    def split(self, section: int, stream: StreamLike = 0) -> Iterator[DeviceNDArray]:
        if section < 1:
            raise ValueError(f"a section needs at least one element, not {section}")
        return (self._subscript(slice(start, start + section)) for start in range(0, len(self), section))

    def bind(self, stream: StreamLike = 0) -> DeviceNDArray:
        """The same array, whose copies go to this stream."""
        return DeviceNDArray._over(self._device, self._handle, self.dtype, as_stream(stream), self._is_read_only)

    # ---- Copies ----

    def _stream_for(self, given: StreamLike) -> Stream | None:
        return as_stream(given) or self.stream or None

    def _check_match(self, other: Any) -> None:
        if other.dtype != self.dtype:
            raise TypeError(f"the device array has elements of {self.dtype}, and the other of {other.dtype}")
        if [n for n in other.shape if n != 1] != [n for n in self.shape if n != 1]:
            raise ValueError(f"the device array has the shape {self.shape}, and the other {other.shape}")

    def _host_order(self) -> Any:
        return "F" if order_of(self.shape, self._steps) == "F" else "C"

    def copy_to_host(self, ary: NDArray | None = None, stream: StreamLike = 0) -> NDArray:
        """Waits, unless there is a stream and `ary` is pinned."""
        chosen, order = self._stream_for(stream), self._host_order()
        if ary is None:
            ary = np.empty(self.shape, self.dtype, order)
        elif not isinstance(ary, np.ndarray) or not ary.flags.writeable:
            raise TypeError("the array to copy into must be a NumPy array that can be written")
        self._check_match(ary)
        is_direct = ary.flags[order]
        host = ary.reshape(self.shape, order=order) if is_direct else np.empty(self.shape, self.dtype, order)
        queue = (chosen or self._device)._queue
        _native.assign(queue, wrap_for_stream(host) if chosen else wrap_host(host), self._handle)
        if not is_direct:
            ary[...] = host.reshape(ary.shape)
        release_finished()
        return ary

    def copy_to_device(self, ary: Any, stream: StreamLike = 0) -> None:
        """Copies a host or device array of the same type and shape into this one."""
        chosen = self._stream_for(stream)
        with Loans(self._device, chosen) as loans:
            source = as_device_or_host(ary, loans)
            self._check_match(source)
            if isinstance(source, DeviceNDArray):
                source = source.squeeze().reshape(self.shape) if source.shape != self.shape else source
            else:
                source = np.asarray(source.reshape(self.shape), order=self._host_order())
            self._assign(source, chosen)

    def _assign(self, source: Any, stream: Stream | None) -> None:
        if isinstance(source, np.ndarray):
            source = wrap_for_stream(source) if stream else wrap_host(source)
        _native.assign((stream or self._device)._queue, self._handle, source)

    def getitem(self, item: Any, stream: StreamLike = 0) -> Any:
        view = self._subscript(item)
        is_element = not view.shape and not any(each is Ellipsis for each in (item if type(item) is tuple else [item]))
        if is_element and view.dtype.names:
            return DeviceElement.of(view.bind(stream) if stream else view)
        return view.copy_to_host(stream=stream)[()] if is_element else view

    def setitem(self, key: Any, value: Any, stream: StreamLike = 0) -> None:
        """Converts and broadcasts, as NumPy does."""
        view, chosen = self._subscript(key), self._stream_for(stream)
        with Loans(self._device, chosen) as loans:
            source = as_device_or_host(value, loans, view.dtype)
            while source.ndim > view.ndim and source.shape[0] == 1:
                source = source.reshape(source.shape[1:])
            if isinstance(source, np.ndarray):
                # A number goes as an argument, unless one copy does it with no kernel at all.
                is_number = not source.ndim and source.dtype in CODES and view.size > 1
                source = source[()] if is_number else np.array(source, order=view._host_order())
            view._assign(source, chosen)

    __getitem__ = getitem
    __setitem__ = setitem

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        if copy is False:
            raise ValueError("a device array cannot become a NumPy array without a copy")
        return np.asarray(self.copy_to_host(), dtype)

    def __reduce__(self) -> Any:
        raise TypeError("a device array cannot be pickled: use copy_to_host() first")

    # ---- For other libraries ----

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        pointer, stream = self.device_ctypes_pointer.value or 0, self.stream.handle if self.stream else 0
        # To name no stream is to promise that the data is ready.
        if not stream:
            self._device.synchronize()
        elif self.stream:
            # The array may have been used on any queue, and the device's own comes after them all.
            order_queues(self._device._queue, self.stream._queue)
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (pointer, self._is_read_only),
            "strides": None if self.is_c_contiguous() else self.strides,
            "stream": stream or None,
        } | ({"descr": self.dtype.descr} if self.dtype.names else {})

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA if self._device._back_end == "cuda" else DLPACK_OPENCL, self._device.id

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        is_versioned, own = bool(max_version and max_version[0] >= 1), self.__dlpack_device__()
        if self.dtype not in CODES or (self._is_read_only and not is_versioned and not copy):
            raise BufferError(f"this version of DLPack cannot describe {self!r}")
        if dl_device and dl_device[0] == DLPACK_CPU and copy is not False:
            return _native.dlpack_give(wrap_host(self.copy_to_host()), is_versioned, True)
        if dl_device and tuple(dl_device) != own:
            raise BufferError(f"the array is on DLPack's device {own}, not on {dl_device}")
        array = self._copy() if copy else self
        # The device's own queue comes after all of krn's work. -1 asks for no order, and None is the legacy stream.
        if stream != -1 and own[0] == DLPACK_CUDA:
            order_queues(self._device._queue, adopt(self._device, stream or LEGACY_STREAM, None)._queue)
        elif stream != -1:
            self._device.synchronize()
        return _native.dlpack_give(array._handle, is_versioned, bool(copy))


_native.set_type_codes(
    {np.dtype(char).type: CODES[np.dtype(char)] for char in "?bhilqBHILQefdFD"} | {DeviceNDArray: 0, DeviceRecord: 0}
)


def allocate(device: Device, shape: Axes, dtype: DType, order: str, stream: Stream | None) -> DeviceNDArray:
    if order not in ("C", "F"):
        raise ValueError(f"the order is 'C' or 'F', not {order!r}")
    release_finished()
    handle = _native.array_new(device._queue, 0, element_of(dtype), shape)
    if order == "F":
        handle = _native.array_view(handle, 0, shape, packed_steps(shape, "F"))
    return DeviceNDArray._over(device, handle, dtype, stream)


def device_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C", stream: StreamLike = 0
) -> DeviceNDArray:
    """A new array on the current device, or on the stream's."""
    shape, dtype, chosen = as_shape(shape), as_dtype(dtype), as_stream(stream)
    device = place_of(chosen)[0]
    if not strides:
        return allocate(device, shape + dtype.shape, dtype.base, order, chosen)
    steps = as_steps(shape, as_shape(strides), dtype)
    if steps is None or len(steps) != len(shape):
        raise ValueError(f"the strides {strides} do not suit elements of {dtype} in the shape {shape}")
    count = 1 + sum(max(extent - 1, 0) * step for extent, step in zip(shape, steps))
    return allocate(device, (count,), dtype, "C", chosen)._view(shape, steps)


def device_array_like(ary: Any, stream: StreamLike = 0) -> DeviceNDArray:
    return device_array(order=order_like(ary), shape=ary.shape, dtype=ary.dtype, stream=stream)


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
    if to is None:
        if isinstance(obj, (DeviceNDArray, DeviceRecord)):
            return obj
        if isinstance(obj, np.void) and obj.dtype.names:
            return DeviceRecord(to_device(np.asarray(obj), stream, copy))
        device = place_of(stream)[0]
        if borrowed := _foreign.view_of(obj, device):
            return DeviceNDArray._over(device, *borrowed)
        obj = _as_numpy(obj, None)
        obj = obj if obj.dtype.isnative else obj.astype(obj.dtype.newbyteorder("="))
        to = device_array_like(obj, stream)
    elif not hasattr(to, "copy_to_device"):
        raise TypeError(f"'to' must be a device array, not a {type(to).__name__}")
    if copy:
        to.copy_to_device(obj, stream)
    return to


# ---- From other libraries ----


def _as_numpy(given: Any, dtype: DType | None) -> NDArray:
    first = given
    while type(first) in (list, tuple) and first:
        first = first[0]
    # A long list of numbers is not searched for records.
    may_hold_records = isinstance(first, (RecordPart, np.void)) or (dtype is not None and dtype.names)
    return np.asarray(as_host_value(given) if may_hold_records else _foreign.on_host(given), dtype)


def as_device_or_host(given: Any, loans: Loans, dtype: DType | None = None, is_returned: bool = False) -> Any:
    """A DeviceNDArray for any array that is on a device, else a NumPy array, of `dtype` if there is one."""
    if isinstance(given, DeviceNDArray):
        return given
    borrowed = loans.take(given, is_returned)
    return DeviceNDArray._over(loans.device, *borrowed) if borrowed else _as_numpy(given, dtype)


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
    return DeviceNDArray._over(device, *borrowed) if borrowed else to_device(np.from_dlpack(obj))
