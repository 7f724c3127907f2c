"""Every math builtin, in each float type, with special values among ordinary ones."""

import re

import numpy as np
import pytest

from harness import ROOT, is_cpu, unsanitized
from math_builtins.functions import GROUPS, operands, wrong_elements

# Coprime to the 16 lanes of a vector, so special values fall in every lane, and some vectors have only one.
SPACING = 11


def kernel_of(functions):
    lines = ["@kernel", "def k(out, masked, mask, xs, ys, zs, ns):", "    i = grid(1)"]
    for guard, target in (("True", "out"), ("mask[i]", "masked")):
        lines.append(f"    if {guard}:")
        for row, function in enumerate(functions):
            text = re.sub(r"\b([xyzn])\b", rf"\1s[{row}, i]", function.text)
            lines.append(f"        {target}[{row}, i] = {text}")
    return "import numpy as np\n\n" + "\n".join(lines) + "\n"


@unsanitized
@pytest.mark.drivers
@pytest.mark.parametrize("remap", ["always", "never"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("group", GROUPS)
def test_each_element_is_right_whatever_its_neighbours(tmp_path, device, group, dtype, remap):
    import krn  # A sanitized build has none that Python can load.

    functions = GROUPS[group]
    runs = [operands(function, dtype, SPACING) for function in functions]
    is_shared = runs[0][2]
    # The plain run, the run with special values, and a ragged end.
    columns = [np.stack([np.r_[plain[i], mixed[i], mixed[i][:5]] for plain, mixed, _ in runs]) for i in range(4)]
    size, out = is_shared.size, np.full(columns[0].shape, 7, dtype)
    mask = np.random.default_rng(1).random(out.shape[1]) < 0.7
    got = {"out": out, "masked": out.copy()}
    (tmp_path / "k.krn").write_text(kernel_of(functions))
    kernel, arguments = krn.load(tmp_path / "k.krn", remap=remap).k, (*got.values(), mask, *columns)
    with krn.cuda.gpus[device]:
        kernel.over(mask.size)(*arguments)
        if remap == "always" and dtype != "float16" and is_cpu(device):
            assert re.search(r"\b(float|double)(4|8|16)\b", kernel.emit(*arguments, launch=kernel.over(mask.size)))

    faults = []
    for row, function in enumerate(functions):
        given, results, masked = [each[row] for each in columns], got["out"][row], got["masked"][row]
        bits, masked_bits = (each.view(f"u{each.itemsize}") for each in (results, masked))
        checks = {
            "is wrong": wrong_elements(function, results, *given),
            "is wrong under a mask": wrong_elements(function, masked, *given) & mask,
            "is stored outside the mask": (masked != 7) & ~mask,
            "changes under a mask": (bits != masked_bits) & mask & ~np.isnan(results),
            "changes with its neighbours": (bits[:size] != bits[size : 2 * size]) & is_shared,
        }
        for fault, places in checks.items():
            places = np.flatnonzero(places)
            samples = [f"{given[0][i]!s}, {given[1][i]!s}, {given[3][i]} gives {results[i]!s}" for i in places[:6]]
            faults += [f"{function.text} {fault} at {places.size} places: {'; '.join(samples)}"] * bool(samples)
    assert not faults, "\n".join(faults)


def test_no_math_function_is_left_out():
    table = (ROOT / "ir/infer/builtin_math.c").read_text()
    names = set(re.findall(r'^    (?:\w+\(|\{)"(\w+)[\w ]*", \d', table, re.M)) - {"popc", "clz"}
    tested = {name for group in GROUPS.values() for each in group for name in re.findall(r"math\.(\w+)", each.text)}
    assert len(names) > 40
    assert names - tested == set()
