"""The environment variables that set options for a whole process. docs/checking.md describes them.

The library reads all but NUMBA_ENABLE_CUDASIM itself, and refuses a bad value. They are read at each use, since a
program may set one after it has imported krn.
"""

from __future__ import annotations

import os

Options = tuple[tuple[str, bytes], ...]

# For a module of krn's own kernels.
UNSWITCHED: Options = (("checked", b"0"), ("float32", b"0"), ("lineinfo", b"0"), ("remap", b"auto"))


def _is_on_for_numba(name: str) -> bool:
    """Numba takes an integer, and ignores any other text."""
    digits = os.environ.get(name, "").lstrip(" +-")
    return digits.isdecimal() and int(digits) != 0


def is_simulated() -> bool:
    """Whether the program asks for Numba's simulator, which to krn is checking on the CPU device."""
    return _is_on_for_numba("NUMBA_ENABLE_CUDASIM")


def is_checked() -> bool:
    """Whether a switch makes every kernel a checked one."""
    if asked := os.environ.get("KRN_CHECKED"):
        return asked != "0"
    return _is_on_for_numba("NUMBA_BOUNDSCHECK") or is_simulated()


def device_named(name: str) -> str:
    """What the library should open for this name."""
    return "cpu" if name == "auto" and is_simulated() and os.environ.get("KRN_DEVICE", "") in ("", "auto") else name


def options_for(settings: dict[str, str]) -> Options:
    """What the library should load a user's module with."""
    if is_simulated() and not os.environ.get("KRN_CHECKED"):
        settings = settings | {"checked": "1"}
    return tuple((name, value.encode()) for name, value in settings.items())


def is_cuda_disabled() -> bool:
    return _is_on_for_numba("NUMBA_DISABLE_CUDA")
