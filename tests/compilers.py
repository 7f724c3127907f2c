"""Compiles and runs the C and C++ programs of these tests."""

import os
import shutil
import subprocess

import pytest

from harness import BUILD, ROOT, TIMEOUT_SECONDS

WARNINGS = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
STRICT = [*WARNINGS, f"-I{ROOT}/include"]
LIBKRN = [f"-L{BUILD}", "-lkrn", f"-Wl,-rpath,{BUILD}"]


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def refusal(*command, **options):
    """What a compiler says of a program that it must refuse."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, **options)
    assert done.returncode != 0
    return done.stderr


def need(compiler):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")


def output_on(device, program):
    """The lines that the program prints when `auto` is that device."""
    return call(program, cwd=program.parent, env=os.environ | {"KRN_DEVICE": device}).stdout.splitlines()
