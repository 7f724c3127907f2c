"""A kernel as it is being written: its lines, its parameters, and the grid that it needs."""

import math
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass


@dataclass
class Parameter:
    """An array. `kind` is real, complex, record, holes (reals with NaN and infinity), or the bound of its integers.

    If `is_own`, each thread uses only its own element or row, so two such parameters may be given the same array.
    """

    shape: tuple
    kind: object = "real"
    is_written: bool = False
    is_own: bool = False


def plus(text, offset):
    return f"{text} {'-' if offset < 0 else '+'} {abs(offset)}" if offset else text


class Kernel:
    def __init__(self, random, name, features, launches):
        self.random, self.name, self.features, self.launches = random, name, features, launches
        self.lines, self.depth, self.helpers, self.count = [], 1, {}, 0
        self.arrays, self.integers, self.scalars = {}, {}, []
        self.grid, self.block, self.shared_bytes, self.has_twins = (1,), (1,), 0, False

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def between(self, low, high):
        return self.random.randint(low, high)

    def note(self, *features):
        self.features.update(features)

    def fresh(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def constant(self, low=0.2, high=0.9):
        return f"{self.random.uniform(low, high):.4f}"

    def write(self, *lines):
        self.lines += ["    " * self.depth + line for line in lines]

    @contextmanager
    def under(self, header):
        self.write(header + ":")
        self.depth += 1
        yield
        self.depth -= 1

    def array(self, name, shape, kind="real", **uses):
        self.arrays.setdefault(name, Parameter(tuple(shape), kind, **uses))
        return name

    def scalar(self):
        name = self.pick("dt", "dt", "gain")
        if name not in self.scalars:
            self.scalars.append(name)
        return name

    def integer(self, name, value):
        assert self.integers.setdefault(name, value) == value
        return name

    def extent(self, value, array=None, axis=0):
        """One of the ways to say `value`, which is that extent of `array` if it is given."""
        spellings = [str(value), None]
        if array:
            spellings += [f"{array}.shape[{axis}]"] * 3 + [f"len({array})"] * (axis == 0)
        return self.pick(*spellings) or self.integer(f"size{value}", value)

    def thread_indices(self, names):
        if self.chance(0.7):
            self.write(f"{', '.join(names)} = cuda.grid({len(names)})")
            return
        for name, axis in zip(names, "xyz"):
            self.write(f"{name} = cuda.blockIdx.{axis} * cuda.blockDim.{axis} + cuda.threadIdx.{axis}")

    @contextmanager
    def over(self, names, extents, bounds, stores_once=False):
        """Runs the body at most once for each point, unless it `stores_once`: then twins may store the same values."""
        with ExitStack() as stack:
            if len(names) > 3 or (len(names) > 1 and self.chance(0.25)):
                self.note("// and % on a thread index")
                stack.enter_context(self.over(["flat"], [math.prod(extents)], [" * ".join(bounds)], stores_once))
                self.unflatten(names, bounds)
            else:
                axes = list(zip(names, extents, bounds))[:: self.pick(1, -1)]
                self.spread(stack, *zip(*axes), stores_once)
            yield

    def unflatten(self, names, bounds):
        if self.chance(0.5):
            for axis, name in enumerate(names):
                inner = " * ".join(bounds[axis + 1 :])
                self.write(f"{name} = flat{f' // ({inner})' if inner else ''}{f' % ({bounds[axis]})' if axis else ''}")
            return
        rest = "flat"
        for name, bound in zip(names[:0:-1], bounds[:0:-1]):
            self.write(f"{name} = {rest} % ({bound})", f"rest = {rest} // ({bound})")
            rest = "rest"
        self.write(f"{names[0]} = rest")

    def spread(self, stack, names, extents, bounds, stores_once):
        rank = len(names)
        sides = [(4, 7, 8, 16, 32, 64), (2, 3, 4, 8), (1, 2, 3, 4)][rank - 1]
        block = [self.pick(*sides) for _ in names]
        grid = [-(-extent // side) for extent, side in zip(extents, block)]
        style = self.pick("if", "if", "if", "return", "return", "stride", "exact")
        if style == "stride":
            self.note("grid-stride loop")
            grid = [self.between(1, count) for count in grid]
            self.thread_indices([f"first_{name}" for name in names])
            self.write(f"{', '.join(f'step_{name}' for name in names)} = cuda.gridsize({rank})")
            for name, bound in zip(names, bounds):
                stack.enter_context(self.under(f"for {name} in range(first_{name}, {bound}, step_{name})"))
        elif style == "exact":
            block = [max(side for side in range(1, most + 1) if n % side == 0) for n, most in zip(extents, block)]
            grid = [extent // side for extent, side in zip(extents, block)]
            self.thread_indices(names)
        else:
            axis = self.between(0, rank - 1)
            if self.chance(0.2):
                self.note("grid larger than the arrays")
                grid[axis] += 1
            elif grid[axis] > 1 and self.chance(0.2):
                self.note("grid smaller than the arrays")
                grid[axis] -= 1
            if any(extent % side for extent, side in zip(extents, block)):
                self.note("ragged size")
            self.thread_indices(names)
            if style == "if":
                stack.enter_context(self.under("if " + " and ".join(f"{i} < {n}" for i, n in zip(names, bounds))))
            else:
                self.write(f"if {' or '.join(f'{i} >= {n}' for i, n in zip(names, bounds))}:", "    return")
        if rank == 1 and stores_once and self.chance(0.2):
            self.note("1-D kernel under a 2-D block")
            self.has_twins, grid, block = True, [*grid, 1], [*block, 2]
        self.grid, self.block = tuple(grid), tuple(block)

    def parameters(self):
        return [*self.arrays, *self.scalars, *self.integers]

    def text(self, options):
        header = f"@cuda.jit{options}\ndef {self.name}({', '.join(self.parameters())}):"
        return "\n".join([header, *self.lines])
