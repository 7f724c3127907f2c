"""krn's work is ordered with another library's, whose streams are non-blocking, and keeps its arrays alive.

CuPy and PyTorch need a GPU, and a race shows only by luck. So these tests note what the package asks of the C library.
"""

import gc
import weakref

import numpy as np
import pytest

from krn import _arrays, _foreign, _native, _streams, cuda

LEGACY = 1


@cuda.jit
def copy(to, source):
    to[0] = source[0]


@cuda.jit
def count(array, steps):
    for _ in range(steps):
        cuda.atomic.add(array, 0, 1)


add = cuda.vectorize(lambda a, b: a + b)
total = cuda.reduce(lambda a, b: a + b)
last = cuda.guvectorize(["void(f8[:], f8[:])"], "(n)->()")(lambda row, out: out.fill(row[-1]))


class Foreign:
    """On OpenCL, a cl_mem and a cl_command_queue stand for CUDA's pointers."""

    def __init__(self, array, stream):
        self.array = array
        data = _native.array_address(array._handle)[0], False
        self.__cuda_array_interface__ = {
            "shape": array.shape,
            "typestr": array.dtype.str,
            "data": data,
            "stream": stream,
        }


@pytest.fixture
def calls(device, monkeypatch):
    """Each piece of work as ("work", queue), and each wait as (waiting queue or "host", awaited queue)."""
    noted, events = [], {}
    for module in (_arrays, _foreign, _streams):
        monkeypatch.setattr(module, "require_cuda", lambda *arguments: None)

    def name(queue):
        return LEGACY if queue is cuda.get_current_device()._queue else _native.queue_describe(queue)[2]

    def spy(function, note):
        real = getattr(_native, function)

        def spied(*arguments):
            result = real(*arguments)
            note(result, *arguments)
            return result

        monkeypatch.setattr(_native, function, spied)

    spy("event_record", lambda event, queue: events.update({id(event): name(queue)}))
    spy("stream_wait_for", lambda _, queue, event: noted.append((name(queue), events[id(event)])))
    spy("event_reach", lambda _, event, waits: waits and noted.append(("host", events[id(event)])))
    spy("queue_wait", lambda _, queue: noted.append(("host", name(queue))))
    for function in ("assign", "operate", "reduce"):
        spy(function, lambda _, queue, *rest: noted.append(("work", name(queue))))
    return noted


USES = {
    "launch": lambda theirs, ours, stream: copy[1, 1, stream](ours, theirs),
    "tuple": lambda theirs, ours, stream: cuda.jit(lambda pair: pair[0].fill(pair[1][0]))[1, 1, stream]((ours, theirs)),
    "copy_to_device": lambda theirs, ours, stream: ours.copy_to_device(theirs, stream),
    "to_device": lambda theirs, ours, stream: cuda.to_device(theirs, stream, to=ours),
    "setitem": lambda theirs, ours, stream: ours.setitem(..., theirs, stream),
    "ufunc": lambda theirs, ours, stream: add(theirs, 0.0, out=ours, stream=stream),
    "reduce": lambda theirs, ours, stream: total(theirs, res=ours, stream=stream),
    "gufunc": lambda theirs, ours, stream: last(theirs, out=ours, stream=stream),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("streams", ["legacy, other", "other, default", "other, other"])
def test_each_side_waits_for_the_other_and_the_host_for_neither(calls, use, streams):
    lender, stream = cuda.stream(), 0 if streams.endswith("default") else cuda.stream()
    named, used = LEGACY if streams.startswith("legacy") else lender.handle, stream.handle if stream else LEGACY
    theirs, ours = Foreign(cuda.to_device([7.0]), named), cuda.device_array(1)
    calls.clear()
    USES[use](theirs, ours, stream)
    assert calls[0] == (used, named)
    assert [call for call in calls if call[0] != "work"] == [(used, named), (named, used)]
    assert {call[1] for call in calls if call[0] == "work"} <= {used}
    assert ours[0] == 7


@pytest.mark.parametrize("function", [lambda a, **given: add(a, a, **given), last], ids=["ufunc", "gufunc"])
def test_the_stream_of_an_output_waits_for_the_result(calls, function):
    stream, source = cuda.stream(), cuda.to_device([7.0])
    theirs = Foreign(cuda.device_array(1, np.float32), LEGACY)
    calls.clear()
    function(source, out=theirs, stream=stream)
    assert (calls[0], calls[-1]) == ((stream.handle, LEGACY), (LEGACY, stream.handle))
    assert {call[1] for call in calls if call[0] == "work"} == {stream.handle}


def test_work_on_the_arrays_own_stream_needs_no_order(calls):
    stream, array = cuda.stream(), cuda.device_array(1)
    copy[1, 1, stream](array, Foreign(array, stream.handle))
    copy[1, 1](array, Foreign(array, LEGACY))
    copy[1, 1, stream](array, Foreign(array, None))
    assert calls == []


@pytest.mark.parametrize("take", [cuda.as_cuda_array, cuda.to_device])
def test_a_view_is_ready_for_any_stream(calls, take):
    stream, array = cuda.stream(), cuda.device_array(1)
    for named in (LEGACY, stream.handle):
        take(Foreign(array, named))
    assert calls == [("host", LEGACY), ("host", stream.handle)]


def test_the_stream_that_an_interface_names_comes_after_all_work(calls):
    stream = cuda.stream()
    assert cuda.device_array(1, stream=stream).__cuda_array_interface__["stream"] == stream.handle
    assert calls == [(stream.handle, LEGACY)]


def test_a_consumer_of_dlpack_comes_after_all_work(calls, monkeypatch):
    stream, array = cuda.stream(), cuda.device_array(1)
    monkeypatch.setattr(type(array), "__dlpack_device__", lambda self: (_foreign.DLPACK_CUDA, 0))
    for consumer in (None, LEGACY, stream.handle, -1):
        array.__dlpack__(stream=consumer)
    assert calls == [(LEGACY, LEGACY), (LEGACY, LEGACY), (stream.handle, LEGACY)]


@pytest.mark.parametrize("take", [lambda array: array, cuda.as_cuda_array], ids=["argument", "view"])
def test_an_owner_lives_until_its_kernel_is_done(calls, monkeypatch, take):
    stream, array, reach = cuda.stream(), cuda.device_array(1, np.int32), _native.event_reach
    theirs = Foreign(array, None)
    owner = weakref.ref(theirs)
    monkeypatch.setattr(_native, "event_reach", lambda event, waits: False)
    count[1, 1, stream](take(theirs), 1000)
    del theirs
    gc.collect()
    assert owner() is not None
    monkeypatch.setattr(_native, "event_reach", reach)
    cuda.synchronize()
    assert (owner(), array[0]) == (None, 1000)
