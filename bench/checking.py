"""Prints the processor time that each kernel of suite.py takes for a thread, in nanoseconds.

    [KRN_CHECKED=1|races] KRN_DEVICE=cpu PYTHONPATH=build/python python bench/checking.py [--small]

To look for races takes so long that it needs --small. A thread of matmul or nbody then has less to do.
"""

import math
import sys
import time

import numpy as np

import jobs
import krn
from krn import cuda

LAUNCHES = 4


def main() -> None:
    random = np.random.default_rng(0)
    for job in jobs.suite_jobs(jobs.SMALL if "--small" in sys.argv else jobs.CPU):
        kernel = krn.load(job.source, tune=False)[job.name]
        arguments = [
            cuda.to_device(jobs.generate(each, random)) if isinstance(each, jobs.Input) else each
            for each in job.args.values()
        ]
        least = math.inf
        for _ in range(LAUNCHES):
            start = time.process_time()
            kernel[job.launch.grid, job.launch.block](*arguments)
            cuda.synchronize()
            least = min(least, time.process_time() - start)
        print(f"{job.name:14} {least * 1e9 / math.prod(job.launch.grid + job.launch.block):10.1f}", flush=True)


if __name__ == "__main__":
    main()
