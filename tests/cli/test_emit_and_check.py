"""`krn emit` and `krn check`."""

import json

import numpy as np
import pytest

MIXED = """
    import sys

    LIMIT = int(sys.argv[1])

    @kernel
    def good(a):
        a[grid(1)] = 1

    @kernel
    def waiting(a):
        a[grid(1)] = LIMIT

    @kernel
    def broken(a):
        a[grid(1)] = = 1
"""
LARGE = ["source=zeros:100000000:float32", "target=random:100000000:float32"]


def emit(krn, *words, target="cuda", **options):
    return krn("emit", "k.krn", "copy", *words, "--target", target, **options)


@pytest.mark.parametrize(("target", "mark"), [("cuda", "__global__"), ("opencl", "__kernel"), ("ir", "copy")])
def test_targets(krn, target, mark):
    assert mark in emit(krn, "source=float32[:]", "target=float32[::1]", target=target).stdout


def test_ptx(krn):
    done = emit(krn, "source=float32[:]", "target=float32[:]", target="ptx", status=None)
    if done.returncode == 1 and "NVRTC" in done.stderr and "k.krn" not in done.stderr:
        pytest.skip("NVRTC is not installed")
    assert ".entry" in done.stdout, done.stderr


@pytest.mark.parametrize("value", ["[1,2]:int16", "ones:2:int16", "in.npy", "int16[:]", "int16[ ::1 ]"])
def test_a_value_serves_as_a_type(krn, value):
    np.save(krn.folder / "in.npy", np.ones(2, np.int16))
    assert "short" in emit(krn, f"source={value}", "target=float32[:]").stdout


def test_scalar_types_and_functions(krn):
    assert "double x" in krn("emit", "k.krn", "put", "out=float32[:]", "x=float64", "--target=cuda").stdout
    words = ["emit", "k.krn", "apply", "out=int64[:]", "--target=cuda"]
    assert krn(*words, "function=square").stdout == krn(*words, "function=lambda x: x * x").stdout


def test_an_unknown_type(krn):
    assert "flaot32" in emit(krn, "source=flaot32[:]", "target=float32[:]", status=1).stderr


@pytest.mark.parametrize("flag", ["-O0", "--checked", "--explain", "--remap=never"])
def test_flags_change_the_translation_of_a_launch(krn, flag):
    assert emit(krn, *LARGE, "--size=100000000", flag).stdout != emit(krn, *LARGE, "--size=100000000").stdout


def test_a_device_implies_the_kernels_own_launch(krn, device):
    target = device.split(":")[0]
    automatic = emit(krn, *LARGE, "--device", device, target=target).stdout
    assert automatic == emit(krn, *LARGE, "--device", device, "--size=100000000", target=target).stdout
    assert automatic != emit(krn, *LARGE, target=target).stdout


def test_check_reports_every_kernel(krn):
    done = krn("check", krn.write("mixed.krn", MIXED), status=1)
    verdicts = [line.split(": ", 1)[1] for line in done.stdout.splitlines()]
    assert verdicts == ["good: untyped", "waiting: unbound", "broken: error"]
    assert "mixed.krn:11:18: error: " in done.stderr
    assert "mixed.krn:15:18: error: " in done.stderr


def test_check_as_json(krn):
    done = krn("check", krn.write("mixed.krn", MIXED), "--json", status=1)
    good, waiting, broken = json.loads(done.stdout)
    assert done.stderr == ""
    [note] = good.pop("diagnostics")
    assert good == {"file": "mixed.krn", "kernel": "good", "line": 6, "status": "untyped"}
    assert (note["severity"], note["line"], "# krn: check a=TYPE" in note["hint"]) == ("note", 6, True)
    assert (waiting["status"], broken["status"]) == ("unbound", "error")
    diagnostic = waiting["diagnostics"][0]
    assert "LIMIT" in diagnostic.pop("message")
    assert "-D" in diagnostic.pop("hint")
    assert diagnostic == {"severity": "error", "file": "mixed.krn", "line": 11, "column": 18}


def test_check_one_kernel(krn):
    krn.write("mixed.krn", MIXED)
    assert krn("check", "mixed.krn", "waiting", "-DLIMIT=3").stdout == "mixed.krn:10: waiting: untyped\n"
    assert krn("check", "mixed.krn", "good", "a=float32[:]").stdout == "mixed.krn:6: good: ok\n"
    assert "mixed.krn:7:" in krn("check", "mixed.krn", "good", "a=float32", status=1).stderr


MASK = "def k(a, n=1):\n    a[0] = a[1] & n\n"


def test_a_kernel_with_no_types_is_not_ok_and_does_not_fail(krn):
    done = krn("check", krn.write("m.krn", "@kernel\n" + MASK.replace("(a,", "(b: int8, a, c,")))
    assert done.stdout == "m.krn:2: k: untyped\n"
    assert "'# krn: check a=TYPE c=TYPE'" in done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "{}\n\n@kernel\n" + MASK,
        "@kernel\n{}\n" + MASK,
        "@kernel  {}\n" + MASK,
        "@kernel\n" + MASK.replace(":\n", ":\n    {}\n"),
        "@kernel\n" + MASK + "    {}\n@kernel\ndef other(b: int8): pass\n",
        "@kernel\ndef other(b: int8):\n    pass\n{}\n@kernel\n" + MASK,
        MASK + "{}\nk = kernel(k)\n",
    ],
)
def test_a_comment_gives_a_kernel_its_types(krn, text):
    krn.write("m.krn", text.format("# krn: check a=float32[:]"))
    done = krn("check", "m.krn", status=1)
    assert [line.split()[1] for line in done.stdout.splitlines() if line.endswith("error")] == ["k:"]
    assert "note: with the types of this comment" in done.stderr


def test_each_comment_is_checked_unless_the_command_gives_types(krn):
    good = "#krn:check 'a=int32[:]', n = 3  # why\n# krn: check n=uint8 a=int8[:, ::1]\n"
    other = '@kernel\ndef m(a):\n    """\n    # krn: check nonsense\n    """\n'
    assert krn("check", krn.write("m.krn", f"{good}@kernel\n{MASK}{other}")).stdout.split()[2::3] == ["ok", "untyped"]
    krn.write("m.krn", f"{good}# krn: check a=int8[:] n=flaot32\n@kernel\n{MASK}")
    assert "m.krn:3:26: error: 'flaot32' is not a type" in krn("check", "m.krn", status=1).stderr
    krn.write("m.krn", f"{good}# krn: check a=int8[:] n=0.5\n@kernel\n{MASK}")
    assert "m.krn:3:1: note: with the types" in krn("check", "m.krn", status=1).stderr
    assert krn("check", "m.krn", "a=int8[:]").stdout == "m.krn:5: k: ok\n"


def test_each_signature_is_checked(krn):
    text = 'from numba import cuda\n@cuda.jit(["void(float32[:], int32)", "void(float32[:], {})"])\n'
    text += "def k(a, b):\n    a[0] = a[b]\n"
    assert krn("check", krn.write("m.py", text.format("int8"))).stdout == "m.py:3: k: ok\n"
    said = krn("check", krn.write("m.py", text.format("float32")), status=1).stderr
    assert "m.py:4:12: error: an index of 'a' is float32" in said
    assert "with signature 2 of 'k'" in said


@pytest.mark.parametrize(
    ("annotation", "place", "words"),
    [
        ("flaot32[:]", "6:10", "did you mean 'float32'"),
        ("'flaot32[:]'", "6:10", "did you mean 'float32'"),
        ("np.flaot32[:]", "6:10", "is not a type"),
        ("Outre[:]", "6:10", "did you mean 'Outer'"),
        ("Outer[:]", "2:8", "did you mean 'int16'"),
    ],
)
def test_a_misspelt_annotation_is_an_error(krn, annotation, place, words):
    text = f"class Inner:\n    x: itn16\nclass Outer:\n    inner: Inner\n@kernel\ndef k(a: {annotation}):\n    pass\n"
    done = krn("check", krn.write("m.krn", text), status=1)
    assert done.stdout == "m.krn:6: k: error\n"
    assert done.stderr.startswith(f"m.krn:{place}: error")
    assert words in done.stderr


def test_an_annotation_that_a_launch_would_take_is_no_error(krn):
    krn.write("m.py", "from numba import cuda\n@cuda.jit\ndef k(a: Anything):\n    pass\n")
    krn.write("m.krn", "@kernel\ndef k(a: np.ndarray):\n    pass\n@kernel\ndef star(a: int8, *rest):\n    pass\n")
    done = krn("check", "m.py", "m.krn")
    assert done.stdout.split()[2::3] == ["untyped"] * 3
    assert "a starred parameter has no types" in done.stderr


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("def f(:\n", "<stdin>:1:6: error: this '(' is never closed"),
        ("def f(a):\n    return a +* 2\n", "<stdin>:2:15: error: invalid syntax"),
        ("def f(a):\n    return a\n", "error: <stdin> has no kernel"),
    ],
)
def test_a_file_with_no_kernel_shows_its_syntax_errors(krn, text, wanted):
    assert krn("check", "-", input=text, status=1).stderr.startswith(wanted)


def test_arguments_are_shared_out_among_kernels_and_files(krn):
    krn.write("m.krn", "@kernel\ndef one(a, b):\n    a[0] = b\n@kernel\ndef two(c, a):\n    a[0] = a[1] & c\n")
    krn.write("n.krn", "@kernel\ndef three(d):\n    d[0] = 1\n@kernel\ndef four(e):\n    pass\n")
    words = ["m.krn", "n.krn", "a=int8[:]", "b=int8", "d=int8[:]"]
    assert krn("check", *words, "c=int8").stdout.split()[2::3] == ["ok", "ok", "ok", "untyped"]
    done = krn("check", *words, "c=float32", "f=int8", status=1)
    assert done.stdout.split()[2::3] == ["ok", "error", "ok", "untyped"]
    assert "no kernel that is checked has a parameter for the argument 'f'" in done.stderr
    assert "'three' has no parameter 'e'" in krn("check", "n.krn", "three", "d=int8[:]", "e=int8", status=1).stderr


def test_check_takes_several_files_and_standard_input(krn):
    cells = [{"cell_type": "code", "source": text} for text in ("from krn import kernel", "@kernel\n" + MASK)]
    first = krn.write("a.ipynb", json.dumps({"cells": cells}))
    second = krn.write("b.ipynb", json.dumps({"cells": cells[:1] + cells}))
    words = [first, "none.krn", "-", second, krn.write("sub/plain", "@kernel\n" + MASK)]
    done = krn("check", *words, input="import nothing\n@kernel\n" + MASK, status=1)
    places = ["a.ipynb:cell 2:2", "<stdin>:3", "b.ipynb:cell 3:2", "sub/plain:2"]
    assert done.stdout.splitlines() == [f"{place}: k: untyped" for place in places]
    assert "none.krn" in done.stderr
    verdicts = json.loads(krn("check", "-", "sub/plain", "a=float32[:]", "--json", input="", status=1).stdout)
    assert [(each["file"], each["kernel"]) for each in verdicts] == [("<stdin>", None), ("sub/plain", "k")]


def test_a_name_is_a_kernel_even_where_a_file_has_it(krn):
    krn.write("put", "")
    assert krn("check", "k.krn", "put").stdout == "k.krn:5: put: untyped\n"
    assert "single FILE" in krn("check", "k.krn", "put", "k.krn", status=2).stderr
    assert "only once" in krn("check", "-", "-", status=2).stderr


def test_notes_do_not_fail_a_check(krn):
    krn.write("double.py", "from numba import cuda\n@cuda.jit\ndef k(a):\n    a[0] = a[1] * 0.1")
    assert "note: " in krn("check", "double.py", "a=float32[:]").stderr
    [verdict] = json.loads(krn("check", "double.py", "a=float32[:]", "--json").stdout)
    assert (verdict["status"], verdict["diagnostics"][0]["severity"]) == ("ok", "note")


@pytest.mark.parametrize(
    ("words", "kernel"),
    [(["none.krn"], None), (["empty.krn"], None), (["k.krn", "cpy"], "cpy"), (["\udcff.krn"], None)],
)
def test_json_where_there_is_no_kernel_to_check(krn, words, kernel):
    krn.write("empty.krn", "x = 1\n")
    [verdict] = json.loads(krn("check", *words, "--json", status=1).stdout)
    assert (verdict["kernel"], verdict["line"], verdict["status"]) == (kernel, 0, "error")
    assert verdict["diagnostics"][0]["message"]
