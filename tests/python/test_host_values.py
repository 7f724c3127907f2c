"""Vectors, fixed extents and classes as element types on the host. Expected values come from Python and NumPy."""

import collections
import dataclasses
import pickle

import numpy as np
import pytest

import krn
from krn import cuda, float32, float32x3, float64x2, grid, int8, int16

PULL, FINE = float32x3(1, -2, 0.5), float64x2(0.1, np.inf)
BOTH = pytest.mark.parametrize("make", [krn.kernel, cuda.jit])


def test_a_vector_on_the_host():
    v = float32x3(1, 2, 0.1)
    assert (list(v), v.z, len(v), repr(v)) == ([1, 2, np.float32(0.1)], np.float32(0.1), 3, "float32x3(1.0, 2.0, 0.1)")
    assert float32x3(2) == float32x3([2, 2, 2]) == float32x3(krn.int32x2(2), 2) != v
    assert {pickle.loads(pickle.dumps(v))} == {v}
    assert np.asarray(v).dtype == np.float32
    assert krn.typeof(v) == float32x3
    assert float32x3(float32, np.int8).args == (float32, int8)
    assert float32x3().args == ()
    with pytest.raises(AttributeError):
        v.x = 2
    for wrong in (1, 2), (1, 2, 3j), (1, 2, float32), ([1],), (1, 2, "3"):
        with pytest.raises(TypeError, match="float32x3 takes"):
            float32x3(*wrong)


@dataclasses.dataclass
class Wind:
    speed: float32x3
    gust: object


WIND = Wind(float32x3(4, 5, 6), float32x3(7))


@BOTH
def test_a_vector_as_a_global_a_field_and_an_argument(make):
    @make
    def fill(out, plain, annotated: float32x3, wind):
        out[0] = PULL.zyx * 2 + PULL.x
        out[1] = WIND.speed + WIND.gust
        out[2] = plain.zyx + annotated
        out[3] = wind.speed * wind.gust
        out[4, :2] = FINE

    for a in np.array([1.0, 2, 3]), np.array([-4, 0.5, 8]):
        out, v = np.zeros((5, 3)), float32x3(*a)
        fill[1, 1](out, v, v, Wind(v, float32x3(2)))
        np.testing.assert_array_equal(out, [[2, -3, 3], [11, 12, 13], a[::-1] + a, a * 2, [0.1, np.inf, 0]])
    assert len(fill.signatures) == 1


@BOTH
def test_a_vector_among_plain_arguments(make):
    @make
    def store(out, v):
        out[:] = v.yx

    for pair in (1, 2), (3, 4), (5, 6):
        out = np.zeros(2)
        store[1, 1](out, krn.int16x2(*pair))
        assert tuple(out) == pair[::-1]
    assert store.signatures == [(krn.float64[::1], krn.int16x2)]
    assert store.inspect_source()


def test_a_vector_that_is_bound_again(monkeypatch):
    @krn.kernel
    def read(out):
        out[0] = PULL.y

    read[1, 1](np.zeros(1))
    monkeypatch.setitem(globals(), "PULL", float32x3(9))
    with pytest.warns(RuntimeWarning, match="PULL.* has changed"):
        read[1, 1](np.zeros(1))


def test_a_vector_for_a_files_kernel(tmp_path):
    path = tmp_path / "vectors.krn"
    path.write_text("@kernel\ndef fill(out, v, w: float32x3, wind):\n    out[:] = v.zyx + w + wind.gust.zyx + BOUND\n")
    fill, out = krn.load(path, bind={"BOUND": float32x3(100)}).fill, np.zeros(3)
    for a in np.array([1.0, 2, 3]), np.array([-4, 0.5, 8]):
        v = float32x3(a)
        fill.over(1)(out, v, v, Wind(v, v))
        np.testing.assert_array_equal(out, 2 * a[::-1] + a + 100)
    assert len(fill.signatures) == 1


class Tag:
    kind: int8
    weight: float


class Body:
    alive: bool
    place: float32x3
    turn: float32[3, 3]
    tags: "Tag[2]"
    count: int
    last: int16

    def trace(self):
        return self.turn[0, 0] + self.turn[1, 1] + self.turn[2, 2]


def test_fixed_extents():
    @krn.kernel
    def turn(points: float32[:, 3], m: float32[3, 3]):
        points[grid(1)] = m @ points[grid(1)]

    @cuda.jit(krn.void(float32[:, 3], float32[3, 3]))
    def signed(points, m):
        points[cuda.grid(1)] = m @ points[cuda.grid(1)]

    m = np.arange(9, dtype=np.float32).reshape(3, 3)
    for kernel in turn, signed:
        points = m[:2].copy()
        kernel[1, 2](points, m)
        np.testing.assert_array_equal(points, m[:2] @ m.T)
        assert kernel.emit(float32[:, 3], float32[3, 3])
        with pytest.raises(krn.Error):
            kernel[1, 2](points, m[:2])
    assert float32[:, 3] != float32[:, :] == krn.types.Array(float32, 2, "A")
    assert repr(float32[3, ::1]) == "float32[3, ::1]"
    with pytest.raises(KeyError):
        float32[-1]


def test_a_class_as_an_element_type():
    tag = np.dtype([("kind", "i1"), ("weight", "f8")], align=True)
    fields = [("alive", "?"), ("place", "f4", 3), ("turn", "f4", (3, 3)), ("tags", tag, 2), ("count", "i8")]
    assert krn.from_dtype(Body).dtype == np.dtype([*fields, ("last", "i2")], align=True)

    @krn.kernel
    def fill(bodies: "Body[:]"):
        body = bodies[grid(1)]
        body.turn[:] = np.eye(3) * grid(1)
        body.tags[1].weight = 2.5
        body.last = int16(body.trace())

    bodies = cuda.device_array(4, Body)
    fill.over(4)(bodies)
    host = bodies.copy_to_host()
    assert (host["last"].tolist(), host["tags"]["weight"][:, 1].tolist()) == ([0, 3, 6, 9], [2.5] * 4)
    assert cuda.zeros(2, float32x3).shape == (2, 3)
    with pytest.raises(TypeError, match="field 'gust' has no fixed type"):
        cuda.device_array(4, Wind)


@dataclasses.dataclass
class Spring:
    k: float

    def __post_init__(self):
        self.log, self.history = [print], np.zeros(1000)
        self.twice, self.row = 2 * self.k, np.arange(3) * self.k
        self.name = f"spring {self.k}"


@BOTH
def test_an_argument_brings_assigned_fields(make):
    @make
    def read(out, spring):
        out[0] = spring.k + spring.twice + spring.row[2]

    for spring in Spring(1.5), Spring(4.0):
        out = np.zeros(1)
        read[1, 1](out, spring)
        assert out[0] == spring.k + spring.twice + spring.row[2]
    assert len(read.signatures) == 1


@dataclasses.dataclass
class Checked:
    x: int

    def __post_init__(self):
        self.x = abs(self.x)


@dataclasses.dataclass
class Made:
    x: int
    y: int = dataclasses.field(default_factory=lambda: 3)


@dataclasses.dataclass
class Own:
    x: int

    def __init__(self, x):
        self.x = x + 1


@dataclasses.dataclass(init=False)
class Base:
    x: int


class Derived(Base):
    def __init__(self, x):
        self.x = x


Pair = collections.namedtuple("Pair", "x y", defaults=[0])


class Started(Pair):
    def __init__(self, *fields):
        pass


@pytest.mark.parametrize("kind", [Checked, Made, Own, Derived, Pair])
def test_equality_goes_by_fields(kind):
    other = Pair if issubclass(kind, tuple) else Made if kind is Checked else Checked

    def compare(out, n, given):
        a, b, c = kind(n), kind(n), kind(n + 1)
        out[0], out[1], out[2], out[3] = a == b, a == c, a != b, a != c
        out[4], out[5] = a == given, a == other(n)
        out[6] = a != None  # noqa: E711

    wanted, got = np.zeros(7), np.zeros(7)
    compare(wanted, 2, kind(2))
    cuda.jit(compare)[1, 1](got, 2, kind(2))
    np.testing.assert_array_equal(got, wanted)


def test_a_named_tuple_with_an_init_compares_by_fields():
    def compare(out, a, b, c):
        out[0], out[1], out[2], out[3] = a == b, a == c, a != b, a == (1, 2)

    wanted, got, values = np.zeros(4), np.zeros(4), (Started(1, 2), Started(1, 2), Started(1, 3))
    compare(wanted, *values)
    cuda.jit(compare)[1, 1](got, *values)
    np.testing.assert_array_equal(got, wanted)
