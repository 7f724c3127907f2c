"""A record of a device array is a view, as one of a NumPy array is."""

import copy
import pickle

import numpy as np
import pytest

import krn
from krn import cuda

INNER = [("x", "f4"), ("m", "i2", (2, 3))]
FIELDS = [("p", "i1"), ("q", "f8"), ("v", "f4", (3,)), ("name", "U3"), ("inner", INNER), ("many", INNER, (2,))]


@pytest.fixture(params=[False, True], ids=["packed", "aligned"])
def host(request):
    records = np.zeros(3, np.dtype(FIELDS, align=request.param))
    records["p"], records["q"], records["name"] = [1, 2, 3], [0.5, 1.5, 2.5], ["a", "bc", "def"]
    records["v"] = np.arange(9).reshape(3, 3)
    return records


@cuda.jit
def double(record):
    record.q *= 2


@cuda.jit
def negate(array):
    array[cuda.grid(1)] *= -1


STORES = [
    "d[2]['p'] = 9",
    "d[-1]['q'] += 4",
    "d[0][1] = 7",
    "d[1]['name'] = 'xyz'",
    "d[2]['v'][1] = 3",
    "d[2]['v'][::-1] = d[0]['v']",
    "d[2]['v'][[0, 2]] = -1",
    "d[2]['v'][1:][0] = 30",
    "v = d[1]['v']; v *= 2",
    "d[1]['v'].fill(4)",
    "d[1]['v'][::-1].sort()",
    "d[0]['p'] = sum(bytes(d[1]['v'])) % 100",
    "np.add(d[0]['v'], 1, out=d[1]['v'])",
    "d[1]['inner']['m'][1][2] = 5",
    "d[1]['inner'] = (2.5, 7)",
    "d[1]['many'][1]['x'] = 6",
    "d[1]['many']['x'][0] = 6",
    "d[1][['p', 'q']]['q'] = 8",
    "for r in d: r['q'] = r['p'] * 10",
    "for row in d[0]['inner']['m']: row[0] = 1",
    "d[0] = d[2]",
    "d[:2] = [d[2], d[2]]",
    "d[:] = d[1]",
    "d[::-1][0]['p'] = 5",
    "d.reshape(3, 1)[2, 0]['p'] = 5",
    "d[1, ...][()]['p'] = 5",
]


@pytest.mark.parametrize("store", STORES)
def test_a_store_does_what_it_does_in_numpy(device, host, store):
    array = cuda.to_device(host)
    for each in (array, host):
        exec(store, {"d": each, "np": np})
    np.testing.assert_array_equal(array.copy_to_host(), host)


READS = [
    "r['q'], r[1], r[-3], r['inner']['x'], r['v'][2], r['v'][[2, 0]].tolist()",
    "len(r), r.dtype, r.shape, r.ndim, r.size, r.itemsize",
    "r == h, h == r, r != h, r == r, r.item()[:2], r.tolist()[3], tuple(r)[:2]",
    "np.array(r) == h, np.asarray(r).shape, r.copy() == h",
    "str(r), repr(r), f'{r}', '%s' % r, str(r['v'])",
    "pickle.loads(pickle.dumps(r)) == h, type(pickle.loads(pickle.dumps(r))), type(copy.deepcopy(r))",
    "r['v'].sum(), r['v'].tolist(), (2 * r['v'] + 1).tolist(), list(r['v']), np.mean(r['v']), len(r['v'])",
    "(r['v'] == h['v']).all(), r['inner']['m'].shape, r['v'] @ r['v'], 4 in r['v']",
]


@pytest.mark.parametrize("read", READS)
def test_a_read_gives_what_it_gives_in_numpy(device, host, read):
    names = {"h": host[1], "np": np, "pickle": pickle, "copy": copy}
    assert eval(read, names | {"r": cuda.to_device(host)[1]}) == eval(read, names | {"r": host[1]})


def test_copies_between_views_keep_the_fields_that_kernels_cannot_use(device, host):
    host["inner"]["x"] = [4, 5, 6]
    array = cuda.to_device(host)
    np.testing.assert_array_equal(array[::-2].copy_to_host(), host[::-2])
    np.testing.assert_array_equal(array[None].T.copy_to_host(), host[None].T)
    array[::2], host[::2] = array[1:], host[1:].copy()
    np.testing.assert_array_equal(array.copy_to_host(), host)


def test_a_record_sees_later_changes_and_keeps_its_memory(device, host):
    array = cuda.to_device(host)
    record, field = array[0], array[0]["v"]
    array[0] = host[2]
    del array
    assert record == host[2]
    np.testing.assert_array_equal(field, host[2]["v"])


@pytest.mark.parametrize(
    "use",
    [
        "h[0] = d[1]",
        "h[:2] = d[2]",
        "h[...] = np.array(list(d)[::-1])",
        "h[:2] = np.array([d[2], d[1]], h.dtype)",
        "h['inner'][0] = d[1]['many'][1]",
        "h['p'][0] = isinstance(d[0], np.void) * 7",
        "r = d[1]; r['q'] = 8; r['v'][2] = -1; h[0] = r",
        "r = d[1]; double(r); h[0] = r",
        "r = d[1]; d[1] = d[2]; h['q'][0] = r.item()[1]",
        "r = copy.deepcopy(d[1]); d[1] = d[2]; h[0] = r",
        "h[0] = np.array([d[1]])[0]; h['q'][1] = np.array([d[2]])[0]['q']",
    ],
)
def test_numpy_takes_a_record_as_its_own(device, host, use):
    def double_on_host(record):
        record["q"] *= 2

    host["many"]["x"] = np.arange(6).reshape(3, 2)
    got, expected, names = host.copy(), host.copy(), {"np": np, "copy": copy}
    exec(use, names | {"h": expected, "d": host.copy(), "double": double_on_host})
    exec(use, names | {"h": got, "d": cuda.to_device(host), "double": double[1, 1]})
    assert (got == expected).all()
    assert (got != host).any()


def test_fields_are_attributes(device, host):
    array = cuda.to_device(host)
    array[1].p, array[1].inner.x, array[1].v[0] = 7, 8, 9
    record = array.copy_to_host()[1]
    assert (record["p"], record["inner"]["x"], record["v"][0], array[1].q) == (7, 8, 9, 1.5)


def test_kernels_write_through_records_and_fields(device, host):
    array = cuda.to_device(host)
    for number in (0, 2, 2):
        double[1, 1](array[number])
    negate[1, 3](array[1]["v"])
    captured = array[1]

    @cuda.jit
    def bump():
        captured.p += 1

    bump[1, 1]()
    host["q"] *= [2, 1, 4]
    host[1]["v"] *= -1
    host[1]["p"] += 1
    np.testing.assert_array_equal(array.copy_to_host(), host)


def test_one_record_goes_to_the_device_and_back(device, host):
    record = cuda.to_device(host[1])
    assert isinstance(record, cuda.devicearray.DeviceRecord)
    assert cuda.to_device(record) is record
    assert krn.typeof(record) == krn.typeof(host[1])
    record["q"] = 4
    double[1, 1](record)
    record.copy_to_host(host[0])
    assert (host[0]["p"], host[0]["q"], host[1]["q"]) == (2, 8, 1.5)
    record.copy_to_device(host[2])
    assert record.copy_to_host() == host[2]


def test_a_record_on_the_device_serves_as_an_array_of_no_axes(device, host, tmp_path):
    record = cuda.to_device(host[1])
    for view in (record.reshape(1), record.ravel(), cuda.as_cuda_array(record).reshape(1)):
        double[1, 1](view[0])
    assert ({record: 1}[record], record.q) == (1, 1.5 * 8)
    (tmp_path / "k.krn").write_text("@kernel\ndef k(out):\n    out[grid(1)] = TABLE[grid(1)]\n")
    out = np.zeros(3)
    krn.load(tmp_path / "k.krn", bind={"TABLE": record["v"]}).k(out)
    assert out.tolist() == [3, 4, 5]


def test_a_record_uses_its_arrays_stream(device, host):
    stream, other = cuda.stream(), cuda.stream()
    array = cuda.to_device(host, stream)
    double[1, 1, stream](array[1])
    array[1]["q"] += 1
    assert (array[1].stream, array.getitem(1, other).stream, array[1]["q"]) == (stream, other, 4)


def test_a_store_that_cannot_reach_the_device_is_refused(device, host):
    array = cuda.to_device(host)
    for store, kind in [
        ("d[0]['absent'] = 1", ValueError),
        ("d[0][6] = 1", IndexError),
        ("d[0].absent = 1", AttributeError),
        ("d[0]['v'][3] = 1", IndexError),
        ("d[0]['v'].reshape(3, 1)[0] = 1", ValueError),
        ("d[0].copy_to_device(np.zeros(()))", TypeError),
    ]:
        with pytest.raises(kind):
            exec(store, {"d": array, "np": np})
    np.testing.assert_array_equal(array.copy_to_host(), host)
