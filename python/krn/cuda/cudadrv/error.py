"""Stands for numba.cuda.cudadrv.error."""

from ..._errors import CudaDriverError, CudaSupportError, LinkerError
from ..._lacking import refusing

# krn cannot open a device whose compiler is missing or too old, and makes no calls to CUDA's runtime.
NvvmSupportError = NvrtcSupportError = CCSupportError = CudaSupportError
CudaRuntimeError = CudaDriverError
NvvmError = NvrtcError = NvrtcCompilationError = LinkerError

__all__ = ["CudaDriverError", "CudaSupportError"]
__getattr__ = refusing("numba.cuda.cudadrv.error")
