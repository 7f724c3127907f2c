"""The fixtures of every test: `krn` runs the command, and `device` is each device's name in turn."""

import pytest

from harness import Krn, device_ids


@pytest.fixture
def krn(tmp_path):
    return Krn(tmp_path)


@pytest.fixture
def oclgrind(tmp_path, monkeypatch):
    """Makes Oclgrind the only OpenCL device. It calls itself a GPU, so it gets a GPU's code on any machine."""
    (tmp_path / "oclgrind.icd").write_text("/usr/lib/oclgrind/liboclgrind-rt-icd.so\n")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    return "opencl"


def pytest_generate_tests(metafunc):
    if "device" not in metafunc.fixturenames:
        return
    devices = list(device_ids())
    for back_end, name in (("cuda", "CUDA"), ("opencl", "OpenCL")):
        if not any(device.startswith(back_end) for device in device_ids()):
            devices.append(pytest.param(back_end, marks=pytest.mark.skip(reason=f"there is no {name} device")))
    metafunc.parametrize("device", devices)
