"""Seeded programs that tangle branches, loops, jumps, tuples, views and helpers. They compute small integers, so that
Python and Numba agree on them, and no thread reads what another may be writing."""

import random

NAMES = "abcd"


class Program:
    """`barriers` is None, "uniform" where every thread reaches each, or "divergent" where threads may skip them."""

    def __init__(self, seed, barriers=None):
        self.random = random.Random(seed)
        self.barriers = barriers
        self.helpers = []
        self.loops = self.calls = 0

    def pick(self, *choices):
        return self.random.choice(choices)

    def name(self):
        return self.pick(*NAMES)

    def call(self, first, second):
        """Helpers are inlined, so there are few calls."""
        self.calls += 1
        return f"{self.pick(*self.helpers)}({first}, {second}, v, t, n)" if self.calls < 5 else f"({first}, {second})"

    def number(self, depth=2):
        if not depth:
            return self.pick(self.name(), self.name(), str(self.random.randint(-3, 9)), "t", "p[0]", "p[1]")
        left, right = self.number(depth - 1), self.number(self.random.randrange(depth))
        if self.helpers and not self.barriers and self.random.random() < 0.05:
            return self.call(f"{left} % 71", right) + "[0]"
        return self.pick(
            f"({left} {self.pick('+', '-', '^', '&')} {right})",
            f"({left} * {right} % 101)",
            f"({left} {self.pick('//', '%')} {self.pick(3, -4, 8)})",
            f"{self.pick('min', 'max')}({left}, {right})",
            f"({left} if {self.condition(depth - 1)} else {right})",
            f"({left} {self.pick('and', 'or')} {right})",
            f"v[{left} % 4 - 2]",
            f"p[{left} & 1]",
            f"({self.name()} := {left} % 50)",
        )

    def condition(self, depth=1):
        first, second = self.number(depth), self.number(0)
        return self.pick(f"{first} < {second}", f"{first} % 3", f"0 <= {first} < {second}", f"not {first} & 1")

    def simple(self):
        one, other = self.random.sample(NAMES, 2)
        return self.pick(
            f"{one} = {self.number()} % 97",
            f"{one} {self.pick('+=', '-=', '^=')} {self.number(1)} % 13",
            f"{one} = {self.pick(other, '5')}",
            f"{one}, {other} = {other}, {self.number(1)} % 89",
            f"p = {self.pick('p[1]', one)}, {self.pick('p[0]', other, '2')}",
            f"{one}, p = p[1], ({one}, {other})",
            f"v[{self.number(1)} % 4] {self.pick('=', '+=')} {self.number(1)} % 31",
            f"{one}, v[{one} % 4] = v[{other} % 4] % 83, {one}",
            "v, w = w, v",
            "v = v[::-1]",
        )

    def block(self, depth, in_loop, leave, uniform=True):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            lines += self.statement(depth, in_loop, leave, uniform)
        return ["    " + line for line in lines]

    def statement(self, depth, in_loop, leave, uniform):
        kind = self.pick("simple", "barrier", "call", "jump", *["if", "for", "while", "barrier"] * (depth > 0))
        # Where every thread must reach each barrier, what leads to one depends on n alone.
        common = self.barriers == "uniform" and uniform and self.random.random() < 0.6
        if kind == "barrier" and self.barriers == "divergent":
            return ["cuda.syncthreads()"]
        if kind == "barrier" and self.barriers and uniform:
            read = f"{self.name()} = tile[(t + {self.pick(1, 3)}) % 8]"
            return ["tile[t] = " + self.name(), "cuda.syncthreads()", read, "cuda.syncthreads()"]
        if kind == "call" and self.helpers and (uniform or self.barriers != "uniform"):
            return [f"{self.pick('p', 'a, b', 'd, c')} = {self.call('b', self.number(1) + ' % 73')}"]
        if kind == "jump" and (self.barriers != "uniform" or in_loop == "divergent"):
            jumps = ["break", "continue"] * bool(in_loop) + [leave] * (self.barriers != "uniform")
            return [f"if {self.condition()} and {self.condition(0)}:", "    " + self.pick(*jumps)]
        if kind == "if":
            lines = [f"if n > {self.pick(1, 2, 4)}:" if common else f"if {self.condition()}:"]
            lines += self.block(depth - 1, in_loop, leave, common)
            return lines + ["else:", *self.block(depth - 1, in_loop, leave, common)] * self.pick(0, 1)
        if kind not in ("for", "while"):
            return [self.simple()]
        self.loops += 1
        count, left = self.pick("n", "2") if common else f"{self.number(1)} % 4", f"left{self.loops}"
        if kind == "while":
            lines = [f"{left} = {count}", f"while {left}:", f"    {left} -= 1"]
        else:
            sequence = self.pick(f"range({count})", f"range({count}, -1, -2)", "(1, 4)", "v[1:3]")
            lines = [f"for {self.name()} in {sequence.replace(':=', '+')}:"]
        lines += self.block(depth - 1, "uniform" if common else "divergent", leave, common)
        return lines + ["else:", *self.block(0, in_loop, leave, common)] * self.pick(0, 0, 1)

    def helper(self, name):
        lines = [f"def {name}(a, b, v, t, n):", "    c, d, p, w = 1, t, (b, 3), v[::-1]"]
        if self.barriers == "uniform":
            lines.append("    tile = cuda.shared.array(8, numba.int64)")
        for _ in range(2):
            lines += self.block(2, None, f"return {self.name()} % 61, p[0] % 67")
        self.helpers = [*self.helpers[-1:], name] if self.random.random() < 0.3 else [name]
        return [*lines, "    return (a + 3 * b + 5 * c + 7 * d) % 1009, (p[0] - p[1] + w[0]) % 1009"]

    def source(self):
        """The kernel is k(out, n), for blocks of 8 threads that each have 12 integers in `out`."""
        lines = [*self.helper("first"), *self.helper("second"), "@cuda.jit", "def k(out, n):"]
        lines += ["    t, i = cuda.threadIdx.x, cuda.grid(1)", "    tile = cuda.shared.array(8, numba.int64)"]
        lines.append("    a, b, c, d, p, v, w = i, 2, -t, 0, (1, i), out[i, :4], out[i, 4:8]")
        lines.append("    out[i, 11] = -1")
        for _ in range(3):
            lines += self.block(2, None, "out[i, 8] = a + c; return")
        return "\n".join([*lines, "    if (a + t) % 4:", "        out[i, 8:] = a, b + p[0], c - p[1], d", ""])
