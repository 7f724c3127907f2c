"""krn build: libraries that ctypes calls, and C files that a program links."""

import ctypes
import os
import shutil
from ctypes import c_bool, c_float, c_int64, c_void_p
from pathlib import Path

import numpy as np
import pytest

from compilers import LIBKRN, STRICT, call
from harness import BUILD, ROOT, device_ids, unsanitized

HERE = Path(__file__).parent
PROGRAM = """
    #include <stdio.h>
    #include <krn.h>
    #include "saxpy.h"

    int main(void)
    {
        float x[] = {1, 2, 3}, y[] = {10, 20, 30};
        if (saxpy_saxpy(2, x, 3, y, 3) != 0)
            return fputs(saxpy_error(), stderr), 1;
        krn_error *error = NULL;
        krn_device *device = krn_open("auto", NULL, &error);
        krn_arg args[] = {krn_f32(1), krn_host_f32(x, 3), krn_host_f32(y, 3)};
        krn_run(device, saxpy_module(&error), "saxpy", krn_threads(2), args, 3, &error);
        args[0] = krn_floating(KRN_COMPLEX64, 1, 1);
        krn_run(device, saxpy_module(&error), "saxpy", krn_threads(2), args, 3, &error);
        printf("%g %g %g %s", y[0], y[1], y[2], krn_error_message(error));
    }
"""
TYPES = ["a=float32", "y=float32[::1]", "x=float32[::1]"]


def check_library(path, prefix):
    library = ctypes.CDLL(str(path))
    heat, double, error = (library[f"{prefix}_{name}"] for name in ("heat", "double_", "error"))
    heat.argtypes = [c_void_p, c_int64, c_int64] * 2 + [c_float]
    double.argtypes = [c_void_p, c_int64] * 2 + [c_float, c_float, c_bool] + [c_int64] * 3
    error.restype = ctypes.c_char_p
    for shape in [(5, 7), (1500, 1024), (1500, 1026)]:
        old = np.random.default_rng(0).integers(0, 99, shape).astype(np.float32)
        new = np.zeros_like(old)
        assert heat(new.ctypes.data, *shape, old.ctypes.data, *shape, 0.5) == 0, error()
        around = old[:-2, 1:-1] + old[2:, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:]
        np.testing.assert_array_equal(new, np.pad(old[1:-1, 1:-1] + around / 2, 1))
    values, total = np.array([1, 2, 3, -4], np.int32), np.zeros(1, np.int64)
    assert double(values.ctypes.data, 4, total.ctypes.data, 1, 0, 1000, True, 3, 1, 1) == 0
    assert (total[0], error()) == (3321, b"")
    assert double(values.ctypes.data, 4, total.ctypes.data, 1, 0, 1000, True, 4, 1, 1) != 0
    assert b"kernels.py:19:5: error: " in error()
    assert b"a value is negative" in error()
    assert total[0] == 3321


@unsanitized
def test_library_runs_with_no_source_file(krn, device, monkeypatch):
    monkeypatch.setenv("KRN_DEVICE", device)
    shutil.copy(HERE / "kernels.py", krn.folder)
    krn("build", "kernels.py", "-o", "libmy-kernels.so")
    (krn.folder / "kernels.py").unlink()
    check_library(krn.folder / "libmy-kernels.so", "my_kernels")
    exported = call("nm", "--dynamic", "--defined-only", "-j", krn.folder / "libmy-kernels.so")
    assert [name for name in exported.stdout.split() if not name.startswith(("krn_", "my_kernels_"))] == []


@unsanitized
def test_output_of_format_1_still_runs(krn, device, monkeypatch):
    monkeypatch.setenv("KRN_DEVICE", device)
    link = [*LIBKRN, "-o", krn.folder / "stored.so"]
    call("cc", "-shared", "-fPIC", "-std=c11", *STRICT, "-x", "c", HERE / "stored_1.c.txt", *link)
    check_library(krn.folder / "stored.so", "stored")


def link_program(krn, *flags):
    krn("build", ROOT / "examples/saxpy.krn", *TYPES, "-o", "saxpy.c", *flags)
    files = [krn.write("main.c", PROGRAM), "saxpy.c", BUILD / "libkrn.a"]
    call("cc", "-std=c11", *STRICT, *files, "-lm", "-ldl", "-pthread", "-o", "program", cwd=krn.folder)
    return krn.folder / "program"


@unsanitized
def test_c_file_gives_plain_functions_and_a_module(krn, device):
    done = call(link_program(krn), env=os.environ | {"KRN_DEVICE": device})
    assert done.stdout == "13 26 36 error: argument 'a' of 'saxpy' was built as one float32, but is given complex64\n"
    assert "int saxpy_saxpy(float a, const float *x, int64_t x_size, float *y, int64_t y_size);" in (
        (krn.folder / "saxpy.h").read_text()
    )


@unsanitized
def test_built_in_cubin_needs_no_nvrtc(krn):
    """With no GPU, the mock driver stands in."""
    if "NVRTC" in krn("emit", ROOT / "examples/twice.krn", "--target=ptx", status=None).stderr:
        pytest.skip("NVRTC is not installed")
    environment = os.environ | {"KRN_DEVICE": "cuda", "LD_DEBUG": "libs"}
    has_gpu = "cuda:0" in device_ids()
    if not has_gpu:
        (krn.folder / "libcuda.so.1").symlink_to(BUILD / "tests/runtime/libmock_drivers.so")
        environment["LD_LIBRARY_PATH"] = str(krn.folder)
    done = call(link_program(krn, "--device=cuda" if has_gpu else "--arch=90"), env=environment)
    assert "libnvrtc" not in done.stderr
    assert done.stdout.startswith("13 26 36" if has_gpu else "10 20 30")
    assert "libnvrtc" in call(link_program(krn, "--arch=75"), env=environment).stderr


@unsanitized
def test_cc_may_hold_a_launcher_and_flags(krn):
    environment = os.environ | {"CC": " env  cc -Wl,-soname,chosen.so"}
    krn("build", ROOT / "examples/twice.krn", "-o", "out.so", env=environment)
    assert "chosen.so" in call("objdump", "-p", krn.folder / "out.so").stdout


BY_VALUE = """
    class Point:
        x: int16
        y: float32

    class Params:
        count: int32
        at: Point

    @kernel(size=1)
    def k(out: float32[:], p: Params, pull: float32x3, halves: bfloat16[:], half: bfloat16):
        out[0], out[1], out[2], out[3] = p.count, p.at.x, p.at.y, pull.z
        halves[0] += half
"""


@unsanitized
def test_structs_vectors_and_bfloat16_are_passed_at_each_call(krn, device, monkeypatch):
    monkeypatch.setenv("KRN_DEVICE", device)
    krn("build", krn.write("v.krn", BY_VALUE), "-o", "v.c")
    assert "const void *p, const float pull[3], uint16_t *halves" in (krn.folder / "v.h").read_text()
    link = [*LIBKRN, "-o", "v.so"]
    call("cc", "-shared", "-fPIC", "-std=c11", *STRICT, "v.c", *link, cwd=krn.folder)
    function = ctypes.CDLL(str(krn.folder / "v.so")).v_k
    function.argtypes = [c_void_p, c_int64, c_void_p, c_void_p, c_void_p, c_int64, c_float]
    params = np.dtype([("count", "i4"), ("at", [("x", "i2"), ("y", "f4")])], align=True)
    out, halves = np.zeros(4, "f4"), np.zeros(1, "u2")
    for n in (1, 2):
        p, pull = np.array((n, (-n, n / 2)), params), np.array([0, 0, 7 * n], "f4")
        assert function(out.ctypes.data, 4, p.ctypes.data, pull.ctypes.data, halves.ctypes.data, 1, 1.5) == 0
        assert out.tolist() == [n, -n, n / 2, 7 * n]
    assert halves[0] == np.float32(3).view("u4") >> 16


def test_header_suits_c_and_cpp(krn):
    krn("build", HERE / "kernels.py", "-o", "2 kinds.c")
    call("cc", "-std=c99", *STRICT, "-fsyntax-only", "-x", "c", krn.folder / "2 kinds.h")
    call("c++", *STRICT, "-fsyntax-only", "-x", "c++", krn.folder / "2 kinds.h")
    assert "int k2_kinds_heat(" in (krn.folder / "2 kinds.h").read_text()


@unsanitized
def test_records_functions_and_a_fixed_launch_are_built_in(krn, device, monkeypatch):
    monkeypatch.setenv("KRN_DEVICE", device)
    krn.write("k.krn", "@kernel\ndef k(items, f):\n    items[grid(1)].b = f(items[grid(1)].a[1])\n")
    items = np.zeros(3, [("a", "i2", 2), ("b", "f8")])
    krn("build", "k.krn", krn.spell("items", items), "f=lambda x: x / 2", "--size=2", "-o", "k.so")
    items["a"] = [[0, 1], [0, 3], [0, 5]]
    assert ctypes.CDLL(str(krn.folder / "k.so")).k_k(c_void_p(items.ctypes.data), c_int64(3)) == 0
    assert items["b"].tolist() == [0.5, 1.5, 0]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["a=float32", "-o", "out.c"], 1, "missing the argument 'x'"),
        ([*TYPES, "z=int32", "-o", "out.c"], 1, "argument 'z'"),
        (["sapxy", *TYPES, "-o", "out.c"], 1, "did you mean 'saxpy'"),
        ([*TYPES, "--as=one", "z=int32", "-o", "out.c"], 1, "argument 'one.z'"),
        ([*TYPES, "--as=one", "--as=two", "a=int32", "-o", "out.c"], 1, "--as one needs an argument of its own"),
        ([*TYPES, "--as=one", "a=int8", "--as=one", "a=int32", "-o", "out.c"], 1, "--as one is given twice"),
        ([*TYPES, "--as=one", "a=int8", "--as=two", "x=int8", "-o", "out.c"], 1, "in the instance 'two'"),
        ([*TYPES, "-o", "nowhere/out.c"], 1, "nowhere/out.c"),
        ([*TYPES, "-o", "out.so"], 1, "cannot run the C compiler 'no-such-cc'"),
        ([*TYPES, "-o", "out.o"], 2, "ends in .c or .so"),
        (TYPES, 2, "needs -o"),
    ],
)
def test_failure_leaves_the_files_as_they_were(krn, words, status, message):
    for name in ("out.c", "out.h", "out.so"):
        krn.write(name, "before")
    done = krn("build", ROOT / "examples/saxpy.krn", *words, status=status, env=os.environ | {"CC": "no-such-cc"})
    assert message in done.stderr
    assert [path.read_text() for path in krn.folder.iterdir()] == ["before"] * 3


@unsanitized
def test_one_drivers_slow_compiler_takes_no_lanes_from_a_built_kernel(krn):
    source = "@kernel\ndef k(a):\n    a[grid(1)] = math.sin(a[grid(1)]) + math.cos(a[grid(1)])\n"
    krn("build", krn.write("waves.krn", source), "a=float64[::1]", "-o", "libwaves.so")
    assert b"double16" in (krn.folder / "libwaves.so").read_bytes()
