"""NumPy's functions that arrange an array's elements.

Those that give a view in NumPy must give one here. On a host copy they would look right, but lose every store.
"""

from __future__ import annotations

import itertools
import operator
from typing import Any

import numpy as np

from ._arrays import DeviceNDArray
from ._creation import zeros
from ._elements import MOST_AXES, as_shape
from ._operands import HostOnly, axes_of, axis_of


def own(a: Any) -> DeviceNDArray:
    """For what serves an array of any type, if it is on the device."""
    if type(a) is not DeviceNDArray:
        raise HostOnly
    return a


def _each(given: Any) -> tuple[Any, ...]:
    return tuple(given) if isinstance(given, (tuple, list, range, np.ndarray)) else (given,)


def _along(array: DeviceNDArray, axis: int, part: slice) -> DeviceNDArray:
    return array._subscript((*(slice(None),) * axis, part))


# ---- Shapes ----


def reshape(a: Any, shape: Any, order: str = "C") -> DeviceNDArray:
    if order not in ("C", "F", "A") or len(as_shape(shape)) > MOST_AXES:
        raise HostOnly
    return own(a)._reshaped(as_shape(shape), order)


def ravel(a: Any, order: str = "C") -> DeviceNDArray:
    return reshape(own(a)._by_strides(), a.size) if order == "K" else reshape(a, a.size, order)


def flatten(a: DeviceNDArray, order: str = "C") -> DeviceNDArray:
    order = a._host_order() if order == "A" else order
    if order not in ("C", "F", "K"):
        raise HostOnly
    return reshape((a if order == "C" else a._reversed() if order == "F" else a._by_strides())._copy(), a.size)


def expand_dims(a: Any, axis: Any) -> DeviceNDArray:
    rank = own(a).ndim + len(_each(axis))
    if rank > MOST_AXES:
        raise HostOnly
    added = axes_of(_each(axis), rank)
    return own(a)._subscript(tuple(None if each in added else slice(None) for each in range(rank)))


def _at_least(arrays: tuple[Any, ...], added: list[tuple[int, ...]]) -> Any:
    """`added` has the new axes for each rank that is too low."""
    results = tuple(expand_dims(each, added[each.ndim]) if own(each).ndim < len(added) else each for each in arrays)
    return results[0] if len(results) == 1 else results


def atleast_1d(*arrays: Any) -> Any:
    return _at_least(arrays, [(0,)])


def atleast_2d(*arrays: Any) -> Any:
    return _at_least(arrays, [(0, 1), (0,)])


def atleast_3d(*arrays: Any) -> Any:
    return _at_least(arrays, [(0, 1, 2), (0, 2), (2,)])


def broadcast_to(array: Any, shape: Any) -> DeviceNDArray:
    if len(as_shape(shape)) > MOST_AXES:
        raise HostOnly
    return own(array)._broadcast(as_shape(shape))


# ---- Axes ----


def swapaxes(a: Any, axis1: int, axis2: int) -> DeviceNDArray:
    one, other = axis_of(axis1, own(a).ndim), axis_of(axis2, a.ndim)
    return own(a)._permuted({one: other, other: one}.get(axis, axis) for axis in range(a.ndim))


def moveaxis(a: Any, source: Any, destination: Any) -> DeviceNDArray:
    rank = own(a).ndim
    moved, places = ([axis_of(axis, rank) for axis in _each(given)] for given in (source, destination))
    if not len(moved) == len(places) == len(set(moved)) == len(set(places)):
        raise HostOnly
    arrivals, others = dict(zip(places, moved)), (axis for axis in range(rank) if axis not in moved)
    return own(a)._permuted(arrivals[place] if place in arrivals else next(others) for place in range(rank))


def flip(m: Any, axis: Any = None) -> DeviceNDArray:
    axes = axes_of(None if axis is None else _each(axis), own(m).ndim)
    return own(m)._subscript(tuple(slice(None, None, -1 if each in axes else 1) for each in range(m.ndim)))


def flipud(m: Any) -> DeviceNDArray:
    return flip(m, 0)


def fliplr(m: Any) -> DeviceNDArray:
    return flip(m, 1)


def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> DeviceNDArray:
    if len(axes_of(tuple(axes), own(m).ndim)) != 2:
        raise HostOnly
    array = own(m)
    for _ in range(operator.index(k) % 4):
        array = swapaxes(flip(array, axes[1]), *axes)
    return array


# ---- Parts ----


def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[DeviceNDArray]:
    cuts, along = np.asarray(indices_or_sections), axis_of(axis, own(ary).ndim)
    if (cuts.size and cuts.dtype.kind not in "iu") or cuts.ndim > 1 or not (cuts.ndim or cuts > 0):
        raise HostOnly
    if cuts.ndim:
        ends = cuts.tolist()
    else:
        size, longer = divmod(ary.shape[along], int(cuts))
        ends = [part * size + min(part, longer) for part in range(1, int(cuts))]
    return [_along(ary, along, slice(*pair)) for pair in itertools.pairwise([None, *ends, None])]


def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[DeviceNDArray]:
    parts = array_split(ary, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise ValueError(f"an axis of {ary.shape[axis]} elements cannot be split into {len(parts)} equal parts")
    return parts


def vsplit(ary: Any, indices_or_sections: Any) -> list[DeviceNDArray]:
    if own(ary).ndim < 2:
        raise HostOnly
    return split(ary, indices_or_sections)


def hsplit(ary: Any, indices_or_sections: Any) -> list[DeviceNDArray]:
    return split(ary, indices_or_sections, int(own(ary).ndim > 1))


def roll(a: Any, shift: Any, axis: Any = None) -> DeviceNDArray:
    """A copy."""
    array = own(a)
    if axis is None:
        return reshape(roll(ravel(array), shift, 0), array.shape)
    pairs = np.broadcast(np.asarray(shift), axis)
    if pairs.ndim > 1:
        raise HostOnly
    shifts = [0] * array.ndim
    for step, along in pairs:
        shifts[axis_of(along, array.ndim)] += int(step)
    # An axis that moves has two runs, which change places.
    runs = [
        [(slice(cut, None), slice(-cut)), (slice(cut), slice(-cut, None))] if cut else [(slice(None), slice(None))]
        for cut in (step % (extent or 1) for step, extent in zip(shifts, array.shape))
    ]
    with array._device:
        result = zeros(array.shape, array.dtype, stream=array.stream)
    for block in itertools.product(*runs):
        result[tuple(to for to, _ in block)] = array._subscript(tuple(origin for _, origin in block))
    return result
