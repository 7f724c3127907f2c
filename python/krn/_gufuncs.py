"""Numba's guvectorize: one thread applies a function to each block of the arrays' last axes."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from . import types
from ._arrays import DeviceNDArray, allocate
from ._bindings import Watch
from ._creation import to_device
from ._elements import Axes
from ._entry import Entry, Marking, decorator_of
from ._errors import ArgumentError, UnsupportedError
from ._foreign import Loans
from ._function import Function, require_function
from ._holding import is_recording
from ._jit import marking_of
from ._kernel import Kernel, Types
from ._pickling import Picklable
from ._program import Program
from ._streams import StreamLike, place_of
from ._ufuncs import choose_signature, dtype_of, loans_for, operand_of, output_of


class _Loop(Kernel):
    """Takes arrays whose first `rank` axes are the same, and gives each thread one index of those."""

    def __init__(self, function: Function, marking: Marking, rank: int, reported: set[object]) -> None:
        super().__init__()
        self._body, self._marking, self._rank, self._reported = function, marking, rank, reported
        self.__name__, self._parameters = function.name, function.parameters
        self._waits = "checked" in marking.settings

    def _make_entry(self, kinds: Types, names: tuple[str, ...]) -> Entry:
        program = Program(False)
        program.overloads.set_layouts(kinds)
        name, body = program.reserve(self.__name__), program.reserve(f"{self.__name__}_body")
        program.add_function(body, self._body, "")
        if program.captured:
            raise UnsupportedError(f"'{name}' reads a global device array: pass it to a kernel instead")
        arrays = [program.reserve(parameter) for parameter in self._parameters]
        indices = [program.reserve(f"index{axis}") for axis in range(self._rank)]
        lines = [f"{indices[0]} = {program.library('numba.cuda.grid')}(1)"]
        for axis in range(self._rank - 1, 0, -1):
            extent = f"{arrays[0]}.shape[{axis}]"
            lines.append(f"{indices[0]}, {indices[axis]} = {indices[0]} // {extent}, {indices[0]} % {extent}")
        subscript = f"[{', '.join(indices)}]"
        lines.append(f"{body}({', '.join(array + subscript for array in arrays)})")
        head = f"@{decorator_of(program, self._marking, ())}\ndef {name}({', '.join(arrays)}):\n"
        text = head + "".join(f"    {line}\n" for line in lines)
        watch = Watch(self._body, *program.overloads.bodies)
        return Entry(program.load(self._marking.settings, text), name, program=program, watch=watch)


def _read_layout(layout: str) -> list[list[list[str]]]:
    """The names of the axes of each input, and of each output."""
    if not re.fullmatch(r"(\([\w,]*\),?)+->(\([\w,]*\),?)+", "".join(layout.split())):
        raise ValueError(f"'{layout}' is not a layout such as '(m,n),(n)->(m)'")
    return [[re.findall(r"\w+", axes) for axes in re.findall(r"\(.*?\)", side)] for side in layout.split("->")]


class Generalized(Picklable):
    """What guvectorize makes. The results are on the device if any input is."""

    __name__: str

    def __init__(self, function: Function, layout: str, marking: Marking) -> None:
        functools.update_wrapper(self, function.live, updated=())
        self._function, self._layout, self._marking = function, layout, marking
        self._signatures = function.signatures
        self._inputs, self._outputs = _read_layout(layout)
        reported: set[object] = set()
        self._loop = functools.cache(lambda rank: _Loop(function, marking, rank, reported))
        if len(self._inputs) + len(self._outputs) != len(function.parameters):
            raise TypeError(f"the layout '{layout}' does not fit the parameters of '{function.name}'")
        for signature in self._signatures:
            if signature.return_type not in (None, types.void):
                raise TypeError(f"'{function.name}' writes to its outputs, so it cannot return {signature.return_type}")

    def _parts(self) -> tuple[Any, ...]:
        return self._function, self._layout, self._marking

    def _shapes(self, inputs: list[Any]) -> tuple[Axes, list[Axes]]:
        """The shape that the threads cover, and each output's own axes."""
        extents: dict[str, int] = {}
        for number, (array, axes) in enumerate(zip(inputs, self._inputs), 1):
            own = array.shape[max(array.ndim - len(axes), 0) :]
            if len(own) < len(axes) or any(extents.setdefault(axis, n) != n for axis, n in zip(axes, own)):
                raise ArgumentError(
                    f"argument {number} of '{self.__name__}' has the shape {array.shape}, "
                    f"which does not end in ({', '.join(str(extents.get(axis, axis)) for axis in axes)})"
                )
        unknown = {axis for axes in self._outputs for axis in axes} - set(extents)
        if unknown:
            raise ArgumentError(f"no input of '{self.__name__}' has the axis {', '.join(sorted(unknown))}")
        outer = (array.shape[: array.ndim - len(axes)] for array, axes in zip(inputs, self._inputs))
        return np.broadcast_shapes(*outer), [tuple(extents[axis] for axis in axes) for axes in self._outputs]

    def __call__(self, *arguments: Any, out: Any = None, stream: StreamLike = 0) -> Any:
        with loans_for(stream) as loans:
            return self._apply(arguments, out, loans)

    def _apply(self, arguments: tuple[Any, ...], out: Any, loans: Loans) -> Any:
        device, chosen, count = loans.device, loans.stream, len(self._inputs)
        given = [*arguments[count:], *(() if out is None else out if isinstance(out, tuple) else [out])]
        if len(arguments) < count or len(given) not in (0, len(self._outputs)):
            raise ArgumentError(f"'{self.__name__}' takes {count} inputs, and {len(self._outputs)} outputs or none")
        operands = [operand_of(each, loans, f"an input of '{self.__name__}'") for each in arguments[:count]]
        kinds = choose_signature(self.__name__, self._signatures, operands).args
        inputs = [_converted(each, kind, chosen) for each, kind in zip(operands, kinds)]
        outer, inner = self._shapes(inputs)

        given = [output_of(each, loans, self.__name__) for each in given]
        for array, shape in zip(given, inner):
            if [n for n in array.shape if n != 1] != [n for n in outer + shape if n != 1]:
                raise ArgumentError(f"an output of '{self.__name__}' has the shape {array.shape}, not {outer + shape}")
        outputs = [_converted(each, kind, chosen) for each, kind in zip(given, kinds[count:])] or [
            allocate(device, outer + shape, dtype_of(kind), "C", chosen) for shape, kind in zip(inner, kinds[count:])
        ]
        shaped = [output.reshape(outer + shape) for output, shape in zip(outputs, inner)]
        views = [
            _spread(array, outer or (1,), len(axes), kind)
            for array, axes, kind in zip(inputs + shaped, self._inputs + self._outputs, kinds)
        ]
        self._loop(len(outer) or 1).over(math.prod(outer), stream=chosen)(*views)

        for array, output in zip(given, outputs):
            if array is not output:
                _copy_back(array, output, chosen)
        is_kept = any(isinstance(each, DeviceNDArray) for each in operands)
        results = given or (outputs if is_kept else [output.copy_to_host()[()] for output in outputs])
        return results[0] if len(results) == 1 else tuple(results)


def _converted(operand: Any, kind: types.Type, stream: StreamLike) -> DeviceNDArray:
    dtype = dtype_of(kind)
    if isinstance(operand, DeviceNDArray):
        if operand.dtype == dtype:
            return operand
        device = operand._device
    else:
        device, queue = place_of(stream)
        # A graph can hold a number, and convert on the device, but cannot copy from a temporary on the host.
        if not is_recording(queue):
            return to_device(np.asarray(operand).astype(dtype, copy=False), stream)
    converted = allocate(device, getattr(operand, "shape", ()), dtype, "C", stream or None)
    converted.setitem(..., operand, stream)
    return converted


def _copy_back(array: Any, output: DeviceNDArray, stream: StreamLike) -> None:
    """It goes on the stream that made the output, and not on the array's own."""
    if isinstance(array, DeviceNDArray):
        array.bind(stream).setitem(..., output, stream)
    else:
        array[...] = output


def _spread(array: DeviceNDArray, outer: Axes, own_rank: int, kind: types.Type) -> DeviceNDArray:
    """Broadcasts the first axes. A number that is declared as an array becomes one of one element."""
    first = array.ndim - own_rank
    steps = (0,) * (len(outer) - first) + tuple(step * (n != 1) for n, step in zip(array.shape[:first], array._steps))
    extra = (1,) * (not own_rank and isinstance(kind, types.Array))
    return array._view(outer + array.shape[first:] + extra, steps + array._steps[first:] + extra)


def guvectorize(ftylist: Any, signature: str, **options: Any) -> Callable[[Callable[..., Any]], Generalized]:
    """Numba's guvectorize. It always runs on the current device."""
    marking, signatures = marking_of("numba.cuda.jit", options), types._signatures(ftylist)
    if not signatures:
        raise TypeError("guvectorize needs at least one signature")
    return lambda function: Generalized(require_function(function, signatures), signature, marking)
