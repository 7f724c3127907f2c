"""One memory that a kernel sees as two types. Each thread touches only its own bytes, so plain Python is the oracle."""

import numpy as np
import pytest

from krn import cuda

pytestmark = pytest.mark.drivers

COUNT = 70_001
WAYS = {"default": {}, "always": {"remap": "always"}, "never": {"remap": "never"}, "plain": {"opt": False}}


def overwrite(wide, narrow, mask, out):
    i = cuda.grid(1)
    if i < wide.size:
        at = i * (narrow.size // wide.size)
        narrow[at] = 5
        wide[i] = 1.1 * i
        narrow[at] += 1
        if mask[i]:
            wide[i] = 3.3
            out[i] = narrow[at]


def in_python(function, *arguments):
    names = {"cuda": type("Thread", (), {"grid": lambda axes: index})}
    plain = type(function)(function.__code__, names)
    for index in range(COUNT):  # noqa: B007
        with np.errstate(over="ignore"):
            plain(*arguments)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("wide", "narrow"), [("f4", "u4"), ("f8", "i8"), ("f8", "u4"), ("i8", "u2")])
def test_views_of_one_array(device, way, wide, narrow):
    mask = np.random.default_rng(0).random(COUNT) < 0.5
    wanted, wanted_out = np.zeros(COUNT, wide), np.zeros(COUNT, narrow)
    in_python(overwrite, wanted, wanted.view(narrow), mask, wanted_out)
    got, out = cuda.device_array(COUNT, wide), np.zeros(COUNT, narrow)
    cuda.jit(overwrite, **WAYS[way]).forall(COUNT)(got, got.view(narrow), mask, out)
    assert got.copy_to_host().tobytes() == wanted.tobytes()
    np.testing.assert_array_equal(out, wanted_out)


def test_views_of_one_host_array(device):
    mask, got, wanted = np.ones(COUNT, bool), np.zeros((2, COUNT), "f4"), np.zeros((2, COUNT), "f4")
    in_python(overwrite, wanted[0], wanted[0].view("u4"), mask, wanted[1].view("u4"))
    cuda.jit(overwrite).forall(COUNT)(got[0], got[0].view("u4"), mask, got[1].view("u4"))
    assert got.tobytes() == wanted.tobytes()


def through_fields(items, order):
    i = cuda.grid(1)
    if i < items.size:
        items[i]["bits"] = 5
        items[order[i]]["real"] = 1.5
        items[i]["seen"] = items[i]["bits"]


@pytest.mark.parametrize("way", WAYS)
def test_fields_that_overlap(device, way):
    union = np.dtype({"names": ["bits", "real", "seen"], "formats": ["u4", "f4", "u4"], "offsets": [0, 0, 4]})
    items = np.zeros(COUNT, union)
    cuda.jit(through_fields, **WAYS[way]).forall(COUNT)(items, np.arange(COUNT))
    assert (items["seen"] == np.float32(1.5).view("u4")).all()


def through_shared(out, order):
    bits, reals = cuda.shared.array(0, np.uint32), cuda.shared.array(0, np.float32)
    halves = cuda.shared.array(0, np.uint8).view(np.uint16)
    t = cuda.threadIdx.x
    bits[t] = 5
    reals[order[t]] = 1.5
    out[0, cuda.grid(1)] = bits[t]
    halves[2 * order[t]] = 7
    out[1, cuda.grid(1)] = bits[t]


@pytest.mark.parametrize("way", WAYS)
def test_dynamic_shared_arrays(device, way):
    out, bits = np.zeros((2, 64 * 64), "u4"), np.float32(1.5).view("u4")
    cuda.jit(through_shared, **WAYS[way])[64, 64, 0, 64 * 4](out, np.arange(64))
    assert (out == [[bits], [bits + 7]]).all()
