"""The survey's own kernels. They are compiled with opt=False, so that no optimization judges itself."""

import math

from numba import cuda, float32, float64


@cuda.jit
def spin(state, trips):
    """Each trip needs the last one's result, so the time is in proportion to the trips."""
    value = state[0]
    for _ in range(trips):
        value = value * value - float32(1.5)
    state[0] = value


@cuda.jit
def compare(got, wanted, got_bits, wanted_bits, found):
    """Each thread finds how many of its elements differ, their largest gap, and the largest finite value wanted."""
    thread = cuda.grid(1)
    count = gap = top = 0.0
    for i in range(thread, got.size, cuda.gridsize(1)):
        ours, theirs = float64(got[i]), float64(wanted[i])
        if math.isfinite(theirs):
            top = max(top, abs(theirs))
        if got_bits[i] != wanted_bits[i] and not (math.isnan(ours) and math.isnan(theirs)):
            count += 1
            gap = math.inf if math.isnan(ours - theirs) else max(gap, abs(ours - theirs))
    found[0, thread] = count
    found[1, thread] = gap
    found[2, thread] = top
