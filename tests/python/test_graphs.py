"""Graphs from Python, beside the same steps in NumPy."""

import gc
import itertools
import threading
import weakref

import numpy as np
import pytest

import krn
from krn import cuda

SIZE = 100_003


@cuda.jit
def advance(new, old, dt, t):
    i = cuda.grid(1)
    if i < old.size:
        new[i] = old[i - 1] * dt + t


@cuda.jit(debug=True, opt=False)
def limited(values, limit):
    assert values[0] < limit, "too large"
    values[0] += 1


def test_a_time_loop_changes_its_numbers_and_swaps_its_arrays(device):
    host = np.random.default_rng(0).integers(-9, 9, SIZE).astype(np.float64)
    host[[3, 50, 700]] = np.nan, np.inf, -0.0
    old, new = cuda.to_device(host), cuda.device_array(SIZE)
    with cuda.capture() as graph:
        advance.forall(SIZE)(new, old, 1.0, 0.0)
    assert not new.copy_to_host().any()
    for step in range(6):
        graph.set(t=step, dt=np.float32(0.5) if step % 2 else 2.0)
        graph.launch()
        graph.replace((old, new), (new, old))
        old, new, host = new, old, np.roll(host, 1) * (0.5 if step % 2 else 2.0) + step
    np.testing.assert_array_equal(old.copy_to_host(), host)


def test_one_launch_or_one_array_is_set_by_name(device):
    a, b, other = cuda.to_device([1.0]), cuda.device_array(1), cuda.to_device([5.0])
    with cuda.capture() as graph:
        advance[1, 1](b, a, 10.0, 1.0)
        advance[1, 1](a, b, t=2.0, dt=10.0)
    graph.set({"advance[1].t": 3, "advance[0].old": other})
    graph.launch()
    assert a[0] == 513


def test_array_operations_streams_and_pinned_copies_are_recorded(device):
    pinned, result = cuda.pinned_array(SIZE, np.int32), cuda.pinned_array(SIZE, np.int64)
    values, streams = cuda.device_array(SIZE, np.int32), [cuda.stream(), cuda.stream()]
    with cuda.capture() as graph:
        values.copy_to_device(pinned, streams[0])
        values[0] = -5
        ordered = np.sort(values * 2 + 1)
        ordered[ordered > 100] = 0
        sums = ordered.cumsum() - ordered.sum()
        sums.copy_to_host(result, streams[1])
    for seed in range(3):
        pinned[:] = host = np.random.default_rng(seed).integers(-99, 99, SIZE, np.int32)
        graph.launch(streams[seed % 2])
        cuda.synchronize()
        host[0] = -5
        wanted = np.sort(host * 2 + 1)
        wanted[wanted > 100] = 0
        np.testing.assert_array_equal(result, wanted.cumsum() - wanted.sum())


def test_elements_and_folds_are_recorded_with_no_wait(device):
    add, host = krn.vectorize(lambda a, b: a + b), np.arange(5.0)
    d = cuda.to_device(host)
    with cuda.capture() as graph:
        d[0], d[4] = d[4], d[0]
        d[2] += np.dot(d, 2.0).take(1)
        d[1] = add.reduce(np.roll(d, 1))
    for _ in range(3):
        graph.launch()
        host[0], host[4] = host[4], host[0]
        host[2] += 2 * host[1]
        host[1] = host.sum()
    np.testing.assert_array_equal(d.copy_to_host(), host)


def test_pinned_copies_are_recorded_with_no_stream(device):
    given, result, d = cuda.pinned_array((2, 3)), cuda.pinned_array((2, 3)), cuda.zeros((2, 3))
    with cuda.capture() as graph:
        d.copy_to_device(given)
        d[0] = given[1]
        (d * given).copy_to_host(result)
    for step in range(2):
        given[:] = np.arange(6).reshape(2, 3) + step
        graph.launch()
        cuda.synchronize()
        np.testing.assert_array_equal(result, given[[1, 1]] * given)


def test_a_pinned_number_or_array_of_another_type_is_read_at_each_start(device):
    number, row, out = cuda.pinned_array(()), cuda.pinned_array(2, np.int32), cuda.zeros((9, 2))
    add, picks = krn.vectorize(lambda a, b: a + b), cuda.asarray([0, 1])

    @cuda.guvectorize(["void(float64[:], float64, float64[:])"], "(n),()->(n)")
    def scale(values, factor, scaled):
        for j in range(values.size):
            scaled[j] = values[j] * factor

    ones = cuda.ones(2)
    with cuda.capture() as graph:
        out[0] = ones + number
        out[1] = number
        out[2, picks] = number
        out[3] = add(ones, number)
        out[4] = cuda.full(2, number)
        out[5] = scale(scale(ones, 2.0), number)
        out[6] = row
        out[7] = number < 4 * ones
        out[8] = np.float64(0.5) < ones
    for value in (3, 5):
        number[...], row[:] = value, (value, -value)
        graph.launch()
        columns = [value + 1, value, value, value + 1, value, 2 * value, value, value < 4, 1]
        assert out.get()[:, 0].tolist() == columns
        assert out[6, 1] == -value


def test_pinned_arrays_are_replaced(device):
    one, other, values = cuda.pinned_array(3), cuda.pinned_array(3), cuda.zeros(3)
    one[:], other[:] = 1, 2
    with cuda.capture() as graph:
        values.copy_to_device(one)
    graph.replace((one, other))
    del other
    gc.collect()
    graph.launch()
    assert values.tolist() == [2] * 3


def test_a_failure_is_raised_by_the_next_wait(device):
    values = cuda.device_array(1, np.int32)
    with cuda.capture() as graph:
        limited[1, 1](values, 2)
    for _ in range(3):
        graph.launch()
    with pytest.raises(AssertionError, match="too large"):
        cuda.synchronize()
    assert values[0] == 2


MISTAKES = {
    "a read to host memory": lambda values: values.copy_to_host(),
    "a read": lambda values: float(values.sum()),
    "'median' runs on the host": np.median,
    "'add.at' runs on the host": lambda values: np.add.at(values, 0, 1),
    "a selection": lambda values: values[values > 1],
    "a wait for the device": lambda values: cuda.synchronize(),
    "a copy from host memory": lambda values: cuda.to_device(np.ones(3)),
    "a copy from host": lambda values: values + np.ones(()),
    "'old' of 'advance' is a host array": lambda values: advance[1, 1](values, np.ones(2), 1.0, 1.0),
    "an event": lambda values: cuda.event().record(),
    "another recording": lambda values: cuda.capture().__enter__(),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_what_cannot_be_recorded_is_an_error_that_ends_the_recording(device, message):
    values = cuda.to_device([1.0, 2.0])
    with pytest.raises(krn.ArgumentError, match=f"{message}.* recorded in a graph"), cuda.capture() as graph:
        MISTAKES[message](values)
    with pytest.raises(krn.ArgumentError, match="its recording failed"):
        graph.launch()
    assert values.copy_to_host().tolist() == [1, 2]


def test_a_bad_change_says_what_is_wrong(device):
    a, b = cuda.device_array(2), cuda.device_array(2)
    with cuda.capture() as graph:
        advance[1, 2](a, b, 1, 0.5)
    for change, message in [
        ({"dt": 0.5}, "'dt' of 'advance' is of int64, which cannot hold the new float64"),
        ({"dt": 2**63}, "cannot hold the new uint64, since that is out of its range"),
        ({"advance[-1].t": 0.5}, "with INDEX from 0"),
        ({"time": 0.5}, "was given an argument 'time'"),
        ({"t": "soon"}, "must be a number or an array"),
        ({"t": [1]}, "cannot take a list"),
        ({"old": np.ones(2)}, "is a host array"),
    ]:
        with pytest.raises(krn.ArgumentError, match=message):
            graph.set(change)
    with pytest.raises(TypeError, match="takes pairs"):
        graph.replace(a, b)
    with pytest.raises(TypeError, match="cannot take a ndarray"):
        graph.replace((a, np.ones(2)))
    graph.launch()
    assert a.copy_to_host().tolist() == [0.5, 0.5]


def test_what_owns_an_arrays_memory_lives_as_long_as_a_graph_that_uses_it(device):
    pinned, values = cuda.pinned_array(4), cuda.device_array(4)
    bits = cuda.to_device(np.full(4, 1.5).view(np.int64))
    pinned[:] = 1
    with cuda.capture() as inner:
        values.copy_to_device(pinned, cuda.stream())
    with cuda.capture() as graph:
        inner.launch()
        advance[1, 4](values, bits.view(np.float64), 2.0, 0.0)
    owner = weakref.ref(pinned)
    del pinned, bits, inner
    gc.collect()
    strangers = [cuda.to_device(np.full(4, 9.0)) for _ in range(3)]
    graph.launch()
    assert values.copy_to_host().tolist() == [3] * 4
    assert all((each.copy_to_host() == 9).all() for each in strangers)
    del graph
    gc.collect()
    cuda.synchronize()
    assert owner() is None


def test_an_owner_is_let_go_once_its_array_has_been_replaced(device):
    batches, total = [cuda.to_device(np.full(4, float(k)).view(np.int64)) for k in range(4)], cuda.zeros(4)
    with cuda.capture() as graph:
        total += batches[0].view(np.float64)
    for old, new in itertools.pairwise(batches):
        graph.replace((old.view(np.float64), new.view(np.float64)))
        graph.launch()
    # The recording's own, and the latest.
    assert (total.tolist(), len(graph._keepers)) == ([6] * 4, 2)


def test_another_thread_is_not_recorded(device):
    values, seen = cuda.to_device([1.0]), []

    def work():
        with values._device:
            advance[1, 1](values, values, 10.0, 2.0)
            seen.append(values[0])

    with cuda.capture() as graph:
        advance[1, 1](values, values, 10.0, 3.0)
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    graph.launch()
    assert (seen, values[0]) == ([12], 123)
