"""Archives of arrays, against NumPy's own."""

import io
import os
import zipfile

import numpy as np
import pytest

from harness import assert_identical

ARRAYS = {
    "a": np.array([[0.0, -0.0, np.nan], [np.inf, 1e-45, 3]], np.float32),
    "fortran": np.asfortranarray(np.arange(35, dtype=np.int16).reshape(5, 7)),
    "empty": np.zeros((0, 3)),
    "long": np.random.default_rng(0).integers(0, 9, 100_003),
    "dir/größe: 2": np.array([(1, 2.5)], [("n", "u1"), ("x", "f8")]),
    "float32": np.array([True, False]),
}


def npy_bytes(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def copy_members(krn, path):
    """Passes all of them to one kernel, and saves them in one archive."""
    names = [f"m{index}" for index in range(len(ARRAYS))]
    krn.write("all.krn", f"@kernel\ndef k({', '.join(names)}):\n    pass\n")
    members = [f"{member}:bool" if member == "float32" else member for member in ARRAYS]
    operands = [f"{name}={path}:{member}" for name, member in zip(names, members)]
    krn("run", "all.krn", "--size=1", *operands, *(f"--save={name}=out.npz" for name in names))
    with np.load(krn.folder / "out.npz") as saved:
        assert saved.files == names
        return [saved[name] for name in names]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("is_zip64", [False, True])
def test_members_are_read_and_written_as_numpy_has_them(krn, monkeypatch, save, is_zip64):
    if is_zip64:
        # Every size, offset and count then takes the form that it has in an archive of over 4 GiB.
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
        monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)
    save(krn.folder / "in.npz", **ARRAYS)
    monkeypatch.undo()
    for got, wanted in zip(copy_members(krn, "in.npz"), ARRAYS.values(), strict=True):
        assert_identical(got, wanted)
        assert got.flags.f_contiguous == wanted.flags.f_contiguous


def test_with_no_member_the_parameter_names_it_or_it_is_the_only_one(krn):
    np.savez(krn.folder / "two.npz", b=[1], a=[2])
    np.savez(krn.folder / "one.NPZ.npz", [3])
    assert_identical(krn.array("two.npz"), np.array([2]))
    assert_identical(krn.array("one.NPZ.npz:float32"), np.array([3], np.float32))
    assert_identical(krn.array("two.npz:b:int8"), np.array([1], np.int8))


def test_a_missing_member_is_refused_with_the_list(krn):
    np.savez(krn.folder / "in.npz", x=[1], y=[2])
    np.savez(krn.folder / "none.npz")
    assert krn.refusal("in.npz:z") == "in.npz: error: the archive has no array named 'z'; it holds 'x', 'y'\n"
    assert "it holds 'x', 'y'. Choose one, as in in.npz:NAME" in krn.refusal("in.npz")
    assert "holds no arrays" in krn.refusal("none.npz")


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_damage_is_refused(krn, method):
    path = krn.folder / "in.npz"
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr("a.npy", npy_bytes(ARRAYS["long"]))
    whole = path.read_bytes()
    for place in (0, len(whole) // 2, len(whole) - 90):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        assert "damaged" in krn.refusal("in.npz")
    for length in (0, len(whole) // 2):
        path.write_bytes(whole[:length])
        assert "not a .npz file, or it is cut short" in krn.refusal("in.npz")


def test_members_that_numpy_does_not_write_are_refused(krn):
    with zipfile.ZipFile(krn.folder / "in.npz", "w") as archive:
        archive.writestr("notes.txt", "these are no numbers")
        archive.writestr("b.npy", npy_bytes(np.ones(3)), zipfile.ZIP_BZIP2)
    assert "not a .npy file" in krn.refusal("in.npz:notes.txt")
    assert "compressed in a way" in krn.refusal("in.npz:b")


def test_an_archive_is_replaced_whole_or_not_at_all(krn):
    path = krn.folder / "out.npz"
    np.savez(path, old=[1])
    before = path.read_bytes()
    copy = ["run", "k.krn", "copy", "source=[1,2]", "target=[0,0]", "--save=source=out.npz"]
    krn("run", "k.krn", "fail", "a=[0]", "--size=1", "--save=a=out.npz", status=1)
    assert "'source' in this file twice" in krn(*copy, "--save=source=./out.npz", status=1).stderr
    assert path.read_bytes() == before
    assert krn(*copy, "--save=target=./out.npz").stdout == ""
    assert {name: list(array) for name, array in np.load(path).items()} == {"source": [1, 2], "target": [1, 2]}
    assert zipfile.ZipFile(path).testzip() is None


def test_a_pipe_takes_an_archive(krn):
    os.mkfifo(krn.folder / "pipe.npz")
    reader = os.open(krn.folder / "pipe.npz", os.O_RDONLY | os.O_NONBLOCK)
    krn("run", "k.krn", "copy", "source=[1,2]", "target=[0,0]", "--save=source=pipe.npz", "--save=target=pipe.npz")
    with os.fdopen(reader, "rb") as pipe:
        assert [list(array) for array in np.load(io.BytesIO(pipe.read())).values()] == [[1, 2], [1, 2]]
