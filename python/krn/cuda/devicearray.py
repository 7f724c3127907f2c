"""Where Numba's users find the classes of device arrays and records."""

from .._arrays import DeviceNDArray
from .._lacking import refusing
from .._pinned import MappedNDArray
from .._records import DeviceRecord

DeviceNDArrayBase, ManagedNDArray = DeviceNDArray, MappedNDArray

__all__ = ["DeviceNDArray", "DeviceRecord", "is_cuda_ndarray"]
__getattr__ = refusing("numba.cuda.cudadrv.devicearray")


def is_cuda_ndarray(obj: object) -> bool:
    return isinstance(obj, (DeviceNDArray, DeviceRecord))
