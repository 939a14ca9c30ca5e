"""Back-off n-gram models of any order, in arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from avsr.arcs import NO_WORD, Arcs
from avsr.language.grammar import Grammar

BEGIN, END, UNKNOWN = "<s>", "</s>", "<unk>"
ABSENT = -1


class Order(NamedTuple):
    """The n-grams of one length, sorted by key. Logarithms are natural."""

    key: np.ndarray  # the place of its first n − 1 words in the order below, times the vocabulary, plus its last word
    log_probability: np.ndarray
    backoff: np.ndarray


@dataclass(frozen=True)
class NGram:
    words: tuple[str, ...]  # with BEGIN and END; each has a 1-gram
    orders: list[Order]

    def add_order(self, grams: np.ndarray, log_probability: np.ndarray, backoff: np.ndarray) -> None:
        """grams: [count, n] whose beginnings are all present. Of any that are the same, the likeliest stays."""
        keys = self.find(grams[:, :-1]) * len(self.words) + grams[:, -1]
        likeliest_first = (-log_probability).argsort(kind="stable")
        unique, places = np.unique(keys[likeliest_first], return_index=True)
        self.orders.append(Order(unique, log_probability[likeliest_first[places]], backoff[likeliest_first[places]]))

    def find(self, grams: np.ndarray) -> np.ndarray:
        """[count, n] words to their places in order n, or ABSENT. With n = 0, all are the empty history at place 0."""
        place = np.zeros(len(grams), np.int64)
        for order, words in zip(self.orders, grams.T, strict=False):
            keys = place * len(self.words) + words
            place = order.key.searchsorted(keys)
            place[np.append(order.key, np.iinfo(np.int64).max)[place] != keys] = ABSENT
        return place

    def grams(self, length: int) -> np.ndarray:
        """[count, length] the words of that order's n-grams."""
        grams = np.empty((1, 0), np.int32)
        for order in self.orders[:length]:
            history, word = np.divmod(order.key, len(self.words))
            grams = np.column_stack([grams[history], word.astype(np.int32)])
        return grams

    def log_probabilities(self, grams: np.ndarray) -> np.ndarray:
        """Of each row's last word after the rest. grams: [count, n]."""
        grams = grams[:, -len(self.orders) :]
        place, length = self.find(grams), grams.shape[1]
        result = np.append(self.orders[length - 1].log_probability, 0)[place]
        if (absent := place == ABSENT).any():
            backoff = np.append(self.orders[length - 2].backoff, 0)[self.find(grams[absent, :-1])]
            result[absent] = backoff + self.log_probabilities(grams[absent, 1:])
        return result

    def grammar(self, spell: Callable[[str], str] = str) -> Grammar:
        """A state for each history that some n-gram goes on from, and a step for each n-gram and each back-off.

        `spell` gives a word's normal spelling, or "" to leave it out.
        """
        spellings = ["" if word in (BEGIN, END, UNKNOWN) else spell(word) for word in self.words]
        spoken = np.array([bool(spelling) for spelling in spellings])
        label, end = np.where(spoken, spoken.cumsum() - 1, NO_WORD), self.words.index(END)
        # states[n] numbers the histories of n words. State 0 is the start's, which is added last.
        states, count = [], 1
        for size, order in zip([1, *(len(order.key) for order in self.orders)], self.orders, strict=False):
            continued = np.bincount(order.key // len(self.words), minlength=size) > 0
            states.append(np.append(np.where(continued, count + continued.cumsum() - 1, ABSENT), ABSENT))
            count += int(continued.sum())

        def state_after(grams: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """That of each row's longest ending that has one, and the back-off weights of the longer ones."""
            grams = grams[:, max(0, grams.shape[1] - len(states) + 1) :]
            place, weight = self.find(grams), np.zeros(len(grams))
            state = states[grams.shape[1]][place]
            if (none := state == ABSENT).any():
                state[none], weight[none] = state_after(grams[none, 1:])
                weight[none] += np.append(self.orders[grams.shape[1] - 1].backoff, 0)[place[none]]
            return state, weight

        final, parts = np.full(count, -np.inf, np.float32), []
        for length, order in enumerate(self.orders, start=1):
            grams = self.grams(length)
            source, word = states[length - 1][order.key // len(self.words)], grams[:, -1]
            final[source[word == end]] = order.log_probability[word == end]
            taken = spoken[word]
            target, weight = state_after(grams[taken])
            parts.append((source[taken], target, order.log_probability[taken] + weight, label[word[taken]]))
            if length < len(states):
                backs = states[length][:-1] != ABSENT
                target, weight = state_after(grams[backs, 1:])
                parts.append(
                    (states[length][:-1][backs], target, order.backoff[backs] + weight, np.full(len(target), NO_WORD))
                )
        source, target, weight, word = map(np.concatenate, zip(*parts, strict=True))

        (start,), (opening,) = state_after(np.array([[self.words.index(BEGIN)]]))
        copied, final[0] = source == start, final[start] + opening
        source, target = np.append(source, np.zeros(copied.sum())), np.append(target, target[copied])
        weight, word = np.append(weight, weight[copied] + opening), np.append(word, word[copied])
        possible = weight > -np.inf  # OpenFst never finishes with any other
        steps = Arcs.narrowed(*(array[possible] for array in (source, target, weight, word)))
        return Grammar(tuple(filter(None, spellings)), steps, final)
