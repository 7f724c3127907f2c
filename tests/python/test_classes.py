"""Live classes, partial functions, imports and types in kernels. Plain Python runs the same code as the oracle."""

import copy
import dataclasses
import functools
import sys
import typing
from types import ModuleType

import numba
import numpy as np
import pytest
from numba.experimental import jitclass

import krn
from krn import cuda, float32


def as_python_does(function, *arguments, make=cuda.jit):
    wanted, got = np.zeros(12), np.zeros(12)
    function(wanted, *copy.deepcopy(arguments))
    make(function)[1, 1](got, *arguments)
    np.testing.assert_allclose(got, wanted, rtol=1e-6)


def refused(function, message, *arguments):
    with pytest.raises(krn.CompileError, match=message):
        cuda.jit(function)[1, 1](np.zeros(1), *arguments)


class Vec:
    SCALE = 10

    def __init__(self, x, y=0.0):
        self.x, self.y = x, y

    def __repr__(self):
        return f"Vec({', '.join(map(repr, vars(self).values()))})"

    def __add__(self, other: "Vec") -> "Vec":
        return Vec(self.x + other.x, self.y + other.y)

    def __mul__(self, by):
        return Vec(self.x * by, self.y * by)

    __rmul__ = __mul__

    def __iadd__(self, other):
        self.x += 2 * other.x
        return self

    def __neg__(self):
        return ORIGIN + self * -1

    def __matmul__(self, other):
        return self.x * other.x + self.y * other.y

    def __abs__(self):
        return (self @ self) ** 0.5

    def __eq__(self, other):
        return self.x == other.x

    def __lt__(self, other):
        return self.y < other.y

    def __len__(self):
        return 7

    def __bool__(self):
        return self.y > 0

    def __getitem__(self, axis):
        return self.y if axis == 0 else self.x

    def __setitem__(self, axis, value):
        self.y = value + axis

    def __contains__(self, value):
        return value > self.x

    def __call__(self, t):
        return self.x + t * self.y

    @property
    def total(self):
        return self.x + self.y

    @staticmethod
    def unit():
        return Vec(1.0)

    @classmethod
    def both(cls, value):
        return cls(value, value)

    def scaled(self):
        return self.x * self.SCALE


ORIGIN = Vec(0.5, 0.25)


@pytest.mark.parametrize("make", [cuda.jit, krn.kernel])
def test_operators_and_methods(make):
    def k(out):
        a, b = Vec(3.0, 4.0), Vec.both(2.0)
        out[0] = (2 * a + b * 3).total
        out[1] = (-a).x + abs(a) + a @ Vec.unit()
        out[2] = (a == Vec(3.0)) + 2 * (a != b) + 4 * (b < a) + 8 * (b > a)
        out[3] = len(a) + a[0] + (100 if Vec.unit() else 0) + (5 in a)
        a += b
        a[1] = 6.0
        out[4] = a(2) + a.scaled()

    as_python_does(k, make=make)


def test_a_constructor_does_not_run_again():
    class Doubled:
        def __init__(self, half):
            self.log = sys.stderr
            self.__set(half)

        def __set(self, half):
            self.__whole = 2 * half

        def get(self):
            return self.__whole

    class Slotted:
        __slots__ = ("inner", "n")

        def __init__(self, n):
            self.n, self.inner = n + 1, Vec(n * 1.0)

    doubled, slotted = Doubled(4), Slotted(2)
    getter = doubled.get

    def k(out, given, vec):
        out[0] = doubled.get() + 100 * getter()
        out[1] = (given if out[0] > 0 else slotted).n + Slotted(7).inner.x
        out[2] = (given.inner + vec + ORIGIN).total

    as_python_does(k, Slotted(5), Vec(1.0, 2.0))


def test_inheritance_follows_pythons_order():
    class Shape:
        def __init__(self, size):
            self.size = size

        def area(self):
            return self.size

    class Padded(Shape):
        def __init__(self, size):
            super().__init__(size + 1)
            self.pad = 0.5

        def area(self):
            return super().area() + self.pad

    class Twice(Shape):
        def area(self):
            return 2 * super().area()

    class Both(Padded, Twice):
        def __init__(self, size):
            Padded.__init__(self, size * 10)

    made = Both(1.0)

    def k(out, given):
        out[0] = Both(2.0).area()
        out[1] = made.area() + 100 * given.area()
        out[2] = isinstance(given, Twice) + 2 * isinstance(Twice(1.0), Padded)

    as_python_does(k, Both(3.0))


def test_dataclasses():
    @dataclasses.dataclass(slots=True)
    class Base:
        x: float
        y: float = 2.0

    @dataclasses.dataclass
    class Derived(Base):
        at: Vec = dataclasses.field(default_factory=lambda: Vec(9.0), compare=False)
        boost: dataclasses.InitVar[float] = 1.0
        total: float = dataclasses.field(init=False)
        late: int = dataclasses.field(default=3, kw_only=True)

        def __post_init__(self, boost):
            self.x *= boost
            self.total = self.x + self.y

    class Own(Base):
        def __init__(self, x):
            super().__init__(x, -x)

    made = Derived(1.0, boost=5.0)

    def k(out, given):
        one = Derived(2.0, 3.0, Vec(1.0), 4.0, late=6)
        out[0] = one.total + one.at.x + one.late
        out[1] = Derived(1.0).at.x + Own(4.0).y + Base(1.0).y
        out[2] = (made if out[0] > 0 else given).x + given.total
        out[3] = Derived(1.0) == Derived(1.0, at=Vec(0.0))

    as_python_does(k, Derived(2.0, boost=3.0))


def test_a_named_tuple_has_its_own_arithmetic_and_a_jitclass_its_types():
    class Pair(typing.NamedTuple):
        a: float
        b: float

        def __add__(self, other):
            return Pair(self.a + other.a, self.b + other.b)

    class Counter:
        def __init__(self, start):
            self.count = start

        def step(self):
            self.count += 1

    compiled = jitclass([("count", numba.int32)])(Counter)

    def k(out):
        counter = compiled(2.5)
        counter.step()
        out[0], out[1] = counter.count, (Pair(1.0, 2.0) + Pair(3.0, 4.0)).b

    out = np.zeros(2)
    cuda.jit(k)[1, 1](out)
    assert out.tolist() == [np.int32(2.5) + 1, (Pair(1.0, 2.0) + Pair(3.0, 4.0)).b]


def test_an_object_may_hold_a_device_array():
    class Table:
        def __init__(self, values):
            self.values = values

        def __call__(self, i):
            return self.values[i]

    table = Table(cuda.to_device(np.arange(3.0)))
    as_python_does(lambda out, given: out.fill(table(2) + given(1)), Table(np.arange(5.0, 8.0)))


def test_only_a_method_that_is_called_must_not_read_a_global_device_array():
    ones = cuda.to_device(np.ones(1))

    class Probe:
        x: float

        def __init__(self):
            self.x, self.source, self.labels = 2.0, ones, {"a": 1}

        def get(self):
            return self.x

    probe = Probe()
    as_python_does(lambda out, given: out.fill(probe.get() + given.get()), probe)
    refused(lambda out: out.fill(Probe().x), "a method that reads a global device array")


def test_a_constructor_is_read_only_if_the_kernel_can_call_it(monkeypatch):
    class Loaded:
        def __init__(self, x):
            self.x = 2 * x

    located, locate = [], krn._source.locate
    monkeypatch.setattr(krn._source, "locate", lambda live, text: located.append(live) or locate(live, text))
    as_python_does(lambda out, given: out.fill(given.x), Loaded(1.0))
    assert Loaded.__init__ not in located
    as_python_does(lambda out, given: out.fill(type(given)(3.0).x), Loaded(1.0))


def test_what_a_kernel_cannot_do_with_a_class_is_named():
    class Guarded:
        def __init__(self, x):
            self.x = self.given = x

        x = property(lambda self: self.kept, lambda self, x: setattr(self, "kept", 2 * x))

    class Unadded:
        x: float
        __add__ = None

    hiding = Vec(1.0)
    hiding.SCALE = 3
    refused(lambda out: out.fill(Guarded(1).x), "assigns to the property 'x'")
    refused(lambda out: out.fill(len(Unadded(1.0) + Unadded(2.0))), "'Unadded_add' is of the class NoneType")
    refused(lambda out: out.fill(hiding.scaled()), "has no 'SCALE'")


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ("made.x = 5", r"Derived\.x"),
        ("Base.get = lambda self: 0", r"Base\.get"),
        ("Base.__init__ = lambda self, x: None", r"Base\.__init__"),
        ("Derived.make = classmethod(lambda cls: 0)", r"Derived\.make"),
        ("Derived.STEP = 4", r"Derived\.STEP"),
        ("bound = functools.partial(max, 3)", "bound"),
        ("settings.N = 3", "N"),
    ],
)
def test_a_change_is_noticed(change, name, monkeypatch):
    names = {"functools": functools, "settings": ModuleType("krn_test_settings")}
    monkeypatch.setitem(sys.modules, "krn_test_settings", names["settings"])
    text = """if True:
        class Base:
            def __init__(self, x): self.x = x
            def get(self): return self.x
        class Derived(Base):
            STEP = 1
            def __init__(self, x): super().__init__(x)
            def get(self): return super().get() + self.STEP
            @classmethod
            def make(cls): return cls(1)
        made, bound, settings.N = Derived(2), functools.partial(max, 2), 1
        def k(out):
            from krn_test_settings import N
            out[0] = made.get() + Derived.make().x + bound(N)
    """
    exec(text, names)
    k, out = cuda.jit(names["k"]), np.zeros(1)
    k[1, 1](out)
    with monkeypatch.context() as patch:
        patch.setattr(k, "_launch", None)
        k[1, 1](out)  # with no Python code
    exec(change, names)
    with pytest.warns(RuntimeWarning, match=f"^'{name}' has changed"):
        k[1, 1](out)
    assert out[0] == 6


def test_partial_functions():
    def line(x, slope, offset=0):
        return x * slope + offset

    steep = functools.partial(line, slope=3)
    nested = functools.partial(lambda f, x: f(f(x)), functools.partial(steep, offset=1))
    raised = functools.partial(Vec, y=2.0)

    def k(out, given):
        out[0] = steep(2) + steep(2, slope=10)
        out[1] = nested(1) + raised(1.0).total
        out[2] = given(4) + functools.partial(line, out[0], offset=2)(5)

    as_python_does(k, functools.partial(max, 7))


def test_imports_comprehensions_and_libraries(monkeypatch):
    module = ModuleType("krn_test_helpers")
    module.LIMIT, module.twice = 4, lambda x: 2 * x
    monkeypatch.setitem(sys.modules, module.__name__, module)
    x, order, matrix = 100, [2, 0], np.array([[2.0, 1], [0, 3]])
    norm = np.linalg.norm

    def helper(value):
        from math import sqrt  # noqa: I001

        from krn_test_helpers import (
            LIMIT,
            twice as doubled,
        )  # fmt: skip

        return doubled(sqrt(value)) + LIMIT

    def k(out):
        import math, krn_test_helpers as helpers  # noqa: E401, I001  # fmt: skip

        out[0] = helper(9.0) + helpers.LIMIT + math.pi
        out[1] = sum([x * x for x in range(3)]) + x + sum(x for x in (2, 1))
        out[2] = np.linalg.det(matrix) + norm(matrix[0]) + copy.copy(ORIGIN).x
        out[3] = np.array([1.0, 2.0, 4.0])[order].sum()

    def lost(out):
        from krn_test_helpers import absent

        out[0] = absent

    as_python_does(k)
    refused(lost, "'absent' is from an import that fails")


def test_sample_linear_comes_only_by_name():
    out = np.zeros(1)
    krn.kernel(lambda out, image: out.fill(krn.sample_linear(image, (0.5, 0.5))))[1, 1](out, np.full((2, 2), 3.0))
    assert out[0] == 3
    assert "sample_linear" not in krn.__all__


def test_record_types_that_nest_or_have_offsets():
    point = np.dtype([("x", "f4"), ("y", "i2")], align=True)
    body = np.dtype([("id", "u1"), ("at", point), ("path", point, (2,))])
    spaced = np.dtype({"names": ["a", "b"], "formats": [("i2", (2,)), point], "offsets": [20, 4], "itemsize": 32})
    table = np.zeros(2, spaced)
    table["b"]["x"], table["a"] = [1.5, 2.5], [[1, 2], [3, 4]]

    def k(out):
        bodies, spread = np.zeros(2, body), np.zeros(1, spaced)
        bodies[1]["path"][1]["y"] = 7
        spread[0] = table[1]
        out[0] = bodies[1]["path"][1]["y"] + spread[0]["b"]["x"] + spread[0]["a"][1]
        out[1] = body.itemsize + 100 * spaced.itemsize

    as_python_does(k)


def test_times():
    start, step, never = np.datetime64("2001-03-01"), np.timedelta64(3, "12h"), np.datetime64("NaT", "s")
    holidays, hours = np.array(["2001-03-04", "2001-12-25"], "M8[D]"), np.dtype("m8[h]")

    def k(out):
        out[0] = (holidays[1] - start) / step
        out[1] = np.isnat(never) + 2 * (start + step < holidays[0])
        out[2] = step.astype(hours) / np.timedelta64(1, "h")

    as_python_does(k)


def test_bfloat16_is_a_type():
    narrow, out = krn.bfloat16, np.zeros(1)
    cuda.jit(lambda out: out.fill(narrow(1 + 2**-7 + 2**-10)))[1, 1](out)
    assert out[0] == 1 + 2**-7


@dataclasses.dataclass
class Body:
    mass: float32
    inertia: "float32[2, 2]"

    def weight(self):
        return self.mass * self.inertia[1, 1]


def test_annotations_with_structs_and_fixed_extents():
    @krn.kernel
    def k(bodies: "Body[:]", points: "float32[:, 3]", turn: "krn.float32[3, 3]"):
        i = krn.grid(1)
        points[i] = turn @ points[i] * bodies[i].weight() + Body(2, 1.5).weight()

    bodies = np.zeros(2, [("mass", "f4"), ("inertia", "f4", (2, 2))])
    bodies["mass"], bodies["inertia"] = [1, 2], np.arange(8).reshape(2, 2, 2)
    points, turn = np.arange(6, dtype="f4").reshape(2, 3), np.arange(9, dtype="f4").reshape(3, 3)
    wanted = points @ turn.T * (bodies["mass"] * bodies["inertia"][:, 1, 1])[:, None] + 3
    k.over(2)(bodies, points, turn)
    np.testing.assert_array_equal(points, wanted)
    with pytest.raises(krn.Error, match=r"float32\[:, 3\]"):
        k.over(2)(bodies, np.zeros((2, 4), "f4"), turn)


def test_numbas_extension_api_is_refused_for_what_it_is():
    @numba.extending.intrinsic
    def raw(context, x):
        pass

    def stub():
        pass

    @numba.extending.overload(stub, target="cpu")
    def chooser(x):
        return lambda x: x

    for function in raw, stub, chooser, functools.partial(raw):
        refused(lambda out: out.fill(function(1)), "Numba's extension API.*plain function")  # noqa: B023
