"""Finds the text of a live function."""

from __future__ import annotations

import contextlib
import linecache
import os
import re
import sys
import tokenize
from collections import deque
from collections.abc import Iterable
from types import FunctionType
from typing import Any

from ._errors import CompileError
from ._matching import OWN_FILE, Match, find

# The global under which a function that was unpickled has its text.
CARRIED = "__krn_source__"


def _keep_text(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "compile" and isinstance(arguments[0], (bytes, str)):
        file = str(arguments[1])
        if file != OWN_FILE and (file.startswith("<") or not os.path.isfile(file)):
            _executed.appendleft((file, arguments[0]))


# Python keeps nothing of what `exec` is given, and programs do generate kernels that way.
_executed: deque[tuple[str, bytes | str]] = deque(maxlen=1024)
sys.addaudithook(_keep_text)


def _first_holding(function: FunctionType, candidates: Iterable[bytes | str]) -> str | None:
    name = function.__code__.co_name
    keyword = "lambda" if name == "<lambda>" else name if name.isascii() else "def"
    texts = (each if isinstance(each, str) else each.decode(errors="replace") for each in candidates)
    return next((text for text in texts if keyword in text and find(text, function)), None)


def capture(function: FunctionType) -> str | None:
    """The whole file or cell that should hold the function. It is cheap, so that a decorator can do it."""
    code, file, executed = function.__code__, function.__code__.co_filename, tuple(_executed)
    carried: str | None = function.__globals__.get(CARRIED)
    # These come first, since linecache answers for a name that is no file with the text of some other program.
    if found := carried or _first_holding(function, (text for name, text in executed if name == file)):
        return found
    linecache.checkcache(file)
    # From Python 3.13 the prompt keeps its text, and in later releases apart from the files.
    typed = getattr(linecache, "_getlines_from_code", None)
    lines = linecache.getlines(file, function.__globals__) or (typed(code) if typed else [])
    return "".join(lines) or _first_holding(function, (*(text for _, text in executed), *sys.orig_argv))


def _read_afresh(file: str) -> str:
    """linecache misses an edit that keeps the file's size and time."""
    with contextlib.suppress(OSError, SyntaxError, ValueError), tokenize.open(file) as stream:
        return stream.read()
    return ""


def mismatch(function: FunctionType, difference: str) -> CompileError:
    code = function.__code__
    return CompileError(
        f"{code.co_filename}:{code.co_firstlineno}: error: the file has changed since '{code.co_name}' was compiled by "
        f"Python, or something has rewritten the function: {difference}\n"
        "  hint: krn compiles text. Import the file again, without its stale .pyc if it has one, or give `exec` the "
        "rewritten text"
    )


def locate(function: FunctionType, text: str | None) -> tuple[list[str], Match]:
    """The lines of the text, and the function's place in them."""
    code = function.__code__
    if not text:
        raise CompileError(
            f"{code.co_filename}:{code.co_firstlineno}: error: Python did not keep the text of '{code.co_name}'\n"
            "  hint: define it in a file or a notebook"
        )
    match = find(text, function)
    if not match:
        text = _read_afresh(code.co_filename)
        match = find(text, function)
    if not match:
        raise mismatch(function, "this text does not compile to its code")
    return re.split("\r\n?|\n", text), match
