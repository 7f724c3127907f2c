"""Seeded kernels in which lanes part, return and meet again, and always name the right masks."""

import random

BLOCKS = [32, 64, 96, 45, 7, (8, 5, 2), (32, 2), (3, 11)]
HEAD = """
FULL = 0xFFFFFFFF

@cuda.jit
def k(out, x):
    t = (cuda.threadIdx.z * cuda.blockDim.y + cuda.threadIdx.y) * cuda.blockDim.x + cuda.threadIdx.x
    i = cuda.blockIdx.x * cuda.blockDim.x * cuda.blockDim.y * cuda.blockDim.z + t
    lane, v = t % 32, x[i]
    tile = cuda.shared.array(128, np.int64)
"""


class WarpProgram:
    """`v` takes in every result, so that one wrong value shows at the end."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.block = self.random.choice(BLOCKS)
        self.parting = self.random.choice(["lane", "lane", "warp", "block", "block"])  # the least that a branch parts
        self.thins = self.parting == "block" and self.random.random() < 0.6  # but lanes may return
        self.lines, self.names = [], 0

    def source(self):
        self.body(1, "FULL", "block", False, self.random.randint(4, 7))
        if self.thins:
            self.add(1, f"if {self.random.choice(['t < 32', 'v % 3', 't < 20'])}:")
            self.body(2, "FULL", None, False)
        return HEAD + "\n".join([*self.lines, "    out[i, 0] = v\n"])

    def add(self, depth, *lines):
        self.lines += ["    " * depth + line for line in lines]

    def name(self, letter):
        self.names += 1
        return f"{letter}{self.names}"

    def take(self, depth, value):
        self.add(depth, f"v = (v * 31 + {value}) % 1000003")

    def number(self):
        """A small number, and the widest set of threads that agree on it."""
        levels = ["block", "warp", "lane", "lane"][: {"block": 1, "warp": 2, "lane": 4}[self.parting]]
        level, shift = self.random.choice(levels), self.random.randrange(5)
        basis = {"block": "cuda.blockIdx.x", "warp": "t // 32", "lane": self.random.choice(["v", "lane // 5"])}[level]
        return f"({basis} + {shift}) % {self.random.randint(2, 4)}", level

    def operation(self, depth, mask):
        pick = self.random.choice
        kind = pick(["shuffle", "shuffle", "shuffle", "vote", "match", "memory"])
        if kind == "vote":
            vote = pick(["ballot", "any", "all", "eq"])
            return self.take(depth, f"cuda.{vote}_sync({mask}, v % {pick([2, 11, 40])} {pick(['==', '!='])} 0)")
        if kind == "match":
            return self.take(depth, f"cuda.match_any_sync({mask}, {pick(['v % 3', 'v % 2 << 40', 'v % 4 / 2'])})")
        here, got, n = self.name("h"), self.name("g"), self.random.randrange(1, 20)
        self.add(depth, f"{here} = cuda.ballot_sync({mask}, True)")
        if kind == "memory":
            self.add(depth, "tile[t] = v", f"cuda.syncwarp({mask})")
            self.add(depth, f"{got} = tile[t - lane + cuda.ffs({here}) - 1]", f"cuda.syncwarp({mask})")
            return self.take(depth, got)
        way, source = pick([("_up", f"lane - {n}"), ("_down", f"lane + {n}"), ("_xor", f"lane ^ {n}"), ("", "v % 32")])
        reach = f"{n if way else source} if {here} >> ({source}) % 32 & 1 else {0 if way else 'lane'}"
        value = pick(["v", "np.int32(v)", "np.float32(v)", "v / 1", "v << 30"])
        return self.take(depth, f"int(cuda.shfl{way}_sync({mask}, {value}, {reach}))")

    def narrow(self, depth, mask, condition, level):
        """The mask of the lanes for which the condition holds."""
        if level != "lane":
            return mask
        name = self.name("m")
        self.add(depth, f"{name} = cuda.ballot_sync({mask}, {condition})")
        return name

    def branch(self, depth, mask, together, in_loop):
        number, level = self.number()
        masks = [self.narrow(depth, mask, f"{number} {test} 0", level) for test in ("==", "!=")]
        for head, own in list(zip([f"if {number} == 0:", "else:"], masks))[: self.random.randint(1, 2)]:
            self.add(depth, head)
            self.body(depth + 1, own, together if level == "block" else None, in_loop)

    def loop(self, depth, mask, together):
        (number, level), trips, trip = self.number(), self.name("n"), self.name("j")
        self.add(depth, f"{trips} = {number}")
        if level != "lane":
            self.add(depth, f"for {trip} in range({2 if self.thins else trips + ' + 1'}):")
            self.body(depth + 1, mask, together if level == "block" else None, level != "block" or not together)
            return
        self.add(depth, f"while cuda.any_sync({mask}, {trips} > 0):", f"    {trips} -= 1")
        own = self.narrow(depth + 1, mask, f"{trips} >= 0", level)
        self.add(depth + 1, f"if {trips} >= 0:")
        self.body(depth + 2, own, None, True)

    def body(self, depth, mask, together, in_loop, count=None):
        """`together` is true where the whole block comes, and `in_loop` where a `continue` skips no barrier."""
        for _ in range(count or self.random.randint(1, 2)):
            kinds = ["operation"] * 3 + ["branch", "loop"] * 2 * (depth < 4) + ["barrier"] * bool(together)
            kind = self.random.choice(
                kinds + ["return"] * (self.parting != "block" or self.thins) + ["continue"] * in_loop
            )
            if kind == "operation":
                self.operation(depth, mask)
            elif kind == "branch":
                self.branch(depth, mask, together, False)
            elif kind == "loop":
                self.loop(depth, mask, together)
            elif kind == "barrier":
                self.take(depth, "cuda.syncthreads_count(v % 3)")
            elif kind == "return":
                leaves = "v % 9 == 0" if self.parting != "warp" else f"t >= {self.random.choice([32, 64])}"
                self.add(depth, f"if {leaves}:", "    out[i, 0] = -v", "    return")
            else:
                number, level = self.number()
                mask = self.narrow(depth, mask, f"{number} != 1", level)
                self.add(depth, f"if {number} == 1:", "    continue")
                self.take(depth, 1)
