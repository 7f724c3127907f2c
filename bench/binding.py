"""The part of krn.h that the benchmark and the tests need, through ctypes."""

import ctypes
from collections.abc import Mapping, Sequence
from ctypes import POINTER, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from jobs import Input, Launch

TYPE_NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
TYPES = {name: number for number, name in enumerate(TYPE_NAMES.split(), 1)}
ARG_SCALAR, ARG_ARRAY, GRID_THREADS, GRID_BLOCKS, DEVICE_IS_GPU = 1, 3, 1, 2, 0


class Payload(ctypes.Union):
    _fields_ = (("integer", c_int64), ("parts", c_double * 2), ("array", c_void_p))


class Arg(ctypes.Structure):
    _fields_ = (("kind", c_int32), ("type", c_int32), ("name", c_char_p), ("payload", Payload))


class Grid(ctypes.Structure):
    _fields_ = (("kind", c_int32), ("count", c_int64 * 3), ("block", c_int64 * 3), ("shared_bytes", c_int64))


ERROR, INTEGERS = POINTER(c_void_p), POINTER(c_int64)
OUT = ERROR  # the place for an array, which has the same type
ALL_AXES = -(2**31)

# The result and the parameters of each krn_ function.
SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "error_message": (c_char_p, [c_void_p]),
    "error_free": (None, [c_void_p]),
    "open": (c_void_p, [c_char_p, c_void_p, ERROR]),
    "device_id": (c_char_p, [c_void_p]),
    "device_name": (c_char_p, [c_void_p]),
    "device_property": (c_int64, [c_void_p, c_int]),
    "wait": (c_int, [c_void_p, ERROR]),
    "close": (None, [c_void_p]),
    "array_new": (c_void_p, [c_void_p, c_int, c_int, INTEGERS, ERROR]),
    "record_new": (c_void_p, [c_size_t, ERROR]),
    "record_add": (c_int, [c_void_p, c_char_p, c_size_t, c_int, c_int, INTEGERS, ERROR]),
    "record_free": (None, [c_void_p]),
    "array_new_records": (c_void_p, [c_void_p, c_void_p, c_int, INTEGERS, ERROR]),
    "array_view": (c_void_p, [c_void_p, c_int64, c_int, INTEGERS, INTEGERS, ERROR]),
    "array_wrap": (c_void_p, [c_void_p, c_void_p, c_int64, c_int, c_void_p, c_int, INTEGERS, INTEGERS, ERROR]),
    "array_slice": (c_void_p, [c_void_p, c_int, c_int64, c_int64, c_int64, ERROR]),
    "array_transpose": (c_void_p, [c_void_p, POINTER(c_int), ERROR]),
    "array_reshape": (c_void_p, [c_void_p, c_int, INTEGERS, ERROR]),
    "array_broadcast": (c_void_p, [c_void_p, c_int, INTEGERS, ERROR]),
    "array_from_dlpack": (c_void_p, [c_void_p, c_void_p, ERROR]),
    "array_to_dlpack": (c_void_p, [c_void_p, ERROR]),
    "array_type": (c_int, [c_void_p]),
    "array_rank": (c_int, [c_void_p]),
    "array_shape": (INTEGERS, [c_void_p]),
    "assign": (c_int, [c_void_p, c_void_p, Arg, ERROR]),
    "elementwise": (c_int, [c_void_p, c_void_p, c_char_p, POINTER(Arg), c_size_t, POINTER(c_void_p), ERROR]),
    "reduce": (c_int, [c_void_p, c_void_p, c_char_p, c_void_p, c_int, POINTER(Arg), POINTER(c_void_p), ERROR]),
    "map_reduce": (
        c_int,
        [c_void_p, c_void_p, c_char_p, c_char_p, POINTER(Arg), c_size_t, c_int, POINTER(Arg), OUT, ERROR],
    ),
    "argmin": (c_int, [c_void_p, c_void_p, c_int, OUT, ERROR]),
    "argmax": (c_int, [c_void_p, c_void_p, c_int, OUT, ERROR]),
    "scan": (c_int, [c_void_p, c_void_p, c_char_p, c_void_p, c_int, OUT, ERROR]),
    "scan_exclusive": (c_int, [c_void_p, c_void_p, c_char_p, c_void_p, c_int, Arg, OUT, ERROR]),
    "sort": (c_int, [c_void_p, c_void_p, c_int, OUT, ERROR]),
    "argsort": (c_int, [c_void_p, c_void_p, c_int, OUT, ERROR]),
    "sort_by_key": (c_int, [c_void_p, c_void_p, c_void_p, c_int, OUT, OUT, ERROR]),
    "select": (c_int, [c_void_p, c_void_p, c_void_p, OUT, c_void_p, ERROR]),
    "nonzero": (c_int, [c_void_p, c_void_p, OUT, c_void_p, ERROR]),
    "gather": (c_int, [c_void_p, c_void_p, c_void_p, c_int, OUT, ERROR]),
    "scatter": (c_int, [c_void_p, c_void_p, c_void_p, c_int, Arg, ERROR]),
    "array_write": (c_int, [c_void_p, c_void_p, c_size_t, ERROR]),
    "array_read": (c_int, [c_void_p, c_void_p, c_size_t, ERROR]),
    "array_free": (None, [c_void_p]),
    "options_new": (c_void_p, [ERROR]),
    "options_set": (c_int, [c_void_p, c_char_p, c_char_p, ERROR]),
    "options_free": (None, [c_void_p]),
    "load_text": (c_void_p, [c_char_p, c_char_p, c_size_t, c_void_p, ERROR]),
    "module_free": (None, [c_void_p]),
    "prepare": (c_void_p, [c_void_p, c_void_p, c_char_p, Grid, POINTER(Arg), c_size_t, ERROR]),
    "start": (c_int, [c_void_p, ERROR]),
    "time": (c_int, [c_void_p, c_int, POINTER(c_double), ERROR]),
    "launch_free": (None, [c_void_p]),
    "emit": (c_void_p, [c_void_p, c_void_p, c_char_p, c_char_p, POINTER(Grid), POINTER(Arg), c_size_t, ERROR]),
    "text_free": (None, [c_void_p]),
}


class KrnError(Exception):
    pass


class Handle:
    """An object of the library, which is freed with this one."""

    def __init__(self, address: int, free: Any) -> None:
        self.address = address
        self._as_parameter_ = c_void_p(address)
        self.free = free

    def __del__(self) -> None:
        self.free(self.address)


class Library:
    def __init__(self, build: Path) -> None:
        self.library = ctypes.CDLL(str(build.resolve() / "libkrn.so"))
        self.functions = {name: self.library[f"krn_{name}"] for name in SIGNATURES}
        for name, (result, parameters) in SIGNATURES.items():
            self.functions[name].restype = result
            self.functions[name].argtypes = parameters

    def call(self, name: str, *arguments: Any) -> Any:
        """Calls krn_NAME, and raises its error if it can have one."""
        if SIGNATURES[name][1][-1] is not ERROR:
            return self.functions[name](*arguments)
        error = c_void_p()
        result = self.functions[name](*arguments, ctypes.byref(error))
        if error:
            message = self.call("error_message", error).decode(errors="replace").strip()
            self.call("error_free", error)
            raise KrnError(message)
        return result

    def make(self, name: str, free: str, *arguments: Any) -> Handle:
        return Handle(self.call(name, *arguments), self.functions[free])

    def find_device(self, back_end: str, gpu: bool, name: str = "") -> Handle:
        """The first such device whose name holds `name`. Raises the library's error once there are no more."""
        index = 0
        while True:
            device = self.make("open", "close", f"{back_end}:{index}".encode(), None)
            if self.call("device_property", device, DEVICE_IS_GPU) == gpu and name in self.device_name(device):
                return device
            index += 1

    def device_name(self, device: Handle) -> str:
        return str(self.call("device_name", device).decode(errors="replace"))

    def zeros(self, device: Handle | None, spec: Input) -> Handle:
        shape = integers(spec.shape)
        return self.make("array_new", "array_free", device, TYPES[np.dtype(spec.dtype).name], len(shape), shape)

    def write(self, array: Handle, host: Any) -> None:
        self.call("array_write", array, host.ctypes.data, host.nbytes)

    def read(self, array: Handle, host: Any) -> None:
        self.call("array_read", array, host.ctypes.data, host.nbytes)

    def load(self, path: Path, text: bytes, **settings: str) -> Handle:
        options = self.make("options_new", "options_free")
        for name, value in settings.items():
            self.call("options_set", options, name.encode(), value.encode())
        return self.make("load_text", "module_free", bytes(path), text, len(text), options)

    def seconds(self, launch: Handle, repeats: int) -> float:
        seconds = c_double()
        self.call("time", launch, repeats, ctypes.byref(seconds))
        return seconds.value


def integers(numbers: Sequence[int]) -> "ctypes.Array[c_int64]":
    return (c_int64 * len(numbers))(*numbers)


def make_grid(launch: Launch) -> Grid:
    count, block = ((c_int64 * 3)(*(*sizes, 1, 1)[:3]) for sizes in (launch.grid, launch.block))
    return Grid(GRID_BLOCKS, count, block, 0)


def make_args(values: Mapping[str, Any]) -> "ctypes.Array[Arg]":
    """Passes arrays' handles and NumPy scalars by position. The result borrows the handles."""
    args = (Arg * len(values))()
    for arg, value in zip(args, values.values()):
        if isinstance(value, Handle):
            arg.kind, arg.payload.array = ARG_ARRAY, value.address
            continue
        arg.kind, arg.type = ARG_SCALAR, TYPES[value.dtype.name]
        if value.dtype.kind in "fc":
            arg.payload.parts[:] = float(value.real), float(value.imag)
        else:
            arg.payload.integer = int(value)
    return args
