"""Random expressions of the free-form kernels. Each form keeps its operands inside its function's domain."""

import math
from contextlib import contextmanager

from kernel_text import Kernel

# {0} and {1} are any reals, {positive} is at least 0.5, {unit} lies within 0.8 of zero, and {c} is a constant.
ARITHMETIC = ["({0} + {1})", "({0} - {1})", "({0} * {1})", "({0} * {1})", "({c} * {0})", "({0} / {positive})", "(-{0})"]
FORMS = {
    **{name: [f"math.{name}({{0}})"] for name in ["sin", "cos", "tanh", "atan", "asinh", "erf", "erfc", "radians"]},
    **{name: [f"math.{name}({{positive}})"] for name in ["sqrt", "log", "log2", "log10", "log1p", "lgamma"]},
    **{name: [f"math.{name}({{unit}})"] for name in ["tan", "asin", "acos", "atanh", "sinh", "cosh", "exp", "expm1"]},
    **{name: [f"math.{name}({{0}} + {{c}})"] for name in ["floor", "ceil", "trunc", "fabs"]},
    **{name: [f"math.{name}({{0}} + {{c}}, {{positive}})"] for name in ["fmod", "remainder"]},
    # Python 3.10 has neither of these in math.
    "cbrt": [f"{'math' if hasattr(math, 'cbrt') else 'np'}.cbrt({sign}{{positive}})" for sign in ("", "-")],
    "exp2": [f"{'math' if hasattr(math, 'exp2') else 'np'}.exp2({{unit}})"],
    "acosh": ["math.acosh(1.0 + {positive})"],
    "gamma": ["math.gamma(1.5 + {unit})"],
    "degrees": ["(0.01 * math.degrees({0}))"],
    "atan2": ["math.atan2({0}, {positive})", "math.atan2({positive}, {0})"],
    "hypot": ["math.hypot({0}, {positive})"],
    "copysign": ["math.copysign({0} + {c}, {1} - {c})"],
    "ldexp": ["math.ldexp({0}, -1)", "math.ldexp({0}, i % 3 - 1)"],
    "modf": ["math.modf({0} + {c})[0]"],
    "frexp": ["math.frexp({positive})[0]"],
    "fma": ["cuda.fma({0}, {1}, {c})", "cuda.fma({c}, {0}, {1})"],
    "libdevice": [
        *["cuda.libdevice.rsqrt({positive})", "cuda.libdevice.exp10({unit})", "cuda.libdevice.sinpi({unit})"],
        *["cuda.libdevice.cospi({unit})", "cuda.libdevice.fdim({0}, {1} + {c})", "cuda.libdevice.fmax({0}, {c})"],
    ],
    "numpy": ["np.square({0})", "np.clip({0}, -{c}, {c})", "np.minimum({0}, {1} + {c})", "np.logaddexp({0}, {unit})"],
}
OPERATORS = {
    "**": [
        *["({0} ** 2)", "({0} ** 2.0)", "({unit} ** 3)", "({positive} ** -2)", "({positive} ** {c})"],
        *["({positive} ** {unit})", "({c} ** {unit})", "({unit} ** (i % 4))", "math.pow({positive}, {unit})"],
    ],
    "%": ["(({0} + {c}) % {c})", "(({0} + {c}) % {positive})", "(({0} + {c}) % -{positive})", "(({0} + {c}) // 0.7)"],
    "abs": ["abs({0} - {c})", "abs({0} + {c})"],
    "min and max": ["min({0}, {1} + {c})", "max({0} - {c}, {1})", "max({0}, {c})", "min({0}, {c}, {1} - {c})"],
}
# {0} and {1} are complex, {small} lies within 0.6 of zero, and {x} and {y} are real.
COMPLEX_FORMS = [
    *["({0} + {1})", "({0} - {1})", "({0} * {1})", "({0} * {1})", "({0} * {x})", "({x} - {0})", "(-{0})", "({0} * 1j)"],
    *["({0} / (1.5 + {small}))", "({x} / ({small} - 1.2j))", "{0}.conjugate()", "({small} ** 2)", "({small} ** 3)"],
    *["((1.5 + {small}) ** 0.7)", "((1.5 + {small}) ** {small})", "cmath.rect({x}, {y})", "complex({x}, {y})"],
]
COMPLEX_FUNCTIONS = [
    *[f"cmath.{name}({{small}})" for name in ["exp", "sin", "cos", "tan", "sinh", "cosh", "tanh"]],
    *[f"cmath.{name}({{small}})" for name in ["asin", "acos", "atan", "asinh", "atanh"]],
    *[f"cmath.{name}({{small}} + (0.3 + 1.2j))" for name in ["sqrt", "log", "log10", "acosh"]],
]
HELPERS = {
    "shrink": """(z):
    return 0.6 * z / math.sqrt(1.0 + z.real * z.real + z.imag * z.imag)""",
    "weigh": """(values, scale):
    total = 0.0
    for k in range(values.shape[0]):
        total = 0.5 * total + scale * values[k]
    return total""",
    "search": """(values, limit):
    for value in values:
        if value > limit:
            return value * limit
    return -limit""",
    "spread": """(values, amount):
    for k in range(len(values)):
        values[k] = 0.6 * values[k] + math.sin(amount + values[k - 1])""",
    "rotate": """(pair, angle):
    first, second = pair
    return first * math.cos(angle) - second * math.sin(angle), first * math.sin(angle) + second * math.cos(angle)""",
    "sum_block": """(tile, t, live):
    total = 0.0
    for k in range(t % 2, min(live, 5)):
        total += tile[k]
    cuda.syncthreads()
    tile[t] = math.sin(total)
    cuda.syncthreads()
    return total""",
}


class Expressions(Kernel):
    """Thread `i` of `n` owns element or row `i` of the arrays that it writes. A row has `m` elements.

    `reals`, `complexes` and `counters` are the variables in scope, and `vectors` the arrays of one axis that may be
    read anywhere, with their lengths. A counter comes with its least and greatest values.
    """

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.reals, self.complexes, self.counters, self.vectors = [], [], [], []
        self.owns, self.in_helper, self.has_complex = True, False, False
        self.inputs = ["x", *self.random.sample(["x", "y", "u", "a", "w", "scalar", "scalar", "out", "rows"], 3)]

    @contextmanager
    def scope(self, **changes):
        old = {name: getattr(self, name) for name in changes}
        vars(self).update(changes)
        yield
        vars(self).update(old)

    def helper(self, name):
        self.note("helper", *["helper with an array"] * ("values" in HELPERS[name]))
        self.helpers[name] = f"@cuda.jit(device=True)\ndef {name}{HELPERS[name]}"
        return name

    def own(self, name):
        shape = [self.n, self.m] if name == "rows" else [self.n]
        kind = {"waves": "complex", "bodies": "record"}.get(name, "real")
        return self.array(name, shape, kind, is_written=True, is_own=True)

    def index(self, length):
        """A subscript that is within an axis of that length, from either end."""
        fitting = [name for name, low, high in self.counters if -length <= low and high < length]
        if fitting and self.chance(0.6):
            return self.pick(*fitting)
        if not self.in_helper and self.chance(0.15):
            self.note("index array")
            return f"{self.array('index', [self.n], self.n)}[i]" + (f" % {length}" if length < self.n else "")
        name, style = self.pick("i", *[name for name, _, _ in self.counters]), self.between(0, 5)
        if style < 2:
            self.note("negative index")
            return f"-1 - {name} % {length}" if style else str(-self.between(1, length))
        if style == 2:
            return str(self.between(0, length - 1))
        return f"min(i + 1, {length - 1})" if style == 3 else f"({name} + {self.between(1, 5)}) % {length}"

    def element(self):
        name = self.pick(*self.inputs)
        if name == "scalar":
            return self.scalar()
        if name in ("out", "rows") and self.owns:
            self.note("update in place")
            return f"{self.own(name)}[i{f', {self.index(self.m)}' if name == 'rows' else ''}]"
        if name == "u" and self.owns:
            return f"{self.array('u', [self.n], is_own=True)}[i]"
        if name == "a":
            row = "i" if self.chance(0.7) else self.index(self.n)
            return f"{self.array('a', [self.n, self.m])}[{row}{self.pick(', ', ', ', '][')}{self.index(self.m)}]"
        if name == "w":
            self.note("weights read by all threads")
            return f"{self.array('w', [self.m])}[{self.index(self.m)}]"
        return f"{self.array('y' if name == 'y' else 'x', [self.n])}[{'i' if self.chance(0.6) else self.index(self.n)}]"

    def vector(self):
        """An array of one axis that may be read, and its length."""
        if self.vectors and self.chance(0.5):
            return self.pick(*self.vectors)
        self.note("row view or slice")
        n, m = self.n, self.m
        name, text, length = self.pick(
            *[("a", "a[i]", m), ("a", "a[i, :]", m), ("a", "a[i, 1:]", m - 1), ("a", "a[i, ::-1]", m), ("w", "w", m)],
            *[("a", "a[:3, -1]", 3), ("x", "x[1:6:2]", 3), ("x", f"x[i % {n - 2} : i % {n - 2} + 3]", 3)],
        )
        self.array(name, {"a": [n, m], "w": [m], "x": [n]}[name])
        return text, length

    def leaf(self):
        if self.vectors and self.chance(0.3):
            name, length = self.pick(*self.vectors)
            return f"{name}[{self.index(length)}]"
        if self.reals and (self.in_helper or self.chance(0.55)):
            return self.pick(*self.reals)
        return self.element()

    def fill(self, form, makers):
        """Draws only the operands that the form has, since drawing one may add a parameter."""
        for name, make in makers.items():
            while (slot := f"{{{name}}}") in form:
                form = form.replace(slot, make(), 1)
        return form

    def positive(self, depth):
        form = self.pick("({c} + {0} ** 2)", "({c} + 1.0 + math.sin({0}))", "({c} + 1.0 - math.tanh({0}))")
        return form.format(self.real(depth), c=self.constant(0.5, 1.2))

    def unit(self, depth):
        return self.pick("(0.8 * math.sin({}))", "(0.7 * math.tanh({}))", "(0.5 * math.atan({}))").format(
            self.real(depth)
        )

    def real(self, depth=2):
        if depth <= 0 or self.chance(0.15):
            return self.leaf()
        depth, roll = depth - 1, self.random.random()
        if roll < 0.07:
            self.note("conditional expression")
            return f"({self.real(depth)} if {self.condition()} else {self.pick(self.constant(), self.real(depth))})"
        if roll < 0.13 and not self.in_helper:
            name, (vector, _) = self.pick("weigh", "search"), self.vector()
            return f"{self.helper(name)}({vector}, {self.real(depth)} + {self.constant()})"
        if roll < 0.25 and self.complexes:
            form = self.pick("{}.real", "{}.imag", "abs({} + 0.31j)", "cmath.phase({} + (0.4 + 0.31j))")
            return form.format(self.complex(depth))
        form = self.pick(*ARITHMETIC)
        if roll > 0.55:
            table = FORMS if roll > 0.73 else OPERATORS
            name = self.pick(*table)
            self.note(f"function: {name}")
            form = self.pick(*table[name])
        makers = {"0": lambda: self.real(depth), "1": lambda: self.real(depth), "c": self.constant}
        return self.fill(form, makers | {"positive": lambda: self.positive(depth), "unit": lambda: self.unit(depth)})

    def complex(self, depth=2):
        if depth <= 0:
            if self.complexes and self.chance(0.6):
                return self.pick(*self.complexes)
            if self.chance(0.3):
                return f"complex({self.leaf()}, {self.leaf()})"
            return f"{self.array('z', [self.n], 'complex')}[{self.pick('i', 'i', None) or self.index(self.n)}]"
        form = self.pick(*COMPLEX_FUNCTIONS if self.chance(0.35) else COMPLEX_FORMS)
        makers = {"0": lambda: self.complex(depth - 1), "1": lambda: self.complex(depth - 1)}
        makers["small"] = lambda: f"{self.helper('shrink')}({self.complex(depth - 1)})"
        return self.fill(form, makers | {"x": self.leaf, "y": self.leaf})

    def condition(self):
        roll = self.random.random()
        if roll < 0.25:
            name = self.pick("i", *[name for name, _, _ in self.counters])
            return f"{name} % {self.between(2, 4)} {self.pick('==', '!=')} {self.between(0, 1)}"
        if roll < 0.37:
            return f"({self.condition()} {self.pick('and', 'or', 'and not')} {self.condition()})"
        if roll < 0.47 and not self.in_helper and self.launches == 1:
            # The data holds exact zeros, where only the branch that is taken counts.
            return f"{self.array('x', [self.n])}[i] {self.pick('>', '>=', '!=', '<')} 0.0"
        limit = self.pick("", "-") + self.constant(0.05, 0.6)
        return f"{self.real(self.between(0, 1))} {self.pick('<', '>', '<=', '>=')} {limit}" + (
            f" + {self.leaf()}" if self.chance(0.3) else ""
        )
