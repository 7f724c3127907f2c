"""--explain names each rewrite, made or not, with its source line and reason."""

import re

import pytest

import jobs
from translation import launch_flags, spell

JOBS = {job.name: job for job in jobs.all_jobs(jobs.GPU)}


def explain(krn, job, *flags):
    """Each entry is the source line's text, the rewrite, whether it was made, and the reason."""
    operands = [f"{name}={spell(arg)}" for name, arg in job.args.items()]
    output = krn("emit", job.source, job.name, *operands, "--target=cuda", "--explain", *flags).stdout
    lines = job.source.read_text().splitlines()
    entries = re.findall(r"^//   line (\d+): ([^:]+): (made|not made): (.+)$", output, re.M)
    return [(lines[int(line) - 1], rewrite, verdict == "made", reason) for line, rewrite, verdict, reason in entries]


@pytest.mark.parametrize(
    ("kernel", "line", "rewrite", "made", "reason"),
    [
        ("heat", "def heat", "axis swap", True, "y walks contiguous memory"),
        ("blur", "def blur", "axis swap", False, "no axis walks memory better"),
        ("saxpy", "def saxpy", "lanes", True, "4 neighbours along x"),
        ("saxpy", "out[i] =", "wide store", True, "4 elements of 'out'"),
        ("saxpy", "out[i] =", "wide load", True, "4 elements of 'y'"),
        ("mandelbrot", "while n < limit", "lanes", False, "may not run this loop alike"),
        ("heat", "if 0 < i", "interior and edge", True, "covers all lanes"),
        ("matmul", "def matmul", "coarsening between barriers", True, "each thread runs"),
        ("histogram", "atomic.add", "private atomics", True, "its own copy of 'bins'"),
        ("block_sum", "atomic.add", "private atomics", False, "already work together"),
        ("block_sum", "for i in range", "grid-stride unrolling", True, "in flight"),
        ("gray", "def gray", "short extent", True, "axis 2 of 'rgb' has 3 elements"),
    ],
)
def test_rewrite_is_explained(krn, kernel, line, rewrite, made, reason):
    entries = explain(krn, JOBS[kernel], *launch_flags(JOBS[kernel]))
    assert any(
        line in text and (name, verdict) == (rewrite, made) and reason in why for text, name, verdict, why in entries
    )


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ([], "no launch was given"),
        (["--grid=4", "--block=256"], "too small to fill the device"),
        (["--grid=40000", "--block=256", "--remap=never"], "switched off"),
    ],
)
def test_kernel_that_is_left_alone_says_why(krn, flags, reason):
    ((_, rewrite, made, why),) = explain(krn, JOBS["saxpy"], *flags)
    assert (rewrite, made) == ("remapping", False)
    assert reason in why


@pytest.mark.parametrize(
    ("body", "rewrite", "reason"),
    [
        ("fields[i, 1] = rows[i, 0]", "lanes", "stores to a row's fields could not be wide"),
        (
            "n = 0\n    for d in range(40):\n        n += rows[i, d] > 0\n    labels[i] = n",
            "lanes",
            "each thread walks a row of its own",
        ),
        (
            "for d in range(4):\n        atomic.add(sums, (labels[i], d), rows[i, d])",
            "private atomics",
            "the same banks",
        ),
        (
            "atomic.add(sums, (0, labels[i]), 1)\n"
            "    for d in range(64):\n        atomic.add(rows, (labels[i] + d, 0), 1)",
            "private atomics",
            "atomics on another array take the time",
        ),
    ],
)
def test_guess_declines_what_would_slow_a_gpu(krn, body, rewrite, reason):
    file = krn.write("k.krn", f"@kernel\ndef k(fields, rows, labels, sums):\n    i = grid(1)\n    {body}\n")
    arrays = ["fields=zeros:4000000x3:float32", "rows=zeros:4000000x64:float32", "labels=zeros:4000000:int32"]
    output = krn(
        "emit", file, *arrays, "sums=zeros:10x64:float32", "--size=4000000", "--target=cuda", "--explain"
    ).stdout
    assert re.search(f"{rewrite}: not made: .*{reason}", output), output
