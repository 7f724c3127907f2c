"""A live function: its text, and the values that it reads from outside itself."""

from __future__ import annotations

import ast
import builtins
import contextlib
import enum
import functools
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple, TypeAlias, cast

from . import _source, _values
from ._matching import Definition, Match, nested_code
from ._trees import is_name
from .types import Signature, _signatures, from_dtype

MISSING = object()

Follower = ast.Attribute | ast.Subscript

# An attribute's name, or a dictionary's key in a tuple.
Step: TypeAlias = str | tuple[str]

_COMPREHENSIONS = ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp

# The compiler carries out an import of these itself.
_COMPILERS_MODULES = "builtins", "math", "cmath", "operator", "numpy", "numba", "krn", "functools", "copy"


class Imports(NamedTuple):
    """A function's imports of other modules, which are done on the host. Their names are then read as globals are."""

    names: dict[str, tuple[ast.Import | ast.ImportFrom, ast.alias]]
    statements: dict[ast.stmt, str]  # each with what is left of it for the compiler


@functools.lru_cache(maxsize=256)
def live_imports(node: Definition) -> Imports:
    found = Imports({}, {})
    for statement in ast.walk(node):
        if not isinstance(statement, (ast.Import, ast.ImportFrom)):
            continue
        kept = []
        for alias in statement.names:
            module = alias.name if isinstance(statement, ast.Import) else "." * statement.level + str(statement.module)
            if module.partition(".")[0] in _COMPILERS_MODULES:
                kept.append(alias)
            else:
                found.names[alias.asname or alias.name.partition(".")[0]] = statement, alias
        if kept != statement.names:
            found.statements[statement] = ast.unparse(ast.Import(kept)) if kept else ""
    return found


class Function:
    """As in Numba, a function that has signatures sees its globals as they were when it was decorated."""

    def __init__(self, function: FunctionType, signatures: tuple[Signature, ...] = ()) -> None:
        code = function.__code__
        self.live, self.signatures = function, signatures
        self.name = code.co_name if is_name(code.co_name) else "kernel"
        self._captured = code, _source.capture(function)
        self._located: tuple[CodeType, _source.Located] | None = None
        self._frozen: dict[str, object] = {}
        # For a kernel: of each overloaded function that it reaches, the body for each description of arguments.
        self.bodies: dict[object, dict[str, Function]] = {}
        if signatures:
            names = (name for each in nested_code(code) for name in (*each.co_names, *each.co_freevars))
            self._frozen = {name: value for name in names if (value := self.read(name)) is not MISSING}
        for signature in signatures:
            if len(signature.args) != len(self.parameters):
                raise TypeError(f"'{self.name}' has {len(self.parameters)} parameters, which {signature} does not fit")

    @property
    def parameters(self) -> tuple[str, ...]:
        code = self.live.__code__
        return code.co_varnames[: code.co_argcount]

    @property
    def source(self) -> _source.Source | None:
        """A program may give the function other code after it has been decorated."""
        code = self.live.__code__
        if code is not self._captured[0]:
            self._captured = code, _source.capture(self.live)
        return self._captured[1]

    def locate(self) -> _source.Located:
        code = self.live.__code__
        if not self._located or self._located[0] is not code:
            self._located = code, _source.locate(self.live, self.source)
        return self._located[1]

    @property
    def closure(self) -> dict[str, object]:
        return {name: self.read(name) for name in self.live.__code__.co_freevars}

    def import_place(self, name: str, match: Match) -> tuple[dict[str, Any], str] | None:
        """For a name that the function imports, the dictionary and the key that hold its value."""
        if name not in live_imports(match.node).names:
            return None
        statement, alias = live_imports(match.node).names[name]
        try:
            if isinstance(statement, ast.Import):
                __import__(alias.name)
                return sys.modules, alias.name if alias.asname else name
            module = __import__(statement.module or "", self.live.__globals__, None, [alias.name], statement.level)
            return vars(module) if alias.name in vars(module) else {alias.name: getattr(module, alias.name)}, alias.name
        except (ImportError, AttributeError) as error:
            return {name: _values.Unusable(f"from an import that fails ({error})")}, name

    def look_up(self, name: str, match: Match) -> object:
        """The value of a name that the text reads from outside."""
        place = self.import_place(name, match)
        return place[0][place[1]] if place else self.read(match.mangled(name))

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
    """For a plain function, a partial one, or one that krn or Numba has decorated."""
    if isinstance(value, functools.partial):
        return Function(cast(FunctionType, lambda *positional, **named: value(*positional, **named)))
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
    if not function or isinstance(value, functools.partial):
        hint = "\n  hint: call it from a lambda" if callable(value) else ""
        raise TypeError(f"krn compiles functions written with def or lambda, not {value!r}{hint}")
    return Function(function.live, signatures) if signatures or function.signatures else function


def parameters_of(node: Definition) -> list[ast.arg]:
    given = node.args
    return [each for each in (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg) if each]


def body_of(node: Definition) -> list[ast.AST]:
    return [node.body] if isinstance(node, ast.Lambda) else list(node.body)


def _own_nodes(roots: list[ast.AST]) -> Iterator[ast.AST]:
    """In order, without the bodies of inner functions and comprehensions."""
    waiting = roots[::-1]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, (ast.FunctionDef, ast.Lambda)):
            annotations = (*(each.annotation for each in parameters_of(node)), getattr(node, "returns", None))
            header = (*node.args.defaults, *node.args.kw_defaults, *annotations, *getattr(node, "decorator_list", ()))
            waiting += [each for each in header if each]
        elif isinstance(node, _COMPREHENSIONS):
            waiting.append(node.generators[0].iter)
        else:
            waiting += reversed(list(ast.iter_child_nodes(node)))


def local_names_of(node: Definition) -> set[str]:
    names, declared = {each.arg for each in parameters_of(node)}, set()
    for each in _own_nodes(body_of(node)):
        if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load):
            names.add(each.id)
        elif isinstance(each, (ast.FunctionDef, ast.ClassDef)):
            names.add(each.name)
        elif isinstance(each, ast.alias):
            names |= {each.asname or each.name.partition(".")[0]} - live_imports(node).names.keys()
        elif isinstance(each, _COMPREHENSIONS):
            names.update(inner.target.id for inner in ast.walk(each) if isinstance(inner, ast.NamedExpr))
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
            yield from outside_reads(body_of(node), local_names | local_names_of(node))
        elif isinstance(node, _COMPREHENSIONS):
            first, *others = node.generators
            stored = (each for loop in node.generators for each in ast.walk(loop.target) if isinstance(each, ast.Name))
            results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
            yield from outside_reads([*first.ifs, *others, *results], local_names | {each.id for each in stored})


def take_step(owner: object, step: Step) -> object:
    """Colour["red"] is Colour.red."""
    if isinstance(step, str):
        return _values.attribute_of(owner, step, MISSING)
    items = owner.__members__ if isinstance(owner, enum.EnumMeta) else owner if type(owner) is dict else {}
    return items.get(step[0], MISSING)


def follow(value: object, followers: list[Follower], match: Match) -> tuple[object, tuple[Step, ...]]:
    """Takes as many of the attributes and items as the compiler could not take itself."""
    steps: list[Step] = []
    for follower in followers if value is not MISSING else ():
        key = (
            follower.slice.value
            if isinstance(follower, ast.Subscript) and isinstance(follower.slice, ast.Constant)
            else None
        )
        if isinstance(follower, ast.Attribute):
            step: Step = match.mangled(follower.attr)
        elif isinstance(key, str) and key.isidentifier():
            step = (key,)
        else:
            break
        inner = take_step(value, step)
        if inner is MISSING:
            break
        value = inner
        steps.append(step)
    return value, tuple(steps)
