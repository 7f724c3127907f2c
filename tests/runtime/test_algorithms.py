"""The algorithms of krn.h through the C API, beside NumPy. algorithm_cases.py has the cases, and runs longer sweeps."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from binding import KrnError, Library, make_args
from harness import BUILD, ROOT, TIMEOUT_SECONDS, unsanitized
from runtime import algorithm_cases
from runtime.algorithm_cases import ADD, LARGE, SMALL, Trial, assert_same_bits, describe, number_arg

pytestmark = [unsanitized, pytest.mark.filterwarnings("ignore::RuntimeWarning")]


@pytest.fixture
def trial(device):
    library = Library(BUILD)
    return Trial(library, library.make("open", "close", device.encode(), None))


def run_python(*arguments, **environment):
    command, environment = [sys.executable, *map(str, arguments)], os.environ | environment
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "case", [*SMALL, *(pytest.param(case, marks=pytest.mark.long) for case in LARGE)], ids=describe
)
def test_fixed_case(trial, case):
    case[0](trial, *case[1:])


def test_a_gpus_opencl_forms_are_right_and_have_no_race(oclgrind):
    options = ["--fixed", "--largest", 25_000]
    report = run_python(algorithm_cases.__file__, BUILD, 0, 4, *options, KRN_DEVICE=oclgrind, OCLGRIND_DATA_RACES="1")
    assert f"0 of {len(SMALL) + 4} cases failed on Oclgrind" in report


CUDA_FORMS = """
from algorithm_cases import *
library = Library(Path(sys.argv[1]))
trial = Trial(library, library.make("open", "close", b"cuda", None))
for dtype in ("bool", "float16", "float32", "complex128"):
    a = trial.put(np.zeros(300_000, dtype))
    trial.call("scan", None, ADD.encode(), a, 0, outs=[a])
    if dtype == "float32":
        trial.call("select", a, trial.put(np.zeros(300_000, bool)), outs=[a], after=[None])
        trial.call("sort", a, 0)
        trial.call("argsort", trial.put(np.zeros(3000, "int16")), 0)
"""


def test_cudas_forms_compile(krn, tmp_path):
    """On the mock driver, which runs nothing, with the real NVRTC."""
    if "NVRTC" in krn("emit", ROOT / "examples/twice.krn", "--target=ptx", status=None).stderr:
        pytest.skip("NVRTC is not installed")
    (tmp_path / "libcuda.so.1").symlink_to(BUILD / "tests/runtime/libmock_drivers.so")
    libraries = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("LD_LIBRARY_PATH")]))
    run_python("-c", CUDA_FORMS, BUILD, LD_LIBRARY_PATH=libraries, PYTHONPATH=str(Path(__file__).parent))


def clustered(random, size):
    """Keys that differ only in their highest and their lowest bits, which defeats a sort by the highest alone."""
    return random.integers(0, 3, size) << 60 | random.integers(0, 1 << 20, size)


@pytest.mark.parametrize(
    "make",
    [
        clustered,
        lambda _, size: np.zeros(size, np.int64),
        lambda _, size: np.arange(size, 0, -1),
        lambda random, size: np.where(np.arange(size) == 77, -(2**63), random.integers(0, 100, size)),
    ],
    ids=["clustered", "equal", "falling", "outlier"],
)
def test_sort_of_uneven_keys(trial, make):
    keys, values = make(trial.random, 140_001), np.arange(140_001, dtype=np.int32)
    _, order = trial.call("sort_by_key", trial.put(keys), trial.put(values), 0, outs=[None, None])
    trial.check(order, np.argsort(keys, kind="stable").astype(np.int32))


def test_float_sums_repeat_and_are_accurate(trial):
    values = trial.random.random(2_500_001, np.float32)
    source = trial.put(values)
    first, *others = (trial.get(*trial.call("scan", None, ADD.encode(), source, 0)) for _ in range(4))
    np.testing.assert_allclose(first, np.cumsum(values, dtype=np.float64), rtol=1e-4)
    for other in others:
        assert_same_bits(other, first)


def test_outputs_may_overlap_inputs(trial):
    values = trial.random.integers(0, 900, 1000).astype(np.int32)
    whole = trial.put(values)
    head, tail = (trial.view(whole, offset, [900], [1]) for offset in (0, 100))
    trial.call("scatter", head, tail, 0, number_arg(head), outs=[])
    values[values[100:].copy()] = values[:900].copy()
    trial.call("gather", head, tail, 0, outs=[tail])
    values[100:] = values[values[100:]]
    trial.call("sort", head, 0, outs=[tail])
    values[100:] = np.sort(values[:900])
    trial.call("scan", None, ADD.encode(), head, 0, outs=[tail])
    values[100:] = np.cumsum(values[:900])
    trial.check(whole, values)


def test_outputs_of_another_type_are_converted(trial):
    values, mask = np.float32([2.5, -1.5, 0.5]), np.array([True, False, True])
    source, out = trial.put(values), trial.put(np.int64([7, 7, 2**62 + 1]))
    trial.check(*trial.call("select", source, trial.put(mask), outs=[out], after=[None]), np.int64([2, 0, 2**62 + 1]))
    trial.check(*trial.call("sort", source, 0, outs=[out]), np.sort(values).astype(np.int64))
    trial.check(*trial.call("gather", source, trial.put(np.int64([1, 1, 0])), 0, outs=[out]), np.int64([-1, -1, 2]))


@pytest.mark.parametrize("index", [np.int64(5), np.int64(-6), np.uint64(2**64 - 1)], ids=str)
def test_an_index_out_of_bounds_touches_nothing(trial, index):
    whole = trial.put(np.arange(7.0))
    array, indices = trial.view(whole, 1, [5], [1]), trial.put(np.array([index, index]))
    message = rf"^error: IndexError: index {index} is out of bounds for an axis of 5 elements, in '\w+'$"
    out = trial.put(np.ones(2))
    for name, arguments, outs in [("gather", [], [out]), ("scatter", [number_arg(out)], [])]:
        trial.call(name, array, indices, 0, *arguments, outs=outs)
        with pytest.raises(KrnError, match=message):
            trial.library.call("wait", trial.device)
    trial.check(whole, np.arange(7.0))
    trial.check(out, np.ones(2))


MODULE = b"""
from numba import cuda
float32 = int64 = BLOCK = stretch = joiner = 5

@cuda.jit(device=True)
def add(a, b):
    assert b >= 0, "negative"
    return a + b

@cuda.jit(device=True)
def third(a):
    return a * (1 / 3)
"""


def test_a_function_keeps_its_modules_rules_and_may_fail(trial):
    module, values = trial.library.load(Path("own.py"), MODULE), np.ones(20_000, np.float32)
    source = trial.put(values)
    trial.check(*trial.call("scan", module, b"add", source, 0), np.cumsum(values))
    total = trial.get(*trial.call("map_reduce", module, b"third", b"max", make_args({0: source}), 1, 0, None))
    assert_same_bits(total, np.array(1 / 3))
    values[5001] = -1e6
    with pytest.raises(KrnError, match=r"own\.py:7:5: error: AssertionError: negative"):
        trial.get(*trial.call("scan", module, b"add", trial.put(values), 0))
