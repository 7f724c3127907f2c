"""-g and lineinfo=True give a vendor's tools the user's own files and lines."""

import os
import re

import numpy as np
import pytest

from harness import unsanitized

FOLDER = 'it\'s "odd" ??( \\ é'
MAIN = """
    from parts import far

    @kernel
    def k(out, x):
        i = grid(1)
        total = x[i]
        for j in range(3):
            total += far(x, i, j)
        out[i] = total
"""
PARTS = """
    def far(x, i, j):
        value = x[i + 100 * j]
        return value * value
"""
TYPES = ["out=float32[::1]", "x=float32[::1]"]


def write(krn, folder="."):
    krn.write(f"{folder}/parts.krn", PARTS)
    return krn.write(f"{folder}/k.krn", MAIN)


def places_of(ptx, instruction):
    """The file and the line of each such instruction."""
    files = dict(re.findall(r'^\s*\.file\s+(\d+)\s+"(.*?)"', ptx, re.M))
    found = set()
    for part in ptx.split("\t.loc\t")[1:]:
        file, line = part.split()[:2]
        found |= {(os.path.normpath(files[file]), int(line))} if instruction in part else set()
    return found


def ptx_of(krn, *words):
    done = krn("emit", *words, "--target=ptx", status=None)
    if "NVRTC" in done.stderr:
        pytest.skip("NVRTC is not installed")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("flags", [[], ["--size=1000000"]])
def test_instructions_have_the_users_lines(krn, flags):
    ptx = ptx_of(krn, write(krn), *TYPES, "-g", *flags)
    assert places_of(ptx, "ld.global") == {(str(krn.folder / "k.krn"), 6), (str(krn.folder / "parts.krn"), 2)}
    assert places_of(ptx, "st.global") == {(str(krn.folder / "k.krn"), 9)}


def test_what_switches_it_on(krn):
    file = write(krn)
    asking = os.environ | {"KRN_LINEINFO": "1"}
    assert "#line" not in krn("emit", file, *TYPES, "--target=cuda").stdout
    assert "#line 9" in krn("emit", file, *TYPES, "--target=cuda", env=asking).stdout
    assert "KRN_LINEINFO" in krn("check", file, env=asking | {"KRN_LINEINFO": "yes"}, status=1).stderr
    krn.write("k.py", "from numba import cuda\n@cuda.jit(lineinfo=True)\ndef k(out, x):\n    out[0] = x[0]\n")
    assert f'#line 4 "{krn.folder}/k.py"' in krn("emit", "k.py", *TYPES, "--target=opencl").stdout


def test_without_optimising_the_variables_are_kept(krn):
    assert ".debug_info" in ptx_of(krn, write(krn), *TYPES, "-g", "-O0")


@unsanitized
def test_a_python_function_names_its_file():
    from krn import cuda

    @cuda.jit(lineinfo=True)
    def k(out):
        out[0] = 1

    line = test_a_python_function_names_its_file.__code__.co_firstlineno + 6
    assert f'#line {line} "{__file__}"\n    out[0] = ' in k.emit(np.zeros(1), target="cuda")


def test_nvrtc_takes_any_folder(krn):
    ptx_of(krn, write(krn, FOLDER), *TYPES, "-g")
    assert krn("check", write(krn, FOLDER), *TYPES, "-g").stdout.endswith("ok\n")


def test_the_result_is_the_same_in_any_folder(krn, device):
    x = np.arange(-600, 601, dtype=np.float32)
    x[::97] = np.nan
    got = krn.launch(write(krn, FOLDER), "-g", f"--device={device}", "--remap=always", out=np.zeros(1001, "f4"), x=x)
    np.testing.assert_array_equal(got["out"], x[:1001] + x[:1001] ** 2 + x[100:1101] ** 2 + x[200:] ** 2)


def test_a_bad_access_is_reported_at_its_line(krn, oclgrind, monkeypatch):
    monkeypatch.setenv("OCLGRIND_LOG", str(krn.folder / "log"))
    krn.launch(write(krn), "-g", "-O0", f"--device={oclgrind}", out=np.zeros(1, "f4"), x=np.zeros(150, "f4"))
    assert re.search(r"Invalid read(.|\n)*At line 2 \(column \d+\) of \S*parts.krn", (krn.folder / "log").read_text())
