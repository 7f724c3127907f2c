"""Loops with an atomic on shared memory. Where the GPU has no instruction for it, the atomic is a loop too,
and a warp whose lanes leave that one by one must still meet at the next barrier."""

import textwrap

import numpy as np
import pytest

import krn
from harness import is_cpu, unsanitized

pytestmark = unsanitized

BLOCKS, STEPS = 3, 4
KERNEL = """
@kernel
def rounds(x, slot, out, steps, yes):
    memory = shared(0, {type})
    cells, tile = memory[:3], memory[3:]
    t, i = local_id(0), grid(1)
    if t == 0:
        for k in range(3):
            cells[k] = 0
    tile[t] = x[i]
    seen = own = x[i]
    cell = slot[i] % 3
    barrier()
{loop}
    out[i] = seen + tile[local_size(0) - 1 - t]
"""
PARTS = {
    "ATOMIC": "atomic.{operation}(cells, cell, own)",
    "REST": "seen += cells[1]; barrier(); seen += tile[(t + 1) % local_size(0)]; barrier(); tile[t] += 1; barrier()",
}
LOOPS = {
    "range": """
        for step in range(steps):
            ATOMIC; barrier(); REST""",
    "while": """
        step = 0
        while step < steps:
            ATOMIC; barrier(); REST
            step += 1""",
    "break at the end": """
        step = 0
        while True:
            ATOMIC; barrier(); REST
            step += 1
            if step >= steps:
                break""",
    "break before the barrier": """
        step = 0
        while True:
            ATOMIC
            if not yes:
                break
            barrier(); REST
            step += 1
            if step >= steps:
                break""",
    "barriers in a branch": """
        for step in range(steps):
            ATOMIC
            if yes:
                barrier(); REST""",
    "barriers in a loop": """
        for step in range(steps):
            ATOMIC
            for once in range(yes):
                barrier(); REST""",
    "atomic in a branch": """
        for step in range(steps):
            if yes:
                ATOMIC
            barrier(); REST""",
    "two loops": """
        for outer in range(2 * yes):
            for step in range(steps // 2):
                ATOMIC; barrier(); REST""",
    "a counting barrier": """
        for step in range(steps):
            ATOMIC; seen += barrier_count(t < 5) - 5; REST""",
    "a shuffle first": """
        for step in range(steps):
            ATOMIC; seen += warp.shuffle(t, 1) % 32 - 1; barrier(); REST""",
    "threads that sit out": """
        if slot[i] >= 0:
            for step in range(steps):
                ATOMIC; barrier(); REST""",
}


def model(x, slot, combine):
    cells, tile, seen = np.zeros(3, x.dtype), x.copy(), x.copy()
    for _ in range(STEPS):
        combine.at(cells, slot % 3, x)
        seen += cells[1] + np.roll(tile, -1)
        tile += 1
    return seen + tile[::-1]


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize(
    ("operation", "dtype"), [("add", "float64"), ("add", "float32"), ("max", "int64"), ("add", "int64")]
)
def test_the_warp_meets_again(device, tmp_path, loop, operation, dtype):
    if is_cpu(device) and loop != "range":
        pytest.skip("the other shapes are for a GPU's assembler")
    text = textwrap.indent(textwrap.dedent(LOOPS[loop]), "    ")
    for name, part in PARTS.items():
        text = text.replace(name, part)
    (tmp_path / "rounds.krn").write_text(KERNEL.replace("{loop}", text).format(type=dtype, operation=operation))
    rounds, random = krn.load(tmp_path / "rounds.krn")["rounds"], np.random.default_rng(0)
    for threads in 32, 96:
        x, slot = random.integers(0, 50, (2, BLOCKS, threads), np.int32)
        x, out = x.astype(dtype), np.zeros(x.size, dtype)
        rounds[BLOCKS, threads, 0, x.itemsize * (3 + threads)](x.ravel(), slot.ravel(), out, STEPS, 1)
        wanted = [model(*block, np.add if operation == "add" else np.maximum) for block in zip(x, slot)]
        np.testing.assert_array_equal(out, np.ravel(wanted))
