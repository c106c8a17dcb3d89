#!/usr/bin/env python3
"""Measures how the time and memory of tileweld-compile grow with the ops of a kernel."""

import argparse
import os
import random
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from kit.graph import Graph, Tensor

ROWS, COLUMNS = 256, 1003


def build_chain(graph: Graph, ops: int) -> list[Tensor]:
    """One fusion of elementwise ops, each using the last value and a recent one."""
    rng = random.Random(0)
    values = [graph.add_input([ROWS, COLUMNS]) for _ in range(4)]
    while len(graph.ops) < ops:
        name = rng.choice(["Add", "Mul", "Sub", "Maximum", "Add", "Mul", "RealDiv", "Tanh"])
        others = [] if name == "Tanh" else [rng.choice(values[-6:-1])]
        values.append(graph.apply(name, values[-1], *others))
    return values[-1:]


def build_rows(graph: Graph, ops: int) -> list[Tensor]:
    """Row reductions, each needing the one before."""
    value = graph.add_input([ROWS, COLUMNS])
    while len(graph.ops) < ops:
        squares = graph.apply("Mul", value, value)
        total = graph.apply("ReduceSum", squares, shape=[ROWS, 1], axis=[1], keep_dims=True)
        value = graph.apply("Add", graph.apply("Mul", value, graph.apply("Rsqrt", total)), value)
    return [value]


def build_independent(graph: Graph, ops: int) -> list[Tensor]:
    """Many small fusions, all of different sizes."""
    outputs: list[Tensor] = []
    while len(graph.ops) < ops:
        value = first = graph.add_input([COLUMNS + len(outputs)])
        for name in ["Mul", "Add"] * 5:
            value = graph.apply(name, value, first)
        outputs.append(value)
    return outputs


GRAPHS: dict[str, Callable[[Graph, int], list[Tensor]]] = {
    "chain": build_chain,
    "rows": build_rows,
    "independent": build_independent,
}


def measure(compiler: Path, kernel: Path) -> tuple[float, float]:
    """The processor seconds and the peak megabytes of one command."""
    command = [str(compiler), str(kernel), "-o", str(kernel.with_suffix(".so")), "--no-db"]
    _, status, usage = os.wait4(os.posix_spawn(compiler, command, os.environ), 0)
    if status != 0:
        sys.exit(f"{compiler} failed on {kernel.stem}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"), help="the tools' folder")
    parser.add_argument("--ops", type=int, nargs=2, default=[200, 2000], metavar=("FEW", "MANY"))
    parser.add_argument("--rounds", type=int, default=3, help="runs to take the median of")
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=list(GRAPHS))
    options = parser.parse_args()

    few, many = options.ops
    print(f"| Graph | {few} ops | {many} ops | Time | Memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.graphs:
            medians = []
            for ops in options.ops:
                graph, kernel = Graph(), Path(folder, f"{name}-{ops}.json")
                kernel.write_text(graph.to_json(GRAPHS[name](graph, ops)))
                runs = [measure(options.bin / "tileweld-compile", kernel) for _ in range(options.rounds)]
                medians.append([statistics.median(column) for column in zip(*runs, strict=True)])
            cells = [f"{seconds:.2f} s, {megabytes:.0f} MB" for seconds, megabytes in medians]
            cells += [f"{large / small:.1f}x" for small, large in zip(*medians, strict=True)]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
