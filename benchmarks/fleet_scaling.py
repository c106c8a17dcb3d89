#!/usr/bin/env python3
"""Measures the jobs of a tuning run on a one-worker cluster on loopback, and estimates larger fleets from them.

The estimate is for one worker on each host. A host's builds and timings exclude each other, so the jobs of a kernel
cost the fleet the time of its timings, plus that of its builds shared between a host's cores. The tuner and its broker
count as one serial resource, and the scheduler as another. Kernels go to the first free host, so the run ends with a
tail. The network is taken to be as fast as loopback.
"""

import argparse
import collections
import heapq
import itertools
import os
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import distributed

TUNER = Path(__file__).parent.parent / "build/bin/tileweld-tune"
IDLE_SECONDS = 5


@dataclass
class Costs:
    """Seconds for one kernel."""

    jobs: dict[str, list[float]]
    wall: float
    tuner_cpu: float
    scheduler_cpu: float

    def get_host_seconds(self, cores: int) -> float:
        builds = sum(self.jobs["build"])
        return self.wall - builds + builds / min(cores, 4)


def get_child_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_tuner(client: distributed.Client, words: list[str], status: int) -> float:
    """Returns the processor time of the tuner and its broker."""
    before = get_child_cpu()
    command = [str(TUNER), "--no-db", f"--cluster={client.scheduler.address}", *words]
    done = subprocess.run(command, env=os.environ | {"TILEWELD_PYTHON": sys.executable}, stderr=subprocess.PIPE)
    if done.returncode != status:
        sys.exit(done.stderr.decode())
    return get_child_cpu() - before


def measure_overheads(client: distributed.Client, kernel: Path) -> tuple[float, float]:
    """What does not grow with the kernels: a run's start, and the share of a core that an idle scheduler takes."""
    # No worker has so many threads, so the run ends once it has connected.
    start_cpu = min(run_tuner(client, [str(kernel), "--threads=4096"], status=1) for _ in range(2))
    before = time.process_time()
    time.sleep(IDLE_SECONDS)
    return start_cpu, (time.process_time() - before) / IDLE_SECONDS


def measure(client: distributed.Client, words: list[str], start_cpu: float, idle_share: float) -> Costs:
    """The worker has one thread, so no job's time includes waiting for another."""
    with distributed.get_task_stream(client) as stream:
        began, before = time.perf_counter(), time.process_time()
        tuner_cpu = run_tuner(client, words, status=0) - start_cpu
        scheduler_cpu = time.process_time() - before - idle_share * (time.perf_counter() - began)
    spans = [
        (task["key"].split("-")[1], span["start"], span["stop"])
        for task in stream.data
        for span in task["startstops"]
        if task["key"].startswith("tileweld-") and "-probe-" not in task["key"] and span["action"] == "compute"
    ]
    jobs = collections.defaultdict(list)
    for action, start, stop in spans:
        jobs[action].append(stop - start)
    wall = max(span[2] for span in spans) - min(span[1] for span in spans)
    return Costs(jobs, wall, tuner_cpu, scheduler_cpu)


def estimate(kernels: list[Costs], hosts: int, cores: int) -> tuple[float, str]:
    ends = [0.0] * hosts
    for kernel in kernels:
        heapq.heapreplace(ends, ends[0] + kernel.get_host_seconds(cores))
    return max(
        (max(ends), "the hosts"),
        (sum(kernel.tuner_cpu for kernel in kernels), "the tuner"),
        (sum(kernel.scheduler_cpu for kernel in kernels), "the scheduler"),
    )


def report(measured: list[Costs], count: int) -> None:
    for action in "build", "race", "final", "stream":
        times = [seconds for costs in measured for seconds in costs.jobs[action]]
        print(f"{action}: {len(times) / len(measured):.1f} jobs a kernel, of {sum(times) / len(times):.3f} s")
    for field in "wall", "tuner_cpu", "scheduler_cpu":
        print(f"{field}: {sum(getattr(costs, field) for costs in measured) / len(measured):.3f} s a kernel")
    kernels, cores = list(itertools.islice(itertools.cycle(measured), count)), len(os.sched_getaffinity(0))
    print(f"Estimates for {count} such kernels:")
    for hosts in 1, 2, 4, 8, 16, 32, 64:
        seconds, limit = estimate(kernels, hosts, cores)
        print(f"{hosts:3} hosts: {seconds:6.0f} s, {estimate(kernels, 1, cores)[0] / seconds:4.1f}x, set by {limit}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", type=Path, nargs="+")
    parser.add_argument("--count", type=int, default=1000, help="the kernels in the estimated run")
    options, flags = parser.parse_known_args()

    loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=loopback, worker_dashboard_address=None
    ) as cluster:
        client = cluster.get_client()
        overheads = measure_overheads(client, options.kernels[0])
        report([measure(client, [str(kernel), *flags], *overheads) for kernel in options.kernels], options.count)


if __name__ == "__main__":
    main()
