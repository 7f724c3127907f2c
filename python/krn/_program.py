"""Joins live functions, and the values that they read, into one text for the compiler.

Each function keeps its text and layout, under a line that names its file, so diagnostics point into the user's code.
All share one namespace, in which a name is changed only if it stands for two things.
"""

from __future__ import annotations

import ast
import contextlib
import enum
import functools
import itertools
import math
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native, _structs, _values, types
from ._classes import Classes
from ._dtype_classes import in_native_order
from ._elements import DType, wrap_host
from ._errors import CompileError, raised_name
from ._extensions import choosers_of
from ._function import (
    MISSING,
    Function,
    as_function,
    body_of,
    follow,
    live_imports,
    local_names_of,
    outside_reads,
    parameters_of,
)
from ._matching import Definition, Match, is_annotation_of
from ._overloads import Overloaded, Overloads
from ._source import mismatch
from ._switches import options_for
from ._values import Library, Unusable

if TYPE_CHECKING:
    from ._native import Handle


def origin(file: str, line: int) -> str:
    return f"# krn: line {max(line, 0)} of {' '.join(file.encode(errors='replace').decode().splitlines())}\n"


class _Part:
    """The text that defines a name. `needs` are the names that must be defined above it."""

    def __init__(self, name: str) -> None:
        self.name, self.text, self.is_inner = name, "", False
        self.needs: list[str] = []
        self.reads = self.needs

    def end_header(self) -> None:
        """What a function's body reads may be defined further down."""
        self.reads = []

    def set_statement(self, statement: str) -> None:
        self.text = f"{origin('<globals>', 1)}{statement}\n"


def _names_in(node: Definition) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)} | local_names_of(node)


def _long_strings(nodes: Iterable[ast.AST]) -> Iterator[ast.Constant]:
    """Those of several lines, which indenting the text would change."""
    for node in nodes:
        if isinstance(node, ast.Constant) and node.lineno != node.end_lineno:
            yield node
        elif not isinstance(node, ast.JoinedStr):
            yield from _long_strings(ast.iter_child_nodes(node))


class _Text:
    """A function's lines, and changes to them that keep each line's number."""

    def __init__(self, lines: list[str], node: Definition) -> None:
        self.first = node.lineno
        self.lines = [line.encode() for line in lines[node.lineno - 1 : node.end_lineno]]
        self.lines[-1] = self.lines[-1][: node.end_col_offset]
        if isinstance(node, ast.Lambda):
            self.lines[0] = b" " * node.col_offset + self.lines[0][node.col_offset :]
        self.changes: list[tuple[int, int, int, int, str]] = []

    def replace(self, node: ast.expr | ast.stmt, text: str) -> None:
        """Of two changes, one of which lies within the other, the outer one is made, or else the later."""
        start = node.lineno - self.first, node.col_offset
        end = (node.end_lineno or node.lineno) - self.first, node.end_col_offset or 0
        self.changes.append((*start, *end, text))

    def rename(self, node: ast.Attribute, name: str) -> None:
        line, end = (node.end_lineno or node.lineno) - self.first, node.end_col_offset or 0
        self.changes.append((line, end - len(node.attr.encode()), line, end, name))

    def append(self, node: ast.arg, text: str) -> None:
        end = (node.end_lineno or node.lineno) - self.first, node.end_col_offset or 0
        self.changes.append((*end, *end, text))

    def _outermost(self) -> list[tuple[int, int, int, int, str]]:
        kept: list[tuple[int, int, int, int, str]] = []
        latest_first = self.changes[::-1]
        for change in sorted(latest_first, key=lambda each: (each[:2], -each[2], -each[3])):
            if not kept or change[:2] >= kept[-1][2:4]:
                kept.append(change)
        return kept

    def __str__(self) -> str:
        lines = self.lines.copy()
        for first, start, last, end, text in reversed(self._outermost()):
            text = text if first == last else "(" + text + "\n" * (last - first) + ")"
            lines[first : last + 1] = (lines[first][:start] + text.encode() + lines[last][end:]).split(b"\n")
        return b"\n".join(lines).decode() + "\n"


class Program:
    def __init__(self, reads_annotations: bool) -> None:
        self._reads_annotations = reads_annotations
        self._values: dict[str, object] = {}
        self._tables: dict[str, Handle] = {}
        self._parts: dict[str, _Part] = {}
        self._current = _Part("")
        self._unusable: dict[str, str] = {}
        self._class_names: dict[type, str] = {}
        self.classes, self.overloads = Classes(self), Overloads(self)

        # A global device array becomes a parameter of the kernel, so whatever reads one is defined inside the kernel.
        self.captured: dict[str, object] = {}
        self._inner_names: set[str] = set()
        self._inner_reads = 0

    # ---- Names ----

    @property
    def values(self) -> Mapping[str, object]:
        """What each name stands for. Once the module is loaded, only the classes are left."""
        return self._values

    def reserve(self, wanted: str) -> str:
        """A name that the caller will define."""
        return self.name(wanted, object(), defines=False)

    def name(self, wanted: str, value: Any, avoided: Iterable[str] = (), defines: bool = True) -> str:
        """The name under which the text has this value."""
        if value is type:
            self.classes.may_call_any = True
        elif isinstance(value, type):
            self.classes.make_callable(value)
        return self._name(wanted, value, avoided, defines)

    def _name(self, wanted: str, value: Any, avoided: Iterable[str], defines: bool) -> str:
        value = _values.as_library(value) or value
        is_class = isinstance(value, type) and not _values.as_type(value)
        # A second definition of a struct would be another type.
        if is_class and self._class_names.get(value, "") not in ("", *avoided):
            wanted = self._class_names[value]
        for number in itertools.count(1):
            name = wanted if number == 1 else f"{wanted}_{number}"
            if name in avoided:
                continue
            if name not in self._values:
                self._values[name] = value
                if is_class:
                    self._class_names.setdefault(value, name)
                if defines:
                    self._define(name, value)
            known = self._values[name]
            if known is value or (isinstance(value, Library) and isinstance(known, Library) and value == known):
                break
        return self.mention(name)

    def mention(self, name: str) -> str:
        """Notes that the text which is being made reads this name."""
        self._inner_reads += name in self._inner_names
        self._current.reads.append(name)
        return name

    def outer_name(self, wanted: str, value: object, what: str) -> str:
        """For a member of a class, which cannot be defined inside the kernel."""
        reads_before = self._inner_reads
        name = self.name(wanted, value)
        if self._inner_reads == reads_before:
            return name
        self._inner_reads = reads_before
        return self.unusable(wanted, f"{what} that reads a global device array (keep that in a field, or pass it)")

    @property
    def class_kinds(self) -> Iterable[type]:
        """The classes that the text has so far."""
        return self._class_names.keys()

    def class_name(self, kind: type) -> str:
        """For a base, an annotation or an object, none of which calls the class."""
        return self._name(f"_{kind.__name__}" if kind.__name__.isidentifier() else "_struct", kind, (), True)

    @contextlib.contextmanager
    def defining(self, name: str) -> Iterator[_Part]:
        """The caller gives the part its text."""
        part, outer, reads_before = _Part(name), self._current, self._inner_reads
        self._current = part
        try:
            yield part
        finally:
            self._current = outer
        part.is_inner = self._inner_reads != reads_before
        if part.is_inner:
            self._inner_names.add(name)
        self._parts[name] = part

    @contextlib.contextmanager
    def extending(self, name: str) -> Iterator[_Part]:
        """The caller adds to a part's text."""
        outer, self._current = self._current, self._parts[name]
        yield self._current
        self._current = outer

    def _define(self, name: str, value: Any) -> None:
        if value is MISSING or (isinstance(value, Library) and value.path == f"builtins.{name}"):
            return
        try:
            if _values.is_on_device(value):
                self.captured[name] = value
                self._inner_names.add(name)
            elif isinstance(value, (np.ndarray, np.void)):
                self._tables[name] = self._table(np.asarray(value))
            elif isinstance(value, Overloaded) or choosers_of(value):
                overloaded = (
                    value if isinstance(value, Overloaded) else Overloaded(value, getattr(value, "__name__", name))
                )
                with self.defining(name) as part:
                    part.set_statement(f"{name} = {self.overloads.expression(overloaded)}")
            elif refusal := _values.refusal_of(value):
                raise Unusable(refusal)
            elif not isinstance(value, (Library, functools.partial)) and (function := as_function(value)):
                self.add_function(name, function)
            else:
                with self.defining(name) as part:
                    part.set_statement(self._statement(name, value))
        except Unusable as reason:
            self._define_unusable(name, str(reason))
        except RecursionError:
            self._define_unusable(name, "a value that holds itself")
        except CompileError as error:
            cause = str(error).partition("error: ")[2].splitlines()[0]
            self._define_unusable(name, f"a function whose text is unknown ({cause})")

    def _define_unusable(self, name: str, what: str) -> None:
        """The compiler refuses the name where a kernel reaches it, and says what it is."""
        self._unusable[name] = what
        with self.defining(name) as part:
            part.set_statement(f"{name} = {self.library('krn._unusable')}({what!a})")

    def unusable(self, wanted: str, what: str) -> str:
        name = self.reserve(wanted)
        self._define_unusable(name, what)
        return name

    def is_unusable(self, name: str) -> bool:
        return name in self._unusable

    @contextlib.contextmanager
    def refusing_unusable(self) -> Iterator[None]:
        """Raises Unusable at once, where the text that is made meanwhile names such a value."""
        before = len(self._current.reads)
        yield
        for name in filter(self.is_unusable, self._current.reads[before:]):
            raise Unusable(self._unusable[name])

    def _table(self, table: Any) -> Handle:
        if not _values.as_type(table.dtype) or table.ndim > 8:
            raise Unusable(f"an array of {table.dtype} with {table.ndim} axes")
        return wrap_host(table.astype(in_native_order(table.dtype), copy=False), self.classes.record_class(table.dtype))

    def _statement(self, name: str, value: Any) -> str:
        if isinstance(value, Library):
            module, _, member = value.path.rpartition(".")
            return f"from {module} import {member} as {name}" if module else f"import {member} as {name}"
        if not isinstance(value, type) or _values.as_type(value):
            return f"{name} = {self.express(value)}"
        if issubclass(value, BaseException):
            return f"class {raised_name(value)}(Exception): pass\n{name} = {raised_name(value)}"
        if issubclass(value, enum.Enum):
            members = "".join(
                f"\n    {key} = {self.express(member.value)}" for key, member in value.__members__.items()
            )
            return f"class {name}(Enum):{members}\n    pass"
        if self._class_names[value] != name:
            return f"{name} = {self.class_name(value)}"
        return self.classes.statement(name, value)

    # ---- Values ----

    def library(self, path: str) -> str:
        return self.name(f"_{path.rpartition('.')[2].lstrip('_')}", Library(path))

    def _real(self, value: float) -> str:
        if math.isfinite(value):
            return repr(value)
        return "-" * (value < 0) + self.library("math.nan" if math.isnan(value) else "math.inf")

    def _time(self, value: np.datetime64 | np.timedelta64) -> str:
        unit = value.dtype.name.partition("[")[2].rstrip("]")
        count = "NaT" if np.isnat(value) else int(value.astype(np.int64))
        return f"{self.library(f'numpy.{type(value).__name__}')}({count!r}{f', {unit!r}' * bool(unit)})"

    def _partial(self, function: object, positional: Iterable[object], named: dict[str, object]) -> str:
        if not all(name.isidentifier() for name in named):
            raise Unusable("a partial function with a keyword that is no name")
        given = [*map(self.express, (function, *positional)), *(f"{key}={self.express(named[key])}" for key in named)]
        return f"{self.library('functools.partial')}({', '.join(given)})"

    def express(self, value: Any) -> str:
        """An expression for the value."""
        if isinstance(value, enum.Enum):
            return self.express(value.value)
        if isinstance(value, (np.datetime64, np.timedelta64)):
            return self._time(value)
        if isinstance(value, np.generic) and isinstance(kind := _values.as_type(value.dtype), types.Number):
            return f"{self.express(kind)}({self.express(value.item())})"
        if value is None or isinstance(value, bool):
            return repr(value)
        if isinstance(value, (int, str)):
            return repr(int(value) if isinstance(value, int) else str(value))
        if isinstance(value, float):
            return self._real(float(value))
        if isinstance(value, complex):
            return f"{self.library('builtins.complex')}({self._real(value.real)}, {self._real(value.imag)})"
        if isinstance(value, types._Vector):
            return f"{self._type(value._kind)}({', '.join(map(self.express, np.asarray(value)))})"
        if kind := _values.as_type(value):
            return self._type(kind)
        if library := _values.as_library(value):
            return self.library(library.path)
        if isinstance(value, functools.partial):
            if type(value).__call__ is not functools.partial.__call__:
                raise Unusable(f"of the class {type(value).__name__}")
            return self._partial(value.func, value.args, value.keywords)
        if isinstance(value, MethodType):
            return self._partial(value.__func__, [value.__self__], {})
        is_named = isinstance(value, (np.ndarray, np.void, type)) or _values.is_on_device(value)
        if is_named or as_function(value) or choosers_of(value) or _values.refusal_of(value):
            wanted = getattr(value, "__name__", "")
            return self.name(f"_{wanted}" if wanted.isidentifier() else "_value", value)
        return self._collection(value)

    def _collection(self, value: Any) -> str:
        if isinstance(value, dict):
            return "{" + "".join(f"{self.express(key)}: {self.express(item)}, " for key, item in value.items()) + "}"
        if isinstance(value, range):
            return f"{self.library('builtins.range')}({value.start}, {value.stop}, {value.step})"
        if isinstance(value, list):
            return f"[{', '.join(map(self.express, value))}]"
        if isinstance(value, tuple) and not _structs.fields_of(type(value)):
            return self.tuple_of(map(self.express, value))
        return self.classes.constant(value)

    @staticmethod
    def tuple_of(items: Iterable[str]) -> str:
        return f"({''.join(f'{item}, ' for item in items)})"

    def _record(self, dtype: DType) -> str:
        # The class itself, as a type, would also turn the fields that it declares as vectors into copies.
        if name := self.classes.record_class(dtype):
            return f"{name}[:].dtype"
        make = self.library("numpy.dtype")
        if dtype.kind in "mM":
            return f"{make}({dtype.name!r})"
        if dtype.kind in "SU":  # krn.h gives a string this one field.
            name, size = ("<bytes>", 1) if dtype.kind == "S" else ("<str>", 4)
            return self._record(np.dtype([(name, f"u{size}", (dtype.itemsize // size,))]))
        names = list(dtype.names or ())
        fields = [(name, dtype[name].base, dtype[name].shape) for name in names]
        if not all(_values.as_type(base) and base.isnative for _, base, _ in fields):
            raise Unusable(f"the record type {dtype}")
        for aligned in dtype.isalignedstruct, not dtype.isalignedstruct:
            if np.dtype(fields, align=aligned) == dtype:
                return f"{make}({self.express([each if each[2] else each[:2] for each in fields])}, align={aligned})"
        described = {
            "names": names,
            "formats": [(base, shape) if shape else base for _, base, shape in fields],
            "offsets": [dtype.fields[name][1] for name in names if dtype.fields],
            "itemsize": dtype.itemsize,
        }
        return f"{make}({self.express(described)})"

    def declared(self, meaning: object) -> str:
        """An annotation, from what `_structs.meaning_of` makes of it."""
        if isinstance(meaning, _structs.Shaped):
            return f"{self.declared(meaning.element)}[{meaning.axes}]"
        return self.class_name(meaning) if isinstance(meaning, type) else self.express(meaning)

    def _type(self, kind: types.Type) -> str:
        if isinstance(kind, types.Number):
            paths = {"bool": "numpy.bool_", "bfloat16": "krn.bfloat16"}
            return self.library(paths.get(kind.name, f"numpy.{kind}"))
        if isinstance(kind, types.Record):
            return self._record(kind.dtype)
        if isinstance(kind, types._Named):
            return self.library(f"krn.{kind}")
        if isinstance(kind, types.Array) and kind.ndim:
            return self._type(kind.dtype) + "[" + repr(kind).rpartition("[")[2]
        return self.any_type()

    def any_type(self) -> str:
        """In a signature, it lets an argument keep its own type."""
        return f"{self.library('numba.Optional')}()"

    def signatures(self, signatures: Iterable[types.Signature]) -> str:
        def spell(signature: types.Signature) -> str:
            parameters = "".join(f"{self._type(each)}, " for each in signature.args)
            return f"{self._type(signature.return_type)}({parameters})" if signature.return_type else f"({parameters})"

        listed = ", ".join(map(spell, signatures))
        return f"[{listed}], " if listed else ""

    # ---- Functions ----

    def _bind_reads(self, function: Function, text: _Text, roots: list[ast.AST], match: Match) -> None:
        local_names, all_names = local_names_of(match.node), _names_in(match.node)
        for root, followers in outside_reads(roots, local_names):
            first = not match.is_optimized if root.id == "__debug__" else function.look_up(root.id, match)
            value, steps = follow(first, followers, match)
            self.overloads.offer_from_library(value, followers[len(steps) :])
            wanted = "_".join([root.id, *(step if isinstance(step, str) else step[0] for step in steps)])
            last = followers[len(steps) - 1] if steps else root
            name = self.name(wanted, value, all_names - {root.id})
            # Python reads the micro sign as a Greek letter, so a name may differ from its spelling.
            if name != root.id or not name.isascii():
                text.replace(last, name if last.col_offset == root.col_offset else f"({name})")

    def _bind_defaults(self, live: FunctionType, text: _Text, match: Match) -> None:
        """Python worked them out when it defined the function, and a program may have changed them since."""
        given = match.node.args
        backwards = [*given.posonlyargs, *given.args][::-1]
        written = dict(zip(backwards, given.defaults[::-1])) | dict(zip(given.kwonlyargs, given.kw_defaults))
        values = dict(zip(backwards, (live.__defaults__ or ())[::-1]))
        for parameter in parameters_of(match.node):
            value = values.get(parameter, MISSING)
            if parameter in given.kwonlyargs:
                value = (live.__kwdefaults__ or {}).get(match.mangled(parameter.arg), MISSING)
            default = written.get(parameter)
            if default and value is MISSING:
                text.replace(default, self.unusable("_default", "a default that was taken from the function"))
            elif default:
                text.replace(default, self.name("_default", value))
            elif value is not MISSING:
                text.append(parameter, f"={self.name('_default', value)}")

    def _bind_annotations(self, function: Function, text: _Text, match: Match) -> None:
        live, node = function.live, match.node
        for key, annotation in (
            *((match.mangled(each.arg), each.annotation) for each in parameters_of(node)),
            ("return", getattr(node, "returns", None)),
        ):
            value = live.__annotations__.get(key)
            # functools.wraps gives a wrapper the annotations of what it wraps.
            if not hasattr(live, "__wrapped__") and not is_annotation_of(annotation, value, live.__code__):
                raise mismatch(live, f"this text lacks its annotation of '{key}'")
            meaning = _structs.meaning_of(value, ChainMap(function.closure, live.__globals__))
            if annotation and isinstance(meaning, _structs.Shaped):
                element = self.name("_declared", meaning.element, _names_in(node))
                text.replace(annotation, f"{element}[{meaning.axes}]")
            elif annotation and isinstance(value, str):
                self._bind_reads(function, text, [annotation], match)
            elif annotation:
                is_known = _values.as_type(value) or _values.as_library(value) or isinstance(value, type)
                text.replace(annotation, self.name("_declared", value) if is_known else "None")

    def add_function(self, name: str, function: Function, decorator: str | None = None) -> None:
        """With no decorator it is a helper. The first function is the one that all others serve."""
        self.overloads.root = self.overloads.root or function
        with self.defining(name) as part:
            part.text = self._function(part, function, decorator)

    def _function(self, part: _Part, function: Function, decorator: str | None) -> str:
        located = function.locate()
        name, match, node = part.name, located.match, located.match.node
        text, reads_before = _Text(located.lines, node), self._inner_reads
        self._bind_defaults(function.live, text, match)
        part.end_header()
        if self._reads_annotations and isinstance(node, ast.FunctionDef):
            self._bind_annotations(function, text, match)
        self._bind_reads(function, text, body_of(node), match)
        for statement, kept in live_imports(node).statements.items():
            text.replace(statement, kept or '""')
        for inner in ast.walk(node):
            if isinstance(inner, ast.Assert) and match.is_optimized:
                text.replace(inner.test, "(True)")
            elif isinstance(inner, ast.Attribute) and match.mangled(inner.attr) != inner.attr:
                text.rename(inner, match.mangled(inner.attr))
        for member in dict.fromkeys(inner.attr for inner in ast.walk(node) if isinstance(inner, ast.Attribute)):
            self.overloads.offer_member(member)
        for string in _long_strings(body_of(node)) if self._inner_reads != reads_before else ():
            text.replace(string, repr(string.value))
        if decorator is None and function.signatures:
            if self._inner_reads != reads_before:
                raise Unusable("a function that both has a signature and reads a global device array")
            decorator = f"{self.library('numba.cuda.jit')}({self.signatures(function.signatures)}device=True)"
        if isinstance(node, ast.Lambda):
            head, body = [f"{name} = {decorator or ''}("], f"{text})\n"
        else:
            indent, _, body = str(text).partition("def")
            head = ["if True:"] * bool(indent) + [f"{indent}@{decorator}"] * bool(decorator)
            body = f"{indent}def {name}({body.partition('(')[2]}"
        marker = origin(located.file, located.numbers.get(node.lineno, node.lineno))
        lines = (
            (origin(located.file, located.numbers[number]) if number in located.numbers else "") + line
            for number, line in enumerate(body.split("\n"), node.lineno)
        )
        return "".join(f"{marker}{line}\n" for line in head) + marker + "\n".join(lines)

    # ---- The whole ----

    def _text(self, is_inner: bool) -> str:
        """A class and what its methods read lead back to each other, so the parts may have been made out of order."""
        texts: list[str] = []
        waiting = {name: part for name, part in self._parts.items() if part.is_inner == is_inner}

        def place(name: str) -> None:
            if part := waiting.pop(name, None):
                for needed in part.needs:
                    place(needed)
                texts.append(part.text)

        for name in self._parts:
            place(name)
        return self.classes.without_hidden("".join(texts))

    def inner_text(self) -> str:
        """What is defined inside the kernel."""
        return re.sub(r"(?m)^(?!# krn: |$)", "    ", self._text(True))

    def load(self, settings: dict[str, str], last_part: str = "") -> Handle:
        self.classes.add_constructors()
        text = self._text(False) + last_part
        pairs = options_for(settings)
        module = _native.module_load(b"<python>.py", text, pairs, tuple(self._tables), tuple(self._tables.values()))
        # The module has its own copy of each table. Classes stay, since a kernel may raise one.
        self._tables.clear()
        self._values = {name: value for name, value in self._values.items() if isinstance(value, type)}
        return module
