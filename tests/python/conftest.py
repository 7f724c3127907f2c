"""Tests of the Python package. With the `device` fixture, a test runs with each device selected in turn."""

import subprocess
import sys
import textwrap

import pytest

from harness import TIMEOUT_SECONDS


@pytest.fixture(autouse=True)
def selected(request):
    from krn import cuda

    if "device" not in request.fixturenames:
        yield
        return
    with cuda.gpus[request.getfixturevalue("device")]:
        yield


@pytest.fixture
def python(tmp_path):
    """Runs a program in a new interpreter, and returns the finished process."""

    def run(program, status=0, as_file=True):
        text = "import numpy as np\nimport krn\nfrom krn import cuda\n" + textwrap.dedent(program)
        (tmp_path / "program.py").write_text(text)
        command = [sys.executable, *(["program.py"] if as_file else ["-c", text])]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
        assert done.returncode == status, done.stderr
        return done

    return run
