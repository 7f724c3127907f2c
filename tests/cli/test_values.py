"""Each form of VALUE."""

import ast

import numpy as np
import pytest

from harness import INTEGER_TYPES, TYPES, assert_identical


def put(krn, value, dtype):
    return krn.launch("k.krn", "put", "--size=1", out=np.zeros(1, dtype), x=value)["out"]


@pytest.mark.parametrize(
    "text", ["0", "-7", "+7", "00", "1_000", "0xFF", "0X_f_f", "-0o17", "0b101", "(3)", str(2**63 - 1), str(-(2**63))]
)
def test_integer_spellings(krn, text):
    assert_identical(put(krn, text, np.int64), np.array([ast.literal_eval(text)]))


@pytest.mark.parametrize("text", ["0.1", ".5", "5.", "-0.0", "1e3", "1_0.2_5E-1_0", "010.5", "5e-324", "-inf", "nan"])
def test_float_spellings(krn, text):
    assert_identical(put(krn, text, np.float64), np.array([float(text)]))


@pytest.mark.parametrize("text", ["1j", "-2.5J", "1-2j", "(1 + 2j)", "(-0-1j)", "(3e+200+4e-200j)", "(inf+nanj)"])
def test_complex_spellings(krn, text):
    assert_identical(put(krn, text, np.complex128), np.array([complex(text.replace(" ", ""))]))


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("True", True),
        ("False", False),
        ("1:bool", True),
        ("0.1:float16", np.float16(0.1)),
        ("0.1:float32", np.float32(0.1)),
        ("0.1:float64", 0.1),
        ("3:float32", 3),
        ("1e3:int16", 1000),
        (f"{10**30}:float64", 1e30),
        ("(0.1-2j):complex64", np.complex64(0.1 - 2j)),
        ("2:complex128", 2),
    ],
)
def test_typed_numbers(krn, text, wanted):
    assert put(krn, text, np.complex128)[0] == complex(wanted)


def test_an_integer_beyond_int64_is_unsigned(krn):
    assert put(krn, 2**64 - 1, np.float64)[0] == 2.0**64


def test_an_untyped_float_follows_the_other_operand(krn):
    krn.write("scale.krn", "@kernel\ndef scale(out, x, a):\n    out[0] = x * a")
    for text, wanted in [("0.1", np.float32(3) * 0.1), ("0.1:float64", 3 * 0.1)]:
        assert krn.launch("scale.krn", "--size=1", out=np.zeros(1), x=np.float32(3), a=text)["out"][0] == float(wanted)


@pytest.mark.parametrize("dtype", INTEGER_TYPES)
def test_integer_ranges(krn, dtype):
    limits = np.iinfo(dtype)
    assert_identical(krn.array(f"[{limits.min},{limits.max}]:{dtype}"), np.array([limits.min, limits.max], dtype))
    for beyond in (limits.min - 1, limits.max + 1):
        assert f"out of range for {dtype}" in krn.refusal(f"{beyond}:{dtype}")


@pytest.mark.parametrize(
    "text",
    [
        "[1,2,3]",
        "[1, 2.5,]",
        "[True,False]",
        "[True,2]",
        "[1,2j]",
        "[]",
        "[[],[]]",
        "[[1,2],(3,4)]",
        "[[[[[[[[1]]]]]]]]",
        f"[{2**63}]",
    ],
)
def test_lists_get_numpys_type_and_shape(krn, text):
    assert_identical(krn.array(text), np.array(ast.literal_eval(text)))


@pytest.mark.parametrize("dtype", TYPES)
def test_typed_lists_and_rules(krn, dtype):
    assert_identical(krn.array(f"[[1,0],[0,1]]:{dtype}"), np.eye(2, dtype=dtype))
    assert_identical(krn.array(f"zeros:2x3:{dtype}"), np.zeros((2, 3), dtype))
    assert_identical(krn.array(f"ones:4:{dtype}"), np.ones(4, dtype))
    assert_identical(krn.array(f"arange:30x100:{dtype}"), np.arange(3000).reshape(30, 100).astype(dtype))


def test_rules_have_numpys_default_types(krn):
    assert_identical(krn.array("zeros:0x3"), np.zeros((0, 3)))
    assert_identical(krn.array("ones:2"), np.ones(2))
    assert_identical(krn.array("arange:5"), np.arange(5))
    assert krn.array("random:5").dtype == np.float64


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
def test_random_floats_are_uniform_below_one(krn, dtype):
    values = krn.array(f"random:50000:{dtype}")
    parts = values.view(values.real.dtype).astype(float)
    assert 0 <= parts.min() <= parts.max() < 1
    np.testing.assert_allclose(np.histogram(parts, 8, (0, 1))[0], parts.size / 8, rtol=0.05)


def test_random_integers_cover_their_type(krn):
    assert set(krn.array("random:10000:int8")) == set(range(-128, 128))
    assert set(krn.array("random:100:bool").view(np.uint8)) == {0, 1}


def test_random_values_depend_on_the_name_alone(krn):
    first = krn.array("random:8")
    assert_identical(krn.array("random:8"), first)
    krn("run", "k.krn", "copy", "source=random:8", "target=zeros:8", "--save=target=other.npy")
    assert not set(krn.load("other.npy")) & set(first)


@pytest.mark.parametrize("seed", [1, 2**64 - 1])
def test_random_states_are_numbas(krn, seed):
    def next_state(s0, s1):
        s1 ^= s0
        return (s0 << 55 | s0 >> 9) % 2**64 ^ s1 ^ (s1 << 14) % 2**64, (s1 << 36 | s1 >> 28) % 2**64

    def jump(state):
        total = (0, 0)
        for bit in range(128):
            if 0xD86B048B86AA9922_BEAC0467EBA5FACB >> bit & 1:
                total = (total[0] ^ state[0], total[1] ^ state[1])
            state = next_state(*state)
        return total

    mixed = (seed + 0x9E3779B97F4A7C15) % 2**64
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB % 2**64
    first = (mixed ^ mixed >> 31,) * 2
    assert_identical(krn.array(f"xoroshiro:2:{seed}"), np.array([first, jump(first)], [("s0", "u8"), ("s1", "u8")]))


@pytest.mark.parametrize(
    ("text", "wanted"),
    [("square", [0, 1, 4]), ("lambda x: x + 10", [10, 11, 12]), ("lambda x:x", [0, 1, 2]), ("float32", [0, 1, 2])],
)
def test_functions(krn, text, wanted):
    assert list(krn.launch("k.krn", "apply", out=np.zeros(3), function=text)["out"]) == wanted


def test_other_python_is_evaluated_in_the_file(krn):
    krn.write(
        "python.krn",
        """
        SIDE = 4

        @kernel
        def gather(out, pair, nothing, area):
            out[0], out[1] = pair
            out[2] = 1 if nothing is None else 0
            out[3] = area
        """,
    )
    after = krn.launch("python.krn", "--size=1", out=np.zeros(4), pair="(5, 6)", nothing="None", area="SIDE * 2")
    assert list(after["out"]) == [5, 6, 1, 8]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the value is missing"),
        (str(2**64), "out of range for int64"),
        (str(-(2**63) - 1), "out of range for int64"),
        ("2:bool", "2 is out of range for bool"),
        ("1e999", "out of range for float64"),
        ("1e39:float32", "out of range for float32"),
        ("65520:float16", "out of range for float16"),
        ("1e39j:complex64", "out of range for complex64"),
        ("nan:int32", "nan is out of range for int32"),
        ("2.5:int32", "2.5 is not a whole number"),
        ("1j:float32", "a complex number is not a value of float32"),
        ("1:flaot32", "'flaot32' is not a type"),
        ("1/3:float32", "takes no ':float32'"),
        ("zero:4:float32", "'zero:4' is not a number"),
        ("[1,2", "no closing bracket"),
        ("[1 2]:int32", "at '2]'"),
        ("[1,'two']", "only numbers"),
        ("[[1,2],[3]]", "a row of 1 follows one of 2"),
        ("[1,[2]]", "ragged"),
        ("[1,300]:uint8", "300 is out of range for uint8"),
        ("[" * 9 + "]" * 9, "at most 8 axes"),
        pytest.param("[" * 50000 + ":int8", "expected a number", id="deep"),
        ("zeros:", "a shape is"),
        ("zeros:4,4", "a shape is"),
        ("zeros:-4", "a shape is"),
        ("zeros:4x:float32", "a shape is"),
        ("zeros:float32", "with a shape"),
        ("zeros:4:double", "'double' is not a type"),
        ("zeros:1x1x1x1x1x1x1x1x1", "at most 8 axes"),
        ("ones:4294967296x4294967296", "too large for any memory"),
        ("ones:1000000000000000", "not enough memory"),
        ("zeros:1000000000000000", "bytes"),
        ("xoroshiro:4", "xoroshiro:COUNT:SEED"),
        ("xoroshiro:4:-1", "xoroshiro:COUNT:SEED"),
        ("float32[:]", "a launch needs a value"),
        ("k.krn", "only .npy, .npz, .png and .jpg files"),
    ],
)
def test_bad_values(krn, text, message):
    refusal = krn.refusal(text)
    assert f"a={text[:20]}" in refusal
    assert message in refusal


@pytest.mark.parametrize("text", ["010", "1__0", "1e", "0x", "sqare"])
def test_bad_python_is_refused(krn, text):
    assert "error: " in krn("run", "k.krn", "put", "out=zeros:1", f"x={text}", "--size=1", status=1).stderr


def test_every_bad_value_is_reported(krn):
    done = krn("run", "k.krn", "put", "out=zeros:x", "x=300:int8", status=1)
    assert [line.split(": error")[0] for line in done.stderr.splitlines()] == ["out=zeros:x", "x=300:int8"]
