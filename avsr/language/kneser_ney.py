"""Estimating an n-gram from sentences: interpolated modified Kneser-Ney, then pruning."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from avsr.language.ngram import BEGIN, END, UNKNOWN, NGram, Order
from avsr.settings import NGramSettings

USUAL_DISCOUNTS = (0.5, 1.0, 1.5)  # where a text is too small or too regular to show its own


class _Counted(NamedTuple):
    """The n-grams of one length."""

    key: np.ndarray  # as in `Order`
    times: np.ndarray
    suffix: np.ndarray  # the place of its last n − 1 words in the order below
    opens: np.ndarray  # bool: it begins with BEGIN


def estimate_ngram(sentences: Iterable[Sequence[str]], settings: NGramSettings) -> NGram:
    words, text = _numbered(sentences, settings.words)
    if not len(text):
        words, text = (BEGIN, END), np.arange(2)
    counted = _count(text, len(words), settings.order)
    orders: list[Order] = []
    below = np.array([1 / (len(words) - 1)])
    for grams, longer in zip(counted, [*counted[1:], None], strict=True):
        # A shorter n-gram is used where the longer is unknown, so it counts the different words that come before it.
        counts = grams.times
        if longer:
            counts = np.where(grams.opens, counts, np.bincount(longer.suffix, minlength=len(counts)))
        counts = counts * (grams.key % len(words) != words.index(BEGIN))
        history, discount = grams.key // len(words), _discounts(counts)[counts.clip(max=3)]
        totals = np.bincount(history, counts, len(below)).clip(min=1)
        spare = np.bincount(history, discount, len(below)) / totals
        below = (counts - discount) / totals[history] + spare[history] * below[grams.suffix]
        if orders:
            orders[-1].backoff[:] = np.log(spare, where=spare > 0, out=np.zeros(len(spare)))
        orders.append(Order(grams.key, np.log(below), np.zeros(len(below))))
    orders[0].log_probability[words.index(BEGIN)] = -np.inf
    return _pruned(NGram(words, orders), counted, settings.size)


def _numbered(sentences: Iterable[Sequence[str]], most: int) -> tuple[tuple[str, ...], np.ndarray]:
    """The commonest words, and the sentences end to end as their numbers, each between BEGIN (0) and END (1)."""
    numbers = {BEGIN: 0, END: 1}
    marked = (word for sentence in sentences for word in (BEGIN, *sentence, END))
    text = np.fromiter((numbers.setdefault(word, len(numbers)) for word in marked), np.int64)
    if len(numbers) <= most + 2:
        return tuple(numbers), text
    kept = np.append([0, 1], 2 + np.sort((-np.bincount(text)[2:]).argsort(kind="stable")[:most]))
    renumbered = np.full(len(numbers), len(kept))
    renumbered[kept] = np.arange(len(kept))
    return (*np.array(list(numbers), object)[kept], UNKNOWN), renumbered[text]


def _count(text: np.ndarray, vocabulary: int, longest: int) -> list[_Counted]:
    counted = []
    starts, place = np.arange(len(text)), np.zeros(len(text) + 1, np.int64)  # of the shorter n-gram that starts there
    for length in range(1, longest + 1):
        keys = place[starts] * vocabulary + text[starts + length - 1]
        key, first, inverse, count = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        counted.append(_Counted(key, count, place[starts[first] + 1], text[starts[first]] == 0))
        place[starts] = inverse
        if not len(starts := starts[text[starts + length - 1] != 1]):
            break
    return counted


def _discounts(counts: np.ndarray) -> np.ndarray:
    """For counts of 0, 1, 2, and 3 or more (Chen and Goodman)."""
    seen, times = np.bincount(counts.clip(max=5), minlength=6)[1:5], np.arange(1, 4)
    if seen.all():
        discounts = times - (times + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:-1]
        if (discounts > 0).all():
            return np.append(0, discounts)
    return np.append(0, USUAL_DISCOUNTS)


def _pruned(model: NGram, counted: list[_Counted], size: int) -> NGram:
    """Keep the 1-grams, and the `size` longer ones whose loss would most lower the likelihood of the text."""
    if sum(len(order.key) for order in model.orders[1:]) <= size:
        return model
    worth: list[np.ndarray] = []
    for shorter, order, grams in list(zip(model.orders, model.orders[1:], counted[1:], strict=False))[::-1]:
        backed_off = shorter.backoff[order.key // len(model.words)] + shorter.log_probability[grams.suffix]
        gain = (grams.times - 0.75) * (order.log_probability - backed_off)
        if worth:  # an n-gram stays as long as one that goes on from it does
            np.maximum.at(gain, model.orders[-len(worth)].key // len(model.words), worth[0])
        worth.insert(0, gain)
    threshold = np.sort(np.concatenate(worth))[-size - 1]

    pruned = NGram(model.words, model.orders[:1])
    for length, (order, gain) in enumerate(zip(model.orders[1:], worth, strict=True), start=2):
        grams, kept = model.grams(length)[gain > threshold], order.log_probability[gain > threshold]
        history, histories = pruned.find(grams[:, :-1]), len(pruned.orders[-1].key)
        left, left_below = (
            (1 - np.bincount(history, np.exp(weights), histories)).clip(min=1e-12)
            for weights in (kept, pruned.log_probabilities(grams[:, 1:]))
        )
        pruned.orders[-1] = pruned.orders[-1]._replace(backoff=np.log(left / left_below))
        pruned.add_order(grams, kept, np.zeros(len(kept)))
    return pruned
