"""NVIDIA's libdevice, for kernels. The compiler says which of its functions it lacks."""

from typing import Any

from .._intrinsics import look_up


def __getattr__(name: str) -> Any:
    return look_up(globals(), "numba.cuda.libdevice", name, not name.startswith("_"))
