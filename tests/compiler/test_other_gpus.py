"""What Clang makes of krn's output for GPUs that no test can run on."""

import shutil
import subprocess

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("clang"), reason="clang is not installed")


def numba_file(krn, source):
    return krn.write("k.py", f"from numba import cuda\n@cuda.jit\n{source}")


def amd_assembly(krn, source, chip, *arguments):
    text = krn("emit", numba_file(krn, source), *arguments, "--target=opencl").stdout
    target = ["--target=amdgcn-amd-amdhsa", f"-mcpu={chip}", "-nogpulib"]
    command = ["clang", "-x", "cl", "-cl-std=CL1.2", *target, "-O2", "-S", "-o", "-", "-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(("chip", "invalidation"), [("gfx906", "buffer_wbinvl1"), ("gfx1030", "buffer_gl1_inv")])
@pytest.mark.parametrize("fence", ["threadfence", "threadfence_system"])
def test_a_fence_on_amd_reaches_past_the_compute_units_cache(krn, chip, invalidation, fence):
    source = f"def k(a, b):\n    a[0] = 1\n    cuda.{fence}()\n    a[1] = b[0]\n"
    assert invalidation in amd_assembly(krn, source, chip, "a=int32[::1]", "b=int32[::1]")


def test_amd_reads_back_what_was_stored_as_another_type(krn):
    source = """def k(out):
    bits, reals = cuda.shared.array(0, "int32"), cuda.shared.array(0, "float32")
    i, j = out[0], out[1]
    bits[i] = 5
    reals[j] = 1
    out[0] = bits[i]
"""
    assert "ds_read_b32" in amd_assembly(krn, source, "gfx906", "out=int32[::1]")


def test_a_float64_atomic_add_compiles_below_compute_capability_6(krn):
    """NVRTC 13 no longer serves these GPUs, so Clang stands in, with what CUDA declares for them."""
    file = numba_file(krn, "def k(a):\n    cuda.atomic.add(a, 0, 1.5)\n")
    declarations = """
        #define __global__ __attribute__((global))
        #define __device__ __attribute__((device))
        __device__ unsigned long long atomicCAS(unsigned long long *, unsigned long long, unsigned long long);
        __device__ double __longlong_as_double(long long);
        __device__ long long __double_as_longlong(double);
    """
    text = declarations + krn("emit", file, "a=float64[::1]", "--target=cuda").stdout
    flags = ["--cuda-device-only", "-nocudainc", "-nocudalib", "--cuda-gpu-arch=sm_52", "--cuda-path=none"]
    done = subprocess.run(
        ["clang", "-x", "cuda", *flags, "-fsyntax-only", "-"], input=text, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
