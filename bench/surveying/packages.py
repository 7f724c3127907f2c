"""Loads Numba and builds of krn side by side, and makes a file's kernels under each with further options."""

import contextlib
import importlib
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

import numpy as np

from .sets import run_file


@dataclass
class Declaration:
    """What a file gave to cuda.jit."""

    signature: Any
    is_device: bool
    options: dict[str, Any]


@dataclass
class KernelFile:
    module: ModuleType
    declarations: dict[object, Declaration] = field(default_factory=dict)  # by the Python function


def take_modules(name: str) -> dict[str, ModuleType]:
    return {each: sys.modules.pop(each) for each in list(sys.modules) if each.partition(".")[0] == name}


class Package:
    """Numba, or a build of krn. Only a second build needs `folder`, the one that holds its package."""

    def __init__(self, name: str, scratch: Path, folder: Path | None = None) -> None:
        self.name, self.scratch, self.folder = name, scratch, folder
        self.modules: dict[str, ModuleType] = {}
        self.files: dict[Path, KernelFile] = {}
        setattr(np, "row_stack", np.vstack)  # noqa: B010 - numba-cuda 0.30 looks for this, which NumPy 2.5 removed
        with self.in_use(), mock.patch.object(sys, "path", [str(folder), *sys.path] if folder else sys.path):
            self.cuda: Any = importlib.import_module(f"{name}.cuda")
            self.random: Any = importlib.import_module(f"{name}.cuda.random")

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """krn looks itself up in sys.modules when it compiles, so a second build takes the first one's place there."""
        if not self.folder:
            yield
            return
        first = take_modules(self.name)
        sys.modules.update(self.modules)
        try:
            yield
        finally:
            self.modules = take_modules(self.name)
            sys.modules.update(first)

    def load(self, source: Path) -> KernelFile:
        """Imports the file once. Kernels lose their signatures until `make_kernel`, or Numba would compile them now."""
        if source in self.files:
            return self.files[source]
        path = Path(tempfile.mkdtemp(dir=self.scratch)) / source.name
        path.write_bytes(source.read_bytes().replace(b"from numba", f"from {self.name}".encode()))
        real_jit, declarations = self.cuda.jit, {}

        def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
            is_bare = hasattr(func_or_sig, "__code__")
            signature = None if is_bare else func_or_sig

            def decorate(function: Any) -> Any:
                is_ours = function.__code__.co_filename == str(path)
                if is_ours:
                    declarations[function] = Declaration(signature, device, options)
                return real_jit(None if is_ours and not device else signature, device=device, **options)(function)

            return decorate(func_or_sig) if is_bare else decorate

        with mock.patch.object(self.cuda, "jit", jit):
            self.files[source] = KernelFile(run_file(path), declarations)
        return self.files[source]

    def declaration(self, source: Path, name: str) -> tuple[Any, Declaration]:
        file = self.load(source)
        function = getattr(file.module, name).py_func
        return function, file.declarations[function]

    def make_kernel(self, source: Path, name: str, options: dict[str, Any]) -> Any:
        """A new kernel, with its own signature and options and these as well."""
        function, declared = self.declaration(source, name)
        return self.cuda.jit(declared.signature, **declared.options | options)(function)

    def has_fastmath(self, source: Path, name: str) -> bool:
        """Whether the kernel asks for it, or any device function of its file."""
        helpers = [each for each in self.load(source).declarations.values() if each.is_device]
        return any(each.options.get("fastmath") for each in [self.declaration(source, name)[1], *helpers])
