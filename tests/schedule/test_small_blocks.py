"""Blocks that are larger than the device's, as CUDA's 1024 are on AMD. PoCL can be told to have such a limit."""

import subprocess
import sys

import numpy as np
import pytest

from harness import COMMAND, ROOT, devices
from language.conftest import Language
from language.programs import Program

TILES = """
    @cuda.jit
    def k(out, a):
        x, y, z = cuda.threadIdx.x, cuda.threadIdx.y, cuda.threadIdx.z
        size = cuda.blockDim.x * cuda.blockDim.y * cuda.blockDim.z
        t = (z * cuda.blockDim.y + y) * cuda.blockDim.x + x
        i = cuda.blockIdx.x * size + t
        tile, own = cuda.shared.array(1024, np.int64), cuda.local.array(2, np.int64)
        own[0], own[1] = a[i], cuda.gridsize(1)
        for turn in range(3):
            tile[t] = own[turn % 2] + turn
            cuda.syncthreads()
            own[turn % 2] += tile[size - 1 - t]
            cuda.syncthreads()
        odd = cuda.syncthreads_count(a[i] % 2)
        if t % 7 == 3:
            return
        out[i] = own[0], own[1], odd, cuda.grid(3)[0] + 1000 * cuda.grid(3)[1] + 10**6 * cuda.grid(3)[2]
"""
NO_BARRIER = """
    @cuda.jit
    def k(out, a):
        x, y, z = cuda.threadIdx.x, cuda.threadIdx.y, cuda.threadIdx.z
        i = ((cuda.blockIdx.x * cuda.blockDim.z + z) * cuda.blockDim.y + y) * cuda.blockDim.x + x
        if a[i] % 5 == 0:
            return
        out[i] = a[i], cuda.gridDim.x, cuda.gridsize(1), cuda.grid(1)
"""


@pytest.fixture
def krn(tmp_path):
    return Language(tmp_path)


@pytest.fixture
def limit(device, monkeypatch):
    """Sets the device's largest block."""

    def set_limit(threads):
        monkeypatch.setenv("POCL_MAX_WORK_GROUP_SIZE", str(threads))
        if devices.__wrapped__()[device]["block_threads"] != threads:
            pytest.skip("only PoCL's largest block can be set")

    return set_limit


@pytest.mark.parametrize(
    "flags",
    [[], pytest.param(["-O0"], marks=pytest.mark.long), pytest.param(["--remap=always"], marks=pytest.mark.long)],
    ids=["default", "-O0", "always"],
)
@pytest.mark.parametrize("block", [(512, 1, 1), (32, 32, 1), (17, 5, 7)], ids=str)
@pytest.mark.parametrize("source", [TILES, NO_BARRIER], ids=["tiles", "no barrier"])
def test_a_large_block_gives_pythons_result(krn, device, limit, source, block, flags):
    limit(256)
    a = np.random.default_rng(0).integers(0, 1000, 2 * np.prod(block))
    krn.agrees(device, source, 2, block, flags=flags, out=np.zeros((a.size, 4), np.int64), a=a)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("barriers", "threads"), [(None, 3), ("uniform", 4), ("divergent", 4), ("uniform", 3)])
def test_tangled_control_flow(krn, device, limit, barriers, threads, seed):
    limit(threads)
    krn.agrees(device, Program(seed, barriers).source(), 2, 8, out=np.arange(192).reshape(16, 12) % 7, n=3)


def test_a_block_beyond_cudas_is_still_refused(krn, device, limit):
    limit(256)
    words = "run", krn.numba_file(NO_BARRIER), "out=zeros:2050x4:int64", "a=zeros:2050:int64", f"--device={device}"
    assert "1025 threads in a block" in krn(*words, "--grid=2", "--block=1025", status=1).stderr


def test_the_conformance_cases(device, limit):
    limit(256)
    command = [sys.executable, ROOT / "tests/conformance/run", f"--krn={COMMAND}", f"--device={device}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
