"""The library's errors as exceptions."""

from __future__ import annotations

import builtins
import functools
import itertools
import pkgutil
import re
import sys
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from _krn_redirect import is_installed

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

    def __reduce__(self) -> str | tuple[Any, ...]:
        """A class that _joined made has no name to be found by."""
        bases = vars(type(self)).get("_joins")
        return (_of_classes, (bases, str(self)), vars(self)) if bases else super().__reduce__()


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


class _FileError(Error, OSError):
    pass


class _MemoryError(Error, MemoryError):
    pass


class GivenUp(Error):
    """A wait at exit took too long."""


# ---- What programs that were written for Numba catch. An error of krn's is of these classes too. ----


class CudaDriverError(Exception):
    pass


class CudaAPIError(CudaDriverError):
    """The driver has failed, has run out of memory, or would refuse the launch. `code` is a CUresult."""

    def __init__(self, code: int, msg: str) -> None:
        super().__init__(code, msg)
        self.code, self.msg = code, msg


class CudaSupportError(ImportError):
    """No device can be opened."""


class LinkerError(RuntimeError):
    """A kernel needs more than the device has."""


# Each with CUDA's code for an invalid value, for no memory, or for an unknown cause.
_DRIVER_CLASSES: dict[type[Error], tuple[tuple[type, ...], int]] = {
    UnsupportedError: ((CudaAPIError, LinkerError), 1),
    _MemoryError: ((CudaAPIError,), 2),
    DeviceError: ((CudaAPIError,), 999),
}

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
    10: GivenUp,
}

# The library's hints with these remedies speak to users of the command and of C.
_HINTS = {
    "bind": "",
    "checked": "set KRN_CHECKED=1, or use debug=True, to find an index that is out of bounds",
    "constant": "use a literal, a module's constant or a closure's variable",
    "float32": "use float32 arguments, with float32=True or float32(...) around literals and integers",
    "random-states": "pass the states that create_xoroshiro128p_states makes, and an index",
    "shared": "give its bytes with the launch, as in kernel[grid, block, 0, 1024]",
    "size": "launch it as kernel[grid, block](...) or kernel.over(size)(...)",
}

_raised_names: WeakKeyDictionary[type, str] = WeakKeyDictionary()
_raised_numbers = itertools.count(1)


class _Parts(NamedTuple):
    """A Diagnostic, and the library's other parts of it."""

    severity: str
    file: str
    line: int
    column: int
    message: str
    hint: str
    excerpt: str
    remedy: str
    exception: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}: " if self.line else self.file and f"{self.file}: "
        return f"{place}{self.severity}: {self.message}\n{self.excerpt}" + (self.hint and f"  hint: {self.hint}\n")


def raised_name(raised: type) -> str:
    """What a kernel's text calls this class of exception. No other class has that name."""
    return _raised_names.setdefault(raised, f"_krn_raised_{next(_raised_numbers)}")


def _raised_class(name: str) -> type:
    """Exception, for a class that is gone or that only a .krn file defines."""
    found = next((each for each, known in list(_raised_names.items()) if known == name), None)
    if name.startswith("numpy."):
        try:
            found = pkgutil.resolve_name(name)
        except AttributeError:
            return Exception
    found = found or getattr(builtins, name, None)
    return found if isinstance(found, type) and issubclass(found, BaseException) else Exception


@functools.lru_cache(maxsize=256)
def _joined(bases: tuple[type, ...]) -> type[Error]:
    """One of krn's classes that is of the others too. A kernel's failure takes the name of what the kernel raised."""
    name = bases[-1 if bases[0] is KernelError else 0].__name__.lstrip("_")
    # The other classes' own methods expect what their constructors would have been given.
    members = {"__init__": Exception.__init__, "__str__": Exception.__str__, "__reduce__": Error.__reduce__}
    return type(name, bases, members | {"__module__": "krn", "_joins": bases})


def _of_classes(bases: tuple[type, ...], text: str) -> Error:
    return _joined(bases)(text)


def _also(raised: type, text: str) -> Error:
    """A KernelError that is of this class too, where Python allows it."""
    if issubclass(KernelError, raised):
        return KernelError(text)
    try:
        return _of_classes((KernelError, raised), text)
    except TypeError:
        return KernelError(text)


def as_missing_device(error: DeviceError) -> Error:
    missing = _of_classes((DeviceError, CudaSupportError), str(error))
    missing.diagnostics = error.diagnostics
    return missing


def _as_numbas(kind: type[Error], text: str) -> Error:
    """An error that is also of the classes that Numba raises for the same cause."""
    if kind is CompileError:
        typing_error = getattr(sys.modules.get("numba.core.errors"), "TypingError", kind)
        if typing_error is kind or not is_installed():
            return kind(text)
        error = _of_classes((kind, typing_error), text)
        vars(error).update(msg=text, loc=None)
    elif kind in _DRIVER_CLASSES:
        others, usual_code = _DRIVER_CLASSES[kind]
        error, code = _of_classes((kind, *others), text), re.search(r"\bCUDA\b.*\berror (\d+)\)", text)
        vars(error).update(msg=text, code=int(code[1]) if code else usual_code)
    else:
        error = kind(text)
    return error


def _decoded(given: tuple[bytes | int, ...]) -> _Parts:
    parts = _Parts._make(each.decode(errors="replace") if isinstance(each, bytes) else each for each in given)
    return parts._replace(hint=_HINTS.get(parts.remedy, parts.hint))


def _make(status: int, given: tuple[tuple[bytes | int, ...], ...]) -> Error:
    parts, kind = [_decoded(each) for each in given], _CLASSES.get(status, Error)
    text = "".join(map(str, parts)).rstrip().removeprefix("error: ")
    error = _also(_raised_class(parts[0].exception), text) if kind is KernelError else _as_numbas(kind, text)
    error.diagnostics = tuple(Diagnostic._make(each[: len(Diagnostic._fields)]) for each in parts)
    return error


_native.set_exception_maker(_make)
for _class in (Error, CompileError, ArgumentError, UnsupportedError, DeviceError, KernelError):
    _class.__module__ = "krn"
