"""Runs commands against mock_cuda.c in place of the CUDA driver."""

import os
import subprocess
from pathlib import Path

INPUTS = Path(__file__).parent


def negation(elements):
    """The one kernel that the mock can run."""
    return f"""
    func.func @k(%x: tensor<{elements}xf32>) -> tensor<{elements}xf32> {{
      %y = tw.neg %x : tensor<{elements}xf32>
      return %y : tensor<{elements}xf32>
    }}"""


class MockGPU:
    def __init__(self, compiler, folder):
        self.folder = Path(folder)
        self.log = self.folder / "calls.log"
        include = INPUTS.parent.parent / "include"
        library = self.folder / "libcuda.so.1"
        subprocess.run(
            [compiler, "-shared", "-fPIC", f"-I{include}", INPUTS / "mock_cuda.c", "-o", library], check=True
        )

    def run(self, *command, **settings):
        """`settings` are the mock's variables, without MOCK_CUDA_. The result also has the driver's `calls`."""
        self.log.write_text("")
        variables = {f"MOCK_CUDA_{name.upper()}": str(value) for name, value in {"log": self.log, **settings}.items()}
        # The mock does not free its kernels' handles.
        variables |= {"LD_LIBRARY_PATH": str(self.folder), "LSAN_OPTIONS": "detect_leaks=0"}
        done = subprocess.run(list(map(str, command)), env=os.environ | variables, capture_output=True, text=True)
        done.calls = [line.split() for line in self.log.read_text().splitlines()]
        return done
