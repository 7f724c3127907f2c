"""Keeps another library's array alive until the work that krn queued on it is done.

CuPy and PyTorch give a freed array's memory to the next allocation at once, and count on their own stream for the
order. A kernel on another stream could then write into somebody else's array.
"""

from __future__ import annotations

import contextlib
import threading
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

from . import _native
from ._errors import Error, UnsupportedError

if TYPE_CHECKING:
    from ._elements import DType
    from ._native import Handle

# Oldest first: an event, and what must live until it is reached.
_held: deque[tuple[Handle, object]] = deque()


_IS_RECORDING = 19  # of krn_property


def is_recording(queue: Handle) -> bool:
    """Whether this thread's work on the queue joins a graph, of krn's or of another library's, and does not run."""
    return _native.device_property(queue, _IS_RECORDING) == 1


class _Thread(threading.local):
    tapes = 0  # that are recording


this_thread = _Thread()


def is_taped(dtype: DType) -> bool:
    """Whether elements of this type may have derivatives now, which they would lose on the host."""
    if not this_thread.tapes:
        return False
    if dtype.names:
        return any(is_taped(dtype[name].base) for name in dtype.names)
    return dtype.kind in "fc" or dtype.name == "bfloat16"


def refuse_on_tape(dtype: DType, what: str, hint: str) -> None:
    if is_taped(dtype):
        raise UnsupportedError(
            f"{what}, where a tape cannot follow it\n"
            f"  hint: {hint}; or, if no derivative should pass, call copy_to_host() first"
        )


@contextlib.contextmanager
def collecting(owners: dict[int, object]) -> Iterator[None]:
    """Notes what owns the memory of each array that this thread uses, where that is not the library."""
    outer = _native.collect_owners(owners)
    try:
        yield
    finally:
        _native.collect_owners(outer)


def hold(queue: Handle, owner: object) -> None:
    """Until the work that is now on the queue is done. A graph takes no event, so one of krn's keeps the owner."""
    if not is_recording(queue):
        _held.append((_native.event_record(queue), owner))
        release_finished()
    elif (owners := _native.owners_being_collected()) is not None:
        owners[id(owner)] = owner


def release_finished(looks_at_all: bool = False) -> None:
    """Unless it looks at all, it stops at the first whose work is not done, so a launch costs the same at any depth."""
    # Another thread may empty the queue. A device that has failed, or is a parent process's, runs nothing more.
    for _ in range(len(_held)):
        with contextlib.suppress(IndexError, Error):
            oldest = _held.popleft()
            if _native.event_reach(oldest[0], False):
                continue
            if not looks_at_all:
                _held.appendleft(oldest)
                return
            _held.append(oldest)


class Keeper:
    """Stands for the owner of a view. A launch leaves no trace on a view, so any queued work may be using it."""

    def __init__(self, device_queue: Handle, owner: object) -> None:
        self._queue, self._owner = device_queue, owner

    def __del__(self) -> None:
        with contextlib.suppress(Error):
            hold(self._queue, self._owner)
