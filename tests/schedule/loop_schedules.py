"""Draws schedules for a kernel that loops, mostly around the step of its theme, and mostly legal.

The kernel's comments say which loops and arrays are worth a try.
"""

import math
import re

from schedules import Drawer
from trial import step_name

# The steps of which a schedule has at most one, and the steps that each does not go with.
LEADING = {
    "axis": ["vectors"],
    "team": ["split", "lanes", "spread", "vectors", "resident"],
    "tile": ["split", "vectors", "resident"],
    "share": ["split", "vectors", "resident"],
    "stage": ["lanes", "spread", "vectors", "resident"],
    "tickets": ["split", "vectors", "resident"],
}
REWRITES = ["promote", "registers", "divide", "preload", "unwrap", "recompute", "rounds", "breaks"]
MEMBERS = [1, 2, 3, 4, 4, 5, 8, 8, 16, 32, 32, 33, 64, 128, 256]
TEAM_THREADS = 512


class LoopDrawer(Drawer):
    def __init__(self, seed, case, is_cpu):
        super().__init__(seed, case, is_cpu)
        self.members = self.pick(MEMBERS)

    def lines(self, step):
        """Some of the loops that suit the step, or now and then any."""
        numbered = enumerate(self.case.source.splitlines(), 1)
        loops = {at: line.partition("#")[2] for at, line in numbered if re.match(" *(for|while) ", line)}
        suited = [at for at, comment in loops.items() if step in comment]
        lines = suited if suited and self.chance(0.9) else list(loops)
        return self.some(lines, 0.7) or self.random.sample(lines, min(len(lines), 1))

    def arrays(self, step):
        names = re.findall(rf"# {step} (\w+)$", self.case.source, re.M) if step == self.case.theme else []
        names = names or [name for name in self.case.arguments if name.startswith(("out", "bins"))]
        return self.some(names, 0.7) or names[:1]

    def leading_steps(self, step):
        if step in ("stage", "tickets"):
            return [f"{step}({name})" for name in self.arrays(step)]
        if step == "axis":
            return [f"axis(line {line},{self.members})" for line in self.lines(step)]
        if step == "team":
            trips = [1, 1, 2, 2, 3, 4, 4, 4, 8, 16]
            return [f"team(line {line},{self.members},{self.pick(trips)})" for line in self.lines(step)]
        trips = [1, 2, 3, 4, 7, 8, 8, 16, 16, 32] + [33, 64, 256] * (1 if step == "tile" else 2)
        return [f"{step}(line {line},{self.pick(trips)})" for line in self.lines(step)]

    def team_block(self):
        """Small enough for its members, and mostly for their shared memory."""
        room = self.pick([128, 256, TEAM_THREADS]) // self.members
        return f"block({self.pick([side for side in (1, 2, 3, 4, 5, 8, 16, 32, 33, 64) if side <= max(room, 1)][-5:])})"

    def axis_block(self, swaps):
        blocks = (self.block(swaps) for _ in range(20))
        room = TEAM_THREADS // self.members
        return next((each for each in blocks if math.prod(map(int, re.findall(r"\d+", each))) <= room), "block(1)")

    def unflattening(self):
        """Later steps may then name the new axes."""
        is_flat = len(self.axes) == 1 and re.search("flat //|divmod|high", self.case.source)
        if not is_flat or self.chance(0.5):
            return []
        self.axes = self.pick(["xy", "xy", "xyz"])
        return ["unflatten"]

    def companions(self, leader):
        unflattening = self.unflattening()
        swaps = self.swaps()
        block = self.team_block() if leader == "team" else (self.axis_block if leader == "axis" else self.block)(swaps)
        gathers = [f"gather({name})" for name in self.case.arguments if name.startswith("bins")]
        steps = self.some(["split", f"resident({self.pick([1, 2, 3])})", f"occupy({self.pick([1, 2, 4])})"], 0.25)
        steps += self.some(gathers, 0.4)
        steps += [f"swap({one},{other})" for one, other in swaps] + self.some([block], 0.9)
        if self.case.theme == "divide":
            steps.append(f"lanes({self.pick(self.axes)},{self.pick([2, 2, 4, 4, 8, 3])})")
        elif self.chance(0.6):
            steps += self.lanes()
        forbidden = LEADING[leader] if leader and self.chance(0.98) else []
        forbidden = [*forbidden, "resident"] if unflattening else forbidden
        return unflattening + [step for step in steps if step_name(step) not in forbidden]

    def steps(self):
        theme = self.case.theme
        leader = theme if theme in LEADING and self.chance(0.9) else None
        if not leader and LEADING and self.chance(0.3):
            leader = self.pick(list(LEADING))
        if not leader and self.is_cpu and self.chance(0.4):
            return self.some([*REWRITES, "trips", "split", "flatten", "sink"], 0.7) + self.vectors()
        steps = [step for step in REWRITES if self.chance(0.95 if step == theme else 0.6)]
        in_place = self.steps_in_place()
        if leader == "stage":
            steps += self.some([step for step in ("trips", "flatten") if step not in in_place], 0.95)
        elif leader:  # these would remove the leader's loops
            in_place = [step for step in in_place if step in ("sink", "combine") or self.chance(0.25)]
        if leader:
            return steps + in_place + self.leading_steps(leader) + self.companions(leader)
        return steps + in_place + (self.companions(None) if theme == "divide" or self.chance(0.7) else [])


def draw(seed, case, is_cpu):
    return LoopDrawer(seed, case, is_cpu).steps()
