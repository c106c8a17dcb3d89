#!/usr/bin/env python3
"""Times Tileweld beside TorchInductor, XLA, eager PyTorch, Apache TVM, IREE and a plain memory stream.

Run it with nothing else running. Every result is checked against NumPy. Contenders take turns for
several rounds on all cores; a figure is the median of the rounds' medians. Freed memory is kept
for reuse, so the peers pay no page faults for the results that they allocate.
"""

import argparse
import json
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any

from kit import kernel, reference, suite
from kit.contenders import Job
from kit.worker import ContenderError, NotInstalledError, Worker

PEERS = ("inductor", "xla", "eager", "tvm", "iree")
NAMES = ("tileweld", "untuned", *PEERS, "stream")
THREADS = len(os.sched_getaffinity(0))
SETTLE_SECONDS = 0.03  # lets the previous contender's threads stop spinning
SLOW_SECONDS = 2  # a call this long is not worth more rounds
ENVIRONMENT = {
    "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.arena_max=1:glibc.malloc.trim_threshold=8589934592",
    "KMP_BLOCKTIME": "10",
    "OMP_NUM_THREADS": str(THREADS),
    "OPENBLAS_NUM_THREADS": "1",
    "TVM_NUM_THREADS": str(THREADS),  # on x86 it would take half of them
}
Row = dict[str, Any]


def build_all(path: Path, workers: dict[str, Worker], options: argparse.Namespace, row: Row) -> list[str]:
    """Builds and checks the kernel in each worker, and returns those to time. Drops any that is not installed."""
    try:
        loaded = kernel.load(path)
        inputs, expected = reference.make_case(loaded)
    except Exception as error:  # the file is the user's, and tileweld-compile is the one to diagnose it
        row["faults"]["reference"] = f"cannot evaluate this kernel: {type(error).__name__}: {error}"
        return []
    job, ready = Job(loaded, inputs, THREADS, options.tune_seconds, options.db), []
    for name, worker in list(workers.items()):
        try:
            built = worker.build(job)
        except NotInstalledError as error:
            row["faults"][name] = f"left out, since it is not installed: {error}"
            workers.pop(name).stop()
            continue
        except ContenderError as error:
            row["faults"][name] = str(error)
            continue
        if built.tuning:
            row["tune_s"][name], row["trials"][name] = built.tuning.seconds, built.tuning.trials
        fault = None if name.startswith("stream") else reference.mismatch(loaded, inputs, expected, built.values)
        if fault:
            row["faults"][name] = fault
        # A peer that is only less accurate than the reference allows still counts as a rival.
        if not fault or name in PEERS:
            row["build_s"][name] = built.seconds
            ready.append(name)
    return ready


def measure(path: Path, workers: dict[str, Worker], options: argparse.Namespace) -> Row:
    row: Row = {"kernel": suite.label(path), "build_s": {}, "tune_s": {}, "trials": {}, "faults": {}}
    times: dict[str, list[float]] = {name: [] for name in build_all(path, workers, options, row)}
    for _ in range(options.rounds):
        for name, samples in list(times.items()):
            if samples and samples[0] > SLOW_SECONDS:
                continue
            time.sleep(SETTLE_SECONDS)
            try:
                samples.append(workers[name].time_round())
            except ContenderError as error:
                row["faults"][name] = str(error)
                del times[name]
    row["us"] = us = {name: statistics.median(samples) * 1e6 for name, samples in times.items()}
    if streams := [us.pop(name) for name in ("stream", "stream-bypass") if name in us]:
        us["stream"] = min(streams)
    if rivals := [us[name] for name in PEERS if name in us]:
        us["best peer"] = min(rivals)
    return row


def print_row(row: Row, names: list[str]) -> None:
    cells = (f"{row['us'][name]:9.0f}" if name in row["us"] else f"{'-':>9}" for name in names)
    print(f"{row['kernel'][:44]:44}", *cells)
    for name, fault in row["faults"].items():
        print(f"    {name}: {fault}")
    sys.stdout.flush()


def print_summary(rows: list[Row], subject: str) -> None:
    for other in (*NAMES[1:], "best peer"):
        ratios = [r["us"][other] / r["us"][subject] for r in rows if other in r["us"] and subject in r["us"]]
        if ratios and other != subject:
            figures = f"{statistics.geometric_mean(ratios):.2f}x geomean, {min(ratios):.2f}x worst"
            print(f"speed of {subject} against {other}: {figures}, {len(ratios)} of {len(rows)} kernels")


def parse_options() -> argparse.Namespace:
    examples = Path(__file__).parents[1] / "examples"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, default=[examples], help="kernel files, folders or .txt lists")
    parser.add_argument("--contenders", default=",".join(NAMES), help="default: %(default)s")
    parser.add_argument("--tune-seconds", type=float, default=20, help="for each kernel and tuner; default: 20")
    parser.add_argument("--db", type=Path, help="take Tileweld's schedules from this database, and do not tune it")
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    parser.add_argument("--json", type=Path, help="write every figure here, after each kernel")
    options = parser.parse_args()

    options.contenders = list(dict.fromkeys(options.contenders.split(",")))
    if unknown := [name for name in options.contenders if name not in NAMES]:
        parser.error(f"no contender is named '{unknown[0]}'; choose from {', '.join(NAMES)}")
    if options.rounds < 1 or options.tune_seconds <= 0:
        parser.error("--rounds and --tune-seconds must be positive")
    if missing := [path for path in [*options.paths, options.db] if path and not path.exists()]:
        parser.error(f"{missing[0]} does not exist")
    options.kernels = suite.find(options.paths)
    if not options.kernels:
        parser.error("found no kernels")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"{options.json.parent} is not a folder")
    read = {path.resolve() for path in [*options.paths, *options.kernels, options.db] if path}
    if options.json and options.json.resolve() in read:
        parser.error(f"{options.json} is also an input")
    return options


def main() -> int:
    options = parse_options()
    names: list[str] = options.contenders
    os.environ.update(ENVIRONMENT)
    workers = {name: Worker(name) for name in names + ["stream-bypass"] * ("stream" in names)}
    print(f"{f'microseconds on {THREADS} threads':44}", *(f"{name:>9}" for name in names))
    rows: list[Row] = []
    for path in options.kernels:
        rows.append(measure(path, workers, options))
        print_row(rows[-1], names)
        if options.json:
            options.json.write_text(json.dumps(rows, indent=1))
    for worker in workers.values():
        worker.stop()

    ours = [name for name in ("tileweld", "untuned") if name in names]
    for subject in ours:
        print_summary(rows, subject)
    if absent := [name for name in names if name not in workers]:
        print(f"not installed: {', '.join(absent)}; see benchmarks/requirements.txt")
    return int(any(not row["us"] or name not in row["us"] for row in rows for name in ours))


if __name__ == "__main__":
    sys.exit(main())
