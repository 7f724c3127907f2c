"""krn run on scalar functions."""

import numpy as np
import pytest

SOURCE = """
    import math
    from numba import vectorize

    @vectorize(["int32(int32, int32)", "float32(float32, float32)"], target="cuda")
    def halfway(a, b):
        return (a + b) / 2

    def scaled(x, by=3):
        return math.sqrt(x) * by
"""


def result(krn, device, *words, **arrays):
    operands = [krn.spell(name, value) for name, value in arrays.items()]
    krn("run", krn.write("functions.py", SOURCE), *words, *operands, f"--device={device}", "--save=result=result.npy")
    return krn.load("result.npy")


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_vectorized_function_needs_no_flag_and_follows_its_signatures(krn, device, dtype):
    a, b = np.arange(6, dtype=dtype).reshape(2, 3), np.array([1, 2, 4], dtype)
    got = result(krn, device, b=b, a=a)
    assert got.dtype == dtype
    np.testing.assert_array_equal(got, ((a + b) / 2).astype(dtype))


def test_plain_function_keeps_float32_and_its_defaults(krn, device):
    got = result(krn, device, "scaled", "--elementwise", x=np.array([4, 9], np.float32))
    assert (got.dtype, got.tolist()) == (np.float32, [6, 9])


def test_reduction_is_printed_and_timed(krn, device):
    words = ["lambda a, b: a + b", "table=arange:2x3", "--reduce", f"--device={device}"]
    assert krn("run", krn.write("functions.py", SOURCE), *words).stdout == "result = 15\n"
    done = krn("run", "functions.py", *words, "--axis=-1", "--initial=100", "result=zeros:2:float32", "--time")
    assert done.stdout == "result = [103. 112.]\n"
    assert done.stderr.startswith("kernel: ")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (
            ["a=zeros:2:int32", "b=zeros:3:int32"],
            1,
            "argument 'b' has the shape (3,), which does not broadcast",
        ),
        (["a=zeros:6:int32", "b=zeros:2x3:int32"], 1, "has the shape (6,), which does not broadcast to (2, 3)"),
        (["a=1", "b=2", "--size=4"], 1, "takes no --size"),
        (["max", "a=zeros:2", "b=zeros:2", "--reduce"], 1, "--reduce takes one array"),
        (["scaled", "y=zeros:2", "--elementwise"], 1, "'scaled' has no parameter 'y'"),
        (["scalde", "x=zeros:2", "--elementwise"], 1, "scaled"),
        (["max", "a=zeros:2", "--axis=0"], 2, "need --reduce"),
    ],
)
def test_mistakes(krn, words, status, message):
    assert message in krn("run", krn.write("functions.py", SOURCE), *words, status=status).stderr


def test_a_lambda_or_a_builtin_needs_no_file(krn, device):
    for words, printed in [
        (["max", "a=[1,3,2]", "--scan"], "[1 3 3]"),
        (["lambda a, b: a + b", "a=[1,3,2]", "--reduce"], "6"),
        (["max", "a=[1,-3,2]", "--reduce", "--map=abs"], "3"),
        (["math.hypot", "x=[3.0]", "y=[4.0]", "--elementwise"], "[5.]"),
        (["lambda x: x / N", "x=[1.0,3.0]", "--elementwise", "-DN=2"], "[0.5 1.5]"),
    ]:
        assert krn("run", *words, f"--device={device}").stdout == f"result = {printed}\n"


def test_a_mistake_does_not_quote_the_operations_own_text(krn):
    done = krn("run", "lambda a: a", "a=[1,2]", "--scan", status=1)
    assert done.stderr == "error: 'lambda' takes 1 argument, but is given 2\n"
