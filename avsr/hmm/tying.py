"""Growing the state-tying tree. Its questions come from the data, so any phoneme set works."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import torch
from torch import Tensor

from avsr.hmm.mixtures import moments, variance_floor
from avsr.hmm.tree import ALONE, FIRST, INSIDE, LAST, SILENCE, Attribute, Context, Question, Tree

MIN_FRAMES_PER_STATE = 50
POSITION_SETS = [(ALONE,), (FIRST,), (INSIDE,), (LAST,), (ALONE, FIRST), (ALONE, LAST)]


@dataclass
class _Node:
    members: Tensor  # indices of contexts
    state: int
    question: int  # the best one to ask here
    gain: float  # in log-likelihood, if it is asked
    children: tuple[_Node, _Node] | None = None


def grow_tree(contexts: Sequence[Context], sums: Tensor, phonemes: int, tied_states: int) -> Tree:
    """Split whichever leaf gains the most likelihood, until there are `tied_states` or the frames run out.

    sums: [contexts, states of a phoneme, 2 × features + 1], of `powers` over the frames aligned there.
    """
    floor = variance_floor(sums)
    phoneme_of = torch.tensor([context.phoneme for context in contexts])
    by_phoneme = sums.new_zeros(phonemes, *sums.shape[1:]).index_add(0, phoneme_of, sums)
    groups = _similar_phonemes(by_phoneme, floor)
    questions: list[tuple[Attribute, tuple[int, ...]]] = [("left", group) for group in groups]
    questions += [("right", group) for group in groups]
    questions += [("position", places) for places in POSITION_SETS]
    answers = torch.tensor([[getattr(context, name) in values for context in contexts] for name, values in questions])

    def leaf(members: Tensor, state: int) -> _Node:
        total = sums[members, state].sum(0)
        yes = answers[:, members].to(sums) @ sums[members, state]
        gains = _log_likelihood(yes, floor) + _log_likelihood(total - yes, floor) - _log_likelihood(total, floor)
        gains *= torch.minimum(yes[:, -1], total[-1] - yes[:, -1]) >= MIN_FRAMES_PER_STATE
        return _Node(members, state, int(gains.argmax()), float(gains.max()))

    states = range(sums.shape[1])
    roots = [[leaf((phoneme_of == phoneme).nonzero()[:, 0], state) for state in states] for phoneme in range(phonemes)]
    open_leaves = [root for phoneme, row in enumerate(roots) if phoneme != SILENCE for root in row]
    for _ in range(tied_states - phonemes * len(states)):
        node = open_leaves.pop(max(range(len(open_leaves)), key=lambda index: open_leaves[index].gain))
        if node.gain <= 0:
            break
        agrees = answers[node.question, node.members]
        node.children = leaf(node.members[agrees], node.state), leaf(node.members[~agrees], node.state)
        open_leaves += node.children

    numbers = count()

    def freeze(node: _Node) -> Question | int:
        if node.children is None:
            return next(numbers)
        attribute, values = questions[node.question]
        return Question(attribute=attribute, values=values, yes=freeze(node.children[0]), no=freeze(node.children[1]))

    return Tree(roots=tuple(tuple(map(freeze, row)) for row in roots))


def _similar_phonemes(sums: Tensor, floor: Tensor) -> list[tuple[int, ...]]:
    """Each phoneme alone, and every group met while merging the two most alike until two are left."""
    groups: list[tuple[int, ...]] = [(phoneme,) for phoneme in range(len(sums))]
    met = list(groups)
    while len(groups) > 2:
        first, second = torch.triu_indices(len(groups), len(groups), offset=1)
        apart = _log_likelihood(sums, floor).sum(1)
        losses = apart[first] + apart[second] - _log_likelihood(sums[first] + sums[second], floor).sum(1)
        one, other = int(first[losses.argmin()]), int(second[losses.argmin()])
        rest = [index for index in range(len(groups)) if index not in (one, other)]
        met.append(tuple(sorted(groups[one] + groups[other])))
        groups = [groups[index] for index in rest] + met[-1:]
        sums = torch.cat([sums[rest], (sums[one] + sums[other])[None]])
    return met


def _log_likelihood(sums: Tensor, floor: Tensor) -> Tensor:
    """Of frames under their own Gaussian, less a constant for each frame."""
    return -0.5 * sums[..., -1] * moments(sums)[1].maximum(floor).log().sum(-1)
