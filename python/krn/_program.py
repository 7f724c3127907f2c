"""Joins live functions, and the values that they read, into one text for the compiler.

Each function keeps its text and layout, under a line that names its file, so diagnostics point into the user's code.
All share one namespace, in which a name is changed only if it stands for two things.
"""

from __future__ import annotations

import ast
import enum
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _native, _structs, _values, types
from ._elements import DType, wrap_host
from ._errors import CompileError, raised_name
from ._function import MISSING, Function, as_function, body_of, follow, local_names_of, outside_reads, parameters_of
from ._matching import Definition, Match, is_annotation_of
from ._source import mismatch
from ._values import Library

if TYPE_CHECKING:
    from ._native import Handle


class Unusable(Exception):
    """A value that no kernel can hold. That is an error only if the compiler reaches it."""


def origin(file: str, line: int) -> str:
    return f"# krn: line {max(line, 0)} of {' '.join(file.encode(errors='replace').decode().splitlines())}\n"


class _Fields(NamedTuple):
    """A class as a struct that is made from its fields, whatever its own constructor takes."""

    kind: type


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

    def replace(self, node: ast.expr, text: str) -> None:
        """Of two changes, one of which lies within the other, the outer one is made, or else the later."""
        start = node.lineno - self.first, node.col_offset
        end = (node.end_lineno or node.lineno) - self.first, node.end_col_offset or 0
        self.changes.append((*start, *end, text))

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
        self._parts: list[str] = []
        self._classes: dict[object, str] = {}

        # A global device array becomes a parameter of the kernel, so whatever reads one is defined inside the kernel.
        self.captured: dict[str, object] = {}
        self.inner_parts: list[str] = []
        self._inner_names: set[str] = set()
        self._inner_reads = 0

    # ---- Names ----

    def reserve(self, wanted: str) -> str:
        """A name that the caller will define."""
        return self.name(wanted, object(), defines=False)

    def name(self, wanted: str, value: object, avoided: Iterable[str] = (), defines: bool = True) -> str:
        """The name under which the text has this value."""
        value = _values.as_library(value) or value
        is_class = isinstance(value, (type, _Fields))
        # A second definition of a struct would be another type.
        if is_class and value in self._classes and self._classes[value] not in avoided:
            wanted = self._classes[value]
        for number in itertools.count(1):
            name = wanted if number == 1 else f"{wanted}_{number}"
            if name in avoided:
                continue
            if name not in self._values:
                self._values[name] = value
                if isinstance(value, _Fields) or (isinstance(value, type) and _structs.fields_of(value)):
                    self._classes[value] = name
                if defines:
                    self._define(name, value)
            if self._values[name] is value or (
                type(value) in (Library, _Fields)
                and type(self._values[name]) is type(value)
                and value == self._values[name]
            ):
                break
        self._inner_reads += name in self._inner_names
        return name

    def add(self, name: str, text: str, reads_before: int) -> None:
        if self._inner_reads == reads_before:
            self._parts.append(text)
        else:
            self._inner_names.add(name)
            self.inner_parts.append(re.sub(r"(?m)^(?!# krn: |$)", "    ", text))

    def _define(self, name: str, value: Any) -> None:
        reads_before = self._inner_reads
        if value is MISSING or (isinstance(value, Library) and value.path == f"builtins.{name}"):
            return
        try:
            if _values.is_on_device(value):
                self.captured[name] = value
                self._inner_names.add(name)
            elif isinstance(value, (np.ndarray, np.void)):
                self._tables[name] = self._table(np.asarray(value))
            elif refusal := _values.refusal_of(value):
                raise Unusable(refusal)
            elif not isinstance(value, Library) and (function := as_function(value)):
                self.add_function(name, function)
            else:
                self.add(name, origin("<globals>", 1) + self._statement(name, value) + "\n", reads_before)
        except Unusable as reason:
            self._define_unusable(name, str(reason))
        except RecursionError:
            self._define_unusable(name, "a value that holds itself")
        except CompileError as error:
            cause = str(error).partition("error: ")[2].splitlines()[0]
            self._define_unusable(name, f"a function whose text is unknown ({cause})")

    def _define_unusable(self, name: str, what: str) -> None:
        """The compiler refuses the name where a kernel reaches it, and says what it is."""
        self._parts.append(f"{origin('<globals>', 1)}{name} = {self.library('krn._unusable')}({what!a})\n")

    def _table(self, table: Any) -> Handle:
        if not _values.as_type(table.dtype) or table.ndim > 8:
            raise Unusable(f"an array of {table.dtype} with {table.ndim} axes")
        return wrap_host(table.astype(table.dtype.newbyteorder("="), copy=False))

    def _statement(self, name: str, value: Any) -> str:
        if isinstance(value, Library):
            module, _, member = value.path.rpartition(".")
            return f"from {module} import {member} as {name}" if module else f"import {member} as {name}"
        if isinstance(value, _Fields):
            return self._struct(name, value.kind)
        if not isinstance(value, type) or _values.as_type(value):
            return f"{name} = {self.express(value)}"
        if issubclass(value, BaseException):
            return f"class {raised_name(value)}(Exception): pass\n{name} = {raised_name(value)}"
        if issubclass(value, enum.Enum):
            members = "".join(
                f"\n    {key} = {self.express(member.value)}" for key, member in value.__members__.items()
            )
            return f"class {name}(Enum):{members}\n    pass"
        if _structs.fields_of(value) and _structs.has_own_constructor(value):
            raise Unusable("a class with a constructor of its own")
        return self._struct(name, value)

    def _struct(self, name: str, kind: type) -> str:
        fields = _structs.fields_of(kind)
        if not fields:
            raise Unusable("a class with no annotated fields")
        if special := _structs.own_operator(kind):
            raise Unusable(f"a class with its own {special}")
        lines, defaults = [f"class {name}:"], _structs.defaults_of(kind)
        for field in fields:
            default = f" = {self.name('_default', defaults[field])}" if field in defaults else ""
            lines.append(f"    {field}: {self.express(_structs.declared_type(kind, field))}{default}")
        for member, value in _structs.members_of(kind).items():
            wrapper = type(value).__name__ if type(value) in (property, staticmethod) else ""
            value = value.fget if wrapper == "property" else value.__func__ if wrapper else value
            if as_function(value) or isinstance(value, (int, float, complex, np.number)):
                wrapper = wrapper and self.library(f"builtins.{wrapper}")
                lines.append(f"    {member} = {wrapper}({self.name(f'{name}_{member}', value)})")
        return "\n".join(lines)

    # ---- Values ----

    def library(self, path: str) -> str:
        return self.name(f"_{path.rpartition('.')[2]}", Library(path))

    def _real(self, value: float) -> str:
        if math.isfinite(value):
            return repr(value)
        return "-" * (value < 0) + self.library("math.nan" if math.isnan(value) else "math.inf")

    def express(self, value: Any) -> str:
        """An expression for the value."""
        if isinstance(value, enum.Enum):
            return self.express(value.value)
        if isinstance(value, (np.number, np.bool_)) and (kind := _values.as_type(value.dtype)):
            return f"{self.express(kind)}({self.express(value.item())})"
        if value is None or isinstance(value, bool):
            return repr(value)
        if isinstance(value, (int, str)):
            return repr(int(value) if isinstance(value, int) else str(value))
        if isinstance(value, float):
            return self._real(float(value))
        if isinstance(value, complex):
            return f"{self.library('builtins.complex')}({self._real(value.real)}, {self._real(value.imag)})"
        if kind := _values.as_type(value):
            return self._type(kind)
        if library := _values.as_library(value):
            return self.library(library.path)
        if isinstance(value, (np.ndarray, np.void, type)) or _values.is_on_device(value) or as_function(value):
            wanted = getattr(value, "__name__", "")
            return self.name(f"_{wanted}" if wanted.isidentifier() else "_value", value)
        return self._collection(value)

    def _collection(self, value: Any) -> str:
        if isinstance(value, dict):
            return "{" + "".join(f"{self.express(key)}: {self.express(item)}, " for key, item in value.items()) + "}"
        if isinstance(value, range):
            return f"{self.library('builtins.range')}({value.start}, {value.stop}, {value.step})"
        if isinstance(value, (tuple, list)):
            return self.construct(type(value), [self.express(item) for item in value])
        fields = _structs.fields_of(type(value))
        if not fields or not all(hasattr(value, field) for field in fields):
            raise Unusable(f"of the class {type(value).__name__}")
        return self.construct(type(value), [self.express(getattr(value, field)) for field in fields])

    def construct(self, kind: type, items: list[str]) -> str:
        listed = "".join(f"{item}, " for item in items)
        if not _structs.fields_of(kind):
            return f"({listed})"
        struct = _Fields(kind) if _structs.has_own_constructor(kind) else kind
        return f"{self.name(f'_{kind.__name__}' if kind.__name__.isidentifier() else '_struct', struct)}({listed})"

    def _record(self, dtype: DType) -> str:
        fields = [(name, dtype[name].base, dtype[name].shape) for name in dtype.names or ()]
        aligned = np.dtype(fields) != dtype
        if np.dtype(fields, align=aligned) != dtype:
            raise Unusable("a record type with offsets of its own")
        items = [field if field[2] else field[:2] for field in fields]
        return f"{self.library('numpy.dtype')}({self.express(items)}, align={aligned})"

    def _type(self, kind: types.Type) -> str:
        if isinstance(kind, types.Number):
            return self.library("numpy.bool_" if kind == types.boolean else f"numpy.{kind}")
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
        local_names = local_names_of(match.node)
        all_names = {each.id for each in ast.walk(match.node) if isinstance(each, ast.Name)} | local_names
        for root, followers in outside_reads(roots, local_names):
            first = not match.is_optimized if root.id == "__debug__" else function.read(match.mangled(root.id))
            value, steps = follow(first, followers, match)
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
                absent = self.reserve("_default")
                self._define_unusable(absent, "a default that was taken from the function")
                text.replace(default, absent)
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
            if annotation and isinstance(value, str):
                self._bind_reads(function, text, [annotation], match)
            elif annotation:
                is_known = _values.as_type(value) or _values.as_library(value) or isinstance(value, type)
                text.replace(annotation, self.name("_declared", value) if is_known else "None")

    def add_function(self, name: str, function: Function, decorator: str | None = None) -> None:
        """With no decorator it is a helper."""
        lines, match = function.locate()
        node = match.node
        text, reads_before = _Text(lines, node), self._inner_reads
        self._bind_defaults(function.live, text, match)
        if self._reads_annotations and isinstance(node, ast.FunctionDef):
            self._bind_annotations(function, text, match)
        self._bind_reads(function, text, body_of(node), match)
        for inner in ast.walk(node) if match.is_optimized else ():
            if isinstance(inner, ast.Assert):
                text.replace(inner.test, "(True)")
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
        marker = origin(function.live.__code__.co_filename, node.lineno)
        self.add(name, "".join(f"{marker}{line}\n" for line in head) + marker + body, reads_before)

    # ---- The whole ----

    def load(self, settings: dict[str, str], last_part: str = "") -> Handle:
        text = "".join(self._parts) + last_part
        pairs = tuple((name, value.encode()) for name, value in settings.items())
        module = _native.module_load(b"<python>.py", text, pairs, tuple(self._tables), tuple(self._tables.values()))
        # The module has its own copy of each table. Classes stay, since a kernel may raise one.
        self._tables.clear()
        self._values = {name: value for name, value in self._values.items() if isinstance(value, type)}
        return module
