"""Seeded cases for the algorithms of krn.h, each checked against NumPy. It needs no pytest:

    python tests/runtime/algorithm_cases.py BUILD FIRST_SEED COUNT [OPTIONS]

The cases run on the device that KRN_DEVICE names.
"""

import argparse
import ctypes
import itertools
import math
import random
import sys
import time
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
from binding import ALL_AXES, TYPES, Handle, KrnError, Library, integers, make_args

RECORD = np.dtype([("tag", "uint8"), ("pair", "int16", (2,)), ("weight", "float32")])
NUMBERS = list(TYPES)
INTEGERS = [name for name in NUMBERS if "int" in name]
LAYOUTS = ["packed", "packed", "packed", "stepped", "reversed", "transposed", "padded", "host"]
ADD = "lambda a, b: a + b"
# Composes maps x -> m * x + c of bytes, held as 256 * m + c. It is associative, and does not commute.
COMPOSE = "lambda f, g: (f >> 8) * (g >> 8) % 256 * 256 + ((f & 255) * (g >> 8) + (g & 255)) % 256"


def assert_same_bits(got, wanted):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), (got.dtype, got.shape, wanted.dtype, wanted.shape)
    if got.tobytes() != wanted.tobytes():
        one, other = (np.frombuffer(each.tobytes(), f"V{got.itemsize}") for each in (got, wanted))
        wrong = np.flatnonzero(one != other)
        raise AssertionError(
            f"{wrong.size} differ, from {wrong[0]}: {got.flat[wrong[:5]]} for {wanted.flat[wrong[:5]]}"
        )


def lay_out(shape, dtype, layout):
    """Zeros in C order, and a view of them with that shape."""
    if layout == "transposed":
        whole = np.zeros(shape[::-1], dtype)
        return whole, whole.T
    if layout == "stepped":
        whole = np.zeros((*shape, 2), dtype)
        return whole, whole[..., 1]
    whole = np.zeros([extent + (layout == "padded") for extent in shape], dtype)
    each = {"padded": slice(1, None), "reversed": slice(None, None, -1)}.get(layout, slice(None))
    return whole, whole[(..., *[each] * len(shape))]


class Trial:
    """A device, and random data for it."""

    def __init__(self, library, device, seed=0):
        self.library, self.device = library, device
        self.random, self.choose = np.random.default_rng(seed), random.Random(seed)

    def numbers(self, shape, dtype):
        """Any bits, or a few values that repeat; floats hold both zeros, infinities and NaNs of every kind."""
        dtype, size = np.dtype(dtype), math.prod(shape)
        if dtype.kind == "c":
            return self.numbers((size, 2), f"f{dtype.itemsize // 2}").view(dtype).reshape(shape)
        if dtype.kind == "b":
            return (self.random.random(size) < self.choose.choice([0.01, 0.5, 0.5, 0.99])).reshape(shape)
        values = np.frombuffer(bytearray(self.random.bytes(size * dtype.itemsize)), dtype)
        if dtype.kind == "f":
            signs = self.random.choice(np.array([1, -1], dtype), size)
            odd = np.copysign(self.random.choice(np.array([0, 0, np.inf, np.nan, 1], dtype), size), signs)
            usual = self.random.normal(size=size).astype(dtype)
            values = np.choose(self.random.integers(0, 8, size), [values, odd, *[usual] * 6])
        repeated = self.random.random(size) < self.choose.choice([0, 0.3, 1])
        values[repeated] = values[self.random.integers(0, min(size, 40) or 1, size)][repeated]
        return values.reshape(shape)

    def small(self, shape, dtype):
        """Whole numbers whose sums are exact in any order."""
        values = self.random.integers(-1, 2, shape) * (self.random.random(shape) < 200 / (math.prod(shape) or 1))
        values = self.random.integers(-9, 10, shape) if np.dtype(dtype).name != "float16" else values
        return np.asarray(values * (1 - 2j) + 0 if np.dtype(dtype).kind == "c" else values).astype(dtype)

    def put(self, values, layout="packed"):
        """An array of krn's with these values, whose elements lie as `layout` says."""
        values, library = np.asarray(values), self.library
        shape = values.shape
        whole, view = lay_out(shape, values.dtype, layout)
        device, size = None if layout == "host" else self.device, integers([whole.size])
        if values.dtype == RECORD:
            record = library.make("record_new", "record_free", RECORD.itemsize)
            for name, (field, offset) in RECORD.fields.items():
                kind = TYPES[field.base.name]
                library.call("record_add", record, name.encode(), offset, kind, field.ndim, integers(field.shape))
            base = library.make("array_new_records", "array_free", device, record, 1, size)
        else:
            base = library.make("array_new", "array_free", device, TYPES[values.dtype.name], 1, size)
        view[...] = values
        library.write(base, whole)
        offset = (view.ctypes.data - whole.ctypes.data) // values.itemsize if values.size else 0
        return self.view(base, offset, shape, [stride // values.itemsize for stride in view.strides])

    def view(self, array, offset, shape, strides):
        return self.library.make(
            "array_view", "array_free", array, offset, len(shape), integers(shape), integers(strides)
        )

    def get(self, array):
        shape = self.library.call("array_shape", array)[: self.library.call("array_rank", array)]
        got = np.empty(shape, [*NUMBERS, RECORD][self.library.call("array_type", array) - 1])
        self.library.read(array, got)
        return got

    def call(self, name, *arguments, outs=(None,), after=()):
        """Calls krn_NAME(device, arguments..., outs..., after...), and gives the outputs."""
        places = [ctypes.c_void_p(out and out.address) for out in outs]
        self.library.call(name, self.device, *arguments, *map(ctypes.byref, places), *after)
        return [out or Handle(place.value, self.library.functions["array_free"]) for out, place in zip(outs, places)]

    def output(self, out, source, wanted, layout):
        """The array for a result: None for a new one, a given one, or the source where the shapes allow it."""
        if out == "new":
            return None
        fits = source and (self.get(source).dtype, self.get(source).shape) == (wanted.dtype, wanted.shape)
        return source if out == "source" and fits else self.put(self.numbers(wanted.shape, wanted.dtype), layout)

    def check(self, array, wanted):
        assert_same_bits(self.get(array), np.asarray(wanted))


def axis_arg(axis):
    return ALL_AXES if axis is None else axis


def number_arg(value):
    return make_args({0: value})[0]


# ---- The checks. `out` is "new", "given" or "source", and `layouts` has those of two inputs and of the output ----

PACKED = ("packed",) * 3


def check_scan(trial, shape, axis, dtype, out="new", layouts=PACKED, exclusive=False):
    values = trial.small(shape, dtype)
    kind = np.dtype(dtype if out != "new" or values.dtype.kind in "fc" or dtype == "uint64" else "int64")
    wanted, arguments = np.cumsum(values, axis, kind), []
    if exclusive:
        along = axis or 0
        moved = np.moveaxis(wanted, along, 0)
        moved[...] = np.concatenate([np.zeros_like(moved[:1]), moved[:-1]]) + kind.type(3)
        arguments = [number_arg(np.int32(3))]
    source = trial.put(values, layouts[0])
    name, outs = "scan_exclusive" if exclusive else "scan", [trial.output(out, source, wanted, layouts[2])]
    trial.check(*trial.call(name, None, ADD.encode(), source, axis_arg(axis), *arguments, outs=outs), wanted)


def check_ordered_scan(trial, shape, axis, layouts=PACKED, exclusive=False):
    values = trial.random.integers(0, 1 << 16, shape, np.int64) | 256
    line = np.moveaxis(values.reshape(-1) if axis is None else values, axis or 0, 0)
    line = np.concatenate([np.full_like(line[:1], 0x0305), line[:-1]]) if exclusive else line.copy()
    distance = 1
    while distance < len(line):
        line[distance:] = eval(COMPOSE)(line[:-distance], line[distance:])
        distance *= 2
    wanted = np.moveaxis(line, 0, axis or 0).astype(np.int32)
    source, out = trial.put(values.astype(np.int32), layouts[0]), trial.output("given", None, wanted, layouts[2])
    name, arguments = ("scan_exclusive", [number_arg(np.int32(0x0305))]) if exclusive else ("scan", [])
    trial.check(*trial.call(name, None, COMPOSE.encode(), source, axis_arg(axis), *arguments, outs=[out]), wanted)


def sorted_by(keys, values, axis):
    return np.take_along_axis(
        values.reshape(-1) if axis is None else values, np.argsort(keys, axis, "stable"), axis or 0
    )


def check_sort(trial, shape, axis, dtype, out="new", layouts=PACKED):
    keys = trial.numbers(shape, dtype)
    wanted, source = sorted_by(keys, keys, axis), trial.put(keys, layouts[0])
    trial.check(
        *trial.call("sort", source, axis_arg(axis), outs=[trial.output(out, source, wanted, layouts[2])]), wanted
    )


def check_argsort(trial, shape, axis, dtype, out="new", layouts=PACKED):
    keys = trial.numbers(shape, dtype)
    wanted = np.argsort(keys, axis, "stable").astype(np.int64 if out == "new" else np.int32)
    source = trial.put(keys, layouts[0])
    outs = [trial.output(out, source, wanted, layouts[2])]
    trial.check(*trial.call("argsort", source, axis_arg(axis), outs=outs), wanted)


def check_sort_by_key(trial, shape, axis, dtype, value_type, out="new", layouts=PACKED):
    columns = trial.numbers(shape, dtype), trial.numbers(shape, value_type)
    wanted = [sorted_by(columns[0], column, axis) for column in columns]
    sources = [trial.put(*pair) for pair in zip(columns, layouts)]
    outs = [trial.output(out, *pair, layouts[2]) for pair in zip(sources, wanted)]
    for pair in zip(trial.call("sort_by_key", *sources, axis_arg(axis), outs=outs), wanted):
        trial.check(*pair)


def check_selected(trial, name, sources, wanted, out, layout):
    given, count, selected = None, trial.put(np.int64(-1)), len(wanted)
    if out != "new":
        room = trial.choose.choice([selected // 2, selected, selected + 5])
        given = (
            sources[0] if out == "source" else trial.put(trial.numbers((room, *wanted.shape[1:]), wanted.dtype), layout)
        )
        before = trial.get(given)
        before[:selected] = wanted[: len(before)]
        wanted = before
    trial.check(*trial.call(name, *sources, outs=[given], after=[count]), wanted)
    trial.check(count, np.int64(selected))


def check_select(trial, shape, mask_rank, dtype, out="new", layouts=PACKED):
    values, mask = trial.numbers(shape, dtype), trial.numbers(shape[:mask_rank], "bool")
    sources = trial.put(values, layouts[0]), trial.put(mask, layouts[1])
    check_selected(
        trial, "select", sources, values[mask], "given" if out == "source" and mask_rank != 1 else out, layouts[2]
    )


def check_nonzero(trial, shape, dtype, out="new", layouts=PACKED):
    values = np.where(trial.numbers(shape, "bool"), trial.numbers(shape, dtype), np.zeros((), dtype))
    wanted = np.flatnonzero(values).astype(np.int64 if out == "new" else np.uint32)
    check_selected(
        trial, "nonzero", [trial.put(values, layouts[0])], wanted, out.replace("source", "given"), layouts[2]
    )


def random_indices(trial, shape, axis, index_shape, index_type):
    extent, limits = math.prod(shape) if axis is None else shape[axis], np.iinfo(index_type)
    if not extent:
        return np.zeros(0, index_type)
    indices = trial.random.integers(max(-extent, limits.min), min(extent, limits.max), index_shape).astype(index_type)
    return (
        np.where(trial.random.random(index_shape) < 0.3, trial.random.permuted(indices), indices)
        if index_shape
        else indices
    )


def check_gather(trial, shape, axis, dtype, index_shape, index_type="int64", out="new", layouts=PACKED):
    values, indices = trial.numbers(shape, dtype), random_indices(trial, shape, axis, index_shape, index_type)
    wanted = np.asarray(np.take(values, indices.astype(np.int64).reshape(-1), axis))
    wanted = wanted.reshape(np.take(np.empty(shape, bool), indices.astype(np.int64), axis).shape)
    source = trial.put(values, layouts[0])
    outs = [trial.output(out, source, wanted, layouts[2])]
    trial.check(*trial.call("gather", source, trial.put(indices, layouts[1]), axis_arg(axis), outs=outs), wanted)


def check_scatter(trial, shape, axis, dtype, index_shape, index_type="int64", source="array", layouts=PACKED):
    values, indices = trial.numbers(shape, dtype), random_indices(trial, shape, axis, index_shape, index_type)
    target = trial.put(values, layouts[2])
    place = (*[slice(None)] * (0 if axis is None else axis % len(shape)), indices.astype(np.int64))
    view = values.reshape(-1) if axis is None else values
    picked = np.shape(view[place])
    if source == "number" and dtype != RECORD:
        stored = argument = np.int32(1)
    else:
        stored = trial.numbers(picked[1:] if source == "broadcast" else picked, dtype)
        argument = trial.put(stored, layouts[0])
    view[place] = stored
    trial.call("scatter", target, trial.put(indices, layouts[1]), axis_arg(axis), number_arg(argument), outs=[])
    trial.check(target, values)


def check_extreme(trial, shape, axis, dtype, name, out="new", layouts=PACKED):
    values = trial.numbers(shape, dtype)
    if values.dtype.kind in "fc":
        values[np.isnan(values) & (trial.random.random(shape) < trial.choose.choice([0.9, 1, 1]))] = -0.0
    if not (values.size if axis is None else shape[axis]):
        return
    wanted = np.asarray(getattr(np, name)(values, axis)).astype(np.int64 if out == "new" else np.uint32)
    outs = [trial.output(out, None, wanted, layouts[2])]
    trial.check(*trial.call(name, trial.put(values, layouts[0]), axis_arg(axis), outs=outs), wanted)


def check_map_reduce(trial, shape, axis, dtype, other_shape, layouts=PACKED):
    left, right = trial.small(shape, dtype), trial.small(other_shape, "int8")
    kind = np.result_type(dtype, np.float64) if left.dtype.kind in "fc" else np.dtype("int64")
    wanted = np.asarray((left.astype(kind) * right + 2).sum(axis, initial=7))
    sources = trial.put(left, layouts[0]), trial.put(right, layouts[1])
    args, initial = make_args(dict(enumerate([*sources, np.int8(2)]))), make_args({0: np.int32(7)})
    outs = [trial.output("given", None, wanted, layouts[2])]
    texts = b"lambda a, b, c: a * b + c", ADD.encode()
    trial.check(*trial.call("map_reduce", None, *texts, args, len(args), axis_arg(axis), initial, outs=outs), wanted)


# ---- Cases that take each path ----

MIXED, HOST = ("stepped", "reversed", "transposed"), ("host", "padded", "host")

# These are small enough for a simulator.
SMALL = [
    (check_scan, (3, 0), 1, "int32"),
    (check_scan, (17_001,), 0, "float32", "source"),
    (check_scan, (2, 1793), -1, "complex64", "given", MIXED, True),
    (check_scan, (5, 7), None, "uint8", "new", HOST),
    (check_ordered_scan, (2, 301, 3), 1, PACKED, True),
    (check_ordered_scan, (3, 3585), 1),
    (check_sort, (0, 3), 1, "int32"),
    (check_sort, (300, 7), 1, "float32", "source"),
    (check_sort, (4097, 2), 0, "float16", "given", MIXED),
    (check_sort, (2500,), 0, "int8", "source"),
    (check_argsort, (2, 100), 1, "complex64"),
    (check_argsort, (2049,), None, "float32", "given"),
    (check_sort_by_key, (3, 65), 1, "float64", RECORD, "source"),
    (check_sort_by_key, (2, 2100), 1, "uint16", "float64", "new", HOST),
    (check_select, (0,), 1, "float32"),
    (check_select, (7681,), 1, "float16", "source"),
    (check_select, (9, 11, 3), 2, RECORD, "given", MIXED),
    (check_nonzero, (61, 63), "float32"),
    (check_gather, (4, 50, 3), 1, "float16", (5, 6), "int8", "given", MIXED),
    (check_scatter, (3, 40), 1, "float32", (300,)),
    (check_scatter, (9000, 2), 0, RECORD, (100,), "uint16", "array", MIXED),
    (check_scatter, (30, 30), None, "int16", (100,), "int32", "array", HOST),
    (check_scatter, (50,), 0, "float64", (70,), "int64", "number"),
    (check_extreme, (20_001,), None, "float32", "argmax"),
    (check_extreme, (70, 5), 0, "complex128", "argmin", "given", MIXED),
    (check_map_reduce, (40, 501), None, "float32", (501,)),
    (check_map_reduce, (3, 70, 5), 1, "int16", (70, 1), MIXED),
]

LARGE = [
    (check_scan, (2_500_001,), 0, "float32", "source"),
    (check_scan, (300_001,), 0, "int64", "new", PACKED, True),
    (check_ordered_scan, (2, 300_001), 1),
    (check_sort, (600_001,), 0, "float32", "source"),
    (check_sort_by_key, (2, 140_001), 1, "int64", "int32"),
    (check_select, (500_001,), 1, "float16"),
    (check_extreme, (1_000_001,), None, "float32", "argmax"),
]

# ---- The sweep ----

CHECKS = {
    name[6:]: check for name, check in globals().items() if name.startswith("check_") and name != "check_selected"
}


def random_shape(choose, largest):
    """Of up to about `largest` elements, with extents that are often next to a multiple of a tile."""
    rank = choose.choice([0, 1, 1, 1, 1, 2, 2, 2, 3, 4])
    room, shape = largest ** choose.choice([choose.random(), choose.uniform(0.7, 1)]), []
    for axis in range(rank):
        extent = int(room ** (1 if axis == rank - 1 else choose.random()))
        unit = choose.choice([1, 1, 256, 1792, 2048, 3840, 4096, 7936])
        extent = extent // unit * unit + choose.choice([-1, 0, 1]) if extent >= unit else extent
        shape.append(0 if choose.random() < 0.02 else extent)
        room = max(room / max(extent, 1), 1)
    choose.shuffle(shape)
    return tuple(shape)


def random_case(seed, largest, names):
    choose = random.Random(seed)
    name, shape = choose.choice(names), random_shape(choose, largest)
    axis = choose.choice([None, *range(-len(shape), len(shape))])
    across = math.prod(shape) // max(math.prod(shape) if axis is None else shape[axis], 1)
    moves_records = name in ("select", "gather", "scatter")
    options = {
        "shape": shape,
        "axis": axis,
        "dtype": choose.choice([*NUMBERS, "int32", "float32", *[RECORD] * moves_records]),
        "value_type": choose.choice([*NUMBERS, RECORD]),
        "out": choose.choice(["new", "given", "source"]),
        "layouts": tuple(choose.choice(LAYOUTS) for _ in range(3)),
        "exclusive": choose.random() < 0.5,
        "mask_rank": choose.choice([len(shape), choose.randint(0, len(shape))]),
        "index_shape": random_shape(choose, max(largest // max(across, 1), 2) if across else 2),
        "index_type": choose.choice(INTEGERS),
        "source": choose.choice(["array", "array", "broadcast", "number"]),
        "name": choose.choice(["argmin", "argmax"]),
        "other_shape": tuple(choose.choice([extent, extent, 1]) for extent in shape[choose.randint(0, 1) :]),
    }
    code = CHECKS[name].__code__
    return CHECKS[name], *(options[key] for key in code.co_varnames[1 : code.co_argcount])


def describe(case):
    return f"{case[0].__name__}{case[1:]}"


def run_cases(trial, cases):
    """`cases` gives a seed and a case at a time. Returns how many failed."""
    done = failures = 0
    for seed, case in cases:
        done += 1
        try:
            case[0](Trial(trial.library, trial.device, seed), *case[1:])
        except (AssertionError, KrnError) as error:
            failures += 1
            print(f"seed {seed}: {describe(case)}\n{error}", flush=True)
    print(f"{failures} of {done} cases failed on {trial.library.device_name(trial.device)}")
    return failures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--largest", type=int, default=1_000_000, help="elements in an array")
    parser.add_argument("--only", type=lambda text: text.split(","), default=list(CHECKS), help=", ".join(CHECKS))
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no case after so many")
    parser.add_argument("--fixed", action="store_true", help="first run the fixed cases that are not too large")
    options = parser.parse_args()
    library, end = Library(options.build), time.monotonic() + options.seconds
    fixed = [case for case in SMALL + LARGE if options.fixed and math.prod(case[1]) <= options.largest]
    seeds = itertools.takewhile(lambda _: time.monotonic() < end, range(options.first, options.first + options.count))
    drawn = ((seed, random_case(seed, options.largest, options.only)) for seed in seeds)
    trial = Trial(library, library.make("open", "close", None, None))
    with np.errstate(all="ignore"):
        return run_cases(trial, itertools.chain(enumerate(fixed), drawn)) > 0


if __name__ == "__main__":
    sys.exit(main())
