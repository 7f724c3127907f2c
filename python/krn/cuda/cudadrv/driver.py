"""The parts of numba.cuda.cudadrv.driver that programs use."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, NoReturn

from ... import _devices, _vendor
from ..._arrays import DeviceNDArray
from ..._devices import Device, MemoryInfo, get_current_device, gpus
from ..._errors import CudaAPIError, CudaDriverError, CudaSupportError, LinkerError
from ..._lacking import refuse_member, refusing
from ..._streams import Event, Stream, event_elapsed_time
from .runtime import NO_VERSION

__all__ = [
    "Context",
    "CudaAPIError",
    "CudaDriverError",
    "CudaSupportError",
    "Device",
    "Event",
    "LinkerError",
    "MemoryInfo",
    "Stream",
    "device_ctypes_pointer",
    "device_memory_size",
    "device_pointer",
    "driver",
    "event_elapsed_time",
    "get_version",
    "is_device_memory",
    "profile_start",
    "profile_stop",
    "profiling",
]

Context = Device


def _is_cuda() -> bool:
    return get_current_device()._back_end == "cuda"


def get_version() -> tuple[int, int]:
    """The newest CUDA that the driver serves."""
    if not _is_cuda():
        return NO_VERSION
    version = _vendor.cuda_number("cuDriverGetVersion")
    return version // 1000, version % 1000 // 10


class _Driver:
    get_version = staticmethod(get_version)
    get_device = staticmethod(lambda devnum=0: gpus[devnum])
    get_device_count = staticmethod(lambda: len(gpus))
    list_devices = staticmethod(lambda: gpus.lst)
    reset = staticmethod(_devices.close)
    is_available = property(lambda self: _devices.is_available())
    initialization_error = property(lambda self: _devices.cuda_error())

    def ensure_initialized(self) -> None:
        get_current_device()

    def __getattr__(self, name: str) -> NoReturn:
        refuse_member(self, name)


driver = _Driver()


def _raise_driver_not_found() -> NoReturn:
    raise CudaSupportError(_devices.cuda_error() or "no device was found")


def is_device_memory(obj: object) -> bool:
    return isinstance(obj, DeviceNDArray)


def device_ctypes_pointer(obj: DeviceNDArray) -> Any:
    return obj.device_ctypes_pointer


def device_pointer(obj: DeviceNDArray) -> int:
    return obj.device_ctypes_pointer.value or 0


def device_memory_size(devmem: DeviceNDArray) -> int:
    return devmem.alloc_size


def _tell_profiler(function: str) -> None:
    """NVIDIA's profilers can be told to record only between these calls. OpenCL has no such thing."""
    if _is_cuda():
        _vendor.call_in_context(get_current_device(), function)


def profile_start() -> None:
    _tell_profiler("cuProfilerStart")


def profile_stop() -> None:
    _tell_profiler("cuProfilerStop")


@contextlib.contextmanager
def profiling() -> Iterator[None]:
    profile_start()
    try:
        yield
    finally:
        profile_stop()


__getattr__ = refusing("numba.cuda.cudadrv.driver")
