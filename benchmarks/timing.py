"""One way to time everything."""

import time
from collections.abc import Callable, Iterable, Sequence
from statistics import median
from typing import NamedTuple

REPEATS = 3


class Timing(NamedTuple):
    seconds: float  # the median
    spread: float  # half of the range

    def __str__(self) -> str:
        seconds = f"{self.seconds:,.0f}" if self.seconds >= 100 else f"{self.seconds:.3g}"
        return f"{seconds} ± {self.spread / self.seconds:.0%}" if self.spread else seconds


def timed[Outcome](work: Callable[[], Outcome], repeats: int = REPEATS) -> tuple[Timing, Outcome]:
    """Also returns the last outcome."""
    return in_turns([work], repeats)[0]


def in_turns[Outcome](works: Sequence[Callable[[], Outcome]], repeats: int = REPEATS) -> list[tuple[Timing, Outcome]]:
    """As `timed` for each. They take turns, so that a change in the machine's load falls on all."""
    seconds: list[list[float]] = [[] for _ in works]
    for _ in range(repeats):
        outcomes = []
        for work, own in zip(works, seconds, strict=True):
            start = time.perf_counter()
            outcomes.append(work())
            own.append(time.perf_counter() - start)
    return list(zip((Timing(median(own), (max(own) - min(own)) / 2) for own in seconds), outcomes, strict=True))


def speeds(peer: Timing, own: Timing) -> list[str]:
    return [str(peer), str(own), f"{peer.seconds / own.seconds:.1f}×"]


def total(timings: Iterable[Timing]) -> Timing:
    return Timing(*map(sum, zip(*timings, strict=True)))
