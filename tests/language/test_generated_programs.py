"""Generated programs against plain Python. differential/compare.py runs any number of those of the whole language."""

import itertools
import os

import numpy as np
import pytest
from numba import from_dtype
from numba.core.registry import cpu_target

from language.differential.batch import Batch
from language.differential.oracle import OPERATORS
from language.differential.rules import COMPLEX, REAL, WHOLE, Rules
from language.differential.value_batch import ValueBatch
from language.programs import Program


@pytest.mark.drivers
@pytest.mark.parametrize("seed", range(int(os.environ.get("KRN_PROGRAMS", "3"))))
@pytest.mark.parametrize("barriers", [None, "uniform", "divergent"])
def test_tangled_control_flow(krn, device, barriers, seed):
    krn.agrees(device, Program(seed, barriers).source(), 2, 8, out=np.arange(192).reshape(16, 12) % 7, n=3)


def assert_agrees(krn, device, batch):
    outcome = batch.run(krn, device)
    assert outcome.differences == []
    assert outcome.kernels == batch.count


@pytest.mark.parametrize("seed", range(20))
def test_the_whole_language_on_a_simulated_gpu(krn, seed):
    assert_agrees(krn, "oclgrind", Batch(seed))


@pytest.mark.drivers
@pytest.mark.parametrize("seed", [2, 4, 5])
def test_the_whole_language(krn, device, seed):
    assert_agrees(krn, device, Batch(seed))


@pytest.mark.parametrize(
    "seed", [*range(10, 13), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(13, 40))]
)
def test_values_on_a_simulated_gpu(krn, seed):
    assert_agrees(krn, "oclgrind", ValueBatch(seed))


@pytest.mark.drivers
@pytest.mark.parametrize("seed", [2, pytest.param(3, marks=pytest.mark.long)])
def test_values(krn, device, seed):
    assert_agrees(krn, device, ValueBatch(seed))


def test_a_lost_alias_is_noticed(krn, monkeypatch):
    batch = ValueBatch(0, only=0)
    batch.text = f"def kernel0(i, key, {batch.passed}):\n    row = short_int64[i]\n    row[0] += 1"
    monkeypatch.setattr(ValueBatch, "source", batch.source.replace("short_int64[i]", "short_int64[i].copy()"))
    assert len(batch.run(krn, "oclgrind").differences) == 1


def test_a_wrong_result_is_noticed(krn):
    batch = Batch(2)
    stored = next(each for each in reversed(batch.lines) if each.text.startswith("    wholes["))
    stored.text += " ^ 1"
    assert len(batch.run(krn, "oclgrind").differences) == 1


@pytest.mark.parametrize("sign", ["+", "-", "*", "/", "//", "%", "&", "|", "^", "<<", ">>"])
def test_the_model_gives_an_operator_the_type_that_numba_does(sign):
    cpu_target.typing_context.refresh()
    types = WHOLE + REAL[1:] * (sign in "+-*//%") + COMPLEX * (sign in "+-*/")  # Numba has no float16 on a CPU
    for pair in itertools.product(types, types):
        operands = tuple(from_dtype(np.dtype(name)) for name in pair)
        signature = cpu_target.typing_context.resolve_function_type(OPERATORS[sign], operands, {})
        assert Rules("numba", False).operator(sign, *pair) == str(signature.return_type), pair
