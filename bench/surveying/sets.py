"""Finds the kernels of each set, and makes their inputs on the host."""

import functools
import itertools
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np

import jobs
from field_jobs import Job

_module_numbers = itertools.count()


@dataclass(frozen=True)
class Entry:
    """A row of the survey. It holds no inputs, so that it can be sent to another process."""

    set_name: str
    name: str
    source: Path
    kernel: str

    def make_job(self) -> Job:
        """An outside job may be of any class that has these attributes."""
        given = makers_of(self.source)[self.kernel]()
        return Job(
            list(given.args),
            tuple(map(int, given.size)),
            tuple(map(int, given.block)),
            tuple(given.results),
            reset=tuple(given.reset),
            shared=int(getattr(given, "shared", 0)),
            atomics=bool(getattr(given, "atomics", False)),
        )


WARM_UP = Entry("", "the warm-up", jobs.warm_up_job().source, "warm_up")


def run_file(path: Path) -> ModuleType:
    """Imports the file afresh, under a name that nothing else has."""
    module = ModuleType(f"surveyed_{next(_module_numbers)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def adapt(job: jobs.Job) -> Job:
    """Makes the inputs of a job of jobs.py."""
    random = np.random.default_rng(0)
    args = []
    for name, arg in job.args.items():
        if name == job.result and not job.in_place:
            args.append(np.zeros(arg.shape, arg.dtype))
        else:
            args.append(jobs.generate(arg, random) if isinstance(arg, jobs.Input) else arg)
    size = tuple(count * side for count, side in zip(job.launch.grid, job.launch.block))
    return Job(args, size, job.launch.block, (list(job.args).index(job.result),), atomics=job.atomics)


@functools.cache
def makers_of(source: Path) -> dict[str, Callable[[], Job]]:
    """For each kernel of the file that has a job, the function that makes the job."""
    known = [*jobs.all_jobs(jobs.SMALL if os.environ.get("TINY") else jobs.GPU), jobs.warm_up_job()]
    own: dict[str, Callable[[], Job]] = {j.name: functools.partial(adapt, j) for j in known if j.source == source}
    return own or run_file(source.with_name(f"{source.stem}_jobs.py")).JOBS


def sources_of(word: str) -> list[Path]:
    """The files of kernels that a word of --sets stands for."""
    if word in ("suite", "more", "field"):
        return [jobs.FOLDER / f"{word}.py"]
    path = Path(word).resolve()
    job_files = sorted(path.glob("*_jobs.py")) if path.is_dir() else [Path(f"{path}_jobs.py")]
    sources = [file.with_name(file.name.removesuffix("_jobs.py") + ".py") for file in job_files if file.is_file()]
    return [source for source in sources if source.is_file()]


def entries_of(word: str, source: Path) -> list[Entry]:
    prefix = "" if source.parent == jobs.FOLDER else f"{source.stem}."
    return [Entry(Path(word).resolve().name, prefix + kernel, source, kernel) for kernel in makers_of(source)]
