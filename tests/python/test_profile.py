"""KRN_PROFILE and the pool, as a whole Python program sees them."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

from krn import _native, cuda

PROGRAM = """
import os
import numpy as np
from krn import cuda

@cuda.jit
def größer(a):
    a[cuda.grid(1)] += 1

a, stream = cuda.to_device(np.zeros(1 << 20, np.float32)), cuda.stream()
os.chdir("/")
with cuda.capture() as graph:
    größer[4096, 256](a)
for _ in range(3):
    graph.launch(stream)
    größer[4096, 256](a)
print(a.copy_to_host().max())
"""


@pytest.fixture
def run(device, tmp_path):
    def run(profile, more=""):
        (tmp_path / "program.py").write_text(PROGRAM + more, encoding="utf-8")
        environment = os.environ | {
            "KRN_PROFILE": profile,
            "KRN_DEVICE": device,
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        done = subprocess.run(
            [sys.executable, "program.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert (done.returncode, done.stdout) == (0, "6.0\n"), done.stderr
        return done.stderr

    return run


def test_the_table(run):
    table = run("1")
    assert re.search(r"^größer +6 +[\d.]+ .s +[\d.]+ .s +[\d.]+  \w", table, re.MULTILINE), table
    assert re.search(r"^copy to the host +1 ", table, re.MULTILINE)
    assert re.search(r"^compiled or loaded.*\ngrößer +1 ", table, re.MULTILINE)
    assert run("0") == ""


def test_an_operation_is_named_by_its_ufunc(run):
    table = run("1", "(a * 2 - a).sum()\n")
    for name in ("elementwise(multiply float32) ", "elementwise(subtract float32) ", "(add float32) "):
        assert name in table


def test_the_trace(run, tmp_path):
    assert run("trace.json") == ""
    events = json.loads((tmp_path / "trace.json").read_text(encoding="utf-8"))["traceEvents"]
    work = sorted((event for event in events if event["ph"] == "X"), key=lambda event: event["ts"])
    kernels = [event for event in work if event["cat"] == "kernel"]
    assert [(event["name"], event["args"]["bytes"]) for event in kernels] == [("größer", 8 << 20)] * 6
    assert [event["tid"] == kernels[0]["tid"] for event in kernels] == [True, False] * 3
    assert work[-1]["name"] == "copy to the host"
    assert "could not be written" in run("missing/trace.json")


def test_a_freed_array_waits_in_the_pool_until_that_is_trimmed(device):
    def pooled():
        return _native.device_property(cuda.get_current_device()._queue, 18)

    cuda.trim()
    cuda.to_device(np.full(1000, np.nan))
    assert pooled() == 8000
    assert not cuda.device_array(999).copy_to_host().any()
    assert pooled() == 8000
    cuda.trim()
    assert pooled() == 0
