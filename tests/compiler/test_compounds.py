"""Structs, vectors and complex numbers stay so in the output, and mean there what they mean in NumPy."""

import re

import numpy as np
import pytest

from harness import assert_identical, unsanitized

COUNT = 1001
BODIES = """
    class Body:
        place: float32x3
        speed: float32x3
        turn: float32[2, 3]
        hits: int32

    @kernel(size=lambda bodies: len(bodies))
    def fall(bodies: Body[::1], copies: Body[::1], pull: float32x4[::1], row: int32):
        i = grid(1)
        speed = bodies[i].speed + pull[i].xyz
        for k in range(row + 1):
            bodies[i].turn[row, k] = speed.y
        bodies[i].speed = speed
        atomic.add(bodies.hits, i, 2)
        copies[i].place = bodies[i].place
"""
BODY = np.dtype([("place", "f4", 3), ("speed", "f4", 3), ("turn", "f4", (2, 3)), ("hits", "i4")])


def numbers(*shape):
    values = np.random.default_rng(len(shape)).integers(-9, 9, shape).astype(np.float32)
    values.flat[1:20:5] = -0.0, np.inf, -np.inf, np.nan
    return values


def random_records(dtype):
    """Its gaps are not zero."""
    return np.random.default_rng(1).integers(1, 64, COUNT * dtype.itemsize, np.uint8).view(dtype)


@pytest.mark.parametrize("target", ["cuda", "opencl"])
def test_elements_have_members(krn, target):
    file = krn.write("k.krn", BODIES)
    source = krn("emit", file, f"--target={target}").stdout
    vector = "float3" if target == "cuda" else "float32x3"
    assert f"{{\n    {vector} place;\n    {vector} speed;\n    float turn[2][3];\n    int hits;\n}} Body;" in source
    assert re.search(rf"{vector} speed = {{bodies\[i\]\.speed\.x \+ pull\[i\]\.x,", source)
    for line in "bodies[i].turn[row][k] = speed.y;", "bodies[i].speed = speed;", "= bodies[i].place;":
        assert line in source
    assert "&bodies[i].hits" in source
    assert "*)" not in source.partition(" fall(")[2]
    assert krn("check", file).stdout.endswith("ok\n")


def test_members_are_the_fields(krn, device):
    bodies, copies, pull = random_records(BODY), np.zeros(COUNT, BODY), numbers(COUNT, 4)
    got = krn.launch(krn.write("k.krn", BODIES), f"--device={device}", bodies=bodies, copies=copies, pull=pull, row=1)
    bodies["speed"] += pull[:, :3]
    bodies["turn"][:, 1, :2] = bodies["speed"][:, 1:2]
    bodies["hits"] += 2
    copies["place"] = bodies["place"]
    for name in BODY.names:
        np.testing.assert_array_equal(got["bodies"][name], bodies[name])
    assert_identical(got["copies"], copies)


LAYOUTS = {
    "gaps": ({"names": ["a", "b", "c"], "formats": ["f4", "f8", "i2"], "offsets": [4, 16, 26], "itemsize": 40}, True),
    "C's own gaps": (np.dtype([("a", "f4"), ("b", "f8"), ("c", "i2")], align=True), True),
    "packed": ([("a", "f4"), ("b", "f8"), ("c", "i2")], False),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_copy_leaves_the_gaps_alone(krn, device, layout):
    dtype, is_struct = np.dtype(LAYOUTS[layout][0]), LAYOUTS[layout][1]
    file = krn.write("k.krn", "@kernel\ndef k(out, given):\n    i = grid(1)\n    out[i] = given[len(given) - 1 - i]\n")
    given, out = random_records(dtype), np.full(COUNT * dtype.itemsize, 200, np.uint8).view(dtype)
    got = krn.launch(file, f"--device={device}", out=out, given=given)["out"]
    for name in dtype.names:
        out[name] = given[name][::-1]
    assert (krn.folder / "out.after.npy").read_bytes().endswith(out.tobytes())
    assert got.dtype == dtype
    assert ("out[i].b" in krn("emit", file, "out=out.npy", "given=given.npy", "--target=cuda").stdout) == is_struct


def test_a_struct_that_chooses_its_own_successor(krn, device):
    file = krn.write(
        "k.krn",
        """
        class Link:
            next: int32
            weight: float32

        @kernel
        def k(out, links: Link[::1], steps):
            i = grid(1)
            tile = shared(7, Link)
            if local_id(0) < 7:
                tile[local_id(0)] = links[local_id(0)]
            barrier()
            link = links[i].copy()
            for _ in range(steps):
                link = tile[link.next].copy()
            out[i] = link.weight
        """,
    )
    links = np.zeros(COUNT, [("next", "i4"), ("weight", "f4")])
    links["next"], links["weight"] = (np.arange(COUNT) * 3 + 1) % 7, numbers(COUNT)
    got = krn.launch(file, f"--device={device}", "--block=7", out=np.zeros(COUNT, "f4"), links=links, steps=3)["out"]
    at = links["next"][links["next"][links["next"]]]
    assert_identical(got, links["weight"][at])
    assert "Link tile[7]" in krn("emit", file, "out=float32[::1]", "steps=int32", "--target=cuda").stdout


def test_names_that_c_or_another_type_has(krn):
    file = krn.write(
        "k.krn",
        """
        class point:
            int: float32
            complex64: complex64
            padding: complex64

        class float3:
            point: point
            other: point

        @kernel
        def k(point: float3[::1], out: complex64[::1]):
            complex64 = point[grid(1)].point.complex64
            float3 = point[grid(1)].other.copy()
            for _ in range(len(out)):
                float3.padding *= complex64
                float3.complex64 *= float3.padding
            out[grid(1)] = float3.complex64 + float3.int
        """,
    )
    assert krn("check", file).stdout.endswith("ok\n")
    assert re.search(r"point\w*\[.*\]\.other", krn("emit", file, "--target=cuda").stdout)


@unsanitized
def test_arrays_that_overlap_by_half_an_element(device):
    import krn
    from krn import cuda

    @krn.kernel
    def k(first, second):
        i = 2 * krn.grid(1)
        first[i] = 1 + 2j
        second[i] = 3 + 4j
        first[i] += 10j

    with cuda.gpus[device]:
        floats = cuda.to_device(np.zeros(4 * 64 + 2, np.float32))
        k[1, 64](floats[:-2].view(np.complex64), floats[1:-1].view(np.complex64))
        assert floats.copy_to_host()[:-2].tolist() == [1, 13, 4, 0] * 64


# Each helper changes its argument, while the kernel still needs some of the old values and not others.
MOVES = """
    class Point:
        x: float32
        y: float32

        def turn(self):
            self.x, self.y = -self.y, self.x

        def move(self, other, steps):
            self.x = self.x + other.x * steps
            if self.x > other.y:
                self.y = self.y - other.y

    @kernel(size=lambda a: len(a))
    def k(a: float32[:, ::1], out: float32[:, ::1]):
        i = grid(1)
        point, way = Point(a[i, 0], a[i, 1]), Point(a[i, 2], a[i, 3])
        first = before = point.x
        for trip in range(i % 4):
            before = point.x
            point.move(way, 2)
            if trip == 2:
                break
            way.turn()
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = point.x, point.y, first, before
"""


def test_a_method_changes_the_callers_struct_in_place(krn):
    source = krn("emit", krn.write("k.krn", MOVES), "--target=cuda").stdout
    assert "point.x += way.x * 2.0f;" in source
    assert "point.y -= way.y;" in source
    assert not re.search("self|own_part|changed", source)


def test_a_struct_that_is_changed_in_place_leaves_its_old_numbers_alone(krn, device):
    a, wanted = numbers(COUNT, 4), np.zeros((COUNT, 4), np.float32)
    with np.errstate(invalid="ignore"):
        for i, (x, y, across, down) in enumerate(a):
            first = before = x
            for _ in range(i % 4):
                before, x = x, x + across * 2
                y = y - down if x > down else y
                across, down = -down, across
            wanted[i] = x, y, first, before
    got = krn.launch(krn.write("k.krn", MOVES), f"--device={device}", a=a, out=np.zeros_like(a))
    np.testing.assert_array_equal(got["out"], wanted)
