"""Which products are fused with a sum. A product that anything else reads is rounded once, for all its readers."""

import textwrap
from fractions import Fraction

import numpy as np
import pytest

from harness import assert_identical

A = np.array([0.1, 1e30, -3e25, 0, 7.3, np.inf, np.nan, 1 / 3, 1e-300])
SCALE = 10 / 3
with np.errstate(invalid="ignore"):
    ROUNDED = A * SCALE - A * SCALE


def run(krn, device, body):
    """`rounded` holds each product as NumPy gives it, so a fused difference is that rounding's error."""
    head = "@kernel\ndef k(out, a, rounded, scale):\n    i = grid(1)\n"
    file = krn.write("k.krn", head + textwrap.indent(body, "    "))
    arguments = {"out": np.zeros((A.size, 2)), "a": A, "rounded": A * SCALE, "scale": np.float64(SCALE)}
    out = krn.launch(file, f"--device={device}", f"--size={A.size}", **arguments)["out"][:, 0]
    return np.where(np.isnan(out), np.nan, out)


ROUNDED_ONCE = {
    "maximum": "t = a[i] * scale\nout[i, 0] = t - max(t, -1e300)",
    "stored": "t = a[i] * scale\nout[i, 0] = t - rounded[i]\nout[i, 1] = t",
    "negated": "t = -(a[i] * scale)\nout[i, 1] = -t\nout[i, 0] = rounded[i] + t",
    "after a branch": "t = 0.0\nif i < 99:\n    t = a[i] * scale\n    out[i, 0] = t - rounded[i]\nout[i, 1] = t",
    "next trip": (
        "t = 0.0\nfor j in range(i + 2):\n    out[i, 1] = t\n    t = a[i] * scale\n    out[i, 0] = t - rounded[i]"
    ),
    "after a jump": (
        "t = 0.0\nfor j in range(i + 2):\n    t = a[i] * scale\n    out[i, 0] = t - rounded[i]\n"
        "    if j == i:\n        break\n    t = a[0]\nout[i, 1] = t"
    ),
}
FUSED = {
    "expression": "out[i, 0] = a[i] * scale - rounded[i]",
    "two sums": "t = a[i] * scale\nout[i, 1] = t + 1\nout[i, 0] = t - rounded[i]",
    "accumulator": "t = a[i] * scale\nt -= rounded[i]\nout[i, 0] = t\nout[i, 1] = t",
}


@pytest.mark.parametrize("case", ROUNDED_ONCE)
def test_product_with_another_reader_is_not_fused(krn, oclgrind, case):
    assert_identical(run(krn, oclgrind, ROUNDED_ONCE[case]), np.where(np.isnan(ROUNDED), np.nan, ROUNDED))


@pytest.mark.parametrize("case", FUSED)
def test_product_that_only_sums_read_is_fused(krn, oclgrind, case):
    errors = [float(Fraction(a) * Fraction(SCALE) - Fraction(a * SCALE)) if np.isfinite(a) else np.nan for a in A]
    assert_identical(run(krn, oclgrind, FUSED[case]), np.array(errors))
