"""Grid barriers, which on OpenCL are the ends of launches. Plain Python gives the expected values."""

import math
import os
import re

import numpy as np
import pytest

from language.grid_programs import program

LAUNCHES = [(3, 7), ((2, 1, 2), (3, 2, 2)), ((1, 3), (17, 2)), (5, 1)]


@pytest.fixture
def races(krn, oclgrind, monkeypatch):
    """Makes Oclgrind the device, and fails the test if its last run reported anything."""
    monkeypatch.setenv("OCLGRIND_DATA_RACES", "1")
    monkeypatch.setenv("OCLGRIND_UNIFORM_WRITES", "1")
    monkeypatch.setenv("OCLGRIND_LOG", "oclgrind.log")
    yield oclgrind
    assert (krn.folder / "oclgrind.log").read_text() == ""


def check_program(krn, device, seed, *flags):
    grid, block = LAUNCHES[seed // 2 % len(LAUNCHES)]
    threads = np.prod(grid) * np.prod(block)
    arrays = {"out": np.zeros((threads, 3), int), "board": np.zeros(threads, int), "total": np.zeros(1, int)}
    krn.agrees(device, program(seed), grid, block, 4 * np.prod(block), flags=flags, **arrays, n=3)


def seeds(usual):
    count = int(os.environ.get("KRN_GRID_PROGRAMS", "10"))
    return [seed if seed in usual else pytest.param(seed, marks=pytest.mark.long) for seed in range(count)]


FLAGS = ["--remap=always", "--checked", "--remap=never", "-O0", "--remap=never"]


@pytest.mark.drivers
@pytest.mark.parametrize("seed", seeds({1, 3}))
def test_generated_programs(krn, device, seed):
    check_program(krn, device, seed, FLAGS[seed % len(FLAGS)])


@pytest.mark.parametrize("seed", seeds({5, 6, 8}))
def test_generated_programs_have_no_races(krn, races, seed):
    check_program(krn, races, seed, FLAGS[seed % len(FLAGS)])


def test_a_folded_block(krn, races, monkeypatch):
    monkeypatch.setenv("OCLGRIND_MAX_WGSIZE", "8")
    check_program(krn, races, 4)


KINDS = """
    PAIR = np.dtype([("small", np.uint8), ("real", np.float64)], align=True)

    @cuda.jit(device=True)
    def descend(group, board, i, depth):
        if depth == 0:
            return 0
        board[i] += depth
        group.sync()
        seen = board[-1 - i]
        group.sync()
        return descend(group, board, i, depth - 1) * 2 + seen

    @cuda.jit
    def k(reals, halves, out, board, far):
        i, t, group = cuda.grid(1), cuda.threadIdx.x, cuda.cg.this_grid()
        real, half, byte, both = reals[i], halves[i], np.int8(out[i, 0]), complex(reals[i], 1.0)
        row = out[i] if i % 2 else out[i, ::-1]
        counts = cuda.shared.array(3, numba.uint8)
        pairs = cuda.local.array(1, PAIR)
        pairs[0]["small"], pairs[0]["real"] = i, i / 4
        if t < 3:
            counts[t] = 0
        group.sync()
        cuda.atomic.add(counts, t % 3, 1)
        reals[-1 - i], halves[-1 - i] = real, half
        for huge in range(far, 2**63 - 1, 2**61):
            group.sync()
            row[1] += huge >> 60
        row[2] = byte + int(both.imag) + int(counts[i % 3]) + int(pairs[0]["real"] * 4) + int(pairs[0]["small"])
        row[3] = descend(group, board, i, 3)
"""


def check_kinds(krn, device):
    reals = np.array([0.0, -0.0, math.nan, math.inf, -math.inf, 5e-324, 1 / 3, -7, 6e4, 0.1])
    out = np.arange(-25, 25).reshape(10, 5)
    arrays = {"reals": reals, "halves": reals.astype(np.float16), "out": out, "board": np.arange(10)}
    got = krn.agrees(device, KINDS, 2, 5, **arrays, far=2**62)
    assert got["reals"].tobytes() == reals[::-1].tobytes()


def test_every_kind_of_value_outlasts_a_barrier(krn, device):
    check_kinds(krn, device)


def test_every_kind_of_value_has_a_place_of_its_own(krn, races):
    check_kinds(krn, races)


def test_a_solver_with_thousands_of_barriers(krn, device):
    file = krn.write("k.krn", """
        @kernel
        def k(a, changes, sweeps):
            i = grid(1)
            sweep = 0
            while changes[sweep % 3]:
                new = max(a[i], a[i - 1] - 1)
                if i == 0:
                    changes[(sweep + 2) % 3] = 0
                count = block.sum(int(new != a[i]))
                if local_id(0) == 0:
                    atomic.add(changes, (sweep + 1) % 3, count)
                grid_barrier()
                a[i] = new
                sweep += 1
                grid_barrier()
            sweeps[i] = sweep
    """)  # fmt: skip
    a = np.zeros(1100, int)
    a[0] = 1000
    launch = ["--grid=11", "--block=100", f"--device={device}"]
    got = krn.launch(file, *launch, a=a, changes=np.array([1, 0, 0]), sweeps=a * 0)
    assert got["a"].tolist() == [*range(1000, 0, -1)] + [0] * 100
    assert set(got["sweeps"]) == {1000}


def only_on_opencl(device, reason):
    if device.startswith("cuda"):
        pytest.skip(reason)


def test_a_large_grid_whose_last_thread_outlasts_the_rest(krn, device):
    only_on_opencl(device, "CUDA holds fewer blocks, and waits for the first thread of each")
    file = krn.write("k.krn", """
        @kernel
        def k(a, n):
            i = grid(1)
            a[i] = i
            for _ in range(n if i == a.size - 1 else 1):
                grid_barrier()
                x = a[-1 - i]
                grid_barrier()
                a[i] += x
    """)  # fmt: skip
    size = 300 * 1024
    got = krn.launch(file, "--grid=300", "--block=1024", f"--device={device}", a=np.zeros(size, int), n=12)["a"]
    assert (got[:-1] == size - 1).all()
    assert got[-1] == 12 * (size - 1)


def test_blocks_wait_at_different_barriers_beside_a_fold(krn, device):
    only_on_opencl(device, "on CUDA a fold that some threads miss makes every block wait at both barriers")
    file = krn.write("k.krn", """
        @kernel
        def k(a, split):
            i = grid(1)
            if i < split:
                grid_barrier()
                if i % 2:
                    a[i] = block.sum(a[i + 4])
                return
            a[i] = i
            grid_barrier()
    """)  # fmt: skip
    words = [file, "--grid=2", "--block=4", f"--device={device}"]
    assert krn.launch(*words, a=np.zeros(8, int), split=4)["a"].tolist() == [0, 12, 0, 12, 4, 5, 6, 7]
    [(line, message, _)] = krn.errors("run", *words, "a=zeros:8:int64", "split=2")
    assert (line, "have waited at another grid barrier" in message) == (10, True)


def test_output_keeps_its_order_and_a_fault_ends_the_launch(krn, device):
    only_on_opencl(device, "CUDA would wait for ever for the thread that failed")
    file = krn.write("k.krn", """
        @kernel
        def k(done):
            i, turn = grid(1), 0
            while not done[0]:
                if turn < 3 and i == 5 - 2 * turn:
                    print("turn", turn, "of", i)
                grid_barrier()
                turn += 1
                if i == 4 and turn == 9:
                    assert done[0] < 0, "it is not negative"
                    done[0] = 1
                grid_barrier()
    """)  # fmt: skip
    done = krn("run", file, "--grid=3", "--block=2", f"--device={device}", "done=zeros:1:int32", status=1)
    assert done.stdout == "turn 0 of 5\nturn 1 of 3\nturn 2 of 1\n"
    assert re.search(r"k.krn:10:.*it is not negative, in thread \(4, 0, 0\)", done.stderr)


COUNTED = """
    @kernel
    def k(a):
        own = private(100, float64)
        for turn in range(3):
            own[turn] = a[0]
            grid_barrier()
        a[grid(1)] = own[grid(1) % 3]
"""


@pytest.mark.long
def test_local_arrays_that_are_kept_need_no_room_on_a_stack(krn, device):
    file = krn.write("k.krn", COUNTED.replace("100", "1000").replace("= a[0]", "= grid(1) + turn"))
    got = krn.launch(file, "--grid=2", "--block=1024", f"--device={device}", a=np.zeros(2048))["a"]
    assert got.tolist() == [i + i % 3 for i in range(2048)]


def test_a_grid_whose_state_has_no_room_is_refused(krn, oclgrind):
    words = ["run", krn.write("k.krn", COUNTED), "a=zeros:1:float64", "--grid=60000,60000", "--block=1024"]
    done = krn(*words, f"--device={oclgrind}", status=1)
    assert re.search(r"k.krn:2:.*'k' synchronises the whole grid, so it needs \d+ bytes", done.stderr)
    assert "launch fewer blocks" in done.stderr


def test_the_banner_says_how_to_launch(krn):
    counted = krn("emit", krn.write("k.krn", COUNTED), "a=float64[:]", "--target=opencl").stdout
    assert "give state 16 + B * (812 * up(N) + 0 + up(S)) bytes, and zero the first 16 + 4 * B * N" in counted
    assert "launch 4 times" in counted
    open_ended = krn.write("k.krn", COUNTED.replace("range(3)", "range(a.size)"))
    assert (
        "until the B * N ints from byte 16 are all -1"
        in krn("emit", open_ended, "a=float64[:]", "--target=opencl").stdout
    )
    assert "state" not in krn("emit", open_ended, "a=float64[:]", "--target=cuda").stdout
