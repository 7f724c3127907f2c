"""Other libraries' arrays, through DLPack and CUDA's array interface."""

import ctypes
import gc
import sys
import weakref

import numpy as np
import pytest

from krn import cuda


@cuda.jit
def add(array, amount):
    i, j = cuda.grid(2)
    if i < array.shape[0] and j < array.shape[1]:
        array[i, j] += amount


@cuda.jit
def add_slowly(array, steps):
    for _ in range(steps):
        cuda.atomic.add(array, 0, 1)


class Tensor:
    """Offers an array through DLPack alone."""

    def __init__(self, array):
        self.__dlpack_device__, self.array = array.__dlpack_device__, array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class OldTensor(Tensor):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


@pytest.fixture
def on_cuda(device):
    if not device.startswith("cuda"):
        pytest.skip("CUDA's array interface needs a CUDA device")


@pytest.mark.parametrize("kind", [Tensor, OldTensor])
def test_a_device_tensor_passes_without_a_copy(device, kind):
    host = np.arange(24.0).reshape(4, 6)
    array = cuda.to_device(host)
    add[1, (4, 4)](kind(array[1:, ::2]), 100)
    view = cuda.from_dlpack(kind(array[1:]))
    view[0, 1] = -1
    host[1:, ::2] += 100
    host[1, 1] = -1
    np.testing.assert_array_equal(array.copy_to_host(), host)
    del array
    np.testing.assert_array_equal(view.copy_to_host(), host[1:])


def test_host_tensors_both_ways(device):
    host = np.zeros((2, 2), np.int16)
    add[1, (2, 2)](Tensor(host), 3)
    assert np.from_dlpack(cuda.from_dlpack(host), device="cpu").tolist() == host.tolist() == [[3, 3], [3, 3]]
    with pytest.raises(BufferError):
        cuda.to_device(host).__dlpack__(dl_device=(1, 0), copy=False)


def test_a_copy_says_that_it_is_one(device):
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )

    def flags(**options):
        capsule = cuda.device_array(4).__dlpack__(max_version=(1, 0), **options)
        # They follow the version and two pointers. DLPack's second bit is IS_COPIED.
        return ctypes.c_uint64.from_address(pointer_of(capsule, b"dltensor_versioned") + 24).value

    assert [flags(), flags(copy=False), flags(copy=True), flags(dl_device=(1, 0))] == [0, 0, 2, 2]


def test_a_capsule_that_no_one_takes_lets_go(device):
    array = cuda.device_array(4)
    counts = [sys.getrefcount(array._handle)]
    capsules = [array.__dlpack__(), array.__dlpack__(max_version=(1, 0))]
    counts.append(sys.getrefcount(array._handle))
    capsules.clear()
    counts.append(sys.getrefcount(array._handle))
    assert [count - counts[0] for count in counts] == [0, 2, 0]


def test_the_array_interface_is_offered_on_cuda_alone(device):
    assert hasattr(cuda.device_array(1), "__cuda_array_interface__") == device.startswith("cuda")


def test_an_interface_keeps_its_owner_and_its_protection(on_cuda):
    array = cuda.to_device(np.ones((2, 2)))
    interface, owner = array.__cuda_array_interface__, weakref.ref(array)
    view = cuda.from_cuda_array_interface(interface | {"data": (interface["data"][0], True)}, array)[1:]
    del array
    gc.collect()
    assert owner() is not None
    with pytest.raises(ValueError, match="read-only"):
        add[1, (2, 2)](view, 1)
    with pytest.raises(ValueError, match="not a CUDA device's"):
        cuda.from_cuda_array_interface(np.ones(2).__array_interface__)
    del view
    gc.collect()
    assert owner() is None


def test_a_wild_stream_pointer_is_refused(on_cuda):
    with pytest.raises(ValueError, match="0x1234 is not the pointer of a CUDA stream"):
        add[1, 1, cuda.external_stream(0x1234)](np.zeros((1, 1)), 1)


def test_cupy_both_ways(on_cuda):
    cupy = pytest.importorskip("cupy")
    theirs, ours = cupy.zeros((4, 4), order="F"), cuda.to_device(np.zeros((4, 4)))
    add[1, (4, 4)](theirs[::-2], 1)
    add[1, (4, 4)](Tensor(theirs), 2)
    assert theirs[:, 0].tolist() == [2, 3, 2, 3]
    cupy.asarray(ours)[0] = 5
    cupy.from_dlpack(ours)[1] = 6
    assert ours[:, 0].copy_to_host().tolist() == [5, 6, 0, 0]


@pytest.mark.parametrize("wrap", [lambda array: array, Tensor], ids=["interface", "dlpack"])
def test_work_on_another_stream_is_ordered(on_cuda, wrap):
    cupy = pytest.importorskip("cupy")
    slow = cupy.RawKernel(
        'extern "C" __global__ void k(int *a) { for (int i = 0; i < 999999; i++) __nanosleep(20); a[0] = 1000; }', "k"
    )
    add_slowly[1, 1](cuda.device_array(1, np.int32), 1)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        theirs = cupy.zeros(1, np.int32)
        slow((1,), (1,), (theirs,))
        add_slowly[1, 1](wrap(theirs), 200_000)
        assert theirs.tolist() == [201_000]
        add_slowly[1, 1, stream](wrap(theirs), 200_000)
        assert theirs.tolist() == [401_000]
        for take in (cupy.asarray, cupy.from_dlpack):
            ours = cuda.to_device(np.zeros(1, np.int32), cuda.stream())
            add_slowly[1, 1, ours.stream](ours, 200_000)
            assert take(ours).tolist() == [200_000]


def test_work_on_the_legacy_stream_is_ordered_with_a_non_blocking_one(on_cuda):
    cupy = pytest.importorskip("cupy")
    slow = cupy.RawKernel(
        'extern "C" __global__ void k(int *a) { for (int i = 0; i < 999999; i++) __nanosleep(20); a[0] = 1000; }', "k"
    )
    stream = cupy.cuda.Stream(non_blocking=True)
    for take in (lambda array: array, lambda array: array, Tensor):
        theirs = cupy.zeros(1, np.int32)
        slow((1,), (1,), (theirs,))
        add_slowly[1, 1, stream](take(theirs), 200_000)
        assert theirs.tolist() == [201_000]
    ours = cuda.device_array(1, np.int32)
    add_slowly[1, 1, stream](ours, 200_000)
    assert cupy.from_dlpack(ours).tolist() == [200_000]


def test_pytorch_both_ways(on_cuda):
    torch = pytest.importorskip("torch")
    theirs, ours = torch.zeros((4, 2), device="cuda"), cuda.to_device(np.zeros(2, np.float32))
    add[1, (4, 4), torch.cuda.current_stream()](theirs.T, 1)
    cuda.from_dlpack(theirs)[0] = 7
    assert theirs[:, 0].tolist() == [7, 1, 1, 1]
    torch.from_dlpack(ours)[0] = 5
    torch.as_tensor(ours, device="cuda")[1] = 6
    assert ours.copy_to_host().tolist() == [5, 6]
    with pytest.raises(TypeError, match=r"argument 'array' of 'add'.*grad"):
        add[1, 1](theirs.requires_grad_(), 1)
