"""Graphs: work that is recorded once, and started many times."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._arguments import Arguments, Expression
from ._arrays import DeviceNDArray
from ._by_value import is_struct, pack
from ._devices import Device
from ._errors import ArgumentError, Error
from ._foreign import Loans
from ._holding import Keeper, collecting
from ._pinned import pinned_view
from ._streams import Stream, StreamLike, as_stream, place_of, queue_for

if TYPE_CHECKING:
    from ._native import Handle


class Graph:
    """Made by `with cuda.capture() as graph:`. It keeps its arrays alive."""

    def __init__(self, device: Device, stream: Stream | None, handle: Handle) -> None:
        self._device, self._stream = device, stream
        self._handle: Handle | None = handle
        self._lock = threading.RLock()
        # By where they came from: None for the recording, a parameter, or the place of an array that was put in.
        self._keepers: dict[object, Keeper] = {}

    def _usable(self) -> Handle:
        if self._handle is None:
            raise ArgumentError("the graph cannot be used, since its recording failed")
        return self._handle

    def _keep(self, source: object, owners: object) -> None:
        if owners:
            self._keepers[source] = Keeper(self._device._queue, owners)
        else:
            self._keepers.pop(source, None)

    def launch(self, stream: StreamLike = 0) -> None:
        """Queues the work on the stream, or else on that of `capture`. The next wait raises a kernel's failure."""
        queue = queue_for(self._device, as_stream(stream) or self._stream)
        with self._lock:
            _native.graph_start(self._usable(), queue)
            if self._keepers and (outer := _native.owners_being_collected()) is not None:
                outer.update((id(keeper), keeper) for keeper in self._keepers.values())

    def set(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        """Gives numbers, structs or arrays to the kernels' parameters of these names, for later launches.

        In the dictionary, "advance.dt" means the parameter of one kernel, and "advance[2].dt" that of its third launch.
        The names are set in order, so those before one that is refused keep their new values.
        """
        with self._lock:
            for parameter, value in (*(values or {}).items(), *named.items()):
                if type(value) is float:
                    _native.graph_set(self._usable(), parameter, (value,))
                else:
                    self._set(parameter, value)

    def _set(self, parameter: str, value: Any) -> None:
        arguments, owners = Arguments(self._device, self._stream), dict[int, object]()
        try:
            given = pack(value) if is_struct(value) and not isinstance(value, Expression) else value
        except (TypeError, ValueError, OverflowError) as error:
            raise ArgumentError(f"the new value for '{parameter}': {error}") from None
        arguments.add(given, parameter, "the graph")
        if len(arguments.values) != 1 or arguments.values[0] is None:
            raise ArgumentError(f"the new value for '{parameter}' must be a number or an array, not {value!r}")
        with arguments.loans, collecting(owners):
            _native.graph_set(self._usable(), parameter, tuple(arguments.values))
        self._keep(parameter, owners)

    def replace(self, *pairs: tuple[Any, Any]) -> None:
        """Puts the second array of each pair in the place of the first and of its views, in all the recorded work.

        The pairs change at once, so `graph.replace((a, b), (b, a))` swaps two arrays."""
        if not all(isinstance(pair, (tuple, list)) and len(pair) == 2 for pair in pairs):
            raise TypeError("replace takes pairs, as in graph.replace((old, new))")
        arrays = [old for old, _ in pairs] + [new for _, new in pairs]
        with self._lock, Loans(self._device, self._stream) as loans:
            handles = tuple(self._handle_of(array, loans) for array in arrays)
            _native.graph_replace(self._usable(), handles)
            for index, handle in enumerate(handles):
                if _native.handle_has_owner(handle):
                    place = _native.array_address(handle), _native.array_describe(handle)
                    self._keep(place, handle if index >= len(pairs) else None)

    @staticmethod
    def _handle_of(array: Any, loans: Loans) -> Handle:
        if isinstance(array, DeviceNDArray):
            return array._handle
        if isinstance(array, np.ndarray) and (view := pinned_view(array)) is not None:
            return view
        if borrowed := loans.take(array):
            return borrowed.handle
        raise TypeError(f"a graph's arrays are on the device or pinned, so it cannot take a {type(array).__name__}")

    def __reduce__(self) -> Any:
        raise TypeError("a graph cannot be pickled or copied")

    def __repr__(self) -> str:
        return f"<graph on {self._device.krn_name}>"


@contextlib.contextmanager
def capture(stream: StreamLike = 0) -> Iterator[Graph]:
    """Records this thread's launches, copies and array operations on the device, in order, and runs none of them."""
    chosen = as_stream(stream)
    device = place_of(chosen)[0]
    handle, owners = _native.graph_begin(device._queue), dict[int, object]()
    graph = Graph(device, chosen, handle)
    try:
        with collecting(owners):
            yield graph
        _native.graph_end(handle)
    except BaseException:
        graph._handle = None
        with contextlib.suppress(Error):
            _native.graph_end(handle)
        raise
    finally:
        graph._keep(None, owners)
