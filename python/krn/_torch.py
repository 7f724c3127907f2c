"""A kernel as a function that PyTorch can differentiate. Each call is a tape of one launch, kept in PyTorch's graph."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._arrays import DeviceNDArray
from ._devices import Device, get_current_device, open_device
from ._elements import NDArray, is_bfloat16
from ._errors import ArgumentError, UnsupportedError
from ._kernel import Kernel
from ._streams import Stream, order_queues
from ._structs import fields_of
from ._tape import Tape

if TYPE_CHECKING:
    from ._native import Handle


@functools.cache
def _torch() -> Any:
    import torch

    return torch


def _stream_of(device: Device) -> Stream:
    """PyTorch's current one."""
    return _adopted(device, _torch().cuda.current_stream(device.id).cuda_stream)


@functools.cache
def _adopted(device: Device, pointer: int) -> Stream:
    """Adopting a stream costs several launches, and PyTorch never destroys one of its own."""
    return Stream(device, pointer)


# ---- Tensors ----


@dataclasses.dataclass(eq=False)
class _Operand:
    """A tensor of a call. `memory` has its elements and its version, but no link to the graph, which holds the tape."""

    name: str
    memory: Any
    is_read: bool = False
    is_written: bool = False
    version: int | None = None  # after the launch, if the gradient reads the tensor itself

    @property
    def is_output(self) -> bool:
        return self.is_written and (self.memory.is_floating_point() or self.memory.is_complex())


def _holds_tensor(value: Any) -> bool:
    parts = value if isinstance(value, tuple) else [getattr(value, name, None) for name in fields_of(type(value))]
    return any(isinstance(part, _torch().Tensor) or _holds_tensor(part) for part in parts)


def _places_of(tensor: Any) -> NDArray:
    """An array for NumPy to compare with others. Its elements must not be read."""
    size = tensor.element_size()
    layout = {"shape": tuple(tensor.shape), "strides": tuple(size * step for step in tensor.stride())}
    interface = {"version": 3, "typestr": f"|V{size}", "data": (tensor.data_ptr(), True), **layout}
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def _share_elements(one: Any, other: Any) -> bool:
    first, second = one.untyped_storage(), other.untyped_storage()
    if one.device != other.device or not one.numel() or not other.numel():
        return False
    is_near = -first.nbytes() < first.data_ptr() - second.data_ptr() < second.nbytes()
    return is_near and np.shares_memory(_places_of(one), _places_of(other))


def _may_repeat(tensor: Any) -> bool:
    reach = 0
    for step, extent in sorted(zip(tensor.stride(), tensor.shape)):
        if extent > 1 and step <= reach:
            return bool(tensor.numel())
        reach += step * (extent - 1)
    return False


def _resolved(tensor: Any) -> Any:
    """PyTorch may note a conjugate or a negation beside the memory, where a kernel would miss it."""
    return tensor.resolve_conj().resolve_neg()


def _as_tensor(device: Device, gradient: Handle, model: Any) -> Any:
    # NumPy has no bfloat16 of its own, so that goes as its bits.
    torch, bits = _torch(), np.dtype(np.int16) if is_bfloat16(model.dtype) else None
    array = DeviceNDArray._over(device, gradient, bits, 0)
    array = array if bits is None else array.view(bits)
    return (torch.from_dlpack(array) if model.is_cuda else torch.from_numpy(array.copy_to_host())).view(model.dtype)


# ---- One call ----


class _Call:
    """A launch with its arguments, and afterwards what its gradient needs."""

    def __init__(self, launcher: _native.Launcher, positional: tuple[Any, ...], named: dict[str, Any]) -> None:
        self.launcher, self.name = launcher, launcher._kernel.__name__
        self.names, self.values = tuple(named), [*positional, *named.values()]
        self.tensors: dict[_Operand, Any] = {}
        self.tape: Tape | None = None
        self._find_tensors(len(positional))
        self._choose_place()
        with self.device:
            uses = launcher._kernel._uses(self.launcher, *self._arguments())
        for value, (is_read, is_written) in zip(self.values, uses):
            if isinstance(value, _Operand):
                value.is_read |= is_read
                value.is_written |= is_written
        self.is_taped = _torch().is_grad_enabled() and any(each.requires_grad for each in self.tensors.values())
        self._check_written()
        if self.is_taped:
            self._set_apart()
        # Where a function changes a view, PyTorch takes that to be its first tensor. The sort is stable.
        self.operands = sorted(self.tensors, key=lambda operand: not operand.is_output)
        self.outputs = [operand for operand in self.operands if operand.is_output]

    def _find_tensors(self, count: int) -> None:
        """Puts an operand in the place of each. A tensor that is passed twice has one."""
        parameters, known = self.launcher._kernel._parameters, dict[int, _Operand]()
        labels = [*parameters[:count], *map(str, range(len(parameters) + 1, count + 1)), *self.names]
        for place, (label, value) in enumerate(zip(labels, self.values)):
            name = f"argument '{label}' of '{self.name}'"
            if isinstance(value, _torch().Tensor):
                if value.layout != _torch().strided or value.device.type not in ("cpu", "cuda"):
                    raise ArgumentError(f"{name} must be a dense tensor on the CPU or a CUDA device")
                if id(value) not in known:
                    known[id(value)] = _Operand(name, _resolved(value.detach()))
                    self.tensors[known[id(value)]] = value
                self.values[place] = known[id(value)]
            elif _holds_tensor(value):
                raise ArgumentError(f"{name} holds a tensor, which PyTorch cannot follow there: pass it by itself")

    def _choose_place(self) -> None:
        indices = {tensor.device.index for tensor in self.tensors.values() if tensor.is_cuda}
        if len(indices) > 1:
            raise ArgumentError(f"the tensors of '{self.name}' are on several CUDA devices")
        if self.launcher._stream:
            raise ArgumentError(f"'{self.name}' runs on PyTorch's current stream, so its launch must name none")
        self.is_cuda = bool(indices)
        self.device = open_device(f"cuda:{indices.pop()}") if indices else get_current_device()
        if self.is_cuda:
            self.launcher = self.launcher._on(_stream_of(self.device))

    def _arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        values = [value.memory if isinstance(value, _Operand) else value for value in self.values]
        count = len(values) - len(self.names)
        return tuple(values[:count]), dict(zip(self.names, values[count:]))

    def _check_written(self) -> None:
        """PyTorch would object only after the kernel had run."""
        outputs = [tensor for operand, tensor in self.tensors.items() if operand.is_output]
        if self.is_taped and not outputs:
            raise ArgumentError(f"'{self.name}' writes no tensor of floats, so no gradient can pass through it")
        for operand, tensor in self.tensors.items():
            if not operand.is_written:
                continue
            whole = tensor if tensor._base is None else tensor._base
            if tensor.is_conj() or tensor.is_neg():
                problem = "is a lazy conjugate or negation"
            elif self.is_taped and tensor.requires_grad and whole.is_leaf:
                problem = "is a leaf that requires grad, or a view of one"
            elif self.is_taped and operand.is_output and whole is not tensor and len(outputs) > 1:
                problem = "is a view, which PyTorch allows only for a function's one output"
            else:
                continue
            raise ArgumentError(f"{operand.name} is written, and {problem}\n  hint: pass a clone() of it")

    def _set_apart(self) -> None:
        """A tape gives the gradient of memory, and PyTorch wants each tensor's own. A copy tells them apart."""
        for (one, first), (other, second) in itertools.combinations(self.tensors.items(), 2):
            is_followed = first.requires_grad or second.requires_grad or one.is_output or other.is_output
            if not is_followed or not _share_elements(one.memory, other.memory):
                continue
            if one.is_written or other.is_written:
                raise ArgumentError(
                    f"{one.name} and {other.name} share elements, which the kernel writes\n"
                    "  hint: pass the very same tensor for both, or a clone() for one"
                )
            self._copy(other)
        for operand, tensor in self.tensors.items():
            if tensor.requires_grad and operand.is_read and _may_repeat(operand.memory):
                self._copy(operand)

    def _copy(self, operand: _Operand) -> None:
        self.tensors[operand] = _resolved(self.tensors[operand].clone())
        operand.memory = self.tensors[operand].detach()

    def run(self) -> Any:
        torch = _torch()
        # The graph holds this call, so the call must not hold the outputs.
        tensors, self.tensors = self.tensors, {}
        results = _function().apply(self, *(tensors[operand] for operand in self.operands))
        for operand in self.operands:
            if operand.is_written and not operand.is_output and not operand.memory.is_inference():
                torch.autograd.graph.increment_version(operand.memory)
        # The tape has its own copy of what the kernel overwrites. These are checked here, and not by saving them, since
        # a hook for saved tensors turns PyTorch's check off.
        for operand in self.operands:
            if self.is_taped and operand.is_read and not operand.is_written and not operand.memory.is_inference():
                operand.version = operand.memory._version
        return results[0] if len(results) == 1 else results

    def launch(self) -> None:
        positional, named = self._arguments()
        self.tape = Tape() if self.is_taped else None
        with self.device, self.tape or contextlib.nullcontext():
            self.launcher(*positional, **named)

    def gradients(self, seeds: tuple[Any, ...], are_needed: tuple[bool, ...]) -> list[Any]:
        """For each operand. A seed is None for an output that the loss does not use."""
        for operand in self.operands:
            if operand.version is not None and operand.version != operand.memory._version:
                raise RuntimeError(
                    f"{operand.name} is needed for the gradient, and has been modified by an inplace operation\n"
                    "  hint: pass a clone() of it, or change it after backward()"
                )
        seeded = {output: _resolved(seed.detach()) for output, seed in zip(self.outputs, seeds) if seed is not None}
        sources = [
            operand
            for operand, is_needed in zip(self.operands, are_needed)
            if is_needed and seeded and (operand.is_read or operand in seeded)
        ]
        with self.device:
            found = self._derive(seeded, sources) if sources else {}
        return [found.get(operand) for operand in self.operands]

    def _derive(self, seeds: dict[_Operand, Any], sources: list[_Operand]) -> dict[_Operand, Any]:
        assert self.tape
        if self.is_cuda:
            # The tape works on the device's own queue. DLPack then puts PyTorch's stream after that.
            order_queues(_stream_of(self.device)._queue, self.device._queue)
        outputs, inputs = [each.memory for each in seeds], [each.memory for each in sources]
        device, handles = self.tape._compute(outputs, inputs, list(seeds.values()), None, True)
        return {source: _as_tensor(device, handle, source.memory) for source, handle in zip(sources, handles)}


@functools.cache
def _function() -> Any:
    torch = _torch()
    keeps_graph = getattr(torch._C._autograd, "_get_current_graph_task_keep_graph", lambda: True)

    class Launch(torch.autograd.Function):  # type: ignore[misc, name-defined]
        @staticmethod
        def forward(context: Any, call: _Call, *tensors: Any) -> tuple[Any, ...]:
            call.launch()
            context.call, outputs = call, tensors[: len(call.outputs)]
            context.set_materialize_grads(False)
            context.mark_dirty(*outputs)
            return outputs

        @staticmethod
        def backward(context: Any, *seeds: Any) -> tuple[Any, ...]:
            call = context.call
            if call is None:
                raise RuntimeError("backward() has freed this kernel's tape: give the first one retain_graph=True")
            if torch.is_grad_enabled():
                raise UnsupportedError(
                    f"PyTorch cannot differentiate the gradient of '{call.name}', as create_graph=True asks\n"
                    "  hint: krn.Tape has hessian_product"
                )
            gradients = call.gradients(seeds, context.needs_input_grad[1:])
            context.call = call if keeps_graph() else None
            return None, *gradients

    return Launch


def torch_function(launch: Kernel | _native.Launcher | Callable[..., _native.Launcher]) -> Callable[..., Any]:
    """A function of the kernel's own arguments that launches it on PyTorch's tensors, and that PyTorch differentiates.

    `launch` is kernel[grid, block], a kernel with a size rule, or a function that gives a launch for the arguments.
    The result is the tensor of floats that the kernel writes, or a tuple of them in the arguments' order."""
    if not callable(launch):
        raise ArgumentError(f"torch_function takes a kernel, a launch or a function that gives one, not {launch!r}")
    _function()

    def function(*positional: Any, **named: Any) -> Any:
        is_given = isinstance(launch, (Kernel, _native.Launcher))
        chosen: object = launch if is_given else launch(*positional, **named)
        launcher = chosen.over(None) if isinstance(chosen, Kernel) else chosen
        if not isinstance(launcher, _native.Launcher):
            raise ArgumentError(f"the function must return a launch, such as kernel[grid, block], not {chosen!r}")
        return _Call(launcher, positional, named).run()

    return function
