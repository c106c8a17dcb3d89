"""Compiles a kernel with tileweld-compile and calls its library on NumPy arrays.

    kernel = compile_kernel(MLIR_TEXT, "--target", "x86-64-v2")
    (y,) = kernel(x, bias)

NumPy has no bfloat16, so such a tensor is its bits as uint16.

Two variables run a test on another processor: TILEWELD_TEST_TARGET is the target where the test names none, and
TILEWELD_TEST_CALLER is the command, call_kernel.c under an emulator, that calls such a library.
"""

import ctypes
import json
import mmap
import operator
import os
import shlex
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np

POISON = 0x7B
OPERATORS = {
    "+": operator.add,
    "*": operator.mul,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: -(-a // b),
    "mod": operator.mod,
}
libc = ctypes.CDLL(None)


class CompileError(Exception):
    """Holds what tileweld-compile wrote to standard error."""


def compile_kernel(source, *flags):
    """`source` is a file's Path, MLIR text, or kernel JSON as a dict."""
    folder = tempfile.TemporaryDirectory()
    path = source
    if not isinstance(source, Path):
        is_text = isinstance(source, str)
        path = Path(folder.name, "kernel.mlir" if is_text else "kernel.json")
        path.write_text(source if is_text else json.dumps(source, indent=1))
    library = Path(folder.name, "kernel.so")
    caller = None
    if "TILEWELD_TEST_TARGET" in os.environ and not any(str(flag).startswith("--target") for flag in flags):
        flags += ("--target", os.environ["TILEWELD_TEST_TARGET"])
        caller = os.environ.get("TILEWELD_TEST_CALLER")
    command = ["tileweld-compile", path, "-o", library, "--verify-each", *flags]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode == 1:
        raise CompileError(done.stderr)
    assert done.returncode == 0, f"tileweld-compile crashed with {done.returncode}:\n{done.stderr}"
    kernel = Kernel(library, caller)
    kernel.folder, kernel.report = folder, done.stdout
    return kernel


def evaluate(size, dims):
    """A size of the manifest."""
    if isinstance(size, int):
        return size
    return dims[size[1]] if size[0] == "dim" else OPERATORS[size[0]](*(evaluate(x, dims) for x in size[1:]))


def get_layout(argument, dims):
    """The NumPy shape and type of one of the manifest's arguments."""
    shape = tuple(evaluate(extent, dims) for extent in argument["shape"])
    dtype = np.dtype("uint16" if argument["type"] == "bfloat16" else argument["type"])
    return (shape[:-1], np.result_type(dtype, np.complex64)) if argument.get("complex") else (shape, dtype)


class GuardedArray:
    """A poisoned array that ends where an unreadable page begins."""

    def __init__(self, shape, dtype):
        size = int(np.prod(shape, dtype=np.int64)) * dtype.itemsize
        end = (size // mmap.PAGESIZE + 2) * mmap.PAGESIZE
        whole = np.frombuffer(mmap.mmap(-1, end + mmap.PAGESIZE), np.uint8)
        assert libc.mprotect(ctypes.c_void_p(whole.ctypes.data + end), ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
        whole[:end] = POISON
        self.margin = whole[: end - size]
        self.bytes = whole[end - size : end]
        self.array = self.bytes.view(dtype).reshape(shape)
        self.address = whole.ctypes.data + end - size


class Kernel:
    def __init__(self, library, caller=None):
        self.library, self.caller = Path(library), caller
        self.manifest = json.loads(self.library.with_suffix(".manifest.json").read_text())
        self.arguments = self.manifest["arguments"]

    def get_function(self, suffix="", result=ctypes.c_int32):
        function = getattr(ctypes.CDLL(str(self.library)), self.manifest["entry"] + suffix)
        function.restype = result
        return function

    def infer_dims(self, inputs):
        found = {}
        for argument, given in zip(self.arguments, inputs, strict=False):
            for extent, value in zip(argument["shape"], np.shape(given), strict=False):
                if isinstance(extent, list) and extent[0] == "dim":
                    found[extent[1]] = value
        return [found[i] for i in range(len(self.manifest["dims"]))]

    def call(self, buffers, dims):
        if self.caller:
            return self.call_outside(buffers, dims)
        args = (ctypes.c_void_p * len(buffers))(*(buffer.address for buffer in buffers))
        return self.get_function()(args, (ctypes.c_int64 * len(dims))(*dims) if dims else None, None)

    def call_outside(self, buffers, dims):
        sent = struct.pack("Q", len(buffers)) + b"".join(
            struct.pack("Q", b.bytes.size) + b.bytes.tobytes() for b in buffers
        )
        command = [*shlex.split(self.caller), self.library, self.manifest["entry"], *map(str, dims)]
        done = subprocess.run(command, input=sent, stdout=subprocess.PIPE)
        received = np.frombuffer(done.stdout, np.uint8)
        for buffer in buffers if done.returncode == 0 else []:
            buffer.bytes[:], received = np.split(received, [buffer.bytes.size])
        return done.returncode

    def __call__(self, *inputs, dims=None):
        """Returns the outputs that are not fake, then the new value of each input that is assigned to.

        Checks that the kernel stays within its arguments and leaves its other inputs alone.
        """
        dims = self.infer_dims(inputs) if dims is None else dims
        roles = [argument["role"] for argument in self.arguments]
        assert len(inputs) == roles.count("input") + roles.count("inout"), "wrong number of inputs"
        buffers = [GuardedArray(*get_layout(argument, dims)) for argument in self.arguments]
        for buffer, given in zip(buffers, map(np.asarray, inputs), strict=False):
            wanted = buffer.array
            assert (given.shape, given.dtype) == (wanted.shape, wanted.dtype), f"expected {wanted.dtype}{wanted.shape}"
            wanted[...] = given
        workspace_lines = -(-evaluate(self.manifest["workspace_bytes"], dims) // 64)
        buffers.append(GuardedArray((workspace_lines, 64), np.dtype(np.uint8)))

        status = self.call(buffers, dims)
        assert status == 0, f"the kernel returned {status}"

        assert all((buffer.margin == POISON).all() for buffer in buffers), "wrote before an argument"
        for role, buffer, given in zip(roles, buffers, inputs, strict=False):
            assert role == "inout" or buffer.array.tobytes() == np.asarray(given).tobytes(), "changed an input"
        return [buffers[i].array for kind in ("output", "inout") for i, role in enumerate(roles) if role == kind]
