"""A quick share of the generated kernels. compare.py and compare_loops.py run any number of them."""

import ctypes.util
import os
import re
import subprocess
import sys

import pytest

from harness import BUILD, ROOT, SANITIZED, is_cpu
from loop_schedules import LEADING, REWRITES

LOOP_STEPS = {*LEADING, *REWRITES, "unflatten"}
GPU_REWRITES = ["axis swap", "lanes", "interior and edge", "coarsening between barriers", "private atomics"]
GPU_REWRITES += ["grid-stride unrolling", "short extent", "wide load", "wide store"]


def compare(device, first, end, script="compare.py", **environment):
    """Returns the report, once every kernel has agreed."""
    if SANITIZED:
        # The sanitizer must be loaded before Python is, and Python itself leaks.
        environment["LD_PRELOAD"] = f"{ctypes.util.find_library('asan')} {ctypes.util.find_library('stdc++')}"
        environment["ASAN_OPTIONS"] = os.environ["ASAN_OPTIONS"] + ":detect_leaks=0"
    command = [sys.executable, ROOT / "tests/schedule" / script, f"--build={BUILD}", f"--device={device}"]
    command += ["--schedules=1", str(first), str(end)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if "NVRTC, which compiles CUDA C, is not installed" in done.stdout:
        pytest.skip("NVRTC is not installed")
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"{end - first} of {end - first} kernels" in done.stdout
    return done.stdout


def exercised_steps(report):
    return set(re.findall("[a-z]+", re.search("^steps: (.*)", report, re.M)[1]))


def all_steps(krn):
    """The hint for an unknown step lists them, so a new step fails the tests until a drawer draws it."""
    hint = krn("run", "k.krn", "--schedule=?", status=1).stderr.split("between them: ")[1]
    return set(re.findall("[a-z]+", hint))


@pytest.mark.drivers
def test_schedules_agree_on_each_device(device):
    steps = exercised_steps(compare(device, 312, 320))
    assert {"contiguous", "vectors" if is_cpu(device) else "lanes"} <= steps


def test_a_gpus_schedules_agree_and_have_no_races(krn, oclgrind, tmp_path):
    settings = {"OCLGRIND_DATA_RACES": "1", "OCLGRIND_LOG": str(tmp_path / "oclgrind.log")}
    report = compare(oclgrind, 291, 320, **settings)
    assert all_steps(krn) - exercised_steps(report) - LOOP_STEPS == {"vectors", "occupy"}
    assert [rewrite for rewrite in GPU_REWRITES if rewrite not in report] == []
    assert (tmp_path / "oclgrind.log").read_text() == ""


def test_nvrtc_accepts_the_scheduled_kernels():
    assert "wide load" in compare("ptx", 2460, 2472)


@pytest.mark.long
@pytest.mark.drivers
def test_threads_that_loop_agree_with_python_on_each_device(device):
    compare(device, 0, 13, "compare_loops.py")


@pytest.mark.long
def test_threads_that_loop_agree_with_python_and_have_no_races():
    assert LOOP_STEPS - exercised_steps(compare("oclgrind", 13, 104, "compare_loops.py")) == set()


@pytest.mark.long
def test_nvrtc_accepts_the_kernels_that_loop():
    assert "occupy" in exercised_steps(compare("ptx", 117, 143, "compare_loops.py"))
