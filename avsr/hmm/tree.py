"""The decision tree that gives each state of a phoneme in context its tied state."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple, Self

from avsr.settings import Record

SILENCE = 0  # the phoneme of pauses, and the context at either end of an utterance
STATES_PER_PHONEME = 3
ALONE, FIRST, INSIDE, LAST = range(4)
Attribute = Literal["left", "right", "position"]


class Context(NamedTuple):
    left: int
    phoneme: int
    right: int
    position: int  # in the word: ALONE, FIRST, INSIDE or LAST


class Question(Record):
    attribute: Attribute
    values: tuple[int, ...]
    yes: Question | int
    no: Question | int


class Tree(Record):
    """A root for each state of each phoneme, left to right. The leaves number the tied states from zero.

    In a whole-word model, each word is one long phoneme.
    """

    roots: tuple[tuple[Question | int, ...], ...]

    @classmethod
    def untied(cls, sizes: Sequence[int]) -> Self:
        """With these numbers of states for the phonemes, the same in every context."""
        return cls(roots=tuple(tuple(range(*ends)) for ends in pairwise(accumulate(sizes, initial=0))))

    @property
    def sizes(self) -> list[int]:
        return list(map(len, self.roots))

    @property
    def contextual(self) -> bool:
        return any(isinstance(root, Question) for roots in self.roots for root in roots)

    def tied_states(self, context: Context) -> tuple[int, ...]:
        states = []
        for node in self.roots[context.phoneme]:
            while isinstance(node, Question):
                node = node.yes if getattr(context, node.attribute) in node.values else node.no
            states.append(node)
        return tuple(states)

    def phoneme_of_state(self) -> list[int]:
        owner = {leaf: phoneme for phoneme, roots in enumerate(self.roots) for root in roots for leaf in _leaves(root)}
        return [owner[state] for state in range(len(owner))]


def _leaves(node: Question | int) -> Iterator[int]:
    if isinstance(node, Question):
        yield from _leaves(node.yes)
        yield from _leaves(node.no)
    else:
        yield node
