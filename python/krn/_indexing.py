"""Subscripts with masks and index arrays.

The slices and integers of a subscript make a view. The axes that its arrays pick from are then brought together as one,
at the place where NumPy puts the result's, so that one gather, scatter or selection does the rest.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._arrays import DeviceNDArray, as_device_or_host, place_for
from ._creation import upload
from ._elements import CODES, MOST_AXES, Axes
from ._elementwise import copyto
from ._errors import ArgumentError
from ._foreign import Loans
from ._holding import is_recording
from ._operands import HostOnly, array_of, axis_of, check_output, converted, delivered, evaluate, operands_of, run
from ._values import is_on_device


def _selected(array: DeviceNDArray, mask: DeviceNDArray | None) -> DeviceNDArray:
    """The chosen elements, or with no mask the indices of those that are not zero. It waits, to learn their number."""
    if is_recording(place_for((array, mask))[2]):
        raise ArgumentError(
            "a selection, whose size depends on the data, cannot be recorded in a graph\n"
            "  hint: keep the size fixed, as np.where(mask, x, y), a[mask] = number and a.sum(where=mask) do"
        )
    if mask is None:
        return run(_native.select, (array,), array._handle, None)
    return run(_native.select, (array, mask), array._handle, mask._handle, dtype=array.dtype)


def flatnonzero(a: Any) -> DeviceNDArray:
    return _selected(array_of(a), None)


def nonzero(a: Any) -> tuple[DeviceNDArray, ...]:
    array = array_of(a)
    if not array.ndim:
        raise HostOnly
    flat = flatnonzero(array)
    if array.ndim == 1:
        return (flat,)
    return tuple(
        evaluate("lambda i, step, extent: i // step % extent", (flat, math.prod(array.shape[axis + 1 :]), extent))
        for axis, extent in enumerate(array.shape)
    )


def _as_index(item: Any, beside: DeviceNDArray) -> Any:
    """A slice, None, ..., an int, or an array of integers or booleans on either side."""
    if item is None or item is Ellipsis or isinstance(item, slice):
        return item
    array = operands_of(item, beside=beside)[0] if is_on_device(item) else np.asarray(item)
    if not array.size and isinstance(item, (list, tuple, range)):
        return array.astype(np.intp)
    if array.dtype.kind not in "biu":
        raise IndexError(f"an index is an integer, a slice, None, ..., or an array of integers or booleans: {item!r}")
    if array.dtype.kind == "b" and not array.ndim:
        raise HostOnly
    return int(array) if isinstance(array, np.ndarray) and not array.ndim else array


def _is_array(item: Any) -> bool:
    return isinstance(item, (np.ndarray, DeviceNDArray))


def _axes_taken(item: Any) -> int:
    return 0 if item is None or item is Ellipsis else item.ndim if _is_array(item) and item.dtype.kind == "b" else 1


class _Picking(NamedTuple):
    """The arrays of `indices` pick from the axes of `view` that begin at `axis`, whose extents are `extents`."""

    view: DeviceNDArray
    axis: int
    extents: Axes
    indices: list[Any]

    @property
    def mask(self) -> Any:
        """The subscript's one array, if that is a mask on the device."""
        only = self.indices[0]
        return only if len(self.indices) == 1 and type(only) is DeviceNDArray and only.dtype.kind == "b" else None

    @property
    def before(self) -> Axes:
        return self.view.shape[: self.axis]

    @property
    def after(self) -> Axes:
        return self.view.shape[self.axis + len(self.extents) :]

    @property
    def joined_shape(self) -> Axes:
        return (*self.before, math.prod(self.extents), *self.after)


def _picking(array: DeviceNDArray, items: list[Any]) -> _Picking:
    spare = array.ndim - sum(map(_axes_taken, items))
    if spare < 0 or sum(item is Ellipsis for item in items) > 1:
        raise IndexError(f"there are too many indices for an array of shape {array.shape}")
    basic: list[Any] = []
    picked: list[int] = []
    rank = 0
    for item in items:
        taken = _axes_taken(item)
        basic += [slice(None)] * taken if _is_array(item) else [item]
        picked += range(rank, rank + taken) if _is_array(item) else []
        rank += taken if _is_array(item) else spare if item is Ellipsis else not isinstance(item, int)
    view = array._subscript(tuple(basic))
    # Beside an array, an integer counts as one too. If anything parts them, their axes come first.
    places = [place for place, item in enumerate(items) if _is_array(item) or isinstance(item, int)]
    axis = picked[0] if places[-1] - places[0] < len(places) else 0
    others = [each for each in range(view.ndim) if each not in picked]
    indices, extents = [item for item in items if _is_array(item)], tuple(view.shape[each] for each in picked)
    start = 0
    for index in indices:
        own = extents[start : (start := start + _axes_taken(index))]
        if index.dtype.kind == "b" and index.shape != own:
            raise IndexError(f"a mask of the shape {index.shape} does not match the axes {own} that it indexes")
    return _Picking(view._permuted(others[:axis] + picked + others[axis:]), axis, extents, indices)


def _joined_index(picking: _Picking) -> DeviceNDArray:
    """One array of indices into the picked axes, counted in C order. Only those on the host are checked at once."""
    parts: list[tuple[Any, int]] = []
    start = 0
    for index in picking.indices:
        extent = math.prod(picking.extents[start : (start := start + _axes_taken(index))])
        if index.dtype.kind == "b":
            index = np.flatnonzero(index) if isinstance(index, np.ndarray) else flatnonzero(index)
        parts.append((index, extent))
    try:
        shape = np.broadcast_shapes(*(index.shape for index, _ in parts))
    except ValueError:
        shapes = ", ".join(str(index.shape) for index, _ in parts)
        raise IndexError(f"index arrays of the shapes {shapes} cannot be broadcast together") from None
    if len(picking.before + shape + picking.after) > MOST_AXES:
        raise HostOnly
    for index, extent in parts:
        for end in (int(index.min()), int(index.max())) if isinstance(index, np.ndarray) and 0 not in shape else ():
            if not -extent <= end < extent:
                raise IndexError(f"the index {end} is out of bounds for an axis of {extent} elements")
    arrays = operands_of(*(index for index, _ in parts), beside=picking.view)
    if len(arrays) == 1:
        return array_of(arrays[0])
    # An index that is out of bounds gives the lowest of all, which the library reports with no number.
    names, place = [(f"np.int64(i{number})", f"n{number}") for number in range(len(parts))], "0"
    for index, size in names:
        place = f"({place}) * {size} + from_start({index}, {size})"
    test = " and ".join(f"is_within({index}, {size})" for index, size in names)
    parameters = ", ".join(f"i{number}, n{number}" for number in range(len(parts)))
    operands = [each for array, (_, extent) in zip(arrays, parts) for each in (array, extent)]
    return evaluate(f"lambda {parameters}: {place} if {test} else np.int64(1) << 63", tuple(operands))


def _items_of(array: DeviceNDArray, key: Any) -> list[Any]:
    if array.dtype.names and isinstance(key, list) and key and all(isinstance(each, str) for each in key):
        raise HostOnly
    return [_as_index(item, array) for item in (key if isinstance(key, tuple) else (key,))]


def read(array: DeviceNDArray, key: Any) -> Any:
    items = _items_of(array, key)
    if not any(map(_is_array, items)):
        return array[tuple(items)]
    picking = _picking(array, items)
    view, axis, mask = picking.view, picking.axis, picking.mask
    if mask is None:
        index, source = _joined_index(picking), view._reshaped(picking.joined_shape)
        return run(_native.gather, (source, index), source._handle, index._handle, axis, dtype=array.dtype)
    # The library selects along the first axes.
    end = axis + mask.ndim
    source = view._permuted([*range(axis, end), *range(axis), *range(end, view.ndim)])
    result = _selected(source, mask)
    return result._permuted([*range(1, axis + 1), 0, *range(axis + 1, result.ndim)]) if axis else result


def _source_of(value: Any, target: DeviceNDArray) -> Any:
    """A number or a device array, of the target's type."""
    device, stream, _ = place_for((target, value))
    with Loans(device, stream or None) as loans:
        source = as_device_or_host(value, loans, target.dtype)
        if isinstance(source, np.ndarray):
            return source[()] if not source.ndim and source.dtype in CODES else upload(source, device, stream)
        source = source if source is value else source.bind(stream)._copy()
    return source if source.dtype == target.dtype else converted(array_of(source), array_of(target).dtype)


def _without_leading_ones(source: Any, rank: int) -> Any:
    while source.ndim > rank and source.shape[0] == 1:
        source = source._subscript(0)
    return source


def store(array: DeviceNDArray, key: Any, value: Any) -> None:
    items = _items_of(array, key)
    if not any(map(_is_array, items)):
        array[tuple(items)] = value
        return
    picking, source = _picking(array, items), _source_of(value, array)
    view, mask, after = picking.view, picking.mask, picking.after
    if mask is not None and array.dtype in CODES:
        # Where every chosen place gets the same value, their number is not needed, so nothing waits.
        source = _without_leading_ones(source, len(after))
        if source.ndim <= len(after):
            copyto(view, source, "no", mask._subscript((..., *(None,) * len(after))))
            return
    index, target = _joined_index(picking), view._reshaped(picking.joined_shape)
    source = _without_leading_ones(source, target.ndim - 1 + index.ndim)
    _native.scatter(place_for((target, index, source))[2], target._handle, index._handle, picking.axis, source)
    if not _joins_in_place(picking):
        view[...] = target._view(view.shape, None)


def _joins_in_place(picking: _Picking) -> bool:
    try:
        picking.view._reshaped(picking.joined_shape, may_copy=False)
    except NotImplementedError:
        return False
    return True


def take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> Any:
    array = a if type(a) is DeviceNDArray else array_of(a, indices)
    check_output(out, array)
    index = _as_index(indices, array)
    if type(index) is int and out is None and mode == "raise" and array.ndim:
        along = 0 if axis is None else axis_of(axis, array.ndim)
        taken = (array._reshaped((array.size,)) if axis is None else array)[(*(slice(None),) * along, index)]
        return taken.copy()
    if mode != "raise" or not _is_array(index) or index.dtype.kind == "b" or not array.ndim:
        raise HostOnly
    if axis is None:
        return delivered(read(array._reshaped((array.size,)), index), out)
    return delivered(read(array, (*(slice(None),) * axis_of(axis, array.ndim), index)), out)
