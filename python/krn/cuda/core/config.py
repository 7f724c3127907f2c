"""Numba's settings, with the values that describe krn. A program may assign to them, which changes nothing else."""

from typing import Any

from ... import _lacking, _switches

# krn gives none of Numba's advice, and has one pool and one default stream.
CUDA_LOW_OCCUPANCY_WARNINGS = CUDA_WARN_ON_IMPLICIT_COPY = 0
DISABLE_PERFORMANCE_WARNINGS = 1
CUDA_MEMORY_MANAGER = "default"
CUDA_PER_THREAD_DEFAULT_STREAM = 0
CUDA_ARRAY_INTERFACE_SYNC = 1
CUDA_DEBUGINFO_DEFAULT = CUDA_USE_NVIDIA_BINDING = CUDA_ENABLE_PYNVJITLINK = CUDA_ENABLE_NRT = DISABLE_JIT = 0

_SWITCHES = {
    "BOUNDSCHECK": _switches.is_checked,
    "DISABLE_CUDA": _switches.is_cuda_disabled,
    "ENABLE_CUDASIM": _switches.is_simulated,
}


def __getattr__(name: str) -> Any:
    return int(_SWITCHES[name]()) if name in _SWITCHES else _lacking.refuse("numba.cuda.config", name)
