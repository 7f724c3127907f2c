"""Atomics on narrow elements, on floats by their bits, and on several components; and the cache hints."""

import numpy as np
import pytest

from harness import is_cpu
from language.bfloat import assert_same_bits, rounded

NARROW = ["int8", "uint8", "int16", "uint16"]
THREADS, BINS = 20011, 1003


def spread(dtype, count=THREADS):
    limits = np.iinfo(dtype)
    values = np.random.default_rng(3).integers(limits.min, limits.max, count, dtype, endpoint=True)
    values[:3] = 0, limits.min, limits.max
    return values


def folded(function, start, values, length=BINS):
    result = np.full(length, start, values.dtype)
    function.at(result, np.arange(values.size) * 7 % length, values)
    return result


@pytest.mark.parametrize("dtype", [NARROW[0], *(pytest.param(name, marks=pytest.mark.long) for name in NARROW[1:])])
def test_narrow_integers_wrap_and_leave_their_neighbours(krn, device, dtype):
    file = krn.write(
        "k.krn",
        """
        @kernel
        def k(x, rows, swapped, claimed, olds):
            i = grid(1)
            inner = rows[:, 1:-1]
            j = i * 7 % inner.shape[1]
            atomic.add(inner, (0, j), x[i])
            atomic.sub(inner, (1, j), x[i])
            atomic.min(inner, (2, j), x[i])
            atomic.nanmax(inner, (3, j), x[i])
            atomic.and_(inner, (4, j), x[i] | 0x75)
            atomic.or_(inner, (5, j), x[i] & 0x8A)
            atomic.xor(inner, (6, j), x[i])
            olds[0, i] = atomic.exch(swapped, j, x[i])
            olds[1, i] = atomic.cas(claimed, j, -3, x[i] & -2)
        """,
    )
    x, start = spread(dtype), np.array(-3).astype(dtype)
    arrays = {"rows": np.full((7, BINS + 2), start), "swapped": np.full(BINS, start), "claimed": np.full(BINS, start)}
    launch = [f"--size={THREADS}", f"--device={device}", "--remap=always"]
    got = krn.launch(file, *launch, x=x, olds=np.zeros((2, THREADS), dtype), **arrays)
    functions = [np.add, np.subtract, np.minimum, np.maximum, np.bitwise_and, np.bitwise_or, np.bitwise_xor]
    operands = [x, x, x, x, x | 0x75, x & np.array(0x8A).astype(dtype), x]
    wanted = [np.pad(folded(f, start, v), 1, constant_values=start) for f, v in zip(functions, operands)]
    np.testing.assert_array_equal(got["rows"], wanted)
    bins = np.arange(THREADS) * 7 % BINS
    for j in range(BINS):
        assert sorted([*got["olds"][0, bins == j], got["swapped"][j]]) == sorted([*x[bins == j], start])
    won = got["olds"][1] == start
    assert sorted(bins[won]) == list(range(BINS))
    np.testing.assert_array_equal(got["claimed"][bins[won]], x[won] >> 1 << 1)
    np.testing.assert_array_equal(got["olds"][1, ~won], got["claimed"][bins[~won]])


IN_BLOCKS = """
    @kernel
    def k(x, counts, out, cells):
        i, t = grid(1), local_id(0)
        small, halves, brains = shared(3, int8), shared(3, float16), shared(3, bfloat16)
        dynamic = shared(0, uint16)
        if t < 3:
            small[t], halves[t], brains[t], dynamic[t] = 0, 2040, 250, 0
        barrier()
        atomic.add(small, t % 3, x[i])
        atomic.add(halves, t % 3, 1)
        atomic.add(brains, t % 3, 1)
        atomic.inc(dynamic, t % 3, 6)
        atomic.dec(counts, i % 5, 200)
        atomic.add(cells.mass, t % 3, 0.25)
        atomic.max(cells.level, t % 3, x[i])
        barrier()
        if t < 3:
            out[group_id(0), t] = small[t], halves[t], brains[t], dynamic[t]
"""


def check_blocks(krn, device):
    x = spread("int8", 7 * 60)
    cell = np.dtype([("tag", "u1"), ("level", "i1"), ("mass", "f2"), ("end", "u2")])
    arrays = {
        "counts": np.zeros(5, "u1"),
        "out": np.zeros((7, 3, 4), "f4"),
        "cells": np.array([(9, -128, 0, 7)] * 3, cell),
    }
    launch = ["--grid=7", "--block=60", "--shared=8", f"--device={device}"]
    got = krn.launch(krn.write("k.krn", IN_BLOCKS), *launch, x=x, **arrays)
    np.testing.assert_array_equal(got["out"][..., 0], x.reshape(7, 20, 3).sum(1, dtype="int8"))
    # Each sum is rounded, so it stops where adding 1 is a tie.
    assert (got["out"][..., 1:] == (2048, 256, 20 % 7)).all()
    assert (got["counts"] == 201 - 84).all()
    assert got["cells"].tolist() == [(9, level, 35, 7) for level in x.reshape(-1, 3).max(0)]


def test_shared_arrays_and_fields(krn, device):
    check_blocks(krn, device)


def test_the_last_word_of_an_array_is_within_bounds(krn, oclgrind, monkeypatch):
    monkeypatch.setenv("OCLGRIND_LOG", str(krn.folder / "log"))
    check_blocks(krn, oclgrind)
    assert (krn.folder / "log").read_text() == ""


@pytest.mark.long
def test_floats_of_16_bits_keep_the_rules_for_nan(krn, device):
    file = krn.write(
        "k.krn",
        """
        @kernel
        def k(x, y, halves, brains):
            i = grid(1)
            cells = shared((6, 49), bfloat16)
            cells[:, i] = x[i]
            functions = atomic.add, atomic.min, atomic.max, atomic.nanmin, atomic.nanmax, atomic.exch
            for j, function in enumerate(functions):
                function(halves, (j, i), y[i])
                function(cells, (j, i), y[i])
                brains[j, i] = cells[j, i].view(uint16)
        """,
    )
    values = np.array([0, 1.5, -300, 0.125, np.inf, -np.inf, np.nan], "f4")
    x, y = np.repeat(values, 7), np.tile(values, 7)
    arrays = {"halves": np.tile(x, (6, 1)).astype("f2"), "brains": np.zeros((6, 49), "u2")}
    got = krn.launch(file, "--grid=1", "--block=49", f"--device={device}", x=x, y=y, **arrays)
    with np.errstate(invalid="ignore"):
        wanted = np.array([x + y, np.where(y < x, y, x), np.where(y > x, y, x), np.fmin(x, y), np.fmax(x, y), y])
    np.testing.assert_array_equal(got["halves"], wanted.astype("f2"))
    assert_same_bits(got["brains"].ravel(), rounded(wanted.ravel()))


def test_floats_are_compared_by_their_bits(krn, device):
    file = krn.numba_file("""
        @cuda.jit
        def k(f2, f4, f8, compared, olds, product):
            i = cuda.grid(1)
            olds[0, i] = cuda.atomic.cas(f2, i, compared[i], 7)
            olds[1, i] = cuda.atomic.cas(f4, i, f4[i] if i == 3 else compared[i], 7)
            olds[2, i] = cuda.atomic.cas(f8, i, f8[i] if i == 3 else compared[i], 7)
            seen, old = np.float32(0), np.float32(1)
            while seen != old:
                old, seen = seen, cuda.atomic.compare_and_swap(product, seen, seen * np.float32(3))
    """)
    cells, compared = np.array([0, -0.0, np.inf, np.nan, 1.5]), np.array([0, 0, np.inf, 1, 2])
    arrays = {name: cells.astype(name) for name in ("f2", "f4", "f8")}
    launch = ["--size=5", f"--device={device}"]
    got = krn.launch(file, *launch, compared=compared, olds=np.ones((3, 5)), product=np.ones(1, "f4"), **arrays)
    np.testing.assert_array_equal(got["olds"], [cells] * 3)
    np.testing.assert_array_equal(got["f2"], [7, 0, 7, np.nan, 1.5])
    assert got["f4"].tolist() == got["f8"].tolist() == [7, 0, 7, 7, 1.5]
    assert got["product"] == 3**5


def test_components_are_added_one_by_one(krn, device):
    file = krn.write(
        "k.krn",
        """
        @kernel
        def k(f, rows, vectors: float32x3[:], boxes, waves, bodies, matrices, own, olds):
            i = grid(1)
            j = i * 7 % rows.shape[0]
            v = float32x3(f[i, 0], f[i, 1], f[i, 2])
            atomic.add(rows, j, f[i])
            atomic.sub(vectors, j, v)
            atomic.add(vectors, j, 1)
            atomic.max(boxes, j, (f[i, 0], i))
            atomic.add(waves, j, complex(v.x, v.y))
            atomic.sub(waves, j, 2)
            atomic.add(bodies.force, j, v)
            atomic.add(matrices, j, ((1, v.x), (v.y, 2)))
            olds[i, :3] = atomic.add(own, i, v).zyx
            olds[i, 3:] = atomic.add(own, i, (own[i, 1], own[i, 0], 0))
        """,
    )
    f = np.random.default_rng(4).integers(-9, 9, (THREADS, 3)).astype("f4")
    f[:4, 2] = 0, np.nan, np.inf, -np.inf
    own = np.arange(3 * THREADS, dtype="f4").reshape(-1, 3)
    arrays = {name: np.zeros((BINS, 3), "f4") for name in ("rows", "vectors")}
    arrays |= {
        "boxes": np.full((BINS, 2), -99, "i2"),
        "waves": np.zeros(BINS, "c8"),
        "matrices": np.zeros((BINS, 2, 2)),
    }
    arrays |= {"bodies": np.zeros(BINS, [("mass", "f4"), ("force", "f4", 3)]), "olds": np.zeros((THREADS, 6), "f4")}
    got = krn.launch(file, f"--size={THREADS}", f"--device={device}", "--remap=always", f=f, own=own, **arrays)
    sums = np.stack([folded(np.add, 0, column) for column in f.T], 1)
    counts = folded(np.add, 0, np.ones(THREADS))
    highest = [folded(np.maximum, -99, column) for column in (f[:, 0], np.arange(THREADS))]
    np.testing.assert_array_equal(got["rows"], sums)
    np.testing.assert_array_equal(got["bodies"]["force"], sums)
    np.testing.assert_array_equal(got["vectors"], counts[:, None] - sums)
    np.testing.assert_array_equal(got["boxes"].T, highest)
    np.testing.assert_array_equal(got["waves"], sums[:, 0] - 2 * counts + 1j * sums[:, 1])
    np.testing.assert_array_equal(got["matrices"].reshape(-1, 4).T, [counts, sums[:, 0], sums[:, 1], 2 * counts])
    np.testing.assert_array_equal(got["olds"], np.hstack([own[:, ::-1], own + f]))
    np.testing.assert_array_equal(got["own"][:, 0], (own + f)[:, :2].sum(1))
    np.testing.assert_array_equal(got["own"][:, 1], got["own"][:, 0])


SCHEDULED = """
    @kernel
    def gathered(x, bins, total, peaks):
        i = grid(1)
        atomic.add(bins, i * 7 % bins.size, x[i])
        atomic.min(total, 0, x[i])
        atomic.max(peaks, i * 7 % peaks.size, x[i] / 4)

    @kernel
    def ticketed(x, count, slots):
        i = grid(1)
        slots[i] = atomic.add(count, 0, 3)

    @kernel
    def summed(x, sums):
        atomic.add(sums, 0, x[grid(1)])
"""


def check_gathering(krn, device, block):
    x = spread("int8")
    arrays = {"bins": np.full(5, 3, "u1"), "total": np.full(1, 5, "i2"), "peaks": np.array([0, np.nan, -np.inf], "f2")}
    schedule = f"--schedule=block({block}) resident(2) gather(bins) gather(total) gather(peaks)"
    file = krn.write("k.krn", SCHEDULED)
    got = krn.launch(file, "gathered", f"--size={THREADS}", f"--device={device}", schedule, x=x, **arrays)
    np.testing.assert_array_equal(got["bins"], folded(np.add, 3, x.view("u1"), 5))
    assert got["total"] == -128
    np.testing.assert_array_equal(got["peaks"], [127 / 4, np.nan, 127 / 4])


def check_tickets(krn, device):
    launch = [f"--size={THREADS}", f"--device={device}", "--schedule=block(64) tickets(count)"]
    arrays = {"x": np.zeros(1), "count": np.full(1, 100, "i1"), "slots": np.zeros(THREADS, "i1")}
    got = krn.launch(krn.write("k.krn", SCHEDULED), "ticketed", *launch, **arrays)
    wanted = (100 + 3 * np.arange(THREADS + 1)).astype("i1")
    assert (sorted(got["slots"]), got["count"]) == (sorted(wanted[:-1]), wanted[-1])


def test_narrow_atomics_are_gathered(krn, device):
    check_gathering(krn, device, 1 if is_cpu(device) else 64)


def test_a_narrow_counter_gives_tickets(krn, device):
    if is_cpu(device):
        pytest.skip("only a GPU's blocks share a counter")
    check_tickets(krn, device)


@pytest.mark.long
def test_a_gpus_steps_serve_narrow_atomics(krn, oclgrind):
    check_gathering(krn, oclgrind, 64)
    check_tickets(krn, oclgrind)


def test_sums_of_16_bit_floats_are_not_gathered(krn):
    arguments = ["x=zeros:100000:float16", "sums=zeros:1:float16", "--size=100000", "--schedule=block(64) gather(sums)"]
    done = krn("emit", krn.write("k.krn", SCHEDULED), "summed", *arguments, "--target=cuda", status=None)
    assert "each sum is rounded to 16 bits" in done.stderr


def test_cache_hints_load_and_store(krn, device):
    file = krn.numba_file("""
        TABLE = np.array([4, 5, 6])

        @cuda.jit
        def k(x, flags, out):
            i = cuda.grid(1)
            cuda.stcg(out, (0, i), cuda.ldca(x, i))
            cuda.stcs(out, (1, i), cuda.ldcg(x, i))
            cuda.stwb(out, (2, i), cuda.ldcs(x, -1 - i))
            cuda.stwt(out, (3, i), cuda.ldlu(x, i) + cuda.ldcv(flags, i) + cuda.ldcv(TABLE, i % 3))
    """)
    x, flags = np.array([0, np.nan, np.inf, -1.5, 7], "f2"), np.array([True, False, True, True, False])
    out = krn.launch(file, "--size=5", f"--device={device}", x=x, flags=flags, out=np.ones((4, 5)))["out"]
    np.testing.assert_array_equal(out, [x, x, x[::-1], x + flags + [4, 5, 6, 4, 5]])


def test_a_load_that_passes_by_the_cache_stays_in_its_loop(krn):
    file = krn.numba_file("@cuda.jit\ndef k(flag):\n    while cuda.ldcv(flag, 0) == 0:\n        pass\n")
    source = krn("emit", file, "flag=int32[::1]", "--target=cuda").stdout
    assert "volatile" in source
    assert "krn_atomic_read" in source[source.rindex("while") :]


@pytest.mark.parametrize(
    ("statement", "message", "hint"),
    [
        ("atomic.add(flags, 0, 1)", "an array of bool", "uint8"),
        ("atomic.xor(halves, 0, 1)", "an array of float16", "integers"),
        ("atomic.inc(rows, (0, 0), 1)", "an array of int8", "unsigned"),
        ("atomic.max(waves, 0, 1)", "an array of complex64", "add and sub"),
        ("atomic.exch(waves, 0, 1)", "an array of complex64", "array.real"),
        ("atomic.add(rows, 0, 1)", "an index for each of the array's 2 axes", ""),
        ("atomic.cas(rows, 0, 1, 2)", "an index for each of the array's 2 axes", ""),
        ("atomic.add(rows, 0, (1, 2))", "2 values for 3 elements", ""),
        ("atomic.add(halves, 0, (1, 2))", "a real number for an element of float16", ""),
        ("atomic.add(halves, 0, 1j)", "a real number for an element of float16", ""),
        ("atomic.add(rows.T, 0, halves)", "up to 16 numbers at once", "loop over the row"),
        ("atomic.add(rows, 0, None)", "a vector, a tuple or a short array", ""),
    ],
)
def test_what_is_refused(krn, statement, message, hint):
    file = krn.write("k.krn", f"@kernel\ndef k(flags, halves, rows, waves):\n    {statement}\n")
    arrays = ["flags=zeros:4:bool", "halves=zeros:40:float16", "rows=zeros:40x3:int8", "waves=zeros:4:complex64"]
    ((line, got, advice),) = krn.errors("emit", file, *arrays, "--size=1", "--target=cuda")
    assert (line, message in got, hint in advice) == (3, True, True), (got, advice)
