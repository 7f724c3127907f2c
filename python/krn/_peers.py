"""Tells the extension how to read the arrays and current streams of PyTorch and CuPy, once they are imported."""

from __future__ import annotations

import contextlib
import sys

import numpy as np

from . import _native, types
from ._devices import open_device
from ._elements import BFLOAT16, CODES
from ._holding import is_recording
from ._streams import Stream

# Each library's stream that was last seen, since adopting one costs several launches.
_latest: dict[str, Stream] = {}


def _meet(name: str) -> tuple[object, ...] | None:
    """The class of its arrays, its element types' codes, and what gives its stream. None while it is being imported."""
    library = sys.modules[name]
    if getattr(getattr(library, "__spec__", None), "_initializing", False):
        return None
    if name == "cupy":
        codes = dict(CODES)
        with contextlib.suppress(TypeError):  # Without ml_dtypes, CuPy has no bfloat16 either.
            codes[types.bfloat16.dtype] = BFLOAT16
        return library.ndarray, codes, library.cuda.get_current_stream
    named = {dtype.name: code for dtype, code in CODES.items()} | {"bfloat16": BFLOAT16}
    codes = {getattr(library, name): code for name, code in named.items() if hasattr(library, name)}
    # PyTorch's own compiled kernels ask this way. A build for the CPU alone lacks it.
    current_stream = getattr(library._C, "_cuda_getCurrentRawStream", None)
    return (library.Tensor, codes, current_stream) if current_stream else ()


def _find_captured(name: str, device_name: str, pointer: int) -> Stream | None:
    """The library's current stream, if it is being captured. PyTorch never destroys a stream, but CuPy does."""
    device = open_device(device_name)
    stream = _latest.get(name)
    if stream is None or (stream._device, stream.handle) != (device, pointer):
        owner = sys.modules[name].cuda.get_current_stream(device.id) if name == "cupy" else None
        stream = _latest[name] = Stream(device, pointer, owner)
    # A graph of krn's own takes the work whatever its stream.
    return stream if _native.owners_being_collected() is None and is_recording(stream._queue) else None


def serve(back_end: str = "cuda") -> None:
    _native.set_peer_hooks(np.ndarray, _meet, _find_captured, back_end)
