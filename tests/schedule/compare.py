"""Runs generated kernels with --remap=always and with -O0, and lists those whose arrays differ afterwards.

usage: python tests/schedule/compare.py [--build DIR] [--device NAME] [--jobs N] FIRST_SEED END_SEED
       python tests/schedule/compare.py --show FIRST_SEED END_SEED
"""

import argparse
import ctypes
import functools
import multiprocessing
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "bench"))

from binding import GRID_THREADS, Grid, KrnError, Library, integers, make_args  # noqa: E402
from generator import WAVES, View, generate  # noqa: E402
from jobs import Input  # noqa: E402


@functools.cache
def connect(build, name):
    library = Library(build)
    return library, None if name == "ptx" else library.make("open", "close", name.encode(), None)


class Trial:
    """One case under some settings, with arrays of its own."""

    def __init__(self, build, device, case, **settings):
        self.library, self.device = library, device = connect(build, device)
        self.buffers, self.values = {}, dict(case.arguments)
        for name, view in case.arguments.items():
            if not isinstance(view, View):
                continue
            if id(view) not in self.buffers:
                array = library.zeros(device, Input(view.buffer.shape, view.buffer.dtype.type))
                library.write(array, view.buffer)
                self.buffers[id(view)] = name, view.buffer.copy(), array
            layout = view.offset, len(view.shape), integers(view.shape), integers(view.strides)
            self.values[name] = library.make("array_view", "array_free", self.buffers[id(view)][2], *layout)
        self.module = library.load(Path("generated.py"), case.source.encode(), explain="1", **settings)
        self.grid = Grid(GRID_THREADS, integers((*case.threads, 1, 1)[:3]), integers((*case.block, 1, 1)[:3]), 0)
        self.args = make_args(self.values)

    def run(self):
        """Returns each whole buffer, so that a store beside a view shows too."""
        call = self.device, self.module, None, self.grid, self.args, len(self.args)
        self.library.call("start", self.library.make("prepare", "launch_free", *call))
        for _, host, array in self.buffers.values():
            self.library.read(array, host)
        return {name: host for name, host, _ in self.buffers.values()}

    def emit(self, target=None):
        target = target or (self.library.call("device_id", self.device).split(b":")[0] if self.device else b"cuda")
        call = self.device, self.module, None, target, ctypes.byref(self.grid), self.args, len(self.args)
        text = self.library.make("emit", "text_free", *call)
        return ctypes.string_at(text.address).decode()


def agree(name, plain, remapped):
    """A function's scalar and vector forms may each be 16 ulps off."""
    if name not in WAVES:
        return np.array_equal(plain, remapped, equal_nan=True)
    limits = np.finfo(plain.dtype)
    return np.allclose(remapped, plain, 32 * limits.eps, 32 * limits.smallest_subnormal, equal_nan=True)


def compare(build, device, seed):
    """Returns what is wrong, or "", and the rewrites that were made."""
    case = generate(seed)
    try:
        trial = Trial(build, device, case, remap="always")
        rewrites = {line.split(": ")[1] for line in trial.emit().splitlines() if ": made: " in line}
        if device == "ptx":
            trial.emit(b"ptx")
            return "", rewrites
        plain, remapped = Trial(build, device, case, optimize="0").run(), trial.run()
    except KrnError as error:
        return str(error), set()
    wrong = [name for name in plain if not agree(name, plain[name], remapped[name])]
    return " and ".join(wrong) + " differs" * bool(wrong), rewrites


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seeds", type=int, nargs=2)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--device", default="auto", help="or ptx, to have NVRTC compile them and run none")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--show", action="store_true", help="print what --remap=always makes of each kernel")
    options = parser.parse_args()
    seeds = range(*options.seeds)
    if options.show:
        for case in map(generate, seeds):
            print(case.source, Trial(options.build, options.device, case, remap="always").emit(), sep="\n")
        return 0
    failures, made = 0, Counter()
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        outcomes = pool.map(functools.partial(compare, options.build, options.device), seeds)
        for seed, (fault, rewrites) in zip(seeds, outcomes):
            made.update(rewrites)
            failures += bool(fault)
            if fault:
                print(f"seed {seed}: {fault}", flush=True)
    print("rewrites:", ", ".join(f"{name} {count}" for name, count in sorted(made.items())))
    print(f"{len(seeds) - failures} of {len(seeds)} kernels agree")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
