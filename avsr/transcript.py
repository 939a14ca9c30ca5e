"""What was found in a recording."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from statistics import median_low
from typing import Literal

from avsr.model.modes import Point
from avsr.model.words import Alternative, Phoneme, Word


@dataclass(frozen=True)
class Transcript:
    id: str
    timed_words: tuple[Word, ...] = ()
    point: Point | None = None  # the mode and weights that were used
    snr: float | None = None  # that they were tuned for
    missing: Literal["audio", "video"] | None = None  # a stream that the mode wanted and the file lacks
    offset: float = 0.0  # seconds by which the video was found to be late
    error: str | None = None  # why there are no words, or no more of them
    partial: bool = False  # the search reached no end of a sentence, and these are the words as far as it got
    nbest: tuple[Alternative, ...] = ()  # if they were asked for
    phonemes: tuple[Phoneme, ...] = ()  # of an alignment
    bandwidth: int | None = None  # Hz, of the file's sound
    continues: bool = field(default=False, repr=False)  # it is of a later piece of a recording, and yet to be joined
    unread: bool = field(default=False, repr=False)  # the error is the file's, and not that of one piece

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(word.text for word in self.timed_words)

    @property
    def text(self) -> str:
        return " ".join(self.words)

    def __str__(self) -> str:
        return self.text


def joined(pieces: Iterable[Transcript], nbest: int = 0) -> Iterator[Transcript]:
    """One transcript for each recording, from those of its pieces in turn."""
    held: list[Transcript] = []
    for piece in pieces:
        if held and not piece.continues:
            yield _join(held, nbest)
            held = []
        held.append(piece)
    if held:
        yield _join(held, nbest)


def _join(pieces: Sequence[Transcript], nbest: int) -> Transcript:
    """Of a choice that was made for each piece, it tells only what holds for all that have words."""
    if len(pieces) == 1:
        return pieces[0]
    spoken = [piece for piece in pieces if piece.timed_words] or pieces
    lists = [piece.nbest for piece in spoken if piece.nbest] or [()]
    return replace(
        pieces[0],
        point=_shared({piece.point for piece in spoken}),
        snr=_shared({piece.snr for piece in spoken}),
        missing=_shared({piece.missing for piece in spoken}),
        timed_words=tuple(word for piece in pieces for word in piece.timed_words),
        offset=median_low(piece.offset for piece in spoken),
        # A cough that is too short for a sentence, or a stretch with no face, is no fault of the whole.
        error=pieces[-1].error if pieces[-1].unread or all(piece.error for piece in pieces) else None,
        partial=any(piece.partial for piece in pieces),
        nbest=reduce(lambda earlier, later: _best_pairs(earlier, later, nbest), lists),
        bandwidth=median_low([piece.bandwidth for piece in spoken if piece.bandwidth] or [0]) or None,
    )


def _shared[Value](values: set[Value | None]) -> Value | None:
    return values.pop() if len(values) == 1 else None


def _best_pairs(earlier: Sequence[Alternative], later: Sequence[Alternative], most: int) -> tuple[Alternative, ...]:
    """Both lists are in order, so a pair can be among the best only if the product of its ranks is small."""
    pairs = ((first, second) for rank, first in enumerate(earlier, 1) for second in later[: most // rank])
    best = heapq.nlargest(most, pairs, key=lambda pair: pair[0].score + pair[1].score)
    return tuple(Alternative(f"{a.text} {b.text}".strip(), round(a.score + b.score, 3)) for a, b in best)
