"""People read the emitted source, so a change to it must be made on purpose.

`KRN_ACCEPT=1 scripts/test -R golden` rewrites the stored files. Other tests check that the code is right.
"""

import os
from pathlib import Path

import pytest

from harness import ROOT

GOLDEN = Path(__file__).parent / "golden"
LINE, TABLE, PICTURE = "float32[::1]", "float32[:,::1]", "float32[:,:,::1]"


def zeros(*shape, of="float32"):
    return f"zeros:{'x'.join(map(str, shape))}:{of}"


def each(value, *names):
    return " ".join(f"{name}={value}" for name in names)


# Each kernel's file and arguments. With types alone the output keeps the kernel's own threads.
AS_WRITTEN = {
    "block_sum": ("bench/suite.py", each(LINE, "x", "out")),
    "blur": ("bench/suite.py", each(TABLE, "src", "dst")),
    "matmul": ("bench/suite.py", each(TABLE, "a", "b", "c")),
    "black_scholes": ("bench/suite.py", f"{each(LINE, 'call', 'spot', 'strike', 'years')} rate=float32 vol=float32"),
    "box_blur": ("examples/stencils.krn", each("uint8[:,::1]", "blurred", "image")),
    "julia": ("examples/julia.krn", f"image={PICTURE}"),
    "wave": ("examples/graphics.krn", "time=float32"),
    "find_forces": (
        "examples/particles.krn",
        f"{each('complex64[::1]', 'forces', 'points')} starts=int32[::1] side=int32",
    ),
    "rigid_bodies": ("bench/values.krn", "steps=int32 dt=float32"),
    "ray_tracer": (
        "bench/values.krn",
        f"image={zeros(2048, 2048, 3)} spheres={zeros(64, 4)} tints={zeros(64, 3)} bounces=int32",
    ),
}
# With a launch it is scheduled, for a typical GPU.
SCHEDULED = {
    "saxpy": ("bench/suite.py", f"{each(zeros(1000000), 'out', 'x', 'y')} a=2:float32 --size=1000000"),
    "heat": ("bench/suite.py", f"{each(zeros(2048, 2048), 'new', 'old')} k=0.2:float32 --size=2048,2048"),
    "gray": ("bench/suite.py", f"rgb={zeros(2048, 2048, 3, of='uint8')} out={zeros(2048, 2048)} --size=2048,2048"),
    "histogram": ("bench/suite.py", f"data={zeros(1 << 24, of='uint8')} bins={zeros(256, of='int32')} --size=262144"),
    "naive_transpose": ("bench/more.py", f"a={zeros(2001, 3070)} out={zeros(3070, 2001)} --size=2001,3070"),
    "row_softmax": ("bench/field.py", f"{each(zeros(20000, 1000), 'x', 'out')} --size=20000"),
    "product": ("bench/field.py", f"{each(zeros(2048, 2048), 'a', 'b', 'c')} --size=2048,2048"),
    "pair_forces": ("bench/field.py", f"{each(zeros(32768, 3), 'position', 'force')} --size=32768"),
    "keep_above": (
        "bench/field.py",
        f"{each(zeros(1 << 24), 'values', 'kept')} limit=0.5:float32 count={zeros(1, of='int32')} --size={1 << 24}",
    ),
    "gravity": ("bench/values.krn", f"{each(zeros(32768, 3), 'pull', 'place')} mass={zeros(32768)} --block=256"),
}
KERNELS = AS_WRITTEN | SCHEDULED
SUFFIXES = {"cuda": "cu", "opencl": "cl"}


@pytest.mark.parametrize("target", SUFFIXES)
@pytest.mark.parametrize("kernel", KERNELS)
def test_output_is_as_stored(krn, kernel, target):
    file, arguments = KERNELS[kernel]
    source = krn("emit", ROOT / file, kernel, *arguments.split(), f"--target={target}").stdout
    stored = GOLDEN / f"{kernel}.{SUFFIXES[target]}"
    if "KRN_ACCEPT" in os.environ:
        stored.write_text(source)
    assert source == stored.read_text()
