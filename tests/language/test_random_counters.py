"""Philox4x32-10, against the known answers of Random123 and a model in plain Python."""

import math

import numpy as np
import pytest

from harness import assert_identical

WORD = 2**32 - 1
# The counter, the key and the result, each with its low word first.
KNOWN_ANSWERS = [
    ([0, 0, 0, 0], [0, 0], [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ([WORD] * 4, [WORD] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        [0xA4093822, 0x299F31D0],
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ),
]
DRAWS = """
    from numba import cuda, float16, float64
    from krn import random_bits, random_normal, random_uniform

    @cuda.jit
    def k(seed, bits, half, single, double):
        i = cuda.grid(1)
        bits[i, 0], bits[i, 1], bits[i, 2], bits[i, 3] = random_bits(seed, i - 5, 3)
        half[i, 0], half[i, 1] = random_uniform(seed, i - 5, 3, float16), random_normal(seed, i - 5, dtype=float16)
        single[i, 0], single[i, 1] = random_uniform(seed, i - 5, 3), random_normal(seed, i - 5)
        double[i, 0], double[i, 1] = random_uniform(seed, i - 5, 3, float64), random_normal(seed, i - 5, dtype=float64)
"""


def philox(seed, index, draw=0):
    key, counter = [seed & WORD, seed >> 32 & WORD], [index & WORD, index >> 32 & WORD, draw & WORD, draw >> 32 & WORD]
    for _ in range(10):
        (high, low), (other_high, other_low) = (
            divmod(0xD2511F53 * counter[0], 2**32),
            divmod(0xCD9E8D57 * counter[2], 2**32),
        )
        counter = [other_high ^ counter[1] ^ key[0], other_low, high ^ counter[3] ^ key[1], low]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return counter


def box_muller(first, second, bits, turn_bits, real):
    """From an unsigned integer of that many bits, and a signed one that counts parts of half a turn."""
    return math.sqrt(-2 * math.log(real((first | 1) / 2**bits))) * math.sin(math.pi * (second | 1) / 2**turn_bits)


def draws(krn, device, count, *flags):
    types = {"half": np.float16, "single": np.float32, "double": np.float64}
    arrays = {name: np.zeros((count, 2), real) for name, real in types.items()}
    words = krn.write("k.py", DRAWS), f"--device={device}", *flags
    return krn.launch(*words, seed=2**40 + 9, bits=np.zeros((count, 4), np.uint32), **arrays)


def test_the_published_answers(krn, device):
    file = krn.write("k.krn", """
        @kernel
        def k(counters, keys, out):
            i = grid(1)
            for word, bits in enumerate(random_bits(keys[i, 0], counters[i, 0], draw=counters[i, 1])):
                out[i, word] = bits
    """)  # fmt: skip
    counters, keys, answers = (np.array(column, "<u4") for column in zip(*KNOWN_ANSWERS))
    counters, keys = counters.view("<u8"), keys.view("<i8")
    assert [philox(*key, *counter) for key, counter in zip(keys.tolist(), counters.tolist())] == answers.tolist()
    got = krn.launch(file, "--size=3", f"--device={device}", counters=counters, keys=keys, out=answers * 0)
    assert_identical(got["out"], answers)


def test_each_draw_follows_from_the_bits(krn, device):
    got = draws(krn, device, 20_003)
    bits = np.array([philox(2**40 + 9, index - 5, 3) for index in range(20_003)], np.uint64)
    assert_identical(got["bits"], bits.astype(np.uint32))
    assert (got["half"][:, 0] == (bits[:, 0] >> 21) / 2**11).all()
    assert (got["single"][:, 0] == (bits[:, 0] >> 8) / 2**24).all()
    assert (got["double"][:, 0] == (bits[:, 0] << 21 | bits[:, 1] >> 11) / 2**53).all()
    bits = [philox(2**40 + 9, index - 5) for index in range(20_003)]
    single = [box_muller(a, b - (b >> 31 << 32), 32, 32, np.float32) for a, b, _, _ in bits]
    double = [
        box_muller(a << 21 | b >> 11, (c << 22 | d >> 10) - (c >> 31 << 54), 53, 54, float) for a, b, c, d in bits
    ]
    np.testing.assert_allclose(got["single"][:, 1], single, rtol=6e-7)
    np.testing.assert_allclose(got["double"][:, 1], double, rtol=2e-15)
    assert_identical(got["half"][:, 1], got["single"][:, 1].astype(np.float16))
    for normal in (got["single"][:, 1], got["double"][:, 1]):
        below = [(1 + math.erf(x / math.sqrt(2))) / 2 for x in np.sort(normal)]
        assert np.abs(below - np.linspace(0, 1, normal.size)).max() < 1.63 / math.sqrt(normal.size)


def test_every_device_draws_the_same_bits(krn, device, request):
    got, plain = draws(krn, device, 500), draws(krn, device, 500, "-O0")
    simulated = draws(krn, request.getfixturevalue("oclgrind"), 500)
    for name, array in got.items():
        assert_identical(array, simulated[name])
        assert_identical(array, plain[name])


def test_a_float32_draw_needs_no_float64(krn):
    text = "@kernel\ndef k(x):\n    x[grid(1)] = random_uniform(1, grid(1)) + random_normal(1, grid(1), 1)\n"
    assert "double" not in krn("emit", krn.write("k.krn", text), "x=float32[:]", "--target=opencl").stdout


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("random_uniform(0.5, 1)", "takes integers for the seed, the index and the draw"),
        ("random_normal(1, 1, float32)", "takes integers for the seed, the index and the draw"),
        ("random_uniform(1, 1, dtype=int32)", "takes the type float16, float32 or float64"),
        ("random_bits(1)", "is missing the argument 'index'"),
    ],
)
def test_what_is_refused(krn, call, message):
    file = krn.write("k.krn", f"@kernel\ndef k(x):\n    x[0] = {call}\n")
    assert message in krn("emit", file, "x=float32[:]", "--target=cuda", status=1).stderr
