"""A device function that the host calls gives what a kernel would get from it."""

import collections
import dataclasses
import math

import numba
import numpy as np
import pytest

import krn
from krn import cuda
from krn.cuda.random import create_xoroshiro128p_states, xoroshiro128p_uniform_float32

on_device = cuda.jit(device=True)
Point = collections.namedtuple("Point", "x y")
RECORD = np.dtype([("id", "i2"), ("place", "f4", (2,))], align=True)


@dataclasses.dataclass(frozen=True)
class Box:
    low: float
    corner: Point


def test_results_of_every_kind(device):
    @on_device
    def many(x, n, given):
        if n > 0:
            return x * x, n + 1, True, x, None, "text", (), Box(x, Point(n, 1j * x)), given
        return x * x, n + 1, False, None, None, "text", (), Box(x, Point(n, 1j * x)), given

    records = np.array([(3, (0.5, math.inf))], RECORD)
    given = np.float32(0.1), np.uint64(2**64 - 1), np.float16(2), np.complex64(1j), np.datetime64("2020-02-29")
    given += krn.float32x3(1, 2, 3), records[0]
    for x, n, after in (3.0, 1, 2), (math.inf, 2**63 - 1, -(2**63)), (-0.0, -5, -4):
        *got, box, back = many(x, n, given)
        assert repr(got) == repr([x * x, after, n > 0, x if n > 0 else None, None, "text", ()])
        assert (type(box), box.low, box.corner.x, box.corner.y.imag) == (Box, x, n, x)
        assert [(type(each), each) for each in back] == [(type(each), each) for each in given]


def test_arrays_change_in_place_and_views_stay_views(device):
    @on_device
    def double(source, target, row):
        local = cuda.local.array((2, 3), np.int16)
        for i in range(2):
            for j in range(3):
                target[i, j] = local[i, j] = 2 * source[i, j]
        return target, (source if row else target)[row, ::-1], local.T

    whole, target = np.arange(24.0).reshape(4, 6), np.zeros((2, 3))
    source = whole[2::-2, 1::2]
    same, view, local = double(source, target, 1)
    assert same is target
    assert np.shares_memory(view, whole)
    assert view.tolist() == source[1, ::-1].tolist()
    assert target.tolist() == local.T.tolist() == (2 * source).tolist()
    assert local.dtype == np.int16

    padded = cuda.to_device(np.zeros((3, 3)))
    view = double(source, row=0, target=padded[1:])[1]
    view[0] = -1
    assert padded.copy_to_host().tolist() == [[0, 0, 0], [26, 30, -1], [2, 6, 10]]

    items = [[0.0] * 3] * 2
    double(source, items, 0)
    assert items == (2 * source).tolist()


def test_it_is_what_a_kernel_gets(device):
    @cuda.jit("float32(float32, int8)", device=True)
    def scaled(x, n):
        return math.sqrt(x) * n + 0.1

    @numba.njit
    def for_the_cpu(x):
        return x + 1

    @on_device
    def draw(states, counts, first, second=for_the_cpu):
        cuda.atomic.add(counts, cuda.grid(1), 1)
        return first(second(xoroshiro128p_uniform_float32(states, 0)), 3)

    @cuda.jit
    def k(out, states, counts):
        for i in range(3):
            out[i] = draw(states, counts, scaled)

    wanted, counts = np.zeros(3, "f4"), np.zeros(1, "i4")
    k[1, 1](wanted, create_xoroshiro128p_states(1, 7), counts)
    states = create_xoroshiro128p_states(1, 7)
    assert [draw(states, counts, scaled) for _ in range(3)] == list(wanted)
    assert counts[0] == 6
    result = scaled(4, 259)
    assert (type(result), result) == (np.float32, np.float32(6.1))


def test_faults_and_mistakes_are_exceptions(device):
    @on_device
    def pick(array, index, divisor):
        if index == 7:
            raise KeyError("seven")
        return array[index] // divisor

    array = np.array([0, 9])
    for arguments, error, words in (
        ((array, 2, 1), IndexError, r"test_host_calls\.py.*out of bounds"),
        ((array, 1, 0), ZeroDivisionError, "zero"),
        ((array, 7, 1), KeyError, "seven"),
        ((array, 1), TypeError, "divisor"),
        ((array, 1, {}), TypeError, "argument 'divisor' of 'pick'"),
        ((array, 1, "text"), krn.CompileError, "string"),
    ):
        with pytest.raises(error, match=words):
            pick(*arguments)
    assert pick(array, -1, 2) == 4
    with pytest.raises(krn.CompileError, match="cannot come back to the host"):
        on_device(lambda: math.sin)()


@pytest.mark.long
def test_a_global_device_array_and_recursion():
    table = cuda.to_device(np.array([5, 0, 7]))

    @on_device
    def factorial(n):
        return n * factorial(n - 1) if n > 1 else 1

    assert factorial(20) == math.factorial(20)
    assert on_device(lambda start: table[start:])(1).copy_to_host().tolist() == [0, 7]


def test_a_list_of_integers_is_not_written():
    @cuda.jit(device=True)
    def halve(out):
        out[0] = 0.5

    with pytest.raises(TypeError, match="read-only"):
        halve([0, 0])
