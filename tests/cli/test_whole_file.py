"""`krn emit` of a file with several kernels."""

import re

import numpy as np
import pytest

from standalone import NVCC, Program

# The first two kernels meet the two instances of `square` in opposite orders. The third has a variable with the name
# that one of them gets.
KERNELS = """
    RAMP = np.array([1, 2, 4, 8, 16], np.int32)

    def square(x):
        for turn in range(x > 100):
            x -= 1
        return x * x + x // 7

    @kernel
    def first(a, wide: float64[::1]):
        i = grid(1)
        a[i] = square(a[i]) + RAMP[i % 5]
        wide[i] = square(wide[i])

    @kernel
    def second(a, wide: float64[::1]):
        i = grid(1)
        wide[i] = square(wide[i]) * RAMP[i % 5]
        a[i] = square(a[i])

    @kernel
    def third(wide: float64[::1]):
        square_1 = square_2 = wide[grid(1)]
        wide[grid(1)] = square(square_1 * square_2) + square_1 + square_2
"""


def defined(text):
    """The names of the functions and tables."""
    return re.findall(r"^(?:static|extern|__kernel|__constant)[^=(\[]*?(\w+)[(\[]", text, re.M)


@pytest.mark.parametrize("target", ["cuda", "opencl"])
def test_it_holds_every_kernel_and_each_definition_once(krn, target):
    krn.write("many.krn", KERNELS)
    names = defined(krn("emit", "many.krn", "a=float32[::1]", "--target", target).stdout)
    assert names[-3:] == ["first", "second", "third"]
    assert len(set(names)) == len(names)
    alone = defined(krn("emit", "many.krn", "first", "a=float32[::1]", "--target", target).stdout)
    assert "RAMP" in alone
    assert sum(name.startswith("square") for name in alone) == 2
    # The third kernel may have a copy, under a name that its variables do not hide. Nothing else is new.
    assert len(names) - len(alone) in (2, 3)
    assert set(alone) <= set(names)


@pytest.mark.long
def test_each_kernel_calls_its_own_instance(krn, device):
    if device.startswith("cuda") and not NVCC:
        pytest.skip("there is no nvcc")
    words = [krn.write("many.krn", KERNELS), "a=float32[::1]", "--standalone", f"--target={device.split(':')[0]}"]
    program = Program(krn("emit", *words).stdout, device, krn.folder / "many")

    def square(x):
        x = x - (x > 100)
        return x * x + x // 7

    # Only a float64 holds the squares of the wide numbers.
    a, wide = np.arange(-3, 300, dtype=np.float32), np.arange(5000, 5303, dtype=np.float64)
    ramp = 2 ** (np.arange(303) % 5)
    wanted = {
        "first": [square(a) + ramp, square(wide)],
        "second": [square(a), square(wide) * ramp],
        "third": [square(wide * wide) + 2 * wide],
    }
    for kernel, results in wanted.items():
        buffers = [program.buffer(array) for array in (a, wide)[-len(results) :]]
        assert program.launch(kernel, *(word for buffer in buffers for word in (buffer, 303))) == 0
        assert [list(buffer.read()) for buffer in buffers] == [list(result) for result in results]
    program.close()


def test_ir_and_ptx_hold_every_kernel(krn):
    krn.write("many.krn", KERNELS)
    text = krn("emit", "many.krn", "a=float32[::1]", "--target=ir").stdout
    assert all(name in text for name in ("first", "second", "third"))
    done = krn("emit", "many.krn", "a=float32[::1]", "--target=ptx", status=None)
    if done.returncode and "NVRTC" in done.stderr:
        pytest.skip("there is no NVRTC")
    assert re.findall(r"\.entry (\w+)", done.stdout) == ["first", "second", "third"]


@pytest.mark.parametrize("flags", [[], ["-g"]])
def test_a_builtin_that_is_called_from_two_lines_stands_once(krn, flags):
    kernel = "@kernel\ndef {}(a: float32[:]):\n    a[0] = a[1] // a[2] + a[3] // a[4]\n"
    krn.write("two.krn", kernel.format("one") + kernel.format("two"))
    alone, both = (defined(krn("emit", "two.krn", *name, "--target=cuda", *flags).stdout) for name in (["one"], []))
    assert len(alone) > 1
    assert both == [*alone, "two"]


def test_one_kernel_is_as_if_it_were_named(krn):
    krn.write("one.krn", "@kernel\ndef k(a):\n    a[grid(1)] = 1\n")
    unnamed, named = (krn("emit", "one.krn", *name, "a=int8[:]", "--target=cuda").stdout for name in ([], ["k"]))
    assert unnamed == named


def test_every_argument_needs_a_parameter_and_every_parameter_a_type(krn):
    krn.write("many.krn", KERNELS)
    assert "for the argument 'z'" in krn("emit", "many.krn", "a=int8[:]", "z=int8", "--target=cuda", status=1).stderr
    assert re.search(r"'first'.*'a'", krn("emit", "many.krn", "--target=cuda", status=1).stderr)


def test_tables_beyond_the_constant_memory_go_in_buffers(krn):
    kernel = "T{0} = np.arange(4000, dtype=np.int32) + {0}\n@kernel\ndef k{0}(a: int32[:]):\n    a[0] = T{0}[a[1]]\n"
    text = krn("emit", krn.write("big.krn", "".join(map(kernel.format, range(6)))), "--target=cuda").stdout
    in_constant = text.count("__constant__")
    assert 0 < in_constant * 16000 <= 65536
    assert text.count("a constant table") == 6 - in_constant
