"""Times field.py and suite.py on the CPU, beside the same loops under Numba. bench/README.md has the method."""

import argparse
import functools
import importlib
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import field_jobs
import jobs
from field_jobs import Job
from run import positive
from surveying.packages import Package
from surveying.sets import adapt

# For each kernel, the sizes of field_jobs.py that are replaced. Arrays still exceed the caches where they did, and rows
# keep their lengths.
CPU_SIZES = {
    "row_softmax": {50000: 8000},
    "layer_norm": {65536: 12000},
    "row_cumsum": {20000: 4000},
    "row_argmax": {4096: 512},
    "column_mean": {200000: 30000},
    "dense_matvec": {10000: 4000},
    "csr_matvec": {500000: 100000},
    "product": {4000: 600},
    "dense_layer": {8192: 256},
    "conv_layer": {99: 0, 64: 32},
    "max_pool": {128: 16},
    "nearest_centre": {1000000: 40000},
    "centre_sums": {2000000: 400000},
    "lattice_boltzmann": {3000: 800},
    "maxwell": {300: 140},
    "push_particles": {10000000: 2000000},
    "pair_forces": {10000: 3000},
    "rolling_mean": {20000000: 3000000},
    "price_paths": {262144: 16384},
    "simulate_series": {100000: 20000},
    "median_filter": {4320: 1080, 7680: 1920},
    "colour_blur": {2160: 540, 3840: 960},
    "back_project": {1024: 256, 720: 180},
    "keep_above": {50000000: 10000000},
}
FORMS = ("", "serial_", "reordered_")

# Numba's threads spin for a while after a loop, on the cores that the next way needs.
SETTLING_SECONDS = 0.02


@dataclass
class Case:
    name: str
    group: str
    make_job: Callable[[], Job]
    tolerance: float = 1e-4  # of the largest value, or for integers the share that may differ


def field_job(name: str, small: bool) -> Job:
    sizes = CPU_SIZES[name]
    with mock.patch.object(field_jobs, "big", lambda n: min(n, 40 + n % 7) if small else sizes.get(n, n)):
        return field_jobs.JOBS[name]()


def all_cases(small: bool) -> list[Case]:
    suite = [job for job in jobs.suite_jobs(jobs.SMALL if small else jobs.CPU) if not job.has_barriers]
    return [
        *(Case(name, "field", functools.partial(field_job, name, small)) for name in field_jobs.JOBS),
        *(Case(job.name, "suite", functools.partial(adapt, job), job.tolerance or 1e-4) for job in suite),
    ]


class Loops:
    """One form of a kernel under Numba, with arrays of its own."""

    def __init__(self, function: Callable[..., None], job: Job, originals: list[Any]) -> None:
        self.function, self.job, self.originals = function, job, originals
        self.args = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in originals]

    def reset(self) -> None:
        for place in self.job.reset:
            self.args[place][...] = self.originals[place]

    def run(self) -> None:
        self.function(*self.args)

    def arrays(self) -> dict[int, Any]:
        return {place: arg for place, arg in enumerate(self.args) if isinstance(arg, np.ndarray)}


class Launch:
    """A kernel under krn, with arrays of its own on the device."""

    def __init__(self, cuda: Any, kernel: Any, job: Job, originals: list[Any]) -> None:
        self.cuda, self.job, self.originals = cuda, job, originals
        self.launcher = kernel[tuple(-(-count // side) for count, side in zip(job.size, job.block)), job.block]
        self.args = [cuda.to_device(arg) if isinstance(arg, np.ndarray) else arg for arg in originals]

    def reset(self) -> None:
        for place in self.job.reset:
            self.args[place].copy_to_device(self.originals[place])
        self.cuda.synchronize()

    def run(self) -> None:
        self.launcher(*self.args)
        self.cuda.synchronize()

    def arrays(self) -> dict[int, Any]:
        return {place: arg.copy_to_host() for place, arg in enumerate(self.args) if hasattr(arg, "copy_to_host")}


def difference(got: Any, wanted: Any, is_unordered: bool) -> float:
    if is_unordered:
        got, wanted = np.sort(got), np.sort(wanted)
    if got.dtype.kind == "f":
        return float(abs(got - wanted).max() / (abs(wanted).max() or 1))
    return float((got != wanted).mean())


def agree(case: Case, job: Job, got: dict[int, Any], wanted: dict[int, Any]) -> bool:
    """The slots that a counter hands out may be filled in any order."""
    return all(difference(got[place], wanted[place], bool(job.reset)) <= case.tolerance for place in wanted)


def least_seconds(ways: dict[str, Loops | Launch], rounds: int) -> dict[str, float]:
    """The ways take turns, so that a busy spell on the machine falls on all of them."""
    least = dict.fromkeys(ways, float("inf"))
    for _ in range(rounds):
        for name, way in ways.items():
            time.sleep(SETTLING_SECONDS)
            for _ in range(2):
                way.reset()
                began = time.perf_counter()
                way.run()
                least[name] = min(least[name], time.perf_counter() - began)
    return least


def measure(package: Package, case: Case, rounds: int) -> tuple[dict[str, float], bool]:
    """The times of krn and of each of Numba's forms, and whether all gave the same results."""
    job, loops = case.make_job(), importlib.import_module("field_loops" if case.group == "field" else "loops")
    originals = [
        package.random.create_xoroshiro128p_states(len(arg), seed=1).copy_to_host() if isinstance(arg, range) else arg
        for arg in job.args
    ]
    kernel = package.make_kernel(jobs.FOLDER / f"{case.group}.py", case.name, {"tune": "0"})
    ways: dict[str, Loops | Launch] = {"krn": Launch(package.cuda, kernel, job, originals)}
    for form in FORMS:
        if hasattr(loops, form + case.name):
            ways[form] = Loops(getattr(loops, form + case.name), job, originals)
    for way in ways.values():
        way.run()
    is_right = all(agree(case, job, way.arrays(), ways[""].arrays()) for way in ways.values())
    return least_seconds(ways, rounds), is_right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, default=jobs.FOLDER.parent / "build", metavar="DIR", help="the build folder")
    add("--only", default="field,suite", metavar="NAMES", help="kernels, or field and suite, with commas between")
    add("--small", action="store_true", help="use tiny inputs, to test the benchmark itself")
    add("--rounds", type=positive, default=9, metavar="N", help="a time is the least of twice this many runs (9)")
    options = parser.parse_args()
    names = set(options.only.split(","))
    cases = [case for case in all_cases(options.small) if names & {case.name, case.group}]
    if unknown := names.difference(*({case.name, case.group} for case in cases)):
        parser.error(f"there is no {', '.join(sorted(unknown))}")
    os.environ["KRN_DEVICE"] = "cpu"
    sys.path.insert(0, str(options.build / "python"))

    gains: dict[str, list[float]] = {}
    wrong = False
    print("| microseconds | Numba | its other form | krn | Numba / krn |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        package = Package("krn", Path(scratch))
        for case in cases:
            seconds, is_right = measure(package, case, options.rounds)
            own, texts = seconds.pop("krn"), [f"{each * 1e6:,.0f}" for each in seconds.values()]
            gain = min(seconds.values()) / own
            verdict = f"{gain:.2f}x" if is_right else "wrong"
            print(f"| {case.name} | {texts[0]} | {''.join(texts[1:])} | {own * 1e6:,.0f} | {verdict} |", flush=True)
            wrong |= not is_right
            if is_right:
                gains.setdefault(case.group, []).append(gain)
    for group, each in gains.items():
        mean, median = statistics.geometric_mean(each), statistics.median(each)
        print(f"{group}: {mean:.2f}x by geometric mean, {median:.2f}x by median, and {min(each):.2f}x at least")
    return int(wrong)


if __name__ == "__main__":
    sys.exit(main())
