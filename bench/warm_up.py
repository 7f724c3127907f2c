"""Runs before any kernel is timed, so that no first launch pays for loading a compiler."""

from numba import cuda, float32


@cuda.jit
def warm_up(out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = float32(i + 1)
