"""Kernels from a file, which is read and never executed."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native, _values, types
from ._arguments import Expression
from ._arrays import DeviceNDArray
from ._elements import wrap_host
from ._entry import Entry
from ._errors import ArgumentError
from ._jit import settings_of
from ._kernel import Kernel, Types
from ._records import RecordPart
from ._structs import fields_of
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
    if value is None or type(value) in (bool, int, float, str):
        return repr(value)
    raise ArgumentError(f"a file's kernel cannot take {value!r}: pass krn.Expression(text), in the file's own names")


class _FileKernel(Kernel):
    def __init__(self, module: Handle, name: str, waits: bool) -> None:
        super().__init__()
        self._module, self.__name__, self._waits = module, name, waits

    def _make_entry(self, kinds: Types, names: tuple[str, ...]) -> Entry:
        constants = tuple(_text_of(kind.value) for kind in kinds if isinstance(kind, types._Constant))
        return Entry(self._module, self.__name__, constants)

    def _prepared(self, stream: Any, positional: Sequence[object], named: dict[str, object]) -> Any:
        def flat(value: object) -> object:
            # The annotations of an array's class do not make it a struct.
            is_array = _values.is_on_device(value) or isinstance(value, np.ndarray) or hasattr(value, "__dlpack__")
            is_struct = isinstance(value, tuple) or (not is_array and fields_of(type(value)))
            return Expression(_text_of(value)) if is_struct else value

        return super()._prepared(stream, list(map(flat, positional)), {key: flat(each) for key, each in named.items()})


class _FileVectorized(Vectorized):
    def __init__(self, module: Handle, name: str) -> None:
        self._module, self.__name__ = module, name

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
        self._members |= {name: _FileVectorized(handle, name) for name in names(True)}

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
    if isinstance(value, np.ndarray):
        return wrap_host(value)
    return value if isinstance(value, (DeviceNDArray, np.number, np.bool_, int, float, complex)) else _text_of(value)


def load(
    path: str | os.PathLike[str],
    bind: Mapping[str, Any] | None = None,
    include: Iterable[str | os.PathLike[str]] = (),
    **options: Any,
) -> Module:
    """Reads a .krn, .py, .cu or .cl file. `bind` gives values to names that the file leaves open, and `include` lists
    folders for its imports. The options are `debug`, `opt`, `remap`, `schedule`, `tune` and `float32`."""
    settings, bind = settings_of(options), bind or {}
    if options:
        raise TypeError(f"load has no option {', '.join(map(repr, options))}")
    folders = [include] if isinstance(include, (str, os.PathLike)) else include
    pairs = [(name, value.encode()) for name, value in settings.items()]
    pairs += [("include", os.fsencode(folder)) for folder in folders]
    handle = _native.module_load(os.fsencode(path), None, tuple(pairs), tuple(bind), tuple(map(_bound, bind.values())))
    return Module(os.fspath(path), handle, settings["checked"] == "1")
