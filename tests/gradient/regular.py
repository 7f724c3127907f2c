"""Kernels of the regular shapes, whose scattered gradients the compiler turns into gathers, in random spellings."""

import math
from contextlib import ExitStack

from kernel_text import Kernel, plus

CURVES = ["math.tanh({})", "math.sin({})", "({}) ** 2 * 0.3", "math.exp(-({}) ** 2)", "math.atan({})"]


class Regular(Kernel):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.is_flat, self.shapes = self.chance(0.2), {}
        self.repeats = self.launches > 1

    def draw(self):
        shapes = [self.stencil] * 6 + [self.product, self.product, self.convolution, self.convolution, self.rows]
        shape = self.pick(*shapes, self.rows, self.tiled_product, self.all_pairs, self.window, self.weighted)
        self.note("regular", shape.__name__.replace("_", " "))
        shape()

    def declare(self, name, shape, **uses):
        self.shapes[name] = shape
        self.array(name, [math.prod(shape)] if self.is_flat else shape, **uses)

    def bound(self, name, axis):
        return self.extent(self.shapes[name][axis], None if self.is_flat else name, axis)

    def bounds(self, name):
        return [self.bound(name, axis) for axis in range(len(self.shapes[name]))]

    def at(self, name, *indices):
        if not self.is_flat or len(indices) == 1:
            return f"{name}[{']['.join(indices) if self.chance(0.1) else ', '.join(indices)}]"
        self.note("flat index")
        flat, *rest = [index if index.isalnum() else f"({index})" for index in indices]
        for axis, index in enumerate(rest, 1):
            flat = f"{flat if axis == 1 else f'({flat})'} * {self.bound(name, axis)} + {index}"
        return f"{name}[{flat}]"

    def curve(self, text, probability=0.35):
        return self.pick(*CURVES).format(text) if self.chance(probability) else text

    def factor(self):
        return self.scalar() if self.chance(0.4) else self.constant(0.2, 0.5)

    def store(self, place, value):
        operator = "=" if self.has_twins else self.pick("=", "=", "=", "+=", "-=")
        if operator != "=":
            self.note("update in place")
        self.write(f"{place} {operator} {self.curve(value, 0.7 if self.repeats else 0.3)}")

    def stencil(self):
        rank = self.pick(1, 1, 2, 2, 3)
        edges = ["interior", "interior", "periodic", "clamped", "tested", "reversed"]
        edge = self.pick(*edges, *([] if self.repeats else ["strided", "strided", "shifted"]))
        reach, names = self.pick(1, 1, 2) if rank == 1 else 1, ["i", "j", "k"][:rank]
        low, high = [(9, 40 if self.repeats else 150), (4, 7 if self.repeats else 13), (3, 4 if self.repeats else 5)][
            rank - 1
        ]
        shape = [self.between(low, high) for _ in names]
        stride = self.pick(2, 2, 3) if edge == "strided" else 1
        is_wider = edge in ("strided", "shifted")
        self.note(f"{edge} stencil", f"stencil of rank {rank}")
        self.declare("x", [(n - 1) * stride + 2 * reach + self.between(1, 2) for n in shape] if is_wider else shape)
        self.declare("out", shape, is_written=True)
        bounds, first = self.bounds("out"), 0 if is_wider else -reach
        clamp = self.pick("min(max({0}, 0), {1} - 1)", "max(0, min({1} - 1, {0}))")
        spelling = {
            "periodic": self.pick("({0}) % {1}", "({0} + {1}) % {1}"),
            "clamped": clamp,
            "reversed": "{1} - 1 - ({0})" if self.is_flat or self.chance(0.6) else "-1 - ({0})",
        }.get(edge, "{0}")
        centres = [f"{stride} * {name}" if stride > 1 else name for name in names]

        def add(places, weight):
            value = self.curve(self.at("x", *[spelling.format(*pair) for pair in zip(places, bounds)]), 0.2)
            if edge != "tested":
                return self.write(f"total += {weight} * {value}")
            test = self.pick("0 <= {0} < {1}", "{0} >= 0 and {0} < {1}")
            inside = " and ".join(test.format(*pair) for pair in zip(places, bounds))
            return self.write(f"if {inside}:", f"    total += {weight} * {value}")

        with self.over(names, shape, bounds, stores_once=True), ExitStack() as stack:
            if edge in ("interior", "reversed"):
                test = self.pick("{2} <= {0} < {1} - {2}", "{0} > {2} - 1 and {0} + {2} < {1}")
                inside = " and ".join(test.format(name, bound, reach) for name, bound in zip(names, bounds))
                if self.chance(0.5):
                    self.write(f"if not ({inside}):", f"    {self.at('out', *names)} = {self.at('x', *names)}")
                    stack.enter_context(self.under("else"))
                else:
                    stack.enter_context(self.under(f"if {inside}"))
            self.write("total = 0.0")
            if self.chance(0.45 if rank < 3 else 0.2):
                self.note("stencil in loops", "weights read by all threads")
                self.declare("weights", [2 * reach + 1] * rank)
                with ExitStack() as loops:
                    for name in names:
                        loops.enter_context(self.under(f"for d{name} in range({first}, {first + 2 * reach + 1})"))
                    weight = self.at("weights", *[plus(f"d{name}", -first) for name in names])
                    add([f"{centre} + d{name}" for centre, name in zip(centres, names)], f"{0.6**rank:.2f} * {weight}")
            else:
                for _ in range(self.between(2, 5)):
                    add([plus(centre, first + self.between(0, 2 * reach)) for centre in centres], self.factor())
            middle = self.at("x", *names)
            value = self.pick("total", f"{middle} + {self.scalar()} * total", f"total * math.cos({middle})")
            self.store(self.at("out", *names), value)

    def product(self):
        rows, inner, columns = [self.between(3, 5)] * 3 if self.repeats else [self.between(2, 9) for _ in range(3)]
        batch = [self.between(2, 3)] if self.chance(0.3) else []
        lead, is_turned, is_vector = ["batch"] * len(batch), self.chance(0.3), self.chance(0.2)
        if batch:
            self.note("batched product")
        shares_right = self.chance(0.4)
        right = [("k", inner)] if is_vector else [("k", inner), ("j", columns)][:: -1 if is_turned else 1]
        right = right if shares_right else [*zip(lead, batch), *right]
        names, shape = [*lead, "i", "j"], [*batch, rows, columns]
        if is_vector:
            names, shape = names[:-1], shape[:-1]
        self.declare("a", [*batch, rows, inner])
        self.declare("b", [extent for _, extent in right])
        self.declare("out", shape, is_written=True)
        in_place = self.chance(0.25)
        with self.over(names, shape, self.bounds("out"), stores_once=not in_place):
            place = self.at("out", *names)
            total, count = place if in_place else "total", self.bound("a", len(batch) + 1)
            if not in_place or self.chance(0.5):
                self.write(f"{total} = {self.pick('0.0', '0.0', self.scalar())}")
            trips = self.pick(count, count, count, f"{count} - 1, -1, -1", f"min(i + 1, {count})")
            left, other = self.at("a", *lead, "i", "k"), self.at("b", *[name for name, _ in right])
            term = self.pick("{} * {}", "{} * {}", "{} * {}", "0.2 * ({} - {}) ** 2").format(self.curve(left), other)
            self.write(f"for k in range({trips}):", f"    {total} += {'0.3 * ' * self.repeats}{term}")
            if not in_place:
                self.store(place, self.pick("total", f"total * {self.factor()}"))

    def tiled_product(self):
        side = self.pick(2, 3, 4)
        rows, inner, columns = [self.between(3, 5)] * 3 if self.repeats else [self.between(3, 9) for _ in range(3)]
        self.note("static shared array", "barrier in a loop")
        self.declare("a", [rows, inner])
        self.declare("b", [inner, columns])
        self.declare("out", [rows, columns], is_written=True)
        self.grid, self.block = (-(-columns // side), -(-rows // side)), (side, side)
        (height, width), count = self.bounds("out"), self.bound("a", 1)
        self.write(*[f"{name} = cuda.shared.array(({side}, {side}), float64)" for name in ("left", "right")])
        self.thread_indices(["j", "i"])
        self.write("across, down = cuda.threadIdx.x, cuda.threadIdx.y", "total = 0.0")
        with self.under(f"for start in range(0, {count}, {side})"):
            loads = [("left", self.at("a", "i", "start + across"), f"i < {height} and start + across < {count}")]
            loads += [("right", self.at("b", "start + down", "j"), f"j < {width} and start + down < {count}")]
            for tile, value, inside in loads:
                if self.chance(0.5):
                    self.write(f"{tile}[down, across] = {value} if {inside} else 0.0")
                else:
                    self.write(f"{tile}[down, across] = 0.0", f"if {inside}:", f"    {tile}[down, across] = {value}")
            self.write("cuda.syncthreads()", f"for k in range({side}):")
            self.write("    total += left[down, k] * right[k, across]", "cuda.syncthreads()")
        with self.under(f"if i < {height} and j < {width}"):
            self.store(self.at("out", "i", "j"), f"total * {self.factor()}")

    def convolution(self):
        rank = 1 if self.launches > 3 else self.pick(1, 2, 2)
        width, stride, padding = (
            (3, 1, 1) if self.repeats else (self.pick(2, 3), self.pick(1, 1, 2), self.between(0, 2))
        )
        inputs = self.between(1, 2)
        outputs, batch = inputs if self.repeats else self.between(1, 2), self.between(1, 3 - rank)
        sides = [self.between(3, 5) if rank == 2 else self.between(5, 12) for _ in range(rank)]
        shape = [batch, outputs, *[(side + 2 * padding - width) // stride + 1 for side in sides]]
        axes = ["i", "j"][:rank]
        self.declare("x", [batch, inputs, *sides])
        self.declare("weights", [outputs, inputs, *[width] * rank])
        self.declare("out", shape, is_written=True)
        pad = self.integer("padding", padding)
        step = self.pick(f"{stride} * " * (stride > 1), None)
        step = f"{self.integer('stride', stride)} * " if step is None else step
        with self.over(["batch", "channel", *axes], shape, self.bounds("out"), stores_once=True):
            self.write(f"total = {self.array('bias', [outputs]) + '[channel]' if self.chance(0.5) else '0.0'}")
            style, tests = self.pick("together", "nested", "continue"), []
            with ExitStack() as loops:
                loops.enter_context(self.under(f"for c in range({self.bound('x', 1)})"))
                for axis, name in enumerate(axes, 2):
                    loops.enter_context(self.under(f"for d{name} in range({self.bound('weights', axis)})"))
                    self.write(f"at_{name} = {step}{name} {self.pick(f'+ d{name} - {pad}', f'- {pad} + d{name}')}")
                    bound = self.bound("x", axis)
                    tests.append(f"0 <= at_{name} < {bound}")
                    if style == "nested":
                        loops.enter_context(self.under(f"if {tests[-1]}"))
                    elif style == "continue":
                        self.write(f"if at_{name} < 0 or at_{name} >= {bound}:", "    continue")
                if style == "together":
                    loops.enter_context(self.under(f"if {' and '.join(tests)}"))
                value = self.at("x", "batch", "c", *[f"at_{name}" for name in axes])
                self.write(f"total += {value} * {self.at('weights', 'channel', 'c', *[f'd{name}' for name in axes])}")
            self.store(self.at("out", "batch", "channel", *axes), "0.3 * total" if self.repeats else "total")

    def rows(self):
        shape = [self.between(3, 6 if self.repeats else 24), self.between(3, 6 if self.repeats else 11)]
        order = self.pick(1, 1, 1, -1)
        self.declare("x", shape[::order])
        self.declare("out", shape[::order], is_written=True)
        count = self.bound("x", int(order == 1))
        x, out = (self.at(name, *["i", "k"][::order]) for name in ("x", "out"))
        loop, kind = f"for k in range({count}):", self.pick("softmax", "softmax", "norm", "norm", "length")
        self.note(f"rows: {kind}")
        with self.over(["i"], shape[:1], [self.bound("x", int(order != 1))]):
            if kind == "softmax":
                self.write(f"top = {self.pick('-math.inf', '-1e30', self.at('x', *['i', '0'][::order]))}", loop)
                self.write(*self.pick([f"    top = max(top, {x})"], [f"    if {x} > top:", f"        top = {x}"]))
                value = f"math.exp(({x} - top){self.pick('', f' * {self.scalar()}')})"
                self.write("total = 0.0", loop)
                if self.chance(0.5):
                    self.note("reread after a store")
                    self.write(f"    {out} = {value}", f"    total += {out}", loop, f"    {out} /= total")
                    return
                self.write(f"    total += {value}")
                result = self.pick(f"{value} / total", f"{x} - top - math.log(total)")
            elif kind == "norm":
                self.write("mean = 0.0", loop, f"    mean += {x}", f"mean /= {count}", "spread = 0.0", loop)
                self.write(f"    spread += ({x} - mean) ** 2", f"scale = 1.0 / math.sqrt(spread / {count} + 0.1)")
                result = f"({x} - mean) * scale"
            else:
                self.write("total = 0.1", loop, f"    total += {x} * {x}")
                result = f"{x} / math.sqrt(total)"
            if self.chance(0.6):
                self.note("weights read by all threads")
                result = f"({result}) * {self.array('weights', shape[1:])}[k] + {self.array('bias', shape[1:])}[k]"
            with self.under(loop[:-1]):
                self.store(out, result)

    def all_pairs(self):
        count, axes = self.between(4, 7 if self.repeats else 18), self.between(1, 3)
        self.declare("x", [count, axes])
        self.declare("out", [count, axes], is_written=True)
        self.array("mass", [count])
        bound, style = self.bound("x", 0), self.pick("softened", "if", "continue", "masked", "triangle")
        with self.over(["i"], [count], [bound], stores_once=True):
            self.write(*[f"force{axis} = 0.0" for axis in range(axes)])
            with ExitStack() as stack:
                trips = self.pick("i", f"i + 1, {bound}") if style == "triangle" else bound
                stack.enter_context(self.under(f"for j in range({trips})"))
                if style == "if":
                    stack.enter_context(self.under("if j != i"))
                elif style == "continue":
                    self.write("if i == j:", "    continue")
                for axis in map(str, range(axes)):
                    self.write(f"d{axis} = {self.at('x', 'j', axis)} - {self.at('x', 'i', axis)}")
                square = " + ".join(f"d{axis} * d{axis}" for axis in range(axes))
                if style == "masked":
                    self.note("masked singularity")
                    self.write(f"pull = mass[j] / (0.5 + math.sqrt({square}))")
                    stack.enter_context(self.under("if j != i"))
                else:
                    law = self.pick("({} + 0.5) ** -1.5", "math.exp(-({}))", "cuda.libdevice.rsqrt({} + 0.7)")
                    self.write(f"pull = mass[j] * {self.pick('', 'mass[i] * ')}{law.format(square)}")
                self.write(*[f"force{axis} += pull * d{axis}" for axis in range(axes)])
            for axis in map(str, range(axes)):
                self.store(self.at("out", "i", axis), f"{self.at('x', 'i', axis)} + {self.scalar()} * force{axis}")

    def window(self):
        count, length = self.between(10, 24 if self.repeats else 100), self.between(2, 7)
        self.declare("x", [count])
        self.declare("out", [count], is_written=True)
        bound, width = self.bound("x", 0), self.extent(length)
        loop, value, guard = self.pick(
            (f"k in range(max(0, i - {width} + 1), i + 1)", "x[k]", None),
            (f"k in range(i, min(i + {width}, {bound}))", "x[k]", None),
            (f"k in range({width})", "x[i - k]", f"i >= {width} - 1"),
            (f"k in range({width})", "x[i + k]", f"i + {width} <= {bound}"),
            (f"value in x[i : i + {width}]", "value", None),
        )
        with self.over(["i"], [count], [bound], stores_once=True), ExitStack() as stack:
            if guard:
                stack.enter_context(self.under(f"if {guard}"))
            updates = [
                "total += {}",
                "total += {}",
                f"total = total * {self.factor()} + {{}}",
                "total = max(total, {})",
            ]
            self.write("total = -0.9", f"for {loop}:", "    " + self.pick(*updates).format(self.curve(value)))
            self.store("out[i]", f"total / {width}")

    def weighted(self):
        shape = [self.between(3, 6 if self.repeats else 14), self.between(3, 6 if self.repeats else 12)]
        is_turned = self.chance(0.3)
        self.note("weights read by all threads")
        self.declare("x", shape[:: -1 if is_turned else 1])
        self.declare("out", shape, is_written=True)
        with self.over(["i", "j"], shape, self.bounds("out"), stores_once=True):
            self.write(f"value = {self.at('x', *['i', 'j'][:: -1 if is_turned else 1])}")
            if self.chance(0.5):
                self.write("total = 0.0", f"for k in range(len({self.array('weights', [self.between(2, 4)])})):")
                self.write("    total = 0.5 * total * value + weights[k]")
            else:
                self.write(f"total = value * {self.array('scale', shape[1:])}[j] + {self.array('bias', shape[:1])}[i]")
            self.store(self.at("out", "i", "j"), "total")
            if self.chance(0.4):
                self.note("global atomic")
                self.write(f"cuda.atomic.add({self.array('loss', [1], is_written=True)}, 0, 0.1 * total * total)")


class Follower(Regular):
    """Updates in place an array that another kernel writes."""

    def draw(self, shape):
        names, self.is_flat = ["i", "j", "k", "m"][: len(shape)], False
        self.note("update in place")
        self.declare("state", list(shape), is_written=True)
        with self.over(names, shape, self.bounds("state")):
            place = self.at("state", *names)
            self.write(f"{place} {self.pick('=', '*=', '-=')} {self.factor()} * {self.curve(place, 1)}")
