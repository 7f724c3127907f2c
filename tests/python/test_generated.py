"""Functions that a program builds from syntax trees, or whose code it renames, run as Python runs them."""

import ast
import functools
import importlib
import importlib.machinery
import importlib.util
import inspect
import math
import pickle
import subprocess
import sys
import textwrap
import tracemalloc
import types

import numpy as np
import pytest

import krn
from harness import TIMEOUT_SECONDS
from krn import cuda


def result(kernel, *arguments):
    out = np.zeros(1)
    kernel[1, 1](out, *arguments)
    return out[0]


def each_as_python_does(functions, x=3.0):
    """One kernel calls them all."""
    functions, out = tuple(functions), np.zeros(len(functions))

    @cuda.jit
    def k(out, x):
        for i, function in enumerate(functions):
            out[i] = function(x)

    k[1, 1](out, x)
    np.testing.assert_array_equal(out, [function(x) for function in functions])


def run_tree(tree, file="<tree>"):
    names = {"math": math}
    exec(compile(ast.fix_missing_locations(tree), file, "exec"), names)
    return names.popitem()[1]


def tree_of(function):
    lines, first = inspect.getsourcelines(function)
    return ast.increment_lineno(ast.parse(textwrap.dedent("".join(lines))), first - 1)


class Subtracts(ast.NodeTransformer):
    def visit_Add(self, node):
        return ast.Sub()


def read(name):
    return ast.Name(name, ast.Load())


def by_hand(*body, name="f", parameter="x"):
    parameters = ast.arguments([], [ast.arg(parameter)], None, [], [], None, [])
    return ast.Module([ast.FunctionDef(name=name, args=parameters, body=list(body), decorator_list=[])], [])


def renamed(function, names=None, **changes):
    code = function.__code__.replace(**{key: each for key, each in changes.items() if hasattr(function.__code__, key)})
    return types.FunctionType(code, function.__globals__ if names is None else names, closure=function.__closure__)


def place_of_error(function):
    with pytest.raises(krn.CompileError, match="'absent' is not defined") as caught:
        cuda.jit(function).emit(np.zeros(1))
    return caught.value.diagnostics[0].file, caught.value.diagnostics[0].line


# ---- Trees ----


def test_trees_made_by_hand(device):
    class Plus(ast.BinOp):
        pass

    x, hidden = read("x"), "tmp.0"
    linked = by_hand(ast.Return(Plus(x, ast.Add(), x)))
    linked.body[0].parent, linked.note = linked, lambda: None
    nested = ast.Lambda(by_hand().body[0].args, ast.BinOp(x, ast.Mult(), ast.Constant(7)))
    trees = [
        by_hand(ast.Return(ast.BinOp(ast.Constant(-3), ast.Pow(), ast.Constant(2)))),
        by_hand(ast.Return(ast.BinOp(x, ast.Div(), ast.Constant(-math.inf)))),
        by_hand(ast.Return(ast.BinOp(x, ast.Add(), ast.Constant(math.nan)))),
        by_hand(ast.Return(ast.Subscript(ast.Constant((1, (-2.5, 4))), ast.Constant(0), ast.Load()))),
        by_hand(ast.Pass(), ast.While(ast.Constant(True), [ast.Pass(), ast.Break()], []), ast.Return(x), name="a-b"),
        by_hand(ast.Assign([ast.Name(hidden, ast.Store())], read("if")), ast.Return(read(hidden)), parameter="if"),
        by_hand(ast.Return(ast.Call(ast.Attribute(read("math"), "floor", ast.Load()), [x], []))),
        linked,
    ]
    expression = eval(compile(ast.fix_missing_locations(ast.Expression(nested)), "<tree>", "eval"))
    each_as_python_does([*map(run_tree, trees), expression], 3.5)


def test_rewritten_trees_and_texts_under_their_files_name(device):
    def total(x):
        """A docstring
        of two lines."""
        sum = 0.0
        for i in range(4):
            pass  # noqa: PIE790  A statement with no code.
            sum += math.sqrt(
                x + i,
            )
        return sum + 2

    def factory(step):
        class Private:
            def method(__x):
                return __x + step

        return Private.method

    names = {"math": math}
    exec(compile(textwrap.dedent(inspect.getsource(total)).replace("+ 2", "* 2"), __file__, "exec"), names)
    made = [run_tree(Subtracts().visit(tree_of(each)), __file__) for each in (total, factory)]
    each_as_python_does([total, made[0], made[1](5), names["total"]], 4.0)


def test_a_tree_that_is_changed_and_compiled_again():
    tree, functions = by_hand(ast.Return(ast.BinOp(read("x"), ast.Mult(), ast.Constant(0)))), []
    for factor in (1, 2.5, 2, -0.0):
        tree.body[0].body[0].value.right.value = factor
        functions.append(run_tree(tree))
    tree.body.clear()
    each_as_python_does(functions)


def test_a_tree_that_only_adds_an_annotation():
    def k(out, x):
        out[0] = x

    tree = tree_of(k)
    tree.body[0].args.args[1].annotation = ast.Attribute(read("krn"), "float32", ast.Load())
    names = {"krn": krn}
    exec(compile(ast.fix_missing_locations(tree), __file__, "exec"), names)
    assert result(krn.kernel(names["k"]), 0.1) == np.float32(0.1)


def test_a_tree_whose_bytecode_was_changed_is_refused():
    function = run_tree(ast.parse("def k(out): out[0] = 1.25"))
    constants = tuple(1.75 if each == 1.25 else each for each in function.__code__.co_consts)
    with pytest.raises(krn.CompileError, match="did not keep the text"):
        result(cuda.jit(renamed(function, co_consts=constants)))


def test_errors_point_at_the_lines_that_a_tree_has():
    def k(out):
        # The text that is made of the tree lacks this line, and the next.

        for i in range(2):
            out[i] = 1 + absent  # noqa: F821

    rewritten = run_tree(Subtracts().visit(tree_of(k)), __file__)
    assert place_of_error(rewritten) == (__file__, k.__code__.co_firstlineno + 4)


def test_a_module_that_an_import_hook_rewrites(tmp_path, monkeypatch):
    class Loader(importlib.machinery.SourceFileLoader):
        def source_to_code(self, data, path):
            return compile(Subtracts().visit(ast.parse(data)), path, "exec")

    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    (tmp_path / "hooked.py").write_text("def f(x):\n    return x + 10\n")
    loader, functions = Loader("hooked", str(tmp_path / "hooked.py")), []
    for _ in ("from the text", "from its .pyc"):
        module = importlib.util.module_from_spec(importlib.util.spec_from_loader("hooked", loader))
        loader.exec_module(module)
        functions.append(module.f)
    assert functions[1](3) == -7
    each_as_python_does(functions)


def test_few_trees_are_kept_and_none_of_pytests(tmp_path, monkeypatch):
    from krn import _source

    (tmp_path / "test_imported.py").write_text("def test(imported_argument):\n    assert imported_argument\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "@pytest_ar" in importlib.import_module("test_imported").test.__code__.co_names
    assert not any(("imported_argument",) in tree.parameters for tree in _source._kept_trees)

    monkeypatch.setattr(_source, "_MOST_TREE_BYTES", 1 << 20)
    first = cuda.jit(run_tree(ast.parse("def k(out): out[0] = 19")))
    tracemalloc.start()
    for number in range(40):
        run_tree(by_hand(ast.Return(ast.Constant(bytes([number]) * 200_000))))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 2 << 20
    assert result(first) == 19


# ---- Code objects ----

SHIFT = 1


def shifted(x):
    return x + SHIFT


def test_renamed_and_moved_code(device):
    def make(n):
        def scaled(x):
            return (lambda: x * n)()

        return scaled

    @functools.wraps(shifted)
    def wrapper(x):
        return 2 * shifted(x)

    names = {}
    exec("def typed(x): return x * 11", names)
    functions = [
        *(renamed(make(n), co_name=name, co_qualname=name) for n, name in enumerate(["f_0", "f<1>", "for", "range"])),
        renamed(make(5), co_firstlineno=1),
        renamed(make(6), co_filename="<made>", co_firstlineno=100_000, co_name="other"),
        renamed(lambda x: x * 7, co_name="named"),
        renamed(shifted, {"SHIFT": 8}),
        renamed(shifted, {"SHIFT": 9}, co_filename=np.__file__, co_name="gone"),
        renamed(names["typed"], co_filename="<other>", co_name="other"),
        renamed(run_tree(by_hand(ast.Return(ast.Constant(12)))), co_filename="<other>", co_name="z", co_firstlineno=9),
        wrapper,
    ]
    wrapper.__name__ = "not a name"
    each_as_python_does(functions)


@pytest.mark.parametrize("name", ["fill<3>", "while", "float32"])
def test_a_kernel_with_any_name(name):
    kernel = cuda.jit(renamed(lambda out: out.fill(np.float32(3)), co_name=name))
    assert (result(kernel), kernel.__name__) == (3, name)


def test_errors_point_at_the_text_of_moved_code():
    def k(out):
        out[0] = absent  # noqa: F821

    moved = renamed(k, co_name="other", co_filename="<made>", co_firstlineno=7)
    assert place_of_error(moved) == (__file__, k.__code__.co_firstlineno + 1)


def test_generated_kernels_are_pickled_with_their_source():
    helper = renamed(shifted, {"SHIFT": 20}, co_filename="<made>", co_name="other")
    built = run_tree(by_hand(ast.Return(ast.BinOp(read("x"), ast.Pow(), ast.Constant(-1)))))

    def k(out):
        out[0] = helper(built(0.5))

    program = "import pickle, sys, numpy; out = numpy.zeros(1); pickle.load(sys.stdin.buffer)[1, 1](out); print(out[0])"
    given = pickle.dumps(cuda.jit(renamed(k, co_name="k_1", co_firstlineno=1)))
    done = subprocess.run([sys.executable, "-c", program], input=given, capture_output=True, timeout=TIMEOUT_SECONDS)
    assert done.stdout == b"22.0\n", done.stderr.decode()
