"""Clyther's dialect, and the same features under krn's own names."""

import numpy as np
import pytest

from language.conftest import assert_close

CLYTHER = """
    import math
    import clyther as cly
    import clyther.runtime as clrt
    import opencl as cl
    from clyther.types import float2
    from ctypes import Structure, c_float, c_int, c_ubyte
"""


def launch(krn, device, dialect, source, *words, **arguments):
    file = krn.write("k.py", CLYTHER + source[1:]) if dialect == "clyther" else krn.write("k.krn", source)
    return krn.launch(file, *words, f"--device={device}", **arguments)


GEOMETRY = {
    "clyther": """
    @cly.global_work_size(lambda out: [out.shape[0], out.shape[1] * 2 / 2])
    @cly.local_work_size(lambda out, width: [width, 1])
    @cly.kernel
    def k(out, width=2):
        x, y = clrt.get_global_id(0), clrt.get_global_id(1)
        out[x, y, :3] = clrt.get_local_id(0), clrt.get_group_id(0), clrt.get_local_size(0)
        out[x, y, 3:] = clrt.get_num_groups(1), clrt.get_global_size(0), clrt.get_global_id(2)
    """,
    "krn": """
    @kernel(size=lambda out: out.shape[:2], block=lambda width: (width, 1))
    def k(out, width=2):
        x, y, z = grid(3)
        out[x, y, :] = local_id(0), group_id(0), local_size(0), group_count(1), gridsize(1), z
    """,
}


@pytest.mark.parametrize("dialect", GEOMETRY)
def test_size_rules_and_thread_indices(krn, device, dialect):
    out = launch(krn, device, dialect, GEOMETRY[dialect], out=np.zeros((6, 5, 6), np.int32), width=3)["out"]
    assert out.tolist() == [[[x % 3, x // 3, 3, 5, 6, 0]] * 5 for x in range(6)]


REDUCTION = """
    def larger(a, b):
        return a if a > b else b

    {decorators}
    def k(combine, out, data, scratch, start=0.0):
        me = {index}
        scratch[me] = combine(start, data[me])
        for half in [8, 4, 2, 1]:
            {barrier}
            if me < half < data.size:
                scratch[me] = combine(scratch[me], scratch[me + half])
        if me == 0:
            out[0] = scratch[0]
"""
REDUCTIONS = {
    "clyther": REDUCTION.format(
        decorators="@cly.global_work_size(lambda data: data.size)\n    @cly.local_work_size([8])\n    @cly.kernel",
        index="clrt.get_local_id(0)",
        barrier="clrt.barrier(clrt.CLK_LOCAL_MEM_FENCE | clrt.CLK_GLOBAL_MEM_FENCE)",
    ),
    "krn": REDUCTION.format(decorators="@kernel(size=8, block=8)", index="local_id(0)", barrier="barrier()"),
}


@pytest.mark.parametrize(
    ("dialect", "scratch"), [("clyther", "cl.local_memory('f', ndim=1, shape=[8])"), ("krn", "shared(8, float32)")]
)
def test_functions_and_local_memory_as_arguments(krn, device, dialect, scratch):
    data = np.array([3, -1, 4, 1.5, -5, 9, 2, 6], np.float32)
    arguments = {"out": np.zeros(1, np.float32), "data": data, "scratch": scratch}
    assert launch(krn, device, dialect, REDUCTIONS[dialect], combine="larger", **arguments)["out"] == data.max()
    got = launch(krn, device, dialect, REDUCTIONS[dialect], combine="lambda a, b: a + b", start=1, **arguments)
    assert got["out"] == (data + 1).sum()


VECTORS = {
    "clyther": """
    @cly.global_work_size(lambda points: [points.size])
    @cly.kernel
    def k(points, colours, shift):
        i = clrt.get_global_id(0)
        points[i].x = clrt.native_sqrt(c_float(i) / c_float(points.size)) + clrt.native_cos(0.0) * math.sin(i)
        points[i].y += i / 2 + c_int(2.9) + c_ubyte(256 + i)
        p = points[i] * 2 + shift
        p.y = -p.y
        colours[i] = cl.cl_float4(p, float2(1, i)).wzyx
        colours[i].s1 += clrt.dot(p, shift) + clrt.length(shift)
    """,
    "krn": """
    @kernel
    def k(points, colours: float32x4[:], shift):
        i = grid(1)
        points[i].x = math.sqrt(i / points.size) + math.sin(i)
        points[i].y += i // 2 + int32(2.9) + uint8(256 + i)
        p = points[i] * 2 + shift
        p.y = -p.y
        colours[i] = float32x4(p, float32x2(1, i)).wzyx
        colours[i].y += dot(p, shift) + length(shift)
    """,
}


@pytest.mark.parametrize(("dialect", "shift"), [("clyther", "cl.cl_float2(3, 4)"), ("krn", "float32x2(3, 4)")])
def test_vectors(krn, device, dialect, shift):
    arrays = {"points": np.ones((5, 2), np.float32), "colours": np.zeros((5, 4), np.float32)}
    got = launch(krn, device, dialect, VECTORS[dialect], shift=shift, **arrays)
    i = np.arange(5)
    points = np.stack([np.sqrt(i / 5) + np.sin(i), 3 + i // 2 + i], axis=1)
    x, y = 2 * points[:, 0] + 3, -2 * points[:, 1] - 4
    np.testing.assert_allclose(got["points"], points, atol=1e-3)
    np.testing.assert_allclose(got["colours"], np.stack([i, 6 + 3 * x + 4 * y, y, x], axis=1), atol=1e-2)


def test_vectors_of_integers_widen_as_their_components_would(krn, device):
    source = """
    def halve(v: uint8x4) -> uint8x4:
        return v // 2

    @kernel
    def k(a: uint8x4[:], b: int32x4[:], narrow: uint8x4[:, :], wide: int64x4[:, :]):
        i = grid(1)
        total = uint8x4(0)
        for _ in range(3):
            total += a[i]
        narrow[i, 0], narrow[i, 1], narrow[i, 2] = (a[i] + a[i]) // 2, total // 3, halve(a[i] + a[i])
        wide[i, 0], wide[i, 1], wide[i, 2], wide[i, 3] = a[i] * 300 >> 1, -a[i], b[i] * b[i] - a[i], ~a[i] << 4
    """
    a = np.random.default_rng(0).integers(0, 256, (5003, 4))
    b = np.random.default_rng(1).integers(-(2**31), 2**31, a.shape)
    arrays = {"narrow": np.zeros((len(a), 3, 4), np.uint8), "wide": np.zeros((len(a), 4, 4), np.int64)}
    got = launch(krn, device, "krn", source, f"--size={len(a)}", a=a.astype("u1"), b=b.astype("i4"), **arrays)
    np.testing.assert_array_equal(got["narrow"], np.stack([a, a, 2 * a % 256 // 2], axis=1))
    np.testing.assert_array_equal(got["wide"], np.stack([a * 300 >> 1, -a, b * b - a, ~a << 4], axis=1))


def test_clythers_vectors_wrap_as_opencls_do(krn, device):
    source = """
    @cly.task
    def k(out):
        v = cl.cl_uchar2(200, 100)
        v = (v + v) / 2
        out[0], out[1] = v.x, v.y
    """
    assert launch(krn, device, "clyther", source, out=np.zeros(2, np.int32))["out"].tolist() == [72, 100]


METHODS = """
        def area(self, scale=1):
            return self.width * self.height * scale

    {decorator}
    def k(out, box, boxes):
        grown = Box(box.width + 1, height=2)
        grown.height += 1
        out[:] = box.area(), box.area(scale=2), grown.area(), boxes[1].area(), 0.1
"""
STRUCTS = {
    "clyther": "\n    class Box(Structure):\n        _fields_ = [('width', cl.cl_float), ('height', c_int)]\n"
    + METHODS.format(decorator="@cly.task"),
    "krn": "\n    class Box:\n        width: float32\n        height: int32\n"
    + METHODS.format(decorator="@kernel(size=1)"),
}


@pytest.mark.parametrize("dialect", STRUCTS)
@pytest.mark.parametrize("compiled_in", [True, False], ids=["written out", "a record"])
def test_structs_with_methods(krn, device, dialect, compiled_in):
    boxes = np.array([(1.5, 4), (2.5, 2)], [("width", "f4"), ("height", "i4")])
    box = "Box(1.5, 4.9)" if compiled_in else boxes[:1].reshape(())
    out = launch(krn, device, dialect, STRUCTS[dialect], out=np.zeros(5), box=box, boxes=boxes)["out"]
    assert_close(out, [6, 12, 7.5, 5, float(np.float32(0.1)) if dialect == "clyther" else 0.1])


@pytest.mark.parametrize(
    "definition",
    [
        "class Base:\n    low: float32\nclass Box(Base):\n    high: float32 = 7",
        "class Base:\n    def __post_init__(self): self.high = 7\nclass Box(Base):\n    high: float32",
        "class Box:\n    def __init__(self, low): self.high = low + 6",
    ],
    ids=["inherited fields", "an inherited hook", "a constructor"],
)
def test_a_class_is_made_alike_inside_and_outside_a_kernel(krn, device, definition):
    file = krn.write("k.krn", f"{definition}\nBOX = Box(1)\n@kernel\ndef k(out):\n    out[:] = Box(1).high, BOX.high\n")
    assert krn.launch(file, "--size=1", f"--device={device}", out=np.zeros(2))["out"].tolist() == [7, 7]


def test_a_task_runs_once_and_prints_as_python_2_does(krn, device):
    file = krn.write("k.py", CLYTHER + "    @cly.task\n    def k(n):\n        print 'half of', n, 'is', n / 2\n")
    assert krn("run", file, "n=-7", f"--device={device}").stdout == "half of -7 is -3\n"


def test_krns_names_are_imported_in_a_python_file(krn, device):
    file = krn.write(
        "k.py",
        """
        import krn
        from krn import kernel, grid, float32, atomic

        @kernel
        def k(counts: krn.int32[:], data: float32[:], scale: float32 = 2):
            atomic.add(counts, int(data[grid(1)] * scale), 1)
    """,
    )
    data = np.linspace(0, 1.9, 50, dtype=np.float32)
    got = krn.launch(file, "--size=50", f"--device={device}", counts=np.zeros(4, np.int32), data=data)
    assert got["counts"].tolist() == np.bincount((data * 2).astype(int)).tolist()
