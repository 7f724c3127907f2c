"""Random expressions, each written twice: for krn, and as a model in plain Python that names every type.

Floats are compared bit for bit, so a product that might be fused into a sum has factors of few digits.
"""

import math
import random
from dataclasses import dataclass, field

import numpy as np

from language.differential.rules import COMPLEX, REAL, SIGNED, UNSIGNED, WEAK, WHOLE

ROW = 6  # elements that each thread owns of an array
COMPARISONS = ["<", "<=", "==", "!=", ">", ">="]
EDGES = [
    127,
    128,
    255,
    -128,
    32767,
    65535,
    2**31 - 1,
    2**31,
    -(2**31),
    2**32 - 1,
    2**32,
    2**53 + 1,
    2**63 - 1,
    -(2**63),
]


@dataclass
class Code:
    text: str
    model: str
    type: str = ""
    is_literal: bool = False
    length: int = 0  # of an array, where it is fixed


def same(text, type="", **more):
    return Code(text, text, type, **more)


def made(type, text, model, *operands):
    """Fills both patterns. A model of None is the same as the text."""
    model = text if model is None else model
    return Code(text.format(*(each.text for each in operands)), model.format(*(each.model for each in operands)), type)


@dataclass
class Scope:
    """What the statement at hand may use."""

    numbers: list = field(default_factory=list)
    variables: list = field(default_factory=list)  # numbers that may be assigned, and keep their type
    arrays: list = field(default_factory=list)  # of one axis and a fixed length, and the thread's own
    groups: list = field(default_factory=list)  # (name, members, types) of a tuple, a vector or a struct
    functions: list = field(default_factory=list)  # (name, types of the parameters, type of the result)
    fields: list = field(default_factory=list)  # (name, type) in the thread's records

    def inner(self):
        return Scope(*(list(each) for each in vars(self).values()))


class Expressions:
    def __init__(self, seed, rules, tables):
        self.random = random.Random(seed)
        self.rules = rules
        self.tables = tables  # constant arrays and tuples
        self.scope = Scope()

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, share):
        return self.random.random() < share

    # Operators

    def cast(self, type, value):
        if value.type in COMPLEX and type not in COMPLEX:
            value = self.part(value)
        if value.type not in WHOLE and type in WHOLE[1:]:
            value = self.in_range(type, value)
        return made(type, type + "({})", f"convert({type!r}, {{}})", value)

    def in_range(self, type, value):
        """A float that an integer type can hold."""
        most = min(int(np.iinfo(type).max) // 2, self.pick(100, 30000))
        least = -most if type in SIGNED else 1
        return self.extreme("min", self.extreme("max", value, self.integer(least)), self.integer(most))

    def integer(self, value):
        return same(f"({value})", "uint64" if value >= 2**63 else "int64", is_literal=True)

    def divisor(self, value):
        """Under --checked it must not be 0."""
        if not self.rules.is_checked or (value.is_literal and value.text != "(0)"):
            return value
        return made(value.type, f"({{}} or {value.type}(1))", "({} or 1)", value)

    def binary(self, sign, left, right):
        if left.is_literal and right.is_literal:  # that would be exact, and might not fit
            left = self.cast("float64" if left.type == WEAK else left.type, left)
        type = self.rules.operator(sign, left.type, right.type)
        right = self.divisor(right) if sign in ("/", "//", "%") and type in WHOLE else right
        return made(type, f"({{}} {sign} {{}})", f"binary({sign!r}, {type!r}, {{}}, {{}})", left, right)

    def compare(self, sign, left, right):
        if left.type in WHOLE and right.type in WHOLE:
            return made("bool", f"({{}} {sign} {{}})", f"(int({{}}) {sign} int({{}}))", left, right)
        type = self.rules.arithmetic(left.type, right.type)
        return made("bool", f"({{}} {sign} {{}})", f"bool(binary({sign!r}, {type!r}, {{}}, {{}}))", left, right)

    def extreme(self, which, left, right):
        if (left.type == "uint64") != (right.type == "uint64") and left.type in WHOLE and right.type in WHOLE:
            type = "int64" if which == "min" and (left.type in SIGNED or right.type in SIGNED) else "uint64"
            return made(type, which + "({}, {})", which + "(int({}), int({}))", left, right)
        type = self.rules.meeting(left.type, right.type)
        return made(type, which + "({}, {})", f"extreme({which}, {type!r}, {{}}, {{}})", left, right)

    def unary(self, sign, value):
        if value.type not in WHOLE:
            return made(value.type, f"({sign}{{}})", f"({sign}convert({value.type!r}, {{}}))", value)
        if value.is_literal or value.type == "bool":
            value = self.cast("int64", value)
        type = self.rules.arithmetic(value.type, value.type)
        # The constant 2**63 negated is the lowest int64, since Python spells that so.
        if sign == "-" and value.type == "uint64":
            return self.cast(type, made(type, "(-{})", "(-int({}))", value))
        wrapped = value.type if self.rules.is_numba else type
        return made(type, f"({sign}{{}})", f"convert({wrapped!r}, {sign}int({{}}))", value)

    def part(self, value):
        type = "float32" if value.type == "complex64" else "float64"
        part = self.pick("real", "imag")
        return made(type, f"({{}}).{part}", f"convert({value.type!r}, {{}}).{part}", value)

    # Leaves

    def unknown(self, count):
        """An integer below `count` that no compiler can work out."""
        return same(f"((key >> {self.random.randrange(24)}) % {count})", "int64")

    def index(self, length, depth=0):
        if self.chance(0.4):
            return self.integer(self.random.randrange(-length, length))
        value = self.whole(depth)
        if self.chance(0.3):
            return self.cast(self.pick(*WHOLE[1:]), self.binary("%", value, self.integer(length)))
        wrapped = self.binary("%", self.cast("int64", value), self.integer(2 * length))
        return self.binary("-", wrapped, self.integer(length))

    def element(self, types, depth=0):
        """An element of an array or a record's field, and its model as an array and an index; or None."""
        fields = [each for each in self.scope.fields if each[1] in types]
        if fields and self.chance(0.25):
            (name, type), at = self.pick(*fields), self.index(2, depth)
            text = self.pick(f"records[i, {{}}].{name}", f"records[i][{{}}]['{name}']", f"records.{name}[i, {{}}]")
            return made(type, text, f"records['{name}'][i][{{}}]", at), made("", "", f"records['{name}'][i], {{}}", at)
        arrays = [each for each in self.scope.arrays if each.type in types]
        if not arrays:
            return None
        array = self.pick(*arrays)
        at = self.index(array.length, depth)
        return made(array.type, "{}[{}]", None, array, at), made("", "{}, {}", None, array, at)

    def leaf(self, types, depth):
        choices = [each for each in self.scope.numbers + self.scope.variables * 2 if each.type in types]
        for name, members, own in self.scope.groups:
            choices += [
                Code(name + members[at], f"{name}[{at}]", own[at]) for at in range(len(own)) if own[at] in types
            ]
        tables = [each for each in self.tables if each.type in types]
        if tables and self.chance(0.05):
            table = self.pick(*tables)
            # Without item(), a later `+=` could be changing a row of the table, which would then be no constant.
            return made(table.type, "{}[{}].item()", "{}[{}]", table, self.unknown(table.length))
        found = self.element(types, depth - 1) if depth >= 0 and (not choices or self.chance(0.35)) else None
        return found[0] if found else self.pick(*choices) if choices else None

    def slice(self, array):
        """Any part of an array, which may be empty."""
        bounds = [self.pick(same(""), self.integer(self.random.randint(-8, 8)), self.index(8)) for _ in range(2)]
        if "uint" in bounds[0].type + bounds[1].type:
            bounds = [self.cast("int64", bound) if bound.type else bound for bound in bounds]
        step = self.pick("", "", "-1", "2", "-2", "3", f"(1, -1, 2, -3)[{self.unknown(4).text}]")
        return made(array.type, f"{{}}[{{}}:{{}}:{step}]", None, array, *bounds)

    # Any type

    def typed(self, type, depth):
        value = self.complex(depth) if type in COMPLEX else self.number(depth, 0.85 if type in WHOLE else 0.2)
        return value if value.type == type and not value.is_literal else self.cast(type, value)

    def number(self, depth, whole_share=0.5):
        return self.whole(depth) if self.chance(whole_share) else self.real(depth)

    def choice(self, make, depth):
        one, other = make(depth), make(depth)
        type = self.rules.meeting(one.type, other.type)
        if type and self.chance(0.4):
            text = "({} if {} else {})"
            return made(type, text, f"convert({type!r}, {text})", one, self.unknown(2), other)
        # A side that a constant rules out has no say in the type.
        type = "float64" if one.type == WEAK else one.type
        one, other = self.cast(type, one), self.cast(type, other)
        if self.chance(0.5):
            return made(type, "({} if {} else {})", None, one, self.condition(depth), other)
        return made(type, f"({{}} {self.pick('and', 'or')} {{}})", None, one, other)

    def call(self, types, depth):
        functions = [each for each in self.scope.functions if each[2] in types]
        if not functions:
            return None
        name, parameters, result = self.pick(*functions)
        values = [self.typed(type, depth) for type in parameters]
        last = self.pick("{}", f"p{len(values) - 1}={{}}", "*({},)")
        return made(result, f"{name}(key, {'{}, ' * (len(values) - 1)}{last})", None, *values)

    def effect(self, types, depth):
        """Changes what other operands may read, so the order of evaluation shows."""
        variables = [each for each in self.scope.variables if each.type in types]
        if variables and self.chance(0.6):
            variable = self.pick(*variables)
            return made(variable.type, "({} := {})", None, variable, self.typed(variable.type, depth))
        return self.own_atomic(types, depth)

    def own_atomic(self, types, depth):
        wide = {"int32", "int64", "uint32", "uint64", "float32", "float64"}.intersection(types)
        arrays = [each for each in self.scope.arrays if each.type in wide and each.text.endswith("[i]")]
        if not arrays:
            return None
        array = self.pick(*arrays)
        functions = ["add", "sub", "min", "max", "nanmin", "nanmax", "exch"]
        functions += ["and_", "or_", "xor", "cas"] * (array.type in WHOLE) + ["inc", "dec"] * (array.type in UNSIGNED)
        function = self.pick(*functions)
        values = [self.index(ROW), *(self.typed(array.type, depth) for _ in range(1 + (function == "cas")))]
        rest = ", {}" * (len(values) + 1)
        return made(array.type, f"atomic.{function}({rest[2:]})", f"atomic({function!r}{rest})", array, *values)

    def compound(self, types, make, depth):
        """The forms that every kind of number has, or None."""
        kind = self.pick("leaf", "choice", "choice", "call", "call", "effect", "tuple", "lambda")
        if kind == "choice":
            return self.choice(make, depth)
        if kind == "tuple":
            one, other = make(depth), make(depth)
            type = self.rules.meeting(one.type, other.type)
            text = "({}, {})[{} - 1]"
            return type and made(type, text, f"convert({type!r}, {text})", one, other, self.unknown(2))
        if kind == "lambda":
            value = make(depth)
            return made(value.type, "(lambda _, kept: kept)({1}, {0})", None, value, self.number(depth))
        return {"leaf": self.leaf, "call": self.call, "effect": self.effect}[kind](types, depth)

    # Integers and booleans

    def condition(self, depth):
        kind, inner = self.pick(*range(9)), max(depth - 1, 0)
        if kind == 0 and depth:
            word = self.pick("and", "or", "and not")
            return made("bool", f"({{}} {word} {{}})", None, self.condition(inner), self.condition(inner))
        if kind == 1:
            return made("bool", self.pick("(not {})", "bool({})"), None, self.number(depth))
        if kind == 2:
            one, two = self.pick(*COMPARISONS), self.pick(*COMPARISONS)
            values = [self.whole(inner) for _ in range(3)]
            return made(
                "bool", f"({{}} {one} {{}} {two} {{}})", f"(int({{}}) {one} int({{}}) {two} int({{}}))", *values
            )
        if kind == 3:
            text = self.pick("({} in ({}, {}, 3))", "({} not in ({}, {}))", "(({}, 1) < ({}, {}))")
            return made("bool", text, text.replace("{}", "int({})"), *(self.whole(inner) for _ in range(3)))
        if kind == 4:
            return made("bool", f"math.{self.pick('isnan', 'isinf', 'isfinite')}({{}})", None, self.real(depth))
        if kind == 5 and self.chance(0.3):
            return self.compare(self.pick("==", "!="), self.complex(inner), self.complex(inner))
        return self.compare(self.pick(*COMPARISONS), self.number(depth, 0.7), self.number(inner, 0.7))

    def whole(self, depth):
        if depth <= 0:
            literal = self.pick(self.random.randint(-4, 9), self.random.randint(0, 70), self.pick(*EDGES, 2**64 - 1))
            return (self.chance(0.8) and self.leaf(WHOLE, depth)) or self.integer(literal)
        inner, kind = depth - 1, self.pick(*range(16))
        if kind < 6:
            sign = self.pick("+", "+", "-", "-", "*", "*", "//", "%", "&", "|", "^")
            sign = "/" if self.rules.dialect == "clyther" and self.chance(0.1) else sign
            return self.binary(sign, self.whole(inner), self.whole(self.random.randint(0, inner)))
        if kind == 6:
            count = self.binary("&", self.whole(inner), self.integer(self.pick(7, 31, 63, 127)))
            count = self.pick(count, self.integer(self.random.randint(0, 70)))
            return self.binary(self.pick("<<", "<<", ">>", ">>", "**"), self.whole(inner), count)
        if kind == 7:
            return self.unary(self.pick("-", "~", "+"), self.whole(inner))
        if kind == 8:
            return self.extreme(self.pick("min", "max"), self.whole(inner), self.whole(inner))
        if kind == 9:
            return self.condition(inner)
        if kind < 12:
            return self.cast(self.pick(*WHOLE), self.number(inner, 0.7))
        if kind < 14:
            return self.whole_builtin(inner) or self.whole(inner)
        return self.compound(WHOLE, self.whole, inner) or self.whole(inner)

    def whole_builtin(self, depth):
        kind = self.pick("abs", "bits", "round", "view", "divmod", "gcd", "array", "array")
        if kind == "abs":
            value = self.typed(self.pick(*WHOLE[1:]), depth)
            type = value.type if self.rules.is_numba or value.type in UNSIGNED else "int64"
            return made(type, "abs({})", f"convert({type!r}, abs(int({{}})))", value)
        if kind == "bits":
            function, value = self.pick("popc", "clz", "ffs", "brev"), self.typed(self.pick(*WHOLE[1:]), depth)
            return made(value.type, function + "({})", f"bits({function!r}, {value.type!r}, {{}})", value)
        if kind == "round":
            function = self.pick("round", "int")
            return made("int64", function + "({})", function + "(float({}))", self.in_range("int64", self.real(depth)))
        if kind == "view":
            value = self.typed(self.pick(*REAL), depth)
            type = self.pick("int", "uint") + value.type.removeprefix("float")
            return made(type, f"({{}}).view({type})", f"not_nan(convert({value.type!r}, {{}})).view({type!r})", value)
        if kind == "divmod":
            left, right, at = self.whole(depth), self.divisor(self.whole(depth)), self.pick(0, 1)
            if self.rules.is_numba:  # its divmod has types of its own
                left, right = self.cast("int64", left), self.cast("int64", right)
            type = self.rules.arithmetic(left.type, right.type)
            model = f"binary({('//', '%')[at]!r}, {type!r}, {{}}, {{}})"
            return made(type, f"divmod({{}}, {{}})[{at}]", model, left, right)
        if kind == "gcd":
            function = self.pick("gcd", "lcm")
            values = [self.cast("int16", self.whole(depth)) for _ in range(2)]
            return self.cast("int64", made("int64", f"math.{function}({{}}, {{}})", None, *values))
        return self.of_array()

    def of_array(self):
        if not self.scope.arrays:
            return None
        array = self.pick(*self.scope.arrays)
        if array.type not in WHOLE or self.chance(0.3):
            return made("int64", self.pick("len({})", "{}.size", "{}[None].shape[1]"), None, self.slice(array))
        if self.chance(0.5):
            text = self.pick("int64({}.sum())", "int64(sum({}))")
            return made("int64", text, "convert('int64', sum({}.tolist()))", self.slice(array))
        method = self.pick("min", "max", "argmin", "argmax", "any", "all")
        type = array.type if method in ("min", "max") else "int64" if "arg" in method else "bool"
        return made(type, f"{{}}.{method}()", None, array)

    # Floats

    def few_digits(self, depth):
        """Zero is left out, since its sign in a complex product is not defined."""
        whole = self.binary(
            "|", self.binary("%", self.cast("int64", self.whole(depth)), self.integer(32)), same("1", "int64")
        )
        value = self.cast(self.pick(*REAL), self.binary("-", whole, self.integer(16)))
        return self.binary("/", value, self.cast(value.type, self.integer(self.pick(1, 2, 8))))

    def real(self, depth):
        if depth <= 0:
            value = self.pick(0.5, -1.25, 0.1, 3.0, 1e-3, -0.0, 1e10, 255.5, math.pi, self.random.uniform(-99, 99))
            literal = Code(f"({value})", f"convert({self.rules.literal!r}, {value})", self.rules.literal, True)
            return (self.chance(0.8) and self.leaf([*REAL, WEAK], depth)) or literal
        inner, kind = depth - 1, self.pick(*range(16))
        if kind < 5:
            operands = self.random.sample([self.real(inner), self.number(inner, 0.3)], 2)
            return self.binary(self.pick("+", "+", "-", "-", "/", "/", "//", "%"), *operands)
        if kind == 5:
            return self.binary("*", self.few_digits(inner), self.few_digits(0))
        if kind == 6:
            product = self.binary("*", self.real(inner), self.number(inner))
            return made(product.type, "abs({})", None, product)
        if kind == 7:
            return self.extreme(self.pick("min", "max"), self.real(inner), self.number(inner, 0.3))
        if kind == 8:
            return self.pick(self.unary("-", self.real(inner)), self.part(self.complex(inner)))
        if kind < 11:
            return self.cast(self.pick(*REAL), self.number(inner))
        if kind == 11 and self.rules.dialect != "clyther":
            return self.binary("/", self.whole(inner), self.whole(inner))
        if kind < 14:
            return self.exact_math(inner)
        return self.compound(REAL, self.real, inner) or self.real(inner)

    def exact_math(self, depth):
        name = self.pick("floor", "ceil", "trunc", "rint", "fabs", "sqrt", "fmod", "copysign", "ldexp", "modf", "frexp")
        value = self.typed(self.pick(*REAL), depth)
        type, first = value.type, f"convert({value.type!r}, {{}})"
        if name in ("fmod", "copysign"):
            second = f"not_nan({first})" if name == "copysign" else first
            return made(
                type, f"math.{name}({{}}, {{}})", f"np.{name}({first}, {second})", value, self.typed(type, depth)
            )
        if name == "ldexp":
            return made(type, "math.ldexp({}, {})", f"np.ldexp({first}, int({{}}))", value, self.index(9))
        part = {"modf": f"[{self.pick(0, 1)}]", "frexp": "[0]"}.get(name, "")
        return made(type, f"math.{name}({{}}){part}", f"np.{name}({first}){part}", value)

    # Complex numbers

    def from_parts(self, real, imaginary):
        type = self.pick(*COMPLEX)
        part = "float32" if type == "complex64" else "float64"
        model = f"convert({type!r}, complex({{}}, {{}}))"
        return made(type, "complex({}, {})", model, self.cast(part, real), self.cast(part, imaginary))

    def short_complex(self):
        return self.from_parts(self.few_digits(0), self.few_digits(0))

    def complex(self, depth):
        if depth <= 0:
            return self.leaf(COMPLEX, depth) or self.from_parts(self.real(0), self.number(0))
        inner, kind = depth - 1, self.pick(*range(8))
        if kind < 3:
            operands = [self.complex(inner), self.pick(self.complex, self.number)(inner)]
            return self.binary(self.pick("+", "-"), *self.random.sample(operands, 2))
        if kind == 3:
            return self.binary("*", self.short_complex(), self.pick(self.short_complex(), self.few_digits(0)))
        if kind == 4:
            value = self.complex(inner)
            return made(value.type, self.pick("(-{})", "({}).conjugate()"), None, value)
        if kind == 5:
            return self.cast(self.pick(*COMPLEX), self.pick(self.complex, self.number)(inner))
        return self.compound(COMPLEX, self.complex, inner) or self.from_parts(self.real(inner), self.number(inner))
