"""Runs the command-line tools that come with the package.

The compiler works in a process of its own, so its LLVM never meets that of PyTorch, Triton or JAX,
and takes over none of Python's signal handlers.
"""

import os
import subprocess
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ._errors import CompileError

StrPath = str | os.PathLike[str]


def find_tool(name: str) -> Path:
    return Path(__file__).parent / "bin" / name


def spell_flags(values: Mapping[str, object]) -> list[str]:
    """None and False leave a flag out. `--name=value` keeps a value from being read as a flag."""
    return [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, value in values.items()
        if value is not None and value is not False
    ]


def spell_database(db: StrPath | bool | None) -> list[str]:
    """None and True stand for the default database, and False for none."""
    if db is None or isinstance(db, bool):
        return ["--no-db"] if db is False else []
    return [f"--db={os.path.abspath(db)}"]


def run_tool(
    name: str, arguments: Sequence[StrPath], *, shown: Mapping[Path, str] = {}, accept: Collection[int] = (0,)
) -> tuple[str, str]:
    """Returns the standard output and error, in which each path of `shown` is replaced by its name."""
    done = subprocess.run([find_tool(name), *arguments], stdin=subprocess.DEVNULL, capture_output=True)
    output, errors = (text.decode(errors="replace") for text in (done.stdout, done.stderr))
    for path, label in shown.items():
        output, errors = output.replace(str(path), label), errors.replace(str(path), label)
    if done.returncode < 0:
        raise CompileError(f"{name} was ended by signal {-done.returncode}\n{errors}".strip())
    if done.returncode not in accept:
        raise CompileError(errors.strip() or output.strip())
    return output, errors
