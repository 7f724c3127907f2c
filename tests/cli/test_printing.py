"""What `krn run` prints."""

import numpy as np
import pytest

from harness import TYPES

RANDOM = np.random.default_rng(0)
RECORD = np.dtype([("id", "i2"), ("on", "?"), ("position", "f4", (2,))])
ARRAYS = {
    **{dtype: (RANDOM.random((3, 11)) * 90 + 1).astype(dtype) for dtype in TYPES},
    "booleans": np.array([True, False]),
    "extremes": np.array([-(2**63), 0, 2**63 - 1]),
    "whole floats": np.array([0, -0.0, 1, -250], np.float32),
    "wide range": np.array([1e-5, 1.25, -3e100]),
    "wide float32": np.array([0.1, 1e10, 1 / 3], np.float32),
    "special": np.array([np.nan, -np.inf, 1, np.inf]),
    "only special": np.array([np.nan, np.inf]),
    "complex": np.array([1 - 2.5j, -0.25 + 10j, complex(np.nan, np.inf)]),
    "ragged fractions": np.arange(60) / 8,
    "empty": np.zeros((2, 0)),
    "no axes": np.array(2.5),
    "four axes": np.arange(24).reshape(2, 2, 2, 3),
    "fortran": np.asfortranarray(np.arange(6).reshape(2, 3)),
    "at the threshold": np.arange(1000),
    "shortened": np.arange(1001) / 2,
    "shortened in depth": np.arange(7 * 6 * 30).reshape(7, 6, 30),
    "records": np.array([(1, True, (0.5, 2)), (-20, False, (1, 3))], RECORD),
    "one field": np.zeros(2, [("x", "u1")]),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_arrays_look_as_numpy_prints_them(krn, name):
    array = ARRAYS[name]
    field = f".{array.dtype.names[0]}" if array.dtype.names else ""
    element = f"out[{', '.join('0' * array.ndim) or '()'}]{field}"
    krn.write("touch.krn", f"@kernel\ndef touch(out, go):\n    if go[0]:\n        {element} = 1")
    done = krn("run", "touch.krn", krn.spell("out", array), "go=[False]", "--size=1")
    assert done.stdout == f"out = {np.array2string(array, prefix='out = ')}\n"


COUNTS = np.array([0, -1, 1, 59, 11016, -719163, 123456789, -(2**63)])
OTHERS = {
    **{unit: COUNTS.view(f"M8[{unit}]") for unit in ["Y", "M", "W", "D", "h", "m", "s", "25ms", "ns", "as"]},
    "durations": COUNTS.view("m8[s]").reshape(2, 4),
    "bytes": np.array([b"", b"a\0b", b"it's", b"'\"\\", b"\xff\n"]),
    "text": np.array(["größe", "質量😀", "\t\x1b\x85"] * 9),
    "nested": np.array(
        [(1, [(0.5, "2001-03-01"), (20, "NaT")], "ab"), (-10, [(1, "1970-01-01"), (2.25, "0001-12-31")], "")],
        [("id", "i2"), ("inner", [("x", "f4"), ("when", "M8[D]")], 2), ("name", "U2")],
    ),
}


@pytest.mark.parametrize("name", OTHERS)
def test_times_strings_and_nested_records_do_too(krn, name):
    array = OTHERS[name]
    first = ", ".join("0" * array.ndim)
    krn.write("touch.krn", f"@kernel\ndef touch(out, go):\n    if go[0]:\n        out[{first}] = out[{first[:-1]}1]")
    done = krn("run", "touch.krn", krn.spell("out", array), "go=[False]", "--size=1")
    assert done.stdout == f"out = {np.array2string(array, prefix='out = ')}\n"


def test_only_written_arrays_are_printed(krn):
    assert krn("run", "k.krn", "copy", "target=zeros:2", "source=[1.5,2]").stdout == "target = [1.5 2. ]\n"


def test_saved_arrays_are_not_printed(krn):
    assert krn("run", "k.krn", "copy", "source=[1]", "target=[0]", "--save", "target=out.npy").stdout == ""
