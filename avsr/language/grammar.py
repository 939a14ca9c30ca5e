"""Which words may follow which."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from avsr.arcs import NO_WORD, Arcs

AGAIN = -25.0  # the log weight of one more sentence, without which noise in a pause is taken for one


@dataclass(frozen=True, eq=False)
class Grammar:
    """A weighted acceptor that starts in state 0. A step with NO_WORD backs off, or passes over an optional slot.

    No state has two steps with one word. A "word" may be a phrase, such as a language model's `twenty-one`.
    """

    words: tuple[str, ...]
    steps: Arcs = field(repr=False)  # with log probabilities
    final: np.ndarray = field(repr=False)  # [states] log probability of ending there

    @classmethod
    def from_slots(cls, slots: Sequence[Sequence[str]]) -> Self:
        """One word from each slot in turn, where "" is none. With one word a slot, this is a transcript."""
        words = tuple(sorted({word for slot in slots for word in slot if word}))
        number = {word: place for place, word in enumerate(words)} | {"": NO_WORD}
        steps = [
            (place, place + 1, 0.0, number[word]) for place, slot in enumerate(slots) for word in dict.fromkeys(slot)
        ]
        return cls(words, Arcs.of(steps), np.array([-np.inf] * len(slots) + [0], np.float32))

    @classmethod
    def from_sentence(cls, words: Sequence[str]) -> Self:
        return cls.from_slots([[word] for word in words])

    @classmethod
    def from_loop(cls, words: Sequence[str]) -> Self:
        """Any of the words after any other, all equally likely."""
        words = tuple(sorted(set(words)))
        steps = [(0, 0, -math.log(len(words)), word) for word in range(len(words))]
        return cls(words, Arcs.of(steps), np.zeros(1, np.float32))

    @property
    def vocabulary(self) -> set[str]:
        """With the phrases taken apart."""
        return {word for phrase in self.words for word in phrase.split()}

    @property
    def weighted(self) -> bool:
        return bool(self.steps.weight.any())

    def repeated(self) -> Self:
        """Of a slot grammar: one of its sentences after another."""
        if self.weight([]) > -math.inf:  # every slot is optional, and the way round would need no word
            return self.from_loop(self.words)
        again = Arcs.of([(state, 0, AGAIN, NO_WORD) for state in np.flatnonzero(self.final > -np.inf).tolist()])
        return replace(self, steps=Arcs(*map(np.concatenate, zip(self.steps, again, strict=True))))

    def weight(self, words: Sequence[str]) -> float:
        """Of this sentence's best path, or −inf if it is not allowed."""
        reached = {0: 0.0}
        for word in words:
            if word not in self._numbers:
                return -math.inf
            reached = self._follow(self._backed_off(reached), self._numbers[word])
        return max(
            (score + float(self.final[at]) for at, score in self._backed_off(reached).items()), default=-math.inf
        )

    def only(self, words: Sequence[str]) -> Self | None:
        """Just this sentence, with its weight, or None if it is not allowed."""
        sentence, weight = self.from_sentence(words), self.weight(words)
        return replace(sentence, final=sentence.final + np.float32(weight)) if weight > -math.inf else None

    def _backed_off(self, reached: dict[int, float]) -> dict[int, float]:
        if not (further := self._follow(reached, NO_WORD)):
            return reached
        further = self._backed_off(further)
        return reached | {state: max(score, reached.get(state, score)) for state, score in further.items()}

    def _follow(self, reached: dict[int, float], word: int) -> dict[int, float]:
        order, keys = self._index
        following: dict[int, float] = {}
        for state, score in reached.items():
            key = state * (len(self.words) + 1) + word
            for step in order[keys.searchsorted(key) : keys.searchsorted(key, "right")]:
                target, total = int(self.steps.target[step]), score + float(self.steps.weight[step])
                following[target] = max(total, following.get(target, total))
        return following

    @cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray]:
        keys = self.steps.source.astype(np.int64) * (len(self.words) + 1) + self.steps.word
        return keys.argsort(), np.sort(keys)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}
