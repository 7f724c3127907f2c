"""Kernels of random statements, with and without shared arrays."""

from contextlib import ExitStack

from expressions import Expressions

# Roughly how many statements all threads of all launches may run, which keeps the model quick.
WORK = 6000


class FreeForm(Expressions):
    def __init__(self, *arguments, n, m):
        super().__init__(*arguments)
        self.n, self.m, self.work = n, m, 0
        self.weight, self.nesting, self.in_loop, self.may_return = n * self.launches, 0, False, True
        self.variables, self.writable = [], []

    def draw(self):
        self.note("free form")
        with ExitStack() as stack:
            if self.chance(0.12):
                self.note("2-D grid")
                self.thread_indices(["across", "down"])
                self.block = (self.pick(2, 4), self.pick(2, 3))
                self.grid = (2, -(-self.n // (2 * self.block[0] * self.block[1])))
                self.write(f"i = down * {2 * self.block[0]} + across", f"if i >= {self.bound()}:", "    return")
            else:
                stack.enter_context(self.over(["i"], [self.n], [self.bound()]))
            self.begin()
            self.statements(self.between(2, 6))
            self.finish()

    def bound(self):
        return self.extent(self.n, self.array("x", [self.n]))

    def begin(self):
        for number in range(self.between(2, 3)):
            self.write(f"v{number} = {self.real(1)}")
            self.reals.append(f"v{number}")
        self.variables = list(self.reals)
        if self.chance(0.2):
            self.note("complex")
            self.write(f"c = {self.complex(1)}")
            self.complexes.append("c")

    def finish(self):
        """Stores all variables, so that few statements are dead."""
        terms = [self.pick("{}", "math.sin({})", "0.4 * {}").format(name) for name in self.variables]
        if self.complexes and self.chance(0.6):
            self.write(f"{self.own('waves')}[i] {self.pick('=', '+=', '*=')} {self.helper('shrink')}(c)")
        elif self.complexes:
            terms.append("math.sin(c.real - 0.6 * c.imag)")
        value = " + ".join(terms)
        self.store(f"math.sin({value})" if self.launches > 1 else value, "out")

    def statements(self, count):
        anywhere = [self.assignment] * 4 + [self.swap, self.branch, self.branch, self.loop, self.loop, self.loop]
        anywhere += [self.while_loop, self.tuples, self.local_array, self.masked, self.running_maximum]
        in_kernel = [self.atomic, self.small_arrays, self.call, self.call, self.view, self.long_loop]
        in_kernel += [self.complex_statement] * 5 * bool(self.complexes)
        owning = [self.store, self.store, self.store_twice, self.row_recurrence, self.record]
        choices = anywhere + [self.jump] * (6 if self.in_loop else 1) + [self.vector_store] * 4 * bool(self.writable)
        choices += [] if self.in_helper else in_kernel + owning * self.owns
        for _ in range(count):
            self.work += self.weight
            is_simple = self.nesting > 2 or self.work + 4 * self.weight > WORK
            self.pick(*[self.assignment, self.assignment, self.jump] if is_simple else choices)()

    def nested(self, header, trips=None, first=(), **changes):
        if trips:
            changes |= {"in_loop": True, "weight": self.weight * trips}
            self.note(*["nested loops"] * self.in_loop)
        with self.under(header), self.scope(nesting=self.nesting + 1, **changes):
            self.write(*first)
            self.statements(self.between(1, 3 - bool(self.nesting)))

    def variable(self):
        return self.pick(*self.variables)

    def update(self, place):
        value = self.real(self.pick(1, 2, 2))
        forms = ["{0} += 0.5 * math.sin({1})", "{0} = 0.6 * {0} - math.tanh({1})", "{0} *= 0.8 + 0.3 * math.cos({1})"]
        forms += ["{0} /= 1.3 + 0.4 * math.sin({1})", "{0} = math.atan({1})"]
        form = self.pick(*forms, *["{0} = {1}", "{0} += {1}", "{0} -= {1}", "{0} *= {1}"] * (1 if self.in_loop else 2))
        self.note(*["*="] * ("*=" in form))
        self.write(form.format(place, value))

    def assignment(self):
        self.update(self.variable())

    def swap(self):
        self.note("swap")
        one, other = self.random.sample(self.variables, 2)
        self.write(f"{one}, {other} = {other}, {one}{self.pick('', f' * {self.leaf()}')}")

    def branch(self):
        self.note("branch")
        self.nested(f"if {self.condition()}")
        if self.chance(0.2):
            self.nested(f"elif {self.condition()}")
        if self.chance(0.5):
            self.nested("else")

    def jump(self):
        word = self.pick(*["break", "continue"] * 2 * self.in_loop, "return")
        if word == "return" and not self.may_return:
            return self.assignment()
        self.note(f"early {word}" if word == "return" else word, *["helper's early return"] * self.in_helper)
        rare = f" and {self.condition()}" if word == "return" else ""
        with self.under(f"if {self.condition()}{rare}"):
            if word == "return" and self.in_helper:
                return self.write(f"return {self.real(1)}, {self.variable()}")
            if word == "return" and self.owns and self.chance(0.7):
                self.store(f"{self.variable()} * {self.leaf()}", "out")
            elif self.chance(0.4):
                self.assignment()
            return self.write(word)

    def loop(self):
        name, m = self.fresh("k"), self.m
        start, step, trips = self.between(-3, 3), self.pick(1, 2, 3, -1, -2), self.between(1, 4)
        last = start + step * (trips - 1)
        style = self.pick("plain", "plain", "stepped", "stepped", "thread", "thread", "data", "zero trips")
        if style == "data" and self.in_helper:
            style = "thread"
        self.note(f"for: {style}")
        if style == "plain":
            bounds, low, high = str(m) if self.in_helper else self.extent(m), 0, m - 1
        elif style == "stepped":
            end = last + self.between(1, abs(step)) * (1 if step > 0 else -1)
            spelled = step if self.in_helper or self.chance(0.7) else self.integer(self.fresh("step"), step)
            bounds, low, high = f"{start}, {end}, {spelled}", min(start, last), max(start, last)
        elif style == "thread":
            outer = self.pick("i", *[name for name, _, _ in self.counters])
            bounds = self.pick("{} % 4", "{} % 3, 4", "{} % 4, 0, -1", "0, 4, 1 + {} % 3").format(outer)
            low, high = 0, 3
        elif style == "data":
            counted = f"int(2.1 + 1.8 * math.sin({self.leaf()}))"
            bounds, low, high = counted if self.chance(0.5) else f"{self.array('counts', [self.n], 4)}[i]", 0, 3
        else:
            bounds, low, high = self.pick("0", "2, 2", "3, 1", "i, 0", "0, i, -1"), 0, 0
        trips = 1 if style == "zero trips" else 3
        self.nested(f"for {name} in range({bounds})", trips, counters=[*self.counters, (name, low, high)])

    def while_loop(self):
        self.note("while")
        name, most = self.fresh("trip"), self.between(2, 4)
        self.write(f"{name} = 0")
        header, first = f"while {name} < {most} and {self.condition()}", [f"{name} += 1"]
        if self.chance(0.3):
            header, first = "while True", [*first, f"if {name} > {most} - i % 2:", "    break"]
        self.nested(header, 3, first, counters=[*self.counters, (name, 1, most)])

    def long_loop(self):
        if self.weight > 48 or self.work > WORK / 2:
            return self.loop()
        self.note("100 trips or more")
        self.work += WORK / 2
        name, trips, (one, other) = self.fresh("k"), self.between(100, 170), self.random.sample(self.variables, 2)
        if self.chance(0.7):
            self.write(f"for {name} in range({self.pick(trips, f'{trips} + i', self.extent(trips))}):")
        else:
            self.write(f"{name} = 0", f"while {name} < {trips} + i % 5:", f"    {name} += 1")
        with self.scope(depth=self.depth + 1, counters=[(name, 0, 999)], reals=[], vectors=[]):
            # Small steps, so that the first trip still matters at the end.
            if self.chance(0.5):
                return self.write(f"{one} += 0.01 * math.sin({one} * {self.element()})")
            return self.write(f"{one}, {other} = {one} + 0.01 * {other}, {other} - 0.01 * {one} * {self.element()}")

    def running_maximum(self):
        if self.in_helper:
            return self.assignment()
        self.note("running maximum")
        (vector, length), best, where, k = self.vector(), self.fresh("best"), self.fresh("where"), self.fresh("k")
        value = f"{vector}[{k}] * ({self.variable()} + {self.constant()}) + 0.0137 * {k}"
        self.write(f"{best}, {where} = {self.pick('-math.inf', '-1e30')}, 0", f"for {k} in range({length}):")
        if self.chance(0.4):
            return self.write(f"    {best} = max({best}, {value})", f"{self.variable()} += {best}")
        self.note("argmax")
        self.write(f"    score = {value}", f"    if score > {best}:", f"        {best}, {where} = score, {k}")
        return self.write(f"{self.variable()} += math.sin({best}) * {vector}[{where} - 1]")

    def tuples(self):
        self.note("tuple")
        name = self.fresh("items")
        self.write(f"{name} = ({self.real(1)}, {self.real(1)}, {self.leaf()})")
        if self.chance(0.5):
            self.write(f"{self.variable()} += {name}[{self.index(3)}] * {name}[0]")
        elif self.chance(0.5):
            self.write(f"for item in {name}:", f"    {self.variable()} *= math.cos(item)")
        else:
            one, other = self.random.sample(self.variables, 2)
            self.write(f"{one}, {other} = {self.helper('rotate')}({name}[:2], {name}[2])")

    def with_vector(self, name, length, is_writable):
        """Some statements that may use the array, and then one that does."""
        entry = [(name, length)]
        with self.scope(vectors=self.vectors + entry, writable=self.writable + entry * is_writable):
            if is_writable:
                self.vector_store()
            with self.scope(nesting=self.nesting + 1):
                self.statements(self.between(1, 2))
            self.write(f"{self.variable()} += {name}[{self.index(length)}] * math.cos({name}[{self.index(length)}])")

    def local_array(self):
        self.note("local array")
        name, length, k = self.fresh("local"), self.between(2, 5), self.fresh("k")
        self.write(f"{name} = cuda.local.array({length}, float64)")
        with self.under(f"for {k} in range({length})"), self.scope(counters=[*self.counters, (k, 0, length - 1)]):
            self.write(f"{name}[{k}] = {self.real(1)}")
        self.work += self.weight * length
        self.with_vector(name, length, True)

    def view(self):
        name = self.fresh("view")
        if self.owns and self.chance(0.5):
            self.note("row view or slice", "store through a view")
            subscript, length = self.pick(("i", self.m), ("i, 1:", self.m - 1), ("i, ::-1", self.m))
            self.write(f"{name} = {self.own('rows')}[{subscript}]")
            return self.with_vector(name, length, True)
        text, length = self.vector()
        self.write(f"{name} = {text}")
        return self.with_vector(name, length, False)

    def vector_store(self):
        (name, length), style = self.pick(*self.writable), self.between(0, 5)
        one, other = (f"{name}[{self.index(length)}]" for _ in range(2))
        if style == 0:
            self.write(f"{one}, {other} = {other}, {one}")
        elif style == 1:
            self.write(f"{self.helper('spread')}({name}, {self.leaf()})")
        else:
            self.update(one)

    def small_arrays(self):
        self.note("small-array value")
        name, other, variable = self.fresh("p"), self.fresh("q"), self.variable()
        self.work += self.weight * 3
        self.write(f"{name} = np.array(({self.leaf()}, {self.real(1)}, {self.constant()}))")
        row = f"{self.array('a', [self.n, self.m])}[i, :3]"
        forms = ["{0} * {1} + {2}", "np.sin({1}) - {0} * {2}", "np.cross({0}, {1})", "np.outer({0}, {1}) @ {0}"]
        forms += ["np.where({1} > 0.0137, {0}, {1} * {2})", "np.maximum({0}, {1} + 0.0137)", "{0}[::-1] * {1}"]
        self.write(f"{other} = {self.pick(*forms).format(name, row, self.leaf())}")
        if self.chance(0.4):
            self.write(f"{other} {self.pick('+=', '*=')} {self.pick(name, variable)}")
        if self.owns and self.chance(0.4):
            self.write(f"{self.own('rows')}[i, :3] {self.pick('=', '+=', '*=')} np.tanh({other})")
        forms = ["np.dot({0}, {1})", "({0} * {1}).sum()", "np.linalg.norm({1} + 0.37)", "{0} @ {1}", "{1}[i % 3]"]
        self.write(f"{variable} += math.sin({self.pick(*forms).format(name, other)})")

    def call(self):
        """Of a helper whose body is random."""
        self.note("helper", "tuple")
        name, arguments = self.fresh(f"{self.name}_part"), [self.real(1), self.leaf(), "i"]
        vectors = []
        if self.chance(0.5):
            self.note("helper with an array")
            vector, length = self.vector()
            vectors, arguments = [("values", length)], [*arguments, vector]
        inside = {"lines": [], "depth": 1, "in_helper": True, "in_loop": False, "may_return": True, "owns": False}
        names = {"reals": ["p", "q"], "variables": ["p", "q"], "complexes": [], "counters": [], "writable": []}
        with self.scope(**inside, **names, vectors=vectors, nesting=1):
            self.statements(self.between(1, 2))
            self.jump()
            self.write(f"return {self.real(1)}, p - q")
            header = f"@cuda.jit(device=True)\ndef {name}(p, q, i{', values' * len(vectors)}):"
            self.helpers[name] = "\n".join([header, *self.lines])
        self.write(f"{', '.join(self.random.sample(self.variables, 2))} = {name}({', '.join(arguments)})")

    def masked(self):
        """A value that is NaN or infinite, or whose derivative is, in the threads that do not use it."""
        name, variable, other = self.fresh("risky"), self.variable(), self.leaf()
        if self.in_helper or self.chance(0.5):
            self.note("masked singularity")
            base = self.fresh("base")
            self.write(f"{base} = {self.leaf() if self.in_helper else self.array('x', [self.n]) + '[i]'}")
            forms = ["math.sqrt({0}) * {1}", "math.log({0}) * {1}", "{1} / {0}", "{0} ** 0.3 * {1}", "{0} ** {1}"]
            value = self.pick(*forms[: 4 if self.in_loop else 5], "math.acos(1.0 - math.tanh({0})) + {1}")
            value, is_safe = value.format(base, other), f"{base} > 0.1537"
        else:
            self.note("masked NaN or infinity")
            hole = f"{self.array('holes', [self.n], 'holes')}[{self.pick('i', 'i', None) or self.index(self.n)}]"
            value = self.pick("{0} * {1}", "math.sin({0} * {1})", "math.exp({0}) * {1}", "{1} * {0} * {0}")
            is_safe = self.pick("math.isfinite({})", "-9.0 < {} < 9.0").format(hole)
            value = value.format(hole, other)
        self.write(f"{name} = {value}")
        style = self.between(0, 2)
        if style == 0:
            self.write(f"if {is_safe}:", f"    {variable} += math.sin({name})")
        elif style == 1:
            self.write(f"{variable} += math.atan({name} if {is_safe} else {self.leaf()})")
        else:
            self.write(f"if not ({is_safe}):", f"    {name} = 0.0", f"{variable} += math.tanh({name})")

    def complex_statement(self):
        value = self.complex(self.between(1, 2))
        self.work += self.weight * 3
        self.write(f"c {self.pick('=', '+=', '*=', '-=')} {self.helper('shrink')}({value})")
        if self.owns and self.chance(0.3):
            self.write(f"{self.own('waves')}[i] {self.pick('=', '+=')} c")

    def store(self, value=None, name=None):
        name = name or self.pick("out", "state", "state", "rows")
        place = f"{self.own(name)}[i{f', {self.index(self.m)}' if name == 'rows' else ''}]"
        operator = self.pick("=", "=", "+=", "+=", "*=")
        self.note(*["update in place"] * (operator != "="))
        self.write(f"{place} {operator} {value or self.unit(1)}")
        return place

    def store_twice(self):
        self.note("stored twice", "reread after a store")
        place = self.store()
        self.write(f"{self.variable()} += math.sin({place}) * {self.leaf()}")
        self.update(place)

    def row_recurrence(self):
        self.note("recurrence along a row")
        k, m = self.fresh("k"), self.extent(self.m, self.own("rows"), 1)
        bounds, previous = self.pick((f"1, {m}", f"{k} - 1"), (f"{m} - 2, -1, -1", f"{k} + 1"), (m, f"{k} - 1"))
        self.work += self.weight * self.m
        with self.under(f"for {k} in range({bounds})"), self.scope(counters=[*self.counters, (k, 0, self.m - 1)]):
            form = self.pick("+= 0.5 * {} * {}", "= math.sin({}) * {}", "*= math.cos({} + {})")
            self.write(f"rows[i, {k}] {form.format(f'rows[i, {previous}]', self.leaf())}")

    def record(self):
        self.note("record array")
        body = f"{self.own('bodies')}[i]"
        if self.chance(0.5):
            self.write(f"{(name := self.fresh('body'))} = {body}")
            body = name
        fields = [f"{body}.mass", f'{body}["mass"]', "bodies.mass[i]", f"{body}.place[{body}.kind]"]
        fields += [f"{body}.place[{self.index(3)}]" for _ in range(2)]
        self.write(f"{self.variable()} += {self.pick(*fields)} * math.sin({self.pick(*fields)})")
        self.update(self.pick(*fields))

    def atomic(self):
        self.note("global atomic")
        shape = self.pick([3], [2, 3])
        name = self.array(f"sums{len(shape)}", shape, is_written=True)
        at = self.index(3) if len(shape) == 1 else f"({self.index(2)}, {self.index(3)})"
        self.write(f"cuda.atomic.{self.pick('add', 'add', 'add', 'sub')}({name}, {at}, 0.2 * {self.real(1)})")


class Sharing(FreeForm):
    """Phases that each end at a barrier. The first `live` elements of `tile` are set, and `t` is the thread's own."""

    def draw(self):
        self.note("free form", "barrier")
        self.side = self.pick(*[side for side in (4, 8, 8, 16, 32) if side <= max(8, self.n)])
        side, is_padded = self.side, self.chance(0.5)
        self.grid, self.block = (-(-self.n // side),), (side,)
        if self.chance(0.35):
            self.note("dynamic shared array")
            self.shared_bytes = 8 * (side + 3)
            self.write("memory = cuda.shared.array(0, float64)")
            self.write("cells = memory[:3]", f"tile = memory[3 : 3 + {self.pick(side, 'cuda.blockDim.x')}]")
        else:
            self.note("static shared array")
            self.write(f"tile = cuda.shared.array({side}, float64)", "cells = cuda.shared.array(3, float64)")
        self.write("t = cuda.threadIdx.x")
        if is_padded:
            self.write(f"i = min(cuda.grid(1), {self.bound()} - 1)", f"live = {self.pick(side, 'cuda.blockDim.x')}")
        else:
            self.note("return before a barrier")
            self.write("i = cuda.grid(1)", f"if i >= {self.bound()}:", "    return")
            self.write(f"live = min({side}, {self.bound()} - cuda.blockIdx.x * {side})")
        with self.scope(owns=not is_padded, may_return=not is_padded and self.chance(0.4)):
            self.begin()
            self.write("if t == 0:", "    for slot in range(3):", "        cells[slot] = 0.0")
            self.synchronised(f"tile[t] = {self.real(1)}")
            self.phases(self.between(1, 3))
            self.write(f"v0 += tile[{self.neighbour()}] * math.cos(cells[i % 3])")
        if self.chance(0.4):
            with self.under("if t == 0"):
                self.write(f"{self.array('partial', self.grid, is_written=True)}[cuda.blockIdx.x] = tile[0]")
        with ExitStack() as stack:
            if is_padded:
                stack.enter_context(self.under(f"if cuda.grid(1) < {self.bound()}"))
            self.finish()

    def synchronised(self, *lines):
        self.write(*lines, "cuda.syncthreads()")

    def neighbour(self):
        return self.pick("(t + 1) % live", "(t - 1) % live", "live - 1 - t", "max(t - 1, 0)", "t // 2", "0", "live - 1")

    def phases(self, count):
        choices = [self.exchange, self.exchange, self.tree, self.tree, self.scan, self.same_value, self.shared_atomic]
        choices += [self.reading, self.reading, self.waiting_helper] + [self.repeated] * 3 * (not self.nesting)
        for _ in range(count):
            self.work += self.weight * 2
            self.pick(*choices)()

    def repeated(self):
        self.note("barrier in a loop")
        name, trips = self.fresh("sweep"), self.between(2, 3)
        if self.chance(0.7):
            self.write(f"for {name} in range({self.pick(self.extent(trips), '1 + cuda.blockIdx.x % 3')}):")
        else:
            self.write(f"{name} = 0", f"while {name} < {self.extent(trips)}:", f"    {name} += 1")
        counters = [(name, 0, 3)]
        with self.scope(depth=self.depth + 1, nesting=1, weight=self.weight * trips, counters=counters):
            self.phases(self.between(1, 2))
            if self.chance(0.2):
                self.write(f"if {self.uniform()} > 0.3137:", f"    {self.pick('break', 'continue')}")
                self.exchange()

    def uniform(self):
        """A value that all threads of a block agree on."""
        return self.scalar() if self.chance(0.3) else f"{self.array('x', [self.n])}[cuda.blockIdx.x]"

    def exchange(self):
        self.note("shared neighbours")
        variable = self.variable()
        self.synchronised(f"{variable} += tile[{self.neighbour()}] * math.sin(tile[{self.neighbour()}])")
        with self.scope(reals=[variable, "tile[t]"]):
            self.update("tile[t]")
        self.synchronised()

    def reading(self):
        self.note("many threads read one shared element")
        with self.scope(reals=[*self.reals, f"tile[{self.neighbour()}]", "tile[0]"], vectors=[("cells", 3)]):
            self.statements(self.between(1, 2))
        self.synchronised()

    def tree(self):
        self.note("shared tree", "barrier in a loop")
        forms = ["+= {}", "+= {}", "*= math.cos({})", "= max(tile[t], {} + 0.0137 * stride)"]
        self.write(f"stride = {self.pick(self.side, 'cuda.blockDim.x')} // 2")
        with self.under("while stride > 0"):
            combine = f"    tile[t] {self.pick(*forms).format('tile[t + stride]')}"
            self.synchronised("if t < stride and t + stride < live:", combine)
            self.write("stride //= 2")
        self.synchronised(f"{self.variable()} += math.sin(tile[0])")

    def scan(self):
        self.note("shared scan", "barrier in a loop")
        with self.under(f"for level in range({self.side.bit_length() - 1})"):
            self.synchronised("before = tile[t - (1 << level)] if t >= 1 << level else 0.0")
            self.synchronised(f"tile[t] += {self.constant(0.3, 0.6)} * before")

    def same_value(self):
        self.note("all threads store the same value")
        slot = self.between(0, 2)
        self.synchronised(f"cells[{slot}] = {self.uniform()} * {self.pick('tile[0]', self.constant())}")
        self.synchronised(f"{self.variable()} *= math.cos(cells[{slot}])")

    def shared_atomic(self):
        self.note("shared atomic")
        self.synchronised(f"cuda.atomic.add(cells, {self.index(3)}, 0.3 * {self.real(1)})")
        self.synchronised(f"{self.variable()} += math.sin(cells[{self.index(3)}])")

    def waiting_helper(self):
        self.note("barrier in a helper")
        self.write(f"{self.variable()} += 0.3 * {self.helper('sum_block')}(tile, t, live)")
