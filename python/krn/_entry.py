"""Makes a module whose kernel is a live function, for one list of argument types."""

from __future__ import annotations

import contextlib
import inspect
import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from . import types
from ._arguments import Expression
from ._arrays import DeviceNDArray
from ._bindings import ObjectsOf, Watch
from ._dtype_classes import class_of, classes_in
from ._errors import ArgumentError, CompileError
from ._function import Function
from ._overloads import Overloaded
from ._program import Program, origin
from ._values import Unusable

if TYPE_CHECKING:
    from ._elements import DType
    from ._native import Handle


class Marking(NamedTuple):
    """A decorator, by its path, with its options, and the module's settings."""

    path: str
    options: dict[str, Any]
    settings: dict[str, str]


class Entry(NamedTuple):
    """The kernel takes `captured` first, and then the arguments laid flat, in which `constants` stand for each None."""

    module: Handle
    name: str
    constants: tuple[str, ...] = ()
    captured: dict[str, object] = {}  # noqa: RUF012  It is never changed.
    is_wrapped: bool = False
    program: Program | None = None  # It keeps alive the classes that the kernel raises.
    watch: Watch = Watch()
    kinds: Sequence[types.Type] = ()

    @property
    def is_outdated(self) -> bool:
        """Whether the compiler has asked for a body that the module lacks."""
        return self.program is not None and self.program.overloads.is_outdated

    @contextlib.contextmanager
    def compiling(self) -> Iterator[None]:
        """For within a method that is `answering`."""
        try:
            yield
        except CompileError as error:
            if self.program and self.program.overloads:
                self.program.overloads.answer(error)
            raise


def leaves_of(kinds: Sequence[types.Type]) -> Iterator[types.Type]:
    for kind in kinds:
        yield from leaves_of(kind.types) if isinstance(kind, types.Tuple) else [kind]


def _record_dtype(kind: types.Type) -> DType | None:
    element = kind.dtype if isinstance(kind, types.Array) else kind
    return element.dtype if isinstance(element, types.Record) else None


def record_classes(kinds: Sequence[types.Type]) -> tuple[object, ...]:
    """What tells two lists of types apart although they are equal."""
    return tuple(classes_in(dtype) for dtype in map(_record_dtype, leaves_of(kinds)) if dtype is not None)


def _annotation(program: Program, dtype: DType | None, rank: int) -> str:
    """For a parameter that is given records of a known class. Else it is empty."""
    name = None if dtype is None else program.classes.record_class(dtype)
    axes = ", ".join(":" * rank)
    return f": {name}[:].dtype{f'[{axes}]' * bool(axes)}" if name else ""


def _needs_annotations(program: Program, kinds: Sequence[types.Type]) -> bool:
    """Adds the records' classes to the text. The compiler finds each by its fields, unless another has those too."""
    dtypes = [dtype for dtype in map(_record_dtype, kinds) if dtype is not None and program.classes.record_class(dtype)]
    program.classes.add_constructors()
    return any(map(program.classes.has_rival, filter(None, map(class_of, dtypes))))


def decorator_of(program: Program, marking: Marking, signatures: Sequence[types.Signature]) -> str:
    options = "".join(f"{name}={program.express(value)}, " for name, value in marking.options.items())
    return f"{program.library(marking.path)}({program.signatures(signatures)}{options})"


def _constants(program: Program, kinds: Sequence[types.Type]) -> tuple[str, ...]:
    values = [kind.value for kind in leaves_of(kinds) if isinstance(kind, types._Constant)]
    return tuple(value.text if isinstance(value, Expression) else program.name("_argument", value) for value in values)


def _compiled_in(kinds: Sequence[types.Type]) -> Iterator[object]:
    """The functions and the classes of structs and records that come with the arguments."""
    for kind in kinds:
        if isinstance(kind, types._Constant):
            yield kind.value
        elif isinstance(kind, types.Tuple):
            yield from (ObjectsOf(kind._class), *_compiled_in(kind.types))
        elif (dtype := _record_dtype(kind)) is not None:
            yield from map(ObjectsOf, filter(None, classes_in(dtype)))


def _wrapped(
    function: Function,
    marking: Marking,
    kinds: Sequence[types.Type],
    names: Sequence[str],
    delivery: Overloaded | None = None,
) -> Entry:
    """The library takes no tuples and no globals, so a kernel of our own takes their parts and calls the user's.

    With a `delivery` it takes a buffer too, and passes that and the result to the delivery."""
    positional = len(kinds) - len(names)
    try:
        inspect.signature(function.live, follow_wrapped=False).bind(*kinds[:positional], **dict.fromkeys(names))
    except TypeError as error:
        raise ArgumentError(f"the arguments do not fit '{function.name}': {error}") from None
    program = Program(marking.path.startswith("krn"))
    program.overloads.set_layouts([*leaves_of(kinds), *[types.void] * bool(delivery)])
    name, body = program.reserve(function.name), program.reserve(f"{function.name}_body")
    program.add_function(body, function, None if delivery else "")
    constants = _constants(program, kinds)
    parameters: list[str] = []
    spare = (f"argument{number}" for number in itertools.count(len(function.parameters) + 1))
    labels = [*itertools.islice(itertools.chain(function.parameters, spare), positional), *names]
    places: dict[str, int] = {}
    annotations: dict[str, str] = {}

    def gather(label: str, kind: types.Type) -> str:
        if isinstance(kind, types.Tuple):
            items = [gather(f"{label}_{i}", item) for i, item in enumerate(kind.types)]
            if kind._fields:
                return program.classes.argument(kind._class, dict(zip(kind._fields, items)))
            return program.tuple_of(items)
        parameters.append(program.reserve(label))
        annotations[parameters[-1]] = _annotation(program, _record_dtype(kind), getattr(kind, "ndim", 0))
        if label in function.parameters:
            places[parameters[-1]] = function.parameters.index(label)
        return parameters[-1]

    passed = [
        f"{label}=" * (i >= positional) + gather(label, kind) for i, (label, kind) in enumerate(zip(labels, kinds))
    ]
    call = f"{body}({', '.join(passed)})"
    if delivery:
        parameters.append(program.reserve("buffer"))
        call = f"{program.name('deliver', delivery)}({parameters[-1]}, {call})"
    program.classes.add_constructors()
    for label, array in list(program.captured.items()):
        if isinstance(array, DeviceNDArray):
            annotations[label] = _annotation(program, array.dtype, array.ndim)
    program.classes.add_constructors()
    parameters[:0] = program.captured
    unknown = types.Optional(types.void)
    signatures = [
        types.Signature(None, tuple(each.args[places[label]] if label in places else unknown for label in parameters))
        for each in (() if delivery else function.signatures)
    ]
    decorator, code = decorator_of(program, marking, signatures), function.live.__code__
    marker = origin(code.co_filename, code.co_firstlineno)
    header = ", ".join(each + annotations.get(each, "") for each in parameters)
    text = f"{marker}@{decorator}\n{marker}def {name}({header}):\n{program.inner_text()}"
    text += f"{marker}    {call}\n"
    watch = Watch(function, marking.options, *_compiled_in(kinds), *program.overloads.bodies)
    return Entry(program.load(marking.settings, text), name, constants, program.captured, True, program, watch, kinds)


def make_call(
    function: Function, marking: Marking, kinds: Sequence[types.Type], names: Sequence[str], delivery: Overloaded
) -> Entry:
    """For a device function that the host calls."""
    try:
        return _wrapped(function, marking, kinds, names, delivery)
    except Unusable as reason:
        raise CompileError(f"'{function.name}' is {reason}, which a kernel cannot use") from None


def make_entry(function: Function, marking: Marking, kinds: Sequence[types.Type], names: Sequence[str]) -> Entry:
    """`names` belong to the last of the kinds."""
    if not all(name.isidentifier() for name in names):
        raise ArgumentError(f"'{function.name}' has no parameters named {names}")
    if not any(isinstance(kind, types.Tuple) for kind in kinds):
        program = Program(marking.path.startswith("krn"))
        program.overloads.set_layouts(kinds)
        name = program.reserve(function.name)
        program.add_function(name, function, decorator_of(program, marking, function.signatures))
        constants = _constants(program, kinds)
        is_open = _needs_annotations(program, kinds) and len(function.signatures) != 1
        if not is_open and not program.captured:
            watch = Watch(function, marking.options, *_compiled_in(kinds), *program.overloads.bodies)
            return Entry(program.load(marking.settings), name, constants, program=program, watch=watch)
    return _wrapped(function, marking, kinds, names)
