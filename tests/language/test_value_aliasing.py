"""Names that share an array, a list or a struct. Most of these kernels are shrunk from differential/compare.py's."""

import textwrap

import numpy as np
import pytest


@pytest.fixture
def agrees(krn, device):
    """Runs a kernel's body on six threads, each with a row of `out`, of `short` and of `long`."""

    def run(body, helpers="", flags=(), **more):
        arrays = {"short": np.arange(48.0).reshape(6, 8), "long": np.arange(1800.0).reshape(6, 300) % 17, **more}
        head = f"@cuda.jit\ndef k(out, {', '.join(arrays)}):\n    i = cuda.grid(1)"
        source = f"{textwrap.dedent(helpers)}\n{head}{textwrap.indent(textwrap.dedent(body), '    ')}"
        krn.agrees(device, source, 1, 6, flags=flags, out=np.zeros((6, 8)), **arrays)

    return run


def test_a_loop_settles_where_a_name_holds_an_argument_and_then_new_arrays(agrees):
    agrees("""
        v = short[i, 1:5]
        for j in range(i):
            v[0] += 1
            v = v + j
        out[i, :4] = v
    """)


def test_two_names_share_an_array_of_an_earlier_trip(agrees):
    agrees("""
        a = b = np.zeros(3)
        kept = [a, np.ones(3)]
        for j in range(i):
            b[0] += 10
            kept[j % 2] = b
            for _ in range(j):
                a = a + 1
                if j != 2:
                    b = a[::-1]
                b[1] *= 2
        out[i, :3], out[i, 3:6] = a, b
        out[i, 6:] = kept[0].sum(), kept[1].sum()
    """)


def test_a_loop_carries_a_long_argument_or_a_new_array(agrees):
    agrees("""
        v = long[i]
        for j in range(i):
            v[1] += 1
            v = np.full(4, v[1] + j)[: j % 3 + 2]
        out[i, :2] = len(v), v[1]
    """)


def test_extents_are_found_behind_swaps_and_choices(agrees):
    body = """
        a, b = short[i], out[i]
        if i % 2:
            a, b = b, a
        for j in range(i):
            a, b = b, a
            c = a + j
            a[0] = 5
            b[1] = c[0]
    """
    agrees(body, flags=["-O0"])


def test_a_recursive_function_returns_an_array_that_it_was_passed(agrees):
    helpers = """
        def pick(depth, given):
            if depth == 0:
                return given, given[::-1]
            own = given * 2
            one, other = pick(depth - 1, own if depth % 2 else given)
            one[0] += 1
            given[1] += own[0]
            return one, other
    """
    body = """
        one, other = pick(i, short[i, :3])
        other[0] = -1
        out[i, :3], out[i, 3:6] = one, other
    """
    agrees(body, helpers)


def test_a_recursive_function_returns_a_list_that_it_was_passed(agrees):
    helpers = """
        def pick(depth, given):
            if depth == 0:
                return given, given
            return pick(depth - 1, [depth, given[0]] if depth == 3 else given)
    """
    body = """
        items = [i, 7]
        one, other = pick(i, items)
        one[1] += 100
        out[i, :3] = items[1], one[1], other[1]
    """
    agrees(body, helpers)


def test_lazy_arrays_in_a_list_are_chosen_when_the_kernel_runs(agrees):
    agrees("""
        rows = [long[i, :70] + j for j in range(2)]
        out[i, 0] = rows[i % 2][5]
    """)


def test_a_lazy_array_that_doubles_its_operations_is_computed(agrees):
    agrees("\nv = long[i, :70]" + "\nv = v + v" * 30 + "\nout[i, 0] = v[i]")


def test_a_swap_in_a_list_keeps_records_as_references(krn, device):
    source = """
        @kernel(size=1)
        def k(records):
            pair = [records[0], records[1]]
            pair[0], pair[1] = pair[1], pair[0]
            pair[0].x += 10
            pair[1].x += 20
    """
    records = np.array([(1,), (2,)], [("x", "i8")])
    got = krn.launch(krn.write("k.krn", source), f"--device={device}", records=records)
    assert got["records"]["x"].tolist() == [21, 12]


def test_a_name_that_may_hold_nothing_leaves_its_list_alone(agrees):
    helpers = """
        def clear(items):
            if items is not None:
                items[0] = 0
    """
    body = """
        items = [short[i, 1], short[i, 2]]
        for j, item in enumerate(items):
            items[0] += 1
            out[i, j] = item
            if i % 2:
                sometimes = items
        maybe = None
        if i > 2:
            maybe = items
        clear(maybe)
        out[i, 2:4] = items
    """
    agrees(body, helpers)


def test_a_loop_tells_its_outer_lists_from_its_inner_ones(agrees):
    body = """
        rows = [[1, 2], [3, 4]]
        for j in range(i):
            if j % 2:
                rows = [rows[1], rows[0]]
            rows[0] = [rows[1][0], j]
            rows[j % 2][1] += 10
        out[i, :4] = rows[0] + rows[1]
    """
    agrees(body)


def test_a_constructor_changes_none_of_its_other_arguments(agrees):
    helpers = """
        class Holder:
            def __init__(self, items):
                self.items = items
    """
    body = """
        items = [i, 2]
        holders = [Holder(items) for _ in range(2)]
        holders[1].items[0] += 5
        out[i, :2] = items[0], holders[0].items[0]
    """
    agrees(body, helpers)
