"""Warp operations on every device, against a model of CUDA's rules. KRN_WARP_PROGRAMS sets how many are generated."""

import copy
import ctypes
import os
import textwrap

import numpy as np
import pytest

from harness import assert_identical, devices, unsanitized
from language import warp_model
from language.warp_programs import WarpProgram

HEAD = """
FULL = 0xFFFFFFFF

@cuda.jit(device=True)
def thread():
    return (cuda.threadIdx.z * cuda.blockDim.y + cuda.threadIdx.y) * cuda.blockDim.x + cuda.threadIdx.x

@cuda.jit(device=True)
def warp_sum(v):
    step = cuda.warpsize // 2
    while step > 0:
        v += cuda.shfl_xor_sync(FULL, v, step)
        step //= 2
    return v

@cuda.jit
def k(out, x):
    t, lane = thread(), cuda.laneid
    i = cuda.blockIdx.x * cuda.blockDim.x * cuda.blockDim.y * cuda.blockDim.z + t
    v = x[i]
"""

EVERY_OPERATION = """
    out[i, 0] = cuda.shfl_sync(FULL, v, v)
    out[i, 1] = cuda.shfl_up_sync(FULL, v, 5) + 3 * cuda.shfl_up_sync(FULL, v, v % 70)
    out[i, 2] = cuda.shfl_down_sync(FULL, v, 31) + 3 * cuda.shfl_down_sync(FULL, v, v % 70)
    out[i, 3] = cuda.shfl_xor_sync(-1, v << 33, v % 70)
    out[i, 4] = cuda.ballot_sync(FULL, v % 3)
    out[i, 5] = 4 * cuda.any_sync(FULL, i == 40) + 2 * cuda.all_sync(FULL, i != 70) + cuda.eq_sync(FULL, i > 100)
    out[i, 6] = cuda.match_any_sync(FULL, v % 3 << 32 | v % 2)
    out[i, 7] = cuda.match_all_sync(FULL, i // 48)[0] + cuda.match_all_sync(FULL, i // 48)[1]
    cuda.nanosleep(10)
    out[i, 8] = cuda.lanemask_lt() + lane
"""

# Each is the block, and the rest of the kernel.
PATTERNS = {
    "every operation": (64, EVERY_OPERATION),
    "every operation, in one warp": (
        (16, 3, 2),
        "if t // 32 == 1:" + EVERY_OPERATION + "cuda.syncthreads()",
    ),
    "a ragged tail": (
        (16, 3),
        """
        if i >= 85 or t == 0:
            return
        out[i, 0] = cuda.match_any_sync(FULL, v % 2) + cuda.all_sync(FULL, v > 0)
        out[i, 1] = cuda.syncthreads_count(v % 2) + cuda.shfl_up_sync(FULL, v, 3 if t > 3 else 0)
        if t < 20:
            out[i, 2] = cuda.ballot_sync(FULL, v >= 0) + cuda.eq_sync(FULL, v >= 0)
        out[i, 3] = v
        """,
    ),
    "reductions": (
        128,
        """
        partial = cuda.shared.array(32, np.int64)
        total = warp_sum(v)
        if lane == 0:
            partial[t // 32] = total
        cuda.syncthreads()
        if t < 32:
            out[i, 0] = warp_sum(partial[t] if t < cuda.blockDim.x // 32 else 0)
        for row in range(i // 32, 13, 8):
            total = 0
            for j in range(lane, 9 * row, 32):
                total += x[j]
            out[i, 1 + row // 8] = warp_sum(total)
        """,
    ),
    "partial masks": (
        (5, 9),
        """
        mask = cuda.ballot_sync(FULL, v % 3 > 0)
        if v % 3 > 0:
            out[i, 0] = cuda.shfl_sync(mask, v, cuda.ffs(mask) - 1)
        out[i, 1] = cuda.ballot_sync(0xFFFF << (lane & 16), v % 2)
        if lane < 16:
            for _ in range(3):
                v += cuda.shfl_sync(0xFFFF, v, 2)
        else:
            v += cuda.match_any_sync(0xFFFF0000, v % 2)
        while cuda.any_sync(FULL, v > 0):
            v //= 16
            out[i, 2] += 1
        if i >= 70:
            return
        out[i, 3] = cuda.ballot_sync(FULL, True)
        """,
    ),
    "lanes that meet from two branches": (
        64,
        """
        tile = cuda.shared.array(64, np.int64)
        if lane % 2:
            tile[t] = v
            cuda.syncwarp()
            out[i, 0] = tile[t - 1]
            out[i, 1] = cuda.shfl_xor_sync(FULL, np.int32(v + 1), 1)
        else:
            mask = cuda.ballot_sync(0x55555555, v % 2)
            tile[t] = mask
            cuda.syncwarp()
            out[i, 0] = tile[t + 1]
            out[i, 1] = cuda.shfl_xor_sync(FULL, np.int32(-v), 3)
        """,
    ),
    "barriers": (
        96,
        """
        tile = cuda.shared.array(96, np.int64)
        if t >= 80:
            return
        for turn in range(2):
            if t // 32 == turn:
                v = warp_sum(v)
            tile[t] = v
            v += cuda.syncthreads_count(v % 2)
            v += tile[79 - t]
            cuda.syncthreads()
        out[i, 0] = v
        """,
    ),
    "folds and atomics": (
        64,
        """
        if v % 3:
            out[i, 0] = block.sum(v)
        cuda.syncthreads()
        if t >= 32:
            v = warp_sum(v)
        out[i, 1] = block.sum(v)
        for column in range(2, 5):
            if (v + lane) % column:
                active = cuda.activemask()
                if active & cuda.lanemask_lt() == 0:
                    cuda.atomic.add(out, (0, column), cuda.popc(active))
                peers = cuda.match_any_sync(active, lane % 3)
                if lane == cuda.ffs(peers) - 1:
                    cuda.atomic.add(out, (1 + lane % 3, column), cuda.popc(peers))
        """,
    ),
}


def kernel(body):
    return HEAD + textwrap.indent(textwrap.dedent(body).lstrip("\n"), "    ")


def write(krn, source):
    return krn.numba_file("from krn import block" + source)


def launch(krn, device, source, block, *flags, **arguments):
    sides = ",".join(map(str, np.atleast_1d(block)))
    return krn.launch(
        write(krn, source), "k", "--grid=2", f"--block={sides}", f"--device={device}", *flags, **arguments
    )


def sample(block):
    threads = 2 * int(np.prod(block))
    return {"out": np.zeros((threads, 9), np.int64), "x": np.random.default_rng(0).integers(0, 5000, threads)}


def check(krn, device, source, block, *flags):
    arguments = sample(block)
    wanted = copy.deepcopy(arguments)
    warp_model.run(source, 2, block, **wanted)
    np.testing.assert_array_equal(launch(krn, device, source, block, *flags, **arguments)["out"], wanted["out"])


@pytest.fixture
def watched(krn, oclgrind, monkeypatch):
    """Oclgrind, which must find no race, and no barrier that threads disagree on."""
    monkeypatch.setenv("OCLGRIND_DATA_RACES", "1")
    monkeypatch.setenv("OCLGRIND_LOG", "oclgrind.log")
    yield oclgrind
    assert (krn.folder / "oclgrind.log").read_text() == ""


# One for each form. Oclgrind compiles far sooner than PoCL, so it runs all the patterns by default.
USUAL = ["every operation", "a ragged tail", "reductions"]


@pytest.mark.drivers
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name in USUAL else pytest.mark.long) for name in PATTERNS]
)
def test_patterns(krn, device, name):
    check(krn, device, kernel(PATTERNS[name][1]), PATTERNS[name][0])


@pytest.mark.parametrize(("name", "flag"), list(zip(PATTERNS, ["-O0", "--remap=always", "--checked"] * 3)))
def test_patterns_have_no_race(krn, watched, name, flag):
    check(krn, watched, kernel(PATTERNS[name][1]), PATTERNS[name][0], flag)


SEEDS = range(*map(int, os.environ.get("KRN_WARP_PROGRAMS", "4").split(":")))


# Intel's runtime makes an endless loop of seed 34, unless it is kept from making vectors of threads.
@pytest.mark.long
@pytest.mark.drivers
@pytest.mark.parametrize("seed", sorted({*SEEDS, 34}))
def test_generated_programs(krn, device, seed):
    program = WarpProgram(seed)
    check(krn, device, program.source(), program.block)


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_programs_have_no_race(krn, watched, seed):
    program = WarpProgram(-1 - seed)
    check(krn, watched, program.source(), program.block, ["--remap=always", "-O0", "--checked"][seed % 3])


@pytest.mark.drivers
@pytest.mark.parametrize("guard", ["True", pytest.param("t != 64", marks=pytest.mark.long)])
def test_a_shuffle_keeps_every_type(krn, device, guard):
    types = ["bool", "int8", "uint8", "int16", "uint32", "uint64", "float16", "float32", "float64"]
    special = [np.nan, np.inf, -np.inf, -0.0, 0.0, 6e-8, 1 / 3, -2.5]
    bits = np.random.default_rng(0).integers(0, 2**64, 64, np.uint64)
    arrays = {f"{name}_": (np.resize(special, 64) if "float" in name else bits).astype(name) for name in types}
    arrays["bool_"] = bits % 2 == 0
    lines = "".join(f"        {name}[t] = cuda.shfl_xor_sync(-1, {name}[t], 21)\n" for name in arrays)
    source = f"@cuda.jit\ndef k({', '.join(arrays)}, same):\n    t = cuda.grid(1)\n    if {guard}:\n{lines}"
    source += "        same[t] = cuda.match_any_sync(-1, float32_[t])\n"
    got = launch(krn, device, "\n" + source, 32, **arrays, same=np.zeros(64, np.uint32))
    for name, array in arrays.items():
        np.testing.assert_array_equal(got[name], array[np.arange(64) ^ 21])
        np.testing.assert_array_equal(got[name] == 0, array[np.arange(64) ^ 21] == 0)
    assert_identical(got["float64_"], arrays["float64_"][np.arange(64) ^ 21])
    assert got["same"].tolist() == [0x01010101 << t % 8 for t in range(64)]


@pytest.mark.drivers
def test_lanes_come_together_again(krn, device):
    """CUDA does not promise this of activemask, but its GPUs do it, and programs count on it."""
    source = """
        @cuda.jit
        def k(out):
            i = cuda.grid(1)
            for turn in range(3):
                if i % 3 == turn:
                    out[i, 0] = cuda.activemask()
            out[i, 1] = cuda.activemask()
    """
    words = [krn.numba_file(source), "--size=50", "--block=64", f"--device={device}"]
    out = krn.launch(*words, out=np.zeros((50, 2), np.int64))["out"]
    for i in range(50):
        warp = range(i // 32 * 32, min(i // 32 * 32 + 32, 50))
        together = [other % 32 for other in warp if other % 3 == i % 3]
        assert out[i].tolist() == [warp_model.as_set(together) % 2**32, 2 ** len(warp) - 1]


@pytest.mark.drivers
def test_a_warp_may_spin_until_a_later_one_has_shuffled(krn, device):
    body = """
        if t == 0:
            while cuda.atomic.add(out, (i, 0), 0) == 0:
                cuda.nanosleep(20)
        total = warp_sum(v)
        if t == 32:
            cuda.atomic.add(out, (i - 32, 0), total)
    """
    arguments = sample(64)
    out = launch(krn, device, kernel(body), 64, **arguments)["out"]
    assert out[::64, 0].tolist() == arguments["x"].reshape(4, 32).sum(1)[1::2].tolist()


@pytest.mark.long
@pytest.mark.drivers
def test_beside_grid_sync(krn, device):
    body = """
        for turn in range(2):
            out[i, turn] = warp_sum(v)
            cuda.cg.this_grid().sync()
            v = out[-1 - i, turn] + lane
    """
    arguments = sample(64)
    out = launch(krn, device, kernel(body), 64, **arguments)["out"]
    sums = arguments["x"].reshape(4, 32).sum(1)
    assert out[:, :2].T.tolist() == [sums.repeat(32).tolist(), (32 * sums[::-1] + sum(range(32))).repeat(32).tolist()]


def test_a_wait_that_cannot_end_fails_once_with_its_line(krn, oclgrind):
    source = """
        @cuda.jit
        def k(out):
            t = cuda.threadIdx.x
            out[t] = cuda.ballot_sync(-1, t % 2)
            if t < 16:
                out[t] = cuda.shfl_down_sync(-1, t, 1)
                out[t] += cuda.shfl_down_sync(-1, t, 2)
            cuda.syncthreads()
    """
    words = [krn.numba_file(source), "out=zeros:64:int64", "--grid=1", "--block=64", f"--device={oclgrind}"]
    [(line, message, _)] = krn.errors("run", *words)
    assert line == 10
    assert "would never end" in message


@pytest.mark.parametrize("head", ["if True:", "if t != 5:", "for _ in range(t % 32, 32, 32):"])
def test_a_missing_lane_gives_zero_where_warps_are_emulated(krn, watched, head):
    body = f"""
        {head}
            out[i, 0] = cuda.shfl_down_sync(FULL, v, 4)
            out[i, 1] = cuda.shfl_sync(0xFF, v, 3)
    """
    arguments = sample(40)
    out, x = launch(krn, watched, kernel(body), 40, **arguments)["out"], arguments["x"]
    assert out[32:40, 0].tolist() == [*x[36:40], 0, 0, 0, 0]
    assert out[6:40, 1].tolist() == [x[3]] * 26 + [x[35]] * 8


def test_too_little_shared_memory_is_refused_once(krn):
    body = """
        tile = cuda.shared.array(6000, np.int64)
        tile[t] = cuda.shfl_up_sync(FULL, v, 1)
        out[i, 0] = cuda.shfl_up_sync(FULL, tile[v], 1)
    """
    words = [write(krn, kernel(body)), "k", "out=int64[:,:]", "x=int64[:]", "--target=opencl"]
    [(line, message, _)] = krn.errors("emit", *words)
    assert line == 26
    assert "warp operations need 8192 bytes of shared memory" in message


@pytest.mark.parametrize("name", ["every operation", "reductions"])
def test_code_for_no_device_is_portable(krn, name):
    words = [write(krn, kernel(PATTERNS[name][1])), "k", "out=int64[:,:]", "x=int64[:]"]
    assert krn("check", *words).stdout.endswith("k: ok\n")
    text = krn("emit", *words, "--target=opencl").stdout
    assert "asm" not in text
    assert "sub_group" not in text


@unsanitized
@pytest.mark.long
def test_a_built_kernel_serves_any_block_that_it_has_room_for(krn, device, monkeypatch):
    monkeypatch.setenv("KRN_DEVICE", device)
    text = """
        @kernel(size=lambda x: x.size, block=lambda x: x.size)
        def k(x):
            if x[grid(1)]:
                x[grid(1)] = popc(warp.ballot(True))
    """
    krn("build", krn.write("k.krn", text), "x=int64[::1]", "-O0", "-o", "libbuilt.so")
    library = ctypes.CDLL(str(krn.folder / "libbuilt.so"))
    library.built_k.argtypes, library.built_error.restype = [ctypes.c_void_p, ctypes.c_int64], ctypes.c_char_p
    x = np.arange(2048) % 2
    assert library.built_k(x.ctypes.data, 70) == 0
    assert x[:70].tolist() == [0, 16] * 32 + [0, 3] * 3
    assert library.built_k(x.ctypes.data, 2048) != 0
    if devices()[device]["block_threads"] >= 2048:
        assert b"built for blocks of at most 1024 threads" in library.built_error()


@pytest.mark.long
@pytest.mark.parametrize("name", ["partial masks", "a ragged tail"])
def test_a_block_that_is_folded(krn, device, monkeypatch, name):
    monkeypatch.setenv("POCL_MAX_WORK_GROUP_SIZE", "20")
    if devices.__wrapped__()[device]["block_threads"] != 20:
        pytest.skip("only PoCL's largest block can be set")
    check(krn, device, kernel(PATTERNS[name][1]), PATTERNS[name][0])
