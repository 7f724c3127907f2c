"""krn.hpp. Its use with built kernels is in outside/, which tests/test_install.py builds."""

from pathlib import Path

import pytest

from compilers import LIBKRN, STRICT, call, need, output_on, refusal
from harness import unsanitized

PROGRAM = Path(__file__).with_name("wrapped.cpp")
PICKY = [*STRICT, "-Wconversion", "-Wshadow", "-Wcast-qual"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("cpp") / "program"
    call("g++", "-std=c++17", *PICKY, PROGRAM, *LIBKRN, "-o", path)
    return path


@unsanitized
def test_objects_arguments_and_errors(program, device):
    assert output_on(device, program) == [
        "arguments: 1 -2 65535 -4 1.84467e+19 -0 inf 2.5 7 9 1 11",
        "types: bool int8 uint16 int64 uint64 float16 bfloat16 float64 complex64 record",
        "views: 2 3 6, 1 4, empty 0, flags 1 0",
        "launch: 12 24",
        "7: error: cannot read missing.krn: No such file or directory",
        "3: error: there is no option 'colour'",
        "6: AssertionError",
        "an array of int32 is no krn::array of float32",
        "3: a count that is not the size",
        "3: an array that was moved from",
        "tape: 30 300 210, 2",
        "3: a source that is not on the tape",
    ]


@pytest.mark.long
def test_clang_and_cpp20_take_it():
    need("clang++")
    call("clang++", "-std=c++20", *PICKY, "-fsyntax-only", PROGRAM)


@pytest.mark.long
def test_what_is_no_argument_does_not_compile():
    source = "#include <krn.hpp>\nkrn_arg wrong(float *pointer) { return krn::arg(pointer); }\n"
    assert "krn takes a number" in refusal("g++", "-std=c++17", *STRICT, "-fsyntax-only", "-xc++", "-", input=source)
