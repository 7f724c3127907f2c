"""Shared, local and constant arrays, atomics, and threads that do not all reach a barrier."""

import numpy as np
import pytest


def test_arrays_in_every_space(krn, device):
    source = """
        WIDTH = 4
        SHAPE = (WIDTH, WIDTH + 1)
        WEIGHTS = np.array([[1, 2], [3, 4]], dtype=np.int16).T

        def total(array, count):
            result = 0
            for j in range(count):
                result += array[j]
            return result

        @cuda.jit
        def k(out, data):
            t, i = cuda.threadIdx.x, cuda.grid(1)
            tile = cuda.shared.array(shape=SHAPE, dtype=data.dtype)
            flags = cuda.shared.array(WIDTH, "bool")
            n = int(math.sqrt(WIDTH))
            mine = cuda.local.array(dtype=numba.complex128, shape=(n, 2))
            small = cuda.local.array(n + 1, np.uint8)
            weights = cuda.const.array_like(WEIGHTS)
            tile[t, :] = data[i]
            flags[t] = data[i] > 2
            mine[:] = 1j * i
            small[:] = numba.uint8(250 + 2 * t)
            cuda.threadfence_block()
            cuda.syncthreads()
            out[i, :4] = total(tile[:, 1], 4), total(data, i), total(mine[1], 2).imag, total(weights[t % 2], 2)
            out[i, 4:] = flags[t - 1], small[2], WEIGHTS[0, 1], tile.shape[1]
    """
    krn.agrees(device, source, 2, 4, out=np.zeros((8, 8)), data=np.arange(8) * 0.75)


def test_dynamic_shared_memory(krn, device):
    source = """
        @cuda.jit
        def k(out):
            t, n = cuda.threadIdx.x, cuda.blockDim.x
            floats = cuda.shared.array(0, numba.float64)[:n]
            integers = cuda.shared.array(shape=0, dtype=np.int32)[2 * n :]
            shorts = cuda.shared.array(0, np.uint8)[12 * n :].view(np.int16)
            floats[t], integers[t], shorts[t] = t / 2, -t, 300 * t
            cuda.syncthreads()
            out[t, :] = floats[t - 1], integers[n - 1 - t], shorts[(t + 1) % n], len(integers), len(shorts)
    """
    krn.agrees(device, source, 1, 4, 64, out=np.zeros((4, 5)))


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64", "float32", "float64"])
def test_atomics(krn, device, dtype):
    names = ["add", "sub", "min", "max", "nanmin", "nanmax"] + ["and_", "or_", "xor"] * ("int" in dtype)
    together = [f"cuda.atomic.{name}(target, (1, {n}), data[i])" for n, name in enumerate(names)]
    names += ["exch"] + ["inc", "dec"] * ("uint" in dtype)
    alone = [f"old[i, {n}] = cuda.atomic.{name}(own[i], {n}, data[i])" for n, name in enumerate(names)]
    if "int" in dtype:
        alone.append("old[i, 12] = cuda.atomic.cas(own, (i, 12), data[i], 5)")
        alone.append("old[i, 13] = cuda.atomic.compare_and_swap(own[i, 13:], data[i], 6)")
    source = f"""
        def update(target, data, i):
            {"; ".join(together)}

        @cuda.jit
        def k(totals, own, old, data):
            i = cuda.grid(1)
            near = cuda.shared.array((2, 9), data.dtype)
            if cuda.threadIdx.x == 0:
                near[:] = totals[0]
            cuda.syncthreads()
            update(near, data, i)
            update(totals[1], data, i)
            cuda.syncthreads()
            if cuda.threadIdx.x == 0:
                totals[2 + cuda.blockIdx.x] = near
            {"; ".join(alone)}
    """
    data = np.array([3, 9, 4, 1, 12, 7, 4, 6]) - 5 * ("uint" not in dtype)
    arrays = {"totals": np.full((4, 2, 9), 77), "own": np.full((8, 14), 4), "old": np.zeros((8, 14)), "data": data}
    krn.agrees(device, source, 2, 4, **{name: array.astype(dtype) for name, array in arrays.items()})


def test_the_value_that_an_atomic_returns_is_each_threads_own(krn, device):
    file = krn.numba_file("""
        @cuda.jit
        def k(kept, count):
            i = cuda.grid(1)
            if i % 3 == 0:
                kept[cuda.atomic.add(count, 0, 1)] = i
    """)
    got = krn.launch(
        file, "--size=300", f"--device={device}", kept=np.zeros(100, np.int32), count=np.zeros(1, np.int32)
    )
    assert sorted(got["kept"]) == list(range(0, 300, 3))


BARRIERS = {
    "the first thread returns": """
        if t == 0 or i >= n:
            return
        tile[t] = data[i]
        cuda.syncthreads()
        out[i] = tile[max(t - 1, 1)]
    """,
    "in a branch": """
        if i < n:
            for step in range(3):
                tile[t] = data[i] + step
                cuda.syncthreads()
                out[i] += tile[t // 2]
                cuda.syncthreads()
    """,
    "threads leave a reduction one by one": """
        tile[t] = data[i]
        half = cuda.blockDim.x // 2
        while half:
            cuda.syncthreads()
            if t >= half:
                return
            tile[t] += tile[t + half]
            half //= 2
        out[i] = tile[0]
    """,
    "a loop with a thread's own number of trips": """
        for j in range(i, n, 7):
            tile[t] = data[j]
            cuda.syncthreads()
            out[i] += tile[0]
            cuda.syncthreads()
    """,
    "in a helper, after a return": """
        if i >= n:
            return
        for step in (1, 2):
            out[i] += neighbour(tile, t, data[i] * step) + cuda.syncthreads_count(t % 2 == 0)
    """,
}


@pytest.mark.parametrize("name", BARRIERS)
def test_threads_that_skip_a_barrier(krn, device, name):
    source = """
        def neighbour(tile, t, value):
            tile[t] = value
            cuda.syncthreads()
            if t == 0:
                return -1
            return tile[t - 1]

        @cuda.jit
        def k(out, data, n):
            t, i = cuda.threadIdx.x, cuda.grid(1)
            tile = cuda.shared.array(8, numba.int64)
    """ + BARRIERS[name].replace("\n", "\n    ")
    krn.agrees(device, source, 2, 8, out=np.zeros(16, np.int64), data=np.arange(16) ** 2 + 1, n=13)


WARPS = """
    @cuda.jit
    def k(out, data):
        i = cuda.grid(1)
        total = data[i]
        for step in (16, 8, 4, 2, 1):
            total += cuda.shfl_xor_sync(0xFFFFFFFF, total, step)
        out[i, 0] = total
        out[i, 1] = cuda.shfl_down_sync(-1, data[i], 1)
        out[i, 2] = cuda.laneid + cuda.warpsize * cuda.match_all_sync(-1, i // 32)[1] + cuda.match_all_sync(-1, i)[0]
        out[i, 3] = cuda.popc(cuda.ballot_sync(0xFFFFFFFF, data[i] % 3 == 0))
"""
GRID_SYNC = """
    @cuda.jit
    def k(out, data):
        i = cuda.grid(1)
        grid = cuda.cg.this_grid()
        for step in range(4):
            value = data[-1 - i] + step
            grid.sync()
            data[i] = out[i, step] = value
            cuda.cg.this_grid().sync()
"""


@pytest.mark.parametrize("source", [WARPS, GRID_SYNC], ids=["warp operations", "grid sync"])
def test_warps_and_grid_sync(krn, device, source):
    data = np.arange(128) ** 2
    file, launch = krn.numba_file(source), ["--grid=2", "--block=64", f"--device={device}"]
    warps = data.reshape(4, 32)
    if source is WARPS:
        below = np.hstack([warps[:, 1:], warps[:, -1:]]).ravel()
        wanted = [warps.sum(1).repeat(32), below, np.arange(128) % 32 + 32, (warps % 3 == 0).sum(1).repeat(32)]
    else:
        wanted = [data[::-1], data + 1, data[::-1] + 3, data + 6]
    got = krn.launch(file, *launch, out=np.zeros((128, 4), np.int64), data=data)
    np.testing.assert_array_equal(got["out"].T, wanted)


def test_a_short_warp_can_agree(krn, device):
    file = krn.numba_file("@cuda.jit\ndef k(out):\n    out[cuda.grid(1)] = cuda.match_all_sync(-1, out.size)[0]\n")
    got = krn.launch(file, "--grid=1", "--block=10", f"--device={device}", out=np.zeros(10, np.int64))
    assert got["out"].tolist() == [2**10 - 1] * 10


@pytest.mark.parametrize("source", [WARPS, GRID_SYNC], ids=["warp operations", "grid sync"])
def test_warps_and_grid_sync_pass_the_check(krn, source):
    assert krn("check", krn.numba_file(source), "out=int64[:,:]", "data=int64[:]").stdout == "k.py:6: k: ok\n"
