"""Launches on the arrays of NumPy, PyTorch and CuPy, and inside the last two's stream capture.

Those two need a GPU. Stand-ins with the same attributes, over a cl_mem, check the extension's path without one.
"""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import krn
from krn import _foreign, _native, _peers, _streams, cuda


@cuda.jit
def add(to, source, amount):
    i, j = cuda.grid(2)
    if i < to.shape[0] and j < to.shape[1]:
        assert amount < 100, "too much"
        to[i, j] += source[i, j] + amount


@pytest.fixture
def slow_launches(device, monkeypatch):
    """Has an item for each launch that goes through the Python code."""
    noted, real = [], krn.Kernel._launch
    monkeypatch.setattr(krn.Kernel, "_launch", lambda *arguments: noted.append(real(*arguments)))
    return noted


VIEWS = [lambda a: a, lambda a: a.T, lambda a: a[1:, ::2], lambda a: a[:0]]


@pytest.mark.parametrize("dtype", ["i1", "u8", "f4", "c16"])
def test_numpy_arrays_of_any_layout(slow_launches, dtype):
    for view in [*VIEWS, lambda a: a[::-1]]:
        to, source = (np.arange(20).astype(dtype).reshape(4, 5) for _ in range(2))
        wanted = to.copy()
        for amount in range(3):
            slow_launches.clear()
            add[1, (8, 8)](view(to), view(source), amount)
            view(wanted)[...] += view(source) + amount
        assert not slow_launches
        np.testing.assert_array_equal(to, wanted)


def test_unusual_numpy_arrays_are_not_taken_for_plain_ones(device):
    plain, fixed = np.ones((2, 2), np.int32), np.ones((2, 2), np.int32)
    fixed.flags.writeable = False
    add[1, (2, 2)](plain, plain, 0)
    for source in (fixed, fixed.astype(">i4"), np.ones((2, 2), "i1,i4")["f1"]):
        add[1, (2, 2)](plain, source, 0)
    assert plain.tolist() == [[5, 5], [5, 5]]
    with pytest.raises(krn.ArgumentError, match="read-only"):
        add[1, (2, 2)](fixed, plain, 0)
    with pytest.raises(krn.ArgumentError, match="masked"):
        add[1, (2, 2)](plain, np.ma.array(plain), 0)


class StandIn:
    """Has what krn reads of a tensor and of a CuPy array."""

    is_cuda, requires_grad = True, False

    def __init__(self, array):
        self.array, self.shape, self.strides, self.dtype = array, array.shape, array.strides, array.dtype
        self.data = SimpleNamespace(ptr=_native.array_address(array._handle)[0])
        self.__cuda_array_interface__ = {
            "shape": self.shape,
            "strides": self.strides,
            "typestr": self.dtype.str,
            "data": (self.data.ptr, False),
        }

    def stride(self):
        return tuple(stride // self.dtype.itemsize for stride in self.strides)

    def data_ptr(self):
        return self.data.ptr


@pytest.fixture(params=["torch", "cupy"])
def stand_in(request, device, monkeypatch):
    """The library's current stream is `ptr` of what this gives."""
    stream = SimpleNamespace(ptr=cuda.default_stream().handle, cuda_stream=0)
    library = SimpleNamespace(
        Tensor=StandIn,
        ndarray=StandIn,
        float32=np.dtype("f4"),
        bfloat16="torch.bfloat16",
        cuda=SimpleNamespace(get_current_stream=lambda index: stream, current_stream=lambda: stream),
        _C=SimpleNamespace(_cuda_getCurrentRawStream=lambda index: stream.ptr),
    )
    for name in ("torch", "cupy"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.setitem(sys.modules, request.param, library)
    for module in (_foreign, _streams):
        monkeypatch.setattr(module, "require_cuda", lambda *arguments: None)
    _peers.serve(device.partition(":")[0])
    yield stream
    _peers._latest.clear()
    _peers.serve()


def test_only_arrays_on_their_librarys_own_stream_take_the_short_path(slow_launches, stand_in):
    host, stream = np.arange(20, dtype="f4").reshape(4, 5), cuda.stream()
    to, source = cuda.to_device(host), cuda.to_device(host)

    def is_short(on):
        for _ in range(2):
            slow_launches.clear()
            add[1, (8, 8), on](StandIn(to[:, ::2]), StandIn(source[:, :3]), 1)
        return not slow_launches

    assert [is_short(0), is_short(stream)] == [True, False]
    stand_in.ptr = stream.handle
    assert [is_short(0), is_short(stream)] == [False, True]
    with cuda.capture():
        assert not is_short(stream)
    host[:, ::2] += 8 * (host[:, :3] + 1)
    np.testing.assert_array_equal(to.copy_to_host(), host)


@pytest.mark.parametrize("stand_in", ["torch"], indirect=True)
@pytest.mark.parametrize("typestr", ["<V2", "<f2"])
def test_a_tensor_of_bfloat16_is_known_by_its_own_dtype(slow_launches, stand_in, typestr):
    bits = cuda.to_device((np.full((2, 2), 1.5, "f4").view("u4") >> 16).astype("u2"))
    tensor = StandIn(bits)
    tensor.dtype, tensor.stride = "torch.bfloat16", lambda: (2, 1)
    tensor.__cuda_array_interface__["typestr"] = typestr
    for _ in range(2):
        slow_launches.clear()
        add[1, (2, 2)](tensor, tensor, 1)
    assert not slow_launches
    assert (bits.copy_to_host().astype("u4") << 16).view("f4").tolist() == [[9, 9], [9, 9]]


def test_a_librarys_array_of_dates(stand_in):
    days = np.array([["2001-03-01", "2024-02-29"]], "M8[D]")
    to = cuda.to_device(days)
    add[1, (1, 2)](StandIn(to), StandIn(cuda.to_device(np.ones((1, 2), "m8[D]"))), 1)
    np.testing.assert_array_equal(to.copy_to_host(), days + 2)


# ---- The libraries themselves ----


class Torch:
    def __init__(self):
        self.torch = pytest.importorskip("torch")
        self.wait = self.torch.cuda.synchronize

    def array(self, host):
        return self.torch.from_numpy(host).cuda()

    def host(self, array):
        return array.cpu().numpy()

    def capture(self, work):
        graph = self.torch.cuda.CUDAGraph()
        with self.torch.cuda.graph(graph):
            work(self.torch.cuda.current_stream())
        return graph.replay


class Cupy:
    def __init__(self):
        self.cupy = pytest.importorskip("cupy")
        self.array, self.host, self.wait = self.cupy.array, self.cupy.asnumpy, self.cupy.cuda.runtime.deviceSynchronize

    def capture(self, work):
        with self.cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            work(stream)
            return stream.end_capture().launch


@pytest.fixture(params=[Torch, Cupy])
def peer(request, device):
    if not device.startswith("cuda"):
        pytest.skip("PyTorch's and CuPy's arrays need a CUDA device")
    return request.param()


@pytest.mark.parametrize("dtype", ["i1", "f2", "f4", "c16"])
def test_a_librarys_arrays_of_any_layout(slow_launches, peer, dtype):
    host = np.arange(20).astype(dtype).reshape(4, 5)
    for view in VIEWS:
        to, source, wanted = peer.array(host), peer.array(host), host.copy()
        for amount in range(3):
            slow_launches.clear()
            add[1, (8, 8)](view(to), view(source), amount)
            view(wanted)[...] += view(host) + amount
        assert not slow_launches
        np.testing.assert_array_equal(peer.host(to), wanted)


def test_a_librarys_bfloat16(slow_launches, peer):
    host = np.arange(20, dtype="f4").reshape(4, 5)
    if isinstance(peer, Torch):
        to = peer.array(host).bfloat16()
    else:
        to = peer.array(host.astype(pytest.importorskip("ml_dtypes").bfloat16))
    for _ in range(2):
        slow_launches.clear()
        add[1, (8, 8)](to, to, 1)
    assert not slow_launches
    np.testing.assert_array_equal(peer.host(to.float() if isinstance(peer, Torch) else to).astype("f4"), 4 * host + 3)


@pytest.mark.parametrize("names_stream", [False, True])
def test_launches_operations_and_graphs_join_a_librarys_capture(peer, names_stream):
    host = np.arange(90_000, dtype="f8" if names_stream else "i8").reshape(300, 300)
    theirs, ours, total = peer.array(host), cuda.to_device(host), cuda.device_array((), host.dtype)
    launch = (19, 19), (16, 16)
    with cuda.capture() as inner:
        add[launch](ours, ours, 1)

    def work(stream):
        on = stream if names_stream else 0
        add[(*launch, on)](theirs, ours, 2)
        inner.launch(on)
        theirs.__imul__(2)
        add[(*launch, on)](ours, theirs, 3)
        total[...] = np.sort(ours.reshape(-1) + 1).cumsum().max()

    replay, (one, other) = peer.capture(work), (host, host)
    np.testing.assert_array_equal(ours.copy_to_host(), host)
    for _ in range(3):
        strangers = [cuda.zeros(host.shape, host.dtype) for _ in range(4)]
        peer.wait()
        replay()
        peer.wait()
        one = (one + other + 2) * 2
        other = 2 * other + 1 + one + 3
        np.testing.assert_array_equal(peer.host(theirs), one)
        assert (total.item(), [each.any().item() for each in strangers]) == ((other + 1).sum(), [False] * 4)


def test_a_failure_in_a_librarys_graph_is_raised_by_a_later_wait(peer):
    array = peer.array(np.ones((2, 2)))
    add[1, (2, 2)](array, array, 0)
    replay = peer.capture(lambda stream: add[1, (2, 2), stream](array, array, 100))
    cuda.synchronize()
    replay()
    peer.wait()
    with pytest.raises(AssertionError, match="too much"):
        cuda.synchronize()


def test_krns_graph_keeps_and_replaces_a_librarys_arrays(peer):
    to, other = peer.array(np.zeros((2, 2))), peer.array(np.zeros((2, 2)))
    with cuda.capture() as graph:
        add[1, (2, 2)](to, peer.array(np.full((2, 2), 5.0)), 1)
    strangers = [peer.array(np.full((2, 2), 9.0)) for _ in range(3)]
    graph.launch()
    graph.replace((to, other))
    graph.set(source=peer.array(np.full((2, 2), 7.0)))
    strangers.append(peer.array(np.full((2, 2), 9.0)))
    graph.launch()
    assert (peer.host(to)[1, 1], peer.host(other)[1, 1]) == (6, 8)
