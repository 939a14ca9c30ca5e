"""One way to time everything."""

import time
from collections.abc import Callable
from statistics import median
from typing import TypeVar

REPEATS = 3
Outcome = TypeVar("Outcome")


def timed(work: Callable[[], Outcome]) -> tuple[float, Outcome]:
    """The median seconds, and the last outcome."""
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        outcome = work()
        seconds.append(time.perf_counter() - start)
    return median(seconds), outcome
