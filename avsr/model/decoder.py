"""Weighted scores to words, through a language's graph."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice, pairwise
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from avsr.device import spare_bytes
from avsr.hmm.transitions import Transitions
from avsr.hmm.tree import SILENCE, Tree
from avsr.language.grammar import Grammar
from avsr.model.language import Language
from avsr.model.modes import Point
from avsr.model.words import Alternative, FoundWords
from avsr.search import Graph, Paths, best_paths
from avsr.search.graph import offsets
from avsr.search.paths import USUAL_SPREAD, spreads
from avsr.settings import Beam
lazy from avsr.language.compiler import compile_graph  # a saved model has its graph, and needs no OpenFst
lazy from avsr.search.rivals import best_sentences

QUICKENING = 5
CPU_TILE = 20 * 2**20  # bytes of scores: few enough to stay in cache
TILE_COPIES = 4  # that a search and its words' confidences take
POINTS_A_TILE = 16
KEPT_GRAPHS = 3  # with different word penalties


class Terms(NamedTuple):
    """What λa and λv multiply in one mode, each [frames, tied states]."""

    heard: Tensor
    seen: Tensor | None
    lengths: Tensor  # [files]

    def weighted(self, *points: Point) -> Tensor:
        """[points × frames, tied states]. Dividing by the graph's weight is the same as multiplying the graph by it."""
        factors = torch.tensor(
            [[point.lambda_a / point.lm_weight, point.lambda_v / point.lm_weight] for point in points]
        )
        audio, video = factors.to(self.heard.device, non_blocking=True).T[:, :, None, None]
        scores = audio * self.heard
        return (scores if self.seen is None else scores.addcmul_(video, self.seen)).flatten(0, 1)

    def tiles(self, points: int) -> Iterator[tuple[slice, slice, Terms]]:
        """Some files, some of the points, and those files' terms: all pairs of the two, a search's worth at a time."""
        device, states = self.heard.device, self.heard.shape[1]
        room = (CPU_TILE if device.type == "cpu" else spare_bytes(device) // TILE_COPIES) // (4 * states)  # frames
        bounds, share = offsets(self.lengths), len(self.heard) if points == 1 else room // min(points, POINTS_A_TILE)
        sizes = (bounds[:-1] // max(share, 1)).unique_consecutive(return_counts=True)[1]
        for first, last in pairwise(offsets(sizes).tolist()):
            rows = slice(*bounds[[first, last]].tolist())
            part = Terms(self.heard[rows], None if self.seen is None else self.seen[rows], self.lengths[first:last])
            step = max(1, room // len(part.heard))
            yield from ((slice(first, last), slice(start, start + step), part) for start in range(0, points, step))


class Decoder:
    def __init__(self, language: Language, tree: Tree, transitions: Transitions, graph: Graph | None = None) -> None:
        """With no `graph`, the language's is compiled when it is first needed."""
        self.language, self.tree, self.transitions, self.beam = language, tree, transitions, Beam()
        self.phoneme_of_state = torch.tensor(tree.phoneme_of_state())
        self.balances = False  # the weights were tuned against no word probabilities, so only their ratio counts
        self._ready: dict[tuple[torch.device, float], Graph] = {}
        self._variants: dict[str, Decoder] = {}
        if graph:
            self.graph = graph

    @cached_property
    def graph(self) -> Graph:
        """On the CPU."""
        return self.compile(self.language.grammar)

    @property
    def quick_beam(self) -> Beam:
        """For training, which searches dev hundreds of times, and often at weights that no beam could save."""
        return Beam(width=self.beam.width, tokens=max(1, self.beam.tokens // QUICKENING))

    def compile(self, grammar: Grammar) -> Graph:
        language, tree = self.language, self.tree
        graph = compile_graph(grammar, language.lexicon, language.phonemes, tree.tied_states, tree.contextual)
        return self.transitions(graph)

    def without_grammar(self) -> Decoder:
        """For any of the words after any other."""
        return self._variant("free")

    def repeating(self) -> Decoder:
        """For any number of sentences. An n-gram can go on from any word as it is."""
        if self.language.grammar.weighted:
            return self
        decoder = self._variant("repeating")
        decoder.balances = True  # so that the cost of one more sentence means the same at any weights
        return decoder

    def _variant(self, kind: Literal["free", "repeating"]) -> Decoder:
        """Its graph is compiled once."""
        if kind not in self._variants:
            own, known = self.language.grammar, self.language.lexicon.keys()
            grammar = Grammar.from_loop(list(own.vocabulary & known)) if kind == "free" else own.repeated()
            self._variants[kind] = Decoder(replace(self.language, grammar=grammar), self.tree, self.transitions)
        self._variants[kind].beam = self.beam
        return self._variants[kind]

    def graph_on(self, device: torch.device, word_penalty: float = 0.0) -> Graph:
        key = device, word_penalty
        graph = self._ready.pop(key, None)
        if graph is None:
            graph = self.graph_on(device).with_word_penalty(word_penalty) if word_penalty else self.graph.to(device)
        self._ready = dict([*list(self._ready.items())[1 - KEPT_GRAPHS :], (key, graph)])
        return graph

    def sentences(self, terms: Terms, points: Sequence[Point]) -> list[list[list[str]]]:
        """For each point, each recording's words and nothing more. The points share a word penalty."""
        graph, found = self.graph_on(terms.heard.device, points[0].word_penalty), [list[list[str]]() for _ in points]
        for _, chosen, part in terms.tiles(len(points)):
            paths = best_paths(graph, *self._weigh(part, points[chosen]), self.quick_beam)
            sentences = map(self.spell, paths.sentences())
            for own in found[chosen]:
                own += islice(sentences, len(part.lengths))
        return found

    def search(self, terms: Terms, *points: Point) -> FoundWords:
        """All recordings at the first point, then all at the next, and so on. The points share a word penalty."""
        graph = self.graph_on(terms.heard.device, points[0].word_penalty)
        scores, lengths = self._weigh(terms, points)
        paths = best_paths(graph, scores, lengths, self.beam)
        heard = zip(paths.sentences(), self._beats_silence(paths, graph, scores).tolist(), strict=True)
        sentences = [self.spell(words) if spoken else [] for words, spoken in heard]
        return FoundWords.on(paths, graph, scores, self.phoneme_of_state, sentences)

    def align(self, terms: Terms, point: Point, sentences: Sequence[Sequence[str]]) -> FoundWords:
        """Each recording on its own sentence, all of whose words are in the lexicon."""
        scores, lengths = self._weigh(terms, [point])
        graph = Graph.join([self.compile(Grammar.from_sentence(words)) for words in sentences]).to(scores.device)
        paths = best_paths(graph, scores, lengths)
        return FoundWords.on(paths, graph, scores, self.phoneme_of_state, sentences)

    def alternatives(self, terms: Terms, point: Point, most: int) -> list[tuple[Alternative, ...]]:
        """Each recording's N-best list."""
        graph = self.graph_on(torch.device("cpu"), point.word_penalty)
        lists = []
        for rivals in best_sentences(graph, *self._weigh(terms, [point]), self.beam, most):
            scores: dict[str, float] = {}
            for words, score in rivals:  # two words of a language model may have one normal spelling
                scores.setdefault(" ".join(self.spell(words)), round(score * point.lm_weight, 3))
            lists.append(tuple(Alternative(*rival) for rival in scores.items()))
        return lists

    def _beats_silence(self, paths: Paths, graph: Graph, scores: Tensor) -> Tensor:
        """[files] whether the words fit their frames better than silence does. A slot grammar forces words."""
        silent = (self.phoneme_of_state == SILENCE).to(scores.device)
        state = graph.emission[paths.node].long()
        lead = scores.gather(1, state[:, None])[:, 0] - scores.index_select(1, silent.nonzero()[:, 0]).amax(1)
        return torch.segment_reduce(lead.where(~silent[state], 0), "sum", lengths=paths.first_frame.diff()) > 0

    def _weigh(self, terms: Terms, points: Sequence[Point]) -> tuple[Tensor, Tensor]:
        """Scores and lengths, as if each recording came once for each point."""
        scores, lengths = terms.weighted(*points), terms.lengths.repeat(len(points))
        if self.balances:
            wanted = scores.new_tensor([USUAL_SPREAD / point.lm_weight for point in points])
            factors = wanted.repeat_interleave(len(terms.lengths)) / spreads(scores, lengths).clamp(min=1e-6)
            scores *= factors.repeat_interleave(lengths.to(scores.device))[:, None]
        return scores, lengths

    def spell(self, numbers: Iterable[int]) -> list[str]:
        return [word for number in numbers for word in self.language.grammar.words[number].split()]
