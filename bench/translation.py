"""The cost of krn's own compiler, which needs no device."""

import ctypes
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np

from binding import Library, make_args, make_grid
from jobs import Input, Job

SAMPLES = 15


def emit_milliseconds(library: Library, job: Job, with_launch: bool) -> float:
    """From the text of the whole file to one kernel's CUDA C."""
    text, name = job.source.read_bytes(), job.name.encode()
    values = {key: library.zeros(None, arg) if isinstance(arg, Input) else arg for key, arg in job.args.items()}
    args = make_args(values)
    grid = ctypes.byref(make_grid(job.launch)) if with_launch else None
    samples = []
    for _ in range(SAMPLES):
        began = time.perf_counter()
        module = library.load(job.source, text)
        library.call("text_free", library.call("emit", None, module, name, b"cuda", grid, args, len(args)))
        del module
        samples.append(time.perf_counter() - began)
    return statistics.median(samples) * 1e3


def spell(arg: Any) -> str:
    if isinstance(arg, Input):
        return f"zeros:{'x'.join(map(str, arg.shape))}:{np.dtype(arg.dtype).name}"
    return f"{arg.item()}:{arg.dtype.name}"


def launch_flags(job: Job) -> list[str]:
    return [f"--grid={','.join(map(str, job.launch.grid))}", f"--block={','.join(map(str, job.launch.block))}"]


def emit_peak_megabytes(build: Path, job: Job) -> float:
    """The most memory that `krn emit` has resident, given the job's launch."""
    operands = [f"{name}={spell(arg)}" for name, arg in job.args.items()]
    emit = [str(build / "krn"), "emit", str(job.source), job.name, *operands, *launch_flags(job), "--target=cuda"]
    done = subprocess.run([str(build / "bench/peak_memory"), *emit], capture_output=True, text=True, timeout=60)
    if done.returncode:
        raise subprocess.SubprocessError(done.stderr.strip())
    return int(done.stderr.split()[-1]) / 1e6


def measure_translation(library: Library, build: Path, job: Job) -> dict[str, float]:
    # The command goes first, since a crash of the compiler is harmless there.
    return {
        "peak_megabytes": emit_peak_megabytes(build, job),
        "milliseconds": emit_milliseconds(library, job, with_launch=False),
        "milliseconds_with_launch": emit_milliseconds(library, job, with_launch=True),
    }
