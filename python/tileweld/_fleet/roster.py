"""Which workers there are, and which of them can build and time."""

import threading
import time
import uuid
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from .worker import Message, run_job

T = TypeVar("T")

POLL_SECONDS = 0.5
PATIENCE_SECONDS = 60


class ClusterError(Exception):
    pass


def submit(client: Any, job: Message, workers: Collection[str]) -> Any:
    key = f"tileweld-{job['action']}-{uuid.uuid4().hex}"
    return client.submit(run_job, job, key=key, workers=list(workers), priority=int(job["action"] != "build"))


class Roster:
    """Follows the scheduler on a thread of its own, and probes each worker once."""

    def __init__(self, client: Any, probe: Message, warn: Callable[[str], None]) -> None:
        self._client, self._probe, self._warn = client, probe, warn
        self._changed = threading.Condition()
        self._probes: dict[str, Any] = {}
        self._answers: dict[str, Message] = {}
        self._fault: str | None = None
        self._last_timer_seen = time.monotonic()
        threading.Thread(target=self._follow, daemon=True).start()
        with self._changed:
            self._changed.wait_for(lambda: self._fault or (self._answers and not self._probes), PATIENCE_SECONDS)
            if not self.get_hosts():
                raise ClusterError(self._fault or self._describe_lack())

    def get_builders(self) -> list[str]:
        with self._changed:
            return [address for address, answer in self._answers.items() if not answer["error"]]

    def get_hosts(self) -> dict[str, str]:
        """The one worker that times for each matching host."""
        hosts: dict[str, str] = {}
        with self._changed:
            for address, answer in self._answers.items():
                if not answer["error"] and not answer["mismatch"]:
                    hosts.setdefault(answer["host"], address)
        return hosts

    def wait_for(self, get_workers: Callable[[], T]) -> T:
        """Gives lost workers a while to come back."""
        with self._changed:
            while not (workers := get_workers()):
                if self._fault or time.monotonic() - self._last_timer_seen > PATIENCE_SECONDS:
                    raise ClusterError(self._fault or self._describe_lack())
                self._changed.wait(POLL_SECONDS)
            return workers

    def _describe_lack(self) -> str:
        reasons = [f"\n  {address}: {a['error'] or a['mismatch']}" for address, a in self._answers.items()]
        return f"no worker can time for {self._probe['target']}" + "".join(reasons[:10])

    def _follow(self) -> None:
        try:
            while True:
                self._refresh()
                time.sleep(POLL_SECONDS / 10 if self._probes else POLL_SECONDS)
        except Exception as error:
            with self._changed:
                self._fault = f"the scheduler is lost: {error}"
                self._answers = {}
                self._changed.notify_all()

    def _refresh(self) -> None:
        alive = set(self._client.nthreads())
        probes = {address: future for address, future in self._probes.items() if address in alive}
        answers = {address: answer for address, answer in self._answers.items() if address in alive}
        for address in self._answers.keys() - alive:
            self._warn(f"the worker {address} is lost")
        for address in alive - probes.keys() - answers.keys():
            probes[address] = submit(self._client, self._probe, [address])
        for address in [address for address, future in probes.items() if future.done()]:
            answers[address] = self._read_probe(address, probes.pop(address))
        with self._changed:
            self._probes, self._answers = probes, answers
            if self.get_hosts():
                self._last_timer_seen = time.monotonic()
            self._changed.notify_all()

    def _read_probe(self, address: str, future: Any) -> Message:
        try:
            answer: Message = future.result(timeout=10)
        except Exception as error:
            answer = {"error": f"{type(error).__name__}: {error}"}
        if answer["error"]:
            self._warn(f"the worker {address} is not used: {answer['error']}")
        return answer
