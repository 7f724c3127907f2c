"""Times a sum over each 32 threads by shuffles, in each form that OpenCL gives them, beside the same by shared memory.

    PYTHONPATH=build/python python bench/warps.py

It runs on the device that KRN_DEVICE names, and exits with 1 if a sum is wrong.
"""

import sys
import time
from pathlib import Path

import numpy as np

import krn
from krn import cuda

COUNT, BLOCK, LAUNCHES = 1 << 20, 256, 50


def main() -> int:
    kernels = krn.load(Path(__file__).with_suffix(".krn"))
    numbers = (np.arange(COUNT) % 7).astype(np.float32)
    given = cuda.to_device(numbers)
    for name in ("by_shared_memory", "unrolled", "unrolled_with_guard", "in_loop", "in_loop_with_guard"):
        sums, times = cuda.to_device(np.zeros(COUNT // 32, np.float32)), []
        for _ in range(LAUNCHES):
            start = time.perf_counter()
            kernels[name][COUNT // BLOCK, BLOCK](sums, given)
            cuda.synchronize()
            times.append(time.perf_counter() - start)
        if not np.array_equal(sums.copy_to_host(), numbers.reshape(-1, 32).sum(1)):
            print(f"{name} is wrong")
            return 1
        print(f"{name:20} {1000 * min(times):8.2f} ms")
    return 0


if __name__ == "__main__":
    sys.exit(main())
