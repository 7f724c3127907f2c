"""The arrays of a kernel that loops: their layouts, their data, and the spellings of their elements.

An axis's extent has a name, such as `n0` or `length`, and a subscript is a pair of its text and that name. Each array
is made when a statement needs it. One that is written has the thread's own subscripts first, so no threads race.
"""

import math
from dataclasses import dataclass

import numpy as np

from writer import View, Writer

INTEGERS = ["int32", "int32", "int32", "int64", "uint8", "int8", "int16", "uint16", "uint32"]
STYLES = {None: ["wide"] * 5 + ["small", "small", "signed"], "small": ["small"], "tied": ["small", "signed"]}
FAR = 2**29  # an index that only a guard keeps from being used


@dataclass
class Array:
    names: list  # of the views; a second one overlaps the first, and leaves each element to the same thread
    own: list  # the subscripts that start each access
    extents: list
    dtype: object
    order: list  # the axes, as the kernel subscripts them
    spelling: str


class ArrayWriter(Writer):
    def __init__(self, seed):
        super().__init__(seed)
        self.extents, self.indices = {}, []
        self.own = []  # the subscripts of the thread, and of the loops around
        self.shapes = {}  # by extent, the texts that give it
        self.rows, self.rows_at = {}, None  # the views of this part of the kernel, and the line where they go
        self.real = self.pick(["float32"] * 4 + ["float64"])
        self.regular = self.chance(0.4)
        self.plain = self.chance(0.4)
        self.odd_steps = self.pick([(2, 3), (2, 3), (2, -1, -1, -2)])
        self.overlaps = self.chance(0.1)
        self.reach = self.pick([4, 12, 30])  # of the exponents in the data
        self.special = self.pick([0, 0, 0.002, 0.01, 0.05, 0.4])

    # ---- Data ----

    def reals(self, count, style):
        """Five bits at any scale, so that a product of two is exact, fused or not, and a sum follows its order."""
        special = self.pick([0, 0.05, 0.3]) if style == "tied" else self.special
        style = self.pick(STYLES[style])
        values = self.data.integers(-3, 4, count).astype(float)
        if style == "wide":
            values = np.ldexp(self.data.integers(-31, 32, count), self.data.integers(-self.reach, self.reach, count))
        elif style == "signed":
            values = abs(values) * self.pick([-1, 0, 1])
        for share, choices in (self.pick([0, 0.05, 0.3]), [0, -0.0]), (special, [np.nan, np.inf, -np.inf]):
            chosen = self.data.random(count) < share
            values[chosen] = self.data.choice(choices, chosen.sum())
        return values

    def fill(self, count, dtype, style):
        """The style is a key of STYLES, or the values to choose among."""
        dtype = np.dtype(dtype)
        if dtype.names:
            records = np.zeros(count, dtype)
            for name in dtype.names:
                records[name] = self.fill(count, dtype[name], style)
            return records
        if not isinstance(style, str | None):
            return self.data.choice(list(style), count).astype(dtype)
        if dtype.kind == "f":
            return self.reals(count, style).astype(dtype)
        if dtype.kind == "b":
            return self.data.random(count) < self.pick([0, 0.03, 0.5, 0.5, 0.9, 1])
        if dtype == np.uint64 or (not style and self.chance(0.4)):
            limits = np.iinfo(np.int32 if dtype == np.int64 else dtype)
            return self.data.integers(limits.min, limits.max, count, dtype, endpoint=True)
        return self.data.integers(0 if dtype.kind == "u" else -4, 5, count).astype(dtype)

    # ---- Arguments ----

    def extent(self, stem, value):
        name = self.name(stem)
        self.extents[name] = value
        return name

    def scalar(self, stem, value, dtype):
        name = self.name(stem)
        self.arguments[name] = np.dtype(dtype).type(value)
        return name

    def add_view(self, name, shape, dtype, style, is_dense):
        """Most buffers end with their view, so that a simulator sees an access beyond it."""
        sides = [max(extent, 1) for extent in shape]
        is_irregular = not is_dense and self.chance(0.1 if self.regular else 0.5)
        offset, strides, _ = self.lay_out(sides, is_irregular, self.odd_steps)
        count = offset + sum(max(stride, 0) * (side - 1) for stride, side in zip(strides, sides)) + 1
        buffer = self.fill(count + self.pick([0, 0, 0, 5]), dtype, style)
        self.arguments[name] = View(buffer, offset, tuple(shape), strides)

    def array(self, stem, own, extents, dtype, style=None, is_plain=False, wraps=False):
        """A negative subscript, for which `wraps` asks, would leave its row in a flat array."""
        name, extents = self.name(stem), [extent for _, extent in own] + list(extents)
        order, spelling = list(range(len(extents))), "plain"
        if not (is_plain or self.plain):
            spelling = self.pick(["plain"] * 4 + ["row", "row", "chained", "helper"] + ["flat"] * 2 * (not wraps))
            if self.chance(0.2):
                self.random.shuffle(order)
        shape = [self.extents[extents[axis]] for axis in order]
        self.add_view(name, [math.prod(shape)] if spelling == "flat" else shape, dtype, style, is_plain)
        for place, axis in enumerate(order * (spelling != "flat")):
            self.shapes.setdefault(extents[axis], []).append(f"{name}.shape[{place}]")
        return Array([name], list(own), extents, dtype, order, spelling)

    def output(self, dtype, *extents):
        """The thread's own element, or its row if there are extents."""
        array = self.array("out", self.own, extents, dtype)
        if self.overlaps and self.chance(0.6):
            self.add_twin(array, flips=bool(extents) and array.spelling != "flat" and self.chance(0.6))
        return array

    def add_twin(self, array, flips):
        view = self.arguments[array.names[0]]
        offset, strides = view.offset, list(view.strides)
        if flips:
            place = array.order.index(len(array.order) - 1)
            offset += strides[place] * max(view.shape[place] - 1, 0)
            strides[place] *= -1
        array.names.append(self.name("twin"))
        self.arguments[array.names[-1]] = View(view.buffer, offset, view.shape, tuple(strides))

    # ---- Elements ----

    def flat_index(self, array, texts):
        flat = ""
        for axis, text in zip(array.order, texts):
            text = text if text.isalnum() else f"({text})"
            flat = f"{f'({flat})' if '+' in flat else flat} * {array.extents[axis]} + {text}" if flat else text
        return flat

    def through_row(self, name, texts):
        row = f"{name}[{', '.join(text if text in self.indices else ':' for text in texts)}]".replace(", :]", "]")
        if row not in self.rows:
            self.rows[row] = self.name("row")
        return f"{self.rows[row]}[{', '.join(text for text in texts if text not in self.indices)}]"

    def element(self, array, *subscripts):
        texts = [text for text, _ in array.own] + list(map(str, subscripts))
        name, texts = self.pick(array.names), [texts[axis] for axis in array.order]
        if array.spelling == "flat":
            return f"{name}[{self.flat_index(array, texts)}]"
        if array.spelling == "chained":
            return f"{name}[{']['.join(texts)}]"
        owned = sum(text in self.indices for text in texts)
        if array.spelling == "row" and self.rows_at is not None and 0 < owned < len(texts):
            return self.through_row(name, texts)
        return f"{name}[{', '.join(texts)}]"

    def read(self, array, *subscripts):
        element = self.element(array, *subscripts)
        if array.spelling != "helper":
            return element
        name, inside = element[:-1].split("[", 1)
        return f"fetch({name}, {f'({inside})' if len(array.order) > 1 else inside})"

    def input(self, subscripts, dtype, style=None):
        """An element of a new array, which nothing writes."""
        stem = "flags" if dtype == "bool" else "reals" if "float" in dtype else "integers"
        return self.read(self.array(stem, subscripts or [("0", self.extent("single", 1))], [], dtype, style))
