"""One way to time everything."""

import time
from collections.abc import Callable
from statistics import median
from typing import TypeVar

REPEATS = 3
Outcome = TypeVar("Outcome")


def timed(work: Callable[[], Outcome], repeats: int = REPEATS) -> tuple[float, Outcome]:
    """The median seconds, and the last outcome."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        outcome = work()
        seconds.append(time.perf_counter() - start)
    return median(seconds), outcome


def speeds(peer_seconds: float, seconds: float) -> list[str]:
    return [f"{peer_seconds:.3f}", f"{seconds:.3f}", f"{peer_seconds / seconds:.1f}×"]
