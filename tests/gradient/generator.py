"""Makes a case from a seed: kernels in Numba's dialect, their data, their launches, and what to differentiate."""

import functools
from collections import defaultdict
from dataclasses import dataclass, field
from random import Random

import numpy as np
from duals import Unsuitable
from free_form import FreeForm, Sharing
from model import Model, float_fields
from regular import Follower, Regular

HEADER = "import cmath\nimport math\n\nimport numpy as np\nfrom krn import cuda, float64"
RECORD = np.dtype([("mass", "f8"), ("kind", "i8"), ("place", "f8", (3,))])
DTYPES = {"real": np.float64, "holes": np.float64, "complex": np.complex128, "record": RECORD}
# The share of exact zeros in each draw of a case's data. They are what most often lands on a kink.
ZEROS = [0.12, 0.0, 0.0]


@dataclass
class Launch:
    """An argument is an integer, or the name of a buffer, a view or a scalar."""

    kernel: str
    grid: tuple
    block: tuple
    shared_bytes: int
    arguments: list

    def __str__(self):
        shared = f", 0, {self.shared_bytes}" if self.shared_bytes else ""
        return f"{self.kernel}[{self.grid}, {self.block}{shared}]({', '.join(map(str, self.arguments))})"


@dataclass
class Case:
    """`views` has each view's buffer and text. `seeds` has a weight for each output's elements.

    `directions` and `second` have a direction for each source. A Hessian product is taken along `second`.
    """

    text: str = ""
    memory: int | None = None
    features: set = field(default_factory=set)
    launches: list = field(default_factory=list)
    buffers: dict = field(default_factory=dict)
    views: dict = field(default_factory=dict)
    scalars: dict = field(default_factory=dict)
    seeds: dict = field(default_factory=dict)
    directions: dict = field(default_factory=dict)
    second: dict = field(default_factory=dict)

    def with_views(self, buffers):
        names = {**buffers, "np": np}
        return buffers | {name: eval(text, names) for name, (_, text) in self.views.items()}

    @property
    def host(self):
        return self.with_views(self.buffers)

    def __str__(self):
        lines = [f"# {name}: {buffer.dtype}, of shape {buffer.shape}" for name, buffer in self.buffers.items()]
        lines += [f"{name} = {text}" for name, (_, text) in self.views.items()]
        lines += [f"{name} = {value!r}" for name, value in self.scalars.items()]
        lines += [f"with krn.Tape({'' if self.memory is None else f'memory={self.memory}'}) as tape:"]
        lines += [f"    {launch}" for launch in self.launches]
        lines += [f"# outputs: {', '.join(self.seeds)}", f"# sources: {', '.join(self.directions)}"]
        return "\n".join([self.text, "", *lines, f"# features: {', '.join(sorted(self.features))}"])


def numbers(generator, shape, dtype, zeros=0.0):
    result = np.zeros(shape, dtype)
    parts = [result[name] for name in float_fields(result.dtype)] if result.dtype.names else [result.real]
    for part in parts + ([result.imag] if result.dtype.kind == "c" else []):
        part[...] = np.where(generator.random(part.shape) < zeros, 0.0, generator.uniform(-1.3, 1.3, part.shape))
    return result


def draw_data(generator, shape, kind, zeros):
    if isinstance(kind, int):
        return generator.integers(0, kind, shape).astype(generator.choice(["i4", "i8"]))
    result = numbers(generator, shape, DTYPES[kind], zeros)
    if kind == "record":
        result["kind"] = generator.integers(0, 3, shape)
    if kind == "holes":
        holes = generator.choice([np.nan, np.inf, -np.inf], shape)
        return np.where(generator.random(shape) < 0.3, holes, result)
    return result


class Program:
    """All of a case but its data. `arrays` has the shape and the kind of each array that is an argument."""

    def __init__(self, seed):
        self.random, self.case = Random(seed), Case()
        self.arrays, self.shapes, self.written = {}, {}, set()
        random, case = self.random, self.case
        count = random.choice([2, 2, 3, 3, 4, 5, 6, 8, 12]) if random.random() < 0.25 else 1
        self.kernels = self.draw_kernels(count)
        options = '(remap="always")' if random.random() < (0.5 if "regular" in case.features else 0.25) else ""
        case.features.update(["remap always"] * bool(options), ["several launches"] * (count > 1))
        helpers = {name: text for kernel in self.kernels for name, text in kernel.helpers.items()}
        case.text = (
            "\n\n\n".join([HEADER, *helpers.values(), *[kernel.text(options) for kernel in self.kernels]]) + "\n"
        )
        if random.random() < (0.4 if count > 1 else 0.04):
            case.features.add("tiny memory budget")
            case.memory = random.choice([1, 300, 1000, 4000])
        self.draw_launches(count)
        for name in self.arrays:
            self.draw_layout(name)

    def draw_kernels(self, count):
        random, roll = self.random, self.random.random()
        common, has_two = (self.case.features, count), count > 1 and random.random() < 0.4
        if roll < 0.34:
            kernels = [Regular(random, "first", *common)]
            kernels[0].draw()
            if has_two:
                kernels.append(Follower(random, "second", *common))
                kernels[1].draw(kernels[0].arrays["out"].shape)
            return kernels
        n, m = random.randint(6, max(7, random.choice([16, 40, 80, 250]) // count)), random.randint(3, 5)
        kernels = []
        for name in ["first", "second"][: 1 + has_two]:
            kernels.append((Sharing if random.random() < 0.3 else FreeForm)(random, name, *common, n=n, m=m))
            kernels[-1].draw()
        return kernels

    def draw_aliases(self, kernel):
        """Maps a parameter to an earlier one that gets the same array."""
        aliases, seen = {}, {}
        for name, parameter in kernel.arrays.items():
            ways = ["own"] * parameter.is_own + ["read"] * (not parameter.is_written and not parameter.is_own)
            for key in [(way, parameter.shape, parameter.kind) for way in ways]:
                if key in seen and self.random.random() < 0.2:
                    self.case.features.add("same array twice" + ", written" * parameter.is_own)
                    aliases[name] = seen[key]
                seen.setdefault(key, name)
        return aliases

    def draw_launches(self, count):
        """Arrays of one shape and kind wait in a queue. Under ping-pong, those just written are the next to be read."""
        queues, ping_pongs = defaultdict(list), self.random.random() < 0.75
        aliases = [self.draw_aliases(kernel) for kernel in self.kernels]
        if count > 1:
            self.case.features.add("launches ping-pong" if ping_pongs else "launches keep their arrays")
        for number in range(count):
            kernel, alias = self.kernels[number % len(self.kernels)], aliases[number % len(self.kernels)]
            given, taken = {}, defaultdict(int)
            for name in sorted(kernel.arrays.keys() - alias.keys(), key=lambda name: self.rank(kernel, name)):
                key = kernel.arrays[name].shape, kernel.arrays[name].kind
                if taken[key] == len(queues[key]):
                    queues[key].append(name if name not in self.arrays else f"{name}_{len(self.arrays)}")
                    self.arrays[queues[key][-1]] = key
                given[name] = queues[key][taken[key]]
                taken[key] += 1
            given |= {name: given[other] for name, other in alias.items()} | kernel.integers
            written = {given[name] for name, parameter in kernel.arrays.items() if parameter.is_written}
            self.written |= written
            arguments = [given.get(name, name) for name in kernel.parameters()]
            self.case.launches.append(Launch(kernel.name, kernel.grid, kernel.block, kernel.shared_bytes, arguments))
            for queue in queues.values() if ping_pongs else []:
                queue.sort(key=lambda name: name not in written)

    @staticmethod
    def rank(kernel, name):
        return kernel.arrays[name].is_written, name != "x", name

    def draw_layout(self, name):
        (shape, kind), base = self.arrays[name], f"{name}_base"
        if kind == "record" or self.random.random() > 0.14:
            self.shapes[name] = shape, kind
            return
        layouts = [
            ("strided", (2 * shape[0], *shape[1:]), f"{base}[{self.random.choice(['', '1'])}::2]"),
            ("strided", (*shape, 2), f"{base}[..., 1]"),
            ("reversed", shape, f"{base}[::-1]"),
            ("inner", (*shape[:-1], shape[-1] + 3), f"{base}[..., 1:-2]"),
        ]
        layouts += [("transposed", shape[::-1], f"{base}.T")] * 3 * (len(shape) > 1)
        for axis in {0, len(shape) - 1} if name not in self.written else []:
            layouts.append(("broadcast", (*shape[:axis], 1, *shape[axis + 1 :]), f"np.broadcast_to({base}, {shape})"))
        layout, shape, text = self.random.choice(layouts)
        self.case.features.add(f"{layout} view")
        self.case.views[name], self.shapes[base] = (base, text), (shape, kind)

    def settle(self, generator, zeros):
        """Draws the data, and returns its model.

        Sources and outputs are chosen after the model has run, among those that it shows to be connected. The tape
        refuses any others, and the text alone does not tell which stores are dead.
        """
        case = self.case
        case.buffers = {name: draw_data(generator, *form, zeros) for name, form in self.shapes.items()}
        scalars = sorted({name for kernel in self.kernels for name in kernel.scalars})
        case.scalars = {name: float(generator.uniform(0.2, 0.8)) for name in scalars}
        host, buffer_of = case.host, {}
        for name in self.arrays:
            buffer, text = case.views.get(name, (name, ""))
            if host[name].dtype.kind != "i":
                # Elements of a broadcast view share their memory, so only its buffer has a gradient.
                buffer_of[buffer if "broadcast" in text or generator.random() < 0.2 else name] = buffer
        draw = functools.partial(self.draw_like, generator, host)
        directions = {name: draw(name) for name in [*buffer_of, *scalars]}
        model = Model(case, directions)
        model.require_good_conditioning()
        outputs = self.some(generator, [name for name, buffer in buffer_of.items() if model.changed_cells(buffer)], 0.8)
        pairs = [pair for output in outputs for cell in model.cells(output) for pair in cell.tangents.items()]
        reaching, moving = {*outputs, *(name for name, _ in pairs)}, {name for name, tangent in pairs if tangent}
        sources = self.some(generator, [name for name in directions if name in reaching], 0.65)
        if moving and moving.isdisjoint(sources):  # Derivatives that are all zero would test little.
            sources.append(min(moving))
        case.seeds = {name: draw(name, generator.choice([0, 0, 0.3])) for name in outputs}
        case.directions, case.second = (
            {name: directions[name] for name in sources},
            {name: draw(name) for name in sources},
        )
        for name in [*sources, *outputs]:
            role = "source" if name in sources else "output"
            if name in scalars:
                case.features.add("scalar source")
            elif host[name].dtype.kind != "f":
                case.features.add(f"{'record' if host[name].dtype.names else 'complex'} {role}")
            elif name not in self.arrays:
                case.features.add(f"{role} is a view's buffer")
        case.features.update(["exact zeros"] * bool(zeros))
        return model

    @staticmethod
    def draw_like(generator, host, name, zeros=0.0):
        if name not in host:
            return float(generator.uniform(0.3, 1.3))
        return numbers(generator, host[name].shape, host[name].dtype, zeros)

    @staticmethod
    def some(generator, names, share):
        if not names:
            raise Unsuitable("nothing is stored")
        return [name for name in names if generator.random() < share] or [names[generator.integers(len(names))]]


def generate(seed):
    """Returns the case and its model. If no draw of the data serves, raises Unsuitable with the last as `case`."""
    program, generator = Program(seed), np.random.default_rng(seed)
    for zeros in ZEROS:
        try:
            return program.case, program.settle(generator, zeros)
        except Unsuitable as error:
            last = error
    last.case = program.case
    raise last
