"""Runs seeded lines of Python on NumPy's arrays and on device arrays, and compares what they give and change.

usage: array_sweep.py [COUNT [SEED [FAMILY...]]]

It uses the device that KRN_DEVICE names. Case number N of a family depends only on SEED + N, so one can be run alone.
"""

import random
import sys
import warnings

import numpy as np

from krn import cuda

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
SHAPES = [
    (),
    (0,),
    (1,),
    (7,),
    (67,),
    (5003,),
    (70001,),
    (0, 3),
    (3, 0),
    (5, 7),
    (3, 1031),
    (517, 3),
    (4, 1, 5),
    (3, 6, 35),
]
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, np.inf, -np.inf, np.nan]
NUMBERS = [
    "True",
    "0",
    "1",
    "2",
    "3",
    "-1",
    "-7",
    "70",
    "300",
    "2**40",
    "2**70",
    "0.5",
    "-0.0",
    "2.5",
    "np.nan",
    "1.5j",
]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "|", "^"]
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]

# Ufuncs whose results are the same to the bit, except where complex numbers are multiplied.
EXACT = """
    negative positive absolute fabs square sign signbit rint floor ceil trunc conjugate invert logical_not isnan isinf
    isfinite modf frexp add subtract multiply floor_divide remainder fmod divmod copysign heaviside gcd lcm ldexp
    left_shift right_shift bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor less greater_equal
    equal not_equal
"""
CLOSE = """
    sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh
    arctanh degrees radians deg2rad rad2deg reciprocal divide power float_power arctan2 hypot logaddexp
"""
# These are exact too, except that NumPy's choice between the two zeros depends on the type and the processor.
EITHER_ZERO = "minimum maximum fmin fmax nextafter"


class Case:
    """Makes the arrays that a line names. `slack` is the error allowed, in units of the last place."""

    def __init__(self, seed):
        self.random, self.generator = random.Random(seed), np.random.default_rng(seed)
        self.pick, self.arrays, self.slack, self.scale = self.random.choice, {}, 0, 0
        self.may_use_host = False

    def values(self, shape, dtype, is_tame):
        dtype = np.dtype(dtype)
        if dtype.kind == "c":
            values = np.empty(shape, dtype)
            values.real, values.imag = (self.values(shape, "f4", True) for _ in range(2))
            return values
        values = np.array(
            self.generator.integers(0 if dtype.kind in "bu" else -9, 2 if dtype.kind == "b" else 10, shape)
        )
        values = np.array(values / 4 if dtype.kind == "f" else values, dtype)
        if is_tame or dtype.kind == "b":
            return values
        if dtype.kind == "f":
            others = [*SPECIAL, *self.generator.normal(0, 20, 9)]
        else:
            limits = np.iinfo(dtype)
            others = [limits.min, limits.max, limits.max // 3, limits.bits - 1, limits.bits, 64]
        is_odd = self.generator.random(shape) < self.pick([0, 0.001, 0.3, 0.3])
        return np.where(is_odd, self.generator.choice(np.array(others, dtype), shape), values)

    def add(self, values, may_stay=False):
        """Names the values as a view of a larger array, which is reversed, has gaps, or is in Fortran's order."""
        name, steps = f"a{len(self.arrays)}", [self.pick([1, 1, 1, 1, 2, -1]) for _ in values.shape]
        shape = [extent * abs(step) for extent, step in zip(values.shape, steps)]
        whole = np.zeros(shape, values.dtype, self.pick("CCCF"))
        key = (*(slice(None, None, step) for step in steps), ...)
        whole[key] = values
        self.arrays[name] = whole, key, may_stay and self.random.random() < 0.3
        return name

    def array(self, shape, dtype=None, is_tame=False, may_stay=False):
        return self.add(self.values(shape, dtype or self.pick(TYPES), is_tame), may_stay)

    def partner(self, shape, dtype=None):
        """A number, or an array that broadcasts to the shape."""
        roll = self.random.random()
        if roll < 0.25:
            return f"({self.pick(NUMBERS)})"
        if roll < 0.35:
            return f"np.{np.dtype(self.pick(TYPES)).type.__name__}(3)"
        if roll < 0.55:
            shape = tuple(self.pick([extent, 1]) for extent in shape[self.random.randint(0, len(shape)) :])
        return self.array(shape, self.pick([dtype, None]), may_stay=True)

    def axis(self, rank, may_be_several=False):
        if may_be_several and rank > 1 and self.random.random() < 0.4:
            return tuple(self.random.sample(range(rank), 2))
        return self.pick([None, *range(-rank, rank)])

    def has(self, kinds):
        return any(whole.dtype.kind in kinds for whole, _, _ in self.arrays.values())


def operators(case):
    shape, dtype, symbol = case.pick(SHAPES), case.pick(TYPES), case.pick(OPERATORS + COMPARISONS)
    a, b = case.array(shape, dtype), case.partner(shape, dtype)
    case.slack = 64 if symbol == "**" else 4 if symbol == "/" or (symbol == "*" and case.has("c")) else 0
    forms = [f"{a} {symbol} {b}", f"{b} {symbol} {a}", f"{a} {symbol}= {b}" if symbol in OPERATORS else f"-{a}"]
    return case.pick(forms)


def ufuncs(case):
    name, shape, dtype = case.pick((EXACT + CLOSE + EITHER_ZERO).split()), case.pick(SHAPES), case.pick(TYPES)
    ufunc = getattr(np, name)
    arguments = [case.array(shape, dtype), *(case.partner(shape, dtype) for _ in range(ufunc.nin - 1))]
    case.slack = 64 if name in CLOSE.split() or case.has("c") else 0.001 * (name in EITHER_ZERO.split())
    case.may_use_host = name == "reciprocal" or case.has("c") or "j" in arguments[-1]
    roll = case.random.random()
    if roll < 0.3 and ufunc.nout == 1:
        arguments.append(f"out={case.array(shape, case.pick([dtype, 'f8']))}")
        arguments += [f"where={case.array(shape[1:], '?', may_stay=True)}"] * (roll < 0.15)
    elif roll < 0.4:
        arguments.append(f"dtype='{case.pick(['i8', 'f4', 'f8'])}'")
    return f"np.{name}({', '.join(arguments)})"


def conversions(case):
    shape, dtype, other = case.pick(SHAPES), case.pick(TYPES), case.pick(TYPES)
    a, tame = case.array(shape, dtype), case.array(shape, dtype, is_tame=True)
    real = case.array(shape, case.pick(TYPES[1:12]))
    # A float that an integer cannot hold has no one result.
    source = f"abs({tame})" if dtype[0] in "fc" and other[0] in "iu" else a
    lines = [
        lambda: f"{source}.astype('{other}')",
        lambda: f"{a}.copy(), {a}.flatten('{case.pick('CF')}'), {a}.real, {a}.imag",
        lambda: f"{a}.fill({case.pick(NUMBERS[:4])})",
        lambda: f"np.where({case.array(shape)}, {a}, {case.pick([case.array(shape[1:]), '2', '0.5'])})",
        lambda: f"{real}.clip({case.pick(['None', '1', '-300', '0.25'])}, {case.pick(['None', '2', '1000', '1.5'])})",
        lambda: f"{case.array(shape, case.pick(['i2', 'u4', 'f4', 'f8']), True)}.round({case.pick([0, 1, -1])})",
        lambda: f"np.concatenate([{a}, {case.array(shape, may_stay=True)}], axis={case.axis(len(shape))})",
        lambda: f"np.stack([{a}, {tame}], -1), np.vstack([{a}, {tame}]), np.hstack([{a}, {tame}])",
        lambda: f"np.zeros_like({a}), np.ones_like({a}, '{other}'), np.full_like({a}, 2.5)",
        lambda: f"np.diff({tame}, {case.pick([1, 2])})",
    ]
    return case.pick(lines)()


def creation(case):
    shape, dtype, order = case.pick(SHAPES), case.pick(TYPES), case.pick("CF")
    count = case.pick([0, 1, 2, 77])
    ends = case.pick(["7", "0", "1", "5003", "3, 90, 7", "90, 3, -4", "0.1, 77.3, 0.37", "2.5, -3, -0.1", "5, 2"])
    lines = [
        f"xp.zeros({shape}, '{dtype}', '{order}'), xp.ones({shape}, '{dtype}', '{order}')",
        f"xp.full({shape}, {case.pick(NUMBERS[:6] + NUMBERS[11:])}), xp.full({shape}, 2.5, '{dtype}', '{order}')",
        f"xp.arange({ends})",
        f"xp.arange({ends}, dtype='{case.pick(['i2', 'i4', 'i8', 'f2', 'f4', 'f8'])}')",
        f"xp.linspace(-0.3, 7, {count}, {case.pick([True, False])}, dtype='{case.pick(['i4', 'f4', 'f8'])}')",
    ]
    return case.pick(lines)


def reductions(case):
    shape, dtype = case.pick(SHAPES), case.pick(TYPES)
    name = case.pick(["sum", "sum", "prod", "min", "max", "mean", "var", "std", "any", "all", "argmin", "argmax"])
    is_rounded = name in ("sum", "prod", "mean", "var", "std") and (dtype[0] in "fc" or name not in ("sum", "prod"))
    # NumPy's own float16 sums stall, and a product's overflow depends on the order.
    shape = (3, 4) if is_rounded and (name == "prod" or dtype == "f2") else shape
    a, axis = case.array(shape, dtype, is_rounded and dtype[0] != "f"), case.axis(len(shape), "arg" not in name)
    options = f"axis={axis}, keepdims={case.pick([False, False, True])}"
    case.slack, case.scale = (256, 100) if is_rounded else (name in ("min", "max"), 0)
    roll = case.random.random()
    if roll < 0.15 and name in ("sum", "min", "max"):
        options += f", initial=1, where={case.array(shape[-1:], '?')}" if shape else ", initial=1"
    elif roll < 0.3 and name in ("sum", "mean") and dtype[0] not in "fc":
        options += f", dtype='{case.pick(['i1', 'u4', 'i8']) if name == 'sum' else 'f8'}'"
    elif roll < 0.3 and name in ("var", "std"):
        options += ", ddof=1"
    elif roll > 0.9:
        return f"np.count_nonzero({a}, {options})"
    return case.pick([f"{a}.{name}({options})", f"np.{name}({a}, {options})"])


def scans(case):
    shape, dtype = case.pick(SHAPES[1:]), case.pick(TYPES)
    shape, name = (3, 9) if dtype == "f2" else shape, case.pick(["maximum", "fmin", "bitwise_xor", "logical_and"])
    a, axis = case.array(shape, dtype, dtype[0] in "fc"), case.axis(len(shape))
    case.slack = 1
    return case.pick(
        [
            f"{a}.cumsum({axis})",
            f"np.cumsum({a}, {axis}, 'f8')" if dtype[0] in "?f" else f"np.cumsum({a}, {axis})",
            f"{case.array(shape, case.pick(TYPES[:9]))}.cumprod({axis})",
            f"np.{name}.accumulate({case.array(shape, dtype)}, {axis or 0})",
            f"np.{name}.reduce({case.array(shape, dtype)}, {axis})",
        ]
    )


def products(case):
    inner, dtype = case.pick([0, 1, 7, 67, 1031]), case.pick(TYPES)
    a = case.array((*case.pick([(), (), (5,), (0,)]), inner), dtype, True)
    b = case.array((inner, *case.pick([(), (), (37,)])), case.pick([dtype, None]), True, may_stay=True)
    case.slack, case.scale = 16, 1
    return case.pick([f"{a} @ {b}", f"np.dot({a}, {b})", f"np.vdot({a}, {a})", f"np.linalg.norm({a}[..., :67])"])


def sorts(case):
    shape = case.pick(SHAPES[1:])
    a, axis = case.array(shape), case.axis(len(shape))
    return case.pick(
        [
            f"np.sort({a}, {axis}, kind='stable')",
            f"{a}.sort({axis or 0}, kind='stable')",
            f"{a}.argsort({axis}, kind='stable')",
            f"{a}.nonzero(), np.flatnonzero({a})",
        ]
    )


def subscripts(case):
    shape, dtype = case.pick(SHAPES[1:]), case.pick(TYPES)
    a, items, rest, common = case.array(shape, dtype), [], list(shape), case.pick([(0,), (5,), (2, 3), (300,)])
    while rest and (not items or case.random.random() < 0.8):
        kind = (
            case.pick(["mask", "index", "index", "list", "slice", "int", "None", "..."])
            if items or len(rest) > 1
            else ""
        )
        kind = kind or case.pick(["mask", "index", "list"])
        if kind == "mask":
            count = case.random.randint(1, len(rest))
            items.append(case.array(tuple(rest[:count]), "?", may_stay=True))
            del rest[:count]
        elif kind == "None" or (kind == "..." and kind not in items):
            items.append(kind)
            del rest[: case.random.randint(0, len(rest) - 1) * (kind == "...")]
            items += [":"] * (len(rest) - 1) * (kind == "...")
            del rest[: (len(rest) - 1) * (kind == "...")]
        elif (extent := rest.pop(0)) and kind in ("index", "list"):
            index = case.generator.integers(-min(extent, 100), min(extent, 100), case.pick([common, common[-1:]]))
            index = case.pick([index, index.astype("i1"), (index % extent).astype("u4")])
            items.append(case.add(index, True) if kind == "index" else str(index.tolist()))
        else:
            items.append("-1" if extent and kind == "int" else case.pick([":", "::-2", "1:"]))
    # An ellipsis stands for all the axes that are left, so those are named.
    key = ", ".join(items + [":"] * len(rest) * ("..." in items))
    try:
        picked = eval(f"{a}[{key}]", {name: whole[at] for name, (whole, at, _) in case.arrays.items()}).shape
    except IndexError:
        return f"{a}[{key}]"
    value = case.array(picked[case.random.randint(0, len(picked)) :], dtype, may_stay=True)
    return case.pick([f"{a}[{key}]", f"{a}[{key}]", f"{a}[{key}] = 1", f"{a}[{key}] = {value}"])


FAMILIES = {
    family.__name__: family
    for family in (operators, ufuncs, conversions, creation, reductions, scans, products, sorts, subscripts)
}


def outcome(line, case, xp):
    """The line's results or its exception, and then every whole array."""
    wholes = {
        name: whole.copy("K") if xp is np or stays else cuda.asarray(whole)
        for name, (whole, _, stays) in case.arrays.items()
    }
    names = {name: whole[case.arrays[name][1]] for name, whole in wholes.items()} | {"np": np, "xp": xp}
    try:
        code = compile(line, "<line>", "eval")
    except SyntaxError:
        code = compile(line, "<line>", "exec")
    try:
        result = eval(code, names)
        if xp is cuda:
            cuda.synchronize()
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        return error, []
    return result, list(wholes.values())


def compare_arrays(got, wanted, case):
    got, wanted = np.asarray(got), np.asarray(wanted)
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), (
        f"{got.dtype}{got.shape}, not {wanted.dtype}{wanted.shape}"
    )
    if wanted.dtype.kind not in "fc":
        is_same = got == wanted
    elif case.slack or wanted.dtype.kind == "c":
        # A result may have been computed in a narrower type than the one that holds it.
        kinds = [wanted.dtype, *(np.result_type(whole.dtype, "f2") for whole, _, _ in case.arrays.values())]
        unit = max(float(np.finfo(kind).eps) for kind in kinds[: 1 if case.scale else None])
        error = min(case.slack * unit, 0.01)
        is_same = np.isclose(got, wanted, error, error * max(case.scale, 0.01), equal_nan=True)
        # Which parts of a complex number are infinite and which NaN differs among libraries.
        is_same |= wanted.dtype.kind == "c" and ~np.isfinite(wanted)
    else:
        is_same = (got == wanted) & (np.signbit(got) == np.signbit(wanted)) | np.isnan(got) & np.isnan(wanted)
    assert np.all(is_same), f"{got[~is_same][:4]}, not {wanted[~is_same][:4]}, at {np.argwhere(~is_same)[:4].tolist()}"


def compare(got, wanted, case):
    if isinstance(wanted, Exception):
        kind = next(each for each in (IndexError, OverflowError, ValueError, TypeError) if isinstance(wanted, each))
        # A line whose number overflows may have a bad cast too, and either may be found first.
        assert isinstance(got, (kind, TypeError) if kind is OverflowError else kind), (
            f"{type(got).__name__}, not {wanted!r}"
        )
    elif isinstance(got, Exception):
        raise got
    elif isinstance(wanted, tuple):
        assert len(got) == len(wanted)
        for one, other in zip(got, wanted):
            compare(one, other, case)
    elif wanted is None:
        assert got is None
    else:
        assert case.may_use_host or not isinstance(got, np.ndarray), "it was computed on the host"
        compare_arrays(got, wanted, case)


def check(family, seed):
    """What is wrong with this case, or None."""
    case = Case(seed)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        line = FAMILIES[family](case)
        try:
            (wanted, before), (got, after) = outcome(line, case, np), outcome(line, case, cuda)
            compare(got, wanted, case)
            for one, other in zip(after, before):
                compare_arrays(one, other, case)
        except Exception as error:
            arrays = ", ".join(
                f"{name}: {whole.dtype}{whole[key].shape}" for name, (whole, key, _) in case.arrays.items()
            )
            return f"{family} {seed}: {line[:200]}   [{arrays}]\n    {type(error).__name__}: {str(error)[:500]}"
    return None


def main(count=100, seed=0, *families):
    faults = 0
    for number in range(int(seed), int(seed) + int(count)):
        for family in families or FAMILIES:
            if fault := check(family, number):
                faults += 1
                print(fault, flush=True)
    print(
        f"{faults} of {int(count) * len(families or FAMILIES)} cases differ from NumPy on {cuda.get_current_device()}"
    )
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
