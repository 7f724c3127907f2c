"""Numba's names for the errors of compiling, and for the warnings that programs silence. krn gives none of those."""

from ..._errors import CompileError
from ..._lacking import refusing

NumbaError = TypingError = NumbaTypeError = LoweringError = UnsupportedError = CompileError


class NumbaWarning(Warning):
    pass


class NumbaPerformanceWarning(NumbaWarning):
    pass


class NumbaDeprecationWarning(NumbaWarning, DeprecationWarning):
    pass


class NumbaPendingDeprecationWarning(NumbaWarning, PendingDeprecationWarning):
    pass


class NumbaExperimentalFeatureWarning(NumbaWarning):
    pass


class NumbaInvalidConfigWarning(NumbaWarning):
    pass


class NumbaDebugInfoWarning(NumbaWarning):
    pass


__all__ = [name for name in dir() if name.endswith(("Error", "Warning")) and name != "CompileError"]
__getattr__ = refusing("numba.cuda.core.errors")
