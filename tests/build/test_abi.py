"""A program that was built with an earlier krn.h runs with this libkrn. Additions are allowed; changes are not."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, ROOT

RECORDED = Path(__file__).with_name("libkrn.abi")
# Programs compile these in, but no function's type holds them, so abidiff does not see them.
CONSTANTS = {
    "KRN_MAX_RANK": "8",
    "KRN_NONE": "INT64_MIN",
    "KRN_ALL_AXES": "INT32_MIN",
    **{f"KRN_GRID_{name}": value for value, name in enumerate(["AUTOMATIC", "THREADS", "BLOCKS"])},
    **{
        f"KRN_ARG_{name}": value
        for value, name in enumerate(
            [
                "SCALAR",
                "NUMBER",
                "ARRAY",
                "HOST",
                "EXPRESSION",
                "TYPE",
                "STRUCT",
                "UNTYPED_STRUCT",
                "VECTOR",
                "PARAMETER",
            ],
            start=1,
        )
    },
}


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    sections = subprocess.run(["objdump", "-h", BUILD / "libkrn.so"], capture_output=True, text=True, check=True).stdout
    if ".debug_info" not in sections:
        pytest.skip("libkrn.so has no debug information; that of scripts/test --sanitize has")
    if platform.machine() != "x86_64" or not shutil.which("abidiff"):
        pytest.skip("the ABI is compared on x86-64, with abigail-tools")
    path = tmp_path_factory.mktemp("abi") / "libkrn.abi"
    subprocess.run([ROOT / "scripts/record-abi", BUILD / "libkrn.so", path], check=True)
    return path


def compare(old, new):
    return subprocess.run(["abidiff", "--no-added-syms", old, new], capture_output=True, text=True)


def test_abi_is_the_recorded_one(current):
    done = compare(RECORDED, current)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("pattern", "earlier", "culprit"),
    [
        ("name='KRN_FLOAT32' value='11'", "name='KRN_FLOAT32' value='99'", "KRN_FLOAT32"),
        ("name='krn_grid' size-in-bits='512'", "name='krn_grid' size-in-bits='448'", "krn_grid"),
        ("krn_wait", "krn_gone", "krn_gone"),
    ],
)
def test_a_change_is_noticed(current, tmp_path, pattern, earlier, culprit):
    (tmp_path / "earlier.abi").write_text(re.sub(pattern, earlier, RECORDED.read_text()))
    done = compare(tmp_path / "earlier.abi", current)
    assert done.returncode & 4, done.stderr
    assert culprit in done.stdout


def test_constants_keep_their_values():
    checks = "".join(f'_Static_assert({name} == {value}, "{name}");\n' for name, value in CONSTANTS.items())
    command = ["cc", "-fsyntax-only", f"-I{ROOT}/include", "-include", "krn.h", "-x", "c", "-"]
    done = subprocess.run(command, input=checks, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
