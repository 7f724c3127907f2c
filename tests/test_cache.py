"""The disk cache. A machine with no GPU tries CUDA's side against the mock driver, which runs no kernel."""

import os
import resource
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BUILD, ROOT, device_ids

RESULT = "y = [1. 3. 5. 7.]\n"


class Cache:
    def __init__(self, krn, device):
        self.krn, self.device, self.folder = krn, device, krn.folder / "base" / "krn"
        self.environment = {key: value for key, value in os.environ.items() if not key.startswith("KRN_CACHE")}
        self.environment["XDG_CACHE_HOME"] = str(self.folder.parent)
        if device == "mock":
            (krn.folder / "libcuda.so.1").symlink_to(BUILD / "tests/runtime/libmock_drivers.so")
            self.environment["LD_LIBRARY_PATH"] = f"{krn.folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"
            self.device = "auto"

    def run(self, dtype="float32", limit=None, **variables):
        words = ["a=2", f"x=arange:4:{dtype}", "y=ones:4:float32", f"--device={self.device}"]
        done = self.krn("run", ROOT / "examples/saxpy.krn", *words, env=self.environment | variables, preexec_fn=limit)
        assert self.device == "auto" or done.stdout == RESULT
        return done

    def entries(self):
        """A file that is written again is another inode."""
        return {path: path.stat().st_ino for path in self.folder.glob("*")}

    def largest(self):
        return max(self.entries(), key=lambda path: path.stat().st_size)


@pytest.fixture
def cuda_cache(krn):
    if "NVRTC" in krn("emit", ROOT / "examples/twice.krn", "--target=ptx", status=None).stderr:
        pytest.skip("NVRTC is not installed")
    cache = Cache(krn, "cuda" if "cuda:0" in device_ids() else "mock")
    cache.environment.pop("KRN_DEVICE", None)
    return cache


def test_second_run_uses_the_entry_of_the_first(krn, device):
    cache = Cache(krn, device)
    cache.run()
    first = cache.entries()
    os.utime(cache.largest(), (0, 0))
    cache.run()
    assert cache.entries() == first
    assert cache.largest().stat().st_mtime > 0
    assert stat.S_IMODE(cache.folder.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in first} == {0o600}
    cache.run("int16")
    assert len(cache.entries()) == len(first) + 2  # krn's own output, and the vendor's


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:99] + b"!" + data[100:]]
)
def test_damaged_entry_is_replaced(krn, device, damage):
    cache = Cache(krn, device)
    cache.run()
    entry = cache.largest()
    entry.write_bytes(damaged := damage(entry.read_bytes()))
    cache.run()
    assert entry.read_bytes() != damaged


def test_warm_run_never_opens_nvrtc(cuda_cache):
    assert "libnvrtc" in cuda_cache.run(LD_DEBUG="libs").stderr
    assert "libnvrtc" not in cuda_cache.run(LD_DEBUG="libs").stderr


def test_switched_off_it_neither_writes_nor_reads(cuda_cache):
    cuda_cache.run(KRN_CACHE="0")
    assert not cuda_cache.folder.parent.exists()
    cuda_cache.run()
    assert "libnvrtc" in cuda_cache.run(KRN_CACHE="0", LD_DEBUG="libs").stderr


def test_oldest_entries_make_room_and_other_files_stay(cuda_cache):
    cuda_cache.run()
    oldest = cuda_cache.largest()
    limit = int(2.8 * oldest.stat().st_size)
    (cuda_cache.folder / "notes.txt").write_text("mine")
    for dtype in ["int8", "int16", "int32"]:
        cuda_cache.run(dtype, KRN_CACHE_BYTES=str(limit))
    assert 0 < sum(path.stat().st_size for path in cuda_cache.folder.glob("*.krn-cache")) <= limit
    assert not oldest.exists()
    assert (cuda_cache.folder / "notes.txt").exists()


def test_folder_that_cannot_be_used_costs_only_a_compilation(cuda_cache):
    cuda_cache.run(KRN_CACHE_DIR="/proc/no/such/folder")
    cuda_cache.run(limit=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)))
    assert not cuda_cache.entries()
    cuda_cache.folder.chmod(0o777)
    cuda_cache.run()
    assert not cuda_cache.entries()


def test_whatever_the_umask_only_the_user_can_reach_it(cuda_cache):
    cuda_cache.run(limit=lambda: os.umask(0))
    modes = {stat.S_IMODE(path.stat().st_mode) for path in [cuda_cache.folder.parent, cuda_cache.folder]}
    assert modes == {0o700}
    assert {stat.S_IMODE(path.stat().st_mode) for path in cuda_cache.entries()} == {0o600}


def give_away(path):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file to another user")
    os.chown(path, 12345, -1)


def let_group_write(path):
    path.chmod(path.stat().st_mode | stat.S_IWGRP)


def replace_by_link(path):
    path.symlink_to(path.rename(path.parent.parent / "moved"))


@pytest.mark.parametrize("expose", [give_away, let_group_write])
def test_folder_that_another_user_can_write_is_neither_read_nor_written(cuda_cache, expose):
    cuda_cache.run()
    entries = cuda_cache.entries()
    expose(cuda_cache.folder)
    assert "libnvrtc" in cuda_cache.run(LD_DEBUG="libs").stderr
    assert cuda_cache.entries() == entries


@pytest.mark.parametrize("expose", [give_away, let_group_write, replace_by_link])
def test_entry_that_another_user_could_have_written_is_replaced(cuda_cache, expose):
    cuda_cache.run()
    entry = cuda_cache.largest()
    expose(entry)
    assert "libnvrtc" in cuda_cache.run(LD_DEBUG="libs").stderr
    assert (entry.lstat().st_uid, entry.lstat().st_mode) == (os.geteuid(), stat.S_IFREG | 0o600)


def test_processes_may_fill_it_together(cuda_cache):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(cuda_cache.run, ["float32"] * 6))
    # The kernel's source, its binary, and where NVRTC is.
    assert [path.suffix for path in cuda_cache.entries()] == [".krn-cache"] * 3
    assert "libnvrtc" not in cuda_cache.run(LD_DEBUG="libs").stderr
