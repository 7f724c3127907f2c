"""Stands for numba.cuda.cudadrv.devices."""

from ..._devices import close, current_context, gpus, require_context
from ..._lacking import refusing

get_context, reset = current_context, close

__all__ = ["get_context", "gpus", "require_context", "reset"]
__getattr__ = refusing("numba.cuda.cudadrv.devices")
