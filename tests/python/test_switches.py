"""The environment variables that set options for a whole process."""

import os

import numpy as np
import pytest

import krn as package
from harness import device_ids, is_cpu
from krn import cuda

SOURCE = """
    from numba import cuda

    @cuda.jit
    def scale(a):
        a[cuda.grid(1)] *= 0.1
"""


def emitted(krn, *flags, status=0, **switches):
    words = "emit", krn.write("k.py", SOURCE), "a=zeros:1000000:float32", "--size=1000000", "--target=cuda"
    done = krn(*words, *flags, env=os.environ | switches, status=status)
    return done.stderr if status else done.stdout


@pytest.mark.parametrize(
    ("switches", "flag"),
    [
        ({"KRN_CHECKED": "1"}, "--checked"),
        ({"NUMBA_BOUNDSCHECK": "1"}, "--checked"),
        ({"KRN_FLOAT32": "1"}, "--float32"),
        ({"KRN_REMAP": "never"}, "--remap=never"),
    ],
)
def test_a_switch_is_its_flag(krn, switches, flag):
    assert emitted(krn, **switches) == emitted(krn, flag) != emitted(krn)


def test_what_wins(krn):
    assert emitted(krn, "--remap=auto", KRN_REMAP="never") == emitted(krn)
    assert emitted(krn, KRN_CHECKED="0", NUMBA_BOUNDSCHECK="1") == emitted(krn)
    assert emitted(krn, NUMBA_BOUNDSCHECK="yes") == emitted(krn)
    assert emitted(krn, "--checked", KRN_CHECKED="0") == emitted(krn, "--checked")


@pytest.mark.parametrize("name", ["KRN_CHECKED", "KRN_FLOAT32", "KRN_REMAP"])
def test_a_bad_value_is_refused(krn, name):
    assert f"{name} is " in (error := emitted(krn, status=1, **{name: "on"}))
    assert "not 'on'" in error


def test_the_flag_takes_races_or_nothing(krn):
    assert "--checked takes races or no value, not 'all'" in emitted(krn, "--checked=all", status=2)


def test_each_way_to_launch_fails_at_once(krn, device, monkeypatch):
    @cuda.jit(debug=False)
    def kernel(a):
        a[7] = 1

    @package.guvectorize(["(int64[:], int64[:])"], "(n)->()")
    def generalized(row, out):
        out[0] = row[7]

    @package.vectorize
    def quotient(x, y):
        return x // y

    monkeypatch.setenv("KRN_CHECKED", "1")
    a, total = cuda.to_device(np.zeros(3, np.int64)), cuda.device_array((), np.int64)
    file = package.load(krn.folder / krn.write("k.py", SOURCE))
    for _ in range(2):
        for launch in (lambda: kernel[1, 1](a), lambda: generalized(a), lambda: file.scale[1, 4](a)):
            with pytest.raises(IndexError):
                launch()
    for operate in (lambda: quotient(a, a), lambda: quotient.reduce(a, out=total)):
        with pytest.raises(ZeroDivisionError):
            operate()


def test_float32_is_for_kernels_that_do_not_say(device, monkeypatch):
    def scale(a):
        a[0] *= 0.1

    monkeypatch.setenv("KRN_FLOAT32", "1")
    kind = package.types.float32[::1]
    assert "a[0] *= 0.1f;" in cuda.jit(scale).emit(kind)
    assert "a[0] *= 0.1;" in cuda.jit(float32=False)(scale).emit(kind)


def test_the_cache_tells_checked_from_unchecked(krn, device):
    file = krn.write("k.krn", "@kernel\ndef k(a):\n    a[0] = 7 // a[0]\n")
    cached = os.environ | {"KRN_CACHE": "1", "KRN_CACHE_DIR": str(krn.folder / "cache")}
    words = "run", file, "a=[0]", "--size=1", f"--device={device}"
    krn(*words, env=cached)
    assert "division by zero" in krn(*words, env=cached | {"KRN_CHECKED": "1"}, status=1).stderr


def test_the_simulator_is_checking_on_the_cpu(python, monkeypatch):
    if not any(map(is_cpu, device_ids())):
        pytest.skip("there is no CPU device")
    monkeypatch.delenv("KRN_DEVICE", raising=False)
    python("""
        import os
        os.environ.update(NUMBA_ENABLE_CUDASIM="1", KRN_FLOAT32="1")

        @cuda.jit
        def kernel(a):
            a[7] = 1

        assert not cuda.get_current_device().is_gpu and not cuda.select_device(0).is_gpu
        a = cuda.to_device(np.arange(3))
        try:
            kernel[1, 1](a)
        except IndexError:
            # krn's own kernels take no switch.
            assert (a // cuda.to_device(np.zeros(3, int))).copy_to_host().tolist() == [0, 0, 0]
        else:
            raise AssertionError
    """)
