"""A grammar and a lexicon, compiled into a graph of HMM states with cross-word context.

The recipe is Mohri, Pereira and Riley's: min(det(H ∘ C ∘ min(det(L ∘ G)))).
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice, product
from typing import NamedTuple

import kaldifst
import numpy as np

from avsr.arcs import Arcs
from avsr.errors import AvsrError
from avsr.hmm.tree import ALONE, FIRST, INSIDE, LAST, SILENCE, Context
from avsr.language import french
from avsr.language.fst import EPSILON, Transducer
from avsr.language.grammar import Grammar
from avsr.language.lexicon import Lexicon, Way
from avsr.progress import progress
from avsr.search.graph import NULL, Graph

PAUSE = math.log(0.5)  # the log weight of each pause
POSITIONS = 4  # of a phoneme in its word
MAX_PHRASE_WAYS = 16
SHOWN_STEPS = 10_000  # a grammar with more shows its progress
BETWEEN, LINKED = 0, 1  # the lexicon's states: after a word, and after a liaison
# Markers keep apart what sounds the same, until determinisation is done. Homophones take those from HOMOPHONE on.
BACK_OFF, JOIN, HOMOPHONE = range(10**8, 10**8 + 3)
Labeller = Callable[[Context], tuple[int, ...]]


class _Entry(NamedTuple):
    """One way to say one of the grammar's words."""

    word: int
    labels: tuple[int, ...]
    may_follow_liaison: bool
    ends_in_liaison: bool


def compile_graph(
    grammar: Grammar, lexicon: Lexicon, phonemes: Sequence[str], label: Labeller, contextual: bool = True
) -> Graph:
    """Silence is optional before, between and after words. Arcs number the words as `grammar.words` does.

    `label` gives the emissions of a phoneme's states in a context. A word that the lexicon lacks is left out.
    Unless `contextual`, it is asked only about phonemes between silences, which spares the cube of their number.
    """
    quiet = len(grammar.steps.word) < SHOWN_STEPS
    with progress(None, "Compiling the graph", total=3, unit="stage", disable=quiet) as bar:
        spelling, markers = _spelling(list(_entries(grammar.words, lexicon, phonemes)), len(grammar.words))
        fst = kaldifst.compose(spelling.to_openfst("olabel"), _word_order(grammar).to_openfst("ilabel"))
        if not fst.num_states:
            raise AvsrError(
                "No sentence of the grammar can be said with the words that are left. Check lexicon= and lm=."
            )
        _optimise(fst)
        bar.update()
        fst, windows = kaldifst.compose_context(markers, *((3, 1) if contextual else (1, 0)), fst)
        kaldifst.arcsort(fst, "ilabel")
        fst = kaldifst.compose(_states(windows, label).to_openfst("olabel"), fst)
        _optimise(fst)
        bar.update()
        transducer = Transducer.from_openfst(fst)
        del fst
        return _on_nodes(transducer)


def _optimise(fst: kaldifst.StdVectorFst) -> None:
    kaldifst.determinize_star(fst, use_log=True)  # which also brings the words' weights forward, for the beam's sake
    kaldifst.minimize_encoded(fst)


def _word_order(grammar: Grammar) -> Transducer:
    """G. Labels count from 1, and the one after the last word's backs off."""
    source, target, weight, word = grammar.steps
    return Transducer(source, target, np.where(word < 0, len(grammar.words), word) + 1, word + 1, weight, grammar.final)


def _entries(words: Sequence[str], lexicon: Lexicon, phonemes: Sequence[str]) -> Iterator[_Entry]:
    number = {phoneme: place for place, phoneme in enumerate(phonemes)}

    def labels(way: Way) -> list[int]:
        row = [number[phoneme] for phoneme in way if phoneme != french.LINK]
        positions = [ALONE] if len(row) == 1 else [FIRST, *[INSIDE] * (len(row) - 2), LAST]
        return [_phoneme_label(*pair) for pair in zip(row, positions, strict=True)]

    for word, phrase in enumerate(words):
        for ways in islice(product(*(lexicon.get(part, ()) for part in phrase.split())), MAX_PHRASE_WAYS):
            joined = tuple(label for way in ways for label in (JOIN, *labels(way)))[1:]
            yield _Entry(word, joined, ways[0][0] in french.VOWELS + french.GLIDES, ways[-1][-1] == french.LINK)


def _phoneme_label(phoneme: int, position: int) -> int:
    return 1 + POSITIONS * phoneme + position


def _spelling(entries: Sequence[_Entry], words: int) -> tuple[Transducer, list[int]]:
    """L, from phonemes to words, and its markers."""
    liaison = any(entry.ends_in_liaison for entry in entries)
    arcs = [(BETWEEN, BETWEEN, _phoneme_label(SILENCE, ALONE), EPSILON, PAUSE)]
    arcs += [(state, state, BACK_OFF, words + 1, 0.0) for state in (BETWEEN, LINKED)]
    sharing, seen = Counter(entry.labels for entry in entries), Counter[tuple[int, ...]]()
    state = LINKED
    for word, labels, may_follow_liaison, ends_in_liaison in entries:
        if sharing[labels] > 1:
            seen[labels] += 1
            labels = (*labels, HOMOPHONE + seen[labels])
        targets = [*range(state + 1, state + len(labels)), LINKED if ends_in_liaison else BETWEEN]
        sources = (BETWEEN, LINKED) if liaison and may_follow_liaison else (BETWEEN,)
        arcs += [(source, targets[0], labels[0], word + 1, 0.0) for source in sources]
        arcs += [(*step, EPSILON, 0.0) for step in zip(targets, targets[1:], labels[1:], strict=False)]
        state += len(labels) - 1
    return Transducer.of(arcs), list(range(BACK_OFF, HOMOPHONE + max(seen.values(), default=0) + 1))


def _states(windows: list[list[int]], label: Labeller) -> Transducer:
    """H, without self-loops: from states to the windows of one or three phonemes that C gave numbers to.

    A state's label is 1 + twice its emission, and one more if it begins a word.
    """
    arcs: list[tuple[int, int, int, int, float]] = []

    @cache
    def before(ending: tuple[int, ...]) -> int:
        """The state from which these labels remain. Sharing endings keeps the composition small."""
        if not ending:
            return 0
        following = before(ending[1:])
        arcs.append((len(arcs) + 1, following, ending[0], EPSILON, 0.0))
        return len(arcs)

    @cache
    def labels(left: int, centre: int, right: int) -> tuple[int, int]:
        phoneme, position = divmod(centre - 1, POSITIONS)
        context = (
            Context(left, phoneme, right, position) if phoneme != SILENCE else Context(SILENCE, SILENCE, SILENCE, ALONE)
        )
        first, *rest = (1 + 2 * emission for emission in label(context))
        return before(tuple(rest)), first + (phoneme != SILENCE and position in (ALONE, FIRST))

    openings = []
    for number, window in enumerate(windows):
        if len(window) == 3:
            left, right = (max(neighbour - 1, 0) // POSITIONS for neighbour in window[::2])  # 0 is the utterance's end
            openings.append((0, *labels(left, window[1], right), number, 0.0))
        elif window and window[0] > 0:
            openings.append((0, *labels(SILENCE, window[0], SILENCE), number, 0.0))
        elif window:  # a marker, negated, or 0 for the start
            openings.append((0, 0, max(-window[0], BACK_OFF - 1), number, 0.0))
    return Transducer.of(arcs + openings)


def _on_nodes(fst: Transducer) -> Graph:
    """Move the emissions from arcs to nodes, which loop: a state becomes a node for each label that enters it.

    Each of those gets a copy of the state's arcs, unless a null node that they all lead to is much cheaper.
    """
    states = len(fst.final)
    label = np.where(fst.input >= BACK_OFF - 1, EPSILON, fst.input).astype(np.int64)
    labels = int(label.max()) + 1
    leaving = np.bincount(fst.source, minlength=states)
    keys = fst.target.astype(np.int64) * labels + label
    entered = np.unique(keys)
    ways_in = np.bincount(entered // labels, minlength=states)
    shared = ways_in * leaving > 4 * (ways_in + leaving)

    nodes = np.union1d(entered, np.flatnonzero(shared) * labels)  # the start node comes before these
    state, label = np.append(fst.start, nodes // labels), np.append(EPSILON, nodes % labels)
    emitting = np.flatnonzero(label != EPSILON)
    hands_over = shared[state] & (label != EPSILON)
    copies = np.where(hands_over, 0, leaving[state])
    source = np.arange(len(state), dtype=np.int32).repeat(copies)
    copied = np.arange(len(source)) + ((leaving.cumsum() - leaving)[state] - (copies.cumsum() - copies))[source]
    target = (1 + nodes.searchsorted(keys)).astype(np.int32)
    extra_sources = np.append(emitting, np.flatnonzero(hands_over))
    extra_targets = np.append(emitting, 1 + nodes.searchsorted(state[hands_over] * labels))
    arcs = Arcs(
        np.concatenate([source, extra_sources], dtype=np.int32),
        np.concatenate([target[copied], extra_targets], dtype=np.int32),
        np.pad(fst.weight[copied], (0, len(extra_sources))),
        np.pad(fst.output[copied], (0, len(extra_sources))) - 1,
    )
    emission, final = (
        np.where(label == EPSILON, NULL, (label - 1) // 2),
        np.where(hands_over, -np.inf, fst.final[state]),
    )
    return Graph.from_arrays(emission, (label != EPSILON) & (label % 2 == 0), final, arcs)
