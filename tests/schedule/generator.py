"""Makes a race-free kernel, its arguments and its launch from a seed.

A thread stores only to its own element, and shared memory changes hands only across a barrier. Floats are small whole
numbers and only small values are multiplied, so neither fused multiply-add nor the order of atomics can change a bit.
Each case has a second set of data, with fractions in FRACTIONAL, on which it does matter which products are fused.
Math functions have arrays of their own: they read `wild`, which has special values among ordinary ones, and each result
goes straight to one of WAVES, where it may be off by the function's own error.
"""

import math

import numpy as np

from writer import AXES, Case, View, Writer

INTEGERS = ["int32", "int32", "uint8", "uint8", "int8", "int16", "uint16", "uint32", "int64", "bool"]
FLOATS = ["float32"] * 5 + ["float64", "float16"]
WAVES = ["wave0", "wave1", "wave2"]
FRACTIONAL = ["out", "reals", "table", "rows", "scale"]
UNARY = "sin cos tan exp exp2 expm1 log log2 log10 log1p sqrt cbrt asin acos atan sinh cosh tanh asinh erf erfc floor"
BINARY = ["{} ** {}", "{} % {}", "{} // {}", "abs({}) ** {}"]
BINARY += [f"math.{name}({{}}, {{}})" for name in ["pow", "fmod", "remainder", "atan2", "hypot", "copysign"]]
SPECIAL = [0, 0, 0, -0.0, np.nan, np.inf, -np.inf, 1, 1e7, -1e18, 1e30, 1e-40, 1e-310]
HELPERS = """\
def clamp(value, low, high):
    if value < low:
        return low
    return min(value, high)


def mix(one, other):
    return one + other if one > other else one - other


def first_above(values, floor):
    for at in range(values.shape[0]):
        if values[at] > floor:
            return at
    return -1
"""


class Generator(Writer):
    def __init__(self, seed):
        super().__init__(seed)
        self.variables = {"integer": [], "real": []}
        self.counters, self.loops = [], 0
        self.inside = False  # whether the indices are within the arrays here
        self.may_store = self.may_return = False
        self.tile = None  # the shared array's shape, while it may be read
        self.rank = self.pick([1, 1, 2, 2, 2, 3])
        self.regular = self.chance(0.5)
        self.shape = self.choose_shape()
        self.indices = "ijk"[: self.rank]

    # ---- Arrays ----

    def choose_shape(self):
        longest = {1: 700, 2: 70, 3: 20}[self.rank]
        if self.regular:
            return tuple(self.pick([4, 16, 16]) * self.between(1, max(2, longest // 16)) for _ in range(self.rank))
        return tuple(self.between(1, longest) for _ in range(self.rank))

    def add_array(self, name, shape, dtype, dense=False):
        offset, strides, span = self.lay_out(shape, not dense and self.chance(0.2 if self.regular else 0.6))
        low = 0 if dtype[0] in "ub" else -9
        buffer = self.data.integers(low, 2 if dtype == "bool" else 10, span + 40).astype(dtype)
        self.arguments[name] = View(buffer, offset, tuple(shape), strides)

    def add_math_arrays(self):
        dtype = self.pick(["float32", "float64"])
        for name in ("wild", *WAVES):
            self.add_array(name, self.shape, dtype)
        wild = self.arguments["wild"].buffer
        wild[:] = self.data.uniform(self.pick([-1, 0]), 1, wild.size) * self.data.choice([1e-3, 1, 5, 700], wild.size)
        is_special = self.data.random(wild.size) < self.pick([0, 0.02, 0.1, 0.5])
        wild[is_special] = self.data.choice(SPECIAL, is_special.sum())

    def add_arguments(self):
        self.channels = (self.pick([2, 3, 4, 5]),) if self.chance(0.25) else ()
        self.add_array("out", self.shape + self.channels, self.pick(FLOATS[:-1]))
        self.add_array("marks", self.shape, self.pick(INTEGERS))
        self.add_array("reals", self.shape + self.channels, self.pick(FLOATS))
        self.add_array("integers", self.shape, self.pick(INTEGERS))
        self.add_array("own", self.shape, self.pick(INTEGERS))
        self.add_array("table", (self.pick([3, 5, 8, 20, 37, 64]),), "float32")
        self.add_array("rows", (self.shape[0], self.pick([2, 7, 16, 36, 50])), "float32")
        self.add_array("bins", (self.pick([1, 7, 64]),), self.pick(["int32", "uint32", "int64"]), self.chance(0.7))
        self.add_array("sums", (self.pick([1, 3]), self.pick([1, 8])), "float32", self.chance(0.7))
        self.operation = self.pick(["add", "add", "min", "max", "and_", "or_", "xor"])
        self.real_operation = self.pick(["add", "add", "min", "max"])
        self.is_reversed = self.chance(0.1)
        if self.chance(0.15) and not self.is_reversed:
            self.arguments["own"] = self.arguments["marks"]
        self.has_math = self.chance(0.4)
        if self.has_math:
            self.add_math_arrays()
        self.arguments["amount"] = np.dtype(self.pick(["int32", "int64"])).type(self.between(-3, 12))
        self.arguments["scale"] = np.float32(self.between(-3, 5))

    def with_fractions(self, argument):
        whole = argument.buffer if isinstance(argument, View) else argument
        return (whole + self.data.uniform(-1, 1, whole.shape)).astype(whole.dtype)

    # ---- Expressions ----

    def index(self, axis):
        """One that is always in bounds."""
        own, extent, shift = self.indices[axis], f"n{axis}", self.between(1, 3)
        anywhere = [f"({own} + {shift}) % {extent}", f"({own} - {shift}) % {extent}"]
        anywhere += [f"clamp({own} - {shift}, 0, {extent} - 1)", f"min({own} + {shift}, {extent} - 1)"]
        anywhere += [f"({own} + {counter}) % {extent}" for counter in self.counters]
        if not self.inside:
            return self.pick(anywhere)
        rare = [f"{own} - 1", f"{extent} - 1 - {own}", f"{own} // 2", f"max({own} - {shift}, 0)", "0", "-1"]
        rare.append(f"int64(integers[{self.place()}]) % {extent}")
        return own if self.chance(0.7) else self.pick(anywhere + rare)

    def place(self):
        return ", ".join(self.indices)

    def channel(self):
        return f", {self.random.randrange(self.channels[0])}" if self.channels else ""

    def load(self, kind):
        array, tail, cast = ("reals", self.channel(), "float32") if kind == "real" else ("integers", "", "int64")
        if self.tile and kind == "real" and self.chance(0.6):
            return f"tile[{self.cell()}]"
        if self.chance(0.7):
            return f"{cast}({array}[{', '.join(map(self.index, range(self.rank)))}{tail}])"
        shifted = [f"{own} + {self.pick([-2, -1, 0, 0, 1, 2, *self.counters])}" for own in self.indices]
        guard = " and ".join(f"0 <= {index} < n{axis}" for axis, index in enumerate(shifted))
        return f"({cast}({array}[{', '.join(shifted)}{tail}]) if {guard} else {cast}(1))"

    def cell(self):
        parts = []
        for axis, side in zip(AXES, self.tile):
            own = f"t{axis}"
            others = [f"{side - 1} - {own}", f"({own} + 1) % {side}", f"max({own} - 1, 0)", f"{own} // 2", "0"]
            parts.append(self.pick([own, own, *others, *(f"{counter} % {side}" for counter in self.counters * 3)]))
        return ", ".join(parts[:: self.tile_order])

    def integer(self, depth=2):
        if not depth or self.chance(0.3):
            axis = self.pick(AXES[: self.rank])
            query = self.pick(["threadIdx", "blockIdx", "blockDim", "gridDim"])
            leaves = [*self.indices, *self.counters, *self.variables["integer"] * 2, str(self.between(-4, 9))]
            leaves += ["amount", "n0", self.load("integer"), self.load("integer")]
            if self.chance(0.1):
                leaves = [f"cuda.{query}.{axis}", "cuda.gridsize(1)"]
            if self.may_store and self.chance(0.15):
                leaves = [f"int64(own[{self.place()}])", f"int64(marks[{self.own_place()}])"]
            return self.pick(leaves)
        one, other = self.integer(depth - 1), self.integer(depth - 1)
        forms = [f"({one} {operator} {other})" for operator in ["+", "+", "-", "*", "&", "|", "^", "//", "%"]]
        forms += [f"{function}({one}, {other})" for function in ["min", "max", "mix"]]
        forms += [f"({one} >> {self.between(0, 5)})", f"({one} << {self.between(0, 33)})", f"abs({one})"]
        forms += [f"int64({self.pick(INTEGERS[:-1])}({one}))", f"({one} if {self.condition(0)} else {other})"]
        return self.pick(forms)

    def factor(self):
        small = f"float32({self.pick([*self.indices, *self.counters * 3])} % 5)"
        return self.pick([self.load("real")] * 3 + ["scale", "table[0]", small])

    def product(self):
        return f"{self.pick(['', '', '-'])}{self.load('real')} * {self.factor()}"

    def real(self, depth=2):
        if not depth or self.chance(0.3):
            leaves = [self.load("real"), self.load("real"), f"float32({self.between(-3, 5)})"]
            leaves += [self.product(), f"{self.factor()} * {self.factor()}", f"float32({self.integer(0)} % 64)"]
            if self.may_store:
                leaves.append(f"float32(out[{self.own_place()}{self.channel()}])")
            return self.pick(leaves + self.variables["real"] * 2)
        one, other = self.real(depth - 1), self.real(depth - 1)
        forms = [f"({one} + {other})", f"({one} + {other})", f"({one} - {other})", f"min({one}, {other})"]
        forms += [f"({one} - {self.product()})", f"float32(float64({self.factor()}) * 3.0 + {one})"]
        forms += [f"mix({one}, {other})", f"abs({one})", f"({one} if {self.condition(0)} else {other})"]
        return self.pick(forms)

    def condition(self, depth=1):
        if depth and self.chance(0.4):
            return f"({self.condition(0)} {self.pick(['and', 'or', 'and not'])} {self.condition(0)})"
        axis, compare = self.random.randrange(self.rank), self.pick(["<", "<=", ">", ">=", "==", "!="])
        own, edge = self.indices[axis], self.between(0, 4)
        forms = [f"{own} {compare} {edge}", f"{own} + {edge} {compare} n{axis}", f"{edge} < {own} < n{axis} - {edge}"]
        forms += [f"{own} {compare} {self.pick([*self.indices, 'amount', *self.counters])}", f"{own} % 2 == 0"]
        forms += [f"amount {compare} {edge}", f"{edge} * {own} - {self.indices[0]} {compare} n0"]
        forms += [f"{self.load('real')} {compare} {edge}", f"{self.load('integer')} {compare} {edge}"]
        forms += [f"{name} {compare} {edge}" for name in self.variables["integer"] + self.variables["real"]]
        return self.pick(forms)

    # ---- Statements ----

    def own_place(self):
        return (
            ", ".join(f"n{a} - 1 - {own}" for a, own in enumerate(self.indices)) if self.is_reversed else self.place()
        )

    def assign(self):
        kind = self.pick(["integer", "real"])
        value = getattr(self, kind)()
        if self.variables[kind] and self.chance(0.6):
            self.say(f"{self.pick(self.variables[kind])} {self.pick(['=', '+=', '+=', '-='])} {value}")
        else:
            self.declare(kind, value)

    def declare(self, kind, value):
        name = self.name(kind[0])
        self.say(f"{name} = {'int64' if kind == 'integer' else 'float32'}({value})")
        self.variables[kind].append(name)
        return name

    def store(self, everything=False):
        if not self.may_store:
            self.assign()
        elif everything or self.chance(0.5):
            self.say(f"marks[{self.own_place()}] = {' + '.join([self.integer(), *self.variables['integer']])}")
        if self.may_store and (everything or self.chance(0.5)):
            value = " + ".join([self.real(), *self.variables["real"]])
            if self.channels and self.chance(0.7):
                with self.nested("for channel in range(out.shape[-1]):"):
                    self.say(f"out[{self.own_place()}, channel] = {value} + float32(reals[{self.place()}, channel])")
            else:
                self.say(f"out[{self.own_place()}{self.channel()}] {self.pick(['=', '=', '+='])} {value}")
        self.say("pass")

    def wave(self):
        if not (self.may_store and self.has_math):
            return
        one, other = (f"wild[{', '.join(map(self.index, range(self.rank)))}]" for _ in range(2))
        other = self.pick([other, "float32(2.2)", "float32(360)"])
        value = self.pick([f"math.{self.pick(UNARY.split())}({one})", self.pick(BINARY).format(one, other)])
        guard = self.pick([None, None, f"{one} > 0.3", self.condition(0)])
        self.say(f"{self.pick(WAVES)}[{self.own_place()}] = {value}{f' if {guard} else float32(1)' * bool(guard)}")

    def atomic(self):
        if self.chance(0.5):
            at = self.pick(["0", f"{self.integer(1)} % bins.shape[0]"])
            self.say(f"cuda.atomic.{self.operation}(bins, {at}, {self.integer(1)})")
        else:
            at = self.pick(["0, 0", f"{self.integer(0)} % sums.shape[0], {self.integer(0)} % sums.shape[1]"])
            self.say(f"cuda.atomic.{self.real_operation}(sums, ({at}), float32({self.integer(1)} % 4))")

    def branch(self, depth):
        with self.nested(f"if {self.condition()}:"):
            self.statements(depth - 1)
            jumps = ["break", "continue"] * bool(self.loops) + ["return"] * self.may_return
            if jumps and self.chance(0.25):
                self.say(self.pick(jumps))
        if self.chance(0.4):
            with self.nested("else:"):
                self.statements(depth - 1)

    def loop(self, depth):
        counter = self.name("c")
        bounds = ["3", "-1, 2", "2, -1, -1", "0, 5, 2", "amount % 4", f"{self.indices[0]} % 3", "min(n0, 6)"]
        self.loops += 1
        is_while = self.chance(0.2)
        if is_while:
            self.say(f"{counter} = {self.integer(1)} % 5")
        with self.nested(f"while {counter} > 0:" if is_while else f"for {counter} in range({self.pick(bounds)}):"):
            if is_while:
                self.say(f"{counter} -= 1")
            self.counters.append(counter)
            self.statements(depth - 1)
            self.counters.pop()
        self.loops -= 1

    def dot_product(self):
        total, at = self.declare("real", "0"), self.name("c")
        row = f"{self.indices[0]} % n0" if not self.inside else "i"
        array, term = self.pick([("table", f"table[{at}] * {self.load('real')}"), ("rows", f"rows[{row}, {at}]")])
        with self.nested(f"for {at} in range({self.pick([0, 0, 1])}, {array}.shape[-1] - {self.pick([0, 0, 1])}):"):
            self.say(self.pick([f"{total} += {term}", f"{total} = max({total}, {term})"]))

    def held_product(self):
        """A product that reaches a sum through a variable, perhaps after a factor has changed or a branch has."""
        factor = self.declare("real", self.factor())
        product = self.declare("real", f"{factor} * {self.factor()}")
        if self.chance(0.3):
            self.say(f"{factor} = {self.load('real')}")
        if self.chance(0.3):
            with self.nested(f"if {self.condition(0)}:"):
                self.say(f"{product} = {self.product()}")
        self.say(f"{self.pick(self.variables['real'])} {self.pick(['+=', '-='])} {product}")

    def either_store(self):
        if not self.may_store:
            self.assign()
            return
        element = f"out[{self.own_place()}{self.channel()}]"
        for head in (f"if {self.condition()}:", "else:"):
            with self.nested(head):
                self.statements(0, least=0)
                self.say(f"{element} = {self.real(1)}")

    def scratch(self):
        name = self.name("scratch")
        self.say(f"{name} = cuda.local.array(2, float32)")
        self.say(f"{name}[0], {name}[1] = {self.real(1)}, {self.real(1)}")
        self.declare("real", f"{name}[{self.integer(0)} % 2]")

    def search(self):
        self.declare("integer", f"first_above(table, {self.load('real')})")

    def statements(self, depth, least=1):
        for _ in range(self.between(least, 2)):
            simple = [self.assign] * 8 + [self.store] * 3 + [self.dot_product] * 2 + [self.atomic] * self.atomics
            simple += [self.held_product] * 3 + [self.either_store]
            simple += [self.scratch, self.search] * self.chance(0.3)
            if self.has_math and self.chance(0.6):
                self.wave()
            if depth and self.chance(0.5):
                self.pick([self.branch, self.loop])(depth)
            else:
                self.pick(simple)()

    def body(self):
        self.inside = self.may_store = True
        self.wave()
        if self.chance(0.6):
            self.held_product()
        if self.atomics and self.chance(0.7):
            self.atomic()
        self.statements(self.pick([0, 1, 2, 2]), least=0)
        self.store(everything=True)
        self.inside = self.may_store = False

    # ---- Whole kernels ----

    def shuffled_axes(self):
        axes = self.random.sample(range(self.rank), self.rank)
        self.choose_block(self.rank)
        self.cover([self.shape[axis] for axis in axes])
        return axes

    def guarded_body(self):
        if self.chance(0.5):
            with self.nested(f"if {' and '.join(f'{own} < n{a}' for a, own in enumerate(self.indices))}:"):
                self.body()
            return
        with self.nested(f"if {' or '.join(f'{own} >= n{a}' for a, own in enumerate(self.indices))}:"):
            self.say("return")
        self.body()

    def plain_kernel(self):
        axes = self.shuffled_axes()
        self.name_indices([self.indices[axis] for axis in axes])
        if self.chance(0.2):
            self.threads = tuple(self.shape[axis] for axis in axes)
            self.body()
        else:
            self.guarded_body()

    def flat_kernel(self):
        self.choose_block(1)
        self.cover([math.prod(self.shape)])
        self.name_indices(["flat"])
        for axis in range(self.rank - 1, 0, -1):
            self.say(f"{self.indices[axis]} = flat % n{axis}")
            self.say(f"flat //= n{axis}")
        self.say("i = flat")
        self.guarded_body()

    def striding_kernel(self):
        axes = self.shuffled_axes()
        self.threads = tuple(side * self.between(1, 3) for side in self.block)
        self.name_indices([f"start_{axis}" for axis in AXES[: self.rank]])
        self.may_return = False
        self.stride(list(zip(axes, AXES)))

    def stride(self, pairs):
        if not pairs:
            self.body()
            return
        axis, along = pairs[0]
        step = f"cuda.gridDim.{along} * cuda.blockDim.{along}"
        own, is_while = self.indices[axis], self.chance(0.3)
        if is_while:
            self.say(f"{own} = start_{along}")
        with self.nested(
            f"while {own} < n{axis}:" if is_while else f"for {own} in range(start_{along}, n{axis}, {step}):"
        ):
            self.stride(pairs[1:])
            if is_while:
                self.say(f"{own} += {step}")

    def exchange(self):
        own = ", ".join([f"t{axis}" for axis in AXES[: self.rank]][:: self.tile_order])
        self.say(f"tile[{own}] = {self.pick([self.load('real'), f'float32({self.integer(1)} % 16)'])}")
        self.say("cuda.syncthreads()")
        if self.rank == 1 and self.chance(0.4):
            self.say(f"step = {1 << (self.block[0] - 1).bit_length()} // 2")
            with self.nested("while step > 0:"):
                with self.nested(f"if tx < step and tx + step < {self.block[0]}:"):
                    self.say("tile[tx] += tile[tx + step]")
                self.say("cuda.syncthreads()")
                self.say("step //= 2")
        self.tile = self.block
        self.say(f"{self.variables['real'][0]} += {self.load('real')}")
        self.statements(self.pick([0, 1]), least=0)
        self.tile = None
        self.say("cuda.syncthreads()")

    def tiled_kernel(self):
        axes = self.shuffled_axes()
        self.tile_order = self.pick([1, -1])
        self.say(f"tile = cuda.shared.array({self.block[:: self.tile_order]}, float32)")
        for axis in AXES[: self.rank]:
            self.say(f"t{axis} = cuda.threadIdx.{axis}")
        self.name_indices([self.indices[axis] for axis in axes])
        self.may_return = False
        self.declare("real", "0")
        for _ in range(self.between(1, 2)):
            if self.chance(0.5):
                self.exchange()
                continue
            self.counters.append(self.name("base"))
            with self.nested(f"for {self.counters[0]} in range({self.pick(['2', '0, n0, 32', 'amount % 3'])}):"):
                self.exchange()
            self.counters.pop()
        self.may_return = True
        self.guarded_body()

    def case(self):
        self.add_arguments()
        self.atomics, self.may_return = self.pick([0, 0, 0, 8]), True
        self.say(f"{', '.join(f'n{axis}' for axis in range(self.rank))}, = marks.shape")
        self.pick([self.plain_kernel] * 4 + [self.flat_kernel, self.striding_kernel] + [self.tiled_kernel] * 2)()
        head = f"import math\n\nfrom numba import cuda, float32, float64, {', '.join(sorted(set(INTEGERS[:-1])))}\n\n\n"
        helpers = HELPERS.replace("def ", "@cuda.jit(device=True)\ndef ")
        kernel = f"\n\n@cuda.jit\ndef generated({', '.join(self.arguments)}):\n" + "\n".join(self.lines) + "\n"
        fractions = {name: self.with_fractions(self.arguments[name]) for name in FRACTIONAL}
        return Case(head + helpers + kernel, self.arguments, self.threads, self.block, fractions)


def generate(seed):
    return Generator(seed).case()
