"""Classes with the same fields keep their own methods, in records and in structs that are arguments."""

import textwrap

import numpy as np
import pytest

SHAPES = """
    class Shape:
        r: float32
        def size(self):
            return -1
        def radius(self):
            return self.r
        def grow(self):
            self.r += 1

    class Circle(Shape):
        def size(self):
            return 2 * self.r
        def rim(self):
            return 3 * self.size() + super().size()

    class Square(Shape):
        def size(self):
            return self.r * self.r
        def __bool__(self):
            return False

    class Scene:
        c: Circle
        s: Square
        cs: Circle[2]

    def as_circle(x: Circle):
        return x.size()

    def as_shape(x: Shape):
        return x.size()

    def grown(x: Circle):
        x.grow()
        return x.size()

    def nested(x, n):
        return x.size() if n <= 0 else 1 + nested(x, n - 1)
"""
ONE = np.dtype([("r", "f4")])
SCENE = np.dtype([("c", ONE), ("s", ONE), ("cs", ONE, 2)])


def write(krn, parameters, body, head=SHAPES):
    kernel = f"\n@kernel(size=1)\ndef k(o: float32[::1], {parameters}):\n"
    return krn.write("k.krn", textwrap.dedent(head) + kernel + textwrap.indent(textwrap.dedent(body), "    ") + "\n")


def run(krn, device, file, count, **arguments):
    return krn.launch(file, "--device", device, o=np.zeros(count, "f4"), **arguments)["o"].tolist()


def records(*radii):
    return np.array([(each,) for each in radii], ONE)


def test_a_declared_class_decides(krn, device):
    body = """
        o[0], o[1], o[2], o[3] = a[0].size(), b[0].size(), a[0].copy().size(), as_shape(b[0])
        o[4], o[5], o[6] = scene[0].c.size(), scene[0].s.size(), scene[0].copy().cs[1].size()
        o[7], o[8], o[9] = nested(a[0], int(b[0].r)), a.view(Square)[0].size(), as_circle(b[0])
        x = a[0] if o[0] > 100 else b[0]
        o[10] = x.radius()
    """
    file = write(krn, "a: Circle[:], b: Square[:], scene", body)
    scene = np.array([((3,), (5,), [(1,), (7,)])], SCENE)
    got = run(krn, device, file, 11, a=records(3), b=records(5), scene=scene)
    assert got == [6, 25, 6, 25, 6, 25, 14, 11, 9, 10, 5]


def test_a_record_of_several_classes_has_what_they_agree_on(krn, device):
    body = """
        o[0], o[1], o[2], o[3], o[4] = a[0].r, a[0].radius(), a[0].rim(), as_circle(a[0]), isinstance(a[0], Shape)
        x = a[0].copy()
        o[5] = grown(x)
        o[6], o[7] = x.r, x.rim()
        for i in range(int(x.r)):
            if i == 2:
                x = Square(10)
            x.grow()
        o[8] = x.radius()
    """
    assert run(krn, device, write(krn, "a", body), 9, a=records(3)) == [3, 3, 17, 6, 1, 8, 4, 23, 12]


@pytest.mark.parametrize(
    ("body", "what"),
    [
        ("o[0] = a[0].size()", "size"),
        ("o[0] = a[0].copy().size()", "size"),
        ("o[0] = 1 if a[0].copy() else 2", "__bool__"),
        ("o[0] = isinstance(a[0], Circle)", "isinstance"),
        ("o[0] = type(a[0])(1).r", "type"),
    ],
)
def test_a_class_is_not_guessed(krn, body, what):
    _, message, hint = krn.errors("check", write(krn, "a", body), krn.spell("a", records(3)))[0]
    assert f"'{what}' depends on the class of this record, which may be Shape, Circle or Square" in message
    assert "annotate" in hint


@pytest.mark.parametrize(
    "body",
    [
        "o[0] = (a[0] if o[1] else b[0]).size()",
        "o[0] = (a if o[1] else b)[0].copy().rim()",
        "o[0] = (c if o[1] else d).size()",
        "o[0] = (a[0], b[0])[int(o[1])].size()",
        "o[0] = as_shape(a[0] if o[1] else b[0])",
        "x = a[0]\nfor i in range(len(o)):\n    o[i] = x.size()\n    x = b[i]",
        "x = c\nfor i in range(len(o)):\n    o[i] = x.size()\n    x = d",
    ],
)
@pytest.mark.parametrize("types", [(), ("a=Circle[:]", "b=Square[:]")], ids=["annotated", "given"])
def test_two_classes_that_meet_have_no_one_method(krn, body, types):
    file = write(krn, f"{'a, b' if types else 'a: Circle[:], b: Square[:]'}, c: Circle, d: Square", body)
    assert "which is Circle or Square by the path" in krn.errors("check", file, *types)[0][1]


@pytest.mark.parametrize("flags", [(), ("--standalone",)], ids=["kernel", "standalone"])
def test_the_output_has_each_class_and_its_methods(krn, flags):
    body = "o[0], o[1], o[2], o[3] = a[0].size(), b[0].size(), c.size(), scene.c.size()"
    file = write(krn, "a, b: Shape[::1], c: Circle, scene: Scene", body)
    source = krn("emit", file, "a=Circle[::1]", "b=Square[::1]", "--target=cuda", *flags).stdout
    for part in "a: Circle[:]", "b: Square[:]", "const Circle *__restrict__ a", "const Square *__restrict__ b":
        assert part in source
    for part in "2.0f * a[0].r", "b[0].r * b[0].r", "2.0f * c_r", "2.0f * scene_c_r":
        assert part in source


def test_a_check_comment_names_the_class(krn):
    kernel = "@kernel\ndef k(o: float32[:], a, b):\n    o[0] = a[0].size() + b.size()\n"
    krn("check", krn.write("k.krn", f"{textwrap.dedent(SHAPES)}\n# krn: check a=Circle[:] b=Square\n{kernel}"))


@pytest.mark.parametrize("line", ["from shapes import Circle", "from shapes import *", "import shapes"])
def test_an_imported_class_is_found_by_its_fields(krn, line):
    krn.write("shapes.krn", "class Circle:\n    r: float32\n    def size(self):\n        return 2 * self.r\n")
    given, body = krn.spell("a", records(3)), "o[0] = a[0].size()"
    assert "2.0f * a[0].r" in krn("emit", write(krn, "a", body, line), given, "--target=cuda").stdout
    rival = f"{line}\nclass Square:\n    r: float32\n    def size(self):\n        return 0\n"
    assert "may be Circle or Square" in krn.errors("check", write(krn, "a", body, rival), given)[0][1]


def test_an_imported_class_is_a_struct_argument(krn):
    krn.write("shapes.krn", SHAPES)
    head = "from shapes import Circle, nested\nclass Own:\n    r: float32\n    def size(self):\n        return 0\n"
    file = write(krn, "c: Circle", "o[0] = c.size()\no[1] = nested(c, len(o))", head)
    assert "2.0f * c_r" in krn("emit", file, "--target=cuda").stdout
