"""Calls a device function from the host, as a checked kernel of one thread, so that it computes what kernels get.

The kernel passes the function's result to one that is overloaded. That one's body stores the result in a buffer:

    def deliver(buffer, result):                  for a result of (float32, int64)
        buffer[0:8].view(int64)[0] = 2            the number of this form among those of the function
        buffer[16:20].view(float32)[0] = result[0]
        buffer[32:40].view(int64)[0] = result[1]
"""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from . import types
from ._arrays import DeviceNDArray
from ._choosing import Call, Choice, Refused
from ._creation import as_cuda_array
from ._elements import NDArray, address_of, as_steps, wrap_host
from ._entry import Entry, Marking, make_call
from ._errors import UnsupportedError
from ._function import Function
from ._holding import refuse_on_tape
from ._intrinsics import Intrinsic
from ._kernel import Kernel, Types
from ._overloads import Overloaded
from ._records import RecordPart
from ._values import is_on_device

_ALIGNMENT = 16
_MOST_ARRAY_BYTES = 512 << 10  # as much as a thread of CUDA's can have

# Makes a result of the buffer, and of the kernel's arguments laid flat.
Reader: TypeAlias = Callable[[NDArray, Sequence[object]], Any]


class _Bytes:
    """Some of an array's memory, which NumPy can take as an array of any type."""

    def __init__(self, owner: NDArray, offset: int, size: int, shape: Any, strides: Any) -> None:
        self.owner, data = owner, (address_of(owner) + offset, not owner.flags.writeable)
        self.__array_interface__ = {
            "version": 3,
            "typestr": f"|V{size}",
            "shape": shape,
            "strides": strides,
            "data": data,
        }


def _view_of(argument: Any, dtype: np.dtype[Any], offset: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    """The argument itself, if the view is all of it."""
    is_plain = isinstance(argument, (np.ndarray, DeviceNDArray))
    if is_plain and (argument.dtype, 0, argument.shape, argument.strides) == (dtype, offset, shape, strides):
        return argument
    if is_on_device(argument):
        array = (
            argument._as_array()
            if isinstance(argument, RecordPart)
            else argument
            if is_plain
            else as_cuda_array(argument)
        )
        return array._retyped(dtype, shape, strides, offset)
    host = np.asarray(argument)
    if host.dtype.hasobject or not host.dtype.isnative or as_steps(host.shape, host.strides, host.dtype) is None:
        raise UnsupportedError("the function has returned a view of an argument of which it was given only a copy")
    return np.asarray(_Bytes(host, offset, dtype.itemsize, shape, strides)).view(dtype)


class _Form:
    """How results of one type lie in the buffer: the body that stores one, and the reader."""

    def __init__(self, number: int, kind: types.Type) -> None:
        self.size, self.has_string = 0, False
        self._lines: list[str] = []
        self._names: dict[str, Any] = {"place": Intrinsic("krn._place")}
        self._add(types.int64, str(number), "    ")
        self.read = self._add(kind, "result", "    ")
        exec(compile("\n".join(["def deliver(buffer, result):", *self._lines]), "<result>", "exec"), self._names)
        self.body = Function(self._names["deliver"])

    def _reserve(self, kind: Any, count: int) -> tuple[int, str]:
        """Where so many elements start, and an expression for them."""
        start, name, size = self.size, f"type{len(self._names)}", kind.dtype.itemsize * count
        self._names[name] = kind
        self.size += -(-size // _ALIGNMENT) * _ALIGNMENT
        return start, f"buffer[{start}:{start + size}].view({name})"

    def _add(self, kind: Any, value: str, indent: str) -> Reader:
        if isinstance(kind, types.StringLiteral):
            self.has_string = True
            return lambda *_: kind.literal_value
        if isinstance(kind, (types.NoneType, types.NumberClass)):
            return lambda *_: getattr(kind, "instance_type", None)
        if isinstance(kind, types.Optional):
            is_none = self._add(types.boolean, f"{value} is None", indent)
            self._lines += [f"{indent}if {value} is not None:", f"{indent}    pass"]
            inner = self._add(kind.type, value, f"{indent}    ")
            return lambda *given: None if is_none(*given) else inner(*given)
        if isinstance(kind, types.Tuple):
            return self._add_tuple(kind, value, indent)
        if isinstance(kind, types.Array):
            return self._add_array(kind, value, indent) if kind.ndim else self._add(kind.dtype, f"{value}[()]", indent)
        if isinstance(kind, types.Opaque):
            raise Refused(f"returns {kind.name}, which cannot come back to the host")
        return self._add_element(_stored_type(kind), value, indent)

    def _add_element(self, kind: Any, value: str, indent: str) -> Reader:
        start, elements = self._reserve(kind, 1)
        self._lines.append(f"{indent}{elements}[0] = {value}")
        dtype, is_pythons = kind.dtype, kind in (types.boolean, types.int64, types.float64, types.complex128)

        def read(buffer: NDArray, arguments: object) -> Any:
            element = np.frombuffer(buffer, dtype, 1, start).copy()[0]
            return element.item() if is_pythons else kind(element) if dtype.shape else element

        return read

    def _add_tuple(self, kind: types.Tuple, value: str, indent: str) -> Reader:
        if issubclass(kind._class, tuple):
            items = [self._add(each, f"{value}[{index}]", indent) for index, each in enumerate(kind.types)]
            return lambda *given: tuple.__new__(kind._class, [item(*given) for item in items])
        held = ((name, each) for name, each in zip(kind._fields, kind.types) if not isinstance(each, types.Opaque))
        fields = {name: self._add(each, f"{value}.{name}", indent) for name, each in held}

        def read(buffer: NDArray, arguments: Sequence[object]) -> object:
            made: object = object.__new__(kind._class)
            for name, field in fields.items():
                object.__setattr__(made, name, field(buffer, arguments))
            return made

        return read

    def _add_array(self, kind: types.Array, value: str, indent: str) -> Reader:
        """A view of an argument comes back as its place there, and any other array as its elements."""
        element, axes = _stored_type(kind.dtype), types.UniTuple(types.int64, kind.ndim)
        place = self._add(types.UniTuple(types.int64, 2), f"place({value})", indent)
        shape = self._add(axes, f"{value}.shape", indent)
        self._lines.append(f"{indent}if place({value})[0]:")
        strides = self._add(axes, f"{value}.strides", f"{indent}    ")
        room, indices = _MOST_ARRAY_BYTES // element.dtype.itemsize, [f"i{axis}" for axis in range(kind.ndim)]
        start, elements = self._reserve(element, room)
        lines = [
            f"elif {value}.size > {room}:",
            f"    raise ValueError('only an array of up to {room} elements can come back to the host')",
            "else:",
            "    count = 0",
            *(f"{'    ' * (axis + 1)}for {i} in range({value}.shape[{axis}]):" for axis, i in enumerate(indices)),
            f"{'    ' * (kind.ndim + 1)}{elements}[count] = {value}[{', '.join(indices)}]; count += 1",
        ]
        self._lines += [indent + line for line in lines]

        def read(buffer: NDArray, arguments: Sequence[object]) -> Any:
            (argument, offset), extents, dtype = place(buffer, ()), shape(buffer, ()), element.dtype
            if not argument:
                return np.frombuffer(buffer, dtype, math.prod(extents), start).reshape(extents + dtype.shape).copy()
            # To NumPy the components of a vector are a last axis.
            steps = strides(buffer, ()) + (dtype.base.itemsize,) * len(dtype.shape)
            return _view_of(arguments[argument], dtype.base, offset, extents + dtype.shape, steps)

        return read


def _stored_type(kind: Any) -> Any:
    return types.Number(kind.name) if isinstance(kind, (types.Number, types.Boolean)) else kind


class _Delivery(Overloaded):
    def __init__(self, label: str) -> None:
        super().__init__(self, label)
        self.forms: list[_Form] = []
        self._lock = threading.Lock()

    def choose(self, exact: Call, general: Call) -> Choice:
        with self._lock:
            form = _Form(len(self.forms), exact.kinds[1])
            self.forms.append(form)
        return Choice(form.body, form.has_string)


def _leaves(values: Sequence[Any], kinds: Sequence[types.Type]) -> Iterator[object]:
    for value, kind in zip(values, kinds):
        if isinstance(kind, types.Tuple):
            items = value if isinstance(value, tuple) else [getattr(value, field) for field in kind._fields]
            yield from _leaves(items, kind.types)
        else:
            yield value


class HostCall(Kernel):
    def __init__(self, function: Function, marking: Marking) -> None:
        super().__init__()
        # A test calls it with few threads and many shapes, so one plain variant serves best.
        settings = marking.settings | {"checked": "1", "optimize": "0", "tune": "0"}
        settings.pop("schedule", None)
        self._function, self._marking = function, marking._replace(settings=settings)
        self.__name__, self._parameters, self._waits = function.name, function.parameters, True
        self._delivery, self._latest = _Delivery(function.name), threading.local()

    def _make_entry(self, kinds: Types, names: tuple[str, ...]) -> Entry:
        return make_call(self._function, self._marking, kinds, names, self._delivery)

    @contextlib.contextmanager
    def _prepared(self, stream: Any, positional: Sequence[object], named: dict[str, object]) -> Iterator[Any]:
        with super()._prepared(stream, positional, named) as (entry, arguments, values, names):
            buffer = np.zeros(max((form.size for form in self._delivery.forms), default=0), np.uint8)
            yield entry, arguments, (*values, wrap_host(buffer)), names
        flat = [*entry.captured.values(), *_leaves([*positional, *named.values()], entry.kinds), buffer]
        self._latest.outcome = buffer, flat

    def call(self, positional: Sequence[Any], named: dict[str, Any]) -> Any:
        # Tests that were written for Numba's simulator, which runs plain Python, give lists for arrays.
        lists = {id(each): (each, np.array(each)) for each in (*positional, *named.values()) if type(each) is list}
        # A list would hold a fraction that an array of its integers drops.
        for _, array in lists.values():
            array.flags.writeable = array.dtype.kind in "fc"
        before = {key: array.tobytes() for key, (_, array) in lists.items()}

        def passed(value: object) -> object:
            return lists[id(value)][1] if id(value) in lists else value

        self[1, 1](*map(passed, positional), **{name: passed(value) for name, value in named.items()})
        buffer, flat = vars(self._latest).pop("outcome")
        for key, (items, array) in lists.items():
            if array.tobytes() != before[key]:
                items[:] = array.tolist()
        result = self._delivery.forms[int(buffer[:8].view(np.int64)[0])].read(buffer, flat)
        for array in () if result is None or isinstance(result, (int, DeviceNDArray)) else flat:
            if isinstance(array, DeviceNDArray):
                refuse_on_tape(array.dtype, f"'{self.__name__}' gives its result to the host", "call it in a kernel")
        return result
