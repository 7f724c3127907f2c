"""Tuples and objects as arguments of a file's kernel."""

import dataclasses
import enum
import textwrap
from typing import NamedTuple

import numpy as np
import pytest

import krn
from krn import cuda

KERNELS = """
    @kernel(size=1)
    def unpack(out, given):
        out[0], (out[1], z), out[4] = given
        out[2], out[3] = z.real, z.imag

    @kernel(size=1)
    def fields(out, p):
        out[0], out[1], out[2], out[3], out[4] = p.steps, p.dt, p.pull[2], p.at.y, p.table[1, 0]

    @kernel(size=1)
    def is_wide(out, p):
        out[0] = isinstance(float32(1) * p[0], float64)

    @kernel
    def add(out, pull: float32x3):
        out[grid(1)] += pull[grid(1)]

    @kernel(size=1)
    def shaped(out, shape, pair):
        table = shared(shape, int32)
        out[0], out[1] = table.size, pair[0]

    @kernel(size=1)
    def choose(out, pair):
        out[0] = pair[0] if pair[1] is None else -1

    @kernel(size=1)
    def faulty(out, p):
        out[0] = p.x
        out[1] = p.z
"""


class Point(NamedTuple):
    x: float
    y: float


class Steps(enum.IntEnum):
    FEW = 3


@dataclasses.dataclass
class Params:
    steps: np.int8
    dt: float
    pull: krn.float32x3
    at: Point
    table: np.ndarray


PARAMS = Params(Steps.FEW, 0.5, (0, 0, -9), Point(1, 2.5), np.arange(4, dtype=">i2").reshape(2, 2).T)


@pytest.fixture
def kernels(tmp_path):
    (tmp_path / "k.krn").write_text(textwrap.dedent(KERNELS))
    return krn.load(tmp_path / "k.krn")


def test_a_tuple_changes_with_no_compilation(kernels, device):
    out = np.zeros(5)
    for n in range(3):
        kernels.unpack(out, given=(n, (np.uint8(n + 1), complex(n, -1.5)), True))
        assert out.tolist() == [n, n + 1, n, -1.5, 1]
    assert len(kernels.unpack.signatures) == 1
    assert kernels.unpack.get_max_threads_per_block(kernels.unpack.signatures[0]) > 0


def test_an_object_goes_by_its_fields(kernels, device):
    out = np.zeros(5)
    kernels.fields(out, PARAMS)
    assert out.tolist() == [3, 0.5, -9, 2.5, 1]
    assert "fields" in kernels.fields.emit(out, PARAMS)


def test_only_pythons_floats_follow_the_dialect(kernels, device):
    out = np.zeros(1)
    for number, is_wide in ((0.5, False), (np.float64(0.5), True)):
        kernels.is_wide(out, (number,))
        assert out[0] == is_wide


def test_a_graph_takes_a_new_tuple(kernels, device):
    out = cuda.zeros(3)
    with cuda.capture() as graph:
        kernels.add(out, (1.0, 2.0, 3.0))
    graph.launch()
    graph.set(pull=(10, 20, 30))
    graph.launch()
    assert out.tolist() == [11, 22, 33]
    with pytest.raises(krn.ArgumentError, match="other fields"):
        graph.set(pull=(1, 2))


def test_a_tuple_is_compiled_in_where_it_must_be(kernels, device):
    out = np.zeros(2)
    for shape, first in (((2, 3), 1.5), ((2, 3), 2.5), ((4, 2), 3.5)):
        kernels.shaped[1, 1](out, shape, (first, 0.0))
        assert out.tolist() == [np.prod(shape), first]
    assert len(kernels.shaped.signatures) == 2
    kernels.choose(out, (7, None))
    assert out[0] == 7


def test_the_kernels_own_fault_is_reported(kernels, device):
    with pytest.raises(krn.CompileError, match="'z'"):
        kernels.faulty(np.zeros(2), Point(1, 2))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dt": "soon"}, "the field 'dt' is a str"),
        ({"at": Point(1, None)}, "the field 'at.y' is a NoneType"),
        ({"pull": (1, 2)}, r"the field 'pull': \(1, 2\) is not a float32x3"),
        ({"steps": 300}, "the field 'steps': .*300"),
        ({"table": np.zeros(300)}, "more than 256 numbers"),
        ({"table": np.zeros(1, object)}, "the field 'table': a kernel cannot use elements of object"),
        ({"dt": 2**64}, "the field 'dt' does not fit in 64 bits"),
    ],
)
def test_a_field_that_cannot_be_passed_is_named(kernels, changes, message):
    with pytest.raises(krn.ArgumentError, match=f"argument '2' of 'fields': .*{message}"):
        kernels.fields(np.zeros(5), dataclasses.replace(PARAMS, **changes))


def test_a_device_array_is_no_field(kernels):
    with pytest.raises(krn.ArgumentError, match="'table' is a device array"):
        kernels.fields(np.zeros(5), dataclasses.replace(PARAMS, table=cuda.zeros(2)))
