"""The version of CUDA's toolkit. It stands for both Numba's module and the object `runtime` in it."""

from __future__ import annotations

import functools
import re
import sys

from ... import _native
from ..._devices import Device, get_current_device, is_available
from ..._lacking import refusing

runtime = sys.modules[__name__]
is_supported_version = is_available

# What Numba's simulator gives, which has no toolkit either.
NO_VERSION = -1, -1


@functools.cache
def _version_on(device: Device) -> tuple[int, int]:
    """Of the NVRTCs that are installed, the one that compiles for this device signs its PTX."""
    module = _native.module_load(b"version.krn", "@kernel\ndef nothing():\n    pass\n", (), (), ())
    found = re.search(r"release (\d+)\.(\d+)", _native.emit(device._queue, module, "nothing", "ptx", None, (), ()))
    return (int(found[1]), int(found[2])) if found else NO_VERSION


def get_version() -> tuple[int, int]:
    device = get_current_device()
    return _version_on(device) if device._back_end == "cuda" else NO_VERSION


__getattr__ = refusing("numba.cuda.runtime")
