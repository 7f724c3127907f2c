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
    assert verdicts == ["good: ok", "waiting: unbound", "broken: error"]
    assert "mixed.krn:11:18: error: " in done.stderr
    assert "mixed.krn:15:18: error: " in done.stderr


def test_check_as_json(krn):
    done = krn("check", krn.write("mixed.krn", MIXED), "--json", status=1)
    good, waiting, broken = json.loads(done.stdout)
    assert done.stderr == ""
    assert good == {"kernel": "good", "line": 6, "status": "ok", "diagnostics": []}
    assert (waiting["status"], broken["status"]) == ("unbound", "error")
    diagnostic = waiting["diagnostics"][0]
    assert "LIMIT" in diagnostic.pop("message")
    assert "-D" in diagnostic.pop("hint")
    assert diagnostic == {"severity": "error", "file": "mixed.krn", "line": 11, "column": 18}


def test_check_one_kernel(krn):
    krn.write("mixed.krn", MIXED)
    assert krn("check", "mixed.krn", "waiting", "-DLIMIT=3").stdout == "mixed.krn:10: waiting: ok\n"
    assert krn("check", "mixed.krn", "good", "a=float32[:]").stdout == "mixed.krn:6: good: ok\n"
    assert "mixed.krn:7:" in krn("check", "mixed.krn", "good", "a=float32", status=1).stderr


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
