"""Draws random schedules for a generated kernel. Many of their steps will be refused."""

import random
import re

from writer import AXES

COUNTS = [2, 2, 3, 4, 4, 5, 7, 8, 16]
SIDES = {1: [1, 5, 32, 33, 64, 100, 256], 2: [1, 2, 3, 4, 7, 8, 16, 32], 3: [1, 1, 2, 3, 4, 5, 8]}


class Drawer:
    def __init__(self, seed, case, is_cpu):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.case, self.is_cpu = case, is_cpu
        self.axes = AXES[: len(case.threads)]

    def chance(self, share):
        return self.random.random() < share

    def some(self, steps, share):
        return [step for step in steps if self.chance(share)]

    def steps_in_place(self):
        lines = [at for at, line in enumerate(self.case.source.splitlines(), 1) if re.match(r" *(for|while) ", line)]
        unrolls = [f"unroll(line {line},{self.pick(COUNTS[:-1])})" for line in lines]
        return self.some(["trips", "flatten", "sink", *unrolls], 0.5) + self.some(["combine"], 0.7)

    def swaps(self):
        """Now and then with an axis that the launch does not use."""
        axes = AXES if len(self.axes) == 1 or self.chance(0.15) else self.axes
        count = self.pick([0, 1, 1, 2]) if len(self.axes) > 1 else self.chance(0.1)
        return [self.random.sample(axes, 2) for _ in range(count)]

    def vectors(self):
        """Often several: side by side, or as the lanes of another axis."""
        axis, *others = self.random.sample(self.axes, len(self.axes))
        lanes = [f"{self.pick(['lanes', 'lanes', 'spread'])}({other},{self.pick([2, 3, 4])})" for other in others[:1]]
        return [f"vectors({axis},{self.pick([1, 1, 1, 2])})", *self.some(lanes, 0.4)]

    def lanes(self):
        """Vendors take long over many lanes, so most threads get few."""
        if self.is_cpu and self.chance(0.5):
            return self.vectors()
        steps, room = [], self.pick([8, 8, 16, 32])
        for axis in self.some(self.random.sample(self.axes, len(self.axes)), 0.7):
            side = (*self.case.block, 1, 1)[AXES.index(axis)]
            counts = [count for count in COUNTS if count <= room]
            if "syncthreads" in self.case.source:
                counts = [count for count in counts if side % count == 0]
            if counts:
                count = self.pick(counts)
                steps.append(f"{self.pick(['lanes', 'lanes', 'spread'])}({axis},{count})")
                room //= count
        return steps

    def block(self, swaps):
        order = list(AXES)
        for one, other in swaps:
            order = [{one: other, other: one}.get(axis, axis) for axis in order]
        sides = [self.pick(SIDES[len(self.axes)]) if axis in self.axes else 1 for axis in order]
        return f"block({','.join(map(str, sides))})"

    def steps_that_move(self):
        swaps, gathers = self.swaps(), self.some(["gather(bins)", "gather(sums)"], 0.7)
        has_atomics = "atomic" in self.case.source
        block = "block(1)" if self.is_cpu and self.chance(0.7 if has_atomics else 0.2) else self.block(swaps)
        steps = self.some(["split", block], 0.6) + self.some([f"resident({self.pick([1, 2, 3, 8, 13])})"], 0.3)
        return steps + [f"swap({one},{other})" for one, other in swaps] + self.lanes() + gathers * has_atomics

    def steps(self):
        may_be_contiguous = len(self.axes) == 1 and "start_x" in self.case.source
        if self.chance(0.6 if may_be_contiguous else 0.15):
            return ["contiguous"] * may_be_contiguous + self.steps_in_place()
        return self.steps_in_place() + self.steps_that_move()


def draw(seed, case, is_cpu):
    """The steps of one schedule, as a refusal spells them."""
    return [re.sub(r"(,1)+\)", ")", step) for step in Drawer(seed, case, is_cpu).steps()]
