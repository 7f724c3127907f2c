"""xoroshiro128+, with the streams that Numba gives for the same seed."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from .. import _native, types
from .._arrays import DeviceNDArray
from .._elements import as_integer
from .._lacking import refuse
from .._streams import StreamLike, as_stream, place_of

xoroshiro128p_dtype = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)
xoroshiro128p_type = types.from_dtype(xoroshiro128p_dtype)

_IN_KERNELS = """
    xoroshiro128p_next xoroshiro128p_jump xoroshiro128p_uniform_float32 xoroshiro128p_uniform_float64
    xoroshiro128p_normal_float32 xoroshiro128p_normal_float64 init_xoroshiro128p_state uint64_to_unit_float32
    uint64_to_unit_float64
"""

__all__ = ["create_xoroshiro128p_states", "init_xoroshiro128p_states", "xoroshiro128p_dtype", "xoroshiro128p_type"]
__all__ += _IN_KERNELS.split()


def create_xoroshiro128p_states(n: int, seed: int, subsequence_start: int = 0, stream: StreamLike = 0) -> DeviceNDArray:
    """`n` generators, each 2**64 steps after the last."""
    device = place_of(stream)[0]
    handle = _native.array_random_states(
        device._queue, as_integer(n, "the count of states"), int(seed), int(subsequence_start)
    )
    return DeviceNDArray._over(device, handle, xoroshiro128p_dtype, as_stream(stream))


def init_xoroshiro128p_states(
    states: DeviceNDArray, seed: int, subsequence_start: int = 0, stream: StreamLike = 0
) -> None:
    states.copy_to_device(create_xoroshiro128p_states(len(states), seed, subsequence_start, stream), stream)


def __getattr__(name: str) -> Any:
    """Numba must have been imported by the time that these are made, if its functions are to call them."""
    if name not in (*_IN_KERNELS.split(), "init_xoroshiro128p_states_cpu"):
        refuse("numba.cuda.random", name)
    return globals().setdefault(name, getattr(importlib.import_module("krn._host_random"), name))
