"""Clyther's spellings of a TYPE mean what krn's own do."""

import pytest

KERNEL = """
    import clyther as cly
    from ctypes import Structure, c_float as single

    class Point(Structure):
        _fields_ = [("x", single), ("y", single)]

    c_scale = 3

    @cly.kernel
    def k(a, n):
        a[0] = a[1]
        print(n)
"""


@pytest.mark.parametrize(
    ("clyther", "own"),
    [
        (("cl.global_memory('f')", "c_int"), ("float32[:]", "int32")),
        (("cl.global_memory(c_float, ndim=2)", "ctypes.c_uint8"), ("float32[:,:]", "uint8")),
        (("global_memory(ctype='l', flat=True)", "cl.cl_double"), ("int64[:]", "float64")),
        (("opencl.global_memory(cl.cl_uchar4, shape=(3, 4))", "cl_long"), ("uint8x4[:,:]", "int64")),
        (("cl.global_memory(clrt.float2)", "c_float"), ("float32x2[:]", "float32")),
        (("cl.global_memory('(2)f')", "c_size_t"), ("float32x2[:]", "uint64")),
        (("cl.global_memory(Point)", "c_scale"), ("Point[:]", "(1 + 2)")),
    ],
)
def test_a_spelling_gives_the_same_code(krn, clyther, own):
    krn.write("c.py", KERNEL)
    one, other = (krn("emit", "c.py", f"a={a}", f"n={n}", "--target=opencl").stdout for a, n in (clyther, own))
    assert one == other


def test_check_and_build_take_them_and_run_does_not(krn):
    operands = [krn.write("c.py", KERNEL), "a=cl.global_memory('f')", "n=c_int"]
    assert "ok" in krn("check", *operands).stdout
    krn("build", *operands, "-O0", "-o", "c.c")
    assert "float *" in (krn.folder / "c.h").read_text()
    assert "this is a type, and a launch needs a value" in krn("run", *operands, status=1).stderr


@pytest.mark.parametrize("text", ["cl.global_memory('x')", "cl.global_memory()", "cl.global_memory('f', ndim=0)"])
def test_a_wrong_one_is_refused(krn, text):
    done = krn("emit", krn.write("c.py", KERNEL), f"a={text}", "n=c_int", "--target=cuda", status=1)
    assert "is not a type that an argument can have" in done.stderr
