"""Runs each kernel in each way, checks its result, and times it."""

import math
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from binding import Handle, KrnError, Library, make_args, make_grid
from jobs import Input, Job, floats
from machine import Machine, Start
from plan import REFERENCES, Plan

# A batch of short launches follows one that is not timed, so that the device is busy when the clock starts.
SHORT_SECONDS = 0.005

Figures = dict[str, Any]


@dataclass
class Trial:
    """A kernel after its first launch."""

    result: Any
    first_launch_seconds: float
    start: Start
    seconds: Callable[[int], float]


class Bench:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.machine = open_machine(plan.cpu)
        self.library = Library(plan.build)
        self.devices: dict[str, Handle] = {}

        # What the ways of the current job share.
        self.values: dict[str, Any] = {}
        self.uploaded: dict[str, dict[str, Any]] = {}
        self.references: dict[str, Any] = {}

    def back_end(self, way: str) -> str:
        return "opencl" if self.plan.cpu or way == "krn-opencl" else "cuda"

    def device(self, way: str) -> Handle:
        back_end = self.back_end(way)
        if back_end not in self.devices:
            self.devices[back_end] = self.machine.find_device(self.library, back_end)
        return self.devices[back_end]

    def absent_ways(self) -> Iterator[tuple[str, str]]:
        """NVIDIA's OpenCL is optional."""
        if "krn-opencl" in self.plan.ways:
            try:
                self.device("krn-opencl")
            except KrnError as error:
                yield "krn-opencl", str(error)

    def microseconds(self, start: Start, seconds: Callable[[int], float]) -> float:
        batches: list[float] = []
        for _ in range(self.plan.batches):
            if not batches or batches[-1] < SHORT_SECONDS:
                start()
            batches.append(seconds(self.plan.repeats))
        return statistics.median(batches) * 1e6

    def copy_bytes_per_second(self) -> float:
        spec = floats(self.plan.scale.line)
        start = self.machine.copier(self.machine.generate(spec), self.machine.generate(spec))
        return 2 * spec.bytes / self.microseconds(start, lambda repeats: self.machine.seconds(start, repeats)) * 1e6

    def begin(self, job: Job) -> None:
        self.values, self.uploaded, self.references = {}, {}, {}
        for name, arg in job.args.items():
            self.values[name] = self.machine.generate(arg) if isinstance(arg, Input) else arg
        if not job.in_place:
            self.values[job.result].fill(0)

    def try_other(self, job: Job, way: str) -> Trial:
        values = self.values | {job.result: self.values[job.result].copy()}
        start = self.machine.starter(way, job, list(values.values()))
        self.machine.wait()
        began = time.perf_counter()
        start()
        self.machine.wait()
        elapsed = time.perf_counter() - began
        return Trial(values[job.result].copy(), elapsed, start, lambda repeats: self.machine.seconds(start, repeats))

    def upload(self, job: Job, name: str, device: Handle) -> Any:
        spec = job.args[name]
        if not isinstance(spec, Input):
            return spec
        array = self.library.zeros(device, spec)
        if name != job.result or job.in_place:
            self.machine.send(self.library, self.values[name], array)
        return array

    def try_krn(self, job: Job, way: str) -> Trial:
        library, device, back_end = self.library, self.device(way), self.back_end(way)
        if back_end not in self.uploaded:
            self.uploaded[back_end] = {name: self.upload(job, name, device) for name in job.args if name != job.result}
        result = self.upload(job, job.result, device)
        args = make_args({name: self.uploaded[back_end].get(name, result) for name in job.args})
        grid, text = make_grid(job.launch), job.source.read_bytes()
        self.machine.wait()
        library.call("wait", device)

        began = time.perf_counter()
        module = library.load(job.source, text, remap="never" if way == "krn-never" else "auto")
        launch = library.make("prepare", "launch_free", device, module, job.name.encode(), grid, args, len(args))
        library.call("start", launch)
        library.call("wait", device)
        elapsed = time.perf_counter() - began
        return Trial(
            self.machine.fetch(library, result, job.args[job.result]),
            elapsed,
            lambda: library.call("start", launch),
            lambda repeats: library.seconds(launch, repeats),
        )

    def measure(self, job: Job, way: str) -> Figures:
        trial = self.try_krn(job, way) if way.startswith("krn") else self.try_other(job, way)
        differences = {name: job.difference(trial.result, wanted) for name, wanted in self.references.items()}
        if way in REFERENCES or not self.references:
            self.references[way] = trial.result
        figures: Figures = {
            "microseconds": self.microseconds(trial.start, trial.seconds),
            "first_launch_milliseconds": trial.first_launch_seconds * 1e3,
            "checked_against": list(differences),
        }
        wrong = [f"{name}'s by {size:.2g}" for name, size in differences.items() if not job.accepts(size)]
        if wrong:
            figures["failure"] = "the result differs from " + " and ".join(wrong)
        if differences and all(map(math.isfinite, differences.values())):
            figures["difference"] = max(differences.values())
        return figures


def open_machine(cpu: bool) -> Machine:
    """Imports late, since CuPy is needed only for a GPU."""
    if cpu:
        from cpu import Cpu

        return Cpu()
    from gpu import Gpu

    return Gpu()
