"""Runs generated kernels whose threads loop, and lists those that differ from their own text run in Python.

Each runs under the schedule of --remap=always and under random legal ones, and must agree bit for bit. The last lines
count the kernels in which each step changed the code.

usage: python tests/schedule/compare_loops.py [--device NAME] [--jobs N] [--seconds N] FIRST_SEED END_SEED
"""

import argparse
import functools
import math
import os
import re
import shlex
import sys
import tempfile
from collections import Counter
from pathlib import Path

import campaign
from loop_checks import Check, describe
from loop_generator import THEMES, generate, theme_of
from loop_schedules import LEADING, REWRITES, draw
from trial import ROOT, KrnError

OCLGRIND = "/usr/lib/oclgrind/liboclgrind-rt-icd.so\n"
DRAWS = 4  # for one schedule, until the theme's step is at work in it


def device_name(options):
    if options.device != "oclgrind":
        return options.device
    log = options.folder / f"{os.getpid()}.log"
    os.environ.update(OCL_ICD_VENDORS=str(options.folder), OCLGRIND_DATA_RACES="1", OCLGRIND_LOG=str(log))
    os.environ["OCLGRIND_MAX_ERRORS"] = str(2**31 - 1)
    return "opencl"


def exercised_steps(check, schedule):
    """An error is left for the comparison to report."""
    try:
        return check.exercised_steps(schedule) if schedule != "none" else set()
    except KrnError:
        return set()


def random_schedule(check, seed, announce):
    theme = check.case.theme
    for attempt in range(DRAWS if theme in [*LEADING, *REWRITES] else 1):
        steps = draw(f"{seed} {attempt}", check.case, check.is_cpu)
        announce({"schedule": " ".join(steps)})
        schedule = check.make_legal(steps) or "none"
        if theme in exercised_steps(check, schedule):
            break
    return schedule


def guessed_steps(check):
    try:
        guess = re.search(r"// Schedule: (.*)", check.emit(explain="1", remap="always"))
    except KrnError:
        return set()
    return exercised_steps(check, guess[1]) if guess else set()


def command(options, seed, settings):
    words = [sys.argv[0], f"--device={options.device}", f"--schedule={settings.get('schedule', 'guess')}"]
    return f"python {shlex.join(words)} {seed} {seed + 1}"


def report(options, seed, check, settings, faults):
    source = check.case.source
    lines = [command(options, seed, settings), *faults]
    if options.shrink:
        source, settings = check.shrunk(settings)
        lines.append(f"this still fails with {settings}:")
    return "\n".join([*lines, *describe(check.case, source)])


def compare(options, seed, send):
    """Returns a report of each fault, and what was exercised."""

    def announce(settings):
        send(command(options, seed, settings))

    check = Check(options.build, device_name(options), generate(seed))
    schedules = options.schedule or ["guess"]
    if not options.schedule:
        schedules += [random_schedule(check, f"{seed} {turn}", announce) for turn in range(options.schedules)]
    reports, exercised, tally = [], set(), Counter()
    for schedule in dict.fromkeys(schedules):
        settings = {"remap": "always"} if schedule == "guess" else {"schedule": schedule}
        announce(settings)
        if schedule == "guess":
            tally.update(("guessed", name) for name in guessed_steps(check))
        else:
            exercised |= exercised_steps(check, schedule)
            tally["random", "schedules"] += 1
        if options.show:
            print(*describe(check.case, check.case.source), check.emit(explain="1", **settings), sep="\n", flush=True)
        elif faults := check.faults(settings):
            reports.append(report(options, seed, check, settings, faults))
            break
    tally.update(("steps", name) for name in exercised)
    if options.refusals:
        for name, reason in sorted(set(check.refusals)):
            print(f"seed {seed} ({check.case.theme}): {name}: {reason}", flush=True)
    return reports, tally


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seeds", type=int, nargs=2)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--device", default="auto", help="or oclgrind, which finds races, or ptx, to run none")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop after this long")
    parser.add_argument("--patience", type=float, default=120, help="seconds after which one schedule has hung")
    parser.add_argument("--schedules", type=int, default=2, help="random ones for each kernel")
    parser.add_argument("--schedule", action="append", help="run only this one; 'guess' is that of --remap=always")
    parser.add_argument("--theme", action="append", choices=sorted(set(THEMES)), help="skip the other kernels")
    parser.add_argument("--shrink", action="store_true", help="cut each kernel that differs down")
    parser.add_argument("--refusals", action="store_true", help="print why steps were dropped")
    parser.add_argument("--show", action="store_true", help="print each kernel, and what each schedule makes of it")
    return parser.parse_args()


def main():
    options = parse_options()
    os.environ.setdefault("KRN_CACHE", "0")
    os.environ.setdefault("KRN_VERIFY", "1")
    seeds = [seed for seed in range(*options.seeds) if theme_of(seed) in (options.theme or THEMES)]
    done, failures, total = 0, 0, Counter()
    patience = math.inf if options.shrink else options.patience
    with tempfile.TemporaryDirectory() as folder:
        options.folder = Path(folder)
        (options.folder / "oclgrind.icd").write_text(OCLGRIND)
        check = functools.partial(compare, options)
        for seed, reports, tally in campaign.run(check, seeds, options.jobs, options.seconds, patience):
            done, failures = done + 1, failures + bool(reports)
            total.update(tally)
            for text in reports:
                print(f"seed {seed}: {text}\n", flush=True)
    for heading in ("steps", "guessed", "random"):
        counts = [f"{name} {count}" for (kind, name), count in sorted(total.items()) if kind == heading]
        print(f"{heading}: {', '.join(counts)}")
    print(f"{done - failures} of {done} kernels agree")
    return 1 if failures or not done else 0


if __name__ == "__main__":
    sys.exit(main())
