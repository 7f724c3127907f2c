"""A GPU's output has loops in place of numbered copies, and a comment for each part.

The generated kernels and the field suite run such loops too, on Oclgrind. KRN_VERIFY replays each beside its copies.
"""

import re

import numpy as np
import pytest

from harness import assert_identical, is_cpu
from test_field import emit_at_real_size

STENCIL = """
    @kernel
    def k(a, out):
        x, y = grid(2)
        if 1 <= x < a.shape[1] - 1 and 1 <= y < a.shape[0] - 1:
            total = a[y, x] * 2
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    total += a[y + dy, x + dx]
            out[y, x] = total
"""
LANES = "--schedule=split flatten lanes(x,4) lanes(y,2) block(2,2) combine"

# Each loop here tempts the pass to a mistake: to join a trip with one that it depends on, to keep in one trip what the
# next reads, to move a load over a store, or to count in signed integers what wraps.
TRAPS = """
    @kernel
    def k(a, n, out):
        i = grid(1)
        own, other = cuda.local.array(8, int32), cuda.local.array(8, int32)
        for q in range(8):
            own[q] = a[i, q] * 3
        for q in range(8):
            other[q] = own[7 - q] + own[0]
        for q in range(7):
            other[q + 1] = other[q] ^ other[q + 1]
        for q in range(8):
            own[q] = int32(n + q * 5) + other[q]
        for q in range(7):
            a[i, q + 1] = a[i, q] + own[q]
        for q in range(8):
            if own[q] > 0 and other[q] < 0:
                out[i, 7 - q] = a[i, q]
"""


@pytest.fixture(autouse=True)
def verified(monkeypatch):
    monkeypatch.setenv("KRN_VERIFY", "1")


def body_of(source):
    return source[source.rindex("\n{\n") :]


def check_stencil(krn, device, dtype):
    a = np.random.default_rng(0).integers(-100, 100, (11, 20)).astype(dtype)
    if a.dtype.kind == "f":
        a[2, 3], a[5, 9], a[8, 14], a[7] = np.nan, np.inf, -np.inf, 0
    wanted = np.zeros_like(a)
    wanted[1:-1, 1:-1] = 2 * a[1:-1, 1:-1] + sum(a[y : y + 9, x : x + 18] for y in range(3) for x in range(3))
    words = krn.write("k.krn", STENCIL), "--size=20,11", LANES, f"--device={device}"
    np.testing.assert_array_equal(krn.launch(*words, a=a, out=np.zeros_like(a))["out"], wanted)
    return krn("emit", *words, "a=a.npy", "out=out.npy", f"--target={device.split(':')[0]}").stdout


def check_traps(krn, device):
    a = np.random.default_rng(1).integers(-(2**31), 2**31, (13, 8)).astype(np.int32)
    a[3], n = 0, np.int32(2**31 - 9)
    words = krn.write("k.krn", TRAPS), "--size=13", "--schedule=registers flatten combine", f"--device={device}"
    got = krn.launch(*words, a=a, n=n, out=np.zeros_like(a))
    other = np.bitwise_xor.accumulate(a[:, ::-1] * 3 + a[:, :1] * 3, 1)
    own = (int(n) + np.arange(8) * 5).astype(np.int32) + other
    sums = np.cumsum(np.column_stack([a[:, 0], own[:, :7]]), 1, np.int32)
    assert_identical(got["a"], sums)
    assert_identical(got["out"], np.where((own > 0) & (other < 0), sums, 0)[:, ::-1])
    return krn("emit", *words, "a=a.npy", krn.spell("n", n), "out=out.npy", f"--target={device.split(':')[0]}").stdout


@pytest.mark.parametrize("dtype", ["float32", "float64", "uint8", "int8"])
def test_a_stencil_with_lanes_is_the_sources_loops_again(krn, oclgrind, monkeypatch, dtype):
    monkeypatch.setenv("OCLGRIND_LOG", str(krn.folder / "oclgrind.log"))
    interior = check_stencil(krn, oclgrind, dtype).partition("// The interior")[2].partition("// The edge")[0]
    assert (krn.folder / "oclgrind.log").read_text() == ""
    nest = re.findall(r"#pragma unroll\n *for \(int (\w+) = (-?\d+); \1 < (\d+);", interior)
    at = nest.index(("dy", "-1", "2"))
    assert nest[at : at + 4] == [("dy", "-1", "2"), ("dx", "-1", "2"), ("lane_y", "0", "2"), ("lane_x", "0", "4")]


def test_opencl_keeps_no_array_of_narrow_elements_that_a_vector_fills(krn, oclgrind):
    """Clang would keep such an array in memory."""
    source = check_stencil(krn, oclgrind, "int16")
    assert "uint2 a_values =" in source
    assert not re.search(r"uint2 \*\)\(a_values", source)


def test_loops_keep_what_passes_between_their_trips(krn, oclgrind):
    source = check_traps(krn, oclgrind)
    assert source.count("for (int q = ") >= 5
    assert "own[8]" in source


def test_the_loops_run_on_each_gpu_and_a_cpu_keeps_its_copies(krn, device):
    for source in check_stencil(krn, device, "float32"), check_stencil(krn, device, "uint8"), check_traps(krn, device):
        assert ("#pragma unroll\n" in source) != is_cpu(device)


def test_no_loop_runs_over_the_members_of_a_struct(krn):
    source = """
        @kernel
        def k(bodies):
            body = bodies[grid(1)]
            body.turn[:] = body.turn @ body.turn
    """
    bodies = krn.spell("bodies", np.zeros(5, [("mass", "f4"), ("turn", "f4", (3, 3))]))
    body = body_of(krn("emit", krn.write("k.krn", source), bodies, "--size=5", "--target=cuda").stdout)
    members = set(re.findall(r"\]\.turn\[(.*?)\]\[(.*?)\]", body))
    assert members == {(row, column) for row in "012" for column in "012"}


PARTS = {
    "product": ["its lanes: 8 along y by 8 along x", "first tile", "next tile", "Run this tile's trips", "total[64]"],
    "row_softmax": ["the owners", "A team of 32", "The members", "Each owner does", "Each owner combines"],
    "lattice_boltzmann": ["own[9]", "for (int q = 0; q < 9; q++)", "copies the staged rows to after"],
    "median_filter": ["The interior", "The edge", "window["],
    "keep_above": ["One thread takes all the block's slots from count"],
    "centre_sums": ["gathers its updates of", "applies its copy to"],
}


@pytest.mark.parametrize("name", PARTS)
def test_benchmarks_have_their_parts_named_and_no_long_row_of_copies(krn, monkeypatch, name):
    for target in "cuda", "opencl":
        body = body_of(emit_at_real_size(krn, name, monkeypatch, f"--target={target}").stdout)
        assert [part for part in PARTS[name] if part not in body] == []
        assert re.findall(r"\b[a-z_]+_\d\d+\b", body) == []
        assert body.count("\n") < 300


@pytest.mark.parametrize("name", ["product", "row_softmax", "median_filter"])
def test_the_arrays_stay_in_registers_and_the_accesses_wide(krn, monkeypatch, name):
    done = emit_at_real_size(krn, name, monkeypatch, "--target=ptx")
    if "is not installed" in done.stderr:
        pytest.skip("NVRTC is not installed")
    assert re.search(r"ld\.\S*v4\.", done.stdout)
    assert re.search(r"st\.\S*v4\.", done.stdout)
    assert ".local" not in done.stdout
