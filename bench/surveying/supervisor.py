"""Takes the measurements in a child process, which is started again if it crashes, hangs or spoils its context.

The child names each step before it takes it. The new process begins the same kernel again without the step at fault.
"""

import gc
import os
import tempfile
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path

from worker import describe, run_child

from .measure import Measurement, Session
from .plan import Figures, Plan
from .sets import WARM_UP, Entry

# How many jobs' inputs are made ahead, each on a thread. NumPy releases the GIL for most of that work.
JOBS_AHEAD = max(1, min(4, (os.cpu_count() or 1) // 4))

# By a row's name and then a step's, why the step ended a process.
Losses = dict[str, dict[str, str]]


def work(plan: Plan, entries: list[Entry], losses: Losses, scratch: Path, pipe: Connection) -> None:
    makers = ThreadPoolExecutor(JOBS_AHEAD)
    inputs = deque(makers.submit(entry.make_job) for entry in entries[:JOBS_AHEAD])
    session = Session(plan, scratch, lambda kind, content: pipe.send((kind, content)))
    context = session.home.context

    # A way that only fails here fails again below, where that is reported.
    Measurement(session, WARM_UP, WARM_UP.make_job(), losses[WARM_UP.name]).launch_ways()
    pipe.send(("ready", {"device": f"{context.name} ({context.krn_name})", "ways": session.ways}))

    for number, entry in enumerate(entries):
        pipe.send(("trying", "inputs"))
        inputs.extend(makers.submit(each.make_job) for each in entries[number + JOBS_AHEAD :][:1])
        try:
            job = inputs.popleft().result()
        except Exception as error:
            pipe.send(("row", {"failure": describe(error)}))
            continue
        pipe.send(("row", Measurement(session, entry, job, losses[WARM_UP.name] | losses[entry.name]).run()))
        # Numba's compiler leaves cycles that hold a launch's arrays.
        memory = context.get_memory_info()
        if memory.free < 0.75 * memory.total:
            gc.collect()


class Supervisor:
    """Fills in `results`, and calls `save` after each change."""

    def __init__(self, plan: Plan, entries: list[Entry], results: Figures, save: Callable[[], None]) -> None:
        self.plan, self.remaining, self.results, self.save = plan, list(entries), results, save
        self.losses: Losses = defaultdict(dict)
        self.is_ready = False
        self.step = self.error = ""

    def finish(self, row: Figures) -> None:
        entry = self.remaining.pop(0)
        lost = {"lost": self.losses[entry.name]} if self.losses[entry.name] else {}
        self.results["kernels"][entry.name] = {"set": entry.set_name, "ways": {}} | row | lost
        self.save()

    def listen(self, pipe: Connection) -> str:
        """Returns why the process was lost, or "" once all is done."""
        while self.remaining:
            if not pipe.poll(self.plan.silence_seconds):
                return f"there was no answer in {self.plan.silence_seconds:g} s"
            try:
                kind, content = pipe.recv()
            except EOFError:
                return self.error or "the process ended"
            if kind == "error":
                self.error = content
                continue
            self.step, self.error = content if kind == "trying" else "", ""
            if kind == "ready":
                self.results |= content
                self.is_ready = True
            elif kind == "row":
                self.finish(content)
        return ""

    def run_process(self, scratch: Path) -> str:
        self.is_ready, self.step, self.error = False, "", ""
        arguments = self.plan, self.remaining, self.losses, scratch
        reason = run_child(work, arguments, self.listen, lambda lost: 1 if lost else 0)
        self.results["processes"] += 1
        return reason

    def run(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            # A first launch must compile, whatever earlier runs left behind.
            os.environ.update(KRN_CACHE="0", CUDA_CACHE_DISABLE="1", POCL_KERNEL_CACHE="0", POCL_CACHE_DIR=scratch)
            os.environ.update(NUMBA_CUDA_LOW_OCCUPANCY_WARNINGS="0")
            while reason := self.run_process(Path(scratch)):
                if not self.is_ready and not self.step:
                    self.results["failures"].append(f"stopped before {self.remaining[0].name}: {reason}")
                    break
                if self.step == "inputs":
                    self.finish({"failure": reason})
                elif self.step:
                    self.losses[self.remaining[0].name if self.is_ready else WARM_UP.name][self.step] = reason
        self.save()
