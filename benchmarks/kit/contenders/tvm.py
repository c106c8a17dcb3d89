"""The kernel fused by Apache TVM's Relax and tuned by MetaSchedule.

MetaSchedule's defaults suit hours of tuning. So that seconds are spent on trials, batches and the
population are small, candidates are built in this process, and start-up is not charged.
"""

import importlib.util
import platform
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import tvm
from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms

from ..library import Array
from . import Contender, Job, Tuning, relax

BATCH_TRIALS = 4
POPULATION = 32
TRIAL_MILLISECONDS = 20
NO_TRIAL_LIMIT = 1_000_000
OUT_OF_TIME = "the tuning time is up"


@cache
def _register_host_intrinsics() -> None:
    """Stands in for the package that MetaSchedule imports, which takes a minute to parse every target's intrinsics."""
    spec = importlib.util.find_spec("tvm.s_tir.tensor_intrin")
    assert spec
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{spec.name}.{'x86' if platform.machine() == 'x86_64' else 'arm_cpu'}")


@cache
def _start_runner() -> Any:
    config = ms.runner.EvaluatorConfig(min_repeat_ms=TRIAL_MILLISECONDS)
    return ms.runner.LocalRunner(timeout_sec=60, evaluator_config=config)


@derived_object
class _Builder(ms.builder.PyBuilder):  # type: ignore[misc]
    """LocalBuilder's work, without its starting new Python processes for each batch."""

    def __init__(self, threads: int, folder: Path) -> None:
        self._threads, self._folder = threads, folder

    def _build_one(self, candidate: Any) -> Any:
        try:
            module = ms.builder.local_builder.default_build(candidate.mod, candidate.target, None)
            # A folder for each, since MetaSchedule removes it after the trial.
            library = str(Path(tempfile.mkdtemp(dir=self._folder), "candidate.so"))
            module.export_library(library)
        except Exception as error:
            return ms.builder.BuilderResult(None, str(error))
        return ms.builder.BuilderResult(library, None)

    def build(self, candidates: list[Any]) -> list[Any]:
        with ThreadPoolExecutor(self._threads) as pool:
            return list(pool.map(self._build_one, candidates))


@derived_object
class _Deadline(ms.measure_callback.PyMeasureCallback):  # type: ignore[misc]
    """Ends the search when the time is up, but not before each fused function has had a batch."""

    def __init__(self, seconds: float, tasks: int) -> None:
        self._end, self._untried = time.perf_counter() + seconds, set(range(tasks))

    def apply(self, scheduler: Any, task: int, candidates: Any, builds: Any, runs: Any) -> None:
        self._untried.discard(task)
        if not self._untried and time.perf_counter() > self._end:
            raise RuntimeError(OUT_OF_TIME)


def _tune(module: Any, target: Any, job: Job, folder: Path) -> tuple[Any, Tuning]:
    _register_host_intrinsics()
    runner, database = _start_runner(), ms.database.MemoryDatabase()
    cost_model = ms.cost_model.XGBModel(num_tuning_cores=job.threads)
    with target:
        fused = tvm.relax.get_pipeline("zero")(module)
    deadline = _Deadline(job.tune_seconds, len(ms.relax_integration.extract_tasks(fused, target)))
    start = time.perf_counter()
    try:
        ms.relax_integration.tune_relax(
            fused,
            {},
            target,
            str(folder),
            NO_TRIAL_LIMIT,
            num_trials_per_iter=BATCH_TRIALS,
            builder=_Builder(job.threads, folder),
            runner=runner,
            database=database,
            cost_model=cost_model,
            measure_callbacks=[*ms.measure_callback.MeasureCallback.create("default"), deadline],
            strategy=ms.search_strategy.EvolutionarySearch(population_size=POPULATION, init_min_unmeasured=POPULATION),
            seed=1,
        )
    except RuntimeError as error:  # an exception's own class does not survive the way through C++
        if OUT_OF_TIME not in str(error):
            raise
    seconds = time.perf_counter() - start
    # A failed trial is recorded with a time of 1e10 seconds.
    trials = sum(float(record.run_secs[0]) < 1e9 for record in database.get_all_tuning_records())
    if not trials:
        raise RuntimeError("none of MetaSchedule's trials succeeded: not a fair rival")
    return database, Tuning(seconds, trials)


class Tvm(Contender):
    """Returns the new values of updated inputs, and is not charged for storing them in place."""

    def __init__(self, job: Job, folder: Path) -> None:
        target = tvm.target.Target(
            {"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu(), "num-cores": job.threads}
        )
        module = relax.build_module(job.kernel)
        database, self.tuning = _tune(module, target, job, folder)
        executable = ms.relax_integration.compile_relax(database, module, target, None)
        self._function = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"]
        self._inputs = [tvm.runtime.tensor(x) for x in job.inputs]
        self._results: Any = ()

    def reset(self) -> None:
        self._results = ()

    def run(self) -> None:
        self._results = self._function(*self._inputs)

    def values(self) -> list[Array]:
        return [x.numpy() for x in self._results]
