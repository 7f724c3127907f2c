"""Stands for numba.cuda.cudadrv.devicearray."""

from ..devicearray import DeviceNDArray, is_cuda_ndarray

__all__ = ["DeviceNDArray", "is_cuda_ndarray"]
