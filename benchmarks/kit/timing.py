"""One round of timing."""

import statistics
import time
from collections.abc import Callable

ROUND_SECONDS = 0.08


def median_seconds(run: Callable[[], object], reset: Callable[[], object] = lambda: None) -> float:
    """The median call of a round, leaving out the first, which warms the cache. `reset` is not timed."""
    times: list[float] = []
    deadline = time.perf_counter() + ROUND_SECONDS
    while time.perf_counter() < deadline or (len(times) < 4 and sum(times) < 1):
        reset()
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times)
