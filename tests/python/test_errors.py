"""The class and the words of the exceptions that kernels give."""

import math
import types

import numpy as np
import pytest

import krn
from krn import cuda

# Each of these is something that krn's own hints say.
AWKWARD = "run with --float32 or --checked; 'x' is not defined, by zero, out of range; a name bound with -D"


def make(base):
    class Bad(base):
        pass

    @cuda.jit(debug=True)
    def fail(a):
        if a[0] == 0:
            raise Bad(AWKWARD)

    return fail, Bad


def test_classes_of_one_name_stay_with_their_kernels(device):
    pairs = [make(Exception), make(KeyError), make(Exception)]
    for fail, _ in pairs:
        fail[1, 1](np.ones(1))
    for fail, own in pairs:
        with pytest.raises(krn.KernelError) as raised:
            fail[1, 1](np.zeros(1))
        assert [isinstance(raised.value, each) for _, each in pairs] == [each is own for _, each in pairs]
        assert not isinstance(raised.value, (ZeroDivisionError, IndexError))
        assert raised.value.diagnostics[0].message.startswith(f"Bad: {AWKWARD}, in thread")
        assert AWKWARD in str(raised.value)


def test_a_class_is_found_under_any_spelling():
    class ValueError(Exception):
        pass

    errors, alias = types.SimpleNamespace(Own=ValueError), OverflowError

    @cuda.jit(device=True)
    def fail_with(kind):
        raise kind("passed")

    @cuda.jit(debug=True)
    def k(which):
        if which == 0:
            raise ValueError
        if which == 1:
            raise errors.Own("dotted")
        if which == 2:
            raise alias("aliased")
        if which == 3:
            raise np.linalg.LinAlgError("singular")
        fail_with(errors.Own)

    for which, wanted in enumerate([ValueError, ValueError, OverflowError, np.linalg.LinAlgError, ValueError]):
        with pytest.raises(krn.KernelError) as raised:
            k[1, 1](which)
        assert type(raised.value).__bases__ == (krn.KernelError, wanted)


def test_a_class_of_the_users_does_not_capture_a_failed_check():
    class IndexError(Exception):
        pass

    @cuda.jit(debug=True)
    def k(a, i, divisor):
        if i < -9:
            raise IndexError
        a[i] = 1 // divisor

    with pytest.raises(LookupError):
        k[1, 1](np.zeros(1), 5, 1)
    with pytest.raises(ZeroDivisionError):
        k[1, 1](np.zeros(1), 0, 0)


def test_a_long_message_is_whole():
    words = "é and more " * 400

    @cuda.jit(debug=True)
    def k():
        raise RuntimeError(words)

    with pytest.raises(RuntimeError) as raised:
        k[1, 1]()
    assert words in str(raised.value)


def test_hints_speak_of_python_and_leave_the_quoted_line_alone():
    @krn.kernel
    def sizeless():
        print("--size 1024")

    with pytest.raises(krn.ArgumentError, match=r"hint: launch it as kernel\[grid, block\]"):
        sizeless()

    @cuda.jit
    def k(a):
        a[0] = math.sqrt(absent) + len("--float32 --checked")  # noqa: F821

    with pytest.raises(krn.CompileError, match="--float32 --checked") as raised:
        k[1, 1](np.zeros(1))
    assert " -D " not in str(raised.value)

    @cuda.jit
    def varying(a):
        a[0] = cuda.local.array(int(a[0]), np.float64)[0]

    with pytest.raises(krn.CompileError, match="hint: use a literal, a module's constant or a closure's variable"):
        varying[1, 1](np.zeros(1))


def test_an_unusable_value_is_named_in_the_diagnostic_too():
    handle = object()

    @cuda.jit
    def k(a):
        a[0] = handle

    with pytest.raises(krn.CompileError) as raised:
        k[1, 1](np.zeros(1))
    assert raised.value.diagnostics[0].message == "'handle' is of the class object, which a kernel cannot use"
