#!/usr/bin/env python3
"""Times krn beside Numba and plain CUDA, and checks every result. README.md in this folder has the method."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import jobs
import report
from binding import KrnError, Library
from plan import CPU_WAYS, GPU_WAYS, Plan
from report import Results
from translation import measure_translation
from worker import Supervisor

# What --ways can name besides the ways to run a kernel.
EXTRAS = ("emit", "launch-cost", "warm-start", "operations", "programs", "package")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, default=jobs.FOLDER.parent / "build", metavar="DIR", help="the build folder")
    add("--cpu", action="store_true", help="time krn on PoCL beside njit(parallel=True)")
    add("--only", metavar="NAMES", help="kernels, or the groups suite and more, with commas between")
    add("--ways", metavar="NAMES", help=f"of {','.join(GPU_WAYS + EXTRAS)}; the default is all but numba-mlir")
    add("--json", type=Path, metavar="PATH", help="write every figure here")
    add("--chart", type=Path, metavar="PATH", help="draw an SVG chart")
    add("--small", action="store_true", help="use tiny inputs, to test the benchmark itself")
    add("--batches", type=positive, default=7, metavar="N", help="the median is of this many batches (7)")
    add("--repeats", type=positive, metavar="N", help="launches in a batch (10, or 2 with --cpu)")
    return parser


def choose(parser: argparse.ArgumentParser, flag: str, text: str, known: Sequence[str]) -> list[str]:
    """The names in the text, in the order of `known`."""
    for name in text.split(","):
        if name not in known:
            parser.error(f"{flag}: '{name}' is not one of {', '.join(known)}")
    return [name for name in known if name in text.split(",")]


def make_plan(parser: argparse.ArgumentParser, options: argparse.Namespace) -> tuple[Plan, list[str]]:
    scale = jobs.SMALL if options.small else jobs.CPU if options.cpu else jobs.GPU
    chosen = [job for job in jobs.suite_jobs(scale) if not job.has_barriers] if options.cpu else jobs.all_jobs(scale)
    if options.only is not None:
        groups = dict.fromkeys(job.group for job in chosen)
        names = choose(parser, "--only", options.only, [*groups, *(job.name for job in chosen)])
        chosen = [job for job in chosen if job.name in names or job.group in names]

    known = [*CPU_WAYS, "emit"] if options.cpu else [*GPU_WAYS, *EXTRAS]
    usual = [way for way in known if way != "numba-mlir"]
    ways = usual if options.ways is None else choose(parser, "--ways", options.ways, known)

    if not (options.build / "libkrn.so").is_file():
        parser.error(f"{options.build} has no libkrn.so; run scripts/build")
    for path in filter(None, (options.json, options.chart)):
        if not path.parent.is_dir():
            parser.error(f"there is no folder for {path}")
    timed = [way for way in ways if way not in EXTRAS]
    repeats = options.repeats or (2 if options.cpu else 10)
    return Plan(options.build.resolve(), options.cpu, scale, chosen, timed, options.batches, repeats), ways


def empty_results(plan: Plan) -> Results:
    kernels = {
        job.name: {"group": job.group, "traffic_bytes": job.traffic, "memory_bound": job.memory_bound, "ways": {}}
        for job in plan.jobs
    }
    method = {"batches": plan.batches, "repeats": plan.repeats, "processes": 0}
    return {"ways": plan.ways, **method, "absent": {}, "failures": [], "programs": {}, "kernels": kernels}


def add_translation(plan: Plan, results: Results) -> None:
    library = Library(plan.build)
    for job in plan.jobs:
        try:
            results["kernels"][job.name]["translation"] = measure_translation(library, plan.build, job)
        except (KrnError, OSError, subprocess.SubprocessError) as error:
            results["failures"].append(f"emitting {job.name}: {error}")


def add_program(results: Results, name: str, *command: str | Path) -> None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    except (OSError, subprocess.SubprocessError) as error:
        results["failures"].append(f"{name}: {error}")
        return
    results["programs"][name] = done.stdout.strip()
    if done.returncode:
        results["failures"].append(f"{name}: exit status {done.returncode}: {done.stderr.strip()}")


def main() -> int:
    began = time.perf_counter()
    parser = make_parser()
    options = parser.parse_args()
    plan, ways = make_plan(parser, options)
    results = empty_results(plan)

    def save() -> None:
        results["seconds"] = time.perf_counter() - began
        report.summarize(results)
        if options.json:
            options.json.write_text(json.dumps(results, indent=1) + "\n")

    def on_kernel(name: str) -> None:
        if name == plan.jobs[0].name:
            print(report.time_heading(results))
        print(report.time_row(results, name), flush=True)
        save()

    if plan.ways:
        Supervisor(plan, results, on_kernel).run()
    if "emit" in ways:
        add_translation(plan, results)
    if "launch-cost" in ways:
        add_program(results, "launch-cost", plan.build / "bench/launch_cost")
    for name in ("warm-start", "operations", "programs", "package"):
        if name in ways:
            add_program(results, name, sys.executable, jobs.FOLDER / f"{name.replace('-', '_')}.py", plan.build)
    save()
    print("\n".join(report.closing_rows(results)), flush=True)
    if options.chart:
        from chart import draw  # Matplotlib is needed for nothing else

        draw(results, options.chart)
    return 1 if any(report.failures(results)) else 0


if __name__ == "__main__":
    sys.exit(main())
