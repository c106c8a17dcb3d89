# RUN: %python %s %if cuda %{ %{cuda}/bin/ptxas %}
"""The `AKG/` exchange leaves AKG's files, which work when they are loaded and called as MindSpore does it."""

import ctypes
import hashlib
import json
import re
import subprocess
import sys

import numpy as np
from harness import GuardedArray
from kernel_json import Graph, run_tests, uniform, wide
from server import Server


def read_meta(folder, name, suffix):
    meta = json.loads((folder / f"{name}.json").read_text())
    assert meta["sha256"] == hashlib.sha256((folder / f"{name}{suffix}").read_bytes()).hexdigest()
    return meta


def call_on_cpu(folder, name, *arrays):
    """Returns the sizes that the kernel has allocated."""
    blocks, sizes = {}, []

    @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)
    def allocate(size):
        block = GuardedArray((size,), np.dtype(np.uint8))
        blocks[block.address] = block
        sizes.append(size)
        return block.address

    release = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda address: blocks.pop(address) and None)
    table = (ctypes.c_void_p * 4)(None, *(ctypes.cast(f, ctypes.c_void_p) for f in (allocate, release)), None)
    entry = read_meta(folder, name, ".so")["kernelName"]
    assert entry == f"{name}_kernel"
    slots = [ctypes.addressof(table), *(x.ctypes.data for x in arrays)]
    getattr(ctypes.CDLL(str(folder / f"{name}.so")), entry)((ctypes.c_void_p * len(slots))(*slots))
    assert not blocks
    return sizes


def negation(name, **keys):
    graph, x = Graph(), uniform(40, 50)
    graph.op("Neg", [graph.input(x, **keys)], -x)
    return {**graph.describe(infer=True), "op": name}


def two_stages(name):
    graph, x = Graph(), uniform(6, 10)
    graph.op("Gather", [graph.op("CumSum", [x], x, axis=0), np.zeros(3, np.int32)], x[:3], axis=0)
    del graph.outputs[0]
    return {**graph.describe(), "op": name}


def test_the_cpu_convention():
    graph, total, x = Graph(), uniform(7), uniform(7)
    graph.op("Assign", [graph.input(total), graph.op("Add", [total, x], x)], x)
    with Server(framed=True) as server:
        kernels = [{**graph.describe(), "op": "Fused_Add_kernel_1"}, two_stages("llvm.staged")]
        assert server.run_batch(kernels, platform="CPU", compile_cache="cache", enable_vectorization=True) == "True"
        folder = server.folder / "cache/akg_kernel_meta"
        assert len(server.list_files()) == 4

        expected, outputs = total + x, np.zeros((2, 7), np.float32)
        assert not call_on_cpu(folder, "Fused_Add_kernel_1", total, x, *outputs)
        np.testing.assert_array_equal([total, *outputs], [expected] * 3)
        x, picks, y = uniform(6, 10), np.array([5, 0, 2], np.int32), np.zeros((3, 10), np.float32)
        assert call_on_cpu(folder, "llvm.staged", x, picks, y)
        np.testing.assert_allclose(y, wide(x).cumsum(0)[picks], 1e-5, 1e-6)


def test_the_cuda_convention():
    graph, x = Graph(), uniform(1 << 20)
    graph.input(uniform(3))
    graph.op("ReduceSum", [x], x[:1], axis=[0])
    with Server(framed=True, MS_COMPILER_CACHE_PATH="cache", KERNEL_META_DIR="meta") as server:
        assert server.run_batch([negation("negate"), {**graph.describe(), "op": "total"}], platform="GPU") == "True"
        folder = server.folder / "cache/meta"
        for name, pointers in ("negate", 2), ("total", 4):
            meta, ptx = read_meta(folder, name, ".ptx"), (folder / f"{name}.ptx").read_text()
            assert meta["kernelName"] == f"{name}_kernel0"
            assert meta.get("workspace", {"num": 0})["num"] == (name == "total") == ("atom." in ptx)
            parameters, threads = re.search(rf"\.entry {name}_kernel0\((.*?)\)\s*\.maxntid (\d+)", ptx, re.S).groups()
            assert parameters.count(".param .u64") == pointers and ".extern" not in ptx
            assert ptx.count(".entry") == 1
            # The emulator runs one block at a time, so it cannot tell whether their waits are ordered.
            assert ("ld.relaxed.gpu" in ptx and ptx.count("fence.acq_rel.gpu") >= 2) == (name == "total")
            assert meta["threadIdx.x"] == int(threads) and meta["blockIdx.x"] >= 1
            assert [meta[f"{what}Idx.{axis}"] for what in ("block", "thread") for axis in "yz"] == [1] * 4
            for ptxas in sys.argv[1:]:
                subprocess.run([ptxas, "-arch=sm_80", f"{name}.ptx", "-o", "out.cubin"], cwd=folder, check=True)


def test_large_products_do_without_dynamic_shared_memory():
    kernels = []
    for dtype in np.float16, np.float32:
        graph, x = Graph(), np.zeros((2048, 2048), dtype)
        graph.op("MatMul", [x, x.copy()], x)
        kernels.append({**graph.describe(), "op": dtype.__name__})
    for target in "sm_80", "sm_90":
        with Server(f"--target={target}", framed=True) as server:
            assert server.run_batch(kernels) == "True"
            half, single = ((server.folder / f"akg_kernel_meta/{k['op']}.ptx").read_text() for k in kernels)
            assert ".extern" not in half + single and "mma.sync" in half and "cp.async" in single


def test_attributes_last_until_the_next_start():
    with Server(framed=True) as server:
        assert server.run_batch([negation("a")], compile_cache="cache", online_tuning=False) == "True"
        assert server.run_batch([" " + json.dumps(negation("b"))]) == "True"
        libraries = [name for name in server.list_files() if name.endswith(".so")]
        assert libraries == ["akg_kernel_meta/b.so", "cache/akg_kernel_meta/a.so"]


def test_one_bad_kernel_fails_its_batch_but_not_the_others():
    with Server(framed=True) as server:
        for index, (bad, reason) in enumerate(
            [
                ("{oops", "kernel 2:1:2: error: invalid JSON"),
                (negation("../x"), "may hold only letters"),
                (negation("dynamic", symbols={0: "n"}), "the shapes must be static"),
                ('{"op": "' + "x" * (64 << 20) + '"}', "kernel 2 has more than 64 MB"),
            ]
        ):
            assert server.run_batch([negation(f"good{index}"), bad]) == "False"
            assert reason in server.log.read_text(), server.log.read_text()
        assert server.run_batch([negation("good4")]) == server.run_batch([]) == "True"
        assert server.list_files() == [f"akg_kernel_meta/good{i}.{end}" for i in range(5) for end in ("json", "so")]


def test_lines_out_of_place():
    with Server(framed=True) as server:
        server.begin_batch()
        lines = ["stray", "AKG/WAIT", "AKG/START", "many", "AKG/ATTR", "[]", "AKG/ATTR", "null", "AKG/DATA", "AKG/WAIT"]
        assert " ".join(map(server.say, lines)) == "ERR ERR ACK ERR ACK ERR ACK ACK ACK True"
        server.initialize()
        assert server.say("") == "ACK"
        server.process.wait()


def test_online_tuning():
    with Server("--trials=1", "--threads=1", framed=True) as server:
        assert server.run_batch([negation("k")], online_tuning=1, repository_path=".") == "True"
        assert '"winner"' in (server.folder / "tuning.jsonl").read_text()


run_tests(globals())
