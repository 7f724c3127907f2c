"""A program outside the checkout builds and runs: from an installation, from the .deb, and by FetchContent."""

import os
import re
import shutil
import subprocess

import pytest

from harness import BUILD, ROOT, unsanitized

pytestmark = unsanitized

PROJECT = """
cmake_minimum_required(VERSION 3.18)
project(outside {languages})
{find}
add_executable(program main.cpp)
krn_add_kernels(program saxpy.krn NAME linear ARGUMENTS a=float32 "x=float32[::1]" "y=float32[::1]")
"""
MAIN = """
#include <cstdio>
#include <krn.h>
#include "linear.h"

int main()
{
    float x[] = {1, 2}, y[] = {10, 20};
    int status = linear_saxpy(2, x, 2, y, 2);
    std::printf("%s %g %g%s", krn_version(), y[0], y[1], linear_error());
    return status;
}
"""


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_project(folder, find, *flags, languages="CXX"):
    folder.mkdir()
    (folder / "CMakeLists.txt").write_text(PROJECT.format(find=find, languages=languages))
    (folder / "main.cpp").write_text(MAIN)
    shutil.copy(ROOT / "examples/saxpy.krn", folder)
    call("cmake", "-S", folder, "-B", folder / "build", *flags)
    call("cmake", "--build", folder / "build", "--parallel", "2", "--target", "program")
    (folder / "saxpy.krn").unlink()
    assert re.fullmatch(r"[\d.]+ 12 24", call(folder / "build/program", cwd="/"))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """It is moved after the installation, which must not matter."""
    folder = tmp_path_factory.mktemp("installation")
    call("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.mark.parametrize(("languages", "generator"), [("C CXX", "Ninja"), ("CXX", "Ninja"), ("CXX", "Unix Makefiles")])
def test_find_package(prefix, tmp_path, languages, generator):
    flags = f"-DCMAKE_PREFIX_PATH={prefix}", "-G", generator
    check_project(tmp_path / "project", "find_package(krn 0.1 REQUIRED)", *flags, languages=languages)


@pytest.fixture(scope="module")
def outside_program(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    call("cmake", "-S", ROOT / "tests/build/outside", "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", folder)
    return folder / "program"


def test_cpp_project_runs_kernels_on_device_arrays(outside_program, device):
    printed = call(outside_program, cwd="/", env=os.environ | {"KRN_DEVICE": device})
    assert printed == f"The result is right on {device}.\n"


def test_pkg_config_and_the_soname(prefix, tmp_path):
    libraries = next(prefix.glob("lib*/**/pkgconfig")).parent
    flags = call(
        "pkg-config", "--cflags", "--libs", "krn", env=os.environ | {"PKG_CONFIG_PATH": f"{libraries}/pkgconfig"}
    )
    call("cc", ROOT / "examples/arrays.c", *flags.split(), f"-Wl,-rpath,{libraries}", "-o", tmp_path / "arrays")
    assert "The result is right." in call(tmp_path / "arrays", cwd="/")
    assert re.search(r"NEEDED\s+libkrn\.so\.0\n", call("objdump", "-p", tmp_path / "arrays"))


def test_installed_command_builds_a_library(prefix, tmp_path):
    call(prefix / "bin/krn", "build", ROOT / "examples/twice.krn", "-o", tmp_path / "libarrays.so")
    assert "arrays_twice" in call("nm", "--dynamic", tmp_path / "libarrays.so")


def test_manual_page_names_every_flag(prefix):
    page = call("man", "--local-file", prefix / "share/man/man1/krn.1", env=os.environ | {"MANWIDTH": "200"})
    for command in ("run", "emit", "check", "build", "devices"):
        flags = re.findall(r"^  (-[-\w]+)", call(prefix / "bin/krn", command, "--help"), re.M)
        assert f"krn {command}" in page
        assert [flag for flag in flags if flag not in page] == []


def test_debian_package(tmp_path):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("krn_*.deb")
    assert "libpng" in call("dpkg-deb", "--field", package, "Depends")
    call("dpkg-deb", "--extract", package, tmp_path / "root")
    check_project(tmp_path / "project", "find_package(krn REQUIRED)", f"-DCMAKE_PREFIX_PATH={tmp_path}/root/usr")


@pytest.mark.long
def test_fetch_content_from_a_git_url(tmp_path):
    """The repository is made from the working tree, so that it holds what is being tested."""
    names = ["CMakeLists.txt", "cmake", "include", "support", "frontend", "ir", "codegen", "runtime", "cli"]
    origin = tmp_path / "origin"
    call("git", "init", "--quiet", "--initial-branch=main", origin)
    call("cp", "-r", *names, origin, cwd=ROOT)
    call("git", "add", ".", cwd=origin)
    call("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-qm", "krn", cwd=origin)
    find = f"include(FetchContent)\nFetchContent_Declare(krn GIT_REPOSITORY file://{origin} GIT_TAG main)\n"
    check_project(tmp_path / "project", find + "FetchContent_MakeAvailable(krn)", "-DCMAKE_BUILD_TYPE=None")
