"""xoroshiro128+ for the host, and for Numba's CPU functions. A kernel that names one of these gets the builtin.

ir/prelude/random.krn has the same steps. Here sums and products are NumPy's functions, which wrap with no warning.
"""

from __future__ import annotations

import math
import sys
from typing import Any, TypeVar

import numpy as np

_Function = TypeVar("_Function")

_JUMP = np.uint64(0xBEAC0467EBA5FACB), np.uint64(0xD86B048B86AA9922)
_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_MIXES = (np.uint64(30), np.uint64(0xBF58476D1CE4E5B9)), (np.uint64(27), np.uint64(0x94D049BB133111EB))
_BELOW_ONE = np.float32(1 - 2.0**-24)


def _for_numba_too(function: _Function) -> _Function:
    extending = sys.modules.get("numba.core.extending")
    return extending.register_jitable(function) if extending else function


@_for_numba_too
def _rotated(bits: Any, count: int) -> Any:
    return bits << np.uint64(count) | bits >> np.uint64(64 - count)


@_for_numba_too
def xoroshiro128p_next(states: Any, index: int) -> Any:
    state = states[int(index)]
    first, second = state["s0"], state["s1"]
    mixed = first ^ second
    state["s0"] = _rotated(first, 55) ^ mixed ^ mixed << np.uint64(14)
    state["s1"] = _rotated(mixed, 36)
    return np.add(first, second)


@_for_numba_too
def xoroshiro128p_jump(states: Any, index: int) -> None:
    state = states[int(index)]
    first = second = np.uint64(0)
    for word in _JUMP:
        for bit in range(64):
            if word >> np.uint64(bit) & np.uint64(1):
                first, second = first ^ state["s0"], second ^ state["s1"]
            xoroshiro128p_next(states, index)
    state["s0"], state["s1"] = first, second


@_for_numba_too
def init_xoroshiro128p_state(states: Any, index: int, seed: int) -> None:
    bits = np.add(np.uint64(seed), _INCREMENT)
    for shift, factor in _MIXES:
        bits = np.multiply(bits ^ bits >> shift, factor)
    state = states[int(index)]
    state["s0"] = state["s1"] = bits ^ bits >> np.uint64(31)


@_for_numba_too
def init_xoroshiro128p_states_cpu(states: Any, seed: int, subsequence_start: int) -> None:
    for index in range(len(states)):
        if index:
            states[index] = states[index - 1]
        else:
            init_xoroshiro128p_state(states, 0, seed)
        for _ in range(1 if index else int(subsequence_start)):
            xoroshiro128p_jump(states, index)


@_for_numba_too
def uint64_to_unit_float64(x: Any) -> Any:
    return np.float64(np.uint64(x) >> np.uint64(11)) * 2.0**-53


@_for_numba_too
def uint64_to_unit_float32(x: Any) -> Any:
    return min(np.float32(uint64_to_unit_float64(x)), _BELOW_ONE)


@_for_numba_too
def xoroshiro128p_uniform_float32(states: Any, index: int) -> Any:
    return uint64_to_unit_float32(xoroshiro128p_next(states, index))


@_for_numba_too
def xoroshiro128p_uniform_float64(states: Any, index: int) -> Any:
    return uint64_to_unit_float64(xoroshiro128p_next(states, index))


@_for_numba_too
def xoroshiro128p_normal_float64(states: Any, index: int) -> Any:
    size = np.float32(xoroshiro128p_uniform_float64(states, index))
    angle = np.float32(xoroshiro128p_uniform_float64(states, index))
    return np.sqrt(-2 * np.float64(np.log(size))) * np.cos(2 * math.pi * np.float64(angle))


@_for_numba_too
def xoroshiro128p_normal_float32(states: Any, index: int) -> Any:
    return np.float32(xoroshiro128p_normal_float64(states, index))
