#!/usr/bin/env python3
"""Times a float32 matrix product against a loop of nothing but multiply-adds on all cores, in turns."""

import argparse
import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from kit.graph import Graph
from kit.library import Launch, allocate, run_tool
from kit.timing import median_seconds

CORES = sorted(os.sched_getaffinity(0))
SETTLE_SECONDS = 0.03  # lets the kernel's threads stop spinning


def load_peak_loop(compiler: str, library: Path) -> ctypes.CDLL:
    flags = ["-O3", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
    subprocess.run([compiler, *flags, Path(__file__).with_suffix(".c"), "-o", library], check=True)
    loop = ctypes.CDLL(str(library))
    loop.multiply_and_add.argtypes = [ctypes.c_int64, ctypes.c_float, ctypes.c_float]
    loop.multiply_and_add.restype = ctypes.c_int64
    return loop


def measure_peak(loop: ctypes.CDLL) -> float:
    """Operations a second, summed over the cores, each of which times itself."""

    def run_on(core: int) -> float:
        os.sched_setaffinity(0, [core])
        steps = 2_000_000
        operations: int = loop.multiply_and_add(steps, 0.999, 0.001)
        return operations / median_seconds(lambda: loop.multiply_and_add(steps, 0.999, 0.001))

    with ThreadPoolExecutor(len(CORES)) as pool:
        return sum(pool.map(run_on, CORES))


def build_product(size: int, trials: int, folder: Path) -> Launch:
    graph, kernel, database = Graph(), folder / "product.json", folder / "tuned.jsonl"
    factors = [graph.add_input([size, size]) for _ in range(2)]
    kernel.write_text(graph.to_json([graph.apply("MatMul", *factors, transpose_a=False, transpose_b=False)]))
    if trials:
        run_tool("tileweld-tune", kernel, "--db", database, "--trials", str(trials))
    a, b, c = (allocate([size, size], np.float32, slot) for slot in range(3))
    for seed, array in enumerate((a, b)):
        np.random.default_rng(seed).random(dtype=np.float32, out=array)
    launch = Launch(kernel, folder / "product.so", [a, b, c], ["--db", str(database)] if trials else ["--no-db"])
    launch.run()
    if not np.allclose(c, a.astype(np.float64) @ b, rtol=1e-5):
        sys.exit("the product is wrong")
    return launch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1024)
    parser.add_argument("--trials", type=int, default=32, help="of the tuner; 0 takes the default schedule")
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--cc", default="clang-22", help="the C compiler")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        loop = load_peak_loop(options.cc, Path(folder, "peak.so"))
        launch = build_product(options.size, options.trials, Path(folder))
    peaks, rates = [], []
    for _ in range(options.rounds):
        time.sleep(SETTLE_SECONDS)
        peaks.append(measure_peak(loop))
        rates.append(2 * options.size**3 / median_seconds(launch.run))
    share = statistics.median(rate / peak for rate, peak in zip(rates, peaks, strict=True))
    rate, peak = statistics.median(rates) / 1e9, statistics.median(peaks) / 1e9
    print(f"{rate:.0f} GFLOP/s beside a peak of {peak:.0f} on {len(CORES)} threads: {share:.0%}")


if __name__ == "__main__":
    main()
