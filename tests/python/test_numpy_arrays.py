"""Device arrays compute as NumPy's do. KRN_ARRAY_CASES sets the seeded cases for each family of array_sweep.py."""

import copy
import json
import math
import os
import pickle
import runpy
import weakref
from pathlib import Path

import numpy as np
import pytest

import krn
from harness import assert_identical
from krn import _native, cuda

HERE = Path(__file__).parent
SWEEP = runpy.run_path(str(HERE / "array_sweep.py"))
GRID = np.arange(1.0, 13.0).reshape(3, 4)


def assert_on_device(got, wanted):
    assert isinstance(got, cuda.DeviceNDArray)
    assert_identical(got.copy_to_host(), np.asarray(wanted))


@pytest.mark.parametrize("family", SWEEP["FAMILIES"])
@pytest.mark.parametrize("first", [0, pytest.param(1, marks=pytest.mark.long)], ids=["even", "odd"])
def test_seeded_lines_agree_with_numpy(device, family, first):
    faults = [SWEEP["check"](family, seed) for seed in range(first, int(os.environ.get("KRN_ARRAY_CASES", "10")), 2)]
    assert not any(faults), "\n".join(filter(None, faults))


@pytest.mark.parametrize("program", sorted((HERE / "programs").glob("*.py")), ids=lambda path: path.stem)
def test_programs_that_check_themselves(device, program):
    assert runpy.run_path(str(program))["d"].size


def test_integers_and_booleans_follow_numpy_and_not_the_kernel_language(device):
    values = np.array([0, 1, -1, 7, -7, 8, 64, 127, -128], np.int8)
    a, b, flags = values[:, None], values[None, :], values > 0
    x, y, truths = map(cuda.to_device, (a, b, flags))
    with np.errstate(all="ignore"):
        for ufunc in (np.multiply, np.floor_divide, np.remainder, np.fmod, np.left_shift, np.right_shift):
            assert_on_device(ufunc(x, y), ufunc(a, b))
    assert_on_device(truths + truths, flags)
    assert_on_device(~truths, ~flags)
    assert_on_device(y < 1000, b < 1000)
    assert_on_device(y**3, b**3)


def test_mistakes_raise_numpys_classes_and_change_nothing(device):
    d, whole = cuda.to_device(GRID), cuda.arange(4, dtype=np.int8)
    for kind, call in [
        (TypeError, lambda: whole.__iadd__(0.5)),
        (TypeError, lambda: d << 1),
        (TypeError, lambda: d + "text"),
        (TypeError, lambda: d.astype(np.int32, casting="safe")),
        (TypeError, lambda: float(d)),
        (OverflowError, lambda: whole + 300),
        (ValueError, lambda: whole**-1),
        (ValueError, lambda: d + whole[:3]),
        (ValueError, lambda: d @ d),
        (ValueError, lambda: d[:0].max()),
        (ValueError, lambda: d[:0].argmin()),
        (ValueError, lambda: d.sum(0, out=d[0, :3])),
        (ValueError, lambda: d.fill([1, 2, 3, 4])),
        (ValueError, lambda: d.setitem(d > 2, [1, 2])),
        (ValueError, lambda: bool(d > 2)),
        (np.exceptions.AxisError, lambda: d.sum(2)),
        (IndexError, lambda: d.setitem([0, 3], 0)),
        (IndexError, lambda: d[[0, 1], [0, 1, 2]]),
        (IndexError, lambda: d[whole > 0]),
        (IndexError, lambda: d[d]),
    ]:
        with pytest.raises(kind):
            call()
    assert_on_device(d, GRID)


def test_a_bad_value_on_the_device_is_reported_by_the_next_wait(device):
    d, index = cuda.to_device(GRID), cuda.to_device([4])
    # Row 0, column 4 must not be taken for row 1, column 0.
    for kind, call in [
        (IndexError, lambda: d[index]),
        (IndexError, lambda: d.setitem(([0], index), 0)),
        (ValueError, lambda: index**-index),
    ]:
        call()
        with pytest.raises(kind):
            cuda.synchronize()
    assert_on_device(d, GRID)


def test_a_number_on_the_device_acts_as_its_value(device):
    d = cuda.to_device(GRID)
    total, place = d.sum(), d.argmax()
    assert_on_device(total, GRID.sum())
    assert (str(total), f"{total:.2f}", f"{total}", round(total, 1)) == ("78.0", "78.00", "78.0", 78.0)
    assert (float(total), int(total), complex(total), total.item(), total.tolist()) == (78,) * 5
    assert (bool(total > 78), bool(total == 78), range(20)[place]) == (False, True, 11)
    assert_on_device(d.ravel()[place], 12.0)
    assert ({11: "found"}[place], len({total, d.sum()}), [0] * place, place * (1,)) == ("found", 1, [0] * 11, (1,) * 11)
    large = cuda.full(1, 2**60 + 1).max()
    assert (math.trunc(total / -5), math.floor(total / -5), math.ceil(large)) == (-15, -16, 2**60 + 1)
    assert np.array([total, total]).tolist() == [78, 78]


def test_programs_for_the_first_release_see_what_they_saw(device):
    d, equal, other = (cuda.to_device(each) for each in (GRID, GRID, np.zeros(1)))
    assert (bool(d), bool(other), bool(d[:0])) == (True, True, False)
    assert (d == None, d != None, d == "text") == (False, True, False)  # noqa: E711
    assert [None, 2.5, other, equal, d[0, :3], d].index(d) == 5
    assert d not in [equal, (1, 2)]
    assert ({d: 1, equal: 2}[d], d in weakref.WeakSet([d])) == (1, True)
    assert (type(np.sum(d)), json.dumps(np.mean(d)), f"{np.max(d):.1f}") == (np.float64, "6.5", "12.0")
    assert np.abs(d - GRID).max() < 1e-6
    assert np.allclose(d, GRID)
    assert np.array_equal(d, equal)
    assert (d == GRID).all()
    np.testing.assert_array_equal(np.abs(d), GRID)
    assert str(np.abs(d)) == str(GRID)
    assert_on_device(np.abs(d)[:, :3].ravel(), GRID[:, :3].ravel())
    host = same = GRID.copy()
    host += d
    assert host is same
    assert_identical(host, 2 * GRID)
    made = [np.zeros_like(d), np.ravel(d), np.concatenate([d, equal]), np.clip(d, 1, 2), np.where(d > 3, d, 0)]
    assert [type(each) for each in made] == [np.ndarray] * 4 + [cuda.DeviceNDArray]
    assert d.copy_to_host(np.empty_like(d)).tolist() == GRID.tolist()
    assert_identical(GRID[cuda.to_device([2])], GRID[[2]])
    assert not {"zeros", "arange"} & set(cuda.__all__)


def test_a_truth_that_could_be_either_is_refused(device):
    one, other = cuda.to_device([1.0]), cuda.to_device([1.0])
    with pytest.raises(ValueError, match="ambiguous"):
        bool(one == other)
    assert (bool(one == 1), bool(one != 1), bool(cuda.zeros(1)), bool(one == one)) == (True, False, False, True)


def test_what_the_device_cannot_do_goes_by_the_host(device):
    d, times = cuda.to_device(GRID), np.arange(3).astype("m8[s]")
    assert_identical(np.median(d, axis=0), np.median(GRID, axis=0))
    assert_identical(np.block([[d], [d]]), np.block([[GRID], [GRID]]))
    assert_identical(np.spacing(d), np.spacing(GRID))
    assert_identical(np.subtract.reduce(d), np.subtract.reduce(GRID))
    assert_identical(np.mean(d, 1, where=GRID != 2), np.mean(GRID, 1, where=GRID != 2))
    assert_identical(cuda.to_device(times) * 2, times * 2)
    assert np.add(d, np.ma.masked_greater(GRID, 2)).count() == 2
    assert_on_device(d.repeat(2, 0), GRID.repeat(2, 0))

    def change(a):
        np.fill_diagonal(a, 0)
        np.add.at(a, ([0, 0], [1, 1]), 1)
        np.spacing(a[1], out=a[2])
        np.compress([1, 0], a[:2], 0, a[1:2])
        a.put([3], -1)
        a[0, 0] = np.nan
        np.nan_to_num(a, False)
        return a

    assert_on_device(change(d), change(GRID.copy()))


def test_views_of_numpys_kind_of_array_write_through(device):
    z, wanted = cuda.zeros((2, 3), np.complex64), np.zeros((2, 3), np.complex64)
    for each in (z, wanted):
        each.T[0] = 1
        each.imag[1] = 2
        each.real = each.real + 1
    assert_on_device(z, wanted)


VIEWS = """
    np.flip(a); np.flip(a, (0, -1)); np.flipud(a); np.fliplr(a); np.rot90(a); np.rot90(a, -1, (2, 0)); a.mT; a.view()
    np.swapaxes(a, 0, 2); np.moveaxis(a, 0, -1); np.moveaxis(a, [2, 0], [0, 1]); np.expand_dims(a, (0, -2))
    np.atleast_1d(a[0, 0, 0, ...]); np.atleast_2d(a[0, 0], a)[0]; np.atleast_3d(a[0]); np.atleast_3d(a[0, 0])
    np.split(a, 2, 2)[1]; np.split(a, [1, -1, 9], 1)[1]; np.array_split(a, 3, -1)[1]; np.array_split(a, 5)[4]
    np.vsplit(a, 2)[1]; np.hsplit(a, [2])[0]; np.hsplit(a[0, 0], 2)[1]; a.T.ravel("K"); np.ravel(a.mT, "K")
"""


def test_numpys_functions_give_views_that_write_through(device):
    for line in VIEWS.strip().replace("\n", ";").split(";"):
        host = np.arange(24.0).reshape(2, 3, 4)
        d = cuda.asarray(host)
        got, wanted = (eval(line.strip(), {"np": np, "a": each}) for each in (d, host))
        assert_on_device(got, wanted)
        got[...], wanted[...] = -1, -1
        assert_on_device(d, host)
    assert type(np.flip(cuda.to_device(GRID))) is np.ndarray


def test_arranging_agrees_with_numpy(device):
    d = cuda.asarray(GRID)
    for call in [
        lambda a: np.roll(a, 5),
        lambda a: np.roll(a.T, (1, -6), (0, 1)),
        lambda a: np.roll(a, (1, 3), 1),
        lambda a: np.roll(a[:0], 1, 0),
        lambda a: np.broadcast_to(a[:, :1], (2, 3, 5)),
        lambda a: a[::-1].T.flatten("K"),
        lambda a: np.outer(a[:2], a[0]),
        lambda a: np.dot(np.astype(a, np.float32), 0.1),
        lambda a: np.clip(a, min=2, max=5),
        lambda a: a.take(-1, 1),
    ]:
        assert_on_device(call(d), call(GRID))
    for call in (lambda a: np.split(a, 2), lambda a: np.moveaxis(a, [0, 0], [0, 1]), lambda a: np.flip(a, 2)):
        with pytest.raises(ValueError, match=r"split|repeated|out of bounds"):
            call(d)
    assert (np.size(d, 1), np.result_type(d, 1j), d.T.flags.f_contiguous) == (4, np.complex128, True)


@pytest.mark.parametrize("side", ["left", "right"])
def test_searching_agrees_with_numpy(device, side):
    ordered = np.array([-np.inf, -1, -0.0, 0, 0.1, 2, 2, np.inf, np.nan, np.nan], np.float32)
    wanted = np.concatenate([ordered, [-2, 0.1, 1, 3]]).reshape(2, 7).T
    for host in (ordered, ordered[:0], ordered[1:8:2]):
        d = cuda.asarray(host)
        assert_on_device(d.searchsorted(cuda.asarray(wanted), side), host.searchsorted(wanted, side))
        assert_on_device(d.searchsorted(wanted[:0], side), host.searchsorted(wanted[:0], side))
        assert np.searchsorted(d, 0.1, side) == np.searchsorted(host, 0.1, side)


def test_a_product_with_long_sums_keeps_its_digits(device):
    host = np.random.default_rng(0).random((2**22 + 5, 3), np.float32)
    d = cuda.asarray(host)
    np.testing.assert_allclose((d.T[1:] @ d).get(), host.T[1:].astype(float) @ host, rtol=1e-5)
    whole = (host[:10_001] * 256).astype(np.uint8)
    assert_on_device(cuda.asarray(whole).T @ cuda.asarray(whole)[::-1], whole.T @ whole[::-1])


def test_a_new_shape_or_type_changes_the_array(device):
    d, host = cuda.asarray(GRID), GRID.reshape(2, 6)
    d.shape = 2, -1
    assert_on_device(d + 1, host + 1)
    d.dtype = np.int32
    assert_on_device(d, host.view(np.int32))
    with pytest.raises(ValueError, match="shape"):
        d.shape = 5


def test_records_are_picked_and_sorted_whole(device):
    host = np.array([(3, 0.5), (1, 1.5), (3, 2.5), (0, 3.5)], np.dtype([("cell", "i4"), ("x", "f4")]))
    d = cuda.to_device(host)
    keys, values = cuda.sort_by_key(d["cell"], d)
    assert_on_device(keys, np.sort(host["cell"]))
    assert_on_device(values, host[host["cell"].argsort(kind="stable")])
    assert_on_device(d[d["cell"] == 3], host[host["cell"] == 3])
    for each in (d, host):
        each[[0, 1]] = each[[3, 2]]
    assert_on_device(d.copy(), host)


def test_arrays_are_pickled_and_copied(device):
    for host in (GRID.T, np.zeros(2, "i4,f8"), np.array(2.5)):
        d = cuda.to_device(host)
        for other in (pickle.loads(pickle.dumps(d)), copy.copy(d), copy.deepcopy(d)):
            assert_on_device(other, host)
            assert other.strides == host.strides
            other.fill(1)
        assert_on_device(d, host)


def test_operands_of_several_streams_meet_on_the_devices_queue(device, monkeypatch):
    one, other, queues, operate = cuda.stream(), cuda.stream(), [], _native.operate
    monkeypatch.setattr(_native, "operate", lambda queue, *rest: queues.append(queue) or operate(queue, *rest))
    a, b, own = cuda.to_device(GRID, one), cuda.to_device(GRID, other), cuda.get_current_device()._queue
    results = [a + a, b + GRID, a + b, np.add(a, a, out=b)]
    assert queues == [one._queue, other._queue, own, own]
    assert [each.stream for each in results] == [one, other, 0, other]
    for each in results:
        assert_on_device(each, 2 * GRID)


def test_a_recording_meets_no_host_memory_and_no_wait(device, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_native, "device_property", lambda *arguments: 1)
        for name in ("array_wrap", "array_address", "select", "queue_wait"):
            patch.delattr(_native, name)
        d = cuda.arange(6.0) + cuda.ones(6)
        d[d > 4] = 0
        d[0] = 7
        total = np.sum(d)
    assert_on_device(total, 16.0)


def test_a_numbers_value_is_never_compiled_in(device, monkeypatch):
    texts, operate, d = set(), _native.operate, cuda.to_device(GRID)
    monkeypatch.setattr(_native, "operate", lambda *given: texts.add(given[2]) or operate(*given))
    for number in (3.25, 4.5, 5.75):
        assert_on_device((d + number).clip(number, 9), (GRID + number).clip(number, 9))
    assert len(texts) == 2


def test_importing_krn_leaves_the_operations_unloaded(python):
    assert python("import sys; cuda.zeros(3); print('krn._dispatch' in sys.modules)").stdout == "False\n"


def test_a_vectorized_function_scans_and_folds_a_map(device):
    add, latest = krn.vectorize(lambda a, b: a + b), krn.vectorize(lambda a, b: b if b % 3 == 0 else a)
    multiply, d = cuda.vectorize(["f8(f8, f8)"])(lambda a, b: a * b), cuda.to_device(GRID)
    assert_on_device(add.accumulate(d, 1), GRID.cumsum(1))
    assert_identical(add.accumulate(GRID, initial=10), GRID.cumsum(0) - GRID + 10)
    assert_identical(latest.accumulate(np.arange(5000)), np.arange(5000) // 3 * 3)
    assert add.reduce((d, GRID), axis=None, map=multiply) == (GRID * GRID).sum()
    assert_on_device(add.reduce(d, map=lambda x: x * x, initial=1), (GRID * GRID).sum(0) + 1)
    total = cuda.zeros(())
    assert add.reduce(d, axis=None, out=total) is total
    assert total == GRID.sum()


def test_an_initial_value_beyond_the_type_is_not_wrapped(device):
    least, add = krn.vectorize(lambda a, b: min(a, b)), krn.vectorize(lambda a, b: a + b)
    greatest, both = cuda.vectorize(lambda a, b: max(a, b)), krn.vectorize(lambda a, b: a & b)
    table = np.random.default_rng(0).integers(1, 200, (3, 70_001))
    for axis in (0, 1, None):
        for fold, values, initial, wanted in [
            (least, table + 2**62, np.inf, np.min),
            (least, table.astype("i4"), 2**63 - 1, np.min),
            (greatest, table.astype("u1"), -1, np.max),
            (greatest, table, -np.inf, np.max),
            (both, table.astype("u1") | 6, -1, np.bitwise_and.reduce),
        ]:
            np.testing.assert_array_equal(fold.reduce(values, axis=axis, initial=initial), wanted(values, axis))
    assert add.reduce(np.arange(5), initial=-1, out=np.zeros((), "u1")) == 9
    assert least.reduce(np.arange(5), initial=np.inf, map=lambda x: x + 3) == 3
    for fold, initial in [(add, np.inf), (add, np.nan), (greatest, 256), (least, -1)]:
        with pytest.raises(OverflowError, match="with this initial value, the result does not fit"):
            fold.reduce(np.arange(5, dtype="u1"), initial=initial, out=np.zeros((), "u1"))
    with pytest.raises(krn.ArgumentError, match=r"no elements to reduce.* cannot hold the initial value"):
        least.reduce(np.arange(0), initial=np.inf)
    with pytest.raises(krn.ArgumentError, match="holds float64, and cannot take complex128"):
        add.reduce(np.ones(3), initial=1j)
    for initial in (np.inf, np.nan, 0.5, 2**63, 2.0**63):
        with pytest.raises(krn.ArgumentError, match="made in int64, which cannot hold the initial value"):
            least.accumulate(np.arange(3), initial=initial)
    assert least.accumulate(np.array([5, 2, 3]), initial=np.inf, out=np.zeros(3)).tolist() == [np.inf, 5, 2]
    assert add.accumulate(np.array([5, 2, 3]), initial=1.0).tolist() == [1, 6, 8]


def test_an_elements_function_has_no_block(device):
    def share(x):
        return x / krn.block.sum(x)

    with pytest.raises(krn.CompileError, match="is applied to elements has no block"):
        krn.vectorize(share)(np.ones(1024))
    with pytest.raises(krn.CompileError, match="is applied to elements has no block"):
        krn.vectorize(lambda a, b: a + b).reduce(np.ones(1024), map=share)


def test_a_bad_index_among_several_arrays_is_given_no_other_number(device):
    table, rows = cuda.zeros((7, 5)), cuda.asarray([0, 1])
    table[rows, cuda.asarray([5, 2])] = 1
    with pytest.raises(IndexError, match="an index is out of bounds for its axis"):
        cuda.synchronize()
    assert np.argwhere(table.get()).tolist() == [[1, 2]]


def test_linspace_gives_its_step(device):
    for arguments in [(0, 1, 5), (0, 1, 5, False), (2, 3, 1), (2, 3, 0), (np.float32(1), np.float32(2), 4)]:
        (got, step), (wanted, wanted_step) = (each.linspace(*arguments, retstep=True) for each in (cuda, np))
        assert_on_device(got, wanted)
        np.testing.assert_equal(step, wanted_step)


def test_a_files_function_folds_a_map(device, tmp_path):
    (tmp_path / "k.krn").write_text(
        "@vectorize\ndef add(a, b):\n    return a + b\n@vectorize\ndef square(x):\n    return x * x\n"
    )
    module = krn.load(tmp_path / "k.krn")
    for mapping in (module.square, krn.Expression("lambda x: x * x")):
        assert module.add.reduce(GRID, axis=None, map=mapping) == (GRID * GRID).sum()
