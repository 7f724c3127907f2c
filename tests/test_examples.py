"""The programs and kernels in examples/."""

import subprocess

import numpy as np

from harness import BUILD, ROOT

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
