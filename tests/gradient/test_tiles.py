"""The kernels of tiles.krn, against complex steps in NumPy. A tile that only holds copies must cost no stack."""

import numpy as np
import pytest

from harness import ROOT, unsanitized

pytestmark = unsanitized

ROWS, INNER, COLUMNS = 13, 45, 6


def column(values):
    return np.pad(values[:, None], ((0, ROWS - len(values)), (0, 0)))


def sines(a, values):
    return column(np.sin(np.outer(a[:, 0], values)).sum(1))


MODELS = {
    "product": np.matmul,
    "product_from_zeros": np.matmul,
    "pairs": lambda a, b: column((1 / (1 + ((np.sin(b[:, :3]) - a[:, None, :3]) ** 2).sum(2))).sum(1)),
    "turned": lambda a, b: (a[:, :COLUMNS] * b[:ROWS]) ** 2,
    "strided": lambda a, b: sines(a, np.r_[b[0], b[:40, 0]]),
    "stale": lambda a, b: sines(a, np.r_[b[:, 0], b[37:40, 0]]),
    "wider": lambda a, b: sines(a, np.r_[b[:40, 0], np.tile(b[:2, 1], 5)]),
    "in_place": lambda a, b: column((a[7::-1, 0] * b[7::-1, 0]) ** 2),
}


def slopes(function, at):
    moves = 1e-30j * np.eye(at.size).reshape(-1, *at.shape)
    return np.reshape([function(at + move).imag / 1e-30 for move in moves], at.shape)


@pytest.mark.parametrize("name", MODELS)
def test_a_kernel_with_tiles(device, name):
    import krn

    random, model = np.random.default_rng(0), MODELS[name]
    a, b = random.uniform(-1, 1, (ROWS, INNER)), random.uniform(-1, 1, (INNER, COLUMNS))
    seed = random.uniform(-1, 1, model(a, b).shape)
    a[3], seed[5] = 0, 0
    with krn.cuda.gpus[device]:
        sources, out = [krn.cuda.to_device(a), krn.cuda.to_device(b)], krn.cuda.to_device(0 * seed)
        grid = ((4, 2), (4, 4)) if seed.shape[1] > 1 else (2, 8)
        with krn.Tape() as tape:
            krn.load(ROOT / "tests/gradient/tiles.krn")[name][grid](*sources, out)
        by_a, by_b = tape.gradient(out, sources, seed)
        close = {"rtol": 1e-10, "atol": 1e-12}
        np.testing.assert_allclose(out, model(a, b), **close)
        np.testing.assert_allclose(by_a, slopes(lambda moved: (model(moved, b) * seed).sum(), a), **close)
        np.testing.assert_allclose(by_b, slopes(lambda moved: (model(a, moved) * seed).sum(), b), **close)
        if name in ("product", "product_from_zeros", "pairs", "strided"):
            assert tape.peak_bytes < 1.3 * (a.nbytes + b.nbytes + seed.nbytes)
