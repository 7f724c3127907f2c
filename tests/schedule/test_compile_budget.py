"""On a CPU, remapping gives up what the driver would be slow to compile. bench/cpu_first_launch.py has the times."""

from pathlib import Path

import numpy as np
import pytest

from harness import devices, is_cpu

BANDS = """
    @kernel
    def k(a, table, out):
        i = grid(1)
        for k in range(20):
            if a[i] > k / 20:
                out[i] += table[int(a[i] * k)]
"""
SIZE = 70_001


def run_and_emit(krn, device, source, **arrays):
    if not is_cpu(device):
        pytest.skip("only a CPU has vector lanes")
    words = krn.write("k.krn", source), f"--size={SIZE}", f"--device={device}"
    got = krn.launch(*words, **arrays)
    return got, krn("emit", *words, *(f"{name}={name}.npy" for name in arrays), "--target=opencl", "--explain").stdout


def test_a_guarded_gather_in_a_loop_keeps_its_lanes_and_its_loop(krn, device):
    a, table = np.random.default_rng(0).random(SIZE), np.arange(20.0) ** 2
    a[::7], a[3::11] = 0, np.nan
    got, source = run_and_emit(krn, device, BANDS, a=a, table=table, out=np.zeros(SIZE))
    steps = [np.where(a > k / 20, table[np.nan_to_num(a * k).astype(int)], 0) for k in range(20)]
    np.testing.assert_array_equal(got["out"], sum(steps))
    assert "vector lanes" in source
    assert source.partition("__kernel")[2].count("gather") == 1


def test_lanes_that_would_be_slow_to_compile_are_left_out(krn, device):
    lines = "".join(f"    if x > {k}:\n        x = math.sqrt(x) + {k}\n    else:\n        x += 1\n" for k in range(90))
    source = f"@kernel\ndef k(a):\n    x = a[grid(1)]\n{lines}    a[grid(1)] = x\n"
    wanted = a = np.arange(SIZE) / 64
    got, emitted = run_and_emit(krn, device, source, a=a)
    for k in range(90):
        wanted = np.where(wanted > k, np.sqrt(wanted) + k, wanted + 1)
    np.testing.assert_array_equal(got["a"], wanted)
    assert "lanes: not made: the driver would take too long to compile them" in emitted


@pytest.mark.drivers
def test_intels_runtime_is_spared_many_masked_stores(krn, device):
    # PoCL puts a word of its own before the processor's name.
    if not devices()[device]["name"].startswith(("Intel", "AMD")) or "avx512f" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this needs Intel's CPU runtime, and AVX-512")
    lines = "".join(f"    if a[i] > {k}:\n        out[i, {k}] = a[i]\n" for k in range(48))
    a = np.random.default_rng(0).random(SIZE) * 48
    a[::7], a[3::11], a[5::13] = 0, np.nan, np.inf
    source = f"@kernel\ndef k(a, out):\n    i = grid(1)\n{lines}"
    got, emitted = run_and_emit(krn, device, source, a=a, out=np.zeros((SIZE, 48)))
    np.testing.assert_array_equal(got["out"], np.where(a[:, None] > np.arange(48), a[:, None], 0))
    assert "lanes: not made: the driver would take too long to compile them" in emitted
