"""Stands for numba.cuda.kernels.transpose."""

from ..._arrays import DeviceNDArray


def transpose(a: DeviceNDArray, b: DeviceNDArray | None = None) -> DeviceNDArray:
    """A copy of `a` with its axes reversed, in `b` if that is given."""
    if b is None:
        return a._reversed()._copy(True)
    b.copy_to_device(a._reversed())
    return b
