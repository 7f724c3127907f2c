"""GPU kernels in a Python subset, on CUDA or any OpenCL device. `from krn import cuda` stands for Numba's.

pytest reads this word, and then leaves the package's own code alone: PYTEST_DONT_REWRITE.
"""

from typing import Any as _Any

from _krn_redirect import install as install

from . import _intrinsics, _native, cuda, types
from ._arguments import Expression, typeof
from ._errors import ArgumentError, CompileError, DeviceError, Diagnostic, Error, KernelError, UnsupportedError
from ._files import Module, load
from ._gufuncs import guvectorize
from ._jit import kernel
from ._kernel import Kernel
from ._tape import Tape as Tape
from ._torch import torch_function as torch_function
from ._ufuncs import vectorize
from .types import (
    b1,
    bool_,
    boolean,
    c8,
    c16,
    complex64,
    complex128,
    double,
    f2,
    f4,
    f8,
    float16,
    float32,
    float64,
    from_dtype,
    i1,
    i2,
    i4,
    i8,
    int8,
    int16,
    int32,
    int64,
    int_,
    intc,
    intp,
    u1,
    u2,
    u4,
    u8,
    uint8,
    uint16,
    uint32,
    uint64,
    uintc,
    uintp,
    void,
)

__version__ = _native.version

_IN_KERNELS = """
    grid gridsize local_id local_size group_id group_count shared private barrier barrier_count barrier_all
    barrier_any fence grid_barrier atomic warp popc clz ffs brev clamp mix smoothstep dot cross distance length
    normalize literal_unroll LOCAL_FENCE GLOBAL_FENCE xoroshiro128p_next xoroshiro128p_jump
    xoroshiro128p_uniform_float32 xoroshiro128p_uniform_float64 xoroshiro128p_normal_float32
    xoroshiro128p_normal_float64
"""

# A star import leaves these out, so that it cannot hide a program's own `block`.
_BY_NAME_ONLY = [
    "block",
    "random_bits",
    "random_uniform",
    "random_normal",
    "sample_linear",
    "stop_gradient",
    "with_derivative",
]

__all__ = [
    "ArgumentError",
    "CompileError",
    "DeviceError",
    "Diagnostic",
    "Error",
    "Expression",
    "Kernel",
    "KernelError",
    "Module",
    "UnsupportedError",
    "b1",
    "bool_",
    "boolean",
    "c8",
    "c16",
    "complex64",
    "complex128",
    "cuda",
    "double",
    "f2",
    "f4",
    "f8",
    "float16",
    "float32",
    "float64",
    "from_dtype",
    "guvectorize",
    "i1",
    "i2",
    "i4",
    "i8",
    "int8",
    "int16",
    "int32",
    "int64",
    "int_",
    "intc",
    "intp",
    "kernel",
    "load",
    "typeof",
    "types",
    "u1",
    "u2",
    "u4",
    "u8",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "uintc",
    "uintp",
    "vectorize",
    "void",
]
__all__ += _IN_KERNELS.split()


def __getattr__(name: str) -> _Any:
    """The builtins of krn's own dialect, and the types that a star import leaves out."""
    is_intrinsic = name in _IN_KERNELS.split() or name in _BY_NAME_ONLY
    kind = types.Number(name) if name == "bfloat16" else types._vector(name, False)
    return _intrinsics.look_up(globals(), "krn", name, is_intrinsic, kind)
