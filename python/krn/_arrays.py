"""Arrays on a device."""

from __future__ import annotations

import ctypes
import math
import operator
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _foreign, _methods, _native
from ._devices import Device, get_current_device
from ._dtype_classes import CLASSES
from ._elements import (
    CLASS_CODES,
    CODES,
    Axes,
    DType,
    NDArray,
    as_dtype,
    as_shape,
    as_steps,
    dtype_of_code,
    element_of,
    is_bfloat16,
    is_packed,
    order_of,
    packed_steps,
    wrap_host,
)
from ._errors import ArgumentError, UnsupportedError
from ._foreign import DLPACK_CPU, DLPACK_CUDA, DLPACK_OPENCL, Loans
from ._holding import is_recording, is_taped, refuse_on_tape, release_finished
from ._lacking import Lacking
from ._pinned import wrap_for_copy
from ._records import DeviceElement, DeviceRecord, RecordPart, as_host_value
from ._streams import LEGACY_STREAM, Stream, StreamLike, adopt, as_stream, order_queues, queue_for, require_cuda

if TYPE_CHECKING:
    from ._native import Handle


class _NeedsCopy(ArgumentError, NotImplementedError):
    """Programs that were written for Numba catch the second class, and then copy."""


class _Flags(dict[str, bool]):
    """Numba's programs ask by subscript, and NumPy's and CuPy's by attribute."""

    c_contiguous = property(operator.itemgetter("C_CONTIGUOUS"))
    f_contiguous = property(operator.itemgetter("F_CONTIGUOUS"))


class _Memory(NamedTuple):
    """On CUDA the buffer is 0, and the offset an address."""

    device: str
    buffer: int
    offset: int
    size: int


class DeviceNDArray(_methods.NumPyMethods):
    """Made by to_device, by device_array or by an operation. Subscripts and reshapes give views of the same memory."""

    __slots__ = (
        *("__weakref__", "_device", "_handle", "_is_numbas", "_is_read_only", "_steps", "_truth"),
        *("_dtype", "_shape", "stream"),
    )

    _device: Device
    _handle: Handle
    _is_numbas: bool  # It came from one of Numba's functions, and keeps Numba's rules where they are not NumPy's.
    _is_read_only: bool
    _steps: Axes
    _truth: bool  # Only the result of == or != has it: see __bool__.
    _dtype: DType
    _shape: Axes
    stream: StreamLike

    def __new__(cls, shape: Any, strides: Any, dtype: Any, stream: StreamLike = 0) -> DeviceNDArray:
        """As device_array, with the order of Numba's constructor."""
        from ._creation import device_array

        return device_array(shape, dtype, strides, stream=stream)

    @staticmethod
    def _over(
        device: Device,
        handle: Handle,
        dtype: DType | None,
        stream: StreamLike,
        is_read_only: bool = False,
        is_numbas: bool = True,
    ) -> DeviceNDArray:
        """An array of numbers needs no dtype."""
        array = object.__new__(DeviceNDArray)
        array._device, array._handle, array._is_read_only = device, handle, is_read_only
        code, array._shape, array._steps = _native.array_describe(handle)
        array._dtype, array.stream = dtype_of_code(code) if dtype is None else dtype, stream or 0
        array._is_numbas = is_numbas
        return array

    def _alike(self, handle: Handle, dtype: DType, stream: StreamLike) -> DeviceNDArray:
        return DeviceNDArray._over(self._device, handle, dtype, stream, self._is_read_only, self._is_numbas)

    # ---- Attributes ----

    def _become(self, view: DeviceNDArray) -> None:
        self._handle, self._dtype, self._shape, self._steps = view._handle, view._dtype, view._shape, view._steps

    def _set_shape(self, shape: Any) -> None:
        self._become(self._reshaped(as_shape(shape), may_copy=False))

    def _set_dtype(self, dtype: Any) -> None:
        self._become(self.view(dtype))

    if TYPE_CHECKING:
        dtype: DType
        shape: Axes
    else:
        # They are read all the time, and attrgetter runs no Python code.
        dtype = property(operator.attrgetter("_dtype"), _set_dtype)
        shape = property(operator.attrgetter("_shape"), _set_shape)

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
    def flags(self) -> _Flags:
        return _Flags(C_CONTIGUOUS=self.is_c_contiguous(), F_CONTIGUOUS=self.is_f_contiguous())

    def is_c_contiguous(self) -> bool:
        return is_packed(self.shape, self._steps, "C")

    def is_f_contiguous(self) -> bool:
        return is_packed(self.shape, self._steps, "F")

    @property
    def device_ctypes_pointer(self) -> ctypes.c_void_p:
        require_cuda(self._device, "a pointer", AttributeError)
        return ctypes.c_void_p(sum(_native.array_address(self._handle)) if self.size else 0)

    @property
    def gpu_data(self) -> _Memory:
        """Equal for arrays that start at the same byte and span as many."""
        memory, offset = _native.array_address(self._handle)
        if self._device._back_end == "cuda":
            memory, offset = 0, memory + offset
        return _Memory(self._device.krn_name, memory, offset, self.alloc_size)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        is_numbers = self.ndim == 1 and not self.dtype.names and not is_taped(self.dtype)
        return iter(self.copy_to_host()) if is_numbers else (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        if self._is_numbas or is_recording(place_for((self,))[2]):
            return f"<DeviceNDArray of {self.dtype}, shape {self.shape}, on {self._device.krn_name}>"
        return repr(self.copy_to_host())

    def __str__(self) -> str:
        is_described = (self._is_numbas and self.shape) or is_recording(place_for((self,))[2])
        return repr(self) if is_described else str(self.copy_to_host()[()])

    def __bool__(self) -> bool:
        """Python's containers take the truth of ==, so where NumPy refuses that, it says whether the two are one."""
        if self.shape and self._is_numbas:
            return bool(self.shape[0])
        truth: bool | None = getattr(self, "_truth", None)
        if self.size != 1 and truth is None:
            raise ValueError(f"the truth of an array of {self.size} elements is ambiguous: use any() or all()")
        value = bool(self.copy_to_host() if self.size == 1 else truth)
        if truth not in (None, value):
            raise ValueError("the truth of comparing these arrays of one element is ambiguous: use all(), or 'is'")
        return value

    # ---- Views ----

    def _view(self, shape: Axes, steps: Axes | None, offset: int = 0) -> DeviceNDArray:
        handle = _native.array_view(self._handle, offset, shape, steps)
        return self._alike(handle, self.dtype, self.stream)

    def _permuted(self, order: Iterable[int]) -> DeviceNDArray:
        axes = list(order)
        return self._view(tuple(self.shape[axis] for axis in axes), tuple(self._steps[axis] for axis in axes))

    def _broadcast(self, shape: Axes) -> DeviceNDArray:
        if np.broadcast_shapes(self.shape, shape) != shape:
            raise ValueError(f"an array of the shape {self.shape} cannot be broadcast to {shape}")
        steps = tuple(step * (extent != 1) for extent, step in zip(self.shape, self._steps))
        return self if shape == self.shape else self._view(shape, (0,) * (len(shape) - self.ndim) + steps)

    def _retyped(self, dtype: DType, shape: Axes, strides: Axes, offset: int) -> DeviceNDArray:
        steps = as_steps(shape, strides, dtype)
        if steps is None:
            hint = "\n  hint: make the records' dtype with align=True" if self.dtype.names else ""
            raise ValueError(f"the strides {strides} do not count whole elements of {dtype}{hint}")
        memory, start = _native.array_address(self._handle)
        device, element = self._device, element_of(dtype)
        handle = _native.array_wrap(
            device._queue, memory, start + offset, element, shape, steps, self._is_read_only, self._handle
        )
        return self._alike(handle, dtype, self.stream)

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
            elif -extent <= item < extent:
                offset += step * (int(item) % extent)
            else:
                raise IndexError(f"the index {item} is out of bounds for an axis of {extent} elements")
        return self._view(tuple(extent for extent, _ in axes), tuple(step for _, step in axes), offset)

    def _reversed(self) -> DeviceNDArray:
        return self._view(self.shape[::-1], self._steps[::-1])

    def _by_strides(self) -> DeviceNDArray:
        """With the longest stride first, so that its C order is NumPy's order "K"."""
        return self._permuted(sorted(range(self.ndim), key=lambda axis: -abs(self._steps[axis])))

    def _copy(self, is_numbas: bool = False) -> DeviceNDArray:
        """In C order."""
        device, stream, queue = place_for((self,))
        return DeviceNDArray._over(
            device, _native.array_copy(queue, self._handle), self.dtype, stream, False, is_numbas
        )

    def transpose(self, *axes: Any) -> DeviceNDArray:
        """Of Numba's arrays it is a copy in C order, unless the axes stay as they are. Of others it is a view."""
        given = axes[0] if len(axes) == 1 else axes or None
        order = range(self.ndim)[::-1] if given is None else [axis + self.ndim * (axis < 0) for axis in as_shape(given)]
        if sorted(order) != list(range(self.ndim)):
            raise ValueError(f"{given} does not name each of the {self.ndim} axes once")
        view = self._permuted(order)
        return view._copy(True) if self._is_numbas and list(order) != sorted(order) else view

    @property
    def T(self) -> DeviceNDArray:
        return self.transpose()

    def _reshaped(self, shape: Axes, order: str = "C", may_copy: bool = True) -> DeviceNDArray:
        if order == "F" or (order == "A" and order_of(self.shape, self._steps) == "F"):
            return self._reversed()._reshaped(shape[::-1], "C", may_copy)._reversed()
        try:
            return self._view(shape, None)
        except ArgumentError as error:
            known = abs(math.prod(shape))
            if known != self.size and not (known and shape.count(-1) == 1 and self.size % known == 0):
                raise
            if not may_copy:
                raise _NeedsCopy(*error.args) from None
        return self._copy()._view(shape, None)

    def reshape(self, *shape: Any, order: str = "C") -> DeviceNDArray:
        """Of Numba's arrays it never copies: a shape that the strides cannot give is an error."""
        return self._reshaped(as_shape(shape[0] if len(shape) == 1 else shape), order, not self._is_numbas)

    def ravel(self, order: str = "C", stream: StreamLike = 0) -> DeviceNDArray:
        array = self._by_strides() if order == "K" and not self._is_numbas else self
        return array.reshape(-1 if self.size else 0, order=order)

    def squeeze(self, axis: Any = None, stream: StreamLike = 0) -> DeviceNDArray:
        ones = {place for place, extent in enumerate(self.shape) if extent == 1}
        dropped = ones if axis is None else {each + self.ndim * (each < 0) for each in as_shape(axis)}
        if not dropped <= ones:
            raise ValueError(f"axis {axis} of the shape {self.shape} does not have one element")
        return self._subscript(tuple(0 if place in dropped else slice(None) for place in range(self.ndim)))

    def view(self, dtype: Any = None) -> DeviceNDArray:
        """The same bytes as another type."""
        if dtype is None:
            return self.bind(self.stream)
        dtype, shape, strides = as_dtype(dtype), self.shape, self.strides
        # A complex type has the letter of its parts, in upper case.
        if (
            is_taped(self.dtype)
            and not (self.dtype.names or dtype.names)
            and dtype.char.lower() != self.dtype.char.lower()
        ):
            raise UnsupportedError(f"a tape cannot follow {self.dtype} through a view of its bits as {dtype}")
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
        """The same array, whose copies and operations go to this stream."""
        return self._alike(self._handle, self.dtype, as_stream(stream))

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
        if isinstance(ary, DeviceNDArray) and not ary._is_numbas:
            # Programs make the place for a copy with np.empty_like, which gives a device array.
            ary.copy_to_device(self, chosen or Stream(self._device, self._device._queue))
            return ary
        if ary is None:
            ary = np.empty(self.shape, self.dtype, order)
        elif not isinstance(ary, np.ndarray) or not ary.flags.writeable:
            raise TypeError("the array to copy into must be a NumPy array that can be written")
        self._check_match(ary)
        is_direct = ary.flags[order]
        host = ary.reshape(self.shape, order=order) if is_direct else np.empty(self.shape, self.dtype, order)
        queue = queue_for(self._device, chosen)
        _native.assign(queue, wrap_for_copy(host, queue, chosen), self._handle)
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
        queue = queue_for(self._device, stream)
        _native.assign(
            queue, self._handle, wrap_for_copy(source, queue, stream) if isinstance(source, np.ndarray) else source
        )

    def getitem(self, item: Any, stream: StreamLike = 0) -> Any:
        if not _is_basic(item):
            return _methods.dispatch.read(self.bind(stream) if stream else self, item)
        view = self._subscript(item)
        is_element = not view.shape and not any(each is Ellipsis for each in (item if type(item) is tuple else [item]))
        if is_element and view.dtype.names:
            return DeviceElement.of(view.bind(stream) if stream else view)
        if not is_element:
            return view
        # A graph cannot wait for the number, nor a tape follow it. A copy too keeps its value when the array changes.
        view = view.bind(stream) if stream else view
        return view._copy() if is_taped(view.dtype) or is_recording(place_for((view,))[2]) else view.copy_to_host()[()]

    def setitem(self, key: Any, value: Any, stream: StreamLike = 0) -> None:
        """Converts and broadcasts, as NumPy does."""
        if not _is_basic(key):
            _methods.dispatch.store(self.bind(stream) if stream else self, key, value)
            return
        view = self._subscript(key)
        # An array that is bound to no stream is ready for any, but one on another stream needs the device's queue.
        is_bound = type(value) is DeviceNDArray and value.stream
        chosen = as_stream(stream) or (place_for((self, value))[1] if is_bound else self.stream) or None
        with Loans(self._device, chosen) as loans:
            source = as_device_or_host(value, loans, view.dtype)
            while source.ndim > view.ndim and source.shape[0] == 1:
                source = source.reshape(source.shape[1:])
            if isinstance(source, np.ndarray):
                is_recorded = is_recording(loans._queue)
                # A number goes as an argument, unless one copy does it with no kernel at all.
                is_number = not source.ndim and source.dtype in CODES and (view.size > 1 or is_recorded)
                # The program may change the value at once, so it is copied. A graph reads it afresh at each start.
                prepare = np.asarray if is_recorded else np.array
                source = source[()] if is_number else prepare(source, order=view._host_order())
            elif _needs_astype(source.dtype, view.dtype):
                source = source.bind(chosen).astype(view.dtype)
            view._assign(source, chosen)

    __getitem__ = getitem
    __setitem__ = setitem

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        if copy is False:
            raise ValueError("a device array cannot become a NumPy array without a copy")
        refuse_on_tape(
            self.dtype, "this takes a device array to the host", "keep it there, and join several with np.stack"
        )
        return np.asarray(self.copy_to_host(), dtype)

    def __reduce__(self) -> Any:
        """It comes back on the current device, bound to no stream."""
        from ._creation import asarray, to_device

        return to_device if self._is_numbas else asarray, (self.copy_to_host(),)

    def __copy__(self) -> DeviceNDArray:
        copy: DeviceNDArray = self.copy("K")
        copy._is_numbas = self._is_numbas
        return copy

    def __deepcopy__(self, memo: object) -> DeviceNDArray:
        return self.__copy__()

    # ---- For other libraries ----

    get_ipc_handle = Lacking()

    @property
    def _numba_type_(self) -> Any:
        """Numba's own typeof reads this, and programs build signatures with it."""
        from ._arguments import typeof
        from ._descriptions import as_numbas

        return as_numbas(typeof(self))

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
        is_numbers = self.dtype in CODES or is_bfloat16(self.dtype)
        if not is_numbers or (self._is_read_only and not is_versioned and not copy):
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


CLASS_CODES.update({DeviceNDArray: 0, DeviceRecord: 0})
_native.set_type_codes(CLASS_CODES, CLASSES)


def _needs_astype(source: DType, target: DType) -> bool:
    """Whether a kernel's store would not convert as NumPy does."""
    if source.kind in "mMSU" or target.kind in "mMSU":
        return source != target
    return source.kind == "c" and target.kind in "biuf"


def _is_basic(key: Any) -> bool:
    """Whether a subscript has neither masks nor index arrays."""
    for item in key if isinstance(key, tuple) else (key,):
        if type(item) is bool or not (item is None or item is Ellipsis or isinstance(item, (int, slice, np.integer))):
            return isinstance(key, str)
    return True


def place_for(operands: Iterable[Any]) -> tuple[Device, StreamLike, Handle]:
    """Where an operation on these values runs: the device, the stream that its result is bound to, and the queue.

    That is the arrays' stream if all have the same. Else it is the device's own queue, which is ordered with them all.
    """
    first: DeviceNDArray | None = None
    stream: StreamLike = 0
    for each in operands:
        if type(each) is DeviceNDArray:
            if first is None:
                first, stream = each, each.stream
            elif each.stream is not stream:
                stream = 0
    device = get_current_device() if first is None else first._device
    return device, stream, queue_for(device, stream)


def allocate(device: Device, shape: Axes, dtype: DType, order: str, stream: Stream | None) -> DeviceNDArray:
    if order not in ("C", "F"):
        raise ValueError(f"the order is 'C' or 'F', not {order!r}")
    release_finished()
    handle = _native.array_new(queue_for(device, stream), 0, element_of(dtype), shape)
    if order == "F":
        handle = _native.array_view(handle, 0, shape, packed_steps(shape, "F"))
    return DeviceNDArray._over(device, handle, dtype, stream)


def is_followed(host: NDArray) -> bool:
    """Whether it may be a source of the tape that is recording. A kernel then copies it, from where it lies."""
    return is_taped(host.dtype) and host.dtype in CODES and as_steps(host.shape, host.strides, host.dtype) is not None


def copy_from_host(host: NDArray, device: Device, stream: StreamLike, is_numbas: bool = False) -> DeviceNDArray:
    """A new array in C order."""
    queue = queue_for(device, stream)
    if is_followed(host):
        handle = _native.operate(queue, None, "lambda x: x.dtype.type(x)", (wrap_host(host),), None)
    else:
        handle = _native.array_copy(queue, wrap_for_copy(host, queue, stream))
    return DeviceNDArray._over(device, handle, host.dtype, stream, False, is_numbas)


def as_numpy(given: Any, dtype: DType | None) -> NDArray:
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
    # A graph would keep the value of an array with no axes, or of a converted copy, where it should read the array at
    # each start. So the array's own copy is recorded, or refused.
    is_read_here = isinstance(given, np.ndarray) and (not given.ndim or (dtype is not None and dtype != given.dtype))
    if is_read_here and not is_returned and given.dtype in CODES and is_recording(loans._queue):
        return copy_from_host(given, loans.device, loans.stream)
    if type(given) is np.ndarray and not is_returned and is_followed(given):
        return copy_from_host(given, loans.device, loans.stream)
    borrowed = loans.take(given, is_returned)
    return DeviceNDArray._over(loans.device, *borrowed) if borrowed else as_numpy(given, dtype)
