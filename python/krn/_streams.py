"""Streams and events."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from . import _native
from ._devices import Device, get_current_device
from ._errors import Error
from ._holding import is_recording, release_finished

if TYPE_CHECKING:
    from ._native import Handle

# What CUDA's array interface and DLPack call the legacy default stream.
LEGACY_STREAM = 1
_PER_THREAD_STREAM = 2


def _is_readable(address: int) -> bool:
    """The driver would crash on a wild pointer, where the system only refuses it."""
    ends = os.pipe()
    try:
        return address > 0 and os.write(ends[1], (ctypes.c_char * 8).from_address(address)) > 0
    except (OSError, OverflowError):
        return False
    finally:
        for end in ends:
            os.close(end)


# Seconds between an event loop's questions to a stream.
_FIRST_PAUSE, _LONGEST_PAUSE = 1e-4, 4e-3


class Stream:
    """A queue of a device. `handle` is its CUstream or cl_command_queue."""

    def __init__(self, device: Device, queue: Handle | int, owner: object = None) -> None:
        """An int is another library's pointer, which `owner` keeps valid."""
        self._device, self._owner, self.external = device, owner, isinstance(queue, int)
        if isinstance(queue, int):
            self.handle = 0 if queue == LEGACY_STREAM else queue
        else:
            self._queue, self.handle = queue, _native.queue_describe(queue)[2]

    @functools.cached_property
    def _queue(self) -> Handle:
        """Another library's stream is adopted when it is first used."""
        if not self.handle:
            return self._device._queue
        if self.handle != _PER_THREAD_STREAM and not _is_readable(self.handle):
            raise ValueError(f"{self.handle:#x} is not the pointer of a CUDA stream")
        return _native.stream_new(self._device._queue, self.handle, self._owner)

    def synchronize(self) -> None:
        _native.queue_wait(self._queue)
        release_finished(True)

    @contextlib.contextmanager
    def auto_synchronize(self) -> Iterator[Stream]:
        yield self
        self.synchronize()

    def add_callback(self, callback: Callable[[Stream, int, Any], object], arg: Any = None) -> None:
        """Waits for the stream, and then calls `callback(stream, 0, arg)` on this thread."""
        self.synchronize()
        callback(self, 0, arg)

    def async_done(self) -> Awaitable[Stream]:
        """Resolves to the stream once the work that is now on it is done."""
        import asyncio  # It takes longer to import than all of krn.

        reached = _native.event_record(self._queue)

        loop = asyncio.get_running_loop()
        done: asyncio.Future[Stream] = loop.create_future()

        # A thread that waited in the driver would hold up Ctrl-C and the exit until the work had ended.
        def poll(pause: float) -> None:
            try:
                if done.cancelled():
                    return
                if _native.event_reach(reached, False):
                    done.set_result(self)
                else:
                    loop.call_later(pause, poll, min(2 * pause, _LONGEST_PAUSE))
            except Error as error:
                done.set_exception(error)

        loop.call_soon(poll, _FIRST_PAUSE)
        return done

    def __cuda_stream__(self) -> tuple[int, int]:
        require_cuda(self._device, "a CUDA stream", TypeError)
        return 0, self.handle

    def __int__(self) -> int:
        return self.handle

    def __repr__(self) -> str:
        return f"<{'external ' * self.external}stream {self.handle:#x} on {self._device.krn_name}>"


StreamLike: TypeAlias = Stream | Literal[0] | None


def require_cuda(device: Device, what: str, error: type[Exception]) -> None:
    if device._back_end != "cuda":
        raise error(f"{what} needs a CUDA device, and this one is {device.krn_name}")


def stream() -> Stream:
    device = get_current_device()
    return Stream(device, _native.stream_new(device._queue, None, None))


def default_stream() -> Stream:
    """Work here comes after all that was started on any of the device's streams, and before all that follows."""
    device = get_current_device()
    return Stream(device, device._queue)


def adopt(device: Device, pointer: int, owner: object) -> Stream:
    require_cuda(device, "another library's stream", TypeError)
    return Stream(device, pointer, owner)


def external_stream(ptr: int) -> Stream:
    """Another library's CUDA stream, by its pointer."""
    if not isinstance(ptr, int):
        raise TypeError(f"a stream's pointer is an int, not {ptr!r}")
    return adopt(get_current_device(), ptr, None)


def as_stream(given: Any) -> Stream | None:
    """None for the default stream. Streams of CuPy, PyTorch and cuda.core serve too."""
    if given is None or isinstance(given, Stream):
        return given
    if isinstance(given, (int, np.integer)) and given == 0:
        return None
    if hasattr(given, "__cuda_stream__"):
        return adopt(get_current_device(), given.__cuda_stream__()[1], given)
    pointer = getattr(given, "cuda_stream", getattr(given, "ptr", None))
    if not isinstance(pointer, int) or "Stream" not in type(given).__name__:
        raise TypeError(f"the stream must be one from cuda.stream(), or 0, not {given!r}")
    return adopt(get_current_device(), pointer, given)


def queue_for(device: Device, stream: StreamLike) -> Handle:
    """Work that names no stream joins a graph that PyTorch or CuPy is capturing, as their own does."""
    return (stream or _native.captured_stream(device._queue) or device)._queue


def place_of(given: Any) -> tuple[Device, Handle]:
    """The device and the queue that a `stream` parameter stands for."""
    chosen = as_stream(given)
    device = chosen._device if chosen else get_current_device()
    return device, queue_for(device, chosen)


def order_queues(earlier: Handle, later: Handle) -> None:
    """What comes next on one queue waits for all that the other holds now, whoever put it there. The host goes on.

    Work that joins a graph runs at another time, so it has no such order."""
    if not is_recording(earlier) and not is_recording(later):
        _native.stream_wait_for(later, _native.event_record(earlier))


class Event:
    """A point in a stream. Until it is recorded, it counts as reached."""

    def __init__(self) -> None:
        self._handle: Handle | None = None

    def record(self, stream: StreamLike = 0) -> None:
        self._handle = _native.event_record(place_of(stream)[1])

    def query(self) -> bool:
        return self._handle is None or _native.event_reach(self._handle, False)

    def synchronize(self) -> None:
        if self._handle is not None:
            _native.event_reach(self._handle, True)

    def wait(self, stream: StreamLike = 0) -> None:
        """Holds the stream's later work back until the event is reached."""
        if self._handle is not None:
            _native.stream_wait_for(place_of(stream)[1], self._handle)

    def elapsed_time(self, evtend: Event) -> float:
        """Waits for both events, and gives the milliseconds between them."""
        if not isinstance(evtend, Event):
            raise TypeError(f"the end must be an event, not {evtend!r}")
        if self._handle is None or evtend._handle is None:
            raise ValueError("both events must have been recorded")
        return 1e3 * _native.event_seconds(self._handle, evtend._handle)


def event(timing: bool = True) -> Event:
    return Event()


def event_elapsed_time(evtstart: Event, evtend: Event) -> float:
    if not isinstance(evtstart, Event):
        raise TypeError(f"the start must be an event, not {evtstart!r}")
    return evtstart.elapsed_time(evtend)
