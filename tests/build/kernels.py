"""What test_build.py builds. stored_1.c.txt is the same in format 1, and is never made again."""

from numba import cuda

STEPS = (1, 10, 100)


@cuda.jit("void(float32[:, ::1], float32[:, ::1], float32)")
def heat(new, old, k):
    i, j = cuda.grid(2)
    if 0 < i < old.shape[0] - 1 and 0 < j < old.shape[1] - 1:
        new[i, j] = old[i, j] + k * (old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1])


@cuda.jit("void(int32[::1], int64[::1], complex64, boolean)")
def double(long, error, turn, wanted):
    """Its names are C's own, and it has no size rule."""
    i = cuda.grid(1)
    assert long[i] >= 0, "a value is negative"
    if wanted:
        cuda.atomic.add(error, 0, long[i] * STEPS[i % 3] + int(turn.imag))
