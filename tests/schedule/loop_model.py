"""Runs a generated kernel's own text in Python, a thread at a time. It shares nothing with krn.

Integers are Python's, and wrap when they are stored or converted. Floats are NumPy's, and a literal is a float64.
"""

import ast
import itertools
import math
import operator
from fractions import Fraction
from types import SimpleNamespace

import numpy as np

from turns import run_in_turns
from writer import AXES, View

INTEGER_TYPES = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32"]
MATH = SimpleNamespace(inf=np.float64("inf"), nan=np.float64("nan"), sqrt=np.sqrt, floor=np.floor, isnan=np.isnan)
MATH.cos, MATH.exp = np.cos, np.exp
WORD = 2**64 - 1


def converter(dtype):
    """To an integer type or bool, as a Python number."""
    if dtype == np.bool_:
        return bool
    low, size = int(np.iinfo(dtype).min), 1 << 8 * np.dtype(dtype).itemsize

    def convert(value):
        return (int(value) - low) % size + low

    convert.dtype = np.dtype(dtype)
    return convert


CONVERTERS = {np.dtype(name): converter(np.dtype(name)) for name in [*INTEGER_TYPES, "uint64", "bool"]}


class Integers:
    """An array whose elements are read as Python's numbers."""

    def __init__(self, array):
        self.array, self.shape, self.convert = array, array.shape, CONVERTERS[array.dtype]

    def __getitem__(self, at):
        found = self.array[at]
        return Integers(found) if found.ndim else found.item()

    def __setitem__(self, at, value):
        self.array[at] = self.convert(value)


class Record:
    def __init__(self, fields, at):
        vars(self).update(fields=fields, at=at)

    def __getattr__(self, name):
        return self.fields[name][self.at]

    def __setattr__(self, name, value):
        self.fields[name][self.at] = value


class Records:
    def __init__(self, array):
        self.shape, self.fields = array.shape, {name: as_argument(array[name]) for name in array.dtype.names}

    def __getitem__(self, at):
        return Record(self.fields, at)


def as_argument(array):
    return Records(array) if array.dtype.names else array if array.dtype.kind == "f" else Integers(array)


def new_array(shape, dtype):
    return as_argument(np.full(shape, 99, dtype))


def atomic(combine):
    def update(array, at, value):
        old = array[at]
        array[at] = combine(old, value)
        return old

    return update


def fused(one, other, addend):
    if not (math.isfinite(one) and math.isfinite(other) and math.isfinite(addend) and one and other):
        return one * other + addend
    exact = Fraction(float(one)) * Fraction(float(other)) + Fraction(float(addend))
    nearest = np.float64(exact)
    # On the way to float32, rounding to an odd float64 keeps the second rounding right.
    if isinstance(addend, np.float32) and exact != float(nearest) and not int(nearest.view(np.int64)) & 1:
        nearest = np.nextafter(nearest, math.inf if exact > float(nearest) else -math.inf)
    return type(addend)(nearest)


def uniform_float32(states, at):
    """Blackman and Vigna's xoroshiro128+ of 2016."""
    state = states[at]
    first, second = state.s0, state.s1
    mixed = first ^ second
    state.s0, state.s1 = (first << 55 | first >> 9) ^ mixed ^ mixed << 14, mixed << 36 | mixed >> 28
    return np.float32(min((((first + second) & WORD) >> 11) * 2.0**-53, 1 - 2.0**-24))


class Translator(ast.NodeTransformer):
    """Drops imports, gives float literals their type, and has a thread yield at a barrier."""

    def visit_Import(self, node):
        return None

    visit_ImportFrom = visit_Import

    def visit_Constant(self, node):
        return ast.Call(ast.Name("float64", ast.Load()), [node], []) if isinstance(node.value, float) else node

    def visit_Call(self, node):
        return ast.Yield() if getattr(node.func, "attr", "") == "syncthreads" else self.generic_visit(node)


def along_axes(numbers):
    return SimpleNamespace(**dict(zip(AXES, numbers)))


def points(sizes):
    return [point[::-1] for point in itertools.product(*map(range, sizes[::-1]))]


class Model:
    """`buffers` is what the launch leaves. If min or max met zeros of both signs, `has_open_zeros` is set."""

    def __init__(self, case):
        self.has_open_zeros, self.shared, self.index = False, {}, ()
        self.threads, self.block = (*case.threads, 1, 1)[:3], (*case.block, 1, 1)[:3]
        self.blocks = [-(-count // side) for count, side in zip(self.threads, self.block)]
        self.buffers = {name: buffer.copy() for name, buffer in case.buffers().items()}
        copies = {id(buffer): self.buffers[name] for name, buffer in case.buffers().items()}
        arguments = [
            as_argument(value.over(copies[id(value.buffer)])) if isinstance(value, View) else self.number(value)
            for value in case.arguments.values()
        ]
        self.cuda = self.make_cuda()
        kernel = self.define(case.source)
        with np.errstate(all="ignore"):
            for block in points(self.blocks):
                self.run_block(kernel, arguments, block)

    @staticmethod
    def number(scalar):
        return scalar if scalar.dtype.kind == "f" else scalar.item()

    def extreme(self, which):
        def choose(one, other):
            if one == other == 0 and math.copysign(1, one) != math.copysign(1, other):
                self.has_open_zeros = True
            return other if one != one else one if other != other else which(one, other)

        return choose

    def make_cuda(self):
        operations = {"add": operator.add, "sub": operator.sub, "xor": operator.xor, "min": min, "max": max}
        return SimpleNamespace(
            jit=lambda function=None, device=False: function or (lambda helper: helper),
            grid=lambda rank: self.index[0] if rank == 1 else self.index[:rank],
            gridsize=lambda rank: self.threads[0] if rank == 1 else self.threads[:rank],
            blockDim=along_axes(self.block),
            gridDim=along_axes(self.blocks),
            fma=fused,
            atomic=SimpleNamespace(**{name: atomic(combine) for name, combine in operations.items()}),
            local=SimpleNamespace(array=new_array),
            shared=SimpleNamespace(array=lambda *kind: self.shared.setdefault(kind, new_array(*kind))),
        )

    def define(self, source):
        names = {name: CONVERTERS[np.dtype(name)] for name in INTEGER_TYPES}
        names |= {"float32": np.float32, "float64": np.float64, "math": MATH, "cuda": self.cuda}
        names |= {"min": self.extreme(min), "max": self.extreme(max), "xoroshiro128p_uniform_float32": uniform_float32}
        exec(compile(ast.fix_missing_locations(Translator().visit(ast.parse(source))), "generated.py", "exec"), names)
        return names["generated"]

    def run_block(self, kernel, arguments, block):
        self.shared, self.cuda.blockIdx = {}, along_axes(block)
        threads = []
        for thread in points(self.block):
            index = tuple(first * side + own for first, side, own in zip(block, self.block, thread))
            if all(map(operator.lt, index, self.threads)):
                threads.append((index, along_axes(thread)))
        run_in_turns(self, kernel, arguments, threads)
