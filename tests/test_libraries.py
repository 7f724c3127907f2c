"""What the built libraries ask of a program that links them."""

import re
import subprocess

import pytest

from harness import BUILD, ROOT, SANITIZED

pytestmark = pytest.mark.skipif(SANITIZED, reason="the sanitizers add symbols and libraries of their own")


def tool_output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(("library", "scope"), [("libkrn.a", "--extern-only"), ("libkrn.so", "--dynamic")])
def test_exports_are_the_functions_of_the_header(library, scope):
    exported = re.findall(r"^\w+ [^A] ([^\s@]+)\S*$", tool_output("nm", scope, "--defined-only", BUILD / library), re.M)
    declared = re.findall(r"^KRN_API .*?(krn_\w+)\(", (ROOT / "include/krn.h").read_text(), re.M)
    assert sorted(exported) == sorted(declared)


def test_needs_only_the_c_library():
    needed = re.findall(r"NEEDED\s+lib([\w+-]+)\.so", tool_output("objdump", "-p", BUILD / "libkrn.so"))
    assert {"c"} <= set(needed) <= {"c", "m", "dl", "pthread"}
