"""Sends an operator, a method, a ufunc or a function of NumPy's to the device, or else to NumPy with host copies."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _arranging, _creation, _elementwise, _indexing, _native, _reductions
from . import _filling as filling
from . import _sorting as sorting
from ._arrays import DeviceNDArray, place_for
from ._elements import CODES, MOST_AXES
from ._errors import ArgumentError, KernelError, UnsupportedError
from ._holding import is_recording, is_taped, refuse_on_tape
from ._operands import PYTHON_NUMBERS, HostOnly, array_of, arrays_of, axis_of

__all__ = ["filling", "sorting"]

Function = Callable[..., Any]

# A device may lack float64, for one.
_NOT_ON_DEVICE = (HostOnly, UnsupportedError)


# ---- Small functions, on views ----


def _fill(a: DeviceNDArray, value: Any) -> None:
    if np.ndim(value) and not a.dtype.names:
        raise ValueError(f"fill takes one value, not an array of the shape {np.shape(value)}")
    a[...] = value


def _diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    array = array_of(a)
    if n < 1 or not array.ndim:
        raise HostOnly
    before = (slice(None),) * axis_of(axis, array.ndim)
    for _ in range(n):
        ufunc = np.not_equal if array.dtype.kind == "b" else np.subtract
        array = _elementwise.call(ufunc, array[(*before, slice(1, None))], array[(*before, slice(-1))])
    return array


def _where(condition: Any, x: Any = HostOnly, y: Any = HostOnly, /) -> Any:
    if x is HostOnly:
        return _indexing.nonzero(condition)
    return _elementwise.choose_where(condition, x, y)


def _outer(a: Any, b: Any, out: Any = None) -> Any:
    first, second = map(_arranging.ravel, arrays_of(a, b, beside=out))
    return _elementwise.outer(np.multiply, first, second, out=None if out is None else (out,))


def _clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None) -> Any:
    if min is None and max is None:
        return _elementwise.clip(a, a_min, a_max, out)
    if a_min is not None or a_max is not None:
        raise HostOnly
    return _elementwise.clip(a, min, max, out)


def _result_type(*values: Any) -> Any:
    return np.result_type(*(each.dtype if type(each) is DeviceNDArray else each for each in values))


def _like(make: Function) -> Function:
    """The new array goes on the device of its model, which may not be the current one."""

    @functools.wraps(make)
    def like(a: Any, *arguments: Any, **options: Any) -> Any:
        try:
            with _arranging.own(a)._device:
                return make(a, *arguments, **options)
        except TypeError:
            raise HostOnly from None  # The device holds no objects.

    return like


# Those that are both methods of NumPy's arrays and functions, with the same parameters.
_SHARED: dict[str, Function] = {
    "sum": _reductions.reduction(np.add),
    "prod": _reductions.reduction(np.multiply),
    "min": _reductions.extreme(np.minimum),
    "max": _reductions.extreme(np.maximum),
    "any": _reductions.extreme(np.logical_or, np.dtype(bool)),
    "all": _reductions.extreme(np.logical_and, np.dtype(bool)),
    "mean": _reductions.mean,
    "var": _reductions.spread("x / count"),
    "std": _reductions.spread("root_of_squares(x / count)"),
    "argmin": _reductions.place_of_extreme(_native.argmin),
    "argmax": _reductions.place_of_extreme(_native.argmax),
    "cumsum": _reductions.cumulation(np.add),
    "cumprod": _reductions.cumulation(np.multiply),
    "dot": _reductions.dot,
    "round": _elementwise.around,
    "argsort": sorting.argsort,
    "searchsorted": sorting.searchsorted,
    "swapaxes": _arranging.swapaxes,
    "nonzero": _indexing.nonzero,
    "take": _indexing.take,
}

_METHODS: dict[str, Function] = _SHARED | {
    "astype": _elementwise.astype,
    "clip": _elementwise.clip,
    "copy": _elementwise.copy,
    "fill": _fill,
    "flatten": _arranging.flatten,
    "sort": sorting.sort_in_place,
}

_FUNCTIONS: dict[Any, Function] = {getattr(np, name): function for name, function in _SHARED.items()} | {
    np.amin: _SHARED["min"],
    np.amax: _SHARED["max"],
    np.around: _elementwise.around,
    np.clip: _clip,
    np.copy: lambda a, order="K": _elementwise.copy(a, order),
    np.copyto: _elementwise.copyto,
    np.where: _where,
    np.diff: _diff,
    np.real: lambda val: val.real,
    np.imag: lambda val: val.imag,
    np.count_nonzero: _reductions.count_nonzero,
    np.vdot: _reductions.vdot,
    np.linalg.norm: _reductions.norm,
    np.sort: sorting.sort,
    np.flatnonzero: _indexing.flatnonzero,
    np.concatenate: filling.concatenate,
    np.stack: filling.stack,
    np.vstack: filling.vstack,
    np.hstack: filling.hstack,
    np.empty_like: _like(_creation.empty_like),
    np.zeros_like: _like(_creation.zeros_like),
    np.ones_like: _like(_creation.ones_like),
    np.full_like: _like(_creation.full_like),
    np.outer: _outer,
    np.reshape: _arranging.reshape,
    np.ravel: _arranging.ravel,
    np.squeeze: lambda a, axis=None: a.squeeze(axis),
    np.transpose: lambda a, axes=None: a.transpose(axes),
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: np.size(np.broadcast_to(0, a.shape), axis),
    np.result_type: _result_type,
    np.iscomplexobj: lambda x: x.dtype.kind == "c",
    np.isrealobj: lambda x: x.dtype.kind != "c",
}

_ARRANGING: dict[Any, Function] = {
    np.expand_dims: _arranging.expand_dims,
    np.atleast_1d: _arranging.atleast_1d,
    np.atleast_2d: _arranging.atleast_2d,
    np.atleast_3d: _arranging.atleast_3d,
    np.broadcast_to: _arranging.broadcast_to,
    np.moveaxis: _arranging.moveaxis,
    np.flip: _arranging.flip,
    np.flipud: _arranging.flipud,
    np.fliplr: _arranging.fliplr,
    np.rot90: _arranging.rot90,
    np.split: _arranging.split,
    np.array_split: _arranging.array_split,
    np.vsplit: _arranging.vsplit,
    np.hsplit: _arranging.hsplit,
    np.roll: _arranging.roll,
}
_FUNCTIONS |= _ARRANGING
if hasattr(np, "astype"):  # NumPy 2 added it.
    _FUNCTIONS[np.astype] = lambda x, dtype, /, *, copy=True: _elementwise.astype(x, dtype, copy=copy)

_GIVING_NUMBERS = {
    *(getattr(np, name) for name in _SHARED),
    np.amin,
    np.amax,
    np.count_nonzero,
    np.vdot,
    np.linalg.norm,
}

# Numba's users call these on a device array to get a NumPy array, as for a place to copy results to.
_ON_HOST_FOR_NUMBAS = {
    *(np.empty_like, np.zeros_like, np.ones_like, np.full_like, np.copy, np.ravel, np.real, np.imag),
    *(np.concatenate, np.stack, np.vstack, np.hstack, np.where, np.diff, np.clip, np.round, np.around),
    *(np.swapaxes, np.outer, np.searchsorted, *_ARRANGING),
}

_OF_UFUNCS: dict[str, Function] = {
    "__call__": _elementwise.call,
    "outer": _elementwise.outer,
    "reduce": _reductions.reduce,
    "accumulate": _reductions.accumulate,
}

# What gives only text or a truth, as a program that watches its own progress may ask for under a tape.
_WITHOUT_DERIVATIVES = {"allclose", "isclose", "array_equal", "array_repr", "array_str", "array2string"}
_WITHOUT_DERIVATIVES |= {"save", "savez", "savez_compressed", "savetxt", "tobytes", "tofile"}

# What changes its first argument.
_IN_PLACE = {"at", "copyto", "fill_diagonal", "nan_to_num", "partition", "place", "put", "put_along_axis", "putmask"}


@functools.cache
def _parameters_of(function: Function) -> tuple[float, set[str]]:
    code = getattr(function, "__wrapped__", function).__code__
    most = float("inf") if code.co_flags & 4 else code.co_argcount  # CO_VARARGS
    return most, set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])


def _on_device(function: Function | None, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Each function names only the parameters that it can honour, so any other is left to NumPy."""
    if function is None:
        raise HostOnly
    most, names = _parameters_of(function)
    if len(arguments) > most or not options.keys() <= names or any(each is np._NoValue for each in options.values()):
        raise HostOnly
    return function(*arguments, **options)


# ---- On the host ----


def _on_host(function: Function, arguments: tuple[Any, ...], options: dict[str, Any], is_in_place: bool) -> Any:
    """Calls NumPy with copies of the device arrays, and copies back those that are outputs."""
    copies: dict[int, tuple[DeviceNDArray, Any]] = {}
    owner = getattr(function, "__self__", None)
    name = (f"{owner.__name__}.{function.__name__}" if type(owner) is np.ufunc else function.__name__).removesuffix(
        ".__call__"
    )

    def copied(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(copied, value))
        if type(value) is DeviceNDArray and id(value) not in copies:
            if is_recording(place_for((value,))[2]):
                raise ArgumentError(
                    f"'{name}' runs on the host with these arguments, so it cannot be recorded in a graph\n"
                    "  hint: do it outside the graph, or in a kernel"
                )
            if name not in _WITHOUT_DERIVATIVES:
                refuse_on_tape(value.dtype, f"'{name}' runs on the host with these arguments", "do it in a kernel")
            copies[id(value)] = value, value.copy_to_host()
        return copies[id(value)][1] if type(value) is DeviceNDArray else value

    positional, named = copied(arguments), {key: copied(value) for key, value in options.items()}
    result = function(*positional, **named)
    out = named.get("out")
    outputs = [*(out if type(out) is tuple else [out]), *[*positional, *named.values()][:is_in_place]]
    # An output that is given by position shows itself by being returned.
    outputs += [result] * any(each is result for each in positional[1:])
    written = {id(host): array for array, host in copies.values() if any(each is host for each in outputs)}
    for array, host in copies.values():
        if id(host) in written:
            array[...] = host
    if type(result) is tuple:
        return tuple(written.get(id(each), each) for each in result)
    return written.get(id(result), result)


def _beside(array: DeviceNDArray, result: Any) -> Any:
    """What NumPy computed for a method or a subscript goes back to the device, if that can hold it."""
    if type(result) is np.ndarray and not result.dtype.hasobject and result.itemsize and result.ndim <= MOST_AXES:
        return _creation.upload(result, array._device, array.stream)
    return result


# ---- What the array's class calls ----


def apply_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    # NumPy makes an array of its own number on the left of a comparison, which a graph would refuse.
    is_number = type(first := inputs[0]) is np.ndarray and not first.ndim and first.base is None
    if is_number and first.dtype in CODES and method == "__call__" and ufunc.__name__ in _elementwise.COMPARISONS:
        inputs = (first[()], *inputs[1:])
    with contextlib.suppress(*_NOT_ON_DEVICE):
        out = options.get("out", (None,))
        if method == "__call__" and len(options) == ("out" in options):
            result = _elementwise.call_usual(ufunc, inputs, out[0])
            if result is not None:
                return result
        single = options | {"out": out[0]}
        if ufunc is np.matmul and method == "__call__":
            return _on_device(_reductions.matmul, inputs, single)
        return _on_device(
            _OF_UFUNCS.get(method), (ufunc, *inputs), options if method in ("__call__", "outer") else single
        )
    return _on_host(getattr(ufunc, method), inputs, options, method in _IN_PLACE)


def _is_operand(value: Any) -> bool:
    """Any other object may have the operator itself."""
    return type(value) in (DeviceNDArray, np.ndarray, list, tuple, range) or isinstance(
        value, (*PYTHON_NUMBERS, np.generic)
    )


def _repeats_a_list(one: Any, other: Any) -> bool:
    """In [0] * labels.max(), the array stands for NumPy's integer, which leaves the product to the list."""
    items, count = (other, one) if type(one) is DeviceNDArray else (one, other)
    return type(items) in (list, tuple) and not count.shape and count.dtype.kind in "iu"


def apply_operator(ufunc: np.ufunc, operands: tuple[Any, ...]) -> Any:
    try:
        result = _elementwise.call_usual(ufunc, operands)
    except UnsupportedError:
        result = None
    if result is not None:
        return result
    if ufunc is np.multiply and _repeats_a_list(*operands):
        return NotImplemented
    return apply_ufunc(ufunc, "__call__", operands, {}) if all(map(_is_operand, operands)) else NotImplemented


def compare(ufunc: np.ufunc, array: Any, other: Any) -> Any:
    """Lists and dictionaries compare their items, so what cannot be compared is unequal, and no error."""
    try:
        result = apply_operator(ufunc, (array, other))
    except KernelError:
        raise
    except (TypeError, ValueError):
        return NotImplemented
    if isinstance(other, np.ndarray) and other.ndim:
        return result
    if type(result) is np.ndarray:
        result = _beside(array, result)
    are_numbas = all(type(each) is DeviceNDArray and each._is_numbas and each.shape for each in (array, other))
    if type(result) is DeviceNDArray and (result.size != 1 or are_numbas):
        result._truth = (array is other) == (ufunc is np.equal)
    return result


def apply_method(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    with contextlib.suppress(*_NOT_ON_DEVICE):
        return _on_device(_METHODS.get(name), arguments, options)
    result = _on_host(getattr(np.ndarray, name), arguments, options, name in _IN_PLACE or name in ("fill", "sort"))
    return _beside(arguments[0], result)


apply_part = _elementwise.part


def _stays_on_device(array: DeviceNDArray) -> bool:
    """A graph that is being recorded cannot wait, and a tape cannot follow a float to the host."""
    return is_taped(array.dtype) or is_recording(place_for((array,))[2])


def as_function_result(result: Any, given: Any) -> Any:
    """Programs use np.sum(array) and its kin as NumPy's own numbers."""
    if type(result) is not DeviceNDArray or result.shape or any(each is result for each in given):
        return result
    return result if _stays_on_device(result) else result.copy_to_host()[()]


def _has_only_numbas(values: Any) -> bool:
    if type(values) in (list, tuple):
        return all(map(_has_only_numbas, values))
    return type(values) is not DeviceNDArray or (values._is_numbas and not _stays_on_device(values))


def apply_function(function: Function, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    with contextlib.suppress(*_NOT_ON_DEVICE):
        if function in _ON_HOST_FOR_NUMBAS and _has_only_numbas([*arguments, *options.values()]):
            raise HostOnly
        result = _on_device(_FUNCTIONS.get(function), arguments, options)
        return as_function_result(result, [*arguments, options.get("out")]) if function in _GIVING_NUMBERS else result
    # The function itself would come back here for an array that is in some other container.
    plain = getattr(function, "_implementation", function)
    is_in_place = function.__name__ in _IN_PLACE and (
        function is not np.nan_to_num or not (*arguments[1:2], options.get("copy", True))[0]
    )
    return _on_host(plain, arguments, options, is_in_place)


def read(array: DeviceNDArray, key: Any) -> Any:
    with contextlib.suppress(*_NOT_ON_DEVICE):
        return _indexing.read(array, key)
    return _beside(array, _on_host(np.ndarray.__getitem__, (array, key), {}, False))


def store(array: DeviceNDArray, key: Any, value: Any) -> None:
    try:
        _indexing.store(array, key, value)
    except _NOT_ON_DEVICE:
        _on_host(np.ndarray.__setitem__, (array, key, value), {}, True)
