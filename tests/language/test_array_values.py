"""Array expressions, new arrays and small linear algebra, beside NumPy."""

import numpy as np
import pytest

THREADS = 37


def long(*values):
    return [pytest.param(value, marks=pytest.mark.long) for value in values]


def rough(*shape, seed=0):
    """With zeros, NaN and infinities."""
    values = np.random.default_rng(seed).normal(size=shape)
    for step, special in ((7, 0.0), (23, np.nan), (29, np.inf), (31, -np.inf)):
        values.flat[step - 1 :: step] = special
    return values


def smooth(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def rows_agree(krn, device, expressions, width, flags=(), **arrays):
    """Each thread names its own row of each array, and stores each expression, flattened, at the start of a row."""
    lines = [f"{name} = {name}_[i]" for name in arrays]
    lines += [f"put(out[i, {index}], {text})" for index, text in enumerate(expressions)]
    source = f"""
def put(row, value):
    flat = np.array([value]).flatten()
    row[: flat.size] = flat
@cuda.jit
def k(out, {", ".join(f"{name}_" for name in arrays)}):
    i = cuda.grid(1)
    if i >= len(out):
        return
""" + "".join(f"    {line}\n" for line in lines)
    named = {f"{name}_": array for name, array in arrays.items()}
    with np.errstate(all="ignore"):
        krn.agrees(device, source, 2, 32, flags=flags, out=np.zeros((THREADS, len(expressions), width)), **named)


ELEMENTWISE = [
    "a + 2 * b - a / b",
    "-a ** 2",
    "a // 0.3 + b % 2",
    "(a > b) & ~(a < 0) | (b == 0)",
    "np.where(a > b, a, 0)",
    "np.sqrt(abs(a)) + np.sin(b)",
    "np.maximum(a, b) + np.clip(b, -0.5, 0.5) + a.clip(None, 1)",
    "m * a",
    "m + a[:, None]",
    "(m.T - m)[1]",
    "a[::-1] + (1, 2, 3)",
    "a[:2] * m[1:, 0]",
    "(a * b)[-1]",
    "n * 3 - (n >> 1) + (n & 1)",
    "n.astype(np.float64) / 2",
    "np.isnan(a) + np.isinf(b) * 2",
    "a[n % 3]",
    "m[[2, 0]]",
    "np.concatenate((a, b[1:]))",
    "np.roll(a, n[0]) + np.diff(m).sum(axis=1)",
    "(np.zeros(3) + np.ones((2, 1))) * np.full(3, a[0])",
    "np.eye(3) * a + np.arange(3) + np.linspace(0, 1, 3)",
    "np.zeros_like(n) + np.full_like(a, 2) + np.identity(3)",
    "np.array([a, b]).T",
    "m.reshape(9)[2:8].reshape(2, -1).T.ravel()",
    "(m.sum(), m.min(), (a * b).max(), np.mean(m), (a > 0).any(), np.argmax(n), np.count_nonzero(m))",
    "m.max(axis=0) + m.prod(1)",
    "np.cumsum(m)",
    "(m[:, :, None] * a).mean(axis=(0, -1)) + (m[:, None] * m).sum(axis=0)",
    "np.concatenate((m[:, 1:], a[:, None]), axis=1)",
    "np.cumsum(m, axis=0) + m.cumprod(1)",
    "np.full(i % 4 + 1, 1.5).sum() + np.ones(min(i, 8)).sum()",
]


@pytest.mark.parametrize("flags", [*long(()), ("--remap=always", "--checked")], ids=["plain", "remapped"])
def test_elementwise_expressions_broadcast(krn, device, flags):
    arrays = {"a": rough(THREADS, 3), "b": rough(THREADS, 3, seed=1)[::-1].copy(), "m": rough(THREADS, 3, 3, seed=2)}
    n = np.random.default_rng(3).integers(-9, 9, (THREADS, 3))
    rows_agree(krn, device, ELEMENTWISE, 9, flags, **arrays, n=n)


@pytest.mark.parametrize("size", [3, *long(1, 2, 4)])
def test_linear_algebra(krn, device, size):
    expressions = ["m @ a", "a @ m", "a @ b", "m @ m.T", "np.dot(m, a).dot(b)", "np.outer(a, b)", "np.trace(m)"]
    expressions += ["np.linalg.det(m)", "np.linalg.inv(m)", "np.linalg.solve(m, a)", "np.linalg.solve(m, m.T)"]
    expressions += ["np.linalg.norm(a - b)", "np.linalg.norm(m)", "np.linalg.norm(m, axis=1)", "np.diag(a) + m"]
    expressions += ["(np.linalg.norm(a, 1), np.linalg.norm(a, np.inf), np.linalg.norm(m, 1), np.linalg.norm(a, 3))"]
    expressions += ["np.cross(a, b)"] * (size == 3)
    # Every matrix is far from singular, and some need their rows swapped.
    m = 0.2 * smooth(THREADS, size, size) + [np.roll(2 * np.eye(size), shift, 0) for shift in range(THREADS)]
    m[1] = np.eye(size)[::-1]
    rows_agree(krn, device, expressions, 16, a=smooth(THREADS, size, seed=1), b=smooth(THREADS, size, seed=2), m=m)


@pytest.mark.long
def test_an_inverse_whose_determinant_leaves_the_range_of_floats(krn, device):
    m = (np.eye(3) + 0.2 * smooth(THREADS, 3, 3)) * np.logspace(-200, 200, THREADS)[:, None, None]
    rows_agree(krn, device, ["np.linalg.inv(m) @ m"], 9, m=m)


@pytest.mark.parametrize("length", [7, *long(1, 45)])
def test_sorting_and_searching(krn, device, length):
    expressions = ["np.sort(a)", "n[np.argsort(n)]", "a[a.argsort()]", "np.median(a)", "np.median(n)"]
    expressions += ["np.searchsorted(np.sort(a), a)", "np.searchsorted(np.sort(n), 2, side='right')"]
    expressions += ["np.interp(a, np.arange(len(n)) * 0.25 - 1, n)", "np.interp(a[0], (0, 1), (5, 7), -1, right=9)"]
    n = np.random.default_rng(3).integers(-4, 5, (THREADS, length))
    rows_agree(krn, device, expressions, length, a=rough(THREADS, length), n=n)


@pytest.mark.parametrize("length", [301, *long(4, 50)])
def test_a_store_reads_all_before_it_writes(krn, device, length):
    source = """
        @cuda.jit
        def k(a, m):
            i = cuda.grid(1)
            a[i, 0, 1:] = a[i, 0, :-1]
            a[i, 1, :-1] += 2 * a[i, 1, 1:]
            a[i, 2] = a[i, 2, ::-1] - a[i, 2]
            a[i, 3, 1:-1] = a[i, 3, :-2] + a[i, 3, 2:]
            a[i, 4] /= a[i, 4, 0]
            a[i, 5, : a.shape[2] // 2] = a[i, 4, 1::2]
            row = a[i, 6]
            row[row < 0] = 0
            np.add(row, a[i, 0], out=row)
            m[i] = m[i].T
            m[i, 1:, 1:] -= m[i, :-1, :-1]
            m[i, 0].sort()
    """
    with np.errstate(all="ignore"):
        krn.agrees(device, source, 1, 5, a=rough(5, 7, length), m=rough(5, 5, 5))


@pytest.mark.parametrize("side", [90, *long(30)])
def test_a_row_that_is_broadcast_is_read_first(krn, device, side):
    source = """
        @cuda.jit
        def k(a):
            m = a[cuda.grid(1)]
            m -= m[0]
            m[1:, 1:] -= np.outer(m[1:, 0], m[1, 1:])
            m[:30, :30] = m[:30, :30].T
    """
    krn.agrees(device, source, 1, 2, a=smooth(2, side, side))


def test_a_check_notes_that_dot_x_makes_rows_vectors(krn):
    file = krn.write("k.krn", "@kernel\ndef k(a):\n    p = a[grid(1)]\n    p.x += 1\n")
    assert "makes 'a' an array of vectors" in krn("check", file, "a=zeros:9x3").stderr


@pytest.mark.parametrize("a", [np.full(8, 17 * 10**17), np.ones(4096, np.float16)], ids=["int64", "float16"])
def test_a_reduction_is_wider_than_its_elements(krn, device, a):
    source = (
        "@cuda.jit\ndef k(out, a):\n    out[:] = a.mean(), a.var(), np.nanmean(a), a.sum(), a @ a, np.linalg.norm(a)"
    )
    krn.agrees(device, source, 1, 1, out=np.zeros(6), a=a)


def test_a_vector_widens_beside_an_array(krn, device):
    text = "@kernel\ndef k(v: float32x3[:], out):\n    out[0] += v[0]\n    out[1] = np.diag(out[1]) @ v[0]\n"
    out = np.full((2, 3), 2.0**24 + 1)
    got = krn.launch(krn.write("k.krn", text), "--size=1", f"--device={device}", v=np.ones((1, 3), np.float32), out=out)
    np.testing.assert_array_equal(got["out"], out + np.array([[1], [0]]))


def test_a_helper_takes_rows_as_vectors(krn, device):
    text = "def turn(a: float64x3[:]):\n    a[-1] = a[0].zxy + a.size\n@kernel\ndef k(a):\n    turn(a)\n"
    got = krn.launch(krn.write("k.krn", text), "--size=1", f"--device={device}", a=np.arange(6.0).reshape(2, 3))
    assert got["a"].tolist() == [[0, 1, 2], [4, 2, 3]]


def test_one_array_under_two_parameters(krn, device):
    file = krn.numba_file("""
        @cuda.jit
        def k(a, b):
            a[1:] = b[:-1] + 1
        @cuda.jit
        def both(a):
            k(a, a)
    """)
    a = np.arange(500.0) ** 2
    got = krn.launch(file, "both", "--size=1", f"--device={device}", a=a)["a"]
    np.testing.assert_array_equal(got, [0, *(a[:-1] + 1)])


def test_a_long_expression_is_fused_and_keeps_its_values(krn, device):
    source = """
        def gap(a, b):
            return a - b

        @cuda.jit
        def k(out, a, b):
            i = cuda.grid(1)
            d = gap(a[i], b)
            out[i, 0] = np.sqrt((d * d).sum())
            out[i, 1] = d[-i] + abs(d)[10:20].max()
            out[i, 2:] = np.where(d > 0, d, 0)[: out.shape[1] - 2]
    """
    krn.agrees(device, source, 1, 4, out=np.zeros((4, 902)), a=smooth(4, 1000), b=smooth(1000, seed=1))


def test_arrays_are_returned_and_carried_round_loops(krn, device):
    source = """
        def step(p, v):
            kick = np.zeros(p.shape[0])
            kick[0] = p[-1]
            return p + 0.5 * v, v - kick

        def scratch(x):
            own = cuda.local.array(2, np.float64)
            own[0], own[1] = x, 2 * x
            return own

        @cuda.jit
        def k(place, speed, trips):
            i = cuda.grid(1)
            p, v = place[i], speed[i]
            older = newer = scratch(1.0)
            for t in range(trips[i]):
                p, v = step(p, v)
                if p[0] > 1:
                    p, v = v, p
                older, newer = newer, scratch(p[1])
            p[0] += 1
            speed[i] = v + older[0] - newer[1]
    """
    krn.agrees(device, source, 1, 9, place=smooth(9, 3), speed=smooth(9, 3, seed=1), trips=np.arange(9) % 5)


def test_a_slice_at_the_edge_is_shorter(krn, device):
    source = """
        @cuda.jit
        def k(out, image):
            y, x = cuda.grid(2)
            window = image[y : y + 3, x : x + 3] * 2
            out[y, x] = window.sum(), window.size, np.median(window)
    """
    krn.agrees(device, source, (1, 1), (5, 7), out=np.zeros((5, 7, 3)), image=smooth(5, 7))


def test_shapes_that_differ_are_a_fault(krn, device):
    file = krn.numba_file("@cuda.jit\ndef k(a, b):\n    a[:] = a + b\n")
    text = krn("run", file, "--size=1", f"--device={device}", "a=zeros:300", "b=zeros:400", status=1).stderr
    assert "axes of 300 and 400 elements cannot be broadcast" in text


def test_views_as_other_types(krn, device):
    source = """
        @cuda.jit
        def k(out, floats, octets):
            i = cuda.grid(1)
            out[i, 0] = floats.view(np.int32)[i, 1]
            out[i, 1] = floats[i].view(np.uint8)[5]
            out[i, 2] = octets.view(np.int16)[i]
            floats[i].view(np.uint16)[1] ^= 0x8000
            own = np.array([i, -i], np.int32)
            out[i, 3] = own.view(np.int64)[0] + own.view(np.int8)[4]
    """
    floats, octets = rough(6, 2).astype(np.float32), np.arange(200, 212, dtype=np.uint8)
    krn.agrees(device, source, 1, 6, out=np.zeros((6, 4), np.int64), floats=floats, octets=octets)


def sampled(array, position, edge):
    """Each corner's weight, times its value by the edge's rule."""
    total = 0.0
    for corner in np.ndindex((2,) * array.ndim):
        at = np.floor(position).astype(int) + corner
        weight = np.prod(1 - abs(position - at))
        inside = ((at >= 0) & (at < array.shape)).all()
        at = at % array.shape if edge == "wrap" else np.clip(at, 0, np.array(array.shape) - 1)
        total += weight * (array[tuple(at)] if inside or edge != "constant" else 7.5)
    return total


@pytest.mark.parametrize("shape", [(5, 7), *long((3, 1, 4))])
def test_linear_sampling(krn, device, shape):
    file = krn.write(
        "k.krn",
        """
@kernel(size=lambda out: len(out))
def k(out, array, places):
    i = grid(1)
    out[i, 0] = sample_linear(array, places[i])
    out[i, 1] = sample_linear(array, tuple(places[i]), "wrap")
    out[i, 2] = sample_linear(array, places[i], edge="constant", fill=7.5)
""",
    )
    array, places = smooth(*shape), 4 * smooth(200, len(shape), seed=1)
    places[::5] = places[::5].round()
    got = krn.launch(file, f"--device={device}", out=np.zeros((200, 3)), array=array, places=places)["out"]
    wanted = [[sampled(array, place, edge) for edge in ("clamp", "wrap", "constant")] for place in places]
    np.testing.assert_allclose(got, wanted, atol=1e-12)


def test_vectors(krn, device):
    file = krn.write(
        "k.krn",
        """
UP = float32x3(0, 0, 1) * 2

@kernel(size=lambda a: len(a))
def k(out: float32x3[:, :], a: float32x3[:], m, total: float32x3[:]):
    i = grid(1)
    v = a[i]
    out[i, 0] = abs(v) + min(v, 0.5) + max(v, v.zxy)
    out[i, 1] = np.where(v > 0, clamp(v, 0, 1), UP)
    w = v
    w[i % 3] = 9
    w.zx = w.xy + 1
    out[i, 2] = w - v
    out[i, 3] = m @ v + np.cross(v, UP) + m[0]
    out[i, 4] = v
    out[i, 4].xz = v.sum(), (v < 0).any()
    out[i, 4, 1] += np.linalg.norm(v) + dot(v, m[1])
    atomic.add(total, i % 2, v)
""",
    )
    a, m = smooth(THREADS, 3).astype(np.float32), smooth(3, 3, seed=1).astype(np.float32)
    out, total = np.zeros((THREADS, 5, 3), np.float32), np.zeros((2, 3), np.float32)
    got = krn.launch(file, f"--device={device}", out=out, a=a, m=m, total=total)
    for i, v in enumerate(a):
        w = v.copy()
        w[i % 3] = 9
        w[[2, 0]] = w[:2] + 1
        out[i, 0] = abs(v) + np.minimum(v, 0.5) + np.maximum(v, v[[2, 0, 1]])
        out[i, 1:4] = np.where(v > 0, v.clip(0, 1), (0, 0, 2)), w - v, m @ v + np.cross(v, (0, 0, 2)) + m[0]
        out[i, 4] = v.sum(), v[1] + np.linalg.norm(v) + v @ m[1], (v < 0).any()
    np.testing.assert_allclose(got["out"], out, atol=1e-5)
    np.testing.assert_allclose(got["total"], [a[::2].sum(0), a[1::2].sum(0)], atol=1e-5)


def test_a_check_with_types_alone_says_which_extent_it_took(krn):
    file = krn.write("k.krn", "@kernel\ndef k(p, q):\n    q[grid(1)] = p[grid(1)].copy() + (1, 2)\n")
    assert "is taken to be 2" in krn("check", file, "p=float32[:,:]", "q=float32[:,:]").stderr
    assert not krn("check", file, "p=float32[:,2]", "q=float32[:,2]").stderr
