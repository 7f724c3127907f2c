"""Times launches by the device's events, leaving out the host's cost of making them.

    restore the arrays | spin | launch | event | launch ... launch | event

The spin lasts until the host has queued the whole batch. The launch after it, which only a short kernel gets, fills the
caches. If some arrays must be reset before each launch, each launch has its own pair of events.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from .device import Arrays, Device

BATCH_SECONDS = 3e-3
ROUNDS = 9
# A kernel that takes longer than this runs only in every third round.
LONG_SECONDS, LONG_STRIDE = 20e-3, 3
# The driver makes the host wait once about a thousand commands are queued.
MAX_COMMANDS = 160
ATTEMPTS = 3


@dataclass
class Workspace:
    """A job's arrays on a device: those that kernels are given, and the inputs that they are restored from."""

    device: Device
    originals: Arrays
    arrays: Arrays

    def restore(self, places: Iterable[int]) -> None:
        for place in places:
            self.arrays[place].copy_to_device(self.originals[place])


@dataclass
class Timer:
    """For one way's kernel, after its first launch."""

    space: Workspace
    launch: Callable[[], None]
    reset: tuple[int, ...]
    count: int = 1
    estimate: float = 0
    host_seconds: float = 300e-6  # to queue a launch and its resets, as last seen
    batches: list[float] = field(default_factory=list)
    late_batches: int = 0  # those that began before they were all queued, at every attempt

    def queue(self) -> list[tuple[Any, Any]]:
        """Returns the events around each timed span."""
        if self.count > 1:
            self.launch()
        spans = []
        for _ in range(self.count if self.reset else 1):
            self.space.restore(self.reset)
            before = self.space.device.mark()
            for _ in range(1 if self.reset else self.count):
                self.launch()
            spans.append((before, self.space.device.mark()))
        return spans

    def batch(self) -> tuple[float, bool]:
        """Returns the seconds of a launch, and whether the batch was late. A CPU would spin on the host's own cores."""
        device = self.space.device
        for attempt in range(ATTEMPTS):
            self.space.restore(self.space.arrays)
            if device.context.is_gpu:
                device.hold((1.5 * self.host_seconds * (self.count + 1) + 300e-6) * 2**attempt)
            began = time.perf_counter()
            spans = self.queue()
            self.host_seconds = min((time.perf_counter() - began) / (self.count + 1), 2e-3)
            is_late = device.context.is_gpu and spans[0][0].query()
            seconds = sum(before.elapsed_time(after) for before, after in spans) / 1e3 / self.count
            if not is_late:
                break
        return seconds, is_late

    def size_batches(self) -> None:
        self.estimate = max(self.batch()[0], 1e-6)
        commands = 3 + len(self.reset) if self.reset else 1
        self.count = max(1, min(round(BATCH_SECONDS / self.estimate), MAX_COMMANDS // commands))

    def run_round(self, number: int) -> None:
        if not self.estimate:
            self.size_batches()
        if self.estimate <= LONG_SECONDS or number % LONG_STRIDE == 0:
            seconds, is_late = self.batch()
            self.batches.append(seconds)
            self.late_batches += is_late
