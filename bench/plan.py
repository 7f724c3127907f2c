"""What one run of the benchmark is to measure."""

from dataclasses import dataclass
from pathlib import Path

from jobs import Job, Scale

# References come first. On the CPU, "numba" is njit(parallel=True).
GPU_WAYS = ("plain", "numba", "numba-mlir", "krn", "krn-never", "krn-opencl")
CPU_WAYS = ("numba", "krn", "krn-never")
REFERENCES = ("plain", "numba")


@dataclass
class Plan:
    build: Path
    cpu: bool
    scale: Scale
    jobs: list[Job]
    ways: list[str]
    batches: int
    repeats: int

    def ways_of(self, job: Job) -> list[str]:
        return [way for way in self.ways if way != "plain" or job.group == "suite"]
