"""JAX's StableHLO for the kernel, compiled by IREE for this processor."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from iree import compiler, runtime

from ..library import Array
from . import Contender, Job, xla

FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
]


@cache
def _configure(threads: int) -> Any:
    runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
    return runtime.Config("local-task")


class Iree(Contender):
    def __init__(self, job: Job, folder: Path) -> None:
        self._given, self._updated = job.inputs, job.kernel.updated
        self._config = _configure(job.threads)
        code = compiler.compile_str(xla.lower(job.kernel).as_text(), input_type="stablehlo", extra_args=FLAGS)
        module = runtime.VmModule.copy_buffer(self._config.vm_instance, code)
        self._function = runtime.load_vm_module(module, self._config)["main"]
        self._inputs = [runtime.asdevicearray(self._config.device, x) for x in job.inputs]
        self._results: Any = ()

    def reset(self) -> None:
        self._results = ()
        for i in self._updated:
            self._inputs[i] = runtime.asdevicearray(self._config.device, self._given[i])

    def run(self) -> None:
        self._results = self._function(*self._inputs)

    def values(self) -> list[Array]:
        results = self._results if isinstance(self._results, tuple) else (self._results,)
        count = len(self._updated)
        return [np.array(x.to_host()) for x in results[count:] + results[:count]]
