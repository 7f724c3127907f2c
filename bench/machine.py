"""What the benchmark needs of the GPU or the CPU: arrays, a clock, and the ways to run a kernel other than krn."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from binding import Handle, Library
from jobs import Input, Job

Start = Callable[[], object]


class Machine(ABC):
    name: str

    @abstractmethod
    def find_device(self, library: Library, back_end: str) -> Handle:
        """This same hardware, as krn sees it."""

    @abstractmethod
    def generate(self, spec: Input) -> Any:
        """An array of this machine's kind: CuPy's or NumPy's."""

    @abstractmethod
    def send(self, library: Library, source: Any, target: Handle) -> None:
        """Copies one of this machine's arrays to one of krn's."""

    @abstractmethod
    def fetch(self, library: Library, source: Handle, spec: Input) -> Any:
        """The reverse."""

    @abstractmethod
    def starter(self, way: str, job: Job, values: list[Any]) -> Start:
        """A function that starts the kernel. Its first call may compile."""

    @abstractmethod
    def copier(self, source: Any, target: Any) -> Start:
        """A function that starts the fastest copy at hand."""

    @abstractmethod
    def wait(self) -> None:
        """Waits for all that was started. Raises if the device has been lost."""

    @abstractmethod
    def seconds(self, start: Start, repeats: int) -> float:
        """The mean time of one call, in a batch."""
