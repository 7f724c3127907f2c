"""Runs a case's own text in Python, on dual numbers, a thread at a time. It shares nothing with krn.

Arrays are NumPy's arrays of objects, so views, aliases and array expressions mean what they mean in NumPy.
"""

import ast
import itertools
import math
from types import SimpleNamespace

import numpy as np
from duals import CMATH, LIBDEVICE, MATH, Complex, Dual, Exact, Unsuitable, greatest, least, lift

from schedule.turns import run_in_turns

LARGEST_SIZE = 1e6


def each(function, operands=1):
    return np.frompyfunc(function, operands, 1)


def filled(shape, value):
    return np.full(shape, value, object)


NUMPY = SimpleNamespace(
    **{name: each(getattr(MATH, name)) for name in ("sin", "cos", "tanh", "exp", "sqrt", "cbrt", "exp2")},
    minimum=each(least, 2),
    maximum=each(greatest, 2),
    square=lambda x: x * x,
    clip=lambda x, low, high: least(greatest(x, low), high),
    where=each(lambda condition, one, other: one if condition else other, 3),
    logaddexp=lambda x, y: MATH.log(MATH.exp(x) + MATH.exp(y)),
    array=lambda items: np.array(items, object),
    zeros=lambda shape: filled(shape, lift(0.0)),
    dot=np.dot,
    outer=np.outer,
    sum=np.sum,
    cross=lambda a, b: np.roll(a, -1) * np.roll(b, -2) - np.roll(a, -2) * np.roll(b, -1),
    linalg=SimpleNamespace(norm=lambda a: MATH.sqrt((a * a).sum())),
)


class Records:
    """An array of records, or one of its elements."""

    def __init__(self, fields, at=...):
        vars(self).update(fields=fields, at=at)

    def __getitem__(self, key):
        return self.fields[key][self.at] if isinstance(key, str) else Records(self.fields, key)

    def __setitem__(self, key, value):
        self.fields[key][self.at] = value

    __getattr__, __setattr__ = __getitem__, __setitem__


def float_fields(dtype):
    return [name for name in dtype.names if dtype[name].base.kind == "f"]


def components(array):
    """The real numbers of a host array, in the order of `cells`."""
    array = np.asarray(array)
    if array.dtype.names:
        return np.concatenate([array[name].ravel() for name in float_fields(array.dtype)])
    return np.concatenate([array.real.ravel(), array.imag.ravel()]) if array.dtype.kind == "c" else array.ravel()


def cells(array, dtype):
    """The real numbers of one of the model's arrays."""
    if dtype.names:
        return [lift(cell) for name in float_fields(dtype) for cell in array[name].flat]
    if dtype.kind == "c":
        return [lift(cell.real) for cell in array.flat] + [lift(cell.imag) for cell in array.flat]
    return [lift(cell) for cell in array.flat]


def as_objects(array):
    if array.dtype.names:
        return Records({name: as_objects(array[name]) for name in array.dtype.names})
    if array.dtype.kind == "i":
        return array.astype(object)
    result = filled(array.shape, None)
    if array.dtype.kind == "c":
        result.flat = [Complex(Exact(z.real, {}, 1.0), Exact(z.imag, {}, 1.0)) for z in array.ravel().tolist()]
    else:
        result.flat = [Exact(x, {}, 1.0) for x in array.ravel().tolist()]
    return result


class Translator(ast.NodeTransformer):
    """Drops imports and decorators, makes float literals duals, and has a thread yield at a barrier."""

    def __init__(self):
        self.literals, self.waiting = {}, set()

    def visit_Import(self, node):
        return None

    visit_ImportFrom = visit_Import

    def visit_FunctionDef(self, node):
        node.decorator_list = []
        self.generic_visit(node)
        if any(isinstance(part, ast.Yield) for part in ast.walk(node)):
            self.waiting.add(node.name)
        return node

    def visit_UnaryOp(self, node):
        if isinstance(node.op, ast.USub) and isinstance(node.operand, ast.Constant):
            return self.visit(ast.Constant(-node.operand.value))
        return self.generic_visit(node)

    def visit_Constant(self, node):
        value, name = node.value, f"literal_{len(self.literals)}"
        if not isinstance(value, (float, complex)):
            return node
        self.literals[name] = lift(value) if isinstance(value, float) else Complex(value.real, value.imag)
        return ast.Name(name, ast.Load())

    def visit_Call(self, node):
        called = ast.unparse(node.func)
        if called == "cuda.syncthreads":
            return ast.Yield()
        if called == "cuda.shared.array":
            node.args.append(ast.Constant(node.lineno))
        self.generic_visit(node)
        return ast.YieldFrom(node) if called in self.waiting else node


def along_axes(numbers):
    return SimpleNamespace(**dict(zip("xyz", numbers)))


def atomic_add(array, at, value):
    array[at] = array[at] + value


class Model:
    """The arrays that a case's launches leave, with their derivatives along each source's direction.

    With `second`, which has a direction for each source too, duals nest: each number's one tangent is its derivative
    along all of `second`, and is itself a dual. `step` first moves the sources that far along `second` instead.
    """

    def __init__(self, case, directions, second=None, step=0.0, backwards=False):
        self.case, self.order = case, -1 if backwards else 1
        self.values = case.with_views({name: as_objects(buffer) for name, buffer in case.buffers.items()})
        self.values |= {name: Exact(value, {}, 1.0) for name, value in case.scalars.items()}
        for name, direction in directions.items():
            across = components(second[name]).tolist() if second else itertools.repeat(None)
            for cell, tangent, other in zip(self.cells(name), components(direction).tolist(), across):
                if step:
                    cell.value = cell.number = cell.number + step * other
                cell.tangents = {name: tangent}
                if second and not step:
                    cell.value, cell.tangents = Dual(cell.value, cell.tangents, 1.0), {None: other}
        self.before = {name: self.cells(name) for name in case.buffers}
        self.cuda = self.make_cuda()
        kernels = self.define(case.text)
        with np.errstate(all="ignore"):
            for launch in case.launches:
                self.run(kernels[launch.kernel], launch)

    def cells(self, name):
        value = self.values[name]
        return [value] if isinstance(value, Dual) else cells(value, self.case.host[name].dtype)

    def changed_cells(self, buffer):
        if self.case.buffers[buffer].dtype.kind == "i":
            return []
        return [cell for cell, old in zip(self.cells(buffer), self.before[buffer]) if cell is not old]

    def require_good_conditioning(self):
        for buffer in self.case.buffers:
            for cell in self.changed_cells(buffer):
                if not cell.size < LARGEST_SIZE:
                    raise Unsuitable("ill conditioned" if math.isfinite(cell.size) else "a singularity is not masked")

    def make_cuda(self):
        return SimpleNamespace(
            grid=lambda rank: self.index[0] if rank == 1 else self.index[:rank],
            gridsize=lambda rank: self.threads[0] if rank == 1 else self.threads[:rank],
            fma=lambda a, b, c: a * b + c,
            libdevice=LIBDEVICE,
            atomic=SimpleNamespace(add=atomic_add, sub=lambda array, at, value: atomic_add(array, at, -value)),
            local=SimpleNamespace(array=lambda shape, dtype: filled(shape, None)),
            shared=SimpleNamespace(array=self.shared_array),
        )

    def shared_array(self, shape, dtype, line):
        # All dynamic arrays of a block are the same memory.
        key = line if shape else "dynamic"
        if key not in self.shared:
            self.shared[key] = filled(shape or self.shared_bytes // 8, None)
        return self.shared[key]

    def define(self, text):
        translator = Translator()
        tree = ast.fix_missing_locations(translator.visit(ast.parse(text)))
        names = {"math": MATH, "cmath": CMATH, "np": NUMPY, "cuda": self.cuda, "min": least, "max": greatest}
        names |= {"float": lift, "float64": lift, "complex": Complex, **translator.literals}
        exec(compile(tree, "generated.py", "exec"), names)
        return names

    def points(self, sizes):
        return [point[::-1] for point in itertools.product(*map(range, sizes[::-1]))][:: self.order]

    def run(self, kernel, launch):
        grid, block = (*launch.grid, 1, 1)[:3], (*launch.block, 1, 1)[:3]
        arguments = [self.values[name] if isinstance(name, str) else name for name in launch.arguments]
        self.threads, self.shared_bytes = tuple(count * side for count, side in zip(grid, block)), launch.shared_bytes
        self.cuda.gridDim, self.cuda.blockDim = along_axes(grid), along_axes(block)
        places = [(thread, along_axes(thread)) for thread in self.points(block)]
        for at in self.points(grid):
            self.shared, self.cuda.blockIdx, threads = {}, along_axes(at), []
            for thread, place in places:
                index = tuple(first * side + own for first, side, own in zip(at, block, thread))
                threads.append((index, place))
            run_in_turns(self, kernel, arguments, threads)
