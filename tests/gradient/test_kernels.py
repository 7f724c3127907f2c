"""The kernels of kernels.krn, against finite differences of the same work in NumPy."""

import re
import subprocess
import sys

import numpy as np
import pytest

from harness import ROOT, unsanitized

pytestmark = unsanitized

FILE = ROOT / "tests/gradient/kernels.krn"
COUNT, STEP = 128, 1e-6
LANE = np.arange(COUNT) % 32


def spread(values):
    return np.repeat(values, COUNT // len(values))


def warp_neighbours(x):
    below, above = np.where(LANE > 0, np.roll(x, 1), x), np.where(LANE < 30, np.roll(x, -2), x)
    return spread(x[3::32]) * below + above**2


def block_folds(x):
    blocks = x.reshape(2, 64)
    return spread((blocks**2).sum(1)) * x + spread(blocks.max(1)) * blocks.cumsum(1).ravel()


def across_the_grid(x):
    y = x
    for _ in range(3):
        y = np.sin(y * np.roll(y, -70) + x)
    return y


def vectors(x):
    points = np.stack([x, np.roll(x, 1), np.roll(x, 2)], 1)
    lengths = np.linalg.norm(points, axis=1)
    return (points * np.cross(points**2, [1, 2, 3])).sum(1) / lengths + lengths


def small_matrices(x):
    matrices = np.stack([2 + x, np.roll(x, 1), np.roll(x, 2), 3 + np.roll(x, 3)], 1).reshape(-1, 2, 2)
    return (np.linalg.inv(matrices) @ matrices[:, 0, :, None]).sum((1, 2)) * np.linalg.det(matrices)


def long_recurrence(x):
    y, before = x, np.roll(x, 1)
    for trip in range(500 + COUNT):
        y = y + 0.01 * np.sin(y * before) * (trip < 500 + np.arange(COUNT))
    return y


def search_in_place(x):
    y = abs(x) + 0.2
    while (y < 20).any():
        y = np.where(y < 20, y * (1.5 + np.roll(x, 1) ** 2), y)
    return y


MODELS = {
    "warp_sum": lambda x: np.sin(spread((x**2).reshape(4, 32).sum(1))),
    "few_weights": lambda x: x[0] * np.sin(x[5] * np.arange(COUNT)) + x[2] * x[7] * np.arange(COUNT),
    **{model.__name__: model for model in (warp_neighbours, block_folds, across_the_grid, vectors, small_matrices)},
    **{model.__name__: model for model in (long_recurrence, search_in_place)},
}


@pytest.fixture(autouse=True)
def cuda(device):
    from krn import cuda

    with cuda.gpus[device]:
        yield cuda


def record(name, x):
    import krn

    source, output = krn.cuda.to_device(x), krn.cuda.to_device(np.zeros_like(x))
    with krn.Tape() as tape:
        krn.load(FILE)[name][2, 64](source, output)
    return tape, output, source


def inputs(dtype=np.float64):
    return np.random.default_rng(1).uniform(-0.9, 0.9, (3, COUNT)).astype(dtype)


@pytest.mark.parametrize("name", MODELS)
def test_both_modes_and_the_hessian(name):
    (x, seed, direction), model = inputs(), MODELS[name]
    tape, output, source = record(name, x)

    def slope(along, at=x, step=STEP):
        return (model(at + step * along) - model(at - step * along)) / (2 * step)

    close = {"rtol": 1e-5, "atol": 1e-5}
    np.testing.assert_allclose(tape.gradient(output, source, seed), [slope(e) @ seed for e in np.eye(COUNT)], **close)
    np.testing.assert_allclose(tape.tangent(output, source, direction), slope(direction), **close)
    curve = (slope(seed, x + 1e-5 * direction, 1e-5) - slope(seed, x - 1e-5 * direction, 1e-5)) @ seed / 2e-5
    assert tape.hessian_product(output, source, direction, seed).copy_to_host() @ seed == pytest.approx(curve, rel=2e-3)
    np.testing.assert_allclose(output, model(x), rtol=1e-9)


def test_a_declared_derivative_replaces_the_real_one():
    x, seed, direction = inputs()
    tape, output, source = record("declared", x)
    np.testing.assert_allclose(tape.gradient(output, source, seed), seed * (3 + x) + np.roll(seed * x, -1))
    np.testing.assert_allclose(tape.tangent(output, source, direction), direction * (3 + x) + np.roll(direction, 1) * x)


def test_a_value_that_is_not_taken_spoils_nothing():
    x = np.resize([0.0, -4.0, 4.0, np.inf, -np.inf], COUNT)
    tape, output, source = record("masked", x)
    np.testing.assert_array_equal(tape.gradient(output, source, 1), np.resize([1, 1, 0.25, 0, 1], COUNT))
    np.testing.assert_array_equal(tape.tangent(output, source, 1), np.resize([1, 1, 0.25, 0, 1], COUNT))


def test_a_builtin_s_case_for_an_exact_value_has_the_general_slope():
    # The solution is (4, 8 - 2z) / (8 - z) where the corner is z, and so has the slopes 1/16 and -1/8.
    # A norm of zero adds nothing.
    tape, output, source = record("exact_zeros", inputs()[0])
    np.testing.assert_allclose(tape.gradient(output, source, 1), 1 / 16 - 1 / 8 + 1 + 20 + 200)
    np.testing.assert_allclose(tape.tangent(output, source, 1), 1 / 16 - 1 / 8 + 1 + 20 + 200)


def test_a_sum_of_16_bit_terms_does_not_stall(cuda):
    import krn

    bias, table = cuda.ones(3, np.float16), cuda.zeros((4096, 3), np.float16)
    with krn.Tape() as tape:
        result = table + bias * bias[None] + bias[0]
        square = (table + bias) ** 2
    assert tape.gradient(result, bias, 1).tolist() == [5 * 4096, 2 * 4096, 2 * 4096]
    assert tape.hessian_product(square, bias, 1, 1).tolist() == [2 * 4096] * 3


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_gradient_has_its_source_s_type(dtype):
    x, seed, _ = inputs(dtype)
    tape, output, source = record("squares", x)
    gradient = tape.gradient(output, source, seed)
    assert gradient.dtype == dtype
    np.testing.assert_allclose(gradient, 2 * x * seed + np.roll(seed, -1), atol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("name", ["takes_slots", "greatest", "fenced", "through_bits"])
def test_a_refusal_has_the_line_and_the_reason(name):
    import krn

    text = FILE.read_text()
    mark = re.compile("# refused: (.*)").search(text, text.index(f"def {name}("))
    line = text.count("\n", 0, mark.start()) + 1
    tape, output, source = record(name, inputs()[0])
    with pytest.raises(krn.UnsupportedError, match=rf"kernels.krn:{line}:.*'{name}' cannot be .*{mark[1]}"):
        tape.gradient(output, source, 1)


@pytest.mark.long
def test_most_kernels_of_both_suites_get_a_gradient(device):
    command = [sys.executable, ROOT / "tests/gradient/census.py", "--device", device, "--only=suite,field"]
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
