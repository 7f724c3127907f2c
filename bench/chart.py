#!/usr/bin/env python3
"""Draws the JSON that run.py writes: each way's speed, in multiples of Numba's."""

import argparse
import json
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from report import Results, figure

# The label and the colour of each way. Numba is the line at 1.
STYLES = {
    "krn": ("krn", "#0b62c4"),
    "krn-opencl": ("krn, OpenCL", "#7db8f0"),
    "krn-never": ("krn, --remap=never", "#e0a030"),
    "plain": ("plain CUDA", "#8a8f98"),
    "numba-mlir": ("numba-cuda-mlir", "#59a14f"),
}


def speedups(results: Results) -> dict[str, dict[str, float]]:
    table = {}
    for name, kernel in results["kernels"].items():
        if numba := figure(kernel, "numba"):
            table[name] = {way: numba / time for way in STYLES if (time := figure(kernel, way))}
    return table


def draw(results: Results, path: Path) -> None:
    table = speedups(results)
    ways = [way for way in STYLES if any(way in row for row in table.values())]
    if not ways:
        raise SystemExit("error: a chart needs times for Numba and for another way")

    page = Figure(figsize=(8, 1.6 + len(table) * (0.1 + 0.09 * len(ways))), layout="constrained")
    axes = page.subplots()
    height = 0.8 / len(ways)
    for place, way in enumerate(ways):
        rows = {index: row[way] for index, row in enumerate(table.values()) if way in row}
        positions = [index - 0.4 + (place + 0.5) * height for index in rows]
        label, colour = STYLES[way]
        bars = axes.barh(positions, [speed - 1 for speed in rows.values()], height, left=1, color=colour, label=label)
        if way == "krn":
            axes.bar_label(bars, [f"{speed:.2f}×" for speed in rows.values()], padding=3, fontsize=8)

    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.use_sticky_edges = False
    axes.margins(x=0.1)
    axes.set_yticks(range(len(table)), list(table))
    axes.set_ylim(len(table) - 0.5, -0.5)
    axes.set_xlabel("speed, in multiples of Numba's")
    axes.set_title(results["machine"])
    axes.grid(axis="x", color="#e3e3e3")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    page.legend(loc="outside lower center", ncols=len(ways), frameon=False)

    # The same figures then make the same file, with text that stays text.
    with matplotlib.rc_context({"svg.hashsalt": "krn", "svg.fonttype": "none"}):
        page.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("chart", type=Path, help="a path that ends in .svg or .png")
    options = parser.parse_args()
    try:
        draw(json.loads(options.json.read_text()), options.chart)
    except (OSError, ValueError) as error:
        raise SystemExit(f"error: cannot draw {options.json}: {error}") from error


if __name__ == "__main__":
    main()
