"""Compares one launch of a kernel that loops with its model, and cuts a kernel that differs down."""

import ast
import dataclasses
import os
import re
from pathlib import Path

import numpy as np

from loop_generator import BLANK
from loop_model import Model
from trial import KrnError, Trial, steps_of
from writer import View

# Where a guard keeps a thread from an element, `promote` may load another thread's in its place, and never uses it.
UNUSED_LOAD = re.compile(r"Read-write data race at global .* guarded\d+_held\w* = guarded")


def bits(array, ignores_zero_signs):
    """Each element as an integer, with one NaN for all."""
    if array.dtype.kind != "f":
        return array.astype(np.int64)
    with np.errstate(all="ignore"):
        wide = array.astype(np.float64) + (0.0 if ignores_zero_signs else -0.0)
    return np.where(np.isnan(wide), np.nan, wide).view(np.int64)


def with_slots_sorted(case, buffers):
    """Sorts the slots that were taken by their takers, which leaves the others where they are."""
    buffers = {name: buffer.copy() for name, buffer in buffers.items()}
    for group in case.unordered:
        for rows in zip(*(np.atleast_2d(case.arguments[name].over(buffers[name])) for name in group)):
            taken = np.flatnonzero(rows[0] != BLANK)
            order = taken[np.argsort(rows[0][taken], kind="stable")]
            for row in rows:
                row[taken] = row[order]
    return buffers


def differences(case, got, wanted, ignores_zero_signs=False):
    got, wanted = with_slots_sorted(case, got), with_slots_sorted(case, wanted)
    for name, buffer in wanted.items():
        places = case.arguments[name].over(np.arange(buffer.size))
        for field in buffer.dtype.names or [None]:
            one, other = (each[field] if field else each for each in (got[name], buffer))
            wrong = np.flatnonzero(bits(one, ignores_zero_signs) != bits(other, ignores_zero_signs))
            if wrong.size:
                at = np.argwhere(places == wrong[0]).tolist()
                element = f"{name}{at[0]}{f'.{field}' * bool(field)}" if at else f"an element beside {name}"
                yield f"{element} is {one[wrong[0]]!s}, not {other[wrong[0]]!s} ({wrong.size} of {places.size} differ)"


def simulator_report():
    """What Oclgrind has logged since the last call."""
    log = Path(os.environ.get("OCLGRIND_LOG", ""))
    text = log.read_text().strip("\0") if log.is_file() else ""
    if text:
        log.write_text("")
    reports = [" ".join(report.split()) for report in re.split(r"\n(?=\S)", text) if report.strip()]
    return [f"Oclgrind reports: {report[:800]}" for report in reports if not UNUSED_LOAD.match(report)][:1]


class Check(Trial):
    def __init__(self, build, device, case):
        super().__init__(build, device, case)
        self.place, self.model, self.unscheduled = (build, device), Model(case), None

    def faults(self, settings):
        """Where the language leaves the sign of a zero open, it must still be that of the user's own mapping."""
        try:
            if not self.device:
                return [] if self.emit(b"ptx", **settings) else ["there is no PTX"]
            got = self.run(self.load(**settings), {})
            faults = [*differences(self.case, got, self.model.buffers, self.model.has_open_zeros), *simulator_report()]
            # Oclgrind calls itself a GPU, but its min and max choose between zeros as a CPU's do.
            if self.model.has_open_zeros and not faults and "OCLGRIND_LOG" not in os.environ:
                self.unscheduled = self.unscheduled or self.run(self.load(schedule="none"), {})
                faults = [f"against none, {each}" for each in differences(self.case, got, self.unscheduled)]
        except KrnError as error:
            return [str(error)]
        return faults

    def still_fails(self, source, settings):
        try:
            smaller = Check(*self.place, dataclasses.replace(self.case, source=source))
            smaller.emit(schedule="none")
        except Exception:  # the model can fail in any way without a statement
            return False
        faults = smaller.faults(settings)
        return bool(faults) and " is illegal for " not in faults[0] and not smaller.faults({"schedule": "none"})

    def shrunk(self, settings):
        """Drops steps, and blanks statements, so that lines keep their numbers. Returns the source and the settings."""
        source = self.case.source
        for step in steps_of(settings.get("schedule", "")):
            fewer = {"schedule": " ".join(settings["schedule"].replace(step, "", 1).split()) or "none"}
            settings = fewer if self.still_fails(source, fewer) else settings
        statements = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt) and node.col_offset]
        for node in sorted(statements, key=lambda node: (-node.end_lineno, node.lineno)):
            lines = source.split("\n")
            if not lines[node.lineno - 1] or is_needed_to_end(node, statements):
                continue
            for filler in ("", " " * node.col_offset + "pass"):
                lines[node.lineno - 1 : node.end_lineno] = [filler] + [""] * (node.end_lineno - node.lineno)
                if self.still_fails("\n".join(lines), settings):
                    source = "\n".join(lines)
                    break
        return source, settings


def is_needed_to_end(node, statements):
    """Whether it moves a `while` loop on."""
    return any(isinstance(loop, ast.While) and node is loop.body[-1] for loop in statements)


def describe(case, source):
    """The numbered lines, the launch, and the arguments that the lines use."""
    numbered = [f"{at:4} {line}" for at, line in enumerate(source.splitlines(), 1) if line and at > 4]
    yield from numbered
    yield f"threads {case.threads} in blocks of {case.block}"
    for name, value in case.arguments.items():
        if len(re.findall(rf"\b{name}\b", source)) < 2:
            continue
        if not isinstance(value, View):
            yield f"{name}: {value.dtype} {value}"
            continue
        owner = next(first for first, buffer in case.buffers().items() if buffer is value.buffer)
        layout = f"shape {value.shape}, strides {value.strides}, offset {value.offset}"
        yield f"{name}: {value.buffer.dtype}, {layout}{f', in the memory of {owner}' * (owner != name)}"
