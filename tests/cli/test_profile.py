"""KRN_PROFILE in the command."""

import json
import os

import pytest

LAUNCH = ["k.krn", "increment", "a=[1,2,3]"]


def profiled(krn, value, *words, **options):
    return krn(*words, env=os.environ | {"KRN_PROFILE": value}, **options)


@pytest.mark.parametrize("value", ["", "0"])
def test_no_profile_is_asked_for(krn, value):
    assert profiled(krn, value, "run", *LAUNCH).stderr == ""
    assert not (krn.folder / "0").exists()


def test_the_table_goes_to_standard_error_before_the_time(krn, device):
    done = profiled(krn, "1", "run", *LAUNCH, "--time", f"--device={device}")
    assert done.stdout == "a = [2 3 4]\n"
    assert "increment" in done.stderr
    assert done.stderr.splitlines()[-1].startswith("kernel: ")


@pytest.mark.parametrize("command", ["run", "tune"])
def test_the_trace_is_saved(krn, device, command):
    profiled(krn, "trace.json", command, *LAUNCH, f"--device={device}")
    events = json.loads((krn.folder / "trace.json").read_text())["traceEvents"]
    assert any("increment" in event["name"] and event["ph"] == "X" for event in events)


@pytest.mark.parametrize(
    ("path", "message"),
    [("missing/trace.json", "No such file"), (".", "Is a directory"), ("./a.npy", "--save names this file too")],
)
def test_a_bad_path_loses_no_result(krn, path, message):
    done = profiled(krn, path, "run", *LAUNCH, "--save=a=a.npy", status=1)
    assert done.stderr.startswith(f"{path}: error: ")
    assert message in done.stderr
    assert "KRN_PROFILE" in done.stderr
    assert krn.load("a.npy").tolist() == [2, 3, 4]
