"""A grammar and a lexicon, expanded into a graph of HMM states with cross-word context."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

from avsr.hmm.tree import ALONE, FIRST, INSIDE, LAST, SILENCE, Context
from avsr.language.grammar import Grammar
from avsr.language.lexicon import Lexicon
from avsr.search import NO_WORD, START, Arc, Graph

PAUSE = math.log(0.5)  # the log weight of each pause
Labeller = Callable[[Context], tuple[int, ...]]


@dataclass
class _Token:
    """One pronunciation of a word, or a pause, that leads to one state of the grammar."""

    phonemes: tuple[int, ...]
    word: int
    state: int
    lefts: set[int] = field(default_factory=set)  # the phonemes that can come before
    rights: set[int] = field(default_factory=set)
    entries: dict[int, list[int]] = field(default_factory=dict)  # first nodes, by the phoneme before
    exits: dict[int, list[int]] = field(default_factory=dict)  # last nodes, by the phoneme after


def compile_graph(grammar: Grammar, lexicon: Lexicon, phonemes: Sequence[str], label: Labeller) -> Graph:
    """Silence is optional before, between and after words. Arcs number the words as `grammar.words` does.

    `label` gives the emissions of a phoneme's states in a context. Contexts that it labels alike share their nodes.
    """
    tokens, successors = _tokens(grammar, lexicon, phonemes)
    opening = _Token((SILENCE,), NO_WORD, state=0, exits=defaultdict(lambda: [START]))
    links = [(token, *successor) for token in [opening, *tokens] for successor in successors[token.state]]
    for token, following, _ in links:
        token.rights.add(following.phonemes[0])
        following.lefts.add(token.phonemes[-1])

    builder = _Builder(cache(label))
    for token in tokens:
        builder.expand(token)
    for token, following, weight in links:
        sources, targets = token.exits[following.phonemes[0]], following.entries[token.phonemes[-1]]
        builder.connect(sources, targets, weight, following.word)
    endings = [token for token in tokens if token.state in grammar.finals]
    finals = {node: grammar.finals[token.state] for token in endings for node in token.exits[SILENCE]}
    return Graph.from_arcs(builder.emissions, builder.arcs, finals)


def _tokens(
    grammar: Grammar, lexicon: Lexicon, phonemes: Sequence[str]
) -> tuple[list[_Token], dict[int, list[tuple[_Token, float]]]]:
    """All tokens, and those that can follow each state, with their log weights."""
    phoneme_number = {phoneme: number for number, phoneme in enumerate(phonemes)}
    word_number = {word: number for number, word in enumerate(grammar.words)}
    states = sorted({0} | {step.target for step in grammar.steps})
    tokens = [_Token((SILENCE,), NO_WORD, state) for state in states]
    successors = {pause.state: [(pause, PAUSE)] for pause in tokens}

    @cache
    def spoken(word: str, state: int) -> list[_Token]:
        ways = [_Token(tuple(phoneme_number[p] for p in way), word_number[word], state) for way in lexicon[word]]
        tokens.extend(ways)
        return ways

    for step in grammar.steps:
        successors[step.source] += [(token, step.log_probability) for token in spoken(step.word, step.target)]
    return tokens, successors


class _Builder:
    def __init__(self, label: Labeller) -> None:
        self.label = label
        self.emissions = [0]  # START's
        self.arcs: list[Arc] = []

    def connect(self, sources: Iterable[int], targets: Sequence[int], weight: float = 0.0, word: int = NO_WORD) -> None:
        self.arcs += [(source, target, weight, word) for source in sources for target in targets]

    def expand(self, token: _Token) -> None:
        """Make the token's nodes, and fill in its entries and exits."""
        lefts, rights, row = sorted(token.lefts), sorted(token.rights), token.phonemes
        if token.word == NO_WORD:
            first, last = self._chain(self.label(Context(SILENCE, SILENCE, SILENCE, ALONE)))
            token.entries, token.exits = {left: [first] for left in lefts}, {right: [last] for right in rights}
        elif len(row) == 1:
            self._expand_lone_phoneme(token, lefts, rights)
        else:
            heads = self._fan({left: Context(left, row[0], row[1], FIRST) for left in lefts})
            tails = self._fan({right: Context(row[-2], row[-1], right, LAST) for right in rights})
            ends = sorted({last for _, last in heads.values()})
            for left, phoneme, right in zip(row, row[1:], row[2:], strict=False):
                first, last = self._chain(self.label(Context(left, phoneme, right, INSIDE)))
                self.connect(ends, [first])
                ends = [last]
            self.connect(ends, sorted({first for first, _ in tails.values()}))
            token.entries = {left: [first] for left, (first, _) in heads.items()}
            token.exits = {right: [last] for right, (_, last) in tails.items()}

    def _expand_lone_phoneme(self, token: _Token, lefts: list[int], rights: list[int]) -> None:
        """Both contexts vary at once, so two left contexts share nodes only if they agree for every right one."""
        shared: dict[tuple[tuple[int, ...], ...], list[int]] = {}
        for left in lefts:
            contexts = {right: Context(left, token.phonemes[0], right, ALONE) for right in rights}
            labels = tuple(map(self.label, contexts.values()))
            if labels not in shared:
                chains = self._fan(contexts)
                shared[labels] = sorted({first for first, _ in chains.values()})
                for right, (_, last) in chains.items():
                    token.exits.setdefault(right, []).append(last)
            token.entries[left] = shared[labels]

    def _fan(self, contexts: dict[int, Context]) -> dict[int, tuple[int, int]]:
        """The first and last node of a chain for each context, with one chain for those labelled alike."""
        labels = {neighbour: self.label(context) for neighbour, context in contexts.items()}
        chains = {emissions: self._chain(emissions) for emissions in dict.fromkeys(labels.values())}
        return {neighbour: chains[emissions] for neighbour, emissions in labels.items()}

    def _chain(self, emissions: tuple[int, ...]) -> tuple[int, int]:
        first = len(self.emissions)
        self.emissions += emissions
        nodes = range(first, len(self.emissions))
        self.arcs += [(node, node, 0.0, NO_WORD) for node in nodes]
        self.arcs += [(node - 1, node, 0.0, NO_WORD) for node in nodes[1:]]
        return first, nodes[-1]
