"""The benchmark itself, on tiny inputs: that it measures and checks, not how fast anything is."""

import json
import os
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
def test_cpu_field_checks_and_times_each_form():
    flags = [f"--build={BUILD}", "--small", "--only=product,keep_above,saxpy", "--rounds=1"]
    done = subprocess.run([sys.executable, ROOT / "bench/cpu_field.py", *flags], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [line.split()[1] for line in done.stdout.splitlines()[2:5]] == ["product", "keep_above", "saxpy"]


@unsanitized
@pytest.mark.long
def test_small_values_agree_with_their_scalar_spellings():
    command = [sys.executable, ROOT / "bench/values.py", "--small", "--batches=1"]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(BUILD / "python")}
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(done.stdout.splitlines()) == 2 + 5


def survey(*flags):
    done = subprocess.run([sys.executable, ROOT / "bench/survey.py", *flags], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@unsanitized
def test_survey_checks_and_times_each_way(tmp_path):
    saved = tmp_path / "survey.json"
    printed = survey("--device=cpu", "--small", "--only=row_cumsum", "--ways=never,guess", f"--json={saved}")
    ways = json.loads(saved.read_text())["kernels"]["row_cumsum"]["ways"]
    assert list(ways) == ["never", "guess"]
    assert all(way["microseconds"] > 0 for way in ways.values())
    assert ways["guess"]["against_never"] == {"elements": 0, "error": 0}
    assert survey("--report", saved) == printed
    assert "| row_cumsum |" in survey("--report", saved, "--markdown")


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
