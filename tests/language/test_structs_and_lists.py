"""Lists, structs, records, recursion, times and partial functions, beside plain Python."""

import numpy as np
import pytest

from language.conftest import assert_close

POINT = np.dtype([("x", "f4"), ("y", "f4")])
PARTICLE = np.dtype([("tag", "u1"), ("at", POINT), ("trail", POINT, 2), ("speed", "f8", 3)])


def numbers(krn, device, source, width):
    """`fill(out, i)` fills a thread's row of integers."""
    source = (
        source.replace("\n        ", "\n") + "\n@cuda.jit\ndef k(out):\n    fill(out[cuda.grid(1)], cuda.grid(1))\n"
    )
    krn.agrees(device, source, 1, 11, out=np.zeros((11, width), np.int64))


def test_lists_change_under_every_name(krn, device):
    source = """
        def grow(items, count):
            for k in range(count):
                items.append(items[-1] + items[-2])

        def fill(out, i):
            a = [i, 1]
            b = a
            grow(b, 3)
            a[i % 5] = 100
            rows = [[0] * 2 for _ in range(2)]
            same = [[0] * 2] * 2
            for k in range(i):
                rows[k % 2][k // 2 % 2] += k
                same[k % 2][0] += k
            c = a[:2] + [a.pop(0), len(b)]
            c.insert(1, 7)
            c.reverse()
            c += sorted(a, reverse=True)[:2]
            first, *rest = c
            rest[0] -= first
            out[:4], out[4:10] = a, rest
            out[10:14] = rows[0] + rows[1]
            out[14:18] = same[0][0], same[1][0], a is b, c.count(7)
    """
    numbers(krn, device, source, 18)


@pytest.mark.parametrize("length", [3, 70])
def test_a_loop_sees_changes_to_its_list_under_no_name(krn, device, length):
    source = f"""
        def fill(out, i):
            items = [i] * {length}
            for k, item in enumerate(items):
                out[0] = out[0] * 3 % 1009 + item
                if k < 2:
                    items[k + 1] += k + 5
                if k == i % 3:
                    items = [0] * {length}
    """
    numbers(krn, device, source, 1)


def test_comprehensions(krn, device):
    source = """
        def fill(out, i):
            x = 5
            out[:4] = [x * y + i for x in range(2) for y in (3, 4)]
            out[4] = sum(k * k for k in range(i) if k % 3)
            out[5] = max((k - 3) ** 2 for k in range(i + 1))
            out[6] = any(v > 8 for v in out[:4]) + 2 * all(k < 5 for k in range(i))
            out[4] += sum(x for x in (x, 1))
            out[7] = x + min([abs(v - 7) for v in out[:4]]) + math.prod(k + 1 for k in range(i))
            out[8:10] = tuple(a - b for a, b in zip(out[:2], out[2:4]))
    """
    numbers(krn, device, source, 10)


def test_classes(krn, device):
    source = """
        import copy
        from dataclasses import dataclass

        class Pair:
            def __init__(self, a, b=2):
                self.a = a
                self.b = b
            def __add__(self, other):
                return Pair(self.a + other.a, self.b + other.b)
            def __rmul__(self, factor):
                return Pair(factor * self.a, factor * self.b)
            def __iadd__(self, other):
                self.a += other.a
                return self
            def __neg__(self):
                return -1 * self
            def __lt__(self, other):
                return self.size < other.size
            def __getitem__(self, index):
                return self.b if index else self.a
            def __bool__(self):
                return self.a > 3
            def __call__(self, x):
                return self.a * x + self.b
            @property
            def size(self):
                return abs(self.a) + abs(self.b)
            @classmethod
            def both(cls, x):
                return cls(x, x)

        class Counted(Pair):
            def __init__(self, a):
                super().__init__(a, 7)
                self.count = 0
            def bump(self):
                self.count += 1
                return self.count

        @dataclass
        class Base:
            low: int
            high: int = 9

        @dataclass
        class Span(Base):
            inner: Pair = None
            def __post_init__(self):
                self.high += self.low

        ORIGIN = Pair(1) + Pair(2, 3)

        def fill(out, i):
            p, q = Pair(i), Pair.both(3)
            alias, own = p, copy.copy(p)
            p += 2 * q
            best = q
            for k in range(i):
                other = Pair(k, -k)
                if best < other:
                    best = other
                best.b += 1
            counted = Counted(i)
            span = Span(i, inner=p)
            span.inner.b = 50
            out[:6] = alias.a, own.a, alias[1], (-q + ORIGIN).size, best(10), q.b
            out[6:9] = counted.count + counted.bump() + counted.bump(), counted.size, span.high
            out[9:] = 1 if own else 0, isinstance(counted, Pair), best is q, max(own, q).a
            out[11] += 2 * (own == Pair(i)) + 4 * (p == alias)
    """
    numbers(krn, device, source, 13)


def test_each_instance_has_its_own_array_fields(krn, device):
    source = """
        import ctypes
        from dataclasses import dataclass, field

        class Plain(ctypes.Structure):
            _fields_ = [("at", ctypes.c_float * 2)]

        @dataclass
        class Made:
            at: np.ndarray = field(default_factory=lambda: np.zeros(2))
            count: int = field(default=3)

        def fill(out, i):
            plain, one, other = Plain((i, 1)), Made(), Made()
            plain.at[0] += 0.5
            one.at[0] = i
            out[:] = 2 * plain.at[0], one.at[0], other.at[0], one.count
    """
    numbers(krn, device, source, 4)


def particles(count, dtype=PARTICLE):
    values = np.zeros(count, dtype)
    generator = np.random.default_rng(0)
    values["tag"], values["speed"] = np.arange(count), generator.normal(size=(count, 3))
    for field in "xy":
        values["at"][field] = generator.normal(size=count)
        values["trail"][field] = generator.normal(size=(count, 2))
    return values


@pytest.mark.parametrize("is_aligned", [False, True], ids=["packed", "aligned"])
def test_records_nest(krn, device, is_aligned):
    source = """
        @cuda.jit
        def k(p, q):
            i = cuda.grid(1)
            own = p[i].copy()
            p[i]["trail"][1] = p[i]["trail"][0]
            p[i][-2][0] = p[i]["at"]
            p[i]["at"]["x"] += own["speed"] @ p[i][-1]
            p[i]["speed"] *= p[i]["trail"]["y"].sum()
            q[i] = own
    """
    dtype = np.dtype(PARTICLE.descr, align=is_aligned)
    krn.agrees(device, source, 1, 9, p=particles(9, dtype), q=np.zeros(9, dtype))


BODIES = """
class Point:
    x: float32
    y: float32

class Body:
    at: Point
    speed: float32x3
    mass: float64

    def energy(self):
        return 0.5 * self.mass * dot(self.speed, self.speed)

@kernel(size=lambda bodies: len(bodies), block=8)
def k(bodies: Body[:], energies):
    i, own = grid(1), local_id(0)
    tile, pair = shared(8, Body), private(2, Body)
    tile[own] = bodies[i]
    barrier()
    pair[i % 2] = tile[7 - own]
    pair[1 - i % 2] = Body(Point(1, 2), (0, 0, 1), 4)
    pair[0], pair[1] = pair[1], pair[0]
    body = pair[1 - i % 2].copy()
    body.at.y += pair[i % 2].at.y
    body.speed.xy = body.speed.yx
    energies[i] = body.energy() + pair[i % 2].energy()
    bodies[i] = body
"""


def test_structs_in_shared_and_private_arrays(krn, device):
    bodies = np.zeros(16, np.dtype([("at", POINT), ("speed", "f4", 3), ("mass", "f8")], align=True))
    bodies["at"]["x"], bodies["speed"], bodies["mass"] = np.arange(16), np.arange(48).reshape(16, 3), np.arange(16) + 1
    got = krn.launch(krn.write("k.krn", BODIES), f"--device={device}", bodies=bodies, energies=np.zeros(16))
    wanted = bodies.reshape(2, 8)[:, ::-1].ravel()
    wanted["at"]["y"] += 2
    wanted["speed"] = wanted["speed"][:, [1, 0, 2]]
    assert_close(got["bodies"], wanted)
    np.testing.assert_allclose(got["energies"], 0.5 * wanted["mass"] * (wanted["speed"] ** 2).sum(1) + 2)


def test_a_struct_is_a_type_on_the_command_line(krn):
    file = krn.write("k.krn", BODIES.replace("bodies: Body[:]", "bodies"))
    assert "ok" in krn("check", file, "bodies=Body[:]", "energies=float64[:]").stdout


def test_a_swap_of_records_keeps_numpys_meaning_in_numbas_dialect(krn, device):
    source = "@cuda.jit\ndef k(p):\n    p[0], p[1] = p[1], p[0]\n"
    krn.agrees(device, source, 1, 1, p=particles(2))
    np.save(krn.folder / "p.npy", particles(2))
    assert "a swap loses one record" in krn("check", krn.numba_file(source), "p=p.npy").stderr


def test_recursion(krn, device):
    source = """
        def fibonacci(n):
            return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

        def count_down(n, total=0):
            if n == 0:
                return total
            return count_down(n - 1, total + n)

        def is_even(n):
            return True if n == 0 else is_odd(n - 1)

        def is_odd(n):
            return False if n == 0 else is_even(n - 1)

        def sort(a, low, high):
            if low < high:
                at = low
                for k in range(low, high + 1):
                    if a[k] <= a[high]:
                        a[k], a[at] = a[at], a[k]
                        at += 1
                sort(a, low, at - 2)
                sort(a, at, high)

        def total(a):
            return a[0] if len(a) == 1 else total(a[: len(a) // 2]) + total(a[len(a) // 2 :])

        def walk(depth, way):
            if depth == 0:
                return way
            own = way * 2 + 1
            return walk(depth - 1, own) - walk(depth - 1, way[::-1].copy()) + own

        def fill(out, i):
            for k in range(9):
                out[k] = (k + 3) * (i + 5) % 11
            sort(out, 0, 8)
            out[9:13] = fibonacci(i), count_down(50 * i), is_even(7 * i), total(out[: 1 + i % 9])
            out[13:] = walk(i % 4, np.array([i, 1]))
    """
    numbers(krn, device, source, 15)


def test_recursion_on_slices_and_new_arrays(krn, device):
    source = """
        def mix(depth, one, other):
            if depth <= 0:
                return other
            one = one - other
            other = one if depth % 2 == 0 else other
            return mix(depth - 1, other, one * 2 + other[-1]) + 1

        def fill(out, i):
            out[:6] = 3, 1, 4, 1, 5, i
            out[6:8] = mix(i % 5, out[5:2:-2], out[1:3])
    """
    numbers(krn, device, source, 8)


def test_recursion_past_its_limit_is_a_fault(krn, device):
    file = krn.numba_file("""
        def depth(n):
            return 1 + depth(n - 1) if n > 1 else 1
        @cuda.jit
        def k(a):
            a[0] = depth(a[0])
    """)
    assert krn.launch(file, "--size=1", f"--device={device}", a=np.array([128]))["a"] == 128
    text = krn("run", file, "--size=1", f"--device={device}", krn.spell("a", np.array([129])), status=1).stderr
    assert "RecursionError: calls of 'depth' are nested more than 128 deep" in text


def test_partial_functions_and_inner_imports(krn, device):
    source = """
        import functools

        def line(x, slope, offset=0):
            return slope * x + offset

        double = functools.partial(line, slope=2)

        def fill(out, i):
            from math import isqrt as root
            import operator as op
            shifted = functools.partial(double, offset=i)
            i += 1
            out[:] = double(i), shifted(3), shifted(3, slope=5), functools.partial(op.sub, 100)(root(i))
    """
    numbers(krn, device, source, 4)


def test_times(krn, device):
    source = """
        START = np.datetime64("2024-02-28T12:00")

        @cuda.jit
        def k(days, spans, later, gaps, ratios):
            i = cuda.grid(1)
            later[i] = days[i] + 2 * spans[i] - np.timedelta64(1, "W")
            gaps[i] = abs(days[i] - START) if days[i] > START else -(spans[i] // 7)
            ratios[i] = spans[i] / np.timedelta64(90, "m"), np.isnat(days[i]), days[i] != days[i - 1]
    """
    days = np.array(["1969-12-31", "NaT", "2024-02-29", "2400-03-01", "1600-01-01"], "M8[D]")
    spans = np.array([5, -36, "NaT", 0, 1000], "m8[h]")
    arrays = {"later": np.zeros(5, "M8[s]"), "gaps": np.zeros(5, "m8[m]"), "ratios": np.zeros((5, 3))}
    krn.agrees(device, source, 1, 5, days=days, spans=spans, **arrays)
