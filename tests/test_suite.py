"""The benchmark's 22 kernels, at small ragged sizes, against NumPy."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import jobs
from translation import launch_flags

# Each reference takes the kernel's arguments, with floats as float64, and returns the array that the kernel writes.


def saxpy(out, x, y, a):
    return a * x + y


def invert(source, dest):
    return np.where(np.arange(source.size) % 4 == 3, source, 255 - source)


def gray(rgb, out):
    return rgb @ np.array([77, 150, 29]) // 256


def blur(src, dst):
    return np.nanmean(sliding_window_view(np.pad(src, 1, constant_values=np.nan), (3, 3)), axis=(2, 3))


def laplacian(u):
    return sum(np.roll(u, 1, axis) + np.roll(u, -1, axis) - 2 * u for axis in range(u.ndim))


def heat(new, old, k):
    return np.pad((old + k * laplacian(old))[1:-1, 1:-1], 1)


def transpose(a, out):
    return a.T


def block_sum(x, out):
    return x.sum(keepdims=True)


def histogram(data, bins):
    return np.bincount(data, minlength=bins.size)


def matmul(a, b, c):
    return a @ b


def nbody(pos, acc):
    offsets = pos[None, :, :3] - pos[:, None, :3]
    pulls = pos[:, 3] / ((offsets**2).sum(axis=2) + 0.01) ** 1.5
    return (offsets * pulls[:, :, None]).sum(axis=1)


def mandelbrot(out, limit):
    y, x = np.indices(out.shape)
    c = 3 * x / out.shape[1] - 2 + (2 * y / out.shape[0] - 1) * 1j
    z, steps = np.zeros_like(c), np.zeros_like(out)
    for _ in range(limit):
        inside = abs(z) < 2
        z[inside] = z[inside] ** 2 + c[inside]
        steps += inside
    return steps


def black_scholes(call, spot, strike, years, rate, vol):
    normal_cdf = np.vectorize(lambda d: math.erfc(-d / math.sqrt(2)) / 2)
    spread = vol * np.sqrt(years)
    d1 = (np.log(spot / strike) + rate * years) / spread + spread / 2
    return spot * normal_cdf(d1) - strike * np.exp(-rate * years) * normal_cdf(d1 - spread)


def stencil_3d(out, u):
    return np.pad(laplacian(u)[1:-1, 1:-1, 1:-1], 1)


def softmax(x, out):
    return np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)


def distances(a, b, out):
    return np.linalg.norm(a[:, None] - b[None], axis=2)


def convolve(image, weights, out):
    return (sliding_window_view(np.pad(image, 2), weights.shape) * weights).sum(axis=(2, 3))


def life(board, after):
    neighbours = sliding_window_view(np.pad(board, 1, "wrap"), (3, 3)).sum(axis=(2, 3)) - board
    return (neighbours == 3) | (neighbours == 2) & (board == 1)


def matvec(matrix, vector, out):
    return matrix @ vector


def update(x, scale, shift):
    return x * scale + shift


def binning(x, y, weight, bins, low):
    edges = [low + np.arange(count + 1) / count for count in bins.shape]
    return np.histogram2d(y, x, edges, weights=weight)[0]


naive_matmul, naive_transpose = matmul, transpose


@pytest.mark.parametrize("remap", [pytest.param("auto", marks=pytest.mark.long), "always"])
@pytest.mark.parametrize("job", jobs.all_jobs(jobs.SMALL), ids=lambda job: job.name)
def test_kernel_matches_numpy(krn, device, job, remap):
    random = np.random.default_rng(1)
    values = {
        name: jobs.generate(arg, random) if isinstance(arg, jobs.Input) else arg for name, arg in job.args.items()
    }
    if not job.in_place:
        values[job.result].fill(0)

    after = krn.launch(job.source, job.name, *launch_flags(job), f"--device={device}", f"--remap={remap}", **values)

    wide = {name: value.astype(float) if value.dtype.kind == "f" else value for name, value in values.items()}
    difference = job.difference(after.pop(job.result), globals()[job.name](**wide))
    assert job.accepts(difference), difference
    for name, array in after.items():
        np.testing.assert_array_equal(array, values[name], err_msg=f"the input {name} changed")
