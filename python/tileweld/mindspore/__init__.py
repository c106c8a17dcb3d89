"""Runs Tileweld's kernels in MindSpore: one as a custom op, or all that its graph-kernel fusion makes."""

import os
import sys
from pathlib import Path
from typing import Any

from .._compile import CompiledKernel

__all__ = ["custom_op", "replace_akg"]


def custom_op(kernel: CompiledKernel) -> Any:
    """A `mindspore.nn.Cell` that takes the kernel's inputs and returns its output, or a tuple of them."""
    from ._custom_op import KernelCell

    return KernelCell(kernel)


def replace_akg() -> None:
    """Makes graph-kernel fusion compile with Tileweld. Call it before MindSpore compiles its first graph.

    MindSpore imports `akg` in a child process, so this changes `PYTHONPATH` as well as `sys.path`.
    """
    folder = str(Path(__file__).absolute().parent / "_stand_in")
    loaded = getattr(sys.modules.get("akg"), "__file__", None)
    if loaded and not Path(loaded).is_relative_to(folder):
        raise RuntimeError(f"akg has already been imported from {loaded}")
    inherited = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry not in ("", folder)]
    os.environ["PYTHONPATH"] = os.pathsep.join([folder, *inherited])
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
