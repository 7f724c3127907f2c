"""usage: programs.py BUILD

Times what a Python program pays around its kernels, beside CuPy, PyTorch and plain CUDA: graphs, new arrays, transfers,
and launches on other libraries' arrays. Each figure is a median over batches, by the host's clock, and the ways take
turns. A batch is too short to fill the driver's queue.
"""

import importlib
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import cupy as cp
import numpy as np

sys.path.insert(0, str(Path(sys.argv[1]) / "python"))
cuda = importlib.import_module("krn.cuda")
torch = importlib.import_module("torch")

BATCHES, LAUNCHES, SMALL, LARGE = 21, 200, 1 << 10, 1 << 26
Action = Callable[[], object]

PLAIN = """extern "C" __global__ void saxpy(float a, const float *x, float *y, int size) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < size) y[i] += a * x[i];
}"""


def _saxpy(a: Any, x: Any, y: Any) -> None:
    i = cuda.grid(1)
    if i < x.size:
        y[i] += a * x[i]


saxpy, A = cuda.jit(_saxpy), np.float32(2)


def compare(title: str, ways: Mapping[str, Action], repeats: int, counts_wait: bool) -> None:
    """Prints microseconds for one call, and the ratio of each way to the first."""
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(1 + BATCHES):
        for name, action in ways.items():
            began = time.perf_counter()
            for _ in range(repeats):
                action()
            queued = time.perf_counter()
            cp.cuda.runtime.deviceSynchronize()
            times[name].append(((time.perf_counter() if counts_wait else queued) - began) / repeats)
    medians = {name: statistics.median(each[1:]) for name, each in times.items()}
    print(title)
    for name, seconds in medians.items():
        print(f"  {name:34}{seconds * 1e6:11.2f} us{seconds / next(iter(medians.values())):8.2f}x", flush=True)


def time_graphs() -> bool:
    x, y = (cuda.to_device(np.ones(SMALL, np.float32)) for _ in range(2))
    plain, theirs = cp.RawKernel(PLAIN, "saxpy"), cp.ones((2, SMALL), np.float32)
    stream = cp.cuda.Stream(non_blocking=True)
    plain.compile()
    with stream:
        stream.begin_capture()
        for _ in range(LAUNCHES):
            plain((4,), (256,), (A, theirs[0], theirs[1], np.int32(SMALL)))
        plain_graph = stream.end_capture()

    def launch_each() -> None:
        for _ in range(LAUNCHES):
            saxpy[4, 256](A, x, y)

    def change_and_launch(parameter: str) -> None:
        graph.set({parameter: A})
        graph.launch()

    with cuda.capture() as graph:
        launch_each()
    ways: dict[str, Action] = {
        "a graph of plain CUDA": plain_graph.launch,
        "krn's graph": graph.launch,
        "with a number set in one launch": lambda: change_and_launch("_saxpy[0].a"),
        "with a number set in all": lambda: change_and_launch("a"),
        "krn, one launch at a time": launch_each,
    }
    compare(f"{LAUNCHES} small launches, to their end", ways, 10, True)
    return bool((y.copy_to_host() == 1 + 2 * LAUNCHES * 10 * (1 + BATCHES) * 4).all())


def time_new_arrays(count: int, size: str) -> None:
    ways: dict[str, Action] = {
        "CuPy's zeros": lambda: cp.zeros(count, np.float32),
        "krn's device_array": lambda: cuda.device_array(count, np.float32),
        "krn's zeros": lambda: cuda.zeros(count, np.float32),
        "PyTorch's zeros": lambda: torch.zeros(count, device="cuda"),
    }
    compare(f"making and dropping {size}, on the host", ways, 50, False)


def time_transfers() -> bool:
    host, back = np.random.default_rng(0).random(LARGE, np.float32), np.ones(LARGE, np.float32)
    ours, theirs = cuda.to_device(host), cp.asarray(host)
    ways: dict[str, Action] = {
        "CuPy's set": lambda: theirs.set(host),
        "CuPy's asarray": lambda: cp.asarray(host),
        "PyTorch": lambda: torch.from_numpy(host).cuda(),
        "krn's copy_to_device": lambda: ours.copy_to_device(host),
        "krn's to_device": lambda: cuda.to_device(host),
    }
    compare("256 MB of pageable memory to the device", ways, 1, True)
    ways = {"CuPy": lambda: theirs.get(out=back), "krn": lambda: ours.copy_to_host(back)}
    compare("256 MB to a pageable array that exists", ways, 1, True)
    compare("256 MB to a new pageable array", {"CuPy": theirs.get, "krn": ours.copy_to_host}, 1, True)
    return np.array_equal(back, host) and np.array_equal(ours.copy_to_host(), host)


def time_launches() -> bool:
    makers: dict[str, Callable[[], Any]] = {
        "krn's": lambda: cuda.to_device(np.ones(SMALL, np.float32)),
        "PyTorch's": lambda: torch.ones(SMALL, device="cuda"),
        "CuPy's": lambda: cp.ones(SMALL, np.float32),
        "NumPy's, with copies and a wait": lambda: np.ones(SMALL, np.float32),
    }
    arrays = {name: (make(), make()) for name, make in makers.items()}

    def launcher(x: Any, y: Any) -> Action:
        return lambda: saxpy[4, 256](A, x, y)

    compare("a launch on two arrays, on the host", {name: launcher(*pair) for name, pair in arrays.items()}, 200, False)
    return all(float(y[-1]) == 1 + 2 * 200 * (1 + BATCHES) for _, y in arrays.values())


def main() -> int:
    print(cuda.get_current_device().name)
    verdicts = [time_graphs(), time_launches()]
    time_new_arrays(SMALL, "4 KB")
    time_new_arrays(LARGE, "256 MB")
    verdicts.append(time_transfers())
    if not all(verdicts):
        print(f"WRONG results: {verdicts}")
    return not all(verdicts)


if __name__ == "__main__":
    sys.exit(main())
