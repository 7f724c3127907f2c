"""Folders include from each other only what the table in docs/architecture.md allows."""

import re

import pytest

from harness import ROOT

USERS = {"tests", "bench", "examples"}
SUFFIXES = {".c", ".h", ".y", ".re"}
TABLE = (ROOT / "docs/architecture.md").read_text().split("## Folders")[1].split("\n## ")[0]
ROWS = re.findall(r"^\| `(\w+)/` \|.*\|(.*)\|$", TABLE, re.M)
ALLOWED = {folder: re.findall(r"`(\S+)`", uses) for folder, uses in ROWS}


def sources(folder):
    return [path for path in (ROOT / folder).rglob("*") if path.suffix in SUFFIXES]


def includes(folder):
    """Each file of the project's that the folder includes from outside itself, and a file that does so."""
    found = {}
    for path in sources(folder):
        for mark, name in re.findall(r'^\s*#\s*include\s*(["<])(.+?)[">]', path.read_text(), re.M):
            is_own = mark == '"' or name == "krn.h" or (ROOT / name).exists()
            if is_own and (not name.startswith(f"{folder}/") or ".." in name):
                found[name] = str(path.relative_to(ROOT))
    return found


def covers(allowed, name):
    return ".." not in name and (name.startswith(allowed) if allowed.endswith("/") else name == allowed)


def test_every_folder_of_the_product_has_a_row():
    folders = {path.name for path in ROOT.iterdir() if path.is_dir() and not re.match(r"\.|build|dist", path.name)}
    assert {folder for folder in folders - USERS if sources(folder)} <= ALLOWED.keys()


@pytest.mark.parametrize("folder", ALLOWED)
def test_a_folder_includes_only_what_its_row_allows(folder):
    strays = {
        name: user for name, user in includes(folder).items() if not any(covers(a, name) for a in ALLOWED[folder])
    }
    assert strays == {}


def test_a_row_names_only_earlier_folders():
    order = list(ALLOWED)
    for folder, uses in ALLOWED.items():
        assert {use.split("/")[0] for use in uses if "/" in use} <= set(order[: order.index(folder)])
