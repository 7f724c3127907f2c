"""CUDA's rules for warps in plain Python, as the PTX manual gives them.

Each function of a Numba file becomes a generator, which yields where its thread must wait. The model fails on what CUDA
leaves open, such as a lane outside its own mask, so a kernel that it accepts has one right result on every device.
"""

import ast
import inspect
import itertools
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

WARP = 32
ALL = 2**WARP - 1
SOURCES = {
    "shfl_sync": lambda lane, n: n,
    "shfl_up_sync": lambda lane, n: lane - n if lane >= n else lane,
    "shfl_down_sync": lambda lane, n: lane + n if lane + n < WARP else lane,
    "shfl_xor_sync": lambda lane, n: lane ^ n,
}
OTHERS = ["syncwarp", "ballot_sync", "any_sync", "all_sync", "eq_sync", "match_any_sync", "match_all_sync"]


@dataclass
class Wait:
    name: str
    mask: int = ALL
    value: object = 0
    lane: int = 0


def as_set(lanes):
    """As Numba gives it, in an int32."""
    return sum(-(1 << 31) if lane == 31 else 1 << lane for lane in lanes)


def result(lane, group):
    """What a lane gets, from the waits of the lanes that take part."""
    own = group[lane]
    if own.name in SOURCES:
        source = SOURCES[own.name](lane, int(own.lane) % WARP)
        assert source in group, f"lane {lane} shuffles from lane {source}, which takes no part"
        return group[source].value
    if own.name.startswith("match"):
        bits = np.array(own.value).tobytes()
        same = as_set(other for other, wait in group.items() if np.array(wait.value).tobytes() == bits)
        return same if own.name == "match_any_sync" else (same, True) if same == as_set(group) else (0, False)
    votes = as_set(other for other, wait in group.items() if wait.value)
    everyone = votes == as_set(group)
    outcomes = {"ballot_sync": votes, "any_sync": votes != 0, "all_sync": everyone, "eq_sync": everyone or not votes}
    return outcomes.get(own.name)


def released(waits):
    """The threads that may go on, with their results. Those that have returned have no wait."""
    results = {}
    for thread, own in waits.items():
        if own.name in ("syncthreads", "block.sum") or thread in results:
            continue
        first = thread - thread % WARP
        assert own.mask >> thread % WARP & 1, f"thread {thread} is not in its own mask"
        group = {lane: waits[first + lane] for lane in range(WARP) if own.mask >> lane & 1 and first + lane in waits}
        if all((wait.name, wait.mask) == (own.name, own.mask) for wait in group.values()):
            results |= {first + lane: result(lane, group) for lane in group}
    if results:
        return results
    assert {wait.name for wait in waits.values()} <= {"syncthreads", "block.sum"}, "the block would hang"
    waits = {thread: wait for thread, wait in waits.items() if wait.name == "block.sum"} or waits
    return dict.fromkeys(waits, sum(wait.value for wait in waits.values()))


class Yielding(ast.NodeTransformer):
    def visit_Call(self, node):
        self.generic_visit(node)
        return ast.YieldFrom(ast.Call(ast.Name("_call", ast.Load()), [node.func, *node.args], []))

    def visit_FunctionDef(self, node):
        node.decorator_list = []
        return self.generic_visit(node)


def call(function, *arguments):
    value = function(*arguments)
    if isinstance(value, Wait):
        return (yield value)
    return (yield from value) if inspect.isgenerator(value) else value


def atomic_add(array, index, value):
    array[index] += value
    return array[index] - value


def thread_names(place, block, grid, group, shared):
    thread = (place[2] * block[1] + place[1]) * block[0] + place[0]
    sizes = {"threadIdx": place, "blockDim": block, "blockIdx": (group, 0, 0), "gridDim": (grid, 1, 1)}
    cuda = SimpleNamespace(
        **{name: SimpleNamespace(**dict(zip("xyz", axes))) for name, axes in sizes.items()},
        laneid=thread % WARP,
        warpsize=WARP,
        lanemask_lt=lambda: (1 << thread % WARP) - 1,
        activemask=lambda: 1 << thread % WARP,  # lanes need never run together
        nanosleep=lambda _: None,
        syncthreads=lambda: Wait("syncthreads"),
        syncthreads_count=lambda vote: Wait("syncthreads", value=int(bool(vote))),
        popc=lambda bits: int(bits).bit_count(),
        ffs=lambda bits: (int(bits) & -int(bits)).bit_length(),
        atomic=SimpleNamespace(add=atomic_add),
        shared=SimpleNamespace(array=lambda *shape: shared.setdefault(shape, np.zeros(*shape))),
    )
    for name in [*SOURCES, *OTHERS]:
        setattr(cuda, name, lambda mask=ALL, *rest, name=name: Wait(name, int(mask) & ALL, *rest))
    folds = SimpleNamespace(sum=lambda value: Wait("block.sum", value=value))
    return {"cuda": cuda, "block": folds, "np": np, "_call": call}


def run(source, grid, block, **arguments):
    """Runs the kernel `k` of a text with no imports, in `grid` blocks along x. Two shared arrays must differ in type or
    in shape."""
    code = compile(ast.fix_missing_locations(Yielding().visit(ast.parse(source))), "<kernel>", "exec")
    block = (*np.atleast_1d(block).tolist(), 1, 1)[:3]
    for group in range(grid):
        threads, shared = [], {}
        for z, y, x in itertools.product(*map(range, block[::-1])):
            names = thread_names((x, y, z), block, grid, group, shared)
            exec(code, names)
            threads.append(names["k"](**arguments))
        waits, results = {}, dict.fromkeys(range(len(threads)))
        while results:
            for thread, value in results.items():
                try:
                    waits[thread] = threads[thread].send(value)
                except StopIteration:
                    waits.pop(thread, None)
            results = released(waits) if waits else {}
