"""One record of a device array, and an array that is a field of one. Both are views of the device's memory.

A field may be unaligned, or of a type that no kernel can use. So NumPy does the work: a read copies the record to the
host, and a store changes that copy, and sends back the bytes that differ.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ._elements import Axes, DType, NDArray, address_of
from ._holding import refuse_on_tape
from ._streams import StreamLike

if TYPE_CHECKING:
    from ._arrays import DeviceNDArray
    from ._native import Handle

# What a part has from the device array that covers it. Everything else comes from its value on the host.
_OF_ARRAYS = {
    *("__cuda_array_interface__", "alloc_size", "device_ctypes_pointer", "is_c_contiguous", "is_f_contiguous"),
    *("split", "stream"),
}
_OF_RECORD_ARRAYS = {"ravel", "reshape", "squeeze", "transpose"}

_ON_TAPE = 'subscript by the field first, as in bodies["mass"][2]'


def as_host_value(value: Any) -> Any:
    """NumPy takes its own records as elements, and no other object."""
    if type(value) in (list, tuple):
        return type(value)(map(as_host_value, value))
    return value._value() if isinstance(value, RecordPart) else value


def _bytes_of(whole: DeviceNDArray, stream: StreamLike) -> NDArray:
    return whole.copy_to_host(stream=stream).reshape(1).view(np.uint8)


class RecordPart:
    """Elements that lie `offset` bytes into `whole`, which is a device array of one record and no axes.

    `last_seen` is for the parts of a DeviceElement: the bytes of the whole, as they were last read or stored.
    """

    # In the place of np.void's, which cannot be set.
    dtype: DType = np.dtype("V")
    shape: Axes = ()
    strides: Axes = ()

    def __init__(
        self,
        whole: DeviceNDArray,
        dtype: DType | None = None,
        offset: int = 0,
        shape: Axes = (),
        strides: Axes = (),
        last_seen: NDArray | None = None,
    ) -> None:
        self._whole: DeviceNDArray
        self._offset: int
        self._last_seen: NDArray | None
        dtype = whole.dtype if dtype is None else dtype
        vars(self).update(_whole=whole, _offset=offset, _last_seen=last_seen, dtype=dtype, shape=shape, strides=strides)

    def _part(self, whole: DeviceNDArray, dtype: DType, offset: int, shape: Axes, strides: Axes) -> RecordPart:
        if not shape and self._last_seen is not None:
            return DeviceElement._over(whole, dtype, offset, self._last_seen)
        return (DeviceField if shape else DeviceRecord)(whole, dtype, offset, shape, strides, self._last_seen)

    def _see(self, data: NDArray) -> NDArray:
        if self._last_seen is not None:
            self._last_seen[...] = data
        return data

    def _within(self, data: NDArray) -> NDArray:
        return np.ndarray(self.shape, self.dtype, data, self._offset, self.strides)

    def _bytes(self, stream: StreamLike) -> NDArray:
        return self._see(_bytes_of(self._whole, stream))

    def _value(self) -> Any:
        """It cannot be written, since a store to it would be lost."""
        data = self._bytes(0)
        data.flags.writeable = False
        return self._within(data)[()]

    def _as_array(self) -> DeviceNDArray:
        """Raises ValueError for a field that is not aligned."""
        if self.dtype == self._whole.dtype and not self.shape:
            return self._whole
        return self._whole._retyped(self.dtype, self.shape, self.strides, self._offset)

    # ---- Subscripts ----

    def _select(self, host: NDArray, key: Any) -> NDArray:
        """An array even for one element, since only an array tells where it lies."""
        if isinstance(key, str) or (isinstance(key, list) and any(isinstance(each, str) for each in key)):
            return host[key]
        items = key if isinstance(key, tuple) else (key,)
        return host[items if any(each is Ellipsis for each in items) else (*items, ...)]

    def getitem(self, item: Any, stream: StreamLike = 0) -> Any:
        """A number or a string is a copy, and a record or an array is a view."""
        blank = np.empty(self._whole.itemsize, np.uint8)
        picked = self._select(self._within(blank), item)
        if (picked.shape or picked.dtype.names) and np.may_share_memory(picked, blank):
            if not picked.shape and self._last_seen is not None:
                self._bytes(stream)
            whole = self._whole.bind(stream) if stream else self._whole
            return self._part(whole, picked.dtype, address_of(picked) - address_of(blank), picked.shape, picked.strides)
        refuse_on_tape(picked.dtype, "this takes a record's field to the host", _ON_TAPE)
        return self._select(self._within(self._bytes(stream)), item)[()]

    def setitem(self, key: Any, value: Any, stream: StreamLike = 0) -> None:
        refuse_on_tape(self._whole.dtype, "this changes a record on the host", _ON_TAPE)
        before = self._bytes(stream)
        after = before.copy()
        self._store(self._within(after), key, as_host_value(value))
        changed = np.flatnonzero(before != after)
        if changed.size:
            run = after[changed[0] : changed[-1] + 1]
            self._whole._retyped(run.dtype, run.shape, run.strides, int(changed[0])).copy_to_device(run, stream)
            self._see(after)

    def _store(self, host: NDArray, key: Any, value: Any) -> None:
        host[key] = value

    __getitem__ = getitem
    __setitem__ = setitem

    # ---- Copies ----

    def copy_to_host(self, ary: Any = None, stream: StreamLike = 0) -> Any:
        host = self._within(self._bytes(stream))
        if ary is None:
            return host.copy()
        if not isinstance(ary, (np.ndarray, np.void)) or ary.dtype != self.dtype:
            raise TypeError(f"the place to copy into must be a NumPy array or record of {self.dtype}")
        if isinstance(ary, np.void):
            for name in self.dtype.names or ():
                ary[name] = host[name]
        else:
            ary[...] = host
        return ary

    def copy_to_device(self, ary: Any, stream: StreamLike = 0) -> None:
        source = np.asarray(as_host_value(ary))
        if source.dtype != self.dtype:
            raise TypeError(f"the device has elements of {self.dtype}, and the other side of {source.dtype}")
        self.setitem(..., source.reshape(self.shape), stream)

    def bind(self, stream: StreamLike = 0) -> Any:
        return self._part(self._whole.bind(stream), self.dtype, self._offset, self.shape, self.strides)

    # ---- As NumPy's own ----

    def __getattr__(self, name: str) -> Any:
        if name in _OF_ARRAYS or (name in _OF_RECORD_ARRAYS and not self.shape):
            return getattr(self._as_array(), name)
        if name in ("itemsize", "nbytes", "ndim", "size"):
            return getattr(self._within(np.empty(self._whole.itemsize, np.uint8)), name)
        if name.startswith("_") or not hasattr(np.ndarray if self.shape else np.void, name):
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        return getattr(self._value(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        if self.shape or name in vars(self) or name not in (self.dtype.names or ()):
            raise AttributeError(f"'{type(self).__name__}' object has no field '{name}'")
        self.setitem(name, value)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        if copy is False:
            raise ValueError("a part of a device array cannot become a NumPy array without a copy")
        refuse_on_tape(self.dtype, "this takes a record or its field to the host", _ON_TAPE)
        return np.asarray(self.copy_to_host(), dtype)

    def __reduce__(self) -> Any:
        return copy.copy, (self.copy_to_host()[()],)

    def __bytes__(self) -> bytes:
        return bytes(self._value().tobytes())

    def __buffer__(self, flags: int) -> memoryview:
        return memoryview(self._value())

    def __bool__(self) -> bool:
        return bool(self._value())

    def __format__(self, specification: str) -> str:
        return format(self._value(), specification)

    def __str__(self) -> str:
        return str(self._value())

    def __repr__(self) -> str:
        return repr(self._value())


class DeviceRecord(RecordPart):
    """One record on a device. Its fields go by name, by number and as attributes."""

    @property
    def _handle(self) -> Handle:
        """The extension reads it, as it does a device array's."""
        return self._as_array()._handle

    def _named(self, key: Any) -> Any:
        names = self.dtype.names or ()
        if not isinstance(key, (int, np.integer)):
            return key
        if not -len(names) <= key < len(names):
            raise IndexError(f"the index {key} is out of bounds for a record of {len(names)} fields")
        return names[key]

    def _select(self, host: NDArray, key: Any) -> NDArray:
        return super()._select(host, self._named(key))

    def _store(self, host: NDArray, key: Any, value: Any) -> None:
        host[self._named(key)] = value

    def __getattr__(self, name: str) -> Any:
        is_field = name != "dtype" and name in (self.dtype.names or ()) and not hasattr(np.void, name)
        return self[name] if is_field else super().__getattr__(name)

    def __len__(self) -> int:
        return len(self.dtype.names or ())

    def __iter__(self) -> Iterator[Any]:
        host = self._value()
        return (
            self[name] if self.dtype[name].shape or self.dtype[name].names else host[name] for name in host.dtype.names
        )

    def __eq__(self, other: object) -> Any:
        return self._value() == as_host_value(other)

    __hash__ = object.__hash__

    def __ne__(self, other: object) -> Any:
        return self._value() != as_host_value(other)


class DeviceElement(DeviceRecord, np.void):  # type: ignore[misc]
    """What a subscript gives of a device array of records.

    NumPy takes only an np.void as an element, as in `host[i] = d[j]`, and then reads its bytes without asking. So this
    is an np.void over the bytes that were last seen.
    """

    @classmethod
    def of(cls, whole: DeviceNDArray) -> DeviceElement:
        return cls._over(whole, whole.dtype, 0, _bytes_of(whole, 0))

    @classmethod
    def _over(cls, whole: DeviceNDArray, dtype: DType, offset: int, last_seen: NDArray) -> DeviceElement:
        # A scalar has the class that its dtype names, and so do the elements of any array that is made from it. Those
        # are on the host, so the dtype names NumPy's own subclass, and only this scalar's class is changed.
        holder = np.ndarray((), np.dtype((np.record, dtype)), last_seen, offset)
        holder.flags.writeable = False
        element: Any = holder[()]
        object.__setattr__(element, "__class__", cls)
        RecordPart.__init__(element, whole, dtype, offset, last_seen=last_seen)
        return cast(DeviceElement, element)

    def __getattribute__(self, name: str) -> Any:
        """np.void's own methods would use the bytes that were last seen."""
        return self.__getattr__(name) if name in _OF_VOID else super().__getattribute__(name)

    def __copy__(self) -> Any:
        return self.copy_to_host()[()]

    def __deepcopy__(self, memo: object) -> Any:
        return self.copy_to_host()[()]


_OF_VOID = {name for name in dir(np.void) if not name.startswith("_") and not hasattr(DeviceRecord, name)}


class DeviceField(RecordPart, NDArrayOperatorsMixin):
    """An array within a record on a device. Arithmetic on it runs on the host."""

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        is_numbers = len(self.shape) == 1 and not self.dtype.names
        return iter(self._value()) if is_numbers else (self[i] for i in range(len(self)))

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, *positional: Any, **named: Any) -> None:
        self[...] = np.sort(self._value(), *positional, **named)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "at":
            return NotImplemented
        refuse_on_tape(self.dtype, "this takes a record's field to the host", _ON_TAPE)
        outputs = options.get("out", ())
        copies = tuple(each.copy_to_host() if isinstance(each, RecordPart) else each for each in outputs)
        result = getattr(ufunc, method)(*as_host_value(inputs), **options | ({"out": copies} if outputs else {}))
        for output, host in zip(outputs, copies):
            if output is not host:
                output[...] = host
        return outputs[0] if len(outputs) == 1 else result
