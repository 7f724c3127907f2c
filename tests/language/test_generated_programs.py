"""Generated programs against plain Python. KRN_PROGRAMS=500 runs that many of each kind."""

import os

import numpy as np
import pytest

from language.programs import Program


@pytest.mark.parametrize("seed", range(int(os.environ.get("KRN_PROGRAMS", "3"))))
@pytest.mark.parametrize("barriers", [None, "uniform", "divergent"])
def test_a_generated_program(krn, device, barriers, seed):
    krn.agrees(device, Program(seed, barriers).source(), 2, 8, out=np.arange(192).reshape(16, 12) % 7, n=3)
