"""Finds the text of a live function."""

from __future__ import annotations

import ast
import contextlib
import functools
import linecache
import os
import re
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple, TypeAlias

from ._errors import CompileError

Definition: TypeAlias = ast.FunctionDef | ast.Lambda

_IMPORTED_AT = time.time()
_OWN_FILE = "<krn>"

# The global under which a function that was unpickled has its source.
CARRIED = "__krn_source__"


class Source(NamedTuple):
    text: str
    may_be_stale: bool


# In Python 3.11, two threads that build syntax trees at once can raise SystemError.
_parsing = threading.RLock()


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Python has already warned of this text, and a text that does not parse is simply not the one."""
    with _parsing, warnings.catch_warnings(), contextlib.suppress(SyntaxError, ValueError):
        warnings.simplefilter("ignore")
        yield


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _essence(code: CodeType) -> list[object]:
    return [
        (each.co_name, each.co_firstlineno, each.co_code, each.co_names, each.co_varnames, each.co_freevars)
        for each in _nested(code)
    ] + [repr(constant) for each in _nested(code) for constant in each.co_consts if not isinstance(constant, CodeType)]


def _compiles_to(text: str, code: CodeType) -> bool:
    with _quietly():
        whole = compile(text, _OWN_FILE, "exec", dont_inherit=True)
        return any(each.co_name == code.co_name and _essence(each) == _essence(code) for each in _nested(whole))
    return False


def _keep_text(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "compile" and isinstance(arguments[0], (bytes, str)):
        file = str(arguments[1])
        if file != _OWN_FILE and (file.startswith("<") or not os.path.isfile(file)):
            _executed.appendleft((file, arguments[0]))


# Python keeps nothing of what `exec` is given, and programs do generate kernels that way.
_executed: deque[tuple[str, bytes | str]] = deque(maxlen=1024)
sys.addaudithook(_keep_text)


def _first_holding(code: CodeType, candidates: Iterable[bytes | str]) -> Source | None:
    keyword = "lambda" if code.co_name == "<lambda>" else code.co_name if code.co_name.isascii() else "def"
    texts = (each if isinstance(each, str) else each.decode(errors="replace") for each in candidates)
    return next((Source(text, False) for text in texts if keyword in text and _compiles_to(text, code)), None)


def capture(function: FunctionType) -> Source | None:
    """The whole file or cell that holds the function. It is cheap, so that a decorator can do it."""
    code, file, executed = function.__code__, function.__code__.co_filename, tuple(_executed)
    carried: Source | None = function.__globals__.get(CARRIED)
    # These come first, since linecache answers for a name that is no file with the text of some other program.
    if found := carried or _first_holding(code, (text for name, text in executed if name == file)):
        return found
    linecache.checkcache(file)
    # From Python 3.13 the prompt keeps its text, and in later releases apart from the files.
    typed = getattr(linecache, "_getlines_from_code", None)
    lines = linecache.getlines(file, function.__globals__) or (typed(code) if typed else [])
    if lines:
        entry = linecache.cache.get(file, ())
        changed_at = entry[1] if len(entry) > 1 else None
        return Source("".join(lines), changed_at is not None and changed_at > _IMPORTED_AT)
    return _first_holding(code, (*(text for _, text in executed), *sys.orig_argv))


@functools.lru_cache(maxsize=16)
def _definitions(text: str) -> dict[tuple[str, int], list[Definition]]:
    """By the name and the first line that their code objects have."""
    found: dict[tuple[str, int], list[Definition]] = {}
    with _quietly():
        for node in ast.walk(ast.parse(text, _OWN_FILE)):
            if isinstance(node, ast.Lambda):
                found.setdefault(("<lambda>", node.lineno), []).append(node)
            elif isinstance(node, ast.FunctionDef):
                found[node.name, (node.decorator_list[0] if node.decorator_list else node).lineno] = [node]
    return found


def _holds(node: Definition, code: CodeType) -> bool:
    """Tells lambdas on one line apart."""
    names = tuple(each.arg for each in (*node.args.posonlyargs, *node.args.args))
    if names != code.co_varnames[: code.co_argcount]:
        return False
    # `python -X no_debug_ranges` leaves the columns out too.
    places = [place for place in getattr(code, "co_positions", tuple)() if place[3]]
    if not places:
        return _is_lambda_of(node, code)
    start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    return all(
        start <= (line, column) and (last_line, last_column) <= end for line, last_line, column, last_column in places
    )


def _is_lambda_of(node: Definition, code: CodeType) -> bool:
    """Before Python 3.11 code has no columns, so the lambda is compiled again, inside one that has its closure."""
    outer: Any = ast.parse(f"lambda {', '.join(code.co_freevars)}: 0", _OWN_FILE, "eval")
    outer.body.body = node
    inner = [each for each in compile(outer, _OWN_FILE, "eval").co_consts[0].co_consts if isinstance(each, CodeType)]
    return _essence(inner[-1]) == _essence(code)


def locate(function: FunctionType, source: Source | None) -> tuple[list[str], Definition]:
    """The lines of the source, and the function's place in them."""
    code = function.__code__
    place = f"{code.co_filename}:{code.co_firstlineno}: error: "
    if not source:
        raise CompileError(
            f"{place}Python did not keep the text of '{code.co_name}'\n  hint: define it in a file or a notebook"
        )
    nodes = _definitions(source.text).get((code.co_name, code.co_firstlineno), [])
    if not nodes or (source.may_be_stale and not _compiles_to(source.text, code)):
        raise CompileError(f"{place}the file has changed since '{code.co_name}' was defined\n  hint: import it again")
    if len(nodes) > 1:
        nodes = [node for node in nodes if _holds(node, code)]
        if not nodes:
            raise CompileError(f"{place}this line has several lambdas\n  hint: give each a line of its own")
    # ast.walk goes outside in, so the last is the innermost.
    return re.split("\r\n?|\n", source.text), nodes[-1]
