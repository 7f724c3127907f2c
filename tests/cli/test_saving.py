"""--save: where files go, and that a failed run changes none."""

import io
import os
import resource
import stat

import numpy as np
import pytest

COPY = ["run", "k.krn", "copy", "source=[1,2]", "target=[0,0]"]


@pytest.fixture
def old(krn):
    """An output file from an earlier run."""
    path = krn.folder / "old.npy"
    path.write_text("precious")
    return path


def assert_untouched(old):
    assert old.read_text() == "precious"
    assert sorted(path.name for path in old.parent.iterdir()) == ["k.krn", "old.npy"]


def test_an_input_can_be_replaced_and_an_array_saved_twice(krn):
    np.save(krn.folder / "a.npy", np.array([1, 2]))
    krn("run", "k.krn", "increment", "a=a.npy", "--save=a=a.npy", "--save=a=b.npy")
    assert list(krn.load("a.npy")) == list(krn.load("b.npy")) == [2, 3]


def test_a_failed_kernel_changes_no_file(krn, old, device):
    done = krn("run", "k.krn", "fail", "a=[0]", "--size=1", "--save=a=old.npy", "--device", device, status=1)
    assert "seven is not zero" in done.stderr
    assert_untouched(old)


@pytest.mark.parametrize(
    ("save", "message"),
    [
        ("sorce=new.npy", "no argument is named 'sorce'"),
        ("source=missing/new.npy", "missing/new.npy: error: cannot write the file: No such file"),
        ("source=old.npy/new.npy", "Not a directory"),
        ("source=./old.npy", "names this file twice"),
        ("source=new.png", "a PNG needs the shape"),
        (f"source={'x' * 300}.npy", "File name too long"),
        ("source=/dev/full", "No space left"),
    ],
)
def test_one_bad_output_changes_no_file(krn, old, save, message):
    assert message in krn(*COPY, "--save=target=old.npy", "--save", save, status=1).stderr
    assert_untouched(old)


def test_outputs_are_checked_before_the_launch(krn):
    (krn.folder / "folder.npy").mkdir()
    done = krn("run", "k.krn", "fail", "a=[0]", "--size=1", "--save=a=folder.npy", status=1)
    assert done.stderr == "folder.npy: error: cannot write the file: Is a directory\n"


def test_a_number_cannot_be_saved(krn):
    assert "'a' is not an array" in krn.ignore("3", "--save=a=new.npy", status=1).stderr


def test_running_out_of_room_changes_no_file(krn, old):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 25, 1 << 25))

    arrays = ["source=zeros:5000000", "target=zeros:1", "--size=1", "--save=target=old.npy", "--save=source=new.npy"]
    done = krn("run", "k.krn", "copy", *arrays, preexec_fn=limit_file_size, status=1)
    assert "new.npy: error: cannot write the file: File too large" in done.stderr
    assert_untouched(old)


def test_a_failure_to_print_changes_no_file(krn, old):
    with open("/dev/full", "w") as full:
        krn(*COPY, "--save=source=old.npy", stdout=full, status=1)
    assert_untouched(old)


def test_modes(krn, old):
    old.chmod(0o604)
    krn(*COPY, "--save=target=old.npy", "--save=source=new.npy", umask=0o027)
    assert stat.S_IMODE(old.stat().st_mode) == 0o604
    assert stat.S_IMODE((krn.folder / "new.npy").stat().st_mode) == 0o640


@pytest.mark.parametrize("target", ["old.npy", "absent.npy"])
def test_links_are_written_through(krn, old, target):
    (krn.folder / "inner").mkdir()
    (krn.folder / "inner/second").symlink_to(f"../{target}")
    (krn.folder / "first.npy").symlink_to("inner/second")
    krn(*COPY, "--save=target=first.npy")
    assert (krn.folder / "first.npy").is_symlink()
    assert list(krn.load(target)) == [1, 2]


def test_a_loop_of_links(krn):
    (krn.folder / "loop.npy").symlink_to("loop.npy")
    assert "symbolic links" in krn(*COPY, "--save=target=loop.npy", status=1).stderr


def test_standard_output_carries_the_file_and_nothing_else(krn):
    output = krn(*COPY, "--save=source=/dev/stdout", errors=None).stdout
    assert list(np.load(io.BytesIO(output))) == [1, 2]
    assert output.endswith(np.array([1, 2]).tobytes())


def test_an_open_descriptor_is_appended_to(krn, old):
    with old.open("a") as file:
        krn(*COPY, f"--save=target=/dev/fd/{file.fileno()}", pass_fds=[file.fileno()])
    assert list(np.load(io.BytesIO(old.read_bytes().removeprefix(b"precious")))) == [1, 2]
    assert old.read_bytes().startswith(b"precious")


def test_a_pipe_is_written_and_not_replaced(krn):
    pipe = krn.folder / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        krn(*COPY, "--save=target=pipe")
        assert list(np.load(io.BytesIO(reader.read()))) == [1, 2]
    assert pipe.is_fifo()
