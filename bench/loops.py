"""The suite's nine kernels that have no barrier, as a Numba user writes them for the CPU."""

import math

import numpy as np
from numba import float32, get_num_threads, njit, prange


@njit(parallel=True)
def saxpy(out, x, y, a):
    for i in prange(out.size):
        out[i] = a * x[i] + y[i]


@njit(parallel=True)
def invert(source, dest):
    for pixel in prange(source.size // 4):
        i = 4 * pixel
        dest[i] = 255 - source[i]
        dest[i + 1] = 255 - source[i + 1]
        dest[i + 2] = 255 - source[i + 2]
        dest[i + 3] = source[i + 3]


@njit(parallel=True)
def gray(rgb, out):
    for y in prange(out.shape[0]):
        for x in range(out.shape[1]):
            out[y, x] = (77 * rgb[y, x, 0] + 150 * rgb[y, x, 1] + 29 * rgb[y, x, 2]) // 256


@njit(parallel=True)
def blur(src, dst):
    h, w = src.shape
    for y in prange(h):
        for x in range(w):
            total = float32(0)
            count = 0
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    if 0 <= x + dx < w and 0 <= y + dy < h:
                        total += src[y + dy, x + dx]
                        count += 1
            dst[y, x] = total / float32(count)


@njit(parallel=True)
def heat(new, old, k):
    for i in prange(1, old.shape[0] - 1):
        for j in range(1, old.shape[1] - 1):
            around = old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1]
            new[i, j] = old[i, j] + k * (around - float32(4) * old[i, j])


@njit(parallel=True)
def histogram(data, bins):
    """Each thread counts a slice into bins of its own, since a parallel loop has no atomics."""
    threads = get_num_threads()
    counts = np.zeros((threads, bins.size), np.int32)
    for thread in prange(threads):
        for value in data[thread * data.size // threads : (thread + 1) * data.size // threads]:
            counts[thread, value] += 1
    for thread in range(threads):
        for index in range(bins.size):
            bins[index] += counts[thread, index]


@njit
def serial_histogram(data, bins):
    for value in data:
        bins[value] += 1


@njit(parallel=True)
def nbody(pos, acc):
    for i in prange(pos.shape[0]):
        ax = ay = az = float32(0)
        for j in range(pos.shape[0]):
            dx = pos[j, 0] - pos[i, 0]
            dy = pos[j, 1] - pos[i, 1]
            dz = pos[j, 2] - pos[i, 2]
            r2 = dx * dx + dy * dy + dz * dz + float32(0.01)
            pull = pos[j, 3] / (r2 * math.sqrt(r2))
            ax += dx * pull
            ay += dy * pull
            az += dz * pull
        acc[i, 0] = ax
        acc[i, 1] = ay
        acc[i, 2] = az


@njit(parallel=True)
def mandelbrot(out, limit):
    h, w = out.shape
    for y in prange(h):
        for x in range(w):
            cr = float32(3) * float32(x) / float32(w) - float32(2)
            ci = float32(2) * float32(y) / float32(h) - float32(1)
            zr = zi = float32(0)
            n = 0
            while n < limit and zr * zr + zi * zi < float32(4):
                zr, zi = zr * zr - zi * zi + cr, float32(2) * zr * zi + ci
                n += 1
            out[y, x] = n


@njit
def normal_cdf(d):
    return float32(0.5) * math.erfc(-d * float32(0.70710678))


@njit(parallel=True)
def black_scholes(call, spot, strike, years, rate, vol):
    for i in prange(call.size):
        spread = vol * math.sqrt(years[i])
        d1 = (math.log(spot[i] / strike[i]) + rate * years[i]) / spread + float32(0.5) * spread
        discount = strike[i] * math.exp(-rate * years[i])
        call[i] = spot[i] * normal_cdf(d1) - discount * normal_cdf(d1 - spread)


@njit(parallel=True)
def warm_up(out):
    for i in prange(out.size):
        out[i] = i + 1
