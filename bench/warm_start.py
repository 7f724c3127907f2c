"""usage: warm_start.py BUILD

Times each kernel of the suite in new processes whose cache is warm. The context, and the arrays, are made beforehand.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import jobs
from binding import TYPES

PROCESSES = 3


def first_launch(build: Path, job: jobs.Job, cache: str) -> tuple[float, bool]:
    arguments = [
        f"{TYPES[np.dtype(arg.dtype).name]}" + (f":{'x'.join(map(str, arg.shape))}" if arg.shape else f"={arg}")
        for arg in job.args.values()
    ]
    launch = [str(size) for sizes in (job.launch.grid, job.launch.block) for size in (*sizes, 1)[:2]]
    command = [str(build / "bench/first_launch"), str(job.source), job.name, *launch, *arguments]
    environment = os.environ | {"KRN_CACHE": "1", "KRN_CACHE_DIR": cache}
    milliseconds, nvrtc = subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=True).stdout.split()
    return float(milliseconds), nvrtc == b"1"


def main() -> int:
    print(f"From loading the file to the first launch, in milliseconds: cold, and the median of {PROCESSES} warm")
    opened = False
    with tempfile.TemporaryDirectory() as cache:
        for job in jobs.suite_jobs(jobs.GPU):
            cold, *warm = (first_launch(Path(sys.argv[1]), job, cache) for _ in range(1 + PROCESSES))
            print(f"{job.name:16}{cold[0]:9.1f}{statistics.median(time for time, _ in warm):9.2f}")
            opened |= any(nvrtc for _, nvrtc in warm)
    print(f"A warm process {'loaded' if opened else 'never loaded'} NVRTC.")
    return opened


if __name__ == "__main__":
    sys.exit(main())
