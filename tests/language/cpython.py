"""Runs a Numba file in plain Python, so that a test's expected values owe nothing to krn.

Threads take turns, and each runs until its next barrier. Arithmetic is Python's and NumPy's, which is also Numba's on
int64 and float64.
"""

import contextlib
import itertools
import operator
import sys
import threading
import types
from unittest import mock

import numpy as np

from harness import TYPES

SHORT_NAMES = {"boolean": "bool", "f4": "float32", "f8": "float64", "i4": "int32", "i8": "int64", "u1": "uint8"}
thread = threading.local()


class Type:
    """Casts a number, and builds signatures, which mean nothing here."""

    def __init__(self, name):
        self.dtype = np.dtype(name)

    def __call__(self, *values):
        return self if isinstance(values[0], Type) else np.array(values[0]).astype(self.dtype)[()]

    def __getitem__(self, _axes):
        return self


class Axes:
    def __init__(self, name):
        self.name = name

    def __getattr__(self, axis):
        return getattr(thread, self.name)["xyz".index(axis)]


class Block:
    def __init__(self, shared_bytes):
        self.arrays, self.dynamic = {}, np.zeros(shared_bytes, np.uint8)
        self.paused = threading.Semaphore(0)
        self.votes, self.counted, self.failure = [], [], None
        self.at_grid_barrier = set()

    def run(self, work, places):
        """Yields each time that all the threads which are left have come to a grid barrier."""
        waiting = [threading.Semaphore(0) for _ in places]

        def run_thread(turn, place):
            vars(thread).update(place, block=self, turn=turn)
            turn.acquire()
            try:
                work()
            except Exception as failure:
                self.failure = failure
            waiting.remove(turn)
            self.paused.release()

        for turn, place in zip(waiting, places):
            threading.Thread(target=run_thread, args=(turn, place), daemon=True).start()
        while waiting:
            if self.at_grid_barrier.issuperset(waiting):
                yield True
                self.at_grid_barrier.clear()
            for turn in [turn for turn in waiting if turn not in self.at_grid_barrier]:
                turn.release()
                self.paused.acquire()
            self.counted, self.votes = self.votes, []
        if self.failure:
            raise self.failure


def barrier(vote=False):
    """As on CUDA, it does not wait for threads that have returned. Returns the votes of those that came."""
    thread.block.votes.append(bool(vote))
    thread.block.paused.release()
    thread.turn.acquire()
    return thread.block.counted


def grid_barrier():
    thread.block.at_grid_barrier.add(thread.turn)
    barrier()


class Dispatcher:
    def __init__(self, function):
        self.function = function

    def __call__(self, *arguments, **named):
        return self.function(*arguments, **named)

    def __getitem__(self, launch):
        grid, block = ((*np.atleast_1d(sizes).tolist(), 1, 1)[:3] for sizes in launch[:2])

        def run(*arguments, **named):
            blocks = []
            for group in itertools.product(*map(range, grid)):
                fixed = {"blockIdx": group, "blockDim": block, "gridDim": grid}
                places = [{"threadIdx": index, **fixed} for index in itertools.product(*map(range, block))]
                blocks.append(Block((*launch, 0, 0)[3]).run(lambda: self.function(*arguments, **named), places))
            while blocks:
                blocks = [block for block in blocks if next(block, False)]

        return run


def jit(first=None, *_more, **_options):
    return Dispatcher(first) if isinstance(first, types.FunctionType) else Dispatcher


def first_axes(values, count):
    return values[0] if count == 1 else tuple(values[:count])


def shared_array(shape, dtype):
    if shape == 0:
        return thread.block.dynamic.view(dtype)
    caller = sys._getframe(1)
    return thread.block.arrays.setdefault((caller.f_code, caller.f_lasti), np.zeros(shape, dtype))


def atomic(update):
    def apply(array, index, *operands):
        old = array[index].copy()
        with np.errstate(over="ignore"):
            array[index] = update(old, *operands)
        return old

    return apply


def module(name, **members):
    made = types.ModuleType(name)
    vars(made).update(members)
    return made


def make_modules():
    updates = {"add": operator.add, "sub": operator.sub, "and_": operator.and_, "or_": operator.or_}
    updates |= {"xor": operator.xor, "min": min, "max": max, "nanmin": np.fmin, "nanmax": np.fmax}
    updates |= {
        "exch": lambda _old, new: new,
        "inc": lambda old, limit: 0 if old >= limit else old + 1,
        "dec": lambda old, limit: limit if old == 0 or old > limit else old - 1,
        "cas": lambda old, expected, new: new if old == expected else old,
    }
    atomics = types.SimpleNamespace(**{name: atomic(update) for name, update in updates.items()})
    atomics.compare_and_swap = lambda array, expected, new: atomics.cas(array, 0, expected, new)
    cuda = module(
        "numba.cuda",
        **{name: Axes(name) for name in ("threadIdx", "blockIdx", "blockDim", "gridDim")},
        jit=jit,
        grid=lambda n: first_axes(
            [g * b + t for g, b, t in zip(thread.blockIdx, thread.blockDim, thread.threadIdx)], n
        ),
        gridsize=lambda n: first_axes([g * b for g, b in zip(thread.gridDim, thread.blockDim)], n),
        syncthreads=barrier,
        syncthreads_count=lambda vote: sum(barrier(vote)),
        syncthreads_or=lambda vote: any(barrier(vote)),
        cg=types.SimpleNamespace(this_grid=lambda: types.SimpleNamespace(sync=grid_barrier)),
        threadfence=lambda: None,
        threadfence_block=lambda: None,
        shared=types.SimpleNamespace(array=shared_array),
        local=types.SimpleNamespace(array=lambda shape, dtype: np.zeros(shape, dtype)),
        const=types.SimpleNamespace(array_like=lambda array: array),
        atomic=atomics,
        fma=lambda a, b, c: a * b + c,
        to_device=np.array,
        is_available=lambda: True,
    )
    names = {name: Type(name) for name in TYPES if name != "bool"}
    names |= {short: Type(name) for short, name in SHORT_NAMES.items()} | {"void": Type("bool")}
    kinds = module("numba.types", **names)
    numba = module("numba", **names, cuda=cuda, types=kinds, jit=jit, njit=jit, prange=range, from_dtype=np.dtype)
    return {"numba": numba, "numba.cuda": cuda, "numba.types": kinds, "numba_cuda_mlir": numba}


@contextlib.contextmanager
def opened(path):
    """The globals of a file, after it has run as the main program."""
    with mock.patch.dict(sys.modules, make_modules()), mock.patch("sys.path", [str(path.parent), *sys.path]):
        names = {"__name__": "__main__"}
        exec(compile(path.read_bytes(), path, "exec"), names)
        yield names
