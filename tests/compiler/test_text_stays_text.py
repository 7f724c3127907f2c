"""Names, strings, comments and paths never become code: not in emitted source, a header or a command line."""

import glob
import keyword
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from harness import BUILD, ROOT

# Each would end a string, a comment or a line in C, or would mean something to printf.
AWKWARD = [
    '"); leak(); ("',
    "*/ leak(); /*",
    "\nleak();",
    "\rleak();",
    "\\",
    "??/",
    "%n %s %",
    "\0\1\2",
    "\u2028é",
    "'\\0",
]
TYPES = ["a=float32[:]", "n=int64"]


def code_of(source):
    """What C reads as neither a comment nor a string, by the rules of its first phases."""
    source = source.replace("??/", "\\").replace("\r", "\n").replace("\\\n", "")
    return re.sub(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', " ", source, flags=re.S)


def c_compiler(krn, *words, **options):
    done = subprocess.run(
        ["cc", f"-I{BUILD}/include", *words], cwd=krn.folder, capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("target", ["cuda", "opencl"])
def test_strings_comments_and_paths_change_no_code(krn, target):
    def emitted(text):
        name = text.replace("/", "").replace("\0", "") + ".krn"
        lines = [f"print({text!r}, n, n > 0, sep={text!r})", f"assert n, {text!r}", f"a[n] = 1  # {text!r}"]
        krn.write(name, f"@kernel\ndef k(a, n):\n    {text!r}\n" + "".join(f"    {line}\n" for line in lines))
        flags = [f"--target={target}", "--checked", "--explain", "--size=100000"]
        return code_of(krn("emit", f"./{name}", *TYPES, *flags).stdout).split()

    plain = emitted("plain")
    assert "printf(" in " ".join(plain)
    for text in AWKWARD:
        assert emitted(text) == plain, text


def test_a_string_is_printed_as_it_stands(krn, device):
    texts = [text for text in AWKWARD if "\0" not in text and "\r" not in text]
    file = krn.write("k.krn", "@kernel\ndef k(n):\n" + "".join(f"    print({text!r}, n)\n" for text in texts))
    assert krn("run", file, "n=7", "--size=1", f"--device={device}").stdout == "".join(f"{text} 7\n" for text in texts)


def test_a_records_field_names_and_the_outputs_name_stay_out_of_the_built_code(krn):
    fields = [
        text for text in AWKWARD if "\0" not in text and text.isascii() and text.isprintable() and "\\" not in text
    ]
    np.save(krn.folder / "a.npy", np.zeros(2, [("x", "f4"), *((name, "i4") for name in fields)]))
    file = krn.write("k.krn", "@kernel\ndef k(a):\n    a[grid(1)].x = 1\n")
    krn("build", file, "a=a.npy", "-o", "x(); leak(); y.c")
    for made in ("x(); leak(); y.c", "x(); leak(); y.h"):
        assert "leak(" not in code_of((krn.folder / made).read_text())
        c_compiler(krn, "-fsyntax-only", "-Werror", "-trigraphs", made)


def test_no_shell_sees_a_path(krn):
    name = "k; touch leaked $(touch leaked) `touch leaked`"
    krn("build", krn.write(name + ".krn", "@kernel\ndef k(a: float32[:]):\n    a[grid(1)] = 1\n"), "-o", name + ".so")
    assert (krn.folder / (name + ".so")).read_bytes().startswith(b"\x7fELF")
    assert not (krn.folder / "leaked").exists()


def usable(names):
    """Those that a parameter may have."""
    return sorted({name for name in names if re.fullmatch(r"[A-Za-z_]\w*", name) and not keyword.iskeyword(name)})


def test_a_parameter_may_have_the_name_of_anything_in_the_built_code(krn):
    def build(names):
        kernels = [names[start : start + 50] for start in range(0, len(names), 50)]
        text = "".join(
            f"@kernel(size=1)\ndef k{at}({': krn.int8, '.join(some)}: krn.int8): pass\n"
            for at, some in enumerate(kernels)
        )
        krn("build", krn.write("k.krn", "import krn\n" + text), "-O0", "-o", "made.c")

    build(["first"])
    macros = re.findall(r"#define (\w+)", c_compiler(krn, "-dM", "-E", "made.c"))
    words = re.findall(r"\w+", code_of((krn.folder / "made.c").read_text() + (BUILD / "include/krn.h").read_text()))
    build(usable(macros + words))
    c_compiler(krn, "-fsyntax-only", "-Werror", "-include", "made.h", "made.c")


def test_a_variable_may_have_the_name_of_a_vendors_macro(krn, device):
    headers = glob.glob("/usr/lib/llvm-*/lib/clang/*/include/opencl-c-base.h") + glob.glob(
        "/usr/share/pocl/include/*.h"
    )
    macros = re.findall(r"# *define +(\w+)", "".join(Path(path).read_text() for path in headers))
    macros += re.findall(r"\w+", (ROOT / "codegen/validate/validate.c").read_text())  # it declares what CUDA has
    names = [name for name in usable(macros) if name not in ("n", "out")]
    lines = "".join(f"    {name} = n + 2\n    n = {name} - 1\n" for name in names)
    file = krn.write("k.krn", f"@kernel\ndef k(n, out):\n{lines}    out[0] = n\n")
    assert krn("check", file, "n=0", "out=int64[:]", "-O0").stdout.endswith("k: ok\n")
    got = krn.launch(file, "--size=1", "-O0", f"--device={device}", n=0, out=np.zeros(1, int))
    assert got["out"].tolist() == [len(names)]


def test_reading_a_file_runs_none_of_it(krn):
    touch = "open('leaked', 'w')"
    krn.write("package/__init__.py", touch)
    krn.write("package/values.py", f"{touch}\nN = 3\nM = __import__('os').system('touch leaked')")
    file = krn.write(
        "k.py",
        f"""
        import os
        from numba import cuda
        from package.values import M, N
        {touch}
        def wrap(function, unused={touch}):
            os.system("touch leaked")
            return cuda.jit(function)
        @wrap
        def plain(a: "{touch}", n=eval("{touch}")):
            a[0] = N
        @cuda.jit("{touch}")
        def needs_running(a, n):
            a[0] = M
        """,
    )
    assert "a[0] = 3.0f" in krn("emit", file, "plain", *TYPES, "--target=cuda").stdout
    assert "'__import__' is not defined" in krn("emit", file, "needs_running", *TYPES, "--target=cuda", status=1).stderr
    krn("emit", file, "plain", *TYPES, "-D", f"N={touch}", "--target=cuda", status=1)
    assert not list(krn.folder.rglob("leaked")) + list(krn.folder.rglob("__pycache__"))
