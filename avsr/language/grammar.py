"""Which words may follow which."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

from avsr.settings import Record


class Step(NamedTuple):
    source: int
    target: int
    word: str
    log_probability: float


class Grammar(Record):
    """A weighted acceptor of words. It starts in state 0, and every step takes a word."""

    steps: tuple[Step, ...]
    finals: dict[int, float]  # log probability of ending in a state

    @classmethod
    def from_slots(cls, slots: Sequence[Sequence[str]]) -> Self:
        """One word from each slot in turn. With one word a slot, this is a transcript."""
        steps = (Step(place, place + 1, word, 0.0) for place, slot in enumerate(slots) for word in slot)
        return cls(steps=tuple(steps), finals={len(slots): 0.0})

    def only(self, words: Sequence[str]) -> Self | None:
        """Just this sentence, with its weights here, or None if it is not allowed."""
        state, steps = 0, []
        for place, word in enumerate(words):
            if (step := self._step_by_start.get((state, word))) is None:
                return None
            state = step.target
            steps.append(step._replace(source=place, target=place + 1))
        return type(self)(steps=tuple(steps), finals={len(words): self.finals[state]}) if state in self.finals else None

    @cached_property
    def _step_by_start(self) -> dict[tuple[int, str], Step]:
        return {(step.source, step.word): step for step in self.steps}

    @property
    def words(self) -> list[str]:
        return sorted({step.word for step in self.steps})
