"""Times krn's algorithms beside CuPy and PyTorch on a GPU, or beside NumPy on a CPU, and prints a Markdown table.

    python bench/algorithms.py BUILD [--size N] [--only WORD,WORD] [--repeats N]

It runs on the device that KRN_DEVICE names. Each time is the host's, from the call to the end of a wait, and each
side makes a new output. Every result of krn's is checked.
"""

import argparse
import ctypes
import importlib
import math
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from binding import ALL_AXES, DEVICE_IS_GPU, TYPES, Handle, Library, integers, make_args

ADD = b"lambda a, b: a + b"


class Krn:
    """The C API's algorithms, under NumPy's names."""

    def __init__(self, build: Path) -> None:
        self.library = Library(build)
        self.device = self.library.make("open", "close", None, None)
        self.adder = self.library.load(Path("adder.krn"), b"def add(a, b):\n    return type(a)(a + b)\n")

    def put(self, values: Any) -> Handle:
        kind = TYPES[values.dtype.name]
        array = self.library.make("array_new", "array_free", self.device, kind, values.ndim, integers(values.shape))
        self.library.write(array, values)
        return array

    def get(self, array: Handle) -> Any:
        shape = self.library.call("array_shape", array)[: self.library.call("array_rank", array)]
        values = np.empty(shape, list(TYPES)[self.library.call("array_type", array) - 1])
        self.library.read(array, values)
        return values

    def wait(self) -> None:
        self.library.call("wait", self.device)

    def call(self, name: str, *arguments: Any, outputs: int = 1, after: tuple[Any, ...] = ()) -> Handle:
        """Gives the last of the new outputs."""
        places = [ctypes.c_void_p() for _ in range(outputs)]
        self.library.call(name, self.device, *arguments, *map(ctypes.byref, places), *after)
        return [Handle(place.value or 0, self.library.functions["array_free"]) for place in places][-1]

    def dot(self, a: Handle, b: Handle) -> Handle:
        args = make_args({"a": a, "b": b})
        return self.call("map_reduce", None, b"lambda a, b: a * b", ADD, args, 2, ALL_AXES, None)

    def scatter(self, target: Handle, indices: Handle, source: Handle) -> Handle:
        self.library.call("scatter", self.device, target, indices, 0, make_args({"source": source})[0])
        return target


@dataclass
class Job:
    name: str
    inputs: tuple[Any, ...]
    krn: Callable[..., Handle]
    numpy: Callable[..., Any]  # is given NumPy or CuPy first
    torch: Callable[..., Any]
    is_exact: bool = True


def assigned(_: Any, target: Any, indices: Any, source: Any) -> Any:
    target[indices] = source
    return target


def stable(xp: Any) -> dict[str, str]:
    return {"kind": "stable"} if xp is np else {}  # CuPy's sorts always are


def jobs_along_last_axis(krn: Krn, label: str, a: Any) -> Iterator[Job]:
    yield Job(
        f"scan {label}",
        (a,),
        lambda a: krn.call("scan", krn.adder, b"add", a, -1),
        lambda xp, a: xp.cumsum(a, -1, a.dtype),
        lambda torch, a: torch.cumsum(a, -1, dtype=a.dtype),
        a.dtype.kind != "f",
    )
    yield Job(
        f"sort {label}",
        (a,),
        lambda a: krn.call("sort", a, -1),
        lambda xp, a: xp.sort(a),
        lambda torch, a: torch.sort(a, stable=True)[0],
    )
    yield Job(
        f"argsort {label}",
        (a,),
        lambda a: krn.call("argsort", a, -1),
        lambda xp, a: xp.argsort(a, **stable(xp)),
        lambda torch, a: torch.argsort(a, stable=True),
    )


def list_jobs(krn: Krn, size: int) -> Iterator[Job]:
    random = np.random.default_rng(0)
    whole, reals = random.integers(-(2**31), 2**31, size, np.int32), random.standard_normal(size, np.float32)
    mask, indices = random.random(size) < 0.5, random.integers(0, size, size)
    for a in (whole, whole.view(np.uint32), reals):
        yield from jobs_along_last_axis(krn, a.dtype.name, a)
        yield Job(
            f"select {a.dtype}",
            (a, mask),
            lambda a, mask: krn.call("select", a, mask, after=(None,)),
            lambda _, a, mask: a[mask],
            lambda _, a, mask: a[mask],
        )
    yield Job(
        "stable sort float32",
        (reals,),
        lambda a: krn.call("sort", a, -1),
        lambda xp, a: xp.sort(a, **stable(xp)),
        lambda torch, a: torch.sort(a, stable=True)[0],
    )
    yield Job(
        "by key int32, float32",
        (whole, reals),
        lambda keys, values: krn.call("sort_by_key", keys, values, 0, outputs=2),
        lambda xp, keys, values: values[xp.argsort(keys, **stable(xp))],
        lambda torch, keys, values: values[torch.argsort(keys, stable=True)],
    )
    yield Job(
        "nonzero bool",
        (mask,),
        lambda mask: krn.call("nonzero", mask, after=(None,)),
        lambda xp, mask: xp.flatnonzero(mask),
        lambda torch, mask: torch.nonzero(mask),
    )
    yield Job(
        "gather float32",
        (reals, indices),
        lambda a, indices: krn.call("gather", a, indices, 0),
        lambda _, a, indices: a[indices],
        lambda _, a, indices: a[indices],
    )
    yield Job("scatter float32", (np.zeros_like(reals), indices, reals), krn.scatter, assigned, assigned)
    yield Job(
        "argmax float32",
        (reals,),
        lambda a: krn.call("argmax", a, 0),
        lambda xp, a: xp.argmax(a),
        lambda torch, a: torch.argmax(a),
    )
    yield Job("dot float32", (reals, -reals), krn.dot, lambda _, a, b: a @ b, lambda _, a, b: a @ b, False)
    yield from jobs_along_last_axis(krn, "float64, half as many", random.standard_normal(size // 2))
    for shape in ((1000,), (100_000,), (1_000_000, 8), (100_000, 100), (1000, 1000), (1000, 10_000)):
        label = "float32, " + " x ".join(f"{extent:,}" for extent in shape)
        yield from jobs_along_last_axis(krn, label, random.standard_normal(shape, np.float32))


def measure(
    run: Callable[[], Any], wait: Callable[[], Any], repeats: int, pick: Callable[[list[float]], float]
) -> float:
    """In seconds. The first run compiles, and a slow job is not repeated for long."""
    times: list[float] = []
    while len(times) <= repeats and sum(times[1:]) < 3:
        start = time.perf_counter()
        result = run()
        wait()
        times.append(time.perf_counter() - start)
        del result
    return pick(times[1:])


def check(job: Job, got: Any, cupy: Any) -> None:
    """CuPy gives the expected values where it can, since NumPy takes seconds."""
    inputs = [each.copy() if job.is_exact else each.astype(np.float64) for each in job.inputs]
    uses_cupy = cupy and job.numpy is not assigned  # which of equal indices wins there is left to chance
    wanted = job.numpy(cupy, *map(cupy.asarray, inputs)).get() if uses_cupy else job.numpy(np, *inputs)
    error = 0 if job.is_exact else np.abs(got - wanted).max() / np.abs(wanted).max()
    if not (np.array_equal(got, wanted) if job.is_exact else error < 1e-3):
        raise SystemExit(f"{job.name}: krn's result is wrong")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path)
    parser.add_argument("--size", type=int, default=1 << 26)
    parser.add_argument("--only", type=lambda text: text.split(","), default=[""], help="how the jobs' names start")
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    krn = Krn(options.build)
    is_gpu = krn.library.call("device_property", krn.device, DEVICE_IS_GPU)
    cupy: Any = importlib.import_module("cupy") if is_gpu else None
    torch: Any = importlib.import_module("torch") if is_gpu else None
    # Other work on a CPU only ever adds time.
    timed = partial(measure, repeats=options.repeats, pick=statistics.median if is_gpu else min)
    peers = ["CuPy", "PyTorch"] if is_gpu else ["NumPy"]
    print(f"{options.size:,} elements on {krn.library.device_name(krn.device)}, in ms\n")
    print(f"| | krn | {' | '.join(peers)} | krn / fastest |\n|---|{'--:|' * (len(peers) + 2)}")
    for job in list_jobs(krn, options.size):
        if not job.name.startswith(tuple(options.only)):
            continue
        run = partial(job.krn, *map(krn.put, job.inputs))
        times = [timed(run, krn.wait)]
        check(job, krn.get(run()), cupy)
        if is_gpu:
            times.append(
                timed(partial(job.numpy, cupy, *map(cupy.asarray, job.inputs)), cupy.cuda.Device().synchronize)
            )
            try:
                tensors = [torch.from_numpy(each).cuda() for each in job.inputs]
                times.append(timed(partial(job.torch, torch, *tensors), torch.cuda.synchronize))
            except (RuntimeError, NotImplementedError):  # it has few operations on uint32
                times.append(math.inf)
        else:
            times.append(timed(partial(job.numpy, np, *job.inputs), lambda: None))
        cells = " | ".join(f"{each * 1000:.3f}" if each < math.inf else "" for each in times)
        print(f"| {job.name} | {cells} | {times[0] / min(times[1:]):.2f} |", flush=True)


if __name__ == "__main__":
    main()
