"""A client of tileweld-serve, and ways to look at its workers."""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

PATIENCE_SECONDS = 1200


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


def messages(reply, level=None):
    return "\n".join(entry["message"] for entry in reply["process_info"] if level in (None, entry["level"]))


def get_resident_megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


class Server:
    """Runs in a new, empty `folder`. On leaving, it must end by itself with status 0."""

    def __init__(self, *flags, framed=False, **variables):
        self.scratch = tempfile.TemporaryDirectory()
        self.folder, temporary = Path(self.scratch.name, "work"), Path(self.scratch.name, "tmp")
        self.folder.mkdir()
        temporary.mkdir()
        if not any(flag.startswith("--timeout") for flag in flags):
            flags += (f"--timeout={PATIENCE_SECONDS}",)
        self.framed, self.ids = framed, itertools.count()
        self.variables = {**os.environ, "TMPDIR": str(temporary), "TILEWELD_DB": str(temporary / "db"), **variables}
        self.log = Path(self.scratch.name, "log")
        (their_input, our_output), (our_input, their_output) = os.pipe(), os.pipe()
        channel = (
            {"pass_fds": (their_input, their_output)} if framed else {"stdin": their_input, "stdout": their_output}
        )
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["tileweld-serve", *flags, *((str(their_input), str(their_output)) if framed else ["--stdio"])],
                cwd=self.folder,
                env=self.variables,
                stderr=log,
                **channel,
            )
        os.close(their_input)
        os.close(their_output)
        self.requests, self.replies = os.fdopen(our_output, "wb"), os.fdopen(our_input, "rb")

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        if kind:
            self.process.kill()
            print(self.log.read_text())
        self.requests.close()
        assert self.process.wait(PATIENCE_SECONDS) == 0 or kind
        assert kind or self.replies.read() == b"", "a reply that nobody asked for"
        self.replies.close()
        self.scratch.cleanup()

    def say(self, line):
        self.requests.write((line if isinstance(line, bytes) else line.encode()) + b"\n")
        self.requests.flush()
        reply = self.replies.readline().decode()
        assert reply.endswith("\n"), "the server has ended"
        if not self.framed:
            return reply[:-1]
        assert reply.startswith("[~]") and " " not in reply, reply
        return reply[3:-1].replace("[SP]", " ").replace("[LF]", "\n")

    def send(self, type, content, job_id=None, source_id=0):
        job_id = next(self.ids) if job_id is None else job_id
        job = {"source_id": source_id, "job_id": job_id, "job_type": type, "job_content": content}
        reply = json.loads(self.say(json.dumps(job)))
        assert (reply["source_id"], reply["job_id"], reply["job_type"]) == (source_id, job_id, type), reply
        assert [entry["index"] for entry in reply["process_info"]] == list(range(len(reply["process_info"])))
        assert isinstance(reply["result"], str)
        return reply

    def initialize(self, workers=2, tuning=None, job_id=None, **soc):
        settings = {"process_num": workers, "SocInfo": {"socVersion": "cpu", **soc}, "TuneInfo": tuning or {}}
        reply = self.send("Initialize", settings, job_id)
        assert (reply["status"], reply["result"]) == ("SUCCESS", "Success"), reply
        return reply

    def query(self, job):
        reply = self.send("Query", {"source_id": job["source_id"], "job_id": job["job_id"]})
        assert reply["status"] == "SUCCESS", reply
        return json.loads(reply["result"])

    def wait(self, job, status="SUCCESS"):
        assert job["status"] == "RUNNING", job
        final = wait_until(lambda: (reply := self.query(job))["status"] != "RUNNING" and reply)
        assert status in (None, final["status"]), final
        return final

    def run(self, type, content, status="SUCCESS"):
        return self.wait(self.send(type, content), status)

    def begin_batch(self, workers=2, timeout=PATIENCE_SECONDS, platform=None, **attrs):
        lines = ["AKG/START", str(workers), str(timeout), *([platform] if platform else [])]
        for line in [*lines, *(["AKG/ATTR", json.dumps(attrs)] if attrs else []), "AKG/DATA"]:
            assert self.say(line) == "ACK", line

    def run_batch(self, kernels, **settings):
        self.begin_batch(**settings)
        for kernel in kernels:
            assert self.say(kernel if isinstance(kernel, str) else json.dumps(kernel)) == "ACK"
        return self.say("AKG/WAIT")

    def get_workers(self):
        pids = []
        for task in Path(f"/proc/{self.process.pid}/task").iterdir():
            with contextlib.suppress(OSError):
                pids += map(int, (task / "children").read_text().split())
        return pids

    def list_files(self):
        return sorted(str(path.relative_to(self.folder)) for path in self.folder.rglob("*") if not path.is_dir())

    def kill_worker(self, pid, how=signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, how)
