"""Takes all the measurements in one child process, which is started again only if it is lost.

A bad access spoils a CUDA context for good, and a crash or an endless loop takes the process with it. The way at
fault is then marked, and a new process begins that kernel again without it.
"""

import contextlib
import multiprocessing
import os
import tempfile
import traceback
from collections import Counter
from collections.abc import Callable
from multiprocessing.connection import Connection

from jobs import Job, warm_up_job
from measure import Bench, Figures
from plan import Plan

SILENCE_SECONDS = 90
MAX_LOSSES_OF_A_WAY = 3

Schedule = list[tuple[Job, list[str]]]


def describe(error: Exception) -> str:
    return "".join(traceback.format_exception_only(error)).strip()[:2000]


def work(plan: Plan, schedule: Schedule, pipe: Connection) -> None:
    bench = Bench(plan)
    absent = dict(bench.absent_ways())
    facts = {"machine": bench.machine.name, "copy_bytes_per_second": bench.copy_bytes_per_second(), "absent": absent}
    pipe.send(("facts", facts))
    bench.begin(warm_up := warm_up_job())
    for way in plan.ways_of(warm_up):
        # A way that fails here fails again below, where that is reported.
        with contextlib.suppress(Exception):
            bench.measure(warm_up, way)
    for job, ways in schedule:
        bench.begin(job)
        for way in ways:
            if way in absent:
                continue
            pipe.send(("trying", way))
            try:
                figures = bench.measure(job, way)
            except Exception as error:
                pipe.send(("figures", {"failure": describe(error)}))
                bench.machine.wait()  # ends this process if the context is spoiled
            else:
                pipe.send(("figures", figures))
        pipe.send(("done", None))


def run_child(
    target: Callable[..., None],
    arguments: tuple[object, ...],
    listen: Callable[[Connection], str],
    seconds_to_end: Callable[[str], float],
) -> str:
    """`target` also gets a pipe. `listen` reads that, and says why the process was lost, or "" once all is done."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=target, args=(*arguments, theirs))
    process.start()
    theirs.close()
    try:
        reason = listen(ours)
        process.join(timeout=seconds_to_end(reason))
    finally:
        process.kill()
        process.join()
    return reason and f"{reason} (exit status {process.exitcode})"


class Supervisor:
    """Fills in `results`, and calls `on_kernel` as each kernel is finished."""

    def __init__(self, plan: Plan, results: Figures, on_kernel: Callable[[str], None]) -> None:
        self.plan, self.results, self.on_kernel = plan, results, on_kernel
        self.remaining = list(plan.jobs)
        self.losses: Counter[str] = Counter()
        self.trying = ""

    def ways(self, job: Job) -> Figures:
        figures: Figures = self.results["kernels"][job.name]["ways"]
        return figures

    def schedule(self) -> Schedule:
        for job in self.remaining:
            for way in self.plan.ways_of(job):
                if self.losses[way] >= MAX_LOSSES_OF_A_WAY:
                    self.ways(job).setdefault(way, {"failure": "not tried, as this way keeps ending the process"})
        return [
            (job, [way for way in self.plan.ways_of(job) if "failure" not in self.ways(job).get(way, {})])
            for job in self.remaining
        ]

    def listen(self, pipe: Connection) -> str:
        """Returns why the process was lost, or "" once all is done."""
        while self.remaining:
            if not pipe.poll(SILENCE_SECONDS):
                return f"there was no answer in {SILENCE_SECONDS} s"
            try:
                kind, content = pipe.recv()
            except EOFError:
                return "the process ended"
            if kind == "facts":
                self.results |= content
            elif kind == "trying":
                self.trying = content
                self.ways(self.remaining[0]).pop(content, None)
            elif kind == "figures":
                self.ways(self.remaining[0])[self.trying] = content
            else:
                self.trying = ""
                self.on_kernel(self.remaining.pop(0).name)
        return ""

    def run_process(self) -> str:
        reason = run_child(work, (self.plan, self.schedule()), self.listen, lambda _: 5)
        self.results["processes"] += 1
        return reason

    def run(self) -> None:
        # A first launch must compile, whatever earlier runs left behind.
        with tempfile.TemporaryDirectory() as cache:
            os.environ.update(CUDA_CACHE_DISABLE="1", POCL_CACHE_DIR=cache)
            while reason := self.run_process():
                if not self.trying:
                    self.results["failures"].append(f"stopped before {self.remaining[0].name}: {reason}")
                    return
                self.ways(self.remaining[0]).setdefault(self.trying, {}).setdefault("failure", reason)
                self.losses[self.trying] += 1
                self.trying = ""
