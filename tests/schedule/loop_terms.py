"""The values, conditions and heads of loops.

Every float term has the kernel's one type `real`, by conversions that Python and Numba read alike. Only loads are
multiplied, so a product is exact, and its rounding does not depend on what krn fuses.
"""

import math
from contextlib import contextmanager, nullcontext

from loop_arrays import FAR, INTEGERS, ArrayWriter

ORDERINGS = ["<", "<=", ">", ">="]
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class TermWriter(ArrayWriter):
    def __init__(self, seed):
        super().__init__(seed)
        self.variables = {"real": [], "integer": [], "row": []}  # those that terms may read, and the written rows
        self.trips = []  # the subscripts of the loops whose trips have no results of their own
        self.theme = ""
        self.risk = self.pick([0, 0, 0, 0.1, 0.3])
        self.is_inside = False  # whether the thread's indices are within the arrays here
        self.is_entangled = self.chance(0.25)
        self.slides = {}  # by a loop's subscript, its counter where that starts at the thread's index
        self.guards = []  # of the loads in the term that is being written, where a statement can test them

    def near_miss(self):
        """Whether to write what the theme's step must refuse, or take care over."""
        return self.chance(self.risk)

    # ---- Loads ----

    def some_own(self):
        """The thread's subscripts on which a load depends."""
        if self.theme == "share" and self.chance(0.6):
            return []
        if self.chance(0.85 if self.theme == "tile" else 0.25):
            left_out = self.pick(self.own)
            return [own for own in self.own if own != left_out and self.chance(0.8)]
        return list(self.own)

    def moved(self, subscript, guards):
        """Another subscript of an axis, with the guard that it needs."""
        (text, extent), shift = subscript, self.between(1, 3)
        kind = self.pick(["wrapped", "shifted", "shifted", "listed", "far", "far", "real"])
        if kind == "wrapped":
            if self.chance(0.2):
                return f"({text} - {self.input(self.trips[-1:], 'int32', [-1, 0, 1, 40])}) % {extent}", extent
            forms = [f"({text} + {shift}) % {extent}", f"min({text} + {shift}, {extent} - 1)", f"{text} // 2"]
            return self.pick([*forms, f"max({text} - {shift}, 0)", f"{extent} - 1 - {text}"]), extent
        if kind == "shifted":
            text, guard = self.pick([(f"{text} + {shift}", f"{{}} < {extent}"), (f"{text} - {shift}", "{} >= 0")])
            guards.append(guard.format(text))
            return text, extent
        table = self.extent("entries", self.between(1, 9))
        dtype = self.real if kind == "real" else self.pick(["int32", "int64"])
        beyond = {"int32": [FAR, -FAR], "int64": [FAR, 2**32, -(2**32)]}.get(dtype, [0.5, -0.5, 2.0**32, math.nan])
        values = [*range(self.extents[table]), *beyond * (kind != "listed")]
        text = self.input([*self.some_own(), subscript][-self.between(1, 2) :], dtype, values)
        guards += [f"0 <= {text} < {table}"] * (kind != "listed")
        return f"int({text})" if kind == "real" else text, table

    def windowed(self, subscripts, guards):
        """Adds the last subscript to one of the thread's, as a convolution does."""
        (trip, length), at = subscripts.pop(), self.random.randrange(len(subscripts))
        own, extent = subscripts[at]
        if self.chance(0.4):
            subscripts[at] = f"{own} + {trip}", self.extent("span", self.extents[extent] + self.extents[length])
        else:
            subscripts[at] = f"{own} + {trip} - {self.pick(['1', '2', f'{length} // 2'])}", extent
            guards.append(f"0 <= {subscripts[at][0]} < {extent}")

    def load(self, dtype=None, style=None):
        own, guards = self.some_own(), []
        trips = [trip for trip in self.trips if self.chance(0.9)]
        subscripts = own + trips
        if trips and trips[-1] in self.slides and self.chance(0.6):
            subscripts = [*own[: self.between(0, 1)], self.slides[trips[-1]]]
        elif subscripts and self.variables["integer"] and self.chance(0.1):
            subscripts[-1] = f"{self.pick(self.variables['integer'])} % {subscripts[-1][1]}", subscripts[-1][1]
        elif own and trips and self.chance(0.25 if self.theme == "tile" else 0.08):
            self.windowed(subscripts, guards)
        elif subscripts and self.chance(0.15):
            subscripts[-1] = self.moved(subscripts[-1], guards)
        if dtype:
            element, otherwise = self.input(subscripts, dtype, style), "False" if dtype == "bool" else f"{dtype}(1)"
        elif self.chance(0.9):
            element, otherwise = self.input(subscripts, self.real, style), f"{self.real}(1)"
        else:
            narrow = self.input(subscripts, self.pick(["float16", "float32", "uint8", "int16", "bool"]), "small")
            element, otherwise = f"{self.real}({narrow})", f"{self.real}(0)"
        if guards and self.guards is not None and self.chance(0.6):
            self.guards += guards
            return element
        return f"({element} if {' and '.join(guards)} else {otherwise})" if guards else element

    # ---- Terms ----

    def small(self):
        return self.load(style="small")

    def contender(self):
        """A term for a comparison, often rich in ties and NaN."""
        if self.variables["real"] and self.chance(0.3):
            return self.pick(self.variables["real"])
        return self.alone(lambda: self.load(style="tied")) if self.chance(0.6) else self.term()

    def costly(self):
        """The functions that may be off by some ulps are rounded to whole numbers, far from any tie."""
        real, half = self.real, f"{self.real}(0.5)"
        return self.pick(
            [
                lambda: f"math.sqrt(abs({self.load()}))",
                lambda: f"{self.load()} / (abs({self.load()}) + {real}(3))",
                lambda: f"math.floor(math.cos({self.small()}) * {real}(4) + {half}) * {self.load()}",
                lambda: f"math.floor(math.exp({self.small()}) + {half}) * {self.load()}",
            ]
        )()

    def earlier(self):
        """A load, with something that the thread has computed or stored."""
        rows = [row for row in self.variables["row"] if self.trips and row.extents[-1] == self.trips[-1][1]]
        if rows and self.chance(0.6):
            trip, extent = self.trips[-1]
            return self.read(self.pick(rows), self.pick([trip, trip, trip, f"{extent} - 1 - {trip}", 0]))
        return f"({self.load()} - {self.pick(self.variables['real'])})" if self.variables["real"] else self.load()

    def any_term(self):
        if self.chance(0.6 if self.theme == "share" else 0.1):
            return self.costly()
        if (self.variables["real"] or self.variables["row"]) and self.chance(0.4):
            return self.earlier()
        forms = [self.load] * (1 if self.theme == "tile" else 6) + [lambda: f"{self.load()} * {self.load()}"] * 5
        forms += [
            lambda: f"abs({self.load()} - {self.load()})",
            lambda: f"{self.real}(one_of({self.load()}, {self.load()}, {self.counter()} % 2))",
            lambda: f"square({self.small()} - {self.small()})",
            lambda: f"cuda.fma({self.load()} - {self.load()}, {self.load()}, {self.load()})",
            lambda: f"{self.real}({self.counter()} % 5) * {self.load()}",
            lambda: f"({self.load()} if {self.condition()} else -{self.load()})",
            lambda: f"{self.pick(['min', 'max'])}({self.load()}, {self.real}(1))",
        ]
        return self.pick(forms)()

    def alone(self, write):
        """What `write` gives, with each guard inside it."""
        outer, self.guards = self.guards, None
        text = write()
        self.guards = outer
        return text

    def term(self):
        return self.alone(self.any_term)

    @contextmanager
    def guarded_term(self, share=0.25):
        """A term for a statement, which may stand under a condition."""
        self.guards = [self.condition()] if self.chance(share) else []
        term = self.any_term()
        with self.nested(f"if {' and '.join(self.guards)}:") if self.guards else nullcontext():
            yield term

    def counter(self):
        return self.pick(self.trips or self.own)[0]

    def integer(self):
        def load():
            return f"int64({self.load(self.pick([*INTEGERS, 'bool']))})"

        forms = [load] * 4 + [lambda: f"{load()} * ({self.counter()} % 7)", lambda: f"({load()} >> 1)"]
        forms += [lambda: f"({self.counter()} + {self.pick(self.own)[0]})", lambda: f"int64({self.load()} > 0)"]
        if self.variables["integer"] and self.chance(0.3):
            return f"({self.pick(self.variables['integer'])} % 11)"
        if self.chance(0.03):
            return f"cuda.{self.pick(['threadIdx', 'blockIdx', 'blockDim'])}.{self.pick('xxy')}"
        return self.alone(self.pick(forms))

    def condition(self):
        counter, own = self.counter(), self.pick(self.own)[0]
        forms = [
            lambda: f"{self.load()} {self.pick([*ORDERINGS, '!='])} 0",
            lambda: f"{self.load()} {self.pick(ORDERINGS)} {self.scalar('limit', self.between(-2, 2), self.real)}",
            lambda: self.load("bool"),
            lambda: self.scalar("wanted", self.chance(0.7), "bool"),
            lambda: f"not math.isnan({self.load()})",
            lambda: f"{counter} % 3 != 1",
            lambda: f"({counter} + {own}) % 4 {self.pick(['==', '!='])} 0",
            lambda: f"{counter} {self.pick(['!=', '<', '>='])} {own if own != counter else self.between(0, 9)}",
            lambda: f"{self.scalar('mode', self.pick([0, 1, 1, 1]), 'int32')} > 0",
        ]
        known = [f"{name} {self.pick(ORDERINGS)} 0" for name in self.variables["real"]]
        known += [f"{name} % 3 != 1" for name in self.variables["integer"]]
        return self.pick(known) if known and self.chance(0.4) else self.alone(self.pick(forms))

    def perhaps(self, share):
        return self.nested(f"if {self.condition()}:") if self.chance(share) else nullcontext()

    # ---- Loops ----

    def uneven_bound(self, extent):
        most, own = self.extents[extent], self.pick(self.own)[0]
        if self.chance(0.4):
            return self.pick([f"min({own}, {extent})", f"{own} * 7 % ({extent} + 1)"])
        return self.input(self.own, self.pick(["int32", "int64", "int16"]), [0, most, *range(most + 1)])

    def bounds(self, extent, is_even):
        """A start, a stop and a step, whose trips lie within the extent."""
        low, high = self.pick(["0"] * 6 + ["1", "3"]), self.pick([extent] * 8 + [f"{extent} - 1", f"{extent} // 2"])
        if not is_even:
            low = self.uneven_bound(extent) if self.chance(0.3) else low
            high = self.uneven_bound(extent) if low == "0" or self.chance(0.6) else high
        step = self.pick([1] * 12 + [2, 3, -1, -1, -2, -5])
        if step < 0:
            return f"{high} - 1", str(int(low) - 1) if low.isdigit() else f"{low} - 1", step
        return low, high, self.scalar("step", self.between(1, 3), "int32") if self.near_miss() else step

    @contextmanager
    def sliding_loop(self, extent, counter, comment):
        """Each thread has as many trips, from a start of its own."""
        (own, side), place = self.pick(self.own), self.name("place")
        if self.chance(0.25):
            own = self.input(self.own, "int64", [0, 3, 2**31 - 2, 2**32, -(2**33)])
        else:
            self.slides[counter, extent] = place, self.extent("span", self.extents[side] + self.extents[extent])
        with self.nested(f"for {place} in range({own}, {own} + {extent}):{comment}"):
            self.say(f"{counter} = {place} - {own}")
            yield

    @contextmanager
    def while_loop(self, counter, bounds, comment, advances_first):
        start, stop, step = bounds
        falls = str(step).startswith("-")
        advance = f"{counter} -= {-step}" if falls and self.chance(0.8) else f"{counter} += {step}"
        ordering, edge = (">", f"{stop} + 1") if falls else ("<", f"{stop} - 1")
        tests = [f"{counter} {ordering} {stop}"] * 3 + [f"{counter} {ordering}= {edge}"]
        test = self.pick([*tests, f"{stop} {MIRRORED[ordering]} {counter}"])
        index = self.name("next") if advances_first else counter
        self.say(f"{index} = int64({start})" if "[" in start or "(" in start else f"{index} = {start}")
        with self.nested(f"while {test.replace(counter, index)}:{comment}"):
            if advances_first:
                self.say(f"{counter} = {index}")
                self.say(advance.replace(counter, index))
            yield
            if not advances_first:
                self.say(advance)

    @contextmanager
    def range_loop(self, counter, bounds, comment):
        """A range keeps its bounds and its count, whatever its body assigns."""
        start, stop, step = bounds
        changed = self.name("bound") if self.near_miss() else None
        if changed:
            self.say(f"{changed} = {stop}")
        values = [start, changed or stop, str(step)]
        values = f"range({', '.join(values if step != 1 else values[start == '0' : 2])})"
        with self.nested(f"for {counter} in {f'reversed({values})' if self.chance(0.04) else values}:{comment}"):
            yield
            if changed:
                self.say(f"{self.pick([changed, counter])} -= 1")

    @contextmanager
    def loop(self, extent, suits="", is_even=True, may_continue=False, counter=None):
        """A comment on the loop's line names the steps that are worth a try there."""
        counter, comment = counter or self.name("trip"), f"  # {suits}" * bool(suits)
        if self.is_inside and self.chance(self.risk if self.theme in ("tile", "share") else 0.08):
            head = self.sliding_loop(extent, counter, comment)
        elif self.chance(0.18):
            head = self.while_loop(counter, self.bounds(extent, is_even), comment, may_continue or self.chance(0.2))
        else:
            head = self.range_loop(counter, self.bounds(extent, is_even), comment)
        with head:
            self.trips.append((counter, extent))
            yield counter
            self.trips.pop()
