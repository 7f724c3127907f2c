"""krn build --schedule: which schedule a built kernel really runs with."""

import json
import os
import re
import subprocess

import pytest

from harness import BUILD, ROOT, is_cpu, unsanitized

KERNELS = """
    from numba import cuda, float32

    @cuda.jit
    def plain(out, a):
        i, j = cuda.grid(2)
        if i < a.shape[0] and j < a.shape[1]:
            out[i, j] = a[i, j] + 1

    @cuda.jit
    def tiled(out, a):
        tile = cuda.shared.array((8, 16), float32)
        j, i = cuda.grid(2)
        inside = i < a.shape[0] and j < a.shape[1]
        tile[7 - cuda.threadIdx.y, cuda.threadIdx.x] = a[i, j] if inside else 0
        cuda.syncthreads()
        if inside:
            out[i, j] = tile[7 - cuda.threadIdx.y, cuda.threadIdx.x] + 1
"""
# Runs a kernel on each of some square arrays, in blocks of 16 by 8, and prints its schedule and whether it was right.
PROGRAM = """
    #include <stdio.h>
    #include <stdlib.h>
    #include <krn.h>
    #include "built.h"

    int main(int count, char **words)
    {
        krn_error *error = NULL;
        krn_device *device = krn_open("auto", NULL, &error);
        for (int word = 2; word < count; word++) {
            int64_t side = atoi(words[word]), shape[] = {side, side}, right = 0;
            krn_array *out = krn_array_new(device, KRN_FLOAT32, 2, shape, &error);
            krn_arg args[] = {krn_array_arg(out), krn_array_arg(krn_array_new(device, KRN_FLOAT32, 2, shape, &error))};
            krn_grid grid = krn_blocks_3d((side + 15) / 16, (side + 7) / 8, 1, 16, 8, 1);
            krn_launch *launch = krn_prepare(device, built_module(&error), words[1], grid, args, 2, &error);
            float *result = calloc(side * side, sizeof *result);
            krn_start(launch, &error);
            krn_array_read(out, result, side * side * sizeof *result, &error);
            for (int64_t i = 0; i < side * side; i++)
                right += result[i] == 1;
            puts(right == side * side ? krn_launch_schedule(launch) : "a wrong result");
        }
        fputs(krn_error_message(error), stderr);
        return error != NULL;
    }
"""
TYPES = ["out=float32[:,::1]", "a=float32[:,::1]"]
VALUES = ["out=zeros:64x64:float32", "a=zeros:64x64:float32"]
LAUNCH = ["--grid=4,8", "--block=16,8"]
SIDES = ["64", "61", "62", "20", "131"]


@pytest.fixture(autouse=True)
def kernels(krn):
    krn.write("k.py", KERNELS)


def schedules_that_run(krn, kernel, sides, **environment):
    link = [f"-I{ROOT}/include", f"-L{BUILD}", "-lkrn", f"-Wl,-rpath,{BUILD}", "-o", "program"]
    subprocess.run(["cc", krn.write("main.c", PROGRAM), "built.c", *link], cwd=krn.folder, check=True)
    command = [krn.folder / "program", kernel, *sides]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def oclgrind(krn):
    """It calls itself a GPU, so it gets a GPU's variants on any machine."""
    krn.write("vendors/oclgrind.icd", "/usr/lib/oclgrind/liboclgrind-rt-icd.so\n")
    return {"OCL_ICD_VENDORS": str(krn.folder / "vendors"), "KRN_DEVICE": "opencl"}


@unsanitized
@pytest.mark.parametrize(
    ("kernel", "words", "schedule"),
    [
        ("plain", TYPES, "split swap(x,y) lanes(y,4) block(32,2) combine"),
        ("plain", TYPES + LAUNCH, "split swap(x,y) lanes(y,4) block(32,2) combine"),
        ("plain", VALUES + LAUNCH, "split swap(x,y) lanes(y,4) combine"),
        ("plain", TYPES, "none"),
        ("tiled", [*TYPES, "--block=16,8"], "split lanes(x,4) spread(y,2) combine"),
        ("tiled", TYPES + LAUNCH, "split lanes(x,4) spread(y,2) combine"),
    ],
)
def test_forced_schedule_runs_at_aligned_and_ragged_sizes(krn, device, kernel, words, schedule):
    krn("build", "k.py", kernel, *words, f"--schedule={schedule}", "-o", "built.c")
    for environment in ({"KRN_DEVICE": device}, oclgrind(krn)):
        assert schedules_that_run(krn, kernel, SIDES, **environment) == [schedule] * len(SIDES)


@unsanitized
@pytest.mark.parametrize("kernel", ["plain", "tiled"])
def test_winner_of_tuning_is_what_runs(krn, device, kernel):
    rows = json.loads(krn("tune", "k.py", kernel, *VALUES, *LAUNCH, "--device", device, "--json").stdout)
    (winner,) = (row["schedule"] for row in rows if row["winner"])
    krn("build", "k.py", kernel, *TYPES, *LAUNCH, f"--schedule={winner}", "-o", "built.c")
    assert schedules_that_run(krn, kernel, ["64", "61"], KRN_DEVICE=device) == [winner] * 2


@unsanitized
def test_target_that_refuses_the_schedule_keeps_the_guess(krn, device):
    krn("build", "k.py", "plain", *TYPES, "-o", "built.c")
    guesses = stored_schedules(krn)
    krn("build", "k.py", "plain", *TYPES, "--schedule=vectors(x)", "-o", "built.c")
    assert {schedule for schedule in guesses if "lanes" in schedule} < stored_schedules(krn)
    (schedule,) = schedules_that_run(krn, "plain", ["61"], KRN_DEVICE=device)
    assert schedule == "vectors(x)" if is_cpu(device) else schedule in guesses


def stored_schedules(krn):
    numbers = re.search(r"built\w*\[\] = \{(.*?)\}", (krn.folder / "built.c").read_text(), re.S)[1]
    stored = bytes(map(int, re.findall(r"\d+", numbers))).decode("latin-1")
    schedules = set(re.findall(r"(?:none|split [\w(), ]+|vectors\(x\))(?=\0)", stored))
    assert any("lanes" in schedule for schedule in schedules)
    return schedules


@pytest.mark.parametrize(
    ("words", "schedule", "messages"),
    [
        (LAUNCH, "tiled: lanes(x,3)", ["k.py:10:", "'lanes(x,3)' is illegal for 'tiled'", "3 does not divide its 16"]),
        (LAUNCH, "plain: vectors(z)", ["only a CPU has vector lanes", "on a CPU, ", "one thread along that axis"]),
        (LAUNCH, "block(8,8)", ["'block(8,8)' is illegal for 'tiled'"]),
    ],
)
def test_schedule_that_is_legal_on_no_target_is_an_error(krn, words, schedule, messages):
    stderr = krn("build", "k.py", *TYPES, *words, f"--schedule={schedule}", "-o", "built.c", status=1).stderr
    assert [message for message in messages if message not in stderr] == []
    assert not (krn.folder / "built.c").exists()


def test_schedule_needs_a_launch_where_the_kernel_has_no_size_rule(krn):
    krn.write("free.krn", "@kernel\ndef k(a):\n    a[grid(1) % 7] = 1\n")
    stderr = krn("build", "free.krn", "a=int32[::1]", "--schedule=lanes(x,2)", "-o", "built.c", status=1).stderr
    assert "cannot be launched" in stderr
    assert "--size" in stderr


def test_gather_needs_the_arrays_length(krn):
    krn.write("count.krn", "@kernel\ndef k(a, bins):\n    atomic.add(bins, a[grid(1)], 1)\n")
    words = ["build", "count.krn", "a=int32[::1]", "--size=1000", "--schedule=gather(bins) block(1)", "-o", "built.c"]
    assert "must be given as a value" in krn(*words, "bins=int32[::1]", status=1).stderr
    krn(*words, "bins=zeros:64:int32")
