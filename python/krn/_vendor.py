"""Asks the vendor's own library for facts that Numba's programs read, and that krn itself has no use for.

krn.h leaves them out, since a C program can ask the driver as this does. The driver is open and started by now.
"""

from __future__ import annotations

import contextlib
import ctypes
import uuid
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import CudaAPIError

if TYPE_CHECKING:
    from ._devices import Device

# CUdevice_attribute, without those of textures, surfaces and other systems.
_CUDA_ATTRIBUTES = """
    SHARED_MEMORY_PER_BLOCK=8 TOTAL_CONSTANT_MEMORY=9 MAX_PITCH=11 MAX_REGISTERS_PER_BLOCK=12 REGISTERS_PER_BLOCK=12
    CLOCK_RATE=13 TEXTURE_ALIGNMENT=14 GPU_OVERLAP=15 KERNEL_EXEC_TIMEOUT=17 INTEGRATED=18 CAN_MAP_HOST_MEMORY=19
    COMPUTE_MODE=20 CONCURRENT_KERNELS=31 ECC_ENABLED=32 PCI_BUS_ID=33 PCI_DEVICE_ID=34 TCC_DRIVER=35
    MEMORY_CLOCK_RATE=36 GLOBAL_MEMORY_BUS_WIDTH=37 L2_CACHE_SIZE=38 MAX_THREADS_PER_MULTIPROCESSOR=39
    ASYNC_ENGINE_COUNT=40 UNIFIED_ADDRESSING=41 PCI_DOMAIN_ID=50 COMPUTE_CAPABILITY_MAJOR=75 COMPUTE_CAPABILITY_MINOR=76
    STREAM_PRIORITIES_SUPPORTED=78 GLOBAL_L1_CACHE_SUPPORTED=79 LOCAL_L1_CACHE_SUPPORTED=80
    MAX_SHARED_MEMORY_PER_MULTIPROCESSOR=81 MAX_REGISTERS_PER_MULTIPROCESSOR=82 MANAGED_MEMORY=83 MULTI_GPU_BOARD=84
    MULTI_GPU_BOARD_GROUP_ID=85 HOST_NATIVE_ATOMIC_SUPPORTED=86 SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO=87
    PAGEABLE_MEMORY_ACCESS=88 CONCURRENT_MANAGED_ACCESS=89 COMPUTE_PREEMPTION_SUPPORTED=90
    CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM=91 COOPERATIVE_LAUNCH=95 COOPERATIVE_MULTI_DEVICE_LAUNCH=96
    HOST_REGISTER_SUPPORTED=99 MAX_BLOCKS_PER_MULTIPROCESSOR=106 MAX_PERSISTING_L2_CACHE_SIZE=108
    RESERVED_SHARED_MEMORY_PER_BLOCK=111 MEMORY_POOLS_SUPPORTED=115 CLUSTER_LAUNCH=120
"""
_CUDA_NUMBERS = {name: int(number) for name, number in (each.split("=") for each in _CUDA_ATTRIBUTES.split())}

# Each with its cl_device_info, and the factor to CUDA's unit.
_OPENCL_NUMBERS = {
    "CLOCK_RATE": (0x100C, 1000),
    "L2_CACHE_SIZE": (0x101E, 1),
    "TOTAL_CONSTANT_MEMORY": (0x1020, 1),
    "ECC_ENABLED": (0x1024, 1),
    "INTEGRATED": (0x1035, 1),
}
_QUEUE_DEVICE = 0x1091

# OpenCL has no count of registers. Programs divide this one, which every CUDA GPU has, to choose a block.
_REGISTERS = 65536


def call_cuda(function: str, *arguments: object) -> None:
    code = getattr(ctypes.CDLL("libcuda.so.1"), function)(*arguments)
    if code:
        raise CudaAPIError(code, f"{function} has failed")


def cuda_number(function: str, *arguments: int) -> int:
    answer = ctypes.c_int()
    call_cuda(function, ctypes.byref(answer), *arguments)
    return answer.value


def call_in_context(device: Device, function: str) -> None:
    """For a call that is about the thread's current context. krn uses each device's primary one."""
    context, ordinal = ctypes.c_void_p(), cuda_number("cuDeviceGet", device.id)
    with contextlib.ExitStack() as undo:
        call_cuda("cuDevicePrimaryCtxRetain", ctypes.byref(context), ordinal)
        undo.callback(call_cuda, "cuDevicePrimaryCtxRelease_v2", ordinal)
        call_cuda("cuCtxPushCurrent_v2", context)
        undo.callback(call_cuda, "cuCtxPopCurrent_v2", ctypes.byref(context))
        call_cuda(function)


def _opencl_number(function: str, handle: int, question: int) -> int:
    """An unsigned answer of any width, on a little-endian host."""
    answer = ctypes.c_uint64()
    ask = getattr(ctypes.CDLL("libOpenCL.so.1"), function)
    code = ask(ctypes.c_void_p(handle), question, ctypes.c_size_t(8), ctypes.byref(answer), None)
    if code:
        raise CudaAPIError(code, f"{function} has failed")
    return answer.value


def _on_cuda(device: Device, name: str) -> int | str | None:
    ordinal = cuda_number("cuDeviceGet", device.id)
    if name == "uuid":
        answer = ctypes.create_string_buffer(16)
        call_cuda("cuDeviceGetUuid_v2", answer, ordinal)
        return f"GPU-{uuid.UUID(bytes=answer.raw)}"
    return cuda_number("cuDeviceGetAttribute", _CUDA_NUMBERS[name], ordinal) if name in _CUDA_NUMBERS else None


def _on_opencl(device: Device, name: str) -> int | None:
    if name in _OPENCL_NUMBERS:
        question, factor = _OPENCL_NUMBERS[name]
        handle = _opencl_number("clGetCommandQueueInfo", _native.queue_describe(device._queue)[2], _QUEUE_DEVICE)
        return factor * _opencl_number("clGetDeviceInfo", handle, question)
    return {
        **dict.fromkeys(("MAX_REGISTERS_PER_BLOCK", "REGISTERS_PER_BLOCK"), _REGISTERS),
        "MAX_REGISTERS_PER_MULTIPROCESSOR": _REGISTERS,
        # OpenCL promises a compute unit one block at a time.
        "MAX_THREADS_PER_MULTIPROCESSOR": device.MAX_THREADS_PER_BLOCK,
        "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": device.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
        "MAX_BLOCKS_PER_MULTIPROCESSOR": 1,
        "SHARED_MEMORY_PER_BLOCK": device.MAX_SHARED_MEMORY_PER_BLOCK,
        "COMPUTE_CAPABILITY_MAJOR": device.compute_capability[0],
        "COMPUTE_CAPABILITY_MINOR": device.compute_capability[1],
        "COOPERATIVE_LAUNCH": 1,
        **dict.fromkeys(("COMPUTE_MODE", "TCC_DRIVER", "UNIFIED_ADDRESSING", "CLUSTER_LAUNCH"), 0),
    }.get(name)


def attribute_of(device: Device, name: str) -> Any:
    if "MULTI_PROCESSOR" in name:  # Older Numbas spelled it so.
        return getattr(device, name.replace("MULTI_PROCESSOR", "MULTIPROCESSOR"))
    value = (_on_cuda if device._back_end == "cuda" else _on_opencl)(device, name)
    if value is not None:
        return value
    if name in _CUDA_NUMBERS or name == "uuid":
        raise AttributeError(
            f"only CUDA knows a device's {name}, and this one is {device.krn_name}\n"
            f"  hint: give a default, as in getattr(device, '{name}', None)"
        )
    raise AttributeError(f"krn knows no attribute {name} of a device")
