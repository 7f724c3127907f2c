"""Runs generated kernels under the schedule of --remap=always and under random legal ones, and lists those that differ.

Each schedule must agree with `none` bit for bit, on data whose products are inexact, and with -O0 on data whose
products are exact.

usage: python tests/schedule/compare.py [--build DIR] [--device NAME] [--jobs N] [--schedules N] FIRST_SEED END_SEED
       python tests/schedule/compare.py --show FIRST_SEED END_SEED
"""

import argparse
import functools
import multiprocessing
import re
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from generator import WAVES, generate
from schedules import draw
from trial import ROOT, KrnError, Trial


def random_schedules(trial, seed, count):
    drawn = (trial.make_legal(draw(f"{seed} {turn}", trial.case, trial.is_cpu)) for turn in range(count))
    return [schedule for schedule in dict.fromkeys(drawn) if schedule]


def are_close(one, other):
    """A function's scalar and vector forms may each be 16 ulps off."""
    limits = np.finfo(one.dtype)
    return np.allclose(one, other, 32 * limits.eps, 32 * limits.smallest_subnormal, equal_nan=True)


def are_equal(one, other):
    return np.array_equal(one, other, equal_nan=True)


def are_identical(one, other):
    """Bit for bit, except that any NaN is as good as another."""
    return are_equal(one, other) and np.array_equal(np.signbit(one) & (one == 0), np.signbit(other) & (other == 0))


def differences(trial, module, plain, unscheduled):
    whole, fractional = trial.run(module, {}), trial.run(module, trial.case.fractions)
    for name in plain:
        if not (are_close if name in WAVES else are_equal)(whole[name], plain[name]):
            yield f"{name} differs from -O0's"
        # The order of float atomics can decide the sign of a zero.
        agree = are_close if name in WAVES and trial.is_cpu else are_equal if name == "sums" else are_identical
        if not agree(fractional[name], unscheduled[name]):
            yield f"{name} differs from none's"


def compare(options, seed):
    """Returns what is wrong, and what was exercised: rewrites, the steps of random schedules, and their number."""
    trial = Trial(options.build, options.device, generate(seed))
    schedules = random_schedules(trial, seed, options.schedules)
    faults, tally = [], Counter({("random", "schedules"): len(schedules)})
    if trial.device:
        try:
            plain = trial.run(trial.load(optimize="0"), {})
            unscheduled = trial.run(trial.load(schedule="none"), trial.case.fractions)
        except KrnError as error:
            return [str(error)], tally
    for settings in [{"remap": "always"}] + [{"schedule": schedule} for schedule in schedules]:
        try:
            explanation = trial.emit(explain="1", **settings)
            tally.update(("rewrites", name) for name in set(re.findall(r": ([^:\n]+): made: ", explanation)))
            if "schedule" in settings:
                tally.update(("steps", name) for name in trial.exercised_steps(settings["schedule"]))
            if trial.device:
                wrong = list(differences(trial, trial.load(**settings), plain, unscheduled))
            else:
                wrong = [] if trial.emit(b"ptx", **settings) else ["there is no PTX"]
        except KrnError as error:
            wrong = [str(error)]
        faults += [f"with {settings}, {' and '.join(wrong)}"] * bool(wrong)
    return faults, tally


def show(options, seed):
    trial = Trial(options.build, options.device, generate(seed))
    print(trial.case.source, trial.emit(explain="1", remap="always"), sep="\n")
    for schedule in random_schedules(trial, seed, options.schedules):
        print(trial.emit(explain="1", schedule=schedule))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seeds", type=int, nargs=2)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--device", default="auto", help="or ptx, to have NVRTC compile them and run none")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--schedules", type=int, default=2, help="random ones for each kernel")
    parser.add_argument("--show", action="store_true", help="print each kernel, and what each schedule makes of it")
    options = parser.parse_args()
    seeds = range(*options.seeds)
    if options.show:
        for seed in seeds:
            show(options, seed)
        return 0
    failures, total = 0, Counter()
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        for seed, (faults, tally) in zip(seeds, pool.map(functools.partial(compare, options), seeds)):
            total.update(tally)
            failures += bool(faults)
            for fault in faults:
                print(f"seed {seed}: {fault}", flush=True)
    for heading in ("rewrites", "steps", "random"):
        counts = [f"{name} {count}" for (kind, name), count in sorted(total.items()) if kind == heading]
        print(f"{heading}: {', '.join(counts)}")
    print(f"{len(seeds) - failures} of {len(seeds)} kernels agree")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
