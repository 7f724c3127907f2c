"""The inputs and the launch of each kernel, at three scales, and when two results count as the same."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

FOLDER = Path(__file__).resolve().parent
f32 = np.float32


@dataclass(frozen=True)
class Input:
    """An array yet to be made: of random integers below `limit`, or of floats from 0.5 to 1.5."""

    shape: tuple[int, ...]
    dtype: type[np.generic] = np.float32
    limit: int = 256

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


@dataclass(frozen=True)
class Launch:
    grid: tuple[int, ...]
    block: tuple[int, ...]


@dataclass
class Job:
    name: str
    args: dict[str, Any]  # each an Input or a NumPy scalar, in the kernel's order
    result: str  # the one array that the kernel writes; it starts as zeros unless the job is in place
    launch: Launch
    extents: list[int] = field(default_factory=list)  # what plain.cu takes after the arguments
    group: str = "suite"
    memory_bound: bool = True
    in_place: bool = False
    has_barriers: bool = False
    atomics: bool = False  # whether the result depends on their order
    tolerance: float | None = None

    @property
    def source(self) -> Path:
        return FOLDER / f"{self.group}.py"

    @property
    def traffic(self) -> int:
        """The fewest bytes that a launch must read and write."""
        once = sum(arg.bytes for arg in self.args.values() if isinstance(arg, Input))
        return once + int(self.args[self.result].bytes if self.in_place else 0)

    def difference(self, got: Any, wanted: Any) -> float:
        """The share of integers that differ, or the largest error of a float over the largest value.

        It takes NumPy's arrays or CuPy's."""
        if got.dtype.kind == "f":
            return float(abs(got - wanted).max() / abs(wanted).max())
        # CuPy has a ready-made sum for floats, and would compile one for booleans.
        return float((got != wanted).astype(np.float32).sum()) / int(got.size)

    def accepts(self, difference: float) -> bool:
        """Floats may differ by fused multiply-add and the order of atomics. NaN never passes."""
        usual = 1e-4 if self.args[self.result].dtype is np.float32 else 0
        return difference <= (usual if self.tolerance is None else self.tolerance)


@dataclass(frozen=True)
class Scale:
    line: int
    image: tuple[int, int]
    fractal: tuple[int, int]
    matrices: tuple[int, int, int]
    bodies: int
    striding_threads: int
    volume: tuple[int, int, int]
    ragged_image: tuple[int, int]
    rows: tuple[int, int]
    naive_matrices: tuple[int, int, int]


GPU = Scale(
    line=1 << 27,
    image=(8192, 8192),
    fractal=(8192, 8192),
    matrices=(4096, 4096, 4096),
    bodies=1 << 17,
    striding_threads=1 << 18,
    volume=(400, 401, 403),
    ragged_image=(6001, 8190),
    rows=(1 << 16, 1000),
    naive_matrices=(1024, 1000, 1536),
)
CPU = Scale(
    line=1 << 23,
    image=(3072, 3072),
    fractal=(1024, 1024),
    matrices=(512, 512, 512),
    bodies=1 << 12,
    striding_threads=1 << 12,
    volume=(200, 201, 203),
    ragged_image=(2001, 3070),
    rows=(1 << 13, 1000),
    naive_matrices=(512, 500, 384),
)
SMALL = Scale(
    line=5003,
    image=(37, 83),
    fractal=(45, 70),
    matrices=(35, 50, 21),
    bodies=301,
    striding_threads=768,
    volume=(11, 9, 21),
    ragged_image=(41, 67),
    rows=(259, 37),
    naive_matrices=(19, 33, 45),
)


def floats(*shape: int) -> Input:
    return Input(shape)


def octets(*shape: int) -> Input:
    return Input(shape, np.uint8)


def cover(*threads: int) -> Launch:
    """Enough blocks for these threads, of the shape that users pick."""
    block = [(256,), (16, 16), (8, 8, 8)][len(threads) - 1]
    return Launch(tuple(-(-count // side) for count, side in zip(threads, block)), block)


def suite_jobs(scale: Scale) -> list[Job]:
    n, (h, w), (m, depth, p), bodies = scale.line, scale.image, scale.matrices, scale.bodies
    line, image = floats(n), floats(h, w)
    prices = {"call": line, "spot": line, "strike": line, "years": line, "rate": f32(0.02), "vol": f32(0.3)}
    return [
        Job("saxpy", {"out": line, "x": line, "y": line, "a": f32(2)}, "out", cover(n), [n]),
        Job("invert", {"source": octets(4 * n), "dest": octets(4 * n)}, "dest", cover(n), [4 * n]),
        Job("gray", {"rgb": octets(h, w, 3), "out": octets(h, w)}, "out", cover(w, h), [h, w]),
        Job("blur", {"src": image, "dst": image}, "dst", cover(w, h), [h, w]),
        Job("heat", {"new": image, "old": image, "k": f32(0.2)}, "new", cover(h, w), [h, w]),
        Job("transpose", {"a": image, "out": floats(w, h)}, "out", cover(w, h), [h, w], has_barriers=True),
        Job(
            "block_sum",
            {"x": line, "out": floats(1)},
            "out",
            cover(scale.striding_threads),
            [n],
            has_barriers=True,
            atomics=True,
        ),
        Job(
            "histogram",
            {"data": octets(n // 2), "bins": Input((256,), np.int32)},
            "bins",
            cover(n // 2),
            [n // 2],
            memory_bound=False,
        ),
        Job(
            "matmul",
            {"a": floats(m, depth), "b": floats(depth, p), "c": floats(m, p)},
            "c",
            cover(m, p),
            [m, depth, p],
            memory_bound=False,
            has_barriers=True,
        ),
        Job(
            "nbody",
            {"pos": floats(bodies, 4), "acc": floats(bodies, 3)},
            "acc",
            cover(bodies),
            [bodies],
            memory_bound=False,
            tolerance=1e-3,  # each result is a float32 sum over every body
        ),
        Job(
            "mandelbrot",
            {"out": Input(scale.fractal, np.int32), "limit": np.int32(256)},
            "out",
            cover(*reversed(scale.fractal)),
            list(scale.fractal),
            memory_bound=False,
            tolerance=0.02,  # the iteration is chaotic, so a rounding changes the count near the set's edge
        ),
        Job("black_scholes", prices, "call", cover(n), [n]),
    ]


def more_jobs(scale: Scale) -> list[Job]:
    (h, w), (rows, columns), (m, depth, p) = scale.ragged_image, scale.rows, scale.naive_matrices
    image, table, volume, points = floats(h, w), floats(rows, columns), floats(*scale.volume), floats(scale.line // 8)
    board = Input(scale.image, np.uint8, limit=2)
    distances = {"a": floats(h, 8), "b": floats(w, 8), "out": image}
    convolve = {"image": image, "weights": floats(5, 5), "out": image}
    matmul = {"a": floats(m, depth), "b": floats(depth, p), "c": floats(m, p)}
    update = {"x": floats(scale.line - 3), "scale": f32(0.5), "shift": f32(0.25)}
    binning = {"x": points, "y": points, "weight": points, "bins": floats(32, 64), "low": f32(0.5)}
    jobs = [
        Job("stencil_3d", {"out": volume, "u": volume}, "out", cover(*scale.volume)),
        Job("softmax", {"x": table, "out": table}, "out", cover(rows)),
        Job("distances", distances, "out", cover(h, w), memory_bound=False),
        Job("convolve", convolve, "out", cover(h, w), memory_bound=False),
        Job("naive_matmul", matmul, "c", cover(m, p), memory_bound=False),
        Job("life", {"board": board, "after": board}, "after", cover(*reversed(scale.image))),
        Job("matvec", {"matrix": table, "vector": floats(columns), "out": floats(rows)}, "out", cover(rows)),
        Job("naive_transpose", {"a": image, "out": floats(w, h)}, "out", cover(h, w)),
        Job("update", update, "x", cover(scale.striding_threads), in_place=True),
        Job("binning", binning, "bins", cover(*points.shape), memory_bound=False, atomics=True),
    ]
    for job in jobs:
        job.group = "more"
    return jobs


def warm_up_job() -> Job:
    return Job("warm_up", {"out": floats(1000)}, "out", cover(1000), group="warm_up")


def all_jobs(scale: Scale) -> list[Job]:
    return suite_jobs(scale) + more_jobs(scale)


def generate(spec: Input, random: np.random.Generator) -> Any:
    """Makes the input in host memory."""
    if spec.dtype is np.float32:
        return random.random(spec.shape, np.float32) + f32(0.5)
    return random.integers(0, spec.limit, spec.shape, np.dtype(spec.dtype).name)
