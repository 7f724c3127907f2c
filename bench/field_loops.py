"""The kernels of field.py, as a Numba user writes them for the CPU.

The thread's axes become loops in the order of memory, with prange on the outermost, and the body stays as it is. Where
a user might well write it otherwise, a second function has the prefix serial_ or reordered_, and the faster one counts.
"""

import math

import numpy as np
from numba import float32, get_num_threads, njit, prange, uint64


@njit(parallel=True)
def row_softmax(x, out):
    for row in prange(x.shape[0]):
        top = x[row, 0]
        for j in range(x.shape[1]):
            if x[row, j] > top:
                top = x[row, j]
        total = float32(0)
        for j in range(x.shape[1]):
            out[row, j] = math.exp(x[row, j] - top)
            total += out[row, j]
        for j in range(x.shape[1]):
            out[row, j] /= total


@njit(parallel=True)
def layer_norm(x, gain, bias, out):
    n = x.shape[1]
    for row in prange(x.shape[0]):
        mean = 0.0
        for j in range(n):
            mean += x[row, j]
        mean /= n
        variance = 0.0
        for j in range(n):
            variance += (x[row, j] - mean) ** 2
        scale = 1.0 / math.sqrt(variance / n + 1e-5)
        for j in range(n):
            out[row, j] = (x[row, j] - mean) * scale * gain[j] + bias[j]


@njit(parallel=True)
def row_cumsum(x, out):
    for row in prange(x.shape[0]):
        running = float32(0)
        for j in range(x.shape[1]):
            running += x[row, j]
            out[row, j] = running


@njit(parallel=True)
def row_argmax(x, out):
    for row in prange(x.shape[0]):
        best = 0
        for j in range(1, x.shape[1]):
            if x[row, j] > x[row, best]:
                best = j
        out[row] = best


@njit(parallel=True)
def column_mean(table, out):
    for column in prange(table.shape[1]):
        total = 0.0
        for i in range(table.shape[0]):
            total += table[i, column]
        out[column] = total / table.shape[0]


@njit(parallel=True)
def reordered_column_mean(table, out):
    threads = get_num_threads()
    for thread in prange(threads):
        first, last = thread * out.size // threads, (thread + 1) * out.size // threads
        totals = np.zeros(last - first)
        for i in range(table.shape[0]):
            row = table[i, first:last]
            for column in range(totals.size):
                totals[column] += row[column]
        for column in range(totals.size):
            out[first + column] = totals[column] / table.shape[0]


@njit(parallel=True)
def dense_matvec(matrix, vector, out):
    for row in prange(matrix.shape[0]):
        out[row] = 0
        for j in range(matrix.shape[1]):
            out[row] += matrix[row, j] * vector[j]


@njit(parallel=True)
def csr_matvec(starts, columns, values, x, y):
    for row in prange(y.size):
        total = 0.0
        for at in range(starts[row], starts[row + 1]):
            total += values[at] * x[columns[at]]
        y[row] = total


@njit(parallel=True)
def product(a, b, c):
    for i in prange(c.shape[0]):
        for j in range(c.shape[1]):
            total = float32(0)
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            c[i, j] = total


@njit(parallel=True)
def reordered_product(a, b, c):
    for i in prange(c.shape[0]):
        for j in range(c.shape[1]):
            c[i, j] = 0
        for k in range(a.shape[1]):
            factor = a[i, k]
            for j in range(c.shape[1]):
                c[i, j] += factor * b[k, j]


@njit(parallel=True)
def dense_layer(x, weights, bias, out):
    for sample in prange(out.shape[0]):
        for unit in range(out.shape[1]):
            total = 0.0
            for k in range(x.shape[1]):
                total += x[sample, k] * weights[unit, k]
            out[sample, unit] = max(total + bias[unit], 0.0)


@njit(parallel=True)
def conv_layer(x, weights, out, padding):
    for z in prange(out.shape[0] * out.shape[1]):
        image, kept = np.int64(z) // out.shape[1], np.int64(z) % out.shape[1]
        for row in range(out.shape[2]):
            for column in range(out.shape[3]):
                total = float32(0)
                for channel in range(x.shape[1]):
                    for i in range(weights.shape[2]):
                        for j in range(weights.shape[3]):
                            r, c = row + i - padding, column + j - padding
                            if 0 <= r < x.shape[2] and 0 <= c < x.shape[3]:
                                total += x[image, channel, r, c] * weights[kept, channel, i, j]
                out[image, kept, row, column] = total


@njit(parallel=True)
def max_pool(x, out):
    images, channels, rows, columns = out.shape
    for at in prange(images * channels * rows * columns):
        index = np.int64(at)
        c = index % columns
        r = index // columns % rows
        channel = index // (columns * rows) % channels
        image = index // (columns * rows * channels)
        top = x[image, channel, 2 * r, 2 * c]
        for i in range(2):
            for j in range(2):
                top = max(top, x[image, channel, 2 * r + i, 2 * c + j])
        out[image, channel, r, c] = top


@njit(parallel=True)
def reordered_max_pool(x, out):
    images, channels, rows, columns = out.shape
    for image in prange(images):
        for channel in range(channels):
            for r in range(rows):
                for c in range(columns):
                    top = x[image, channel, 2 * r, 2 * c]
                    for i in range(2):
                        for j in range(2):
                            top = max(top, x[image, channel, 2 * r + i, 2 * c + j])
                    out[image, channel, r, c] = top


@njit(parallel=True)
def nearest_centre(points, centres, labels):
    for i in prange(points.shape[0]):
        best = float32(math.inf)
        for c in range(centres.shape[0]):
            distance = float32(0)
            for d in range(points.shape[1]):
                gap = points[i, d] - centres[c, d]
                distance += gap * gap
            if distance < best:
                best = distance
                labels[i] = c


@njit(parallel=True)
def centre_sums(points, labels, sums, counts):
    """Each thread sums a slice into tables of its own, since a parallel loop has no atomics."""
    threads, n = get_num_threads(), points.shape[0]
    own_sums = np.zeros((threads, sums.shape[0], sums.shape[1]), sums.dtype)
    own_counts = np.zeros((threads, counts.size), counts.dtype)
    for thread in prange(threads):
        for i in range(thread * n // threads, (thread + 1) * n // threads):
            label = labels[i]
            own_counts[thread, label] += 1
            for d in range(points.shape[1]):
                own_sums[thread, label, d] += points[i, d]
    for thread in range(threads):
        for label in range(counts.size):
            counts[label] += own_counts[thread, label]
            for d in range(sums.shape[1]):
                sums[label, d] += own_sums[thread, label, d]


@njit(parallel=True)
def lattice_boltzmann(f, after, ex, ey, weight, omega):
    nx, ny = f.shape[0], f.shape[1]
    for i in prange(nx):
        own = np.empty(9, np.float32)
        for j in range(ny):
            density = ux = uy = float32(0)
            for q in range(9):
                own[q] = f[(np.int64(i) - ex[q]) % nx, (j - ey[q]) % ny, q]
                density += own[q]
                ux += own[q] * ex[q]
                uy += own[q] * ey[q]
            ux /= density
            uy /= density
            for q in range(9):
                along = 3 * (ex[q] * ux + ey[q] * uy)
                rest = weight[q] * density * (1 + along + 0.5 * along * along - 1.5 * (ux * ux + uy * uy))
                after[i, j, q] = own[q] + omega * (rest - own[q])


@njit(parallel=True)
def maxwell(e, h, permittivity, dt):
    for i in prange(1, e.shape[0]):
        for j in range(1, e.shape[1]):
            for k in range(1, e.shape[2]):
                step = dt / permittivity[i, j, k]
                e[i, j, k, 0] += step * (h[i, j, k, 2] - h[i, j - 1, k, 2] - h[i, j, k, 1] + h[i, j, k - 1, 1])
                e[i, j, k, 1] += step * (h[i, j, k, 0] - h[i, j, k - 1, 0] - h[i, j, k, 2] + h[i - 1, j, k, 2])
                e[i, j, k, 2] += step * (h[i, j, k, 1] - h[i - 1, j, k, 1] - h[i, j, k, 0] + h[i, j - 1, k, 0])


@njit(parallel=True)
def push_particles(position, velocity, force, mass, dt):
    for i in prange(position.shape[0]):
        for d in range(position.shape[1]):
            velocity[i, d] += force[i, d] / mass[i] * dt
            position[i, d] += velocity[i, d] * dt


@njit(parallel=True)
def pair_forces(position, force):
    for i in prange(position.shape[0]):
        for d in range(3):
            force[i, d] = 0
        for j in range(position.shape[0]):
            if i != j:
                dx = position[j, 0] - position[i, 0]
                dy = position[j, 1] - position[i, 1]
                dz = position[j, 2] - position[i, 2]
                pull = (dx * dx + dy * dy + dz * dz + float32(0.01)) ** float32(-1.5)
                force[i, 0] += pull * dx
                force[i, 1] += pull * dy
                force[i, 2] += pull * dz


@njit(parallel=True)
def rolling_mean(series, out, window):
    for i in prange(window - 1, series.size):
        total = 0.0
        for j in range(i - window + 1, i + 1):
            total += series[j]
        out[i] = total / window


@njit
def rotate_left(bits, count):
    return bits << uint64(count) | bits >> uint64(64 - count)


@njit
def uniform(states, index):
    """numba.cuda.random's xoroshiro128+, here so that this file needs no CUDA."""
    first, second = states[index].s0, states[index].s1
    mixed = first ^ second
    states[index].s0 = rotate_left(first, 55) ^ mixed ^ mixed << uint64(14)
    states[index].s1 = rotate_left(mixed, 36)
    return float32((first + second >> uint64(11)) * 2.0**-53)


@njit
def normal(states, index):
    radius = math.sqrt(float32(-2) * math.log(uniform(states, index)))
    return radius * math.cos(float32(math.tau) * uniform(states, index))


@njit(parallel=True)
def price_paths(states, payoff, steps, drift, volatility):
    for path in prange(payoff.size):
        price = float32(100)
        average = float32(0)
        for _ in range(steps):
            price *= math.exp(drift + volatility * normal(states, path))
            average += price
        payoff[path] = max(average / steps - 100, 0)


@njit(parallel=True)
def simulate_series(noise, out, decay):
    for path in prange(out.shape[0]):
        out[path, 0] = noise[path, 0]
        for t in range(1, out.shape[1]):
            out[path, t] = decay * out[path, t - 1] + noise[path, t]


@njit(parallel=True)
def median_filter(image, out):
    for i in prange(1, image.shape[0] - 1):
        window = np.empty(9, np.float32)
        for j in range(1, image.shape[1] - 1):
            count = 0
            for di in range(-1, 2):
                for dj in range(-1, 2):
                    window[count] = image[i + di, j + dj]
                    count += 1
            for a in range(9):
                for b in range(8 - a):
                    if window[b] > window[b + 1]:
                        window[b], window[b + 1] = window[b + 1], window[b]
            out[i, j] = window[4]


@njit(parallel=True)
def colour_blur(image, weights, out):
    rows, columns, channels = image.shape
    reach = weights.shape[0] // 2
    for i in prange(rows):
        for j in range(columns):
            for channel in range(channels):
                total = float32(0)
                for di in range(-reach, reach + 1):
                    for dj in range(-reach, reach + 1):
                        r = min(max(np.int64(i) + di, 0), rows - 1)
                        c = min(max(j + dj, 0), columns - 1)
                        total += weights[di + reach, dj + reach] * image[r, c, channel]
                out[i, j, channel] = total


@njit(parallel=True)
def back_project(sinogram, angles, image):
    n, detectors = image.shape[0], sinogram.shape[1]
    for i in prange(n):
        for j in range(n):
            x, y = i - n / 2, j - n / 2
            for view in range(angles.size):
                t = x * math.cos(angles[view]) + y * math.sin(angles[view]) + detectors / 2
                low = int(np.floor(t))
                if 0 <= low < detectors - 1:
                    image[i, j] += (low + 1 - t) * sinogram[view, low] + (t - low) * sinogram[view, low + 1]


@njit(parallel=True)
def keep_above(values, limit, kept, count):
    """Each thread counts a slice and then copies it, since a parallel loop has no atomics."""
    threads, n = get_num_threads(), values.size
    counts = np.zeros(threads, np.int64)
    for thread in prange(threads):
        found = 0
        for value in values[thread * n // threads : (thread + 1) * n // threads]:
            found += value > limit
        counts[thread] = found
    ends = count[0] + np.cumsum(counts)
    for thread in prange(threads):
        at = ends[thread] - counts[thread]
        for value in values[thread * n // threads : (thread + 1) * n // threads]:
            if value > limit:
                kept[at] = value
                at += 1
    count[0] = ends[-1]


@njit
def serial_keep_above(values, limit, kept, count):
    at = count[0]
    for value in values:
        if value > limit:
            kept[at] = value
            at += 1
    count[0] = at
