"""The command runs out of memory at each allocation, and is killed at each write. The drivers are the mocks."""

import json
import os
import re
import shutil
import signal

import numpy as np
import pytest
from PIL import Image

from harness import BUILD, SANITIZED

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitizer must have malloc to itself")

SAVE = ["run", "k.krn", "copy", "source=in.npy", "target=in.npy", "--save=source=out/a.npy"]
PICTURE = ["run", "k.krn", "ignore", "a=in.png", "--size=1", "--save=a=out/a.npy", "--save=a=out/b.png"]
# minizip does not check one allocation of its writer, so this only reads an archive.
ARCHIVE = ["run", "k.krn", "copy", "source=in.npz", "target=in.jpg", "--save=target=out/a.npy"]
PRINT = ["run", "k.krn", "increment", "a=[0.5,1e9]", "--device=opencl"]
BUILD_C = ["build", "k.krn", "increment", "a=int32[::1]", "-O0", "-o", "out/c.c"]
OLD = dict.fromkeys(["a.npy", "b.png", "c.c", "c.h"], b"from an earlier run")


class Scene:
    """Runs the command on the same files each time."""

    def __init__(self, krn):
        self.krn, self.out, self.cache = krn, krn.folder / "out", krn.folder / "cache"
        for name in ("libcuda.so.1", "libnvrtc.so.13", "libOpenCL.so.1"):
            (krn.folder / name).symlink_to(BUILD / "tests/runtime/libmock_drivers.so")
        self.environment = os.environ | {
            "LD_LIBRARY_PATH": str(krn.folder),
            "LD_PRELOAD": str(BUILD / "tests/cli/libmishap.so"),
            "KRN_DEVICE": "cuda",
            "KRN_CACHE": "0",
            "KRN_CACHE_DIR": str(self.cache),
        }
        np.save(krn.folder / "in.npy", np.ones(3, [(f"field_{'x' * 900}_{index}", "i2") for index in range(10)]))
        Image.fromarray(np.arange(64, dtype=np.uint8).reshape(8, 8)).save(krn.folder / "in.png")
        Image.open(krn.folder / "in.png").save(krn.folder / "in.jpg")
        np.savez_compressed(krn.folder / "in.npz", source=np.eye(8, dtype=np.uint8), other=[1])
        cell = {
            "cell_type": "code",
            "source": ["#" * 9000, "\nfrom numba import cuda\n@cuda.jit\n", "def k(a):\n", "    a[0] = missing\n"],
        }
        krn.write("k.ipynb", json.dumps({"cells": [cell]}))

    def run(self, words, **variables):
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()
        for name, data in OLD.items():
            (self.out / name).write_bytes(data)
        return self.krn(*words, status=None, env=self.environment | variables)

    def rehearse(self, words, **variables):
        """The undisturbed run, and how many allocations and writes it makes."""
        done = self.run(words, **variables)
        allocations, writes = re.search(r"mishap: (\d+) allocations, (\d+) writes", done.stderr).groups()
        return done, int(allocations), int(writes)


def files_in(folder, pattern="*"):
    return {path.name: path.read_bytes() for path in folder.glob(pattern)}


@pytest.fixture
def scene(krn):
    return Scene(krn)


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (SAVE, 0),
        (PICTURE, 0),
        pytest.param(ARCHIVE, 0, marks=pytest.mark.long),
        (PRINT, 0),
        (BUILD_C, 0),
        (["devices", "--json"], 0),
        (["check", "k.ipynb", "--json"], 1),
    ],
    ids=["npy", "png", "npz", "print", "build", "devices", "notebook"],
)
def test_each_allocation_gives_an_error_or_the_whole_result(scene, words, status):
    right, allocations, _ = scene.rehearse(words)
    files = files_in(scene.out)
    assert right.returncode == status, right.stderr
    refusals = 0
    for failing in range(1, allocations + 1):
        done = scene.run(words, MISHAP_ALLOCATION=str(failing))
        if (done.returncode, done.stdout, files_in(scene.out)) == (status, right.stdout, files):
            continue
        refusals += 1
        said = done.stdout + done.stderr
        assert done.returncode == 1, f"allocation {failing}: {said}"
        assert "memory" in said, f"allocation {failing}: {said}"
        assert files_in(scene.out) == OLD, f"allocation {failing}"
    assert refusals > allocations / 4
    print(f"{allocations} allocations")


@pytest.mark.parametrize("words", [PICTURE, BUILD_C], ids=["run", "build"])
def test_a_kill_leaves_each_output_old_or_whole(scene, words):
    _, _, writes = scene.rehearse(words)
    new = files_in(scene.out)
    partial = 0
    for fatal in range(1, writes + 1):
        assert scene.run(words, MISHAP_WRITE=str(fatal)).returncode == -signal.SIGKILL
        files = files_in(scene.out)
        assert [name for name in OLD if files[name] not in (OLD[name], new[name])] == []
        assert all(name.startswith(".") for name in files.keys() - OLD.keys())
        partial += any(data and data not in (*OLD.values(), *new.values()) for data in files.values())
    assert partial >= 2
    print(f"{writes} kills")


@pytest.mark.parametrize("device_name", ["cuda", "opencl:0", "opencl:1"])
def test_a_kill_leaves_each_cache_entry_absent_or_whole(scene, device_name):
    words = [*PRINT, f"--device={device_name}"]
    right, _, writes = scene.rehearse(words, KRN_CACHE="1")
    whole = files_in(scene.cache)
    partial = 0
    for fatal in range(1, writes + 1):
        shutil.rmtree(scene.cache, ignore_errors=True)
        assert scene.run(words, KRN_CACHE="1", MISHAP_WRITE=str(fatal)).returncode == -signal.SIGKILL
        assert files_in(scene.cache, "*.krn-cache").items() <= whole.items()
        partial += any(data not in whole.values() for data in files_in(scene.cache).values())
        assert scene.run(words, KRN_CACHE="1").stdout == right.stdout
        assert files_in(scene.cache, "*.krn-cache") == whole
    assert partial >= 2
    print(f"{writes} kills")
