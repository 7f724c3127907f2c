"""Functions whose body depends on the types of their arguments, as with Numba's @overload.

Only the compiler knows those types. So the text gives such a function a table of the bodies that are known, and a call
that the table lacks fails with a *question*, as ir/infer/overloads.c describes. The body is then chosen here, and the
launch starts again with a new text. The bodies stay with the kernel's Function.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from . import _descriptions, _values, types
from ._choosing import Call, Choice, Refused, choose
from ._errors import CompileError
from ._extensions import Member, choosers_of
from ._function import Follower, Function

if TYPE_CHECKING:
    from ._program import Program

_BUILTIN = "krn._overloaded"

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Answered(Exception):
    """The compiler's questions have answers now, so what failed is to be done again."""


def answering(method: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For whatever compiles an entry, and makes a new one in place of one that is outdated."""

    @functools.wraps(method)
    def repeated(*positional: Parameters.args, **named: Parameters.kwargs) -> Result:
        while True:
            try:
                return method(*positional, **named)
            except Answered:
                pass

    return repeated


class Overloaded:
    """A subject of _extensions.py, as a value that the text can name."""

    def __init__(self, subject: object, label: str) -> None:
        self.subject, self.label = subject, label
        self.key = subject if isinstance(subject, Hashable) else id(subject)

    def choose(self, exact: Call, general: Call) -> Choice:
        return choose(choosers_of(self.subject), exact, general)


class Overloads:
    """Those of one program."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.layouts = ""  # of the kernel's last arguments
        self.root: Function | None = None
        self.is_outdated = False
        self._numbered: list[tuple[Overloaded, frozenset[str]]] = []  # each with the calls that its table has
        self._by_name: dict[str, Overloaded] = {}
        self._body_names: dict[object, str] = {}

    def __bool__(self) -> bool:
        return bool(self._numbered)

    @property
    def bodies(self) -> list[Function]:
        """Those in the text."""
        return [self._bodies_of(overloaded)[call] for overloaded, calls in self._numbered for call in calls]

    def set_layouts(self, kinds: Iterable[types.Type]) -> None:
        self.layouts = "".join(kind.layout if isinstance(kind, types.Array) else "A" for kind in kinds)

    # ---- The text ----

    def _bodies_of(self, overloaded: Overloaded) -> dict[str, Function]:
        return self.root.bodies.setdefault(overloaded.key, {}) if self.root else {}

    def _body_name(self, body: Function) -> str:
        key = body.live, body.signatures
        if key not in self._body_names:
            self._body_names[key] = self._program.reserve(body.name)
            self._program.add_function(self._body_names[key], body)
        return self._program.mention(self._body_names[key])

    def expression(self, overloaded: Overloaded) -> str:
        program, number, bodies = self._program, len(self._numbered), self._bodies_of(overloaded).copy()
        self._numbered.append((overloaded, frozenset(bodies)))
        table = program.tuple_of(f"{call!r}, {self._body_name(body)}" for call, body in bodies.items())
        builtin, partial = program.library(_BUILTIN), program.library("functools.partial")
        return f"{partial}({builtin}, {number}, {self.layouts!r}, {table})"

    def _offer(self, role: str, name: str, subject: object) -> None:
        """The compiler looks for a global of this name where it has no such builtin itself."""
        if choosers_of(subject):
            wanted = f"_overloaded_{role}_{name.replace('.', '_')}"
            self._program.name(wanted, self._by_name.setdefault(wanted, Overloaded(subject, name)))

    def offer_member(self, name: str) -> None:
        for role in "method", "attribute":
            self._offer(role, name, Member(role, name))

    def offer_from_library(self, value: object, followers: Sequence[Follower]) -> None:
        """For a function such as np.interp."""
        if not (library := _values.as_library(value)):
            return
        path = library.path
        for follower in followers:
            if isinstance(value, ModuleType) and isinstance(follower, ast.Attribute):
                value, path = vars(value).get(follower.attr), f"{path}.{follower.attr}"
        self._offer("function", path, value)

    # ---- Questions ----

    def _call(self, description: str) -> Call:
        arguments = ast.literal_eval(description)
        kinds = tuple(_descriptions.read(each, self._program.values) for _, each in arguments)
        return Call(kinds, tuple(name for name, _ in arguments if name))

    def _answer(self, question: str) -> str | None:
        """None if it has found a body, and else what to say in the question's place."""
        _, number, exact, general = question.split()
        overloaded, had = self._numbered[int(number)]
        bodies = self._bodies_of(overloaded)
        if had & {exact, general}:
            return f"the body of '{overloaded.label}' cannot be called here"
        if not bodies.keys() & {exact, general}:
            try:
                body, rests_on_literals = overloaded.choose(self._call(exact), self._call(general))
            except Refused as reason:
                return f"'{overloaded.label}' {reason}"
            body.locate()
            bodies[exact if rests_on_literals else general] = body
        return None

    def answer(self, error: CompileError) -> None:
        """Raises Answered, or else puts the reason in the place of each question that the error has."""
        questions = dict.fromkeys(each.message for each in error.diagnostics if each.message.startswith(_BUILTIN))
        reasons = {question: self._answer(question) for question in questions}
        # A call that is refused may have other types once the rest is known.
        if None in reasons.values():
            self.is_outdated = True
            raise Answered
        text: Any = str(error)
        for question, reason in reasons.items():
            text = text.replace(question, reason)
        error.args = (text,)
        error.diagnostics = tuple(
            each._replace(message=reasons.get(each.message) or each.message) for each in error.diagnostics
        )
        if "msg" in vars(error):
            vars(error)["msg"] = text
