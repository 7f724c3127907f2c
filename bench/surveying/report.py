"""Prints a survey's results, for a terminal or for the docs."""

import statistics

from .findings import averages, by_set, candidates, errors, figure, findings, ratios
from .plan import WAYS, Figures

# The lists at the end are cut to fit. The JSON has everything.
MAX_CHARACTERS, MIN_LIST_CHARACTERS = 9900, 120
NAME_WIDTH = 26


def ways_of(rows: Figures) -> list[str]:
    return [way for way in WAYS if any(way in row["ways"] for row in rows.values())]


def baseline_of(rows: Figures) -> str:
    """Numba, or where it did not run the first way that did."""
    return next((way for way in WAYS if any(figure(row, way) for row in rows.values())), "numba")


def time_cell(row: Figures, way: str, grouping: str = "") -> str:
    time = figure(row, way)
    if time is None:
        return "failed" if "failure" in row or way in row["ways"] else ""
    return format(time, grouping + (".1f" if time < 100 else ".0f"))


def error_cell(row: Figures) -> str:
    worst = max(errors(row).values(), default=None)
    return "" if worst is None else f"{worst:.0e}" if worst else "0"


def speed_cells(rows: Figures, baseline: str, ways: list[str]) -> dict[str, str]:
    cells = {}
    for way in ways:
        values = list(ratios(rows, baseline, way).values())
        count = f" of {len(values)}" if len(values) < len(rows) else ""
        cells[way] = "{:.2f} ({:.2f})".format(*averages(values)) + count if values else "none"
    return cells


def first_launch_cells(rows: Figures, ways: list[str]) -> dict[str, str]:
    times = {way: [t for row in rows.values() if (t := figure(row, way, "first_launch_milliseconds"))] for way in ways}
    return {way: f"{statistics.median(each):.0f}" if each else "none" for way, each in times.items()}


def listed(cells: dict[str, str]) -> str:
    return ", ".join(f"{name} {cell}" for name, cell in cells.items())


def fit_lists(lists: dict[str, list[str]], room: int) -> list[str]:
    """The short lists leave what they do not need to the long ones."""
    lines = {title: f"{title} ({len(items)}): {'; '.join(items)}".removesuffix(": ") for title, items in lists.items()}
    for done, title in enumerate(sorted(lines, key=lambda title: len(lines[title]))):
        allowed = max(MIN_LIST_CHARACTERS, room // (len(lines) - done) - 1)
        if len(lines[title]) > allowed:
            lines[title] = lines[title][: allowed - 3] + "..."
        room -= len(lines[title]) + 1
    return list(lines.values())


def as_text(results: Figures) -> str:
    rows = results["kernels"]
    ways, baseline = ways_of(rows), baseline_of(rows)

    def line(name: str, cells: list[str], error: str) -> str:
        short = name if len(name) <= NAME_WIDTH else f"{name[: NAME_WIDTH - 9]}~{name[-8:]}"
        return f"{short:{NAME_WIDTH}}{''.join(f' {cell:>6}' for cell in cells)} {error}".rstrip()

    lines = [f"{results['device']}; {results['seconds']:.0f} s; processes: {results['processes']}"]
    lines.append(line("microseconds", [way.replace("other-", "o-") for way in ways], "error"))
    lines += [line(name, [time_cell(row, way) for way in ways], error_cell(row)) for name, row in rows.items()]
    if others := [way for way in ways if way != baseline]:
        lines.append(f"{baseline} / way, as geometric mean (median):")
        for name, part in by_set(rows).items():
            lines.append(f"  {name} ({len(part)}): {listed(speed_cells(part, baseline, others))}")
    lines.append(f"median first launch, ms: {listed(first_launch_cells(rows, ways))}")
    tried = [each for row in rows.values() for each in candidates(row)]
    lines.append(f"candidates: {len(tried)}, of which {sum('against_never' in each for each in tried)} were checked")
    lines += fit_lists(findings(results), MAX_CHARACTERS - sum(len(each) + 1 for each in lines))
    return "\n".join(lines)


def table(heads: list[str], rows: list[list[str]]) -> str:
    rule = "|".join("---" if head in ("kernel", "set", "schedule") else "--:" for head in heads)
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (heads, *rows)]
    return "\n".join([lines[0], f"|{rule}|", *lines[1:]])


def as_markdown(results: Figures) -> str:
    rows = results["kernels"]
    ways, baseline, sets = ways_of(rows), baseline_of(rows), by_set(rows)
    others = [way for way in ways if way != baseline]
    parts = [f"On {results['device']}. The time of `{baseline}` over each way's, as geometric mean (median):"]
    speeds = [[name, str(len(part)), *speed_cells(part, baseline, others).values()] for name, part in sets.items()]
    parts += [table(["set", "kernels", *others], speeds), "The median first launch, in milliseconds:"]
    parts.append(
        table(["set", *ways], [[name, *first_launch_cells(each, ways).values()] for name, each in sets.items()])
    )
    for set_name in dict.fromkeys(row["set"] for row in rows.values()):
        lines = []
        for name, row in sets[set_name].items():
            chosen = "".join(f"`{c['schedule']}`" for c in candidates(row) if c["is_chosen"] and c["schedule"])
            lines.append([name, *(time_cell(row, way, ",") for way in ways), error_cell(row), chosen])
        parts += [f"`{set_name}`, in microseconds:", table(["kernel", *ways, "error", "schedule"], lines)]
    return "\n\n".join(parts)
