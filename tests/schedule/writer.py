"""What both generators of kernels use: seeded choices, indented lines, the layouts of arrays, and launches."""

import random
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

AXES = "xyz"


@dataclass
class View:
    """Part of a flat buffer. The offset and strides count elements."""

    buffer: np.ndarray
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def over(self, buffer):
        """The same part of a copy of the buffer."""
        strides = [stride * buffer.itemsize for stride in self.strides]
        return np.lib.stride_tricks.as_strided(buffer[self.offset :], self.shape, strides)


@dataclass
class Case:
    source: str
    arguments: dict  # each a View or a NumPy scalar
    threads: tuple[int, ...]
    block: tuple[int, ...]
    fractions: dict = field(default_factory=dict)  # by name, the buffers and scalars of a second set of data
    theme: str = ""  # the step that the kernel was written for
    unordered: list = field(default_factory=list)  # groups of arrays that are filled by slot, in an open order

    def buffers(self):
        """Each buffer once, under the name of its first view."""
        firsts = {}
        for name, view in self.arguments.items():
            if isinstance(view, View):
                firsts.setdefault(id(view.buffer), (name, view.buffer))
        return dict(firsts.values())


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.data = np.random.default_rng(seed)
        self.pick, self.between = self.random.choice, self.random.randint
        self.lines, self.depth, self.names = [], 1, 0
        self.arguments = {}
        self.variables = {}  # by kind, those that have a value here

    def chance(self, share):
        return self.random.random() < share

    def say(self, line):
        self.lines.append("    " * self.depth + line)

    def name(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    @contextmanager
    def scope(self):
        known = {kind: list(names) for kind, names in self.variables.items()}
        yield
        self.variables = known

    @contextmanager
    def nested(self, head):
        self.say(head)
        self.depth += 1
        with self.scope():
            yield
        self.depth -= 1

    def lay_out(self, shape, is_irregular, odd_steps=(2, -1, 3, -2)):
        """Returns an offset, strides, and the elements that they span."""
        order, steps, padding, offset = list(range(len(shape))), [1] * len(shape), 0, 0
        if is_irregular:
            if self.chance(0.3):
                self.random.shuffle(order)
            if self.chance(0.3):
                steps[self.random.randrange(len(shape))] = self.pick(odd_steps)
            padding, offset = self.pick([0, 0, 1, 4]), self.pick([0, 1, 2, 4, 16])
        strides, span = [0] * len(shape), 1
        for axis in reversed(order):
            strides[axis] = span * steps[axis]
            offset -= min(strides[axis], 0) * (shape[axis] - 1)
            span *= shape[axis] * abs(steps[axis]) + padding
        return offset, tuple(strides), span

    def choose_block(self, axes):
        sides = {1: [1, 7, 32, 64, 96, 128, 256], 2: [1, 3, 4, 8, 16, 16], 3: [1, 2, 4, 4, 6]}[axes]
        self.block = tuple(self.pick(sides) for _ in range(axes))

    def cover(self, extents):
        """Whole blocks: enough, too many or too few."""
        counts = [-(-extent // side) + self.pick([0, 0, 0, 0, 2, -1]) for extent, side in zip(extents, self.block)]
        self.threads = tuple(max(count, 1) * side for count, side in zip(counts, self.block))

    def name_indices(self, names):
        if self.chance(0.6):
            self.say(f"{', '.join(names)} = cuda.grid({len(names)})")
            return
        for name, axis in zip(names, AXES):
            terms = [f"cuda.blockIdx.{axis} * cuda.blockDim.{axis}", f"cuda.threadIdx.{axis}"]
            self.say(f"{name} = {' + '.join(terms[:: self.pick([1, -1])])}")
