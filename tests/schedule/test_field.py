"""Each kernel of the field suite, at a small ragged size, under the schedule that a GPU is given at its real size."""

import re

import numpy as np
import pytest

import field_jobs
from harness import ROOT

SOURCE = ROOT / "bench/field.py"
SQUARE = ("product", "dense_layer", "lattice_boltzmann", "median_filter", "colour_blur", "back_project")


def operands_of(name, job):
    names = re.search(rf"def {name}\((.*)\):", SOURCE.read_text())[1].split(", ")
    return {each: f"xoroshiro:{len(arg)}:1" if isinstance(arg, range) else arg for each, arg in zip(names, job.args)}


def launch_of(job):
    grid = [-(-count // side) for count, side in zip(job.size, job.block)]
    return [f"--grid={','.join(map(str, grid))}", f"--block={','.join(map(str, job.block))}"]


def emit_at_real_size(krn, name, monkeypatch, *flags):
    """Only the shapes count, so the random arrays take no memory."""
    with monkeypatch.context() as patch:
        patch.setattr(field_jobs, "rand", lambda *shape, dtype=np.float32: np.broadcast_to(np.ones(1, dtype), shape))
        job = field_jobs.JOBS[name]()
    words = [
        f"{each}=zeros:{'x'.join(map(str, arg.shape))}:{arg.dtype}"
        if isinstance(arg, np.ndarray)
        else krn.spell(each, arg)
        for each, arg in operands_of(name, job).items()
    ]
    return krn("emit", SOURCE, name, *words, *launch_of(job), *flags, status=None)


def guess_for(krn, name, monkeypatch):
    return re.search("Schedule: (.*)", emit_at_real_size(krn, name, monkeypatch, "--target=cuda", "--explain").stdout)[
        1
    ]


@pytest.mark.parametrize("name", field_jobs.JOBS)
def test_guess_has_no_race_or_bad_access_and_keeps_the_bits(krn, oclgrind, monkeypatch, name):
    schedule = guess_for(krn, name, monkeypatch)
    least = 3 if name in ("conv_layer", "max_pool", "maxwell") else 20 if name in SQUARE else 70
    monkeypatch.setattr(field_jobs, "big", lambda size: least + size % 7)
    monkeypatch.setenv("OCLGRIND_LOCAL_MEM_SIZE", str(48 << 10))
    job = field_jobs.JOBS[name]()
    words, operands = [SOURCE, name, *launch_of(job), f"--device={oclgrind}"], operands_of(name, job)
    wanted = krn.launch(*words, "--schedule=none", **operands)
    monkeypatch.setenv("OCLGRIND_DATA_RACES", "1")
    monkeypatch.setenv("OCLGRIND_LOG", str(krn.folder / "oclgrind.log"))
    got = krn.launch(*words, f"--schedule={schedule}", **operands)
    assert (krn.folder / "oclgrind.log").read_text() == ""
    for each, array in wanted.items():
        if each == "sums":  # float atomics
            np.testing.assert_allclose(got[each], array, rtol=1e-5)
        elif each == "kept":  # in the order of the tickets
            np.testing.assert_array_equal(np.sort(got[each]), np.sort(array))
        else:
            np.testing.assert_array_equal(got[each], array, each)
