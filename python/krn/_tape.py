"""Tapes: work that is recorded as it runs, so that its derivatives can be taken."""

from __future__ import annotations

import contextlib
import operator
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._arguments import Arguments
from ._arrays import DeviceNDArray
from ._devices import Device, get_current_device
from ._errors import ArgumentError
from ._holding import Keeper, collecting, this_thread

if TYPE_CHECKING:
    from ._native import Handle


def _are_several(values: object) -> bool:
    return isinstance(values, (list, tuple))


def _listed(values: Any, model: Any, what: str, each: str) -> list[Any]:
    """One value for each of the model's, which may be a single array."""
    if not _are_several(model):
        return [values]
    if not _are_several(values) or len(values) != len(model):
        raise ArgumentError(f"the {what} must be a list with one for each of the {len(model)} {each}")
    return list(values)


class Tape:
    """Records this thread's launches and array operations on the current device, while they run as ever.

        with krn.Tape() as tape:
            step[grid, block](x, y, dt)
            energy[grid, block](y, loss)
        dx, ddt = tape.gradient(loss, [x, "dt"])

    `memory` is the budget in bytes for copies of what the work overwrites. Beyond it, values are computed again.

    An output is an array, as the tape left it. A source is an array, as it was when the tape began, or the name of a
    parameter that was given floats: "dt", "step.dt" or "step[2].dt". Either may be a list, and a list gives a list.
    """

    def __init__(self, memory: int | None = None) -> None:
        self._memory = 0 if memory is None else operator.index(memory)
        if memory is not None and not 0 < self._memory < 2**63:
            raise ArgumentError(f"a tape's memory is a positive number of bytes, not {memory}")
        self._recorded: tuple[Device, Handle] | None = None
        self._lock = threading.Lock()
        self._exits = contextlib.ExitStack()
        self._keeper: Keeper | None = None

    def __enter__(self) -> Tape:
        if self._recorded:
            raise ArgumentError("a tape records once: make a new one")
        device, owners = get_current_device(), dict[int, object]()
        handle = _native.tape_begin(device._queue, self._memory)
        self._recorded = device, handle
        self._exits.callback(self._end, device, handle, owners)
        self._exits.enter_context(collecting(owners))
        this_thread.tapes += 1
        return self

    def _end(self, device: Device, handle: Handle, owners: dict[int, object]) -> None:
        this_thread.tapes -= 1
        self._keeper = Keeper(device._queue, owners) if owners else None
        _native.tape_end(handle)

    def __exit__(self, *failure: object) -> None:
        self._exits.close()

    @property
    def peak_bytes(self) -> int:
        """The most device memory that the tape and its derivatives have taken at once, so far."""
        return _native.tape_bytes(self._recorded[1]) if self._recorded else 0

    def gradient(self, output: Any, sources: Any, seed: Any = None) -> Any:
        """For each source, the derivative of the sum of the output's elements, each times its seed.

        A seed is an array or a number. It may be left out where the output is one real number."""
        return self._derive(output, sources, seed, None, True)

    def tangent(self, output: Any, sources: Any, directions: Any) -> Any:
        """How fast the output changes as each source moves in its direction, an array or a number."""
        return self._derive(output, sources, None, _listed(directions, sources, "directions", "sources"), False)

    def hessian_product(self, output: Any, sources: Any, directions: Any, seed: Any = None) -> Any:
        """How fast each source's gradient changes as the sources move in their directions."""
        return self._derive(output, sources, seed, _listed(directions, sources, "directions", "sources"), True)

    def _derive(self, output: Any, source: Any, seed: Any, directions: list[Any] | None, is_reverse: bool) -> Any:
        device, handles = self._compute(output, source, seed, directions, is_reverse)
        models = source if is_reverse else output
        results = [
            DeviceNDArray._over(device, handle, _records_of(model), 0, is_numbas=False)
            for handle, model in zip(handles, _listed(models, models, "", ""))
        ]
        return results if _are_several(models) else results[0]

    def _compute(
        self, output: Any, source: Any, seed: Any, directions: list[Any] | None, is_reverse: bool
    ) -> tuple[Device, list[Handle]]:
        if self._recorded is None:
            raise ArgumentError("the tape has recorded nothing: use it in a `with` statement first")
        device, handle = self._recorded
        outputs, sources = _listed(output, output, "", ""), _listed(source, source, "", "")
        seeds = None if seed is None else _listed(seed, output, "seed", "outputs")
        arguments = Arguments(device, None)
        for what, values in ("output", outputs), ("source", sources), ("seed", seeds), ("direction", directions):
            _add_all(arguments, values or (), what)
        with self._lock, arguments.loans:
            modes = is_reverse, seeds is not None, directions is not None
            handles = _native.tape_derive(handle, tuple(arguments.values), len(outputs), len(sources), *modes)
        return device, handles

    def __reduce__(self) -> Any:
        raise TypeError("a tape cannot be pickled or copied")

    def __repr__(self) -> str:
        return f"<tape on {self._recorded[0].krn_name}>" if self._recorded else "<tape that has not begun>"


def _records_of(array: Any) -> Any:
    dtype = getattr(array, "dtype", None)
    return dtype if isinstance(dtype, np.dtype) and dtype.names else None


def _add_all(arguments: Arguments, values: Sequence[Any], what: str) -> None:
    for index, value in enumerate(values):
        count = len(arguments.values)
        if what == "source" and isinstance(value, str):
            arguments.values.append(value)
            continue
        if what == "source" and isinstance(value, (int, float, complex, np.generic)):
            raise ArgumentError(f"source {index + 1} is a number: give the name of the parameter that took it, as 'dt'")
        is_listed = what in ("seed", "direction") and _are_several(value)
        arguments.add(np.asarray(value) if is_listed else value, f"{what} {index + 1}", "the tape")
        if len(arguments.values) != count + 1 or arguments.values[-1] is None:
            raise ArgumentError(f"{what} {index + 1} must be an array, not {type(value).__name__}")
