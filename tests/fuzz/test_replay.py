"""Runs each fuzz target on its seeds, among them inputs that once found a fault. scripts/fuzz looks for more."""

import subprocess

import pytest

from fuzz.seeds import MAKERS, write_seeds
from harness import BUILD, TIMEOUT_SECONDS


@pytest.mark.parametrize("target", MAKERS)
def test_no_seed_finds_a_fault(tmp_path, target):
    seeds = write_seeds(target, tmp_path / "seeds")
    command = [BUILD / "tests/fuzz" / f"fuzz_{target}", *seeds]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace", timeout=TIMEOUT_SECONDS)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    assert done.stdout.splitlines() == [str(seed) for seed in seeds]
