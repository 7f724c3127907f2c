"""Writes random kernels with grid barriers, which have no races and which CUDA runs."""

import random

GRID, BLOCK, THREAD = range(3)  # those that are sure to go through some code together
OPENING = """
@cuda.jit(device=True)
def passed_on(group, board, i, value, distance):
    board[i] = value
    group.sync()
    value = board[(i + distance) % board.size]
    if value % 2:
        value += 3
    group.sync()
    return value

@cuda.jit
def k(out, board, total, n):
    group = cuda.cg.this_grid()
    threads = cuda.blockDim.x * cuda.blockDim.y * cuda.blockDim.z
    t = cuda.threadIdx.x + cuda.blockDim.x * (cuda.threadIdx.y + cuda.blockDim.y * cuda.threadIdx.z)
    b = cuda.blockIdx.x + cuda.gridDim.x * (cuda.blockIdx.y + cuda.gridDim.y * cuda.blockIdx.z)
    i = b * threads + t
    own = cuda.local.array(3, numba.int16)
    tile = cuda.shared.array(64, numba.int64)
    dynamic = cuda.shared.array(0, numba.int32)
    u, v, w, real, flag = i, n, b << 33, 0.5 * i, t % 2 == 0
    own[0] = own[1] = own[2] = t
    tile[t] = dynamic[t] = i
    cuda.syncthreads()
"""


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.names, self.room = [], 0, 30
        # Without these a CPU runs the kernel in another way, and without returns a GPU does.
        self.has_barriers, self.has_returns = seed % 3 != 0, seed % 2 == 0

    def pick(self, *choices):
        return self.random.choice(choices)

    def value(self, level, counters):
        terms = ["n", "3", *(name for name, own in counters if own <= level)]
        terms += ["b"] * 2 * (level >= BLOCK)
        if level == THREAD:
            terms += ["u", "v", "w", "i", "t", "int(flag)", "int(real)", "int(own[u % 3])"]
            terms += ["tile[v % threads]", "int(dynamic[w % threads])"]
        return f"({self.pick(*terms)} {self.pick('+', '-', '^')} {self.pick(*terms)} * {self.random.randrange(1, 9)})"

    def add(self, depth, *lines):
        self.lines += ["    " * depth + line for line in lines]

    def plain(self, depth, level, counters):
        value, name = self.value(THREAD, counters), self.pick("u", "v", "w")
        choices = [
            [f"{name} = ({name} + {value}) % {self.pick(1009, 2**40)}"],
            [f"real = real * 0.5 + {value} % 64", f"flag = {value} % 3 == 0"],
            [f"own[{name} % 3] = {value} % 999"],
            [f"out[i, 0] = (out[i, 0] * 3 + {value}) % 10007", f"cuda.atomic.add(total, 0, {name} % 100)"],
        ]
        if level <= BLOCK and self.has_barriers:
            barrier = "cuda.syncthreads()"
            choices += [[barrier, f"{self.pick('tile', 'dynamic')}[t] = {name} % 9973", barrier]]
            choices += [[f"{name} += int(cuda.syncthreads_count({value} % 3 == 0))"]] * (not self.has_returns)
        if level == GRID:
            choices += [[f"{name} = passed_on(group, board, i, {value} % 9973, {self.random.randrange(1, 99)})"]] * 2
            choices += [["group.sync()"]]
        if self.has_returns:
            choices += [[f"if t > 0 and {value} % 23 == 0:", "    return"]]
        self.add(depth, *self.pick(*choices))

    def loop(self, depth, level, counters):
        self.names += 1
        name, count = f"c{self.names}", f"{self.value(level, counters)} % 4"
        if self.random.random() < 0.3:
            self.add(depth, f"{name} = {count}", f"while {name} > 0:", f"    {name} -= 1")
        else:
            bounds = self.pick(count, "2", f"{count}, -1, -1", f"1, {count} * 2, 2", f"0, n, 1 + {count}")
            self.add(depth, f"for {name} in range({bounds}):")
        counters = [*counters, (name, level)]
        self.block(depth + 1, level, counters)
        if self.random.random() < 0.5:
            self.add(depth + 1, f"if {self.value(level, counters)} % 3 == 0:", "    " + self.pick("break", "continue"))
            self.block(depth + 1, level, counters)

    def branch(self, depth, level, counters):
        self.add(depth, f"if {self.value(level, counters)} % 3:")
        self.block(depth + 1, level, counters)
        if self.random.random() < 0.5:
            self.add(depth, "else:")
            self.block(depth + 1, level, counters)

    def meeting_from_two_sides(self, depth, _level, counters):
        for head in (f"if {self.value(BLOCK, counters)} % 2:", "else:"):
            self.add(depth, head, f"    u = passed_on(group, board, i, {self.value(THREAD, counters)} % 99, 41)")
            self.block(depth + 1, BLOCK, counters)

    def block(self, depth, level, counters):
        for _ in range(self.random.randrange(1, 4)):
            self.room -= 1
            kinds = [self.loop, self.branch] * 2 + [self.meeting_from_two_sides] * (level == GRID)
            if depth > 3 or self.room < 0 or self.random.random() < 0.5:
                self.plain(depth, level, counters)
            else:
                self.pick(*kinds)(depth, max(level, self.pick(GRID, GRID, GRID, BLOCK, THREAD)), counters)


def program(seed):
    """Its blocks may have up to 64 threads, and need 4 bytes of dynamic shared memory for each."""
    writer = Writer(seed)
    writer.add(1, "group.sync()")
    while writer.room > 0:
        writer.block(1, GRID, [])
    writer.add(1, "out[i, 1] = u + v + w + int(real * 4) + int(flag)", "out[i, 2] = own[0] + own[2] + tile[0]")
    opening = OPENING if writer.has_barriers else OPENING.replace("    cuda.syncthreads()\n", "")
    return opening + "\n".join(writer.lines) + "\n"
