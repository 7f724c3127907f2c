"""Reads expected.ini, which says why a test of numba-cuda may fail."""

import configparser
import fnmatch
import functools
import re
from pathlib import Path

FOLDERS = ("cudapy", "cudadrv")


def name_of(folder, node):
    """pytest's test_file.py::Class::test_name becomes folder/file.Class.name."""
    return f"{folder}/" + re.sub(r"^test_(\w+)\.py::(\w+::)?(test_)?", r"\1.\2", node).replace("::", ".")


@functools.cache
def _sections():
    parser = configparser.ConfigParser(delimiters="=", interpolation=None)
    parser.read_string(Path(__file__).with_name("expected.ini").read_text())
    return sorted((parser[title] for title in parser.sections()), key=lambda section: not is_internal(section.name))


def is_internal(title):
    return bool(title) and title.startswith("internal: ")


def expectation_of(name):
    """The title of the section that lists the test, or None."""
    folder, _, whole = name.partition("/")
    file, test = whole.partition(".")[0], whole.partition("[")[0].rpartition(".")[2]
    for section in _sections():
        for pattern in section.get(folder, "").split():
            if any(fnmatch.fnmatchcase(each, pattern) for each in (file, f"{file}.{test}", whole)):
                return section.name
    return None
