"""What is timed side by side."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from ..kernel import Kernel
from ..library import Array


@dataclass(frozen=True)
class Job:
    kernel: Kernel
    inputs: list[Array]
    threads: int
    tune_seconds: float
    database: Path | None  # Tileweld's schedules, if it was tuned beforehand


@dataclass(frozen=True)
class Tuning:
    seconds: float
    trials: int


class Contender(ABC):
    """Built from a job and a scratch folder; building compiles the kernel and copies the inputs."""

    tuning: Tuning | None = None

    def reset(self) -> None:  # noqa: B027
        """Frees the results and restores the inputs that a call overwrites. Not timed."""

    @abstractmethod
    def run(self) -> None:
        """Calls the kernel and waits for it."""

    @abstractmethod
    def values(self) -> list[Array]:
        """The values of `kernel.written` after a call."""
