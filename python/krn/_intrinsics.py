"""Names that mean something only in a kernel."""

from __future__ import annotations

from typing import Any

from ._lacking import refuse

# They only say what a derivative is, so a helper that uses them can be called on the host too.
_GIVING_FIRST = ("krn.stop_gradient", "krn.with_derivative")


class Intrinsic:
    """Stands for one of the compiler's builtins, or a group of them, by its dotted path."""

    def __init__(self, path: str) -> None:
        self._path = path
        self.__name__ = path.rpartition(".")[2]

    def __getattr__(self, name: str) -> Intrinsic:
        if name.startswith("_") or name in ("py_func", "targetoptions"):
            raise AttributeError(name)
        return Intrinsic(f"{self._path}.{name}")

    def __call__(self, *arguments: object, **named: object) -> Any:
        if self._path in _GIVING_FIRST and (arguments or "value" in named):
            return arguments[0] if arguments else named["value"]
        raise NotImplementedError(f"{self._path} can be used only in a kernel")

    def __repr__(self) -> str:
        return f"<intrinsic {self._path}>"


def look_up(module: dict[str, Any], library: str, name: str, is_intrinsic: bool, other: object = None) -> Any:
    """For a module's __getattr__. `library` is the compiler's name for the module."""
    found = Intrinsic(f"{library}.{name}") if is_intrinsic else other
    if found is None and library != "krn":
        refuse(library, name)
    if found is None:
        raise AttributeError(f"module '{module['__name__']}' has no attribute '{name}'")
    return module.setdefault(name, found)
