"""Programs that were written for Numba run as they are, when that is asked for."""

import os
import shutil
import subprocess
import sys
import textwrap
import venv
from pathlib import Path

import numpy as np
import pytest

from harness import BUILD, ROOT, TIMEOUT_SECONDS

LIBRARY = """
    import numpy as np
    from numba import cuda, float32

    @cuda.jit
    def fill(out, value):
        kept = cuda.local.array(1, float32)
        kept[0] = value
        out[cuda.grid(1)] = kept[0]

    def filled(value):
        out = np.zeros(2)
        fill[1, 2](out, value)
        return type(fill).__module__, out.tolist()
"""


@pytest.fixture
def run(tmp_path):
    """Writes the files, and runs Python among them."""

    def start(*words, python=sys.executable, status=0, variables=None, **files):
        for name, text in {"library": LIBRARY, **files}.items():
            (tmp_path / f"{name}.py").write_text(textwrap.dedent(text))
        done = subprocess.run(
            [python, *words],
            cwd=tmp_path,
            env=os.environ | (variables or {}),
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return start


@pytest.fixture
def bare(tmp_path):
    """A Python where NumPy and krn are installed, and Numba is not."""
    venv.create(tmp_path / "bare", symlinks=True)
    (site,) = tmp_path.glob("bare/lib/*/site-packages")
    for folder in *Path(np.__file__).parent.parent.glob("numpy*"), *BUILD.glob("python/*krn*"):
        (site / folder.name).symlink_to(folder)
    shutil.copy(ROOT / "python/krn_redirect.pth", site)
    return {"python": tmp_path / "bare/bin/python", "variables": {"PYTHONPATH": ""}}


def test_a_program_with_numbas_cpu_side_and_a_child(run):
    program = """
        import multiprocessing, numba, numpy as np, library
        import numba.cuda.cudadrv.devicearray
        from numba.core.errors import TypingError
        from numba.cuda.random import create_xoroshiro128p_states, xoroshiro128p_uniform_float32 as draw

        @numba.njit
        def square(x):
            return x * x

        @numba.vectorize(["f8(f8)"], target="cuda")
        def squares(x):
            return square(x)

        @numba.guvectorize([(numba.f8[:], numba.f8[:])], "(n)->()", target="cuda")
        def ends(row, out):
            out[0] = row[0] + row[-1]

        @numba.cuda.jit
        def wrong(out):
            out[0.5] = 1

        if __name__ == "__main__":
            table = numba.cuda.to_device(np.arange(4.0).reshape(2, 2))
            assert isinstance(squares(table), numba.cuda.cudadrv.devicearray.DeviceNDArray)
            print(square(3), len(square.signatures), ends(squares(table)).copy_to_host())
            states = create_xoroshiro128p_states(1, 7).copy_to_host()
            assert numba.njit(lambda states: draw(states, 0))(states.copy()) == draw(states, 0)
            try:
                wrong[1, 1](table[0])
            except TypingError as error:
                print(error.diagnostics[0].line)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply(library.filled, [0.5]))
    """
    assert run("-m", "krn", "program.py", program=program).stdout.splitlines() == [
        "9 1 [ 1. 13.]",
        "21",
        "('krn._jit', [0.5, 0.5])",
    ]


@pytest.mark.parametrize("program", [["program.py"], ["-m", "program"]])
@pytest.mark.parametrize("flags", [["-O", "-m", "krn"], ["-Omkrn"]])
def test_a_program_starts_and_ends_as_under_python(run, tmp_path, flags, program):
    text = """
        import sys
        print(sys.argv, sys.path, __name__, __file__, __debug__, "numpy" in sys.modules, sys.customized)
        raise ValueError("the end")
    """
    (tmp_path / "own").mkdir()
    (tmp_path / "own/sitecustomize.py").write_text("import sys; sys.customized = True")
    settings = {"variables": {"PYTHONPATH": f"{os.environ['PYTHONPATH']}:own"}, "program": text, "status": 1}
    plain, redirected = (run(*first, *program, "-m", "krn", **settings) for first in (["-O"], flags))
    assert "False False True" in plain.stdout
    assert (redirected.stdout, redirected.stderr) == (plain.stdout, plain.stderr)


def test_without_numba(run, bare):
    program = """
        import subprocess, sys, warnings
        import numba as nb, numpy as np, library
        from numba import cuda, types
        from numba.core.errors import NumbaPerformanceWarning, TypingError
        from numba.cuda import cg
        from numba.cuda.cg import this_grid
        from numba.cuda.testing import CUDATestCase, unittest
        from numba.types import int32

        warnings.simplefilter("ignore", NumbaPerformanceWarning)
        nb.config.CUDA_LOW_OCCUPANCY_WARNINGS = 0

        @nb.cuda.jit(nb.void(types.float64[:]))
        def count(out):
            for i in nb.prange(out.size):
                out[i] = nb.uint8(255 + int32(i))

        out = np.zeros(2)
        count[1, 1](out)
        assert cuda.get_current_device().compute_capability >= (7, 0)
        print(nb.vectorize(["f8(f8)"], target="cuda")(lambda x: -x)(out), library.filled(2), flush=True)
        for text in "from numba import njit", "import numba.typed", "nb.vectorize(['f8(f8)'])", "nb.jit":
            try:
                exec(text)
            except (ImportError, AttributeError) as error:
                print(type(error).__name__, str(error).split()[0], str(error).endswith("pip install numba"), flush=True)
        # This child ignores PYTHONPATH.
        subprocess.run([sys.executable, "-I", "-c", "from numba import cuda; print(cuda.__name__)"], check=True)
    """
    assert run("-m", "krn", "program.py", program=program, **bare).stdout.splitlines() == [
        "[-255.   -0.] ('krn._jit', [2.0, 2.0])",
        "ImportError numba.njit True",
        "ModuleNotFoundError numba.typed True",
        "ImportError numba.vectorize True",
        "AttributeError numba.jit True",
        "krn.cuda",
    ]


def test_nothing_is_redirected_until_it_is_asked_for(run, bare):
    program = """
        import importlib.util, os, subprocess, sys, krn
        before = dict(os.environ)
        assert not importlib.util.find_spec("numba") and "KRN_REDIRECTED" not in before
        krn.install()
        krn.install()
        from numba import cuda
        assert cuda is krn.cuda and os.environ["PYTHONPATH"].count("startup") == 1
        child = [sys.executable, "-c", "import numba.cuda"]
        print(subprocess.run(child).returncode, subprocess.run(child, env=before, capture_output=True).returncode)
    """
    assert run("program.py", program=program, **bare).stdout == "0 1\n"


def test_install_comes_too_late(run):
    program = "import sys, krn; sys.modules['numba.cuda'] = type(sys)('numba.cuda'); krn.install()"
    assert "call krn.install() before that import" in run("-c", program, status=1).stderr


def test_pytest_redirects_before_it_reads_conftest(run):
    test = """
        import sys

        def test_kernel():
            assert sys.modules["library"].filled(3) == ("krn._jit", [3, 3])
    """
    done = run("-m", "pytest", "--krn", conftest="import library", test_own=test)
    assert "numba.cuda: redirected to krn" in done.stdout
    assert "1 passed" in done.stdout
    assert "rewritten" not in done.stdout
    test = """
        import sys

        def test_nothing_is_imported():
            assert "krn" not in sys.modules and not sys.modules["_krn_redirect"].is_installed()
    """
    assert "1 passed" in run("-m", "pytest", conftest="", test_own=test).stdout


def test_the_usage(run):
    assert "python -m krn -m MODULE" in run("-m", "krn", status=2).stderr
    assert "missing.py" in run("-m", "krn", "missing.py", status=2).stderr


def test_the_simulator_is_available_before_a_fork(run, bare):
    program = """
        import multiprocessing, library
        assert library.cuda.is_available()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply(library.filled, [0.5])[1])
    """
    bare["variables"]["NUMBA_ENABLE_CUDASIM"] = "1"
    assert run("-m", "krn", "program.py", program=program, **bare).stdout == "[0.5, 0.5]\n"


def test_races_without_oclgrind_do_not_look_like_a_machine_with_no_gpu(run):
    variables = {"KRN_CHECKED": "races", "KRN_OCLGRIND": "missing.so"}
    assert "Oclgrind" in run("-c", "from krn import cuda; cuda.is_available()", variables=variables, status=1).stderr


def test_numbas_switch_for_no_gpu(run, bare):
    program = """
        from numba import cuda
        try:
            cuda.cudadrv.devices.gpus.current
        except cuda.cudadrv.error.CudaSupportError as error:
            print(cuda.is_available(), cuda.config.DISABLE_CUDA, error)
    """
    bare["variables"]["NUMBA_DISABLE_CUDA"] = "1"
    assert run("-m", "krn", "program.py", program=program, **bare).stdout.startswith("False 1 NUMBA_DISABLE_CUDA")
