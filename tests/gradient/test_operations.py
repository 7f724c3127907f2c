"""Array operations under a tape, in both modes, against finite differences of NumPy's own."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

from harness import ROOT, is_cpu, unsanitized

pytestmark = unsanitized

STEP = 1e-6


@pytest.fixture(autouse=True)
def cuda(device):
    from krn import cuda

    with cuda.gpus[device]:
        yield cuda


def random(generator, shape, dtype):
    parts = generator.uniform(0.2, 0.9, (2, *shape)) * generator.choice([-1, 1], (2, *shape))
    return np.asarray(parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0], dtype)


def assigned(target, key, value):
    target = target.copy()
    target[key] = value
    return target


def in_place(method, array, *arguments):
    array = array.copy()
    getattr(array, method)(*arguments)
    return array


def first(array):
    return array[0]


def record(function, *inputs):
    import krn

    arrays = [krn.cuda.asarray(each) for each in inputs]
    with krn.Tape() as tape:
        output = function(*arrays)
    return tape, output, arrays


def compare(text, shapes=((3, 4), (3, 4)), dtype=float, adjust=lambda *inputs: inputs, step=STEP):
    """The text uses x, and perhaps y. NumPy gives the change along random directions, which both modes must match."""
    names = sorted(set(re.findall(r"\b[xy]\b", text)))
    function, generator = eval(f"lambda {', '.join(names)}: {text}"), np.random.default_rng(0)
    inputs = adjust(*(random(generator, shape, dtype) for shape in shapes[: len(names)]))
    directions = [random(generator, each.shape, each.dtype) for each in inputs]
    ahead, behind = (function(*(x + by * dx for x, dx in zip(inputs, directions))) for by in (step, -step))
    change = np.asarray((ahead - behind) / (2 * step))
    tape, output, arrays = record(function, *inputs)
    np.testing.assert_allclose(output.get(), function(*inputs), rtol=1e-7, atol=1e-9)
    scale = np.abs(change).max(initial=1e-3)
    np.testing.assert_allclose(tape.tangent(output, arrays, directions).get(), change, atol=1e-4 * scale)
    seed = random(generator, change.shape, output.dtype)
    gradients = tape.gradient(output, arrays, seed)
    total = sum(np.vdot(gradient.get(), direction).real for gradient, direction in zip(gradients, directions))
    assert total == pytest.approx(np.vdot(seed, change).real, abs=1e-4 * scale)


def cases(quick, long):
    """One expression to a line."""
    marked = [(quick, ()), (long, pytest.mark.long)]
    return [pytest.param(line.strip(), marks=marks) for text, marks in marked for line in text.strip().splitlines()]


REAL = cases(
    """
    x * y[0]
    x.prod(axis=0)
    x.cumsum(1)
    x[[2, 0, 2], 1:]
    x[x > 0]
    assigned(x, [0, 2, 0], y[1])
    assigned(x, (slice(1, None), slice(None, None, 2)), y[0, 1])
    np.sort(x)
    """,
    """
    (x + y) * (x - y) / (2 + y) - x % 0.37 + x // 0.3 + -x + abs(y)
    abs(x) ** y + x**2 + abs(x) ** 0.5 + x**-1 + x**3 + 2**x
    np.sin(x) + np.cos(x) + np.tan(x) + np.arcsin(x) + np.arccos(x) + np.arctan(x)
    np.sinh(x) + np.cosh(x) + np.tanh(x) + np.arcsinh(x) + np.arccosh(x + 2) + np.arctanh(x)
    np.exp(x) + np.exp2(x) + np.expm1(x) + np.log(x + 1) + np.log2(x + 1) + np.log10(x + 1) + np.log1p(x)
    np.cbrt(x) + np.fabs(x) + np.degrees(x) + np.radians(x) + np.sign(x) + np.floor(x) + np.rint(x) + x.round(1)
    np.arctan2(x, y) + np.hypot(x, y) + np.copysign(x, y) + np.logaddexp(x, y) + np.nextafter(x, y)
    np.minimum(x, y) + 2 * np.maximum(x, y) + 3 * np.fmin(x, y) + 5 * np.fmax(x, y)
    np.fmod(x, y) + divmod(x, y)[1] + np.modf(3 * x)[0] + np.heaviside(0 * x, y)
    np.frexp(x)[0] + np.ldexp(x, 3) + np.float_power(abs(x), y)
    np.add(x, y, out=x * x, where=x > 0)
    np.where(x > 0, x * y, y) + x.clip(-0.5, 0.5) + np.clip(x, y - 0.3, y + 0.3)
    np.outer(x, y[0]) + np.subtract.outer(x.ravel(), y[1])
    x.astype(complex) * 1j
    x.sum() + x.sum(0) + x.sum(1, keepdims=True) + x.sum(where=x > 0, initial=2)
    x.max() + x.min(0) + x.max(1)[:, None] + x.max(initial=0.5) + np.fmax.reduce(x)
    x.mean() + x.var(0) + x.std(1, ddof=1, keepdims=True) + np.prod(x)
    np.linalg.norm(x) + np.linalg.norm(x, 1, 0) + np.linalg.norm(x, np.inf, 0)
    x @ y.T
    x @ x.T
    x @ y[0] + np.dot(x[0], y[1]) + np.vdot(x, y) + x[0] @ y.T
    x.cumprod(0) + np.maximum.accumulate(x, 1) + x.cumsum().reshape(3, 4)
    np.diff(x, 2)
    x[[0, 0, 2], [1, 1, 3]] + x.take([5, 5, -1]) + x.take(3)
    x[x[:, 0] > x[:, 0].min()]
    x[:, x[0] > 0]
    x.ravel()[x.argsort(axis=None)]
    x[1, 2] * x + sum(x[0]) + sum(x)
    assigned(x, [0, 2, 0], y)
    assigned(x, ([0, 0, 1], [1, 1, 2]), y[0, :3])
    assigned(x, ([0, 0, 1], [1, 1, 2]), y.sum())
    assigned(x, [1, 1], 0.5)
    assigned(x, x > 0, y[x > 0])
    assigned(x, x > 0, y.sum())
    assigned(x, x > 0, 0.0)
    assigned(x, 1, np.arange(4.0))
    assigned(x, (1, 2), 7.0)
    assigned(x.T, ([0, 3], [1, 2]), y[0, :2])
    in_place("fill", x, y[0, 0]) * x
    in_place("sort", x, 0)
    in_place("__imul__", x, y)
    (lambda z: z.__iadd__(z[::-1]))(+x)
    (lambda z: [z.__setitem__(slice(1, None), z[:-1]), z][1])(x * x)
    (lambda z: np.cumprod(z, 1, out=z))(+x)
    np.concatenate([x, y, x]) + np.vstack([y, y, x]) + np.hstack([x.T, y.T, x.T]).T
    np.stack([x, y], 1)
    np.roll(x, 1, 1) + np.flip(x) + np.rot90(x).T + x.T.flatten().reshape(3, 4) + np.broadcast_to(x[0], (3, 4))
    np.full_like(x, x.sum()) + np.copy(x)
    np.sort(x, None)
    """,
)


@pytest.mark.parametrize("text", REAL)
def test_real_numbers(text):
    compare(text)


COMPLEX = cases(
    """
    x**y
    """,
    """
    x * y / (x - y) + x.conj() + abs(x) + x.real * y.imag + x**2 + x**3 + x**-2 + x**0.5 + x**0
    np.exp(x) + np.log(x + 1) + np.sqrt(x + 1) + np.sin(x) + np.tanh(x) + np.arcsin(x) + np.arctan(x)
    x.sum(0) + x.prod() + x.mean() + x.var() + np.linalg.norm(x)
    x @ y.T + np.vdot(x, y)
    x.cumsum(1) + x.cumprod(0)
    x[[0, 0, 1]] + assigned(x, [0, 2, 0], y)
    x[x.real > 0]
    x.view(float) ** 2
    np.sort(x)
    np.maximum(x, y) + x.max()
    np.where(x.real > 0, x, y.real)
    (lambda z: [setattr(z, "imag", y.real), z][1])(+x)
    """,
)


@pytest.mark.parametrize("text", COMPLEX)
@pytest.mark.parametrize("are_real", [False, True])
def test_complex_numbers(text, are_real):
    compare(text, dtype=complex, adjust=lambda *inputs: [abs(each.real) + 0j if are_real else each for each in inputs])


def test_complex_powers_at_whole_exponents():
    compare("x**y", dtype=complex, adjust=lambda x, y: (x, np.arange(-5, 7).reshape(3, 4) + 0j))


@pytest.mark.parametrize(
    "text", cases("x.prod(axis=0)", "x.cumprod(1)\n x**2 + x**3 + x**1 + x**0\n x * y\n x @ y.T\n np.sin(x) + x.var()")
)
@pytest.mark.parametrize("dtype", [float, pytest.param(complex, marks=pytest.mark.long)])
def test_exact_zeros(text, dtype):
    zeros = np.array([[0, 1, 1, 0], [1, 1, 0, 0], [1, 1, 1, 1]])
    compare(text, dtype=dtype, adjust=lambda *inputs: [each * zeros for each in inputs])


LARGE = [
    ("(x * x).sum()", (70_001,), ()),
    ("x.cumsum()", (140_001,), ()),
    *(
        (text, shape, pytest.mark.long)
        for shape in [(140_001,), (3, 70_001), (70_001, 3), (300, 700)]
        for text in [
            "x.sum(0) + x.max(0)",
            "x.min(-1) + x.var(-1) + np.linalg.norm(x, axis=-1) / 100",
            "(1 + x / 100).prod(0)",
            "x.cumsum(0)",
            "(1 + x / 100).cumprod(-1)",
            "np.maximum.accumulate(x)",
            "x[x > 0]",
            "x[np.arange(2 * len(x)) * 7 % 3]",
            "assigned(x, np.arange(len(x)) // 2, y)",
            "assigned(x, [1, 1, 2], y[:3])",
        ]
    ),
    ("x.T @ y", (9001, 3), pytest.mark.long),
]


@pytest.mark.parametrize(("text", "shape"), [pytest.param(text, shape, marks=marks) for text, shape, marks in LARGE])
def test_sizes_that_take_several_launches(text, shape):
    compare(text, [shape, shape], step=1e-8)


@pytest.mark.long
def test_a_gpus_algorithms_on_any_machine(device, oclgrind):
    if not is_cpu(device):
        pytest.skip("the other tests run them here")
    program = """if True:
        from test_operations import compare
        for text in "x.max()", "(1 + x / 100).cumprod()", "x[x > 0]", "np.sort(x)", "assigned(x, [1, 1, 2], y[0])":
            compare(text, [(2500,)] * 2, step=1e-8)
    """
    paths = os.pathsep.join([str(ROOT / "tests"), str(ROOT / "tests/gradient"), os.environ["PYTHONPATH"]])
    environment = os.environ | {"PYTHONPATH": paths, "KRN_DEVICE": oclgrind}
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    "shape", [(7,), *(pytest.param(each, marks=pytest.mark.long) for each in [(140_001,), (9, 5001)])]
)
def test_sorted_ties_keep_their_order(cuda, shape):
    generator = np.random.default_rng(0)
    keys, values, seed = generator.integers(-2, 3, shape) * 1.0, generator.random(shape), generator.random(shape)
    tape, outputs, arrays = record(cuda.sort_by_key, keys, values)
    order, wanted = keys.argsort(kind="stable"), np.empty(shape)
    np.put_along_axis(wanted, order, seed, -1)
    by_keys, by_values = tape.gradient(outputs, arrays, [seed, 2 * seed])
    np.testing.assert_array_equal(by_keys.get(), wanted)
    np.testing.assert_array_equal(by_values.get(), 2 * wanted)
    np.testing.assert_array_equal(tape.tangent(outputs[1], arrays[1], wanted).get(), seed)


@pytest.mark.parametrize("size", [6, pytest.param(100_000, marks=pytest.mark.long)])
def test_one_of_equal_maxima_gets_the_gradient(size):
    tape, output, (x,) = record(np.max, np.arange(size) % 2.0)
    gradient = tape.gradient(output, x).get()
    assert gradient.sum() == gradient.max() == gradient[1::2].sum() == 1
    assert tape.tangent(output, x, np.arange(1.0 * size)).get() == gradient.argmax()


@pytest.mark.long
def test_records_are_moved_with_their_derivatives(cuda):
    import krn

    bodies = cuda.to_device(np.array([(2, 1.0), (0, 2.0), (1, 3.0)], np.dtype([("id", "i8"), ("mass", "f8")])))
    with krn.Tape() as tape:
        ordered = cuda.sort_by_key(bodies["id"], bodies)[1]
        loss = (ordered[ordered["id"] > 0][[0, 0, 1]]["mass"] ** 2).sum()
    np.testing.assert_array_equal(tape.gradient(loss, bodies["mass"]).get(), [2, 0, 12])


@pytest.mark.long
def test_a_hessian_product_of_several_operations():
    tape, output, (x,) = record(lambda x: np.sort(x[x > 0]).cumprod()[[1, 1]].sum(), np.array([3.0, -1.0, 2.0, 5.0]))
    np.testing.assert_array_equal(tape.hessian_product(output, x, np.array([1.0, 2, 3, 4])).get(), [6, 0, 2, 0])


def test_a_norm_of_zero_has_no_slope():
    tape, output, (x,) = record(lambda x: np.linalg.norm(x, axis=1), np.array([[0.0, 0.0], [3.0, 4.0]]))
    np.testing.assert_allclose(tape.gradient(output, x, 1).get(), [[0, 0], [0.6, 0.8]])
    np.testing.assert_allclose(tape.tangent(output, x, 1).get(), [0, 1.4])


@pytest.mark.long
@pytest.mark.parametrize("dtype", ["float16", "float32", "complex64"])
def test_narrow_types(dtype):
    values = np.array([0.5, -1, 2], dtype)
    tape, output, (x,) = record(lambda x: (np.sort(x[x != 0])[[0, 0, 2]] ** 2).astype(complex).real.sum(), values)
    np.testing.assert_array_equal(tape.gradient(output, x).get(), np.array([0, -4, 4], dtype), strict=True)


def test_vectorized_functions_declare_their_slopes():
    from krn import stop_gradient, vectorize, with_derivative

    def shaped(x):
        return with_derivative(x * x, x, 3.0) * stop_gradient(x)

    assert shaped(2.0) == 8
    tape, output, (x,) = record(vectorize(shaped), np.array([1.0, 2.0]))
    np.testing.assert_array_equal(tape.gradient(output, x, 1).get(), [3, 6])


@pytest.mark.long
def test_vectorized_folds_and_gufuncs():
    import krn

    @krn.guvectorize(["void(float64[:], float64[:])"], "(n)->()")
    def squares(row, total):
        total[0] = 0
        for each in row:
            total[0] += each * each

    add, values = krn.vectorize(lambda a, b: a + b), np.array([[1.0, 2.0, 3.0]])
    for function, wanted in [
        (lambda x: add.reduce(x, axis=None, map=lambda a: a * a), [2, 4, 6]),
        (lambda x: add.accumulate(x, 1, initial=5.0), [2, 1, 0]),
        (lambda x: krn.cuda.reduce(lambda a, b: a * b)(x[0], init=1), [6, 3, 2]),
        (squares, [2, 4, 6]),
    ]:
        for x in values, krn.cuda.to_device(values):
            with krn.Tape() as tape:
                output = function(x)
            np.testing.assert_array_equal(tape.gradient(output, x, 1).get(), [wanted])


def test_numpy_arrays_are_sources_wherever_they_go(cuda):
    import krn

    @krn.kernel
    def square(out, x):
        out[krn.grid(1)] = x[krn.grid(1)] ** 2

    x, scale, squares = np.arange(1.0, 7.0)[::2], np.array(2.0), np.zeros(3)
    with krn.Tape() as tape:
        square(squares, x)
        output = cuda.to_device(squares) * x * scale
    by_x, by_scale = tape.gradient(output, [x, scale], 1)
    np.testing.assert_array_equal(by_x.get(), 6 * x**2)
    assert by_scale.get() == (x**3).sum()


@pytest.mark.parametrize(
    "text",
    [
        "np.median(x)",
        "np.asarray(x)",
        "x.repeat(2)",
        "x.flat",
        "np.add.at(x, [0], 1)",
        "np.zeros(2).__iadd__(x)",
        "x * [x[0], x[1]]",
        "cuda.asarray([x[0], x[1]])",
        "assigned(x, ..., [x[1], x[0]])",
        "x.sum(initial=x[0])",
        "cuda.linspace(x[0], x[1], 5)",
        "cuda.arange(x[0], 5)",
        "cuda.jit(device=True)(first)(x)",
        "x.view(np.int64)",
        "x.view(np.float32)",
        "bodies[0]['mass']",
        "bodies[0].__setitem__('mass', x[0])",
    ],
)
def test_floats_do_not_slip_through_the_host(cuda, text):
    import krn

    names = {"cuda": cuda, "x": cuda.asarray([1.0, 2.0]), "bodies": cuda.device_array(1, [("mass", "f8")])}
    with krn.Tape(), pytest.raises(krn.UnsupportedError, match="a tape cannot follow"):
        eval(text, globals() | names)


def test_a_program_can_watch_its_values(cuda):
    import krn

    x = cuda.asarray([1.0, 2.0])
    with krn.Tape():
        assert (float(x[1]), f"{x[0]:.1f}", x.tolist(), str(x), 2 in x) == (2, "1.0", [1, 2], "[1. 2.]", True)
        assert np.allclose(x, cuda.asnumpy(x))
