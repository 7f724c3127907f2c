"""Ratios, means and tables, from the results that run.py gathers."""

import statistics
from collections.abc import Iterator
from typing import Any

Results = dict[str, Any]

NAME_WIDTH = 16
CELL_WIDTH = 11
GROUPS = ("suite", "more")


def figure(kernel: Results, way: str, key: str = "microseconds") -> float | None:
    """None where the way was not run, or failed, or gave a wrong result."""
    figures = kernel["ways"].get(way, {})
    return None if "failure" in figures else figures.get(key)


def ratio(kernel: Results, way: str, key: str = "microseconds") -> float | None:
    """The way's time over krn's, so above 1 where krn is faster."""
    theirs, ours = figure(kernel, way, key), figure(kernel, "krn", key)
    return theirs / ours if theirs and ours else None


def bandwidth_share(results: Results, kernel: Results, way: str = "krn") -> float | None:
    microseconds = figure(kernel, way)
    if not microseconds or not kernel["memory_bound"]:
        return None
    return float(kernel["traffic_bytes"] / microseconds * 1e6 / results["copy_bytes_per_second"])


def rivals(results: Results) -> list[str]:
    return [way for way in timed_ways(results) if way != "krn"]


def timed_ways(results: Results) -> list[str]:
    return [way for way in results["ways"] if way not in results["absent"]]


def mean_ratio(results: Results, group: str, way: str, key: str) -> Results | None:
    ratios = {name: ratio(kernel, way, key) for name, kernel in results["kernels"].items() if kernel["group"] == group}
    known = {name: value for name, value in ratios.items() if value}
    if not known:
        return None
    worst = min(known, key=known.__getitem__)
    mean = statistics.geometric_mean(known.values())
    return {"geometric_mean": mean, "kernels": len(known), "of": len(ratios), "least": known[worst], "least_in": worst}


def summarize(results: Results) -> None:
    """Adds the figures that follow from the measured ones."""
    for kernel in results["kernels"].values():
        for way, figures in kernel["ways"].items():
            figures["over_krn"] = ratio(kernel, way)
            figures["share_of_copy"] = bandwidth_share(results, kernel, way)
    results["over_krn"] = {
        group: {way: mean for way in rivals(results) if (mean := mean_ratio(results, group, way, "microseconds"))}
        for group in GROUPS
    }
    results["numba_first_launch_over_krn"] = {
        group: mean for group in GROUPS if (mean := mean_ratio(results, group, "numba", "first_launch_milliseconds"))
    }


def failures(results: Results) -> Iterator[str]:
    yield from results["failures"]
    for name, kernel in results["kernels"].items():
        for way, figures in kernel["ways"].items():
            if "failure" in figures:
                yield f"{name} under {way}: {figures['failure']}"


def row(name: str, *cells: str) -> str:
    return (f"{name:{NAME_WIDTH}}" + "".join(f"{cell:>{CELL_WIDTH}}" for cell in cells)).rstrip()


def cell(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def time_heading(results: Results) -> str:
    lines = [f"{results['machine']} copies {results['copy_bytes_per_second'] / 1e9:.0f} GB/s"]
    lines += [f"{way} is left out: {reason}" for way, reason in results["absent"].items()]
    lines += ["Times are in microseconds; 'of copy' is krn's share of the copy's bandwidth."]
    return "\n".join([*lines, row("kernel", *timed_ways(results), "numba/krn", "of copy", "difference")])


def time_cell(figures: Results) -> str:
    if "microseconds" not in figures:
        return "FAILED" if figures else ""
    return f"BAD {figures['microseconds']:.0f}" if "failure" in figures else f"{figures['microseconds']:.1f}"


def time_row(results: Results, name: str) -> str:
    kernel = results["kernels"][name]
    ways = [kernel["ways"].get(way, {}) for way in timed_ways(results)]
    times = [time_cell(figures) for figures in ways]
    differences = [figures["difference"] for figures in ways if "difference" in figures]
    difference = format(max(differences), ".1g") if differences else "unchecked"
    share = cell(bandwidth_share(results, kernel), ".0%")
    return row(name, *times, cell(ratio(kernel, "numba"), ".2f"), share, difference)


def compile_rows(results: Results) -> Iterator[str]:
    yield "First launch, and source to CUDA C without and with a launch, in milliseconds; peak memory of `krn emit`."
    yield row("kernel", "numba 1st", "krn 1st", "emit", "+launch", "MB")
    for name, kernel in results["kernels"].items():
        first = [cell(figure(kernel, way, "first_launch_milliseconds"), ".0f") for way in ("numba", "krn")]
        emit = kernel.get("translation", {})
        costs = [cell(emit.get(key), ".2f") for key in ("milliseconds", "milliseconds_with_launch", "peak_megabytes")]
        yield row(name, *first, *costs)


def mean_row(title: str, mean: Results) -> str:
    count = f"{mean['kernels']} of {mean['of']} kernels"
    return f"{title:34}{mean['geometric_mean']:6.2f}  ({count}; least is {mean['least']:.2f}, in {mean['least_in']})"


def closing_rows(results: Results) -> Iterator[str]:
    yield ""
    yield from compile_rows(results)
    if any(results["over_krn"].values()):
        yield "\nTime over krn's, by geometric mean:"
    for group, means in results["over_krn"].items():
        yield from (mean_row(f"{group}: {way}", mean) for way, mean in means.items())
    for group, mean in results["numba_first_launch_over_krn"].items():
        yield mean_row(f"{group}: numba's first launch", mean)
    yield from ("\n" + text for text in results["programs"].values())
    yield from (f"FAILED: {failure}" for failure in failures(results))
    yield f"\nTook {results['seconds']:.0f} s."
