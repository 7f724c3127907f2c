"""The programs and kernels in examples/."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from harness import BUILD, ROOT, SANITIZED, TIMEOUT_SECONDS, unsanitized

EXAMPLES = ROOT / "examples"


def test_saxpy_from_c():
    done = subprocess.run([BUILD / "examples/saxpy"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("y = 12 24 36 48 on ")


def test_saxpy_from_the_command(krn, device):
    done = krn("run", EXAMPLES / "saxpy.krn", "a=2", "x=arange:4:float32", "y=ones:4:float32", "--device", device)
    assert done.stdout == "y = [1. 3. 5. 7.]\n"


def test_blur(krn, device):
    source = np.random.default_rng(0).random((9, 14, 3), np.float32)
    after = krn.launch(EXAMPLES / "blur.krn", "--device", device, source=source, blurred=0 * source, radius=2)
    padded = np.pad(source, ((2, 2), (2, 2), (0, 0)), constant_values=np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (5, 5), axis=(0, 1))
    np.testing.assert_allclose(after["blurred"], np.nanmean(windows, axis=(3, 4)), rtol=1e-5)


def test_julia_set_of_zero_is_the_unit_disc(krn, device):
    image = np.zeros((20, 30, 3), np.float32)
    after = krn.launch(EXAMPLES / "julia.krn", "--device", device, image=image, real=0.0, imaginary=0.0)
    row, column = np.indices((20, 30))
    inside = np.hypot(column - 15, row - 10) * 3.3 / 30 < 1
    np.testing.assert_array_equal(after["image"][:, :, 1] > 1.49, inside)


def run_example(name, device, *words, before=()):
    if not (BUILD / "examples" / name).exists():
        pytest.skip(f"{name} was not built, since a library that it needs is missing")
    environment = os.environ | {"KRN_DEVICE": device}
    if SANITIZED and (name.startswith("gl_") or before):
        environment["ASAN_OPTIONS"] += ":detect_leaks=0"  # Mesa and Open MPI leak
    command = [*before, BUILD / "examples" / name, *words]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, env=environment, timeout=TIMEOUT_SECONDS)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.endswith("The result is right.\n")
    return done


@pytest.mark.parametrize("name", ["arrays", "laplace", "conjugate_gradients", "gl_invert", "gl_wave", "waves"])
def test_example_checks_itself(name, device):
    run_example(name, device)


def test_heat_shows_progress_and_saves_a_picture(device, tmp_path):
    assert "] 100%" in run_example("heat", device, tmp_path / "heat.png").stderr
    assert (tmp_path / "heat.png").read_bytes().startswith(b"\x89PNG")


def test_heat_is_fitted_and_plotted(device, tmp_path):
    assert "diffusion" in run_example("fit_heat", device, tmp_path / "fit.svg").stdout
    assert len(ElementTree.parse(tmp_path / "fit.svg").findall(".//{*}polyline")) == 2


@unsanitized
def test_pendulum_is_fitted_and_plotted(device, tmp_path):
    command = [sys.executable, EXAMPLES / "fit_pendulum.py", tmp_path / "fit.svg"]
    environment = os.environ | {"KRN_DEVICE": device}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=TIMEOUT_SECONDS)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.endswith("The result is right.\n")
    assert ElementTree.parse(tmp_path / "fit.svg").findall(".//{*}polyline")


def test_particles_save_a_picture(krn, device):
    run_example("particles", device, krn.folder / "particles.png")
    krn("run", "--argmax", "image=particles.png", "--save=image=image.npy", "--device", device)
    image = krn.load("image.npy")
    assert image.shape == (768, 768, 3)
    assert 0.05 < (image.max(2) > 128).mean() < 0.5


def test_unified_blur_saves_a_picture(tmp_path):
    run_example("unified_blur", "gpu" if "KRN_TEST_UNIFIED" in os.environ else "cpu", tmp_path / "blurred.png")
    assert (tmp_path / "blurred.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("ranks", [2, 4])
def test_heat_across_ranks(device, ranks):
    """These flags let Open MPI run as root, on few cores, and with no network."""
    flags = "--allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader --mca plm isolated"
    flags += " --mca btl_vader_single_copy_mechanism none --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1"
    run_example("mpi_heat", device, before=["mpirun", *flags.split(), "-n", str(ranks)])


@unsanitized
def test_numpy_array_is_doubled_through_ctypes(krn, device):
    krn("build", EXAMPLES / "twice.krn", "-o", "libarrays.so")
    command = [sys.executable, EXAMPLES / "twice.py", krn.folder / "libarrays.so"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"KRN_DEVICE": device})
    assert (done.returncode, done.stdout) == (0, "The result is right.\n"), done.stderr
