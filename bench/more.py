"""Ten kernels of other shapes than the suite's, as users write them, to show whether krn's gains are general.

The text is valid for Numba and for krn alike.
"""

import math

from numba import cuda, float32


@cuda.jit
def stencil_3d(out, u):
    i, j, k = cuda.grid(3)
    nx, ny, nz = u.shape
    if 0 < i < nx - 1 and 0 < j < ny - 1 and 0 < k < nz - 1:
        around = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k] + u[i, j, k - 1] + u[i, j, k + 1]
        out[i, j, k] = around - float32(6) * u[i, j, k]


@cuda.jit
def softmax(x, out):
    row = cuda.grid(1)
    if row >= x.shape[0]:
        return
    top = x[row, 0]
    for j in range(1, x.shape[1]):
        top = max(top, x[row, j])
    total = float32(0)
    for j in range(x.shape[1]):
        total += math.exp(x[row, j] - top)
    for j in range(x.shape[1]):
        out[row, j] = math.exp(x[row, j] - top) / total


@cuda.jit
def distances(a, b, out):
    i, j = cuda.grid(2)
    if i < a.shape[0] and j < b.shape[0]:
        total = float32(0)
        for k in range(a.shape[1]):
            difference = a[i, k] - b[j, k]
            total += difference * difference
        out[i, j] = math.sqrt(total)


@cuda.jit
def convolve(image, weights, out):
    i, j = cuda.grid(2)
    rows, columns = image.shape
    if i >= rows or j >= columns:
        return
    total = float32(0)
    for di in range(weights.shape[0]):
        for dj in range(weights.shape[1]):
            y = i + di - weights.shape[0] // 2
            x = j + dj - weights.shape[1] // 2
            if y >= 0 and y < rows and x >= 0 and x < columns:
                total += weights[di, dj] * image[y, x]
    out[i, j] = total


@cuda.jit
def naive_matmul(a, b, c):
    i, j = cuda.grid(2)
    if i < c.shape[0] and j < c.shape[1]:
        total = float32(0)
        for k in range(a.shape[1]):
            total += a[i, k] * b[k, j]
        c[i, j] = total


@cuda.jit
def life(board, after):
    x, y = cuda.grid(2)
    h, w = board.shape
    if x < w and y < h:
        neighbours = 0
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                if dx != 0 or dy != 0:
                    neighbours += board[(y + dy) % h, (x + dx) % w]
        if neighbours == 3 or (neighbours == 2 and board[y, x] == 1):
            after[y, x] = 1
        else:
            after[y, x] = 0


@cuda.jit
def matvec(matrix, vector, out):
    row = cuda.grid(1)
    if row < matrix.shape[0]:
        total = float32(0)
        for j in range(matrix.shape[1]):
            total += matrix[row, j] * vector[j]
        out[row] = total


@cuda.jit
def naive_transpose(a, out):
    i, j = cuda.grid(2)
    if i < a.shape[0] and j < a.shape[1]:
        out[j, i] = a[i, j]


@cuda.jit
def update(x, scale, shift):
    start = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    stride = cuda.gridDim.x * cuda.blockDim.x
    for i in range(start, x.shape[0], stride):
        x[i] = x[i] * scale + shift


@cuda.jit
def binning(x, y, weight, bins, low):
    i = cuda.grid(1)
    if i < x.size:
        row = int((y[i] - low) * float32(bins.shape[0]))
        column = int((x[i] - low) * float32(bins.shape[1]))
        if 0 <= row < bins.shape[0] and 0 <= column < bins.shape[1]:
            cuda.atomic.add(bins, (row, column), weight[i])
