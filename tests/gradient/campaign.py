"""Differentiates generated kernels, and lists those whose derivatives differ from the model's.

The modes are reverse, forward and hessian. Two more check the oracle itself: values compares ordinary launches with
the model, and differences compares the model with its finite differences. MODE/N runs a mode on one seed in N.

usage: python tests/gradient/campaign.py [--seeds A:B] [--device NAME] [--jobs N] [--modes LIST] [--seconds N]
       python tests/gradient/campaign.py --show SEED
"""

import argparse
import functools
import math
import os
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))
from checks import Check, Wrong
from duals import Unsuitable

from generator import generate
from schedule.campaign import run

MODES = ["reverse", "forward", "hessian", "values", "differences"]
VERDICTS = ["agreed", "wrong", "refused", "discarded"]
REFUSALS = {"CompileError", "ArgumentError", "UnsupportedError"}


def describe(error):
    if isinstance(error, Wrong):
        return str(error)
    first = str(error).strip().partition("\n")[0]
    if type(error).__module__.startswith("krn"):
        return f"{type(error).__name__}: {first}"
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {first} ({Path(frame.filename).name}:{frame.lineno})"


def check_seed(modes, seed, announce):
    """Returns the faults, and a tally whose keys are a heading and a name."""
    announce("the model")
    try:
        case, model = generate(seed)
    except Unsuitable as error:
        return [], Counter([("verdict", "discarded"), ("discarded for", str(error))])
    check, faults, verdicts = Check(case, model), [], set()
    tally = Counter(("features", feature) for feature in case.features)
    for mode in [mode for mode, share in modes.items() if seed % share == 0]:
        announce(mode)
        try:
            getattr(check, mode)()
            tally["agreed in", mode] += 1
            verdicts.add("agreed")
        except Unsuitable as error:
            tally["discarded for", f"{error}, in {mode}"] += 1
        except Exception as error:
            is_refusal = any(kind.__name__ in REFUSALS for kind in type(error).__mro__)
            verdicts.add("refused" if is_refusal else "wrong")
            faults.append(f"{mode}: {describe(error)}")
    tally["verdict", next((name for name in ("wrong", "refused", "agreed") if name in verdicts), "discarded")] += 1
    return faults, tally


def read_modes(text):
    modes = {mode: int(share or 1) for mode, _, share in (word.partition("/") for word in text.split(","))}
    if not modes.keys() <= set(MODES) or min(modes.values()) < 1:
        raise argparse.ArgumentTypeError(f"give MODE or MODE/N, with commas between, from: {', '.join(MODES)}")
    return modes


def read_seeds(text):
    first, _, end = text.partition(":")
    return range(int(first), int(end or int(first) + 1))


def show(seed):
    try:
        print(generate(seed)[0])
    except Unsuitable as error:
        print(f"{error.case}\n# discarded for {error}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=read_seeds, default="0:100", help="A:B, without B, or one seed")
    parser.add_argument("--device", help="as KRN_DEVICE")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument(
        "--modes", type=read_modes, default="reverse,forward/4,hessian/8", help="%(default)s if not given"
    )
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop and report after this long")
    parser.add_argument("--patience", type=float, default=120, help="the seconds after which a mode counts as hung")
    parser.add_argument("--show", type=int, metavar="SEED", help="print the kernels and the launches")
    options = parser.parse_args()
    if options.show is not None:
        return show(options.show)
    if options.device:
        os.environ["KRN_DEVICE"] = options.device
    check, totals, start = functools.partial(check_seed, options.modes), Counter(), time.monotonic()
    for seed, faults, tally in run(check, options.seeds, options.jobs, options.seconds, options.patience):
        totals += tally or Counter([("verdict", "wrong")])  # A crash or a hang leaves no tally.
        if faults:
            print(
                f"seed {seed} {'refused' if tally['verdict', 'refused'] else 'wrong'}: {'; '.join(faults)}", flush=True
            )
    for heading in ("features", "discarded for", "agreed in"):
        counts = [f"{name} {count}" for (kind, name), count in sorted(totals.items()) if kind == heading]
        print(f"{heading}: {', '.join(counts) or 'none'}")
    counts = {verdict: totals["verdict", verdict] for verdict in VERDICTS}
    done = f"{sum(counts.values())} of {len(options.seeds)} cases in {time.monotonic() - start:.0f} s"
    print(f"{done}: {', '.join(f'{count} {verdict}' for verdict, count in counts.items())}")
    return int(counts["wrong"] + counts["refused"] > 0)


if __name__ == "__main__":
    sys.exit(main())
