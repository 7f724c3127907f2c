"""What `krn lsp` reports as a file is typed."""

import pytest

from harness import ROOT
from lsp.client import Client, clean, quoted

ERROR, WARNING, NOTE, HINT = 1, 2, 3, 4
MASK = "def mask(x):\n    return x & 1\n"
CALLER = "from bits import mask\n\n@kernel\ndef k(a: float32[:]):\n    a[0] = mask(a[1])\n"


def marks(client, text, name="k.krn"):
    """Each diagnostic's severity, and the text under it."""
    return [(each["severity"], quoted(text, each["range"])) for each in client.check(text, name)]


def test_an_error_comes_and_goes_with_the_unsaved_text(client):
    (client.folder / "k.krn").write_text("this is not what the editor holds")
    text = "@kernel\ndef k(a: float32[:]):\n    a[0] = a[1] & 1\n"
    [error] = client.check(text)
    assert (error["severity"], quoted(text, error["range"])) == (ERROR, "a[1] & 1")
    assert "float32" in error["message"]
    assert client.check(text.replace("&", "+")) == []


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("@kernel\ndef k(a):\n    a[0] = a[1] & 1\n", [(HINT, "k")]),
        ("@kernel\ndef k(a):\n    a[0] = gird(1)\n", [(ERROR, "gird"), (HINT, "k")]),
        ("import sys\nLIMIT = len(sys.argv)\n@kernel\ndef k(a: int32[:]):\n    a[0] = LIMIT\n", [(WARNING, "LIMIT")]),
        (
            "@kernel\ndef k(a: int32[:]):\n    a[0] = (1 +\n@kernel\ndef m(b: int8):\n    b[0]\n",
            [(ERROR, "("), (ERROR, "b[0]")],
        ),
        ("def unused(x):\n    return lenght(x)\n", [(ERROR, "lenght")]),
        ("def unused(x):\n    return x +* 2\n", [(ERROR, "*")]),
        ("class P:\n    def m(self):\n        return lenght(self)\n", [(ERROR, "lenght")]),
        ("N = 3 4\n", [(ERROR, "4")]),
        ("@kernl\ndef k(a):\n    pass\n", [(ERROR, "kernl")]),
        ("# krn: check x=int8\ndef helper(x):\n    return x\n", [(NOTE, "# krn: check x=int8")]),
        ("def sized(n: int):\n    return private(n, float32)\n", []),
        ("from numba import cuda\ndef wrap(f):\n    return cuda.jit(f)\n", []),
        ("@kernel\ndef k(a: flaot32[:]):\n    pass\n", [(ERROR, "flaot32[:]")]),
        ("def unused(x: flaot32):\n    return x\n", [(ERROR, "flaot32")]),
        (
            'from numba import cuda\n@cuda.jit(["(int8[:], int8)", "(int8[:], float32)"])\ndef k(a, b): a[b] = 0\n',
            [(ERROR, "a[b]")],
        ),
        ("", []),
    ],
)
def test_each_fault_is_at_its_place(client, text, wanted):
    assert marks(client, text) == wanted


@pytest.mark.parametrize(
    ("comment", "place", "words"),
    [
        ("a=flaot32[:] n=int8", "flaot32[:]", "not a type"),
        ("a=int8[:] m=int8", "m", "no parameter 'm'"),
        ("a=int8[:] n=int8 a=int8[:]", "a", "twice"),
        ("a=int8[:]", "# krn: check a=int8[:]", "no type for 'n'"),
        ("int8[:] n=int8", "int8[:]", "NAME=TYPE"),
        ("a= n=int8", "a=", "NAME=TYPE"),
        ("a=int8[: n=int8", "int8[: n=int8", "not a type"),
        ("'a=int8[:] n=int8", "'a=int8[:]", "NAME=TYPE"),
    ],
)
def test_a_bad_comment_is_an_error_at_its_own_place(client, comment, place, words):
    text = f"# krn: check {comment}\n@kernel\ndef k(a, n):\n    a[0] = n\n"
    [error] = client.check(text)
    assert (error["range"]["start"]["line"], quoted(text, error["range"])) == (0, place)
    assert words in error["message"]


def test_each_comment_is_an_instantiation(client):
    text = clean("""
        # krn: check a=int32[:]
        @kernel
        def k(a):
            # krn: check a=float32[:]
            a[0] = a[1] & 1
            # krn: check a=float64[:]
        """)
    errors = client.check(text)
    assert ["float32" in errors[0]["message"], "float64" in errors[1]["message"]] == [True, True]
    assert [error["relatedInformation"][0]["location"]["range"]["start"]["line"] for error in errors] == [3, 5]


def test_numba_file_with_host_code(client):
    text = clean("""
        import argparse
        from numba import cuda

        def main():
            with open(argparse.ArgumentParser().parse_args().file) as file:
                return {line: unknown for line in file}

        @cuda.jit(device=True)
        def unused(x):
            return cuda.gird(1)

        @cuda.jit("void(float32[:])")
        def k(a):
            a[0] = a[1] * 0.1
        """)
    assert [(severity, "gird" in under) for severity, under in marks(client, text, "k.py")] == [
        (NOTE, False),
        (ERROR, True),
    ]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("start", ["", "\ufeff", "# coding: latin-1\n"])
def test_columns_count_utf16(client, start, ending):
    text = start + 'A = "😀" 1\n@kernel\ndef k(é: int8[:]):\n    print("😀😀é", lenght(é))\n'
    assert marks(client, text.replace("\n", ending)) == [(ERROR, "lenght"), (ERROR, "1")]


@pytest.mark.parametrize("folder", [".", "a b#c%é😀"])
def test_an_import_is_checked_as_the_editor_holds_it(client, folder):
    (client.folder / folder).mkdir(exist_ok=True)
    main, bits = f"{folder}/k.krn", f"{folder}/bits.krn"
    (client.folder / bits).write_text(MASK)
    [error] = client.check(CALLER, main)
    assert quoted(CALLER, error["range"]) == "mask(a[1])"
    assert error["message"].startswith("bits.krn:2: ")
    inside = error["relatedInformation"][0]["location"]
    assert (inside["uri"], quoted(MASK, inside["range"])) == (client.uri(bits), "x & 1")
    client.send(client.change(bits, MASK.replace("&", "+")))
    assert client.next_diagnostics(main) == []
    client.close(bits)
    assert client.next_diagnostics(main) == [error]


def test_an_import_that_was_never_saved_and_one_behind_a_link(client):
    (client.folder / "real").mkdir()
    (client.folder / "link").symlink_to("real")
    assert [severity for severity, _ in marks(client, CALLER, "link/k.krn")] == [WARNING]
    client.send(client.change("real/bits.krn", MASK.replace("&", "+")))
    assert client.next_diagnostics("link/k.krn") == []


def test_a_fault_with_no_call_is_shown_at_the_import(client):
    (client.folder / "bits.krn").write_text("def mask(x):\n    return x +\n")
    assert marks(client, CALLER) == [(ERROR, "from bits import mask")]


def test_a_change_on_disk(client):
    (client.folder / "bits.krn").write_text(MASK)
    assert len(client.check(CALLER)) == 1
    (client.folder / "bits.krn").write_text(MASK.replace("&", "+"))
    client.send({"method": "workspace/didChangeWatchedFiles", "params": {"changes": []}})
    assert client.next_diagnostics("k.krn") == []


def test_flags_bind_names_and_name_folders(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/bits.krn").write_text("def mask(x):\n    return x + LIMIT\n")
    with Client(tmp_path, "--stdio", "-Ilib", "-DLIMIT=3") as client:
        assert client.check(CALLER) == []


def test_a_kernel_over_a_limit_does_not_hide_the_next(client):
    chain = "".join(f"def f{n}(a):\n    f{n + 1}(a)\n" for n in range(70)) + "def f70(a):\n    pass\n"
    text = chain + "@kernel\ndef deep(a: int8[:]):\n    f0(a)\n@kernel\ndef k(a: int8):\n    a[0]\n"
    assert marks(client, text) == [(ERROR, "f63(a)"), (ERROR, "a[0]")]


def test_the_projects_own_kernels_have_no_error(client):
    for path in [*ROOT.glob("examples/*.krn"), *ROOT.glob("bench/*.krn"), ROOT / "bench/suite.py"]:
        found = client.check(path.read_text(), path.as_uri())
        assert [each for each in found if each["severity"] == ERROR] == [], path
        client.close(path.as_uri())
