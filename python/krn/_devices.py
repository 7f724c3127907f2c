"""Devices, and which one each thread uses."""

from __future__ import annotations

import atexit
import contextlib
import functools
import math
import operator
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, ParamSpec, TypeVar, overload

from _krn_redirect import is_installed

from . import _native, _profile, _switches
from ._crashes import watch_for_crashes
from ._errors import DeviceError, Error, GivenUp, as_missing_device
from ._holding import release_finished
from ._lacking import refuse_member

if TYPE_CHECKING:
    from ._native import Handle

# Those of krn_property.
_IS_GPU, _MEMORY_BYTES, _ARCHITECTURE, _FREE_BYTES = 0, 2, 10, 17

# Numba's programs ask for a compute capability before they use warps or grid sync. OpenCL gets all of this one's.
_EQUIVALENT_ARCHITECTURE = 75

# How long an exit waits for work that nobody asked the results of, normally and after Ctrl-C.
_EXIT_SECONDS, _INTERRUPTED_EXIT_SECONDS = 2.0, 0.2


class MemoryInfo(NamedTuple):
    free: int
    total: int


class _Name(str):
    """Older Numbas gave a device's name as bytes, so programs decode it."""

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return str(self)


class _Pool:
    """Stands for Numba's memory manager, and for its list of freed arrays."""

    def __init__(self, device: Device) -> None:
        self.get_memory_info, self.reset, self._queue = device.get_memory_info, device.reset, device._queue

    @property
    def deallocations(self) -> _Pool:
        return self

    def clear(self) -> None:
        _native.device_trim(self._queue)


class Device:
    """An open device, which also serves as Numba's context. `with device:` selects it for a while."""

    def __new__(cls, devnum: int | str) -> Device:
        return gpus[devnum]

    def _start(self, queue: Handle) -> Device:
        def ask(number: int) -> int:
            return _native.device_property(queue, number)

        self._queue, self._profile = queue, _profile.destination()
        self.krn_name, name, _ = _native.queue_describe(queue)
        self.name = _Name(name.decode(errors="replace"))
        self._back_end, _, index = self.krn_name.partition(":")
        self.id = int(index)
        self.is_gpu = bool(ask(_IS_GPU))
        self.compute_capability = divmod(ask(_ARCHITECTURE) or _EQUIVALENT_ARCHITECTURE * is_installed(), 10)
        self.supports_float16, self.supports_bfloat16, self.supports_fp8 = True, True, False
        self.WARP_SIZE = 32
        self.MULTIPROCESSOR_COUNT, self.MAX_THREADS_PER_BLOCK = ask(1), ask(4)
        self.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = ask(3)
        self.MAX_SHARED_MEMORY_PER_BLOCK = min(ask(3), 48 << 10)
        self.MAX_BLOCK_DIM_X, self.MAX_BLOCK_DIM_Y, self.MAX_BLOCK_DIM_Z = ask(11), ask(12), ask(13)
        self.MAX_GRID_DIM_X, self.MAX_GRID_DIM_Y, self.MAX_GRID_DIM_Z = ask(14), ask(15), ask(16)
        return self

    def get_primary_context(self) -> Device:
        return self

    device = _device = primary_context = property(get_primary_context)
    memory_manager = deallocations = property(_Pool)
    defer_cleanup = staticmethod(contextlib.nullcontext)

    def __getattr__(self, name: str) -> Any:
        """CUDA's other attributes, such as CLOCK_RATE."""
        if not name.isupper() and name != "uuid":
            refuse_member(self, name)
        from ._vendor import attribute_of

        return vars(self).setdefault(name, attribute_of(self, name))

    def synchronize(self) -> None:
        _native.queue_wait(self._queue)
        release_finished(True)

    def get_memory_info(self) -> MemoryInfo:
        """OpenCL does not say how much is free, so there it is the total."""
        free, total = (_native.device_property(self._queue, number) for number in (_FREE_BYTES, _MEMORY_BYTES))
        return MemoryInfo(total if free < 0 else free, total)

    def reset(self) -> None:
        """Waits, and empties the pool. Arrays that are still in use stay valid."""
        self.synchronize()
        _native.device_trim(self._queue)

    def push(self) -> None:
        _thread.outer = [*_thread.outer, get_current_device()]
        _select(self)

    def pop(self) -> None:
        if not _thread.outer:
            raise RuntimeError("this thread has pushed no context")
        *_thread.outer, last = _thread.outer
        _select(last)

    def __enter__(self) -> Device:
        self.push()
        return self

    def __exit__(self, *exception: object) -> None:
        self.pop()

    def __reduce__(self) -> tuple[Any, ...]:
        return open_device, (self.krn_name,)

    def __repr__(self) -> str:
        return f"<device {self.krn_name} '{self.name}'>"


class _Thread(threading.local):
    device: Device | None = None
    outer: list[Device] = []  # noqa: RUF012  It is replaced, never changed.


_thread = _Thread()
_lock = threading.RLock()
_opened: dict[str, Device] = {}
_is_disowned = False


def _open_queue(name: str) -> Handle:
    try:
        if is_installed() and _switches.is_cuda_disabled():
            raise DeviceError("NUMBA_DISABLE_CUDA is set, so no device is opened")
        return _native.open_device(name)
    except DeviceError as error:
        raise as_missing_device(error) from None


def open_device(name: str) -> Device:
    """Each device is opened once, so that all its arrays work together."""
    if _is_disowned:
        _refuse()
    with _lock:
        if name not in _opened:
            _native.set_main_thread(threading.main_thread().ident or 0)
            device = object.__new__(Device)._start(_open_queue(_switches.device_named(name)))
            device = _opened.setdefault(device.krn_name, device)
            if not device.is_gpu:
                watch_for_crashes()
            if name == "auto":
                _native.use_device(device._queue, True)
            _opened[name] = device
        return _opened[name]


def _select(device: Device) -> Device:
    _native.use_device(device._queue, False)
    _thread.device = device
    return device


def get_current_device() -> Device:
    """The one that this thread selected, else the one that KRN_DEVICE names, else the best."""
    return _thread.device or _opened.get("auto") or open_device("auto")


class _Devices:
    """Those of the current device's back end. A subscript may also be a name, such as "cpu" or "opencl:1"."""

    @overload
    def __getitem__(self, which: int | str) -> Device: ...
    @overload
    def __getitem__(self, which: slice) -> list[Device]: ...
    def __getitem__(self, which: int | str | slice) -> Device | list[Device]:
        if isinstance(which, slice):
            return list(self)[which]
        # Programs take the number from a command line or from the environment.
        if isinstance(which, str) and not which.strip().isdecimal():
            return open_device(which)
        index = int(which) if isinstance(which, str) else operator.index(which)
        if index < 0:
            return list(self)[index]
        back_end = "cpu" if _switches.device_named("auto") == "cpu" else get_current_device()._back_end
        try:
            return open_device(f"{back_end}:{index}")
        except DeviceError as error:
            raise IndexError(str(error)) from None

    def __iter__(self) -> Iterator[Device]:
        with contextlib.suppress(IndexError, DeviceError):
            for index in range(sys.maxsize):
                yield self[index]

    def __len__(self) -> int:
        return sum(1 for _ in self)

    @property
    def lst(self) -> list[Device]:
        return list(self)

    @property
    def current(self) -> Device:
        return get_current_device()

    def __repr__(self) -> str:
        return ", ".join(map(repr, self))


gpus = _Devices()


def select_device(device_id: int | str) -> Device:
    """Chooses this thread's device, by its number in `gpus` or by a name such as "cpu"."""
    return _select(gpus[device_id])


def current_context(devnum: int | None = None) -> Device:
    return get_current_device() if devnum is None else select_device(devnum)


_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def require_context(fn: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Makes a function open the device first."""

    @functools.wraps(fn)
    def opening(*arguments: _Parameters.args, **named: _Parameters.kwargs) -> _Result:
        get_current_device()
        return fn(*arguments, **named)

    return opening


def list_devices() -> _Devices:
    return gpus


def cuda_error() -> str | None:
    """Why no device can be opened, or None if one can."""
    try:
        get_current_device()
    except DeviceError as error:
        # Tests skip themselves where there is no device, and would seem to have been checked.
        if os.environ.get("KRN_CHECKED") == "races":
            raise
        return str(error)
    return None


def is_available() -> bool:
    """Numba's simulator always is. That opens no device, so the program may still fork."""
    return (_switches.is_simulated() and is_installed()) or cuda_error() is None


def is_float16_supported() -> bool:
    return get_current_device().supports_float16


def detect() -> bool:
    """Prints the devices, and returns whether there is one."""
    if not is_available():
        print("Found no devices")
        return False
    print(f"Found {len(gpus)} {'CUDA' if gpus.current._back_end == 'cuda' else 'OpenCL'} devices")
    for device in gpus:
        print(f"  {device.krn_name}: {device.name}")
    return True


def synchronize() -> None:
    """Waits for the current device and its streams, and raises the failure of any kernel."""
    get_current_device().synchronize()


def close() -> None:
    """Waits for the current device, and empties its pool. Its arrays stay valid."""
    get_current_device().reset()


def trim() -> None:
    """Gives the driver the memory that freed arrays have left in the current device's pool, for other libraries."""
    _native.device_trim(get_current_device()._queue)


def _refuse() -> NoReturn:
    raise DeviceError(
        "this process was forked after a device was opened, so it cannot use one\n"
        '  hint: use multiprocessing.get_context("spawn"), or fork before the first use of the device'
    )


def _disown() -> None:
    global _is_disowned
    if _opened:
        _is_disowned, _thread.device = True, None
        _opened.clear()
        for is_default in (False, True):
            _native.use_device(None, is_default)
        _native.disown(_refuse)


os.register_at_fork(after_in_child=_disown)


@atexit.register
def _finish() -> None:
    """Waits a little, so that a late failure is reported, and to the end for a kernel's output unless interrupted."""
    is_interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    # A profile is of all the work.
    seconds = math.inf if any(device._profile for device in _opened.values()) else _EXIT_SECONDS
    _native.limit_waits(_INTERRUPTED_EXIT_SECONDS if is_interrupted else seconds, not is_interrupted)
    devices = dict.fromkeys(_opened.values(), True)
    for device in devices:
        try:
            device.synchronize()
        except (GivenUp, KeyboardInterrupt, SystemExit):
            devices[device] = False
            _native.abandon_drivers()
            print(f"krn: exiting with work unfinished on {device.krn_name}", file=sys.stderr)
        except Error as error:
            print(f"krn: a failure was never collected: {error}", file=sys.stderr)
    _profile.report(
        (device._queue, device._profile) for device, is_idle in devices.items() if is_idle and device._profile
    )
    _native.leave()
