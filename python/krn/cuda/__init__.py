"""Stands for numba.cuda, on any device."""

import contextlib as _contextlib
import pkgutil as _pkgutil
from typing import Any as _Any

from .. import _intrinsics, types
from .._arguments import In, InOut, Out, wrap_arg
from .._arrays import DeviceNDArray
from .._creation import arange as arange
from .._creation import (
    as_cuda_array,
    device_array,
    device_array_like,
    from_cuda_array_interface,
    from_dlpack,
    is_cuda_array,
    to_device,
)
from .._creation import asarray as asarray
from .._creation import asnumpy as asnumpy
from .._creation import empty as empty
from .._creation import empty_like as empty_like
from .._creation import full as full
from .._creation import full_like as full_like
from .._creation import linspace as linspace
from .._creation import ones as ones
from .._creation import ones_like as ones_like
from .._creation import sort_by_key as sort_by_key
from .._creation import zeros as zeros
from .._creation import zeros_like as zeros_like
from .._devices import (
    Device,
    close,
    cuda_error,
    current_context,
    detect,
    get_current_device,
    gpus,
    is_available,
    is_float16_supported,
    list_devices,
    select_device,
    synchronize,
    trim,
)
from .._devices import require_context as require_context
from .._errors import CudaSupportError as CudaSupportError
from .._graphs import Graph, capture
from .._gufuncs import guvectorize
from .._jit import jit
from .._pinned import mapped, mapped_array, mapped_array_like, pinned, pinned_array, pinned_array_like
from .._streams import Event, Stream, default_stream, event, event_elapsed_time, external_stream, stream
from .._ufuncs import Reduce
from .._ufuncs import cuda_vectorize as vectorize
from . import bf16, cudadrv, devicearray, libdevice, random

reduce = Reduce
is_supported_version = is_available  # A driver that is too old cannot be opened.
is_bfloat16_supported = is_available  # It is computed as float32, which every device has.
managed_array = mapped_array
legacy_default_stream = per_thread_default_stream = default_stream
defer_cleanup = _contextlib.nullcontext
implementation = "krn"


def is_fp8_supported() -> bool:
    return False


_IN_KERNELS = """
    grid gridsize threadIdx blockIdx blockDim gridDim laneid warpsize shared local const atomic cg fp16 syncthreads
    syncthreads_count syncthreads_and syncthreads_or syncwarp threadfence threadfence_block threadfence_system
    shfl_sync shfl_up_sync shfl_down_sync shfl_xor_sync all_sync any_sync eq_sync ballot_sync match_any_sync
    match_all_sync activemask lanemask_lt nanosleep selp popc brev clz ffs fma cbrt literal_unroll
    ldca ldcg ldcs ldlu ldcv stcg stcs stwb stwt
"""

# Few programs use these, so each is imported when it is first asked for.
_ON_DEMAND = {
    **{name: f"krn.cuda.{name}" for name in ("core", "dispatcher", "errors", "extending", "kernels", "testing")},
    **{name: f"krn.cuda.cudadrv.{name}" for name in ("devices", "driver")},
    **{name: f"krn.cuda.cudadrv.driver:{name}" for name in ("profile_start", "profile_stop", "profiling")},
    **dict.fromkeys(("api", "args", "decorators", "intrinsics", "stubs"), "krn.cuda"),
    "KernelRuntimeError": "krn.cuda.errors:KernelRuntimeError",
    "MemoryInfo": "krn._devices:MemoryInfo",
    "config": "krn.cuda.core.config",
    "runtime": "krn.cuda.cudadrv.runtime",
}

# It leaves out zeros, arange and their kin, which would hide NumPy's in a program that imports * from both.
__all__ = [
    "Device",
    "DeviceNDArray",
    "Event",
    "Graph",
    "In",
    "InOut",
    "Out",
    "Reduce",
    "Stream",
    "as_cuda_array",
    "bf16",
    "capture",
    "close",
    "cuda_error",
    "cudadrv",
    "current_context",
    "default_stream",
    "defer_cleanup",
    "detect",
    "device_array",
    "device_array_like",
    "devicearray",
    "event",
    "event_elapsed_time",
    "external_stream",
    "from_cuda_array_interface",
    "from_dlpack",
    "get_current_device",
    "gpus",
    "guvectorize",
    "is_available",
    "is_bfloat16_supported",
    "is_cuda_array",
    "is_float16_supported",
    "is_supported_version",
    "jit",
    "legacy_default_stream",
    "libdevice",
    "list_devices",
    "managed_array",
    "mapped",
    "mapped_array",
    "mapped_array_like",
    "per_thread_default_stream",
    "pinned",
    "pinned_array",
    "pinned_array_like",
    "random",
    "reduce",
    "select_device",
    "stream",
    "synchronize",
    "to_device",
    "trim",
    "types",
    "vectorize",
    "wrap_arg",
]
__all__ += _IN_KERNELS.split()


def __getattr__(name: str) -> _Any:
    """The builtins of kernels, the types, and what is imported on demand."""
    if name in _ON_DEMAND:
        return globals().setdefault(name, _pkgutil.resolve_name(_ON_DEMAND[name]))
    kind = getattr(types, name, None)
    kind = kind if isinstance(kind, types.Type) else types._vector(name, True)
    return _intrinsics.look_up(globals(), "numba.cuda", name, name in _IN_KERNELS.split(), kind)
