"""The options `schedule` and `tune`, and a launcher's `tune`."""

import numpy as np
import pytest

import krn
from krn import cuda

SCHEDULE = "swap(x,y) lanes(y,4) block(8,4)"


def add(total, a):
    i, j = cuda.grid(2)
    if i < a.shape[0] and j < a.shape[1]:
        total[i, j] += a[i, j]


def table(shape):
    values = np.array([0, np.nan, np.inf, -1.5, 7, -np.inf, 0.25], np.float32)
    return np.resize(values, shape)


@pytest.mark.parametrize("shape", [(33, 70), (1, 70), (33, 1), (1, 1)])
def test_forced_schedule_serves_an_axis_of_one_thread(device, shape):
    total, a = np.ones(shape, np.float32), table(shape)
    cuda.jit(schedule=SCHEDULE)(add).over(shape)(total, a)
    np.testing.assert_array_equal(total, a + 1)


def test_kernel_with_a_forced_schedule_takes_a_signature_and_can_be_inspected(device):
    kernel = cuda.jit("void(float32[:, ::1], float32[:, ::1])", schedule=SCHEDULE)(add)
    total, a = np.ones((33, 70), np.float32), table((33, 70))
    kernel[(5, 9), (8, 8)](total, a)
    np.testing.assert_array_equal(total, a + 1)
    (signature,) = kernel.signatures
    assert "exactly the threads that the source is written for" in kernel.inspect_source(signature)
    assert "each block of 8 runs 32" in kernel.emit(total, a, launch=kernel[(5, 9), (8, 8)])
    assert kernel.get_max_threads_per_block(signature) >= 32


def test_illegal_schedule_names_the_step(device):
    with pytest.raises(krn.ArgumentError, match=r"the step 'lanes\(z,2\)' is illegal for 'add'"):
        cuda.jit(schedule="lanes(z,2)")(add)[(1, 1), (4, 4)](table((4, 4)), table((4, 4)))


def test_tuning_gives_its_table_and_leaves_the_arrays_alone(device):
    a = table((301, 503))
    total = cuda.to_device(np.ones_like(a))
    launcher = cuda.jit(add)[(19, 32), (16, 16)]
    candidates = launcher.tune(total, a)
    assert "none" in [each.schedule for each in candidates]
    assert [each.seconds > 0 for each in candidates if each.is_chosen] == [True]
    assert (total.copy_to_host() == 1).all()
    launcher(total, a)
    np.testing.assert_array_equal(total.copy_to_host(), a + 1)


def test_tuning_at_the_first_launch_leaves_the_result_of_one(device):
    total, a = np.ones((301, 503), np.float32), table((301, 503))
    cuda.jit(tune="now")(add)[(19, 32), (16, 16)](total, a)
    np.testing.assert_array_equal(total, a + 1)


@cuda.jit(device=True)
def larger(one, other):
    if one > other:
        return one
    return other


def row_peaks(peaks, a):
    i = cuda.grid(1)
    if i < a.shape[0]:
        own = cuda.local.array(2, np.float32)
        own[0] = own[1] = 0
        for j in range(a.shape[1]):
            own[j % 2] = larger(a[i, j], own[j % 2])
        peaks[i] = own[0] + own[1]


@pytest.mark.parametrize("rows", [3, 100, 1000])
def test_split_keeps_the_loops_where_the_data_fills_little_of_the_grid(device, rows):
    line = row_peaks.__code__.co_firstlineno + 5
    peaks, a = np.zeros(rows, np.float32), table((rows, 30))
    cuda.jit(schedule=f"split unroll(line {line},4)")(row_peaks)[4, 256](peaks, a)
    halves = [np.fmax.reduce(a[:, start::2], axis=1, initial=0) for start in (0, 1)]
    np.testing.assert_array_equal(peaks, halves[0] + halves[1])
