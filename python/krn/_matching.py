"""Finds, in a text or a syntax tree, the definition that compiles to a given code object.

krn compiles text, and a function's file need not hold the function's text: the file may have been edited, a .pyc may be
stale, or a decorator may have made the code. So each definition is compiled again, and compared with the live code.
Only the definition is compiled, which keeps a large file cheap.
"""

from __future__ import annotations
import __future__

import ast
import contextlib
import copy
import functools
import importlib
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple, TypeAlias

Definition: TypeAlias = ast.FunctionDef | ast.Lambda

OWN_FILE = "<krn>"

# CO_VARARGS, CO_VARKEYWORDS, CO_GENERATOR, CO_COROUTINE and CO_ASYNC_GENERATOR. The others tell where it was defined.
_CALLING_FLAGS = 0x2AC


class Match(NamedTuple):
    node: Definition
    enclosing_class: str  # or "", if there is none
    is_optimized: bool  # as by `python -O`, which leaves out each assert

    def mangled(self, name: str) -> str:
        """Inside a class, Python reads `__name` as `_Class__name`."""
        stem = self.enclosing_class.lstrip("_")
        return f"_{stem}{name}" if stem and name.startswith("__") and not name.endswith("__") else name


# In Python 3.11, two threads that build syntax trees at once can raise SystemError.
_parsing = threading.RLock()


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Python has already warned of this text, and a text that does not parse is simply not the one."""
    with _parsing, warnings.catch_warnings(), contextlib.suppress(SyntaxError, ValueError):
        warnings.simplefilter("ignore")
        yield


# ---- Code ----


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def essence(value: Any) -> object:
    """What a code object or one of its constants does, without its name and its place."""
    if isinstance(value, CodeType):
        parameters = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount
        names = value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars
        steps = value.co_code, getattr(value, "co_exceptiontable", b""), value.co_flags & _CALLING_FLAGS
        return parameters, names, steps, essence(value.co_consts)
    if type(value) in (tuple, frozenset):
        return type(value)(map(essence, value))
    if type(value) is str:
        # The qualified name of an inner definition can be a constant, and begins with that of the outer one.
        return value.rpartition(".<locals>.")[2]
    # Equality would take 1 for 1.0, and 0.0 for -0.0.
    return type(value), value if type(value) is int else repr(value)


# ---- Text ----


def _imports(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """The names that these statements import into the module."""
    for node in nodes:
        if isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif not isinstance(node, (ast.expr, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            yield from _imports(ast.iter_child_nodes(node))


@functools.lru_cache(maxsize=16)
def _parse(text: str) -> tuple[list[ast.stmt], frozenset[str]]:
    """The statements, and the names that they import."""
    with quietly():
        statements = ast.parse(text, OWN_FILE).body
        return statements, frozenset(_imports(statements))
    return [], frozenset()


def _first_line(node: Any) -> int:
    return int((getattr(node, "decorator_list", None) or [node])[0].lineno)


def _covers(node: ast.AST, line: int) -> bool:
    return not isinstance(node, ast.stmt) or _first_line(node) <= line <= (node.end_lineno or line)


def _definitions(root: ast.AST, line: int | None = None) -> Iterator[tuple[Definition, str]]:
    """Those that start on a line, or else all. Each comes with the name of the class that encloses it."""
    waiting = [(root, "")]
    while waiting:
        node, enclosing = waiting.pop()
        if isinstance(node, (ast.FunctionDef, ast.Lambda)) and line in (None, _first_line(node), node.lineno):
            yield node, enclosing
        for child in ast.iter_child_nodes(node):
            if line is None or _covers(child, line):
                is_member = isinstance(node, ast.ClassDef) and isinstance(child, ast.stmt)
                waiting.append((child, getattr(node, "name", "") if is_member else enclosing))


def _is_around(node: Definition, code: CodeType) -> bool:
    """Whether the code's own columns, if it has any, lie in the node."""
    start, end = (node.lineno, node.col_offset), (node.end_lineno or node.lineno, node.end_col_offset or 0)
    places = (place for place in getattr(code, "co_positions", tuple)() if place[3])
    return all(start <= (line, column) and (last, last_column) <= end for line, last, column, last_column in places)


def _candidates(statements: list[ast.stmt], code: CodeType) -> Iterator[tuple[ast.stmt, Definition, str, int]]:
    """The likeliest first, each with the line that Python would have given its code.

    Neither the code's line nor its name can be relied on: `code.replace` changes both, and IPython's autoreload gives
    a function code with the wrong lines."""
    line = code.co_firstlineno
    found = [(each, *inner, line) for each in statements if _covers(each, line) for inner in _definitions(each, line)]
    # Lambdas on one line may have the same code, and differ in their defaults.
    yield from sorted(found, key=lambda each: not _is_around(each[1], code))
    others = [
        (statement, node, enclosing, first)
        for statement in statements
        for node, enclosing in _definitions(statement)
        if len(node.args.posonlyargs) + len(node.args.args) == code.co_argcount
        and all(name.endswith(each.arg) for name, each in zip(code.co_varnames, node.args.posonlyargs + node.args.args))
        for first in dict.fromkeys((_first_line(node), node.lineno))
    ]
    yield from sorted(others, key=lambda each: getattr(each[1], "name", "<lambda>") != code.co_name)


# ---- Compiling again ----


def alone(node: Definition, enclosing_class: str, imported: Iterable[str], code: CodeType, line: int) -> ast.Module:
    """The definition among no more than what shapes its code:

    import math                 from Python 3.11, `math.f(x)` compiles differently if `math` was imported
    def _(free, variables):     what the live function has in its closure
        class Enclosing:        private names take the class's name
            def function(...):
    """
    # The underscores keep the class's name from hiding a global, and are no part of a private name.
    module: Any = ast.parse(f"def _():\n class ____{enclosing_class}: pass", OWN_FILE)
    module.body[0].args.args = [ast.copy_location(ast.arg(name), module.body[0]) for name in code.co_freevars]
    # The defaults, annotations and decorators belong to the code around the function.
    bare: Any = copy.copy(node)
    bare.args = copy.copy(node.args)
    bare.args.defaults, bare.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    if isinstance(node, ast.FunctionDef):
        bare.decorator_list = [ast.Name("_", ast.Load(), lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)]
        bare.type_params = []
    module.body[0].body[0].body = [
        bare if isinstance(node, ast.FunctionDef) else ast.copy_location(ast.Expr(bare), bare)
    ]
    module.body += ast.parse("".join(f"import {name}\n" for name in imported if name != "*"), OWN_FILE).body
    return module  # type: ignore[no-any-return]


def _as_pytest_has_it(module: ast.Module, text: str, loader: object) -> ast.Module:
    """pytest rewrites each assert of a test module so that it explains its failure, and keeps its meaning."""
    module = copy.deepcopy(module)
    settings = getattr(loader, "config", None)
    with contextlib.suppress(ImportError):
        rewriter = importlib.import_module("_pytest.assertion.rewrite")
        rewriter.rewrite_asserts(module, text.encode(), None, settings)
    return module


def compiled_like(code: CodeType, module: ast.Module, level: int) -> object:
    """The essence of the definition that `alone` has put in the module."""
    flags = code.co_flags & __future__.annotations.compiler_flag
    inner = compile(module, OWN_FILE, "exec", flags, dont_inherit=True, optimize=level)
    for _ in ("the closure", "the class", "the function"):
        inner = [each for each in inner.co_consts if isinstance(each, CodeType) and each.co_name != "__annotate__"][-1]
    return essence(inner)


def _find(
    statements: list[ast.stmt], all_imported: frozenset[str], code: CodeType, text: str = "", loader: object = None
) -> Match | None:
    is_pytests = any("@pytest_ar" in each.co_names for each in nested_code(code))
    levels, wanted = dict.fromkeys((min(sys.flags.optimize, 2), 0, 1, 2)), essence(code)
    for (statement, node, enclosing, line), level in (
        (candidate, level) for candidate in _candidates(statements, code) for level in levels
    ):
        # A file is compiled as a whole, a notebook's cell one statement at a time, and a reloaded function alone.
        for imported in dict.fromkeys((all_imported, frozenset(_imports([statement])), frozenset[str]())):
            with quietly():
                module = alone(node, enclosing, imported, code, line)
                module = _as_pytest_has_it(module, text, loader) if is_pytests else module
                if compiled_like(code, module, level) == wanted:
                    return Match(node, enclosing, level > 0)
    return None


def find(text: str, function: FunctionType) -> Match | None:
    return _find(*_parse(text), function.__code__, text, function.__globals__.get("__loader__"))


def find_in_tree(statements: list[ast.stmt], code: CodeType) -> Match | None:
    return _find(statements, frozenset(_imports(statements)), code)


def is_annotation_of(written: ast.expr | None, live: object, code: CodeType) -> bool:
    """Annotations are no part of the code. Of one that Python has worked out, only the presence can be checked."""
    if written is None or not isinstance(live, str):
        return written is not None or live is None
    if not code.co_flags & __future__.annotations.compiler_flag:
        return not isinstance(written, ast.Constant) or written.value == live
    with quietly():
        return ast.dump(ast.parse(live, OWN_FILE, "eval").body) == ast.dump(written)
    return False
