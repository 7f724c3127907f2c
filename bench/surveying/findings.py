"""What follows from a survey's rows: ratios, means, and the kernels that need a look."""

import statistics
from collections.abc import Iterator

from .plan import Figures

# A way, the way that it is held to, and the ratio of their times above which a kernel is listed.
BOUNDS = [("tuned", "never", 1.03), ("tuned", "numba", 1.05), ("guess", "never", 1.25)]
MAX_ERROR = 1e-3

FAILED, DISAGREE = "failed", "disagree with never"


def figure(row: Figures, way: str, name: str = "microseconds") -> float | None:
    value: float | None = row["ways"].get(way, {}).get(name)
    return value


def ratios(rows: Figures, over: str, under: str) -> dict[str, float]:
    """Of the two ways' times, for each kernel that has both."""
    times = {name: (figure(row, over), figure(row, under)) for name, row in rows.items()}
    return {name: above / below for name, (above, below) in times.items() if above and below}


def averages(values: list[float]) -> tuple[float, float]:
    return statistics.geometric_mean(values), statistics.median(values)


def by_set(rows: Figures) -> dict[str, Figures]:
    sets: dict[str, Figures] = {}
    for name, row in rows.items():
        sets.setdefault(row["set"], {})[name] = row
    return sets | ({"all": rows} if len(sets) > 1 else {})


def candidates(row: Figures) -> list[Figures]:
    found: list[Figures] = row["ways"].get("tuned", {}).get("candidates", [])
    return found


def errors(row: Figures) -> dict[str, float]:
    """Each way's error against Numba."""
    return {way: each["against_numba"]["error"] for way, each in row["ways"].items() if "against_numba" in each}


def failures(name: str, row: Figures) -> Iterator[str]:
    """Ways that failed for one reason share an item."""
    parts = {"inputs": row} | row["ways"]
    parts |= {f"[{each['schedule']}]": each.get("against_never", {}) for each in candidates(row)}
    reasons: dict[str, list[str]] = {}
    for label, part in parts.items():
        if "failure" in part:
            reasons.setdefault(part["failure"].partition("\n")[0][:160], []).append(label)
    for reason, labels in reasons.items():
        yield f"{name} {' '.join(labels)}: {reason}"
    if row.get("lost") and not reasons:
        yield f"{name} {' '.join(row['lost'])}: ended a process, and passed in the next"


def disagreements(row: Figures) -> dict[str, Figures]:
    """This build's ways and candidates that differ from `never` in any bit."""
    parts = {way: row["ways"].get(way, {}) for way in ("guess", "tuned")}
    parts |= {f"[{each['schedule']}]": each for each in candidates(row)}
    found = {label: part.get("against_never", {}) for label, part in parts.items()}
    return {label: difference for label, difference in found.items() if difference.get("elements")}


def findings(results: Figures) -> dict[str, list[str]]:
    """Lists under their titles, the gravest first."""
    rows = results["kernels"]
    failed, disagree, excused, wrong, unbuilt, late = list(results["failures"]), [], [], [], [], []
    for name, row in rows.items():
        failed += failures(name, row)
        if differing := disagreements(row):
            error = max(each["error"] for each in differing.values())
            if row["atomics"] or row["fastmath"]:
                excused.append(f"{name} {error:.0e}")
            else:
                disagree.append(f"{name} {' '.join(differing)} {error:.0e}")
        if (far := {way: error for way, error in errors(row).items() if error > MAX_ERROR}) and not row["atomics"]:
            ways = "" if len(far) == len(errors(row)) else f" ({' '.join(far)})"
            wrong.append(f"{name}{ways} {max(far.values()):.0e}")
        if count := sum(bool(each["failure"]) for each in candidates(row)):
            unbuilt.append(f"{name} {count}")
        late += [f"{name} {way}" for way in row["ways"] if figure(row, way, "late_batches")]
    found = {FAILED: failed, DISAGREE: disagree, f"over {MAX_ERROR:g} from Numba": wrong}
    for way, reference, bound in BOUNDS:
        worst_first = sorted(ratios(rows, way, reference).items(), key=lambda item: -item[1])
        found[f"{way} > {bound}x {reference}"] = [f"{name} {ratio:.2f}" for name, ratio in worst_first if ratio > bound]
    return found | {
        "differ from never, with atomics or fastmath": excused,
        "candidates that the tuner could not run": unbuilt,
        "host's time may count": late,
    }
