"""Stands for numba.cuda.cudadrv.devicearray."""

from typing import Any

from .. import devicearray
from ..devicearray import DeviceNDArray, DeviceRecord, is_cuda_ndarray

__all__ = ["DeviceNDArray", "DeviceRecord", "is_cuda_ndarray"]


def __getattr__(name: str) -> Any:
    return getattr(devicearray, name)
