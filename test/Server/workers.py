# RUN: %python %s
"""A worker that crashes or hangs costs one job, and none outlives the server."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

from kernel_json import Graph, run_tests, uniform
from op_list import add_relu, single
from server import Server, messages, wait_until

# Takes a task as a worker does, and goes wrong if the kernel's name says so.
FAULTY_WORKER = f"""#!/bin/sh
while IFS= read -r header && IFS= read -r kernel; do
  case $kernel in
    *crash*) echo taken; echo "free(): invalid pointer"; kill -ABRT $$ ;;
    *hang*) echo taken; exec sleep 9999 ;;
    *) printf '%s\\n%s\\n' "$header" "$kernel" | '{shutil.which("tileweld-serve")}' --worker ;;
  esac
done
"""


def with_worker(script):
    folder = tempfile.TemporaryDirectory()
    Path(folder.name, "tileweld-serve").write_text(script)
    Path(folder.name, "tileweld-serve").chmod(0o755)
    return folder


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def test_a_crash_fails_one_job():
    with with_worker(FAULTY_WORKER) as tools, Server(TILEWELD_BIN=tools) as server:
        server.initialize(workers=1)
        jobs = [server.send("Compile", add_relu(name)) for name in ("a", "crash", "b")]
        finals = [server.wait(job, None) for job in jobs]
        assert [final["status"] for final in finals] == ["SUCCESS", "FAILED", "SUCCESS"]
        assert "signal: Aborted, after printing: free(): invalid pointer" in messages(finals[1], level=3)
        assert server.send("CheckSupport", single("Relu", [4], name="crash"))["status"] == "FAILED"
        assert server.send("CheckSupport", single("Relu", [4]))["status"] == "SUCCESS"


def test_a_hang_blocks_neither_queries_nor_other_jobs():
    with with_worker(FAULTY_WORKER) as tools, Server(framed=True, TILEWELD_BIN=tools) as server:
        server.initialize(workers=2)
        stuck = server.send("Compile", add_relu("hang"))
        server.run("Compile", add_relu("a"))
        server.send("Compile", add_relu("hang2"))
        assert server.send("CheckSupport", single("Relu", [4]))["result"] == "FULLY_SUPPORTED"
        assert server.query(stuck)["status"] == "RUNNING"
        workers = server.get_workers()
        assert server.say("FINISH") == "ACK"
        server.process.wait()
        assert len(workers) == 3 and all(map(has_ended, workers))


def test_a_hang_ends_at_the_timeout():
    with with_worker(FAULTY_WORKER) as tools, Server("--timeout=0.2", framed=True, TILEWELD_BIN=tools) as server:
        server.initialize()
        assert "no answer in 0.2 s" in messages(server.run("Compile", add_relu("hang"), "FAILED"), level=3)
        assert not server.get_workers()
        graph = Graph()
        graph.op("Neg", [uniform(4)], uniform(4))
        assert server.run_batch([{**graph.describe(), "op": "hang"}], timeout=1) == "False"
        assert server.run_batch([graph.describe(), {**graph.describe(), "op": "crash"}]) == "False"
        assert server.list_files() == ["akg_kernel_meta/kernel.json", "akg_kernel_meta/kernel.so"]


def test_a_worker_that_does_not_even_read_times_out():
    with with_worker("#!/bin/sh\nexec sleep 9999") as tools, Server("--timeout=0.2", TILEWELD_BIN=tools) as server:
        server.initialize()
        assert "no answer" in messages(server.run("Compile", add_relu(padding="x" * 10_000_000), "FAILED"))


def test_workers_that_cannot_start():
    with with_worker("#!/bin/sh\necho 'no libLLVM'; exit 127") as tools, Server(TILEWELD_BIN=tools) as server:
        server.initialize()
        assert "status 127, after printing: no libLLVM" in messages(server.run("Compile", add_relu(), "FAILED"))


def test_an_idle_worker_that_is_killed_costs_nothing():
    with Server() as server:
        server.initialize(workers=1)
        server.run("Compile", add_relu())
        (worker,) = server.get_workers()
        server.kill_worker(worker)
        server.run("Compile", add_relu())


def test_workers_hold_no_channel_and_die_with_the_server():
    server = Server(framed=True)
    server.initialize(workers=1)
    server.run("Compile", add_relu())
    (worker,) = server.get_workers()
    channels = {os.readlink(f"/proc/self/fd/{end.fileno()}") for end in (server.requests, server.replies)}
    assert not channels & {os.readlink(path) for path in Path(f"/proc/{worker}/fd").iterdir()}
    server.kill_worker(worker, signal.SIGSTOP)
    server.process.kill()
    wait_until(lambda: has_ended(worker))


run_tests(globals())
