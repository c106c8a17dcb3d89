#!/usr/bin/env python3
"""Times one library with symbolic extents against libraries compiled for each size.

Both have default schedules, work on the same memory, take turns, and are checked against NumPy.
Prints a Markdown table, and exits with 1 if a symbolic kernel takes over 1.25 times as long.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from kit.graph import Graph, Tensor
from kit.library import Array, Launch, allocate
from kit.timing import median_seconds

LIMIT = 1.25
Extent = int | str
Builder = Callable[[Graph, Extent, Extent], Tensor]


def build_map(graph: Graph, rows: Extent, columns: Extent) -> Tensor:
    scaled = graph.apply("Mul", graph.add_input([rows, columns]), graph.add_input([rows, 1]))
    return graph.apply("Add", scaled, graph.add_input([columns]))


def build_row_sum(graph: Graph, rows: Extent, columns: Extent) -> Tensor:
    return graph.apply("ReduceSum", graph.add_input([rows, columns]), shape=[rows], axis=[1])


def build_column_sum(graph: Graph, rows: Extent, columns: Extent) -> Tensor:
    return graph.apply("ReduceSum", graph.add_input([rows, columns]), shape=[columns], axis=[0])


def build_softmax(graph: Graph, rows: Extent, columns: Extent) -> Tensor:
    return graph.apply("Softmax", graph.add_input([rows, columns]), axis=-1)


def build_transpose(graph: Graph, rows: Extent, columns: Extent) -> Tensor:
    return graph.apply("Transpose", graph.add_input([rows, columns]), shape=[columns, rows], perm=[1, 0])


KERNELS: dict[str, tuple[Builder, Callable[..., Array]]] = {
    "map": (build_map, lambda x, scale, bias: x * scale + bias),
    "row-sum": (build_row_sum, lambda x: x.sum(1, np.float64)),
    "column-sum": (build_column_sum, lambda x: x.sum(0, np.float64)),
    "softmax": (build_softmax, lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True)),
    "transpose": (build_transpose, np.transpose),
}


def write_kernel(path: Path, build: Builder, rows: Extent, columns: Extent) -> Graph:
    graph = Graph()
    path.write_text(graph.to_json([build(graph, rows, columns)]))
    return graph


def measure(name: str, rows: int, columns: int, rounds: int, folder: Path) -> list[float]:
    """The seconds of the static and of the symbolic kernel."""
    build, reference = KERNELS[name]
    static, symbolic = folder / "static.json", folder / "symbolic.json"
    write_kernel(symbolic, build, "rows", "columns")
    graph, rng = write_kernel(static, build, rows, columns), np.random.default_rng(0)
    inputs = [allocate(tensor["shape"], np.float32, slot) for slot, tensor in enumerate(graph.inputs)]
    for array in inputs:
        rng.random(dtype=np.float32, out=array)
    expected = reference(*inputs)
    output = allocate(expected.shape, np.float32, len(inputs))

    launches = []
    for kernel in (static, symbolic):
        library = kernel.with_suffix(".so")
        launches.append(Launch(kernel, library, [*inputs, output], ["--no-db"], rows=rows, columns=columns))
        output.fill(np.nan)
        launches[-1].run()
        if not np.allclose(output, expected, rtol=1e-5, atol=0):
            sys.exit(f"the {kernel.stem} {name} kernel is wrong for {rows}x{columns}")
    times = [[median_seconds(launch.run) for launch in launches] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def size(text: str) -> tuple[int, int]:
    rows, columns = map(int, text.split("x"))
    if min(rows, columns) < 1:
        raise ValueError(text)
    return rows, columns


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", nargs="+", choices=KERNELS, default=list(KERNELS))
    parser.add_argument("--sizes", nargs="+", type=size, default=[(4096, 1024), (4099, 1003)], metavar="ROWSxCOLUMNS")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    print("| Kernel | Size | Static, µs | Symbolic, µs | Ratio |\n|---|---|---|---|---|")
    worst = 0.0
    for name in options.kernels:
        for rows, columns in options.sizes:
            # A folder for each: the loader would answer a path it knows with the library it has.
            with tempfile.TemporaryDirectory() as folder:
                static, symbolic = measure(name, rows, columns, options.rounds, Path(folder))
            worst = max(worst, symbolic / static)
            cells = f"{static * 1e6:.0f} | {symbolic * 1e6:.0f} | {symbolic / static:.2f}x"
            print(f"| {name} | {rows}x{columns} | {cells} |", flush=True)
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
