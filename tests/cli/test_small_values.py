"""Structs, vectors and bfloat16 on the command line."""

import pytest

BODIES = """
    class Body:
        place: float32x3
        mass: float32

    @kernel
    def fall(bodies, pull):
        bodies[grid(1)].place += pull

    @kernel
    def push(out, pull: float32x3):
        out[grid(1)] = pull[grid(1)]
"""


def test_a_tuple_serves_as_a_vector(krn):
    done = krn("run", krn.write("b.krn", BODIES), "push", "out=zeros:3:float32", "pull=(0,-9.8,0)", "--size=3")
    assert done.stdout == "out = [ 0.  -9.8  0. ]\n"


@pytest.mark.parametrize(
    "command", [["emit", "--target=cuda"], ["check"], ["build", "-o", "b.c"]], ids=lambda words: words[0]
)
def test_a_class_and_a_vector_are_types(krn, command):
    krn(command[0], krn.write("b.krn", BODIES), "fall", "bodies=Body[:]", "pull=float32x3", *command[1:])
    if command[0] == "build":
        assert "b_fall(void *bodies, int64_t bodies_size, const float pull[3]" in (krn.folder / "b.h").read_text()


def test_bfloat16_rounds_to_eight_bits(krn):
    done = krn("run", "k.krn", "copy", "source=[257,259,-1e38]:bfloat16", "target=zeros:3", "--save=target=out.npy")
    assert (done.stdout, krn.load("out.npy").tolist()) == ("", [256, 260, -150 * 2.0**119])
    assert (
        krn("run", "k.krn", "put", "out=zeros:2:bfloat16", "x=1.5:bfloat16", "--size=1").stdout == "out = [1.5 0. ]\n"
    )
    assert "out of range for bfloat16" in krn.refusal("[1e39]:bfloat16")


def test_random_bfloat16_stays_below_one(krn):
    krn("run", "k.krn", "copy", "source=random:2000:bfloat16", "target=zeros:2000", "--save=target=out.npy")
    assert 0.9 < krn.load("out.npy").max() < 1


def test_npy_has_no_bfloat16(krn):
    done = krn.ignore("zeros:4:bfloat16", "--save=a=out.npy", status=1)
    assert "out.npy: error: the .npy format has no bfloat16" in done.stderr
