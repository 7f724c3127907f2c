"""A pytest plugin that imports numba-cuda's tests under their own names, and writes each outcome to $RESULTS."""

import importlib
import json
import os

import pytest
from sitecustomize import touched


class InstalledModule(pytest.Module):
    def _getobj(self):
        return importlib.import_module(f"numba.cuda.tests.cudapy.{self.path.stem}")


def pytest_pycollect_makemodule(module_path, parent):
    return InstalledModule.from_parent(parent, path=module_path)


def pytest_collect_directory(path, parent):
    return pytest.Dir.from_parent(parent, path=path)


@pytest.fixture(scope="class")
def initialize_from_pytest_config():
    """Numba's test classes ask for it."""


def record(name, outcome, message=""):
    with open(os.environ["RESULTS"], "a") as results:
        print(json.dumps([name, outcome, sorted(touched), message]), file=results)


def pytest_collection_finish(session):
    for item in session.items:
        record(item.nodeid, "not run")


def pytest_collectreport(report):
    if report.failed:
        record(f"{report.nodeid}::import", "failed", report.longreprtext)


def pytest_runtest_logstart():
    touched.clear()


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        # Some tests are marked as ones that Numba itself fails.
        outcome = "passed" if report.longreprtext == "Unexpected success" else report.outcome
        record(report.nodeid, outcome, report.longreprtext)
