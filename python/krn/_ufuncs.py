"""Functions of numbers, applied to whole arrays: vectorize and reduce."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np

from . import _native, types
from ._arrays import DeviceNDArray, allocate, as_device_or_host, to_device
from ._bindings import Watch
from ._elements import NUMBERS, DType, as_steps, wrap_host
from ._entry import Entry, Marking, decorator_of
from ._errors import ArgumentError, CompileError, UnsupportedError
from ._foreign import Loans
from ._function import Function, is_decorated, require_function
from ._jit import marking_of
from ._pickling import Picklable
from ._program import Program
from ._records import RecordPart
from ._streams import StreamLike, as_stream, place_of
from ._values import is_on_device

_ALL_AXES = -(2**31)  # KRN_ALL_AXES


def loans_for(stream: StreamLike) -> Loans:
    chosen = as_stream(stream)
    return Loans(place_of(chosen)[0], chosen)


def operand_of(value: Any, loans: Loans, label: str) -> Any:
    """A Python number, a DeviceNDArray or a NumPy array."""
    if type(value) is int and not -(2**63) <= value < 2**64:
        raise ArgumentError(f"{label} does not fit in 64 bits")
    if isinstance(value, np.ma.MaskedArray):
        raise ArgumentError(f"{label} is a masked array, which a kernel cannot use")
    if type(value) in (bool, int, float, complex):
        return value
    array = as_device_or_host(value, loans)
    if isinstance(array, np.ndarray) and not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if array.dtype not in NUMBERS and not array.dtype.names:
        raise ArgumentError(f"{label} has elements of {array.dtype}, which a kernel cannot use")
    return array


def output_of(value: Any, loans: Loans, name: str) -> Any:
    """A DeviceNDArray or a NumPy array over the value's own memory, since what a copy received would be lost."""
    if not hasattr(value, "__dlpack__") and not is_on_device(value):
        raise ArgumentError(f"an output of '{name}' must be an array, not a {type(value).__name__}")
    return value._as_array() if isinstance(value, RecordPart) else as_device_or_host(value, loans, is_returned=True)


def _for_library(operand: Any) -> object:
    if isinstance(operand, np.ndarray):
        return wrap_host(operand) if operand.ndim or operand.dtype.names else operand[()]
    return operand


def _cost(operand: Any, wanted: DType) -> float:
    """A number, unlike an array, may lose precision, but only if no signature holds it."""
    dtype = getattr(operand, "dtype", None) or np.dtype(type(operand))
    if dtype == wanted:
        return 0
    is_number = not getattr(operand, "ndim", 0)
    is_close = np.can_cast(dtype, wanted, "same_kind") or (dtype.kind in "iu" and wanted.kind in "iu")
    if is_number and is_close:
        return 1 if np.can_cast(dtype, wanted) else 2
    return 1000 if np.can_cast(dtype, wanted) else np.inf


def dtype_of(kind: types.Type) -> DType:
    element = kind.dtype if isinstance(kind, types.Array) else kind
    if not isinstance(element, (types.Number, types.Record)):
        raise TypeError(f"{kind} is not the type of a number or an array")
    return element.dtype


def choose_signature(name: str, signatures: Sequence[types.Signature], operands: Sequence[Any]) -> types.Signature:
    """The first that fits best."""

    def cost(signature: types.Signature) -> float:
        return sum(_cost(operand, dtype_of(kind)) for operand, kind in zip(operands, signature.args))

    best = min(signatures, key=cost)
    if cost(best) == np.inf:
        given = ", ".join(str(getattr(operand, "dtype", type(operand).__name__)) for operand in operands)
        raise ArgumentError(f"no signature of '{name}' takes ({given}); it has {', '.join(map(str, signatures))}")
    return best


class Vectorized:
    """A function of numbers that broadcasts over arrays. The result is on the device if any argument is."""

    __name__: str

    def _entry_for(self, operands: Sequence[Any]) -> Entry:
        raise NotImplementedError

    def _forget(self, entry: Entry) -> None:
        """A function that failed is bound afresh."""

    def _operate(self, operands: Sequence[Any], out: Any, loans: Loans, *axis: int) -> Any:
        device, queue = place_of(loans.stream)
        entry, values = self._entry_for([operands[0]] * 2 if axis else operands), tuple(map(_for_library, operands))
        written = out = None if out is None else output_of(out, loans, self.__name__)
        if isinstance(out, np.ndarray) and (
            not out.dtype.isnative or as_steps(out.shape, out.strides, out.dtype) is None
        ):
            written = np.empty(out.shape, out.dtype.newbyteorder("="))
        target = None if written is None else wrap_host(written) if isinstance(written, np.ndarray) else written._handle
        try:
            made = _native.operate(queue, entry.module, entry.name, values, target, *axis)
        except CompileError:
            self._forget(entry)
            raise
        if out is not None:
            if written is not out:
                out[...] = written
            return out
        result = DeviceNDArray._over(device, made, NUMBERS[_native.array_describe(made)[0] - 1], loans.stream)
        is_kept = any(isinstance(each, DeviceNDArray) for each in operands) and (result.shape or not axis)
        return result if is_kept else result.copy_to_host()[()]

    def __call__(self, *arguments: Any, out: Any = None, stream: StreamLike = 0) -> Any:
        labels = (f"argument {number} of '{self.__name__}'" for number in range(1, len(arguments) + 1))
        with loans_for(stream) as loans:
            return self._operate(
                [operand_of(value, loans, label) for value, label in zip(arguments, labels)], out, loans
            )

    def reduce(self, array: Any, stream: StreamLike = 0, *, axis: int | None = 0) -> Any:
        """Folds an axis, or with None all. The function must be associative and commutative."""
        with loans_for(stream) as loans:
            operand = operand_of(array, loans, f"the array of '{self.__name__}'")
            return self._operate([operand], None, loans, _ALL_AXES if axis is None else axis)

    def __repr__(self) -> str:
        return f"<vectorized {self.__name__}>"


class LiveVectorized(Vectorized, Picklable):
    def __init__(self, function: Function, marking: Marking) -> None:
        self._function, self._marking = function, marking
        self._entries: dict[object, Entry] = {}
        self._reported: set[object] = set()
        self.py_func = function.live
        functools.update_wrapper(self, function.live, updated=())

    def _entry_for(self, operands: Sequence[Any]) -> Entry:
        function = self._function
        if function.signatures and len(operands) != len(function.parameters):
            raise ArgumentError(f"'{self.__name__}' takes {len(function.parameters)} arguments, not {len(operands)}")
        signature = choose_signature(self.__name__, function.signatures, operands) if function.signatures else None
        key = signature or tuple(getattr(operand, "dtype", type(operand)) for operand in operands)
        entry = self._entries.get(key)
        if not entry:
            program = Program(self._marking.path.startswith("krn"))
            name = program.reserve(function.name)
            program.add_function(name, function, decorator_of(program, self._marking, [signature] if signature else []))
            if program.captured:
                raise UnsupportedError(f"'{name}' reads a global device array: pass it to a kernel instead")
            module = program.load(self._marking.settings)
            entry = self._entries[key] = Entry(module, name, program=program, watch=Watch(function))
        entry.watch.check(self.__name__, self._reported)
        return entry

    def _forget(self, entry: Entry) -> None:
        self._entries = {key: each for key, each in self._entries.copy().items() if each is not entry}

    def _parts(self) -> tuple[Any, ...]:
        return self._function, self._marking

    def __call__(self, *arguments: Any, out: Any = None, stream: StreamLike = 0) -> Any:
        if out is None and self._function.signatures and len(arguments) == len(self._function.parameters) + 1:
            return super().__call__(*arguments[:-1], out=arguments[-1], stream=stream)
        return super().__call__(*arguments, out=out, stream=stream)


def _vectorize(path: str, given: Any, options: dict[str, Any]) -> Any:
    options.pop("identity", None)
    marking = marking_of(path, options)
    if is_decorated(given):
        return LiveVectorized(require_function(given), marking)
    signatures = types._signatures(given or None)
    return lambda function: LiveVectorized(require_function(function, signatures), marking)


@overload
def vectorize(ftylist_or_function: Callable[..., Any], **options: Any) -> Vectorized: ...
@overload
def vectorize(ftylist_or_function: Any = None, **options: Any) -> Callable[[Callable[..., Any]], Vectorized]: ...
def vectorize(ftylist_or_function: Any = None, **options: Any) -> Any:
    """In krn's own dialect, or in Numba's if it names a `target`. It always runs on the current device."""
    return _vectorize("numba.vectorize" if "target" in options else "krn.vectorize", ftylist_or_function, options)


@overload
def cuda_vectorize(ftylist_or_function: Callable[..., Any], **options: Any) -> Vectorized: ...
@overload
def cuda_vectorize(ftylist_or_function: Any = None, **options: Any) -> Callable[[Callable[..., Any]], Vectorized]: ...
def cuda_vectorize(ftylist_or_function: Any = None, **options: Any) -> Any:
    """Numba's vectorize, with the target "cuda"."""
    return _vectorize("numba.vectorize", ftylist_or_function, options)


class Reduce:
    """Folds an array with a function of two values, which must be associative and commutative."""

    def __init__(self, functor: Callable[[Any, Any], Any]) -> None:
        self._folder = LiveVectorized(require_function(functor), marking_of("numba.vectorize", {}))

    def __call__(
        self, arr: Any, size: int | None = None, res: DeviceNDArray | None = None, init: Any = 0, stream: StreamLike = 0
    ) -> Any:
        """Folds `init` and the first `size` elements, in the array's type. With `res` it stores res[0] and returns."""
        with loans_for(stream) as loans:
            array = to_device(as_device_or_host(arr, loans), loans.stream)
            if array.ndim != 1:
                raise ArgumentError(f"reduce takes an array of 1 axis, not one of the shape {array.shape}")
            total = allocate(array._device, (), array.dtype, "C", loans.stream)
            self._folder._operate([array[:size], np.asarray(init, array.dtype)], total, loans, _ALL_AXES)
        if res is None:
            return total.copy_to_host()[()]
        res.setitem(0, total, stream)
        return None
