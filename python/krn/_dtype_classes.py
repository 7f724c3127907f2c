"""Remembers which class a dtype was laid out for.

Two classes with the same fields have equal dtypes, but an array keeps the very object that it was made with. So each
class gets a dtype of its own, which is known by its identity. NumPy's `metadata` would make `np.save` warn.
"""

from __future__ import annotations

from typing import Any

import numpy as np

# By the id of a dtype that `_DTYPES` keeps alive. The extension reads it too.
CLASSES: dict[int, tuple[type | None, ...]] = {}
_DTYPES: dict[object, np.dtype[Any]] = {}


def classes_in(dtype: np.dtype[Any]) -> tuple[type | None, ...]:
    """That of the record, and then those of the records within it. Empty if none of them has one."""
    if not CLASSES or not dtype.names:
        return ()
    if known := CLASSES.get(id(dtype)):
        return known
    inner = [classes_in(dtype[name].base) or (None,) for name in dtype.names]
    found = tuple(kind for each in inner for kind in each)
    return (None, *found) if any(found) else ()


def class_of(dtype: np.dtype[Any]) -> type | None:
    return CLASSES.get(id(dtype), (None,))[0]


def with_class(dtype: np.dtype[Any], kind: type) -> np.dtype[Any]:
    """The class's own dtype with this layout. Nothing else may hold the one that is given."""
    classes = kind, *classes_in(dtype)[1:]
    own = _DTYPES.setdefault((dtype, classes), dtype)
    CLASSES[id(own)] = classes
    return own


def in_native_order(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """NumPy's own method always makes a copy, which would have no class."""
    native = dtype.newbyteorder("=")
    return dtype if native == dtype else native
