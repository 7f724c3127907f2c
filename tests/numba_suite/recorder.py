"""A pytest plugin that imports numba-cuda's tests under their own names, and appends each outcome to $RESULTS."""

import faulthandler
import importlib
import json
import os
from pathlib import Path

import pytest
from expectations import expectation_of, is_internal, name_of
from sitecustomize import touched

FOLDER, RESULTS = os.environ["TEST_FOLDER"], Path(os.environ["RESULTS"])

# pytest takes the usual one over while a test runs.
standard_error = os.dup(2)


class InstalledModule(pytest.Module):
    def _getobj(self):
        return importlib.import_module(f"numba.cuda.tests.{FOLDER}.{self.path.stem}")


def pytest_pycollect_makemodule(module_path, parent):
    return InstalledModule.from_parent(parent, path=module_path)


def pytest_collect_directory(path, parent):
    return pytest.Dir.from_parent(parent, path=path)


@pytest.fixture(scope="class")
def initialize_from_pytest_config():
    """Numba's test classes ask for it."""


def record(node, outcome, message=""):
    with RESULTS.open("a") as results:
        print(json.dumps([name_of(FOLDER, node), outcome, sorted(touched), message]), file=results)


def start_the_clock():
    """It ends the process with a traceback, even from within a driver."""
    faulthandler.dump_traceback_later(int(os.environ["TEST_SECONDS"]), exit=True, file=standard_error)


def pytest_collection():
    start_the_clock()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Leaves out Numba's internals, and what an earlier process began before it died."""
    earlier = {name for name, outcome, *_ in map(json.loads, RESULTS.read_text().splitlines()) if outcome != "not run"}
    items[:] = [item for item in items if name_of(FOLDER, item.nodeid) not in earlier]
    for item in items:
        record(item.nodeid, "not run")
    items[:] = [item for item in items if not is_internal(expectation_of(name_of(FOLDER, item.nodeid)))]


def pytest_collectreport(report):
    if not report.passed:
        record(f"{report.nodeid}::import", report.outcome, report.longreprtext)


def pytest_runtest_logstart(nodeid):
    touched.clear()
    record(nodeid, "started")
    start_the_clock()


def pytest_runtest_logreport(report):
    # A subtest that passes says nothing about the rest of its test.
    if report.passed and hasattr(report, "context"):
        return
    if report.when == "call" or not report.passed:
        # Some tests are marked as ones that Numba itself fails.
        outcome = "passed" if report.longreprtext == "Unexpected success" else report.outcome
        record(report.nodeid, outcome, report.longreprtext)
