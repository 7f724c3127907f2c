"""Times a grid barrier against the separate launches that it replaces, in microseconds for each step."""

import argparse
import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from krn import cuda, float64

BLOCK = 256
THREAD_STEPS = 4 * 10**6  # in one run, at most


@cuda.jit(device=True)
def smooth(a: Any, b: Any) -> None:
    i = cuda.grid(1)
    if 0 < i < a.size - 1:
        b[i] = (a[i - 1] + a[i + 1]) * 0.5


@cuda.jit(device=True)
def average(a: Any, b: Any) -> None:
    tile, t, half = cuda.shared.array(BLOCK, float64), cuda.threadIdx.x, BLOCK // 2
    tile[t] = a[a.size - 1 - cuda.grid(1)]
    cuda.syncthreads()
    while half > 0:
        if t < half:
            tile[t] += tile[t + half]
        cuda.syncthreads()
        half //= 2
    b[cuda.grid(1)] = tile[0] / BLOCK


def launchers(step: Any, blocks: int, pairs: int) -> list[Callable[[Any, Any], None]]:
    @cuda.jit
    def whole(a: Any, b: Any, count: int) -> None:
        for _ in range(count):
            step(a, b)
            cuda.cg.this_grid().sync()
            step(b, a)
            cuda.cg.this_grid().sync()

    @cuda.jit
    def single(a: Any, b: Any) -> None:
        step(a, b)

    def separately(a: Any, b: Any) -> None:
        for _ in range(pairs):
            single[blocks, BLOCK](a, b)
            single[blocks, BLOCK](b, a)

    return [lambda a, b: whole[blocks, BLOCK](a, b, pairs), separately]


def measure(step: Any, blocks: int, runs: int) -> list[float]:
    pairs = min(THREAD_STEPS // (2 * blocks * BLOCK), 500)
    start = np.random.default_rng(0).random(blocks * BLOCK)
    least, results = [], []
    for launch in launchers(step, blocks, pairs):
        a, b = cuda.to_device(start), cuda.to_device(start)
        least.append(min(seconds(functools.partial(launch, a, b)) for _ in range(runs)) / (2 * pairs))
        results.append(a.copy_to_host())
    np.testing.assert_array_equal(results[0], results[1])
    return least


def seconds(work: Callable[[], None]) -> float:
    began = time.perf_counter()
    work()
    cuda.synchronize()
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, nargs="+", default=[2, 132, 1056], help=f"of {BLOCK} threads")
    parser.add_argument("--runs", type=int, default=20, help="of which the fastest counts")
    options = parser.parse_args()
    print("| step | blocks | with grid barriers | as launches |\n|---|--:|--:|--:|")
    for step in (smooth, average):
        for blocks in options.blocks:
            together, apart = measure(step, blocks, options.runs)
            print(f"| {step.__name__} | {blocks:,} | {together * 1e6:,.1f} | {apart * 1e6:,.1f} |", flush=True)


if __name__ == "__main__":
    main()
