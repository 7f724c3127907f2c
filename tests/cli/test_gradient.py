"""`krn emit --gradient` and `krn check --gradient`."""

import json
import re

import numpy as np
import pytest

from harness import device_ids

KERNELS = """
    @kernel(size=lambda y: y.size)
    def blur(a, x, y):
        i = grid(1)
        if 0 < i < y.size - 1:
            y[i] = a * x[i - 1] * x[i + 1]

    @kernel(size=lambda u: u.shape[0])
    def chain(u):
        i = grid(1)
        for k in range(1, u.shape[1]):
            u[i, 0] *= u[i, k]
            u[i, k] = u[i, 0] ** 2

    @kernel
    def mirror(x, y):
        tile = shared(0, float64)
        tile[local_id(0)] = x[grid(1)] ** 2
        barrier()
        y[grid(1)] = tile[local_size(0) - 1 - local_id(0)]

    @kernel
    def count(counts):
        counts[grid(1)] += 1
"""
HIGHEST = """
    @kernel
    def highest(x, y):
        atomic.max(y, 0, x[grid(1)])
"""
TYPES = ["a=float64", "x=float64[::1]", "y=float64[::1]"]
ALL_TYPES = [*TYPES, "u=float64[:,::1]", "counts=int32[::1]"]


def emit(krn, *words, target="opencl", **options):
    return krn("emit", "--gradient", krn.write("g.krn", KERNELS), *words, f"--target={target}", **options)


def guide_of(text):
    return " ".join(re.sub(r"^(//|#)", "", text.split("\n\n")[0], flags=re.M).split())


class Reader:
    """Launches parts as someone would who has only the output, here as hand-written OpenCL C."""

    def __init__(self, krn, text, **values):
        self.krn, self.text, self.values = krn, text, values
        self.devices = [device for device in device_ids() if device.startswith("opencl")]
        if not self.devices:
            pytest.skip("there is no OpenCL device")
        (krn.folder / "adjoint.cl").write_text(text)

    def launch(self, part, *grid):
        declarations = re.search(rf"void {part}\((.*?)\)\n", self.text, re.S)[1].split(",")
        names = [re.search(r"\w+$", declaration)[0] for declaration in declarations]
        arguments = {name: self.values[name] for name in names}
        self.values |= self.krn.launch("adjoint.cl", part, *grid, f"--device={self.devices[0]}", **arguments)


def test_parts_launched_as_the_comment_says_give_the_gradient(krn):
    text = emit(krn, "blur", *TYPES).stdout
    guide = guide_of(text)
    assert "d_a: the shadow of a, a float64 for each of its real numbers. Zero it" in guide
    assert "d_x: the shadow of x. Zero it" in guide
    assert "d_y: the shadow of y. Fill it with the seed" in guide
    x, seed = np.random.default_rng(0).random((2, 9))
    sizes = dict.fromkeys(["x_size", "y_size", "source_size_x"], 9)
    reader = Reader(krn, text, a=3.0, x=x, d_a=np.zeros(1), d_x=np.zeros(9), d_y=seed, **sizes)
    launches = re.findall(r"\d\. (\w+), on (the grid of blur|\(x\.shape\[0\], 1, 1\) threads)", guide)
    assert len(launches) == text.count("__kernel") > 1
    for part, _ in launches:
        reader.launch(part, "--size=9")
    inner = seed[1:-1]
    np.testing.assert_allclose(reader.values["d_a"], inner @ (x[:-2] * x[2:]))
    np.testing.assert_allclose(
        reader.values["d_x"], 3 * (np.pad(inner * x[2:], (0, 2)) + np.pad(inner * x[:-2], (2, 0)))
    )
    np.testing.assert_array_equal(reader.values["d_y"], seed - np.pad(inner, 1))


def test_the_comment_sizes_the_stacks(krn):
    text = emit(krn, "chain", "u=float64[:,::1]").stdout
    guide = guide_of(text)
    assert "1. chain_adjoint_count, on the grid of chain 2. chain_adjoint, on the grid of chain" in guide
    assert "u: as it was before chain wrote to it. A part on the same grid may change it, so give each a new" in guide
    assert "stack_starts: scratch, with two int64, and two more for each thread of that grid. Zero it" in guide
    assert "float_stack: scratch, with as many float64 as stack_starts[0] says after the first launch" in guide
    u = np.array([[2.0, 3], [5, 7]])
    reader = Reader(krn, text, u=u, u_columns=2, u_stride0=2, d_u=np.ones((2, 2)), stack_starts=np.zeros(6, np.int64))
    reader.launch("chain_adjoint_count", "--size=2")
    reader.values |= {"u": u, "float_stack": np.zeros(reader.values["stack_starts"][0])}
    reader.launch("chain_adjoint", "--size=2")
    np.testing.assert_array_equal(reader.values["d_u"], (1 + 2 * u.prod(1, keepdims=True)) * u[:, ::-1])


@pytest.mark.parametrize("target", ["cuda", "opencl", "ptx", "ir"])
@pytest.mark.parametrize("grid", [[], ["--size=1048576", "--block=64", "--shared=512"]])
def test_a_whole_file_on_every_target(krn, target, grid):
    done = emit(krn, *ALL_TYPES, *grid, target=target, status=None)
    if target == "ptx" and "NVRTC" in done.stderr:
        pytest.skip("NVRTC is not installed")
    assert done.returncode == 0, done.stderr
    guide = guide_of(done.stdout)
    assert "mirror_adjoint, on the grid of mirror, with twice its dynamic shared memory" in guide
    assert "The adjoint of count changes no shadow" in guide
    for part in re.findall(r"\d\. (\w+), on", guide):
        assert re.search(rf"\b{part}\(", done.stdout)


def test_a_grid_gives_its_own_axes(krn):
    source = krn.write("t.krn", "@kernel\ndef t(x, y):\n    i, j = grid(2)\n    y[i, j] = x[j, i] ** 2\n")
    words = ["emit", "--gradient", source, "x=float32[:,:]", "y=float32[:,:]", "--target=cuda"]
    for grid, flat in [([], "z."), (["--size=1,64"], "x and z."), (["--size=64,64,2"], None)]:
        found = re.search(r"must have one thread along (.*?\.)", guide_of(krn(*words, *grid).stdout))
        assert (found and found[1]) == flat


@pytest.mark.parametrize("flag", ["--standalone", "--schedule=none", "--checked"])
def test_what_cannot_be_emitted_is_refused(krn, flag):
    assert f"krn emit --gradient does not take {flag.split('=')[0]}: " in emit(krn, *TYPES, flag, status=2).stderr


def test_doubled_shared_memory_must_fit(krn):
    words = ["mirror", "x=zeros:64", "y=zeros:64", "--size=64", "--block=64", "--shared=60000"]
    krn("emit", krn.write("g.krn", KERNELS), *words, "--target=opencl")
    assert "shared memory" in emit(krn, *words, status=1).stderr


@pytest.mark.parametrize("words", [["emit", "--target=cuda"], ["check"]])
def test_a_refusal_has_its_line(krn, words):
    done = krn(*words, "--gradient", krn.write("h.krn", HIGHEST), "x=random:4", "y=zeros:1", "--size=4", status=1)
    assert done.stderr.startswith("h.krn:3:5: error: 'highest' cannot be differentiated: ")


# ---- krn check --gradient


def check(krn, statement, *words, status=0):
    """The rows of the JSON, by name."""
    source = f"@kernel(size=lambda x: len(x))\ndef f(a, x, y):\n    i = grid(1)\n    v = x[i]\n    {statement}\n"
    done = krn("check", "--gradient", "--json", krn.write("f.krn", source), *words, status=status)
    (verdict,) = json.loads(done.stdout)
    return verdict | {row["name"]: row for row in verdict.get("arguments", [])}


def values(kind, x="random:1000"):
    return [f"a=0.75:{kind}", f"x={x}:{kind}", f"y=zeros:{x.split(':')[1]}:{kind}"]


def test_the_table(krn, device):
    words = ["blur", "a=2", "x=random:5", "y=ones:5", f"--device={device}"]
    lines = krn("check", "--gradient", krn.write("g.krn", KERNELS), *words).stdout.splitlines()
    assert lines[0].split() == ["argument", "floats", "probes", "error", "result"]
    assert re.fullmatch(r"x +5 +5 +\d\.\de[-+]\d\d  ok", lines[1])
    assert lines[2:] == ["g.krn:2: blur: ok"]


@pytest.mark.parametrize("kind", ["float32", "float64"])
def test_one_wrong_slope_among_many_is_named(krn, kind):
    statement = "y[i] = a * with_derivative(v * v, v, v if i == 777 else 2 * v)"
    got = check(krn, statement, *values(kind), status=1)
    assert (got["status"], got["a"]["status"], got["x"]["element"]) == ("mismatch", "ok", "x[777]")
    assert got["x"]["difference"] == pytest.approx(2 * got["x"]["gradient"], rel=1e-3)
    assert got["diagnostics"][0]["message"].startswith("the gradient by x[777] is ")
    assert check(krn, statement, *values(kind, "random:777"))["status"] == "ok"


def test_a_slope_that_is_one_percent_off_in_float32(krn):
    got = check(krn, "y[i] = v * with_derivative(a * a, a, 2.02 * a)", *values("float32"), status=1)
    assert (got["a"]["status"], got["x"]["status"]) == ("mismatch", "ok")
    assert got["a"]["error"] == pytest.approx(0.01, rel=0.1)


def test_kinks_and_jumps_are_no_mismatch(krn):
    statement = "y[i] = a * max(v, 0) + math.floor(v / 8 + 0.5)"
    assert check(krn, statement, *values("float32", "random:5000"))["status"] == "ok"
    got = check(krn, statement, *values("float32", "zeros:5000"))
    assert (got["status"], got["x"]["status"]) == ("unsure", "kink")
    assert check(krn, statement, "a=1:float32", "x=[4,12,20,1e5]:float32", "y=zeros:4:float32")["status"] != "mismatch"


def test_rounding_is_called_noise(krn):
    got = check(krn, "y[i] = a + v", "a=1e8:float32", *values("float32")[1:])
    assert (got["status"], got["x"]["status"]) == ("unsure", "noisy")


def test_steps_that_fail_or_leave_the_domain_are_passed_over(krn):
    statement = "print(i); assert v < 1; y[i] = a * math.sqrt(v) + x[int(v * len(x))]"
    assert check(krn, statement, "a=0.5", "x=[0.001,0.3,0.999]", "y=zeros:3")["status"] == "ok"


def test_structs_complex_numbers_and_fortran_order(krn):
    bodies = np.zeros(3, np.dtype([("kind", np.int8), ("speed", np.float64, 2)], align=True))
    bodies["speed"] = np.arange(6).reshape(3, 2) + 1
    y = np.asfortranarray(np.arange(6).reshape(3, 2) + 1j)
    statement = "y[i, 1] *= a * with_derivative(v.speed[1] ** 2, v.speed[1], 2 * v.speed[1] + (i == 2) * v.kind)"
    got = check(krn, statement, "a=(1+2j)", krn.spell("x", bodies), krn.spell("y", y))
    assert [(got[name]["floats"], got[name]["status"]) for name in "axy"] == [(2, "ok"), (6, "ok"), (12, "ok")]
    bodies["kind"] = 1
    got = check(krn, statement, "a=(1+2j)", krn.spell("x", bodies), krn.spell("y", y), status=1)
    assert got["x"]["element"] == "x[2].speed[1]"


def test_what_is_compiled_in_is_skipped(krn):
    got = check(krn, "y[i] = a[0] * v", "a=(0.5, 2.0)", "x=random:3", "y=zeros:3")
    assert (got["status"], got["a"]["status"]) == ("unsure", "skipped")


def test_nothing_to_check_is_an_error(krn):
    got = check(krn, "y[i] = v", "a=1", "x=random:3", "y=zeros:3:int32", status=1)
    assert got["diagnostics"][0]["message"] == "there is no gradient to check: the kernel writes no floats"
    got = check(krn, "y[i] = a[0] * v", "a=(0.5, 2.0)", "x=[nan,inf,nan]", "y=zeros:3", status=1)
    assert got["diagnostics"][0]["message"].endswith("nothing that the kernel writes is finite")


def test_usage(krn):
    assert "does not take --size without --gradient" in krn("check", "k.krn", "--size=1", status=2).stderr
    assert "takes a single FILE" in krn("check", "--gradient", "k.krn", "l.krn", status=2).stderr
    assert "a launch needs a value" in krn("check", "--gradient", "k.krn", "copy", "source=int8[:]", status=1).stderr
