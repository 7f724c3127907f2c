"""A device as one build of krn sees it: holds a job's arrays, compares them, and keeps the queue busy."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .packages import Package

KERNELS = Path(__file__).with_name("kernels.py")
BLOCK, MAX_BLOCKS, ELEMENTS_PER_THREAD = 256, 512, 16
CALIBRATION_TRIPS = 1 << 20

# A job's device arrays, by their places among the arguments.
Arrays = dict[int, Any]


@dataclass(frozen=True)
class Difference:
    elements: int  # those whose bits differ, where any NaN equals any other
    error: float  # the largest gap over the largest value, in the array where that is worst


class Device:
    def __init__(self, package: Package) -> None:
        self.cuda, self.random = package.cuda, package.random
        self.context = self.cuda.get_current_device()
        self.is_cuda: bool = self.context.krn_name.startswith("cuda")
        self.comparer = package.make_kernel(KERNELS, "compare", {"opt": False, "remap": "never"})
        self.spinner = package.make_kernel(KERNELS, "spin", {"opt": False, "remap": "never"})[1, 1]
        self.spin_state = self.cuda.to_device(np.zeros(1, np.float32))
        self.trip_seconds = min(self.time_spin() for _ in range(4)) / CALIBRATION_TRIPS

    def time_spin(self) -> float:
        before = self.mark()
        self.spinner(self.spin_state, CALIBRATION_TRIPS)
        return float(before.elapsed_time(self.mark())) / 1e3

    def mark(self) -> Any:
        event = self.cuda.event()
        event.record()
        return event

    def hold(self, seconds: float) -> None:
        """Queues work that takes about this long."""
        self.spinner(self.spin_state, int(seconds / self.trip_seconds))

    def upload(self, args: list[Any]) -> Arrays:
        arrays = {}
        for place, arg in enumerate(args):
            if isinstance(arg, range):
                arrays[place] = self.random.create_xoroshiro128p_states(len(arg), seed=1)
            elif isinstance(arg, np.ndarray):
                arrays[place] = self.cuda.to_device(arg)
        return arrays

    def copy(self, arrays: Arrays) -> Arrays:
        copies = {place: self.cuda.device_array_like(array) for place, array in arrays.items()}
        for place, array in arrays.items():
            copies[place].copy_to_device(array)
        return copies

    def fetch(self, arrays: Arrays) -> Arrays:
        """Copies another build's arrays, through the host."""
        return {place: self.cuda.to_device(array.copy_to_host()) for place, array in arrays.items()}

    def difference(self, got: Arrays, wanted: Arrays) -> Difference:
        """Over the arrays that `wanted` has."""
        each = [self.array_difference(got[place], array) for place, array in wanted.items() if array.size]
        return Difference(sum(one.elements for one in each), max((one.error for one in each), default=0))

    def array_difference(self, got: Any, wanted: Any) -> Difference:
        """A complex number counts as two floats, and a record as its bytes."""
        kind, size = got.dtype.kind, got.dtype.itemsize
        number = np.dtype(f"f{size // 2}" if kind == "c" else got.dtype if kind in "fiu" else np.uint8)
        views = [each.ravel("A").view(dtype) for dtype in (number, f"u{number.itemsize}") for each in (got, wanted)]
        blocks = min(MAX_BLOCKS, math.ceil(views[0].size / (BLOCK * ELEMENTS_PER_THREAD)))
        found = self.cuda.device_array((3, blocks * BLOCK))
        self.comparer[blocks, BLOCK](*views, found)
        counts, gaps, tops = found.copy_to_host()
        return Difference(int(counts.sum()), float(gaps.max()) / (float(tops.max()) or 1))


def share(array: Any, package: Package) -> Any:
    """The same CUDA memory as an array of another package."""
    # Numba ignores the interface's "descr", but takes a record's whole type in place of its string.
    interface = array.__cuda_array_interface__ | {"typestr": array.dtype, "descr": None}
    return package.cuda.from_cuda_array_interface(interface, owner=array, sync=False)
