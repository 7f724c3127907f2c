"""The forms that a CPU's vectors take, each beside NumPy or plain Python, at sizes that leave an edge."""

import itertools
import math
import textwrap

import numpy as np
import pytest

from harness import assert_identical, is_cpu, unsanitized

pytestmark = [unsanitized, pytest.mark.drivers]
ROWS = 53


@pytest.fixture
def run(tmp_path, device):
    """Launches the kernel `k` on the arrays, in place, and returns its source."""
    import krn  # A sanitized build has none that Python can load.

    if not is_cpu(device):
        pytest.skip("only a CPU has vector lanes")

    def launch(source, threads, *arguments, schedule="split vectors(x) combine"):
        (tmp_path / "k.krn").write_text(textwrap.dedent(source))
        kernel = krn.load(tmp_path / "k.krn", **{"schedule": schedule} if schedule else {}).k
        with krn.cuda.gpus[device]:
            kernel.over(threads)(*arguments)
            return kernel.emit(*arguments, launch=kernel.over(threads))

    return launch


def numbers(*shape, dtype=np.float32):
    """Whole, so that sums and products are exact."""
    return np.random.default_rng(sum(shape)).integers(0, 16, shape).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8])
@pytest.mark.parametrize("length", [0, 11, 64, 135])
def test_rows_are_read_and_written_through_tiles(run, dtype, length):
    source = """
        @kernel
        def k(x, out):
            i = grid(1)
            for j in range(x.shape[1]):
                out[i, j] = x[i, j] + (out[i, j - 1] if j else 0)
            for j in range(1, x.shape[1]):
                x[i, j] += x[i, j - 1]
    """
    x, wide = (np.random.default_rng(0).random((ROWS, length)) * 200).astype(dtype), np.ones((ROWS, length + 2), dtype)
    wanted = x.cumsum(1, dtype)
    emitted = run(source, ROWS, x, wide[:, 1:-1])
    assert_identical(x, wanted)
    assert_identical(wide, np.pad(wanted, ((0, 0), (1, 1)), constant_values=1))
    assert "x_tile" in emitted or not length


def test_a_store_that_few_trips_make_leaves_the_rest_of_its_tile(run):
    source = """
        @kernel
        def k(x):
            i = grid(1)
            for j in range(x.shape[1]):
                if x[i, j] > 12:
                    x[i, j] = -j
    """
    x = numbers(ROWS, 70)
    wanted = np.where(x > 12, -np.arange(70), x).astype(np.float32)
    assert "x_tile" in run(source, ROWS, x)
    assert_identical(x, wanted)


def test_a_row_that_is_also_reached_otherwise_takes_no_tile(run):
    source = """
        @kernel
        def k(x):
            i = grid(1)
            for j in range(x.shape[1]):
                x[i, j] += x[i, j // 2]
    """
    x = numbers(ROWS, 70)
    wanted = x.copy()
    for j in range(70):
        wanted[:, j] += wanted[:, j // 2]
    assert "x_tile" not in run(source, ROWS, x)
    assert_identical(x, wanted)


@pytest.mark.parametrize("length", [40, 100])
def test_a_tile_serves_an_outer_loop_while_its_rows_stay(run, length):
    source = """
        @kernel
        def k(x, out):
            i = grid(1)
            for n in range(x.shape[1]):
                total = float32(0)
                for j in range(n):
                    total += x[i, j]
                out[n, i] = total
    """
    x, out = numbers(ROWS, length), np.zeros((length, ROWS), np.float32)
    run(source, ROWS, x, out)
    assert_identical(out, np.ascontiguousarray((x.cumsum(1) - x).T))


def test_an_element_that_seldom_moves_is_loaded_when_it_does(run):
    source = """
        @kernel
        def k(x, out):
            i = grid(1)
            best = 0
            for j in range(x.shape[1]):
                if j % 3 != i % 3 and x[i, j] > x[i, best]:
                    best = j
            out[i] = best
    """
    x, out = numbers(ROWS, 90), np.zeros(ROWS, np.int64)
    run(source, ROWS, x, out)
    is_tried = (np.arange(90) % 3 != np.arange(ROWS)[:, None] % 3) | (np.arange(90) == 0)
    assert_identical(out, np.where(is_tried, x, -1).argmax(1))


@pytest.mark.parametrize("step", [1, 3, -2])
def test_each_lane_has_bounds_of_its_own(run, step):
    source = f"""
        @kernel
        def k(starts, stops, out):
            i = grid(1)
            for j in range(starts[i], stops[i], {step}):
                if j == 7:
                    continue
                for n in range(j, j + 2):
                    out[i] = out[i] * 3 + n
    """
    starts, stops = numbers(2, ROWS, dtype=np.int32) - 3
    out, wanted = np.zeros(ROWS, np.int64), [0] * ROWS
    for i in range(ROWS):
        for j in range(starts[i], stops[i], step):
            wanted[i] = wanted[i] if j == 7 else (wanted[i] * 3 + j) * 3 + j + 1
    run(source, ROWS, starts, stops, out)
    assert out.tolist() == wanted


def test_lanes_that_start_one_after_another_share_their_counter(run):
    source = """
        @kernel
        def k(x, out):
            i = grid(1)
            for j in range(i + 1, x.size):
                if x[j] == x[i]:
                    break
                out[i] += x[j]
    """
    x, out = numbers(ROWS), np.zeros(ROWS, np.float32)
    assert "gather" not in run(source, ROWS, x, out)
    assert out.tolist() == [sum(itertools.takewhile(x[i].__ne__, x[i + 1 :])) for i in range(ROWS)]


def test_lanes_that_skip_a_loop_read_no_row_of_theirs(run):
    source = """
        @kernel
        def k(x, rows, out):
            i = grid(1)
            row = rows[i]
            if row < x.shape[0]:
                total = float32(0)
                for j in range(x.shape[1]):
                    total += x[row, j]
                out[i] = total
    """
    x, rows, out = numbers(9, 70), numbers(ROWS, dtype=np.uint32), np.zeros(ROWS, np.float32)
    rows[rows > 8] = 2**23
    assert "x_tile" in run(source, ROWS, x, rows, out)
    assert_identical(out, np.where(rows < 9, x.sum(1)[rows % 9], 0))


@pytest.mark.parametrize(
    "statement", ["out[i, j] = 2 * x[i, j]", "if x[i, j] > 15: break\n        out[i, j] = 2 * x[i, j]"]
)
def test_the_guess_leaves_a_thread_the_row_that_it_walks_faster_alone(run, statement):
    source = f"@kernel\ndef k(x, out):\n    i = grid(1)\n    for j in range(x.shape[1]):\n        {statement}\n"
    x, out = numbers(70_001, 70), np.zeros((70_001, 70), np.float32)
    assert "float16" not in run(source, len(x), x, out, schedule=None)
    assert_identical(out, 2 * x)


@pytest.mark.parametrize("dtype", [np.bool_, np.int64])
def test_columns_and_streams_are_prefetched(run, dtype):
    source = """
        @kernel
        def k(x, out):
            j = grid(1)
            total = 0
            for i in range(x.shape[0]):
                total += x[i, j]
            out[j] = total % 2
    """
    x, out = (numbers(70, ROWS) > 7).astype(dtype), np.zeros(ROWS, dtype)
    assert "prefetch" in run(source, ROWS, x, out)
    assert_identical(out, (x.sum(0) % 2).astype(dtype))


def test_a_helper_runs_only_for_the_lanes_that_call_it(run):
    source = """
        def halvings(x):
            count = 0.0
            while x != 1:
                if count > 2.5 and x == 2:
                    return -count
                x /= 2
                count += 1
            return count

        @kernel
        def k(x, out):
            i = grid(1)
            out[i] = halvings(x[i]) + halvings(2 * x[i]) if x[i] > 0 else 100
    """
    powers = np.arange(ROWS) % 7 - 1
    x, out = np.where(powers < 0, 0, 2.0**powers), np.zeros(ROWS)
    run(source, ROWS, x, out)
    halvings = [0, 1, 2, 3, -3, -4, -5]
    assert out.tolist() == [halvings[n] + halvings[n + 1] if n >= 0 else 100 for n in powers]


def test_each_lane_has_local_arrays_of_its_own(run):
    source = """
        @kernel
        def k(x, out):
            i = grid(1)
            counts = cuda.local.array(16, int32)
            for n in range(16):
                counts[n] = n
            for j in range(x.shape[1]):
                if x[i, j] != 3:
                    counts[x[i, j]] += 1
                    counts[3] -= 1
            for n in range(16):
                out[i, n] = counts[n] - n
    """
    x, out = numbers(ROWS, 30, dtype=np.int32), np.zeros((ROWS, 16), np.int64)
    run(source, ROWS, x, out)
    wanted = (x[:, :, None] == np.arange(16)).sum(1)
    wanted[:, 3] -= 30
    assert_identical(out, wanted)


def test_fields_of_records(run):
    source = """
        @kernel
        def k(items):
            i = grid(1)
            items[i].count += 1
            if items[i].is_alive:
                items[i].mass *= items[i].count
    """
    items = np.zeros(ROWS, np.dtype([("is_alive", "?"), ("count", "i2"), ("mass", "f8")], align=True))
    items["is_alive"], items["count"], items["mass"] = numbers(3, ROWS) // [[8], [1], [1]]
    count, mass = items["count"] + 1, items["mass"].copy()
    run(source, ROWS, items)
    assert items["count"].tolist() == count.tolist()
    assert items["mass"].tolist() == np.where(items["is_alive"], mass * count, mass).tolist()


@pytest.mark.parametrize("schedule", ["vectors(x)", "vectors(x,4)"])
def test_lanes_take_their_slots_with_one_atomic(run, schedule):
    source = """
        @kernel
        def k(lengths, count, slots):
            i = grid(1)
            if lengths[i] % 3:
                first = atomic.add(count, 0, lengths[i])
                for n in range(lengths[i]):
                    slots[first + n] = i
    """
    lengths = numbers(1003, dtype=np.int32)
    wanted = np.repeat(np.arange(1003), np.where(lengths % 3, lengths, 0))
    count, slots = np.zeros(1, np.int32), np.zeros_like(wanted)
    emitted = run(source, 1003, lengths, count, slots, schedule=schedule)
    assert count[0] == wanted.size
    assert_identical(np.sort(slots), wanted)
    assert emitted.partition("__kernel")[2].count("atomic") == 1


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integer_division_of_any_size_and_sign(run, dtype):
    source = """
        @kernel
        def k(a, b, out):
            i = grid(1)
            out[0, i], out[1, i] = a[i] // b[i], a[i] % b[i]
    """
    most = np.iinfo(dtype).max
    small = [(a, b) for b in (1, 3, 7, 2**30 - 1) for a in (*range(-15, 15), -(2**30), 2**30)]
    rare = [(a, b) for a in (most, -most, 2**30 + 1, -7, 0) for b in (most, -most, -1, -3, 5, 2**30)]
    a, b = np.array(small + rare + small, dtype).T.copy()
    out = np.zeros((2, a.size), dtype)
    run(source, a.size, a, b, out)
    assert_identical(out, np.stack([a // b, a % b]))


def test_conversions_of_long_integers(run):
    source = """
        @kernel
        def k(signed, unsigned, reals, singles, doubles, wholes):
            i = grid(1)
            singles[0, i], singles[1, i] = signed[i], unsigned[i]
            doubles[0, i], doubles[1, i] = signed[i], unsigned[i]
            wholes[i] = int(reals[i])
    """
    random = np.random.default_rng(0)
    signed = np.concatenate([random.integers(-(2**bits), 2**bits, 32) for bits in (3, 29, 31, 40, 53, 54, 62)])
    unsigned, reals = np.concatenate([abs(signed[:-32]), signed[-32:]]).astype(np.uint64), signed / 1.5
    singles, doubles, wholes = np.zeros((2, signed.size), np.float32), np.zeros((2, signed.size)), np.zeros_like(signed)
    run(source, signed.size, signed, unsigned, reals, singles, doubles, wholes)
    for got in (singles, doubles):
        assert_identical(got, np.stack([signed.astype(got.dtype), unsigned.astype(got.dtype)]))
    assert_identical(wholes, reals.astype(np.int64))


@pytest.mark.parametrize("columns", [5, 16, 27, 32])
@pytest.mark.parametrize("schedule", ["split vectors(x)", "divide split vectors(x) combine"])
def test_a_flat_index_whose_lanes_may_share_a_row(run, columns, schedule):
    source = """
        @kernel
        def k(x, out):
            at = grid(1)
            row, column = at // out.shape[1], at % out.shape[1]
            out[row, column] = x[2 * row, 2 * column] - x[2 * row + 1, 2 * column + 1]
    """
    x, out = numbers(22, 2 * columns), np.zeros((11, columns), np.float32)
    run(source, out.size, x, out, schedule=schedule)
    assert_identical(out, x[::2, ::2] - x[1::2, 1::2])


PRODUCT = """
    @kernel
    def k(a, b, c):
        i, j = grid(2)
        total = float32(0)
        for n in range(a.shape[1]):
            total += a[i, n] * b[n, j]
        c[i, j] = total
"""


@pytest.mark.parametrize("lanes", ["lanes(x,4) vectors(y)", "spread(x,3) vectors(y,2)", "vectors(x,2) lanes(y,2)"])
def test_a_thread_runs_several_vectors(run, lanes):
    a, b, c = numbers(71, 70), numbers(70, 75), np.zeros((71, 75), np.float32)
    run(PRODUCT, c.shape, a, b, c, schedule=f"split {lanes} block(2,2) combine")
    assert_identical(c, a @ b)


def test_the_guess_for_a_product_shares_each_load_among_rows(run):
    a, b, c = numbers(403, 70), numbers(70, 410), np.zeros((403, 410), np.float32)
    emitted = run(PRODUCT, c.shape, a, b, c, schedule=None)
    assert_identical(c, a @ b)
    assert emitted.count("float16 total") > 4


FUNCTIONS = {"exp": 100, "log": 1e30, "tanh": 4, "sin": 1e7, "cos": 30}


@pytest.mark.parametrize("name", [*FUNCTIONS, "pow"])
def test_common_functions_have_the_same_bits_in_a_vector_and_alone(run, name):
    operands = "x[i], y[i]" if name == "pow" else "x[i]"
    source = f"@kernel\ndef k(x, y, out):\n    i = grid(1)\n    out[i] = math.{name}({operands})\n"
    random = np.random.default_rng(0)
    x = (random.uniform(-1, 1, 1 << 16) ** 5 * FUNCTIONS.get(name, 50)).astype(np.float32)
    y = (random.integers(-60, 60, x.size) / 4).astype(np.float32)
    x[:8] = 0, -0.0, math.inf, -math.inf, math.nan, 1, 1e-42, math.pi
    alone, in_vector = np.zeros_like(x), np.zeros_like(x)
    run(source, x.size, x, y, alone, schedule="none")
    run(source, x.size, x, y, in_vector)
    np.testing.assert_array_equal(in_vector, alone)
    with np.errstate(all="ignore"):
        exact = np.power(x, y, dtype=float) if name == "pow" else getattr(np, name)(x, dtype=float)
        rounded = exact.astype(np.float32)
        errors = abs(alone - exact) / np.spacing(abs(rounded))
    is_plain = np.isfinite(rounded) & (abs(x) <= 2**22 if name == "sin" else abs(x) > 1e-37)
    assert errors[is_plain].max() < 0.6
    np.testing.assert_allclose(alone[~is_plain], rounded[~is_plain], rtol=2e-6)
