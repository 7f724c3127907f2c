"""Runs the command under test: the one that $KRN names, or build/krn."""

import functools
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
COMMAND = Path(os.environ.get("KRN", ROOT / "build" / "krn")).resolve()
BUILD = COMMAND.parent
SANITIZED = "KRN_SANITIZED" in os.environ
TIMEOUT_SECONDS = 300
INTEGER_TYPES = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
TYPES = ["bool", *INTEGER_TYPES, "float16", "float32", "float64", "complex64", "complex128"]

unsanitized = pytest.mark.skipif(SANITIZED, reason="a plain program cannot load a sanitized libkrn")

# For the tests of the Python package, and the programs that they start.
sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [sys.path[0], os.environ.get("PYTHONPATH")]))
os.environ.setdefault("KRN_CACHE", "0")
os.environ.setdefault("POCL_CACHE_DIR", str(BUILD / "pocl-cache"))


@functools.cache
def devices():
    listing = subprocess.run([COMMAND, "devices", "--json"], capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert listing.returncode == 0, f"the tests need a device, such as PoCL's: {listing.stderr}"
    return {device["id"]: device for device in json.loads(listing.stdout)}


def device_ids():
    return list(devices())


def is_cpu(device):
    return not devices()[device]["gpu"]


class Krn:
    """The command, run in a folder of one test's own."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *words, status=0, **options):
        """Runs `krn WORDS...`, asserts its exit status unless that is None, and returns the CompletedProcess."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "errors": "replace"}
        command = [COMMAND, *map(str, words)]
        done = subprocess.run(command, cwd=self.folder, timeout=TIMEOUT_SECONDS, **pipes | options)
        assert status in (None, done.returncode), f"exit status {done.returncode}, not {status}:\n{done.stderr}"
        return done

    def write(self, name, text):
        """Writes a file without its indentation and leading blank lines, and returns its name."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return name

    def load(self, name):
        return np.load(self.folder / name, max_header_size=1 << 20)

    def spell(self, name, value):
        """NAME=VALUE for an array, a NumPy scalar, a Python value, or a string that is the VALUE's own text."""
        if isinstance(value, np.ndarray):
            np.save(self.folder / f"{name}.npy", value)
            return f"{name}={name}.npy"
        if isinstance(value, np.generic):
            return f"{name}={value.item()!r}:{value.dtype.name}"
        return f"{name}={value}"

    def launch(self, /, *words, **arguments):
        """Runs `krn run WORDS... NAME=VALUE...`, and returns each NumPy array, by name, as the kernel left it."""
        arrays = [name for name, value in arguments.items() if isinstance(value, np.ndarray)]
        saves = [f"--save={name}={name}.after.npy" for name in arrays]
        self("run", *words, *(self.spell(name, value) for name, value in arguments.items()), *saves)
        return {name: self.load(f"{name}.after.npy") for name in arrays}


def assert_identical(got, wanted):
    """The same type, shape and bytes, so that NaN and the sign of zero count."""
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    assert got.tobytes() == wanted.tobytes(), f"{got!r} is not {wanted!r}"
