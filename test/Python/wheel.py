# REQUIRES: slow
# RUN: rm -rf %t && %{package-python} %s %{source} %t
"""The wheel that `make wheel` has built works in a fresh venv, with no LLVM and no compiler of the system's."""

import subprocess
import sys
import venv
from pathlib import Path

source, folder = map(Path, sys.argv[1:])
wheel = max((source / "dist").glob("tileweld-*.whl"), key=lambda path: path.stat().st_mtime)
venv.create(folder, with_pip=True)
subprocess.run([folder / "bin/pip", "install", "--quiet", "--ignore-installed", wheel], check=True)


def run(*command):
    environment = {"PATH": str(folder / "bin"), "HOME": str(folder)}
    return subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


[package] = folder.glob("lib/python*/site-packages/tileweld")
tools = sorted(path.name for path in (source / "tools").glob("tileweld-*"))
assert sorted(path.name for path in (package / "bin").iterdir()) == tools
for tool in tools:
    assert run(tool, "--help")
    for line in subprocess.check_output(["ldd", package / "bin" / tool], text=True).splitlines():
        assert str(folder) in line or not any(name in line for name in ("LLVM", "MLIR", "xgboost", "not found")), line

example = source / "examples/softmax.json"
run("tileweld-tune", example, "--trials=1")
run("tileweld-compile", example, "--require-tuned", "--check", "-o", "softmax.so")
run("tileweld-run", "softmax.so")

PROGRAM = """
import importlib.metadata, numpy, tileweld
[entry] = importlib.metadata.entry_points(group="torch_dynamo_backends", name="tileweld")
print(entry.value, tileweld.kernel(lambda x: (x * x).sum())(numpy.ones(1 << 20)))
"""
assert run("python", "-c", PROGRAM).split() == ["tileweld.torch:backend", "1048576.0"]
