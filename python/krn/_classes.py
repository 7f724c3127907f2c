"""Writes live classes and their objects as text for the compiler.

Each method is a function of its own, which keeps its place in the user's file, and the class lists it:

    def Spring_init(self, k): ...
    class Spring(Force):
        k: _float32
        __init__ = Spring_init
    STIFF = _instance(Spring, 9.0)        an object whose constructor has run already
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from . import _structs
from ._dtype_classes import class_of
from ._function import as_function
from ._values import Unusable

if TYPE_CHECKING:
    from ._elements import DType
    from ._program import Program

_WRAPPERS = {
    property: "property",
    functools.cached_property: "property",
    staticmethod: "staticmethod",
    classmethod: "classmethod",
}
_LONGEST_LIST = 256  # as in the compiler


def is_method(member: object) -> bool:
    return isinstance(member, tuple(_WRAPPERS)) or bool(as_function(member))


def _is_plain(kind: type) -> bool:
    """Whether the compiler makes one by storing the arguments in the fields, with no method's help."""
    specials = (name for name in _structs.members_of(kind) if name.startswith("__"))
    return len(_structs.lineage(kind)) == 1 and not any(specials) and not _needs_init(kind)


def _needs_init(kind: type) -> bool:
    """Whether it is a dataclass whose generated __init__ must be spelled out. A subclass may call it."""
    if not _structs.is_generated(vars(kind).get("__init__")):
        return False
    fields = _structs.dataclass_fields(kind)
    has_factory = any(field.default_factory is not sys.modules["dataclasses"].MISSING for field in fields)
    is_related = len(_structs.lineage(kind)) > 1 or bool(type.__subclasses__(kind))
    parameters = list(inspect.signature(vars(kind)["__init__"]).parameters)[1:]
    return has_factory or is_related or _structs.has_constructor(kind) or parameters != [each.name for each in fields]


def _may_have_init(kind: type) -> bool:
    """Whether the text of the dataclass, or of one that inherits its methods, has an __init__."""
    return _needs_init(kind) or _structs.has_constructor(kind) or bool(type.__subclasses__(kind))


class Classes:
    def __init__(self, program: Program) -> None:
        self._program = program
        # An object may have a value of its own in place of its class's. The class's is then left out of the text.
        self._data_lines: list[tuple[type, str, str]] = []
        self._passed: set[type] = set()
        self._hidden: set[tuple[type, str]] = set()
        self._open: set[int] = set()
        self._absent_class = ""
        # A constructor may lead to much code for the host, so it is written only once the class can be called.
        self._without_constructors: dict[type, str] = {}
        self._callable: set[type] = set()
        self.may_call_any = False

    # ---- Classes ----

    def statement(self, name: str, kind: type) -> str:
        program, lineage = self._program, _structs.lineage(kind)
        if lineage[:1] != [kind]:
            raise Unusable(f"a class of the module {kind.__module__}")
        for special in () if issubclass(kind, tuple) else ("__iter__", "__getattribute__"):
            if _structs.is_written(kind, special):
                raise Unusable(f"a class with its own {special}")
        # The compiler takes the last mention of each base for its place, so the whole order is listed.
        bases = ", ".join(program.class_name(base) for base in lineage[1:])
        lines = [f"class {name}({bases}):" if bases else f"class {name}:"]
        members, defaults = _structs.members_of(kind), _structs.defaults_of(kind)
        # The assigned fields are declared too, so that their order is known here.
        for field in _structs.all_fields_of(kind):
            default = f" = {program.name('_default', defaults[field], members)}" if field in defaults else ""
            lines.append(f"    {field}: {program.declared(_structs.declaration_of(kind, field))}{default}")
        for member, value in members.items():
            if member in _structs.CONSTRUCTORS:
                unwritten = program.unusable(
                    f"{name}_{member.strip('_')}", "a constructor of a class that is not named"
                )
                lines.append(f"    {member} = {self._refused(unwritten)}")
            elif text := self._member(f"{name}_{member.strip('_')}", kind, member, value):
                lines.append(f"    {member} = {text}")
                if _structs.is_data(value) and not _structs.is_shared(kind, member):
                    self._data_lines.append((kind, member, f"{lines[-1]}\n"))
        if any(isinstance(each, classmethod) for base in lineage for each in _structs.members_of(base).values()):
            self.make_callable(kind)
        self._without_constructors[kind] = name
        return "\n".join([*lines, *self._comparisons(name, kind), "    pass"])

    def record_class(self, dtype: DType) -> str | None:
        """The name of the class that the dtype was laid out for. None if it has none that a kernel can use."""
        kind = class_of(dtype)
        name = self._program.class_name(kind) if kind else None
        return name if name and not self._program.is_unusable(name) else None

    def has_rival(self, kind: type) -> bool:
        """Whether the text has another class that a record of this one could be taken for."""
        fields = _structs.all_fields_of(kind)
        others = (each for each in self._program.class_kinds if each is not kind)
        return any(each.__name__ == kind.__name__ or _structs.all_fields_of(each) == fields for each in others)

    def make_callable(self, kind: type) -> None:
        self._callable.update(_structs.lineage(kind))

    def add_constructors(self) -> None:
        """Each takes the place of the line that stood in for it, and may name further classes."""
        waiting = self._without_constructors
        while kind := next((each for each in waiting if self.may_call_any or each in self._callable), None):
            name, members = waiting.pop(kind), _structs.members_of(kind)
            with self._program.extending(name) as part:
                for member in (each for each in _structs.CONSTRUCTORS if each in members):
                    function = self._member(f"{name}_{member.strip('_')}", kind, member, members[member])
                    part.text += f"    {member} = {function}\n"
                if _needs_init(kind):
                    part.text += f"    __init__ = {self._dataclass_init(name, kind)}\n"

    def _member(self, wanted: str, kind: type, member: str, value: object) -> str | None:
        program, is_special = self._program, member.startswith("__")
        if _structs.is_data(value) and not is_special:
            return program.outer_name(wanted, value, "a value")
        if not is_method(value):
            if not is_special and not any(hasattr(base, member) for base in kind.__mro__[1:]):
                return None
            return self._refused(program.unusable(wanted, f"of the class {type(value).__name__}"))
        # The compiler would take such a name for a field.
        setters = [each for each in _structs.assigned_by(value) if isinstance(getattr(kind, each, None), property)]
        if setters:
            return self._refused(program.unusable(wanted, f"a method that assigns to the property '{setters[0]}'"))
        function = program.outer_name(wanted, _structs.function_of(value), "a method")
        if is_special and program.is_unusable(function):
            return self._refused(function)
        wrapper = next((name for each, name in _WRAPPERS.items() if isinstance(value, each)), None)
        return f"{program.library(f'builtins.{wrapper}')}({function})" if wrapper else function

    @staticmethod
    def _refused(unusable: str) -> str:
        """The compiler passes over an operator that is no function, so this one fails when it is called."""
        return f"lambda *positional, **named: {unusable}"

    def _dataclass_init(self, name: str, kind: Any) -> str:
        program, missing = self._program, sys.modules["dataclasses"].MISSING
        fields = {field.name: field for field in _structs.dataclass_fields(kind)}
        parameters = dict(inspect.signature(vars(kind)["__init__"]).parameters)
        own, header, body = next(iter(parameters)), [], []
        with program.defining(program.reserve(f"{name}_init")) as definition:
            for label, parameter in parameters.items():
                if parameter.kind is parameter.KEYWORD_ONLY and "*" not in header:
                    header.append("*")
                if label in fields and fields[label].default_factory is not missing:
                    header.append(f"{label}=None")
                elif parameter.default is not parameter.empty:
                    header.append(f"{label}={program.name('_default', parameter.default)}")
                else:
                    header.append(label)
            definition.end_header()
            for label, field in fields.items():
                if field.default_factory is not missing:
                    made = f"{program.outer_name('_factory', field.default_factory, 'a factory')}()"
                    body.append(f"{own}.{label} = {made}" + f" if {label} is None else {label}" * field.init)
                elif field.init:
                    body.append(f"{own}.{label} = {label}")
            if hasattr(kind, "__post_init__"):
                extra = (each for each in kind.__dataclass_fields__ if each in parameters and each not in fields)
                body.append(f"{own}.__post_init__({', '.join(extra)})")
            definition.set_statement(f"def {definition.name}({', '.join(header)}): {'; '.join(body) or 'pass'}")
        return definition.name

    def _comparisons(self, name: str, kind: type) -> Iterable[str]:
        """Those of a dataclass or a named tuple that differ from the compiler's own.

        The compiler goes by all the fields, but its == goes by identity if the class has an __init__."""
        if issubclass(kind, tuple) and "__init__" in vars(kind):
            fields, length = _structs.declared_fields(kind), self._program.library("builtins.len")
            equal = "".join(f" and self.{field} == other[{index}]" for index, field in enumerate(fields))
            yield f"    __eq__ = lambda self, other: {length}(other) == {len(fields)}{equal}"
        compared = tuple(field.name for field in _structs.dataclass_fields(kind) if field.compare)
        left, right = ("".join(f"{side}.{field}, " for field in compared) for side in ("self", "other"))
        is_usual = compared == _structs.all_fields_of(kind) and len(_structs.lineage(kind)) == 1
        for method, sign in _structs.COMPARISONS.items():
            if not _structs.is_generated(vars(kind).get(method)):
                continue
            if sign == "==" and (not is_usual or _may_have_init(kind)):
                is_a, type_of = map(self._program.library, ("builtins.isinstance", "builtins.type"))
                is_alike = f"{is_a}(other, {name}) and {type_of}(self) is {type_of}(other)"
                yield f"    __eq__ = lambda self, other: {is_alike} and ({left}) == ({right})"
            elif not is_usual:
                yield f"    {method} = lambda self, other: ({left}) {sign} ({right})"

    def without_hidden(self, text: str) -> str:
        for kind, member, line in self._data_lines:
            owners = (*self._passed, *(owner for owner, name in self._hidden if name == member))
            if any(kind in owner.__mro__ for owner in owners):
                text = text.replace(line, "    pass\n")
        return text

    # ---- Objects ----

    def _construct(self, kind: type, items: dict[str, str]) -> str:
        name = self._program.class_name(kind)
        if items and _is_plain(kind):
            return f"{name}({''.join(f'{item}, ' for item in items.values())})"
        bases = reversed(_structs.lineage(kind))
        order = list(dict.fromkeys(field for base in bases for field in _structs.all_fields_of(base)))
        # The compiler leaves the last fields without values. One before those needs something in its place.
        while order and order[-1] not in items:
            order.pop()
        listed = "".join(f", {items.get(field) or self._absent()}" for field in order)
        return f"{self._program.library('krn._instance')}({name}{listed})"

    def _absent(self) -> str:
        """An object that no operation takes. It has no truth either."""
        program = self._program
        if not self._absent_class:
            self._absent_class = program.reserve("a_field_that_no_kernel_can_hold")
            with program.defining(self._absent_class) as part:
                refusal = self._refused(program.unusable("field", "an attribute that only the host can hold"))
                methods = "".join(f"\n    __{name}__ = {refusal}" for name in ("bool", "len", "eq", "ne", "contains"))
                part.set_statement(f"class {self._absent_class}:{methods}")
        return f"{program.library('krn._instance')}({program.mention(self._absent_class)})"

    def argument(self, kind: type, items: dict[str, str]) -> str:
        """Any object of the class may come next, and only the fields of one are looked at."""
        if kind.__dictoffset__ and not issubclass(kind, tuple):
            self._passed.add(kind)
        return self._construct(kind, items)

    def constant(self, value: Any) -> str:
        kind, program = type(value), self._program
        declared, fields = _structs.declared_fields(kind), _structs.fields_held_by(value)
        own = getattr(value, "__dict__", {})
        members = (each for base in _structs.lineage(kind) for each in _structs.members_of(base).values())
        if not (fields or (not own and any(map(is_method, members)))) or not all(
            hasattr(value, field) for field in declared
        ):
            raise Unusable(f"of the class {kind.__name__}")
        if id(value) in self._open:
            raise Unusable("a value that holds itself")
        self._open.add(id(value))
        try:
            items = {field: program.express(getattr(value, field)) for field in declared}
            # An object may keep things for the host's use too. A kernel sees such a field as one with no value.
            for field in fields[len(declared) :]:
                with contextlib.suppress(Unusable, AttributeError):
                    items[field] = self._usable(getattr(value, field))
        finally:
            self._open.remove(id(value))
        self._hidden.update((kind, name) for name in own if name not in items)
        return self._construct(kind, items)

    def _usable(self, value: object) -> str:
        if isinstance(value, (list, tuple, dict)) and len(value) > _LONGEST_LIST:
            raise Unusable("too long")
        with self._program.refusing_unusable():
            # The object may be made inside the kernel, where a dictionary cannot.
            return self._program.name("_field", value) if isinstance(value, dict) else self._program.express(value)
