"""Asks a program's typing functions for the body of one call, in the order in which Numba does."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator, Sequence
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from . import _descriptions, types
from ._errors import Error
from ._extensions import Chooser
from ._function import Function, as_function


class Call(NamedTuple):
    """The types of the arguments. `names` belong to the last of them."""

    kinds: tuple[types.Type, ...]
    names: tuple[str, ...]

    def __str__(self) -> str:
        labels = [""] * (len(self.kinds) - len(self.names)) + [f"{name}=" for name in self.names]
        return f"({', '.join(label + str(kind) for label, kind in zip(labels, self.kinds))})"


class Choice(NamedTuple):
    body: Function
    rests_on_literals: bool  # so it may not hold for other constants of the same types


class Refused(Exception):
    """There is no body for a call. The text says why."""


# ---- Whose types a typing function expects ----


def _own_names(code: CodeType) -> set[str]:
    """With those in its comprehensions, but not those in the bodies that it returns."""
    inner = (
        each for each in code.co_consts if isinstance(each, CodeType) and each.co_name.endswith(("comp>", "expr>"))
    )
    return {*code.co_names, *code.co_freevars}.union(*map(_own_names, inner))


def _makers(value: object, names: set[str], seen: set[object]) -> Iterator[str]:
    """The package of each type, or class of types, that the value leads to by these names."""
    # Each function may read other names of a module.
    key = id(value), frozenset(names if isinstance(value, ModuleType) else ())
    if key in seen:
        return
    seen.add(key)
    inner: Sequence[object] = ()
    bases = (value if isinstance(value, type) else type(value)).__mro__
    if base := next((each for each in bases if each.__name__ == "Type"), None):
        yield base.__module__.partition(".")[0]
    elif isinstance(value, ModuleType):
        inner = [vars(value)[name] for name in names if name in vars(value)]
    elif isinstance(value, (tuple, list, set, frozenset, dict)):
        inner = [*value]
    elif isinstance(value, FunctionType) and not str(value.__module__).startswith(("numba.", "krn.", "numpy")):
        names, function = _own_names(value.__code__), Function(value)
        inner = [function.read(name) for name in names]
        # What it imports for itself.
        inner += [sys.modules[name] for name in names if name in sys.modules and name.startswith(("numba", "krn"))]
    for each in inner:
        yield from _makers(each, names, seen)


def _takes_numbas(chooser: Chooser) -> bool:
    """A type of Numba's is never equal to one of krn's, so a typing function gets those that it names."""
    if not getattr(sys.modules.get("numba.core.types"), "__name__", "").startswith("numba"):
        return False
    makers = {*_makers((chooser.function, chooser.owner), set(), set())}
    if {"krn", "numba"} <= makers:
        raise Refused("it names both Numba's types and krn's, which are never equal. Take them all from numba.types")
    return "krn" not in makers


# ---- Asking ----


def _is_refusal(error: Exception) -> bool:
    return isinstance(error, Error) or any(each.__name__ == "NumbaError" for each in type(error).__mro__)


def _ask(chooser: Chooser, call: Call) -> Function:
    given = [*map(_descriptions.as_numbas, call.kinds)] if _takes_numbas(chooser) else [*call.kinds]
    count, owner = len(given) - len(call.names), chooser.owner
    positional, named = given[:count], dict(zip(call.names, given[count:]))
    if owner is not None and not (isinstance(given[0], owner) if isinstance(owner, type) else given[0] == owner):
        raise Refused(f"it is for {getattr(owner, '__name__', owner)}")
    try:
        inspect.signature(chooser.function).bind(*positional, **named)
    except TypeError as error:
        raise Refused(str(error)) from None
    try:
        result: Any = chooser.function(*positional, **named)
    except Exception as error:
        if not _is_refusal(error):
            raise
        raise Refused(" ".join(str(error).split()) or type(error).__name__) from None
    signature, body = result if isinstance(result, tuple) and len(result) == 2 else (None, result)
    if not (function := as_function(body)):
        raise Refused(f"it returns {body!r}" + ", which is no function" * (body is not None))
    return Function(function.live, types._signatures(signature)) if signature else function


def choose(choosers: Sequence[Chooser], exact: Call, general: Call) -> Choice:
    """`exact` has literal types for the constants, and `general` has none."""
    reasons: dict[str, None] = {}
    has_tried_literals = False
    for chooser in choosers:
        for call in dict.fromkeys((exact, general) if chooser.prefers_literal else (general, exact)):
            has_tried_literals |= call != general
            try:
                body = _ask(chooser, call)
                # Numba does not run such a body, but asks again with literals.
                if call != general or "literally" not in body.live.__code__.co_names:
                    return Choice(body, has_tried_literals)
                raise Refused("it needs a constant, such as a literal, a global or a closure's variable")
            except Refused as reason:
                code = getattr(chooser.function, "__code__", None)
                place = f"{code.co_name} at {code.co_filename}:{code.co_firstlineno}" if code else chooser.function
                reasons[f"{place}: {reason}"] = None
    raise Refused(f"has no @overload for {general} ({'; '.join(reasons)})")
