"""An NVIDIA GPU, through CuPy. Inputs are made and results compared there; krn's copies pass through pinned memory."""

import importlib
import importlib.util
import sys
import tempfile
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any

import cupy as cp
import numpy as np

from binding import Handle, Library
from jobs import FOLDER, Input, Job
from machine import Machine, Start

setattr(np, "row_stack", np.vstack)  # noqa: B010 - numba-cuda 0.30 looks for this name, which NumPy 2.5 removed

NUMBA_IMPORT = "from numba import cuda, float32"
MLIR_IMPORT = "from numba_cuda_mlir import cuda; from numba_cuda_mlir.types import float32"


class Gpu(Machine):
    def __init__(self) -> None:
        self.name = cp.cuda.runtime.getDeviceProperties(0)["name"].decode()
        self.pinned: Any = np.empty(0, np.uint8)
        self.modules: dict[tuple[str, str], ModuleType] = {}
        self.folder = tempfile.TemporaryDirectory()
        self.plain = cp.RawModule(code=(FOLDER / "plain.cu").read_text())
        cp.random.seed(0)
        warnings.filterwarnings("ignore", message=".*Grid size.*")

    def find_device(self, library: Library, back_end: str) -> Handle:
        return library.find_device(back_end, gpu=True, name=self.name)

    def generate(self, spec: Input) -> Any:
        if spec.dtype is np.float32:
            return cp.random.random(spec.shape, dtype=np.float32) + np.float32(0.5)
        return cp.random.randint(0, spec.limit, spec.shape, dtype=spec.dtype)

    def staging(self, spec: Input) -> Any:
        """Pinning memory is slow, so one buffer serves every copy."""
        if self.pinned.size < spec.bytes:
            self.pinned = np.frombuffer(cp.cuda.alloc_pinned_memory(spec.bytes), np.uint8, spec.bytes)
        return self.pinned[: spec.bytes].view(spec.dtype).reshape(spec.shape)

    def send(self, library: Library, source: Any, target: Handle) -> None:
        host = self.staging(Input(source.shape, source.dtype.type))
        source.get(out=host)
        self.wait()
        library.write(target, host)

    def fetch(self, library: Library, source: Handle, spec: Input) -> Any:
        host = self.staging(spec)
        library.read(source, host)
        result = cp.empty(spec.shape, spec.dtype)
        result.set(host)
        self.wait()
        return result

    def kernels(self, way: str, job: Job) -> ModuleType:
        """The job's file, imported. For numba-cuda-mlir it is a copy that differs in its import line."""
        if (way, job.group) not in self.modules:
            path = job.source
            if way == "numba-mlir":
                path = Path(self.folder.name) / f"{job.group}_mlir.py"
                path.write_text(job.source.read_text().replace(NUMBA_IMPORT, MLIR_IMPORT))
            specification = importlib.util.spec_from_file_location(path.stem, path)
            assert specification
            assert specification.loader
            module = sys.modules[path.stem] = importlib.util.module_from_spec(specification)
            specification.loader.exec_module(module)
            self.modules[way, job.group] = module
        return self.modules[way, job.group]

    def starter(self, way: str, job: Job, values: list[Any]) -> Start:
        grid, block = job.launch.grid, job.launch.block
        if way == "plain":
            function = self.plain.get_function(job.name)
            raw = (*values, *map(np.int32, job.extents))
            return lambda: function(grid, block, raw)
        module = self.kernels(way, job)
        wrap = module.cuda.as_cuda_array
        wrapped = [wrap(value, sync=False) if isinstance(value, cp.ndarray) else value for value in values]
        jitted = getattr(module, job.name)[grid, block]
        return lambda: jitted(*wrapped)

    def copier(self, source: Any, target: Any) -> Start:
        return lambda: target.data.copy_from_device_async(source.data, source.nbytes)

    def wait(self) -> None:
        cp.cuda.runtime.deviceSynchronize()

    def seconds(self, start: Start, repeats: int) -> float:
        begin, end = cp.cuda.Event(), cp.cuda.Event()
        begin.record()
        for _ in range(repeats):
            start()
        end.record()
        end.synchronize()
        return float(cp.cuda.get_elapsed_time(begin, end)) / 1e3 / repeats
