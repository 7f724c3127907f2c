"""Takes one kernel through every way: a first launch and its checks, the candidates, and then the timing."""

import contextlib
import dataclasses
import functools
import os
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from field_jobs import Job
from worker import describe

from .device import Arrays, Device, share
from .packages import Package
from .plan import WAYS, Figures, Plan
from .sets import Entry
from .timing import ROUNDS, Timer, Workspace

# Candidates are compiled side by side, and each needs its own copy of the arrays.
CANDIDATE_THREADS = max(1, min(8, (os.cpu_count() or 1) // 2))


class Session:
    """What lasts as long as a process. `tell` sends the supervisor a kind of message and its content."""

    def __init__(self, plan: Plan, scratch: Path, tell: Callable[[str, Any], None]) -> None:
        self.plan, self.scratch, self.tell = plan, scratch, tell
        self.packages = {"krn": Package("krn", scratch)}
        self.home = Device(self.packages["krn"])
        self.devices = {"krn": self.home}
        self.ways = [way for way in plan.ways if way != "numba" or self.home.is_cuda]

    def package(self, owner: str) -> Package:
        if owner == "other" and self.plan.other in Path(self.home.cuda.__file__).resolve().parents[2:3]:
            return self.packages["krn"]  # one extension cannot be loaded twice
        if owner not in self.packages:
            name, folder = ("krn", self.plan.other) if owner == "other" else (owner, None)
            self.packages[owner] = Package(name, self.scratch, folder)
        return self.packages[owner]

    def device(self, owner: str) -> Device:
        """On CUDA all packages use the same memory and the same stream, the legacy default one."""
        if owner not in self.devices:
            self.devices[owner] = self.home if self.home.is_cuda else Device(self.package(owner))
        return self.devices[owner]


class Measurement:
    """`lost` has the steps that have ended a process, with the reasons. They are not tried again."""

    def __init__(self, session: Session, entry: Entry, job: Job, lost: dict[str, str]) -> None:
        self.session, self.entry, self.job, self.lost = session, entry, job, lost
        self.home = session.home
        self.row: Figures = {"atomics": job.atomics, "ways": {way: {} for way in session.ways}}
        self.spaces: dict[Device, Workspace] = {}
        self.references: dict[str, Arrays] = {}
        self.timers: dict[str, Timer] = {}

    @contextlib.contextmanager
    def step(self, name: str, figures: Figures) -> Iterator[None]:
        """Puts a failure into `figures`. If the context is spoiled, the wait raises, and that ends the process."""
        self.session.tell("trying", name)
        try:
            yield
        except Exception as error:
            figures["failure"] = describe(error)
            self.session.tell("error", figures["failure"])
            self.home.cuda.synchronize()

    def space(self, device: Device) -> Workspace:
        if device not in self.spaces:
            originals = device.upload(self.job.args)
            self.spaces[device] = Workspace(device, originals, device.copy(originals))
        return self.spaces[device]

    def launcher(self, package: Package, options: dict[str, str]) -> Any:
        grid = tuple(-(-count // side) for count, side in zip(self.job.size, self.job.block))
        kernel = package.make_kernel(self.entry.source, self.entry.kernel, options)
        return kernel[grid, self.job.block, 0, self.job.shared]

    def arguments(self, arrays: Arrays) -> list[Any]:
        return [arrays.get(place, arg) for place, arg in enumerate(self.job.args)]

    def launch_first(self, way: str, figures: Figures) -> None:
        owner, options = WAYS[way]
        package = self.session.package(owner)
        with package.in_use():
            space = self.space(self.session.device(owner))
            space.restore(space.arrays)
            is_shared = package.cuda is not space.device.cuda
            args = self.arguments(
                {i: share(array, package) if is_shared else array for i, array in space.arrays.items()}
            )
            package.load(self.entry.source)
            space.device.cuda.synchronize()

            began = time.perf_counter()
            launcher = self.launcher(package, options)
            if way == "tuned":
                figures["candidates"] = [candidate._asdict() for candidate in launcher.tune(*args)]
                figures["tuning_milliseconds"] = (time.perf_counter() - began) * 1e3
            launcher(*args)
            package.cuda.synchronize()
            figures["first_launch_milliseconds"] = (time.perf_counter() - began) * 1e3

        self.row["fastmath"] = package.has_fastmath(self.entry.source, self.entry.kernel)
        self.check(way, space.arrays if space.device is self.home else self.home.fetch(space.arrays), figures)
        self.timers[way] = Timer(space, functools.partial(launcher, *args), self.job.reset)

    def check(self, way: str, arrays: Arrays, figures: Figures) -> None:
        """Numba is the reference for the job's results, and `never` for every array."""
        for name, wanted in self.references.items():
            figures[f"against_{name}"] = dataclasses.asdict(self.home.difference(arrays, wanted))
        if way == "numba":
            self.references[way] = self.home.copy({place: arrays[place] for place in self.job.results})
        elif way == "never":
            self.references[way] = self.home.copy(arrays)

    def check_candidate(self, candidate: Figures) -> None:
        arrays = self.home.copy(self.space(self.home).originals)
        self.launcher(self.session.package("krn"), {"schedule": candidate["schedule"]})(*self.arguments(arrays))
        candidate["against_never"] = dataclasses.asdict(self.home.difference(arrays, self.references["never"]))

    def check_candidates(self) -> None:
        """They run together. After any failure the rest run one by one, which shows the one at fault."""
        candidates = [each for each in self.row["ways"]["tuned"].get("candidates", []) if not each["failure"]]
        if "the candidates" not in self.lost:
            with self.step("the candidates", {}), ThreadPoolExecutor(CANDIDATE_THREADS) as pool:
                list(pool.map(self.check_candidate, candidates))
        for candidate in candidates:
            name = f"schedule {candidate['schedule']}"
            if name in self.lost:
                candidate["against_never"] = {"failure": self.lost[name]}
            elif "against_never" not in candidate:
                with self.step(name, candidate.setdefault("against_never", {})):
                    self.check_candidate(candidate)

    def time_ways(self) -> None:
        ways = self.row["ways"]
        for number in range(ROUNDS):
            for way, timer in self.timers.items():
                if "failure" not in ways[way]:
                    with self.step(way, ways[way]):
                        timer.run_round(number)
        for way, timer in self.timers.items():
            if "failure" not in ways[way]:
                batches = [seconds * 1e6 for seconds in timer.batches]
                ways[way] |= {"microseconds": statistics.median(batches), "batches": batches}
                ways[way] |= {"launches_per_batch": timer.count, "late_batches": timer.late_batches}

    def launch_ways(self) -> None:
        for way, figures in self.row["ways"].items():
            if way in self.lost:
                figures["failure"] = self.lost[way]
            else:
                with self.step(way, figures):
                    self.launch_first(way, figures)

    def run(self) -> Figures:
        """The row also says where the wall clock's time went."""
        moments = {"": time.perf_counter()}
        with self.step("inputs", self.row):
            self.space(self.home)
        if "failure" in self.row:
            return self.row
        moments["upload"] = time.perf_counter()
        self.launch_ways()
        moments["first_launches"] = time.perf_counter()
        if self.session.plan.checks_candidates and "never" in self.references:
            self.check_candidates()
        moments["candidates"] = time.perf_counter()
        self.time_ways()
        moments["timing"] = time.perf_counter()
        spent = {name: moments[name] - earlier for name, earlier in zip(list(moments)[1:], moments.values())}
        return self.row | {"wall_seconds": spent}
