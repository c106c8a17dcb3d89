"""Compiled kernels on disk.

An entry is a folder that is named by its key and appears whole, by a rename, so processes need no lock.
It holds a digest of its files, and is rebuilt if they no longer match.
"""

import atexit
import functools
import hashlib
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

_LAYOUT = "v1"
_SEAL = "sha256"


def get_user_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tileweld"


def digest(parts: Iterable[bytes | str]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(os.fsencode(part)).digest())
    return total.hexdigest()


def fetch(key: str, build: Callable[[Path], None]) -> Path:
    """Returns the entry's folder. If there is none, `build` fills one."""
    root = Path(os.environ.get("TILEWELD_CACHE") or get_user_folder() / "kernels").absolute() / _LAYOUT
    if _is_intact(root / key):
        return root / key
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".building-", dir=root)
    except OSError as error:
        warnings.warn(f"cannot write the kernel cache ({error}); set TILEWELD_CACHE", stacklevel=4)
        root = _get_private_folder(os.getpid())
        scratch = tempfile.TemporaryDirectory(dir=root)
    with scratch:
        built, entry = Path(scratch.name, "new"), root / key
        built.mkdir()
        build(built)
        (built / _SEAL).write_text(_digest_files(built))
        if not _rename(built, entry) and not _is_intact(entry):
            _rename(entry, Path(scratch.name, "damaged"))
            if not _rename(built, entry) and not _is_intact(entry):
                raise OSError(f"cannot replace the damaged cache entry {entry}")
    return entry


def _rename(source: Path, target: Path) -> bool:
    """Fails if another process was first."""
    try:
        source.rename(target)
    except OSError:
        return False
    return True


def _digest_files(folder: Path) -> str:
    files = sorted(path for path in folder.iterdir() if path.name != _SEAL)
    return digest(part for path in files for part in (os.fsencode(path.name), path.read_bytes()))


def _is_intact(folder: Path) -> bool:
    try:
        return (folder / _SEAL).read_bytes() == _digest_files(folder).encode()
    except OSError:
        return False


@functools.cache
def _get_private_folder(owner: int) -> Path:
    folder = tempfile.mkdtemp(prefix="tileweld-")

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)
