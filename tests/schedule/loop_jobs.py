"""What a loop does. Several jobs may share one loop.

Each job is a Python generator of three phases: it writes what comes before the loop, yields to get the counter, writes
its share of a trip, yields, and writes what follows the loop.
"""

import numpy as np

from loop_arrays import FAR, INTEGERS
from loop_terms import MIRRORED, ORDERINGS, TermWriter

NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


class JobWriter(TermWriter):
    def keep(self, value, dtype):
        self.say(f"{self.element(self.output(dtype))} {self.pick(['='] * 5 + ['+='] * (dtype != 'bool'))} {value}")

    def keep_real(self, name, dtype):
        self.keep(name, self.pick([dtype, self.real]))
        if dtype == self.real:
            self.variables["real"].append(name)

    def declare(self, stem, value):
        name = self.name(stem)
        self.say(f"{name} = {value}")
        return name

    def carried(self, stem, value, kind):
        """Declares a variable, which the other jobs of an entangled kernel read while it changes."""
        name = self.declare(stem, value)
        if self.is_entangled and kind in self.variables:
            self.variables[kind].append(name)
        return name

    def accumulator(self, stem):
        dtype = self.pick([self.real, self.real, "float64"])
        starts = [f"{dtype}(0)", f"{dtype}(0)", f"{dtype}(-0.0)", "0.0" if dtype == "float64" else f"{dtype}(3)"]
        start = f"{dtype}({self.term()})" if self.chance(0.15) else self.pick(starts)
        return self.carried(stem, start, "real" if dtype == self.real else dtype), dtype

    def decay(self, extent):
        """A power of two, by which a product is exact. Many halvings would underflow."""
        value = self.pick([-1, 0.5, -0.5] if self.extents[extent] < 40 else [-1])
        return self.pick([f"{self.real}({value})", None]) or self.scalar("decay", value, self.real)

    def row(self, extent):
        """An old row of the thread's, or a new one."""
        rows = [row for row in self.variables["row"] if row.extents[-1] == extent and row.own == self.own]
        return self.pick(rows) if rows and self.chance(0.5) else self.output(self.real, extent)

    def any_place(self, extent):
        """A subscript of a row that krn cannot know."""
        return self.input(self.own + self.trips, "int32", range(max(self.extents[extent], 1)))

    # ---- Reductions into variables ----

    def float_sum(self, extent):
        total, dtype = self.accumulator("total")
        yield
        for _ in range(self.pick([1, 1, 1, 2])):
            with self.guarded_term() as term:
                forms = [f"{total} += {term}"] * 3 + [f"{total} -= {term}", f"{total} = {term} + {total}"]
                self.say(self.pick(forms))
        yield
        self.keep_real(total, dtype)

    def integer_sum(self, extent):
        total, narrow = self.carried("count", self.pick(["0", "0", "7", "int32(0)"]), "integer"), self.pick(INTEGERS)
        yield
        forms = ["{0} += {1}"] * 4 + ["{0} -= {1}", "{0} ^= {1}", "{0} |= {1}", f"{{0}} = {narrow}({{0}} + {{1}})"]
        forms += ["{0} = max({0}, {1})", "{0} = min({1}, {0})"]
        for _ in range(self.pick([1, 1, 2])):
            if self.near_miss():
                forms = ["{0} = {1} - {0}", "{0} = ({0} * 31 + {1}) & 0xFFFF", "{0} = max({0} + {1}, 0)"]
            with self.perhaps(0.4):
                self.say(self.pick(forms).format(total, self.pick([self.integer, self.integer, lambda: "1"])()))
        if self.near_miss():
            with self.nested(f"if {total} % 8 > 5:"):
                self.say(f"{total} += 2")
        yield
        self.keep(total, self.pick(INTEGERS))

    def first_value(self, ordering):
        worst = "math.inf" if "<" in ordering else "-math.inf"
        constant = self.pick([worst] * 4 + ["0", "-0.0", "math.nan"])
        return self.contender() if self.chance(0.3) else f"{self.real}({constant})"

    def extreme(self, extent):
        function, ordering = self.pick([("min", "<"), ("max", ">")])
        top = self.carried("top", self.first_value(ordering), "real")
        row = self.row(extent) if self.near_miss() else None
        trip = yield
        with self.perhaps(0.25):
            self.say(f"{top} = {function}({', '.join([top, self.contender()][:: self.pick([1, -1])])})")
        if row:
            self.say(f"{self.element(row, trip)} = {top}")
        yield
        self.keep_real(top, self.real)

    def beats(self, value, ordering, best):
        if self.near_miss():  # which differs for NaN
            return f"not {value} {NEGATED[ordering]} {best}"
        return self.pick([f"{value} {ordering} {best}"] * 2 + [f"{best} {MIRRORED[ordering]} {value}"])

    def best_place(self, extent):
        ordering, is_real = self.pick(ORDERINGS), self.chance(0.8)
        start = self.first_value(ordering) if is_real else self.pick(["0", "-9", "2**40"])
        best = self.carried("best", start, "real" if is_real else "integer")
        where, other = (
            self.carried("where", self.pick(["-1", "0"]), "integer"),
            self.declare("other", f"{self.real}(7)"),
        )
        label = self.output("int32") if self.chance(0.15) else None
        trip = yield
        with self.loop("depth") if self.chance(0.1) else self.perhaps(0.2):
            value = self.contender() if is_real else self.integer()
            value = self.declare("value", value) if self.chance(0.6) else value
            lines = [f"{best} = {value}"]
            lines += [f"{self.element(label) if label else where} = {trip}"] * self.chance(0.85)
            lines += [f"{other} = {self.term()}"] if self.chance(0.2) else []
            if self.near_miss():
                lines.append(self.pick([f"{where} += 1", f"{other} = {self.real}({best})"]))
            self.random.shuffle(lines)
            tests = [self.beats(value, ordering, best)] + [self.condition() for _ in range(self.chance(0.2))]
            with self.nested(f"if {' and '.join(self.random.sample(tests, len(tests)))}:"):
                for line in lines:
                    self.say(line)
            if self.near_miss():
                with self.nested(self.pick([f"elif {value} == {best}:", "else:"])):
                    self.say(self.pick([f"{where} = {trip}", f"{other} = {self.term()}"]))
        yield
        self.keep(where, self.pick(["int32", "int64", "int16"]))
        self.keep(other, self.real)
        (self.keep_real if is_real else self.keep)(best, self.real if is_real else "int64")

    def followed_place(self, extent):
        """The best element is loaded again on each trip, and may be stored to meanwhile."""
        is_written = self.near_miss()
        row = self.row(extent) if is_written else self.array("reals", self.own, [extent], self.real, "tied")
        where = self.declare("where", self.pick(["0", "0", f"{extent} - 1"]))
        trip = yield
        with self.nested(f"if {self.beats(self.read(row, trip), self.pick(ORDERINGS), self.read(row, where))}:"):
            self.say(f"{where} = {self.pick([f'{trip} // 2', f'max({trip} - 1, 0)']) if self.near_miss() else trip}")
        if is_written:
            self.say(f"{self.element(row, self.pick([trip, where, f'{trip} // 2']))} = {self.term()}")
        yield
        self.keep(where, "int32")

    def search(self, extent):
        """It ends at its first find, which comes late in most threads."""
        where, found = self.carried("where", "-1", "integer"), self.output("int32")
        trip = yield
        rare = [0] * self.pick([1, 8, 40, 200]) + [1]
        hit = f"{self.input([*self.own, *self.trips], self.pick(['int32', self.real]), rare)} > 0"
        with self.nested(f"if {hit}{self.pick(['', '', f' and {self.condition()}', f' or {where} > 20'])}:"):
            self.say(f"{self.pick([where, self.element(found)])} = {trip}")
            self.say(self.pick(["break", "break", "return"]))
        if self.chance(0.3):
            self.say(f"{where} += 1")
        yield
        self.keep(where, "int32")

    def flag(self, extent):
        start = self.pick(["False", "True"])
        found = self.declare("found", start)
        yield
        if self.chance(0.5):
            self.say(f"{found} = {found} {'or' if start == 'False' else 'and'} ({self.condition()})")
        else:
            with self.nested(f"if {self.condition()}:"):
                self.say(f"{found} = not {self.pick([start, start, found])}")
        yield
        self.keep(found, "bool")

    def last_value(self, extent):
        """A variable that no trip reads, and that is read after the loop."""
        last = self.carried("last", f"{self.real}(5)", "real")
        yield
        with self.guarded_term(0.5) as term:
            self.say(f"{last} = {term}")
        yield
        self.keep_real(last, self.real)

    def nested_sum(self, extent):
        total, dtype = self.accumulator("total")
        yield
        inner = self.accumulator("inner") if self.chance(0.5) else None
        with self.loop("depth", "tile share" * (self.theme in ("tile", "share"))), self.guarded_term() as term:
            self.say(f"{inner[0] if inner else total} += {term}")
        if inner and self.chance(0.5):
            self.say(f"{total} += {dtype}({inner[0]})")
        elif inner:
            with self.nested(f"if {inner[0]} < {total}:"):
                self.say(f"{total} = {dtype}({inner[0]})")
        yield
        self.keep_real(total, dtype)

    def own_pointer(self, extent):
        """A subscript that the loop moves by hand."""
        total, dtype = self.accumulator("total")
        at, table = self.declare("at", "0"), self.array("reals", self.some_own(), [extent], self.real)
        yield
        self.say(f"{total} += {self.read(table, at)} * {self.alone(self.load)}")
        with self.perhaps(0.5):
            self.say(f"{at} += 1")
        yield
        self.keep_real(total, dtype)

    # ---- Scans and recurrences ----

    def scan(self, extent):
        (running, dtype), row = self.accumulator("running"), self.row(extent)
        factor = f"{self.decay(extent)} * " if self.chance(0.4) else ""
        trip = yield
        is_exclusive = self.chance(0.25)
        if is_exclusive:
            self.say(f"{self.element(row, trip)} = {running}")
        with self.guarded_term() as term:
            self.say(f"{running} = {factor}{running} + {self.read(row, trip) if self.chance(0.2) else term}")
        if self.chance(0.15):
            with self.nested(f"if {self.pick([f'{running} < 0', self.condition()])}:"):
                self.say(f"{running} = {dtype}(0)")
        if not is_exclusive:
            with self.perhaps(0.2):
                self.say(f"{self.element(row, trip)} = {running}{f' - {self.term()}' if self.chance(0.3) else ''}")
        yield
        self.variables["row"].append(row)
        if self.chance(0.5):
            self.keep_real(running, dtype)

    def compaction(self, extent):
        filled, row = self.carried("filled", "0", "integer"), self.row(extent)
        yield
        with self.guarded_term(1) as term:
            self.say(f"{self.element(row, filled)} = {term}")
            self.say(f"{filled} += 1")
        yield
        self.keep(filled, "int32")

    def delayed(self, extent):
        """Variables that hold the values of earlier trips."""
        newer, older = (self.declare("held", f"{self.real}({start})") for start in (1, 2))
        row = self.row(extent)
        trip = yield
        value = self.declare("value", self.term())
        self.say(f"{self.element(row, trip)} = {value} - {self.pick([newer, older])}")
        self.say(f"{older}, {newer} = {newer}, {self.pick([value, f'{older} + {value}'])}")
        yield
        self.variables["row"].append(row)

    def recurrence(self, extent):
        """Through memory: a trip loads what another has stored."""
        longer = self.extent("span", self.extents[extent] + 2)
        is_real = self.chance(0.75)
        row = self.output(self.real if is_real else self.pick(INTEGERS), longer)
        term = self.term if is_real else self.integer
        if self.chance(0.5):
            self.say(f"{self.element(row, 0)} = {term()}")
        trip = yield
        here, there = self.pick([(1, 0)] * 5 + [(2, 1), (2, 0), (0, 1), (1, 2)])
        here, there = (f"{trip} + {shift}" if shift else trip for shift in (here, there))
        if row.spelling != "flat" and self.chance(0.4):
            here, there = trip, f"{trip} - 1"  # which starts at the row's end
        factor = f"{self.decay(extent)} * " if is_real and self.chance(0.6) else ""
        value = f"{factor}{self.read(row, there)} + {term()}"
        if self.chance(0.25):
            here, there, farther = f"{trip} + 2", f"{trip} + 1", trip
            here, farther = self.pick([(here, farther), (here, farther), (farther, here)])
            value = f"{self.read(row, there)} - {self.read(row, farther)} + {term()}"
        with self.perhaps(0.2):
            self.say(f"{self.element(row, here)} = {value}")
        if self.chance(0.2):
            self.say(
                f"{self.element(self.output(row.dtype, extent), trip)} = {self.read(row, self.pick([here, there]))}"
            )
        if self.near_miss():
            self.say(f"{self.element(row, self.pick([here, there, 1, self.any_place(extent)]))} += {term()}")
        yield
        if self.chance(0.3):
            self.keep(self.read(row, self.pick([1, f"{longer} - 1"])), row.dtype)

    # ---- Elements that a loop updates ----

    def updated_element(self, extent):
        dtype = self.pick([self.real] * 4 + ["float64", self.pick(INTEGERS)])
        term = self.term if "float" in dtype else self.integer
        cells = self.extent("cells", 3) if self.chance(0.5) else None
        array = self.output(dtype, cells) if cells else self.output(dtype)
        unknown = self.declare("cell", self.any_place(cells)) if cells and self.chance(0.4) else 1
        places = [[cell] for cell in self.random.sample([0, unknown, 2], self.between(1, 3))] if cells else [[]]
        if self.chance(0.5):
            with self.perhaps(0.2):
                self.say(f"{self.element(array, *places[0])} = 0")
        trip = yield
        for place in places:
            with self.loop("depth") if self.chance(0.15) else self.perhaps(0.3):
                element, old = self.element(array, *place), self.read(array, *place)
                forms = [f"{element} += {{}}"] * 4 + [f"{element} = {old} - {{}}", f"{element} = {{}}"]
                self.say(self.pick([*forms, f"{element} = max({old}, {dtype}({{}}))"]).format(term()))
        if cells and self.near_miss():
            element = self.element(array, self.pick([f"{trip} % 3", self.any_place(cells)]))
            self.say(self.pick([f"{element} = {term()}", f"{self.element(array, *places[0])} += {element}"]))
        yield
        if self.chance(0.4):
            self.keep(self.read(array, *self.pick(places)), dtype)

    def guarded_element(self, extent):
        """Its place is out of bounds in the threads whose guard fails, or whose loop has no trips."""
        cells = self.extent("cells", self.pick([0, 1, 3, 3]))
        array = self.array("guarded", self.own, [cells], self.real)
        cell = self.declare("cell", self.input(self.own, "int32", [FAR, *range(self.extents[cells] + 1)]))
        yield
        guard = f"{cell} < {cells}{f' and {self.condition()}' if self.chance(0.3) else ''}"
        with self.nested(self.pick([f"if {guard}:", f"for _ in range({cell}, {cells}):"])):
            self.say(f"{self.element(array, cell)} += {self.term()}")
        yield

    def records(self, fields, stem):
        """The subscript of the thread's own record."""
        dtype = np.dtype(fields, align=self.chance(0.7) or stem == "states")
        array = self.array(stem, self.own, [], dtype, is_plain=True)
        texts = [text for text, _ in self.own]
        view = self.arguments[array.names[0]]
        for extent in array.extents:
            self.shapes[extent].pop()
        view.shape, view.strides = (int(np.prod(view.shape)),), (1,)
        return array.names[0], self.flat_index(array, texts)

    def record_fields(self, extent):
        name, at = self.records([("hits", self.pick(["int16", "int32"])), ("mass", self.real)], "bodies")
        body = self.declare("body", f"{name}[{at}]") if self.chance(0.5) else f"{name}[{at}]"
        yield
        with self.guarded_term() as term:
            self.say(f"{body}.mass += {term}")
        with self.nested(f"if {name}[{at}].mass > 0:"):
            self.say(f"{body}.hits += 1")
        yield

    def random_draws(self, extent):
        name, at = self.records([("s0", "uint64"), ("s1", "uint64")], "states")
        draw = f"math.floor(xoroshiro128p_uniform_float32({name}, {at}) * float32(1024))"
        total, dtype = self.accumulator("total")
        yield
        with self.perhaps(0.3):
            self.say(f"{total} += {draw}")
        yield
        if self.chance(0.3):
            self.say(f"{total} -= {draw}")
        self.keep_real(total, dtype)

    # ---- Independent trips ----

    def mapping(self, extent):
        dtype = self.pick([self.real] * 5 + ["bool", self.pick(INTEGERS)])
        row = self.row(extent) if dtype == self.real else self.output(dtype, extent)
        trip = yield
        at = self.pick([trip] * 9 + [f"{extent} - 1 - {trip}"])
        if self.near_miss():
            at = self.pick([f"{trip} // 2", "0", self.any_place(extent), f"{trip} * 3 % {extent}"])
        if dtype == self.real:
            with self.guarded_term() as term:
                self.say(f"{self.element(row, at)} {self.pick(['=', '=', '+=', '-='])} {term}")
        else:
            self.say(f"{self.element(row, at)} = {self.condition() if dtype == 'bool' else self.integer()}")
        if self.chance(0.3):
            other = self.pick([f"({trip} + 1) % {extent}", f"{trip} // 2"]) if self.near_miss() else at
            self.say(f"{self.element(self.output(dtype, extent), trip)} = {self.read(row, other)}")
        yield
        self.variables["row"] += [row] * (dtype == self.real)
        if self.extents[extent] and self.near_miss():
            self.keep(self.read(row, self.pick([0, f"{extent} - 1"])), dtype)

    def inner_sums(self, extent):
        row = self.row(extent)
        trip = yield
        total, _ = self.accumulator("total") if self.chance(0.7) else (self.element(row, trip), None)
        with self.loop("depth", is_even=self.chance(0.7)), self.guarded_term() as term:
            self.say(f"{total} += {term}")
        if total.startswith("total"):
            self.say(f"{self.element(row, trip)} = {total}")
        yield
        self.variables["row"].append(row)

    def scratch(self, extent):
        """A local array of the trip's own, or one that all trips share."""
        row, is_shared = self.row(extent), self.chance(0.4)
        if is_shared:
            cells = self.declare("scratch", f"cuda.local.array(2, {self.real})")
            self.say(f"{cells}[0] = {cells}[1] = 1")
        trip = yield
        if not is_shared:
            cells = self.declare("scratch", f"cuda.local.array(2, {self.real})")
            self.say(f"{cells}[0], {cells}[1] = {self.term()}, {self.term()}")
        self.say(f"{cells}[{self.pick([0, f'{trip} % 2'])}] += {self.term()}")
        self.say(f"{self.element(row, trip)} = {cells}[0] - {cells}[1]")
        yield
        self.variables["row"].append(row)

    def either(self, extent):
        """Two branches, which feed different results."""
        (total, dtype), row = self.accumulator("total"), self.row(extent)
        trip = yield
        value = self.declare("value", self.term())
        for head in (f"if {self.condition()}:", "else:"):
            with self.nested(head):
                forms = [f"{total} += {value}", f"{value} = {self.term()}", f"{self.element(row, trip)} = {value}"]
                for form in self.random.sample([*forms, f"{value} = {self.real}({total})"], self.between(1, 2)):
                    self.say(form)
        self.say(f"{self.element(row, trip)} += {value}")
        yield
        self.keep_real(total, dtype)

    def atomic(self):
        """Its floats are small whole numbers, whose sums have no order."""
        dtype, bins = self.pick(["int32", "int32", "int64", self.real]), self.extent("count", self.pick([1, 5, 32]))
        name = self.array("bins", [], [bins], dtype, range(1, 4), is_plain=True).names[0]
        operation = self.pick(["add", "add", "add", "max", "min"])
        at = self.pick(["0", f"{self.counter()} % {bins}", None]) or f"{self.integer()} % {bins}"
        self.say(f"cuda.atomic.{operation}({name}, {at}, {dtype}({self.integer()} % 8))")

    def atomics(self, extent):
        if self.chance(0.3):
            self.atomic()
        yield
        with self.perhaps(0.3):
            self.atomic()
        yield
        if self.chance(0.2):
            self.atomic()
