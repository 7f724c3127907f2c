"""The CPU: krn on PoCL, beside Numba's parallel loops."""

import importlib
import os
import platform
import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import jobs
from binding import Handle, Library
from jobs import Input, Job
from machine import Machine, Start


class Cpu(Machine):
    def __init__(self) -> None:
        model = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M)
        self.threads = len(os.sched_getaffinity(0))
        self.name = f"{model[1] if model else platform.machine()}, {self.threads} threads"
        self.random = np.random.default_rng(0)
        self.pool = ThreadPoolExecutor(self.threads)

    def find_device(self, library: Library, back_end: str) -> Handle:
        return library.find_device(back_end, gpu=False)

    def generate(self, spec: Input) -> Any:
        return jobs.generate(spec, self.random)

    def send(self, library: Library, source: Any, target: Handle) -> None:
        library.write(target, source)

    def fetch(self, library: Library, source: Handle, spec: Input) -> Any:
        result = np.empty(spec.shape, spec.dtype)
        library.read(source, result)
        return result

    def starter(self, way: str, job: Job, values: list[Any]) -> Start:
        loops = importlib.import_module("loops")
        name = job.name
        if hasattr(loops, f"serial_{name}"):
            name = min(name, f"serial_{name}", key=lambda form: self.trial_seconds(getattr(loops, form), values))
            importlib.reload(loops)  # so that the first launch still compiles
        function = getattr(loops, name)
        return lambda: function(*values)

    def trial_seconds(self, function: Callable[..., object], values: list[Any]) -> float:
        """Whether a serial or a parallel loop is faster depends on the machine, so both are tried, on copies."""
        copies = [value.copy() for value in values]
        return statistics.median(self.seconds(lambda: function(*copies), 1) for _ in range(9))

    def copier(self, source: Any, target: Any) -> Start:
        targets, sources = np.array_split(target, self.threads), np.array_split(source, self.threads)
        return lambda: list(self.pool.map(np.copyto, targets, sources))

    def wait(self) -> None:
        """Numba's loops return only when they are done."""

    def seconds(self, start: Start, repeats: int) -> float:
        began = time.perf_counter()
        for _ in range(repeats):
            start()
        return (time.perf_counter() - began) / repeats
