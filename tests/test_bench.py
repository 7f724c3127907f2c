"""The benchmark itself, on tiny inputs: that it measures and checks, not how fast anything is."""

import json
import subprocess
import sys

import numpy as np
import pytest

import jobs
from harness import BUILD, ROOT, unsanitized
from translation import emit_peak_megabytes

JOBS = {job.name: job for job in jobs.all_jobs(jobs.GPU)}


@unsanitized
def test_cpu_run_checks_and_times_each_way(tmp_path):
    flags = ["--cpu", "--small", "--only=saxpy,histogram", "--batches=1", f"--json={tmp_path}/results.json"]
    done = subprocess.run([sys.executable, ROOT / "bench/run.py", f"--build={BUILD}", *flags], capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["processes"] == 1
    assert results["over_krn"]["suite"]["numba"]["kernels"] == 2
    for kernel in results["kernels"].values():
        assert list(kernel["ways"]) == ["numba", "krn", "krn-never"]
        assert kernel["ways"]["krn"]["checked_against"] == ["numba"]
        assert kernel["translation"]["milliseconds"] > 0


@unsanitized
@pytest.mark.parametrize("name", JOBS)
def test_emit_stays_under_ten_megabytes(name):
    assert emit_peak_megabytes(BUILD, JOBS[name]) < 10


@pytest.mark.parametrize(("name", "wrong"), [("saxpy", 1.01), ("saxpy", np.nan), ("invert", 2)])
def test_one_wrong_element_in_a_million_is_noticed(name, wrong):
    job = JOBS[name]
    wanted = np.ones(1 << 20, job.args[job.result].dtype)
    got = wanted.copy()
    assert job.accepts(job.difference(got, wanted))
    got[-1] = wrong
    assert not job.accepts(job.difference(got, wanted))
