"""The library's errors as exceptions."""

from __future__ import annotations

import builtins
import re
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from . import _native


class Diagnostic(NamedTuple):
    """One error or note. Lines and columns count from 1, and are 0 where there is no place."""

    severity: str
    file: str
    line: int
    column: int
    message: str
    hint: str


class Error(Exception):
    """The base of krn's exceptions. Its text is the diagnostics, ready to print."""

    diagnostics: tuple[Diagnostic, ...] = ()


class CompileError(Error):
    """A kernel's text is at fault, or does not suit the types that it is given."""


class ArgumentError(Error, TypeError, ValueError):
    """An argument, a shape or a launch's size is at fault."""


class UnsupportedError(Error, NotImplementedError):
    """The device lacks a feature, or the launch is beyond its limits."""


class DeviceError(Error, RuntimeError):
    """A driver or a device is missing, or has failed."""


class KernelError(Error):
    """A running kernel failed. The exception is also of the class that Python would have raised."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _also, (type(self).__bases__[-1], str(self)), vars(self)


class _FileError(Error, OSError):
    pass


class _MemoryError(Error, MemoryError):
    pass


# By krn_status.
_CLASSES = {
    1: CompileError,
    2: CompileError,
    3: ArgumentError,
    4: UnsupportedError,
    5: DeviceError,
    6: KernelError,
    7: _FileError,
    8: _MemoryError,
}

# The library's hints speak to users of the command and of C.
_REWORDED = {
    r"\n  hint: .*-D \S+=VALUE.*": "",
    r"a name bound with -D": "a closure's variable",
    r"--checked": "debug=True",
    r"--float32": "float32=True",
    r"xoroshiro:COUNT:SEED or krn_array_new_random_states": "create_xoroshiro128p_states",
}

# The users' own classes that kernels raise, by the name that a diagnostic gives.
raised_classes: WeakValueDictionary[str, type[BaseException]] = WeakValueDictionary()


def _kernel_error(message: str, text: str) -> Error:
    name = re.split(r"\W", message, maxsplit=1)[0]
    raised = raised_classes.get(name) or getattr(builtins, name, None)
    if not isinstance(raised, type):
        raised = ZeroDivisionError if "by zero" in message else IndexError if "out of" in message else Exception
    return _also(raised, text)


def _also(raised: type, text: str) -> Error:
    """A KernelError that is of this class too, where Python allows it."""
    if issubclass(KernelError, raised):
        return KernelError(text)
    try:
        # The class's own methods expect what its constructor would have been given.
        members = {"__init__": Exception.__init__, "__str__": Exception.__str__, "__module__": "krn"}
        both = type(raised.__name__, (KernelError, raised), members)
        error: Error = both(text)
    except TypeError:
        return KernelError(text)
    return error


def _decode(text: bytes) -> str:
    decoded = text.decode(errors="replace")
    for theirs, ours in _REWORDED.items():
        decoded = re.sub(theirs, ours, decoded)
    return decoded


def _make(status: int, whole: bytes, parts: tuple[tuple[bytes, bytes, int, int, bytes, bytes], ...]) -> Error:
    diagnostics = tuple(
        Diagnostic(_decode(severity), _decode(file), line, column, _decode(message), _decode(hint))
        for severity, file, line, column, message, hint in parts
    )
    text, kind = _decode(whole).rstrip().removeprefix("error: "), _CLASSES.get(status, Error)
    error = _kernel_error(diagnostics[0].message, text) if kind is KernelError else kind(text)
    error.diagnostics = diagnostics
    return error


_native.set_exception_maker(_make)
for _class in (Error, CompileError, ArgumentError, UnsupportedError, DeviceError, KernelError):
    _class.__module__ = "krn"
