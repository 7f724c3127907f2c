"""A kernel runs the text of its function, and no other, wherever Python got that function."""

import ast
import doctest
import importlib
import inspect
import linecache
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import krn
from harness import TIMEOUT_SECONDS
from krn import cuda

REFUSAL = r"the file has changed since '.*' was compiled by Python, or something has rewritten the function"


def result(kernel, *arguments):
    out = np.zeros(1)
    kernel[1, 1](out, *arguments)
    return out[0]


def as_python_does(function, *arguments):
    wanted = np.zeros(1)
    function(wanted, *arguments)
    assert result(cuda.jit(function), *arguments) == wanted[0]


def with_constant(function, old, new):
    def change(code):
        constants = (change(each) if inspect.iscode(each) else new if each == old else each for each in code.co_consts)
        return code.replace(co_consts=tuple(constants))

    function.__code__ = change(function.__code__)
    return function


@pytest.fixture
def module_from(tmp_path, monkeypatch):
    """Writes a module with a time long past, and imports it."""
    file = tmp_path / "written_module.py"
    monkeypatch.syspath_prepend(tmp_path)

    def write(text, imports=True):
        file.write_text(textwrap.dedent(text))
        os.utime(file, (1e9, 1e9))
        if imports:
            sys.modules.pop(file.stem, None)
            importlib.invalidate_caches()
        return importlib.import_module(file.stem)

    yield write
    sys.modules.pop(file.stem, None)


# ---- Refused ----


@pytest.mark.parametrize(("old", "new"), [(1.5, 2.5), (1000, 1000.0), (0.0, -0.0), (3.5, 4.5)])
def test_a_replaced_constant_is_refused(old, new):
    def k(out):
        out[0] = out[0] * 1.5 + 1000 + 0.0 + (lambda: 3.5)()

    with pytest.raises(krn.CompileError, match=REFUSAL):
        result(cuda.jit(with_constant(k, old, new)))


def test_a_replaced_name_is_refused():
    def k(out):
        out[0] = min(1, 2)

    k.__code__ = k.__code__.replace(co_names=("max",))
    with pytest.raises(krn.CompileError, match=REFUSAL):
        result(cuda.jit(k))


def test_rewritten_helpers_methods_and_ufuncs_are_refused():
    class Box:
        x: float

        def scaled(self):
            return self.x * 1.5

    def rows(row, out):
        out[0] = 1.5

    box, helper = Box(), with_constant(lambda x, y=0: x * 1.5, 1.5, 2.5)
    box.x = 1.0
    with_constant(Box.scaled, 1.5, 2.5)
    for use in (
        lambda: result(
            cuda.jit(lambda out: out.fill(helper(1))),
        ),
        lambda: result(cuda.jit(lambda out, given: out.fill(given(1))), helper),
        lambda: result(cuda.jit(lambda out, given: out.fill(given.scaled())), box),
        lambda: cuda.vectorize(helper)(np.ones(1)),
        lambda: cuda.reduce(helper)(np.ones(2)),
        lambda: cuda.guvectorize(["void(f8[:], f8[:])"], "(n)->()")(with_constant(rows, 1.5, 2.5))(np.ones(1)),
    ):
        with pytest.raises(krn.CompileError, match=REFUSAL):
            use()


def test_an_edit_that_keeps_the_files_time_is_noticed(module_from, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    old = module_from("def k(out): out[0] = 1002").k
    module_from("def k(out): out[0] = 2002", imports=False)
    with pytest.raises(krn.CompileError, match=REFUSAL):
        result(cuda.jit(old))
    assert result(cuda.jit(module_from("def k(out): out[0] = 3002").k)) == 3002


def test_a_stale_pyc_is_refused(module_from, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    module_from("def k(out): out[0] = 1003")
    with pytest.raises(krn.CompileError, match=r"stale \.pyc"):
        result(cuda.jit(module_from("def k(out): out[0] = 2003").k))


@pytest.mark.parametrize("edited", ["x: krn.float64", "x"])
def test_an_edited_annotation_is_refused(module_from, edited):
    text = "from __future__ import annotations\nimport krn\ndef k(out, {}): out[0] = x"
    module = module_from(text.format("x: krn.int8"))
    assert result(krn.kernel(module.k), 3) == 3
    module_from(text.format(edited), imports=False)
    with pytest.raises(krn.CompileError, match="its annotation of 'x'"):
        result(krn.kernel(module.k), 3)


# ---- Accepted ----


def test_code_that_is_swapped_in_after_decoration_is_what_runs(module_from):
    kernel = cuda.jit(lambda out: out.fill(1))
    kernel.py_func.__code__ = module_from("def other(out, x): out[0] = x").other.__code__
    assert result(kernel, 7) == 7


@pytest.mark.parametrize("defaults", [(7,), (5, 6, 7)])
def test_defaults_are_those_of_the_live_function(defaults):
    def k(out, a, b=2, c=3):
        out[0] = 100 * a + 10 * b + c

    k.__defaults__ = defaults
    as_python_does(k, *[1] * (3 - len(defaults)))


def test_an_assert_that_pytest_rewrote_is_still_checked():
    @cuda.jit(debug=True)
    def k(out, x):
        assert np.abs(x) > 1, "too small"
        out[0] = x

    assert result(k, 2) == 2
    with pytest.raises(AssertionError, match="too small"):
        result(k, 0)


def test_private_names_in_a_class():
    class Maker:
        def __init__(self):
            self.__step = 4

        def make(self):
            __amount = 3

            def k(out):
                __local = __amount * self.__step
                out[0] = __local

            return k

    as_python_does(Maker().make())


def test_a_function_that_is_declared_global_or_defined_in_a_branch(module_from):
    text = """
        try:
            import math
        finally:
            def make(amount):
                global k
                def k(out):
                    def inner(x: float) -> float:
                        return math.sqrt(x) if x in (4, 9) else 0
                    out[0] = inner(amount)
        make(9)
    """
    as_python_does(module_from(text).k)


@pytest.mark.parametrize(
    "flags", [["-O"], ["-OO"], ["-X", "no_debug_ranges"], ["-m", "trace", "--count", "--coverdir=."]], ids=" ".join
)
def test_options_of_the_interpreter(tmp_path, flags):
    program = """
        import numpy as np
        from krn import cuda
        one, two = (lambda x=1: x), (lambda y=2: y)
        def k(out):
            "A docstring."
            out[0] = one() + 10 * two() + 100 * __debug__
            assert (out[0] >
                    np.pi * 30), "only a debug build gets this far"
        wanted, got = np.zeros(1), np.zeros(1)
        k(wanted)
        cuda.jit(k, debug=True)[1, 1](got)
        print(got == wanted)
    """
    (tmp_path / "program.py").write_text(textwrap.dedent(program))
    command = [sys.executable, *flags, "program.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert done.stdout == "[ True]\n", done.stderr


def run_cell(text, names):
    """As IPython does: one statement at a time, any of which may await."""
    linecache.cache["<cell>"] = (len(text), None, text.splitlines(True), "<cell>")
    for statement in ast.parse(text, "<cell>").body:
        pending = eval(compile(ast.Module([statement], []), "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
        if pending:
            with pytest.raises(StopIteration):
                pending.send(None)


def test_a_notebooks_cell_that_is_run_again():
    cell = "import math\nasync def ready(): pass\nawait ready()\ndef k(out):\n    out[0] = math.sqrt({})\n"
    names, functions = {}, []
    for number in (4, 9):
        run_cell(cell.format(number), names)
        functions.append(names["k"])
    assert [result(cuda.jit(function)) for function in functions] == [2, 3]


def test_a_function_that_autoreload_gave_new_code(module_from):
    """IPython compiles the edited function alone, from line 1, and puts that code into the old function."""
    helper = "def helper(x):\n    return math.sqrt(x) + {}\n"
    module = module_from("import math\n\n\n" + helper.format(1))
    Path(module.__file__).write_text("import math\n\n\n" + helper.format(10))
    module.helper.__code__ = compile(helper.format(10), module.__file__, "exec").co_consts[0]
    out = np.zeros(1)

    @cuda.jit
    def k(out):
        out[0] = module.helper(4.0)

    k[1, 1](out)
    assert out[0] == 12


def test_a_doctest():
    text = ">>> import math\n>>> @cuda.jit\n... def k(out):\n...     out[0] = math.sqrt(4)\n>>> print(result(k))\n2.0\n"
    test = doctest.DocTestParser().get_doctest(text, {"cuda": cuda, "result": result}, "example", None, 0)
    assert doctest.DocTestRunner().run(test) == (0, 3)


def test_ordinary_functions_all_match_their_text():
    """The standard library has far more forms of function than these tests could list. No kernel can use super()."""
    from krn._function import Function

    modules = map(importlib.import_module, ["argparse", "dataclasses", "inspect", "statistics", "unittest.mock"])
    owners = [owner for module in modules for owner in (module, *filter(inspect.isclass, vars(module).values()))]
    functions = [value for owner in owners for value in vars(owner).values() if inspect.isfunction(value)]
    functions = [each for each in functions if each.__name__ != "__annotate__"]  # Python 3.14 makes these.
    written = [
        each for each in functions if os.path.isfile(each.__code__.co_filename) and not each.__code__.co_flags & 0x280
    ]
    assert len(written) > 400
    for function in (each for each in written if "super" not in each.__code__.co_names):
        assert getattr(Function(function).locate().match.node, "name", "<lambda>") == function.__code__.co_name
