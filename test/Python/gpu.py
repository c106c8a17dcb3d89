# RUN: rm -rf %t && mkdir %t && %{package-python} %s %cc %t
"""A GPU kernel is launched on its arrays' device pointers and on their library's stream."""

import sys
from pathlib import Path

from mock_gpu import MockGPU

done = MockGPU(*sys.argv[1:]).run(sys.executable, Path(__file__).parent / "Inputs/device_array.py")
assert done.returncode == 0, done.stderr
[launch] = [call for call in done.calls if call[0] == "cuLaunchKernel"]
assert {"stream=0x5001", "first=4096"} <= set(launch), launch
