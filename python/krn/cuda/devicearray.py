"""Where Numba's users find the classes of device arrays and records."""

from .._arrays import DeviceNDArray
from .._records import DeviceRecord

__all__ = ["DeviceNDArray", "DeviceRecord", "is_cuda_ndarray"]


def is_cuda_ndarray(obj: object) -> bool:
    return isinstance(obj, (DeviceNDArray, DeviceRecord))
