"""Random statements and functions, each written for krn and as a model."""

import copy
import re

from language.differential.expressions import ROW, Code, Expressions, Scope, made, same
from language.differential.rules import COMPLEX, REAL, UNSIGNED, WEAK, WHOLE

BLOCK = 8
RESULTS = 8  # slots that a thread has in each array of results
TOTALS = ["add", "min", "max", "and_", "or_", "xor"]  # what each cell that all threads share is updated by
NUMBERS = WHOLE + ["int32", "int64"] * 2 + REAL * 2 + COMPLEX
MATH = {
    name: f"np.{name}"
    for name in [
        "exp",
        "exp2",
        "expm1",
        "log",
        "log2",
        "log10",
        "log1p",
        "cbrt",
        "sin",
        "cos",
        "tan",
        "sinh",
        "cosh",
        "tanh",
    ]
}
MATH |= {name: f"np.arc{name[1:]}" for name in ["asin", "acos", "atan", "asinh", "acosh", "atanh"]}
MATH |= {name: f"math.{name}" for name in ("erf", "erfc", "degrees", "radians")}
MATH_OF_TWO = {"math.atan2({}, {})": "np.arctan2", "math.hypot({}, {})": "np.hypot", "({} ** {})": "np.power"}
CMATH = [
    "sqrt",
    "exp",
    "log",
    "log10",
    "sin",
    "cos",
    "tan",
    "sinh",
    "cosh",
    "tanh",
    "asin",
    "acos",
    "atan",
    "asinh",
    "acosh",
    "atanh",
    "phase",
]
NO_LANES = re.compile(r"float16|records|private|atomic|\[[^]]*:|for .* in (?!\(|range\(\(\d\)\))")


def line(text, model=None, *operands):
    return [made("", text, model, *operands)]


def indented(lines):
    return [Code("    " + each.text, "    " + each.model) for each in lines]


class Statements(Expressions):
    def __init__(self, seed, rules, tables, name, suits_lanes):
        super().__init__(seed, rules, tables)
        self.name, self.suits_lanes = name, suits_lanes
        self.names = 0
        self.definitions = []  # lines above the function
        self.free_slots = {results: list(range(RESULTS)) for results in ("wholes", "reals", "near")}
        self.result = None  # the type that the function at hand returns
        self.may_return = True

    def fresh(self, stem="x"):
        self.names += 1
        return f"{stem}{self.names}"

    def depth(self):
        return self.pick(0, 1, 1, 2, 2, 3)

    def declare(self, name, type):
        (self.scope.numbers if type == WEAK else self.scope.variables).append(same(name, type))

    def any_number(self, depth):
        return self.pick(*[self.whole] * 5, *[self.real] * 3, self.complex)(depth)

    # Assignments

    def new_variable(self):
        name, value = self.fresh(), self.any_number(self.depth())
        self.declare(name, value.type)
        return line(name + " = {}", None, value)

    def assignment(self):
        one, other = (self.pick(*self.scope.variables) for _ in range(2))
        kind, value = self.pick("plain", "plain", "pair", "augmented"), self.typed(one.type, self.depth())
        if kind == "pair" and one != other:  # CPython 3.11 assigns `x, x = a, b` in the wrong order
            return line("{}, {} = {}, {}", None, one, other, value, self.cast(other.type, one))
        sign = self.pick("+", "-", *["*", "//", "%", "^", "|"] * (one.type in WHOLE))
        if kind == "augmented" and self.rules.operator(sign, one.type, one.type) == one.type:
            model = f"{{0}} = binary({sign!r}, {one.type!r}, {{0}}, {{1}})"
            return line(f"{{0}} {sign}= {{1}}", model, one, self.divisor(value) if sign in ("//", "%") else value)
        return line("{} = {}", None, one, value)

    def meeting(self):
        """A variable that has another type on each path."""
        name, one, other = self.fresh(), self.any_number(1), self.number(1)
        type = self.rules.meeting(one.type, other.type)
        if not type:
            return []
        text, model = f"    {name} = {{}}", f"    {name} = convert({type!r}, {{}})"
        lines = (
            line("if {}:", None, self.unknown(3)) + line(text, model, one) + line("else:") + line(text, model, other)
        )
        self.declare(name, type)
        return lines

    def accumulation(self):
        """A sum that starts as an integer."""
        name, term = self.fresh(), self.any_number(1)
        type = self.rules.arithmetic("int64", term.type)
        lines = line(f"{name} = 0", f"{name} = convert({type!r}, 0)") + line(
            "for _ in range({}):", None, self.unknown(4)
        )
        self.declare(name, type)
        return lines + line(f"    {name} += {{}}", f"    {name} = binary('+', {type!r}, {name}, {{}})", term)

    def store(self):
        found = self.element(NUMBERS, 1)
        if not found:
            return []
        (target, place), depth = found, self.depth()
        value = self.whole(depth) if target.type in WHOLE else self.number(depth)
        value = self.complex(depth) if target.type in COMPLEX else value
        if self.chance(0.6):
            return line("{} = {}", f"{{}} = convert({target.type!r}, {{}})", target, value)
        sign = self.pick("+", "-", *["*", "//", "&", "^"] * (target.type in WHOLE), *["/"] * (target.type in REAL))
        model = f"augment({sign!r}, {self.rules.operator(sign, target.type, value.type)!r}, place({{2}}), {{1}})"
        return line(f"{{0}} {sign}= {{1}}", model, target, self.divisor(value) if sign == "//" else value, place)

    # Tuples, vectors and structs, whose models are all tuples

    def new_group(self):
        name, kind = self.fresh("g"), self.pick("tuple", "vector", "struct")
        types = [self.pick(*NUMBERS) for _ in range(self.pick(2, 3))]
        members = [self.pick(f"[{at}]", f"[{at - len(types)}]") for at in range(len(types))]
        maker = ""
        if kind == "vector":
            types, members = [self.pick("int32", "uint8", "int64", *REAL[1:])] * len(types), [".x", ".y", ".s2"]
            maker = f"{types[0]}x{len(types)}"
        elif kind == "struct":
            types, members = [self.pick(*WHOLE[1:], *REAL) for _ in types], [".a", ".b", ".c"]
            maker = self.fresh(f"Struct_{self.name}_")
            self.definitions += line(f"class {maker}:")
            self.definitions += [Code(f"    {member[1]}: {type}", "    pass") for member, type in zip(members, types)]
        values = [
            self.typed(type, self.pick(0, 1)) if self.chance(0.7) else self.cast(type, self.integer(1))
            for type in types
        ]
        self.scope.groups.append((name, members[: len(types)], types))
        items = f"({', '.join(['{}'] * len(types))})"
        return line(f"{name} = {maker}{items}", f"{name} = {items}", *values)

    def change_group(self):
        if not self.scope.groups:
            return self.new_group()
        name, members, types = self.pick(*self.scope.groups)
        at = self.random.randrange(len(types))
        value = self.typed(types[at], 1)
        if members[0] == ".x" and self.chance(0.4):
            sign, backward = self.pick("+", "-"), "zyx"[-len(types) :]
            item = f"convert({types[0]!r}, binary({sign!r}, {self.rules.arithmetic(*types[:2])!r}, *pair))"
            model = f"{name} = tuple({item} for pair in zip({name}, {name}[::-1]))"
            # Vectors of integers widen, and the model's variable keeps its type.
            cast = "" if types[0] in REAL else f"{types[0]}x{len(types)}"
            return line(f"{name} = {cast}({name} {sign} {name}.{backward})", model)
        if members[0].startswith("."):
            return line(f"{name}{members[at]} = {{}}", f"{name} = replaced({name}, {at}, {{}})", value)
        if self.chance(0.5):
            return line(f"{name} = {name}[:{at}] + ({{}},) + {name}[{at + 1}:]", None, value)
        first, last = self.fresh(), self.fresh()
        self.declare(first, types[0])
        self.declare(last, types[-1])
        return line(f"{first}, *_, {last} = {name}")

    # Arrays

    def add_array(self, text, type, length):
        self.scope.arrays.append(same(text, type, length=length))

    def local_array(self):
        name, type = self.fresh("local"), self.pick(*NUMBERS)
        lines = line(f"{name} = private(({ROW // 2}, 2), {type})", f"{name} = np.zeros(({ROW // 2}, 2), {type!r})")
        lines += line(name + self.pick("[:] = {}", "[...] = {}", ".fill({})"), None, self.typed(type, 1))
        self.add_array(f"{name}.reshape(-1)", type, ROW)
        self.add_array(self.pick(f"{name}[:, 1]", f"{name}.T[0]", f"{name}[..., -1]"), type, ROW // 2)
        return lines

    def is_field(self, array):
        """One variable cannot hold both a field of records and a plain array."""
        return "records" in array.text

    def view(self):
        if not self.scope.arrays:
            return self.local_array()
        array, name = self.pick(*self.scope.arrays), self.fresh("view")
        length = self.random.randint(1, array.length)
        others = [each for each in self.scope.arrays if each.type == array.type and each.length >= length]
        others = [each for each in others if self.is_field(each) == self.is_field(array)]
        name += "_of_records" * self.is_field(array)
        start = self.unknown(array.length - length + 1).text
        part = self.pick(f"[{start}:][:{length}]", f"[:{length}][::-1]", f"[-{length}:]")
        lines = line(f"{name} = {{}}{part}", None, array)
        if self.chance(0.5):  # it may then lie in either of two memories
            lines += line("if {}:", None, self.unknown(2)) + line(
                f"    {name} = {{}}[:{length}]", None, self.pick(*others)
            )
        self.add_array(name, array.type, length)
        return lines

    def store_many(self):
        if not self.scope.arrays:
            return []
        array, kind = self.pick(*self.scope.arrays), self.pick("fill", "shift", "tuple", "record")
        if kind == "record" and self.scope.fields:
            return line("records[i, {}] = records[i, {}]", None, self.index(2), self.index(2))
        if kind == "shift":
            return line(self.pick("{0}[1:] = {0}[:-1]", "{0}[:-1] = {0}[1:]"), None, array)
        if kind == "tuple" and array.length >= 2:
            return line("{}[:2] = {}, {}", None, array, self.typed(array.type, 1), self.typed(array.type, 1))
        return line("{} = {}", None, self.slice(array), self.typed(array.type, 1))

    def shared_total(self):
        at = self.random.randrange(len(TOTALS))
        if self.result:
            return []
        text, model = f"atomic.{TOTALS[at]}(totals, {at}, {{}})", f"atomic({TOTALS[at]!r}, totals, {at}, {{}})"
        return line(text, model, self.whole(1))

    def exchange(self):
        """Takes a value from another thread of the block."""
        tile, name, type = self.fresh("tile"), self.fresh(), self.pick(*NUMBERS)
        lines = line(
            f"{tile} = shared({BLOCK}, {type})", f"{tile} = block.setdefault({tile!r}, np.zeros({BLOCK}, {type!r}))"
        )
        lines += line(f"{tile}[t] = {{}}", None, self.typed(type, 2)) + line("barrier()", "yield")
        lines += line(f"{name} = {tile}[{{}}]", None, self.index(BLOCK, 1))
        self.declare(name, type)
        return lines

    # Results

    def report(self, value):
        if value.type in COMPLEX:
            value = self.part(value)
        results, type = ("wholes", "int64") if value.type in WHOLE else ("reals", "float64")
        if self.result or not self.free_slots[results]:
            return []
        target = f"{results}[i, {self.free_slots[results].pop()}]"
        return line(target + " = {}", f"{target} = convert({type!r}, {{}})", value)

    def report_expression(self):
        return self.report(self.any_number(self.pick(2, 3)))

    def report_inexact(self):
        """A function that devices round differently. Nothing reads its result."""
        if self.result or not self.free_slots["near"]:
            return []
        kind, type = self.pick("math", "math", "two", "cmath", "complex"), self.pick(*REAL)
        if kind == "math":
            name, values = self.pick(*MATH), [self.typed(type, 1)]
            text, function = f"math.{name}({{}})", MATH[name]
        elif kind == "two":
            text, values = self.pick(*MATH_OF_TWO), [self.cast(type, self.few_digits(0)) for _ in range(2)]
            function = MATH_OF_TWO[text]
        else:
            type, name = self.pick(*COMPLEX), self.pick(*CMATH)
            text, function = f"cmath.{name}({{}})", f"cmath.{name}"
            if kind == "complex":
                text, function = self.pick(
                    ("{} / {}", "lambda a, b: a / b"), ("abs({})", "abs"), ("{} ** 3", "lambda a: a**3")
                )
            values = [self.cast(type, self.short_complex()) for _ in range(text.count("{}"))]
        slot = self.free_slots["near"].pop()
        model = f"near[i, {slot}], tolerance[i, {slot}] = approximately({function}, {type!r}{', {}' * len(values)})"
        return line(f"near[i, {slot}] = {text}", model, *values)

    # Control flow

    def block(self, depth, in_loop, declared=()):
        outer, self.scope = self.scope, self.scope.inner()
        self.scope.numbers += declared
        lines = [each for _ in range(self.pick(1, 2, 2, 3)) for each in self.statement(depth, in_loop)]
        self.scope = outer
        return indented(lines or line("pass"))

    def branch(self, depth, in_loop):
        lines = line("if {}:", None, self.condition(1)) + self.block(depth, in_loop)
        if self.chance(0.2):
            lines += line("elif {}:", None, self.condition(1)) + self.block(0, in_loop)
        return lines + (line("else:") + self.block(depth, in_loop) if self.chance(0.5) else [])

    def loop_head(self):
        """Its lines, and the numbers that it gives the body."""
        name, kind = self.fresh("j"), self.pick("range", "range", "steps", "while", "array", "array", "tuple")
        if kind == "while":
            count = self.cast("int64", self.index(4))
            text = self.pick(f"while {name} < 3:", f"while (key >> {name} + 4) & 1 and {name} < 4:")
            return line(name + " = {}", None, count) + line(text) + line(f"    {name} += 1"), [same(name, "int64")]
        if kind == "array" and self.scope.arrays:
            one, other, second = (
                self.slice(self.pick(*self.scope.arrays)),
                self.pick(*self.scope.arrays),
                self.fresh("j"),
            )
            text, types = self.pick(
                (f"for {name} in {{}}:", [one.type]),
                (f"for {name} in reversed({{}}):", [one.type]),
                (f"for {name}, {second} in enumerate({{}}, -1):", ["int64", one.type]),
                (f"for {name}, {second} in zip({{}}, {{}}):", [one.type, other.type]),
            )
            return line(text, None, one, other), [same(*each) for each in zip((name, second), types)]
        if kind == "tuple":
            type = self.pick(*NUMBERS)
            return line(f"for {name} in ({{}}, {{}}):", None, self.typed(type, 1), self.typed(type, 0)), [
                same(name, type)
            ]
        bounds = [self.index(5, 1)]
        if kind == "steps":
            step = self.pick("1", "2", "-1", "-3", f"(1, -2)[{self.unknown(2).text}]")
            bounds += [self.index(5), same(step, "int64")]
        type = "uint64" if self.rules.is_numba and all(bound.type in UNSIGNED for bound in bounds) else "int64"
        sequence = f"range({', '.join(['{}'] * len(bounds))})"
        sequence = f"reversed({sequence})" if type == "int64" and self.chance(0.2) else sequence
        return line(f"for {name} in {sequence}:", None, *bounds), [same(name, type)]

    def loop(self, depth, in_loop):
        lines, declared = self.loop_head()
        lines += self.block(depth, True, declared)
        return lines + (line("else:") + self.block(0, in_loop) if self.chance(0.25) else [])

    def leave(self):
        return line("return {}", None, self.typed(self.result, 2)) if self.result else line("return")

    def jump(self, in_loop):
        jumps = [line("break"), line("continue")] * 2 * in_loop + [self.leave()] * self.may_return
        if not jumps:
            return []
        # Under a constant condition, what follows would have no say in the types.
        condition = made("bool", "{} == 0 and {}", None, self.unknown(2 if in_loop else 4), self.condition(1))
        return line("if {}:", None, condition) + indented(self.pick(*jumps))

    def statement(self, depth, in_loop):
        if depth and self.chance(0.35):
            return self.pick(self.branch, self.loop)(depth - 1, in_loop)
        if self.chance(0.25 if in_loop else 0.04):
            return self.jump(in_loop)
        kinds = [self.new_variable, self.assignment, self.assignment, self.store, self.report_expression] * 2
        kinds += [self.meeting, self.accumulation, self.new_group, self.change_group, self.change_group]
        kinds += [self.local_array, self.view, self.store_many, self.shared_total, self.report_inexact, self.closure]
        return self.pick(*kinds)()

    def allowed(self, make):
        """Tries until the lines hold nothing that keeps threads from running as lanes, if that is asked for."""
        while True:
            scope, defined, slots = self.scope.inner(), len(self.definitions), copy.deepcopy(self.free_slots)
            lines = make()
            if not self.suits_lanes or not any(
                NO_LANES.search(each.text) for each in lines + self.definitions[defined:]
            ):
                return lines
            self.scope, self.definitions, self.free_slots = scope, self.definitions[:defined], slots

    # Functions

    def helper(self):
        """A function of numbers, which krn may keep as a function."""
        name, types = self.fresh(f"helper_{self.name}_"), [self.pick(*NUMBERS) for _ in range(self.pick(1, 2))]
        outer, self.result = self.scope, self.pick(*NUMBERS, *REAL)
        self.scope = Scope(
            variables=[same(f"p{at}", type) for at, type in enumerate(types)], functions=list(outer.functions)
        )
        lines = line(f"def {name}(key, {', '.join(each.text for each in self.scope.variables)}):")
        lines += indented(self.statement(1, False) + self.statement(1, False) + self.leave())
        self.definitions += lines
        outer.functions.append((name, types, self.result))
        self.scope, self.result = outer, None
        return []

    def closure(self):
        """It sees the variables as they are when it is called, and its default as it was when it was defined."""
        name, parameter, result, kept = self.fresh("inner"), self.pick(*NUMBERS), self.pick(*NUMBERS), self.number(1)
        outer, self.scope = self.scope, self.scope.inner()
        numbers = [each for each in outer.numbers + outer.variables if each.text != "p0"]
        self.scope.numbers, self.scope.variables = [*numbers, same("p0", parameter), *[same("kept", kept.type)] * 3], []
        lines = line(f"def {name}(key, p0, kept={{}}):", None, kept) + line(
            "    return {}", None, self.typed(result, 2)
        )
        self.scope = outer
        self.scope.functions.append((name, [parameter], result))
        return lines

    def function(self, parameters, scope, cooperates):
        """The whole of one kernel's work. Its variables and its thread's arrays are its results."""
        self.scope = scope
        for _ in range(self.pick(0, 0, 1, 2)):
            self.allowed(self.helper)
        self.may_return = not cooperates
        lines = [each for _ in range(2) for each in self.allowed(self.new_variable)]
        if not self.scope.variables:
            lines += line("x0 = t")
            self.declare("x0", "int64")
        for _ in range(self.pick(3, 4, 5)):
            lines += (
                self.exchange() if cooperates and self.chance(0.3) else self.allowed(lambda: self.statement(2, False))
            )
        for variable in self.scope.variables:
            lines += self.report(variable)
        for name, members, types in self.scope.groups:
            lines += self.report(Code(name + members[0], f"{name}[0]", types[0]))
            lines += self.report(Code(name + members[1], f"{name}[1]", types[1]))
        # The model is a generator, which pauses at each barrier.
        return self.definitions + line(f"def {self.name}({parameters}):") + indented(lines + line("pass", "yield"))
