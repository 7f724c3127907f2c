"""Counts the float kernels of the conformance cases and of both suites that get a gradient, and lists the rest.

A float kernel changes an array of floats. Its gradient is taken by every float that it is given, and must agree with
forward mode, whose code it does not share. It exits with 1 if they differ, or if under 90% get one.

usage: python tests/gradient/census.py [--device NAME] [--only conformance,suite,field]
"""

import argparse
import copy
import inspect
import os
import runpy
import sys
from pathlib import Path

import numpy as np

import krn
from krn import cuda

ROOT = Path(__file__).resolve().parent.parent.parent
os.environ["TINY"] = "1"
sys.path.append(str(ROOT / "bench"))


def conformance_launches():
    read_launches = runpy.run_path(str(ROOT / "tests/conformance/run"))["read_launches"]
    for case in sorted((ROOT / "tests/conformance/cases").glob("*.krn")):
        for launch in read_launches(case):
            if not launch.error:
                kernel, sizes = krn.load(case)[launch.kernel], launch.geometry
                yield (
                    f"{case.stem}:{launch.kernel}",
                    kernel[(*sizes[:2], 0, *sizes[2:])] if sizes else kernel,
                    launch.args,
                )


def suite_launches(name):
    from surveying.sets import makers_of

    krn.install()
    module = __import__(name)
    for title, make in makers_of(ROOT / f"bench/{name}.py").items():
        job, kernel = make(), getattr(module, title)
        values = [cuda.random.create_xoroshiro128p_states(len(v), 1) if isinstance(v, range) else v for v in job.args]
        grid = tuple(-(-size // side) for size, side in zip(job.size, job.block))
        args = dict(zip(inspect.signature(kernel.py_func).parameters, values))
        yield f"{name}:{title}", kernel[grid, job.block, 0, job.shared], args


def is_float(value):
    return isinstance(value, (np.ndarray, np.generic, float, complex)) and np.asarray(value).dtype.kind in "fc"


def inner(lefts, rights):
    """The sum of the products, and that of their sizes."""
    terms = [(np.conj(np.asarray(a, complex)) * np.asarray(b, complex)).real.ravel() for a, b in zip(lefts, rights)]
    return sum(map(np.sum, terms)), sum(np.abs(each).sum() for each in terms)


def examine(launch, given):
    """Gives None for a launch that changes no float, or else a verdict and its reason."""
    args = {name: copy.copy(value) if isinstance(value, np.ndarray) else value for name, value in given.items()}
    floats = [name for name, value in args.items() if is_float(value)]
    with krn.Tape() as tape:
        launch(**args)
        cuda.device_array(0)  # after empty work, a source that leads nowhere gets zeros and no error
    arrays = [name for name in floats if isinstance(args[name], np.ndarray)]
    outputs = [args[name] for name in arrays if args[name].tobytes() != given[name].tobytes()]
    if not outputs:
        return None
    random = np.random.default_rng(0)
    seeds, directions = (
        [random.uniform(0.5, 1, np.shape(value)).astype(np.asarray(value).dtype) for value in values]
        for values in (outputs, [args[name] for name in floats])
    )
    sources = [args[name] if name in arrays else name for name in floats]
    try:
        gradients, tangents = tape.gradient(outputs, sources, seeds), tape.tangent(outputs, sources, directions)
    except krn.Error as error:
        return "refused", str(error).partition("\n")[0].replace(f"{ROOT}/", "")
    (backward, size), (forward, other_size) = inner(gradients, directions), inner(tangents, seeds)
    # A kernel may round to float32 whatever it is given.
    tolerance = 1e-2 if any(np.asarray(args[name]).dtype == np.float16 for name in floats) else 1e-4
    if np.isfinite([backward, forward]).all() and abs(backward - forward) > tolerance * (size + other_size):
        return "wrong", f"reverse mode gives {backward}, and forward mode {forward}"
    return "differentiated", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="opencl")
    parser.add_argument("--only", default="conformance,suite,field")
    options = parser.parse_args()
    cuda.select_device(options.device)
    np.seterr(all="ignore")
    verdicts = {}
    for group in options.only.split(","):
        for name, launch, args in conformance_launches() if group == "conformance" else suite_launches(group):
            verdict, reason = examine(launch, args) or (None, None)
            if reason:
                print(f"{name} is {verdict}: {reason}", flush=True)
            if verdict and verdicts.get(name, "differentiated") == "differentiated":
                verdicts[name] = verdict
    counts = {word: list(verdicts.values()).count(word) for word in ("differentiated", "refused", "wrong")}
    print(f"{len(verdicts)} float kernels:", ", ".join(f"{count} {word}" for word, count in counts.items()))
    return 0 if not counts["wrong"] and counts["differentiated"] >= 0.9 * len(verdicts) > 0 else 1


if __name__ == "__main__":
    sys.exit(main())
