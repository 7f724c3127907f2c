"""KRN_CHECKED=races and --checked=races."""

import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from harness import TIMEOUT_SECONDS
from krn import ArgumentError, cuda
from python import racing

needs_oclgrind = pytest.mark.skipif(not Path("/usr/lib/oclgrind").exists(), reason="Oclgrind is not installed")


@pytest.fixture(scope="module")
def outcomes():
    command, switches = [sys.executable, racing.__file__], os.environ | {"KRN_CHECKED": "races"}
    done = subprocess.run(command, env=switches, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def blamed_lines(name):
    lines, first = inspect.getsourcelines(getattr(racing, name))
    own = {first + index for index, line in enumerate(lines) if line.endswith("# blamed\n")}
    every_line = enumerate(inspect.getsourcelines(racing)[0], 1)
    return own | {number for number, line in every_line if line.endswith(f"# blamed for {name}\n")}


@needs_oclgrind
@pytest.mark.parametrize(
    ("name", "element", "accesses"),
    [
        ("no_barrier", "[1, 2] of 'tile'", {("6", "writes"), ("0", "reads")}),
        ("cleared_too_late", "[3] of 'bins'", {("7", "writes"), ("2", "atomically updates")}),
        ("between_blocks", "[9] of 'a'", {("1", "writes"), ("9", "writes")}),
        ("in_a_view", "[1, 2] of 'grid'", {("3", "writes"), ("4", "reads")}),
    ],
)
def test_a_race_names_both_accesses(outcomes, name, element, accesses):
    error, note = outcomes[name]["found"]
    assert (outcomes[name]["class"], error[0], note[0]) == ("RuntimeError", "error", "note")
    assert {error[1], note[1]} == blamed_lines(name)
    assert error[2].startswith(f"data race on element {element}: ")
    found = re.findall(r"thread \((\d+), 0, 0\) ([a-z ]+) it", error[2])
    # Either block may be the first to show a race in its shared memory.
    assert {(str(int(thread) % 8) if name != "between_blocks" else thread, verb) for thread, verb in found} == accesses


@needs_oclgrind
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("skips", r"disagree on this barrier: .* skipped, in thread \((5|13), 0, 0\)"),
        ("two_barriers", r"disagree on a barrier: .* waits at the one on line {next_barrier}, .* thread \((0|8), 0"),
        ("fewer_trips", r"disagree on this barrier: thread \((3|11), 0, 0\) waits at it"),
        ("out_of_bounds", r"index \[16\] is out of bounds"),
    ],
)
def test_other_mistakes(outcomes, name, words):
    ((_, line, message),) = outcomes[name]["found"]
    assert {line} == blamed_lines(name)
    assert re.search(words.format(next_barrier=line + 2), message)


@needs_oclgrind
def test_correct_kernels_run(outcomes):
    sums = [0, 1 + 3 + 5 + 7] * 8
    assert outcomes["returns"] == {"array": [0, 0, 0, 0, 1, 2, 0, 0] * 2}
    assert outcomes["sums_some"] == {"array": sums}
    assert outcomes["shuffles"] == {"array": [1 + 2 + 3 + 4] * 2 + [0] * 14}
    assert outcomes["whole_grid"] == {"array": list(range(15, -1, -1))}
    assert outcomes["flags"] == {"array": [1, 8, 15] + [0] * 13}
    assert outcomes["narrow_neighbours"] == {"array": [1, 2] * 8}
    assert outcomes["locks"] == {"array": [16]}
    assert outcomes["operations"] == [[-float("inf"), 0, 1, 2, 3], 6]
    assert outcomes["threads"] == [sums] * 3


COUNTING = """
    @kernel
    def count(total):
        total[0] += grid(1)
"""


@needs_oclgrind
def test_the_command(krn, device):
    words = "run", krn.write("k.krn", COUNTING), "total=zeros:1", "--size=2", f"--device={device.partition(':')[0]}"
    done = krn(*words, "--checked=races", status=1)
    assert re.match(r"k\.krn:3:5: error: data race on element \[0\] of 'total'", done.stderr)
    assert all(re.match(r"k\.krn:3:5: |  hint: | +3? \|", line) for line in done.stderr.splitlines())


def test_a_missing_oclgrind_says_how_to_install_it(krn):
    switches = os.environ | {"KRN_CHECKED": "races", "KRN_OCLGRIND": str(krn.folder / "none.so")}
    done = krn("run", krn.write("k.krn", COUNTING), "total=zeros:1", "--size=2", env=switches, status=1)
    assert "needs Oclgrind" in done.stderr
    assert "apt install oclgrind" in done.stderr


def test_a_device_that_was_opened_too_soon_is_refused(device, monkeypatch):
    monkeypatch.setenv("KRN_CHECKED", "races")
    with pytest.raises(ArgumentError, match="opened before"):
        cuda.jit(racing.flags)[1, 1](np.zeros(3))
