"""Files at and past the compiler's limits. As a program, it prints the time and memory that each takes.

usage: python tests/compiler/limits.py [PART_OF_A_NAME]
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from harness import BUILD, COMMAND

ARGUMENTS = ["a=float32[::1]", "n=int64"]


def repeat(pattern, count):
    """In the pattern, {0} counts from 0, and {1} from 1."""
    return "".join(pattern.format(at, at + 1) for at in range(count))


def kernel(body, above=""):
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    return f"{above}\n@kernel\ndef k(a, n):\n    i = grid(1)\n{lines}"


def nested(head, count, innermost):
    return "".join(" " * depth + head + "\n" for depth in range(count)) + " " * count + innermost


def helpers(count, body):
    """A chain that starts at f0, in which each calls the next as {1}."""
    return repeat("def f{0}(a, x):\n    " + body + "\n", count) + f"def f{count}(a, x):\n    return a[0] + x\n"


def modules(count, text, last):
    return {f"m{at}.py": text.format(at, at + 1) for at in range(count)} | {f"m{count}.py": last}


def nesting_helpers(count, depth):
    return helpers(count, nested("if x > a[1]:", depth, "x = f{1}(a, x)").replace("\n", "\n    ") + "\n    return x")


def deep_tuple(depth):
    """It is worked out a hundred levels at a time, so that evaluation itself stays shallow."""
    return "t0 = 1\n" + repeat("t{1} = t{0},\n", depth) + f"T = [{repeat('t{1}00, ', depth // 100)}][-1]\n"


def star_diamonds(count):
    both = "from m{1} import *\nfrom n{1} import *\n"
    files = {f"{stem}{at}.py": both.format(at, at + 1) * (at < count) for stem in "mn" for at in range(count + 1)}
    return files | {"k.krn": kernel("a[i] = missing", "from m0 import *")}


# Each makes the main file's text, or a dictionary of files. Then comes a part of the error.
REFUSED = {
    "file size": (lambda: kernel("pass", "#" * 2**24), "larger than the limit of 16 MiB"),
    "file of tokens": (lambda: kernel("pass", "x=1\n" * 4_000_000), "too large to compile in 192 MiB"),
    "long name": (lambda: kernel("x" * 513 + " = 1"), "longer than 512 bytes"),
    "brackets": (lambda: kernel("a[i] = " + "(" * 10**5 + "1" + ")" * 10**5), "nested more than 400 deep"),
    "long sum": (lambda: kernel("a[i] = " + "n + " * 10**5 + "1"), "nested more than 400 deep"),
    "blocks": (lambda: kernel(nested("if n:", 2000, "a[i] = 1")), "nested more than 400 deep"),
    "inlined blocks": (lambda: kernel("a[i] = f0(a, a[i])", nesting_helpers(50, 90)), "nested more than 800 deep"),
    "emitted blocks": (lambda: kernel("a[i] = f0(a, a[i])", nesting_helpers(4, 90)), "nested more than 250 deep"),
    "call depth": (lambda: kernel("a[i] = f0(a, n)", helpers(70, "return f{1}(a, x)")), "nested more than 64 deep"),
    "recursion": (lambda: kernel("a[i] = f(n)", "def f(n): return f(n - 1) + f(n - 2)"), "calls itself"),
    "mutual recursion": (lambda: kernel("a[i] = f(n)", "def f(n): return g(n)\ndef g(n): return f(n)"), "calls itself"),
    "doubling calls": (lambda: kernel("a[i] = f0(a, n)", helpers(50, "return f{1}(a, f{1}(a, x))")), "too large"),
    "unrolling": (lambda: kernel(nested("for x in (1,) * 64:", 8, "a[i] += x")), "too large"),
    "doubling tuples": (lambda: kernel("t = n\n" + "t = t, t\n" * 100), "too large"),
    "power of literals": (lambda: kernel("a[i] = 10**10**10"), "does not fit in the 128 bits"),
    "power in a constant": (lambda: kernel("a[i] = N", "N = 10**10**10"), "does not fit in the 128 bits"),
    "long constant tuple": (lambda: kernel("a[i] = T[n]", "T = (1,) * 10**9"), "cannot work out"),
    "large constant array": (lambda: kernel("a[i] = T[n]", "import numpy\nT = numpy.ones(10**9)"), "no fixed value"),
    "doubling strings": (lambda: kernel("print(s)", "s = 'ab'\n" + "s += s\n" * 60), "cannot work out"),
    "doubling constant calls": (
        lambda: kernel("a[i] = N", "def f(n): return f(n - 1) + f(n - 1) if n else 1\nN = f(50)"),
        "too large",
    ),
    "endless constant call": (lambda: kernel("a[i] = N", "def f(): return f()\nN = f()"), "nested more than 400 deep"),
    "comparing shared tuples": (
        lambda: kernel("a[i] = N", "s = t = 1\n" + "s = s, s\nt = t, t\n" * 60 + "N = s == t"),
        "too large to compile in 20000000 steps",
    ),
    "searching long tuples": (
        lambda: kernel("a[i] = N", "T = (1,) * 65536\nN = len([1 for x in T if 2 in T])"),
        "too large to compile in 20000000 steps",
    ),
    "chain of constants": (lambda: kernel("a[i] = N", "N = 0\n" + "N = N + 1\n" * 10**4), "nested more than 400 deep"),
    "deep constant tuple": (lambda: kernel("print(T)", deep_tuple(50000)), "nested more than 800 deep"),
    "comparing deep tuples": (lambda: kernel("a[i] = N", deep_tuple(50000) + "N = T == T"), "cannot work out"),
    "import depth": (
        lambda: modules(500, "from m{1} import N", "N = 1") | {"k.krn": kernel("a[i] = N", "from m0 import N")},
        "nested more than 400 deep",
    ),
    "import cycle": (
        lambda: (
            modules(3, "from m{1} import N", "from m0 import N") | {"k.krn": kernel("a[i] = N", "from m0 import N")}
        ),
        "defined by way of itself",
    ),
    "star import cycle": (
        lambda: (
            modules(3, "from m{1} import *", "from m0 import *") | {"k.krn": kernel("a[i] = N", "from m0 import *")}
        ),
        "'N' is not defined",
    ),
    "star import diamonds": (lambda: star_diamonds(40), "too large to compile in 20000000 steps"),
    "many star imports": (lambda: kernel("a[i] += abs(n)\n" * 10**4, "from math import *\n" * 10**4), "20000000 steps"),
    "many large arrays": (
        lambda: kernel(
            "a[i] = N", "import numpy\nA = numpy.ones(2**20, 'i1')\nN = [(A + 1).size for x in range(4000)]"
        ),
        "20000000 steps",
    ),
    "many undefined names": (
        lambda: kernel(repeat("a[i] = name{0}\n", 20000), repeat("other{0} = 1\n", 5000)),
        "not defined",
    ),
    "unsettled loop": (
        lambda: kernel(repeat("x{0} = 0\n", 101) + "while n:\n" + repeat(" x{0} = x{1}\n", 100) + " x100 = 0.5"),
        "never settle",
    ),
    "private memory": (lambda: kernel("p = private(2**20, int8)\np[n] = 1\na[i] = p[i]"), "bytes of local arrays"),
    "shared memory": (lambda: kernel("s = shared(2**20, int8)\ns[n] = 1\na[i] = s[i]"), "bytes of shared arrays"),
    "empty vast array": (lambda: kernel("p = private((0, 2**28, 2**28, 2**28), int8)"), "negative or too large"),
}

# Within the limits, but with output that would be vast or too deep for Clang, were it written naively.
ACCEPTED = {
    "slices of slices": lambda: kernel("a" + "[n:-n]" * 60 + "[i] = 1"),
    "sum of 390 terms": lambda: kernel("x = float16(a[i])\na[i] = " + "x + " * 389 + "x"),
    "search of 4096 items": lambda: kernel("a[i] = n in T", "T = tuple(range(4096))"),
    "least of 2000 items": lambda: kernel("a[i] = min(n, *T)", "T = tuple(range(2000))"),
    "order of 2000 items": lambda: kernel("a[i] = (n,) * 250 * 1 + T < T + (n,)", "T = tuple(range(2000))"),
    "choice of 256 items": lambda: kernel("a[i] = ((n, i) * 128)[n]"),
    "chain of 390 elif": lambda: kernel("if n < 0: pass\n" + repeat("elif n == {0}: a[i] = {1}\n", 390)),
    "60 calls deep": lambda: kernel("a[i] = f0(a, n)", helpers(60, "return f{1}(a, x) + 1")),
    "400 early returns": lambda: kernel(
        "a[i] = f(a, n)",
        "def f(a, n):\n" + repeat("    a[{0}] += 1\n    if a[n] > {0}: return {1}\n", 400) + "    return 0",
    ),
    "100 imports deep": lambda: (
        modules(100, "from m{1} import N", "N = 1") | {"k.krn": kernel("a[i] = N", "from m0 import N")}
    ),
}

# Kernels of about this many lines.
SHAPES = {
    "arithmetic": lambda lines: kernel(
        "x0 = a[i]\n" + repeat("x{1} = x{0} * 0.5 + a[i + {0}]\n", lines) + f"a[i] = x{lines}"
    ),
    "branches": lambda lines: kernel(
        "x0 = a[i]\n"
        + repeat("x{1} = x{0} + 1\nif x{1} > n:\n    x{1} -= a[i + {0}]\n", lines // 3)
        + f"a[i] = x{lines // 3}"
    ),
    "loops": lambda lines: kernel(
        repeat("s{0} = 0\nfor j in range(n):\n    s{0} += a[j] * {1}\na[i] += s{0}\n", lines // 4)
    ),
    "while loops": lambda lines: kernel(
        repeat("j{0} = i\nwhile j{0} < n:\n    a[j{0}] += 1\n    j{0} += 64\n", lines // 4)
    ),
    "helpers": lambda lines: kernel(
        repeat("a[i] += f{0}(a[i])\n", lines // 3), repeat("def f{0}(x):\n    return x * {1} + 1\n", lines // 3)
    ),
    "barriers": lambda lines: kernel(
        "s = shared(256, float32)\nt = local_id(0)\n"
        + repeat("s[t] = a[i]\nbarrier()\na[i] += s[(t + {1}) % 256]\nbarrier()\n", lines // 4)
    ),
    "guards": lambda lines: kernel(repeat("if a[i] > {0}:\n    return\na[i] += {1}\n", lines // 3)),
}


def write(folder, files):
    for name, text in (files if isinstance(files, dict) else {"k.krn": files}).items():
        (folder / name).write_text(text)


def measure(files, *flags):
    """The least processor time of three runs, and the most memory."""
    with tempfile.TemporaryDirectory() as name:
        write(folder := Path(name), files)
        command = [BUILD / "bench/peak_memory", COMMAND, "emit", "k.krn", *ARGUMENTS, *flags]
        seconds = []
        for _ in range(3):
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            done = subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, timeout=20)
            seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return f"{1000 * min(seconds):6.0f} ms {int(done.stderr.split()[-1]) / 1e6:6.1f} MB  exit {done.returncode}"


def main(part=""):
    for name, make in ({name: make for name, (make, _) in REFUSED.items()} | ACCEPTED).items():
        if part in name:
            print(f"{name:32}{measure(make(), '--target=cuda')}", flush=True)
    for name, make in SHAPES.items():
        if part in f"lines of {name}":
            sizes = (measure(make(lines), "--target=cuda", "--size=16777216", "--block=256") for lines in (600, 6000))
            print(f"{'lines of ' + name:32}", "    ".join(sizes), sep="", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
