# RUN: %{pytest} %s
"""The stand-in for AKG is opt-in, and is called here as MindSpore's build server calls it."""

import json
import os
import subprocess
import sys

import pytest
from kernel_json import Graph, uniform

import tileweld.mindspore

CLIENT = """
import multiprocessing, sys
compile = __import__("akg", globals(), locals(), ["ms"], 0).ms.compilewithjson
with multiprocessing.Pool(2) as pool:
    print(*pool.starmap(compile, [(kernel, sys.argv[1]) for kernel in sys.argv[2:]]))
"""


def describe(name, op="Neg", **keys):
    graph = Graph()
    graph.op(op, [uniform(4)], uniform(4))
    return json.dumps({**graph.describe(), "op": name, **keys}, indent=1)


@pytest.fixture(autouse=True)
def restore_paths(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.environ["PYTHONPATH"])
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_each_process_gets_its_files(tmp_path):
    kernels = [
        describe("on_cpu", process="cpu"),
        describe("on_a100", process="cuda"),
        describe("on_h100", process="cuda", target_info={"compute_capability": "9.0"}),
        describe("on_ascend", process="aicore"),
        describe("unknown", op="Frobnicate", process="cpu"),
        "[",
    ]
    command = [sys.executable, "-c", CLIENT, json.dumps({"compile_cache": str(tmp_path)}), *kernels]
    assert "No module named 'akg'" in subprocess.run(command, capture_output=True, text=True).stderr
    tileweld.mindspore.replace_akg()
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.split() == ["True"] * 3 + ["False"] * 3, done.stderr
    assert "not for 'aicore'" in done.stderr and "op 'Frobnicate'" in done.stderr

    folder = tmp_path / "akg_kernel_meta"
    assert {path.name for path in folder.iterdir() if path.suffix != ".json"} == {
        "on_cpu.so",
        "on_a100.ptx",
        "on_h100.ptx",
    }
    assert ".target sm_80" in (folder / "on_a100.ptx").read_text()
    assert ".target sm_90" in (folder / "on_h100.ptx").read_text()


def test_another_akg_is_not_left_in_place_silently(monkeypatch):
    monkeypatch.setitem(sys.modules, "akg", json)
    with pytest.raises(RuntimeError, match="already been imported"):
        tileweld.mindspore.replace_akg()
