"""A live function: its text, and the values that it reads from outside itself."""

from __future__ import annotations

import ast
import builtins
import contextlib
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from . import _source
from ._source import Definition
from .types import Signature, _signatures, from_dtype

MISSING = object()

Follower = ast.Attribute | ast.Subscript


class Function:
    """As in Numba, a function that has signatures sees its globals as they were when it was decorated."""

    def __init__(self, function: FunctionType, signatures: tuple[Signature, ...] = ()) -> None:
        code = function.__code__
        self.live, self.signatures = function, signatures
        self.name = code.co_name if code.co_name.isidentifier() else "kernel"
        self.parameters = code.co_varnames[: code.co_argcount]
        self.source = _source.capture(function)
        self._frozen: dict[str, object] = {}
        if signatures:
            names = (name for each in _source._nested(code) for name in (*each.co_names, *each.co_freevars))
            self._frozen = {name: value for name in names if (value := self.read(name)) is not MISSING}
        for signature in signatures:
            if len(signature.args) != len(self.parameters):
                raise TypeError(f"'{self.name}' has {len(self.parameters)} parameters, which {signature} does not fit")

    def locate(self) -> tuple[list[str], Definition]:
        return _source.locate(self.live, self.source)

    def read(self, name: str) -> object:
        if name in self._frozen:
            return self._frozen[name]
        free = self.live.__code__.co_freevars
        if name in free and self.live.__closure__:
            with contextlib.suppress(ValueError):
                return self.live.__closure__[free.index(name)].cell_contents
            return MISSING
        return self.live.__globals__.get(name, getattr(builtins, name, MISSING))


def as_function(value: Any) -> Function | None:
    """For a plain function, or one that krn or Numba has decorated."""
    if isinstance(value, FunctionType):
        return Function(value)
    # The class decides, since functools.update_wrapper gives a wrapper the attributes of what it wraps.
    package = str(type(value).__module__).partition(".")[0]
    own = getattr(value, "__dict__", {}).get("_function") if package == "krn" else None
    if isinstance(own, Function):
        return own
    if package != "numba":
        return None
    plain = getattr(getattr(value, "_dispatcher", value), "py_func", None)
    if not isinstance(plain, FunctionType):
        return None
    if getattr(value, "_frozen", False):  # a ufunc with signatures, each of the form "dd->f"
        loops = ([*map(from_dtype, each.replace("->", ""))] for each in value.types)
        return Function(plain, tuple(Signature(kinds[-1], tuple(kinds[:-1])) for kinds in loops))
    is_declared = not getattr(value, "_can_compile", True)
    return Function(plain, _signatures(list(value.nopython_signatures)) if is_declared else ())


def is_decorated(given: Any) -> bool:
    """Whether a decorator's argument is the function, rather than its signatures."""
    return bool(as_function(given)) or (callable(given) and not isinstance(given, type) and hasattr(given, "__name__"))


def require_function(value: Any, signatures: tuple[Signature, ...] = ()) -> Function:
    function = as_function(value)
    if not function:
        raise TypeError(f"krn compiles functions written with def or lambda, not {value!r}")
    return Function(function.live, signatures) if signatures or function.signatures else function


def parameters_of(node: Definition) -> list[ast.arg]:
    given = node.args
    return [each for each in (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg) if each]


def body_of(node: Definition) -> list[ast.AST]:
    return [node.body] if isinstance(node, ast.Lambda) else list(node.body)


def _own_nodes(roots: list[ast.AST]) -> Iterator[ast.AST]:
    """In order, without the bodies of inner functions."""
    waiting = roots[::-1]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, (ast.FunctionDef, ast.Lambda)):
            annotations = (*(each.annotation for each in parameters_of(node)), getattr(node, "returns", None))
            header = (*node.args.defaults, *node.args.kw_defaults, *annotations, *getattr(node, "decorator_list", ()))
            waiting += [each for each in header if each]
        else:
            waiting += reversed(list(ast.iter_child_nodes(node)))


def _local_names(node: Definition) -> set[str]:
    names, declared = {each.arg for each in parameters_of(node)}, set()
    for each in _own_nodes(body_of(node)):
        if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load):
            names.add(each.id)
        elif isinstance(each, (ast.FunctionDef, ast.ClassDef)):
            names.add(each.name)
        elif isinstance(each, ast.alias):
            names.add(each.asname or each.name.partition(".")[0])
        elif isinstance(each, ast.Global):
            declared.update(each.names)
    return names - declared


def outside_reads(roots: list[ast.AST], local_names: set[str]) -> Iterator[tuple[ast.Name, list[Follower]]]:
    """Each read of a name from outside, with what follows it: `a`, and then `a.b` and `a.b[c]`."""
    followers: dict[ast.AST, list[Follower]] = {}
    for node in _own_nodes(roots):
        if isinstance(node, (ast.Attribute, ast.Subscript)) and isinstance(node.ctx, ast.Load):
            followers[node.value] = [node, *followers.get(node, [])]
        elif isinstance(node, ast.Name) and node.id not in local_names:
            yield node, followers.get(node, [])
        elif isinstance(node, (ast.FunctionDef, ast.Lambda)):
            yield from outside_reads(body_of(node), local_names | _local_names(node))
