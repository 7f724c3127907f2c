"""Builds the output of `krn emit --standalone` with cc or nvcc, and calls its launchers, with no libkrn."""

import ctypes
import os
import re
import shlex
import shutil
import subprocess

import numpy as np

from harness import ROOT, TIMEOUT_SECONDS, devices

NVCC = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
WARNINGS = ["-Wall", "-Wextra", "-Werror"]
NUMBERS = {
    "bool": ctypes.c_bool,
    "int": ctypes.c_int,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    **{f"{u}int{bits}_t": getattr(ctypes, f"c_{u}int{bits}") for u in ("", "u") for bits in (8, 16, 32, 64)},
}


class Dim3(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint) for name in "xyz"]


class Failure(ctypes.Structure):
    _fields_ = [("message", ctypes.c_char_p), ("thread", ctypes.c_int64 * 3), ("values", ctypes.c_int64 * 16)]


def compile_text(text, language, stem, device=None):
    """Compiles with every warning as an error. For a device it makes a library, and returns its path."""
    is_cuda = language == "cuda"
    source = stem.with_suffix(".cu" if is_cuda else ".c")
    source.write_text(text + (f'#include "{ROOT}/tests/cli/standalone_host.c"\n' if device else ""))
    output = stem.with_suffix(".so" if device else ".o")
    if is_cuda:
        architecture = devices()[device]["architecture"] if device else 80
        command = [NVCC, f"-arch=sm_{architecture}", "-Werror=all-warnings", f"-Xcompiler=-fPIC,{','.join(WARNINGS)}"]
        command += re.findall(r"--fmad=false", text)[:1]
    else:
        command = ["cc", "-std=c11", "-pedantic", "-fPIC", *WARNINGS, *shlex.split(os.environ.get("CFLAGS", ""))]
    command += ["-shared" if device else "-c", source, "-o", output]
    command += ["-l:libOpenCL.so.1"] if device and not is_cuda else []
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return output


class Buffer:
    """A copy of a contiguous array on the device. An empty one is NULL."""

    def __init__(self, program, array):
        self.program, self.model = program, array
        self.handle = program.library.host_new(array.ctypes.data, array.nbytes) if array.size else None

    def part(self, start, count):
        """A pointer into it, or on OpenCL a sub-buffer."""
        size = self.model.itemsize
        return ctypes.c_void_p(self.program.library.host_part(self.handle, start * size, count * size))

    def read(self):
        array = np.empty_like(self.model)
        assert not array.size or self.program.library.host_read(self.handle, array.ctypes.data, array.nbytes) == 0
        return array


class Program:
    def __init__(self, text, device, stem):
        self.text, self.is_cuda = text, device.startswith("cuda")
        self.invalid, self.failed = (1, 710) if self.is_cuda else (-30, 1)
        library = self.library = ctypes.CDLL(str(compile_text(text, device.split(":")[0], stem, device)))
        pointer, size = ctypes.c_void_p, ctypes.c_size_t
        library.host_new.argtypes, library.host_new.restype = [pointer, size], pointer
        library.host_part.argtypes, library.host_part.restype = [pointer, size, size], pointer
        library.host_read.argtypes = [pointer, pointer, size]
        assert library.host_open(devices()[device]["name"].encode()) == 0
        self.first = [pointer.in_dll(library, "host_queue")]
        if not self.is_cuda:
            self.first.insert(0, (pointer * 256)())
            self.prefix = re.search(r"^cl_int (\w+)_build\(struct", text, re.M)[1]
            context, handle = (pointer.in_dll(library, f"host_{name}") for name in ("context", "device"))
            assert getattr(library, f"{self.prefix}_build")(self.first[0], context, handle) == 0

    def close(self):
        if not self.is_cuda:
            getattr(self.library, f"{self.prefix}_release")(self.first[0])

    def buffer(self, array):
        return Buffer(self, array)

    def parameters(self, kernel):
        """The launcher's, after its queue, as (type, name, is an array of numbers)."""
        declared = re.search(rf" launch_{kernel}\(([^)]*)\)", self.text)[1].split(",")[len(self.first) :]
        return [re.fullmatch(r"\s*(?:const )?(.*?) ?(\w+)(\[\d+\])?", each).groups() for each in declared]

    def launch(self, kernel, *values):
        """Returns the launcher's result. A tuple stands for threads, a block or a vector."""
        passed = []
        for (kind, _, extent), value in zip(self.parameters(kernel), values, strict=True):
            if isinstance(value, Buffer):
                value = ctypes.c_void_p(value.handle)
            elif kind == "dim3":
                value = Dim3(*value)
            elif kind in NUMBERS:
                value = (NUMBERS[kind] * len(value))(*value) if extent else NUMBERS[kind](value)
            passed.append(value)
        return getattr(self.library, f"launch_{kernel}")(*self.first, *passed)
