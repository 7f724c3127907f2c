"""Hover, completion, signatures, definitions and symbols. A ‸ marks the cursor."""

import pytest

from lsp.client import CURSOR, Client, clean, quoted

SHAPES = clean('''
    SIDE = 4 * 4

    class Body:
        """A point mass."""
        mass: float32
        place: float32x3

        def weight(self, gravity=9.8):
            return self.mass * gravity

    def square(x):
        """Multiplies x by itself."""
        return x * x
    ''')
MAIN = clean("""
    import shapes
    from shapes import Body, square as squared

    def twice(value):
        doubled = value + value
        return doubled

    def alone(v: float32x2, n: int16):
        return v.x + n

    # krn: check a=float32[:, :] counts=int32[:]
    @kernel
    def k(a, counts, bodies: Body[:]):
        i, j = grid(2)
        total = 0
        for step in range(shapes.SIDE):
            total += twice(a[i, step])
        body = bodies[i]
        body.mass = body.weight() + squared(total)
        where = body.place
        counts[i] = twice(counts[j]) + a.shape[0] + sum([item * 2 for item in (1, 2)])
        a[i, j] = math.sqrt(total) + where.y
        atomic.add(counts, 0, 1)
    """)


@pytest.fixture(autouse=True)
def _shapes(tmp_path):
    (tmp_path / "shapes.krn").write_text(SHAPES)


def at(marked, text=MAIN):
    """The text, with the cursor in the one place that reads like this."""
    assert text.count(marked.replace(CURSOR, "")) == 1
    return text.replace(marked.replace(CURSOR, ""), marked)


def typing(line):
    """The text, with one more line in the middle of the kernel."""
    return MAIN.replace("    counts[i] =", f"    {line}\n    counts[i] =")


def hover(client, marked, name="k.krn"):
    found = client.ask("hover", marked, name)
    return found and [line for line in found["contents"]["value"].splitlines() if line and not line.startswith("```")]


def completions(client, marked, name="k.krn"):
    return {item["label"]: item for item in client.ask("completion", marked, name)}


@pytest.mark.parametrize(
    ("marked", "wanted"),
    [
        ("def k(‸a,", ["a: float32[:, :]"]),
        ("i, ‸j = grid", ["j: int64"]),
        ("for st‸ep in", ["step: int64"]),
        ("‸total = 0", ["total: int64"]),
        ("‸total +=", ["total: float32"]),
        ("sqrt(total‸)", ["float32"]),
        ("a[i, step‸]", ["float32"]),
        ("‸body = ", ["body: Body"]),
        ("body.‸mass =", ["mass: float32"]),
        ("where.‸y", ["y: float32", "A component of the vector. Several letters, as in `.xy`, give a vector."]),
        ("a.‸shape", ["shape: (int64, int64)", "The tuple of the extents."]),
        ("[‸item * 2", ["item: int64"]),
        ("‸doubled =", ["doubled: float32", "doubled: int64"]),
        ("def ‸twice", ["def twice(value)", "twice(value: float32)", "twice(value: int32)"]),
        ("‸twice(counts", ["def twice(value)", "-> int64"]),
        ("‸squared(total", ["def square(x)", "-> float32", "Multiplies x by itself."]),
        ("body.‸weight", ["def weight(self, gravity=9.8)", "-> float32"]),
        ("math.‸sqrt", ["sqrt(x)", "-> float32", "The square root."]),
        ("shapes.‸SIDE", ["SIDE = 16", "SIDE: int64"]),
        ("bodies: ‸Body", ["class Body(mass: float32, place: float32x3)", "A point mass."]),
        ("v.x + ‸n", ["n: int16"]),
        ("i, j ‸= grid", None),
        ("# krn: ‸check", None),
    ],
)
def test_hover(client, marked, wanted):
    assert hover(client, at(marked)) == wanted


def test_hover_on_a_function_of_a_module(client):
    assert hover(client, typing("shapes.‸square(total)")) == ["def square(x)", "-> float32", "Multiplies x by itself."]


def test_the_name_of_an_argument_leads_to_its_parameter(client):
    assert hover(client, typing("twice(‸value=1)")) == ["value", "A parameter of `twice`."]
    assert hover(client, typing("twice(‸total=1)")) is None
    assert client.ask("definition", typing("twice(‸value=1)"))["range"]["start"] == {"line": 3, "character": 10}
    found = client.ask("definition", typing("Body(‸mass=1)"))
    assert (found["uri"], found["range"]["start"]) == (client.uri("shapes.krn"), {"line": 4, "character": 4})


def test_completion_offers_open_files_as_modules(client):
    client.check(SHAPES, "shapes.krn")
    assert {"shapes", "math"} <= completions(client, "from ‸").keys()


def test_hover_with_broken_lines(client):
    broken = MAIN.replace("    body = ", "    if total >:\n        total = (1 +\n    body = ")
    assert hover(client, at("‸where = ", broken)) == ["where: float32x3"]
    assert hover(client, typing("x = (‸where +")) == ["where: float32x3"]


def test_hover_in_a_helper_whose_caller_is_in_another_file(client):
    marked = at("return ‸x * x", SHAPES)
    assert "# krn: check" in hover(client, marked, "shapes.krn")[0]
    client.check(MAIN)
    assert hover(client, marked, "shapes.krn") == ["x: float32"]


@pytest.mark.parametrize(
    ("line", "some", "none"),
    [
        ("‸", "total bodies twice squared shapes grid range float32 math atomic kernel for", "doubled square _bits"),
        ("x = max(1, tot‸", "total", "shape"),
        ("atomic.‸", "add cas", "grid _read float32"),
        ("y = (math.sq‸ +", "sqrt pi ldexp degrees", "grid ldexpf rad2deg"),
        ("np.linalg.‸", "norm det", "zeros"),
        ("shapes.‸", "SIDE Body square", "twice"),
        ("a.‸", "shape sum", "mass x"),
        ("if max(0, a[i, j].‸", "real astype", "shape bit_count"),
        ("i.‸", "bit_count", "shape"),
        ("import ‸", "math numpy", "grid"),
        ("for q in range(body.‸):", "mass place weight", "shape"),
        ("x = [1, bodies[twice(i)].place.‸", "x y z", "w mass"),
        ("bodies.‸", "mass shape", "x"),
        ("x = [1, 2].‸", "append index", "shape"),
        ("from shapes import ‸", "square", "grid"),
        ("# a.‸", "", "shape grid"),
        ("print('a.‸", "", "shape grid"),
        ("x = 1.‸", "", "shape grid"),
    ],
)
def test_completion(client, line, some, none):
    found = completions(client, typing(line)).keys()
    assert (set(some.split()) - found, set(none.split()) & found) == (set(), set())


def test_completion_at_the_ends_of_a_function(client):
    assert "total" in completions(client, MAIN + "\n    ‸")
    assert "total" not in completions(client, MAIN + "\n‸")
    assert "weight" in completions(client, at("return self.‸mass * gravity", SHAPES).replace("mass * gravity", ""))


def test_numba_names_follow_the_imports(client):
    start = "from numba import cuda as gpu\nfrom math import *\n@gpu.jit\ndef k(a):\n    "
    assert {"threadIdx", "syncthreads", "shared", "jit"} <= completions(client, start + "gpu.‸", "k.py").keys()
    assert completions(client, start + "i = gpu.threadIdx.‸", "k.py").keys() == {"x", "y", "z"}
    assert "shape" in completions(client, start + "a.‸", "k.py")
    names = completions(client, start + "‸", "k.py")
    assert ("sqrt" in names, "grid" in names) == (True, False)
    item = completions(client, start + "gpu.shared.‸", "k.py")["array"]
    assert (item["detail"], "share" in item["documentation"]["value"]) == ("array(shape, dtype, alignment=...)", True)


@pytest.mark.parametrize("owner", ["a", "a[i, j]", "where", "body", "(i, j)", "[i, j]", "warp", "math", "np"])
def test_whatever_is_offered_compiles(client, owner):
    names = completions(client, typing(f"{owner}.‸"))
    assert names
    assert client.check(typing("; ".join(f"{owner}.{name}" for name in names))) == []


@pytest.mark.parametrize(
    ("line", "label", "active"),
    [
        ("x = clamp(‸", "clamp(x, low, high)", "x"),
        ("x = clamp(a[i, j], (1, 2)[0], ‸", "clamp(x, low, high)", "high"),
        ("x = clamp(math.atan2(1, ‸), 2)", "atan2(x, y)", "y"),
        ("x = random_normal(1, i, dtype=‸", "random_normal(seed, index, draw=..., dtype=...)", "dtype=..."),
        ("x = max(1, 2, ‸", "max(*values)", "*values"),
        ("x = a[i].astype(‸", "astype(dtype)", "dtype"),
        ("x = body.weight(‸", "def weight(self, gravity=9.8)", "gravity=9.8"),
        ("x = Body(1, ‸", "class Body(mass: float32, place: float32x3)", "place: float32x3"),
    ],
)
def test_signature_help(client, line, label, active):
    found = client.ask("signatureHelp", typing(line))
    [signature] = found["signatures"]
    start, end = signature["parameters"][found["activeParameter"]]["label"]
    assert (signature["label"], label[start:end]) == (label, active)


def test_no_signature_outside_a_call(client):
    assert client.ask("signatureHelp", typing("x = clamp(1, 2, 3) + (‸")) is None


@pytest.mark.parametrize(
    ("marked", "file", "defined"),
    [
        ("sqrt(‸total)", "k.krn", "‸total = 0"),
        ("add(‸counts", "k.krn", "k(a, ‸counts"),
        ("i, ‸step]", "k.krn", "for ‸step"),
        ("[‸item * 2", "k.krn", "for ‸item"),
        ("‸twice(counts", "k.krn", "def ‸twice"),
        ("squared‸(total", "shapes.krn", "def ‸square"),
        ("‸square as", "shapes.krn", "def ‸square"),
        ("shapes.‸SIDE", "shapes.krn", "‸SIDE ="),
        ("‸shapes.SIDE", "shapes.krn", "‸SIDE ="),
        ("from ‸shapes", "shapes.krn", "‸SIDE ="),
        ("bodies: ‸Body", "shapes.krn", "class ‸Body"),
        ("body.‸place", "shapes.krn", "‸place:"),
        ("body.‸weight", "shapes.krn", "def ‸weight"),
    ],
)
def test_definition(client, marked, file, defined):
    found = client.ask("definition", at(marked))
    lines = at(defined, MAIN if file == "k.krn" else SHAPES).split(CURSOR)[0].split("\n")
    assert found["uri"] == client.uri(file)
    assert found["range"]["start"] == {"line": len(lines) - 1, "character": len(lines[-1])}


def test_definition_through_stars_that_form_a_cycle(client):
    (client.folder / "all.krn").write_text("from k import *\nfrom shapes import *\n")
    text = "from all import *\ndef f():\n    return square(grid(1)) + nothing\n"
    assert client.ask("definition", at("‸nothing", text)) is None
    assert client.ask("definition", at("‸grid", text)) is None
    assert client.ask("definition", at("‸square", text))["uri"] == client.uri("shapes.krn")


def test_symbols(client):
    def tree(symbols):
        assert all(quoted(SHAPES, symbol["selectionRange"]) == symbol["name"] for symbol in symbols)
        return [(each["name"], each["kind"], each["range"]["end"]["line"], *tree(each["children"])) for each in symbols]

    members = [("mass", 8, 4), ("place", 8, 5), ("weight", 6, 8)]
    wanted = [("SIDE", 14, 0), ("Body", 5, 8, *members), ("square", 12, 12)]
    assert tree(client.ask("documentSymbol", SHAPES + CURSOR)) == wanted


def test_a_client_that_can_do_little(tmp_path):
    with Client(tmp_path, capabilities={}) as client:
        symbols = client.ask("documentSymbol", SHAPES + CURSOR)
        assert [symbol.get("containerName") for symbol in symbols] == [None, None, "Body", "Body", "Body", None]
        assert client.ask("hover", at("‸total +="))["contents"] == {"kind": "plaintext", "value": "total: float32\n"}
        [signature] = client.ask("signatureHelp", typing("grid(‸"))["signatures"]
        assert signature["parameters"] == [{"label": "ndim"}]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_positions_count_utf16(client, ending):
    text = '\ufeff@kernel\ndef k(é: int8):\n    print("😀😀😀😀", ‸é, 1.5)\n'.replace("\n", ending)
    found = client.ask("hover", text)
    assert (quoted(client.texts["k.krn"], found["range"]), "é: int8" in found["contents"]["value"]) == ("é", True)
    assert client.ask("definition", "\ufeffN = 1; M = ‸N")["range"]["start"] == {"line": 0, "character": 1}
