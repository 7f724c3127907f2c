"""Past a limit comes a refusal that names it. Below it, the output is valid. limits.py measures time and memory."""

import pytest

from compiler.limits import ACCEPTED, ARGUMENTS, REFUSED, SHAPES, write


@pytest.mark.parametrize("name", REFUSED)
def test_past_a_limit(krn, name):
    make, message = REFUSED[name]
    write(krn.folder, make())
    assert message in krn("emit", "k.krn", *ARGUMENTS, "--target=cuda", status=1).stderr


@pytest.mark.parametrize("name", ACCEPTED)
def test_within_the_limits_libclang_accepts_the_output(krn, name):
    write(krn.folder, ACCEPTED[name]())
    assert krn("check", "k.krn", *ARGUMENTS).stdout.endswith(" k: ok\n")


@pytest.mark.parametrize("name", SHAPES)
def test_a_kernel_of_6000_lines_gives_output_in_proportion(krn, name):
    lengths = []
    for lines in (600, 6000):
        write(krn.folder, SHAPES[name](lines))
        lengths.append(len(krn("emit", "k.krn", *ARGUMENTS, "--target=cuda", "--size=16777216", "--block=256").stdout))
    assert lengths[1] < 12 * lengths[0]
