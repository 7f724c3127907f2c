"""Sorts and searches device arrays. Every sort is stable, so it serves for each of NumPy's kinds."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _native
from ._arrays import DeviceNDArray, place_for
from ._creation import asarray, full, zeros
from ._operands import INDEX, HostOnly, array_of, axis_of, converted, launch, operands_of, run


def _along(a: Any, axis: Any, kind: Any) -> tuple[DeviceNDArray, int]:
    array = array_of(a)
    if kind not in (None, "stable", "quicksort", "mergesort", "heapsort") or not array.ndim:
        raise HostOnly
    return (array._reshaped((array.size,)), 0) if axis is None else (array, axis_of(axis, array.ndim))


def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> DeviceNDArray:
    array, along = _along(a, axis, kind)
    return run(_native.sort, (array,), array._handle, along, None)


def sort_in_place(a: DeviceNDArray, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> None:
    array, along = _along(a, axis_of(axis, a.ndim), kind)
    _native.sort(place_for((array,))[2], array._handle, along, array._handle)


def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> DeviceNDArray:
    array, along = _along(a, axis, kind)
    return run(_native.argsort, (array,), array._handle, along, None)


def searchsorted(a: Any, v: Any, side: Any = "left") -> DeviceNDArray:
    ordered, wanted = operands_of(a, v)
    device, stream, _ = place_for((ordered, wanted))
    with device:
        if type(wanted) is not DeviceNDArray:
            wanted = full((), wanted, stream=stream) if np.asarray(wanted).dtype.kind in "biuf" else None
        if wanted is None or np.ndim(ordered) != 1 or side not in ("left", "right"):
            raise HostOnly
        if (dtype := np.result_type(ordered.dtype, wanted.dtype)).kind == "c":
            raise HostOnly
        places, values = zeros(wanted.size, INDEX, stream=stream), converted(wanted, dtype)._reshaped((wanted.size,))
    launch("search", places.shape, places, converted(ordered, dtype), values, side == "right")
    return places._view(wanted.shape, None)


def sort_by_key(keys: Any, values: Any, axis: int) -> tuple[DeviceNDArray, DeviceNDArray]:
    device, stream, _ = place_for((keys, values))
    with device:
        first, second = asarray(keys, stream=stream), asarray(values, stream=stream)
    device, stream, queue = place_for((first, second))
    handles = _native.sort_by_key(queue, first._handle, second._handle, axis_of(axis, first.ndim))
    return (
        DeviceNDArray._over(device, handles[0], first.dtype, stream, False, False),
        DeviceNDArray._over(device, handles[1], second.dtype, stream, False, False),
    )
