"""Whole models: extract the distinct fusions, tune them, and compile one library.

A model is the path of an ONNX file or of a `.pt2` file, an `onnx.ModelProto`, or a `torch.export.ExportedProgram`.
`fixed` maps symbolic extents of an ONNX model to sizes, or to other names. The other options are those of the tools.
`quantize` is "int8" or "int4", and `keep` names the nodes whose weights are then to stay as they are.
With `cache_capacity`, each output that adds rows to an input shares a buffer of that many positions with it.
"""

import json
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._accuracy import Sample, measure_errors
from ._compile import load
from ._model_source import ImportedModel, import_source
from ._scratch import scratch_folder
from ._tools import StrPath, run_tool, spell_flags
from ._tune import Ladder, spell_ladder, spell_report
from ._whole import compile_graph, extract_graph, spell_options, spell_quantization

__all__ = ["ModelTuning", "compile", "extract", "tune"]

_ERRORS = ".errors.json"


@dataclass(frozen=True, kw_only=True)
class ModelTuning:
    # The latency that the model is expected to have when it is compiled with these records.
    estimated_us: float
    # One for each distinct fusion and size, as `tileweld-tune --json` writes it.
    tasks: list[dict[str, Any]]


def extract(
    model: Any,
    folder: StrPath,
    *,
    fixed: Mapping[str, int | str] = {},
    target: str = "native",
    threads: int | None = None,
    fast_math: bool = False,
    disable: Collection[str] = (),
    quantize: str | None = None,
    keep: Collection[str] = (),
    cache_capacity: int | None = None,
) -> list[Path]:
    """Writes each distinct fusion once, with its count, and returns the files."""
    source = import_source(model, "model", fixed)
    source.protect_from(_list_tasks(folder))
    flags = spell_options(
        target=target, threads=threads, fast_math=fast_math, disable=disable, cache_capacity=cache_capacity
    )
    flags += spell_quantization(quantize, keep)
    extract_graph(source.graph, source.label, folder, flags)
    return [path for path in _list_tasks(folder) if _is_extracted(path)]


def _list_tasks(folder: StrPath) -> list[Path]:
    return sorted(path for path in Path(folder).glob("fusion_*.mlir") if path.stem.removeprefix("fusion_").isdigit())


def _is_extracted(path: Path) -> bool:
    """The compiler leaves a user's file of such a name alone."""
    line = path.read_bytes().partition(b"\n")[0] if path.is_file() else b""
    return line.startswith(b"func.func @fusion_") and b"tw.count" in line and b"tw.version" in line


def tune(
    model: Any,
    *,
    time: float | None = None,
    trials: int | None = None,
    tuner: str = "model",
    seed: int = 0,
    retune: bool = False,
    db: StrPath | bool | None = None,
    dims: Mapping[str, int] = {},
    sizes: Ladder = (),
    report: StrPath | None = None,
    progress: bool = False,
    fixed: Mapping[str, int | str] = {},
    target: str = "native",
    threads: int | None = None,
    fast_math: bool = False,
    disable: Collection[str] = (),
    quantize: str | None = None,
    keep: Collection[str] = (),
    cache_capacity: int | None = None,
) -> ModelTuning:
    """Tunes a model, or a folder that `extract` has written, for `time` seconds in all.

    Extents that stay symbolic are tuned for a ladder of `sizes`, or at the one size `dims`. `report` is an HTML file
    to write, and `progress` prints what `tileweld-tune` does.
    """
    flags = spell_options(target=target, db=db, threads=threads, fast_math=fast_math)
    flags += spell_flags({"time": time, "trials": trials, "tuner": tuner, "seed": seed, "retune": bool(retune)})
    flags += [f"--dims={name}={size}" for name, size in dims.items()] + spell_ladder(sizes) + spell_report(report)
    with scratch_folder() as scratch:
        results, path = scratch / "results.json", Path("model")
        if isinstance(model, str | os.PathLike) and os.path.isdir(model):
            if fixed or disable or quantize or keep or cache_capacity:
                raise ValueError(
                    "a folder's fusions are already made; "
                    "give `fixed`, `disable`, `quantize`, `keep` and `cache_capacity` to `extract`"
                )
            path = Path(model).absolute()
        else:
            source = import_source(model, "model", fixed)
            source.protect_from([] if report is None else [Path(report)])
            fusing = spell_options(
                target=target, threads=threads, fast_math=fast_math, disable=disable, cache_capacity=cache_capacity
            )
            fusing += spell_quantization(quantize, keep)
            if target.startswith("sm_"):
                extract_graph(source.graph, source.label, scratch / path, fusing)
                if not _list_tasks(scratch / path):
                    return ModelTuning(estimated_us=0, tasks=[])
            else:
                (scratch / path).write_text(source.graph.to_mlir())
                flags += ["--in-place", *(flag for flag in fusing if flag not in flags)]
        # 2 says that some candidates failed, which the tasks list.
        run_tool("tileweld-tune", [path, f"--json={results}", *flags], accept=(0, 2), folder=scratch, prints=progress)
        tasks = json.loads(results.read_bytes())
    return ModelTuning(estimated_us=sum(task.get("model_us", 0) for task in tasks), tasks=tasks)


def compile(
    model: Any,
    library: StrPath,
    *,
    db: StrPath | bool | None = None,
    fixed: Mapping[str, int | str] = {},
    target: str = "native",
    threads: int | None = None,
    fast_math: bool = False,
    emulate: bool = False,
    disable: Collection[str] = (),
    quantize: str | None = None,
    keep: Collection[str] = (),
    cache_capacity: int | None = None,
    samples: Sequence[Sample] | None = None,
    require_tuned: bool = False,
    explain: bool = False,
) -> Path:
    """Writes `NAME.so`, its header and manifest, and `NAME.weights`. Returns the path to give `tileweld.load`.

    `samples` each map the inputs' names to arrays. With them, `NAME.errors.json` says what `quantize` has cost.
    """
    library, quantization = Path(library), spell_quantization(quantize, keep)
    if samples is not None and (quantize is None or isinstance(samples, Mapping) or not samples):
        raise ValueError("`samples` must be a list of one or more dicts of inputs, and needs `quantize`")
    source = import_source(model, library.stem, fixed)
    suffixes = ".so", ".h", ".manifest.json", ".weights", ".ptx", _ERRORS
    source.protect_from([library.parent / (library.stem + suffix) for suffix in suffixes])
    flags = spell_options(target=target, db=db, threads=threads, fast_math=fast_math, emulate=emulate, disable=disable)
    shared = spell_flags({"cache-capacity": cache_capacity})
    flags += shared + spell_flags({"require-tuned": bool(require_tuned), "explain": bool(explain)})
    print(compile_graph(source.graph, source.label, library, flags + quantization), end="")
    if samples is not None:
        host = spell_options(db=False, threads=threads, fast_math=fast_math, disable=disable) + shared + quantization
        report = _measure(source, host, library if target == "native" else None, samples)
        settings = {"quantize": quantize, "keep": [keep] if isinstance(keep, str) else list(keep)}
        locate_errors(library).write_text(json.dumps(settings | report, indent=2) + "\n")
    return library


def locate_errors(library: StrPath) -> Path:
    return Path(library).with_suffix(_ERRORS)


def _measure(
    source: ImportedModel, flags: list[str], library: Path | None, samples: Sequence[Sample]
) -> dict[str, Any]:
    """On this host, for which the model is compiled again unless there is a `library` that runs here."""
    with scratch_folder() as folder:
        compile_graph(source.graph, source.label, folder / "exact.so", [*flags, "--layer-errors"])
        if library is None:
            compile_graph(source.graph, source.label, library := folder / "quantized.so", flags)
        return measure_errors(load(folder / "exact.so"), load(library), samples)
