"""Runs the cudapy and cudadrv tests of the installed numba-cuda against krn, and sorts the failures by expected.ini.

Each file has a process of its own, and gets another if a test kills it. It exits with 1 if a test fails that is not
listed.
"""

import argparse
import collections
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from expectations import FOLDERS, expectation_of, is_internal, name_of

HERE = Path(__file__).resolve().parent


def run_process(file, results, options):
    """Returns how the process ended, and its last words."""
    paths = [str(HERE), *map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(paths),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "NUMBA_CUDA_HOME": str(file.parents[2]),
        "RESULTS": str(results),
        "TEST_FOLDER": file.parent.name,
        "TEST_SECONDS": str(options.timeout),
    }
    command = [sys.executable, "-m", "pytest", "-p", "recorder", "-p", "no:cacheprovider", "-c", os.devnull]
    command += ["--noconftest", f"--rootdir={file.parent}", f"--confcutdir={file.parent}", "--tb=short", str(file)]
    # Not a pipe, which a child of the test could keep open.
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        done = subprocess.run(
            [*command, "-k", options.k], cwd=results.parent, env=environment, stdout=output, stderr=output
        )
        output.seek(0)
        return f"the process ended with status {done.returncode}:\n{output.read()[-6000:]}"


def read_results(results):
    tests = {}
    for name, *result in map(json.loads, results.read_text().splitlines()):
        # A subtest reports before its test does.
        if tests.get(name, ["not run"])[0] != "failed":
            tests[name] = result
    return tests


def run_file(file, options):
    """From each test's name to its outcome, the stand-ins that it touched, and its message."""
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder) / "results"
        results.touch()
        while True:
            ending, tests = run_process(file, results, options), read_results(results)
            fatal = [name for name, (outcome, *_) in tests.items() if outcome == "started"]
            if not fatal:
                break
            with results.open("a") as more:
                print(json.dumps([fatal[0], "failed", [], ending]), file=more)
    if not tests and not options.k:
        return {name_of(file.parent.name, f"{file.name}::import"): ["failed", [], ending]}
    return tests


def verdict_of(name, outcome):
    """Which count the test goes to, and the section that lists it."""
    section = expectation_of(name)
    if is_internal(section):
        return "of Numba's internals", section
    return (outcome if outcome in ("passed", "skipped") else "failed"), section


def write_report(tests, path):
    """Every test's outcome, and then each failure's message, with those that are not listed first."""
    verdicts = {name: verdict_of(name, outcome) for name, (outcome, _, _) in tests.items()}
    with path.open("w") as report:
        for name, (verdict, section) in verdicts.items():
            print(f"{name}: {verdict}" + (f" ({section})" if section else ""), file=report)
        failed = [name for name, (verdict, _) in verdicts.items() if verdict == "failed"]
        for name in sorted(failed, key=lambda name: bool(verdicts[name][1])):
            outcome, stand_ins, message = tests[name]
            print(f"\n==== {name}: {outcome} ({verdicts[name][1] or 'not listed'})", file=report)
            print(f"stand-ins: {', '.join(stand_ins) or 'none'}\n{message}", file=report)


def write_files(tests, options):
    if options.save:
        options.save.write_text(json.dumps(tests, indent=0))
    if options.report:
        write_report(tests, options.report)


def summarise(tests):
    unlisted = []
    for folder in FOLDERS:
        counts, gaps = collections.Counter(), collections.Counter()
        for name, (outcome, _, _) in tests.items():
            if name.startswith(f"{folder}/"):
                verdict, section = verdict_of(name, outcome)
                counts[verdict] += 1
                gaps[section or "not listed"] += verdict == "failed"
                unlisted += [name] if verdict == "failed" and not section else []
        if counts:
            share = counts["passed"] / max(counts["passed"] + counts["failed"], 1)
            print(f"{folder}: {share:.1%} of those that ran passed")
            print("".join(f"{count:5} {label}\n" for label, count in counts.most_common()), end="")
            print("".join(f"{count:5}   {label}\n" for label, count in (+gaps).most_common()), end="")
    print("".join(f"not listed: {name}\n" for name in unlisted), end="")
    return 1 if unlisted or not any(outcome == "passed" for outcome, _, _ in tests.values()) else 0


def run_all(parser, options):
    package = importlib.util.find_spec("numba_cuda")
    if not package:
        parser.error("install numba-cuda, pytest, filecheck and cffi first")
    home = Path(package.submodule_search_locations[0]) / "numba" / "cuda" / "tests"
    folders = [options.folder] if options.folder else FOLDERS
    files = {file for folder in folders for name in options.files for file in (home / folder).glob(f"test_{name}.py")}
    tests = {}
    with ThreadPoolExecutor(options.jobs) as pool:
        largest_first = sorted(files, key=lambda file: -file.stat().st_size)
        for done in as_completed([pool.submit(run_file, file, options) for file in largest_first]):
            tests = dict(sorted((tests | done.result()).items()))
            # After each file, so that a run that is cut short leaves what it had.
            write_files(tests, options)
    return tests


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", default=["*"], help="such as atomics, for test_atomics.py")
    parser.add_argument("--folder", choices=FOLDERS, help="runs only this one")
    parser.add_argument("-k", default="", help="picks tests, as in pytest")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="files that run at once")
    parser.add_argument("--timeout", type=int, default=300, help="seconds for each test")
    parser.add_argument("--report", type=Path, help="writes each test's outcome, and each failure's message, as text")
    parser.add_argument("--save", type=Path, help="writes the same as JSON")
    parser.add_argument("--load", type=Path, help="sorts such a file's results, and runs nothing")
    options = parser.parse_args()
    tests = json.loads(options.load.read_text()) if options.load else run_all(parser, options)
    write_files(tests, options)
    return summarise(tests)


if __name__ == "__main__":
    sys.exit(main())
