"""block.sum, block.scan and their kin, bit for bit against the documented order of folding."""

import ctypes
import functools
import operator
import os
import subprocess
import sys

import numpy as np
import pytest

from harness import TYPES, assert_identical, devices, unsanitized

PLACE = """
    def place():
        t = (local_id(2) * local_size(1) + local_id(1)) * local_size(0) + local_id(0)
        return group_id(0) * local_size(0) * local_size(1) * local_size(2) + t
"""
BLOCKS = ["1", "37", "256", "5,7,3", "1000"]
BLOCKS += [str(size) for size in np.random.default_rng(0).integers(2, 1025, int(os.environ.get("KRN_MORE_BLOCKS", 0)))]


def joined(function, a, b):
    return b if a is None else a if b is None else function(a, b)


def pairwise(values, function):
    if len(values) == 1:
        return values[0]
    half = 1 << (len(values) - 1).bit_length() - 1
    return joined(function, pairwise(values[:half], function), pairwise(values[half:], function))


def scan(values, function=operator.add):
    """Each thread's inclusive result, where None stands for an absent thread. The last is the block's total."""
    results = []
    with np.errstate(all="ignore"):
        for end in range(len(values)):
            first = end // 32 * 32
            before = results[first - 1] if first else None
            results.append(joined(function, before, pairwise(values[first : end + 1], function)))
    return results


def expected(values, threads, function, initial, present=None):
    """Rows of the total, the inclusive and the exclusive scan, for the threads that are present."""
    values = [value if present is None or present[index] else None for index, value in enumerate(values)]
    rows = []
    for first in range(0, len(values), threads):
        scanned = scan(values[first : first + threads], function)
        with np.errstate(all="ignore"):
            rows += [(scanned[-1], a, joined(function, initial, b)) for a, b in zip(scanned, [None, *scanned])]
    return [row for row, value in zip(rows, values) if value is not None]


def least(a, b):
    return b if b < a or a != a else a


def greatest(a, b):
    return b if b > a or a != a else a


def assert_same(got, wanted):
    """All bits but those of a NaN."""
    wanted = np.array(wanted, got.dtype)
    assert_identical(np.where(got != got, np.nan, got), np.where(wanted != wanted, np.nan, wanted))
    assert got.dtype.kind in "fc" or got.tolist() == wanted.tolist()


def threads_of(block):
    return int(np.prod([int(side) for side in block.split(",")]))


def floats(count, seed=1):
    random = np.random.default_rng(seed)
    return (random.standard_normal(count) * 10.0 ** random.integers(-3, 4, count)).astype(np.float32)


def check_floats(krn, block, *flags):
    file = krn.write("k.krn", PLACE + """
    @kernel
    def k(x, out, ends):
        i = place()
        out[i, 0] = block.sum(x[i])
        out[i, 1] = block.scan(x[i])
        out[i, 2] = block.scan_exclusive(x[i], initial=0.5)
        ends[i, 0], ends[i, 1] = block.min(x[i]), block.max(x[i])
    """)  # fmt: skip
    threads = threads_of(block)
    x = floats(5 * threads).reshape(5, threads)
    x[1], x[2] = -0.0, np.resize([0.0, -0.0, -0.0], threads)
    x[3, threads // 2], x[4, 0], x[4, -1] = np.inf, np.nan, -np.inf
    x = x.ravel()
    arrays = {"x": x, "out": np.ones((x.size, 3), np.float32), "ends": np.ones((x.size, 2), np.float32)}
    got = krn.launch(file, "--grid=5", f"--block={block}", *flags, **arrays)
    assert_same(got["out"], expected(x, threads, operator.add, np.float32(0.5)))
    ends = [[functools.reduce(pick, row) for pick in (least, greatest)] for row in x.reshape(5, threads)]
    assert_same(got["ends"], np.repeat(ends, threads, axis=0))


@pytest.mark.parametrize("block", BLOCKS)
def test_floats_fold_in_one_order_in_a_block_of_any_shape(krn, device, block):
    check_floats(krn, block, f"--device={device}")


@pytest.mark.parametrize("flag", ["-O0", "--checked", "--remap=always", "--schedule=none"])
def test_no_flag_changes_the_bits(krn, device, flag):
    check_floats(krn, "24,4", f"--device={device}", flag)


def test_a_sums_initial_value_may_be_given_by_position(krn, device):
    file = krn.write("k.krn", "@kernel\ndef k(x):\n    x[grid(1)] = block.scan_exclusive(x[grid(1)], 0.5)\n")
    x = floats(37)
    got = krn.launch(file, "--grid=1", "--block=37", f"--device={device}", x=x)
    assert_same(got["x"], [row[2] for row in expected(x, 37, operator.add, np.float32(0.5))])


def test_every_type_of_number(krn, device):
    lines = []
    for name in TYPES:
        lines += [f"sums_{name}[i, 0] = block.sum({name}_[i])", f"sums_{name}[i, 1] = block.scan({name}_[i])"]
        lines += [f"sums_{name}[i, 2] = block.scan_exclusive({name}_[i])"]
        if "complex" not in name:
            lines += [f"{name}_[i] = block.min({name}_[i]) if i % 2 else block.max({name}_[i])"]
    random, arrays = np.random.default_rng(2), {}
    for name in TYPES:
        kind = np.dtype(name).kind
        if kind in "iu":
            x = random.integers(np.iinfo(name).min, np.iinfo(name).max, 140, name, endpoint=True)
        else:
            x = random.standard_normal(140) + (1j * random.standard_normal(140) if kind == "c" else 0)
        arrays[f"{name}_"] = x > 0 if kind == "b" else x.astype(name)
        arrays[f"sums_{name}"] = np.ones((140, 3), name if kind in "fc" or name == "uint64" else np.int64)
    body = "".join(f"    {line}\n" for line in ["i = grid(1)", *lines])
    file = krn.write("k.krn", f"@kernel\ndef k({', '.join(arrays)}):\n{body}")
    got = krn.launch(file, "--grid=2", "--block=70", f"--device={device}", **arrays)
    for name in TYPES:
        x, sums = arrays[f"{name}_"], got[f"sums_{name}"]
        assert_same(sums, expected(x.astype(sums.dtype), 70, operator.add, sums.dtype.type(0)))
        if "complex" not in name:
            pairs = x.reshape(2, 35, 2)
            ends = np.stack([pairs[..., 0].max(1), pairs[..., 1].min(1)], 1)
            assert_same(got[f"{name}_"], np.repeat(ends, 35, axis=0).ravel())


def compose(f, g):
    return f[0] * g[0] % 1009, (f[1] * g[0] + g[1]) % 1009


def check_absent_threads(krn, block, *flags):
    file = krn.write("k.krn", PLACE + """
    @kernel
    def k(x, keep, maps, out, composed, modulus):
        def compose(f, g):
            assert f[0] > 0 and g[0] > 0
            return f[0] * g[0] % modulus, (f[1] * g[0] + g[1]) % modulus

        i = place()
        if not keep[i]:
            return
        out[i, 0], out[i, 1], out[i, 2] = block.sum(x[i]), block.scan(x[i]), block.scan_exclusive(x[i])
        pair = maps[i, 0], maps[i, 1]
        composed[i, 0] = block.reduce(pair, compose)[1]
        composed[i, 1] = block.scan(pair, compose)[1]
        composed[i, 2] = block.scan_exclusive(pair, compose, (1, 7))[1]
    """)  # fmt: skip
    threads, random = threads_of(block), np.random.default_rng(3)
    keep = random.random((5, threads)) < np.array([[1], [0.5], [0], [0.03], [1]])
    keep[4, :40] = False
    keep, x, maps = keep.ravel(), floats(keep.size), random.integers(1, 1009, (keep.size, 2), np.int32)
    results = {"out": np.ones((x.size, 3), np.float32), "composed": np.ones((x.size, 3), np.int64)}
    got = krn.launch(file, "--grid=5", f"--block={block}", *flags, x=x, keep=keep, maps=maps, modulus=1009, **results)
    assert_same(got["out"][keep], expected(x, threads, operator.add, np.float32(0), keep))
    assert_same(got["composed"][keep], np.array(expected(maps.tolist(), threads, compose, (1, 7), keep))[..., 1])
    assert (got["out"][~keep] == 1).all()
    assert (got["composed"][~keep] == 1).all()


@pytest.mark.parametrize("block", ["128", "11,9"])
def test_threads_that_have_returned_give_nothing(krn, device, block):
    check_absent_threads(krn, block, f"--device={device}")


def check_loops(krn, *flags):
    file = krn.write("k.py", """
        from numba import cuda
        from krn import block

        @cuda.jit(device=True)
        def share(x):
            return block.scan(x) + block.sum(x)

        @cuda.jit
        def k(trips, out):
            i = cuda.grid(1)
            last = -1
            for trip in range(trips[i]):
                if (i + trip) % 3 == 0:
                    continue
                last = share(i + trip)
                out[i, 0] += last
            out[i, 1] = last
            left = trips[i]
            while block.max(left) > 0:
                left -= 1
                out[i, 2] += block.scan_exclusive(left > 0)
    """)  # fmt: skip
    trips = np.random.default_rng(4).integers(0, 6, (2, 45))
    got = krn.launch(file, "--grid=2", "--block=45", *flags, trips=trips.ravel(), out=np.zeros((90, 3), np.int64))
    wanted, i = np.zeros((2, 45, 3), np.int64), np.arange(90).reshape(2, 45)
    wanted[..., 1] = -1
    for trip in range(5):
        present = (trip < trips) & ((i + trip) % 3 != 0)
        x, busy = (i + trip) * present, trips - trip > 1
        shares = x.cumsum(1) + x.sum(1, keepdims=True)
        wanted[..., 0] += shares * present
        wanted[..., 1] = np.where(present, shares, wanted[..., 1])
        wanted[..., 2] += busy.cumsum(1) - busy
    assert_same(got["out"], wanted.reshape(90, 3))


def test_in_loops_and_helpers_of_a_numba_kernel(krn, device):
    check_loops(krn, f"--device={device}")


def test_a_function_that_all_threads_reach_and_vectors(krn, device):
    file = krn.write("k.krn", """
        @kernel
        def k(x, points: float32x2[:], best, sums):
            i = grid(1)
            best[i] = block.reduce((x[i], i), lambda a, b: b if b[0] > a[0] else a)[1]
            sums[i] = block.scan(x[i], lambda a, b: a + b)
            points[i] = block.sum(points[i])
    """)  # fmt: skip
    x, points = np.random.default_rng(5).integers(100, 128, 150, np.int8), floats(300).reshape(150, 2)
    results = {"best": np.zeros(150, np.int64), "sums": np.zeros(150, np.int64)}
    got = krn.launch(file, "--size=150", "--block=75", f"--device={device}", x=x, points=points, **results)
    assert_same(got["best"], np.repeat(x.reshape(2, 75).argmax(1) + np.array([0, 75]), 75))
    assert_same(got["sums"], x.reshape(2, 75).cumsum(1).ravel())
    assert_same(got["points"], np.repeat([scan(rows)[-1] for rows in points.reshape(2, 75, 2)], 75, axis=0))


@unsanitized
def test_the_python_package_has_the_names(krn, device):
    file = krn.write("live.py", """
        import numpy as np
        from krn import block, cuda, random_bits

        @cuda.jit
        def k(out):
            out[cuda.grid(1)] = block.scan(2) + random_bits(0, 0)[0] - 0x6627E8D5

        out = np.zeros(3, np.int64)
        k[1, 3](out)
        print(out)
    """)  # fmt: skip
    environment = os.environ | {"KRN_DEVICE": device}
    assert subprocess.check_output([sys.executable, file], cwd=krn.folder, env=environment, text=True) == "[2 4 6]\n"


def test_oclgrind_finds_no_race(krn, oclgrind, monkeypatch):
    monkeypatch.setenv("OCLGRIND_DATA_RACES", "1")
    monkeypatch.setenv("OCLGRIND_UNIFORM_WRITES", "1")
    monkeypatch.setenv("OCLGRIND_LOG", "oclgrind.log")
    for check in (
        lambda *flags: check_floats(krn, "5,7,3", *flags),
        lambda *flags: check_absent_threads(krn, "11,9", *flags),
        lambda *flags: check_loops(krn, *flags),
    ):
        check(f"--device={oclgrind}")
        assert (krn.folder / "oclgrind.log").read_text() == ""


def test_beside_warp_operations(krn, device):
    file = krn.write("k.krn", """
        @kernel
        def k(x, out):
            i = grid(1)
            assert x[i] >= 0, "it is negative"
            if i % 3:
                out[i] = block.sum(x[i])
            out[i] += block.sum(warp.shuffle(x[i], 0))
    """)  # fmt: skip
    words, x = [file, "--size=64", "--block=64", f"--device={device}"], np.arange(64)
    got = krn.launch(*words, x=x, out=np.zeros(64, np.int64))
    assert_same(got["out"], x[x % 3 > 0].sum() * (x % 3 > 0) + 32 * 32)
    assert "it is negative" in krn("run", *words, krn.spell("x", x - 5), "out=zeros:64", status=1).stderr


@unsanitized
def test_a_built_kernel_refuses_a_block_that_it_has_no_room_for(krn, monkeypatch):
    cpus = [name for name, device in devices().items() if not device["gpu"] and device["block_threads"] >= 2048]
    if not cpus:
        pytest.skip("no device runs a block of 2048 threads")
    monkeypatch.setenv("KRN_DEVICE", cpus[0])
    text = (
        "@kernel(size=lambda x: x.size, block=lambda x: x.size)\ndef k(x):\n    x[grid(1)] = block.scan(x[grid(1)])\n"
    )
    krn("build", krn.write("k.krn", text), "x=int64[::1]", "-O0", "-o", "libbuilt.so")
    library = ctypes.CDLL(str(krn.folder / "libbuilt.so"))
    library.built_k.argtypes, library.built_error.restype = [ctypes.c_void_p, ctypes.c_int64], ctypes.c_char_p
    x = np.ones(2048, np.int64)
    assert library.built_k(x.ctypes.data, 1024) == 0
    assert x[:1024].tolist() == list(range(1, 1025))
    assert library.built_k(x.ctypes.data, 2048) != 0
    assert b"'block.scan' was built for blocks of at most 1024 threads" in library.built_error()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("block.sum(x)", "'block.sum' takes a number or a vector, not float32[:]"),
        ("block.min(1j)", "'block.min' takes a real number"),
        ("block.scan((1, None), max)", "takes a number, a vector, or a tuple of those"),
        ("block.scan_exclusive(x[i], max)", "is missing the argument 'initial'"),
        ("block.scan_exclusive(x[i], max, (1, 2))", "which cannot start from"),
        ("block.reduce(x[i], 3)", "cannot be called"),
        ("block.reduce(x[i], lambda a, b: (a, b))", "is given float32, but returns"),
        ("block.reduce(x[i], lambda a, b: a + i)", "reads the variable 'i'"),
        ("block.reduce(x[i], lambda a, b: a + local_id(0))", "reads its thread's index"),
        ("block.reduce(x[i], lambda a, b: atomic.add(x, 0, b))", "does more than compute a value"),
        ("block.reduce(x[i], lambda a, b: block.sum(a))", "does more than compute a value"),
        ("block.sum(warp.shuffle(x[i], 0))", "would wait for threads that have returned"),
        ("block.sun(x[i])", "did you mean 'sum'"),
    ],
)
def test_what_is_refused(krn, line, message):
    text = f"@kernel\ndef k(x):\n    i = grid(1)\n    if i >= x.size:\n        return\n    x[i] = {line}\n"
    said = krn("emit", krn.write("k.krn", text), "x=float32[:]", "--target=cuda", status=1).stderr
    assert said.startswith("k.krn:6:")
    assert message in said


@pytest.mark.parametrize(
    ("name", "head", "flags"),
    [
        ("k.krn", "block = 3\nrandom_bits = 4", []),
        ("k.krn", "", ["-Dblock=3", "-Drandom_bits=4"]),
        ("k.py", "block = 3\nrandom_bits = 4\nfrom krn import *", []),
        ("k.py", "from krn import *", ["-Dblock=3", "-Drandom_bits=4"]),
    ],
)
def test_a_program_keeps_its_own_use_of_the_names(krn, name, head, flags):
    body = "    random_normal = 2\n    x[grid(1)] = block * random_bits * random_uniform * random_normal\n"
    file = krn.write(name, f"{head}\n@kernel\ndef k(x, random_uniform):\n{body}")
    assert krn.launch(file, *flags, x=np.zeros(1, np.int64), random_uniform=5)["x"].tolist() == [120]
