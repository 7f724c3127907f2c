"""Makes `numba.cuda` import krn's, in this process and in those that it starts.

This is no part of the package `krn`, because every child process and every run of pytest imports it, and most of those
should not pay for krn and NumPy. pytest reads this word: PYTEST_DONT_REWRITE.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # Importing typing would double the cost of this module.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType

_HOME = os.path.dirname(os.path.abspath(__file__))

# Any other `numba.cuda.NAME` is `krn.cuda.NAME`. A colon leads to an attribute of the module.
_CUDA_MODULES = {
    **{f"numba.cuda.{name}": "krn.cuda" for name in ("api", "args", "decorators", "intrinsics", "stubs")},
    "numba.cuda.cg": "krn.cuda:cg",
    "numba.cuda.fp16": "krn.cuda:fp16",
    "numba.cuda.types": "krn.types",
}

# What takes the place of Numba itself, where that is not installed.
_NUMBA_MODULES = {
    "numba": "krn._numba",
    "numba.core": "krn.cuda.core",
    "numba.core.config": "krn.cuda.core.config",
    "numba.core.errors": "krn.cuda.core.errors",
    "numba.core.extending": "krn.cuda.extending",
    "numba.core.types": "krn.types",
    "numba.extending": "krn.cuda.extending",
    "numba.types": "krn.types",
}


class _Alias:
    """Loads a module by giving its name to one of krn's, so that both names lead to the same objects."""

    def __init__(self, target: str) -> None:
        self._module, _, self._attribute = target.partition(":")

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        found = import_module(self._module)
        sys.modules[module.__name__] = getattr(found, self._attribute) if self._attribute else found


class _Finder:
    stands_for_numba = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name == "krn":
            # A child may have another search path than its parent.
            return PathFinder.find_spec(name, [os.path.dirname(_HOME)])
        if name == "numba":
            others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
            found = next(filter(None, (each.find_spec(name, None) for each in others)), None)
            # A plain folder of that name, as among a project's examples, has no origin.
            self.stands_for_numba = not (found and found.origin)
        if f"{name}.".startswith("numba.cuda."):
            return self._spec_in_cuda(name, path)
        if self.stands_for_numba and name.partition(".")[0] == "numba":
            return self._alias(name, _NUMBA_MODULES.get(name))
        return None

    def _spec_in_cuda(self, name: str, path: Sequence[str] | None) -> ModuleSpec:
        own = f"krn{name.removeprefix('numba')}"
        exists = name == "numba.cuda" or PathFinder.find_spec(own, path)
        return self._alias(name, own if exists else _CUDA_MODULES.get(name))

    def _alias(self, name: str, target: str | None) -> ModuleSpec:
        if not target:
            raise ModuleNotFoundError(import_module("krn._lacking").explain(name), name=name)
        return ModuleSpec(name, _Alias(target), is_package=True)  # type: ignore[arg-type]


_finder = _Finder()


def is_installed() -> bool:
    return _finder in sys.meta_path


def redirect_imports() -> None:
    """For this process alone."""
    present = sys.modules.get("numba.cuda")
    if present and present.__name__ != "krn.cuda":
        raise RuntimeError(
            "Numba's own numba.cuda has been imported already, and what uses it would go on doing so\n"
            "  hint: call krn.install() before that import, or start the program with `python -m krn`"
        )
    # numba-cuda has a finder for the same names, which must come later.
    sys.meta_path[:] = [_finder, *(each for each in sys.meta_path if each is not _finder)]


def redirect_children() -> None:
    """A new Python runs startup/sitecustomize.py, which it finds on PYTHONPATH.

    A program may give its child another PYTHONPATH. For that case an installed krn has a .pth file too, which reads
    KRN_REDIRECTED."""
    startup, paths = os.path.join(_HOME, "startup"), os.environ.get("PYTHONPATH")
    others = [each for each in paths.split(os.pathsep) if each != startup] if paths else []
    os.environ["PYTHONPATH"] = os.pathsep.join([startup, *others])
    os.environ["KRN_REDIRECTED"] = "1"


def install() -> None:
    """Makes `numba.cuda` and `target="cuda"` mean krn from now on, here and in child processes."""
    redirect_imports()
    redirect_children()
