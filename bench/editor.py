"""How long `krn lsp` takes from an edit of a 600-line file to its diagnostics, and to answer at the cursor.

usage: python bench/editor.py [--build DIR] [--edits N]

The file joins field.py, suite.py and more.py, with a `# krn: check` comment for each kernel. Each edit brings in an
error or takes it out again. The exit status is 1 if the diagnostics are wrong, or their median is over the limit.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

import field_jobs
import jobs

LIMIT_MILLISECONDS = 50
LINES = 600
URI = (jobs.FOLDER / "edited.py").as_uri()
GOOD, BAD = "out[row, j] /= total", "out[row, j] &= total"
STATES = 'STATE = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)'


def spell(value: Any) -> str:
    if isinstance(value, range):
        return "STATE[::1]"
    if isinstance(value, (np.ndarray, jobs.Input)):
        return f"{np.dtype(value.dtype).name}[{':, ' * (len(value.shape) - 1)}::1]"
    return value.dtype.name if isinstance(value, np.generic) else type(value).__name__


def typed_file() -> str:
    os.environ["TINY"] = "1"
    values = {name: make().args for name, make in field_jobs.JOBS.items()}
    values |= {job.name: list(job.args.values()) for job in jobs.all_jobs(jobs.SMALL)}

    def add_comment(kernel: re.Match[str]) -> str:
        pairs = zip(kernel[2].split(", "), values[kernel[1]])
        return f"# krn: check {' '.join(f'{name}={spell(value)}' for name, value in pairs)}\n{kernel[0]}"

    text = "".join((jobs.FOLDER / f"{name}.py").read_text() for name in ("field", "suite", "more"))
    return f"import numpy as np\n{STATES}\n" + re.sub(r"@cuda.jit\ndef (\w+)\((.*)\):", add_comment, text)


class Server:
    def __init__(self, build: Path) -> None:
        self.process = subprocess.Popen([build / "krn", "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def exchange(self, method: str, parameters: Any, **identity: int) -> tuple[Any, float]:
        """The next message from the server, and the milliseconds until it had come."""
        assert self.process.stdin
        assert self.process.stdout
        began = time.perf_counter()
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": parameters, **identity}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()
        length = int(self.process.stdout.readline().split()[1])
        message = json.loads(self.process.stdout.read(len("\r\n") + length))
        return message, (time.perf_counter() - began) * 1e3


def measure(server: Server, text: str, edits: int) -> dict[str, list[float]]:
    server.exchange("initialize", {"capabilities": {}}, id=0)
    server.exchange("textDocument/didOpen", {"textDocument": {"uri": URI, "version": 0, "text": text}})
    before = text[: text.index(GOOD)].split("\n")
    line, column = len(before) - 1, len(before[-1])
    times: dict[str, list[float]] = {"diagnostics": [], "hover": [], "completion": [], "definition": []}
    for edit in range(1, edits + 1):
        change = {"text": text.replace(GOOD, BAD if edit % 2 else GOOD, 1)}
        parameters = {"textDocument": {"uri": URI, "version": edit}, "contentChanges": [change]}
        message, took = server.exchange("textDocument/didChange", parameters)
        # Notes are left out. A kernel with no types, which would take no time, is a hint.
        faults = [each for each in message["params"]["diagnostics"] if each["severity"] != 3]
        if [each["range"]["start"]["line"] for each in faults] != [line] * (edit % 2):
            sys.exit(f"error: edit {edit} gave the wrong diagnostics: {faults}")
        times["diagnostics"].append(took)
        for question in list(times)[1:]:
            place = {"textDocument": {"uri": URI}, "position": {"line": line, "character": column}}
            message, took = server.exchange(f"textDocument/{question}", place, id=edit)
            if not message["result"]:
                sys.exit(f"error: there was no {question}")
            times[question].append(took)
    server.exchange("shutdown", None, id=0)
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--build", type=Path, default=jobs.FOLDER.parent / "build")
    parser.add_argument("--edits", type=int, default=100)
    options = parser.parse_args()
    text = typed_file()
    assert text.count("\n") >= LINES
    server = Server(options.build)
    with server.process:
        times = measure(server, text, options.edits)
    print(f"{len(text.splitlines())} lines, {text.count('# krn: check')} typed kernels, {options.edits} edits")
    for question, samples in times.items():
        print(f"{question:12} median {statistics.median(samples):6.1f} ms, slowest {max(samples):6.1f} ms")
    return int(statistics.median(times["diagnostics"]) > LIMIT_MILLISECONDS)


if __name__ == "__main__":
    sys.exit(main())
