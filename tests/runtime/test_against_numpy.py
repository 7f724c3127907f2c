"""Views, array operations and DLPack through the C API, beside NumPy."""

import ctypes
import itertools
import random

import numpy as np
import pytest

from binding import ALL_AXES, TYPES, Handle, KrnError, Library, integers, make_args
from harness import BUILD, unsanitized
from jobs import Input

pytestmark = unsanitized
NONE = -(2**63)
ADD = "lambda a, b: a + b"


class Pair:
    """An array of krn's, and NumPy's array that it should equal."""

    def __init__(self, library, handle, mirror):
        self.library, self.handle, self.mirror = library, handle, mirror

    def view(self, name, mirror, *arguments):
        return Pair(self.library, self.library.make(f"array_{name}", "array_free", self.handle, *arguments), mirror)

    def slice(self, axis, start=None, stop=None, step=1):
        mirror = self.mirror[(slice(None),) * (axis % self.mirror.ndim) + (slice(start, stop, step),)]
        return self.view("slice", mirror, axis, *(NONE if bound is None else bound for bound in (start, stop)), step)

    def transpose(self, *axes):
        return self.view("transpose", self.mirror.transpose(axes), (ctypes.c_int * len(axes))(*axes))

    def check(self, **tolerance):
        shape = self.library.call("array_shape", self.handle)[: self.library.call("array_rank", self.handle)]
        got = np.empty(shape, list(TYPES)[self.library.call("array_type", self.handle) - 1])
        self.library.read(self.handle, got)
        assert (got.dtype, got.shape) == (self.mirror.dtype, self.mirror.shape)
        (np.testing.assert_allclose if tolerance else np.testing.assert_array_equal)(got, self.mirror, **tolerance)


class Session:
    def __init__(self, name):
        self.library = Library(BUILD)
        self.device = self.library.make("open", "close", name.encode(), None) if name else None
        self.random = np.random.default_rng(0)

    def array(self, *shape, dtype="int32"):
        values = self.random.integers(0, 50, shape).astype(dtype)
        handle = self.library.zeros(self.device, Input(shape, values.dtype.type))
        self.library.write(handle, values)
        return Pair(self.library, handle, values)

    def finish(self, name, arguments, wanted, out):
        place = ctypes.c_void_p(out.handle.address if out else None)
        self.library.call(name, self.device, None, *arguments, ctypes.byref(place))
        if not out:
            return Pair(self.library, Handle(place.value, self.library.functions["array_free"]), np.asarray(wanted))
        out.mirror[...] = wanted
        return out

    def elementwise(self, function, *operands, out=None):
        args = make_args({at: getattr(operand, "handle", operand) for at, operand in enumerate(operands)})
        wanted = eval(function)(*(getattr(operand, "mirror", operand) for operand in operands))
        return self.finish("elementwise", (function.encode(), args, len(args)), wanted, out)

    def reduce(self, function, array, axis, wanted, initial=None, out=None):
        start = None if initial is None else make_args({0: initial})
        return self.finish(
            "reduce", (function.encode(), array.handle, ALL_AXES if axis is None else axis, start), wanted, out
        )

    def assign(self, target, source):
        self.library.call("assign", self.device, target.handle, make_args({0: getattr(source, "handle", source)})[0])
        target.mirror[...] = getattr(source, "mirror", source)


@pytest.fixture
def session(device):
    return Session(device)


def test_every_slice_of_a_short_axis():
    array = Session(None).array(2, 4)
    bounds = [None, *range(-4, 5)]
    for start, stop, step in itertools.product(bounds, bounds, [1, 2, 3, 9, -1, -2, -(2**63) + 1]):
        array.slice(-1, start, stop, step).check()
    for bounds, message in [((5, 0, 1), "start, 5, is out"), ((0, -5, 1), "stop, -5, is out"), ((0, 1, 0), "is 0")]:
        with pytest.raises(KrnError, match=message):
            array.view("slice", None, 1, *bounds)


def test_reshape_succeeds_where_numpy_needs_no_copy():
    session, choose = Session(None), random.Random(0)
    outcomes = set()
    for _ in range(600):
        array = session.array(4, 1, 6, 4).slice(choose.randrange(4), step=choose.choice([1, 1, 2, -1]))
        array = array.transpose(*choose.sample(range(4), 4)) if choose.random() < 0.4 else array
        shape = [choose.choice([1, 2, 2, 3, 4]) for _ in range(choose.randrange(3))]
        shape.insert(choose.randint(0, len(shape)), -1)
        try:
            wanted = array.mirror.reshape(shape)
        except ValueError:
            wanted = None
        outcomes.add(is_view := wanted is not None and np.shares_memory(wanted, array.mirror))
        if is_view:
            array.view("reshape", wanted, len(shape), integers(shape)).check()
            continue
        with pytest.raises(KrnError, match="cannot take the shape" if wanted is None else "strides do not allow"):
            array.view("reshape", None, len(shape), integers(shape))
    assert outcomes == {True, False}


def test_broadcast_and_transpose():
    array = Session(None).array(3, 1)
    array.view("broadcast", np.broadcast_to(array.mirror, (2, 3, 5)), 3, integers((2, 3, 5))).transpose(
        -1, 0, 1
    ).check()
    array.view("transpose", array.mirror.T, None).check()
    with pytest.raises(KrnError, match=r"shape \(3, 1\), which does not broadcast to \(4, 2\)"):
        array.view("broadcast", None, 2, integers((4, 2)))
    with pytest.raises(KrnError, match="axis 1 twice"):
        array.view("transpose", None, (ctypes.c_int * 2)(1, -1))


@pytest.mark.parametrize(
    "shapes",
    [
        ((), ()),
        ((0, 3), (3,)),
        ((300_001,), (1,)),
        ((700, 1), (403,)),
        ((70_000, 3), (3,)),
        ((5, 1, 40), (7, 1)),
        ((2, 1, 3, 1, 2), (4, 1, 5, 1)),
    ],
    ids=str,
)
def test_elementwise_broadcasts(session, shapes):
    left, right = (session.array(*shape, dtype="float32") for shape in shapes)
    session.elementwise("lambda a, b, c: a * c - b", left, right, np.float32(2)).check()


def test_elementwise_result_has_the_functions_type(session):
    a = session.array(9, 40, dtype="float32").transpose(1, 0)
    session.elementwise("lambda a: a > 20", a).check()
    session.elementwise("lambda a, b: a * 1j + b", a, session.array(9, dtype="float64")).check()


def test_overlap_gives_numpys_result(session):
    a = session.array(5000)
    session.assign(a.slice(0, 1), a.slice(0, None, -1))
    session.elementwise(ADD, a, a.slice(0, step=-1), out=a)
    session.elementwise(ADD, a, a.slice(0, 7, 8), out=a)
    session.assign(a, a)
    a.check()


def test_assignment_fills_broadcasts_and_converts(session):
    a = session.array(6, 50, dtype="uint8")
    session.assign(a.slice(1, step=2), np.int32(7))
    session.assign(a.slice(0, 1, step=2), session.array(50, dtype="float32"))
    on_host = Session(None).array(50, 2, dtype="uint8")
    session.assign(a.slice(0, 0, 2), on_host.transpose(1, 0))
    session.assign(on_host.slice(1, 0, 1), a.slice(0, 3, 4).transpose(1, 0))
    a.check()
    on_host.check()


@pytest.mark.parametrize("length", [1, 6, 255, 256, 1027, 70_001, 3_000_002])
def test_sum_of_any_length(session, length):
    a = session.array(length)
    session.reduce(ADD, a, None, a.mirror.sum() + 5, initial=np.int32(5)).check()


@pytest.mark.parametrize("shape", [(3, 9001), (9001, 3), (70_000, 260), (5, 300, 41)], ids=str)
def test_reduction_along_each_axis(session, shape):
    a = session.array(*shape, dtype="uint8")
    for axis in range(len(shape)):
        session.reduce(ADD, a, axis, a.mirror.sum(axis, np.int64)).check()


def test_reduction_of_views_into_views(session):
    a = session.array(4, 5, 6, 7, dtype="float32").slice(3, step=2).slice(1, 1, 4).transpose(2, 0, 3, 1)
    session.reduce("max", a, None, a.mirror.max()).check()
    out = session.array(3, 4, 6, dtype="float64")
    session.reduce("min", a, 1, a.mirror.min(1), out=out.transpose(2, 1, 0))
    out.check()
    square = session.array(40, 40)
    row = square.slice(0, 3, 4).view("reshape", square.mirror[3], 1, integers([40]))
    session.reduce(ADD, square, 1, square.mirror.sum(1), out=row)
    square.check()


@pytest.mark.parametrize(
    ("dtype", "function", "reference"),
    [("bool", "lambda a, b: a and b", np.all), ("complex64", ADD, np.sum), ("float16", "max", np.max)],
)
def test_reduction_of_other_types(session, dtype, function, reference):
    a = session.array(3000, dtype=dtype)
    session.reduce(function, a, 0, reference(a.mirror)).check()


def test_long_float_sum_stays_accurate(session):
    a = session.array(1 << 23, dtype="float32")
    session.reduce(ADD, a, 0, np.float32(a.mirror.sum(dtype=np.float64))).check(rtol=1e-6)


def test_dlpack_both_ways_with_numpy():
    library, python = Library(BUILD), ctypes.pythonapi
    python.PyCapsule_GetPointer.restype, python.PyCapsule_New.restype = ctypes.c_void_p, ctypes.py_object
    name, used = b"dltensor_versioned", b"used_dltensor_versioned"

    class Exporter:
        def __dlpack__(self, **_):
            return python.PyCapsule_New(ctypes.c_void_p(library.call("array_to_dlpack", pair.handle)), name, None)

    for dtype in TYPES:
        source = np.arange(24).astype(dtype).reshape(4, 6)[::-1, 1::2]
        capsule = ctypes.py_object(source.__dlpack__(max_version=(1, 0)))
        handle = library.make("array_from_dlpack", "array_free", None, python.PyCapsule_GetPointer(capsule, name))
        python.PyCapsule_SetName(capsule, used)
        pair = Pair(library, handle, source)
        pair.check()
        back = np.from_dlpack(Exporter())
        assert (back.dtype, back.strides, back.ctypes.data) == (source.dtype, source.strides, source.ctypes.data)
