"""Help, and command lines that are wrong in themselves: exit status 2."""

import os
import re

import pytest

from harness import ROOT

COMPILING = ["-D", "-I", "-O0", "--remap", "--checked", "--float32"]
LAUNCHING = ["--size", "--grid", "--block", "--shared", "--device", "--schedule"]
OPERATIONS = ["--elementwise", "--reduce", "--map", "--scan", "--scan-exclusive", "--argmin", "--argmax", "--sort"]
OPERATIONS += ["--argsort", "--sort-by-key", "--select", "--nonzero", "--gather", "--scatter", "--axis", "--initial"]
FLAGS = {
    "run": [*COMPILING, *LAUNCHING, *OPERATIONS, "--save", "--time", "--tune"],
    "tune": [*COMPILING, *LAUNCHING, "--json"],
    "emit": [*COMPILING, *LAUNCHING, "--target", "--explain", "--after"],
    "check": [*COMPILING, "--json"],
    "devices": ["--json"],
    "lsp": ["-D", "-I", "--float32"],
}


def test_version_is_the_headers(krn):
    version = re.search(r'KRN_VERSION "(.*)"', (ROOT / "include/krn.h").read_text())[1]
    assert krn("--version").stdout == f"krn {version}\n"


@pytest.mark.parametrize("word", ["--help", "-h", "help"])
def test_overview_names_every_command(krn, word):
    text = krn(word).stdout
    assert all(f"krn {command} " in text for command in FLAGS)


@pytest.mark.parametrize("command", FLAGS)
def test_help_and_reference_name_every_flag(krn, command):
    text = krn(command, "--help").stdout
    assert text.startswith(f"usage: krn {command} ")
    assert text == krn("help", command).stdout
    reference = (ROOT / "docs/command.md").read_text()
    assert [flag for flag in FLAGS[command] if flag not in text or flag not in reference] == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "a command is needed"),
        ("frob", "'frob' is not a command"),
        ("run", "needs a FILE"),
        ("run k.krn --frob", "there is no flag --frob"),
        ("run k.krn -z", "there is no flag -z"),
        ("run k.krn --size", "--size needs a value"),
        ("run k.krn --time=3", "--time takes no value"),
        ("run k.krn put 3", "'3' is not of the form NAME=VALUE"),
        ("run k.krn =3", "'=3' is not of the form NAME=VALUE"),
        ("run k.krn 1x=3", "'1x=3' is not of the form NAME=VALUE"),
        ("run k.krn --size=", "--size takes one to three"),
        ("run k.krn --size 4x4", "not '4x4'"),
        ("run k.krn --size -1", "not '-1'"),
        ("run k.krn --size 1,", "not '1,'"),
        ("run k.krn --size 1,2,3,4", "not '1,2,3,4'"),
        ("run k.krn --size 9223372036854775808", "--size takes"),
        ("run k.krn --grid 1 --block 0", "above 0"),
        ("run k.krn --grid 4", "needs --block"),
        ("run k.krn --size 4 --grid 4 --block 1", "give only one"),
        ("run k.krn --shared 1,2", "a number of bytes"),
        ("run k.krn --device metal", "not 'metal'"),
        ("run k.krn --device cuda:", "not 'cuda:'"),
        ("run k.krn --remap=sometimes", "auto, always or never"),
        ("run k.krn -O3", "as in -O0"),
        ("run k.krn -D N", "-D takes NAME=VALUE"),
        ("run k.krn --save out.npy", "--save takes NAME=PATH"),
        ("run k.krn --save a=out.jpg", ".npy or .png"),
        ("run k.krn --json", "krn run does not take --json"),
        ("run k.krn --tune=1", "auto, 0 or now"),
        ("run k.krn --schedule=", "--schedule takes steps"),
        ("run k.krn --sc=", "--schedule takes steps"),
        ("run k.krn --g 4", "needs --block"),
        ("run k.krn --ar 90", "krn run does not take --arch"),
        ("run --sort --argsort a=[1]", "give only one of --sort and --argsort"),
        ("run --sort=1 a=[1]", "--sort takes no value"),
        ("run k.krn --sort a=[1]", "--sort takes no FILE"),
        ("run --sort a=[1] --axis=last", "--axis takes an axis"),
        ("run --sort a=[1] --initial=0", "--initial needs --reduce or --scan-exclusive"),
        ("run --nonzero a=[1] --axis=0", "--nonzero takes no --axis"),
        ("run --scan", "needs a FILE"),
        ("run --scan a=[1]", "--scan needs a function"),
        ("run k.krn max a=[1] --scan --map=abs", "--map needs --reduce"),
        ("run k.krn max a=[1] --scan-exclusive", "--scan-exclusive needs --initial"),
        ("tune k.krn --sort", "krn tune does not take --sort"),
        ("tune k.krn --save a=a.npy", "krn tune does not take --save"),
        ("check k.krn --schedule=none", "krn check does not take --schedule"),
        ("emit k.krn --target cuda --after all", "needs --target ir"),
        ("emit k.krn", "needs --target"),
        ("emit k.krn --target metal", "cuda, opencl, ptx or ir"),
        ("emit k.krn --target cuda --time", "krn emit does not take --time"),
        ("check k.krn --size 4", "krn check does not take --size"),
        ("check k.krn put copy", "'copy' is not of the form NAME=VALUE"),
        ("lsp k.krn", "krn lsp takes no operand"),
        ("lsp --device cpu", "krn lsp does not take --device"),
        ("devices cuda", "takes no operand"),
        ("devices -O0", "krn devices does not take -O"),
    ],
)
def test_bad_command_line(krn, line, message):
    done = krn(*line.split(), status=2)
    assert done.stdout == ""
    assert message in done.stderr
    assert "--help" in done.stderr


@pytest.mark.parametrize(
    "line",
    [
        "--size 2 run k.krn increment a=[1,2,3]",
        "run --size=2 k.krn increment a=[1,2,3]",
        "run k.krn --size 2 increment a=[1,2,3]",
        "run --size 1 --size 2 -- k.krn increment a=[1,2,3]",
    ],
)
def test_flags_may_come_anywhere(krn, line):
    assert krn(*line.split(), env=os.environ | {"POSIXLY_CORRECT": "1"}).stdout == "a = [2 3 3]\n"


@pytest.mark.parametrize(
    "line",
    [
        "--help",
        "devices",
        "run k.krn increment a=[1]",
        "emit k.krn increment a=int32[:] --target cuda",
        "check k.krn",
        "check k.krn --json",
    ],
)
def test_a_write_error_on_standard_output_is_a_failure(krn, line):
    with open("/dev/full", "w") as full:
        done = krn(*line.split(), stdout=full, status=1)
    assert done.stderr.count("cannot write to standard output: No space left") == 1


def test_a_closed_pipe_is_a_quiet_failure(krn):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        assert krn("--help", stdout=pipe, status=1).stderr == ""
