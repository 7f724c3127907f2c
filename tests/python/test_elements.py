"""Elements that are not NumPy's plain numbers: nested records, times, strings and bfloat16."""

import sys

import numpy as np
import pytest

import krn
from krn import _native, cuda, types
from krn._elements import BFLOAT16, address_of

DAYS = np.array(["2001-03-01", "1969-12-31", "NaT", "2024-02-29"], "M8[D]")
DATE, SPAN = types.from_dtype(DAYS.dtype), types.NPTimedelta("D")


@cuda.jit
def subtract(out, a, b):
    out[cuda.grid(1)] = a[cuda.grid(1)] - b


# ---- Records ----


def test_records_nest_with_times_and_strings(device):
    @cuda.jit
    def fill(items):
        item = items[cuda.grid(1)]
        item.legs[1].length = item.legs[0].start - item.legs[1].start
        item.name, item.code = "größe", b"ab"

    leg = [("start", "M8[D]"), ("length", "m8[D]")]
    items = np.zeros(4, [("id", "u1"), ("legs", leg, 2), ("name", "U6"), ("code", "S3")])
    items["legs"]["start"][:, 0], items["code"] = DAYS, b"xyz"
    wanted = items.copy()
    wanted["legs"]["length"][:, 1], wanted["name"], wanted["code"] = DAYS - np.datetime64(0, "D"), "größe", b"ab"
    fill[1, 4](items)
    assert items.tobytes() == wanted.tobytes()


def test_records_that_nest_too_deeply_are_still_copied(device):
    dtype = np.dtype("i4")
    for _ in range(20):
        dtype = np.dtype([("inner", dtype)])
    assert cuda.to_device(np.arange(3, dtype="i4").view(dtype)).copy_to_host().view("i4").tolist() == [0, 1, 2]


# ---- Times ----


@pytest.mark.parametrize("place", [np.array, cuda.to_device, lambda a: a.astype(a.dtype.newbyteorder(">"))])
def test_a_time_is_a_scalar_argument(device, place):
    for number in (DAYS[0], np.timedelta64(36, "h")):
        out = np.zeros_like(DAYS - number)
        subtract[1, 4](out, place(DAYS), number)
        np.testing.assert_array_equal(out, DAYS - number)


def test_a_view_of_times_has_the_same_memory(device):
    array = cuda.to_device(DAYS)
    counts = array.view(np.int64)
    assert counts.tolist() == DAYS.view(np.int64).tolist()
    assert counts.gpu_data == array.gpu_data
    assert array.gpu_data not in (array[1:].gpu_data, cuda.to_device(DAYS).gpu_data)


@pytest.mark.parametrize("key", [slice(None), [0, 1, 2, 3], np.ones(4, bool)], ids=["slice", "indices", "mask"])
def test_assignments_convert_times_and_strings(device, key):
    for source, dtype in ((DAYS, "M8[s]"), (DAYS, "i8"), (np.arange(4), "S3"), (DAYS.astype("S"), "U4")):
        target = cuda.device_array(4, dtype)
        target[key] = cuda.to_device(source)
        np.testing.assert_array_equal(target.copy_to_host(), source.astype(dtype))


@pytest.mark.parametrize("signatures", [None, [(DATE, DATE)], [SPAN(DATE, DATE)]], ids=["none", "arguments", "whole"])
def test_vectorize_gives_times(device, signatures):
    gap = krn.vectorize(signatures, target="cuda")(lambda start, end: end - start)
    for got in (gap(DAYS, DAYS[0]), gap(cuda.to_device(DAYS), DAYS[:1]).copy_to_host()):
        np.testing.assert_array_equal(got, DAYS[0] - DAYS, strict=True)


def test_vectorize_gives_numbers_from_times(device):
    np.testing.assert_array_equal(krn.vectorize(lambda a, b: a < b)(DAYS, DAYS[0]), DAYS[0] > DAYS, strict=True)


def test_guvectorize_takes_times(device):
    @krn.guvectorize([(DATE[:], SPAN[:])], "(n)->()")
    def length(days, out):
        out[0] = days[-1] - days[0]

    assert length(DAYS) == DAYS[-1] - DAYS[0]


def test_numbas_types_are_known():
    numba = pytest.importorskip("numba")
    for dtype in map(np.dtype, ["M8[D]", "m8", "S4", "U4"]):
        assert types.as_type(numba.from_dtype(dtype)) == types.from_dtype(dtype)


# ---- bfloat16 ----


class Tensor:
    """A host tensor as PyTorch has it, for numbers that bfloat16 holds."""

    dtype = "torch.bfloat16"

    def __init__(self, numbers):
        self.bits = (np.array(numbers, np.float32).view(np.uint32) >> 16).astype(np.uint16)

    def tolist(self):
        return (self.bits.astype(np.uint32) << 16).view(np.float32).tolist()

    def __dlpack_device__(self):
        return 1, 0

    def __dlpack__(self, stream=None, max_version=None):
        handle = _native.array_wrap(
            None, address_of(self.bits), 0, (BFLOAT16, None), self.bits.shape, (1,), False, self
        )
        return _native.dlpack_give(handle, True, False)


def test_a_tensor_needs_no_ml_dtypes(device, monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    out = Tensor([0, 0])
    subtract[1, 2](out, Tensor([512, 1.5]), 0.25)
    assert out.tolist() == [512, 1.25]
    assert krn.typeof(out) == types.bfloat16[::1]
    with pytest.raises(TypeError, match="pip install ml_dtypes"):
        cuda.to_device(out)


@pytest.fixture
def bfloat16():
    return pytest.importorskip("ml_dtypes").bfloat16


def test_numpy_arrays_and_scalars_of_bfloat16(device, bfloat16):
    host = np.array([512, 1.5, -3e38], bfloat16)
    for source in (host, cuda.to_device(host), cuda.to_device(host)):
        out = cuda.device_array(3, types.bfloat16)
        subtract[1, 3](out, source, bfloat16(0.25))
        np.testing.assert_array_equal(out.copy_to_host(), host - bfloat16(0.25), strict=True)
    assert cuda.from_dlpack(out).dtype == bfloat16
    assert cuda.from_dlpack(Tensor([1.5, -2])).tolist() == [1.5, -2]


def test_operations_on_bfloat16_give_numpys_results(device, bfloat16):
    host = np.array([3, -1.5, 200, 0.25], bfloat16)
    array = cuda.asarray(host)
    operations = [np.sort, np.argmax, np.cumsum, np.sum, lambda a: a * a, lambda a: a[::-1].copy(), lambda a: a[a > 1]]
    for operation in (*operations, lambda a: a.astype("f4").astype(bfloat16), krn.vectorize(lambda x: x + x)):
        np.testing.assert_array_equal(np.asarray(operation(array)), operation(host), strict=True)
