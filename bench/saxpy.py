"""usage: saxpy.py krn|numba

A Numba user's program that times itself, for package.py.
"""

import importlib
import statistics
import sys
import time

import numpy as np

np.row_stack = np.vstack  # numba-cuda 0.30 still looks for this name, which NumPy 2.5 removed
began = time.perf_counter()
cuda = importlib.import_module(f"{sys.argv[1]}.cuda")
imported = time.perf_counter()


@cuda.jit
def saxpy(a, x, y):
    i = cuda.grid(1)
    if i < x.size:
        y[i] += a * x[i]


a, x, y = np.float32(2), cuda.to_device(np.ones(1024, np.float32)), cuda.to_device(np.ones(1024, np.float32))
opened = time.perf_counter()
saxpy[4, 256](a, x, y)
assert (y.copy_to_host() == 3).all()
print(imported - began, opened - imported, time.perf_counter() - opened, time.time())


def launch_seconds(count=500):
    """A batch is too short to fill the driver's queue, so this is the host's time alone."""
    cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        saxpy[4, 256](a, x, y)
    return (time.perf_counter() - start) / count


print(statistics.median(launch_seconds() for _ in range(21)))
assert (y.copy_to_host() == 3 + 2 * 21 * 500).all()
