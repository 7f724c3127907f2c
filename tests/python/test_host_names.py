"""The names of numba.cuda that projects use on the host."""

import copy
import json
import pickle
import shutil
import subprocess

import numpy as np
import pytest

import krn
from harness import devices
from krn import cuda
from krn.cuda.cudadrv import driver, error


@cuda.jit
def store(out):
    out[0] = 1


def test_one_device_by_every_path(device):
    found = cuda.get_current_device()
    assert all(
        each is found
        for each in (
            cuda.cudadrv.devices.gpus.current,
            cuda.devices.get_context().device,
            driver.Device(devnum=found.id),
            driver.driver.get_device(found.id),
            cuda.gpus[str(found.id)]._device,
            cuda.gpus[:][found.id],
            copy.deepcopy(found),
        )
    )
    assert found.name == found.name.decode() == devices()[device]["name"]
    assert cuda.require_context(len)("abc") == 3
    assert isinstance(store, cuda.dispatcher.CUDADispatcher)


def test_attributes_are_cudas_own(device):
    if not device.startswith("cuda"):
        pytest.skip("this is not a CUDA device")
    cupy, found = pytest.importorskip("cupy"), cuda.get_current_device()
    theirs = cupy.cuda.Device(found.id).attributes
    names = {
        "CLOCK_RATE": "ClockRate",
        "L2_CACHE_SIZE": "L2CacheSize",
        "MAX_REGISTERS_PER_BLOCK": "MaxRegistersPerBlock",
        "MAX_THREADS_PER_MULTIPROCESSOR": "MaxThreadsPerMultiProcessor",
        "PCI_BUS_ID": "PciBusId",
    }
    assert [getattr(found, name) for name in names] == [theirs[name] for name in names.values()]
    assert cuda.runtime.get_version() == cupy.cuda.nvrtc.getVersion()
    major, minor = driver.get_version()
    assert 1000 * major + 10 * minor == cupy.cuda.runtime.driverGetVersion()
    assert found.uuid in subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout


def test_attributes_are_opencls_own(device):
    if device.startswith("cuda") or not shutil.which("clinfo"):
        pytest.skip("this needs an OpenCL device, and clinfo")
    found = cuda.get_current_device()
    listing = json.loads(subprocess.run(["clinfo", "--json"], capture_output=True, check=True).stdout)
    known = (each for platform in listing["devices"] for each in platform["online"])
    theirs = next(each for each in known if each["CL_DEVICE_NAME"] == found.name)
    assert theirs["CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE"] == found.TOTAL_CONSTANT_MEMORY
    assert theirs["CL_DEVICE_GLOBAL_MEM_CACHE_SIZE"] == found.L2_CACHE_SIZE
    assert cuda.runtime.get_version() == (-1, -1)
    with pytest.raises(AttributeError, match="only CUDA knows a device's PCI_BUS_ID"):
        _ = found.PCI_BUS_ID


def test_clearing_deallocations_empties_the_pool(device):
    context, pooled_bytes = cuda.current_context(), 18
    cuda.device_array(1 << 20)
    assert krn._native.device_property(context._queue, pooled_bytes) > 0
    with cuda.profiling():
        context.memory_manager.deallocations.clear()
    assert krn._native.device_property(context._queue, pooled_bytes) == 0


@pytest.mark.parametrize(
    ("mistake", "own", "code"),
    [
        (lambda: store[1, 1 << 20](np.zeros(1)), krn.UnsupportedError, 1),
        (lambda: cuda.device_array(1 << 50), MemoryError, 2),
    ],
)
def test_what_the_driver_would_refuse_is_an_api_error(device, mistake, own, code):
    with pytest.raises(driver.CudaAPIError) as raised:
        mistake()
    for caught in raised.value, pickle.loads(pickle.dumps(raised.value)):
        assert isinstance(caught, own)
        assert isinstance(caught, error.CudaDriverError)
        assert not isinstance(caught, error.CudaSupportError)
        assert (caught.code, caught.msg) == (code, str(raised.value))


def test_too_much_shared_memory_is_a_linker_error(device):
    @cuda.jit
    def greedy(out):
        tile = cuda.shared.array(1 << 24, np.float64)
        tile[cuda.threadIdx.x] = 1
        cuda.syncthreads()
        out[0] = tile[1]

    with pytest.raises(driver.LinkerError, match="bytes of shared arrays"):
        greedy[1, 2](np.zeros(1))


def test_no_device_is_a_support_error(python, monkeypatch):
    monkeypatch.setenv("KRN_DEVICE", "cuda:63")
    program = """
        try:
            cuda.to_device(np.zeros(1))
        except cuda.cudadrv.driver.CudaAPIError:
            print("the driver")
        except cuda.cudadrv.error.CudaSupportError as error:
            print("no device", isinstance(error, krn.DeviceError))
    """
    assert python(program).stdout == "no device True\n"


def test_numbas_typeof_takes_a_device_array():
    numba, host = pytest.importorskip("numba"), np.zeros((4, 3), np.int16)
    for view in (lambda a: a), (lambda a: a[:, 0]), (lambda a: a[1]):
        assert numba.typeof(view(cuda.to_device(host))) == numba.typeof(view(host))


def test_config_follows_the_environment(monkeypatch):
    for value in 1, 0:
        monkeypatch.setenv("NUMBA_ENABLE_CUDASIM", str(value))
        assert value == cuda.config.ENABLE_CUDASIM


@pytest.mark.parametrize(
    ("text", "kind", "advice"),
    [
        ("cuda.compile_ptx", AttributeError, r"no numba.cuda.compile_ptx\n  hint: kernel.emit"),
        ("from krn.cuda import declare_device", ImportError, r"no numba.cuda.declare_device\n.*krn.load"),
        ("from krn.cuda.cudadrv.driver import device_memset", ImportError, r"assign to array\[:\]"),
        ("cuda.cudadrv.nvvm", AttributeError, "belongs to Numba's compiler"),
        ("cuda.to_devise", AttributeError, "docs/numba.md"),
        ("store.inspect_llvm()", AttributeError, "kernel.emit"),
        ("store.compile('f8[:],')._codelibrary", AttributeError, "launch the kernel through krn"),
        ("cuda.device_array(1).get_ipc_handle()", AttributeError, "pickle the array"),
        ("cuda.current_context().memalloc(8)", AttributeError, "cuda.device_array"),
    ],
)
def test_a_name_that_krn_lacks_says_what_to_use(text, kind, advice):
    with pytest.raises(kind, match=advice):
        exec(text)


@pytest.mark.parametrize("name", ["next", "uniform_float32", "uniform_float64", "normal_float32", "normal_float64"])
def test_the_host_draws_as_numba_does(name):
    theirs = pytest.importorskip("numba.cuda.random")
    own, wanted = (np.zeros(3, cuda.random.xoroshiro128p_dtype) for _ in range(2))
    cuda.random.init_xoroshiro128p_states_cpu(own, 2**63 + 5, 2)
    theirs.init_xoroshiro128p_states_cpu(wanted, 2**63 + 5, 2)
    for index in 0, 2, 2, 1:
        got, drawn = (
            getattr(each, f"xoroshiro128p_{name}")(states, index)
            for each, states in zip((cuda.random, theirs), (own, wanted))
        )
        assert got == (pytest.approx(drawn, rel=1e-5) if "normal" in name else drawn)
    assert own.tolist() == wanted.tolist()
