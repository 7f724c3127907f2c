"""usage: operations.py BUILD

Times krn's array operations beside CuPy's, on the same arrays and the same stream, each into an output that exists.
"""

import ctypes
import statistics
import sys
from pathlib import Path
from typing import Any

import cupy as cp

import jobs
from binding import ALL_AXES, TYPES, Handle, Library, integers, make_args
from gpu import Gpu
from machine import Start

BATCHES, REPEATS = 15, 10
ADD = b"lambda a, b: a + b"


def main() -> int:
    gpu, library = Gpu(), Library(Path(sys.argv[1]))
    device = gpu.find_device(library, "cuda")

    def wrap(array: Any) -> Handle:
        layout = TYPES["float32"], None, array.ndim, integers(array.shape), None
        return library.make("array_wrap", "array_free", device, array.data.ptr, 0, *layout)

    def compare(name: str, traffic: int, ours: Start, theirs: Start, out: Any) -> bool:
        theirs()
        wanted = out.copy()
        out.fill(0)
        ours()
        is_right = bool(cp.allclose(out, wanted, rtol=1e-5))
        batches = [[gpu.seconds(start, REPEATS) for start in (copy, ours, theirs)] for _ in range(BATCHES)]
        copying, mine, other = (statistics.median(times) for times in zip(*batches))
        share = traffic / mine / (2 * a.nbytes / copying)
        print(f"{name:22}{mine * 1e6:9.1f}{other * 1e6:9.1f}{share:9.0%}{'' if is_right else '  WRONG'}")
        return is_right

    def add(name: str, left: Any, right: Any) -> bool:
        out = cp.empty_like(left)
        handles = {"left": wrap(left), "right": wrap(right)}
        args, target = make_args(handles), wrap(out)
        call = device, None, ADD, args, 2, ctypes.byref(ctypes.c_void_p(target.address))
        traffic = 2 * left.nbytes + right.nbytes
        return compare(name, traffic, lambda: library.call("elementwise", *call), lambda: cp.add(left, right, out), out)

    def total(name: str, array: Any, axis: int | None) -> bool:
        out = array.sum(axis)
        source, target = wrap(array), wrap(out)
        place = ctypes.byref(ctypes.c_void_p(target.address))
        call = device, None, ADD, source, ALL_AXES if axis is None else axis, None, place
        return compare(name, array.nbytes, lambda: library.call("reduce", *call), lambda: array.sum(axis, out=out), out)

    a, b = (gpu.generate(jobs.floats(jobs.GPU.line)) for _ in range(2))
    copy, table = gpu.copier(a, cp.empty_like(a)), a.reshape(-1, 8192)
    print(f"{'microseconds':22}{'krn':>9}{'CuPy':>9}{'of copy':>9}")
    verdicts = [add("add", a, b), add("add a row to a table", table, b[:8192]), total("sum", a, None)]
    verdicts += [total("sum of each row", table, 1), total("sum of each column", table, 0)]
    return not all(verdicts)


if __name__ == "__main__":
    sys.exit(main())
