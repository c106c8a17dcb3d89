"""Finds kernel files, and the classes that a list sorts them into."""

from collections.abc import Sequence
from pathlib import Path


def label(path: Path) -> str:
    """A kernel's name in the results."""
    return f"{path.absolute().parent.name}/{path.stem}"


def read_list(path: Path) -> dict[Path, str]:
    """Each kernel of a .txt list, which holds paths relative to itself, with the last comment line above it."""
    kernels, heading = {}, ""
    for line in path.read_text().splitlines():
        entry, _, comment = (part.strip() for part in line.partition("#"))
        if entry:
            kernels[path.parent / entry] = heading
        elif comment:
            heading = comment
    return kernels


def find(paths: Sequence[Path]) -> list[Path]:
    """The kernel files among files, folders and .txt lists."""
    found: list[Path] = []
    for path in paths:
        if path.is_dir():
            files = sorted([*path.rglob("*.info"), *path.rglob("*.json")])
            found += [file for file in files if not file.name.endswith((".manifest.json", ".values.json"))]
        else:
            found += read_list(path) if path.suffix == ".txt" else [path]
    return found
