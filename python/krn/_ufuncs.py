"""Functions of numbers, applied to whole arrays: vectorize and reduce."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from . import _native, types
from ._arrays import DeviceNDArray, allocate, as_device_or_host
from ._bindings import Watch
from ._creation import to_device
from ._elements import ALL_AXES, NUMBERS, DType, as_steps, element_of, wrap_host
from ._entry import Entry, Marking, decorator_of
from ._errors import ArgumentError, CompileError, UnsupportedError
from ._foreign import Loans
from ._function import Function, is_decorated, require_function
from ._holding import is_recording, is_taped
from ._jit import marking_of
from ._overloads import Answered, answering
from ._pickling import Picklable
from ._program import Program
from ._records import RecordPart
from ._streams import StreamLike, as_stream, place_of
from ._switches import is_checked
from ._values import as_type, is_on_device

if TYPE_CHECKING:
    from ._native import Handle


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
    if array.dtype not in NUMBERS and not as_type(array.dtype):
        raise ArgumentError(f"{label} has elements of {array.dtype}, which a kernel cannot use")
    return array


def output_of(value: Any, loans: Loans, name: str) -> Any:
    """A DeviceNDArray or a NumPy array over the value's own memory, since what a copy received would be lost."""
    if not hasattr(value, "__dlpack__") and not is_on_device(value):
        raise ArgumentError(f"an output of '{name}' must be an array, not a {type(value).__name__}")
    return value._as_array() if isinstance(value, RecordPart) else as_device_or_host(value, loans, is_returned=True)


def _number_of(initial: Any, name: str) -> Any:
    if initial is None or type(initial) in (bool, int, float, complex):
        return initial
    number = np.asarray(initial)
    if number.ndim or not isinstance(as_type(number.dtype), types.Number) or element_of(number.dtype)[1]:
        raise ArgumentError(f"the initial value of '{name}' must be a number, not {initial!r}")
    return number[()]


def _for_library(operand: Any) -> object:
    if isinstance(operand, np.ndarray):
        return wrap_host(operand) if operand.ndim or element_of(operand.dtype)[1] else operand[()]
    return operand


def _placed(result: DeviceNDArray, operands: Sequence[Any]) -> Any:
    is_kept = is_taped(result.dtype) or any(isinstance(each, DeviceNDArray) for each in operands)
    return result if is_kept else result.copy_to_host()[()]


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
    _waits = False

    def _entry_for(self, operands: Sequence[Any]) -> Entry:
        raise NotImplementedError

    def _entry_with(self, map: Any, operands: Sequence[Any]) -> tuple[Entry, str]:
        """An entry whose module has the map too, and the map's name there."""
        raise NotImplementedError

    def _forget(self, entry: Entry) -> None:
        """A function that failed is bound afresh."""

    def _record_result(self, operands: Sequence[Any]) -> DType | None:
        """The type of a result that is no number, for which the library makes no array."""
        return None

    def _run(
        self, entry: Entry, operands: Sequence[Any], out: Any, loans: Loans, start: Callable[[Handle, Any], Handle]
    ) -> Any:
        """`start` is given the queue, and the output's handle or None."""
        device, queue = place_of(loans.stream)
        written = out = None if out is None else output_of(out, loans, self.__name__)
        if isinstance(out, np.ndarray) and (
            not out.dtype.isnative or as_steps(out.shape, out.strides, out.dtype) is None
        ):
            written = np.empty(out.shape, out.dtype.newbyteorder("="))
        target = None if written is None else wrap_host(written) if isinstance(written, np.ndarray) else written._handle
        try:
            with entry.compiling():
                made = start(queue, target)
        except (CompileError, Answered):
            self._forget(entry)
            raise
        if (self._waits or is_checked()) and not is_recording(queue):
            _native.queue_wait(queue)
        if out is not None:
            if written is not out:
                out[...] = written
            return out
        return _placed(DeviceNDArray._over(device, made, None, loans.stream), operands)

    def _operands(self, arguments: Sequence[Any], loans: Loans) -> list[Any]:
        labels = (f"argument {number} of '{self.__name__}'" for number in range(1, len(arguments) + 1))
        return [operand_of(value, loans, label) for value, label in zip(arguments, labels)]

    @answering
    def __call__(self, *arguments: Any, out: Any = None, stream: StreamLike = 0) -> Any:
        with loans_for(stream) as loans:
            operands = self._operands(arguments, loans)
            entry, values = self._entry_for(operands), tuple(map(_for_library, operands))
            dtype = None if out is not None else self._record_result(operands)
            if dtype is not None:
                shape = np.broadcast_shapes(*(getattr(each, "shape", ()) for each in operands))
                out = allocate(loans.device, shape, dtype, "C", loans.stream)
            result = self._run(
                entry, operands, out, loans, lambda queue, to: _native.operate(queue, *entry[:2], values, to)
            )
        return result if dtype is None else _placed(result, operands)

    @answering
    def reduce(
        self,
        array: Any,
        stream: StreamLike = 0,
        *,
        axis: int | None = 0,
        initial: Any = None,
        map: Callable[..., Any] | None = None,
        out: Any = None,
    ) -> Any:
        """Folds an axis, or with None all. The function must be associative and commutative.

        With a `map` it folds map(array), or map(*array) for a tuple, with no array in between. A result with no axes
        is a number, unless it goes to `out` or a graph is being recorded.
        """
        first, along = _number_of(initial, self.__name__), ALL_AXES if axis is None else axis
        with loans_for(stream) as loans:
            if map is None:
                operands = [operand_of(array, loans, f"the array of '{self.__name__}'")]
                entry, mapping = self._entry_for(operands * 2), None
            else:
                operands = self._operands(array if type(array) is tuple else [array], loans)
                entry, mapping = self._entry_with(map, operands)
            values = tuple(_for_library(each) for each in operands)

            def start(queue: Handle, target: Handle | None) -> Handle:
                return _native.reduce(queue, entry.module, mapping, entry.name, values, along, first, target)

            result = self._run(entry, operands, out, loans, start)
        return result[()] if out is None and isinstance(result, DeviceNDArray) and not result.shape else result

    @answering
    def accumulate(
        self, array: Any, axis: int | None = 0, *, initial: Any = None, out: Any = None, stream: StreamLike = 0
    ) -> Any:
        """Each element is the fold of those up to it along an axis, or with `initial` of that and those before it.

        The function must be associative, and need not be commutative.
        """
        first, along = _number_of(initial, self.__name__), ALL_AXES if axis is None else axis
        with loans_for(stream) as loans:
            operand = operand_of(array, loans, f"the array of '{self.__name__}'")
            entry = self._entry_for([operand] * 2)
            handle = operand._handle if isinstance(operand, DeviceNDArray) else wrap_host(np.asarray(operand))
            return self._run(
                entry,
                [operand],
                out,
                loans,
                lambda queue, to: _native.scan(queue, *entry[:2], handle, along, first, to),
            )

    def __repr__(self) -> str:
        return f"<vectorized {self.__name__}>"


def _types_of(operands: Sequence[Any]) -> tuple[object, ...]:
    return tuple(getattr(operand, "dtype", type(operand)) for operand in operands)


def _time_given_by(function: Callable[..., Any], kinds: Sequence[Any]) -> DType | None:
    """The date or duration that it gives for these dtypes and classes. A kernel follows NumPy's rules for their units,
    so one call on the host tells, as it does for np.vectorize. A function that needs a device tells nothing."""
    with contextlib.suppress(Exception), np.errstate(all="ignore"):
        result = function(*(np.ones((), kind)[()] if isinstance(kind, np.dtype) else kind(1) for kind in kinds))
        return result.dtype if isinstance(result, (np.datetime64, np.timedelta64)) else None
    return None


def _identity_of(function: Any) -> object:
    """A lambda in a loop is a new object on each trip. It need not be compiled again, unless it holds values."""
    if type(function) is not FunctionType or function.__closure__ or function.__defaults__ or function.__kwdefaults__:
        return function
    return function.__code__, id(function.__globals__)


class LiveVectorized(Vectorized, Picklable):
    def __init__(self, function: Function, marking: Marking) -> None:
        self._function, self._marking = function, marking
        self._waits = "checked" in marking.settings
        self._entries: dict[object, Entry] = {}
        self._reported: set[object] = set()
        self._times_given: dict[object, DType | None] = {}
        self.py_func = function.live
        functools.update_wrapper(self, function.live, updated=())

    def _signatures_for(self, operands: Sequence[Any]) -> list[types.Signature]:
        """The one that fits best, if it has any."""
        function = self._function
        if function.signatures and len(operands) != len(function.parameters):
            raise ArgumentError(f"'{self.__name__}' takes {len(function.parameters)} arguments, not {len(operands)}")
        return [choose_signature(self.__name__, function.signatures, operands)] if function.signatures else []

    def _add_to(self, program: Program, signatures: Sequence[types.Signature]) -> str:
        name = program.reserve(self._function.name)
        program.add_function(name, self._function, decorator_of(program, self._marking, signatures))
        if program.captured:
            raise UnsupportedError(f"'{name}' reads a global device array: pass it to a kernel instead")
        return name

    def _entry_for(self, operands: Sequence[Any]) -> Entry:
        signatures = self._signatures_for(operands)
        key = signatures[0] if signatures else _types_of(operands)
        entry = self._entries.get(key)
        if not entry:
            program = Program(self._marking.path.startswith("krn"))
            name = self._add_to(program, signatures)
            module, watch = program.load(self._marking.settings), Watch(self._function, *program.overloads.bodies)
            entry = self._entries[key] = Entry(module, name, program=program, watch=watch)
        entry.watch.check(self.__name__, self._reported)
        return entry

    def _entry_with(self, map: Any, operands: Sequence[Any]) -> tuple[Entry, str]:
        key = _identity_of(map), _types_of(operands)
        entry = self._entries.get(key)
        if not entry:
            mapper = map if isinstance(map, LiveVectorized) else LiveVectorized(require_function(map), self._marking)
            program = Program(self._marking.path.startswith("krn"))
            name = self._add_to(program, self._function.signatures)
            mapping = mapper._add_to(program, mapper._signatures_for(operands))
            module = program.load(self._marking.settings)
            watch = Watch(self._function, mapper._function, *program.overloads.bodies)
            entry = self._entries[key] = Entry(module, name, (mapping,), program=program, watch=watch)
        entry.watch.check(self.__name__, self._reported)
        return entry, entry.constants[0]

    def _record_result(self, operands: Sequence[Any]) -> DType | None:
        declared = [
            each.return_type for each in self._function.signatures if isinstance(each.return_type, types.Record)
        ]
        kinds = _types_of(operands)
        has_time = any(getattr(kind, "kind", "") in ("m", "M") for kind in kinds)
        if not declared and not has_time:
            return None
        for signature in self._signatures_for(operands):
            if signature.return_type:
                return signature.return_type.dtype if isinstance(signature.return_type, types.Record) else None
            kinds = tuple(map(dtype_of, signature.args))
        if has_time and kinds not in self._times_given:
            self._times_given[kinds] = _time_given_by(self.py_func, kinds)
        return self._times_given.get(kinds)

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
            self._folder.reduce(array[:size], loans.stream, initial=np.asarray(init, array.dtype), out=total)
        if res is None:
            return total[()]
        res.setitem(0, total, stream)
        return None
