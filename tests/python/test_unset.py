"""Checking reports the use of a local or shared element that was never set, and nothing else."""

import inspect
import re

import numpy as np
import pytest

import krn
from krn import block, cuda

PAIR = np.dtype([("count", np.int16), ("mass", np.float64)], align=True)
THREADS = 12


@cuda.jit(device=True)
def scratch(first_call):
    own = cuda.local.array(2, np.int32)
    if first_call:
        own[1] = 5
    return own[1]  # helper


@cuda.jit(debug=True)
def mistakes(case, out):
    t = cuda.threadIdx.x
    tile = cuda.shared.array((3, 5), np.float32)
    pairs = cuda.shared.array(2, PAIR)
    bins = cuda.shared.array(4, np.int32)
    long = cuda.local.array(100, np.bool_)
    waves = cuda.local.array(2, np.complex64)
    tile[t // 4, t % 4] = t
    pairs[1].count = 7
    bins[0] = 0
    long[t] = True
    waves[0] = 1j
    cuda.syncthreads()
    if t != 9:
        return
    if case == 2:
        value = tile[2, t - 5] * 2  # shared
        out[0] = value + 1
    if case == 3 and long[t + 60]:  # condition
        out[0] = 1
    if case == 4:
        out[0] = tile.T[::-1][0, t - 8]  # view
    if case == 5:
        out[0] = pairs[1].count + pairs[1].mass  # record
    if case == 6:
        cuda.atomic.add(bins, t - 6, 1)  # atomic
    if case == 7:
        for trip in range(2):
            out[0] = scratch(trip == 0)
    if case == 8:
        small = np.empty(3, np.float32)
        small[:2] = 1
        doubled = small * 2  # operation
        out[0] = doubled.sum()
    if case == 9:
        out[bins[1]] = 1  # index
    if case == 10:
        out[0] = abs(waves[t - 8])  # complex
    if case == 11:
        largest = 0.0
        if tile[0, t - 5] > 0:  # choice
            largest = 1.0
        out[0] = largest
    if case == 12:
        while bins[2] > 0:  # loop
            bins[2] -= 1


def line_of(mark):
    lines = inspect.getsource(inspect.getmodule(line_of)).splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))


def assert_reports(launch, mark, element, thread):
    with pytest.raises(UnboundLocalError) as caught:
        launch()
    assert isinstance(caught.value, krn.KernelError)
    (error,) = caught.value.diagnostics
    assert (error.file, error.line) == (__file__, line_of(mark))
    assert re.match(
        rf"element {re.escape(element)} is read, but was never set.* thread \({thread}, 0, 0\)", error.message
    )
    return error.message


@pytest.mark.parametrize(
    ("case", "mark", "element"),
    [
        (2, "shared", "[2, 4] of 'tile'"),
        (3, "condition", "[69] of 'long'"),
        (4, "view", "[1, 4] of 'tile'"),
        (5, "record", "[1] of 'pairs'"),
        (6, "atomic", "[3] of 'bins'"),
        (7, "helper", "[1] of 'own'"),
        (8, "operation", "[2] of 'small'"),
        (9, "index", "[1] of 'bins'"),
        (10, "complex", "[1] of 'waves'"),
        (11, "choice", "[0, 4] of 'tile'"),
        (12, "loop", "[2] of 'bins'"),
    ],
)
def test_a_use_names_the_read(device, case, mark, element):
    message = assert_reports(lambda: mistakes[1, THREADS](case, np.zeros(1)), mark, element, 9)
    if mark == "shared":
        assert f"line {line_of(mark) + 1} uses the value" in message


@cuda.jit(debug=True)
def spare_threads(a, out, totals):
    """Threads past the end copy and compute with what nobody set, and keep it to themselves."""
    t, i = cuda.threadIdx.x, cuda.grid(1)
    tile = cuda.shared.array(8, np.float32)
    second = cuda.shared.array(8, np.float32)
    row = cuda.local.array(8, np.float32)
    if i < a.size:
        tile[t] = a[i]
    cuda.syncthreads()
    second[t] = tile[t] * 2
    row[:] = tile
    cuda.syncthreads()
    value = second[t] + row[t]
    if value < 0:
        value = 0
    total = block.sum(value if i < a.size else 0)
    if i < a.size:
        out[i] = value
        totals[cuda.blockIdx.x] = total


def test_what_is_copied_but_never_used_is_no_mistake(device):
    a = np.array([0, -1, np.inf, 2, 3, -np.inf, 5, 6, np.nan, 8, -9], np.float32)
    out, totals = np.zeros_like(a), np.zeros(2)
    spare_threads[2, 8](a, out, totals)
    wanted = np.where(a < 0, 0, 3 * a)
    np.testing.assert_array_equal(out, wanted)
    np.testing.assert_array_equal(totals, [wanted[:8].sum(), wanted[8:].sum()])


def dynamic(out, skipped):
    t = cuda.threadIdx.x
    halves = cuda.shared.array(0, np.int32)
    wholes = cuda.shared.array(0, np.int64)
    fixed = cuda.shared.array(6, np.int8)
    if t != skipped:
        halves[t] = t
    if t != skipped - 6:
        fixed[t] = 0
    cuda.syncthreads()
    if t < out.size:
        out[t] = wholes[t] + fixed[t]  # dynamic


@pytest.mark.parametrize("optimises", [True, False])
def test_dynamic_arrays_share_what_is_set(device, optimises):
    kernel, out = cuda.jit(debug=True, opt=optimises)(dynamic), np.zeros(3, np.int64)
    assert_reports(lambda: kernel[1, 6, 0, 28](out, 5), "dynamic", "[2] of 'wholes'", 2)
    assert_reports(lambda: kernel[1, 6, 0, 28](out, 7), "dynamic", "[1] of 'fixed'", 1)
    # The second launch leaves no room for a check.
    for size in (28, cuda.get_current_device().MAX_SHARED_MEMORY_PER_BLOCK_OPTIN - 1024):
        out[:] = -1
        kernel[1, 6, 0, size](out, 12)
        np.testing.assert_array_equal(out, np.arange(6, dtype=np.int32).view(np.int64))


def test_the_largest_shared_array_still_runs(device):
    length = cuda.get_current_device().MAX_SHARED_MEMORY_PER_BLOCK // 4 - 64

    @cuda.jit(debug=True)
    def full(out, last):
        t = cuda.threadIdx.x
        tile = cuda.shared.array(length, np.int32)
        tile[-1 - t] = t
        cuda.syncthreads()
        out[t] = tile[last + t]  # full

    out = np.zeros(4, np.int32)
    full[1, 4](out, -4)
    assert out.tolist() == [3, 2, 1, 0]
    if cuda.get_current_device().MAX_SHARED_MEMORY_PER_BLOCK_OPTIN >= 64 << 10:
        assert_reports(lambda: full[1, 4](out, -5), "full", f"[{length - 5}] of 'tile'", 0)
