"""Reports the profile that KRN_PROFILE asks for, when the program ends."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from . import _native
from ._errors import Error

if TYPE_CHECKING:
    from ._native import Handle


def destination() -> str | None:
    """For a device that is being opened: None, "1" for the table, or the whole path of a trace."""
    asked = os.environ.get("KRN_PROFILE") or "0"
    return None if asked == "0" else asked if asked == "1" else os.path.abspath(asked)


def _join_traces(traces: list[str]) -> str:
    if len(traces) == 1:
        return traces[0]
    return json.dumps({"traceEvents": [event for trace in traces for event in json.loads(trace)["traceEvents"]]})


def report(devices: Iterable[tuple[Handle, str]]) -> None:
    """Each device comes with its destination."""
    texts: dict[str, list[str]] = {}
    for queue, place in devices:
        try:
            texts.setdefault(place, []).append(_native.profile_text(queue, "table" if place == "1" else "trace"))
        except Error as error:
            print(f"krn: there is no profile: {error}", file=sys.stderr)
    sys.stderr.write("\n".join(texts.pop("1", [])))
    for path, traces in texts.items():
        try:
            with open(path, "w", encoding="utf-8") as file:
                file.write(_join_traces(traces))
        except OSError as error:
            print(f"krn: the trace could not be written to {path}: {error.strerror}", file=sys.stderr)
