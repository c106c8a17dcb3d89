"""The kernel's bytes read and written once, with no arithmetic: about the best that memory allows."""

import ctypes
import os
import subprocess
from pathlib import Path

import numpy as np

from ..library import Array, allocate
from . import Contender, Job

LINE_BYTES = 64


class Stream(Contender):
    bypass_cache = False

    def __init__(self, job: Job, folder: Path) -> None:
        library, flags = folder / "stream.so", ["-O2", "-march=native", "-fopenmp", "-shared", "-fPIC"]
        subprocess.run(
            [os.environ.get("CC", "cc"), *flags, Path(__file__).with_suffix(".c"), "-o", library], check=True
        )
        self._stream = ctypes.CDLL(str(library)).stream
        read, written = job.kernel.read, job.kernel.written
        shared = sum(t.nbytes for t in read if t in written)
        sizes = (sum(t.nbytes for t in read) - shared, sum(t.nbytes for t in written))
        self._buffers = [allocate([size], np.uint8, slot) for slot, size in enumerate(sizes)]
        words = [word for buffer in self._buffers for word in (buffer.ctypes.data, buffer.size // LINE_BYTES)]
        self._args = [*map(ctypes.c_size_t, [*words, shared // LINE_BYTES]), ctypes.c_int(self.bypass_cache)]

    def run(self) -> None:
        self._stream(*self._args)

    def values(self) -> list[Array]:
        return []


class BypassingStream(Stream):
    bypass_cache = True
