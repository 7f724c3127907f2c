"""Kernels with a grid barrier in a loop, in each way that they can be launched."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import unsanitized
from krn import cuda

SIZE = 96


@cuda.jit("void(int64[::1], int64)")
def turn(a, steps):
    i, group = cuda.grid(1), cuda.cg.this_grid()
    for _ in range(steps):
        x = a[i - 1]
        group.sync()
        a[i] = x + 1
        group.sync()


def turned(steps, first=0):
    return np.roll(np.arange(first, first + SIZE), steps) + steps


def test_threads_launch_on_their_own_streams(device):
    def work(number):
        with cuda.gpus[device]:
            stream = cuda.stream()
            a = cuda.to_device(np.arange(number, number + SIZE), stream)
            for _ in range(3):
                turn[3, 32, stream](a, 20 + number)
            return a.copy_to_host()

    with ThreadPoolExecutor(4) as pool:
        for number, got in enumerate(pool.map(work, range(4))):
            np.testing.assert_array_equal(got, turned(3 * (20 + number), number))


def test_a_graph_repeats_it_with_other_numbers(device):
    a, stream = cuda.to_device(np.arange(SIZE)), cuda.stream()
    with cuda.capture() as graph:
        turn[3, 32](a, 5)
    graph.launch()
    for steps in (0, 70):
        graph.set(steps=steps)
        graph.launch(stream)
    np.testing.assert_array_equal(a.copy_to_host(), turned(75))


def test_the_largest_grid_that_is_promised_runs(device):
    [overload] = turn.overloads.values()
    blocks = overload.max_cooperative_grid_blocks(256)
    assert blocks == overload.max_cooperative_grid_blocks((16, 4, 4))
    assert blocks > cuda.get_current_device().MULTIPROCESSOR_COUNT
    a = np.arange(blocks * 256)
    turn[blocks, 256](a, 3)
    np.testing.assert_array_equal(a, np.roll(np.arange(a.size), 3) + 3)


def test_ctrl_c_ends_an_endless_loop_and_the_device_goes_on(python, device):
    if device.startswith("cuda"):
        pytest.skip("CUDA cannot stop a kernel")
    done = python(f"""
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        cuda.select_device({device!r})

        @cuda.jit
        def count(a, steps):
            for _ in range(steps):
                a[cuda.grid(1)] += 1
                cuda.cg.this_grid().sync()

        a, b = cuda.to_device(np.zeros(2)), np.zeros(2)
        count[2, 1](b, 7)
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            count[2, 1](a, 10**9)
        except KeyboardInterrupt:
            count[2, 1](b, 7)
            print(b)
    """)
    assert done.stdout == "[14. 14.]\n"


@unsanitized
def test_a_built_library_runs_it(krn, device, monkeypatch):
    monkeypatch.setenv("KRN_DEVICE", device)
    file = krn.write("k.krn", """
        @kernel
        def turn(a, steps):
            i = grid(1)
            own = shared(256, int64)
            for _ in range(steps):
                own[local_id(0)] = a[i - 1]
                barrier()
                grid_barrier()
                a[i] = own[local_id(0)] + 1
                grid_barrier()
    """)  # fmt: skip
    krn("build", file, "a=int64[::1]", "steps=int64", "-o", "libk.so")
    launch, a = ctypes.CDLL(str(krn.folder / "libk.so")).k_turn, np.arange(512)
    launch.argtypes = [ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64]
    assert launch(a.ctypes.data, a.size, 9) == 0
    np.testing.assert_array_equal(a, np.roll(np.arange(512), 9) + 9)
