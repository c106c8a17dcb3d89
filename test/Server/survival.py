# RUN: %python %s 60
# RUN: %if slow %{ %python %s 2000 %}
"""With many jobs queued and workers killed at random, each job gets one final answer, and memory levels off."""

import collections
import hashlib
import json
import random
import sys
import time

from op_list import add_relu
from server import Server, get_resident_megabytes, messages

count, rng = int(sys.argv[1]), random.Random(0)
finals, kills, sizes = {}, 0, []
with Server() as server:
    server.initialize(workers=2)
    waiting = collections.deque(server.send("Compile", add_relu(f"k{i}", [1 + i])) for i in range(count))
    while waiting:
        for job in list(waiting)[:4]:
            if (reply := server.query(job))["status"] == "RUNNING":
                continue
            waiting.remove(job)
            finals[job["job_id"]] = reply
            sizes.append(get_resident_megabytes(server.process.pid))
            time.sleep(rng.uniform(0, 0.005))
            if rng.random() < 0.15 and (workers := server.get_workers()):
                server.kill_worker(rng.choice(workers))
                kills += 1
        time.sleep(0.005)

    folder = server.folder / "kernel_meta"
    failed = [reply for reply in finals.values() if reply["status"] == "FAILED"]
    assert len(finals) == count and 0 < len(failed) <= kills
    assert all("signal: Killed" in messages(reply, level=3) for reply in failed)
    assert len(list(folder.iterdir())) == 4 * (count - len(failed))
    for reply in finals.values():
        assert server.query(reply)["status"] == reply["status"]
        if reply["status"] == "SUCCESS":
            name = reply["fusion_op_name"]
            digest = hashlib.sha256((folder / f"lib{name}.so").read_bytes()).hexdigest()
            assert json.loads((folder / f"{name}.json").read_text())["sha256"] == digest

quarters = [sizes[count * quarter // 4 - 1] for quarter in range(1, 5)]
print(
    f"{count} jobs, {kills} kills, {len(failed)} failed; the server's MB by quarter:", *(f"{q:.1f}" for q in quarters)
)
# A short run ends before the allocator has settled.
assert count < 1000 or quarters[-1] < quarters[1] + 2
