#!/usr/bin/env python3
"""Times kernels of at most 1,024 elements and 10 ops against C loops from clang -O3 -march=native.

Both are called from one C loop through a function pointer, on the same memory, in turns, and must agree.
Prints a Markdown table, and exits with 1 if a kernel takes over 1.2 times as long as its loop.
"""

import argparse
import ctypes
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from kit.graph import Graph, Tensor
from kit.library import Launch, allocate

LIMIT = 1.2
CALLS = 20_000
Builder = Callable[[Graph, Tensor], Tensor]


def build_chain(graph: Graph, x: Tensor) -> Tensor:
    y = graph.add_input(x["shape"])
    total, difference = graph.apply("Add", x, y), graph.apply("Sub", x, y)
    blend = total
    for factor, term in [(difference, x), (total, y), (difference, x)]:
        blend = graph.apply("Add", graph.apply("Mul", blend, factor), term)
    return graph.apply("Mul", graph.apply("Abs", blend), total)


# Each has a loop of its name in small_kernels.c.
KERNELS: dict[str, Builder] = {
    "add": lambda graph, x: graph.apply("Add", x, graph.add_input(x["shape"])),
    "chain": build_chain,
    "bias": lambda graph, x: graph.apply("Add", x, graph.add_input(x["shape"][1:])),
    "scale": lambda graph, x: graph.apply("Mul", x, graph.add_input([x["shape"][0], 1])),
    "row_sum": lambda graph, x: graph.apply("ReduceSum", x, shape=x["shape"][:1], axis=[1]),
    "column_sum": lambda graph, x: graph.apply("ReduceSum", x, shape=x["shape"][1:], axis=[0]),
}
CASES = [
    ("add", 1, 1), ("add", 1, 7), ("add", 1, 64), ("add", 1, 1024),
    ("chain", 1, 7), ("chain", 1, 1001),
    ("bias", 32, 32), ("bias", 100, 3), ("scale", 32, 32), ("scale", 27, 37),
    ("row_sum", 1, 1024), ("row_sum", 128, 8), ("column_sum", 32, 32),
]  # fmt: skip


def compile_loops(compiler: str, rows: int, columns: int, library: Path) -> ctypes.CDLL:
    flags = ["-O3", "-march=native", "-shared", "-fPIC", f"-DROWS={rows}", f"-DCOLUMNS={columns}"]
    subprocess.run([compiler, *flags, Path(__file__).with_suffix(".c"), "-o", library], check=True)
    loops = ctypes.CDLL(str(library))
    loops.nanoseconds_per_call.restype = ctypes.c_double
    return loops


def measure(name: str, rows: int, columns: int, compiler: str, rounds: int, folder: Path) -> list[float]:
    """The nanoseconds of the C loop and of Tileweld's kernel."""
    graph, kernel, rng = Graph(), folder / "kernel.json", np.random.default_rng(0)
    result = KERNELS[name](graph, graph.add_input([rows, columns]))
    kernel.write_text(graph.to_json([result]))
    *inputs, output = (allocate(t["shape"], np.float32, slot) for slot, t in enumerate([*graph.inputs, result]))
    for array in inputs:
        rng.random(dtype=np.float32, out=array)
    launch = Launch(kernel, folder / "kernel.so", [*inputs, output], ["--no-db"])
    loops = compile_loops(compiler, rows, columns, folder / "loops.so")

    launch.run()
    ours = output.copy()
    output.fill(np.nan)
    loops[name](launch.args, None, None)
    if not np.allclose(ours, output, rtol=1e-5, atol=1e-6):
        sys.exit(f"the {name} kernel and its loop disagree for {rows}x{columns}")

    entries, calls = (loops[name], launch.entry), ctypes.c_int64(CALLS)
    times = [[loops.nanoseconds_per_call(entry, launch.args, calls) for entry in entries] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cc", default="clang-22", help="the C compiler")
    parser.add_argument("--rounds", type=int, default=51)
    options = parser.parse_args()

    print("| Kernel | Size | C loop, ns | Tileweld, ns | Ratio |\n|---|---|---|---|---|")
    worst = 0.0
    for name, rows, columns in CASES:
        with tempfile.TemporaryDirectory() as folder:
            loop, ours = measure(name, rows, columns, options.cc, options.rounds, Path(folder))
        worst = max(worst, ours / loop)
        print(f"| {name} | {rows}x{columns} | {loop:.1f} | {ours:.1f} | {ours / loop:.2f}x |", flush=True)
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
