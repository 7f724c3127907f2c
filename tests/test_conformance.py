"""The conformance cases, on each device and under each flag that changes the generated code."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import COMMAND, ROOT, unsanitized

OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
needs_oclgrind = pytest.mark.skipif(not OCLGRIND.exists(), reason="Oclgrind is not installed")
FLAGS = [pytest.param(flag, marks=pytest.mark.long) for flag in ("-O0", "--checked", "--remap=always")]


def flags_id(flags):
    return flags or "default"


def run_cases(*flags):
    command = [sys.executable, ROOT / "tests/conformance/run", f"--krn={COMMAND}", f"--jobs={os.cpu_count()}", *flags]
    return subprocess.run(command, capture_output=True, text=True)


# The package goes first. PoCL spends most of a process's first compile on loading its own library, so one process
# compiles all the cases several times sooner, and the command then finds them in PoCL's cache.
@unsanitized
@pytest.mark.parametrize("flags", [pytest.param("", marks=pytest.mark.drivers), *FLAGS], ids=flags_id)
def test_cases_run_through_the_python_package(device, flags):
    done = run_cases(f"--device={device}", "--package", f"--flags={flags}")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("flags", ["", *FLAGS], ids=flags_id)
def test_cases_run(device, flags):
    done = run_cases(f"--device={device}", f"--flags={flags}")
    assert done.returncode == 0, done.stdout + done.stderr


def test_cases_compile_for_both_targets():
    done = run_cases("--check")
    assert done.returncode == 0, done.stdout + done.stderr


@needs_oclgrind
@pytest.mark.parametrize("flags", ["", "--remap=always"], ids=flags_id)
def test_cases_have_no_race_and_no_bad_access(flags):
    done = run_cases("--oclgrind", f"--flags={flags}")
    assert done.returncode == 0, done.stdout + done.stderr


@needs_oclgrind
@pytest.mark.parametrize(
    ("statement", "finding"),
    [("out[1] = grid(1)", "data race"), ("out[1] = out[grid(1) + 4]", "Invalid read")],
    ids=["race", "bad access"],
)
def test_oclgrind_catches_a_faulty_kernel(tmp_path, statement, finding):
    directives = "#: launch k[1, 4](out=zeros(4))\n#: expect out == out\n"
    (tmp_path / "faulty.krn").write_text(f"@kernel\ndef k(out):\n    {statement}\n{directives}")
    done = run_cases("--oclgrind", tmp_path)
    assert done.returncode == 1
    assert finding in done.stdout
