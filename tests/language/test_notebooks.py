import json

import numpy as np
import pytest

KERNEL = "@cuda.jit\ndef k(out):\n    i = cuda.grid(1)\n    out[i] = SCALE * i\n"


def cells(kernel=KERNEL, key="source"):
    code = [
        "!pip install numba\n%load_ext autoreload\nfrom numba import cuda",
        "%%bash\nSCALE=9\necho '''",
        "  SCALE = 3\n  print('é')",
        "",
        "%%time\n" + kernel,
        "k[1, 4](out)\nSCALE = 5",
    ]
    prose = {"cell_type": "markdown", "source": ["SCALE = 7\n", "It's (prose"]}
    outputs = [{"output_type": "stream", "text": ["SCALE = 8\n"]}]
    return [prose, *({"cell_type": "code", key: text.splitlines(True), "outputs": outputs} for text in code), prose]


def joined(cell):
    return cell | {"source": "".join(cell["source"]).replace("\n", "\r\n")}


FORMS = {
    "jupyter": json.dumps({"cells": cells(), "nbformat": 4}, indent=1, ensure_ascii=False),
    "on one line, with whole sources": json.dumps({"cells": [joined(cell) for cell in cells()]}),
    "saved on Windows": "\ufeff" + json.dumps({"cells": cells()}, indent=1).replace("\n", "\r\n"),
    "version 3": json.dumps({"worksheets": [{"cells": cells(key="input")}], "nbformat": 3}),
}


@pytest.mark.parametrize("form", FORMS)
def test_code_cells_are_read_as_one_file(krn, device, form):
    (krn.folder / "lesson.ipynb").write_bytes(FORMS[form].encode())
    assert krn.launch("lesson.ipynb", f"--device={device}", out=np.zeros(4))["out"].tolist() == [0, 3, 6, 9]


def test_diagnostics_name_the_cell_and_its_line(krn):
    file = krn.write("lesson.ipynb", json.dumps({"cells": cells(KERNEL.replace("SCALE", "SCAEL"))}))
    done = krn("check", file, status=1)
    assert done.stdout == "lesson.ipynb:cell 6:3: k: error\n"
    assert done.stderr.splitlines()[:2] == [
        "lesson.ipynb:cell 6:5:14: error: 'SCAEL' is not defined",
        "    5 |     out[i] = SCAEL * i",
    ]
    [verdict] = json.loads(krn("check", file, "--json", status=1).stdout)
    [diagnostic] = verdict["diagnostics"]
    assert (verdict["cell"], verdict["line"], diagnostic["cell"], diagnostic["line"]) == (6, 3, 6, 5)


def test_a_place_inside_a_message_is_a_cell_too(krn):
    file = krn.write("lesson.ipynb", json.dumps({"cells": cells()}).replace("SCALE = 3", "SCALE = 2 ** 999"))
    assert "(lesson.ipynb:cell 4:1)" in krn("check", file, status=1).stderr


def test_a_fault_in_a_launch_names_the_cell(krn, device):
    file = krn.write("lesson.ipynb", json.dumps({"cells": cells()}))
    done = krn("run", file, "out=zeros:3", "--size=4", "--checked", f"--device={device}", status=1)
    assert done.stderr.startswith("lesson.ipynb:cell 6:5:5: error: index [3]")


def test_imports_are_beside_the_notebook(krn):
    krn.write("course/settings.py", "SCALE = 2")
    code = {"cell_type": "code", "source": "from numba import cuda\nfrom settings import SCALE\n" + KERNEL}
    assert krn("check", krn.write("course/a.ipynb", json.dumps({"cells": [code]}))).stdout.endswith("k: untyped\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "at line 1 of its JSON"),
        ('{"cells": [\n{"cell_type": "co', "at line 2 of its JSON"),
        ("[1]", "no list of cells"),
        ('{"cells": [{"cell_type": "code", "source": [1]}]}', "cell 1 of the notebook"),
        ('{"cells": [{"cell_type": "raw"}, 5]}', "cell 2 of the notebook"),
        ('{"cells": []}', "has no kernel"),
        (None, "No such file"),
    ],
)
def test_a_damaged_notebook_is_explained(krn, text, cause):
    if text is not None:
        krn.write("bad.ipynb", text)
    assert cause in krn("emit", "bad.ipynb", "--target=cuda", status=1).stderr
    [verdict] = json.loads(krn("check", "bad.ipynb", "--json", status=1).stdout)
    assert verdict["status"] == "error"
    assert cause in verdict["diagnostics"][0]["message"]
