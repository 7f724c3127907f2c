"""Puts a generated case on a device, and compiles and runs it there."""

import contextlib
import ctypes
import functools
import re
import sys
from pathlib import Path

from writer import View

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "bench"))

from binding import DEVICE_IS_GPU, GRID_THREADS, TYPES, Grid, KrnError, Library, integers, make_args  # noqa: E402
from jobs import Input  # noqa: E402

# The others may be legal where they have nothing to do, so they count as exercised only if they change the code.
ALWAYS_AT_WORK = ["contiguous", "unroll", "swap", "lanes", "spread", "vectors", "block", "resident", "gather"]


@functools.cache
def connect(build, name):
    library = Library(build)
    return library, None if name == "ptx" else library.make("open", "close", name.encode(), None)


def steps_of(schedule):
    return re.findall(r"\w+(?:\(.*?\))?", schedule)


def step_name(step):
    return step.split("(")[0]


def shortened(step):
    """A refusal may leave out the ones that end a step."""
    return re.sub(r"(,1)+\)", ")", step)


class Trial:
    """One case on a device, with arrays of its own."""

    def __init__(self, build, device, case):
        self.library, self.device = library, device = connect(build, device)
        self.case, self.buffers, self.values = case, case.buffers(), dict(case.arguments)
        self.is_cpu = bool(device) and not library.call("device_property", device, DEVICE_IS_GPU)
        self.arrays = {id(buffer): self.allocate(buffer) for buffer in self.buffers.values()}
        self.refusals = []  # each the name of a step, and the reason
        for name, view in case.arguments.items():
            if isinstance(view, View):
                layout = view.offset, len(view.shape), integers(view.shape), integers(view.strides)
                self.values[name] = library.make("array_view", "array_free", self.arrays[id(view.buffer)], *layout)
        threads, block = (integers((*sizes, 1, 1)[:3]) for sizes in (case.threads, case.block))
        self.grid = Grid(GRID_THREADS, threads, block, 0)

    def allocate(self, buffer):
        if not buffer.dtype.names:
            return self.library.zeros(self.device, Input(buffer.shape, buffer.dtype.type))
        record = self.library.make("record_new", "record_free", buffer.itemsize)
        for name, (dtype, offset) in buffer.dtype.fields.items():
            self.library.call("record_add", record, name.encode(), offset, TYPES[dtype.name], 0, None)
        return self.library.make("array_new_records", "array_free", self.device, record, 1, integers(buffer.shape))

    def load(self, **settings):
        return self.library.load(Path("generated.py"), self.case.source.encode(), tune="0", **settings)

    def run(self, module, replacements):
        """Returns each whole buffer, so that a store beside a view shows too."""
        hosts = {name: replacements.get(name, buffer).copy() for name, buffer in self.buffers.items()}
        for name, buffer in self.buffers.items():
            self.library.write(self.arrays[id(buffer)], hosts[name])
        args = make_args(self.values | {name: value for name, value in replacements.items() if name not in hosts})
        launch = self.library.make("prepare", "launch_free", self.device, module, None, self.grid, args, len(args))
        self.library.call("start", launch)
        for name, buffer in self.buffers.items():
            self.library.read(self.arrays[id(buffer)], hosts[name])
        return hosts

    def emit(self, target=None, **settings):
        target = target or (self.library.call("device_id", self.device).split(b":")[0] if self.device else b"cuda")
        args = make_args(self.values)
        call = self.device, self.load(**settings), None, target, ctypes.byref(self.grid), args, len(args)
        text = self.library.make("emit", "text_free", *call)
        return ctypes.string_at(text.address).decode()

    def make_legal(self, steps):
        """Drops each step that is refused. Any other error is left for the comparison to report."""
        while steps:
            try:
                self.emit(schedule=" ".join(steps))
                break
            except KrnError as error:
                refusal = re.search("the step '(.*?)' is illegal for '.*?': (.*)", str(error))
                if not refusal:
                    break
                self.refusals.append((step_name(refusal[1]), refusal[2]))
                del steps[list(map(shortened, steps)).index(shortened(refusal[1]))]
        return " ".join(steps)

    def exercised_steps(self, schedule):
        steps, code = steps_of(schedule), self.emit(schedule=schedule)
        names = set(map(step_name, steps))
        for name in names.difference(ALWAYS_AT_WORK):
            with contextlib.suppress(KrnError):
                if self.emit(schedule=" ".join(step for step in steps if step_name(step) != name) or "none") == code:
                    names.remove(name)
        return names
