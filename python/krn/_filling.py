"""Fills new device arrays: with a value, with a range, and from other arrays. No number is copied from the host."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from . import _native
from ._arrays import DeviceNDArray, is_followed, place_for
from ._creation import asarray, zeros
from ._elements import CODES, Axes, DType, as_dtype
from ._holding import is_recording
from ._operands import HostOnly, arrays_of, axis_of, converted, helpers, launch, typed, widened
from ._streams import StreamLike, place_of


def _on_device(number: Any, stream: StreamLike) -> DeviceNDArray:
    device, queue = place_of(stream)
    handle = _native.operate(queue, helpers(), f"lambda x: {typed('x', number.dtype)}", (number,), None)
    return DeviceNDArray._over(device, handle, None, stream, False, False)


def full(shape: Axes, value: Any, dtype: Any, order: str, stream: StreamLike) -> DeviceNDArray:
    if order not in ("C", "F"):
        raise ValueError(f"the order is 'C' or 'F', not {order!r}")
    if isinstance(value, np.ndarray) and (is_followed(value) or is_recording(place_of(stream)[1])):
        value = asarray(value, stream=stream)
    if type(value) is not DeviceNDArray:
        value = np.full(np.shape(value), value, None if dtype is None else as_dtype(dtype))
        value = _on_device(value[()], stream) if not value.ndim and value.dtype in CODES else value
    source = asarray(value, dtype, stream=stream)
    # A copy of a view that repeats the value needs no zeroing first.
    repeated = source.bind(stream if source.stream in (0, stream) else 0)._broadcast(shape)
    return (repeated._copy() if order == "C" else repeated._reversed()._copy()._reversed()).bind(stream)


def _multiples(count: int, step: Any, stream: StreamLike) -> DeviceNDArray:
    """Adding to them in the same kernel could fuse with the product, and round otherwise than NumPy does."""
    result = zeros(count, step.dtype, stream=stream)
    launch("ramp", (count,), result, step)
    return result


def _as_number(value: Any) -> Any:
    return np.asarray(value)[()] if type(value) is DeviceNDArray else value


def arange(start: Any, stop: Any, step: Any, dtype: Any, stream: StreamLike) -> DeviceNDArray:
    start, stop, step = map(_as_number, (start, stop, step))
    ends = [np.asarray(each) for each in (start, stop, step)]
    wanted: DType = np.result_type(np.intp, *(each.dtype for each in ends)) if dtype is None else as_dtype(dtype)
    is_usual = wanted.kind in "iuf" and wanted in CODES and all(each.dtype.kind in "iuf" for each in ends)
    length = (ends[1].item() - ends[0].item()) / ends[2].item() if is_usual else math.nan
    if not math.isfinite(length):
        return asarray(np.arange(start, stop, step, dtype=wanted), stream=stream)
    # As in NumPy, the first two elements are rounded to the type, and their difference is the step.
    firsts = np.array([start, start + step][: max(math.ceil(length), 0)], wanted).astype(widened(wanted))
    if len(firsts) < 2:
        return full(firsts.shape, firsts.sum(dtype=firsts.dtype), wanted, "C", stream)
    result = _multiples(math.ceil(length), np.diff(firsts)[0], stream)
    if firsts[0] or firsts[1] < 0:
        result += firsts[0]
    return converted(result, wanted)


def linspace(start: Any, stop: Any, count: int, has_end: bool, dtype: Any, stream: StreamLike) -> DeviceNDArray:
    start, stop, count = _as_number(start), _as_number(stop), operator.index(count)
    wanted, ends = None if dtype is None else as_dtype(dtype), np.linspace(start, stop, min(count, 2))
    if ends.ndim > 1 or ends.dtype.kind != "f" or ends.dtype not in CODES or count < 2:
        return asarray(np.linspace(start, stop, count, has_end, dtype=wanted), stream=stream)
    first, last = ends.dtype.type(start), ends.dtype.type(stop)
    result = _multiples(count, (last - first) / (count - bool(has_end)), stream)
    result += first
    if has_end:
        result[-1] = last
    return asarray(np.floor(result) if wanted is not None and wanted.kind in "iu" else result, wanted)


def concatenate(arrays: Any, axis: Any = 0) -> DeviceNDArray:
    parts = arrays_of(*arrays)
    if axis is None:
        parts, axis = [each._reshaped((each.size,)) for each in parts], 0
    if not parts or not parts[0].ndim:
        raise HostOnly
    along, shape = axis_of(axis, parts[0].ndim), parts[0].shape
    before, after = shape[:along], shape[along + 1 :]
    if any((each.ndim, each.shape[:along], each.shape[along + 1 :]) != (len(shape), before, after) for each in parts):
        raise ValueError(f"the shapes {', '.join(str(each.shape) for each in parts)} differ beyond the axis {axis}")
    device, stream, _ = place_for(parts)
    dtype, start = np.result_type(*(each.dtype for each in parts)), 0
    with device:
        result = zeros((*before, sum(each.shape[along] for each in parts), *after), dtype, stream=stream)
    for each in parts:
        result[(*(slice(None),) * along, slice(start, start := start + each.shape[along]))] = each
    return result


def stack(arrays: Any, axis: int = 0) -> DeviceNDArray:
    parts = arrays_of(*arrays)
    if len({each.shape for each in parts}) != 1:
        raise HostOnly
    along = axis_of(axis, parts[0].ndim + 1)
    return concatenate([each._subscript((*(slice(None),) * along, None)) for each in parts], along)


def vstack(tup: Any) -> DeviceNDArray:
    return concatenate([each._subscript((None,) * (2 - each.ndim)) for each in arrays_of(*tup)])


def hstack(tup: Any) -> DeviceNDArray:
    parts = [each._subscript((None,) * (1 - each.ndim)) for each in arrays_of(*tup)]
    return concatenate(parts, int(parts[0].ndim > 1))
