"""Finds the text of a live function."""

from __future__ import annotations

import ast
import contextlib
import gc
import importlib.machinery
import itertools
import linecache
import os
import re
import sys
import threading
import tokenize
from collections import deque
from collections.abc import Iterable, Iterator
from types import FrameType, FunctionType
from typing import Any, NamedTuple, TypeAlias

from . import _trees
from ._errors import CompileError
from ._matching import OWN_FILE, Match, find, nested_code
from ._trees import Tree

# The global under which a function that was unpickled has its source.
CARRIED = "__krn_source__"

_MOST_TREES, _MOST_TREE_BYTES = 4096, 16 << 20


class Text(NamedTuple):
    file: str
    text: str


Source: TypeAlias = Text | Tree


class Located(NamedTuple):
    """A function's text, and where diagnostics are to say that it is."""

    source: Source
    lines: list[str]
    match: Match
    file: str
    numbers: dict[int, int]  # the user's line for each of these that is not its own


# ---- What the program has compiled ----


# Python keeps nothing of what `exec` and `compile` are given, and programs do generate kernels that way.
_texts: deque[tuple[str, bytes | str]] = deque(maxlen=1024)
_kept_trees: deque[Tree] = deque()
_tree_bytes = 0

_this_thread = threading.local()


def _is_worth_keeping(frame: FrameType | None) -> bool:
    """Not what is only being parsed, nor a whole module that pytest or an importer has rewritten."""
    if frame and frame.f_globals.get("__name__") in ("ast", "_pytest.assertion.rewrite", "krn._matching"):
        return False
    for _ in ("a loader's helper", "its caller", "and one more"):
        if frame and frame.f_code.co_name == "source_to_code":
            return getattr(_this_thread, "is_reloading", False)
        frame = frame and frame.f_back
    return True


def _keep_tree(root: ast.AST) -> None:
    global _tree_bytes
    if tree := _trees.freeze(root):
        _kept_trees.appendleft(tree)
        _tree_bytes += len(tree.data)
    while len(_kept_trees) > (_MOST_TREES if _tree_bytes <= _MOST_TREE_BYTES else 1):
        _tree_bytes -= len(_kept_trees.pop().data)


def _keep(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "compile" or arguments[1] == OWN_FILE:
        return
    source, file = arguments[0], str(arguments[1])
    if isinstance(source, ast.AST):
        if _is_worth_keeping(sys._getframe().f_back):
            _keep_tree(source)
    elif isinstance(source, (bytes, str)) and (
        file.startswith("<") or not os.path.isfile(file) or _is_worth_keeping(sys._getframe().f_back)
    ):
        _texts.appendleft((file, source))


sys.addaudithook(_keep)


# ---- Where a function may have come from ----


def _texts_for(function: FunctionType, given: Iterable[tuple[str, bytes | str]]) -> Iterator[Text]:
    """Leaves out those that lack its parameters, which costs less than to parse them."""
    code = function.__code__
    words = [name.rpartition("__")[2] for name in code.co_varnames[: code.co_argcount] if name.isascii()]
    texts = (Text(file, each if isinstance(each, str) else each.decode(errors="replace")) for file, each in given)
    renamed = []
    for text in texts:
        if ("def" in text.text or "lambda" in text.text) and all(word in text.text for word in words):
            if code.co_name.strip("<>") in text.text:
                yield text
            else:
                renamed.append(text)
    yield from renamed


def _trees_for(function: FunctionType) -> list[Tree]:
    parameters = _trees.key_of(function.__code__)
    return [tree for tree in tuple(_kept_trees) if parameters in tree.parameters]


def _file_of(function: FunctionType) -> Text:
    code, file = function.__code__, function.__code__.co_filename
    linecache.checkcache(file)
    # From Python 3.13 the prompt keeps its text, and in later releases apart from the files.
    typed = getattr(linecache, "_getlines_from_code", None)
    return Text(file, "".join(linecache.getlines(file, function.__globals__) or (typed(code) if typed else [])))


def _read_afresh(file: str) -> Text:
    """linecache misses an edit that keeps the file's size and time."""
    with contextlib.suppress(OSError, SyntaxError, ValueError), tokenize.open(file) as stream:
        return Text(file, stream.read())
    return Text(file, "")


def _rewritten_on_import(function: FunctionType) -> list[Source]:
    """An import hook's work is not kept, and may have come from a .pyc, so the hook does it again."""
    loader: Any = function.__globals__.get("__loader__")
    usual = importlib.machinery.SourceFileLoader.source_to_code
    if getattr(type(loader), "source_to_code", usual) is usual:
        return []
    _this_thread.is_reloading = True
    with contextlib.suppress(Exception):  # It is the user's code.
        file = function.__globals__["__file__"]
        loader.source_to_code(loader.get_data(file), file)
    _this_thread.is_reloading = False
    return [*_trees_for(function)[:1], *_texts_for(function, tuple(_texts)[:1])]


def _files_of_twins(function: FunctionType) -> set[str]:
    """Code that was given another file's name, and other globals, has only its bytes in common with its model."""
    code = function.__code__
    models = (each.__code__ for each in gc.get_objects() if type(each) is FunctionType)
    twins = (each for model in models for each in nested_code(model) if each.co_names == code.co_names)
    return {each.co_filename for each in twins if each.co_code == code.co_code} - {code.co_filename}


def _other_sources(function: FunctionType) -> Iterator[Source]:
    """From the likeliest to the one that takes longest to find."""
    file = function.__code__.co_filename
    yield _read_afresh(file)
    yield _read_afresh(str(function.__globals__.get("__file__", "")))
    yield from _trees_for(function)
    yield from _texts_for(function, (*_texts, *((file, each) for each in sys.orig_argv)))
    yield from _rewritten_on_import(function)
    yield from (Text(each, "".join(linecache.getlines(each))) for each in _files_of_twins(function))


def _located_in(source: Source, function: FunctionType) -> Located | None:
    if isinstance(source, Tree):
        written = _trees.write(source, function.__code__)
        return written and Located(
            source, written[0].split("\n"), written[1], function.__code__.co_filename, written[2]
        )
    match = find(source.text, function) if source.text else None
    return match and Located(source, re.split("\r\n?|\n", source.text), match, source.file, {})


def capture(function: FunctionType) -> Source | None:
    """The whole file, cell or tree that should hold the function. It is cheap, so that a decorator can do it."""
    carried: Source | None = function.__globals__.get(CARRIED)
    if carried:
        return carried
    file, trees = _file_of(function), _trees_for(function)
    # These come first, since linecache answers for a name that is no file with the text of some other program.
    texts = [each for each in tuple(_texts) if each[0] == file.file]
    if not texts and not trees:
        return file if file.text else None
    sources: Iterable[Source] = itertools.chain(_texts_for(function, texts), [file], trees)
    return next((each for each in sources if _located_in(each, function)), file if file.text else None)


def mismatch(function: FunctionType, difference: str) -> CompileError:
    code = function.__code__
    return CompileError(
        f"{code.co_filename}:{code.co_firstlineno}: error: the file has changed since '{code.co_name}' was compiled by "
        f"Python, or something has rewritten the function: {difference}\n"
        "  hint: krn compiles text. Import the file again, without its stale .pyc if it has one, or rewrite the "
        "function's text or its syntax tree, once krn is imported, and not its bytecode"
    )


def _is_annotated_like(match: Match, function: FunctionType) -> bool:
    """Annotations are no part of the code, so a tree that only adds some compiles to the code of its original."""
    written = sum(bool(getattr(each, "annotation", None)) for each in ast.walk(match.node.args))
    with contextlib.suppress(NameError):  # From Python 3.14 they are worked out when they are asked for.
        return hasattr(function, "__wrapped__") or written >= len(function.__annotations__.keys() - {"return"})
    return True


def locate(function: FunctionType, captured: Source | None) -> Located:
    if first := captured and _located_in(captured, function):
        trees = [] if _is_annotated_like(first.match, function) else _trees_for(function)
        return next(filter(None, (_located_in(tree, function) for tree in trees)), first)
    for source in _other_sources(function):
        if located := _located_in(source, function):
            return located
    if captured:
        raise mismatch(function, "this text does not compile to its code")
    code = function.__code__
    raise CompileError(
        f"{code.co_filename}:{code.co_firstlineno}: error: Python did not keep the text of '{code.co_name}'\n"
        "  hint: define it in a file or a notebook, or import krn before it is generated"
    )
