"""Scans, searches, sorts, selections, gathers and scatters from the command, against NumPy."""

import numpy as np
import pytest

from harness import assert_identical

ADD = "lambda a, b: a + b"
TABLE = np.random.default_rng(0).integers(-4, 5, (7, 43)).astype(np.float32)
SPECIAL = TABLE.copy()
SPECIAL[1, 5:10] = np.nan, -0.0, np.inf, -np.inf, np.nan
RECORDS = np.array([(1, 0.5), (2, 1.5), (3, 2.5)], [("id", "u1"), ("mass", "f4")])


def run(krn, device, *words, saved=("result",), **operands):
    spelled = [krn.spell(name, value) for name, value in operands.items()]
    done = krn("run", *words, *spelled, f"--device={device}", *(f"--save={name}=out_{name}.npy" for name in saved))
    assert done.stdout == ""
    results = [krn.load(f"out_{name}.npy") for name in saved]
    return results if len(saved) > 1 else results[0]


def test_scans(krn, device):
    file = krn.write("functions.krn", "def latest(a, b):\n    return b if b else a\n")
    assert_identical(run(krn, device, file, ADD, "--scan", a=TABLE), TABLE.cumsum())
    latest = np.frompyfunc(lambda a, b: b or a, 2, 1).accumulate(TABLE, 0).astype(np.float32)
    assert_identical(run(krn, device, file, "latest", "--scan", "--axis=0", a=TABLE), latest)
    got = run(krn, device, file, ADD, "--scan-exclusive", "--initial=5", "--axis=-1", a=TABLE)
    assert_identical(got, 5 + TABLE.cumsum(1) - TABLE)


def test_a_fused_map_takes_its_arguments_by_name_and_broadcasts(krn, device):
    file = krn.write("functions.krn", "def weighted(x, weight, shift):\n    return x * weight - shift\n")
    words = file, ADD, "--reduce", "--map=weighted", "--axis=1", "--initial=1"
    got = run(krn, device, *words, shift=2, weight=TABLE[0], x=TABLE)
    assert_identical(got, (TABLE * TABLE[0] - 2).sum(1) + 1)


def test_searches(krn, device):
    assert_identical(run(krn, device, "--argmin", a=TABLE), np.array(TABLE.argmin()))
    assert_identical(run(krn, device, "--argmax", "--axis=1", a=SPECIAL), SPECIAL.argmax(1))


def test_sorts_take_the_last_axis_unless_told(krn, device):
    assert_identical(run(krn, device, "--sort", a=SPECIAL), np.sort(SPECIAL, kind="stable"))
    assert_identical(run(krn, device, "--sort", "--axis=all", a=SPECIAL), np.sort(SPECIAL, None, kind="stable"))
    got = run(krn, device, "--argsort", "--axis=0", a=np.asfortranarray(SPECIAL))
    assert_identical(got, np.argsort(SPECIAL, 0, kind="stable"))


def test_sort_by_key_prints_both_arrays_and_moves_records(krn, device):
    done = krn("run", "--sort-by-key", "a=[30,10,20]", "keys=[3,1,2]", f"--device={device}")
    assert done.stdout == "sorted_keys = [1 2 3]\nsorted_values = [10 20 30]\n"
    saved = ("sorted_keys", "sorted_values")
    keys, values = run(krn, device, "--sort-by-key", saved=saved, keys=np.array([5, -1, 5]), values=RECORDS)
    assert keys.tolist() == [-1, 5, 5]
    assert_identical(values, RECORDS[[1, 0, 2]])


def test_selections(krn, device):
    assert_identical(run(krn, device, "--select", mask=TABLE > 0, a=SPECIAL), SPECIAL[TABLE > 0])
    assert_identical(run(krn, device, "--select", a=TABLE, mask=np.zeros(7, bool)), TABLE[:0])
    assert_identical(run(krn, device, "--nonzero", "--time", a=SPECIAL), np.flatnonzero(SPECIAL))
    done = krn("run", "--nonzero", "a=[0,4,0,5,6]", "result=[9,9]", "count=[0]", f"--device={device}")
    assert done.stdout == "result = [1 3]\ncount = [3]\n"


def test_gather_and_scatter(krn, device):
    indices = np.array([[6, -1], [0, 3]], np.int32)
    assert_identical(run(krn, device, "--gather", a=SPECIAL, indices=indices), SPECIAL.take(indices))
    assert_identical(run(krn, device, "--gather", "--axis=0", indices=indices, a=SPECIAL), SPECIAL[indices])
    wanted = TABLE.copy()
    wanted[:, [4, 2, 4]] = SPECIAL[:, 5:8]
    operands = {"source": SPECIAL[:, 5:8], "indices": np.array([4, 2, 4]), "table": TABLE}
    assert_identical(run(krn, device, "--scatter", "--axis=1", saved=["table"], **operands), wanted)
    assert (
        krn("run", "--scatter", "a=[1,2,3]", "indices=[-1]", "source=7", f"--device={device}").stdout == "a = [1 2 7]\n"
    )


@pytest.mark.parametrize(
    "words", [["--gather", "--save=result=out.npy"], ["--scatter", "source=1", "--save=a=out.npy"]]
)
def test_an_index_out_of_bounds_fails_and_saves_nothing(krn, device, words):
    done = krn("run", *words, "a=[1,2,3]", "indices=[3]", f"--device={device}", status=1)
    assert "out of bounds" in done.stderr
    assert not (krn.folder / "out.npy").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--sort", "--sort takes one array"),
        ("--sort a=3", "--sort takes one array"),
        ("--argmin a=[1] b=[2]", "--argmin takes one array"),
        ("--sort a=[1] --size=1", "'--sort' is applied to whole arrays"),
        ("--sort a=[1] result=2", "the result must be an array"),
        ("--sort a=[1] result=[1] result=[1]", "'result' is given twice"),
        ("--sort a=[1] --axis=1", "axis"),
        ("--sort a=[1] --save=sorted=out.npy", "no argument is named 'sorted'"),
        ("--sort-by-key a=[1] b=[2]", "the array 'keys' and one other"),
        ("--select a=[1] mask=True", "the mask must be an array"),
        ("--gather indices=[0]", "the array 'indices' and one other"),
        ("--scatter a=[1] indices=[0]", "a 'source'"),
        ("k.krn a=[1] --scan", "name the function to apply"),
        ("k.krn max a=[1] --scan-exclusive --initial=[1]", "--initial takes a number"),
    ],
)
def test_mistakes(krn, line, message):
    assert message in krn("run", *line.split(), status=1).stderr
