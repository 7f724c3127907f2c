"""What a tape records, keeps and refuses. The kernels are simple enough for their derivatives to be written down."""

import math
import threading

import numpy as np
import pytest

from harness import unsanitized

pytestmark = unsanitized


@pytest.fixture(autouse=True)
def package(device):
    global krn, cuda
    import krn
    from krn import cuda

    with cuda.gpus[device]:
        yield


@pytest.fixture
def scale():
    @cuda.jit
    def scale(out, x, factor):
        i = cuda.grid(1)
        if i < x.size:
            out[i] = factor * x[i] ** 2

    return scale[1, 32]


@pytest.fixture
def mix():
    @cuda.jit
    def mix(new, old, rate):
        i = cuda.grid(1)
        if i < old.size:
            new[i] = old[i] + rate * math.sin(old[i - 1])

    return mix.forall(1001)


def pair():
    return cuda.to_device(np.array([1.0, 2.0, 3.0])), cuda.to_device(np.zeros(3))


def mix_by_hand(first, rate, steps):
    """The last state, and the gradient of its sum by the first and by the rate."""
    states = [first]
    for _ in range(steps):
        states.append(states[-1] + rate * np.sin(np.roll(states[-1], 1)))
    by_state, by_rate = np.ones_like(first), 0.0
    for state in states[-2::-1]:
        by_rate += by_state @ np.sin(np.roll(state, 1))
        by_state = by_state + rate * np.cos(state) * np.roll(by_state, -1)
    return states[-1], by_state, by_rate


@pytest.mark.parametrize(("states", "most"), [(None, 100), (40, 44), (1, 26)])
@pytest.mark.parametrize("makes_arrays", [False, True])
def test_a_long_simulation_stays_within_its_budget(mix, states, most, makes_arrays):
    first = np.random.default_rng(0).uniform(-3, 3, 1001)
    source = old = cuda.to_device(first)
    new = old.copy()
    with krn.Tape(states and states * first.nbytes) as tape:
        for _ in range(1000):
            new = cuda.device_array_like(first) if makes_arrays else new
            mix(new, old, 0.001)
            old, new = new, old
    for _ in range(2):
        for got, wanted in zip([old, *tape.gradient(old, [source, "rate"], 1)], mix_by_hand(first, 0.001, 1000)):
            np.testing.assert_allclose(got, wanted, rtol=1e-9)
    assert tape.peak_bytes <= most * first.nbytes


@pytest.mark.parametrize("change", ["nothing", "margin", "mask", "view", "floor", "edge"])
@pytest.mark.parametrize("states", [None, 12])
def test_a_replayed_step_leaves_alone_what_the_step_did(change, states):
    @cuda.jit
    def step(new, old, mask, margin, rate):
        i = cuda.grid(1)
        if margin <= i < new.size - margin and mask[i]:
            new[i] = math.sin(old[i]) + rate * old[i - 1] * old[i + 1]

    @cuda.jit
    def step_above(new, old, mask, margin, rate):
        i = cuda.grid(1)
        if 0 < i < new.size - 1 and old[i - 1] > 0.55:
            new[i] = math.sin(old[i]) + rate * old[i - 1] * old[i + 1]

    def step_by_hand(new, old, mask, margin, rate):
        i = np.arange(margin, new.size - margin)
        i = i[old[i - 1].real > 0.55] if change == "floor" else i[mask[i] != 0]
        new[i] = np.sin(old[i]) + rate * old[i - 1] * old[i + 1]

    def simulate(launch, old, new, mask, rate):
        for time in range(150):
            part = slice(time // 20 % 2, 40 + time // 20 % 2) if change == "view" else slice(None)
            launch(new[part], old[part], mask[part], 1 + time // 9 % 3 * (change == "margin"), rate)
            if change == "mask" and time % 7 == 0:
                mask[time % 41] = 0
            if change == "edge" and time % 11 == 0:
                new[:1] *= 0.9
            old, new = new, old
        return old

    first, second = np.random.default_rng(0).uniform(0.1, 1, (2, 41))
    mask = (np.arange(41) % 9 != 4).astype(np.int32)
    arrays = [cuda.to_device(each) for each in (first, second, mask)]
    with krn.Tape(states and states * first.nbytes) as tape:
        last = simulate((step_above if change == "floor" else step)[2, 32], *arrays, 0.05)
    by_first, by_rate = tape.gradient(last, [arrays[0], "rate"], 1)
    slopes = [
        simulate(step_by_hand, first + move[1:], second + 0j, mask.copy(), 0.05 + move[0]).imag.sum() / 1e-30
        for move in 1e-30j * np.eye(42)
    ]
    np.testing.assert_allclose([float(by_rate), *by_first.tolist()], slopes, rtol=1e-9, atol=1e-300)


def test_a_parameter_is_named_by_its_kernel_and_its_launch(scale):
    x, y = pair()
    with krn.Tape() as tape:
        scale(y, x, 2.0)
        scale(y, y, 0.5)
    assert float(tape.gradient(y, "scale.factor", 1)) == 2 * 98 + 4 * 98
    assert [float(each) for each in tape.gradient(y, ["scale[0].factor", "scale[1].factor"], 1)] == [2 * 98, 4 * 98]
    with pytest.raises(krn.ArgumentError, match="fractor"):
        tape.gradient(y, "fractor", 1)


def test_streams_and_graphs_are_recorded(scale):
    (x, y), stream = pair(), cuda.stream()
    with cuda.capture() as graph:
        scale(y, x, 2.0)
    with krn.Tape() as tape:
        graph.launch(stream)
        stream.synchronize()
        graph.set(factor=1.0)
        graph.replace((x, y), (y, x))
        graph.launch()
    assert tape.gradient(x, x, 1).tolist() == [16, 128, 432]
    assert x.tolist() == [4, 64, 324]


def test_host_arrays_may_change_after_the_tape(scale):
    x, y = np.array([1.0, 2.0, 3.0]), np.zeros(3)
    with krn.Tape() as tape:
        scale(y, x, 1.0)
        scale(y, y, 1.0)
    x[:] = 0
    assert tape.gradient(y, x, 1).tolist() == [4, 32, 108]


def test_a_copy_from_the_host_cuts_the_path(scale):
    x, y = pair()
    with krn.Tape() as tape:
        scale(y, x, 1.0)
        y[:1].copy_to_device(np.array([7.0]))
        scale(y, y, 1.0)
    assert tape.gradient(y, x, 1).tolist() == [0, 32, 108]


def in_a_thread(work):
    device = cuda.get_current_device()

    def run():
        with cuda.gpus[device.krn_name]:
            work()

    thread = threading.Thread(target=run)
    thread.start()
    thread.join()


@pytest.mark.parametrize("change", ["launch", "copy", "fill", "thread"])
def test_a_change_behind_the_tape_s_back_is_caught(scale, change):
    x, y = pair()
    with krn.Tape() as tape:
        scale(y, x, 1.0)
        if change == "thread":
            in_a_thread(lambda: x.fill(5))
            scale(y, x, 1.0)
    if change == "launch":
        scale(x, y, 1.0)
    elif change == "copy":
        x[1:].copy_to_device(np.ones(2))
    elif change == "fill":
        x -= 1
    with pytest.raises(krn.ArgumentError, match="'x' of 'scale' has been changed behind the tape's back"):
        tape.gradient(y, x, 1)


def test_a_change_on_the_host_between_launches_is_caught(scale):
    x, y = np.array([1.0, 2.0, 3.0]), np.zeros(3)
    with krn.Tape() as tape:
        scale(y, x, 1.0)
        y *= 2
        scale(y, y, 1.0)
    with pytest.raises(krn.ArgumentError, match="behind the tape's back, on the host"):
        tape.gradient(y, x, 1)


def test_a_path_through_the_host_is_no_silent_zero(scale):
    (x, y), (_, z) = pair(), pair()
    with krn.Tape() as tape:
        scale(y, x, 1.0)
        scale(z, cuda.to_device(y.copy_to_host()), 1.0)
    with pytest.raises(krn.ArgumentError, match="no launch on the tape leads from source 1 to an output"):
        tape.gradient(z, x, 1)
    with pytest.raises(krn.ArgumentError, match="source 1 is an array that nothing on the tape has used"):
        tape.gradient(z, x.copy(), 1)
    with pytest.raises(krn.ArgumentError, match=r"output 1 is not one real number, but float64 of the shape \(3"):
        tape.gradient(y, x)


def test_a_view_of_bits_that_was_made_earlier_is_refused():
    x, _ = pair()
    bits = x.view(np.int64)
    copy = bits.copy()
    floats = copy.view(np.float64)
    with krn.Tape() as tape:
        np.add(bits, 0, out=copy)
        total = (floats + x).sum()
    with pytest.raises(krn.UnsupportedError, match="no derivative passes through their bits"):
        tape.gradient(total, x)


def test_empty_work_has_a_derivative_of_zero():
    x, _ = pair()
    with krn.Tape() as tape:
        total = x[x > 9].sum()
    assert tape.gradient(total, x).tolist() == [0, 0, 0]


def test_a_tape_is_used_in_order(scale):
    x, y = pair()
    with krn.Tape() as tape:
        scale(y, x, 1.0)
        with pytest.raises(krn.ArgumentError, match="still recording"):
            tape.gradient(y, x, 1)
        with pytest.raises(krn.ArgumentError, match="a second tape"), krn.Tape():
            pass
    assert tape.gradient(y, x, 1).tolist() == [2, 4, 6]


@pytest.mark.parametrize(
    "make", ["cuda.to_device(host)", "cuda.ones(3)", "x * x", "x.astype(np.float32)", "x.copy_to_device(host) or x"]
)
def test_a_source_that_got_its_values_on_the_tape_is_no_silent_zero(make):
    names = {"x": pair()[0], "host": np.ones(3), "cuda": cuda, "np": np}
    with krn.Tape() as tape:
        source = eval(make, names)
        total = (source * source).sum()
    with pytest.raises(krn.ArgumentError, match="source 1 got its values on the tape"):
        tape.gradient(total, source)


@pytest.mark.parametrize("key", [1, slice(1, 2), [1]])
@pytest.mark.parametrize("value", [5.0, np.array([5.0])])
def test_a_store_before_the_first_launch_counts(key, value):
    x, _ = pair()
    with krn.Tape() as tape:
        x[key] = np.squeeze(value) if key == 1 else value
        total = (x * x).sum()
    assert tape.gradient(total, x).tolist() == [2, 0, 6]


@pytest.mark.parametrize("upload", ["cuda.to_device(h)", "cuda.asarray(h, np.float32)", "cuda.full(3, h)"])
def test_an_upload_of_what_a_kernel_wrote_is_followed(scale, upload):
    x, host = pair()[0], np.zeros(3)
    with krn.Tape() as tape:
        scale(host, x, 1.0)
        total = (eval(upload, {"cuda": cuda, "np": np, "h": host}) + x).sum()
    assert tape.gradient(total, x).tolist() == [3, 5, 7]


def test_items_of_tuples_and_defaults():
    @cuda.jit
    def add(y, x, factors, more=2.0):
        y[cuda.grid(1)] += factors[1] * x[cuda.grid(1)] * more

    x, y = pair()
    with krn.Tape() as tape:
        add[1, 3](y, x, (1.0, 5.0))
        add[1, 3](y, x, (1.0, 5.0), 3.0)
    assert float(tape.gradient(y, "factors_1", 1)) == 6 * (2 + 3)
    assert float(tape.gradient(y, "add[1].more", 1)) == 6 * 5
    with pytest.raises(krn.ArgumentError, match="some launches of 'add' were not given 'more'"):
        tape.gradient(y, "more", 1)


def test_a_float_that_is_not_aligned_is_refused():
    @cuda.jit
    def square(records):
        records[cuda.grid(1)].mass *= records[cuda.grid(1)].mass

    ones = np.ones(3, [("kind", "i4"), ("mass", "f8")])
    records = cuda.to_device(ones)
    for work in lambda: square[1, 3](records) or records, records.copy:
        with krn.Tape() as tape:
            result = work()
        for mode in tape.gradient, tape.tangent:
            with pytest.raises(krn.UnsupportedError, match="the float 'mass' is not aligned"):
                mode(result, records, ones)


def test_a_maximum_that_no_output_needs_is_no_obstacle():
    @cuda.jit
    def watched(y, x, top):
        y[cuda.grid(1)] = x[cuda.grid(1)] ** 2
        cuda.atomic.max(top, 0, x[cuda.grid(1)])

    x, y = pair()
    with krn.Tape() as tape:
        watched[1, 3](y, x, cuda.zeros(1))
    assert tape.gradient(y, x, 1).tolist() == tape.tangent(y, x, 1).tolist() == [2, 4, 6]
    with pytest.raises(krn.ArgumentError, match="seed 1 is complex, and its array is real"):
        tape.gradient(y, x, 1j)


def test_the_hessian_of_a_sum_that_threads_share():
    @cuda.jit
    def square(y, bias):
        i, j = cuda.grid(2)
        if j < y.shape[1]:
            y[i, j] = bias[i] ** 2

    bias, y = pair()[0], cuda.zeros((3, 1001))
    with krn.Tape() as tape:
        square[(1, 32), (3, 32)](y, bias)
    assert tape.hessian_product(y, bias, 1, 1).tolist() == [2002] * 3


@pytest.mark.parametrize("strides", [(8, 0, 0), (24, 0, 8), (24, 8, 8), (8, 8, 16)])
def test_a_view_whose_elements_repeat(strides):
    @cuda.jit(remap="always")
    def weigh(out, view):
        i = cuda.grid(1)
        total = 0.0
        for j in range(2):
            for k in range(2):
                total = 0.5 * total + view[i, j, k] ** 2
        out[i] = total

    x, out = np.random.default_rng(0).uniform(-1, 1, 3000), cuda.device_array(1000)
    view, wanted = np.lib.stride_tricks.as_strided(x, (1000, 2, 2), strides), np.zeros(3000)
    with krn.Tape() as tape:
        weigh[10, 100](out, view)
    places = np.lib.stride_tricks.as_strided(np.arange(3000), view.shape, strides)
    np.add.at(wanted, places, 2 * view * [[0.125, 0.25], [0.5, 1]])
    np.testing.assert_allclose(tape.gradient(out, x, 1), wanted, rtol=1e-12)
