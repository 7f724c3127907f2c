"""The environment variables that set options for a whole process. docs/checking.md describes them.

The library reads them too, and refuses a bad value. They are read at each use, since a program may set one after it has
imported krn.
"""

from __future__ import annotations

import os


def _is_on(name: str) -> bool:
    return os.environ.get(name, "") not in ("", "0")


def is_simulated() -> bool:
    """Whether the program asks for Numba's simulator, which to krn is checking on the CPU device."""
    return _is_on("NUMBA_ENABLE_CUDASIM")


def is_checked() -> bool:
    """Whether a switch makes every kernel a checked one."""
    if os.environ.get("KRN_CHECKED"):
        return _is_on("KRN_CHECKED")
    return _is_on("NUMBA_BOUNDSCHECK") or is_simulated()


def is_cuda_disabled() -> bool:
    return _is_on("NUMBA_DISABLE_CUDA")
