"""pip installs the package, and it runs outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from harness import ROOT, unsanitized

pytestmark = unsanitized

PROGRAM = """
import importlib.metadata, pathlib, sys
import numpy as np
import krn
from krn import cuda

@cuda.jit
def square(a):
    a[cuda.grid(1)] **= 2

a = np.arange(4)
square[1, 4](a)
home = pathlib.Path(krn.__file__).parent
assert importlib.metadata.version("krn") == krn.__version__
assert (home.parent / "krn_redirect.pth").exists() and (home.parent / "_krn_redirect/startup/sitecustomize.py").exists()
assert "krn" in importlib.metadata.entry_points(group="pytest11").names
assert (home / "py.typed").exists() and (home / "_native.pyi").exists()
print(a.tolist(), home.parent.name, importlib.metadata.requires("krn"))
"""


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(*words, folder):
    """The build's tools are among the tests' requirements, so nothing is fetched. Unoptimised, it builds sooner."""
    settings = ["--config-settings=cmake.build-type=Debug", f"--config-settings=build-dir={folder}/build"]
    call(sys.executable, "-m", "pip", *words, "--no-deps", "--no-build-isolation", "--no-index", *settings)


def check(folder, source):
    pip("install", f"--target={folder}/site", source, folder=folder)
    (folder / "program.py").write_text(PROGRAM)
    output = call(sys.executable, "program.py", cwd=folder, env=os.environ | {"PYTHONPATH": str(folder / "site")})
    assert output == "[0, 1, 4, 9] site ['numpy>=1.24']\n"


def test_from_a_wheel_that_is_built_from_the_checkout(tmp_path):
    pip("wheel", f"--wheel-dir={tmp_path}", ROOT, folder=tmp_path)
    (wheel,) = tmp_path.glob("krn-*t-*.whl" if sysconfig.get_config_var("Py_GIL_DISABLED") else "krn-*-abi3-*.whl")
    check(tmp_path, wheel)


@pytest.mark.long
def test_from_a_git_url(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    repository = tmp_path / "repository"
    for name in call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name)
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "All"],
    ):
        call("git", *words, cwd=repository)
    check(tmp_path, f"git+{repository.as_uri()}")
