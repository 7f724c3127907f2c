"""What a survey is to measure."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Each way's package, and what it adds to a kernel's options. They run in this order, so the references come first.
WAYS: dict[str, tuple[str, dict[str, str]]] = {
    "numba": ("numba", {}),
    "never": ("krn", {"remap": "never"}),
    "guess": ("krn", {"tune": "0"}),
    "tuned": ("krn", {"tune": "now"}),
    "other": ("other", {}),
    "other-never": ("other", {"remap": "never"}),
}

Figures = dict[str, Any]


@dataclass(frozen=True)
class Plan:
    ways: list[str]
    other: Path | None  # the folder that holds the other build's package
    checks_candidates: bool
    silence_seconds: float
