"""Tileweld's library, called through ctypes."""

import json
import time
from pathlib import Path

from ..library import Array, Launch, allocate, run_tool
from . import Contender, Job, Tuning

ONLY_CANDIDATES_FAILED = 2


class Untuned(Contender):
    def __init__(self, job: Job, folder: Path) -> None:
        kernel, self._job = job.kernel, job
        self._arrays = [allocate(t.shape, t.dtype, slot) for slot, t in enumerate(kernel.inputs + kernel.outputs)]
        for array, given in zip(self._arrays, job.inputs, strict=False):
            array[...] = given
        self._updated = kernel.updated
        self._launch = Launch(kernel.path, folder / "kernel.so", self._arrays, self._choose_schedules(job, folder))

    def _choose_schedules(self, job: Job, folder: Path) -> list[str]:
        return ["--no-db"]

    def reset(self) -> None:
        for i in self._updated:
            self._arrays[i][...] = self._job.inputs[i]

    def run(self) -> None:
        self._launch.run()

    def values(self) -> list[Array]:
        kernel = self._job.kernel
        outputs = zip(kernel.outputs, self._arrays[len(kernel.inputs) :], strict=True)
        return [array for t, array in outputs if t in kernel.results] + [self._arrays[i] for i in self._updated]


class Tuned(Untuned):
    def _choose_schedules(self, job: Job, folder: Path) -> list[str]:
        if job.database:
            return [f"--db={job.database}"]
        database, report = f"--db={folder / 'tuned.jsonl'}", folder / "tuned.json"
        start = time.perf_counter()
        flags = [database, f"--time={job.tune_seconds}", f"--json={report}"]
        run_tool("tileweld-tune", job.kernel.path.absolute(), *flags, good=(0, ONLY_CANDIDATES_FAILED))
        self.tuning = Tuning(time.perf_counter() - start, json.loads(report.read_text())[0]["trials"])
        return [database]
