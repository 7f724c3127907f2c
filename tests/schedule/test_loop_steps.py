"""Steps and passes for threads that loop, on the shapes that the generator does not write, and on their near misses."""

import re
import textwrap

import numpy as np
import pytest

THREADS = 75


def data(*shape, dtype=np.float32):
    """Small whole numbers, whose sums and products are exact, with a few special values among them."""
    values = np.random.default_rng(sum(shape)).integers(-4, 5, shape).astype(dtype)
    if np.dtype(dtype).kind == "f":
        values.ravel()[5::97] = [np.nan, np.inf, -0.0][shape[-1] % 3]
    return values


def starts(dtype, first=0):
    return (first + np.cumsum([0, *(np.arange(THREADS) * 7 % 23)])).astype(dtype)


def in_python(body, arrays):
    arrays = {name: np.copy(value)[()] for name, value in arrays.items()}
    with np.errstate(all="ignore"):
        for i in range(THREADS):
            exec(body, {"i": i, "float32": np.float32, "float64": np.float64, "uint8": np.uint8, **arrays})
    return arrays


def check(krn, device, body, schedule, arrays):
    """Returns the emitted source, once the launch has given Python's result. `@` stands for the first loop's line."""
    body = textwrap.dedent(body).strip()
    head = f"from numba import cuda, float32, float64, uint8\n@cuda.jit\ndef k({', '.join(arrays)}):\n"
    source = head + textwrap.indent(f"i = cuda.grid(1)\n{body}", "    ") + "\n"
    line = next(at for at, text in enumerate(source.splitlines(), 1) if re.match(" *(for|while) ", text))
    flags = [f"--size={THREADS}", f"--schedule={schedule.replace('@', f'line {line}')}", f"--device={device}"]
    after = krn.launch(krn.write("k.py", source), "k", *flags, **arrays)
    wanted = in_python(body, arrays)
    for name, got in after.items():
        np.testing.assert_array_equal(got, wanted[name], name)
    operands = [krn.spell(name, value) for name, value in arrays.items()]
    return krn("emit", "k.py", "k", *operands, *flags[:2], "--target=cuda", "--explain").stdout


ROWS = {"x": data(THREADS, 44), "out": data(THREADS, 44) + 1}
FILL = "total = x[i, 0]\nfor j in range(x.shape[1]):\n    out[i, j] = x[i, j] * total\n"


@pytest.mark.parametrize(
    ("body", "is_made"),
    [
        (FILL + "for j in range(x.shape[1]):\n    out[i, j] += 3", True),
        (FILL + "    x[i, j] = 0\nfor j in range(x.shape[1]):\n    out[i, j] += 3", False),
        (FILL + "for j in range(x.shape[1]):\n    total = -total\n    out[i, j] += total", False),
        (FILL + "for j in range(x.shape[1] - 1):\n    out[i, j] += 3", False),
        (FILL + "for j in range(x.shape[1]):\n    if x[i, j] > 0:\n        out[i, j] += 3", False),
        (FILL + "for j in range(x.shape[1]):\n    out[i, j] += out[i, 0]", False),
        (FILL + "if x[i, 0] > 0:\n    for j in range(x.shape[1]):\n        out[i, j] += 3", False),
        (FILL + "first = out[i, 1]\nfor j in range(x.shape[1]):\n    out[i, j] += first", False),
        (FILL + "for j in range(x.shape[1]):\n    if x[i, j] > 3:\n        break\n    out[i, j] += 3", False),
    ],
)
def test_a_row_is_recomputed_only_where_it_is_overwritten_whole(krn, device, body, is_made):
    assert ("recomputing: made" in check(krn, device, body, "recompute", ROWS)) == is_made


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("first", [0, -400], ids=["plain", "from the end"])
def test_rows_whose_bounds_are_data_count_in_32_bits(krn, device, dtype, first):
    body = """
        total = float32(0)
        for at in range(starts[i], starts[i + 1]):
            total += x[at]
            out[at] = total
    """
    arrays = {"starts": starts(dtype, first), "x": data(1000), "out": data(1000) + 1}
    assert "for (long long" not in check(krn, device, body, "unwrap block(4) team(@,4,2)", arrays)


def test_an_empty_loop_may_have_any_bounds(krn, device):
    bounds = np.array([[2**40, 7], [2**32 + 1, 2**32 + 1], [-3, -(2**35) + 9], [2, 6], [0, -(2**32) + 5]] * 15)
    body = "for at in range(bounds[i, 0], bounds[i, 1]):\n    out[i] += x[at]"
    check(krn, device, body, "promote", {"bounds": bounds, "x": data(10), "out": data(THREADS)})


@pytest.mark.parametrize(
    "loop",
    [
        "j = 0\nwhile j <= x.shape[1] - 1:\n    total += x[i, j]\n    j += 3",
        "j = x.shape[1] - 1\nwhile j >= 0:\n    total = total * 0.5 + x[i, j]\n    j -= 1",
        "j = x.shape[1]\nwhile j > 0:\n    j -= 1\n    total += x[i, j]\n    out[i, j] = total",
        "j = 1\nwhile x.shape[1] > j:\n    total += x[i, j - 1]\n    j += 2\n    out[i, j - 2] = total",
        "j = 0\nwhile j < lengths[i]:\n    total += x[i, j]\n    j += 1",
    ],
)
def test_a_while_loop_that_counts_takes_a_team(krn, device, loop):
    arrays = ROWS | {"lengths": np.arange(THREADS) % 40 - 2}
    check(krn, device, f"total = float64(0)\n{loop}\nout[i, 0] = total", "block(4) team(@,4,2)", arrays)


@pytest.mark.parametrize(
    "loop",
    [
        "for j in range(x.shape[1]):\n    if x[i, j] > 3:\n        out[i, 1] = j\n        break\n    total += x[i, j]",
        "for j in range(10**9):\n    total += x[i, j]\n    out[i, j] = total\n    if j >= lengths[i]:\n        break",
        "for j in range(x.shape[1]):\n    if x[i, j] > 0:\n        if j % 3:\n            continue\n"
        "        total += 1\n    if x[i, j] < -3:\n        break\n    total += x[i, j]\nelse:\n    total = -total",
        "j = 0\nwhile j < lengths[i]:\n    total += x[i, j]\n    j += 3\ntotal += j",
        "j = 0\nwhile j < x.shape[1]:\n    if x[i, j] > 3:\n        break\n    j += 1\ntotal += j",
        "at = 1\nfor j in range(20, 0, -1):\n    total += x[i, at]\n    at += 2\n    out[i, at] = total\ntotal += at",
    ],
)
def test_a_loop_with_jumps_or_a_running_index_takes_a_team(krn, device, loop):
    arrays = ROWS | {"lengths": np.arange(THREADS, dtype=np.int32) % 40 - 2}
    check(krn, device, f"total = float64(0)\n{loop}\nout[i, 0] = total", "breaks block(4) team(@,4,2)", arrays)


def test_an_unrolled_minimum_chooses_the_same_zero(krn, device):
    body = "least = float32(-0.0)\nfor j in range(x.shape[1]):\n    least = min(least, x[i, j])\nout[i] = 1 / least"
    x = np.tile(np.float32([0, 1, 1]), (THREADS, 1))
    check(krn, device, body, "trips flatten", {"x": x, "out": data(THREADS)})


def test_a_search_that_returns_takes_a_team(krn, device):
    source = """
        from numba import cuda

        @cuda.jit
        def k(x, out):
            i = cuda.grid(1)
            for j in range(x.shape[1]):
                if x[i, j] > 3:
                    out[i] = j
                    return
            out[i] = -1
    """
    x = data(THREADS, 15)
    flags = [f"--size={THREADS}", "--schedule=breaks block(4) team(line 6,2,2)", f"--device={device}"]
    after = krn.launch(krn.write("k.py", source), "k", *flags, x=x, out=np.zeros(THREADS, int))
    np.testing.assert_array_equal(after["out"], np.where((x > 3).any(axis=1), (x > 3).argmax(axis=1), -1))


@pytest.mark.parametrize("step", [0, -1, 3])
def test_a_step_that_is_positive_only_under_a_guard(krn, device, step):
    body = "j = 0\nwhile j < 10:\n    out[i, j] = 7\n    if steps[i] <= 0:\n        break\n    j += steps[i]"
    body = "step = steps[i]\n" + body.replace("steps[i]", "step")
    check(krn, device, body, "none", {"steps": np.full(THREADS, step, np.int32), "out": data(THREADS, 10)})


def test_an_outer_while_loops_index_outlasts_an_inner_loop_that_steps_by_it(krn, device):
    body = "k = 0\nwhile k < 7:\n    j = 0\n    while j < 20:\n        j += k + 1\n        out[i, 1] += j\n    k += 1\n"
    check(krn, device, body + "out[i, 0] = k", "none", {"out": data(THREADS, 2)})


def test_a_guarded_cast_does_not_name_the_held_element(krn, device):
    body = (
        "k = picks[i]\nfor j in range(x.size):\n    if 0 <= k < 100:\n        out[i] += x[uint8(k)]\n    out[i] += x[k]"
    )
    arrays = {"picks": np.arange(THREADS) * 5, "x": np.arange(400, dtype=np.float32), "out": data(THREADS)}
    check(krn, device, body, "promote", arrays)


@pytest.mark.parametrize("schedule", ["promote block(8) share(@,4)", "block(4) team(@,4,2)"])
def test_a_loop_that_no_thread_enters_is_not_run(krn, device, schedule):
    body = "total = float32(0)\nif n <= x.size:\n    for k in range(n):\n        total += x[k]\nout[i] = total"
    check(krn, device, body, schedule, {"n": np.int64(2**62), "x": data(50), "out": data(THREADS)})


def test_a_schedule_serves_the_launch_whose_loop_has_gone(krn, device):
    body = "for j in range(x.shape[1]):\n    out[i] += x[i, j]"
    output = check(krn, device, body, "flatten block(4) team(@,4,2)", {"x": data(THREADS, 1), "out": data(THREADS)})
    assert "have removed the loop" in output


def test_a_while_loop_whose_bound_it_changes_stays_one(krn, device):
    body = "j = 0\nwhile j < lengths[i]:\n    lengths[i] -= 1\n    j += 1\nout[i] = j"
    arrays = {"lengths": np.arange(THREADS), "out": data(THREADS)}
    assert "while (" in check(krn, device, body, "lanes(x,2)", arrays)


def test_a_strided_while_loop_over_a_written_array_is_no_wait(krn, device):
    body = "at = i\nwhile at < out.size:\n    out[at] += 1\n    at += 75 if at % 2 else 150"
    check(krn, device, body, "promote block(32)", {"out": data(1000)})


@pytest.mark.parametrize(
    ("indices", "schedule"),
    [
        ("row, column = i // out.shape[1], i % out.shape[1]", "lanes(y,2) lanes(x,4) block(2,2) tile(@,4) combine"),
        ("row = i // out.shape[1]\ncolumn = i - row * out.shape[1]", "swap(x,y) block(4,4) tile(@,8)"),
        ("row, column = i // 8, i % 8", "split lanes(x,2) spread(y,2) block(3,2)"),
        ("row, column = i // 3 % 4, i % 3 + i // 3 // 4 * 3", "lanes(z,2) block(2,2,2)"),
        ("row, column = i // out.shape[1], i % out.shape[1]", "block(4) team(@,4,2)"),
    ],
)
def test_a_flat_index_becomes_axes(krn, device, indices, schedule):
    body = f"{indices}\nif row < len(out) and column < out.shape[1]:\n    for k in range(a.shape[1]):\n"
    body += "        out[row, column] += a[row, k] * b[k, column]"
    arrays = {"a": data(9, 21), "b": data(21, 10), "out": data(9, 10)}
    check(krn, device, body, f"divide unflatten promote {schedule}", arrays)


def test_a_window_is_compiled_in(krn, device):
    body = "for j in range(i - 2, i + weights.size - 2):\n    out[i] += x[j] * weights[j - i + 2]"
    arrays = {"x": data(THREADS + 30), "weights": data(21), "out": data(THREADS)}
    source = check(krn, device, body, "trips flatten promote", arrays)
    assert "weights.shape[0] == 21" in source
    assert source.count("for (") == source.count("#pragma unroll\n")


def test_a_tiny_local_array_with_any_subscript_becomes_variables(krn, device):
    source = """
        from numba import cuda, float32

        @cuda.jit
        def k(x, out):
            i = cuda.grid(1)
            sums = cuda.local.array(3, float32)
            sums[:] = 0
            for j in range(x.shape[1]):
                sums[j % 3 - 2] += x[i, j]
            out[i] = sums[i % 3]
    """
    flags = [f"--size={THREADS}", "--schedule=registers lanes(x,2)", f"--device={device}"]
    after = krn.launch(krn.write("k.py", source), "k", *flags, x=ROWS["x"], out=data(THREADS))
    wanted = [ROWS["x"][i, (i + 2) % 3 :: 3].sum() for i in range(THREADS)]
    np.testing.assert_array_equal(after["out"], wanted)


TOGETHER = """
    from numba import cuda, float32

    @cuda.jit(device=True)
    def spread(one, other):
        pair = cuda.local.array(8, float32)
        pair[int(one) & 7] = other
        return pair[int(one) & 7] - one

    @cuda.jit
    def pairs(x, out):
        seen = cuda.shared.array(16, float32)
        i, t = cuda.grid(1), cuda.threadIdx.x
        seen[t] = x[i] if i < x.size else 0
        cuda.syncthreads()
        if i < x.size:
            for j in range(out.shape[1]):
                out[i, j] = spread(seen[t], seen[j])

    @cuda.jit
    def leaves_early(x, out):
        i, j = cuda.grid(2)
        if i >= x.shape[0] or j >= x.shape[1]:
            return
        seen = cuda.shared.array((8, 8), float32)
        row, column = cuda.threadIdx.x, cuda.threadIdx.y
        seen[row, column] = x[i, j]
        cuda.syncthreads()
        out[i, j] = seen[row, 0] + seen[0, column]
"""


@pytest.mark.parametrize("schedule", ["axis(@,4)", "registers promote axis(@,16) combine"])
def test_members_share_a_loop_after_a_barrier(krn, device, schedule):
    x = np.arange(THREADS, dtype=np.float32) ** 2
    line = next(at for at, text in enumerate(textwrap.dedent(TOGETHER).lstrip().splitlines(), 1) if "for j" in text)
    flags = ["--grid=5", "--block=16", f"--schedule={schedule.replace('@', f'line {line}')}", f"--device={device}"]
    path = krn.write("k.py", textwrap.dedent(TOGETHER).lstrip())
    after = krn.launch(path, "pairs", *flags, x=x, out=data(THREADS, 11))
    firsts = np.arange(THREADS)[:, None] // 16 * 16
    np.testing.assert_array_equal(after["out"], x[firsts + np.arange(11)] - x[:, None])


@pytest.mark.parametrize("schedule", ["swap(x,y)", "split swap(x,y) spread(x,4) combine"])
def test_threads_that_skip_a_barrier_can_be_moved(krn, device, schedule):
    x = data(21, 19)
    flags = ["--grid=3,3", "--block=8,8", f"--schedule={schedule}", f"--device={device}"]
    after = krn.launch(krn.write("k.py", TOGETHER), "leaves_early", *flags, x=x, out=np.zeros_like(x))
    rows, columns = np.indices(x.shape)
    np.testing.assert_array_equal(after["out"], x[rows, columns // 8 * 8] + x[rows // 8 * 8, columns])


def test_two_to_an_integer_power_is_a_shift(krn, device):
    source = "from numba import cuda\n@cuda.jit\ndef k(n, out):\n    i = cuda.grid(1)\n    out[i] = 2 ** n[i]\n"
    n = np.arange(-5, 70)
    after = krn.launch(krn.write("k.py", source), "k", f"--size={n.size}", f"--device={device}", n=n, out=n * 0)
    wanted = [0 if each < 0 else (2 ** int(each) + 2**63) % 2**64 - 2**63 for each in n]
    assert after["out"].tolist() == wanted


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_floats_remainder_is_numpys(krn, device, dtype):
    source = "from numba import cuda\n@cuda.jit\ndef k(a, b, out):\n    i = cuda.grid(1)\n    out[i] = a[i] % b[i]\n"
    random = np.random.default_rng(1)
    b = (random.normal(size=4000) * 10.0 ** random.integers(-8, 8, 4000)).astype(dtype)
    a = b * random.integers(-2000000, 2000000, b.size).astype(dtype) / dtype(10) ** random.integers(0, 7, b.size)
    a = np.nextafter(a, a * random.integers(0, 3, b.size)).astype(dtype)
    special = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 1e-30, -1e-30, 3, -3, 1e30], dtype)
    a, b = (np.append(each, more) for each, more in zip((a, b), np.meshgrid(special, special)))
    after = krn.launch(krn.write("k.py", source), "k", f"--size={a.size}", f"--device={device}", a=a, b=b, out=b)
    with np.errstate(all="ignore"):
        wanted = a % b
    np.testing.assert_array_equal(after["out"], wanted)
    np.testing.assert_array_equal(np.signbit(after["out"])[wanted == 0], np.signbit(wanted)[wanted == 0])
