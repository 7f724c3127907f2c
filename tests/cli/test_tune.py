"""krn tune, and the flags --schedule and --tune of krn run. No test depends on which candidate is fastest."""

import json
import os
import pty
import re
import shlex
import subprocess

import pytest

from harness import COMMAND

LAUNCH = ["k.krn", "increment", "a=ones:70000:float32"]


@pytest.fixture
def cached(krn, monkeypatch):
    monkeypatch.setenv("KRN_CACHE", "1")
    monkeypatch.setenv("KRN_CACHE_DIR", str(krn.folder / "cache"))
    monkeypatch.delenv("KRN_TUNE", raising=False)
    return krn


def timed_schedule(krn, *words):
    return re.search("^schedule: (.*)", krn("run", *words, "--time").stderr, re.M)[1]


def test_table_marks_the_guess_and_the_winner(krn, device):
    done = krn("tune", *LAUNCH, "--device", device)
    rows = re.findall(r"^ +[\d.]+ us +([\d.]+)x  (.{13})  (.+)$", done.stdout, re.M)
    assert "guess" in rows[0][1]
    assert [ratio for ratio, _, schedule in rows if schedule == "none"] == ["1.00"]
    (winner,) = (schedule for _, marks, schedule in rows if "winner" in marks)
    assert f"--schedule={winner}" in shlex.split(done.stdout.splitlines()[-1])
    assert re.fullmatch(r"(tuning: step \d+ of at most \d+\n){1,4}", done.stderr)
    assert [path.name for path in krn.folder.iterdir()] == ["k.krn"]


def test_a_shell_runs_the_command_that_stores_the_winner(krn):
    name = krn.write("it's $here.krn", "@kernel\ndef k(a, f):\n    a[grid(1)] = f(a[grid(1)]) + STEP\n")
    words = [name, "a=ones:70000:int32", "f=lambda x: x * 2", "-D", "STEP=3", "--size", "70000", "--checked"]
    command = krn("tune", *words).stdout.splitlines()[-1]
    assert shlex.split(command)[:-3] == ["krn", "build", *words]
    subprocess.run(command, shell=True, check=True, cwd=krn.folder, env=os.environ | {"PATH": str(COMMAND.parent)})
    assert "int kernels_k(" in (krn.folder / "kernels.h").read_text()


def test_progress_on_a_terminal_is_one_line(krn):
    screen, terminal = pty.openpty()
    krn("tune", *LAUNCH, stderr=terminal)
    shown = os.read(screen, 4096).decode()
    os.close(terminal)
    os.close(screen)
    assert re.fullmatch(r"(\rtuning: step \d+ of at most \d+)+\r\033\[K", shown)


def test_run_takes_the_winner_from_the_cache(cached, device):
    launch = [*LAUNCH, "--device", device]
    rows = json.loads(cached("tune", *launch, "--json").stdout)
    assert [row["guess"] for row in rows] == [True] + [False] * (len(rows) - 1)
    assert all(row["seconds"] > 0 and row["ratio"] > 0 and row["failure"] is None for row in rows)
    (winner,) = (row["schedule"] for row in rows if row["winner"])
    assert timed_schedule(cached, *launch) == winner
    assert timed_schedule(cached, *launch, "--tune=0") == rows[0]["schedule"]


def test_tuning_first_leaves_the_result_of_one_launch(krn, device):
    krn("run", *LAUNCH, "--tune=now", "--time", "--save=a=a.npy", "--device", device)
    assert set(krn.load("a.npy")) == {2}


@pytest.mark.parametrize(
    ("flag", "reason"), [("--schedule=none", "its schedule is forced"), ("--remap=never", "remapping is switched off")]
)
def test_untunable_kernel_says_why(krn, flag, reason):
    assert krn("tune", *LAUNCH, flag).stdout == f"The kernel cannot be tuned: {reason}.\nIts schedule is: none\n"
    (row,) = json.loads(krn("tune", *LAUNCH, flag, "--json").stdout)
    assert (row["seconds"], row["ratio"], row["failure"]) == (None, None, reason)


@pytest.mark.parametrize(
    ("words", "message"),
    [(["k.krn", "increment"], "missing the argument 'a'"), ([*LAUNCH, "--size=0"], "a launch with no threads")],
)
def test_launch_that_cannot_be_made_is_a_failure(krn, words, message):
    done = krn("tune", *words, status=1)
    assert done.stdout == ""
    assert message in done.stderr


def test_a_kernels_own_schedule_comes_before_that_for_all(krn, device):
    flags = ["--schedule=increment: lanes(x,3) split", "--schedule=spread(x,2)", "--device", device]
    assert timed_schedule(krn, *LAUNCH, *flags) == "split lanes(x,3)"
    assert timed_schedule(krn, "k.krn", "copy", "source=ones:9", "target=ones:9", *flags) == "spread(x,2)"


def test_array_operation_takes_no_schedule(krn):
    done = krn("run", "k.krn", "square", "x=[1,2]", "--elementwise", "--schedule=none", status=1)
    assert "takes no --schedule" in done.stderr
