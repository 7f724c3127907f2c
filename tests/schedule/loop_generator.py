"""Makes a race-free kernel whose threads loop, with its arguments and its launch, from a seed.

Each kernel has a theme: the step that it is written for. It is a frame, which gives threads their indices, around a few
parts. Some kernels have near misses, where that step would be wrong if it were careless.
"""

import itertools
import math
import re
from contextlib import ExitStack, contextmanager, nullcontext

import numpy as np

from loop_arrays import INTEGERS
from loop_jobs import JobWriter
from loop_terms import ORDERINGS
from writer import AXES, Case, View

THEMES = ["promote", "team", "tile", "axis", "registers", "team", "stage", "promote", "tickets", "share", "divide"]
THEMES += ["recompute", "axis"]
PARAMETER_BYTES = 960  # of OpenCL's 1,024, which also hold the launch's sizes
BLANK = 77  # in the slots that no thread takes
HEAD = """\
import math

from numba import cuda, float32, float64, int8, int16, int32, int64, uint8, uint16, uint32
from numba.cuda.random import xoroshiro128p_uniform_float32
"""
HELPERS = {
    "fetch": ["def fetch(array, at):", "    return array[at]"],
    "square": ["def square(gap):", "    return gap * gap"],
    "one_of": [
        "def one_of(one, other, which):",
        "    pair = cuda.local.array(2, float64)",
        "    pair[0], pair[1] = one, other",
        "    return pair[which]",
    ],
    "put_in_order": [
        "def put_in_order(array, one, other):",
        "    if array[one] > array[other]:",
        "        array[one], array[other] = array[other], array[one]",
    ],
}

REDUCTIONS = "float_sum " * 4 + "integer_sum integer_sum extreme best_place best_place best_place flag nested_sum "
CARRIED = "scan scan scan recurrence followed_place last_value delayed compaction own_pointer either either "
CARRIED += "search " * 3
UPDATES = "updated_element " * 4 + "guarded_element recurrence recurrence followed_place record_fields random_draws "
INDEPENDENT = "mapping " * 9 + "inner_sums atomics " * 3 + "scratch "
PRODUCTS = "float_sum " * 5 + "nested_sum nested_sum updated_element extreme best_place integer_sum "
JOBS = {"promote": UPDATES * 2 + "mapping scan", "axis": INDEPENDENT, "tile": PRODUCTS, "share": PRODUCTS}
JOBS["team"] = REDUCTIONS * 2 + CARRIED + INDEPENDENT + "updated_element updated_element random_draws"
ANY_JOB = REDUCTIONS + CARRIED + UPDATES + INDEPENDENT


class LoopGenerator(JobWriter):
    def __init__(self, seed, theme):
        super().__init__(seed)
        self.theme = theme
        self.helpers, self.unordered = [], []
        self.rank = self.pick({"tile": [2, 2, 2, 3], "divide": [1, 2, 2, 3]}.get(self.theme, [1, 1, 1, 2, 2, 3]))
        self.is_cooperative = self.theme == "promote" and self.chance(0.12)
        self.rank = 1 if self.is_cooperative else self.rank
        self.indices = list("ijk"[: self.rank])
        self.own = [(index, f"n{axis}") for axis, index in enumerate(self.indices)]
        self.choose_extents()

    def choose_extents(self):
        """The model takes some microseconds for a trip, so threads and trips share a budget."""
        is_long = self.theme in ("team", "axis", "tile", "share")
        lengths = [0, 1, 2, 3, 4, 8, 9, 16] + [17, 24, 31, 32, 33, 50, 64, 70] * (1 + is_long)
        length = self.pick(lengths + [129, 256, 300, 1100] * is_long)
        threads = min(self.pick([1500, 4000, 8000, 16000]) // max(length, 6), 700)
        side = max(round(threads ** (1 / self.rank)), 2)
        for axis in range(self.rank):
            extent = self.between(1 + side // 3, side + side // 3) if self.chance(0.9) else self.between(1, 3)
            if self.regular or (self.theme == "divide" and self.chance(0.7)):
                unit = self.pick([4, 8, 16] if side > 12 else [2, 4])
                extent = -(-extent // unit) * unit
            self.extents[f"n{axis}"] = 0 if not axis and self.chance(0.015) else extent
        self.extents |= {
            "length": length,
            "depth": self.pick([0, 1, 2, 2, 3, 3, 4, 4, 5]),
            "rounds": self.pick([1, 2, 3]),
        }

    # ---- Parts ----

    def jump(self, kinds):
        with self.nested(f"if {self.condition()}:"):
            self.say(self.pick(kinds))

    def suited_step(self):
        return self.theme if self.theme in ("axis", "team", "tile", "share") else "any"

    def long_loop(self):
        names = JOBS.get(self.theme, ANY_JOB).split()
        count = self.pick([1, 1, 1, 2, 2, 3])
        jobs = [
            getattr(self, self.pick(ANY_JOB.split() if self.near_miss() else names))("length") for _ in range(count)
        ]
        for job in jobs:
            next(job)
        jumps = ["continue"] * self.chance(0.15) + [self.pick(["break", "return"])] * self.near_miss()
        if self.theme == "promote" and self.chance(0.15):
            jumps += ["break", "return"]
        counter = self.declare("trip", "-1") if self.near_miss() else None
        is_even = not self.near_miss() if self.theme in ("tile", "share") else self.chance(0.7)
        with self.loop("length", self.suited_step(), is_even, "continue" in jumps, counter) as trip:
            jump_at = self.between(0, count) if jumps else None
            for at, job in enumerate([*jobs, None]):
                if at == jump_at:
                    self.jump(jumps)
                if job:
                    job.send(trip)
        for job in jobs:
            next(job, None)
        if counter:
            self.keep(counter, "int32")

    def two_passes(self):
        """The second loop overwrites the row that the first has stored, as a softmax does."""
        row, (total, _) = self.output(self.real, "length"), self.accumulator("total")
        shift, source = self.declare("shift", self.term()), self.output(self.real, "length")
        bounds, comment = self.bounds("length", self.chance(0.8)), f"  # {self.suited_step()}"

        def meddlers(at):
            stores = [f"{self.element(array, at)} = {shift}" for array in (source, row)]
            return [*stores, f"{shift} += {self.real}(1)", f"{total} += {self.read(row, at)}"]

        for turn in range(2):
            trip = self.name("trip")
            with self.range_loop(trip, self.bounds("length", True) if self.near_miss() else bounds, comment):
                self.trips.append((trip, "length"))
                element = self.element(row, trip)
                with self.perhaps(self.risk):
                    if turn:
                        forms = [f"{element} -= {total}", f"{element} /= abs({total}) + {self.real}(3)"]
                        self.say(self.pick([*forms, f"{element} = {self.read(row, trip)} + {self.term()}"]))
                    else:
                        self.say(
                            f"{element} = {self.read(source, trip) if self.chance(0.3) else self.term()} - {shift}"
                        )
                if not turn:
                    self.say(f"{total} += {self.read(row, trip)}")
                if self.near_miss():
                    self.say(self.pick(meddlers(self.pick([trip, f"{trip} // 2", f"length - 1 - {trip}"]))))
                if self.near_miss():
                    self.jump(["continue", "break", "return"])
                self.trips.pop()
            if self.extents["length"] and self.near_miss():
                self.say(self.pick(meddlers(0)))
            if self.near_miss():
                self.jump(["return"])
        self.variables["row"].append(row)

    def wrapping_loop(self):
        """Subscripts count from the row's end in some threads, which then touch an element twice."""
        length, trip = self.extents["length"], self.name("trip")
        source, row = (self.array(stem, self.own, ["length"], self.real, wraps=True) for stem in ("reals", "out"))
        start = self.input(self.own, self.pick(["int32", "int64"]), [0, 0, 1, *range(1 - length, length)])
        bounds = self.pick([(start, "length", self.pick([1, 1, 2])), ("length - 1", f"{start} - 1", -1)])
        total, dtype = self.accumulator("total")
        with self.range_loop(trip, bounds, f"  # {self.suited_step()}"):
            value = self.read(source, self.pick([trip, trip, f"{trip} - 1", f"-{trip}"]))
            forms = [f"{total} += {value}", f"{self.element(row, trip)} += {value}"]
            self.say(self.pick([*forms, f"{self.element(row, trip)} = {self.read(row, f'{trip} - 1')} + {value}"]))
        self.keep_real(total, dtype)

    def local_array(self):
        size, dtype = self.pick([2, 3, 4, 5, 9]), self.pick([self.real] * 3 + [self.pick(INTEGERS)])
        term, extent = self.term if dtype == self.real else self.integer, self.extent("size", size)
        window, is_square = self.name("window"), size < 4 and self.chance(0.3)
        self.say(f"{window} = cuda.local.array({(2, size) if is_square else size}, {dtype})")
        if is_square:
            with self.nested(f"for column in range({size}):"):
                self.say(f"{window}[0, column] = {window}[1, column] = column")
            whole, window = window, self.declare("half", f"{window}[{self.pick([0, 1, -1])}]")
        filled = self.declare("filled", "0") if self.chance(0.3) else None
        with self.short_loop(extent, is_literal=True) as trip:
            self.say(f"{window}[{filled or trip}] = {term()}")
            if filled:
                self.say(f"{filled} += 1")
        for _ in range(self.between(0, 2)):
            self.rework(window, size, term)
        if is_square:
            self.say(f"{window}[0] += {whole}[0, -1] + {whole}[1, 0]")
        if self.chance(0.4):
            self.keep(f"{window}[{self.any_place(extent) if self.near_miss() else self.between(-1, size - 1)}]", dtype)
            return
        row = self.output(dtype, extent)
        with self.short_loop(extent, is_literal=self.chance(0.8)) as trip:
            self.say(f"{self.element(row, trip)} = {window}[{trip}]")

    def rework(self, window, size, term):
        kind = self.pick(["sort", "sort", "prefix", "shift", "sums", "insertion" if self.near_miss() else "reverse"])
        if kind == "sort":
            with self.nested(f"for done in range({size}):"), self.nested(f"for at in range({size - 1} - done):"):
                if self.chance(0.5):
                    self.say(f"put_in_order({window}, at, at + 1)")
                    return
                with self.nested(f"if {window}[at] {self.pick(ORDERINGS)} {window}[at + 1]:"):
                    self.say(f"{window}[at], {window}[at + 1] = {window}[at + 1], {window}[at]")
        elif kind == "insertion":
            self.say(f"at = {size - 1}")
            with self.nested(f"while at > 0 and {window}[at - 1] > {window}[at]:"):
                self.say(f"{window}[at], {window}[at - 1] = {window}[at - 1], {window}[at]")
                self.say("at -= 1")
        elif kind == "reverse":
            with self.nested(f"for at in range({size // 2}):"):
                self.say(f"{window}[at], {window}[-1 - at] = {window}[-1 - at], {window}[at]")
        elif kind == "prefix":
            with self.nested(f"for at in range(1, {size}):"):
                if self.chance(0.3):
                    with self.nested(f"if {window}[at] < 0:"):
                        self.say(self.pick(["continue", "break"]))
                self.say(f"{window}[at] += {window}[at - 1]")
        else:
            with self.loop("length", "any", is_even=self.chance(0.7)) as trip:
                with self.nested(f"for at in range({size - 1}, 0, -1):"):
                    self.say(f"{window}[at] {'=' if kind == 'shift' else '+='} {window}[at - 1]")
                self.say(f"{window}[{f'{trip} % {size}' if self.near_miss() else 0}] = {term()}")

    @contextmanager
    def short_loop(self, extent, is_literal):
        trip, size = self.name("trip"), self.extents[extent]
        with self.nested(f"for {trip} in range({size if is_literal else extent}):"):
            self.trips.append((trip, extent))
            yield trip
            self.trips.pop()

    def quotients(self):
        """Of an index, perhaps shifted or negative, by a divisor that the lanes may not divide."""
        value = self.pick([4, 8, 12, 16, 32, 48] if not self.near_miss() else [1, 3, 6, 7, -4, -8])
        divisor = self.pick([str(value), None, None]) or self.scalar("divisor", value, self.pick(["int32", "int64"]))
        if self.chance(0.2):
            divisor = f"({divisor} * {self.scalar('factor', self.between(1, 3), 'int32')})"
        index = self.pick(self.indices)
        shifted = [f"({index} + 1)", f"({index} - 6)", f"({index} - 16)", f"(2 * {index})", f"(9 - {index})"]
        index = self.pick(shifted) if self.chance(0.3) else index
        if self.near_miss():
            divisor = self.pick([f"({divisor} + 4 * ({self.indices[0]} % 2) * {divisor})", f"({divisor} * 3)"])
        if self.chance(0.3):
            high, low = self.name("high"), self.name("low")
            self.say(f"{high}, {low} = divmod({index}, {divisor})")
        else:
            high, low = self.declare("high", f"{index} // {divisor}"), self.declare("low", f"{index} % {divisor}")
        self.keep(f"{high} * 1000 + {low}{self.pick(['', f' + {high} % 3 * 100', f' + {low} // 2 * 64'])}", "int64")
        if value > 0 and self.chance(0.6):
            width = self.extent("width", value)
            self.keep(self.input([(f"{index} % {width}", width)], self.real), self.real)

    def short_row(self):
        size = self.pick([2, 3, 3, 4, 5, 8, 9])
        dtype = self.pick([self.real] * 4 + ["bool", self.pick(INTEGERS), self.pick(INTEGERS)])
        term = self.term if dtype == self.real else self.condition if dtype == "bool" else self.integer
        extent = self.extent("size", size)
        row = self.output(dtype, extent)
        self.say(f"# stage {row.names[0]}")
        with self.perhaps(0.2):
            if size < 6 and self.chance(0.4):
                for at in self.random.sample(range(size), size - self.chance(0.3)):
                    with self.perhaps(0.2):
                        self.say(f"{self.element(row, at)} = {term()}")
                    if self.chance(0.08):
                        self.jump(["return"])
            else:
                sign = "+=" if dtype != "bool" and self.chance(0.15) else "="
                with self.short_loop(extent, is_literal=self.chance(0.7)) as trip, self.perhaps(0.25):
                    self.say(f"{self.element(row, self.pick([trip] * 4 + [f'{size - 1} - {trip}']))} {sign} {term()}")
        if self.chance(0.2):
            with self.perhaps(0.7):
                self.say(f"{self.element(row, self.any_place(extent) if self.near_miss() else 1)} = {term()}")
        if self.near_miss():
            self.keep(self.read(row, self.pick([0, self.any_place(extent)])), dtype)

    def tickets(self):
        """Each slot gets its taker's number, so a slot that two threads take loses one of them."""
        sites, most = 1 + self.near_miss(), self.pick([1, 1, 1, 2, 3])
        loops = self.near_miss() or self.chance(0.1)
        takers = math.prod(self.extents[extent] for _, extent in self.own) * (self.extents["depth"] if loops else 1)
        capacity = self.extent("capacity", takers * sites * most + 6)
        dtype, cells = self.pick(["int32", "int32", "int64", "uint32"]), self.extent("cells", self.pick([1, 1, 3]))
        counts_down = dtype != "uint32" and self.chance(0.1)
        start = self.extents[capacity] - 1 if counts_down else self.pick([0, 0, 5])
        count = self.array("count", [], [cells], dtype, [start], is_plain=True).names[0]
        self.say(f"# tickets {count}")
        is_divided = self.extents[cells] > 1 and self.near_miss()
        cell = f"{self.indices[0]} % 2" if is_divided else str(self.between(-1, self.extents[cells] - 1))
        kinds = ["int64", *self.random.sample([self.real, "int8", "int64"], self.between(0, 2))]
        shape = [self.extent("sides", 2)] * is_divided + [capacity]
        lists = [self.array("kept", [], shape, kind, [BLANK], is_plain=True) for kind in kinds]
        self.unordered.append([each.names[0] for each in lists])
        for site in range(sites):
            with self.loop("depth", is_even=self.chance(0.5)) if loops else nullcontext(), self.perhaps(0.8):
                amount = self.declare("amount", f"{self.integer()} % {most + 1}") if self.chance(0.2) else str(most)
                take = f"cuda.atomic.add({count}, {cell}, {'-' * counts_down}{amount})"
                if amount == "1" and len(lists) == 1 and not counts_down and self.chance(0.6):
                    self.fill_slot(lists, [cell] * is_divided + [take], site)
                    continue
                slot = self.declare("slot", take)
                with ExitStack() as stack:
                    if amount != "1":
                        stack.enter_context(self.nested(f"for extra in range({amount}):"))
                        slot = f"{slot} {'-' if counts_down else '+'} extra"
                    if self.chance(0.3):
                        stack.enter_context(self.nested(f"if {slot} < {capacity}:"))
                    self.fill_slot(
                        lists, [cell] * is_divided + [slot], f"{site} + 2 * extra" if amount != "1" else site
                    )
        if self.near_miss():
            self.say(f"cuda.atomic.add({count}, {self.extents[cells] - 1}, 0)")

    def fill_slot(self, lists, place, salt):
        taker = " + ".join(f"{text} * {1000**at * 100}" for at, (text, _) in enumerate(self.own + self.trips))
        self.say(f"{self.element(lists[0], *place)} = {taker} + {salt}")
        for each in lists[1:]:
            self.say(f"{self.element(each, *place)} = {self.term() if each.dtype == self.real else self.integer()}")

    def side_effect(self):
        """What must happen once for a logical thread, however many serve it."""
        if self.chance(0.5):
            self.atomic()
            return
        element = self.output(self.real)
        self.say(f"{self.element(element)} += {self.term()}")
        if self.chance(0.5):
            self.variables["real"].append(self.declare("value", self.read(element)))

    # ---- Around a part ----

    @contextmanager
    def outer_loop(self):
        """Its trips have results of their own, or else update the same ones."""
        with self.loop("rounds", "outer", is_even=self.theme in ("tile", "share") or self.chance(0.6)):
            around = self.own, self.trips
            self.own = [*self.own, self.trips[-1]] if self.theme == "tickets" or self.chance(0.6) else self.own
            self.trips = []
            yield
            self.own, self.trips = around

    @contextmanager
    def helper(self):
        """Moves the lines into a function of all the names that they use."""
        start, known = len(self.lines), [*self.indices, *self.variables["real"], *self.variables["integer"]]
        with self.scope():
            yield
        lines = [line[4 * (self.depth - 1) :] for line in self.lines[start:]]
        words = set(re.findall(r"\w+", "\n".join(lines)))
        names = [name for name in dict.fromkeys([*self.arguments, *self.extents, *known]) if name in words]
        call = f"{self.name('part')}({', '.join(names)})"
        self.helpers.append([f"def {call}:", *lines])
        del self.lines[start:]
        self.say(call)
        if self.theme != "tickets" and self.chance(0.15):
            self.say(call)

    def part(self, write):
        with self.helper() if self.chance(0.12) else nullcontext():
            self.rows, self.rows_at = {}, len(self.lines)
            if self.chance(0.1):
                self.jump(["return"])
            is_conditional = self.chance(0.15)
            with self.perhaps(is_conditional), self.outer_loop() if self.chance(0.12) else nullcontext():
                write()
            if is_conditional and self.chance(0.4):
                with self.nested("else:"):
                    write()
            views = ["    " * self.depth + f"{name} = {view}" for view, name in self.rows.items()]
            self.lines[self.rows_at : self.rows_at] = views

    def body(self):
        self.is_inside = True
        own = {"registers": self.local_array, "divide": self.quotients, "stage": self.short_row}
        own = (own | {"tickets": self.tickets, "recompute": self.two_passes}).get(self.theme, self.long_loop)
        parts = [own] * self.pick([1, 1, 1, 2, 2, 3] if self.theme in ("team", "promote") else [1, 1, 1, 2])
        others = [self.side_effect] * 3 + [self.long_loop, self.long_loop, self.local_array, self.quotients]
        if self.chance(0.3):
            parts.insert(self.between(0, len(parts)), self.pick(others))
        if self.theme in ("team", "axis", "promote") and self.chance(0.2):
            parts[0] = self.pick([self.wrapping_loop, self.wrapping_loop, self.two_passes])
        for write in parts:
            self.part(write)

    # ---- Frames ----

    def guarded_body(self, own):
        if self.chance(0.6):
            with self.nested(f"if {' and '.join(f'{index} < {extent}' for index, extent in own)}:"):
                self.body()
            return
        with self.nested(f"if {' or '.join(f'{index} >= {extent}' for index, extent in own)}:"):
            self.say("return")
        self.body()

    def launch_over(self, extents):
        self.choose_block(len(extents))
        self.cover(extents)

    def plain_frame(self):
        own = self.random.sample(self.own, self.rank)
        extents = tuple(self.extents[extent] for _, extent in own)
        self.launch_over(extents)
        self.name_indices([index for index, _ in own])
        if all(extents) and self.chance(0.15):
            self.threads = extents
            self.body()
        else:
            self.guarded_body(own)

    def flat_frame(self):
        """One axis of the launch holds several indices."""
        apart = self.own[-1:] if self.rank == 3 and self.chance(0.4) else []
        folded = self.own[: self.rank - len(apart)]
        extents = [extent for _, extent in folded]
        self.launch_over([math.prod(map(self.extents.get, extents)), *(self.extents[each] for _, each in apart)])
        self.name_indices(["flat", *(index for index, _ in apart)])
        style = self.pick(["stepwise", "direct", "divmod"])
        for at in range(len(folded) - 1, 0, -1):
            (index, extent), inner = folded[at], " * ".join(extents[at + 1 :])
            if style == "direct":
                self.say(f"{index} = flat{f' // {inner}' * bool(inner)} % {extent}")
            elif style == "divmod":
                self.say(f"flat, {index} = divmod(flat, {extent})")
            else:
                self.say(f"{index} = flat % {extent}")
                self.say(f"flat //= {extent}")
        self.say(f"i = flat // ({' * '.join(extents[1:])})" if style == "direct" and extents[1:] else "i = flat")
        self.guarded_body([self.own[0], *apart])

    def striding_frame(self):
        own = self.random.sample(self.own, self.rank)
        self.choose_block(self.rank)
        self.threads = tuple(side * self.between(1, 3) for side in self.block)
        self.name_indices([f"start_{axis}" for axis in AXES[: self.rank]])
        self.stride(list(zip(own, AXES)))

    def stride(self, pairs):
        if not pairs:
            self.body()
            return
        (index, extent), axis = pairs[0]
        step = f"cuda.gridDim.{axis} * cuda.blockDim.{axis}"
        step = "cuda.gridsize(1)" if axis == "x" and self.chance(0.5) else step
        if self.chance(0.7):
            with self.nested(f"for {index} in range(start_{axis}, {extent}, {step}):  # outer"):
                self.stride(pairs[1:])
            return
        self.say(f"{index} = start_{axis}")
        with self.nested(f"while {index} < {extent}:  # outer"):
            self.stride(pairs[1:])
            self.say(f"{index} += {step}")

    def cooperative_frame(self):
        """A loop updates a shared element, which a neighbour reads after it or between its trips."""
        self.launch_over([self.extents["n0"]])
        side, total = self.block[0], self.declare("total", f"{self.real}(0)")
        self.say(f"partial = cuda.shared.array({side}, {self.real})")
        self.say("i, thread = cuda.grid(1), cuda.threadIdx.x")
        self.say("partial[thread] = 1")
        self.say("cuda.syncthreads()")
        if self.chance(0.3):
            with self.nested("if i >= n0:"):
                self.say("return")
        with self.loop("length"):
            with self.nested("if i < n0:"), self.guarded_term() as term:
                self.say(f"partial[thread] += {term}")
            if self.chance(0.5):
                self.say("cuda.syncthreads()")
                neighbour = f"partial[{self.pick([f'(thread + 1) % {side}', '0'])}]"
                self.say(self.pick([f"{total} += {neighbour}", f"partial[(thread + 1) % {side}] += {self.real}(1)"]))
                self.say("cuda.syncthreads()")
        self.say("cuda.syncthreads()")
        with self.nested("if i < n0:"):
            self.keep(f"{total} + partial[{side - 1} - thread]", self.real)

    # ---- The whole text ----

    def define_extents(self):
        """Each is a parameter, a literal, or the shape of an array. Now and then every use names another array."""
        text, definitions = "\n".join(self.lines), []
        for name, value in self.extents.items():
            if not re.search(rf"\b{name}\b", text):
                continue
            shapes = self.shapes.get(name, [])
            if shapes and self.chance(0.2):
                text = re.sub(rf"\b{name}\b", lambda _, shapes=shapes: self.pick(shapes), text)
            elif shapes and self.chance(0.75):
                definitions.append(f"    {name} = {self.pick(shapes)}")
            elif self.chance(0.3):
                definitions.append(f"    {name} = {value}")
            else:
                self.arguments[name] = np.dtype(self.pick(["int32", "int64"])).type(value)
        return [*definitions, text]

    def case(self):
        frames = [self.plain_frame] * 7 + [self.flat_frame] * (20 if self.theme == "divide" else 1)
        self.pick([self.cooperative_frame] if self.is_cooperative else [*frames, self.striding_frame])()
        lines = self.define_extents()
        functions = ["\n".join(helper) for helper in self.helpers]
        functions.append("\n".join([f"def generated({', '.join(self.arguments)}):", *lines]))
        functions[:0] = ["\n".join(helper) for name, helper in HELPERS.items() if f"{name}(" in "".join(functions)]
        decorators = ["@cuda.jit(device=True)"] * (len(functions) - 1) + ["@cuda.jit"]
        source = HEAD + "".join(f"\n\n{decorator}\n{text}\n" for decorator, text in zip(decorators, functions))
        return Case(source, self.arguments, self.threads, self.block, theme=self.theme, unordered=self.unordered)


def parameter_bytes(case):
    return sum(12 + 8 * len(value.shape) if isinstance(value, View) else 8 for value in case.arguments.values())


def theme_of(seed):
    return THEMES[seed % len(THEMES)]


def generate(seed):
    cases = (LoopGenerator(seed + (attempt << 48), theme_of(seed)).case() for attempt in itertools.count())
    return next(case for case in cases if parameter_bytes(case) <= PARAMETER_BYTES)
