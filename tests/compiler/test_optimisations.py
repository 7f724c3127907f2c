"""Each optimisation is made where it is safe, and gives Python's answer where it is not."""

import numpy as np
import pytest

SOURCE = """
    @kernel
    def shift(out, a, by):
        i = grid(1)
        out[i] = a[i - by]

    @kernel
    def copy(out, a):
        i = grid(1)
        out[i] = a[i]

    @kernel
    def products(out, a, factor):
        i = grid(1)
        out[i, 0] = (i + 1) * factor
        out[i, 1] = a[i] * a[i] * 4
        out[i, 2] = (i - factor) // 7
        total = 0
        for step in range(factor, factor + 40):
            total += step * i
        out[i, 3] = total

    @kernel
    def counting(out, limit, stride):
        i = grid(1)
        at = i
        while at < limit:
            out[i, 0] += at
            at += stride
        kept = i
        while kept < limit:
            out[i, 1] += kept
            kept += stride
        out[i, 2] = kept
        resumed = i
        for stop in range(2, limit, 5):
            while resumed < stop:
                out[i, 3] += resumed
                resumed += 2
"""


def emit(krn, *words):
    return krn("emit", krn.write("kernels.krn", SOURCE), *words, "--target=cuda").stdout.split("extern")[1]


def test_plain_index_is_32_bit_unwrapped_and_restricted(krn):
    source = emit(krn, "copy", "out=float32[::1]", "a=float32[::1]")
    assert "out[i] = a[i];" in source
    assert "long" not in source
    assert source.count("__restrict__") == 2


def test_large_array_falls_back_to_64_bits(krn):
    assert "long long i" in emit(krn, "copy", "out=zeros:3000000000:uint8", "a=zeros:3000000000:uint8")


def test_unoptimised_variant_assumes_nothing(krn):
    source = emit(krn, "copy", "out=float32[::1]", "a=float32[::1]", "-O0")
    assert "a_stride" in source
    assert "__restrict__" not in source


def test_index_that_may_be_negative_wraps(krn, device):
    a = np.arange(10, dtype=np.int32)
    after = krn.launch(krn.write("kernels.krn", SOURCE), "shift", f"--device={device}", out=a * 0, a=a, by=3)
    np.testing.assert_array_equal(after["out"], np.roll(a, 3))


@pytest.mark.parametrize("factor", [3, 2**30 - 1, -(2**30) + 1, 2**31, 2**40])
def test_narrowing_keeps_64_bit_results(krn, device, factor):
    a = np.array([2**31 - 1 >> 1, -46341, 65536, 7, 0], np.int32)
    arrays = {"out": np.zeros((5, 4), np.int64), "a": a}
    after = krn.launch(krn.write("kernels.krn", SOURCE), "products", f"--device={device}", **arrays, factor=factor)
    wanted = [
        [(i + 1) * factor, value * value * 4, (i - factor) // 7, sum(range(factor, factor + 40)) * i]
        for i, value in enumerate(a.tolist())
    ]
    assert after["out"].tolist() == wanted


def test_counting_loops(krn, device):
    out = np.zeros((9, 4), np.int64)
    after = krn.launch(krn.write("kernels.krn", SOURCE), "counting", f"--device={device}", out=out, limit=23, stride=3)
    wanted = [[sum(range(i, 23, 3))] * 2 + [range(i, 23, 3)[-1] + 3, sum(range(i, 22, 2))] for i in range(9)]
    assert after["out"].tolist() == wanted


def test_on_cuda_lanes_meet_again_after_an_atomic_on_a_shared_float(krn):
    text = """
        @kernel
        def k(out, steps):
            total = shared(1, float64)
            total[0] = 0
            barrier()
            for step in range(steps):
                atomic.add(total, 0, 1.0)
                barrier()
                out[step] = total[0]
                barrier()
        """
    words = "emit", krn.write("k.krn", text), "out=float64[::1]", "steps=int32", "--target=cuda"
    lines = [line.strip() for line in krn(*words).stdout.splitlines()]
    assert lines[next(i for i, line in enumerate(lines) if "(&total[0]" in line) + 1].startswith("__syncwarp(")


def test_in_ptx_no_negation_leads_into_a_maximum(krn):
    text = """
        @kernel
        def k(x: int32[::1], y: int32[::1]):
            y[0] = max(int32(-x[0]), x[1], x[2])
            y[1] = -x[3]
        """
    done = krn("emit", krn.write("k.krn", text), "--target=ptx", status=None)
    if "NVRTC" in done.stderr:
        pytest.skip("NVRTC is not installed")
    assert [done.stdout.count(opcode) for opcode in ("neg.s32", "mad.lo.s32", "max.s32")] == [1, 1, 2]
