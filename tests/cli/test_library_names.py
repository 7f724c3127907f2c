"""Names that the C library has too. A kernel keeps its own wherever that compiles."""

import re

import numpy as np
import pytest

from standalone import NVCC, Program, compile_text

CLASHING = ["gamma", "time", "rand", "random", "div", "exit", "remove", "alloca", "expl", "RAND_MAX"]
KERNELS = [*CLASHING, "gamma_", "index", "exp"]
SOURCE = """
    system = np.array([1, 2, 3], np.int32)

    class tm:
        BUFSIZ: int32
        gamma: int32

    class abort:
        inner: tm

    def srand(x):
        for turn in range(x > 100):
            x -= 1
        return x * x

    @kernel
    def others(a: int32[::1], records: abort[::1], EXIT_FAILURE: int32):
        SEEK_SET = grid(1)
        own = records[SEEK_SET].inner
        a[SEEK_SET] = srand(own.BUFSIZ) + srand(own.gamma) + system[SEEK_SET % 3] + EXIT_FAILURE
""" + "".join(f"    @kernel\n    def {name}(a: int32[::1]):\n        a[grid(1)] = 1\n" for name in KERNELS)


def emit(krn, *words):
    return krn("emit", krn.write("names.krn", SOURCE), *words).stdout


@pytest.mark.skipif(not NVCC, reason="there is no nvcc")
def test_nvcc_takes_them_under_the_names_that_the_comments_give(krn):
    text = emit(krn, "--target=cuda")
    compiled = compile_text(text, "cuda", krn.folder / "names").read_bytes()
    for name in [*(f"{name}_" for name in CLASHING), "gamma_2", "index", "exp_"]:
        assert f"\0{name}\0".encode() in compiled
    assert "// Its name is time_ under nvcc" in text
    assert "// In this file gamma_ is gamma_2." in text
    assert "// Its name here is exp_." in text


@pytest.mark.parametrize(("target", "pattern"), [("opencl", r"void (\w+)\(__global"), ("ptx", r"\.entry (\w+)\(")])
def test_kernels_keep_their_names_where_there_is_no_c_library(krn, target, pattern):
    if target == "ptx" and not NVCC:
        pytest.skip("there is no CUDA toolkit")
    assert set(re.findall(pattern, emit(krn, f"--target={target}"))) == {"others", "exp_", *KERNELS} - {"exp"}


def test_standalone_output_takes_them(krn, device):
    if device.startswith("cuda") and not NVCC:
        pytest.skip("there is no nvcc")
    program = Program(emit(krn, "--standalone", f"--target={device.split(':')[0]}"), device, krn.folder / "names")
    records = np.arange(8, dtype=np.int32).reshape(4, 2)
    a = program.buffer(np.zeros(4, np.int32))
    assert program.launch("others", a, 4, program.buffer(records), 4, 10) == 0
    assert list(a.read()) == list((records**2).sum(axis=1) + [1, 2, 3, 1] + 10)
    program.close()
