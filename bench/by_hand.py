"""Times field_remapped.cu through CuPy, and PyTorch's kernel for the same jobs, beside a survey's tuned times.

usage: by_hand.py SURVEY.json

The survey must come from the same GPU. PyTorch runs without TF32, in any order of summation.
"""

import json
import re
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import numpy as np
import torch

from field_jobs import JOBS, Job

SOURCE = Path(__file__).with_name("field_remapped.cu")
LAUNCHES, BATCHES = 20, 5


def microseconds(launch: Callable[[], Any], reset: Callable[[], None]) -> float:
    """The median of several batches. Both libraries use the default stream."""

    def batch() -> float:
        spans = [(cupy.cuda.Event(), cupy.cuda.Event()) for _ in range(LAUNCHES)]
        for before, after in spans:
            reset()
            before.record()
            launch()
            after.record()
        spans[-1][1].synchronize()
        return float(statistics.median(cupy.cuda.get_elapsed_time(*span) for span in spans)) * 1e3

    return statistics.median(batch() for _ in range(BATCHES))


def time_job(job: Job, kernel: Any, blocks: int, threads: int) -> tuple[float, float | None]:
    """By hand, and in PyTorch."""
    args = [cupy.asarray(arg) if isinstance(arg, np.ndarray) else arg for arg in job.args]

    def reset() -> None:
        for place in job.reset:
            args[place].fill(0)

    by_hand = microseconds(lambda: kernel((blocks,), (threads,), args), reset)
    tensors = [torch.as_tensor(arg, device="cuda") if isinstance(arg, cupy.ndarray) else arg for arg in args]
    return by_hand, microseconds(job.library(torch, *tensors), reset) if job.library else None


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    rows = json.loads(Path(sys.argv[1]).read_text())["kernels"]
    torch.backends.cuda.matmul.allow_tf32 = False
    text = SOURCE.read_text()
    module = cupy.RawModule(code=text, options=("-std=c++17",))
    print("| kernel | tuned | by hand | tuned / by hand | PyTorch |\n|---|--:|--:|--:|--:|")
    for blocks, threads, name in re.findall(r"// launch: (\d+) (\d+) \d+\n.*? (\w+)\(\D", text):
        by_hand, library = time_job(JOBS[name](), module.get_function(name), int(blocks), int(threads))
        tuned = rows[name]["ways"]["tuned"]["microseconds"]
        in_torch = f"{library:,.0f}" if library else ""
        print(f"| {name} | {tuned:,.0f} | {by_hand:,.0f} | {tuned / by_hand:.2f} | {in_torch} |")


if __name__ == "__main__":
    main()
