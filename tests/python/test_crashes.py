"""The last words of a process that a kernel on the CPU device has killed."""

import signal
import subprocess
import sys

import pytest

from harness import SANITIZED, TIMEOUT_SECONDS, device_ids, is_cpu

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitizer takes the signals")

# Its threads store 128 MiB apart, over 4 GiB.
KERNEL = """
import numpy as np
from krn import cuda

@cuda.jit
def scatter(a, step):
    a[cuda.grid(1) * step] = 1

def test_it(step=(1 << 24) + 1):
    scatter[1, 32](np.zeros(100), step)
"""


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    if not any(map(is_cpu, device_ids())):
        pytest.skip("there is no CPU device")
    monkeypatch.setenv("KRN_DEVICE", "cpu")


def crash(folder, ending, *flags):
    (folder / "program.py").write_text(KERNEL + ending)
    command = [sys.executable, *flags, "program.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)


def test_under_pytest_both_handlers_are_heard(tmp_path):
    done = crash(tmp_path, "", "-m", "pytest", "-p", "no:cacheprovider")
    assert done.returncode == -signal.SIGSEGV
    for words in ("kernel", "'scatter'", "KRN_CHECKED=1", "Fatal Python error: Segmentation fault"):
        assert words in done.stderr


def test_a_later_abort_only_casts_suspicion(tmp_path):
    ending = "import ctypes\ntest_it(3)\nlibc = ctypes.CDLL(None)\nlibc.malloc.restype = ctypes.c_void_p\n"
    done = crash(tmp_path, ending + "block = ctypes.c_void_p(libc.malloc(8))\nlibc.free(block)\nlibc.free(block)\n")
    assert done.returncode == -signal.SIGABRT
    *_, suspicion, hint = done.stderr.splitlines()
    assert "may come from a kernel" in suspicion
    assert suspicion.endswith("'scatter'")
    assert "KRN_CHECKED=1" in hint


def test_no_kernel_is_blamed_before_one_has_run(tmp_path):
    done = crash(tmp_path, "import os\ncuda.synchronize()\nos.abort()\n", "-X", "faulthandler")
    assert done.returncode == -signal.SIGABRT
    assert done.stderr.startswith("Fatal Python error: Aborted")
    assert "krn:" not in done.stderr


def test_a_drivers_thread_may_run_out_of_stack(tmp_path):
    # It goes down page by page, since one leap could land in other memory.
    (tmp_path / "deep.cl").write_text(
        "__kernel void deep(__global int *a) { volatile int own[1 << 26];"
        " for (int i = (1 << 26) - 1; i >= a[0]; i -= 512) own[i] = 1; a[1] = own[a[2]]; }"
    )
    done = crash(tmp_path, "import krn\nkrn.load('deep.cl').deep[1, 1](np.zeros(3, np.int32))\n")
    assert done.returncode == -signal.SIGSEGV
    assert "'deep'" in done.stderr


def test_the_command(krn):
    file = krn.write("k.py", KERNEL)
    done = krn("run", file, "a=zeros:100", f"step={(1 << 24) + 1}", "--grid=1", "--block=32", status=-signal.SIGSEGV)
    assert "the kernel 'scatter'" in done.stderr
    assert "KRN_CHECKED=1" in done.stderr
