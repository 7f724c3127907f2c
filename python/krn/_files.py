"""Kernels from a file, which is read and never executed."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native, _values, types
from ._arguments import Expression
from ._arrays import DeviceNDArray
from ._by_value import Struct, is_struct, pack
from ._elements import wrap_host
from ._entry import Entry
from ._errors import ArgumentError, CompileError, UnsupportedError
from ._jit import settings_of
from ._kernel import Kernel, Types
from ._records import RecordPart
from ._switches import options_for
from ._ufuncs import Vectorized

if TYPE_CHECKING:
    from ._native import Handle


def _text_of(value: Any) -> str:
    """For what is compiled in."""
    if isinstance(value, Expression):
        return value.text
    if isinstance(value, tuple):
        return "(" + "".join(f"{_text_of(item)}, " for item in value) + ")"
    if isinstance(kind := _values.as_type(value), types.Number):
        return "bool" if kind == types.boolean else kind.name
    if isinstance(value, types._Vector) and np.isfinite(value).all():
        return f"{value._kind}{_text_of(tuple(np.asarray(value).tolist()))}"
    if value is None or type(value) in (bool, int, float, str):
        return repr(value)
    raise ArgumentError(f"a file's kernel cannot take {value!r}: pass krn.Expression(text), in the file's own names")


def _is_struct(value: object) -> bool:
    return not isinstance(value, Expression) and is_struct(value)


def _is_all_integers(value: object) -> bool:
    return all(map(_is_all_integers, value)) if isinstance(value, tuple) else type(value) is int


def _compiled_in(value: object) -> Expression | None:
    """None unless it is a tuple that can be."""
    with contextlib.suppress(ArgumentError):
        return Expression(_text_of(value)) if isinstance(value, tuple) else None
    return None


class _FileKernel(Kernel):
    def __init__(self, module: Handle, name: str, waits: bool) -> None:
        super().__init__()
        self._module, self.__name__, self._waits = module, name, waits
        # By the places and types of the structs, those that turned out to be needed as constants.
        self._constant_places: dict[object, frozenset[int | str]] = {}

    def _make_entry(self, kinds: Types, names: tuple[str, ...]) -> Entry:
        constants = tuple(_text_of(kind.value) for kind in kinds if isinstance(kind, types._Constant))
        return Entry(self._module, self.__name__, constants)

    def _prepared(self, stream: Any, positional: Sequence[object], named: dict[str, object]) -> Any:
        """A tuple is left here only where it was made up for a signature."""
        return super()._prepared(stream, [_compiled_in(each) or each for each in positional], named)

    def _packed(self, value: object, place: int | str) -> object:
        try:
            return pack(value)
        except (TypeError, ValueError, OverflowError) as error:
            if expression := _compiled_in(value):
                return expression
            label = place if isinstance(place, str) else place + 1
            raise ArgumentError(f"argument '{label}' of '{self.__name__}': {error}") from None

    def _with_structs(
        self, use: Callable[[Any, Any], Any], positional: Sequence[object], named: dict[str, object] | None
    ) -> Any:
        """Calls `use` with each struct by value. A kernel may need a tuple as a constant, as for the shape of a local
        array. So if that fails, tuples of integers are compiled in, and if that fails too, all tuples."""
        given: dict[int | str, object] = {**dict(enumerate(positional)), **(named or {})}  # type: ignore[dict-item]
        packed = {place: self._packed(value, place) for place, value in given.items() if _is_struct(value)}
        if not packed:
            return use(positional, named)

        def attempt(constant: frozenset[int | str]) -> Any:
            values = given | packed | {place: _compiled_in(given[place]) or packed[place] for place in constant}
            by_name = named and {name: values[name] for name in named}
            return use(tuple(values[index] for index in range(len(positional))), by_name)

        key = tuple((place, each.data.dtype) for place, each in packed.items() if isinstance(each, Struct))
        first, failures = self._constant_places.get(key, frozenset()), []
        for constant in itertools.chain([first], _next_choices(first, {place: given[place] for place, _ in key})):
            try:
                result = attempt(constant)
            except (CompileError, ArgumentError, UnsupportedError) as error:
                failures.append(error)
            else:
                self._constant_places[key] = constant
                return result
        # A tuple that is compiled in loses the names of its fields, which would then be blamed.
        raise failures[-1 if all(type(given[place]) is tuple for place in constant) else 0]

    def _launch(self, launcher: _native.Launcher, stream: Any, positional: Any, named: Any) -> None:
        self._with_structs(functools.partial(super()._launch, launcher, stream), positional, named)

    def _tune(self, launcher: _native.Launcher, stream: Any, positional: Any, named: Any) -> Any:
        return self._with_structs(functools.partial(super()._tune, launcher, stream), positional, named)

    def _uses(self, launcher: _native.Launcher, positional: Any, named: Any) -> Any:
        return self._with_structs(functools.partial(super()._uses, launcher), positional, named)

    def emit(self, *arguments: Any, target: str | None = None, launch: _native.Launcher | None = None) -> str:
        emit = functools.partial(super().emit, target=target, launch=launch)
        return str(self._with_structs(lambda values, _: emit(*values), arguments, None))


def _next_choices(tried: frozenset[int | str], structs: dict[int | str, object]) -> Iterator[frozenset[int | str]]:
    """Ever more places, whose tuples are to be compiled in."""
    tuples = frozenset(place for place, value in structs.items() if _compiled_in(value))
    shapes = frozenset(place for place in tuples if _is_all_integers(structs[place]))
    yield from (places for places in dict.fromkeys((shapes, tuples)) if places > tried)


class _FileVectorized(Vectorized):
    def __init__(self, module: Handle, name: str, waits: bool) -> None:
        self._module, self.__name__, self._waits = module, name, waits

    def _entry_for(self, operands: Sequence[Any]) -> Entry:
        return Entry(self._module, self.__name__)

    def _entry_with(self, map: Any, operands: Sequence[Any]) -> tuple[Entry, str]:
        is_sibling = isinstance(map, _FileVectorized) and map._module is self._module
        return self._entry_for(operands), map.__name__ if is_sibling else _text_of(map)


class Module:
    """A file's kernels and vectorized functions, as attributes or by subscript. Iterating gives their names."""

    def __init__(self, path: str, handle: Handle, waits: bool) -> None:
        def names(is_vectorized: bool) -> Iterator[str]:
            found = (_native.module_name(handle, index, is_vectorized) for index in itertools.count())
            return map(str, itertools.takewhile(bool, found))

        self._path = path
        self._members: dict[str, Any] = {name: _FileKernel(handle, name, waits) for name in names(False)}
        self._members |= {name: _FileVectorized(handle, name, waits) for name in names(True)}

    def __getitem__(self, name: str) -> Any:
        if name not in self._members:
            raise KeyError(f"{self._path} has no kernel '{name}'; it has {', '.join(self._members) or 'none'}")
        return self._members[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_members":
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __dir__(self) -> Iterable[str]:
        return list(self._members)

    def __repr__(self) -> str:
        return f"<kernels of {self._path}: {', '.join(self._members)}>"


def _bound(value: Any) -> object:
    value = value.copy_to_host() if isinstance(value, RecordPart) else value
    if isinstance(value, (np.ndarray, np.datetime64, np.timedelta64)):
        return wrap_host(np.asarray(value))
    return value if isinstance(value, (DeviceNDArray, np.number, np.bool_, int, float, complex)) else _text_of(value)


def load(
    path: str | os.PathLike[str],
    bind: Mapping[str, Any] | None = None,
    include: Iterable[str | os.PathLike[str]] = (),
    **options: Any,
) -> Module:
    """Reads a .krn, .py, .cu or .cl file. `bind` gives values to names that the file leaves open, and `include` lists
    folders for its imports. The options are `debug`, `lineinfo`, `opt`, `remap`, `schedule`, `tune` and
    `float32`."""
    settings, bind = settings_of(options), bind or {}
    if options:
        raise TypeError(f"load has no option {', '.join(map(repr, options))}")
    folders = [include] if isinstance(include, (str, os.PathLike)) else include
    pairs = (*options_for(settings), *(("include", os.fsencode(folder)) for folder in folders))
    handle = _native.module_load(os.fsencode(path), None, pairs, tuple(bind), tuple(map(_bound, bind.values())))
    return Module(os.fspath(path), handle, "checked" in settings)
