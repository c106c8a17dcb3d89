#!/usr/bin/env python3
"""Sends kernels to tileweld-serve as one `AKG/` batch, and measures throughput and memory for each pool size."""

import argparse
import contextlib
import hashlib
import json
import os
import random
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path


def read_kernels(folder: Path, count: int) -> list[str]:
    """Files may share a kernel's name, and each must get results of its own."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".info", ".json"))
    chosen = random.Random(0).sample(paths, min(count, len(paths)))
    return [json.dumps({**json.loads(path.read_bytes()), "op": f"k{index}"}) for index, path in enumerate(chosen)]


def get_megabytes(pid: int | str) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def watch_memory(server: subprocess.Popen[str], results: Path, samples: list[tuple[int, float, float]]) -> None:
    """A sample is the count of finished kernels, the server's resident size and its largest worker's."""
    while server.poll() is None:
        with contextlib.suppress(OSError, ValueError):
            tasks = Path(f"/proc/{server.pid}/task").iterdir()
            workers = [pid for task in tasks for pid in (task / "children").read_text().split()]
            samples.append((len(os.listdir(results)) // 2, get_megabytes(server.pid), max(map(get_megabytes, workers))))
        time.sleep(0.5)


def count_valid(results: Path) -> int:
    def is_valid(meta: Path) -> bool:
        (code,) = (path for suffix in (".so", ".ptx") if (path := meta.with_suffix(suffix)).exists())
        return bool(json.loads(meta.read_text())["sha256"] == hashlib.sha256(code.read_bytes()).hexdigest())

    return sum(map(is_valid, results.glob("*.json")))


def run_batch(command: Sequence[str], kernels: list[str], workers: int) -> float:
    """Returns the seconds from the server's start to its answer to `AKG/WAIT`."""
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "akg_kernel_meta")
        lines = ["AKG/START", str(workers), "3600", "AKG/ATTR", json.dumps({"compile_cache": folder}), "AKG/DATA"]
        samples: list[tuple[int, float, float]] = []
        start = time.perf_counter()
        with subprocess.Popen([*command, "0", "1"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
            assert server.stdin and server.stdout
            threading.Thread(target=watch_memory, args=(server, results, samples), daemon=True).start()
            for line in [*lines, *kernels, "AKG/WAIT"]:
                print(line, file=server.stdin, flush=True)
                reply = server.stdout.readline().strip()
                assert reply == "[~]ACK" or line == "AKG/WAIT", reply
            seconds = time.perf_counter() - start
        print(f"{workers} workers: {reply[3:]}, {count_valid(results)} of {len(kernels)} valid in {seconds:.2f} s")
    for quarter in range(4):
        if part := [sample for sample in samples if 4 * sample[0] // (len(kernels) + 1) == quarter]:
            server_size, worker_size = (max(sample[column] for sample in part) for column in (1, 2))
            print(f"  quarter {quarter + 1}: at most {server_size:.0f} MB in the server, {worker_size:.0f} in a worker")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of composite kernels")
    parser.add_argument("--count", type=int, default=200, help="the size of the sample")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--target", default="native")
    parser.add_argument("--server", default=str(Path(__file__).parent.parent / "build/bin/tileweld-serve"))
    options = parser.parse_args()

    kernels = read_kernels(options.folder, options.count)
    command = [options.server, "--no-db", f"--target={options.target}"]
    rounds = [[run_batch(command, kernels, workers) for workers in options.workers] for _ in range(options.rounds)]
    for column, workers in enumerate(options.workers):
        rate = len(kernels) / statistics.median(times[column] for times in rounds)
        ratio = statistics.median(times[0] / times[column] for times in rounds)
        print(f"{workers} workers: {rate:.1f} kernels a second, {ratio:.2f}x")


if __name__ == "__main__":
    main()
