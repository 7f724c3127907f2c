"""What all kernels share: launching, and reading their output."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _native, _peers, types
from ._arguments import Arguments
from ._arrays import allocate
from ._by_value import Struct
from ._devices import get_current_device
from ._elements import as_integer
from ._entry import Entry, record_classes
from ._errors import CompileError
from ._overloads import answering
from ._streams import Stream, StreamLike, as_stream
from ._structs import fields_of
from ._switches import is_checked

Types = tuple[types.Type, ...]

_FORALL_BLOCK = 256

_peers.serve()

# Those of krn_kernel_property.
_BLOCK_THREADS, _SHARED_BYTES, _PRIVATE_BYTES, _REGISTERS, _CONSTANT_BYTES, SYNCHRONIZES_GRID = 0, 2, 3, 4, 5, 6
RESIDENT_BLOCKS = 7


class Candidate(NamedTuple):
    """A schedule that was tried, with the median time of one launch, or else why it has none."""

    schedule: str
    seconds: float | None
    is_chosen: bool
    failure: str | None


def is_plain(kind: types.Type) -> bool:
    """Whether the library knows an argument from this type alone."""
    return isinstance(kind, (types.Number, types.Record)) or (isinstance(kind, types.Array) and kind.ndim > 0)


def _sample(kind: types.Type) -> object:
    if isinstance(kind, (types.Number, types._VectorType)):
        return kind(1)
    if isinstance(kind, types._Constant):
        return kind.value
    if isinstance(kind, types._Struct):
        return Struct(np.ones((), kind.dtype), kind.is_untyped)
    if isinstance(kind, types.Tuple):
        items = [_sample(each) for each in kind.types]
        return tuple(items) if kind._class is tuple else kind._class(*items[: len(fields_of(kind._class))])
    element, extents, layout = (
        (kind.dtype, kind._extents, kind.layout) if isinstance(kind, types.Array) else (kind, (), "C")
    )
    if not isinstance(element, (types.Number, types.Record)):
        raise TypeError(f"krn cannot make up an argument of {kind}")
    shape = [4 if extent is None else extent for extent in extents]
    is_strided = layout == "A" and bool(extents)
    if is_strided and extents[-1] is not None:
        shape[-1] *= 2
    array = allocate(get_current_device(), tuple(shape), element.dtype, "F" if layout == "F" else "C", None)
    return array[..., ::2] if is_strided else array


class Kernel(_native.Dispatcher):
    """Launch it as kernel[grid, block](...), kernel.over(size)(...), or by its own size rule as kernel(...)."""

    __name__: str
    _parameters: Sequence[str] = ()
    _waits = False
    _compile_error = CompileError  # The extension leaves a launch that raises one to `_launch`.
    _as_stream = staticmethod(as_stream)
    _current_device = staticmethod(get_current_device)

    def __init__(self) -> None:
        self._entries: dict[tuple[Types, tuple[str, ...], object], Entry] = {}
        self._lock = threading.RLock()
        self._reported: set[object] = set()

    def _make_entry(self, kinds: Types, names: tuple[str, ...]) -> Entry:
        raise NotImplementedError

    # ---- Launching ----

    def __call__(self, *arguments: Any, **named: Any) -> None:
        self._by_size(None, None, 0, 0)(*arguments, **named)

    def over(self, size: Any, block: Any = None, stream: StreamLike = 0, shared: int = 0) -> _native.Launcher:
        """A launch of exactly this many threads, along up to three axes."""
        return self._by_size(size, block, stream, shared)

    def forall(self, ntasks: int, tpb: int = 0, stream: StreamLike = 0, sharedmem: int = 0) -> _native.Launcher:
        """A launch of at least this many threads, in whole blocks."""
        ntasks = as_integer(ntasks, "forall's count of threads")
        if ntasks < 0:
            raise ValueError(f"forall needs a count of threads, not {ntasks}")
        block = as_integer(tpb, "forall's block") or min(_FORALL_BLOCK, get_current_device().MAX_THREADS_PER_BLOCK)
        return self[(ntasks + block - 1) // block, block, stream, sharedmem]

    @contextlib.contextmanager
    def _prepared(
        self, stream: Stream | None, positional: Sequence[object], named: dict[str, object]
    ) -> Iterator[tuple[Entry, Arguments, tuple[object, ...], tuple[str, ...]]]:
        """The types are remembered only if the body succeeds, so a kernel that failed is bound afresh."""
        arguments = Arguments(stream._device if stream else get_current_device(), stream)
        labels = [
            *self._parameters[: len(positional)],
            *map(str, range(len(self._parameters) + 1, len(positional) + 1)),
        ]
        kinds = tuple(
            arguments.add(value, label, self.__name__) for label, value in (*zip(labels, positional), *named.items())
        )
        key = kinds, tuple(named), record_classes(kinds)
        with self._lock:
            if key in self._entries and self._entries[key].is_outdated:
                del self._entries[key]
            entry = self._entries.get(key) or self._make_entry(*key[:2])
        count, constants = len(arguments.values), iter(entry.constants)
        for label, value in entry.captured.items():
            arguments.add(value, label, self.__name__)
        given = (next(constants) if value is None else value for value in arguments.values[:count])
        with entry.compiling(), arguments.loans:
            yield entry, arguments, (*arguments.values[count:], *given), () if entry.is_wrapped else key[1]
        self._entries.setdefault(key, entry)

    @answering
    def _launch(
        self,
        launcher: _native.Launcher,
        stream: Stream | None,
        positional: tuple[object, ...],
        named: dict[str, object] | None,
    ) -> None:
        """Unless there is a `named`, even an empty one, the extension repeats the launch for the same types."""
        with self._prepared(as_stream(stream), positional, named or {}) as (entry, arguments, values, names):
            entry.watch.check(self.__name__, self._reported)
            target = entry.module, entry.name.encode(), self._waits or is_checked(), entry.watch.probes
            launcher._submit(target, values, names, positional if named is None and not entry.is_wrapped else None)
        for action in arguments.afterwards:
            action()

    @answering
    def _tune(
        self,
        launcher: _native.Launcher,
        stream: Stream | None,
        positional: tuple[object, ...],
        named: dict[str, object] | None,
    ) -> list[Candidate]:
        with self._prepared(as_stream(stream), positional, named or {}) as (entry, arguments, values, names):
            queue = (as_stream(stream) or arguments.device)._queue
            rows = _native.tune(queue, entry.module, entry.name, launcher, values, names)
        return [
            Candidate(
                schedule.decode(), seconds or None, is_chosen, failure.decode(errors="replace") if failure else None
            )
            for schedule, seconds, is_chosen, failure in rows
        ]

    # ---- Inspection ----

    @answering
    def _uses(
        self, launcher: _native.Launcher, positional: tuple[object, ...], named: dict[str, object] | None
    ) -> list[tuple[bool, bool]]:
        """For each argument that is an array, whether the launch would read it, and whether it would write it."""
        stream, named = launcher._stream, named or {}
        with self._prepared(stream, positional, named) as (entry, arguments, values, names):
            queue = (stream or arguments.device)._queue
            uses = _native.launch_uses(queue, entry.module, entry.name, launcher, values, names)
        # The library takes what the kernel has captured first. An empty tuple has no value at all.
        starts, count = [*arguments.starts, len(values)], len(positional) + len(named)
        own = [*uses[len(values) - starts[count] :], (False, False)]
        return [own[start] for start in starts[:count]]

    @property
    def signatures(self) -> list[Types]:
        """The lists of argument types that it has been compiled for."""
        return list(dict.fromkeys(kinds for kinds, *_ in self._entries))

    @answering
    def emit(self, *arguments: Any, target: str | None = None, launch: _native.Launcher | None = None) -> str:
        """Its "cuda", "opencl", "ptx" or "ir" text for these values or types, by default for the current device.

        With a `launch`, such as kernel[grid, block], it is what that launch compiles. Without, it keeps the
        kernel's own threads."""
        values = [_sample(each) if isinstance(each, types.Type) else each for each in arguments]
        with self._prepared(None, values, {}) as (entry, given, flat, names):
            device = given.device
            return _native.emit(
                device._queue, entry.module, entry.name, target or device._back_end, launch, flat, names
            )

    def _for_each(self, signature: Any, answer: Any) -> Any:
        if signature is not None:
            return answer(types._signature(signature).args)
        return {kinds: answer(kinds) for kinds in self.signatures}

    def inspect_source(self, signature: Any = None) -> Any:
        """The CUDA C or OpenCL C for a signature, or a dictionary of it for each that has been compiled."""
        return self._for_each(signature, lambda kinds: self.emit(*kinds))

    def inspect_asm(self, signature: Any = None) -> Any:
        """The same for PTX, which needs NVRTC."""
        return self._for_each(signature, lambda kinds: self.emit(*kinds, target="ptx"))

    def inspect_types(self, file: Any = None) -> None:
        """Prints the typed IR of each signature."""
        for kinds in self.signatures:
            print(f"{self.__name__} {kinds}\n{self.emit(*kinds, target='ir')}", file=file)

    def _property(self, signature: Any, number: int, launch: _native.Launcher | None = None) -> Any:
        @answering
        def ask(kinds: Types) -> int:
            with self._prepared(None, [_sample(kind) for kind in kinds], {}) as (entry, arguments, values, _):
                return _native.kernel_property(
                    arguments.device._queue, entry.module, entry.name, launch, values, number
                )

        is_specialized = getattr(self, "specialized", False) and signature is None
        return ask(self.signatures[0]) if is_specialized else self._for_each(signature, ask)

    def get_regs_per_thread(self, signature: Any = None) -> Any:
        return self._property(signature, _REGISTERS)

    def get_shared_mem_per_block(self, signature: Any = None) -> Any:
        return self._property(signature, _SHARED_BYTES)

    def get_local_mem_per_thread(self, signature: Any = None) -> Any:
        return self._property(signature, _PRIVATE_BYTES)

    def get_const_mem_size(self, signature: Any = None) -> Any:
        return self._property(signature, _CONSTANT_BYTES)

    def get_max_threads_per_block(self, signature: Any = None) -> Any:
        return self._property(signature, _BLOCK_THREADS)

    def __repr__(self) -> str:
        return f"<kernel {self.__name__}>"
