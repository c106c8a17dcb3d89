"""Compares whole pretrained models with ONNX Runtime, at batch 1, on the same threads and in one run.

    PYTHONPATH=build/python python benchmarks/models.py --db models.jsonl --time 900

Needs onnx, onnxruntime, torch and transformers. Fusions that the database has are not tuned again.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from pretrained import NETWORKS, SEQUENCE, Network

import tileweld
from tileweld import models

ROUNDS = 7
CALLS = 12
# Each runtime's idle threads spin for a while, and must not take the other's time.
SETTLE_SECONDS = 0.15
TOLERANCE = 1e-4


def open_session(network: Network, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    for name, size in network.sizes.items():
        options.add_free_dimension_override_by_name(name, size)
    return onnxruntime.InferenceSession(network.locate(), options, providers=["CPUExecutionProvider"])


def count_resident_bytes(process: int) -> int:
    """Of the process and its children."""
    try:
        pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
        children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    except OSError:
        return 0
    return pages * os.sysconf("SC_PAGESIZE") + sum(count_resident_bytes(int(child)) for child in children)


def compile_untuned(network: Network, library: Path) -> tuple[float, int]:
    """The command's seconds, and the peak memory of its processes together."""
    sizes = ",".join(f"{name}={size}" for name, size in network.sizes.items())
    command = ["-m", "tileweld", "compile", str(network.locate()), f"-o={library}", f"--fix={sizes}", "--no-db"]
    start, peak = time.perf_counter(), 0
    with subprocess.Popen([sys.executable, *command]) as process:
        while process.poll() is None:
            peak = max(peak, count_resident_bytes(process.pid))
            time.sleep(0.005)
    if process.returncode != 0:
        sys.exit(f"{network.name} does not compile")
    return time.perf_counter() - start, peak


def time_in_turns(calls: Sequence[Callable[[], object]]) -> list[float]:
    """The median over the rounds of each one's median call, in milliseconds."""

    def time_call(call: Callable[[], object]) -> float:
        start = time.perf_counter()
        call()
        return (time.perf_counter() - start) * 1e3

    def time_round(call: Callable[[], object]) -> float:
        time.sleep(SETTLE_SECONDS)
        call()
        return statistics.median(time_call(call) for _ in range(CALLS))

    rounds = [[time_round(call) for call in calls] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def compare(network: Network, folder: Path, db: str, seconds: float) -> float:
    """Prints the network's row, and returns ONNX Runtime's time over the tuned library's."""
    path = network.locate()
    compile_seconds, peak = compile_untuned(network, untuned := folder / f"{network.name}-untuned.so")
    start = time.perf_counter()
    estimate = models.tune(path, fixed=network.sizes, db=db, time=seconds).estimated_us / 1e3
    tuning_seconds = time.perf_counter() - start
    tuned = models.compile(path, folder / f"{network.name}.so", fixed=network.sizes, db=db)

    session, inputs = open_session(network, len(os.sched_getaffinity(0))), network.draw(1, SEQUENCE)
    arrays = [inputs[each.name] for each in session.get_inputs()]
    default, best = tileweld.load(untuned), tileweld.load(tuned)
    [expected] = session.run(None, inputs)
    error = max(np.abs(kernel(*arrays) - expected).max() for kernel in (default, best)) / np.abs(expected).max()
    if not error < TOLERANCE:
        sys.exit(f"{network.name} differs from ONNX Runtime by {error:.1e} of its largest output")
    peer, before, after = time_in_turns(
        [lambda: session.run(None, inputs), lambda: default(*arrays), lambda: best(*arrays)]
    )
    print(
        f"| {network.name} | {peer:.2f} | {before:.2f} | {after:.2f} | {peer / after:.2f}x | {estimate:.2f} "
        f"| {tuning_seconds:.0f} s | {compile_seconds:.1f} s | {peak / 1e6:.0f} / {path.stat().st_size / 1e6:.0f} "
        f"| {error:.0e} |",
        flush=True,
    )
    return peer / after


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--db", required=True, help="the tuning database")
    parser.add_argument("--time", type=float, default=900, help="the most seconds to tune each model for")
    parser.add_argument("--only", action="append", choices=[network.name for network in NETWORKS])
    options = parser.parse_args()
    print(f"ONNX Runtime {onnxruntime.__version__}, {len(os.sched_getaffinity(0))} threads; latencies in ms\n")
    print(
        "| Model | ONNX Runtime | Untuned | Tuned | Speed-up | Estimate | Tuning | Compile | MB: peak / file | Error |"
    )
    print("|---" * 10 + "|")
    with tempfile.TemporaryDirectory() as folder:
        chosen = [network for network in NETWORKS if not options.only or network.name in options.only]
        ratios = [compare(network, Path(folder), options.db, options.time) for network in chosen]
    print(f"\ngeomean {statistics.geometric_mean(ratios):.2f}x")


if __name__ == "__main__":
    main()
