"""Stands for numba.cuda.cudadrv.devicearray."""

from ..devicearray import DeviceNDArray, DeviceRecord, is_cuda_ndarray

__all__ = ["DeviceNDArray", "DeviceRecord", "is_cuda_ndarray"]
