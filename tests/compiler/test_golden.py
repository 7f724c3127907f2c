"""People read the emitted source, so a change to it must be made on purpose.

`KRN_ACCEPT=1 scripts/test -R golden` rewrites the stored files. Other tests check that the code is right.
"""

import os
from pathlib import Path

import pytest

from harness import ROOT

IMAGE = "float32[:,::1]"
CALLS = {
    "blur": [f"src={IMAGE}", f"dst={IMAGE}"],
    "block_sum": ["x=float32[::1]", "out=float32[::1]"],
    "saxpy": [*(f"{name}=zeros:1000000:float32" for name in ("out", "x", "y")), "a=2:float32", "--size=1000000"],
}


@pytest.mark.parametrize(("target", "suffix"), [("cuda", "cu"), ("opencl", "cl")])
@pytest.mark.parametrize("kernel", CALLS)
def test_output_is_as_stored(krn, kernel, target, suffix):
    source = krn("emit", ROOT / "bench/suite.py", kernel, *CALLS[kernel], f"--target={target}").stdout
    stored = Path(__file__).parent / "golden" / f"{kernel}.{suffix}"
    if "KRN_ACCEPT" in os.environ:
        stored.write_text(source)
    assert source == stored.read_text()
