"""The flags of `krn run`, and `krn devices`."""

import json
import os
import re

import numpy as np
import pytest

GEOMETRY = """
    @kernel
    def geometry(out):
        x, y, z = grid(3)
        atomic.add(out, 0, 1)
        if x + y + z == 0:
            out[1], out[2], out[3] = gridsize(3)
            out[4], out[5], out[6] = local_size(0), local_size(1), local_size(2)
"""


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        (["--size=5"], [5, 5, 1, 1]),
        (["--size", "5, 3,2"], [30, 5, 3, 2]),
        (["--size=0"], [0, 0, 0, 0]),
        (["--size=8,6", "--block=4,2"], [48, 8, 6, 1, 4, 2, 1]),
        (["--grid=3", "--block=4"], [12, 12, 1, 1, 4, 1, 1]),
        (["--grid=3,2", "--block=4,1,2"], [48, 12, 2, 2, 4, 1, 2]),
    ],
)
def test_launch_sizes(krn, device, flags, wanted):
    after = krn.launch(krn.write("geometry.krn", GEOMETRY), *flags, "--device", device, out=np.zeros(7, np.int32))
    assert list(after["out"][: len(wanted)]) == wanted


def test_dynamic_shared_memory(krn, device):
    text = "from numba import cuda, int32\n@cuda.jit\ndef k(out):\n    out[0] = cuda.shared.array(0, int32).size"
    flags = ["--grid=1", "--block=1", "--shared=40", "--device", device]
    assert krn("run", krn.write("shared.py", text), "out=[0]", *flags).stdout == "out = [10]\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["none.krn"], "none.krn"),
        (["k.krn", "a=[1]"], "increment"),
        (["k.krn", "incremnt", "a=[1]"], "incremnt"),
        (["k.krn", "copy", "source=[1]"], "target"),
        (["k.krn", "increment", "a=[1]", "extra=1"], "extra"),
        (["k.krn", "increment", "a=[1]", "a=[2]"], "'a'"),
        (["k.krn", "increment", "a=[1]", "--grid=1", "--block=1000000"], "1000000"),
        (["k.krn", "increment", "a=[1]", "--device=opencl:99"], "opencl:99"),
    ],
)
def test_faults(krn, words, message):
    done = krn("run", *words, status=1)
    assert done.stdout == ""
    assert message in done.stderr


def test_definitions(krn):
    krn.write("outside.krn", "N = 1\n@kernel\ndef k(out):\n    out[0] = f(N) + TABLE[1, 0] + SHAPE[1] + STEP")
    np.save(krn.folder / "table.npy", np.asfortranarray([[0, 1], [200, 3]]))
    flags = ["-D", "N=3", "-Df=lambda x: 1000 * x", "-D", "TABLE=table.npy", "-D", "SHAPE=(1, 40)", "-DSTEP=0.5"]
    assert krn("run", "outside.krn", "out=[0.0]", "--size=1", *flags).stdout == "out = [3240.5]\n"
    assert "N=300:int8: error" in krn("run", "outside.krn", "out=[0.0]", *flags, "-DN=300:int8", status=1).stderr


def test_include_folders(krn):
    krn.write("first/alpha.py", "A = 1")
    krn.write("second/beta.py", "B = 20")
    krn.write("main.krn", "from alpha import A\nfrom beta import B\n@kernel\ndef k(out):\n    out[0] = A + B")
    words = ["run", "main.krn", "out=[0]", "--size=1", "-I", "first"]
    assert krn(*words, "-Isecond").stdout == "out = [21]\n"
    assert "B" in krn(*words, status=1).stderr


def test_checked(krn, device):
    done = krn("run", "k.krn", "increment", "a=[1,2]", "--size=3", "--checked", "--device", device, status=1)
    assert re.search(r"k\.krn:\d+:\d+: error: ", done.stderr)


def test_float32(krn):
    krn.write("tenth.py", "from numba import cuda\n@cuda.jit\ndef k(out, x):\n    out[0] = x * 0.1")
    for flags, wanted in [([], 3 * 0.1), (["--float32"], np.float32(3) * np.float32(0.1))]:
        assert krn.launch("tenth.py", "--size=1", *flags, out=np.zeros(1), x=np.float32(3))["out"][0] == float(wanted)


def test_time_reports_the_first_launchs_result(krn, device):
    words = ["run", "k.krn", "increment", "a=[1,2]", "--time", "--device", device]
    done = krn(*words)
    assert done.stdout == "a = [2 3]\n"
    assert re.fullmatch(r"schedule: none\nkernel: \d+\.\d\d us\n", done.stderr)
    krn(*words, "--save=a=out.npy")
    assert list(krn.load("out.npy")) == [2, 3]


def test_devices(krn):
    devices = json.loads(krn("devices", "--json").stdout)
    lines = krn("devices").stdout.splitlines()
    assert len(devices) == len(lines) > 0
    for device, line in zip(devices, lines):
        assert re.match(rf"{device['id']} +{re.escape(device['name'])} \({'GPU' if device['gpu'] else 'CPU'}, ", line)
        assert min(device[key] for key in ("compute_units", "memory_bytes", "shared_bytes", "block_threads")) > 0
        assert isinstance(device["float64"], bool)


def test_no_device(krn):
    (krn.folder / "vendors").mkdir()
    hidden = {"OCL_ICD_VENDORS": f"{krn.folder}/vendors/", "CUDA_VISIBLE_DEVICES": ""}
    bare = {name: value for name, value in os.environ.items() if name != "OCL_ICD_FILENAMES"} | hidden
    done = krn("devices", "--json", env=bare, status=1)
    assert json.loads(done.stdout) == []
    assert "CUDA" in done.stderr
    assert "OpenCL" in done.stderr
    assert "OpenCL" in krn("run", "k.krn", "increment", "a=[1]", env=bare, status=1).stderr
    assert "increment" in krn("emit", "k.krn", "increment", "a=[1]", "--target=cuda", env=bare).stdout


ADD = """
    __kernel void add(__global const float *a, __global const float *b, float scale, __global float *c)
    {
        int i = get_global_id(0);
        c[i] = a[i] + scale * b[i];
    }
"""


def test_a_hand_written_kernel_takes_its_arguments_by_name(krn):
    krn.write("add.cl", ADD)
    words = "run", "add.cl", "c=zeros:2:float32", "scale=2", "b=arange:2:float32", "--size=2", "--device=opencl"
    assert krn(*words, "a=ones:2:float32").stdout == "c = [1. 3.]\n"
    refusal = krn(*words, "a=ones:2:float64", status=1).stderr
    assert "argument 'a' of 'add' is an array of float64, but the kernel takes const float *" in refusal
    assert "'add' has no parameter 'd'" in krn(*words, "d=ones:2:float32", status=1).stderr
