"""The output reads as a person's would, and what makes it so changes no result."""

import itertools
import re

import numpy as np
import pytest

import field_jobs
import jobs
import translation
from harness import ROOT, assert_identical

SOURCE = """
    @kernel
    def clamps(out, a, index, n):
        i = grid(1)
        out[i, 0] = a[clamp(index[i], 0, a.size - 1)]
        at = min(max(index[i] + 1, 0), len(a) - 1)
        out[i, 1] = a[at]
        out[i, 2] = a[max(0, min(a.size - 1, index[i]))]
        out[i, 3] = a[np.clip(index[i], 0, n - 1)]

    @kernel
    def half_clamps(out, a, index):
        i = grid(1)
        out[i, 0] = a[min(index[i], a.size - 1)]
        out[i, 1] = a[clamp(index[i], -2, a.size - 1)]
        out[i, 2] = a[clamp(index[i], 0, a.size - 6)]

    @kernel
    def choices(out, a, wide):
        i = grid(1)
        x, y = a[i], wide[i]
        out[i, 0] = max(y, i) != 0
        out[i, 1] = (max(x, 0) if x > 5 else x) > 3
        out[i, 2] = (min(x, 1000) if x > 5 else 5) > 5

    @kernel
    def shade(out, x):
        i = grid(1)
        out[i, 0] = clamp(x[i], 0, 1)
        out[i, 1] = np.maximum(0, x[i])
        out[i, 2] = mix(3, 5, x[i])
        out[i, 3] = x[i] if x[i] > -math.inf else math.nan

    @kernel
    def cross(out, a):
        i, j = grid(2)
        total = START
        for di in range(-1, 2):
            for dj in range(-1, 2):
                x = 0.0
                if (di == 0 or dj == 0) and 0 <= i + di < a.shape[0] and 0 <= j + dj < a.shape[1]:
                    x = a[i + di, j + dj]
                total += x
        out[i, j] = total

    @kernel
    def zeros(out, x):
        i = grid(1)
        total = x[i]
        total += 0.0
        out[i, 0] = total
        total = 0.0
        total += x[i]
        total += 0.0
        out[i, 1] = total
        tiny = math.fma(x[i], 1e-30, 0.0)
        tiny += 0.0
        out[i, 2] = tiny

    def add_up(a):
        total = 0
        for item in a:
            total += item
        return total

    @kernel
    def copies(out, a):
        i = grid(1)
        whole = add_up(a)
        found = -1
        found = a[i]
        x, y = 0, 1
        for k in range(a.size):
            if a[k] == 7 * i:
                break
            x, y = x + a[k], y + 2
            x, y = y, x
        else:
            found = x
        before = x
        x += 5
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = whole, found, before * x, before + y

    @kernel
    def mixed(whole, real, a, b):
        i = grid(1)
        whole[i, 0] = a[i] * b[i] + 1
        whole[i, 1] = (a[i] < b[i]) + (a[i] == b[i]) * 2
        whole[i, 2] = a[i] if i % 2 else b[i]
        whole[i, 3] = a[i] if a[i] < b[i] else b[i]
        whole[i, 4] = (a[i] >> 3) ^ (b[i] << 9)
        whole[i, 5] = uint32(uint8(a[i])) << 24
        real[i] += a[i] * 0.1
        a[i] += b[i]
"""

NUMBER = r"(?:(?:unsigned |signed )?(?:char|short|long long)|unsigned|u?(?:char|short|int|long)|float|double)"
BLEMISHES = {
    # C leaves a float that is too large for a word undefined, so it goes by way of a wider integer.
    "a chain of casts": rf"\({NUMBER}\)\({NUMBER}\)(?!floor)",
    "a constant's cast": rf"\({NUMBER}\)\d",
    "a sum with zero": r"\+=? 0\.0f?\b",
    "a sum with a negative constant": r"\+ -\d",
    "constants that could be joined": r"[-+] \d+ [-+] \d+(?![\d.]| \*)",
    "a suffix on an argument": r", \d+L+\)",
    "bits for infinity": r"(?<!INFINITY )__int_as_float\(0x7[fF]8",
    "a name that says nothing": r"\b(?:unnamed|bound)\b",
}
FLOATS = np.array([0.0, -0.0, np.nan, np.inf, -np.inf, 0.25, -1e-30, 7], np.float32)


def code_of(output):
    return re.sub(r" *//.*", "", output)


def emit(krn, *words, target="cuda"):
    return code_of(krn("emit", krn.write("k.krn", SOURCE), *words, f"--target={target}").stdout)


def launch(krn, device, *words, **arguments):
    return krn.launch(krn.write("k.krn", SOURCE), *words, f"--device={device}", **arguments)


def assert_same_floats(got, wanted):
    """One NaN is as good as another."""
    assert_identical(*(np.where(np.isnan(each), np.float32("nan"), each) for each in (got, wanted)))


@pytest.mark.parametrize("decorator", ["@kernel", "@cuda.jit", "@clyther.kernel"])
@pytest.mark.parametrize("type", ["int32", "int64"])
def test_a_clamped_subscript_has_no_nan_test_and_no_wrap(krn, decorator, type):
    header = "import clyther\nimport numpy as np\nfrom numba import cuda\nfrom krn import *\n"
    kernel = re.sub(r"(?m)^    ", "", SOURCE.split("@kernel")[1])
    types = ["out=float32[:,::1]", "a=float32[::1]", f"index={type}[::1]", f"n={type}"]
    output = krn("emit", krn.write("k.py", header + decorator + kernel), *types, "--target=cuda").stdout
    assert "n >= 1" in output
    assert not re.search(r"wrap|!=|\?", code_of(output))


@pytest.mark.parametrize(("type", "n"), [(np.int32, 4), (np.int64, 0)])
def test_a_clamp_counts_from_the_end_where_its_bound_is_negative(krn, device, type, n):
    a = np.arange(5, dtype=np.float32) + 1
    index = np.array([np.iinfo(type).min, -6, -1, 0, 3, 4, 5, np.iinfo(type).max - 1], type)
    got = launch(krn, device, "clamps", out=np.zeros((8, 4), np.float32), a=a, index=index, n=type(n))["out"]
    bounds = [(0, 4), (1, 4), (0, 4), (0, n - 1)]
    assert got.tolist() == [[a[min(max(at + step, 0), high)] for step, high in bounds] for at in index.tolist()]


def test_a_subscript_that_a_clamp_may_leave_negative_wraps(krn, device):
    a, index = np.arange(5, dtype=np.float32) + 1, np.arange(-5, 8, dtype=np.int32)
    got = launch(krn, device, "half_clamps", out=np.zeros((13, 3), np.float32), a=a, index=index)["out"]
    assert got.tolist() == [[a[min(at, 4)], a[min(max(at, -2), 4)], a[-1]] for at in index]


def test_a_select_that_folds_forgets_what_its_test_told(krn, device):
    a, wide = np.array([0, 6, -7, 5], np.int8), np.array([0, 0, 2**63, 1], np.uint64)
    got = launch(krn, device, "choices", out=np.zeros((4, 3), np.int32), a=a, wide=wide)["out"]
    assert got.T.tolist() == [(np.maximum(wide, range(4)) != 0).tolist(), (a > 3).tolist(), (a > 5).tolist()]


def test_functions_of_floats_take_floats(krn):
    code = emit(krn, "shade", "out=float32[:,::1]", "x=float32[::1]")
    assert "(x[i], 0.0f, 1.0f)" in code
    assert "(3.0f, 5.0f, x[i])" in code
    assert "x[i] > -INFINITY ? x[i] : NAN" in code
    assert "long" not in code


def test_functions_of_floats_pass_nan_on(krn, device):
    x = FLOATS
    got = launch(krn, device, "shade", out=np.zeros((8, 4), np.float32), x=x)["out"]
    clamped = np.where(np.isnan(x), x, np.where(x > 0, np.minimum(x, 1), 0))
    wanted = [clamped, np.where(x < 0, 0, x), 3 + 2 * x, np.where(x > -np.inf, x, np.nan)]
    assert_same_floats(got, np.stack(wanted, 1))


def test_a_stencil_adds_no_zeros(krn):
    image = "zeros:2000x3000:float32"
    code = emit(krn, "cross", "-DSTART=0.0", f"out={image}", f"a={image}", "--size=2000,3000")
    interior = code.split("} else {")[0]
    assert "float4" in interior
    assert not re.search(r"\bx(_\d+|\[.*\])? = 0\.0f|\+= 0\.0f", interior)


@pytest.mark.parametrize("start", [pytest.param(0.0, marks=pytest.mark.long), -0.0])
def test_a_stencil_keeps_the_sign_of_zero(krn, device, start):
    a = np.full((9, 21), -0.0, np.float32)
    a[1, :8] = FLOATS
    flags = [f"-DSTART={start}", "--size=9,21", "--schedule=split lanes(y,4) trips registers"]
    got = launch(krn, device, "cross", *flags, out=np.ones_like(a), a=a)["out"]
    padded, wanted = np.pad(a, 1), np.full_like(a, start)
    with np.errstate(invalid="ignore"):
        for di, dj in itertools.product(range(3), repeat=2):
            wanted += padded[di : di + 9, dj : dj + 21] if 1 in (di, dj) else np.float32(0)
    assert_same_floats(got, wanted)


def test_adding_zero_still_clears_the_sign_of_zero(krn, device):
    got = launch(krn, device, "zeros", out=np.ones((8, 3), np.float32), x=FLOATS)["out"]
    zero = np.float32(0)
    assert_same_floats(got, np.stack([FLOATS + zero, FLOATS + zero, FLOATS * np.float32(1e-30) + zero], 1))


def test_copies_and_dead_stores_are_gone(krn):
    code = emit(krn, "copies", "out=int64[:,::1]", "a=int64[::1]")
    assert "long long whole = 0;" in code
    assert "total" not in code
    assert "-1" not in code


def test_copies_that_matter_stay(krn, device):
    a = [3, 7, 2, 21, 5]
    got = launch(krn, device, "copies", out=np.zeros((5, 4), np.int64), a=np.array(a))["out"]
    for i, row in enumerate(got.tolist()):
        x, y = 0, 1
        for item in itertools.takewhile(lambda item, i=i: item != 7 * i, a):
            x, y = y + 2, x + item
        assert row == [sum(a), a[i] if 7 * i in a else x, x * (x + 5), x + y]


@pytest.mark.parametrize("target", ["cuda", "opencl"])
def test_casts_that_c_makes_are_left_out(krn, target):
    types = ["whole=int64[:,::1]", "real=float32[::1]", "a=uint8[::1]", "b=int16[::1]"]
    code = emit(krn, "mixed", *types, target=target)
    assert "= a[i] * b[i] + 1;" in code
    assert "= (a[i] < b[i]) + (a[i] == b[i]) * 2;" in code
    assert "a[i] += b[i];" in code


@pytest.mark.parametrize(
    "types", ["uint32 int32", *(pytest.param(each, marks=pytest.mark.long) for each in ["uint8 int16", "int8 uint32"])]
)
def test_integers_of_mixed_types_keep_their_values(krn, device, types):
    edges = [[each.min, each.min + 1, 0, 1, each.max // 3, each.max] for each in map(np.iinfo, types.split())]
    pairs = list(itertools.product(*edges))
    a, b = (np.array(column, type) for column, type in zip(zip(*pairs), types.split()))
    got = launch(krn, device, "mixed", whole=np.zeros((36, 6), np.int64), real=np.zeros(36, np.float32), a=a, b=b)
    wanted = [
        [x * y + 1, (x < y) + (x == y) * 2, x if i % 2 else y, min(x, y), (x >> 3) ^ (y << 9), x % 256 << 24]
        for i, (x, y) in enumerate(pairs)
    ]
    assert got["whole"].view(np.uint64).tolist() == [[each % 2**64 for each in row] for row in wanted]
    np.testing.assert_allclose(got["real"], a * 0.1, rtol=1e-6)
    assert_identical(got["a"], a + b.astype(a.dtype))


def benchmark_launches(monkeypatch):
    for job in jobs.all_jobs(jobs.GPU):
        operands = [f"{name}={translation.spell(arg)}" for name, arg in job.args.items()]
        yield [job.source, job.name, *operands], translation.launch_flags(job)
    source = ROOT / "bench/field.py"
    monkeypatch.setattr(field_jobs, "big", lambda size: min(size, 40))
    for name, make in field_jobs.JOBS.items():
        job, operands = make(), []
        for each, arg in zip(re.search(rf"def {name}\((.*)\):", source.read_text())[1].split(", "), job.args):
            if isinstance(arg, np.ndarray):
                arg = f"zeros:{'x'.join(map(str, arg.shape))}:{arg.dtype}"
            operands.append(f"{each}={f'xoroshiro:{len(arg)}:1' if isinstance(arg, range) else arg}")
        yield [source, name, *operands], None


def example_launches():
    points, image = "zeros:100000:complex64", "zeros:900x900"
    for words, size in [
        (
            f"particles.krn draw image={image}x3:uint8 points={points} starts=zeros:10001:int32 side=100:int32",
            "900,900",
        ),
        (f"particles.krn scatter_at_random points={points} side=100:int32 seed=1", "100000"),
        (f"stencils.krn box_blur blurred={image}:uint8 image={image}:uint8", "900,900"),
        (f"blur.krn source={image}x3:float32 blurred={image}x3:float32 radius=4", "900,900,3"),
        (f"julia.krn image={image}x3:float32", "900,900"),
        (f"graphics.krn invert frame={image}x4:uint8", "900,900"),
    ]:
        file, *rest = words.split()
        yield [ROOT / "examples" / file, *rest], [f"--size={size}"]


@pytest.mark.parametrize("target", ["cuda", pytest.param("opencl", marks=pytest.mark.long)])
def test_examples_and_benchmarks_have_no_blemish(krn, monkeypatch, target):
    found, count = [], 0
    for words, flags in [*example_launches(), *benchmark_launches(monkeypatch)]:
        for launch_flags in [[], flags] if flags else [[]]:
            code = code_of(krn("emit", *words, *launch_flags, f"--target={target}").stdout)
            code = re.sub(r".*atom.*", "", code)  # these are overloaded, so their arguments need their types
            found += [
                f"{words[1]} has {name}: {hit[0]}" for name, form in BLEMISHES.items() if (hit := re.search(form, code))
            ]
            count += 1
    assert count > 70
    assert found == []
