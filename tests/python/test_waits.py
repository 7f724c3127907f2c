"""Threads that wait for one another end, on every device and after a failed check."""

import numpy as np
import pytest

from krn import cuda


def with_a_lock(state, out):
    while cuda.atomic.compare_and_swap(state, 0, 1):
        pass
    out[cuda.grid(1)] += 1
    cuda.threadfence()
    cuda.atomic.exch(state, 0, 0)


def with_a_shared_counter(state, out):
    trips = cuda.shared.array(1, np.int32)
    trips[0] = 0
    cuda.syncthreads()
    while trips[0] < 5:
        cuda.syncthreads()
        if cuda.threadIdx.x == 0:
            out[trips[0]] += 1
            trips[0] += 1
        cuda.syncthreads()


def with_a_warps_queue(state, out):
    while True:
        ticket = 0
        if cuda.laneid == 0:
            ticket = cuda.atomic.add(state, 0, 1)
            out[ticket] += 1
        if cuda.shfl_sync(-1, ticket, 0) >= 4:
            break


@pytest.mark.parametrize("function", [with_a_lock, with_a_shared_counter, with_a_warps_queue])
def test_those_that_wait_for_a_failed_thread_give_up(device, function):
    launch, out = cuda.jit(debug=True)(function)[1, 5], np.zeros(5)
    with pytest.raises(IndexError, match="is out of bounds for 'out'"):
        launch(np.zeros(1, np.int32), np.zeros(3))
    launch(np.zeros(1, np.int32), out)
    assert out.tolist() == [1] * 5


def test_a_thread_watches_for_a_later_one_of_its_block(device):
    @cuda.jit
    def relay(flags, out):
        block = cuda.blockIdx.x
        if cuda.threadIdx.x == 0:
            while cuda.atomic.add(flags, block, 0) == 0:
                pass
            out[block] = cuda.atomic.add(flags, block, 0)
        if cuda.threadIdx.x == 40:
            cuda.atomic.exch(flags, block, block + 1)

    out = np.zeros(3)
    relay[3, 50](np.zeros(3, np.int32), out)
    assert out.tolist() == [1, 2, 3]
