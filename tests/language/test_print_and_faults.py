"""print, assert, raise and --checked."""

import numpy as np
import pytest


def test_print(krn, device):
    file = krn.numba_file(r"""
        LABEL = "100% \"é\""

        @cuda.jit
        def k(a, big):
            i = cuda.grid(1)
            if i == 1:
                print(LABEL, i, a[i], a[i] > 0, -big, np.uint64(big) * np.uint64(4), (i, None))
                print()
                print(f"i={i} and {a[0]}", "x", sep="-", end="!\n")
    """)
    done = krn("run", file, "a=[0.5,-1.25]:float32", f"big={2**61}", "--size=2", f"--device={device}")
    assert done.stdout == f'100% "é" 1 {-1.25:f} False {-(2**61)} {2**63} (1, None)\n\ni=1 and {0.5:f}-x!\n'


def test_a_threads_index_prints_as_a_tuple(krn, device):
    file = krn.numba_file("""
        @cuda.jit
        def k():
            print(cuda.threadIdx, cuda.blockDim)
    """)
    done = krn("run", file, "--grid=1", "--block=2,1,3", f"--device={device}")
    assert sorted(done.stdout.splitlines()) == [f"{index} (2, 1, 3)" for index in np.ndindex(2, 1, 3)]


FAULTY = """
    TABLE = (1, 2, 3)

    def positive(x):
        if x < 0:
            raise ValueError("negative")
        return x

    @cuda.jit
    def k(grid, at):
        x, y = cuda.grid(2)
        tile = cuda.shared.array(4, np.int64)
        if y == 0: tile[x] = x
        if x == 2 and y == 1:
            assert at[0] < 5, f"{at[0]} is too many"
            grid[positive(at[1]), at[2]] = 1
            row = grid[1]
            row[at[3]] = 7 // at[4] + 7 % at[5]
            cuda.atomic.add(grid, (0, at[6]), TABLE[at[7]])
        cuda.syncthreads()
        grid[y, x] += tile[at[8] + x]
"""
FAULTS = {
    "assert": (0, 9, 18, "AssertionError: 9 is too many"),
    "raise": (1, -1, 9, "ValueError: negative"),
    "store": (2, 4, 19, "index [1, 4] is out of bounds for 'grid', whose shape is (2, 4)"),
    "row": (3, -5, 21, "index [-5] is out of bounds for 'row', whose shape is (4,)"),
    "quotient": (4, 0, 21, "integer division by zero in '7 // at[4]'"),
    "remainder": (5, 0, 21, "integer division by zero in '7 % at[5]'"),
    "atomic": (6, 2**40, 22, f"index [0, {2**40}] is out of bounds for 'grid', whose shape is (2, 4)"),
    "tuple": (7, 3, 22, "index [3] is out of bounds for 'TABLE', whose length is 3"),
    "shared": (8, 1, 24, "index [4] is out of bounds for 'tile', whose shape is (4,)"),
}


def run_faulty(krn, device, place, value, *flags, status=1):
    at = [1] * 8 + [0]
    at[place] = value
    launch = ["--grid=1", "--block=4,2", f"--device={device}"]
    return krn("run", krn.numba_file(FAULTY), "grid=zeros:2x4:int64", f"at={at}", *launch, *flags, status=status)


@pytest.mark.parametrize("name", FAULTS)
def test_checked_names_the_line_the_cause_and_the_thread(krn, device, name):
    place, value, line, message = FAULTS[name]
    done = run_faulty(krn, device, place, value, "--checked")
    first = done.stderr.splitlines()[0]
    assert first.startswith(f"k.py:{line}:")
    assert message in first
    assert ("thread (3, " if name == "shared" else "thread (2, 1") in done.stderr
    assert done.stdout == ""


def test_checked_lets_a_sound_launch_through(krn, device):
    assert run_faulty(krn, device, 3, -4, "--checked", status=0).stdout == "grid = [[0 3 2 3]\n        [7 2 2 3]]\n"


@pytest.mark.parametrize("name", ["assert", "raise"])
def test_assert_and_raise_need_no_flag(krn, device, name):
    place, value, _, message = FAULTS[name]
    assert message in run_faulty(krn, device, place, value).stderr


def test_an_integer_divided_by_zero_is_zero_unless_checked(krn, device):
    assert run_faulty(krn, device, 4, 0, status=0).stdout == "grid = [[0 3 2 3]\n        [0 1 2 3]]\n"
