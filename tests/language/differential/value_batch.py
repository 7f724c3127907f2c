"""One launch of generated kernels of values, and the same text in plain Python."""

import ast
import copy
import functools
import random
import re
import types

import numpy as np

from language.differential.batch import DECORATORS, Outcome, launch
from language.differential.oracle import Undetermined
from language.differential.value_expressions import FLOAT, INT, LONG, SHORT, SIDE
from language.differential.value_statements import INEXACT_RESULTS, RESULTS, ValueStatements

HEADER = "import copy, functools\nimport numpy as np\nfrom numba import cuda\nfrom krn import grid, kernel\n"
FLAGS = [[], [], ["--remap=always"], ["-O0"], ["--checked"]]
LARGEST_EXACT = 2.0**44  # a sum of a long array of such multiples of a quarter still fits in a float64
STABLE_NUMPY = types.SimpleNamespace(**vars(np) | {"argsort": functools.partial(np.argsort, kind="stable")})


def random_array(numbers, element, shape):
    """A third of the threads get NaN and infinities, which would hide most differences if all did."""
    values = numbers.integers(-9, 10, shape) * (numbers.random(shape) < 0.9)
    if element == INT:
        return values
    is_awkward = (0.15 * (numbers.random(shape[0]) < 0.33) > numbers.random(shape).T).T
    return np.where(is_awkward, numbers.choice([np.nan, np.inf, -np.inf, -0.0], shape), values * 0.75)


def exact(value):
    if isinstance(value, (int, float, np.number, np.ndarray)):
        size = np.abs(np.asarray(value, float))
        if ((size > LARGEST_EXACT) & (size < np.inf)).any():
            raise Undetermined
    return value


def read_first(value):
    return value.copy() if isinstance(value, np.ndarray) else value


class Watcher(ast.NodeTransformer):
    """Gives up on a thread whose numbers grow until they would be rounded."""

    def visit_BinOp(self, node):
        return ast.Call(ast.Name("watch", ast.Load()), [self.generic_visit(node)], [])

    visit_Call = visit_BinOp

    def visit_Assign(self, node):
        """In a[2::2] = a[5:9], NumPy breaks its own rule that a store under overlap reads all its elements first."""
        if ast.unparse(self.generic_visit(node).targets[0]).endswith(("[:]", "[...]")):
            node.value = ast.Call(ast.Name("read_first", ast.Load()), [node.value], [])
        return node


class ValueBatch:
    def __init__(self, seed, only=None):
        """With `only`, the entry point calls just that kernel."""
        pick, numbers = random.Random(seed).choice, np.random.default_rng(seed)
        self.seed, self.flags, self.dialect = seed, pick(FLAGS), pick(["krn", "numba"])
        self.count, self.threads, ragged = 5, pick([5, 7]), pick([1, 2, 3, 6, 7, 17, 33, 67])
        self.called = range(self.count) if only is None else [only]
        self.arguments = self.make_arguments(numbers, ragged, pick("CCF"))
        self.passed = ", ".join(name for name in self.arguments if name != "keys")
        writers = [ValueStatements(f"{seed} {number}", ragged, f"kernel{number}") for number in self.called]
        self.text = "\n".join(line for writer in writers for line in writer.function(f"i, key, {self.passed}"))

    def make_arguments(self, numbers, ragged, order):
        rows = self.count * self.threads
        shapes = {"short": (SHORT,), "square": (SIDE, SIDE), "long": (LONG,), "ragged": (ragged,)}
        arrays = {
            f"{name}_{element}": random_array(numbers, element, (rows, *shape))
            for name, shape in shapes.items()
            for element in (INT, FLOAT)
        }
        records = arrays["records"] = np.zeros((rows, 2), [("x", FLOAT), ("n", INT), ("v", FLOAT, 3)])
        for name in records.dtype.names:
            records[name] = random_array(numbers, records[name].dtype.name, records[name].shape)
        arrays |= {"exact": np.zeros((rows, RESULTS)), "near": np.zeros((rows, INEXACT_RESULTS))}
        arrays["keys"] = numbers.integers(0, 2**31, rows)
        return {name: np.array(array, order=order) for name, array in arrays.items()}

    @property
    def source(self):
        entry = [DECORATORS[self.dialect], f"def entry({', '.join(self.arguments)}):", "    i = grid(1)"]
        for number in self.called:
            row = f"i + {number * self.threads}"
            entry.append(f"    kernel{number}({row}, keys[{row}], {self.passed})")
        return ast.unparse(ast.parse("\n".join([HEADER, self.text, *entry]))) + "\n"

    def rows_of(self, number):
        return range(number * self.threads, (number + 1) * self.threads)

    def run_model(self):
        """The arrays afterwards, and which rows stayed exact."""
        wanted = copy.deepcopy(self.arguments)
        keys, determined = wanted.pop("keys").tolist(), np.ones(self.count * self.threads, bool)
        names = {"np": STABLE_NUMPY, "copy": copy, "functools": functools, "watch": exact, "read_first": read_first}
        exec(compile(ast.fix_missing_locations(Watcher().visit(ast.parse(self.text))), "model", "exec"), names)
        for number in self.called:
            for i in self.rows_of(number):
                try:
                    with np.errstate(all="ignore"):
                        names[f"kernel{number}"](
                            i, keys[i], **wanted | {"records": wanted["records"].view(np.recarray)}
                        )
                except Undetermined:
                    determined[i] = False
        return wanted, determined

    def run(self, krn, device):
        """Kernels that together pass the device's limit on private memory, or krn's on size, run one by one."""
        try:
            return self.run_together(krn, device)
        except AssertionError as failure:
            if len(self.called) == 1 or not re.search("bytes of local arrays|too large to compile", str(failure)):
                raise
        outcomes = [vars(ValueBatch(self.seed, number).run(krn, device)) for number in self.called]
        return Outcome(**{name: sum((each[name] for each in outcomes), zero) for name, zero in vars(Outcome()).items()})

    def run_together(self, krn, device):
        wanted, determined = self.run_model()
        # Threads share no element. A loop may still load another's from a safe offset, and not use it.
        flags = [f"--size={self.threads}", *self.flags]
        got, complaint = launch(krn, device, self.source, flags, self.arguments, finds_races=False)
        if complaint:
            return Outcome(differences=[complaint])
        for arrays in got, wanted:
            records = arrays.pop("records")
            arrays |= {f"records.{name}": records[name] for name in records.dtype.names}
        outcome = Outcome()
        for number in self.called:
            compared = [i for i in self.rows_of(number) if determined[i]]
            outcome.kernels += bool(compared)
            outcome.threads += len(compared)
            outcome.undetermined += self.threads - len(compared)
            for name in wanted:
                one, other, tolerance = got[name][compared], wanted[name][compared], 1e-9 * (name == "near")
                wrong = np.argwhere(~np.isclose(one, other, tolerance, tolerance, equal_nan=True))
                if len(wrong):
                    at = tuple(wrong[0].tolist())
                    place = [compared[at[0]], *at[1:]]
                    outcome.differences.append(f"kernel{number}: {name}{place} is {one[at]}, not {other[at]}")
                    break
        return outcome

    def symptom(self, krn, device):
        """What is wrong, with no names or numbers. None if nothing is, or if Python cannot run the text."""
        try:
            return "a wrong value" if self.run(krn, device).differences else None
        except AssertionError as failure:
            message = re.search(r"error: (.*)", str(failure))
            return re.sub(r"'.*?'|\d+", "", message[1] if message else str(failure))[:40]
        except Exception:
            return None

    def shrink(self, krn, device):
        """Simplifies the text for as long as the symptom stays."""
        symptom, tree = self.symptom(krn, device), ast.parse(self.text)

        def stays():
            self.text = ast.unparse(tree)
            return self.symptom(krn, device) == symptom

        for simplify in SIMPLIFICATIONS if symptom else ():
            simplify(tree, stays)
        self.text = ast.unparse(tree)


def drop_statements(node, stays):
    for block in (getattr(node, name, []) for name in ("body", "orelse")):
        for at in reversed(range(len(block))):
            statement, whole = block[at], list(block)
            for rest in [[]] + [getattr(statement, "body", [])] * isinstance(statement, (ast.If, ast.For, ast.While)):
                block[:] = whole[:at] + rest + whole[at + 1 :] or [ast.Pass()]
                if stays():
                    break
            else:
                block[:] = whole
                drop_statements(statement, stays)


def lift_operands(node, stays):
    """Puts an operand in the place of its operation."""
    for name, field in ast.iter_fields(node):
        holder = field if isinstance(field, list) else vars(node)
        for key in range(len(field)) if holder is field else [name]:
            while (
                isinstance(holder[key], (ast.BinOp, ast.IfExp, ast.Call))
                and "key >>" not in ast.unparse(holder[key])[:9]
            ):
                whole = holder[key]
                operands = [getattr(whole, part, None) for part in ("left", "right", "body", "orelse")]
                operands += [*whole.args, getattr(whole.func, "value", None)] if isinstance(whole, ast.Call) else []
                for holder[key] in filter(None, operands):
                    if stays():
                        break
                else:
                    holder[key] = whole
                    break
            if isinstance(holder[key], ast.AST) and not isinstance(holder[key], (ast.Subscript, ast.Compare)):
                lift_operands(holder[key], stays)


SIMPLIFICATIONS = [drop_statements, lift_operands, drop_statements]
