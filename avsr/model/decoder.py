"""Weighted scores to words, through a language's graph."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from avsr.hmm.transitions import Transitions
from avsr.hmm.tree import SILENCE, Tree
from avsr.language.grammar import Grammar
from avsr.model.language import Language
from avsr.model.modes import Point
from avsr.model.words import Alternative, FoundWords
from avsr.search import Graph, Paths, best_paths
from avsr.search.paths import USUAL_SPREAD, spreads
from avsr.settings import Beam

QUICKENING = 5
KEPT_GRAPHS = 3  # with different word penalties


class Terms(NamedTuple):
    """What λa and λv multiply in one mode, each [frames, tied states]."""

    heard: Tensor
    seen: Tensor | None
    lengths: Tensor  # [files]

    def weighted(self, point: Point) -> Tensor:
        """Dividing these by the graph's weight is the same as multiplying the graph by it, and far cheaper."""
        scores = point.lambda_a / point.lm_weight * self.heard
        return scores if self.seen is None else scores.add_(self.seen, alpha=point.lambda_v / point.lm_weight)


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
        from avsr.language.compiler import compile_graph  # a saved model has its graph, and needs no OpenFst

        language, tree = self.language, self.tree
        graph = compile_graph(grammar, language.lexicon, language.phonemes, tree.tied_states, tree.contextual)
        return self.transitions(graph)

    def without_grammar(self) -> "Decoder":
        """For any of the words after any other."""
        return self._variant("free")

    def repeating(self) -> "Decoder":
        """For any number of sentences. An n-gram can go on from any word as it is."""
        if self.language.grammar.weighted:
            return self
        decoder = self._variant("repeating")
        decoder.balances = True  # so that the cost of one more sentence means the same at any weights
        return decoder

    def _variant(self, kind: Literal["free", "repeating"]) -> "Decoder":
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

    def sentences(self, terms: Terms, point: Point) -> list[list[str]]:
        """Each recording's words and nothing more, for trying many points."""
        graph = self.graph_on(terms.heard.device, point.word_penalty)
        return list(
            map(self.spell, best_paths(graph, self._weigh(terms, point), terms.lengths, self.quick_beam).sentences())
        )

    def search(self, terms: Terms, point: Point) -> FoundWords:
        scores, graph = self._weigh(terms, point), self.graph_on(terms.heard.device, point.word_penalty)
        paths = best_paths(graph, scores, terms.lengths, self.beam)
        heard = zip(paths.sentences(), self._beats_silence(paths, graph, scores).tolist(), strict=True)
        sentences = [self.spell(words) if spoken else [] for words, spoken in heard]
        return FoundWords.on(paths, graph, scores, self.phoneme_of_state, sentences)

    def align(self, terms: Terms, point: Point, sentences: Sequence[Sequence[str]]) -> FoundWords:
        """Each recording on its own sentence, all of whose words are in the lexicon."""
        scores = self._weigh(terms, point)
        graph = Graph.join([self.compile(Grammar.from_sentence(words)) for words in sentences]).to(scores.device)
        paths = best_paths(graph, scores, terms.lengths)
        return FoundWords.on(paths, graph, scores, self.phoneme_of_state, sentences)

    def alternatives(self, terms: Terms, point: Point, most: int) -> list[tuple[Alternative, ...]]:
        """Each recording's N-best list."""
        from avsr.search.rivals import best_sentences

        graph = self.graph_on(torch.device("cpu"), point.word_penalty)
        lists = []
        for rivals in best_sentences(graph, self._weigh(terms, point), terms.lengths, self.beam, most):
            scores: dict[str, float] = {}
            for words, score in rivals:  # two words of a language model may have one normal spelling
                scores.setdefault(" ".join(self.spell(words)), round(score * point.lm_weight, 3))
            lists.append(tuple(Alternative(*rival) for rival in scores.items()))
        return lists

    def _beats_silence(self, paths: Paths, graph: Graph, scores: Tensor) -> Tensor:
        """[files] whether the words fit their frames better than silence does. A slot grammar forces words."""
        silent = (self.phoneme_of_state == SILENCE).to(scores.device)
        state = graph.emission[paths.node].long()
        lead = scores.gather(1, state[:, None])[:, 0] - scores[:, silent].amax(1)
        return torch.segment_reduce(lead.where(~silent[state], 0), "sum", lengths=paths.first_frame.diff()) > 0

    def _weigh(self, terms: Terms, point: Point) -> Tensor:
        scores = terms.weighted(point)
        if not self.balances:
            return scores
        factors = USUAL_SPREAD / point.lm_weight / spreads(scores, terms.lengths).clamp(min=1e-6)
        return scores.mul_(factors.repeat_interleave(terms.lengths.to(scores.device))[:, None])

    def spell(self, numbers: Iterable[int]) -> list[str]:
        return [word for number in numbers for word in self.language.grammar.words[number].split()]
