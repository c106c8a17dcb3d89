"""From a kernel's source to a callable."""

import functools
import json
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import _cache, _native
from ._arrays import allocate
from ._source import KernelText, Source
from ._tools import StrPath, find_tool, run_tool, spell_database, spell_flags


class CompiledKernel(_native.Launcher):
    """Call it with the input arrays. It returns None, the output, or a tuple of the outputs.

    `out=` gives the arrays to write, and `dims=` the symbolic extents that no argument shows.
    """

    __module__ = "tileweld"

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path).absolute()
        super().__init__(os.fsencode(self.path), allocate)

    @functools.cached_property
    def manifest(self) -> dict[str, Any]:
        """The library's manifest: its arguments, extents, target and schedules."""
        manifest: dict[str, Any] = json.loads(self.path.with_suffix(".manifest.json").read_bytes())
        return manifest

    def __repr__(self) -> str:
        return f"<tileweld.CompiledKernel {self.manifest['name']!r} for {self.manifest['target']['cpu']}>"


def load(path: StrPath) -> CompiledKernel:
    """Loads a library that `tileweld-compile` has written. Its manifest must be beside it."""
    return CompiledKernel(path)


def compile(
    source: Source,
    *,
    target: str = "native",
    db: StrPath | bool | None = None,
    schedule: str | None = None,
    threads: int | None = None,
    fast_math: bool = False,
    emulate: bool = False,
) -> CompiledKernel:
    """Compiles a kernel, or takes it from the cache. The options are those of `tileweld-compile`."""
    text = KernelText.read(source)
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
    return CompiledKernel(_cache.fetch(key, build) / "kernel.so")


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
