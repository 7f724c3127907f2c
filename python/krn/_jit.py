"""The decorators that make a kernel of a live function."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, overload

from . import _native, types
from ._arguments import typeof
from ._elements import as_integer
from ._entry import Entry, Marking, make_entry
from ._errors import UnsupportedError
from ._function import Function, is_decorated, require_function
from ._host_calls import HostCall
from ._kernel import RESIDENT_BLOCKS, SYNCHRONIZES_GRID, Kernel, Types, is_plain
from ._lacking import Lacking
from ._overloads import answering
from ._pickling import Picklable

# These choose how Numba's own compiler works, and do not change a result.
_IGNORED = "cache forceinline inline launch_bounds lto nopython nrt shared_memory_carveout target"


def settings_of(options: dict[str, Any]) -> dict[str, str]:
    """Takes the module's settings out of a decorator's options. The process's switches decide those left out.

    debug=False only spells Numba's default, and does not hold NUMBA_BOUNDSCHECK off there either."""
    settings = {"optimize": str(int(options.pop("opt", None) in (None, True)))}
    if bool(options.pop("lineinfo", None)) | bool(options.get("debug")):
        settings["lineinfo"] = "1"
    if bool(options.pop("debug", None)) | bool(options.pop("boundscheck", None)):
        settings["checked"] = "1"
    if (float32 := options.pop("float32", None)) is not None:
        settings["float32"] = str(int(bool(float32)))
    if (remap := options.pop("remap", None)) is not None:
        settings["remap"] = str(remap)
    for name in "schedule", "tune":
        value = options.pop(name, None)
        if value is not None:
            settings[name] = ("auto" if value else "0") if isinstance(value, bool) else str(value)
    return settings


def marking_of(path: str, given: dict[str, Any], own: str = "") -> Marking:
    options = {name: value for name, value in given.items() if name not in _IGNORED.split()}
    settings = settings_of(options)
    if options.pop("link", None):
        raise UnsupportedError("krn cannot link a kernel with other code")
    unknown = [name for name in options if name not in ["fastmath", "max_registers", *own.split()]]
    if unknown:
        raise TypeError(f"{path.rpartition('.')[2]} has no option {', '.join(map(repr, unknown))}")
    options["max_registers"] = as_integer(options.get("max_registers") or 0, "max_registers")
    options["fastmath"] = bool(options.get("fastmath"))
    return Marking(path, {name: value for name, value in options.items() if value}, settings)


class LiveKernel(Kernel, Picklable):
    def __init__(self, function: Function, marking: Marking) -> None:
        super().__init__()
        self._function, self._marking, self._parameters = function, marking, function.parameters
        self._waits = "checked" in marking.settings
        self.py_func = function.live
        for name in (*functools.WRAPPER_ASSIGNMENTS, "__defaults__"):
            setattr(self, name, getattr(function.live, name))
        self.__wrapped__ = function.live

    def _make_entry(self, kinds: Types, names: tuple[str, ...]) -> Entry:
        return make_entry(self._function, self._marking, kinds, names)

    def _parts(self) -> tuple[Any, ...]:
        return self._function, self._marking


def _type_if_known(value: object) -> types.Type | None:
    try:
        return typeof(value)
    except TypeError:
        return None


class Overload:
    """A kernel for one list of types."""

    _codelibrary, entry_name, ptx = Lacking(), Lacking(), Lacking()

    def __init__(self, kernel: Kernel, argument_types: Types) -> None:
        self._kernel, self.argument_types = kernel, argument_types

    @property
    def cooperative(self) -> bool:
        """Whether it synchronises the whole grid."""
        return bool(self._kernel._property(types.Signature(None, self.argument_types), SYNCHRONIZES_GRID))

    def max_cooperative_grid_blocks(self, blockdim: Any, dynsmemsize: int = 0) -> int:
        """On CUDA, the most blocks that fit at once. OpenCL runs any number, and gives one that fills the device."""
        launch = self._kernel[1, blockdim, 0, dynsmemsize]
        return int(self._kernel._property(types.Signature(None, self.argument_types), RESIDENT_BLOCKS, launch))


class Dispatcher(LiveKernel):
    """What cuda.jit makes: a kernel, or a function for kernels to call."""

    inspect_llvm, inspect_sass, inspect_sass_cfg, inspect_lto_ptx = Lacking(), Lacking(), Lacking(), Lacking()

    def __init__(self, function: Function, marking: Marking) -> None:
        self._is_device = marking.options.get("device", False)
        options: dict[str, Any] = marking.options | {"device": False}
        self.extensions: list[Any] = list(options.pop("extensions", ()))
        super().__init__(function, marking._replace(options=options))
        self.specializations: dict[Types, Dispatcher] = {}
        self._declared: Entry | None = None
        for signature in () if self._is_device else function.signatures:
            if signature.return_type not in (None, types.void):
                raise TypeError(f"the kernel '{self.__name__}' returns void, not {signature.return_type}")
        if function.signatures and not self._is_device and all(map(is_plain, function.signatures[0].args)):
            self._check()

    @answering
    def _check(self) -> None:
        """As in Numba, a kernel that has a signature is checked, and its globals are read, where it is defined."""
        entry = self._declared = super()._make_entry(self._function.signatures[0].args, ())
        if not entry.is_wrapped:
            with entry.compiling():
                _native.emit(None, entry.module, entry.name, "ir", None, (), ())

    def _make_entry(self, kinds: Types, names: tuple[str, ...]) -> Entry:
        entry, is_usual = self._declared, not names and len(kinds) == len(self._parameters)
        # The bodies of overloaded functions were chosen for the first signature's layouts, in their order.
        if entry and entry.program and entry.program.overloads:
            entry = entry if is_usual and self.specialized and not entry.is_outdated else None
        if entry and all(map(is_plain, kinds)) and (is_usual or not entry.is_wrapped):
            return entry
        return super()._make_entry(kinds, names)

    def _parts(self) -> tuple[Any, ...]:
        options = self._marking.options | {"device": self._is_device, "extensions": self.extensions}
        return self._function, self._marking._replace(options=options)

    def _launch(self, launcher: _native.Launcher, stream: Any, positional: Any, named: Any) -> None:
        if self._is_device:
            raise TypeError(f"'{self.__name__}' is a device function, so call it with no grid and no block")
        afterwards: list[Callable[[], None]] = []
        for extension in reversed(self.extensions):
            positional = tuple(
                extension.prepare_args(_type_if_known(value), value, stream=stream or 0, retr=afterwards)[1]
                for value in positional
            )
        super()._launch(launcher, stream, positional, {} if self.extensions and not named else named)
        for action in afterwards:
            action()

    @functools.cached_property
    def _from_host(self) -> HostCall:
        return HostCall(self._function, self._marking)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        """A device function runs in one thread on the current device, and returns its result."""
        if self._is_device:
            return self._from_host.call(arguments, named)
        raise ValueError(f"'{self.__name__}' needs a grid and a block: write {self.__name__}[grid, block](...)")

    @property
    def signatures(self) -> list[Types]:
        return [signature.args for signature in self._function.signatures] or super().signatures

    @property
    def overloads(self) -> dict[Types, Overload]:
        return {kinds: Overload(self, kinds) for kinds in self.signatures}

    @property
    def targetoptions(self) -> dict[str, Any]:
        settings, options = self._marking.settings, self._marking.options
        return options | {
            "device": self._is_device,
            "fastmath": options.get("fastmath", False),
            "debug": settings.get("checked", "0") != "0",
            "opt": settings.get("optimize") != "0",
        }

    @property
    def specialized(self) -> bool:
        return len(self._function.signatures) == 1

    def specialize(self, *arguments: Any) -> Dispatcher:
        """The kernel with the signature of these values or types."""
        if self.specialized:
            raise RuntimeError(f"'{self.__name__}' already has one signature")
        kinds = tuple(each if isinstance(each, types.Type) else typeof(each) for each in arguments)
        if kinds not in self.specializations:
            function = Function(self.py_func, (types.Signature(types.void, kinds),))
            self.specializations[kinds] = Dispatcher(function, self._marking)
        return self.specializations[kinds]

    def compile(self, signature: Any) -> Overload:
        """Checks the kernel for these types. The device's code is made at a launch, since it is tuned to that."""
        kinds = types._signature(signature).args
        self.emit(*kinds)
        return Overload(self, kinds)


Decorated = Callable[..., Any]


@overload
def jit(func_or_sig: Callable[..., Any], device: bool = False, **options: Any) -> Dispatcher: ...
@overload
def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Callable[[Decorated], Dispatcher]: ...
def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
    """Numba's cuda.jit. It also takes krn's `remap`, `schedule`, `tune` and `float32`."""
    marking = marking_of("numba.cuda.jit", options | {"device": bool(device)}, "device extensions")
    if is_decorated(func_or_sig):
        return Dispatcher(require_function(func_or_sig), marking)
    signatures = types._signatures(func_or_sig)
    return lambda decorated: Dispatcher(require_function(decorated, signatures), marking)


@overload
def kernel(function: Decorated, /, **options: Any) -> Kernel: ...
@overload
def kernel(**options: Any) -> Callable[[Decorated], Kernel]: ...
def kernel(function: Decorated | None = None, /, **options: Any) -> Any:
    """A kernel in krn's own dialect. It takes `size` and `block`, and the options of cuda.jit."""
    marking = marking_of("krn.kernel", options, "size block")
    if function is None:
        return lambda decorated: LiveKernel(require_function(decorated), marking)
    return LiveKernel(require_function(function), marking)
