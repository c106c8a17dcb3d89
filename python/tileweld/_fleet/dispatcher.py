"""Chooses a worker for each job, and another if that one is lost."""

import collections
import contextlib
import threading
from collections.abc import Callable, Collection

import distributed

from .roster import POLL_SECONDS, ClusterError, Roster, submit
from .worker import Message, release

# A job that ends this many workers is more likely the cause than a victim.
MAX_ATTEMPTS = 4


class WorkerLostError(Exception):
    pass


class Dispatcher:
    def __init__(self, address: str, probe: Message, warn: Callable[[str], None]) -> None:
        self._client = distributed.Client(address, set_as_default=False, name="tileweld-tune")
        self.roster = Roster(self._client, probe, warn)
        self._warn = warn
        self._lock = threading.Lock()
        self._suspects: set[str] = set()
        self._host_of_lane: dict[int, str] = {}
        self._turns: dict[str, threading.Lock] = collections.defaultdict(threading.Lock)

    def run(self, job: Message, lane: int) -> Message:
        for _ in range(MAX_ATTEMPTS):
            try:
                if job["action"] == "build":
                    return self._build(job)
                return self._time(job, lane)
            except (WorkerLostError, ChildProcessError, distributed.KilledWorker) as error:
                cause = error
        raise ClusterError(f"a {job['action']} job has failed {MAX_ATTEMPTS} times: {cause}")

    def close_lane(self, lane: int) -> None:
        with self._lock:
            self._host_of_lane.pop(lane, None)

    def close(self) -> None:
        """Frees the workers' test data, as far as that goes quickly."""
        with contextlib.suppress(Exception):
            builders = self.roster.get_builders()
            distributed.wait([self._client.submit(release, workers=[one], pure=False) for one in builders], timeout=5)
            self._client.close(timeout=5)

    def _build(self, job: Message) -> Message:
        """A candidate is blamed only if no worker can build it, of as many as are worth asking."""
        refusals: dict[str, Message] = {}
        builders = self.roster.wait_for(self.roster.get_builders)
        while builders and len(refusals) < MAX_ATTEMPTS:
            answer = self._run_on(builders, job)
            if not answer["error"] and not answer["built"]["failure"]:
                with self._lock:
                    suspects = refusals.keys() - self._suspects
                    self._suspects |= suspects
                for address in suspects:
                    self._warn(f"the worker {address} has failed to build what {answer['worker']} could")
                return answer
            if (answer["built"]["failure"] or {}).get("class") == "compile timeout":
                break
            refusals[answer["worker"]] = answer
            builders = [address for address in self.roster.get_builders() if address not in refusals]
        return answer

    def _time(self, job: Message, lane: int) -> Message:
        while True:
            host, turn = self._choose_host(lane)
            with turn:
                # The worker may have gone while this job was waiting.
                if address := self.roster.get_hosts().get(host):
                    return self._run_on([address], job)

    def _choose_host(self, lane: int) -> tuple[str, threading.Lock]:
        """A kernel stays on its host, which has its test data."""
        hosts = self.roster.wait_for(self.roster.get_hosts)
        with self._lock:
            if self._host_of_lane.get(lane) not in hosts:
                loads = collections.Counter(self._host_of_lane.values())
                self._host_of_lane[lane] = min(hosts, key=lambda host: loads[host])
            host = self._host_of_lane[lane]
            return host, self._turns[host]

    def _run_on(self, workers: Collection[str], job: Message) -> Message:
        """Dask moves a job between `workers` by itself, but would wait for ever once all are gone."""
        future = submit(self._client, job, workers)
        while not set(workers).isdisjoint(self.roster.get_builders()):
            with contextlib.suppress(TimeoutError):
                answer: Message = future.result(timeout=10 if future.done() else POLL_SECONDS)
                return answer
            if future.status == "error":
                raise future.exception()
        future.release()
        raise WorkerLostError("its worker was lost")
