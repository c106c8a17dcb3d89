"""Keeps each contender in a process of its own, with its own thread pool and allocator."""

import contextlib
import importlib
import multiprocessing
import os
import tempfile
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from .contenders import Contender, Job, Tuning
from .library import Array
from .timing import median_seconds

# The module and the class. Only the contender's own process imports them.
CONTENDERS = {
    "tileweld": ("tileweld", "Tuned"),
    "untuned": ("tileweld", "Untuned"),
    "inductor": ("pytorch", "Inductor"),
    "xla": ("xla", "Xla"),
    "eager": ("pytorch", "Eager"),
    "tvm": ("tvm", "Tvm"),
    "iree": ("iree", "Iree"),
    "stream": ("stream", "Stream"),
    "stream-bypass": ("stream", "BypassingStream"),
}


class ContenderError(Exception):
    pass


class NotInstalledError(ContenderError):
    pass


@dataclass(frozen=True)
class Built:
    seconds: float  # without the tuning
    tuning: Tuning | None
    values: list[Array]


def _build(name: str, job: Job) -> tuple[Contender, Built]:
    module_name, class_name = CONTENDERS[name]
    contender_class = getattr(importlib.import_module(f".contenders.{module_name}", __package__), class_name)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        contender: Contender = contender_class(job, Path(folder))
        seconds = time.perf_counter() - start - (contender.tuning.seconds if contender.tuning else 0)
    contender.run()
    return contender, Built(seconds, contender.tuning, contender.values())


def _serve(name: str, pipe: Connection) -> None:
    """Answers a job with a Built, "time" with one round's seconds, and either with a ContenderError."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # peers print their progress
    while (request := pipe.recv()) is not None:
        try:
            if isinstance(request, Job):
                contender, built = _build(name, request)
                pipe.send(built)
            else:
                pipe.send(median_seconds(contender.run, contender.reset))
        except ModuleNotFoundError as error:
            pipe.send(NotInstalledError(str(error)))
        except Exception as error:  # a peer may fail in any way; the results show it
            pipe.send(ContenderError(f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"))


class Worker:
    def __init__(self, name: str) -> None:
        self._name = name
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(self._name, theirs), daemon=True)
        self._process.start()
        theirs.close()

    def _ask(self, request: Job | str) -> Any:
        try:
            self._pipe.send(request)
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            answer = ContenderError(f"its process ended with code {self._process.exitcode}")
            self._start()
        if isinstance(answer, ContenderError):
            raise answer
        return answer

    def build(self, job: Job) -> Built:
        built: Built = self._ask(job)
        return built

    def time_round(self) -> float:
        return float(self._ask("time"))

    def stop(self) -> None:
        with contextlib.suppress(ConnectionError):
            self._pipe.send(None)
        self._process.join(timeout=10)
