"""Kernels as functions of PyTorch's. The tensors are CUDA's on a CUDA device, and else the CPU's."""

import functools
import gc
import math
import subprocess
import sys
import threading
import weakref

import pytest

from harness import SANITIZED

if SANITIZED:
    pytest.skip("a plain program cannot load a sanitized libkrn", allow_module_level=True)

import krn
from krn import cuda

torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def place(device):
    """Where new tensors go."""
    if device.startswith("cuda") and not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    name = device if device.startswith("cuda") else "cpu"
    torch.manual_seed(0)
    with cuda.gpus[device], torch.device(name):
        yield name


def leaf(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def zeros(*shape, dtype=torch.float64):
    return torch.zeros(shape, dtype=dtype)


gradcheck = functools.partial(torch.autograd.gradcheck, nondet_tol=1e-12)


@cuda.jit
def wave(x, w, out, scale):
    i = cuda.grid(1)
    if i < x.size:
        out[i] = scale * math.sin(x[i]) * w[i]


@krn.kernel
def product(out, x, y):
    i = krn.grid(1)
    out[i] = x[i] * y[i]


@krn.kernel
def split(squares, signs, cubes, x, model):
    i = krn.grid(1)
    squares[i], signs[i], cubes[i] = x[i] ** 2, x[i] > 0, x[i] ** 3 * model.size


waved, multiplied = krn.torch_function(wave[2, 4]), krn.torch_function(product)


def test_gradients_of_tensors_and_of_a_number(place):
    assert gradcheck(lambda x, w, scale: waved(x, w, zeros(5), scale), (leaf(5), leaf(5), leaf()))
    x, w, out = leaf(5), torch.ones(5, dtype=torch.float64), zeros(5)
    assert waved(x, w, out, scale=0.5) is out
    out.sum().backward()
    torch.testing.assert_close(x.grad, 0.5 * x.cos())
    assert w.grad is None


def test_a_number_on_the_cpu_beside_any_tensors():
    x, scale = leaf(5), torch.tensor(0.5, device="cpu", requires_grad=True)
    waved(x, x, zeros(5), scale).sum().backward()
    torch.testing.assert_close(scale.grad, (x.sin() * x).sum().float().cpu())


def test_a_number_for_a_declared_float():
    @cuda.jit("void(float64[:], float64)")
    def fill(out, value):
        out[cuda.grid(1)] = value * value

    assert gradcheck(lambda value: krn.torch_function(fill[1, 3])(zeros(3), value), leaf())


def test_the_launch_may_depend_on_the_arguments():
    function = krn.torch_function(lambda x, *rest: wave.forall(len(x)))
    for size in 0, 300:
        x, scale = leaf(size), leaf()
        function(x, x, zeros(size), scale).sum().backward()
        torch.testing.assert_close(scale.grad, (x.sin() * x).sum())


def test_a_kernel_of_a_file(tmp_path):
    (tmp_path / "axpy.krn").write_text("@kernel\ndef axpy(y, pair, x):\n    y[grid(1)] *= pair[1] * x[grid(1)]\n")
    function = krn.torch_function(krn.load(tmp_path / "axpy.krn").axpy)
    assert gradcheck(lambda y, x: function(y.clone(), (1.0, 2.0), x=x), (leaf(3), leaf(3)))


def test_tuples_and_global_arrays_do_not_shift_the_arguments():
    table = cuda.asarray([1.0, 2.0, 3.0])

    @cuda.jit
    def weigh(pair, nothing, x, out):
        i = cuda.grid(1)
        out[i] = pair[1] * table[i] * x[i]

    assert gradcheck(lambda x: krn.torch_function(weigh[1, 3])((1.0, 2.0), None, x, zeros(3)), leaf(3))


def test_several_outputs_and_inputs_that_reach_none():
    function = krn.torch_function(split)
    x, model, signs, old = leaf(4), leaf(2), zeros(4, dtype=torch.int32), leaf(4)
    assert gradcheck(lambda x: function(zeros(4), signs, zeros(4), x, model), x)
    version = signs._version
    squares, _ = function(zeros(4), signs, old.clone(), x, model)
    assert signs._version > version
    squares.sum().backward()
    torch.testing.assert_close(x.grad, 2 * x)
    assert (model.grad, old.grad) == (None, None)


def test_what_the_kernel_leaves_alone_keeps_its_gradient():
    assert gradcheck(lambda x, out: waved(x, x, out.clone(), 2.0), (leaf(3), leaf(5)))


def test_a_view_is_written():
    def through(x, whole):
        whole = whole.clone()
        waved(x, x, whole[:, 1], 2.0)
        return whole

    assert gradcheck(through, (leaf(3), leaf(3, 2)))


@pytest.mark.parametrize(
    "pair",
    [
        lambda x: (x[:-1], x[1:]),
        lambda x: (x[:3], x[:3]),
        lambda x: (x[::2], x[1::2]),
        lambda x: (x[0].expand(3), x[3:]),
        lambda x: (x[:3].detach(), x[:3]),
    ],
)
def test_inputs_that_share_memory(pair):
    x, seed = leaf(6), torch.arange(1.0, 6.0, dtype=torch.float64)
    one, other = pair(x)
    got, wanted = multiplied(zeros(len(one)), one, other), one * other
    gradients = [torch.autograd.grad(each, x, seed[: len(one)], retain_graph=True) for each in (got, wanted)]
    torch.testing.assert_close(*gradients)


def test_one_tensor_is_read_and_written():
    assert gradcheck(lambda x: multiplied(*[x.clone()] * 3), leaf(3))


def test_complex_numbers_and_lazy_conjugates():
    inputs = leaf(3, dtype=torch.complex128), leaf(3, dtype=torch.complex128)
    assert gradcheck(lambda x, y: multiplied(zeros(3, dtype=x.dtype), x.conj(), y).conj(), inputs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_narrow_floats(dtype):
    x, y = leaf(3, dtype=dtype), leaf(3, dtype=dtype)
    multiplied(zeros(3, dtype=dtype), x, y).sum().backward()
    torch.testing.assert_close((x.grad, y.grad), (y, x))


def test_a_changed_input_is_caught_and_a_changed_output_is_fine():
    x = leaf(3)
    between = x * 1
    out = multiplied(zeros(3), between, between).mul_(3)
    torch.testing.assert_close(torch.autograd.grad(out.sum(), x, retain_graph=True)[0], 6 * x)
    with torch.no_grad():
        multiplied(between, x, x)
    with pytest.raises(RuntimeError, match=r"'x' of 'product' .* modified by an inplace operation"):
        out.sum().backward()


def test_a_chain_on_another_thread_with_checkpoints():
    from torch.utils.checkpoint import checkpoint

    def square(x):
        return multiplied(torch.zeros_like(x), x, x)

    x = leaf(3)
    loss = square(checkpoint(lambda x: square(x.sin()).sin(), x, use_reentrant=False)).sum()
    thread = threading.Thread(target=loss.backward)
    thread.start()
    thread.join()
    torch.testing.assert_close(x.grad, torch.autograd.grad(x.sin().square().sin().square().sum(), x)[0])


def test_work_is_ordered_with_the_current_stream(place):
    if place == "cpu":
        pytest.skip("the CPU has no streams")
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            x = leaf(1 << 20)
            torch.cuda._sleep(50_000_000)
            out = multiplied(zeros(1 << 20), x + 1, x + 2)
            out.register_hook(lambda seed: (torch.cuda._sleep(50_000_000), seed * 3)[1])
            out.sum().backward()
            torch.testing.assert_close((out, x.grad), ((x + 1) * (x + 2), 6 * x + 9))


def test_second_derivatives_are_refused():
    x = leaf(3)
    with pytest.raises(krn.UnsupportedError, match="as create_graph=True asks"):
        torch.autograd.grad(multiplied(zeros(3), x, x).sum(), x, create_graph=True)


def test_a_tape_lives_only_as_long_as_it_is_needed(monkeypatch):
    tapes, enter = weakref.WeakSet(), krn.Tape.__enter__
    monkeypatch.setattr(krn.Tape, "__enter__", lambda tape: tapes.add(tape) or enter(tape))
    x = leaf(3)
    gc.disable()
    try:
        for mode in torch.no_grad, torch.inference_mode:
            with mode():
                out = multiplied(zeros(3), x, x)
            assert not tapes
            assert not out.requires_grad
        out = multiplied(zeros(3), x, x)
        assert len(tapes) == 1
        del out
        assert not tapes
        loss = multiplied(zeros(3), x, x).sum()
        loss.backward()
        assert not tapes
    finally:
        gc.enable()
    with pytest.raises(RuntimeError, match="retain_graph=True"):
        loss.backward()


def test_mistakes_are_refused_before_the_launch():
    x, whole = leaf(4), zeros(2, 4)
    before = x.detach().clone()
    for message, call in {
        "is a leaf that requires grad": lambda: multiplied(x, x, x),
        "share elements": lambda: multiplied(whole[0, 1:], whole[0, :3], x),
        "elements repeat": lambda: multiplied(whole[0, 0].expand(4), x, x),
        "is a view": lambda: krn.torch_function(split)(whole[0], zeros(4), whole[1], x, x),
        "writes no tensor of floats": lambda: multiplied(zeros(4, dtype=torch.int32), x, x),
        "holds a tensor": lambda: multiplied(zeros(4), (x,), x),
        "must name none": lambda: krn.torch_function(product[1, 4, cuda.stream()])(whole[0], x, x),
        "must return a launch": lambda: krn.torch_function(lambda *arguments: 4)(x),
    }.items():
        with pytest.raises(krn.ArgumentError, match=message):
            call()
    assert torch.equal(x, before)
    assert not whole.any()


def test_importing_krn_leaves_pytorch_alone():
    subprocess.run([sys.executable, "-c", "import sys, krn; assert 'torch' not in sys.modules"], check=True)
