"""Runs the cudapy tests of the installed numba-cuda against krn, and sorts the failures by docs/numba.md.

Each file has a process of its own. It exits with 1 if a test fails that the page does not list.
"""

import argparse
import collections
import fnmatch
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent.parent / "docs" / "numba.md"


def run_file(file, home, options):
    """From each test's name to its outcome, the stand-ins that it touched, and its message."""
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder) / "results"
        results.touch()
        paths = os.pathsep.join([str(HERE), *map(os.path.abspath, os.environ.get("PYTHONPATH", "").split(os.pathsep))])
        environment = os.environ | {"PYTHONPATH": paths, "NUMBA_CUDA_HOME": str(home), "RESULTS": str(results)}
        environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        command = [sys.executable, "-m", "pytest", "-p", "recorder", "-p", "no:cacheprovider", "-c", os.devnull]
        command += ["--noconftest", f"--rootdir={file.parent}", f"--confcutdir={file.parent}", "--tb=short", str(file)]
        command += ["-k", options.k]
        subprocess.run(["timeout", str(options.timeout), *command], cwd=folder, env=environment, capture_output=True)
        tests = {}
        for name, *result in map(json.loads, results.read_text().splitlines()):
            # A subtest reports before its test does.
            name = re.sub(r"^test_(\w+)\.py::(\w+::)?(test_)?", r"\1.\2", name).replace("::", ".")
            if tests.get(name, ["not run"])[0] != "failed":
                tests[name] = result
        return tests


def read_rows():
    """Each row of the page's tables that names tests: its section, its first cell, and its patterns."""
    rows, section = [], ""
    for line in PAGE.read_text().splitlines():
        section = line.lstrip("# ") if line.startswith("#") else section
        if line.startswith("|") and section in ("Gaps", "Numba's internals"):
            cells = line.strip("|").split("|")
            rows.append((section, cells[0].strip(), re.findall(r"`([^`]+)`", cells[-1])))
    return rows


def matches(name, pattern):
    """A pattern is FILE, or FILE.TEST without the class, with the shell's wildcards."""
    file, test = name.partition(".")[0], name.partition("[")[0].rpartition(".")[2]
    return any(fnmatch.fnmatchcase(each, pattern) for each in (file, f"{file}.{test}", name))


def report(tests):
    rows, counts, unlisted = read_rows(), collections.Counter(), []
    rows.sort(key=lambda row: row[0] == "Gaps")
    for name, (outcome, _, _) in tests.items():
        row = next((row for row in rows if any(matches(name, pattern) for pattern in row[2])), None)
        if row and row[0] != "Gaps":
            counts["of Numba's internals"] += 1
        elif outcome in ("passed", "skipped"):
            counts[outcome] += 1
        else:
            counts["failed"] += 1
            counts[f"  {row[1] if row else 'not listed'}"] += 1
            unlisted += [] if row else [name]
    for label, count in sorted(counts.items(), key=lambda item: (item[0][0] == " ", -item[1])):
        print(f"{count:5} {label}")
    print(f"{counts['passed'] / max(counts['passed'] + counts['failed'], 1):.1%} of those that ran passed")
    print("".join(f"not listed: {name}\n" for name in unlisted), end="")
    return 1 if unlisted or not counts["passed"] else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", default=["*"], help="such as atomics, for test_atomics.py")
    parser.add_argument("-k", default="", help="picks tests, as in pytest")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--timeout", type=int, default=1800, help="seconds for each file")
    parser.add_argument("--save", type=Path, help="writes each test's outcome and message as JSON")
    parser.add_argument("--load", type=Path, help="sorts such a file's results, and runs nothing")
    options = parser.parse_args()
    if options.load:
        return report(json.loads(options.load.read_text()))
    package = importlib.util.find_spec("numba_cuda")
    if not package:
        parser.error("install numba-cuda, pytest, filecheck and cffi first")
    home = Path(package.submodule_search_locations[0]) / "numba" / "cuda"
    files = [file for name in options.files for file in (home / "tests" / "cudapy").glob(f"test_{name}.py")]
    files.sort(key=lambda file: -file.stat().st_size)
    with ThreadPoolExecutor(options.jobs) as pool:
        parts = list(pool.map(lambda file: run_file(file, home, options), files))
    tests = dict(sorted(item for part in parts for item in part.items()))
    if options.save:
        options.save.write_text(json.dumps(tests, indent=0))
    return report(tests)


if __name__ == "__main__":
    sys.exit(main())
