"""What a program has registered through Numba's extension API, with Numba itself or with krn.cuda.extending.

A *subject* is what is overloaded: a function, or a Member. A *chooser* is the program's typing function for one, which
is given the types of a call's arguments, and returns the body for them or None.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple


class Member(NamedTuple):
    role: str  # "method" or "attribute"
    name: str


class Chooser(NamedTuple):
    function: Callable[..., Any]
    target: str
    prefers_literal: bool
    owner: Any = None  # of a member: a type, or a class of types


class LowLevel:
    """What @intrinsic makes of a function that writes LLVM's instructions."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__name__, self.__doc__ = function.__name__, function.__doc__

    def __call__(self, *arguments: object, **named: object) -> None:
        raise NotImplementedError(f"'{self.__name__}' is an @intrinsic, which only Numba's compiler can call")


# Where Numba keeps them: each module, and the name of its registry.
_REGISTRIES = {
    "numba.core.typing.templates": "builtin_registry",
    "numba.cuda.typing.templates": "builtin_registry",
    "numba.cuda.cudadecl": "registry",
}

# The targets that cover a kernel, of which Numba asks the most specific first.
_TARGETS = "cuda", "gpu", "generic"

# By the id of a function, which need not have a hash, or by a Member.
_choosers: dict[object, list[Chooser]] = {}
_not_as_written: dict[int, object] = {}  # It also keeps each id in use.
_counts_read: dict[tuple[int, str], int] = {}
_lock = threading.RLock()


def _key(subject: object) -> object:
    return subject if isinstance(subject, Member) else id(subject)


def register(subject: object, chooser: Chooser) -> None:
    with _lock:
        _read_numbas()
        _add(subject, chooser)


def _is_jitable(chooser: object) -> bool:
    """Numba's register_jitable makes an overload that gives the function itself."""
    return getattr(chooser, "__name__", "") == "ov_wrap"


def _add(subject: object, chooser: Chooser) -> None:
    if all(each[:2] != chooser[:2] for each in _choosers.setdefault(_key(subject), [])):
        _choosers[_key(subject)].append(chooser)
    if not _is_jitable(chooser.function):
        _not_as_written.update({id(subject): subject, id(chooser.function): chooser.function})


def _read_template(subject: object, template: type, owner: object = None) -> None:
    function = getattr(template, "_overload_func", None)
    module = str(getattr(function, "__module__", "numba"))
    # Numba's own bodies rest on its run-time library, and krn has its own for what it supports.
    if not _is_jitable(function) and module.partition(".")[0] == "numba" and ".tests." not in module:
        _not_as_written[id(subject)] = subject
    elif function:
        target = getattr(template, "metadata", {}).get("target", "generic")
        _add(subject, Chooser(function, target, bool(getattr(template, "prefer_literal", False)), owner))


def _new_in(registry: object, part: str) -> list[Any]:
    """Numba only ever appends to these lists, which are long."""
    start = _counts_read.get((id(registry), part), 0)
    new: list[Any] = getattr(registry, part, [])[start:]
    _counts_read[id(registry), part] = start + len(new)
    return new


def _read_numbas() -> None:
    for module, name in _REGISTRIES.items():
        registry = getattr(sys.modules.get(module), name, None)
        for function, kind in _new_in(registry, "globals"):
            for template in getattr(kind, "templates", ()):
                _read_template(function, template)
        for template in _new_in(registry, "attributes"):
            if hasattr(template, "_attr"):
                role = "method" if getattr(template, "is_method", False) else "attribute"
                _read_template(Member(role, template._attr), template, template.key)


def choosers_of(subject: object) -> list[Chooser]:
    """In the order in which they are to be asked. There are none for a function that is compiled as it is written."""
    with _lock:
        _read_numbas()
        is_overloaded = isinstance(subject, Member) or id(subject) in _not_as_written
        found = _choosers.get(_key(subject), []) if is_overloaded else []
        return [each for target in _TARGETS for each in found if each.target == target]


def is_intrinsic(value: object) -> bool:
    kind = type(value)
    return kind is LowLevel or (str(kind.__module__).startswith("numba.") and kind.__name__ == "_Intrinsic")


def is_extension(value: object) -> bool:
    """Whether Numba would not compile its text: it has some other typing, or it is a chooser."""
    with _lock:
        _read_numbas()
        return id(value) in _not_as_written
