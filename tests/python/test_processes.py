"""Pickling, forking, and the device of a new thread."""

import copy
import math
import pickle

import numpy as np
import pytest

import krn
from krn import cuda

SCALE = 3


def store_scale(out):
    out[0] = SCALE


def test_a_copy_keeps_the_signature_and_the_options():
    kernel, out = cuda.jit("void(float64[:])", fastmath=True)(store_scale), np.zeros(1)
    unpickled = pickle.loads(pickle.dumps(kernel))
    unpickled[1, 1](out)
    assert (out[0], unpickled.signatures) == (3, [(krn.float64[:],)])
    assert copy.deepcopy(kernel) is kernel


def test_a_launch_is_pickled_with_its_sizes():
    @krn.kernel
    def count(out):
        out[krn.grid(1)] += 1

    launches = pickle.loads(pickle.dumps([count[2, 3], count.over(4), count.over(2, 2)]))
    sizes = [(each.griddim, each.blockdim) for each in launches]
    assert sizes == [((2, 1, 1), (3, 1, 1)), (None, None), (None, (2, 1, 1))]
    out = np.zeros(7)
    for launch in launches:
        launch(out)
    assert out.tolist() == [3, 3, 2, 2, 1, 1, 0]
    with pytest.raises(TypeError, match="on a stream"):
        pickle.dumps(count[1, 1, cuda.stream()])


def test_local_functions_are_pickled_with_what_they_read():
    table = np.arange(3.0)

    @cuda.jit(device=True)
    def power(x, n):
        return 1 if n == 0 else x * power(x, n - 1)

    @krn.vectorize
    def root(x, then=lambda y: math.sqrt(y)):
        return then(x) + table[2]

    @cuda.guvectorize(["void(float64[:], float64[:])"], "(n)->()")
    def last(row, out):
        out[0] = row[-1] * SCALE

    power, root, last = pickle.loads(pickle.dumps((power, root, last)))
    assert power.py_func.__closure__[0].cell_contents is power
    assert root(np.array([9.0])).tolist() == [5]
    assert last(table) == 6


def test_a_kernel_travels_to_a_process_that_lacks_its_text(python):
    python(
        """
        import pickle
        def helper(x):
            return x + 1
        @cuda.jit
        def k(out):
            out[cuda.grid(1)] = helper(np.float32(4))
        open("k.pickle", "wb").write(pickle.dumps(k))
        """,
        as_file=False,
    )
    program = """
        import pickle
        out = np.zeros(1)
        pickle.load(open("k.pickle", "rb"))[1, 1](out)
        print(out)
    """
    assert python(program).stdout == "[5.]\n"


def test_a_kernels_error_keeps_its_class_and_its_text():
    class Own(ZeroDivisionError):
        def __init__(self, code):
            self.code = code

        def __str__(self):
            return f"code {self.code}"

    @cuda.jit(debug=True)
    def k(which):
        if which:
            raise Own(3)
        raise KeyError("absent")

    with pytest.raises(Own, match="Own: 3"):
        k[1, 1](True)
    with pytest.raises(KeyError) as raised:
        k[1, 1](False)
    unpickled = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(unpickled, KeyError)
    assert (str(unpickled), unpickled.diagnostics) == (str(raised.value), raised.value.diagnostics)


def test_the_child_of_a_fork_is_refused_the_device_and_does_not_hang(python):
    program = """
        import os, sys
        k = cuda.jit(lambda x: None)
        array, stream = cuda.device_array(1), cuda.stream()
        uses = [lambda: k[1, 1](array), lambda: k[1, 1](1), lambda: k[1, 1, stream](1), array.copy_to_host]
        uses += [stream.synchronize, cuda.synchronize, lambda: cuda.select_device(0)]
        for use in uses:
            use()
        if os.fork():
            sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
        for use in uses:
            try:
                use()
            except krn.DeviceError as error:
                print("forked" in str(error), end=" ")
        del array, stream
    """
    assert python(program).stdout == "True " * 7


def test_a_thread_that_selected_no_device_opens_the_default_one(python):
    program = """
        from concurrent.futures import ThreadPoolExecutor
        k = cuda.jit(lambda x: print(x))
        cuda.select_device("opencl")
        k[1, 1](1)
        cuda.synchronize()
        ThreadPoolExecutor().submit(k[1, 1], 2).result()
    """
    assert python(program).stdout == "1\n2\n"
