"""One way to time everything."""

import time
from collections.abc import Callable, Iterable
from statistics import median
from typing import NamedTuple

REPEATS = 3


class Timing(NamedTuple):
    seconds: float  # the median
    spread: float  # half of the range

    def __str__(self) -> str:
        return f"{self.seconds:.3g}" + f" ± {self.spread / self.seconds:.0%}" * bool(self.spread)


def timed[Outcome](work: Callable[[], Outcome], repeats: int = REPEATS) -> tuple[Timing, Outcome]:
    """Also returns the last outcome."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        outcome = work()
        seconds.append(time.perf_counter() - start)
    return Timing(median(seconds), (max(seconds) - min(seconds)) / 2), outcome


def speeds(peer: Timing, own: Timing) -> list[str]:
    return [str(peer), str(own), f"{peer.seconds / own.seconds:.1f}×"]


def total(timings: Iterable[Timing]) -> Timing:
    return Timing(*map(sum, zip(*timings, strict=True)))
