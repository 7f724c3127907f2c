"""What to tell a program that asks for one of Numba's names that krn lacks."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import NoReturn

_ADVICE = {
    "compile compile_all compile_for_current_device compile_ptx compile_ptx_for_current_device compiler codegen "
    "inspect_llvm inspect_lto_ptx inspect_sass inspect_sass_cfg _codelibrary entry_name ptx": (
        'kernel.emit(*arguments, target="ptx") gives PTX, and target="cuda" or "opencl" the source. Their parameters '
        "are krn's, so launch the kernel through krn"
    ),
    "declare_device linkable_code Archive CUSource Cubin Fatbin LinkableCode LTOIR Object PTXSource": (
        "write the function in Python with device=True, or run a whole hand-written kernel with krn.load"
    ),
    "BaseCUDAMemoryManager HostOnlyCUDAMemoryManager GetIpcHandleMixin set_memory_manager memalloc MemoryPointer "
    "MappedMemory PinnedMemory": (
        "krn has a pool of its own. Allocate with cuda.device_array, or wrap another library's memory with "
        "cuda.as_cuda_array or cuda.from_cuda_array_interface"
    ),
    "IpcHandle IpcArrayHandle get_ipc_handle open_ipc_array open_ipc_handle": (
        "pickle the array, which copies it, or share one of CuPy's and wrap it with cuda.as_cuda_array"
    ),
    "host_to_device device_to_host device_to_device device_memset": (
        "use an array's copy_to_device or copy_to_host, or assign to array[:]"
    ),
    "get_active_blocks_per_multiprocessor get_max_potential_block_size": (
        "krn chooses the physical blocks itself, so launch with kernel.forall(count), or with any block that is valid"
    ),
    "simulator simulator_init": "import numba.cuda itself, which NUMBA_ENABLE_CUDASIM=1 puts on the CPU with checks",
    "cudadecl cudaimpl cudamath cgutils datamodel descriptor libdevicefuncs lowering mathimpl models nvvm nvrtc "
    "nvvmutils target typeconv typing": (
        "it belongs to Numba's compiler. Write the work as a device function, or as an @overload"
    ),
    "fp8": "use float16 or bfloat16",
}

_IN_GENERAL = "docs/numba.md says what krn has of numba.cuda, and dir() lists it"


def advice_for(name: str) -> str | None:
    return next((advice for names, advice in _ADVICE.items() if name in names.split()), None)


def explain(path: str) -> str:
    """For a dotted name of Numba's."""
    if not f"{path}.".startswith("numba.cuda."):
        return (
            f"{path} needs Numba, which is not installed. krn stands only for numba.cuda and the types\n"
            "  hint: pip install numba"
        )
    return f"krn stands for numba.cuda, but has no {path}\n  hint: {advice_for(path.rpartition('.')[2]) or _IN_GENERAL}"


def _is_for_an_import() -> bool:
    """Whether the statement that has called a module's __getattr__ is `from module import name`."""
    from opcode import opmap

    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("krn."):
        frame = frame.f_back
    return frame.f_code.co_code[frame.f_lasti] == opmap["IMPORT_FROM"]


def refuse(library: str, name: str) -> NoReturn:
    """For a module's __getattr__. `library` is Numba's name for the module."""
    if name.startswith("__"):
        raise AttributeError(name)
    # An import would put its own words in place of an AttributeError's.
    raise (ImportError if _is_for_an_import() else AttributeError)(explain(f"{library}.{name}"))


def refusing(library: str) -> Callable[[str], NoReturn]:
    """The __getattr__ of a module that has nothing else to find."""
    return lambda name: refuse(library, name)


def refuse_member(owner: object, name: str) -> NoReturn:
    """For an object's __getattr__."""
    advice = advice_for(name)
    hint = f"\n  hint: {advice}" if advice else ""
    raise AttributeError(f"krn's {type(owner).__name__} has no attribute '{name}'{hint}", name=name, obj=owner)


class Lacking:
    """A member that only says what to use, for a class that is too busy to have a __getattr__."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> Lacking:
        if instance is not None:
            refuse_member(instance, self._name)
        return self
