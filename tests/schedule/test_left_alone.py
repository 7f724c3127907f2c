"""Kernels that can see their schedule keep the user's mapping, even under --remap=always."""

import numpy as np
import pytest

SOURCE = """
    from numba import cuda, int32

    @cuda.jit
    def spin_lock(out, state):
        while cuda.atomic.compare_and_swap(state, 0, 1) != 0:
            pass
        out[0] += 1
        cuda.atomic.exch(state, 0, 0)

    @cuda.jit(device=True)
    def try_lock(state):
        return cuda.atomic.cas(state, 0, 0, 1) == 0

    @cuda.jit
    def lock_in_helper(out, state):
        done = False
        while not done:
            if try_lock(state):
                out[0] += 1
                cuda.atomic.exch(state, 0, 0)
                done = True

    @cuda.jit
    def bounded_spin(out, state):
        for attempt in range(1000000):
            if cuda.atomic.add(state, 0, 0) == cuda.grid(1):
                break
        cuda.atomic.add(state, 0, 1)

    @cuda.jit
    def waits_for_flag(out, state):
        i = cuda.grid(1)
        while i > 0 and state[i - 1] == 0:
            pass
        state[i] = 1

    @cuda.jit
    def waits_through_own_element(out, state):
        i = cuda.grid(1)
        while out[i] == 0:
            out[i] = cuda.atomic.add(state, 0, 0)

    @cuda.jit
    def fence(out, state):
        out[cuda.grid(1)] = 1
        cuda.threadfence()
        cuda.atomic.add(state, 0, 1)

    @cuda.jit
    def shuffle(out, state):
        i = cuda.grid(1)
        out[i] = cuda.shfl_down_sync(0xFFFFFFFF, state[i], 1)

    @cuda.jit
    def lane_id(out, state):
        out[cuda.grid(1)] = cuda.laneid

    @cuda.jit
    def grid_sync(out, state):
        i = cuda.grid(1)
        state[i] = i
        cuda.cg.this_grid().sync()
        out[i] = state[0]

    @cuda.jit
    def lockstep_tail(out, state):
        partial = cuda.shared.array(64, int32)
        t = cuda.threadIdx.x
        partial[t] = state[cuda.grid(1)]
        cuda.syncthreads()
        if t < 32:
            partial[t] += partial[t + 32]
            partial[t] += partial[t + 16]
        out[cuda.grid(1)] = partial[t]

    @cuda.jit
    def lockstep_loop(out, state):
        partial = cuda.shared.array(64, int32)
        t = cuda.threadIdx.x
        partial[t] = state[cuda.grid(1)]
        cuda.syncthreads()
        for level in range(5):
            if t < 16 >> level:
                partial[t] += partial[t + (16 >> level)]
        if t == 0:
            out[cuda.blockIdx.x] = partial[0]

    @cuda.jit
    def lockstep_past_a_rare_barrier(out, state):
        partial = cuda.shared.array(64, int32)
        t = cuda.threadIdx.x
        partial[t] = state[cuda.grid(1)]
        cuda.syncthreads()
        step = 32
        while step > 0:
            if t < step:
                partial[t] += partial[t + step]
            if step > 16:
                cuda.syncthreads()
            step //= 2
        if t == 0:
            out[cuda.blockIdx.x] = partial[0]

    @cuda.jit
    def lockstep_in_global_memory(out, state):
        i = cuda.grid(1)
        for level in range(5):
            if i % 32 < 16 >> level:
                state[i] += state[i + (16 >> level)]

    @cuda.jit
    def lockstep_broadcast(out, state):
        first = cuda.shared.array(2, int32)
        t = cuda.threadIdx.x
        if t % 32 == 0:
            first[t // 32] = state[cuda.grid(1)]
        out[cuda.grid(1)] = first[t // 32]

    @cuda.jit
    def with_barriers(out, state):
        partial = cuda.shared.array(64, int32)
        t = cuda.threadIdx.x
        partial[t] = state[cuda.grid(1)]
        cuda.syncthreads()
        step = 32
        while step > 0:
            if t < step:
                partial[t] += partial[t + step]
            cuda.syncthreads()
            step //= 2
        if t == 0:
            out[cuda.blockIdx.x] = partial[0]
"""
WAITS, WARPS, LOCKSTEP = "may wait on another thread", "a warp operation, a fence or grid sync", "with no barrier"
REASONS = {
    "spin_lock": WAITS,
    "lock_in_helper": WAITS,
    "bounded_spin": WAITS,
    "waits_for_flag": WAITS,
    "waits_through_own_element": WAITS,
    "fence": WARPS,
    "shuffle": WARPS,
    "lane_id": WARPS,
    "grid_sync": WARPS,
    "lockstep_tail": LOCKSTEP,
    "lockstep_loop": LOCKSTEP,
    "lockstep_past_a_rare_barrier": LOCKSTEP,
    "lockstep_in_global_memory": LOCKSTEP,
    "lockstep_broadcast": LOCKSTEP,
}


def emit(krn, kernel, *flags):
    launch = ["out=zeros:4096:int32", "state=zeros:4096:int32", "--grid=64", "--block=64", "--target=cuda"]
    return krn("emit", krn.write("kernels.py", SOURCE), kernel, *launch, *flags).stdout


@pytest.mark.parametrize("kernel", REASONS)
def test_mapping_is_kept(krn, kernel):
    lines = emit(krn, kernel, "--remap=always", "--explain").splitlines()
    assert any("remapping: not made" in line and REASONS[kernel] in line for line in lines)
    assert emit(krn, kernel, "--remap=always") == emit(krn, kernel, "--remap=never")


def test_the_same_reduction_with_barriers_is_remapped(krn, device):
    assert "coarsening between barriers: made" in emit(krn, "with_barriers", "--remap=always", "--explain")
    state = np.arange(256, dtype=np.int32) ** 2
    flags = ["--grid=4", "--block=64", "--remap=always", f"--device={device}"]
    after = krn.launch("kernels.py", "with_barriers", *flags, out=np.zeros(4, np.int32), state=state)
    np.testing.assert_array_equal(after["out"], state.reshape(4, 64).sum(axis=1))
