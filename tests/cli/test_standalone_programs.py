"""Standalone output within a program: several files at once, from C++, as a header, and on Oclgrind."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from harness import ROOT, TIMEOUT_SECONDS, device_ids, devices
from standalone import NVCC, WARNINGS

# The two have a struct, a table's name and most helpers in common, but not the most axes of an array.
SHARED = """
    class Step:
        by: int32

    class Pair:
        step: Step
        count: int32
"""
ONE = f"""{SHARED}
    TABLE = np.arange(20000, dtype=np.int32)

    @kernel
    def add(a: int32[::1], step: Step):
        i = grid(1)
        assert step.by > 0
        a[i] += step.by + TABLE[i]

    @kernel
    def count(pairs: Pair[::1]):
        pairs[grid(1)].count += 1
"""
TWO = f"""{SHARED}
    from numba import cuda

    TABLE = -np.arange(20000, dtype=np.int32)

    @kernel
    def scale(a: int32[:, ::1], step: Step):
        r, c = grid(2)
        assert step.by > 0
        a[r, c] = a[r, c] * step.by + TABLE[c]

    @kernel
    def rotate(a: int32[::1], turns: int32):
        room = shared(0, int32)
        for turn in range(turns):
            room[local_id(0)] = a[(grid(1) + 1) % a.size]
            cuda.cg.this_grid().sync()
            a[grid(1)] = room[local_id(0)]
            cuda.cg.this_grid().sync()

    @kernel
    def clear(pairs: Pair[::1]):
        pairs[grid(1)].count = 0
"""
MAIN = f"""
    #include "one.c"
    #include "two.c"

    #include <stdio.h>
    #include "{ROOT}/tests/cli/standalone_host.c"

    int main(int count, char **words)
    {{
        int32_t a[] = {{1, 2, 3, 4}};
        const int64_t threads[] = {{4, 1, 1}}, block[] = {{2, 1, 1}};
        struct one_kernels one;
        struct two_kernels two;
        struct Step_value step = {{5}}, none = {{0}};
        if (count != 2 || host_open(words[1]) || one_kernels_build(&one, host_context, host_device) ||
            two_kernels_build(&two, host_context, host_device))
            return 1;
        cl_mem buffer = (cl_mem)host_new(a, sizeof a);
        if (launch_add(&one, host_queue, buffer, 4, step, NULL) ||
            launch_scale(&two, host_queue, buffer, 2, 2, step, NULL) ||
            launch_scale(&two, host_queue, buffer, 2, 2, none, NULL) != KRN_KERNEL_FAILED ||
            launch_rotate(&two, host_queue, threads, block, 8, buffer, 4, 1) || host_read(buffer, a, sizeof a))
            return 2;
        printf("%d %d %d %d", a[0], a[1], a[2], a[3]);
        one_kernels_release(&one);
        two_kernels_release(&two);
    }}
"""
OPENCL = "-l:libOpenCL.so.1"


def run(krn, *command, **options):
    done = subprocess.run(command, cwd=krn.folder, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def emit(krn, name, source, target):
    text = krn("emit", krn.write(f"{name}.krn", source), "--standalone", f"--target={target}").stdout
    return krn.write(f"{name}.cu" if target == "cuda" else f"{name}.c", text)


@pytest.mark.parametrize("command", ["cc -std=c11", "c++ -std=c++11 -xc++", "c++ -xc++ -DKRN_DECLARATIONS_ONLY"])
def test_two_opencl_files_serve_one_program(krn, command):
    name = next((devices()[each]["name"] for each in device_ids() if each.startswith("opencl")), None)
    if not name or not shutil.which(command.split()[0]):
        pytest.skip("it needs an OpenCL device and that compiler")
    files = [emit(krn, "one", ONE, "opencl"), emit(krn, "two", TWO, "opencl")]
    objects = []
    if "DECLARATIONS" in command:
        run(krn, "cc", "-c", *files)
        objects = ["-xnone", "one.o", "two.o"]
    run(krn, *command.split(), "-pedantic", *WARNINGS, krn.write("main.c", MAIN), *objects, OPENCL, "-o", "program")
    wanted = np.roll((np.arange(1, 5) + 5 + np.arange(4)) * 5 - [0, 1, 0, 1], -1)
    assert run(krn, "./program", name).split() == [str(each) for each in wanted]


@pytest.mark.skipif(not NVCC, reason="there is no nvcc")
def test_cuda_declarations_need_no_nvcc_and_link(krn):
    files = [emit(krn, "one", ONE, "cuda"), emit(krn, "two", TWO, "cuda")]
    main = """
        #define KRN_DECLARATIONS_ONLY
        #include "one.cu"
        #include "two.cu"
        #include "one.cu"

        static_assert(sizeof(kernels::Pair) == 8, "its inner struct comes too");

        int main()
        {
            bool refuses = launch_add(nullptr, nullptr, -1, Step_value{1}, nullptr) == cudaErrorInvalidValue;
            return !refuses || launch_count(nullptr, static_cast<kernels::Pair *>(nullptr), 0) != cudaSuccess;
        }
    """
    run(
        krn,
        "c++",
        *WARNINGS,
        "-isystem",
        Path(NVCC).resolve().parent.parent / "include",
        "-c",
        krn.write("main.cpp", main),
    )
    run(krn, NVCC, "-arch=sm_80", "main.o", files[0], "-o", "program")
    run(krn, "./program")


SATURATING = """
    @kernel
    def lessen(a: int32[::1]):
        i = grid(1)
        value = uint32(a[i])
        a[i] = value - uint32(2) if value > uint32(2) else uint32(0)
"""
ON_OCLGRIND = f"""
    #include "k.c"
    #include "{ROOT}/tests/cli/standalone_host.c"

    int main(void)
    {{
        int32_t a[] = {{1, 7}};
        struct k_kernels kernels;
        if (host_open("Oclgrind Simulator") || k_kernels_build(&kernels, host_context, host_device))
            return 1;
        cl_mem buffer = host_new(a, sizeof a);
        if (launch_lessen(&kernels, host_queue, buffer, 2) || host_read(buffer, a, sizeof a))
            return 2;
        printf("%d %d", a[0], a[1]);
    }}
"""


@pytest.mark.usefixtures("oclgrind")
def test_oclgrind_gets_no_code_that_it_cannot_interpret(krn):
    """Its optimiser would make the kernel one saturating subtraction."""
    emit(krn, "k", SATURATING, "opencl")
    run(krn, "cc", krn.write("main.c", ON_OCLGRIND), OPENCL, "-o", "program")
    assert run(krn, "./program") == "0 5"
