"""The comment on top of emitted source says all that someone who launches it needs."""

import pytest

FLIP = """
    @kernel({rules})
    def flip(a, width=4):
        tile = shared(256, int32)
        tile[local_id(0)] = a[grid(1)]
        barrier()
        a[grid(1)] = tile[255 - local_id(0)]
"""


@pytest.mark.parametrize("target", ["cuda", "opencl"])
@pytest.mark.parametrize(
    ("rules", "flags", "block"),
    [
        ("block=256", [], "(256, 1, 1)"),
        ("block=(64, 4)", [], "(64, 4, 1)"),
        (
            "block=lambda a, width: (min(a.shape[0], 256), (width + 1) // 2)",
            [],
            "(min(a.shape[0], 256), (width + 1) // 2, 1)",
        ),
        ("block=256", ["--size=512", "--remap=never"], "(256, 1, 1)"),
        ("block=256", ["--size=512", "-O0"], "(256, 1, 1)"),
        ("", ["--grid=2", "--block=256", "--remap=never"], "(256, 1, 1)"),
    ],
)
def test_it_gives_the_block(krn, target, rules, flags, block):
    file = krn.write("k.krn", FLIP.format(rules=rules))
    source = krn("emit", file, "a=int32[::1]", "width=4", f"--target={target}", *flags).stdout
    assert f"//   in blocks of {block} threads\n" in source.partition("\n\n")[0] + "\n"


def test_a_kernel_with_no_block_of_its_own_is_given_none(krn):
    source = krn("emit", krn.write("k.krn", FLIP.format(rules="")), "a=int32[::1]", "--target=cuda").stdout
    assert "in blocks of" not in source
