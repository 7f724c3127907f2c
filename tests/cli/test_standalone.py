"""`krn emit --standalone`: the output builds with no warning, and its launchers agree with NumPy."""

import ctypes
import functools

import numpy as np
import pytest

from harness import Krn, assert_identical
from standalone import NVCC, Failure, Program, compile_text

STREAMS = """
    @kernel
    def saxpy(a: float32, x: float32[:], y: float32[::1]):
        i = grid(1)
        y[i] += a * x[i]

    @kernel
    def transpose(source: int16[:, ::1], target: int16[:, ::1]):
        x, y = grid(2)
        target[y, x] = source[x, y]

    @kernel(size=lambda out, step: (out.size + step - 1) // step)
    def every(out: int64[::1], step: int32, value: int64):
        out[grid(1) * step] = value // 3

    @kernel
    def strides(counts: int32[::1]):
        for i in range(grid(1), counts.size, gridsize(1)):
            counts[i] += 1
"""

# The four tables have one name. The C library also has an `index`, and a launcher a `shape`.
OTHERS = """
    class Motion:
        velocity: float32x2
        steps: int8

    class Body:
        position: float32
        mass: float64

    def scaled(x):
        for turn in range(x > 1000):
            x -= 1
        return x * 3

    def make(TABLE):
        @kernel
        def look_up(a):
            i = grid(1)
            a[i] = scaled(TABLE[i % TABLE.size] + a[i])
        return look_up

    index = make(np.array([5, 6, 7], np.int32))
    small = make(np.array([0.5, 0.25], np.float32))
    large = make(np.arange(5000, dtype=np.float32))
    odd = make(np.array([np.inf, np.nan, -np.inf, -0.0], np.float32))

    @kernel
    def move(bodies: Body[::1], motion: Motion, shift: float32x3, z: complex64, is_on: bool):
        i = grid(1)
        if is_on:
            bodies[i].position += motion.velocity.y * motion.steps + shift.z + z.imag

    @kernel
    def guarded(a: float32[::1], shape: float32):
        i = grid(1)
        assert a[i] < shape, "too \\"large\\"??!"
        a[i] = 0

    @kernel
    def reverse(a: float32[::1]):
        room = shared(0, float32)
        i, t = grid(1), local_id(0)
        if i >= a.size:
            return
        room[t] = a[i]
        barrier()
        a[i] = room[min(local_size(0), a.size - (i - t)) - 1 - t]
"""

GRID = """
    from numba import cuda

    @cuda.jit("void(int32[::1], int32)")
    def rotate(a, turns):
        i = cuda.grid(1)
        for turn in range(turns):
            value = a[(i + 1) % a.size]
            cuda.cg.this_grid().sync()
            a[i] = value
            cuda.cg.this_grid().sync()
"""

FILES = {
    "plain": (STREAMS, []),
    "others": (OTHERS, ["a=float32[::1]"]),
    "others scheduled": (OTHERS, ["a=float32[::1]", "--block=32", "--shared=128"]),
    "scheduled": (STREAMS, ["--block=256", "--remap=always"]),
    "for the device": (STREAMS, ["--device={}", "--remap=always"]),
    "checked": (STREAMS, ["--checked", "-O0"]),
    "grid": (GRID, []),
    "grid on the device": (GRID, ["--device={}", "--grid=3", "--block=32"]),
}


def long(name):
    return pytest.param(name, marks=pytest.mark.long)


def emit(folder, name, device):
    source, flags = FILES[name]
    krn = Krn(folder)
    words = [krn.write("k.krn", source), "--standalone", f"--target={device.split(':')[0]}"]
    return krn("emit", *words, *(flag.format(device) for flag in flags)).stdout


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    programs = []

    @functools.cache
    def build_once(name, device):
        if device.startswith("cuda") and not NVCC:
            pytest.skip("there is no nvcc")
        folder = tmp_path_factory.mktemp("standalone")
        programs.append(Program(emit(folder, name, device), device, folder / "k"))
        return programs[-1]

    yield build_once
    for program in programs:
        program.close()


def floats(count):
    """Products of these are exact, so fusing changes nothing."""
    return np.resize(np.array([0, -0.0, np.nan, np.inf, 1.5, -7, 3, 100, 0.25], np.float32), count)


def assert_equal(buffer, wanted):
    np.testing.assert_array_equal(buffer.read(), wanted, strict=True)


@pytest.mark.parametrize("name", ["plain", "scheduled", long("for the device"), long("checked")])
def test_launchers_agree_with_numpy_at_ragged_and_empty_sizes(build, device, name):
    program = build(name, device)
    failure = [None] if name == "checked" else []
    for count in (0, 1, 1024, 70_001):
        for stride in (1, 3):
            x, y = floats(count * stride), floats(count + 5)[::-1].copy()
            buffers = program.buffer(x), program.buffer(y)
            assert program.launch("saxpy", 2, buffers[0], count, stride, buffers[1], count, *failure) == 0
            y[:count] += 2 * x[::stride]
            assert_equal(buffers[1], y)

    source = np.arange(37 * 301, dtype=np.int16).reshape(37, 301)
    target = program.buffer(np.zeros((301, 37), np.int16))
    assert program.launch("transpose", program.buffer(source), 37, 301, target, 301, 37, *failure) == 0
    assert_equal(target, source.T)

    out = program.buffer(np.zeros(1000, np.int64))
    assert program.launch("every", out, 1000, 7, -100, *failure) == 0
    assert_equal(out, np.where(np.arange(1000) % 7, 0, -100 // 3))

    counts = program.buffer(np.zeros(1000, np.int32))
    for threads in (0, 300):
        assert program.launch("strides", (threads, 1, 1), counts, 1000, *failure) == 0
    assert_equal(counts, np.ones(1000, np.int32))


@pytest.mark.parametrize("name", ["plain", "scheduled"])
def test_a_broken_assumption_is_refused_or_has_the_general_kernel(build, device, name):
    program = build(name, device)
    a, out = program.buffer(floats(4096)), program.buffer(np.zeros(3, np.int64))
    results = [program.launch("saxpy", 2, a, 4096, 1, a, 4096), program.launch("every", out, 3, 1, 3 << 40)]
    if name == "plain":
        assert results == [program.invalid] * 2
        assert_identical(a.read(), floats(4096))
    else:
        assert results == [0, 0]
        assert_equal(a, 3 * floats(4096))
        assert_equal(out, np.full(3, 1 << 40))


def test_parts_of_one_buffer_may_not_overlap(build, device):
    program = build("plain", device)
    a = program.buffer(floats(4096))
    assert program.launch("saxpy", 2, a.part(0, 2049), 2049, 1, a.part(2048, 2048), 2048) == program.invalid
    assert program.launch("saxpy", 2, a.part(0, 2048), 2048, 1, a.part(2048, 2048), 2048) == 0
    assert_equal(a, np.concatenate([floats(2048), floats(4096)[2048:] + 2 * floats(2048)]))


def test_invalid_arguments_run_nothing(build, device):
    program = build("plain", device)
    out = program.buffer(np.zeros(8, np.int64))
    assert program.launch("every", out, -1, 1, 9) == program.invalid
    assert program.launch("every", out, 8, -1, 9) == program.invalid
    assert program.launch("every", None, 8, 1, 9) == program.invalid
    if not program.is_cuda:
        assert program.launch("every", out, 9, 1, 9) == program.invalid
    assert_equal(out, np.zeros(8, np.int64))


def test_a_misaligned_pointer_has_the_general_kernel(build, device):
    if not device.startswith("cuda"):
        pytest.skip("a buffer is always aligned")
    program = build("scheduled", device)
    x, y = program.buffer(floats(5001)), program.buffer(np.zeros(5000, np.float32))
    assert program.launch("saxpy", 2, x.part(1, 5000), 5000, 1, y, 5000) == 0
    assert_equal(y, 2 * floats(5001)[1:])


def test_each_kernel_has_its_own_table(build, device):
    program = build("others", device)
    tables = {"index": [5, 6, 7], "small": [0.5, 0.25], "large": range(5000), "odd": [np.inf, np.nan, -np.inf, 0]}
    for kernel, table in tables.items():
        a = program.buffer(np.ones(6001, np.float32))
        assert program.launch(kernel, a, 6001) == 0
        sums = np.resize(np.array(table, np.float32), 6001) + 1
        assert_equal(a, 3 * (sums - (sums > 1000)))


def test_structs_vectors_and_complex_numbers_pass_by_value(build, device):
    class Motion(ctypes.Structure):
        _fields_ = [("velocity", ctypes.c_float * 2), ("steps", ctypes.c_int8)]

    program = build("others", device)
    bodies = np.array([(i, -i) for i in range(300)], np.dtype([("position", "f4"), ("mass", "f8")], align=True))
    buffer = program.buffer(bodies)
    for is_on in (True, False):
        assert program.launch("move", buffer, 300, Motion((9, 0.5), -3), (9, 9, 16), 9, 64, is_on) == 0
    bodies["position"] += 0.5 * -3 + 16 + 64
    assert_equal(buffer, bodies)


def test_a_failed_assertion_is_returned(build, device):
    program = build("others", device)
    a, failure = np.ones(500, np.float32), Failure()
    assert program.launch("guarded", program.buffer(a), 500, 2, None) == 0
    a[321] = np.nan
    assert program.launch("guarded", program.buffer(a), 500, 2, None) == program.failed
    assert program.launch("guarded", program.buffer(a), 500, 2, ctypes.byref(failure)) == program.failed
    line = OTHERS.split("assert")[0].count("\n")
    assert failure.message.decode() == f'k.krn:{line}: AssertionError: too "large"??!'
    assert list(failure.thread) == [321, 0, 0]


@pytest.mark.parametrize("name", ["others", long("others scheduled")])
def test_a_cooperative_kernel_takes_its_launch(build, device, name):
    program = build(name, device)
    a = program.buffer(floats(100))
    for threads, block, shared in [(100, 64, 256), (128, 0, 256), (2048, 2048, 8192), (128, 64, -1)]:
        assert program.launch("reverse", (threads, 1, 1), (block, 1, 1), shared, a, 100) == program.invalid
    assert program.launch("reverse", (128, 1, 1), (64, 1, 1), 256, a, 100) == 0
    assert_equal(a, np.concatenate([floats(100)[63::-1], floats(100)[:63:-1]]))
    if program.is_cuda:
        assert program.launch("reverse", (128, 1, 1), (64, 1, 1), 60_000, a, 100) == 0
        assert_equal(a, floats(100))


@pytest.mark.long
@pytest.mark.parametrize("name", ["grid", "grid on the device"])
def test_grid_barriers(build, device, name):
    program = build(name, device)
    a = program.buffer(np.arange(96, dtype=np.int32))
    assert program.launch("rotate", (96, 1, 1), (32, 1, 1), a, 96, 11) == 0
    assert_equal(a, np.roll(np.arange(96, dtype=np.int32), -11))


@pytest.mark.skipif(not NVCC, reason="there is no nvcc")
@pytest.mark.parametrize("name", ["others", long("scheduled"), long("grid")])
def test_cuda_builds_with_no_warning(tmp_path, name):
    assert compile_text(emit(tmp_path, name, "cuda"), "cuda", tmp_path / "k").stat().st_size


def test_what_cannot_stand_alone_is_refused(krn):
    words = ["--standalone", "a=int32[:]"]
    assert "--target cuda or" in krn("emit", "k.krn", "increment", *words, "--target=ptx", status=2).stderr
    krn.write("k.cl", "__kernel void k(__global int *a) {}")
    assert "standalone output" in krn("emit", "k.cl", *words, "--target=opencl", status=1).stderr
