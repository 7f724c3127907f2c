"""Makes `numba` krn in any Python that has this folder on its path, so
that numba-cuda's own tests run from where they are installed.

What krn has takes the place of Numba's. Any other name is a stand-in that accepts everything, so that a file can be
imported. A test that touches one is recorded as such. So none of Numba's own code runs, and nothing allocates managed
memory: krn's managed_array is pinned host memory.
"""

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path
from types import FunctionType, ModuleType, SimpleNamespace

import numpy as np

import krn
from krn import cuda

HOME = Path(os.environ["NUMBA_CUDA_HOME"])
touched = set()


class StandIn(type):
    """A class, so that a test's own may derive from it."""

    def __getattr__(cls, name):
        if name.startswith("_") or name in ("py_func", "pytestmark"):
            raise AttributeError(name)
        return stand_in(f"{cls.__name__}.{name}")

    def __call__(cls, *arguments, **named):
        return stand_in(cls.__name__)

    def __getitem__(cls, key):
        return stand_in(cls.__name__)

    def __instancecheck__(cls, value):
        return cls.__name__ == "Type" and isinstance(value, krn.types.Type)

    def __fspath__(cls):
        return cls.__name__

    def __iter__(cls):
        touched.add(cls.__name__)
        return iter(())


def stand_in(name):
    touched.add(name)
    return StandIn(name, (), {})


class Config(SimpleNamespace):
    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return 0


def for_the_host(function=None, **options):
    """A plain function serves both the host and kernels."""
    return function if isinstance(function, FunctionType) else for_the_host


def as_dtype(kind):
    return np.dtype(kind.dtype)


config = Config(CUDA_MEMORY_MANAGER="default")
warning_names = "NumbaWarning NumbaPerformanceWarning NumbaDebugInfoWarning NumbaInvalidConfigWarning"
errors = SimpleNamespace(
    **{name: type(name, (Warning,), {}) for name in warning_names.split()},
    **dict.fromkeys(("TypingError", "NumbaTypeError", "LoweringError"), krn.CompileError),
)
numpy_support = SimpleNamespace(from_dtype=krn.from_dtype, as_dtype=as_dtype, numpy_version=(2, 0))
# Some tests check that their kernels left no allocation behind, and krn's cannot allocate.
allocator = SimpleNamespace(
    memsys_enable_stats=tuple,
    memsys_disable_stats=tuple,
    get_allocation_stats=lambda: SimpleNamespace(alloc=0, free=0, mi_alloc=0, mi_free=0),
)
numbers = {each.name: each for each in vars(krn.types).values() if isinstance(each, krn.types.Number)}


def domain(kinds, narrowest=1):
    return frozenset(each for each in numbers.values() if each.dtype.kind in kinds and each.dtype.itemsize >= narrowest)


domains = SimpleNamespace(
    signed_domain=domain("i"),
    unsigned_domain=domain("u"),
    integer_domain=domain("iu"),
    real_domain=domain("f", 4),
    complex_domain=domain("c"),
    number_domain=domain("iu") | domain("fc", 4),
)

# What each of Numba's modules takes its names from.
SOURCES = {
    "numba": [SimpleNamespace(njit=for_the_host, jit=for_the_host), krn],
    "numba.cuda": [SimpleNamespace(HAS_NUMBA=True, is_bfloat16_supported=lambda: True), cuda],
    "numba.cuda.random": [cuda.random],
    "numba.cuda.libdevice": [cuda.libdevice],
    "numba.cuda.bf16": [cuda.bf16],
    "numba.cuda.args": [cuda],
    "numba.cuda.misc.special": [cuda],
    "numba.cuda.typing.typeof": [krn],
    "numba.core.typing.typeof": [krn],
    "numba.core.extending": [SimpleNamespace(register_jitable=for_the_host)],
    "numba.cuda.cudadrv.devicearray": [cuda.devicearray],
    "numba.cuda.devicearray": [cuda.devicearray],
    "numba.cuda.cudadrv.devices": [SimpleNamespace(get_context=cuda.current_context, gpus=cuda.gpus)],
    "numba.cuda.cudadrv.driver": [SimpleNamespace(Stream=cuda.Stream)],
    "numba.cuda.memory_management.nrt": [SimpleNamespace(rtsys=allocator)],
    "numba.cuda.np.numpy_support": [numpy_support],
    "numba.cuda.utils": [SimpleNamespace(PYVERSION=sys.version_info[:2])],
}
for parent in ("numba", "numba.core", "numba.cuda", "numba.cuda.core"):
    SOURCES |= {
        f"{parent}.types": [SimpleNamespace(Type=stand_in("Type")), krn.types, domains],
        f"{parent}.errors": [errors],
    }


class Redirected(ModuleType):
    def __getattr__(self, name):
        if name.startswith("__") or self.__name__ in ("numba.cuda.tests.cudapy", "numba.cuda.tests.cudadrv"):
            raise AttributeError(name)
        path = f"{self.__name__}.{name}"
        if name == "config":
            return config
        if path in SOURCES or any(each.startswith(f"{path}.") for each in SOURCES):
            return importlib.import_module(path)
        for source in SOURCES.get(self.__name__, [config] if path.endswith(f".config.{name}") else []):
            if hasattr(source, name):
                return getattr(source, name)
        return stand_in(path)


class Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name, path, target=None):
        if name.startswith("numba_cuda."):
            raise ImportError(f"{name} is Numba's own code, which could open its driver")
        if name.partition(".")[0] != "numba":
            return None
        file = HOME.joinpath(*name.split(".")[2:]).with_suffix(".py")
        if name.startswith("numba.cuda.test") and file.exists():
            return importlib.util.spec_from_file_location(name, file)
        return importlib.machinery.ModuleSpec(name, self, is_package=True)

    def create_module(self, spec):
        return Redirected(spec.name)

    def exec_module(self, module):
        pass


sys.meta_path.insert(0, Finder())
