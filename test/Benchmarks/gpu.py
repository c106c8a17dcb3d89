# REQUIRES: torch
# RUN: rm -rf %t && mkdir %t && %{package-python} %s %t %{source}/benchmarks/gpu
"""The comparison with PyTorch accepts right libraries and refuses a wrong one. Under emulation it times nothing."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from kernel_json import Graph, uniform

folder, scripts = map(Path, sys.argv[1:])


def save_matmul(name, **transposes):
    graph = Graph()
    a, b, bias = (uniform(*shape, dtype=np.float16) for shape in ((40, 40), (40, 40), (40,)))
    graph.op("GeLU", [graph.op("MatMul", [a, b, bias], a, **transposes)], a)
    (folder / name).write_text(json.dumps(graph.describe()))


save_matmul("plain.json")
save_matmul("transposed.json", transpose_a=True, transpose_b=True)
graph = Graph()
operands = [uniform(2, 9, 8, 16), uniform(24, 3, 3, 8)]
graph.op(
    "Conv2D",
    operands,
    np.zeros((2, 4, 6, 24)),
    stride=[1, 1, 2, 1],
    dilation=[1, 1, 1, 2],
    pad_list=[0, 1, 1, 1],
    groups=2,
)
(folder / "convolution.json").write_text(json.dumps(graph.describe()))
(folder / "list.txt").write_text("plain.json\ntransposed.json\nconvolution.json\n")

built = folder / "built"
subprocess.run([sys.executable, scripts / "prepare.py", folder / "list.txt", built, "--emulate", "--no-db"], check=True)
for suffix in (".so", ".manifest.json"):
    shutil.copy(built / f"000-plain{suffix}", built / f"wrong{suffix}")
shutil.copy(folder / "transposed.json", built / "wrong.kernel")
done = subprocess.run([sys.executable, built / "compare.py", built], stdout=subprocess.PIPE, text=True)
assert done.returncode == 1 and "wrong: FAILED" in done.stdout and "3 of 4 kernels are right" in done.stdout, (
    done.stdout
)
