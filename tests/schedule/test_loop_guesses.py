"""The chooser takes the steps for threads that loop where they are known to pay, whatever the spelling."""

import re
import textwrap

import numpy as np
import pytest

HEAD = "import math\nfrom numba import cuda, float32\n"
ROWS = ["x=zeros:20000x1000:float32", "out=zeros:20000x1000:float32", "--size=20000", "--block=128"]
SQUARES = ["x=zeros:2048x2048:float32", "out=zeros:2048x2048:float32", "--size=2048,2048", "--block=16,16"]


def explain(krn, body, launch, options=""):
    source = f"{HEAD}@cuda.jit({options})\ndef k(x, out):\n    " + body.replace("\n", "\n    ") + "\n"
    return krn("emit", krn.write("k.py", source), "k", *launch, "--target=cuda", "--explain").stdout


@pytest.mark.parametrize(
    ("step", "launch", "body"),
    [
        ("team", ROWS, "i = cuda.grid(1)\nfor value in x[i]:\n    out[i, 0] += value"),
        (
            "team",
            ROWS,
            "i = cuda.grid(1)\nj = 1\nwhile j < x.shape[1]:\n    out[i, j] = out[i, j - 1] + x[i, j]\n    j += 1",
        ),
        (
            "team",
            ROWS,
            "for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):\n    top = x[i, 0]\n"
            "    for j in range(x.shape[1]):\n        top = max(top, x[i, j])\n    out[i, 0] = top",
        ),
        (
            "team",
            ROWS,
            "i = cuda.grid(1)\nfor j in range(x.shape[1]):\n    if x[i, j] > 1:\n        out[i, 0] = j\n        return",
        ),
        (
            "tile",
            [*SQUARES[:2], "--size=4194304"],
            "t = cuda.grid(1)\ni, j = divmod(t, len(x))\nfor k in range(len(x)):\n    out[i, j] += x[i, k] * x[k, j]",
        ),
        ("axis", ROWS, "i = cuda.grid(1)\nfor j in range(x.shape[1]):\n    out[i, j] = 2 * x[i, j]"),
        ("tile", SQUARES, "i, j = cuda.grid(2)\nfor k in range(len(x)):\n    out[i, j] += abs(x[i, k] - x[j, k])"),
        (
            "tile",
            SQUARES,
            "i, j = cuda.grid(2)\nfor k in range(len(x)):\n    out[i, j] = min(out[i, j], x[i, k] + x[k, j])",
        ),
        (
            "share",
            ["x=zeros:500:float32", "out=zeros:1000000:float32", "--size=1000000"],
            "i = cuda.grid(1)\nfor k in range(x.size):\n    out[i] += i * math.sin(x[k])",
        ),
        (
            "stage",
            ["x=zeros:1000000:float32", "out=zeros:1000000x5:float32", "--size=1000000"],
            "i = cuda.grid(1)\nfor k in range(out.shape[1]):\n    out[i, k] = x[i] * k",
        ),
        (
            "tickets",
            ["x=zeros:10000000:int32", "out=zeros:1:int32", "--size=10000000"],
            "i = cuda.grid(1)\nif x[i] > 0:\n    x[i] = cuda.atomic.add(out, 0, 1)",
        ),
    ],
)
def test_step_is_guessed(krn, step, launch, body):
    assert f" {step}(" in re.search("Schedule:.*", explain(krn, body, launch))[0]


COLUMNS = ["x=zeros:100000x64:float32", "out=zeros:64:float32", "--size=64"]
COLUMN_SUM = "j = cuda.grid(1)\ntotal = float32(0)\nfor i in range(len(x)):\n    total += x[i, j]\nout[j] = total"


def test_explain_says_where_fastmath_would_share_a_sum(krn):
    assert "sum as a tree: not made" in explain(krn, COLUMN_SUM, COLUMNS)
    shared = explain(krn, COLUMN_SUM, COLUMNS, "fastmath=True")
    assert "sum as a tree: not made" not in shared
    assert "total_parts" in shared


def test_a_sum_under_fastmath_is_shared(krn, device):
    x = np.random.default_rng(0).integers(-9, 10, (1001, 13)).astype(np.float32)
    source = f"{HEAD}@cuda.jit(fastmath=True)\ndef k(x, out):\n    " + COLUMN_SUM.replace("\n", "\n    ")
    flags = ["--size=13", "--schedule=block(4) team(line 7,8,4)", f"--device={device}"]
    after = krn.launch(krn.write("k.py", source), "k", *flags, x=x, out=x[0])
    np.testing.assert_array_equal(after["out"], x.sum(axis=0))


def test_explain_says_where_float32_would_spare_most_work(krn):
    loop = "for k in range(len(x)):\n    total += 0.5 * x[i, k] * x[k, j]"
    body = f"i, j = cuda.grid(2)\ntotal = 0.0\n{loop}\nout[i, j] = total"
    assert "--float32 would" in explain(krn, body, SQUARES)
    assert "--float32 would" not in explain(krn, body, [*SQUARES, "--float32"])


def test_explain_says_why_a_long_loop_has_no_team(krn):
    body = "i = cuda.grid(1)\nfor j in range(x.shape[1]):\n    out[i, j] = out[i, j // 2] + x[i, j]"
    assert "team: not made: a trip uses memory that another may write" in explain(krn, body, ROWS)


def test_occupy_bounds_the_launch(krn):
    output = explain(krn, "i = cuda.grid(1)\nout[i, 0] = x[i, 0]", [*ROWS, "--schedule=block(64) occupy(12)"])
    assert "__launch_bounds__(64, 12)" in output


def test_lanes_that_slide_along_a_long_window_are_unrolled(krn):
    body = "i = cuda.grid(1)\ntotal = 0.0\nfor j in range(i, i + x.size - out.size):\n    total += x[j]\nout[i] = total"
    output = explain(krn, body, ["x=zeros:5000200", "out=zeros:5000000", "--size=5000000"])
    assert re.search(r"Schedule: .*unroll\(.*lanes\(x", output)


def test_a_kernel_that_early_steps_make_unfit_to_move_stays(krn):
    kernel = """
        def one_of(which):
            pair = cuda.local.array(2, float32)
            pair[0] = pair[1] = 1
            return pair[which]

        @cuda.jit
        def k(out, cells, counts):
            i = cuda.grid(1)
            for _ in range(3):
                cell = cells[i]
                for t in range(counts[i] - 1, 0, -1):
                    if cell < out.shape[1]:
                        out[i, cell] += one_of(t % 2)
    """
    counts = np.arange(320) % 7
    arrays = {"out": np.zeros((320, 1), np.float32), "cells": np.zeros(320, np.int32), "counts": counts}
    path = krn.write("k.py", HEAD + textwrap.dedent(kernel))
    after = krn.launch(path, "k", "--size=320", "--remap=always", **arrays)
    np.testing.assert_array_equal(after["out"][:, 0], 3 * np.maximum(counts - 1, 0))
    krn(
        "emit",
        path,
        "k",
        *(krn.spell(*item) for item in arrays.items()),
        "--size=320",
        "--remap=always",
        "--target=cuda",
    )
