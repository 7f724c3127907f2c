"""Ordinary kernels that some driver compiles wrongly unless krn avoids its fault."""

import numpy as np
import pytest

from krn import cuda

pytestmark = pytest.mark.drivers

# Enough for a CPU's cores to run blocks at the same time.
BLOCKS, THREADS = 2001, 64


@pytest.fixture
def a():
    return np.random.default_rng(0).integers(0, 1000, (BLOCKS, THREADS))


# PoCL 3 gives all blocks one copy of a shared array whose address goes to a function that it has not inlined.


def test_several_votes(device, a):
    @cuda.jit
    def k(out, a):
        b, t = cuda.blockIdx.x, cuda.threadIdx.x
        out[b, t] = cuda.syncthreads_count(a[b, t] % 2) + cuda.syncthreads_count(a[b, t] % 3)
        out[b, t] += cuda.syncthreads_count(a[b, t] % 5) + cuda.syncthreads_count(a[b, t] % 7)
        out[b, t] += 1000 * cuda.syncthreads_or(a[b, t] == 0) + 2000 * cuda.syncthreads_and(a[b, t] > 9)

    out = np.zeros_like(a)
    k[BLOCKS, THREADS](out, a)
    wanted = sum((a % m != 0).sum(1) for m in (2, 3, 5, 7)) + 1000 * (a == 0).any(1) + 2000 * (a > 9).all(1)
    np.testing.assert_array_equal(out, np.broadcast_to(wanted[:, None], a.shape))


@pytest.mark.parametrize("options", [{}, {"opt": False}], ids=["default", "unoptimised"])
def test_several_atomics_on_one_shared_cell(device, a, options):
    @cuda.jit(**options)
    def k(out, a):
        b, t = cuda.blockIdx.x, cuda.threadIdx.x
        total, most = cuda.shared.array(1, np.float64), cuda.shared.array(1, np.float32)
        if t == 0:
            total[0], most[0] = 0, 0
        cuda.syncthreads()
        cuda.atomic.add(total, 0, a[b, t])
        cuda.atomic.add(total, 0, a[b, t] % 7)
        cuda.atomic.add(total, 0, 1)
        cuda.atomic.nanmax(most, 0, a[b, t] % 500)
        cuda.atomic.nanmax(most, 0, a[b, t] // 2)
        cuda.syncthreads()
        out[b] = total[0], most[0]

    out = np.zeros((BLOCKS, 2))
    k[BLOCKS, THREADS](out, a)
    np.testing.assert_array_equal(out.T, [(a + a % 7 + 1).sum(1), np.maximum(a % 500, a // 2).max(1)])


# PoCL 7 repeats a load after the stores that follow it.


@pytest.mark.parametrize("is_shared", [False, True], ids=["global", "shared"])
def test_a_value_read_before_a_barrier_survives_the_store_after_it(device, a, is_shared):
    @cuda.jit
    def k(a):
        b, t = cuda.blockIdx.x, cuda.threadIdx.x
        row = cuda.shared.array(THREADS, np.int64) if is_shared else a[b]
        row[t] = a[b, t]
        cuda.syncthreads()
        mirrored = row[THREADS - 1 - t]
        cuda.syncthreads()
        row[t] = mirrored
        cuda.syncthreads()
        a[b, t] = row[t]

    wanted = a[:, ::-1].copy()
    k[BLOCKS, THREADS](a)
    np.testing.assert_array_equal(a, wanted)


def test_a_value_survives_its_own_store_and_a_loop(device, a):
    @cuda.jit
    def k(out, a, steps):
        b, t = cuda.blockIdx.x, cuda.threadIdx.x
        value = a[b, t]
        a[b, t] = 0
        for step in range(steps):
            out[b, t] = out[b, t] * 3 + step
        out[b, t] += value

    out, wanted = np.zeros_like(a), a + 18
    k[BLOCKS, THREADS](out, a, 4)
    np.testing.assert_array_equal(out, wanted)
    assert not a.any()


# PoCL 7 runs thread 0 twice where a block's x side is 1.


@pytest.mark.parametrize("waits", [False, True], ids=["no barrier", "barrier"])
@pytest.mark.parametrize("block", [(1, 1), (1, 4), (2, 2)], ids=str)
def test_each_thread_of_a_narrow_block_runs_once(device, block, waits):
    @cuda.jit
    def k(counts, steps):
        x, y = cuda.grid(2)
        for step in range(steps):
            for inner in range(step):
                cuda.atomic.add(counts, (x, y), inner + 1)
            if waits:
                cuda.syncthreads()
        counts[x, y] += 100

    counts = np.zeros((3 * block[0], block[1]), np.int32)
    k[3, block](counts, 5)
    np.testing.assert_array_equal(counts, 120)


# PoCL 7 runs threads as lanes of a vector, with one local array for them all.


@pytest.mark.parametrize("waits", [False, True], ids=["no barrier", "barrier"])
def test_each_thread_has_its_own_local_array(device, a, waits):
    @cuda.jit
    def k(out, a):
        b, t = cuda.blockIdx.x, cuda.threadIdx.x
        pair = cuda.local.array(2, np.int64)
        if waits:
            cuda.syncthreads()
        value = a[b, t]
        pair[0], pair[1] = 1, 2
        if t & 1:
            pair[t & 1] = value
        out[b, t] = pair[value & 1] + pair[0] + pair[1]

    out, second = np.zeros_like(a), np.where(np.arange(THREADS) & 1, a, 2)
    k[BLOCKS, THREADS](out, a)
    np.testing.assert_array_equal(out, np.where(a & 1, second, 1) + 1 + second)


# PoCL 3 keeps one copy, across a barrier, of some values that differ between threads.


@pytest.mark.parametrize("leaves", [False, True], ids=["flag", "return"])
def test_a_threads_own_test_under_a_common_one(device, a, leaves):
    @cuda.jit
    def k(out, a, lengths, is_padded):
        b, t = cuda.blockIdx.x, cuda.threadIdx.x
        row, is_valid = cuda.shared.array(THREADS, np.int64), True
        if is_padded and t >= lengths[b]:
            if leaves:
                return
            is_valid = False
        row[t] = a[b, t] if is_valid else 0
        cuda.syncthreads()
        if is_valid:
            out[b, t] = row[t] - row[0]

    out, lengths = np.full_like(a, -1), 1 + a[:, 0] % THREADS
    k[BLOCKS, THREADS](out, a, lengths, True)
    np.testing.assert_array_equal(out, np.where(np.arange(THREADS) < lengths[:, None], a - a[:, :1], -1))


def by_counting(edges, value):
    place = 0
    while edges[place] < value:
        place += 1
    return place


def by_the_last_load(edges, value):
    for place in range(1_000_000):
        edge = edges[place]
        if edge >= value:
            break
    return edge // 100


def from_numbers_alone(value):
    place = 0
    while True:
        if 100 * place >= value ^ (place >> 5):
            return place
        place += 1


@pytest.mark.parametrize("search", [by_counting, by_the_last_load, lambda _, value: from_numbers_alone(value)])
def test_the_result_of_a_search_survives_a_barrier(device, a, search):
    @cuda.jit
    def k(out, a, edges):
        b, t = cuda.blockIdx.x, cuda.threadIdx.x
        row = cuda.shared.array(THREADS, np.int64)
        place = search(edges, a[b, t])
        row[t] = a[b, t]
        cuda.syncthreads()
        out[b, t] = place + row[0]

    out, edges = np.zeros_like(a), np.arange(11) * 100
    k[BLOCKS, THREADS](out, a, edges)
    np.testing.assert_array_equal(out, np.searchsorted(edges, a) + a[:, :1])


# PoCL 3 sends all threads the way of thread 0, after a loop with a barrier that may run no times.


def test_threads_part_after_a_loop_with_a_barrier(device, a):
    def body(value, total, turns, steps, t):
        for _ in range(turns):
            for z in range(value & 3):
                t += z + (total & 3)
            for z in range(steps):
                if value % 5 == z:
                    total = 0
                    break
        return total * 5 + t

    @cuda.jit
    def k(out, a, steps):
        b, t = cuda.blockIdx.x, cuda.threadIdx.x
        total = a[b, t]
        for _ in range(b & 3):
            total += cuda.syncthreads_count(1)
        out[b, t] = body(a[b, t], total, b & 3, steps, t)

    out = np.zeros_like(a)
    k[BLOCKS, THREADS](out, a, 3)
    wanted = [[body(x, x + THREADS * (b & 3), b & 3, 3, t) for t, x in enumerate(a[b].tolist())] for b in range(BLOCKS)]
    np.testing.assert_array_equal(out, wanted)


# PoCL 3's compiler finishes a wide vector loop with a narrower one, whose counter starts again from 0.


def test_a_counter_that_decides_narrow_elements(device):
    @cuda.jit
    def k(out, columns, rows):
        j, i = cuda.grid(2)
        if j >= columns or i >= rows:
            return
        for layer in range(out.shape[1]):
            for n in range(out.shape[3]):
                out[i][layer][j][n] = n % 3 != 1

    out = np.zeros((8, 3, 4, 50), bool)
    k[(4, 3), (1, 16)](out, 4, 8)
    np.testing.assert_array_equal(out, np.broadcast_to(np.arange(50) % 3 != 1, out.shape))


# PoCL's compiler loads for several threads or trips at once, as if a strided subscript did not wrap between them.


@pytest.mark.parametrize("stride", [3, 7])
def test_a_strided_subscript_that_wraps(device, a, stride):
    @cuda.jit
    def k(out, again, a):
        tile = cuda.shared.array(THREADS, np.float32)
        b, t = cuda.blockIdx.x, cuda.threadIdx.x
        tile[t] = a[b, t]
        cuda.syncthreads()
        out[b, t] = tile[t * stride % THREADS]
        cuda.syncthreads()
        if t == 0:
            for n in range(THREADS):
                again[b, n] = tile[n * stride % THREADS]

    out, again = np.zeros((2, *a.shape), np.float32)
    k[BLOCKS, THREADS](out, again, a)
    np.testing.assert_array_equal([out, again], 2 * [a[:, np.arange(THREADS) * stride % THREADS]])


# NVIDIA's assembler joins two minima or maxima of integers for Hopper, and loses a negation.


@pytest.mark.parametrize("lineinfo", [False, True])
def test_a_negation_within_two_extremes(device, a, lineinfo):
    @cuda.jit(lineinfo=lineinfo)
    def k(out, x, y, z):
        i = cuda.grid(1)
        out[0, i] = max(np.int32(-x[i]), y[i], z[i])
        out[1, i] = min(y[i], np.int32(-z[i]), x[i])
        out[2, i] = max(np.int32(abs(y[i])), z[i])

    x, y, z = (a.reshape(3, -1) - 500).astype(np.int32)
    out = np.zeros((3, x.size), np.int32)
    k[BLOCKS // 3, THREADS](out, x, y, z)
    np.testing.assert_array_equal(out, [np.max([-x, y, z], 0), np.min([x, y, -z], 0), np.maximum(abs(y), z)])
