"""Kernels for test_races.py. As a program, it launches each and prints what came of them as JSON.

A mistake's comments mark the lines that its error must name."""

import json
import threading

import numpy as np

import krn
from krn import block, cuda


@cuda.jit(device=True)
def corner(tile):
    return tile[1, 2]  # blamed for no_barrier


def no_barrier(a):
    t, tile = cuda.threadIdx.x, cuda.shared.array((2, 4), np.float32)
    if t == 6:
        tile[1, 2] = 1  # blamed
    if t == 0:
        a[0] = corner(tile)


def cleared_too_late(a):
    t, bins = cuda.threadIdx.x, cuda.shared.array(0, np.float64)
    if t == 7:
        bins[3] = 0  # blamed
    if t == 2:
        cuda.atomic.add(bins, 3, 1.5)  # blamed


def between_blocks(a):
    view = a.reshape(4, 4)
    if cuda.threadIdx.x == 1:
        view[2, 1] = cuda.blockIdx.x  # blamed


def in_a_view(grid):
    if cuda.grid(1) == 3:
        grid[1, 2] = 1  # blamed
    if cuda.grid(1) == 4:
        grid[0, 0] = grid[1, 2]  # blamed


def skips(a):
    if cuda.threadIdx.x != 5:
        cuda.syncthreads()  # blamed
    a[cuda.grid(1)] = 1


def two_barriers(a):
    if cuda.threadIdx.x == 0:
        cuda.syncthreads()  # blamed
    else:
        cuda.syncthreads()
    a[cuda.grid(1)] = 1


def fewer_trips(a):
    for _ in range(2 + (cuda.threadIdx.x == 3)):
        a[cuda.grid(1)] = cuda.syncthreads_count(True)  # blamed


def out_of_bounds(a):
    a[cuda.grid(1) + 1] = 1  # blamed


def returns(a, sides):
    """The tuple makes krn call it from a kernel of its own."""
    t, tile = cuda.threadIdx.x, cuda.shared.array(8, np.float32)
    if t >= sides[0]:
        return
    tile[t] = t
    for trip in range(3):
        cuda.syncthreads()
        if t == trip:
            return
    a[cuda.grid(1)] = tile[t - 3]


def sums_some(a):
    if cuda.threadIdx.x % 2:
        a[cuda.grid(1)] = block.sum(cuda.threadIdx.x)


def shuffles(a):
    """Lanes 4 to 7 pass on what nobody set, but never to lane 0."""
    t, tile = cuda.threadIdx.x, cuda.shared.array(8, np.float32)
    if t < 4:
        tile[3 - t] = t + 1
    cuda.syncwarp()
    value = tile[t]
    value += cuda.shfl_down_sync(0xFF, value, 2)
    value += cuda.shfl_down_sync(0xFF, value, 1)
    if t == 0:
        a[cuda.blockIdx.x] = value


def whole_grid(a):
    i = cuda.grid(1)
    a[i] = i
    cuda.cg.this_grid().sync()
    mirrored = a[15 - i]
    cuda.cg.this_grid().sync()
    a[i] = mirrored


def flags(a):
    a[0] = 1
    cuda.atomic.add(a, 1, 0.5)
    cuda.atomic.max(a, 2, cuda.grid(1))


def narrow_neighbours(a):
    if cuda.grid(1) % 2:
        cuda.atomic.add(a, cuda.grid(1), 2)
    else:
        a[cuda.grid(1)] = 1


def locks(a, lock):
    while cuda.atomic.cas(lock, 0, 0, 1) != 0:
        pass
    cuda.threadfence()
    a[0] += 1
    cuda.threadfence()
    cuda.atomic.exch(lock, 0, 0)


def outcome(function, array, *others):
    try:
        cuda.jit(function)[2, 8, 0, 64](array, *others)
    except krn.KernelError as error:
        found = [[each.severity, each.line, each.message] for each in error.diagnostics]
        return {"class": type(error).__name__, "found": found}
    return {"array": (array if isinstance(array, np.ndarray) else array.copy_to_host()).tolist()}


def in_threads():
    kernel, arrays = cuda.jit(sums_some), np.zeros((3, 16), np.float32)
    threads = [threading.Thread(target=lambda row=row: [kernel[2, 8](row) for _ in range(5)]) for row in arrays]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return arrays.tolist()


if __name__ == "__main__":
    plain = no_barrier, cleared_too_late, between_blocks, skips, two_barriers, fewer_trips, out_of_bounds
    correct = sums_some, shuffles, whole_grid, flags
    outcomes = {each.__name__: outcome(each, np.zeros(16, np.float32)) for each in plain + correct}
    outcomes["in_a_view"] = outcome(in_a_view, cuda.to_device(np.zeros((9, 7)))[7:1:-2, 1:6].T)
    outcomes["returns"] = outcome(returns, np.zeros(16, np.float32), (6, 1))
    outcomes["narrow_neighbours"] = outcome(narrow_neighbours, np.zeros(16, np.uint8))
    outcomes["locks"] = outcome(locks, np.zeros(1), np.zeros(1, np.int32))
    values = cuda.to_device(np.array([3, 0, -np.inf, 2, 1], np.float32))
    outcomes["operations"] = [np.sort(values).copy_to_host().tolist(), float((values[:2] * 2).sum())]
    outcomes["threads"] = in_threads()
    print(json.dumps(outcomes))
