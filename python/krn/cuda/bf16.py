"""bfloat16 and its functions, for kernels. The compiler says which of them it lacks."""

from typing import Any

from .. import types
from .._intrinsics import look_up


def __getattr__(name: str) -> Any:
    if name == "bfloat16":
        return getattr(types, name)
    return look_up(globals(), "numba.cuda.bf16", name, not name.startswith("_"))
