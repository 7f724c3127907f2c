"""Times the backward pass of eight kernels beside their own time, and the gradient of a long simulation.

    KRN_TUNE=now PYTHONPATH=build/python python bench/gradients.py [--only NAME,NAME] [--no-simulation]

It runs on the device that KRN_DEVICE names, with small inputs under TINY=1. Every float array that a kernel reads is a
source, and in a second column its float arguments too. A backward pass is the whole of `tape.gradient`, with the making
and zeroing of its results. It exits with 1 if a gradient disagrees with forward mode or with PyTorch's.
"""

import argparse
import contextlib
import importlib
import inspect
import os
import statistics
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import jobs
import krn
from field_jobs import Job
from krn import cuda
from surveying.sets import makers_of

KERNELS = {
    "suite": ["heat", "blur"],
    "field": ["product", "row_softmax", "layer_norm", "conv_layer", "pair_forces", "lattice_boltzmann"],
}
BATCHES, REPEATS = 9, 5
STEPS = 1000

# PyTorch's own operation for a kernel, on the sources alone.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "blur": lambda t, src: t.nn.functional.avg_pool2d(src[None], 3, 1, 1, count_include_pad=False)[0],
    "product": lambda t, a, b: a @ b,
    "row_softmax": lambda t, x: t.softmax(x, 1),
    "layer_norm": lambda t, x, gain, bias: t.nn.functional.layer_norm(x, gain.shape, gain, bias),
    "conv_layer": lambda t, x, weights: t.nn.functional.conv2d(x, weights, padding=1),
}


def microseconds(work: Callable[[], object], repeats: int = REPEATS, batches: int = BATCHES) -> float:
    """The median of some batches, by the device's events. One more run before each keeps the queue full."""
    times = []
    for _ in range(batches + 1):
        start, end = cuda.event(), cuda.event()
        work()
        start.record()
        for _ in range(repeats):
            work()
        end.record()
        end.synchronize()
        times.append(1e3 * start.elapsed_time(end) / repeats)
    return statistics.median(times[1:])


def time_pytorch(name: str, sources: list[Any], seed: Any, gradients: list[Any]) -> tuple[str, float]:
    """Gives its forward and backward times, and how far krn's gradients are from its own."""
    with contextlib.suppress(ImportError, KeyError):
        operation, torch = OPERATIONS[name], importlib.import_module("torch")
        if cuda.get_current_device().krn_name.startswith("cuda"):
            torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
            torch.backends.cudnn.benchmark = True
            tensors = [torch.from_dlpack(source).requires_grad_() for source in sources]
            result, weights = operation(torch, *tensors), torch.from_dlpack(seed)

            def backward() -> Any:
                return torch.autograd.grad(result, tensors, weights, retain_graph=True)

            pairs = zip(backward(), map(torch.from_dlpack, gradients))
            error = max(float((own - theirs).norm() / theirs.norm()) for theirs, own in pairs)
            return f"{microseconds(lambda: operation(torch, *tensors)):,.0f} | {microseconds(backward):,.0f}", error
    return " | ", 0.0


def dot(left: Any, right: Any) -> float:
    return float((left.astype(np.float64) * right).sum())


def measure(kernel: Any, name: str, job: Job) -> tuple[list[float], bool]:
    """Prints a row, and gives its two ratios and whether the gradients are right."""
    random = np.random.default_rng(0)
    args = [cuda.to_device(arg) if isinstance(arg, np.ndarray) else arg for arg in job.args]
    launch = kernel[tuple(-(-size // side) for size, side in zip(job.size, job.block)), job.block]
    output = args[job.results[0]]
    sources = [arg for arg in args if arg is not output and cuda.is_cuda_array(arg) and arg.dtype.kind == "f"]
    parameters = inspect.signature(kernel.py_func).parameters
    numbers = [key for key, arg in zip(parameters, args) if isinstance(arg, (float, np.floating))]
    seed = cuda.to_device(random.standard_normal(output.shape, np.float32))
    with krn.Tape() as tape:
        launch(*args)
    gradients = tape.gradient(output, sources, seed)
    # Each gradient is the direction in which its own error shows most.
    along = dot(tape.tangent(output, sources, gradients), seed)
    error = abs(along / sum(dot(gradient, gradient) for gradient in gradients) - 1)
    backward = microseconds(lambda: tape.gradient(output, sources, seed))
    with_numbers = microseconds(lambda: tape.gradient(output, sources + numbers, seed)) if numbers else backward
    forward = microseconds(lambda: launch(*args))
    pytorch, distance = time_pytorch(name, sources, seed, gradients)
    ratios = [backward / forward, with_numbers / forward]
    print(f"| {name} | {forward:,.0f} | {backward:,.0f} | {ratios[0]:.2f} | {ratios[1]:.2f} | {pytorch} |", flush=True)
    if max(error, distance) > 1e-3:
        print(f"{name}: off by {error:.1e} from forward mode, and {distance:.1e} from PyTorch", file=sys.stderr)
    return ratios, max(error, distance) <= 1e-3


def simulate(heat: Any, side: int) -> None:
    first = cuda.to_device(np.random.default_rng(0).random((side, side), np.float32))
    states, seed = [first, first.copy()], first.copy()
    launch = heat[(-(-side // 16),) * 2, (16, 16)]

    def run() -> None:
        for step in range(STEPS):
            launch(states[1 - step % 2], states[step % 2], np.float32(0.2))

    print(f"\n{STEPS:,} steps of heat on {side:,} x {side:,}:\n")
    print("| sources | budget | recorded | backward | both | states held |\n|---|---|--:|--:|--:|--:|")
    forward = microseconds(run, 1, 3)
    for sources, budget in ([first], None), ([first, "k"], None), ([first, "k"], 20):
        tapes: list[krn.Tape] = []

        def record(budget: int | None = budget, tapes: list[krn.Tape] = tapes) -> None:
            tapes[:] = [krn.Tape(budget and budget * first.nbytes)]
            with tapes[0]:
                run()

        recorded = microseconds(record, 1, 3) / forward
        tape = tapes[0]
        backward = microseconds(lambda: tape.gradient(states[STEPS % 2], sources, seed), 1, 2) / forward  # noqa: B023
        what = "the first state" + " and k" * (len(sources) > 1)
        row = f"{recorded:.2f} | {backward:.2f} | {recorded + backward:.2f} | {tape.peak_bytes / first.nbytes:.0f}"
        print(f"| {what} | {f'{budget} states' if budget else 'the default'} | {row} |", flush=True)
    print(f"\nThe times are over that of the plain simulation, {forward / 1e3:,.1f} ms.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", type=lambda text: text.split(","), help="these kernels of the two suites")
    parser.add_argument("--no-simulation", action="store_true")
    options = parser.parse_args()
    krn.install()
    modules = {suite: importlib.import_module(suite) for suite in KERNELS}
    print(f"{cuda.get_current_device().name.decode()}, in microseconds:\n")
    print("| kernel | forward | backward | ratio | with its numbers | PyTorch forward | backward |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    rows = []
    for suite, names in KERNELS.items():
        makers = makers_of(jobs.FOLDER / f"{suite}.py")
        for name in [name for name in options.only or names if name in makers]:
            rows.append(measure(getattr(modules[suite], name), name, makers[name]()))
    for title, mean in ("geometric mean", statistics.geometric_mean), ("median", statistics.median):
        print(f"| {title} | | | {' | '.join(f'{mean(column):.2f}' for column in zip(*(row[0] for row in rows)))} | | |")
    if not options.no_simulation:
        simulate(modules["suite"].heat, 64 if os.environ.get("TINY") else 4096)
    return 0 if all(is_right for _, is_right in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
