"""Runs generated kernels with the command that $KRN names, and compares every result with plain Python's.

usage: python compare.py [--values] [--device NAME] [--jobs N] [--seconds N] FIRST_SEED END_SEED
       python compare.py --shrink [--values] [--device NAME] [--only KERNEL] SEED END_SEED

Each seed is one launch of 1 to 32 kernels, or with --values of 5 kernels of arrays, lists and structs.
"""

import argparse
import contextlib
import functools
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2]))

from harness import Krn
from language.differential.batch import Batch, Outcome
from language.differential.value_batch import ValueBatch


def compare(options, deadline, seed):
    """None once the time is up."""
    if time.time() > deadline:
        return None
    with tempfile.TemporaryDirectory() as folder:
        os.environ["POCL_CACHE_DIR"] = folder  # no kernel is seen twice
        try:
            return (ValueBatch if options.values else Batch)(seed, options.only).run(Krn(Path(folder)), options.device)
        except (AssertionError, subprocess.TimeoutExpired) as failure:
            return Outcome(differences=[str(failure)[:2000]])


def shrink(options, seed):
    """Drops statements for as long as a difference is left."""
    batch = Batch(seed, options.only)
    with tempfile.TemporaryDirectory() as folder:
        krn = Krn(Path(folder))
        differences = batch.run(krn, options.device).differences
        for start in reversed(range(len(batch.lines) if differences else 0)):
            whole = batch.lines
            depths = [len(each.text) - len(each.text.lstrip()) for each in whole]
            end = next((at for at in range(start + 1, len(whole)) if depths[at] <= depths[start]), len(whole))
            batch.lines, left = whole[:start] + whole[end:], []
            with contextlib.suppress(Exception):  # what is left need not be a valid program
                left = batch.run(krn, options.device).differences if whole[start].text != "    pass" else []
            batch.lines, differences = (batch.lines, left) if left else (whole, differences)
    types = ", ".join(f"{name} {value.dtype}" for name, value in batch.arguments.items())
    print(f"# {batch.flags} {types}", batch.source, batch.model, *differences, sep="\n")


def shrink_values(options, seed):
    batch = ValueBatch(seed, options.only)
    with tempfile.TemporaryDirectory() as folder:
        batch.shrink(Krn(Path(folder)), options.device)
        print(f"# {batch.flags} {batch.symptom(Krn(Path(folder)), options.device)}", batch.source, sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seeds", type=int, nargs=2)
    parser.add_argument(
        "--device", default="auto", help="or oclgrind, a simulated GPU that starts far sooner than PoCL"
    )
    parser.add_argument("--values", action="store_true", help="generate kernels of arrays, lists and structs")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no launch after this long")
    parser.add_argument("--only", type=int, help="run just the kernel with this number")
    parser.add_argument("--shrink", action="store_true", help="print the least of the source and its model that differ")
    options = parser.parse_args()
    seeds = range(*options.seeds)
    if options.shrink:
        for seed in seeds:
            (shrink_values if options.values else shrink)(options, seed)
        return 0
    outcomes = []
    with ProcessPoolExecutor(options.jobs) as pool:
        for seed, outcome in zip(
            seeds, pool.map(functools.partial(compare, options, time.time() + options.seconds), seeds)
        ):
            outcomes += [outcome] if outcome else []
            for difference in outcome.differences if outcome else []:
                print(f"seed {seed}: {difference}", flush=True)
    kernels, threads, undetermined = (
        sum(vars(each)[name] for each in outcomes) for name in ("kernels", "threads", "undetermined")
    )
    differences = sum(len(each.differences) for each in outcomes)
    print(f"{kernels} kernels in {len(outcomes)} launches: {differences} differ")
    print(f"{threads} threads were compared, and {undetermined} left out because the language leaves their result open")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
