"""Keeps the syntax trees that a program compiles, and writes one of their functions as text.

The text is trusted after two steps. The tree must compile to the function's code, and the text to the same code as the
tree. One step would not do, since Python's bytecode depends on which statements share a line.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import keyword
import marshal
import math
import re
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from ._matching import OWN_FILE, Definition, Match, alone, compiled_like, find_in_tree, nested_code, quietly

# Each class of node, by its number in a frozen tree.
_CLASSES: list[Any] = [
    each
    for each in vars(ast).values()
    if isinstance(each, type) and issubclass(each, ast.AST) and each.__module__ == "ast"
]
_NUMBERS = {each: number for number, each in enumerate(_CLASSES)}
_PARTS = [(*each._fields, *each._attributes) for each in _CLASSES]


def is_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text)


# ---- Keeping ----


class Tree(NamedTuple):
    """A tree as it was when it was compiled, in a small part of its memory."""

    data: bytes
    parameters: frozenset[tuple[str, ...]]  # of each function in it, since their names and lines may change


def _without_classes(names: Any) -> tuple[str, ...]:
    """Inside a class, Python reads `__name` as `_Class__name`."""
    return tuple(name.rpartition("__")[2] for name in names)


def key_of(code: CodeType) -> tuple[str, ...]:
    """What the `parameters` of a tree hold, if the code is from there."""
    return _without_classes(code.co_varnames[: code.co_argcount])


def freeze(root: ast.AST) -> Tree | None:
    """None if it has no function, or if Python is about to refuse it."""
    parameters = set()

    def frozen(value: Any) -> Any:
        if type(value) is list:
            return [frozen(each) for each in value]
        if not isinstance(value, ast.AST):
            return (value,) if type(value) is tuple else value
        number = _NUMBERS.get(type(value)) or next(_NUMBERS[each] for each in type(value).__mro__ if each in _NUMBERS)
        if isinstance(value, ast.arguments):
            parameters.add(_without_classes(each.arg for each in (*value.posonlyargs, *value.args)))
        parts = [getattr(value, name, None) for name in _PARTS[number]]
        return (number, [each if type(each) is int else frozen(each) for each in parts])

    with contextlib.suppress(AttributeError, TypeError, ValueError, RecursionError):
        whole = frozen(root)
        return Tree(marshal.dumps(whole), frozenset(parameters)) if parameters else None
    return None


def _thawed(value: Any) -> Any:
    if type(value) is list:
        return [_thawed(each) for each in value]
    if type(value) is not tuple:
        return value
    if len(value) == 1:
        return value[0]
    kind, parts = _CLASSES[value[0]], dict(zip(_PARTS[value[0]], map(_thawed, value[1])))
    # Python takes a tree that lacks these, though it fails on None for one.
    parts |= {name: [] for name in ("type_params", "type_ignores") if parts.get(name, []) is None}
    return kind(**parts)


# ---- Writing ----


class _Spellable(ast.NodeTransformer):
    """Changes what only a tree can hold into something of the same meaning that has a text."""

    def __init__(self, code: CodeType) -> None:
        everywhere = list(nested_code(code))
        taken = {name for each in everywhere for name in (*each.co_names, *each.co_varnames, *each.co_freevars)}
        self._names: dict[str, str] = {}
        # A macro may give its variables names that no text has, so that they cannot clash.
        for name in sorted({name for each in everywhere for name in (*each.co_varnames, *each.co_cellvars)}):
            spelled = "_" + re.sub(r"\W", "_", name, flags=re.ASCII).lstrip("_")
            while spelled in taken:
                spelled += "_"
            if not is_name(name):
                taken.add(self._names.setdefault(name, spelled))

    def generic_visit(self, node: ast.AST) -> ast.AST:
        for field in "id", "arg", "name":
            if (name := getattr(node, field, None)) in self._names:
                setattr(node, field, self._names[name])
        return super().generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        value: Any = node.value
        if type(value) is tuple:
            return ast.Tuple([self.visit_Constant(ast.Constant(each)) for each in value], ast.Load())
        if type(value) is float and math.isnan(value):
            return ast.BinOp(ast.Constant(math.inf), ast.Sub(), ast.Constant(math.inf))
        # Python would write the square of the constant -3 as -3 ** 2.
        if type(value) in (int, float) and repr(value).startswith("-"):
            return ast.UnaryOp(ast.USub(), ast.Constant(-value))
        return node


def _meaning(node: Definition, enclosing_class: str, code: CodeType) -> object:
    """What it compiles to once it has been moved to one line."""
    for each in ast.walk(node):
        vars(each).update(lineno=1, end_lineno=1, col_offset=0, end_col_offset=0)
    return compiled_like(code, alone(node, enclosing_class, (), code, 1), 0)


def _parsed(text: str) -> Any:
    statement = ast.parse(text, OWN_FILE).body[0]
    return statement.value if isinstance(statement, ast.Expr) else statement


def _statements_in(node: ast.AST) -> Iterator[ast.stmt]:
    return (each for each in ast.walk(node) if isinstance(each, ast.stmt))


@functools.lru_cache(maxsize=64)
def write(tree: Tree, code: CodeType) -> tuple[str, Match, dict[int, int]] | None:
    """The function's text, its place in that, and the tree's line for each line on which a statement starts."""
    with quietly():
        root = _thawed(marshal.loads(tree.data))
        statements = root.body if type(root.body) is list else [ast.copy_location(ast.Expr(root.body), root.body)]
        if not (match := find_in_tree(statements, code)):
            return None
        node = _Spellable(code).visit(match.node)
        if isinstance(node, ast.FunctionDef):
            node.decorator_list, node.name = [], node.name if is_name(node.name) else "kernel"
        text = ast.unparse(node)
        parsed = _parsed(text)
        numbers = {new.lineno: old.lineno for new, old in zip(_statements_in(parsed), _statements_in(node))}
        numbers[1] = node.lineno
        if _meaning(node, match.enclosing_class, code) == _meaning(_parsed(text), match.enclosing_class, code):
            return text, match._replace(node=parsed), numbers
    return None
