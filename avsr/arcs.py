"""The arcs of a grammar or a graph."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

NO_WORD = -1
Arc = tuple[int, int, float, int]  # source, target, log weight, word


class Arcs(NamedTuple):
    """Each array has an entry for each arc."""

    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    word: np.ndarray

    @classmethod
    def of(cls, arcs: Sequence[Arc]) -> Self:
        return cls.narrowed(*np.array(arcs, np.float64).reshape(-1, 4).T)

    @classmethod
    def narrowed(cls, source: np.ndarray, target: np.ndarray, weight: np.ndarray, word: np.ndarray) -> Self:
        """To 32 bits."""
        return cls(source.astype(np.int32), target.astype(np.int32), weight.astype(np.float32), word.astype(np.int32))
