"""xoroshiro128+, against the published algorithm and against draws that were recorded from numba-cuda 0.30."""

import math

import numpy as np
import pytest

MASK = 2**64 - 1
SOURCE = """
    from numba.cuda.random import xoroshiro128p_uniform_float32, xoroshiro128p_normal_float32 as normal
    from numba.cuda import random

    @cuda.jit
    def k(out, states):
        i = cuda.grid(1)
        for row in out[i]:
            row[0] = random.xoroshiro128p_uniform_float64(states, i)
            row[1] = xoroshiro128p_uniform_float32(states, i)
            row[2] = normal(states, i)
            row[3] = cuda.random.xoroshiro128p_normal_float64(states, i)
"""


def stream(first, second):
    while True:
        yield ((first + second & MASK) >> 11) / 2**53
        second ^= first
        first = (first << 55 | first >> 9) & MASK ^ second ^ second << 14 & MASK
        second = (second << 36 | second >> 28) & MASK


def normal(draws):
    return math.sqrt(-2 * math.log(np.float32(next(draws)))) * math.cos(math.tau * float(np.float32(next(draws))))


def test_the_streams_are_numbas(krn, device):
    states = [
        (11487996472437173461, 11487996472437173461),
        (522567218461494846, 4740991260973592868),
        (4106030560480812789, 9818275735688205245),
    ]
    words = [krn.numba_file(SOURCE), "--size=3", f"--device={device}"]
    out = krn.launch(*words, out=np.zeros((3, 20, 4)), states="xoroshiro:3:2024")["out"]
    assert out[2, 0, :2].tolist() == [0.7548381568330018, np.float32(0.20808358)]
    assert out[2, 0, 2:] == pytest.approx([1.620041873140541, -0.7260401585029164], abs=1e-5)
    for rows, state in zip(out, states):
        draws = stream(*state)
        for row in rows:
            assert row[:2].tolist() == [next(draws), np.float32(next(draws))]
            assert row[2:] == pytest.approx([normal(draws), normal(draws)], abs=1e-5)


def test_a_kernel_seeds_and_jumps_as_the_command_does(krn, device):
    file = krn.numba_file("""
        from numba.cuda.random import *

        @cuda.jit
        def k(states):
            init_xoroshiro128p_state(states, 0, 2024)
            xoroshiro128p_jump(states, 0)
    """)
    got = krn.launch(file, "--size=1", f"--device={device}", states=np.zeros(1, [("s0", "u8"), ("s1", "u8")]))
    assert got["states"].tolist() == [(522567218461494846, 4740991260973592868)]


def test_only_a_float32_draw_that_would_round_to_one_differs_from_numbas(krn, device):
    file = krn.numba_file("""
        from numba.cuda.random import *

        @cuda.jit
        def k(out, states, again):
            i = cuda.grid(1)
            out[0, i] = uint64_to_unit_float32(states[i].s0)
            out[1, i] = xoroshiro128p_uniform_float32(states, i)
            out[2, i] = xoroshiro128p_normal_float32(again, i)
    """)
    draws = [MASK, 2**64 - 2**39, 2**64 - 2**39 - 2**11, 2**64 - 2**41, 2**63]
    states = np.array([(draw, 0) for draw in draws], [("s0", "u8"), ("s1", "u8")])
    words = file, f"--size={len(draws)}", f"--device={device}"
    out = krn.launch(*words, out=np.zeros((3, len(draws)), np.float32), states=states, again=states)["out"]
    numbas = np.float32([(draw >> 11) / 2**53 for draw in draws])
    assert (numbas == 1).tolist() == [True, True, False, False, False]
    assert out[0].tolist() == out[1].tolist() == np.minimum(numbas, np.nextafter(np.float32(1), 0)).tolist()
    assert out[2, :2].tolist() == [0, 0]
