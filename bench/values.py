"""Times the kernels of values.krn beside their scalar spellings, and prints a Markdown table.

    PYTHONPATH=build/python python bench/values.py [--small] [--only NAME,NAME] [--batches N]

It runs on the device that KRN_DEVICE names, and exits with 1 if two spellings disagree.
"""

import argparse
import statistics
import sys
from pathlib import Path
from typing import Any

import numpy as np

import krn
from krn import cuda

LAUNCHES = 10  # in a batch
BODY = np.dtype(
    [("place", "f4", 3), ("speed", "f4", 3), ("momentum", "f4", 3), ("turn", "f4", (3, 3)), ("inertia", "f4", (3, 3))]
)


def make_jobs(shrink: int) -> dict[str, tuple[Any, ...]]:
    """Each kernel's arguments. The first is the one that is compared."""
    generator = np.random.default_rng(0)

    def uniform(*shape: int) -> Any:
        return generator.uniform(-1, 1, shape).astype(np.float32)

    count, side, stars = 4_000_001 // shrink**2, 2048 // shrink, 32768 // shrink
    bodies = np.zeros(count // 4, BODY)
    for field in ("place", "speed", "momentum"):
        bodies[field] = uniform(len(bodies), 3)
    bodies["turn"], bodies["inertia"] = np.eye(3), np.eye(3) + 0.2 * uniform(len(bodies), 3, 3)
    spheres = np.column_stack([2 * uniform(64, 3), 0.3 + 0.1 * uniform(64)])
    corners = (np.arange(count)[:, None] // 4 + generator.integers(0, 64, (count, 4))).astype(np.int32)
    points = int(corners.max()) + 1
    return {
        "particles": (uniform(4 * count, 3), uniform(4 * count, 3), np.array([0, 0, -9.8], np.float32), 0.01),
        "rigid_bodies": (bodies, 16, 0.01),
        "ray_tracer": (np.zeros((side, side, 3), np.float32), spheres, 0.75 + 0.25 * uniform(64, 3), 4),
        "gravity": (np.zeros((stars, 3), np.float32), uniform(stars, 3), 1 + uniform(stars)),
        "tetrahedra": (np.zeros((points, 3), np.float32), uniform(points, 3), corners, uniform(count, 3, 3)),
    }


def on_device(arguments: tuple[Any, ...]) -> list[Any]:
    return [cuda.to_device(each) if isinstance(each, np.ndarray) else each for each in arguments]


def first_result(kernel: Any, arguments: tuple[Any, ...]) -> Any:
    given = on_device(arguments)
    kernel(*given)
    return given[0].copy_to_host().view(np.float32)


def agree(one: Any, other: Any) -> bool:
    """A ray that grazes a sphere goes either way by its last bit, so a few elements may differ."""
    return bool(np.mean(abs(one - other) <= 1e-3 * abs(other).max()) > 0.995)


def time_batch(kernel: Any, arguments: list[Any]) -> float:
    start, end = cuda.event(), cuda.event()
    start.record()
    for _ in range(LAUNCHES):
        kernel(*arguments)
    end.record()
    end.synchronize()
    return float(cuda.event_elapsed_time(start, end)) / LAUNCHES


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--small", action="store_true", help="sizes that only check the results")
    parser.add_argument("--only", default="", help="the kernels' names")
    parser.add_argument("--batches", type=int, default=15)
    options = parser.parse_args()
    module, status = krn.load(Path(__file__).with_suffix(".krn")), 0
    print("| kernel | with values, ms | scalar, ms | ratio |\n|---|---|---|---|")
    for name, arguments in make_jobs(32 if options.small else 1).items():
        if options.only and name not in options.only.split(","):
            continue
        kernels = getattr(module, name), getattr(module, f"{name}_scalar")
        if not agree(*(first_result(kernel, arguments) for kernel in kernels)):
            print(f"| {name} | the results differ | | |")
            status = 1
            continue
        given = on_device(arguments)
        # The two take turns on the same arrays, so that neither has the warmer clock or the better addresses.
        batches = [[time_batch(kernel, given) for kernel in kernels] for _ in range(options.batches)]
        with_values, scalar = map(statistics.median, zip(*batches))
        print(f"| {name} | {with_values:.3f} | {scalar:.3f} | {with_values / scalar:.3f} |", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
