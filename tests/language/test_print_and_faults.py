"""print, assert, raise and --checked."""

import numpy as np
import pytest


def test_print(krn, device):
    file = krn.numba_file(r"""
        LABEL = "100% \"é\""

        @cuda.jit
        def k(a, big):
            i = cuda.grid(1)
            if i == 1:
                print(LABEL, i, a[i], a[i] > 0, -big, np.uint64(big) * np.uint64(4), (i, None))
                print()
                print(f"i={i} and {a[0]}", "x", sep="-", end="!\n")
    """)
    done = krn("run", file, "a=[0.5,-1.25]:float32", f"big={2**61}", "--size=2", f"--device={device}")
    assert done.stdout == f'100% "é" 1 {-1.25:f} False {-(2**61)} {2**63} (1, None)\n\ni=1 and {0.5:f}-x!\n'


def test_a_threads_index_prints_as_a_tuple(krn, device):
    file = krn.numba_file("""
        @cuda.jit
        def k():
            print(cuda.threadIdx, cuda.blockDim)
    """)
    done = krn("run", file, "--grid=1", "--block=2,1,3", f"--device={device}")
    assert sorted(done.stdout.splitlines()) == [f"{index} (2, 1, 3)" for index in np.ndindex(2, 1, 3)]


FAULTY = """
    TABLE = (1, 2, 3)

    def positive(x):
        if x < 0:
            raise ValueError("negative")
        return x

    @cuda.jit
    def k(grid, at):
        x, y = cuda.grid(2)
        tile = cuda.shared.array(4, np.int64)
        if y == 0: tile[x] = x
        if x == 2 and y == 1:
            assert at[0] < 5, f"{at[0]} is too many"
            grid[positive(at[1]), at[2]] = 1
            row = grid[1]
            row[at[3]] = 7 // at[4] + 7 % at[5]
            cuda.atomic.add(grid, (0, at[6]), TABLE[at[7]])
        cuda.syncthreads()
        grid[y, x] += tile[at[8] + x]
"""
FAULTS = {
    "assert": (0, 9, 18, "AssertionError: 9 is too many"),
    "raise": (1, -1, 9, "ValueError: negative"),
    "store": (2, 4, 19, "index [1, 4] is out of bounds for 'grid', whose shape is (2, 4)"),
    "row": (3, -5, 21, "index [-5] is out of bounds for 'row', whose shape is (4,)"),
    "quotient": (4, 0, 21, "integer division by zero in '7 // at[4]'"),
    "remainder": (5, 0, 21, "integer division by zero in '7 % at[5]'"),
    "atomic": (6, 2**40, 22, f"index [0, {2**40}] is out of bounds for 'grid', whose shape is (2, 4)"),
    "tuple": (7, 3, 22, "index [3] is out of bounds for 'TABLE', whose length is 3"),
    "shared": (8, 1, 24, "index [4] is out of bounds for 'tile', whose shape is (4,)"),
}


def run_faulty(krn, device, place, value, *flags, status=1):
    at = [1] * 8 + [0]
    at[place] = value
    launch = ["--grid=1", "--block=4,2", f"--device={device}"]
    return krn("run", krn.numba_file(FAULTY), "grid=zeros:2x4:int64", f"at={at}", *launch, *flags, status=status)


@pytest.mark.parametrize("name", FAULTS)
def test_checked_names_the_line_the_cause_and_the_thread(krn, device, name):
    place, value, line, message = FAULTS[name]
    done = run_faulty(krn, device, place, value, "--checked")
    first = done.stderr.splitlines()[0]
    assert first.startswith(f"k.py:{line}:")
    assert message in first
    assert ("thread (3, " if name == "shared" else "thread (2, 1") in done.stderr
    assert done.stdout == ""


def test_checked_lets_a_sound_launch_through(krn, device):
    assert run_faulty(krn, device, 3, -4, "--checked", status=0).stdout == "grid = [[0 3 2 3]\n        [7 2 2 3]]\n"


@pytest.mark.parametrize("name", ["assert", "raise"])
def test_assert_and_raise_need_no_flag(krn, device, name):
    place, value, _, message = FAULTS[name]
    assert message in run_faulty(krn, device, place, value).stderr


def test_an_integer_divided_by_zero_is_zero_unless_checked(krn, device):
    assert run_faulty(krn, device, 4, 0, status=0).stdout == "grid = [[0 3 2 3]\n        [0 1 2 3]]\n"


def assert_prints_as_python(krn, device, expressions, x):
    """Each expression's text, for each element `x`, is what Python makes of it."""
    lines = "".join(f"        print({text}, end='|\\n')\n" for text in expressions)
    file = krn.numba_file(f"W = 9\n@cuda.jit\ndef k(a):\n    for x in a:\n{lines}")
    printed = krn("run", file, krn.spell("a", x), "--size=1", f"--device={device}").stdout.split("|\n")
    cases = [(text, each) for each in x.tolist() for text in expressions]
    wanted = [eval(text, {"x": each, "W": 9}) for text, each in cases]
    assert list(zip(cases, printed)) == list(zip(cases, wanted))


FLOAT_FORMATS = [
    *(
        f'f"{{x:{each}}}"'
        for each in (".2e", ">10.3f", "<10.3f", "+g", " .3G", ".1%", "9.0%", "#.0f", "E", "+8.1F", ".20f")
    ),
    'f"{x:{W}.{W - 7}f} {x = :.1e} {-x:.17g}"',
    'f"{complex(x, -x):.2f}"',
    '"%.2e %-9.1f%% %+g %*.*f" % (x, x, x, W, 2, x)',
    '"{:.2f} {{{:e}}} {y:{w}.1f}".format(x, -x, y=x, w=W)',
    '"{1:g} {0:g} {1:g}".format(x, -x)',
    'format(x, ".3e")',
]


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=pytest.mark.long)])
def test_floats_are_formatted_as_in_python(krn, device, dtype):
    x = np.array([0, -0.0, 1.5e-12, 2.5, -0.125, 9.9996, 1e5, 123456789, 3e30, np.inf, -np.inf, np.nan, -np.nan], dtype)
    assert_prints_as_python(krn, device, FLOAT_FORMATS, x)


INTEGER_FORMATS = [
    *(
        f'f"{{x:{each}}}"'
        for each in ("5d", "<8", "+05", " d", "x", "#06x", "#6X", "<#7o", "*^6", "é>4x", "=+6", "0>4", ".1f")
    ),
    'f"{x=} {x!r:6} {x!s:>6} {x != 0} {x > 0:3} {x > 0!s:>6} {x == 0 = }"',
    '"%d %5i %-5u %05d %.3d %#6.3x %ld" % (x, x, x, x, x, x, x)',
    '"%s %6s %-6r %e %6s" % (x, x, x, x, x < 0)',
]


@pytest.mark.parametrize(
    "dtype", ["int64", *(pytest.param(name, marks=pytest.mark.long) for name in ("int8", "uint64"))]
)
def test_integers_are_formatted_as_in_python(krn, device, dtype):
    limits = np.iinfo(dtype)
    x = [
        each
        for each in (0, 7, -7, 15, 16, -100, 4095, -65536, limits.min, limits.max)
        if limits.min <= each <= limits.max
    ]
    assert_prints_as_python(krn, device, INTEGER_FORMATS, np.array(x, dtype))


def test_text_stays_text(krn, device):
    expressions = [
        r'''f"%d %s \x02 \x02d {{x:5}} {'é%n':*^7} {'abc':.2} {'a:b}'!r} {None!s:>5} {(1, 2)[1:][0]:%>3}"''',
        """"%s %5s %-5.1s %r 100%%" % ("%d", "{}", "ab", "it's")""",
        '"{} {:>4} {!r}".format("{}", "%", "a")',
        '"%d %3d %08.2f" % (x, x, x)',
        'f"{x:+09.2e}" "{x}" f"{f\'{x:.1f}\'}"',
    ]
    assert_prints_as_python(krn, device, expressions, np.array([-0.5, 2.75, -1e10]))


def test_arrays_vectors_and_structs_print(krn, device):
    file = krn.write(
        "k.krn",
        """
        class Ray:
            origin: float32x2
            depth: int32

        @kernel
        def k(m, cells):
            own = private(3, float16)
            own[:] = 0.5
            v = float32x2(1, 2.5)
            print(own, f"{own:.1f} {v:5.2f}", "%.0e" % v, f"{bfloat16(3.14):.4g}")
            print(m)
            print(f"{m[1]:02x}", cells[0], Ray(v, 3), f"{Ray(v, 3):g}")
        """,
    )
    cells = krn.spell("cells", np.array([(7, (1, 2))], [("id", "u1"), ("at", "i4", 2)]))
    done = krn("run", file, "m=[[1,2,3],[-4,5,26]]", cells, "--size=1", f"--device={device}")
    assert done.stdout.splitlines() == [
        "[0.500000 0.500000 0.500000] [0.5 0.5 0.5] ( 1.00,  2.50) (1e+00, 2e+00) 3.141",
        "[[1 2 3]",
        " [-4 5 26]]",
        "[-4 05 1a] (id=7, at=[1 2]) Ray(origin=(1.000000, 2.500000), depth=3) Ray(origin=(1, 2.5), depth=3)",
    ]


@pytest.mark.parametrize(
    ("text", "shown"),
    [('"%d is over %s" % (n, "5")', "26 is over 5"), ('f"{n=:3d}"', "n=26"), ('f"{n:x}"', 'f"{n:x}"')],
)
@pytest.mark.long
def test_a_faults_message_takes_formats(krn, device, text, shown):
    file = krn.write("k.krn", f"@kernel\ndef k(n):\n    assert n < 5, {text}\n")
    assert f"AssertionError: {shown}" in krn("run", file, "n=26", "--size=1", f"--device={device}", status=1).stderr


@pytest.mark.parametrize(
    ("text", "message", "hint"),
    [
        ('f"{n:08b}"', "'08b'", "x or o"),
        ('f"{n:,}"', "','", "separator"),
        ('f"{n:.2d}"', "'.2d'", "no precision"),
        ('f"{x:d}"', "'d'", ".0f"),
        ('f"{x:.3}"', "'.3'", "with f"),
        ('f"{x:^9.2f}"', "'^9.2f'", ">8.2f"),
        ('f"{x:2.f}"', "'2.f'", ">10.3f"),
        ('f"{x:99999999999f}"', "'99999999999f'", "up to 200"),
        ('f"{x:{n}f}"', "must be a constant integer", "literal"),
        ('f"{x!z}"', "malformed", "{name!r:specifier}"),
        ('f"{x +}"', "malformed", "{value:specifier}"),
        ('f"{x"', "malformed", "{{"),
        ("f\"{'a':d}\"", "'d'", ">8"),
        ('f"{n:^9}{n:^9}{n:^9}"', "too many numbers", "several calls"),
        ('f"{a}"', "only if its shape is known", "in a loop"),
        ("(1, range(n))", "not a range", ""),
        ('"%x" % x', "'%x'", "int()"),
        ('"%.3s" % x', "'%.3s'", ".3f"),
        ('"50%" % n', "'%' is not a format", "%%"),
        ('"%(n)d" % n', "is not a format", "f-string"),
        ('"%d %d" % n', "more fields", ""),
        ('"%d" % (n, n)', "fewer fields", ""),
        ('"{} {}".format(n)', "more fields", ""),
        ('"{0} {}".format(n)', "numbers some of its fields", ""),
        ('"{0.real}".format(x)', "no value named '0.real'", "f-string"),
        ('"{:".format(x)', "never closed", "{{"),
        ('"}".format(x)', "closes nothing", "}}"),
    ],
)
def test_a_format_that_cannot_be_printed_is_refused(krn, text, message, hint):
    file = krn.write("k.krn", f"@kernel\ndef k(a, n, x):\n    print({text})\n")
    ((line, got, advice),) = krn.errors("emit", file, "a=zeros:40", "n=1", "x=1.0", "--size=1", "--target=cuda")
    assert (line, message in got, hint in advice) == (3, True, True), (got, advice)


def test_a_computed_class_can_be_raised(krn, device):
    source = """
        ERRORS = ValueError, KeyError

        @kernel
        def k(a):
            if a[0] < 0:
                raise ERRORS[0]("negative")
            a[0] = 7
    """
    words = "run", krn.write("k.krn", source), "--size=1", f"--device={device}"
    assert krn(*words, "a=[1]").stdout == "a = [7]\n"
    assert "ERRORS[0]: negative" in krn(*words, "a=[-1]", status=1).stderr
