"""Rows, slices, records and arrays with no axes."""

import textwrap

import numpy as np
import pytest


def test_rows_and_negative_indices(krn, device):
    source = """
        def total(row):
            result = 0
            for j in range(len(row)):
                result += row[j] * (j + 1)
            return result

        def last_row(plane):
            return plane[-1]

        @cuda.jit
        def k(out, cube):
            i = cuda.grid(1)
            plane = cube[i]
            row = plane[1]
            row[-1] = -i
            cube[i][0][i - 4] += 100
            out[i, :6] = total(row), total(plane[:, 2]), last_row(plane)[-2], plane.T[3, 2], plane[..., 1][2], row.size
            out[i, 6:] = plane.ravel()[5], plane.reshape(2, -1)[1, 1], plane.flat[7], plane[None, 1].shape[0]
            out[i, 0] += plane.reshape(2 * i - 1, 12 if i < 2 else -1)[-1, 2]
    """
    krn.agrees(device, source, 1, 3, out=np.zeros((3, 10), np.int64), cube=np.arange(36).reshape(3, 3, 4))


def test_slices_with_bounds_known_only_when_run(krn, device):
    source = """
        def digest(part):
            result = len(part)
            for value in part:
                result = result * 7 + value
            return result

        @cuda.jit
        def k(out, data, steps):
            i, j, n = cuda.grid(3)
            start, stop, step = 2 * i - 8, 2 * j - 7, steps[n]
            out[i, j, n, :3] = digest(data[start:stop:step]), digest(data[start::step]), digest(data[:stop:step])
            out[i, j, n, 3:] = digest(data[start:stop]), digest(data[::step][1:][::-1])
    """
    out = np.zeros((9, 8, 4, 5), np.int64)
    krn.agrees(device, source, (1, 1, 4), (9, 8, 1), out=out, data=np.arange(1, 7), steps=np.array([1, -1, 2, -4]))


def test_slice_assignment(krn, device):
    source = """
        @cuda.jit
        def k(out, data):
            i = cuda.grid(1)
            mine = out[i]
            mine[:] = i
            mine[0, 1::2] = -1
            mine[1] = data
            mine[2, :3] = data[3:0:-1]
            mine[3:5] = data
            mine[3, 1:] = mine[3, :-1]
            mine[4, :-2] = mine[4, 2:]
            mine[5:7, 0] = 8, 9
            mine[6, i:].fill(2.5)
            np.sqrt(data, mine[7])
            np.add(mine[7], i, mine[7])
    """
    krn.agrees(device, source, 1, 3, out=np.zeros((3, 8, 5)), data=np.arange(5) * 1.5)


def test_one_variable_bound_to_different_arrays(krn, device):
    source = """
        TABLE = np.array([5.0, 6.0, 7.0])

        @cuda.jit
        def k(out, first, second):
            i = cuda.grid(1)
            old, new = first[i], second[i, ::2]
            for _ in range(i + 1):
                for j in range(3):
                    new[j] = old[j - 1] + 1
                old, new = new, old
            scratch = cuda.local.array(3, np.float64)
            scratch[:] = -2
            chosen = old if i == 0 else scratch if i == 1 else cuda.const.array_like(TABLE)
            out[i] = chosen[1] + (old, new)[i % 2][0]
    """
    first = np.arange(12.0).reshape(4, 3)
    krn.agrees(device, source, 1, 4, out=np.zeros(4), first=first, second=np.zeros((4, 6), order="F"))


def test_reductions_of_an_array(krn, device):
    source = """
        @cuda.jit
        def k(out, data):
            i = cuda.grid(1)
            a = data[i]
            out[i, :9] = a.sum(), a.prod(), a.mean(), a.min(), a.max(), a.var(), np.std(a), a.argmin(), np.argmax(a)
            out[i, 9:] = np.nansum(a), np.nanprod(a), np.nanmean(a), np.nanmin(a), np.nanmax(a), np.count_nonzero(a)
    """
    data = np.array([[[3, -1, 0], [7, 7, -1]], [[1, 2, np.nan], [-4, 0.5, 2]]])
    krn.agrees(device, source, 1, 2, out=np.zeros((2, 15)), data=data)


def test_arrays_with_no_axes(krn, device):
    source = """
        def put(place, value):
            place[()] = value

        @cuda.jit
        def k(a, b, total):
            before = a[()]
            same = a
            put(same, 5)
            b[...] = before + a[()] + a.ndim + a.size + len(a.shape) + math.sqrt(a)
            cuda.atomic.add(total, (), 2)
    """
    krn.agrees(device, source, 1, 1, a=np.array(2.5), b=np.array(0.0), total=np.array(7, np.int32))


@pytest.mark.parametrize("align", [True, False], ids=["aligned", "packed"])
def test_records(krn, device, align):
    fields = [("tag", "u1"), ("mass", "f8"), ("size", "i2"), ("v", "f4", (2, 2)), ("z", "c8")]
    source = f"""
        BODY = np.dtype({fields}, align={align})
        KINDS = np.array([(1, 0.5), (2, 4.0)], dtype=[("id", np.int32), ("weight", float)])

        def push(body, amount):
            body["v"][1, 0] += amount

        @cuda.jit
        def k(bodies, copies):
            i = cuda.grid(1)
            body = bodies[i]
            body["mass"] *= KINDS[i % 2]["weight"]
            push(body, i)
            body["z"] = complex(body["tag"], bodies["size"][i])
            spare = cuda.local.array(2, BODY)
            spare[1] = body
            spare[1]["tag"] = 9
            copies[i] = spare[1]
    """
    bodies = np.zeros(3, np.dtype(fields, align=align))
    bodies["tag"], bodies["mass"], bodies["size"] = [1, 2, 3], [1.5, 2.5, 3.5], [-1, 300, 7]
    krn.agrees(device, source, 1, 3, bodies=bodies, copies=np.zeros_like(bodies))


def test_record_fields_as_attributes(krn, device):
    file = krn.numba_file("""
        @cuda.jit
        def k(cells, settings):
            i = cuda.grid(1)
            cells[i].size += settings.size
            cells.heat[i] = settings.heat * i
            cuda.atomic.add(cells.count, 0, i)
    """)
    cell = np.dtype([("size", "i4"), ("count", "i4"), ("heat", "f8")])
    got = krn.launch(
        file, "--size=4", f"--device={device}", cells=np.ones(4, cell), settings=np.array((2, 0, 0.5), cell)
    )
    assert got["cells"].tolist() == [(3, 7, 0.0), (3, 1, 0.5), (3, 1, 1.0), (3, 1, 1.5)]


@pytest.mark.parametrize(
    "choice",
    [
        "x = b[at] if at % 3 else a[at]",
        pytest.param("x = (b if at % 3 else a)[at]", marks=pytest.mark.long),
        "x = a[at]\n    if at % 3:\n        x = b[at]",
        pytest.param("if at % 3:\n        x = b[at]\n    else:\n        x = a[at]", marks=pytest.mark.long),
    ],
    ids=["of elements", "of arrays", "by if", "by else"],
)
def test_a_choice_between_a_written_and_a_read_array_sees_the_stores(krn, device, choice):
    """NVIDIA's compiler would load both through the read-only cache, were `b` restricted."""
    body = f"for j in range(places.shape[1]):\n    at = places[i, j]\n    {choice}\n    a[i] += x"
    source = "@cuda.jit\ndef k(a, b, places):\n    i = cuda.grid(1)\n" + textwrap.indent(body, "    ")
    places = np.arange(64)[:, None] + np.zeros(9, int)
    krn.agrees(device, source, 1, 64, a=np.arange(64.0), b=np.ones(64), places=places)
    text = krn("emit", "k.py", "a=zeros:64", "b=zeros:64", "places=zeros:64x9:int64", "--target=cuda").stdout
    assert "const double *b," in text
