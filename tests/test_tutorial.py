"""Follows docs/tutorial.md as a reader would: saves each file, types each command, and compares what it prints.

In the page's output, a line of three dots stands for any lines.
"""

import math
import os
import re
import subprocess

import numpy as np

from compilers import call
from harness import BUILD, ROOT, TIMEOUT_SECONDS, unsanitized

PAGE = (ROOT / "docs/tutorial.md").read_text()


def blocks():
    """Each fenced block, with the file's name that the text before it gives, if any."""
    for before, language, text in re.findall(r"(.*?)^```(\w+)\n(.*?)^```\n", PAGE, re.M | re.S):
        name = re.search(r"Save .*?as `(.*?)`", before, re.S)
        yield language, text, name and name[1]


def pattern_of(output):
    return "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in output.splitlines())


@unsanitized
def test_tutorial(krn, device):
    home = os.environ | {"HOME": str(krn.folder), "KRN_DEVICE": device}
    (krn.folder / "build").symlink_to(BUILD)

    def shell(line):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(["bash", "-c", line], cwd=krn.folder, env=home, timeout=TIMEOUT_SECONDS, **pipes)

    (_, setup, _), *rest = blocks()
    build, install, exports = setup.splitlines()
    assert build == "scripts/build"
    assert shell(install).returncode == 0
    typed = 0
    for language, text, name in rest:
        if language != "console":
            (krn.folder / name).write_text(text)
            continue
        for command, output in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
            done = shell(f"{exports}\n{command}")
            assert re.fullmatch(pattern_of(output), done.stdout), f"$ {command}\n{done.stdout}"
            assert done.returncode == (": error: " in output)
            typed += 1
    assert typed == PAGE.count("\n$ ")

    # After ten steps, the centre holds the share of the random walks that have come back to it.
    assert f"at {1000 * (math.comb(10, 5) / 2**10) ** 2:.2f}\n" in PAGE
    for name, path in ("drawn", "ripples.png"), ("shown", ROOT / "docs/pictures/ripples.png"):
        krn("run", "--argmax", f"image={path}", f"--save=image={name}.npy", "--device", device)
    np.testing.assert_allclose(krn.load("drawn.npy").astype(int), krn.load("shown.npy"), atol=1)


@unsanitized
def test_the_readmes_program(krn, device):
    readme = (ROOT / "README.md").read_text()
    kernel, program = (re.search(rf"^```{name}\n(.*?)^```", readme, re.M | re.S)[1] for name in ("python", "c"))
    assert kernel in (ROOT / "examples/saxpy.krn").read_text()
    krn.write("main.c", program)
    for name, place in ("build", BUILD), ("include", ROOT / "include"), ("examples", ROOT / "examples"):
        (krn.folder / name).symlink_to(place)
    line = re.search("^cc .*", readme, re.M)[0]
    done = call("bash", "-c", line, cwd=krn.folder, env=os.environ | {"KRN_DEVICE": device})
    assert (done.stdout, done.stderr) == ("12 24 36 48\n", "")
