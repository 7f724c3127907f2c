"""Launches, their arguments, and what is said of wrong ones."""

import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

import krn
from harness import ROOT, TYPES
from krn import cuda


@cuda.jit
def saxpy(a, x, y):
    i = cuda.grid(1)
    if i < x.size:
        y[i] += a * x[i]


@cuda.jit
def store(out, value):
    out[0] = value


def test_the_first_launch_and_later_ones_agree(device):
    x, y = cuda.to_device(np.arange(100, dtype=np.float32)), cuda.to_device(np.zeros(100, np.float32))
    for a in (2, 0.5, np.float32(4)) * 2:
        saxpy[4, 32](a, x, y)
    saxpy[(np.int64(4),), [32, 1], cuda.stream(), 0](1, x, y)
    saxpy.forall(100)(1, x, y)
    saxpy.forall(0)(1, x, y)
    np.testing.assert_array_equal(y.copy_to_host(), 15 * np.arange(100))


def test_numbers_of_every_type_keep_their_value(device):
    values = [np.array(-100.3 + 2j if "complex" in name else 100.3).astype(name)[()] for name in TYPES]
    values += [True, -(2**63), 2**64 - 1, 0.1, 1e300 - 3j, np.int8(-7), np.uint64(2**64 - 2)]

    @cuda.jit
    def k(outs, values):
        for out, value in zip(outs, values):
            out[0] = value

    outs = tuple(np.zeros(1, np.asarray(value).dtype) for value in values)
    k[1, 1](outs, tuple(values))
    assert [out[0] for out in outs] == values


@pytest.mark.parametrize("kind", [int, np.uint64, np.float16, np.complex64])
def test_a_repeated_launch_takes_the_new_value(device, kind):
    out = cuda.device_array(1, kind)
    for value in (3, 4):
        store[1, 1](out, kind(value))
        assert out[0] == value


def test_a_host_array_comes_back_only_if_it_is_written(device):
    x, y = np.arange(8.0), np.ones(16)
    x.flags.writeable = False
    saxpy[1, 8](2, x, y[::-2])
    assert y.tolist() == np.stack([np.ones(8), 1 + 2 * x[::-1]], 1).ravel().tolist()
    saxpy[1, 8](2, x, cuda.In(y[::2]))
    assert (y[::2] == 1).all()
    with pytest.raises(krn.ArgumentError, match="argument 'y' of 'saxpy' is written, but is read-only"):
        saxpy[1, 8](2, y[:8], x)


def test_host_arrays_that_the_library_cannot_describe(device):
    packed = np.zeros(4, [("flag", "u1"), ("y", "f8"), ("name", "S3")])
    saxpy[1, 4](2, np.arange(4, dtype=">f8"), packed["y"])

    @cuda.jit
    def mark(record):
        record.flag = record.y + 1

    packed["name"] = b"abc"
    mark[1, 1](packed[2])
    assert packed.tolist() == [(0, 0, b"abc"), (0, 2, b"abc"), (5, 4, b"abc"), (0, 6, b"abc")]


@pytest.mark.parametrize(
    "signature",
    ["void(f8[:], float32)", krn.void(krn.float64[::1], krn.float32), [(numba.float64[:], numba.float32)]],
    ids=["text", "krn", "numba"],
)
def test_a_signature_converts_and_checks(signature):
    kernel, out = cuda.jit(signature)(store.py_func), np.zeros(1)
    kernel[1, 1](out, 0.1)
    assert out[0] == np.float32(0.1)
    with pytest.raises(TypeError, match=r"'out' of 'store' is declared as float64\[.*but is given int64"):
        kernel[1, 1](np.zeros(1, np.int64), 0.1)


@pytest.mark.parametrize("given", [np.int64, np.uint64, np.uint32])
def test_an_only_signature_reads_other_integers_as_it_declares_them(device, given):
    @cuda.jit("int32(int32[:])", device=True)
    def last(row):
        return row[-1]

    @cuda.jit("void(int32[:, :], int64[:])")
    def difference(table, out):
        i = cuda.grid(1)
        if i < out.size:
            out[i] = table[i, 0] - last(table[i])

    wanted = np.random.default_rng(0).integers(-(2**31), 2**31, (70001, 6))
    wanted[:3, 0] = 0, -1, -(2**31)
    out = np.zeros(len(wanted), np.int64)
    difference.forall(out.size)(cuda.to_device(wanted.astype(given))[:, ::2], out)
    assert np.array_equal(out, wanted[:, 0] - wanted[:, 4])


def test_an_only_signature_refuses_integers_that_it_would_spoil():
    @cuda.jit("void(int32[:])")
    def lower(counts):
        cuda.atomic.sub(counts, 0, 1)

    counts = np.zeros(1, np.uint32)
    lower[1, 3](counts)
    assert counts[0] == 2**32 - 3
    for kind in "int64", "int16":
        with pytest.raises(TypeError, match=rf"'counts' of 'lower' is declared as int32\[:\], but is given {kind}"):
            lower[1, 3](np.zeros(1, kind))


@pytest.mark.parametrize("blocks", [1, 40])
def test_a_gpus_block_with_more_local_memory_than_a_cpus_stack(device, blocks):
    @cuda.jit
    def backwards(out, rows):
        kept = cuda.local.array(20000, np.float32)
        for i in range(cuda.grid(1), len(rows), cuda.gridsize(1)):
            for k in range(rows.shape[1]):
                kept[k] = rows[i, k] + cuda.threadIdx.x
            for k in range(rows.shape[1]):
                out[i, k] = kept[rows.shape[1] - 1 - k]

    rows = np.arange(10001 * 37, dtype=np.float32).reshape(-1, 37)
    out = np.zeros_like(rows)
    backwards[blocks, 256](out, rows)
    assert np.array_equal(out, rows[:, ::-1] + np.arange(len(rows))[:, None] % 256)


def test_dynamic_shared_memory_and_random_streams(device):
    from numba.cuda.random import init_xoroshiro128p_states_cpu, xoroshiro128p_dtype

    @cuda.jit
    def k(out, states):
        tile, i = cuda.shared.array(0, krn.uint64), cuda.threadIdx.x
        tile[i] = cuda.random.xoroshiro128p_next(states, i)
        cuda.syncthreads()
        out[i] = tile[3 - i]

    out, wanted = np.zeros(4, np.uint64), np.zeros(4, xoroshiro128p_dtype)
    init_xoroshiro128p_states_cpu(wanted, 42, 1)
    k[1, 4, 0, 32](out, cuda.random.create_xoroshiro128p_states(4, 42, 1))
    np.testing.assert_array_equal(out[::-1], wanted["s0"] + wanted["s1"])


WRONG_CONFIGURATIONS = [
    (4, ValueError, r"kernel\[grid, block\]"),
    ((1, 1, 0, 0, 0), ValueError, r"kernel\[grid, block\]"),
    ((2.0, 1), TypeError, "the grid must be given in integers, not as 2.0"),
    ((1, (1, "2")), TypeError, "the block must be given in integers"),
    ((1, None), TypeError, "the block must be given in integers"),
    (((1, 1, 1, 1), 1), ValueError, "the grid must have 1, 2 or 3 sizes"),
    (((), 1), ValueError, "the grid must have 1, 2 or 3 sizes"),
    ((2**70, 1), ValueError, "the grid is too large"),
    ((-1, 1), ValueError, "negative number of blocks"),
    ((1, 0), ValueError, "at least 1 thread"),
    ((2**40, 2**40), ValueError, "more threads than 64 bits"),
    ((1, 1 << 20), krn.UnsupportedError, "block"),
    ((1, 1, 5), TypeError, "the stream must be"),
    ((1, 1, 0, -1), ValueError, "shared memory"),
    ((1, 1, 0, "8"), TypeError, "shared memory"),
]


@pytest.mark.parametrize(("configuration", "kind", "words"), WRONG_CONFIGURATIONS)
def test_a_wrong_configuration_is_named(device, configuration, kind, words):
    with pytest.raises(kind, match=words):
        store[configuration](cuda.device_array(1), 1)


WRONG_VALUES = [
    [1, 2],
    {},
    object(),
    2**64,
    -(2**63) - 1,
    b"x",
    np.zeros(1, "V4"),
    np.array([None]),
]
WRONG_VALUES += [np.zeros((1,) * 9), np.longdouble(1), np.ma.masked_array([1]), (1, [2]), sys, np.zeros(1, "V4")[0]]


@pytest.mark.parametrize("value", WRONG_VALUES, ids=lambda value: type(value).__name__)
def test_a_wrong_argument_is_named(value):
    with pytest.raises(TypeError, match="argument 'value' of 'store'"):
        store[1, 1](np.zeros(1), value)


def test_wrong_calls_are_named():
    out = np.zeros(1)
    for call, kind, words in [
        (lambda: store[1, 1](out), TypeError, "missing the argument 'value'"),
        (lambda: store[1, 1](out, 1, 2), TypeError, "takes 2 arguments, but is given 3"),
        (lambda: store[1, 1](out, valeu=1), TypeError, "did you mean 'value'"),
        (lambda: store[1, 1](1.0, 1), krn.CompileError, "'out' is float64"),
        (lambda: store[1, 1](out, None), krn.CompileError, "None cannot be stored"),
        (lambda: store(out, 1), ValueError, r"store\[grid, block\]"),
        (lambda: store.forall(-1), ValueError, "-1"),
        (lambda: cuda.jit(device=True)(store)[1, 1](out, 1), TypeError, "device function"),
        (lambda: cuda.jit(fastmaths=True), TypeError, "no option 'fastmaths'"),
        (lambda: cuda.jit("void(flaot32)"), TypeError, "flaot32"),
        (lambda: cuda.jit("void(f4)")(store), TypeError, "2 parameters"),
        (lambda: cuda.jit("f4(f4[:], f4)")(store), TypeError, "returns void"),
        (lambda: cuda.jit()(len), TypeError, "def or lambda"),
        (lambda: cuda.jit(link=["a.cu"]), krn.UnsupportedError, "link"),
        (lambda: cuda.grid(1), NotImplementedError, "only in a kernel"),
    ]:
        with pytest.raises(kind, match=words):
            call()


def test_a_diagnostic_points_into_the_users_file():
    def helper(x):
        return x + undefined  # noqa: F821

    with pytest.raises(krn.CompileError) as caught:
        cuda.jit("void(f4[:])")(lambda out: out.fill(helper(1)))
    error, note = caught.value.diagnostics
    line = helper.__code__.co_firstlineno + 1
    assert error[:5] == ("error", __file__, line, 20, "'undefined' is not defined")
    assert (note.severity, note.line) == ("note", line + 3)
    assert "return x + undefined" in str(caught.value)


def test_a_kernel_raises_the_exception_that_python_would(device):
    class TooLarge(Exception):
        def __init__(self, text):
            super().__init__(text)

    def k(out, n):
        if n > 5:
            raise TooLarge("n is over 5")
        assert n >= 0, "n is negative"
        out[n] = 1 // (n - 1)

    checked, out = cuda.jit(debug=True)(k), cuda.device_array(2)
    for n, kind, words in [(6, TooLarge, "over 5"), (-1, AssertionError, "negative"), (2, IndexError, r"index \[2\]")]:
        with pytest.raises(kind, match=words):
            checked[1, 1](out, n)
    with pytest.raises(ZeroDivisionError):
        checked[1, 1](out, 1)
    cuda.jit(k)[1, 1](out, 6)
    with pytest.raises(krn.KernelError, match="over 5"):
        cuda.synchronize()
    checked[1, 1](out, 0)
    assert out[0] == -1


def test_the_emitted_source_can_be_read(device):
    kernel = cuda.jit(saxpy.py_func)
    kernel[1, 1](2.0, np.zeros(1, np.float32), np.zeros((4, 2), np.float32)[:, 0])
    assert kernel.signatures == [(krn.float64, krn.float32[::1], krn.float32[:])]
    (source,) = kernel.inspect_source().values()
    assert ("__global__" if device.startswith("cuda") else "__kernel") in source
    assert f"// line {saxpy.py_func.__code__.co_firstlineno + 2}" in source
    x = cuda.device_array(1 << 22, np.float32)
    assert kernel.emit(2.0, x, x, target="cuda", launch=kernel[1 << 14, 256]) != kernel.emit(2.0, x, x, target="cuda")
    assert kernel.get_max_threads_per_block(kernel.signatures[0]) >= 32


def test_a_file_is_loaded(device, tmp_path):
    y = np.ones(4, np.float32)
    krn.load(ROOT / "examples/saxpy.krn").saxpy(2, np.arange(4, dtype=np.float32), y=y)
    assert y.tolist() == [1, 3, 5, 7]
    (tmp_path / "k.krn").write_text(
        "@kernel\ndef k(out, f, pair):\n    i = grid(1)\n    out[i] = f(table[i] * N) + pair[1]\n"
        "@vectorize\ndef half(x):\n    return x / 2\n"
    )
    module = krn.load(tmp_path / "k.krn", bind={"N": 10, "table": np.arange(4)})
    module["k"](y, krn.Expression("lambda x: -half(x)"), (0, 1))
    assert (list(module), y.tolist(), module.half(y).tolist()) == (["k", "half"], [1, -4, -9, -14], [0.5, -2, -4.5, -7])
    with pytest.raises(AttributeError, match="no kernel 'other'; it has k, half"):
        _ = module.other
    with pytest.raises(OSError, match=r"missing\.krn"):
        krn.load(tmp_path / "missing.krn")


def test_threads_launch_together(device):
    kernel = cuda.jit(saxpy.py_func)

    def work(number):
        with cuda.gpus[device]:
            stream = cuda.stream()
            x, y = (cuda.to_device(np.full(64, value, np.int64), stream) for value in (number, 0))
            for _ in range(50):
                kernel[2, 32, stream](1, x, y)
            return y.copy_to_host().tolist()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [[50 * number] * 64 for number in range(8)]


def test_waiting_lets_other_threads_run(device):
    @cuda.jit
    def churn(out, steps):
        for _ in range(steps):
            out[0] = out[0] * 3 + 1 >> 1

    out, is_waiting, seen = cuda.device_array(1, np.int64), threading.Event(), []
    churn[1, 1](out, 1)
    thread = threading.Thread(target=lambda: seen.append(is_waiting.wait()))
    interval = sys.getswitchinterval()
    # Python now hands the GIL over only where it is released.
    sys.setswitchinterval(1000)
    try:
        thread.start()
        for _ in range(1000):
            churn[1, 1](out, 3_000_000)
            is_waiting.set()
            cuda.synchronize()
            if seen:
                break
        assert seen
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_launches_leave_no_object_behind():
    out, host = cuda.device_array(1), np.zeros(1)

    def launch():
        store[1, 1](out, 1.5)
        store[1, 1](host, np.float32(1))
        with pytest.raises(krn.ArgumentError):
            store[-1, 1](out[:], 1.5)

    def census():
        gc.collect()
        return sys.getallocatedblocks(), [sys.getrefcount(each) for each in (out, out._handle, host, store)]

    for _ in range(100):
        launch()
    blocks, counts = census()
    for _ in range(1000):
        launch()
    # Python's own caches take a few blocks, but a leak would take one for each round.
    assert census()[0] < blocks + 900
    assert census()[1] == counts


def test_any_zero_is_the_default_stream():
    out = np.zeros(1)
    for value, stream in enumerate((False, np.int64(0)), 1):
        store[1, 1, stream](out, value)
        assert out[0] == value


@pytest.mark.parametrize(
    ("mistake", "text"),
    [
        (lambda: store[1, 1](np.zeros(1), (1,), 2), "do not fit 'store': too many"),
        (lambda: store[1, 1](np.zeros(1), 1, other=(1,)), "do not fit 'store'.*'other'"),
        (lambda: store[1, 1, cuda.get_current_device()](np.zeros(1), 1), "the stream must be"),
        (lambda: store.forall(2.5), "forall's count"),
        (lambda: cuda.jit(max_registers="many"), "max_registers"),
        (lambda: cuda.jit(print), "written with def or lambda"),
    ],
)
def test_a_mistake_around_a_launch_is_named(mistake, text):
    with pytest.raises(TypeError, match=text):
        mistake()


def test_an_array_that_must_be_converted_may_be_passed_twice(device):
    @cuda.jit
    def k(a, b):
        a[0] = 1
        b[0] += 1

    swapped = np.zeros(1, ">f8")
    k[1, 1](swapped, swapped)
    assert swapped[0] == 2


def test_a_float_takes_the_signature_that_keeps_its_fraction(device):
    out = np.zeros(1)
    cuda.jit(["void(float64[:], int32)", "void(float64[:], float32)"])(store.py_func)[1, 1](out, 0.1)
    assert out[0] == float(np.float32(0.1))


def test_a_files_kernel_takes_arrays_of_every_kind(device, tmp_path):
    class Tensor:
        requires_grad: bool

        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    (tmp_path / "k.krn").write_text("@kernel\ndef k(a, r):\n    a[grid(1)] += r.x\n")
    kernel, records = krn.load(tmp_path / "k.krn").k, cuda.to_device(np.array([(1,), (2,)], [("x", "f8")]))
    host, on_device = np.zeros(3), cuda.to_device(np.zeros(3))
    for array in (host, Tensor(host), on_device, on_device[:]):
        kernel.over(3)(array, r=records[1])
    assert host.tolist() == on_device.copy_to_host().tolist() == [4] * 3


def test_constant_memory_and_grid_synchronization_are_reported(device):
    table = np.arange(32) ** 2

    @cuda.jit
    def look_up(a):
        a[0] = cuda.const.array_like(table)[a[0]]

    @cuda.jit
    def meet(a):
        cuda.cg.this_grid().sync()

    is_cuda, signature = device.startswith("cuda"), "void(int64[::1])"
    assert look_up.get_const_mem_size(signature) >= table.nbytes * is_cuda
    assert not look_up.compile(signature).cooperative
    assert meet.compile(signature).cooperative
