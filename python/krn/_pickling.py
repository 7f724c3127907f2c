"""Pickles what the decorators make: by name where another process can import it, and else by value."""

from __future__ import annotations

import contextlib
import dis
import importlib
import marshal
import re
import sys
from collections.abc import Sequence
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

from . import _extensions, _source
from ._entry import Marking
from ._errors import CompileError
from ._function import MISSING, Function
from ._matching import nested_code


def _is_importable(value: Any) -> bool:
    found: object = sys.modules.get(value.__module__) if value.__module__ != "__main__" else None
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value


class _Call:
    """Is unpickled as the result of a call, which is then given the `state`."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self.function, self.arguments = function, arguments
        self.state: _State | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments, self.state, None, None, _fill


class _State(NamedTuple):
    """It comes after the function, which it may lead back to."""

    reads: dict[str, object]
    attributes: dict[str, object]
    choosers: Sequence[Any] = ()  # of an overloaded function


def _new_function(code: bytes, source: _source.Source | None) -> FunctionType:
    loaded = marshal.loads(code)
    return FunctionType(loaded, {_source.CARRIED: source}, closure=tuple(CellType() for _ in loaded.co_freevars))


def _fill(function: FunctionType, state: _State) -> None:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
    for name, value in state.reads.items():
        if name in cells:
            cells[name].cell_contents = value
        else:
            function.__globals__[name] = value
    for name, value in state.attributes.items():
        setattr(function, name, value)
    for chooser in state.choosers:
        _extensions.register(function, _extensions.Chooser(*chooser))


def _itself(function: FunctionType) -> FunctionType:
    return function


def _choosers(function: FunctionType, packed: dict[FunctionType, _Call]) -> Any:
    return _pack([tuple(each) for each in _extensions.choosers_of(function)], packed)


def _names_read(live: FunctionType) -> set[str]:
    steps = (step for code in nested_code(live.__code__) for step in dis.get_instructions(code))
    annotations = " ".join(each for each in live.__annotations__.values() if isinstance(each, str))
    loaded = (step.argval for step in steps if step.opname == "LOAD_GLOBAL")
    return {*loaded, *live.__code__.co_freevars, *re.findall(r"(?<![.\w])\w+", annotations)}


def _pack_function(function: Function, packed: dict[FunctionType, _Call]) -> _Call:
    live = function.live
    source = function.source
    # The other process cannot search for the text as this one can.
    with contextlib.suppress(CompileError):
        source = function.locate().source
    call = packed[live] = _Call(_new_function, marshal.dumps(live.__code__), source)
    reads = {name: value for name in _names_read(live) if (value := function.read(name)) is not MISSING}
    kept = "__module__ __name__ __qualname__ __doc__ __defaults__ __kwdefaults__ __annotations__"
    attributes = {name: _pack(getattr(live, name), packed) for name in kept.split()}
    call.state = _State(_pack(reads, packed), attributes, _choosers(live, packed))
    return call


def _pack(value: Any, packed: dict[FunctionType, _Call]) -> Any:
    """Stands in for what pickle refuses: modules, and functions that no name leads to."""
    if isinstance(value, Function):
        return _Call(Function, _pack_function(value, packed), value.signatures)
    if isinstance(value, FunctionType) and not _is_importable(value):
        return packed.get(value) or _pack_function(Function(value), packed)
    if isinstance(value, FunctionType) and _extensions.choosers_of(value):
        # Its overloads may be in modules that the other process never imports.
        if value not in packed:
            packed[value] = _Call(_itself, value)
            packed[value].state = _State({}, {}, _choosers(value, packed))
        return packed[value]
    if isinstance(value, ModuleType):
        return _Call(importlib.import_module, value.__name__)
    if isinstance(value, Marking):
        return value._replace(options=_pack(value.options, packed))
    if type(value) is dict:
        return {key: _pack(item, packed) for key, item in value.items()}
    return type(value)(_pack(item, packed) for item in value) if type(value) in (tuple, list) else value


def _new(kind: type[Picklable]) -> Picklable:
    return kind.__new__(kind)


class Picklable:
    __qualname__: str

    def _parts(self) -> tuple[Any, ...]:
        """The arguments of its constructor."""
        raise NotImplementedError

    def __reduce__(self) -> Any:
        return self.__qualname__ if _is_importable(self) else (_new, (type(self),), _pack(self._parts(), {}))

    def __setstate__(self, parts: tuple[Any, ...]) -> None:
        type(self).__init__(self, *parts)

    def __copy__(self) -> Any:
        """As with a function, a copy is the thing itself."""
        return self

    def __deepcopy__(self, memo: object) -> Any:
        return self
