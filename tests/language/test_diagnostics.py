"""What krn says of a kernel that it refuses."""

import textwrap

import pytest

ARGUMENTS = ["a=float32[:]", "m=float32[:,:]", "n=int64"]

# A statement, a part of the message, and a part of the hint.
MISTAKES = [
    ("a[0] = scael", "'scael' is not defined", "did you mean 'scale'"),
    ("a[0] = math.sqr(2)", "math.sqr", "did you mean 'sqrt'"),
    ("cuda.synchthreads()", "synchthreads", "did you mean 'syncthreads'"),
    ("a[0] = cuda.threadidx.x", "threadidx", "did you mean 'threadIdx'"),
    ("cuda.atomic.ad(a, 0, 1)", "atomic.ad", "did you mean 'add'"),
    ("a[0] = a.shap[0]", "has no 'shap'", "did you mean 'shape'"),
    ("a[0] = helper(1, scal=2)", "no parameter 'scal'", "did you mean 'scale'"),
    ("a[0] = sqrt(2)", "'sqrt' is not defined", "math module"),
    ("a[0] = helper()", "missing the argument 'x'", ""),
    ("a[n / 2] = 1", "is float64, not an integer", "//"),
    ("a[math.floor(a[0])] = 1", "is float32, not an integer", "int()"),
    ("a[0] = n / 2**64", "'2**64' does not fit in 64 bits", "as a float"),
    ("a[::0] = 1", "cannot be 0", ""),
    ("TABLE[0] += 1", "'TABLE' is a constant array", "as an argument"),
    ("print n", "not a statement", "brackets"),
    ("a[0, 1] = 1", "has 1 axis, but is given 2", ""),
    ("a[0] = m[0]", "float32[:] cannot be stored", "an index for each axis"),
    ("a[0] = 1j", "complex128 cannot be stored", ".real"),
    ("a[0] = a(0)", "cannot be called", "[ ]"),
    ("b = a[0] ^ 2", "'^' does not apply", "**"),
    ("b = n > 0 & a[0] > 0", "'&' does not apply", "'and'"),
    ("i, j = cuda.grid(1)", "cannot be unpacked", "grid(n)"),
    ("b = cuda.local.array(n, np.int32)", "the shape 'n' must be", "-D"),
    ("cuda.atomic.add(a[0], 0, 1)", "takes an array first", "the index apart"),
    ("for j in n: pass", "cannot be looped over", "range("),
    ("return n", "cannot return a value", "store it in an array"),
]
UNSUPPORTED = [
    ("b = np.random.rand()", "np.random.rand", "xoroshiro"),
    ("b = cuda.to_device(a)", "cuda.to_device", "host code"),
    ("b = {1: 2}", "a dictionary", "tuple or an array"),
    ("b = {1, 2}", "a set", "tuple"),
    ("del a[0]", "'del'", "keep a count"),
    ("global scale; scale = 2", "outside the function", "array"),
    ("yield n", "'yield'", "array"),
    ("with a: pass", "'with'", "without it"),
    ("class C: pass", "'class'", "outside the function"),
    ("try: pass\nexcept E: pass", "'try'", "'if'"),
    ("match n:\n    case 1: pass", "'match'", "'elif'"),
    ("helper[1, 1](a)", "cannot be indexed", "cannot launch another"),
]
SYNTAX = [
    ("if n = 1: pass", "'='", "=="),
    ("if n > 0 && n < 3: pass", "'&'", "'and'"),
    ("if !n: pass", "'!'", "'not'"),
    ("n++", "the end of the line", "+= 1"),
    ("for j in range(n) pass", "expected ':'", ""),
    ("a(0) = 1", "cannot assign", "[ ]"),
    ("n = 010", "'010'", "0o"),
    ("n = 1 \N{EN DASH} 2", "this character", "retype"),
    ("print('open)", "never closed", ""),
]


def kernel_with(krn, statements):
    head = "scale, TABLE = 2, np.ones(2)\ndef helper(x, scale=1):\n    return x\n@cuda.jit\ndef k(a, m, n):\n"
    return krn.numba_file(head + textwrap.indent("\n".join(statements), "    "))


@pytest.mark.parametrize("table", [MISTAKES, UNSUPPORTED, SYNTAX], ids=["mistakes", "unsupported", "syntax"])
def test_one_run_reports_every_error_with_its_cure(krn, table):
    file = kernel_with(krn, [statement for statement, _, _ in table])
    errors, line = krn.errors("check", file, *ARGUMENTS), 10
    for statement, part, cure in table:
        found = [(message, hint) for at, message, hint in errors if at == line]
        assert len(found) == 1, (statement, found)
        assert part in found[0][0], statement
        assert cure in found[0][1], statement
        line += 1 + statement.count("\n")
    assert len(errors) == len(table)


def test_an_error_shows_the_line_a_caret_and_the_chain_of_calls(krn):
    krn.write("shapes.py", "def edge(größe, at):\n\treturn größe + größe[at]\n")
    file = krn.numba_file("""
        from shapes import edge
        def outer(row, x):
            return edge(row[0], (x, 1))
        @cuda.jit
        def k(m):
            m[0, 0] = outer(m[0], 0.5)
    """)
    lines = krn("check", file, "m=float32[:,:]", status=1).stderr.splitlines()
    assert lines[:3] == [
        "shapes.py:2:17: error: 'größe' is float32, which cannot be indexed",
        "    2 |  return größe + größe[at]",
        "      |                 ^~~~~~~~~",
    ]
    assert [line for line in lines if "note" in line] == [
        "k.py:7:12: note: in edge(float32, (float64, int64)), called here",
        "k.py:10:15: note: in outer(float32[:], float64), called here",
    ]


def test_an_error_inside_a_builtin_is_at_the_users_call(krn):
    file = kernel_with(krn, ["a[0] = cuda.random.xoroshiro128p_uniform_float32(a, 0)"])
    [(line, message, hint)] = krn.errors("check", file, *ARGUMENTS)
    assert line == 10
    assert "xoroshiro128p_uniform_float32" in message
    assert "xoroshiro:COUNT:SEED" in hint


@pytest.mark.parametrize(
    ("statements", "part"),
    [
        (["b = a if n else 1"], "float32[:] on one side and int64 on the other"),
        (["b = m", "if n: b = a", "b[0] = 1"], "on one path to here"),
        (["b += 1"], "'b' is read before it has a value"),
        (["b = cuda.shared.array(10**6, np.float64)", "b[n] = 1", "a[0] = b[0]"], "8000000 bytes of shared"),
        (["b = cuda.local.array(10**6, np.float64)", "b[n] = 1", "a[0] = b[0]"], "8000000 bytes of local"),
    ],
)
def test_errors_of_a_whole_kernel(krn, statements, part):
    assert part in krn.errors("check", kernel_with(krn, statements), *ARGUMENTS)[0][1]


def test_a_fault_in_one_kernel_spares_the_others(krn):
    file = krn.numba_file("""
        def unused(:
            pass
        @cuda.jit
        def broken(a):
            a[0] = (1 +
        @cuda.jit
        def sound(a):
            a[0] = 1
    """)
    assert krn("check", file, status=1).stdout == "k.py:8: broken: error\nk.py:11: sound: untyped\n"


def test_a_kernels_name_and_arguments(krn):
    file = krn.numba_file("def helper(): pass\n@cuda.jit\ndef smooth(image, radius): pass")
    assert "did you mean 'smooth'" in krn("check", file, "smoth", status=1).stderr
    assert "'helper' is not a kernel" in krn("check", file, "helper", status=1).stderr
    text = krn("check", file, "imgae=uint8[:]", status=1).stderr
    assert "did you mean 'image'" in text
    assert "pass it as radius=VALUE" in text


def test_a_file_that_forgets_to_import_cuda(krn):
    assert "from numba import cuda" in krn("check", krn.write("k.py", "@cuda.jit\ndef k(a): pass"), status=1).stderr


def test_generated_text_names_the_files_that_it_came_from(krn):
    parts = [
        "# krn: line 40 of helpers.py\ndef half(x):\n\n    return x / tow\n",
        "# krn: line 7 of my model.py\n@kernel\ndef k(a):\n    a[0] = half(a[0])\n",
    ]
    message = krn("check", krn.write("k.krn", "".join(parts)), "a=float32[:]", status=1).stderr
    assert "helpers.py:42:16: error: 'tow' is not defined" in message
    assert "my model.py:9:12: note" in message
