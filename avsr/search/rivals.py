"""N-best lists: the sentences that the tokens of a beam search spell, best first. On the CPU."""

import heapq
from collections import defaultdict
from itertools import count
from typing import NamedTuple

import numba
import numpy as np
from torch import Tensor

from avsr.arcs import NO_WORD
from avsr.search.beam_cpu import Arrays, Candidates, Tokens, for_each_search, node_of
from avsr.search.best import WIDENINGS, is_large
from avsr.search.graph import Graph, offsets
from avsr.search.paths import beam_widths
from avsr.settings import Beam

END = -1  # in place of a token
UNPRUNED = 1e30
MAX_LINKS_PER_FRAME = 300


class Rival(NamedTuple):
    words: tuple[int, ...]
    score: float  # of its best path


def best_sentences(graph: Graph, scores: Tensor, lengths: Tensor, beam: Beam, most: int) -> list[list[Rival]]:
    """For each utterance, up to `most` different sentences: none if no path ends. Shapes are as for `best_paths`."""
    scores, bounds = scores.detach().float().cpu().contiguous(), offsets(lengths.cpu().long()).numpy()
    graph, widths, cap = graph.to(scores.device), beam_widths(beam, scores, lengths), beam.tokens
    if not is_large(graph):
        widths, cap = widths.fill_(UNPRUNED), len(graph.final)

    def rank(utterance: int, arrays: Arrays, tokens: Tokens, candidates: Candidates) -> list[Rival]:
        heard = scores.numpy()[bounds[utterance] : bounds[utterance + 1]]
        return _best_first(_links(arrays, tokens, heard, candidates.slot), most)

    found: list[list[Rival]] = [[] for _ in lengths]
    for factor in WIDENINGS:
        unended = [utterance for utterance, rivals in enumerate(found) if not rivals]
        ranked = for_each_search(graph, scores, bounds, unended, widths * factor, cap * factor, rank)
        for utterance, rivals in zip(unended, ranked, strict=True):
            found[utterance] = rivals
    return found


@numba.njit(cache=True, nogil=True)
def _links(graph: Arrays, tokens: Tokens, scores: np.ndarray, slot: np.ndarray) -> np.ndarray:
    """[links, 5]: token, next token or END, word, the best score from the token to the end by this link, and that of
    the best whole path through it. Only the best links are kept. `slot` [nodes] is scratch space."""
    frames = len(scores)
    ahead = np.full(tokens.first[-1], -np.inf)  # the best score from each token to the end
    links = [(0.0, 0.0, 0.0, 0.0, 0.0)][:0]
    floor = -np.inf
    for frame in range(frames, -1, -1):
        first, last = tokens.first[frame], tokens.first[frame + 1]
        nodes = np.array([node_of(graph, arc) for arc in tokens.arc[first:last]], np.int64)
        for token in range(first, last):
            if frame == frames and graph.final[nodes[token - first]] > -np.inf:
                ahead[token] = rest = np.float64(graph.final[nodes[token - first]])
                links.append((float(token), float(END), float(NO_WORD), rest, tokens.score[token] + rest))

        # First the arcs that take a frame, while `slot` holds the next frame's tokens; then those to null nodes.
        for to_nulls in (False, True):
            low, high = (first, last) if to_nulls else (last, tokens.first[min(frame + 2, frames + 1)])
            if to_nulls:
                for place in tokens.score[first:last].argsort():  # so that a null node's best token stays
                    slot[nodes[place]] = first + place
            nulls = np.flatnonzero(nodes >= graph.nulls_from)
            backwards = np.append(nulls[(-nodes[nulls]).argsort()], np.flatnonzero(nodes < graph.nulls_from))
            for place in backwards:
                token = first + place
                for arc in range(graph.first_arc[nodes[place]], graph.first_arc[nodes[place] + 1]):
                    to = graph.target[arc]
                    if (to >= graph.nulls_from) != to_nulls or not low <= slot[to] < high:
                        continue
                    if node_of(graph, tokens.arc[slot[to]]) == to:
                        rest = (
                            ahead[slot[to]] + graph.weight[arc] + (0 if to_nulls else scores[frame, graph.emission[to]])
                        )
                        ahead[token] = max(ahead[token], rest)
                        whole = tokens.score[token] + rest
                        if whole > floor:
                            links.append((float(token), float(slot[to]), float(graph.word[arc]), rest, whole))
        if len(links) > 2 * MAX_LINKS_PER_FRAME * (frames + 1):
            floor = np.median(np.array([link[4] for link in links]))
            links = [link for link in links if link[4] >= floor]
    return np.array(links).reshape(-1, 5) if links else np.empty((0, 5))


def _best_first(links: np.ndarray, most: int) -> list[Rival]:
    """A* from the start token, with exact estimates. Of two paths with the same words, only the better goes on."""
    links = links[links[:, 0].argsort(kind="stable")]
    tokens, starts = np.unique(links[:, 0].astype(int), return_index=True)
    if not len(tokens) or tokens[0]:
        return []
    bounds = dict(zip(tokens.tolist(), zip(starts, [*starts[1:], len(links)], strict=True), strict=True))
    order, rivals = count(), list[Rival]()
    queue: list[tuple[float, int, int, tuple[int, ...]]] = [(-links[slice(*bounds[0]), 3].max(), 0, 0, ())]
    reached: dict[int, set[tuple[int, ...]]] = defaultdict(set)
    while queue and len(rivals) < most:
        cost, _, token, words = heapq.heappop(queue)
        if words in reached[token] or len(reached[token]) == most:
            continue
        reached[token].add(words)
        if token == END:
            rivals.append(Rival(words, -float(cost)))
        elif token in bounds:
            onward = links[slice(*bounds[token]), 1:4].tolist()
            best = max(rest for *_, rest in onward)
            for following, word, rest in onward:
                spelled = words if word == NO_WORD else (*words, int(word))
                heapq.heappush(queue, (cost + best - rest, -next(order), int(following), spelled))
    return rivals
