"""Generated programs against plain Python. differential/compare.py runs any number of those of the whole language."""

import os

import numpy as np
import pytest

from language.differential.batch import Batch
from language.programs import Program


@pytest.mark.parametrize("seed", range(int(os.environ.get("KRN_PROGRAMS", "3"))))
@pytest.mark.parametrize("barriers", [None, "uniform", "divergent"])
def test_tangled_control_flow(krn, device, barriers, seed):
    krn.agrees(device, Program(seed, barriers).source(), 2, 8, out=np.arange(192).reshape(16, 12) % 7, n=3)


def assert_agrees(krn, device, seed):
    batch = Batch(seed)
    outcome = batch.run(krn, device)
    assert outcome.differences == []
    assert outcome.kernels == batch.count


@pytest.mark.parametrize("seed", range(20))
def test_the_whole_language_on_a_simulated_gpu(krn, seed):
    assert_agrees(krn, "oclgrind", seed)


@pytest.mark.parametrize("seed", [2, 4, 5])
def test_the_whole_language(krn, device, seed):
    assert_agrees(krn, device, seed)


def test_a_wrong_result_is_noticed(krn):
    batch = Batch(2)
    stored = next(each for each in reversed(batch.lines) if each.text.startswith("    wholes["))
    stored.text += " ^ 1"
    assert len(batch.run(krn, "oclgrind").differences) == 1
