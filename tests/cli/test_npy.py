""".npy files, in and out."""

import io
import os
import threading

import numpy as np
import pytest

from harness import TYPES, assert_identical

PADDED = np.dtype({"names": ["flag", "x"], "formats": ["u1", "f8"], "offsets": [1, 8], "itemsize": 24})
RECORDS = {
    "packed": np.dtype([("flag", "u1"), ("x", "f8")]),
    "padded": PADDED,
    "sub-arrays": np.dtype([("id", "i2"), ("matrix", "f4", (2, 3)), ("z", "c8")]),
    "latin-1": np.dtype([("größe", "f4")]),
    "utf-8": np.dtype([("質量", "f4")]),
    "quotes": np.dtype([('it\'s "a\\b"', "i1")]),
}


def sample(dtype, *shape):
    values = np.random.default_rng(0).normal(0, 30, (2, *shape))
    kind = np.dtype(dtype).kind
    return np.asarray(
        values[0] + 1j * values[1] if kind == "c" else abs(values[0]) if kind == "u" else values[0], dtype
    )


def to_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


def described(descr="'<f4'", order="False", shape="(1,)"):
    return with_header(f"{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}}}", bytes(4))


def read(krn, content, suffix=""):
    (krn.folder / "in.npy").write_bytes(content)
    return krn.array(f"in.npy{suffix}")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_in_either_byte_order(krn, dtype, order):
    array = sample(dtype, 3, 5)
    assert_identical(read(krn, to_bytes(array.astype(array.dtype.newbyteorder(order)))), array)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1, 1), (2, 3, 4), (2,) * 8, (300, 301)], ids=str)
def test_shapes_and_orders(krn, shape, order):
    array = np.asarray(sample("float32", *shape), order=order)
    after = read(krn, to_bytes(array))
    assert_identical(after, array)
    assert np.isfortran(after) == np.isfortran(array)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_versions(krn, version):
    array = sample("int16", 4)
    assert_identical(read(krn, to_bytes(array, (version, 0))), array)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    "dtype",
    [
        "M8[D]",
        "m8[25ms]",
        "m8",
        "S3",
        "U3",
        [("id", "u1"), ("inner", [("x", "i2", 2), ("when", "M8[s]")], 2), ("s", "U2")],
    ],
    ids=str,
)
def test_times_strings_and_nested_records(krn, dtype, order):
    array = np.arange(100, 106).reshape(2, 3).astype(dtype)
    assert_identical(read(krn, to_bytes(array.astype(array.dtype.newbyteorder(order)))), array)


def test_a_kernel_reaches_nested_records_and_dates(krn, device):
    text = "@kernel\ndef k(a, gaps):\n    i = grid(1)\n    gaps[i] = a[i].span.end - a[i].span.start\n    a[i].at.x = i"
    array = np.zeros(2, [("at", PADDED), ("span", [("start", "M8[D]"), ("end", "M8[D]")])])
    array["span"]["end"] = ["2001-03-01", "1969-01-01"]
    after = krn.launch(krn.write("n.krn", text), "--size=2", "--device", device, a=array, gaps=np.zeros(2, "m8[D]"))
    assert_identical(after["gaps"], array["span"]["end"] - array["span"]["start"])
    assert after["a"]["at"]["x"].tolist() == [0, 1]


def test_dates_are_not_converted(krn):
    (krn.folder / "in.npy").write_bytes(to_bytes(np.zeros(1, "M8[s]")))
    assert "dates cannot be converted to int64" in krn.refusal("in.npy:int64")


def test_a_kernel_sees_fortran_strides(krn, device):
    krn.write("strides.krn", "@kernel\ndef k(out, a):\n    out[0], out[1] = a.strides\n    a[1, 2] = a[0, 1]")
    array = np.asfortranarray(sample("float32", 2, 3))
    after = krn.launch("strides.krn", "--size=1", "--device", device, out=np.zeros(2, int), a=array)
    array[1, 2] = array[0, 1]
    assert tuple(after["out"]) == array.strides
    assert_identical(after["a"], array)


@pytest.mark.parametrize(
    "header",
    [
        '{"shape":(2L,),"fortran_order":False,"descr":"=u1"}',
        "{ 'descr' : '<u1' ,\r\n 'fortran_order' : True , 'shape' : ( 2 , ) , }\n",
    ],
)
def test_headers_of_other_writers(krn, header):
    assert_identical(read(krn, with_header(header, b"\x01\x02")), np.array([1, 2], np.uint8))


@pytest.mark.filterwarnings("ignore:Stored array in format")
@pytest.mark.parametrize("name", RECORDS)
def test_records(krn, name):
    array = np.zeros((2, 3), RECORDS[name])
    for field in array.dtype.names:
        array[field] = sample(array[field].dtype, *array[field].shape)
    for content in (array, array.astype(array.dtype.newbyteorder(">")), np.asfortranarray(array)):
        after = read(krn, to_bytes(content))
        assert after.dtype == array.dtype
        np.testing.assert_array_equal(after, array)


def test_a_header_too_long_for_version_1(krn):
    array = np.ones(2, [(f"field_{index}_{'x' * 400}", "u1") for index in range(200)])
    assert_identical(read(krn, to_bytes(array, (2, 0))), array)


def test_a_kernel_reads_and_writes_fields(krn, device):
    krn.write("fields.krn", "@kernel\ndef k(a):\n    i = grid(1)\n    a[i].x += a[i].flag")
    after = krn.launch("fields.krn", "--size=2", "--device", device, a=np.array([(1, 0.5), (2, 0.25)], PADDED))
    assert after["a"].tolist() == [(1, 1.5), (2, 2.25)]


def test_the_same_file_twice_is_two_arrays(krn):
    krn.write("two.krn", "@kernel\ndef k(a, b):\n    a[0] = 5\n    b[0] += 1")
    np.save(krn.folder / "x.npy", np.array([1]))
    assert krn("run", "two.krn", "a=x.npy", "b=x.npy", "--size=1").stdout == "a = [5]\nb = [2]\n"
    assert list(krn.load("x.npy")) == [1]


@pytest.mark.parametrize("name", ["with space.npy", "LOUD.NPY", "12:30.npy", "a=b.npy", "[1].npy"])
def test_unusual_names(krn, name):
    (krn.folder / name).write_bytes(to_bytes(np.arange(3)))
    assert_identical(krn.array(name), np.arange(3))
    assert_identical(krn.array(f"{name}:int8"), np.arange(3, dtype=np.int8))


def test_reading_from_a_pipe(krn):
    array = sample("float64", 100000)
    os.mkfifo(krn.folder / "pipe.npy")
    threading.Thread(target=(krn.folder / "pipe.npy").write_bytes, args=[to_bytes(array)], daemon=True).start()
    assert_identical(krn.array("pipe.npy"), array)


@pytest.mark.parametrize("dtype", TYPES)
def test_conversion_is_astypes(krn, dtype):
    array = np.asfortranarray([[0, 0.1, 2.9], [-0.5, 100.5, 127]])
    assert_identical(read(krn, to_bytes(array), f":{dtype}"), array.astype(dtype))


def test_every_float16_and_every_tie_between_two(krn):
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16)
    assert_identical(read(krn, to_bytes(-halves), ":float64"), -halves.astype(float))
    finite = halves[:-1].astype(float)
    ties = (finite[:-1] + finite[1:]) / 2
    values = np.concatenate([finite, -ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [np.inf, np.nan]])
    assert_identical(read(krn, to_bytes(values), ":float16"), values.astype(np.float16))


@pytest.mark.parametrize(
    ("array", "dtype", "message"),
    [
        (np.array([1, 256]), "uint8", "element 1 is 256, which is out of range for uint8"),
        (np.array([np.nan]), "int32", "element 0 is nan"),
        (np.array([1e300]), "float32", "out of range for float32"),
        (np.array([1j]), "float32", "imaginary"),
        (np.zeros(1, PADDED), "float32", "records cannot be converted"),
    ],
)
def test_conversions_that_would_lose_the_value(krn, array, dtype, message):
    np.save(krn.folder / "in.npy", array)
    assert message in krn.refusal(f"in.npy:{dtype}")


GOOD = to_bytes(np.arange(4, dtype=np.float32))
DAMAGE = {
    "empty": (b"", "cut short"),
    "text": (b"1.0, 2.0, 3.0\n", "not a .npy file"),
    "npz": (b"PK\x03\x04" + bytes(30), "an archive"),
    "version": (GOOD[:6] + b"\x04" + GOOD[7:], "version 4.0"),
    "short header": (GOOD[:40], "ends within the .npy header"),
    "vast header": (GOOD[:6] + b"\x02\x00\xff\xff\xff\xff", "claims to be 4294967295 bytes"),
    "short data": (GOOD[:-1], "15 of the array's 16 bytes"),
    "long data": (GOOD + GOOD, "goes on after"),
    "NUL": (GOOD.replace(b"  ", b"\0 ", 1), "NUL"),
    "syntax": (with_header("{'descr': '<f4' 'shape'"), "damaged at character 17"),
    "open string": (with_header("{'descr\\"), "damaged at character 2"),
    "nesting": (with_header("(" * 60000), "damaged at character"),
    "no dictionary": (with_header("[1]"), "not a dictionary"),
    "no key": (with_header("{'descr': '<f4', 'shape': ()}"), "no 'fortran_order'"),
    "order": (described(order="1"), "neither True nor False"),
    "shape": (described(shape="1"), "not a tuple"),
    "negative": (described(shape="(-1,)"), "no extent"),
    "fraction": (described(shape="(1.0,)"), "no extent"),
    "extent": (described(shape=f"({2**63},)"), "no extent"),
    "rank": (described(shape=str((1,) * 9)), "9 axes"),
    "terabytes": (described(shape=f"({2**40},)"), "cut short"),
    "overflow": (described(shape=f"({2**32}, {2**32})"), "too large"),
    "empty overflow": (described(shape=f"(0, {2**62}, {2**62})"), "too large"),
    "descr": (described(descr="4"), "neither a type nor a list"),
    "no type": (described(descr="''"), "element type ''"),
    "escape": (described(descr="'\x1b[2J'"), "element type '?[2J'"),
    "objects": (described(descr="'|O'"), "pickled"),
    "empty strings": (described(descr="'<U0'"), "'<U0'"),
    "unit": (described(descr="'<M8[fortnight]'"), "'<M8[fortnight]'"),
    "bfloat16": (described(descr="'<V2'"), "If they are bfloat16"),
    "long double": (described(descr="'<f16'"), "'<f16'"),
    "no fields": (described(descr="[]"), "hold no numbers"),
    "field": (described(descr="[('x',)]"), "not a name and a type"),
    "empty inner record": (described(descr="[('x', '<f4'), ('inner', [])]"), "hold no numbers"),
    "deep": (described(descr="[('x', " * 17 + "'<f4'" + ")]" * 17), "more than 16 deep"),
    "vast field": (described(descr=f"[('x', '<f4', ({2**40},))]"), "larger than"),
    "vast padding": (described(descr=f"[('x', '<f4'), ('', '|V{2**70}')]"), "larger than"),
    "same field": (described(descr="[('x', '<i2'), ('x', '<i2')]"), "'x'"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage(krn, kind):
    content, message = DAMAGE[kind]
    (krn.folder / "bad.npy").write_bytes(content)
    refusal = krn.refusal("bad.npy")
    assert "bad.npy: error: " in refusal
    assert message in refusal


def test_files_that_cannot_be_read(krn):
    (krn.folder / "folder.npy").mkdir()
    assert krn.refusal("folder.npy") == "folder.npy: error: cannot read the file: Is a directory\n"
    assert krn.refusal("none.npy") == "none.npy: error: cannot read the file: No such file or directory\n"
