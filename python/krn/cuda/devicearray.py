"""Where Numba's users find the class of device arrays."""

from .._arrays import DeviceNDArray

__all__ = ["DeviceNDArray", "is_cuda_ndarray"]


def is_cuda_ndarray(obj: object) -> bool:
    return isinstance(obj, DeviceNDArray)
