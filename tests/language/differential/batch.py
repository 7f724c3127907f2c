"""One launch: generated kernels as device functions that one entry point calls in turn, each on rows of its own.

A vendor's compiler takes far longer to start than to compile one small kernel, so they share that cost. They also share
a dialect, flags and argument types.
"""

import ast
import cmath
import copy
import math
import os
import random
from dataclasses import dataclass, field
from unittest import mock

import numpy as np

from language.differential import oracle
from language.differential.expressions import EDGES, ROW, Scope, same
from language.differential.rules import COMPLEX, REAL, WHOLE, Rules
from language.differential.statements import BLOCK, RESULTS, TOTALS, Statements

HEADER = "import cmath, math\nimport clyther\nimport numpy as np\nfrom numba import cuda\nfrom krn import *\n"
DECORATORS = {"krn": "@kernel", "numba": "@cuda.jit", "clyther": "@clyther.kernel"}
FLAGS = [[], ["--remap=always"], ["--remap=always"], ["-O0"], ["--checked"]]
OCLGRIND = "/usr/lib/oclgrind/liboclgrind-rt-icd.so\n"
SIZES = [1, 2, 4, 8, 16, 16, 24, 24, 32, 32]


@dataclass
class Outcome:
    kernels: int = 0  # with a thread that was compared
    threads: int = 0
    undetermined: int = 0  # threads
    differences: list = field(default_factory=list)


def random_array(numbers, type, shape):
    """Small, large and awkward values."""
    if type in COMPLEX:
        parts = random_array(numbers, "float32" if type == "complex64" else "float64", (*shape, 2))
        return parts.view(type)[..., 0]
    if type in REAL:
        awkward = numbers.choice([0.0, -0.0, 1.0, 0.5, 2.5, -1.5, 65504, 1e9, np.inf, -np.inf, np.nan], shape)
        choices = [
            numbers.integers(-40, 40, shape) / 4,
            numbers.normal(0, 1, shape),
            numbers.normal(0, 999, shape),
            awkward,
        ]
    else:
        edges = numbers.choice(np.array(EDGES, np.int64), shape)
        choices = [
            numbers.integers(-9, 10, shape),
            numbers.integers(0, 2, shape),
            numbers.integers(-(2**63), 2**63, shape),
            edges,
        ]
    return np.choose(numbers.choice(4, shape, p=[0.4, 0.25, 0.2, 0.15]), choices).astype(type)


def same_bits(got, wanted):
    """For each row. One NaN is as good as another."""
    if got.dtype.names:
        return np.all([same_bits(got[name], wanted[name]) for name in got.dtype.names], axis=0)
    if got.dtype.kind == "c":
        return same_bits(got.real, wanted.real) & same_bits(got.imag, wanted.imag)
    equal = got == wanted
    if got.dtype.kind == "f":
        equal = (equal & (np.signbit(got) == np.signbit(wanted))) | (np.isnan(got) & np.isnan(wanted))
    return equal.reshape(len(got), -1).all(axis=1)


def launch(krn, device, source, flags, arguments, finds_races=True):
    """The arrays afterwards, and any complaint of the device "oclgrind": a simulated GPU, which reports races and
    accesses out of bounds."""
    log, settings = krn.folder / "oclgrind.log", {}
    if device == "oclgrind":
        krn.write("oclgrind.icd", OCLGRIND)
        device, settings = "opencl", {"OCL_ICD_VENDORS": krn.folder, "OCLGRIND_LOG": log}
        settings |= {"OCLGRIND_DATA_RACES": 1} if finds_races else {}
    with mock.patch.dict(os.environ, {name: str(value) for name, value in settings.items()}):
        got = krn.launch(krn.write("batch.py", source), f"--device={device}", *flags, **arguments)
    return got, log.read_text()[:1000] if settings else ""


class Batch:
    def __init__(self, seed, only=None):
        """With `only`, the entry point calls just that kernel."""
        self.random, numbers = random.Random(seed), np.random.default_rng(seed)
        pick = self.random.choice
        self.flags, self.count = pick(FLAGS), pick(SIZES)
        self.suits_lanes = self.random.random() < 0.2  # small, and plain enough for every rewrite
        if self.suits_lanes:
            self.flags, self.count = ["--remap=always"], pick([1, 2, 3])
        self.reals = REAL[1:] if self.suits_lanes else REAL
        self.rules = Rules(pick(["krn", "krn", "numba", "numba", "clyther"]), "--checked" in self.flags)
        self.cooperates = self.random.random() < 0.15
        self.count = min(self.count, 6) if self.cooperates else self.count
        self.threads = 2 * BLOCK if self.cooperates else pick([16, 19, 35])
        self.called = range(self.count) if only is None else [only]
        with np.errstate(all="ignore"):
            self.arguments = self.make_arguments(numbers)
        self.passed = ", ".join(name for name in self.arguments if name not in ("keys", "all_totals"))
        self.lines = self.write(seed)

    def make_arguments(self, numbers):
        rows, pick = self.count * self.threads, self.random.choice
        types = [*self.random.sample(WHOLE, 2), pick(self.reals), pick(WHOLE + self.reals + COMPLEX * 4)]
        arrays = {f"a{at}": random_array(numbers, type, (rows, ROW)) for at, type in enumerate(types)}
        fields = [
            ("f0", pick(WHOLE)),
            ("f1", pick(REAL + COMPLEX)),
            ("f2", pick(WHOLE)),
            ("row", pick(WHOLE + REAL), 3),
        ]
        records = arrays["records"] = np.zeros((rows, 2), np.dtype(fields, align=pick([False, True])))
        for name in records.dtype.names:
            records[name] = random_array(numbers, records[name].dtype.name, records[name].shape)
        for name, type in ("wholes", "int64"), ("reals", "float64"), ("near", "complex128"):
            arrays[name] = np.zeros((rows, RESULTS), type)
        order = pick("CF")
        arguments = {name: np.array(array, order=order) for name, array in arrays.items()}
        arguments["all_totals"] = random_array(
            numbers, pick(["int32", "uint32", "int64", "uint64"]), (self.count, len(TOTALS))
        )
        arguments["keys"] = numbers.integers(0, 2**31, rows)
        scalars = [pick(WHOLE), pick(WHOLE), pick(self.reals)]
        return arguments | {f"s{at}": random_array(numbers, type, (1,))[0] for at, type in enumerate(scalars)}

    def first_scope(self):
        scope, records = Scope(numbers=[same("t", "int64"), same("i", "int64")]), self.arguments["records"]
        scope.numbers += [same(f"s{at}", self.arguments[f"s{at}"].dtype.name) for at in range(3)]
        scope.arrays = [same(f"a{at}[i]", self.arguments[f"a{at}"].dtype.name, length=ROW) for at in range(4)]
        scope.arrays.append(same("records[i, 1]['row']", records["row"].dtype.name, length=3))
        scope.fields = [(name, records[name].dtype.name) for name in records.dtype.names[:-1]]
        return scope

    def write(self, seed):
        type = self.random.choice(WHOLE[1:] + self.reals)
        constants = f"TABLE = np.array([3, 1, 4, 100, 5], np.{type})", "PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, -23, 29)"
        tables = [same("TABLE", type, length=5), same("PRIMES", "int64", length=10)]
        lines = [*map(same, constants)]
        for number in self.called:
            writer = Statements(f"{seed} {number}", self.rules, tables, f"kernel{number}", self.suits_lanes)
            lines += writer.function(f"i, t, key, totals, {self.passed}", self.first_scope(), self.cooperates)
        return lines

    @property
    def model(self):
        return "\n".join(each.model for each in self.lines)

    @property
    def source(self):
        entry = [DECORATORS[self.rules.dialect], f"def entry({', '.join(self.arguments)}):", "    i = grid(1)"]
        entry.append(f"    t = {'local_id(0)' if self.cooperates else f'i % {BLOCK}'}")
        for number in self.called:
            row = f"i + {number * self.threads}"
            entry.append(f"    kernel{number}({row}, t, keys[{row}], all_totals[{number}], {self.passed})")
        # Python drops the brackets that it does not need, so krn must agree with it on precedence.
        return ast.unparse(ast.parse("\n".join([HEADER, *(each.text for each in self.lines), *entry]))) + "\n"

    def run_model(self):
        """The arrays afterwards, the tolerance of each inexact result, and which rows the language determines."""
        wanted = copy.deepcopy(self.arguments)
        keys, totals = wanted.pop("keys").tolist(), wanted.pop("all_totals")
        tolerance, determined = np.zeros(wanted["near"].shape), np.ones(len(keys), bool)
        names = vars(oracle) | {"cmath": cmath, "math": math, "tolerance": tolerance}
        exec(self.model, names)
        for number in self.called:
            function, first = names[f"kernel{number}"], number * self.threads
            step = BLOCK if self.cooperates else 1
            for start in range(first, first + self.threads, step):
                names["block"] = {}
                rows = range(start, start + step)
                threads = [function(i, (i - first) % BLOCK, keys[i], totals[number], **wanted) for i in rows]
                try:
                    for _ in zip(*threads):
                        pass
                except oracle.Undetermined:
                    determined[start : start + step] = False
        return wanted | {"all_totals": totals}, tolerance, determined

    def run(self, krn, device):
        flags = [f"--size={self.threads}", *[f"--block={BLOCK}"] * self.cooperates, *self.flags]
        got, complaint = launch(krn, device, self.source, flags, self.arguments)
        if complaint:
            return Outcome(differences=[complaint])
        with np.errstate(all="ignore"):
            return self.compare(got, *self.run_model())

    def compare(self, got, wanted, tolerance, determined):
        agrees = {name: same_bits(got[name], wanted[name]) for name in got if name not in ("keys", "near")}
        close = (abs(got["near"] - wanted["near"]) <= tolerance) | np.isinf(tolerance)
        agrees["near"] = (close | same_bits(got["near"].ravel(), wanted["near"].ravel()).reshape(close.shape)).all(
            axis=1
        )
        totals_agree, outcome = agrees.pop("all_totals"), Outcome()
        for number in self.called:
            rows = np.arange(self.threads) + number * self.threads
            compared = rows[determined[rows]]
            outcome.kernels += bool(compared.size)
            outcome.threads += compared.size
            outcome.undetermined += self.threads - compared.size
            wrong = [(name, row) for name in agrees for row in compared[~agrees[name][compared]]]
            wrong += [("all_totals", number)] * bool(compared.size == self.threads and not totals_agree[number])
            for name, row in wrong[:1]:
                values = f"{got[name][row].tolist()}, not {wanted[name][row].tolist()}"
                outcome.differences.append(f"kernel{number}: {name}[{row}] is {values}")
        return outcome
