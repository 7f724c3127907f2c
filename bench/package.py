"""usage: package.py BUILD

Runs saxpy.py in new processes, under the Python package and under numba-cuda, with every cache of kernels off.
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

PROCESSES = 3

# Each figure's label, and how many of its unit make a second.
FIGURES = {
    "import, beyond NumPy's (ms)": 1e3,
    "opening the device, and two arrays (ms)": 1e3,
    "compiling, launching and reading back (ms)": 1e3,
    "those three together (ms)": 1e3,
    "from the process's start to that result (ms)": 1e3,
    "one launch (us)": 1e6,
}


def run(library: str, build: Path) -> list[float]:
    environment = os.environ | {"PYTHONPATH": str(build / "python"), "KRN_CACHE": "0", "CUDA_CACHE_DISABLE": "1"}
    for name in ("KRN_VERIFY", "PYTHONDONTWRITEBYTECODE"):
        environment.pop(name, None)
    command = [sys.executable, "-W", "ignore", str(Path(__file__).with_name("saxpy.py")), library]
    began = time.time()
    output = subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=True).stdout
    *parts, finished, launch = map(float, output.split())
    return [*parts, sum(parts), finished - began, launch]


def main() -> None:
    # The first round only warms the file system, and lets Python keep its bytecode.
    rounds = [[run(library, Path(sys.argv[1])) for library in ("krn", "numba")] for _ in range(1 + PROCESSES)][1:]
    print(f"{f'The median of {PROCESSES} processes':48}{'krn':>10}{'Numba':>10}{'ratio':>8}")
    for index, (label, scale) in enumerate(FIGURES.items()):
        ours, theirs = (scale * statistics.median(each[side][index] for each in rounds) for side in (0, 1))
        print(f"{label:48}{ours:10.2f}{theirs:10.2f}{theirs / ours:8.1f}")


if __name__ == "__main__":
    main()
