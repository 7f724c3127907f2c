"""Where Numba's users find the class of what cuda.jit makes."""

from .._jit import Dispatcher
from .._lacking import refusing

CUDADispatcher = Dispatcher

__getattr__ = refusing("numba.cuda.dispatcher")
