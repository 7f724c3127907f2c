"""Notices that a name which a kernel compiled in has been given another value.

A kernel keeps the values that it was compiled with, as in Numba. That surprises whoever changes a global, or runs a
helper's cell again, so the next launch warns. Each launch asks the extension whether every name still leads to the same
object, which is cheap. Only if one does not are the old and the new value compared here.
"""

from __future__ import annotations

import builtins
import contextlib
import enum
import functools
import inspect
import sys
import warnings
import weakref
from collections.abc import Iterable, Iterator
from types import FrameType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from . import _native, _structs, _values, types
from ._arrays import DeviceNDArray
from ._classes import is_method
from ._errors import CompileError
from ._function import MISSING, Function, Step, as_function, body_of, follow, local_names_of, outside_reads, take_step
from ._matching import essence
from ._records import RecordPart


class ObjectsOf(NamedTuple):
    """A class, as far as a kernel that is only given its objects can use it."""

    kind: type


class _Meaning:
    """What a value is to a kernel. It does not hold the value, which may be large, and it may lead back to itself."""

    def __init__(self) -> None:
        self.facts: object = None
        self.parts: list[_Meaning] = []
        self.bindings: list[_Binding] = []

    def inner(self) -> list[_Meaning]:
        return [*self.parts, *(binding.meaning for binding in self.bindings)]

    def equals(self, other: _Meaning) -> bool:
        waiting, seen = [(self, other)], set()
        while waiting:
            one, another = pair = waiting.pop()
            if pair not in seen:
                seen.add(pair)
                if one.facts != another.facts or len(one.inner()) != len(another.inner()):
                    return False
                waiting += zip(one.inner(), another.inner())
        return True


def _is_stored(owner: object, step: Step) -> bool:
    """Whether the step finds an object that is kept there, and runs none of the user's code."""
    if isinstance(step, tuple):
        return type(owner) is dict
    found = inspect.getattr_static(owner, step, MISSING)
    is_plain = isinstance(found, (FunctionType, MemberDescriptorType, staticmethod)) or not hasattr(
        type(found), "__get__"
    )
    return found is not MISSING and (is_plain or (isinstance(found, property) and isinstance(owner, type)))


class _Binding:
    """A way from an object that stays, such as a module's globals, to a value that was compiled in."""

    def __init__(self, label: str, reader: Function | None, holder: Any, steps: tuple[Step, ...]) -> None:
        self.label, self.holder, self.steps = label, holder, steps
        self.key = label, reader and id(reader.live.__globals__)
        self.frozen_by = reader.name if reader and reader.signatures else None
        self.meaning = _Meaning()
        self.probe: _native.Probe

    def first(self) -> object:
        """What the first step leads to now."""
        step = self.steps[0]
        if isinstance(step, tuple):
            return self.holder.get(step[0], getattr(builtins, step[0], MISSING))
        with contextlib.suppress(AttributeError, ValueError):
            return getattr(self.holder, step)
        return MISSING

    def follow(self, value: object) -> object:
        """Takes the other steps, and aims the probe at the last object that is stored rather than computed."""
        count, expected = 1, value
        for number, step in enumerate(self.steps[1:], 1):
            is_stored = count == number and _is_stored(value, step)
            try:
                value = take_step(value, step)
            except Exception:  # from the user's property
                value = MISSING
            if is_stored:
                count, expected = number + 1, value
        self._aim(self.steps[:count], expected)
        return value

    def _aim(self, steps: tuple[Step, ...], expected: object) -> None:
        step = steps[0]
        is_builtin = isinstance(step, tuple) and step[0] not in self.holder and expected is self.first()
        if isinstance(expected, MethodType) and isinstance(self.holder, type):  # It is bound anew at each read.
            self.probe = self.holder, (*steps, "__func__"), _native.PROBE_SAME, expected.__func__
        elif expected is MISSING or is_builtin:
            self.probe = self.holder, steps, _native.PROBE_ABSENT, None
        elif step in ("__code__", "__defaults__") and expected is not None:
            self.probe = self.holder, steps, _native.PROBE_HELD, expected
        # A weak reference is slower to ask. A module stays alive anyway, as does a function whose code is watched.
        elif type(expected).__weakrefoffset__ and not isinstance(expected, (FunctionType, ModuleType)):
            self.probe = self.holder, steps, _native.PROBE_WEAK, weakref.ref(expected)
        else:
            self.probe = self.holder, steps, _native.PROBE_SAME, expected


class _Survey:
    """Works out meanings, once for each object."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[object, _Meaning]] = {}

    def meaning_of(self, value: Any) -> _Meaning:
        if id(value) not in self._known:
            meaning = _Meaning()
            self._known[id(value)] = value, meaning
            # A name may be bound to anything, and a launch that does not use the value must not fail on it.
            with contextlib.suppress(Exception):
                meaning.facts, parts = self._describe(value, meaning)
                meaning.parts = [self.meaning_of(part) for part in parts]
        return self._known[id(value)][1]

    def _bind(self, meaning: _Meaning, binding: _Binding, first: object) -> None:
        meaning.bindings.append(binding)
        binding.meaning = self.meaning_of(binding.follow(first))

    def _describe(self, value: Any, meaning: _Meaning) -> tuple[object, Iterable[object]]:
        if isinstance(value, enum.Enum):
            return "member", [value.value]
        if isinstance(value, RecordPart):
            return (value.dtype, value.shape, value.strides, value._offset), [value._whole]
        if isinstance(value, (np.ndarray, np.generic)):
            return (value.dtype, value.shape, hash(value.tobytes())), ()
        if isinstance(value, types._Vector):
            return (value._kind, value._bytes), ()
        if isinstance(value, DeviceNDArray):
            return (value.dtype, value.shape, value._steps, _native.array_address(value._handle)), ()
        if _values.is_on_device(value):
            return id(value), ()  # The kernel keeps the array, so no other object can have this number.
        if value is None or isinstance(value, (int, float, complex, str, range)) or inspect.iscode(value):
            return essence(value), ()
        if known := _values.as_library(value) or _values.as_type(value):
            return known, ()
        if isinstance(value, (property, functools.cached_property, staticmethod, classmethod)):
            return type(value), [_structs.function_of(value)]
        if isinstance(value, functools.partial):
            return functools.partial, [value.func, value.args, value.keywords]
        if isinstance(value, MethodType):
            return MethodType, [value.__func__, value.__self__]
        if isinstance(value, (ObjectsOf, _structs.Shaped)):
            return self._class(value.kind, meaning, False) if isinstance(value, ObjectsOf) else (value.axes, value[:1])
        if function := value if isinstance(value, Function) else as_function(value):
            return self._function(function, meaning)
        if isinstance(value, type):
            return self._class(value, meaning, True)
        if isinstance(value, dict):
            return dict, [*value, *value.values()]
        kind = type(value)
        if isinstance(value, (tuple, list)):
            return isinstance(value, list), [*value, *[ObjectsOf(kind)] * bool(_structs.fields_of(kind))]
        # A struct's methods, and the helpers that it is passed to, read its fields under other names.
        for field in _structs.fields_held_by(value):
            binding = _Binding(f"{kind.__name__}.{field}", None, value, (field,))
            self._bind(meaning, binding, binding.first())
        return kind.__name__, [ObjectsOf(kind)]

    def _class(self, kind: type, meaning: _Meaning, is_called: bool) -> tuple[object, Iterable[object]]:
        if issubclass(kind, enum.Enum):
            return tuple(kind.__members__), kind.__members__.values()
        members = [(base, *each) for base in _structs.lineage(kind) for each in _structs.members_of(base).items()]
        if not is_called and not any(isinstance(member, classmethod) for _, _, member in members):
            members = [each for each in members if each[1] not in _structs.CONSTRUCTORS]
        methods = [_structs.function_of(member) for _, _, member in members]
        read = {name for each in methods if isinstance(each, FunctionType) for name in each.__code__.co_names}
        watched = []
        for base, name, member in members:
            if is_method(member) or (_structs.is_data(member) and (name in read or _structs.is_shared(base, name))):
                # A subclass may come to hide its base's method.
                owner = kind if inspect.getattr_static(kind, name) is member else base
                binding = _Binding(f"{owner.__name__}.{name}", None, owner, (name,))
                self._bind(meaning, binding, binding.first())
                watched.append(name)
        fields, defaults = _structs.declared_fields(kind), _structs.defaults_of(kind)
        declared = [_structs.declaration_of(kind, field) for field in fields]
        declared = [ObjectsOf(each) if isinstance(each, type) else each for each in declared]
        factories = [field.default_factory for field in _structs.dataclass_fields(kind) if is_called]
        return (kind.__name__, fields, [*defaults], watched), [*defaults.values(), *declared, *factories]

    def _function(self, function: Function, meaning: _Meaning) -> tuple[object, Iterable[object]]:
        live = function.live
        # Tools that reload a module keep each function, and give it new code.
        for name in ("__code__", "__defaults__") if live.__defaults__ else ("__code__",):
            self._bind(meaning, _Binding(function.name, None, live, (name,)), getattr(live, name))
        cells, seen = dict(zip(live.__code__.co_freevars, live.__closure__ or ())), set()
        for name, place, first, steps in _reads(function):
            if (name, steps) not in seen:
                seen.add((name, steps))
                label = name + "".join(f".{step}" if isinstance(step, str) else f"[{step[0]!r}]" for step in steps)
                holder, start = (cells[name], "cell_contents") if name in cells else (live.__globals__, (name,))
                holder, start = (place[0], place[1:]) if place else (holder, start)
                self._bind(meaning, _Binding(label, function, holder, (start, *steps)), first)
        annotations = {}
        with contextlib.suppress(NameError):  # From Python 3.14 they are worked out when they are asked for.
            annotations = {
                name: _values.as_type(each) or getattr(each, "__name__", None) or str(each)
                for name, each in live.__annotations__.items()
            }
        return (function.signatures, annotations), [live.__kwdefaults__]


def _reads(function: Function) -> Iterator[tuple[str, tuple[Any, str] | None, object, tuple[Step, ...]]]:
    """Each name from outside, where an import finds it, its value, and the attributes and items read from that."""
    try:
        match = function.locate().match
    except CompileError:
        return
    for root, followers in outside_reads(body_of(match.node), local_names_of(match.node)):
        name, first = match.mangled(root.id), function.look_up(root.id, match)
        if first is not MISSING:
            yield name, function.import_place(root.id, match), first, follow(first, followers, match)[1]


def _users_level() -> int:
    """The `stacklevel` at which a warning of the caller points to the first line outside this package."""
    frame: FrameType | None = sys._getframe(1)
    level = 1
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] == "krn":
        frame, level = frame.f_back, level + 1
    return level


class Watch:
    """The bindings that one compilation read, from these functions and values and through their helpers."""

    def __init__(self, *roots: object) -> None:
        self._root = _Survey().meaning_of(roots)
        self.probes = self._probes(set())  # The extension keeps this very list.

    def _bindings(self, reported: set[object]) -> list[_Binding]:
        """A helper's own come before the helper, so that a change is blamed on the variable and not on its reader."""
        found: list[_Binding] = []
        seen: set[_Meaning] = set()

        def visit(meaning: _Meaning) -> None:
            if meaning not in seen:
                seen.add(meaning)
                for part in meaning.parts:
                    visit(part)
                for binding in meaning.bindings:
                    if binding.key not in reported:
                        visit(binding.meaning)
                        found.append(binding)

        visit(self._root)
        return found

    def _probes(self, reported: set[object]) -> list[_native.Probe]:
        """Many helpers read the same names, which need to be asked about only once."""
        probes = (binding.probe for binding in self._bindings(reported))
        return list({(id(probe[0]), probe[1], probe[2], id(probe[3])): probe for probe in probes}.values())

    def check(self, kernel: str, reported: set[object]) -> None:
        """`reported` belongs to the kernel, which warns of each name once, whatever types it is compiled for."""
        if _native.probes_hold(self.probes):
            return
        survey, changed = _Survey(), []
        for binding in self._bindings(reported):
            if _native.probes_hold([binding.probe]):
                continue
            value = binding.follow(binding.first())
            # To delete a name is to say that its value is no longer needed.
            if value is not MISSING:
                old, binding.meaning = binding.meaning, survey.meaning_of(value)
                changed += [] if old.equals(binding.meaning) else [binding]
        reported.update(binding.key for binding in changed)
        self.probes[:] = self._probes(reported)
        if changed:
            warnings.warn(_complaint(kernel, changed), RuntimeWarning, _users_level())


def _complaint(kernel: str, changed: list[_Binding]) -> str:
    def listed(names: Iterable[str]) -> str:
        return " and ".join(f'"{name}"' if "'" in name else f"'{name}'" for name in dict.fromkeys(names))

    labels = {binding.label: None for binding in changed}
    verb, noun = ("has", "value") if len(labels) == 1 else ("have", "values")
    # A function with a signature keeps what it saw when it was defined.
    again = listed([*(binding.frozen_by for binding in changed if binding.frozen_by), kernel])
    return (
        f"{listed(labels)} {verb} changed since '{kernel}' was compiled, and '{kernel}' still uses the old {noun}. "
        f"Define {again} again, or pass what changes as an argument"
    )
