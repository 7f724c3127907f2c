"""What projects take from numba.cuda.testing for their own tests."""

from __future__ import annotations

import unittest
from collections.abc import Callable
from typing import Any

from .._lacking import refusing
from .._switches import is_simulated

__all__ = ["CUDATestCase", "ForeignArray", "skip_on_cudasim", "skip_unless_cudasim", "unittest"]


class CUDATestCase(unittest.TestCase):
    """Numba's silences its own warnings, which krn does not give."""


class ForeignArray:
    """Shows a device array through its array interface alone."""

    def __init__(self, arr: Any) -> None:
        self._array, self.__cuda_array_interface__ = arr, arr.__cuda_array_interface__


def skip_on_cudasim(reason: str) -> Callable[[Any], Any]:
    return unittest.skipIf(is_simulated(), reason)


def skip_unless_cudasim(reason: str) -> Callable[[Any], Any]:
    return unittest.skipUnless(is_simulated(), reason)


__getattr__ = refusing("numba.cuda.testing")
