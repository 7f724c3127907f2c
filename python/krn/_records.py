"""One record of a device array, and an array that is a field of one. Both are views of the device's memory.

A field may be unaligned, or of a type that no kernel can use. So NumPy does the work: a read copies the record to the
host, and a store changes that copy, and sends back the bytes that differ.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ._elements import Axes, DType, NDArray, address_of
from ._streams import StreamLike

if TYPE_CHECKING:
    from ._arrays import DeviceNDArray
    from ._native import Handle

# What a part has from the device array that covers it. Everything else comes from its value on the host.
_OF_ARRAYS = {
    *("__cuda_array_interface__", "alloc_size", "device_ctypes_pointer", "is_c_contiguous", "is_f_contiguous"),
    *("split", "stream"),
}


def as_host_value(value: Any) -> Any:
    """NumPy takes its own records as elements, and no other object."""
    if type(value) in (list, tuple):
        return type(value)(map(as_host_value, value))
    return value._value() if isinstance(value, RecordPart) else value


class RecordPart:
    """Elements that lie `offset` bytes into `whole`, which is a device array of one record and no axes."""

    __slots__ = ("__weakref__", "_offset", "_whole", "dtype", "shape", "strides")

    def __init__(
        self, whole: DeviceNDArray, dtype: DType | None = None, offset: int = 0, shape: Axes = (), strides: Axes = ()
    ) -> None:
        self._whole, self._offset = whole, offset
        self.dtype, self.shape, self.strides = whole.dtype if dtype is None else dtype, shape, strides

    def _within(self, data: NDArray) -> NDArray:
        return np.ndarray(self.shape, self.dtype, data, self._offset, self.strides)

    def _bytes(self, stream: StreamLike) -> NDArray:
        return self._whole.copy_to_host(stream=stream).reshape(1).view(np.uint8)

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
            kind = DeviceField if picked.shape else DeviceRecord
            whole = self._whole.bind(stream) if stream else self._whole
            return kind(whole, picked.dtype, address_of(picked) - address_of(blank), picked.shape, picked.strides)
        return self._select(self._within(self._bytes(stream)), item)[()]

    def setitem(self, key: Any, value: Any, stream: StreamLike = 0) -> None:
        before = self._bytes(stream)
        after = before.copy()
        self._store(self._within(after), key, as_host_value(value))
        changed = np.flatnonzero(before != after)
        if changed.size:
            run = after[changed[0] : changed[-1] + 1]
            self._whole._retyped(run.dtype, run.shape, run.strides, int(changed[0])).copy_to_device(run, stream)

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
        source = np.asarray(ary)
        if source.dtype != self.dtype:
            raise TypeError(f"the device has elements of {self.dtype}, and the other side of {source.dtype}")
        self.setitem(..., source.reshape(self.shape), stream)

    def bind(self, stream: StreamLike = 0) -> Any:
        return type(self)(self._whole.bind(stream), self.dtype, self._offset, self.shape, self.strides)

    # ---- As NumPy's own ----

    def __getattr__(self, name: str) -> Any:
        if name in _OF_ARRAYS:
            return getattr(self._as_array(), name)
        if name in ("itemsize", "nbytes", "ndim", "size"):
            return getattr(self._within(np.empty(self._whole.itemsize, np.uint8)), name)
        if name.startswith("_") or not hasattr(np.ndarray if self.shape else np.void, name):
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        return getattr(self._value(), name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        if copy is False:
            raise ValueError("a part of a device array cannot become a NumPy array without a copy")
        return np.asarray(self.copy_to_host(), dtype)

    def __reduce__(self) -> Any:
        return copy.copy, (self.copy_to_host()[()],)

    def __bool__(self) -> bool:
        return bool(self._value())

    def __format__(self, specification: str) -> str:
        return format(self._value(), specification)

    def __str__(self) -> str:
        return str(self._value())

    def __repr__(self) -> str:
        return repr(self._value())


class DeviceRecord(RecordPart):
    """What a subscript gives of a device array of records. Its fields go by name, by number and as attributes."""

    __slots__ = ()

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

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in RecordPart.__slots__ and name in (self.dtype.names or ()):
            self[name] = value
        else:
            super().__setattr__(name, value)

    def __len__(self) -> int:
        return len(self.dtype.names or ())

    def __iter__(self) -> Iterator[Any]:
        host = self._value()
        return (
            self[name] if self.dtype[name].shape or self.dtype[name].names else host[name] for name in host.dtype.names
        )

    def __eq__(self, other: object) -> Any:
        return self._value() == as_host_value(other)

    def __ne__(self, other: object) -> Any:
        return self._value() != as_host_value(other)


class DeviceField(RecordPart, NDArrayOperatorsMixin):
    """An array within a record on a device. Arithmetic on it runs on the host."""

    __slots__ = ()

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        is_numbers = len(self.shape) == 1 and not self.dtype.names
        return iter(self._value()) if is_numbers else (self[i] for i in range(len(self)))

    def fill(self, value: Any) -> None:
        self[...] = value

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "at":
            return NotImplemented
        outputs = options.get("out", ())
        copies = tuple(each.copy_to_host() if isinstance(each, RecordPart) else each for each in outputs)
        result = getattr(ufunc, method)(*as_host_value(inputs), **options | ({"out": copies} if outputs else {}))
        for output, host in zip(outputs, copies):
            if output is not host:
                output[...] = host
        return outputs[0] if len(outputs) == 1 else result
