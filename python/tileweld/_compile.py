"""From a kernel's source to a callable."""

import functools
import json
import os
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from . import _cache, _native
from ._arrays import allocate
from ._source import KernelText, Source
from ._tools import StrPath, find_tool, prepare_for_forks, provide_openmp, run_tool, spell_database, spell_flags


class CompiledKernel(_native.Launcher):
    """Call it with the input arrays. It returns None, the output, or a tuple of the outputs.

    `out=` gives the arrays to write, and `dims=` the symbolic extents that no argument shows.
    """

    __module__ = "tileweld"

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path).absolute()
        self._origin: tuple[KernelText, list[str]] | None = None
        provide_openmp()
        prepare_for_forks()
        super().__init__(os.fsencode(self.path), allocate)
        # The file may be gone, or another kernel's, by the time that someone asks.
        self._manifest_text = self.path.with_suffix(".manifest.json").read_bytes()
        if "prepare" in self.manifest:
            raise ValueError(f"{self.path}: has constant inputs without values; compile it with --constant NAME=FILE")

    @functools.cached_property
    def manifest(self) -> dict[str, Any]:
        """The library's manifest: its arguments, extents, target and schedules."""
        manifest: dict[str, Any] = json.loads(self._manifest_text)
        return manifest

    def ir(self, *, fused: bool = False) -> str:
        """The kernel as `tw` ops: as it was given, or grouped into its fusions."""
        text, _ = self._get_origin()
        with tempfile.TemporaryDirectory(prefix="tileweld-") as folder:
            path = text.write_into(Path(folder))
            if text.suffix == ".json":
                run_tool("tileweld-translate", ["--import-json", path, "-o", path := path.with_suffix(".mlir")])
            return run_tool("tileweld-opt", [path, "--mlir-print-local-scope", *["--tw-prepare"] * fused])[0]

    def explain(self) -> str:
        """What fused, why not, and where each schedule comes from."""
        text, flags = self._get_origin()
        with tempfile.TemporaryDirectory(prefix="tileweld-") as folder:
            path = text.write_into(Path(folder))
            arguments: list[StrPath] = [path, "-o", path.with_suffix(".so"), "--explain", *flags]
            return run_tool("tileweld-compile", arguments, shown={path: text.label})[0]

    def assembly(self) -> str:
        """The library's machine code, or the PTX of one for a GPU."""
        if self._is_for_gpu():
            return self.path.with_suffix(".ptx").read_text()
        return run_tool("tileweld-translate", ["--disassemble", self.path])[0]

    def _is_for_gpu(self) -> bool:
        return self.manifest["target"].get("emulated") is False

    def _get_origin(self) -> tuple[KernelText, list[str]]:
        if self._origin is None:
            raise ValueError("a library that was loaded from a file does not hold its source")
        return self._origin

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,), {"_origin": self._origin}

    def __repr__(self) -> str:
        return f"<tileweld.CompiledKernel {self.manifest['name']!r} for {self.manifest['target']['cpu']}>"


class CompiledModel(CompiledKernel):
    """A kernel with a weights file, which it maps and passes by itself."""

    def __init__(self, path: StrPath) -> None:
        super().__init__(path)
        if self._is_for_gpu():
            raise ValueError(f"{self.path}: Python cannot put a model's weights on a GPU; call it from C")
        weights = self.path.with_suffix(".weights")
        *given, last = [each for each in self.manifest["arguments"] if each["role"] in ("input", "inout")]
        self._input_names = [each["name"] for each in given]
        [needed] = last["shape"]
        if (size := weights.stat().st_size) != needed:
            raise ValueError(f"{weights}: has {size} bytes, but the library needs {needed}")
        self._weights = np.asarray(np.memmap(weights, np.uint8, "r"))

    def __call__(self, *inputs: Any, out: Any = None, dims: dict[str, int] | None = None) -> Any:
        if len(inputs) != len(self._input_names):
            raise TypeError(f"the model has the inputs ({', '.join(self._input_names)}), but was given {len(inputs)}")
        return super().__call__(*inputs, self._weights, out=out, dims=dims)


def load(path: StrPath) -> CompiledKernel:
    """Loads a library that `tileweld-compile` has written. Its manifest must be beside it."""
    kernel = CompiledKernel(path)
    return CompiledModel(path) if kernel.manifest.get("weights_file") else kernel


def compile(
    source: Source,
    *,
    target: str = "native",
    db: StrPath | bool | None = None,
    schedule: str | None = None,
    threads: int | None = None,
    fast_math: bool = False,
    emulate: bool = False,
    allow_impl_path: bool = False,
) -> CompiledKernel:
    """Compiles a kernel, or takes it from the cache. The options are those of `tileweld-compile`.

    `allow_impl_path` lets a single-op JSON run the Python file that its `impl_path` names.
    """
    text = KernelText.read(source, allow_impl_path)
    flags = spell_database(db) + spell_flags(
        {
            "target": target,
            "schedule": schedule,
            "threads": len(os.sched_getaffinity(0)) if threads is None else threads,
            "fast-math": bool(fast_math),
            "emulate": bool(emulate),
        }
    )

    def build(folder: Path) -> None:
        path = text.write_into(folder)
        _, warned = run_tool("tileweld-compile", [path, "-o", folder / "kernel.so", *flags], shown={path: text.label})
        if warned:
            warnings.warn(warned.strip(), stacklevel=4)

    key = _cache.digest([text.suffix, text.content, *flags, *_describe_environment(db)])
    kernel = CompiledKernel(_cache.fetch(key, build) / "kernel.so")
    kernel._origin = text, flags
    return kernel


def _describe_environment(db: StrPath | bool | None) -> Iterator[str]:
    """All that the compiler's output depends on, besides the source and the flags."""
    yield _native.version
    yield _describe_file(find_tool("tileweld-compile"))
    yield _describe_processor()
    # These say where libdevice is.
    yield from (os.environ.get(name, "") for name in ("CUDA_HOME", "CUDA_PATH"))
    if db is None or db is True:
        db = os.environ.get("TILEWELD_DB") or _cache.get_user_folder() / "tuning.jsonl"
    if db is not False:
        yield _describe_file(db)


def _describe_file(path: StrPath) -> str:
    try:
        status = os.stat(path)
    except OSError as error:
        return str(error.errno)
    return f"{os.path.abspath(path)} {status.st_size} {status.st_mtime_ns}"


@functools.cache
def _describe_processor() -> str:
    changing = ("cpu MHz", "bogomips", "BogoMIPS")
    first = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    return "\n".join(line for line in first.splitlines() if not line.startswith(changing))
