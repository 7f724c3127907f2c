"""A quick share of the generated kernels, against a model on dual numbers. campaign.py runs any number of them."""

import re
import subprocess
import sys

import pytest

from harness import ROOT, unsanitized


def campaign(first, end, *flags):
    command = [sys.executable, ROOT / "tests/gradient/campaign.py", f"--seeds={first}:{end}", *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    if "NVRTC, which compiles CUDA C, is not installed" in done.stdout:
        pytest.skip("NVRTC is not installed")
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) agreed", done.stdout)[1]) >= 0.85 * (end - first), done.stdout


def test_the_model_agrees_with_its_finite_differences():
    campaign(0, 24, "--modes=differences")


@unsanitized
def test_derivatives_agree_with_the_model(device):
    campaign(0, 24, f"--device={device}")


@unsanitized
@pytest.mark.long
def test_many_derivatives_agree_with_the_model(oclgrind):
    campaign(100, 300, f"--device={oclgrind}:0")


@unsanitized
@pytest.mark.parametrize("seed", [30054, 51699, 52595])
def test_programs_that_meet_faults_of_cuda_s_assembler(device, seed):
    campaign(seed, seed + 1, f"--device={device}")


@unsanitized
def test_the_hessian_of_a_power_whose_exponent_is_exactly_zero(oclgrind):
    campaign(50576, 50577, f"--device={oclgrind}:0")


@unsanitized
def test_a_thread_that_reads_one_element_by_several_subscripts(oclgrind):
    campaign(50615, 50616, f"--device={oclgrind}:0")
