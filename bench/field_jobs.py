"""Inputs and launches for field.py, and PyTorch's kernel for the same job where it has one (float32, no TF32)."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

f32 = np.float32


@dataclass
class Job:
    args: list[Any]  # a range stands for that many random states
    size: tuple[int, ...]  # in threads, which a launch rounds up to whole blocks
    block: tuple[int, ...]
    results: tuple[int, ...]  # the arguments that are compared with Numba's
    library: Callable[..., Callable[[], Any]] | None = None  # takes torch and the arguments as tensors
    updated: tuple[int, ...] = ()  # read and written, so their bytes count twice
    reset: tuple[int, ...] = ()  # restored before each launch
    shared: int = 0  # bytes of dynamic shared memory
    atomics: bool = False  # whether what it writes depends on the order of atomics, or on a race

    def bytes(self) -> int:
        return sum(a.nbytes * (1 + (i in self.updated)) for i, a in enumerate(self.args) if isinstance(a, np.ndarray))


JOBS: dict[str, Callable[[], Job]] = {}


def job(make: Callable[[], Job]) -> None:
    JOBS[make.__name__] = make


def big(n: int) -> int:
    return min(n, 40 + n % 7) if os.environ.get("TINY") else n


def rand(*shape: int, dtype: Any = f32) -> Any:
    return np.random.default_rng(sum(shape)).random(shape, dtype)


def zeros(*shape: int, dtype: Any = f32) -> Any:
    return np.zeros(shape, dtype)


@job
def row_softmax() -> Job:
    n, m = big(50000), big(1000)
    return Job([rand(n, m), zeros(n, m)], (n,), (256,), (1,), lambda t, x, out: lambda: t.softmax(x, 1))


@job
def layer_norm() -> Job:
    n, m = big(65536), big(768)
    return Job(
        [rand(n, m), rand(m), rand(m), zeros(n, m)],
        (n,),
        (256,),
        (3,),
        lambda t, x, gain, bias, out: lambda: t.nn.functional.layer_norm(x, (m,), gain, bias),
    )


@job
def row_cumsum() -> Job:
    n, m = big(20000), big(2500)
    return Job([rand(n, m), zeros(n, m)], (n,), (128,), (1,), lambda t, x, out: lambda: t.cumsum(x, 1))


@job
def row_argmax() -> Job:
    n, m = big(4096), big(32000)
    return Job([rand(n, m), zeros(n, dtype=np.int32)], (n,), (128,), (1,), lambda t, x, out: lambda: t.argmax(x, 1))


@job
def column_mean() -> Job:
    n, m = big(200000), big(512)
    return Job([rand(n, m), zeros(m)], (m,), (128,), (1,), lambda t, x, out: lambda: x.mean(0))


@job
def dense_matvec() -> Job:
    n = big(10000)
    return Job([rand(n, n), rand(n), zeros(n)], (n,), (256,), (2,), lambda t, a, x, out: lambda: a @ x)


@job
def csr_matvec() -> Job:
    n, random = big(500000), np.random.default_rng(1)
    lengths = random.integers(16, 112, n)
    starts = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
    within = np.arange(starts[-1]) - np.repeat(starts[:-1], lengths)
    columns = np.clip(np.repeat(np.arange(n), lengths) + 3 * within - 150, 0, n - 1).astype(np.int32)

    def library(t: Any, starts: Any, columns: Any, values: Any, x: Any, y: Any) -> Callable[[], Any]:
        matrix = t.sparse_csr_tensor(starts, columns, values, (n, n))
        return lambda: matrix @ x

    return Job(
        [starts, columns, rand(len(columns), dtype=float), rand(n, dtype=float), zeros(n, dtype=float)],
        (n,),
        (256,),
        (4,),
        library,
    )


@job
def product() -> Job:
    n = big(4000)
    return Job([rand(n, n), rand(n, n), zeros(n, n)], (n, n), (16, 16), (2,), lambda t, a, b, c: lambda: a @ b)


@job
def dense_layer() -> Job:
    n, k, m = big(8192), big(784), big(1024)
    return Job(
        [rand(n, k), rand(m, k) - f32(0.5), rand(m), zeros(n, m)],
        (n, m),
        (16, 16),
        (3,),
        lambda t, x, w, b, out: lambda: t.relu(t.nn.functional.linear(x, w, b)),
    )


@job
def conv_layer() -> Job:
    n, c, side = 2 if big(99) < 99 else 32, big(64), big(56)
    return Job(
        [rand(n, c, side, side), rand(c, c, 3, 3), zeros(n, c, side, side), 1],
        (side, side, n * c),
        (16, 16, 1),
        (2,),
        lambda t, x, w, out, padding: lambda: t.nn.functional.conv2d(x, w, padding=1),
    )


@job
def max_pool() -> Job:
    n, c, side = big(128), big(64), big(56)
    return Job(
        [rand(n, c, 2 * side, 2 * side), zeros(n, c, side, side)],
        (n * c * side * side,),
        (256,),
        (1,),
        lambda t, x, out: lambda: t.nn.functional.max_pool2d(x, 2),
    )


@job
def nearest_centre() -> Job:
    n = big(1000000)
    return Job(
        [rand(n, 32), rand(big(100), 32), zeros(n, dtype=np.int32)],
        (n,),
        (256,),
        (2,),
        lambda t, points, centres, labels: lambda: t.cdist(points, centres).argmin(1),
    )


@job
def centre_sums() -> Job:
    n = big(2000000)
    labels = np.random.default_rng(1).integers(0, 100, n, np.int32)
    return Job(
        [rand(n, 32), labels, zeros(100, 32), zeros(100, dtype=np.int32)],
        (n,),
        (256,),
        (2, 3),
        lambda t, points, labels, sums, counts: lambda: sums.index_add_(0, labels, points),
        atomics=True,
    )


@job
def lattice_boltzmann() -> Job:
    n = big(3000)
    ex, ey = np.array([[0, 1, 0, -1, 0, 1, -1, -1, 1], [0, 0, 1, 0, -1, 1, 1, -1, -1]], np.int32)
    weight = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4, f32)
    return Job([rand(n, n, 9) + 1, zeros(n, n, 9), ex, ey, weight, 1.2], (n, n), (16, 16), (1,))


@job
def maxwell() -> Job:
    n = big(300)
    return Job(
        [zeros(n, n, n, 3), rand(n, n, n, 3), rand(n, n, n) + 1, f32(0.01)], (n, n, n), (8, 8, 8), (0,), updated=(0,)
    )


@job
def push_particles() -> Job:
    n = big(10000000)
    return Job([rand(n, 3), rand(n, 3), rand(n, 3), rand(n) + 1, 0.01], (n,), (256,), (0, 1), updated=(0, 1))


@job
def pair_forces() -> Job:
    n = big(10000)
    return Job([rand(n, 3), zeros(n, 3)], (n,), (256,), (1,))


@job
def rolling_mean() -> Job:
    n = big(20000000)
    return Job(
        [rand(n, dtype=float), zeros(n, dtype=float), 30],
        (n,),
        (256,),
        (1,),
        lambda t, series, out, window: lambda: t.nn.functional.avg_pool1d(series[None], window, 1),
    )


@job
def price_paths() -> Job:
    n = big(262144)
    return Job([range(n), zeros(n), 252, f32(1e-4), f32(0.012)], (n,), (256,), (1,))


@job
def simulate_series() -> Job:
    n, m = big(100000), big(500)
    return Job([rand(n, m), zeros(n, m), f32(0.9)], (n,), (256,), (1,))


@job
def median_filter() -> Job:
    n, m = big(4320), big(7680)
    return Job([rand(n, m), zeros(n, m)], (n, m), (16, 16), (1,))


@job
def colour_blur() -> Job:
    n, m = big(2160), big(3840)
    weights = rand(7, 7)
    image = (rand(n, m, 3) * 255).astype(np.uint8)
    return Job([image, weights / weights.sum(), zeros(n, m, 3)], (n, m), (16, 16), (2,))


@job
def back_project() -> Job:
    n, views = big(1024), big(720)
    angles = np.linspace(0, np.pi, views, dtype=f32)
    return Job([rand(views, 3 * n // 2), angles, zeros(n, n)], (n, n), (16, 16), (2,), updated=(2,))


@job
def keep_above() -> Job:
    n = big(50000000)
    return Job(
        [rand(n), f32(0.5), zeros(n // 2 + 100000), zeros(1, dtype=np.int64)],
        (n,),
        (256,),
        (3,),
        lambda t, values, limit, kept, count: lambda: values[values > 0.5],
        reset=(3,),
        atomics=True,
    )
