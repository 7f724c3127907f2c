"""What a device array has of NumPy's array: operators, methods and conversions. Each only passes its work on."""

from __future__ import annotations

import importlib
import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ._elements import NDArray


class _Unloaded:
    """Stands for the operations until a program first uses one, so that importing krn does not load them."""

    def __getattr__(self, name: str) -> Any:
        module = globals()["dispatch"] = importlib.import_module("._dispatch", __package__)
        return getattr(module, name)


if TYPE_CHECKING:
    from . import _dispatch

    dispatch = _dispatch
else:
    dispatch = _Unloaded()

Method = Callable[..., Any]


def _unary(ufunc: np.ufunc) -> Method:
    return lambda self: dispatch.apply_operator(ufunc, (self,))


def _binary(ufunc: np.ufunc) -> tuple[Method, Method, Method]:
    """The operator, its reflection, and its form in place."""
    return (
        lambda self, other: dispatch.apply_operator(ufunc, (self, other)),
        lambda self, other: dispatch.apply_operator(ufunc, (other, self)),
        lambda self, other: dispatch.apply_ufunc(ufunc, "__call__", (self, other), {"out": (self,)}),
    )


def _method(name: str) -> Method:
    """It takes the parameters of NumPy's method."""

    def method(self: Any, *arguments: Any, **options: Any) -> Any:
        return dispatch.apply_method(name, (self, *arguments), options)

    method.__name__, method.__qualname__, method.__doc__ = name, f"DeviceNDArray.{name}", f"As np.ndarray.{name}."
    return method


class NumPyMethods:
    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def size(self) -> int: ...
        def copy_to_host(self) -> NDArray: ...

    # ---- Operators ----

    __add__, __radd__, __iadd__ = _binary(np.add)
    __sub__, __rsub__, __isub__ = _binary(np.subtract)
    __mul__, __rmul__, __imul__ = _binary(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _binary(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary(np.floor_divide)
    __mod__, __rmod__, __imod__ = _binary(np.remainder)
    __pow__, __rpow__, __ipow__ = _binary(np.power)
    __matmul__, __rmatmul__, __imatmul__ = _binary(np.matmul)
    __lshift__, __rlshift__, __ilshift__ = _binary(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _binary(np.right_shift)
    __and__, __rand__, __iand__ = _binary(np.bitwise_and)
    __or__, __ror__, __ior__ = _binary(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _binary(np.bitwise_xor)
    __divmod__, __rdivmod__ = _binary(np.divmod)[:2]
    __lt__, __le__ = _binary(np.less)[0], _binary(np.less_equal)[0]
    __gt__, __ge__ = _binary(np.greater)[0], _binary(np.greater_equal)[0]
    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)

    def __eq__(self, other: object) -> Any:
        return dispatch.compare(np.equal, self, other)

    def __ne__(self, other: object) -> Any:
        return dispatch.compare(np.not_equal, self, other)

    def __hash__(self: Any) -> int:
        """A reduction's result equals its number, so it must find that in a dictionary."""
        if self.shape or self._is_numbas or self.dtype.kind not in "biufc":
            return object.__hash__(self)
        number = self.item()
        return hash(number) if number == number else object.__hash__(self)

    def __contains__(self, value: Any) -> bool:
        return np.asarray(value.get() if isinstance(value, NumPyMethods) else value)[()] in self.get()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        result = dispatch.apply_ufunc(ufunc, method, inputs, options)
        return dispatch.as_function_result(result, options.get("out", ())) if method == "reduce" else result

    def __array_function__(self, function: Method, types: Any, arguments: Any, options: dict[str, Any]) -> Any:
        return dispatch.apply_function(function, arguments, options)

    # ---- Methods that run on the device ----

    astype, copy, fill, flatten = _method("astype"), _method("copy"), _method("fill"), _method("flatten")
    sum, prod, min, max = _method("sum"), _method("prod"), _method("min"), _method("max")
    mean, var, std, any, all = _method("mean"), _method("var"), _method("std"), _method("any"), _method("all")
    argmin, argmax, cumsum, cumprod = _method("argmin"), _method("argmax"), _method("cumsum"), _method("cumprod")
    dot, clip, round, swapaxes = _method("dot"), _method("clip"), _method("round"), _method("swapaxes")
    sort, argsort, nonzero, take = _method("sort"), _method("argsort"), _method("nonzero"), _method("take")
    searchsorted = _method("searchsorted")
    conj, conjugate = _unary(np.conjugate), _unary(np.conjugate)

    @property
    def mT(self: Any) -> Any:
        return self.swapaxes(-2, -1)

    @property
    def real(self: Any) -> Any:
        return dispatch.apply_part(self, False)

    @real.setter
    def real(self: Any, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self: Any) -> Any:
        return dispatch.apply_part(self, True)

    @imag.setter
    def imag(self: Any, value: Any) -> None:
        self.imag[...] = value

    # ---- Methods that run on a copy on the host ----

    argpartition, partition = _method("argpartition"), _method("partition")
    choose, compress, put, repeat = _method("choose"), _method("compress"), _method("put"), _method("repeat")
    diagonal, trace, tobytes, tofile = _method("diagonal"), _method("trace"), _method("tobytes"), _method("tofile")

    @property
    def flat(self) -> Any:
        """It cannot be written, since a store to it would be lost."""
        host = np.asarray(self)
        host.flags.writeable = False
        return host.flat

    # ---- Conversions, which wait ----

    def get(self) -> NDArray:
        """CuPy's name for copy_to_host."""
        return self.copy_to_host()

    def tolist(self) -> Any:
        return self.copy_to_host().tolist()

    def item(self, *index: Any) -> Any:
        return self.copy_to_host().item(*index)

    def _single(self) -> Any:
        if self.size != 1:
            raise TypeError(f"only an array of one element is a number, and this one has {self.size}")
        return self.copy_to_host()

    def __float__(self) -> float:
        return float(self._single().item())

    def __int__(self) -> int:
        return int(self._single().item())

    def __complex__(self) -> complex:
        return complex(self._single().item())

    def __index__(self) -> int:
        return operator.index(self._single())

    def __trunc__(self) -> int:
        return int(self)

    def __floor__(self) -> int:
        number: float = self._single().item()
        return math.floor(number)

    def __ceil__(self) -> int:
        number: float = self._single().item()
        return math.ceil(number)

    def __round__(self, digits: int | None = None) -> Any:
        return round(self._single()[()], digits)

    def __format__(self, specification: str) -> str:
        return format(self._single()[()], specification) if specification else str(self)
