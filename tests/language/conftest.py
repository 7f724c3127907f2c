import cmath
import copy
import math
import operator
import re
import textwrap

import numpy as np
import pytest

from harness import Krn
from language import cpython

HEADER = "import cmath, math, operator\nimport numba\nimport numpy as np\nfrom numba import cuda\n"


def assert_close(got, wanted, name=""):
    """Integers exactly, floats to a few roundings of their type, and records field by field."""
    if got.dtype.names:
        for field in got.dtype.names:
            assert_close(got[field], wanted[field], f"{name}.{field}")
    elif got.dtype.kind in "fc":
        tolerance = 64 * np.finfo(got.dtype).eps if got.real.itemsize > 2 else 0
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance, err_msg=name)
    else:
        np.testing.assert_array_equal(got, wanted, err_msg=name)


class Language(Krn):
    def numba_file(self, source, name="k.py"):
        """Writes a file with the usual imports on top. Its own first line is then line 5."""
        return self.write(name, HEADER + textwrap.dedent(source).lstrip("\n"))

    def agrees(self, device, source, grid, block, shared=0, *, flags=(), **arguments):
        """Asserts that the kernel `k` leaves its arrays as it does in plain Python, and returns them."""
        file = self.numba_file(source)
        wanted = copy.deepcopy(arguments)
        with cpython.opened(self.folder / file) as names:
            names["k"][grid, block, 0, shared](**wanted)
        grid, block = (",".join(map(str, np.atleast_1d(sizes))) for sizes in (grid, block))
        launch = [f"--grid={grid}", f"--block={block}", f"--shared={shared}", f"--device={device}"]
        got = self.launch(file, "k", *launch, *flags, **arguments)
        for name, array in got.items():
            assert_close(array, wanted[name], name)
        assert any(array.tobytes() != arguments[name].tobytes() for name, array in got.items())
        return got

    def evaluates(self, device, expressions, dtype, prelude="", **columns):
        """Asserts each expression's value for each row of the columns. An expression that Python cannot evaluate
        comes in a pair with one that it can."""
        pairs = [(each, each) if isinstance(each, str) else each for each in expressions]
        lines = [f"{name} = {name}_[i]" for name in columns]
        lines += [f"out[i, {index}] = {text}" for index, (text, _) in enumerate(pairs)]
        head = f"{prelude}\n@cuda.jit\ndef k(out, {', '.join(name + '_' for name in columns)}):\n    i = cuda.grid(1)\n"
        file = self.numba_file(head + "".join(f"    {line}\n" for line in lines))
        arrays = {name + "_": np.asarray(column) for name, column in columns.items()}
        rows = list(zip(*(array.tolist() for array in arrays.values())))
        out = np.zeros((len(rows), len(pairs)), dtype)
        out = self.launch(file, f"--size={len(rows)}", f"--device={device}", out=out, **arrays)["out"]
        modules = {"math": math, "cmath": cmath, "np": np, "operator": operator}
        for index, (text, python) in enumerate(pairs):
            wanted = [eval(python, modules | dict(zip(columns, row))) for row in rows]
            assert_close(out[:, index], np.array(wanted, dtype), text)

    def errors(self, *words):
        """The errors of a command that fails, as (line, message, hint)."""
        text = self(*words, status=1).stderr
        found = re.findall(r"^\S+:(\d+):\d+: error: (.*)\n(?:[ \d]*\|.*\n)*(?:  hint: (.*))?", text, re.M)
        assert found, text
        return [(int(line), message, hint) for line, message, hint in found]


@pytest.fixture
def krn(tmp_path):
    return Language(tmp_path)
