"""Device arrays, streams and array operations, against NumPy."""

import asyncio

import numba
import numpy as np
import pytest

import krn
from harness import TYPES, assert_identical
from krn import cuda

CUBE = np.arange(60, dtype=np.float32).reshape(3, 4, 5)
KEYS = [
    1,
    -1,
    (1, 2),
    (..., 0),
    np.s_[::-1, 1:, ::2],
    np.s_[:, None, 3],
    np.s_[5:9],
    np.s_[0, -9:2],
    (1, 2, 3, ...),
    (),
]


@pytest.mark.parametrize("dtype", [*TYPES, "datetime64[s]", "U3", [("a", "u1"), ("b", "f8", (2,))]], ids=str)
@pytest.mark.parametrize("order", "CF")
def test_elements_make_the_round_trip(device, dtype, order):
    host = np.asarray(np.arange(6).reshape(2, 3).astype(dtype), order=order)
    array = cuda.to_device(host)
    assert (array.shape, array.strides, array.dtype, array.nbytes) == (
        host.shape,
        host.strides,
        host.dtype,
        host.nbytes,
    )
    assert_identical(array.copy_to_host(), host)
    assert array[1, 2] == host[1, 2]


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_subscripts_read_and_write_as_numpys_do(device, key):
    array, wanted = cuda.to_device(CUBE), CUBE.copy()
    assert_identical(array[key].copy_to_host(), CUBE[key])
    for value in (7, -CUBE[key].astype(np.int32)):
        array[key] = wanted[key] = value
        assert_identical(array.copy_to_host(), wanted)


def test_views_share_memory_and_a_transpose_does_not(device):
    array = cuda.to_device(CUBE)
    flat, bits, transposed = array.ravel(), array[1:].view(np.int32), array.transpose(2, 0, 1)
    assert_identical(cuda.to_device(CUBE.T).reshape(20, 3, order="F").copy_to_host(), CUBE.T.reshape(20, 3, order="F"))
    assert_identical(array[:1, :, 2:3].squeeze().copy_to_host(), CUBE[0, :, 2])
    flat[1:] = flat[:-1]
    del array, flat
    assert_identical(bits.copy_to_host(), (CUBE[1:] - 1).view(np.int32))
    assert_identical(np.asarray(transposed), CUBE.transpose(2, 0, 1))


def test_fields_scalars_and_empty_arrays(device):
    records = cuda.device_array(3, np.dtype([("id", "i4"), ("v", "f4", (2,))]))
    records["v"] = [1, 2]
    records["id"][:] = cuda.to_device(np.arange(3))
    assert records.copy_to_host()["v"].tolist() == [[1, 2]] * 3
    assert records[2]["id"] == 2
    assert cuda.to_device(2.5).copy_to_host() == 2.5
    assert cuda.to_device(np.zeros((0, 3))).copy_to_host().shape == (0, 3)
    assert list(cuda.to_device(np.arange(6, dtype=">i4")[::2])) == [0, 2, 4]


def test_wrong_requests_are_named_and_change_nothing(device):
    array = cuda.to_device(CUBE)
    for call, kind, words in [
        (lambda: array[3], IndexError, "index 3 is out of bounds"),
        (lambda: array[0, 0, 0, 0], IndexError, "too many indices"),
        (lambda: array[0.5], IndexError, "an integer, a slice"),
        (lambda: array[::0], ValueError, "step"),
        (lambda: array.reshape(7), ValueError, "shape"),
        (lambda: array[:, ::2].ravel(), ValueError, "copy"),
        (lambda: array[:, ::2].reshape(-1, 2), NotImplementedError, "copy"),
        (lambda: array.setitem(0, np.ones(3)), ValueError, "broadcast"),
        (lambda: array.copy_to_device(np.ones(60, np.float32)), ValueError, r"\(60,\)"),
        (lambda: array.copy_to_host(np.ones((3, 4, 5))), TypeError, "float64"),
        (lambda: cuda.device_array(-1), ValueError, "-1"),
        (lambda: cuda.device_array(2.5), TypeError, "shape"),
        (lambda: cuda.device_array(1, object), TypeError, "cannot hold"),
        (lambda: cuda.device_array(1 << 50, np.uint8), (MemoryError, krn.Error), "bytes|memory"),
        (lambda: cuda.select_device(99), IndexError, "99"),
        (lambda: cuda.select_device("quantum"), ValueError, "quantum"),
        (lambda: cuda.event().elapsed_time(cuda.event()), ValueError, "recorded"),
    ]:
        with pytest.raises(kind, match=words):
            call()
    assert_identical(array.copy_to_host(), CUBE)


def test_streams_events_and_pinned_memory(device):
    double = cuda.vectorize(lambda x: 2 * x)
    copies, work, copied, done = cuda.stream(), cuda.stream(), cuda.event(), cuda.event()
    source, target = cuda.pinned_array((4, 1000), np.int64), cuda.pinned_array_like(np.empty(1000, np.int64))
    source[...] = np.arange(4000).reshape(4, 1000)
    array = cuda.to_device(source[2], copies)
    del source
    copied.record(copies)
    copied.wait(work)
    double(array, stream=work).copy_to_host(target, work)
    done.record(work)
    assert copied.elapsed_time(done) >= 0
    assert done.query()
    np.testing.assert_array_equal(target, 2 * np.arange(2000, 3000))

    async def wait():
        return await work.async_done()

    assert asyncio.run(wait()) is work


def test_a_device_describes_itself(device):
    current = cuda.get_current_device()
    assert current.krn_name == device
    assert current is cuda.gpus[current.id]
    assert current in list(cuda.gpus)
    free, total = cuda.current_context().get_memory_info()
    assert 0 < free <= total


def test_vectorize_broadcasts_and_picks_a_signature(device):
    @krn.vectorize(["int32(int32, int32)", "float32(float32, float32)", "float64(float64, float64)"], target="cuda")
    def mix(a, b):
        return a * 3 - b

    column, row = np.arange(3, dtype=np.int32)[:, None], np.arange(4, dtype=np.int32)
    assert_identical(mix(column, row), column * 3 - row)
    assert_identical(mix(CUBE, 0.5), CUBE * 3 - np.float32(0.5))
    assert_identical(mix(cuda.to_device(row), 0.5).copy_to_host(), row * 3 - 0.5)
    out = np.zeros(4, np.int32)
    assert mix(row, row, out=out) is out
    assert (out.tolist(), mix(1.0, 2.0)) == ([0, 2, 4, 6], 1)
    with pytest.raises(TypeError, match=r"no signature of 'mix' takes \(int32, complex\)"):
        mix(row, 1j)
    with pytest.raises(ValueError, match="broadcast"):
        mix(row, row[:3])


def test_the_two_dialects_of_vectorize(device):
    def scale(x):
        return x * 0.1

    assert_identical(krn.vectorize(scale)(CUBE), CUBE * np.float32(0.1))
    assert_identical(cuda.vectorize(scale)(CUBE), CUBE.astype(np.float64) * 0.1)


def test_reductions(device):
    total, values, result = cuda.reduce(lambda a, b: a + b), np.arange(5000), cuda.device_array(2, np.int64)
    assert (total(values), total(values, 10, init=100), total(values[:0], init=3)) == (values.sum(), 145, 3)
    total(cuda.to_device(values), res=result)
    assert result[0] == values.sum()
    assert_identical(krn.vectorize(lambda a, b: max(a, b)).reduce(CUBE, axis=1), CUBE.max(1))


def test_guvectorize(device):
    @krn.guvectorize(["void(f4[:, :], f4[:], f4, f4[:], f8[:])"], "(m,n),(n),()->(m),()", target="cuda")
    def apply(matrix, vector, bias, product, total):
        for i in range(matrix.shape[0]):
            product[i] = np.dot(matrix[i], vector) + bias
        total[0] = product.sum()

    vectors = np.arange(10, dtype=np.float32).reshape(2, 1, 5)
    product, total = apply(CUBE, vectors, 1)
    wanted = np.einsum("bmn,an->abm", CUBE, vectors[:, 0]) + 1
    assert_identical(product, wanted)
    assert_identical(total, wanted.sum(2, np.float64))
    with pytest.raises(ValueError, match=r"argument 2 of 'apply' has the shape \(3,\), which does not end in \(5\)"):
        apply(CUBE, np.ones(3, np.float32), 1)


def test_a_ufunc_writes_to_any_host_array(device):
    add = cuda.vectorize(["float64(float64)"])(lambda x: x + 1)
    for out in (np.zeros(3, "i1,f8")["f1"], np.zeros(3, ">f8")):
        assert add(np.arange(3.0), out=out) is out
        assert out.tolist() == [1, 2, 3]
    with pytest.raises(krn.ArgumentError, match="must be an array, not a list"):
        add(np.arange(3.0), out=[0, 0, 0])


def test_a_ufunc_that_failed_is_bound_afresh():
    amount = object()
    add = cuda.vectorize(lambda x: x + amount)
    with pytest.raises(krn.CompileError, match="'amount'"):
        add(np.zeros(1))
    amount = 2
    assert add(np.zeros(1)) == 2


def test_numbas_spellings_on_the_host():
    array = cuda.device_array(2, numba.float32, stream=np.int64(0))
    assert isinstance(array, cuda.cudadrv.devicearray.DeviceNDArray)
    assert array.dtype == cuda.pinned_array(1, numba.float32).dtype == np.float32
    assert cuda.DeviceNDArray((2, 3), (8, 16), np.float64).flags == {"C_CONTIGUOUS": False, "F_CONTIGUOUS": True}
    assert (cuda.cuda_error(), cuda.is_supported_version(), cuda.is_float16_supported()) == (None, True, True)
    assert cuda.gpus.lst == list(cuda.gpus)


@pytest.mark.parametrize(
    ("mistake", "text"),
    [
        (lambda: cuda.pinned_array(-1), "negative"),
        (lambda: cuda.device_array(2**70), "too large"),
        (lambda: cuda.device_array_like([1]), "not a list"),
        (lambda: cuda.to_device(np.ones(1), to=np.ones(1)), "'to' must be a device array"),
        (lambda: cuda.device_array(1).squeeze(3), "axis 3"),
        (lambda: cuda.device_array(1).split(0), "a section"),
        (lambda: cuda.event_elapsed_time(1, 2), "must be an event"),
        (lambda: cuda.random.create_xoroshiro128p_states(4.0, 1), "the count of states"),
        (lambda: cuda.vectorize(lambda x: x)(2**70), "argument 1 .* 64 bits"),
        (lambda: cuda.vectorize(lambda x: x)(np.ma.array([1])), "argument 1 .* masked"),
    ],
)
def test_a_mistake_on_the_host_is_named(mistake, text):
    with pytest.raises((TypeError, ValueError), match=text):
        mistake()
