"""bfloat16 in kernels, and numba.cuda.bf16. The arrays hold its bits as uint16."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest

from language.bfloat import assert_same_bits, bits_of, rounded, values_of

COUNT = 1003
ROUNDINGS = ["rn", "rz", "rd", "ru"]
INTEGERS = ["int16", "uint16", "int32", "uint32", "int64", "uint64"]
SPECIAL = [0, 0x8000, 1, 0x8001, 0x80, 0x3F80, 0xBF80, 0x3FC0, 0x4020, 0x7F7F, 0xFF7F, 0x7F80, 0xFF80, 0x7FC0, 0x7F81]


def columns(krn, device, expressions, dtype=np.uint16, **inputs):
    """Each expression's values. An input of uint16 whose name is one letter is a bfloat16, and so is such a result."""
    lines = [f"{name} = {name}_[i]" + ".view(bfloat16)" * (len(name) == 1) for name in inputs]
    lines += [f"out[{j}, i] = ({text})" + ".view(uint16)" * (dtype == np.uint16) for j, text in enumerate(expressions)]
    head = f"from numba.cuda import bf16\n@kernel\ndef k(out, {', '.join(name + '_' for name in inputs)}):\n"
    file = krn.write("k.krn", head + "".join(f"    {line}\n" for line in ["i = grid(1)", *lines]))
    count = len(next(iter(inputs.values())))
    arrays = {name + "_": array for name, array in inputs.items()}
    launch = [f"--size={count}", f"--device={device}", "--remap=always"]
    return krn.launch(file, *launch, out=np.zeros((len(expressions), count), dtype), **arrays)["out"]


def operands():
    """Every pair of special values, and then numbers of like size, whose sums and products must be rounded."""
    random = np.random.default_rng(1)
    a, b, c = (
        random.integers(0x3D00, 0x4200, (3, COUNT), np.uint16) | random.integers(0, 2, (3, COUNT), np.uint16) << 15
    )
    pairs = len(SPECIAL) ** 2
    a[:pairs], b[:pairs] = np.repeat(SPECIAL, len(SPECIAL)), np.tile(SPECIAL, len(SPECIAL))
    # 1.5 * 1.0078125 is a tie, which an addend far too small for a float32's sum must break.
    a[-4:], b[-4:], c[-4:] = 0x3FC0, [0x3F81, 0x3F81, 0x3F83, 0x3F83], [0x0D80, 0x8D80, 0x0D80, 0x8D80]
    return a, b, c


def near_ties(name):
    """Numbers at a tie and just beside it, where rounding to float32 first would go wrong."""
    dtype = np.dtype(name)
    random = np.random.default_rng(2)
    if dtype.kind == "f":
        bits = np.concatenate([SPECIAL, random.integers(0, 1 << 16, COUNT)]).astype(np.uint32)
        with np.errstate(invalid="ignore"):
            ties = (bits << 16 | 0x8000).view(np.float32).astype(dtype)
            special = [
                0.0,
                -0.0,
                np.inf,
                -np.inf,
                np.nan,
                1.0,
                np.finfo(dtype).max,
                -np.finfo(dtype).smallest_subnormal,
            ]
            low_nan = np.array([0x7F800001, 0xFFFFFFFF], np.uint32).view(np.float32).astype(dtype)
            beside = [np.nextafter(ties, dtype.type(end)) for end in (np.inf, -np.inf)]
        return np.resize(
            np.concatenate([np.array(special, dtype), low_nan, np.stack([ties, *beside], 1).ravel()]), COUNT
        )
    limits = np.iinfo(dtype)
    near = [
        s * ((top << shift) + step) for shift in range(56) for top in (257, 511) for step in (-1, 0, 1) for s in (1, -1)
    ]
    near = [0, 1, limits.min, limits.max, *(each for each in near if limits.min <= each <= limits.max)]
    return np.resize(np.array(near, dtype), COUNT)


def test_conversions_round_once(krn, device):
    inputs = {f"{name}s": near_ties(name) for name in ["float32", "float64", *INTEGERS]}
    cases = {f"bfloat16({name})": rounded(values) for name, values in inputs.items()}
    for name in ["float32", *INTEGERS]:
        cases |= {f"bf16.{name}_to_bfloat16_{r}({name}s)": rounded(inputs[f"{name}s"], r) for r in ROUNDINGS}
    with np.errstate(all="ignore"):
        cases["bfloat16(float16(float32s))"] = rounded(inputs["float32s"].astype(np.float16))
        narrowed = values_of(cases["bfloat16(float32s)"]).astype(np.float16)
    cases["bfloat16(float16(bfloat16(float32s)))"] = rounded(narrowed)
    for constant in ((257 << 54) + 1, -(257 << 54) - 1, 1 + 2**-8 + 2**-40):
        cases[f"bfloat16({constant})"] = np.full(COUNT, bits_of(constant))
    for (text, wanted), got in zip(cases.items(), columns(krn, device, cases, **inputs)):
        assert_same_bits(got, wanted, text)


def fused(a, b, c):
    exact = math.isfinite(a * b + c) and Fraction(a) * Fraction(b) + Fraction(c)
    return bits_of(exact or a * b + c)


def test_each_operation_is_rounded(krn, device):
    a, b, c = operands()
    x, y, z = map(values_of, (a, b, c))
    with np.errstate(all="ignore"):
        fma = np.array(list(map(fused, x.tolist(), y.tolist(), z.tolist())), np.uint16)
        greater = np.where(x == y, a & b, rounded(np.fmax(x, y)))
        lesser = np.where(x == y, a | b, rounded(np.fmin(x, y)))
        cases = {
            "a + b": rounded(x + y),
            "bf16.hsub_rn(a, b)": rounded(x - y),
            "a / b": rounded(x / y),
            "a * b + c": rounded(values_of(rounded(x * y)) + z),
            "a * 3 + 0.1": rounded(values_of(rounded(x * 3)) + values_of(bits_of(0.1))),
            "-abs(a)": a | 0x8000,
            "math.sqrt(a)": rounded(np.sqrt(x)),
            "bf16.hrcp(a)": rounded(1 / x),
            "bf16.hfloor(a)": rounded(np.floor(x)),
            "math.nextafter(a, bfloat16(math.inf))": rounded(np.nextafter(x, np.where(x < np.inf, np.inf, x)), "ru"),
            "bf16.hfma(a, b, c)": fma,
            "bf16.hfma_relu(a, b, c)": np.where(values_of(fma) <= 0, 0, fma),
            "bf16.hfma_sat(a, b, c)": rounded(np.fmin(np.where(values_of(fma) > 0, values_of(fma), 0), 1)),
            "bf16.hmul_sat(a, b)": rounded(np.fmin(np.where(x * y > 0, x * y, 0), 1)),
            "bf16.hmax(a, b)": greater,
            "bf16.hmin(a, b)": lesser,
            "bf16.hmax_nan(a, b)": np.where(np.isnan(x) | np.isnan(y), 0x7FC0, greater),
            "bf16.int16_as_bfloat16(bf16.bfloat16_as_int16(a) ^ 1)": a ^ 1,
        }
    for (text, wanted), got in zip(cases.items(), columns(krn, device, cases, a=a, b=b, c=c)):
        assert_same_bits(got, wanted, text)


@pytest.mark.long
def test_comparisons_and_conversions_to_integers(krn, device):
    a, b, _ = operands()
    edges = [sign * 2.0**power for power in (7, 8, 15, 16, 31, 32, 63, 64) for sign in (1, -1)]
    a[-2 * len(edges) :] = [bits_of(edge) - step for edge in edges for step in (0, 1)]
    x, y = values_of(a), values_of(b)
    unordered = np.isnan(x) | np.isnan(y)
    cases = {"bf16.hisinf(a)": np.where(np.isinf(x), np.sign(x), 0), "bf16.hisnan(a)": np.isnan(x)}
    for name in ("eq", "ne", "ge", "gt", "le", "lt"):
        holds = getattr(operator, name)(x, y)
        cases |= {f"bf16.h{name}(a, b)": holds & ~unordered, f"bf16.h{name}u(a, b)": holds | unordered}
    for name in ["int8", "uint8", *INTEGERS]:
        limits = np.iinfo(name)
        for rounding, whole in zip(ROUNDINGS, (round, math.trunc, math.floor, math.ceil)):
            of_nan = 2**63 if limits.bits == 64 else 0
            wanted = [whole(min(max(each, limits.min), limits.max)) if each == each else of_nan for each in x.tolist()]
            if limits.bits > 8 or rounding == "rz":
                wrapped = np.array([each % 2**64 for each in wanted], np.uint64)
                cases[f"bf16.bfloat16_to_{name}_{rounding}(a)"] = wrapped.view(np.int64)
    for (text, wanted), got in zip(cases.items(), columns(krn, device, cases, np.int64, a=a, b=b)):
        np.testing.assert_array_equal(got, wanted, err_msg=text)


@pytest.mark.long
def test_shared_and_local_arrays_hold_it(krn, device):
    file = krn.numba_file("""
        from numba.cuda.bf16 import bfloat16

        @cuda.jit
        def k(x, out):
            tile = cuda.shared.array(17, bfloat16)
            own = cuda.local.array(3, cuda.bfloat16)
            i, t = cuda.grid(1), cuda.threadIdx.x
            tile[t] = x[i]
            cuda.syncthreads()
            own[t % 3] = tile[16 - t]
            out[i] = own[t % 3]
    """)
    x = near_ties("float64")
    out = krn.launch(file, "--grid=59", "--block=17", f"--device={device}", x=x, out=np.zeros(COUNT))["out"]
    np.testing.assert_array_equal(out, values_of(rounded(x)).reshape(59, 17)[:, ::-1].ravel())


def test_a_gpu_moves_it_in_wide_accesses_and_rounds_it_in_hardware(krn):
    file = krn.write("k.krn", "@kernel\ndef k(x, y):\n    y[grid(1)] += 2 * x[grid(1)]\n")
    launch = ["--size=1000000", "--schedule=split lanes(x,8) block(128) combine"]
    source = krn("emit", file, "x=bfloat16[::1]", "y=bfloat16[::1]", *launch, "--target=cuda").stdout
    assert "*(const uint4 *)(x + " in source
    assert "#if __CUDA_ARCH__ >= 800" in source
