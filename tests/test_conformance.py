"""The conformance cases, on each device and under each flag that changes the generated code."""

import os
import subprocess
import sys

import pytest

from harness import COMMAND, ROOT


def run_cases(*flags):
    command = [sys.executable, ROOT / "tests/conformance/run", f"--krn={COMMAND}", f"--jobs={os.cpu_count()}", *flags]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("flags", ["", "-O0", "--checked", "--remap=always"], ids=lambda flags: flags or "default")
def test_cases_run(device, flags):
    done = run_cases(f"--device={device}", f"--flags={flags}")
    assert done.returncode == 0, done.stdout + done.stderr


def test_cases_compile_for_both_targets():
    done = run_cases("--check")
    assert done.returncode == 0, done.stdout + done.stderr
