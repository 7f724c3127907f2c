"""Times sets of kernels through the Python package, beside Numba. bench/README.md has the method."""

import argparse
import json
import os
import sys
import time
from pathlib import Path

from jobs import FOLDER
from surveying.findings import DISAGREE, FAILED, findings
from surveying.plan import WAYS, Figures, Plan
from surveying.report import as_markdown, as_text
from surveying.sets import Entry, entries_of, sources_of
from surveying.supervisor import Supervisor
from worker import describe


def names(text: str) -> list[str]:
    return [name for name in text.split(",") if name]


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--sets", type=names, default="suite,more,field", help="suite, more, field, a folder or PATH/NAME, with commas")
    add("--only", type=names, default=[], metavar="NAMES", help="kernels, or files without .py")
    add("--ways", type=names, default="numba,never,guess,tuned", help="numba, never, guess, tuned or other=PATH")
    add("--agree", action="store_true", help="compare each of the tuner's candidates with never, bit for bit")
    add("--device", help="as KRN_DEVICE; Numba runs only on CUDA")
    add("--small", action="store_true", help="tiny inputs, as with TINY=1")
    add("--patience", type=float, default=45, metavar="SECONDS", help="how long a step may take (default: 45)")
    add("--json", type=Path, metavar="PATH", help="where the results are written, after each kernel")
    add("--report", type=Path, nargs="+", metavar="JSON", help="measure nothing; a later file's rows replace others")
    add("--markdown", action="store_true", help="print tables for the docs")
    return parser


def make_plan(parser: argparse.ArgumentParser, options: argparse.Namespace) -> Plan:
    ways: set[str] = set()
    other = None
    for word in options.ways:
        if word.startswith("other="):
            path = Path(word.removeprefix("other=")).resolve()
            folders = [each for each in (path, path / "python") if any(each.glob("krn/_native*.so"))]
            if other or not folders:
                parser.error("other= can be given once" if other else f"there is no built krn package in {path}")
            ways, other = ways | {"other", "other-never"}, folders[0]
        elif word in WAYS and WAYS[word][0] != "other":
            ways.add(word)
        else:
            parser.error(f"there is no way '{word}'")
    if options.agree and not {"never", "tuned"} <= ways:
        parser.error("--agree needs the ways never and tuned")
    return Plan([way for way in WAYS if way in ways], other, options.agree, options.patience)


def find_entries(parser: argparse.ArgumentParser, options: argparse.Namespace, failures: list[str]) -> list[Entry]:
    entries: dict[str, Entry] = {}
    for word in options.sets:
        if not (sources := sources_of(word)):
            parser.error(f"'{word}' names no set, and no pair of NAME.py and NAME_jobs.py")
        for source in sources:
            try:
                found = entries_of(word, source)
            except Exception as error:
                failures.append(f"{source.stem}_jobs.py: {describe(error).splitlines()[-1]}")
                continue
            for entry in found:
                if entries.setdefault(entry.name, entry).source != source:
                    parser.error(f"two sets have a row '{entry.name}'")
    known = {entry: {entry.name, entry.kernel, entry.source.stem} for entry in entries.values()}
    if unknown := set(options.only).difference(*known.values()):
        parser.error(f"these sets have no {', '.join(sorted(unknown))}")
    return [entry for entry, labels in known.items() if not options.only or labels.intersection(options.only)]


def measure(parser: argparse.ArgumentParser, options: argparse.Namespace) -> Figures:
    if options.small:
        os.environ["TINY"] = "1"
    if options.device:
        os.environ["KRN_DEVICE"] = options.device
    sys.path.append(str(FOLDER.parent / "build" / "python"))
    began = time.monotonic()
    results: Figures = {"device": "no device", "seconds": 0, "processes": 0, "failures": [], "kernels": {}}
    plan, entries = make_plan(parser, options), find_entries(parser, options, results["failures"])

    def save() -> None:
        """By renaming, so that a run that is killed leaves a whole file."""
        results["seconds"] = time.monotonic() - began
        if options.json:
            partial = Path(f"{options.json}.partial")
            partial.write_text(json.dumps(results))
            partial.replace(options.json)

    save()
    if entries:
        Supervisor(plan, entries, results, save).run()
    return results


def merge(paths: list[Path]) -> Figures:
    runs = [json.loads(path.read_text()) for path in paths]
    return {
        "device": " and ".join(dict.fromkeys(run["device"] for run in runs)),
        "seconds": sum(run["seconds"] for run in runs),
        "processes": sum(run["processes"] for run in runs),
        "failures": [failure for run in runs for failure in run["failures"]],
        "kernels": {name: row for run in runs for name, row in run["kernels"].items()},
    }


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    results = merge(options.report) if options.report else measure(parser, options)
    print(as_markdown(results) if options.markdown else as_text(results))
    found = findings(results)
    return int(bool(found[FAILED] or found[DISAGREE]))


if __name__ == "__main__":
    sys.exit(main())
