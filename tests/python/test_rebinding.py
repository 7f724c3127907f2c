"""A kernel keeps the values that it compiled in, and warns once when a name has been given another."""

import dataclasses
import gc
import textwrap
import weakref
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

import krn
from krn import cuda

pytestmark = pytest.mark.filterwarnings("error")

KERNEL = "@cuda.jit\ndef k(out):\n    out[0] = {}"


class Notebook:
    def __init__(self, *cells):
        self.names = {"np": np, "cuda": cuda, "krn": krn, "ModuleType": ModuleType, "SimpleNamespace": SimpleNamespace}
        for cell in cells:
            self.run(cell)

    def run(self, cell):
        exec(textwrap.dedent(cell), self.names)

    def launch(self, make=cuda.to_device, dtype=np.float64):
        out = make(np.zeros(1, dtype))
        self.names["k"][1, 1](out)
        return out[0]


CHANGES = [
    ("LIMIT = 2", "LIMIT", "LIMIT = 3", "'LIMIT'"),
    ("LIMIT = 2", "LIMIT", "LIMIT = 2.0", "'LIMIT'"),
    ("TABLE = np.full(3, 2)", "TABLE[1]", "TABLE = None; TABLE = np.full(3, 5)", "'TABLE'"),
    ("TABLE = np.full(3, 2)", "TABLE[1]", "TABLE = None", "'TABLE'"),
    ("TABLE = cuda.to_device(np.full(3, 2))", "TABLE[1]", "TABLE = cuda.to_device(np.full(3, 2))", "'TABLE'"),
    ("settings = ModuleType('settings'); settings.n = 2", "settings.n", "settings.n = 3", r"'settings\.n'"),
    ("box = SimpleNamespace(n=2)", "box.n", "box = SimpleNamespace(n=3)", r"'box\.n'"),
    ("options = {'n': 2}", "options['n']", "options['n'] = 3", r"options\['n'\]."),
    ("def f(): return 2", "f()", "def f(): return 3", "'f'"),
    ("def f(x=2): return x", "f()", "def f(x=3): return x", "'f'"),
    ("def f(): return 2", "f()", "f.__code__ = (lambda: 3).__code__", "'f'"),
    ("N = 2\nf = cuda.jit(lambda: N, device=True)\ndef g(): return f()", "g()", "N = 3", "'N'"),
    ("N = 2\ndef f(): return N", "f()", "N = 3\ndef f(): return N", "'N'"),
    ("N = 2\nsteps = (1, lambda: N)", "steps[1]()", "N = 3", "'N'"),
    ("make = lambda n: lambda: n\nf = make(2)", "f()", "f = make(3)", "'f'"),
    ("class P:\n dt: int\n def get(self): return self.dt\np = P(); p.dt = 2", "p.get()", "p.dt = 3", r"'P\.dt'"),
    ("", "max(1, 2)", "def max(a, b): return 3", "'max'"),
]


@pytest.mark.parametrize("make", [cuda.to_device, np.array], ids=["device", "host"])
@pytest.mark.parametrize(("before", "read", "after", "name"), CHANGES)
def test_a_change_is_reported_once(make, before, read, after, name):
    notebook = Notebook(before, KERNEL.format(read))
    assert [notebook.launch(make), notebook.launch(make)] == [2, 2]
    notebook.run(after)
    with pytest.warns(RuntimeWarning, match=f"^.?{name} has changed since 'k' was compiled.*Define 'k' again") as said:
        assert notebook.launch(make) == 2
    assert [each.filename for each in said] == [__file__]
    notebook.run(after)
    assert notebook.launch(make) == 2


@pytest.mark.parametrize(
    ("cell", "read"),
    [
        ("N = float('2')", "N"),
        ("N = float('nan')", "2 if N != N else 0"),
        ("TABLE = np.array([np.nan, 2])", "TABLE[1]"),
        ("pair = [1, (np.float32(2), 'a')]", "pair[1][0]"),
        ("box = SimpleNamespace(n=2, other=object())", "box.n"),
        ("N = float('2')\n@cuda.jit(device=True)\ndef f(n=1): return N if n < 1 else f(n - 1)", "f()"),
        ("N = float('2')\ndef g(): return N\ndef f(): return g()", "f()"),
        ("class Box:\n    n = property(lambda self: float('2'))\nbox = Box()", "box.n"),
        ("import collections\nPair = collections.namedtuple('Pair', 'a b')", "Pair(1, 2).b"),
        ("import enum\nclass Colour(enum.IntEnum):\n    red = 2", "Colour.red"),
    ],
)
def test_a_cell_that_is_run_again_unchanged_is_no_change(cell, read, monkeypatch):
    notebook = Notebook(cell, KERNEL.format(read))
    notebook.launch()
    notebook.run("# a new first line\n" + cell)
    assert notebook.launch() == 2
    monkeypatch.setattr(notebook.names["k"], "_launch", None)
    assert notebook.launch() == 2  # with no Python code


def test_a_helper_that_was_run_again_is_still_watched():
    notebook = Notebook("N = 2", "def f(): return N", KERNEL.format("f()"))
    notebook.launch()
    notebook.run("def f(): return N")
    notebook.launch()
    notebook.run("N = 3")
    with pytest.warns(RuntimeWarning, match="^'N' has changed"):
        notebook.launch()


def test_one_warning_serves_all_names_and_all_types():
    notebook = Notebook("A = B = 1", KERNEL.format("A + B"))
    assert notebook.launch() == notebook.launch(dtype=np.int32) == 2
    notebook.run("A = B = 5")
    with pytest.warns(RuntimeWarning, match="^'A' and 'B' have changed"):
        notebook.launch()
    assert notebook.launch(dtype=np.int32) == 2
    notebook.run(KERNEL.format("A + B"))
    assert notebook.launch() == 10


def test_a_signature_keeps_what_it_saw_when_it_was_defined():
    notebook = Notebook("N = 2\nf = cuda.jit('int64()', device=True)(lambda: N)\nN = 3", KERNEL.format("f()"))
    with pytest.warns(RuntimeWarning, match="^'N' has changed.*Define '.*' and 'k' again"):
        assert notebook.launch() == 2


def test_closures_arguments_and_ufuncs():
    amount, ones = 1, np.ones(2)

    @dataclasses.dataclass
    class Box:
        x: float

        def total(self):
            return self.x + amount

    def add(x, y):
        return x + y + amount

    def rows(row, out):
        out[0] = amount

    with_function = cuda.jit(lambda out, given: out.fill(given(1, 2)))
    with_struct = krn.kernel(lambda out, given: out.fill(given.total()))
    elementwise, fold = cuda.vectorize(add), cuda.reduce(add)
    by_rows = cuda.guvectorize(["void(f8[:], f8[:])"], "(n)->()")(rows)
    uses = [
        lambda: with_function[1, 1](np.zeros(1), add),
        lambda: with_struct[1, 1](np.zeros(1), Box(1.0)),
        lambda: elementwise(ones, ones),
        lambda: fold(ones),
        lambda: by_rows(ones),
    ]
    before = [use() for use in uses]
    amount = 2
    for use, wanted in zip(uses, before):
        with pytest.warns(RuntimeWarning, match="^'amount' has changed") as said:
            np.testing.assert_equal(use(), wanted)
        assert [each.filename for each in said] == [__file__]
        use()


def test_nothing_large_is_kept_alive():
    notebook = Notebook("TABLE = np.full(9, 2); box = SimpleNamespace(n=0, data=np.ones(9))")
    notebook.run(KERNEL.format("TABLE[1] + box.n"))
    notebook.launch()
    table, data = weakref.ref(notebook.names["TABLE"]), weakref.ref(notebook.names["box"].data)
    notebook.run("del TABLE, box")
    gc.collect()
    assert (table(), data(), notebook.launch()) == (None, None, 2)
    kernel = weakref.ref(notebook.names["k"])
    del notebook
    gc.collect()
    assert kernel() is None
