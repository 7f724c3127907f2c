"""Stands for numba.cuda.errors."""

from .._errors import CompileError, KernelError
from .._lacking import refusing

KernelRuntimeError = KernelError
CudaLoweringError = UnsupportedBytecodeError = CompileError

__getattr__ = refusing("numba.cuda.errors")
