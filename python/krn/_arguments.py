"""Any Python value as a kernel's argument. The extension itself reads numbers and device arrays."""

from __future__ import annotations

import contextlib
import enum
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import _foreign, _native, _values, types
from ._arrays import DeviceNDArray
from ._by_value import Struct
from ._creation import to_device
from ._devices import Device, get_current_device
from ._elements import (
    BFLOAT16,
    CODES,
    MOST_AXES,
    NUMBERS,
    Axes,
    DType,
    NDArray,
    address_of,
    as_steps,
    element_of,
    order_of,
    wrap_host,
)
from ._errors import ArgumentError, Error
from ._function import as_function
from ._holding import refuse_on_tape
from ._records import RecordPart
from ._streams import Stream
from ._structs import fields_of, further_fields_of


class Expression(NamedTuple):
    """An argument for a kernel of krn.load: Python text that is evaluated in the kernel's file, and compiled in."""

    text: str


class InOut:
    """A host array that is copied back if the kernel writes to it, as any is."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Out(InOut):
    """The same, since the elements that the kernel leaves alone keep their values."""


class In(InOut):
    """A host array that is never copied back."""


def wrap_arg(value: Any, default: type[InOut] = InOut) -> InOut:
    return value if isinstance(value, InOut) else default(value)


class _Element:
    """The bytes of one record of an array. NumPy's own views of it are copies, or cannot be written."""

    def __init__(self, record: np.void) -> None:
        self.record = record
        data = address_of(np.frombuffer(record, np.uint8)), not record.flags.writeable
        self.__array_interface__ = {"version": 3, "typestr": "|u1", "shape": (record.itemsize,), "data": data}


_PYTHON_NUMBERS = {bool: types.boolean, float: types.float64, complex: types.complex128}
_SMALL_ARRAY = 256
_NUMBERS = {dtype: types.Number(dtype.name) for dtype in CODES}


def _array_type(dtype: DType, shape: Axes, steps: Axes) -> types.Type:
    element = _NUMBERS.get(dtype) or types.from_dtype(dtype)
    if not dtype.isnative:
        raise TypeError(f"a kernel cannot use elements of {dtype}")
    is_one_record = isinstance(element, types.Record) and not shape
    return element if is_one_record else types.Array(element, len(shape), order_of(shape, steps))


def _borrowed_type(borrowed: _foreign.Borrowed) -> types.Type:
    code, shape, steps = _native.array_describe(borrowed.handle)
    if code == BFLOAT16:
        return types.Array(types.bfloat16, len(shape), order_of(shape, steps))
    return _array_type(NUMBERS[code - 1] if borrowed.dtype is None else borrowed.dtype, shape, steps)


class Arguments:
    """`values` are what the library takes: one for each number, array or constant, with tuples laid flat."""

    def __init__(self, device: Device, stream: Stream | None) -> None:
        self.device, self.stream = device, stream
        self.values: list[object] = []
        self.starts: list[int] = []  # where the values of each argument begin
        self.loans = _foreign.Loans(device, stream)
        self.afterwards: list[Callable[[], object]] = []
        self._copies: dict[int, NDArray] = {}  # so that an array that is passed twice is still one array

    def add(self, value: Any, name: str, kernel: str) -> types.Type:
        self.starts.append(len(self.values))
        try:
            return self._add(value)
        except (TypeError, ValueError, OverflowError, BufferError, RuntimeError) as error:
            kind = type(error) if isinstance(error, Error) else ArgumentError
            raise kind(f"argument '{name}' of '{kernel}': {error}") from None

    def _keep(self, value: object, kind: types.Type) -> types.Type:
        self.values.append(value)
        return kind

    def _add(self, value: Any) -> types.Type:
        if isinstance(value, DeviceNDArray):
            return self._keep(value._handle, _array_type(value.dtype, value.shape, value._steps))
        if isinstance(value, np.ndarray):
            return self._host(value)
        if isinstance(value, RecordPart):
            return self._part(value)
        if isinstance(value, np.void):
            return self._host(np.asarray(_Element(value)).view(value.dtype).reshape(()))
        if isinstance(value, enum.Enum):
            return self._add(value.value)
        if isinstance(value, np.generic) and not isinstance(value, str):
            return self._scalar(value)
        if isinstance(value, Struct):
            return self._keep(value.for_library(), value.kind)
        if isinstance(value, types._Vector):
            return self._keep((element_of(value._kind.dtype.base)[0], value._bytes, len(value)), value._kind)
        for kind, named in _PYTHON_NUMBERS.items():
            if isinstance(value, kind):
                return self._keep(kind(value), named)
        if isinstance(value, int):
            if not -(2**63) <= value < 2**64:
                raise OverflowError("the integer does not fit in 64 bits")
            return self._keep(operator.index(int(value)), types.int64 if value < 2**63 else types.uint64)
        if isinstance(value, InOut):
            is_copied = isinstance(value, In) and isinstance(value.value, (np.ndarray, np.void))
            return self._add(to_device(value.value, self.stream) if is_copied else value.value)
        return self._other(value)

    def _scalar(self, value: np.generic) -> types.Type:
        kind = types.from_dtype(value.dtype)
        is_number = element_of(value.dtype)[1] is None
        return self._keep(value.dtype.type(value) if is_number else Struct(np.asarray(value)).for_library(), kind)

    def _other(self, value: Any) -> types.Type:
        if borrowed := self.loans.take(value) or _foreign.host_bfloat16(value):
            return self._keep(borrowed.handle, _borrowed_type(borrowed))
        if (host := _foreign.on_host(value)) is not value:
            return self._host(host)
        is_constant = value is None or isinstance(value, (str, Expression))
        if is_constant or _values.as_type(value) or _values.as_library(value) or as_function(value):
            return self._keep(None, types._Constant(value))
        fields = fields_of(type(value))
        if isinstance(value, tuple) or (fields and all(hasattr(value, field) for field in fields)):
            further = further_fields_of(type(value))  # type: ignore[arg-type]
            fields += tuple(field for field in further if self._is_cheap(getattr(value, field, None)))
            items = value if isinstance(value, tuple) else [getattr(value, field) for field in fields]
            return types.Tuple([self._add(item) for item in items], type(value) if fields else tuple, fields)
        advice = ": make it an array or a tuple" if isinstance(value, (list, range)) else ""
        raise TypeError(f"a kernel cannot take a {type(value).__name__}{advice}")

    def _is_cheap(self, value: object) -> bool:
        """A field with no annotation may be meant for the host alone, so it must not fail, compile or copy much."""
        if isinstance(value, DeviceNDArray):
            return value._device is self.device and value.dtype in CODES
        if type(value) is np.ndarray or isinstance(value, np.generic):
            return value.dtype in CODES and value.size <= _SMALL_ARRAY and value.ndim <= MOST_AXES
        if isinstance(value, int):
            return -(2**63) <= value < 2**64
        return isinstance(value, (float, complex, types._Vector))

    def _part(self, part: RecordPart) -> types.Type:
        with contextlib.suppress(ValueError):
            kind = self._add(part._as_array())
            if part._last_seen is not None:
                self.afterwards.append(lambda: part._bytes(self.stream))
            return kind
        # A field that is not aligned goes by way of the host.
        refuse_on_tape(part.dtype, "a field that is not aligned goes by way of the host", "give the dtype align=True")
        host = part.copy_to_host(stream=self.stream)
        before = host.tobytes()
        self.afterwards.append(lambda: None if host.tobytes() == before else part.copy_to_device(host, self.stream))
        return self._host(host)

    def _host(self, host: NDArray) -> types.Type:
        if isinstance(host, np.ma.MaskedArray):
            raise TypeError("a kernel cannot take a masked array")
        types.from_dtype(host.dtype)
        steps = as_steps(host.shape, host.strides, host.dtype)
        if steps is not None and host.dtype.isnative:
            return self._keep(wrap_host(host), _array_type(host.dtype, host.shape, steps))
        refuse_on_tape(host.dtype, "this array is converted on the host", "make it aligned, in the native byte order")
        if id(host) in self._copies:
            return self._host(self._copies[id(host)])
        copy = self._copies[id(host)] = host.astype(host.dtype.newbyteorder("="), "C")
        copy.flags.writeable = host.flags.writeable
        before = copy.tobytes()

        def copy_back() -> None:
            if copy.tobytes() != before:
                host[...] = copy

        self.afterwards.append(copy_back)
        return self._host(copy)


def typeof(value: Any) -> types.Type:
    """The type that a kernel would see."""
    kind = Arguments(get_current_device(), None)._add(value)
    return types.none if value is None else kind
