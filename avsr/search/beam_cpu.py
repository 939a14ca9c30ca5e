"""Beam search in Numba, an utterance to a thread. `beam_cuda.py` is its twin.

What is pruned depends on the scores alone, not on the order of the tokens, so the two keep the same ones.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import local
from typing import NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor

from avsr.arcs import NO_WORD
from avsr.search.graph import START, Graph
from avsr.search.paths import BINS, REGAIN, Paths

NO_ARC = np.uint32(2**32 - 1)  # the start token's
ONE = np.uint32(1)  # unsigned indices spare Numba its test for negative ones


class Arrays(NamedTuple):
    """A single `Graph`, as Numba reads it."""

    nulls_from: np.uint32
    emission: np.ndarray
    first_arc: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    word: np.ndarray
    final: np.ndarray


class Candidates(NamedTuple):
    """The best way found into each of some nodes.

    `slot` is never cleared: an entry counts only if the candidate that it points at is for its node.
    """

    slot: np.ndarray  # [nodes]
    node: np.ndarray  # of this and the rest, only the first few are in use
    arc: np.ndarray
    score: np.ndarray
    offered_arc: np.ndarray  # before those into one node are merged
    offered_score: np.ndarray


class Tokens(NamedTuple):
    """All that survived. A null node can have several tokens in one frame, of which the best counts."""

    first: np.ndarray  # [frames + 2] where the tokens begin that have taken so many frames
    arc: np.ndarray  # [tokens] by which each came
    score: np.ndarray


def search(graph: Graph, scores: Tensor, paths: Paths, utterances: Sequence[int], widths: Tensor, cap: int) -> None:
    bounds, score, partial, node, word = (array.numpy() for array in vars(paths).values())

    def trace(utterance: int, arrays: Arrays, tokens: Tokens, _: Candidates) -> None:
        frames = slice(bounds[utterance], bounds[utterance + 1])
        score[utterance], partial[utterance] = _trace_back(arrays, tokens, node[frames], word[frames])

    for_each_search(graph, scores, bounds, utterances, widths, cap, trace)


def for_each_search[Outcome](
    graph: Graph,
    scores: Tensor,
    bounds: np.ndarray,
    utterances: Sequence[int],
    widths: Tensor,
    cap: int,
    use: Callable[[int, Arrays, Tokens, Candidates], Outcome],
) -> list[Outcome]:
    """Search the utterances on all cores, and `use` each one's tokens in its thread."""
    unsigned = (array.numpy().view(np.uint32) for array in (graph.emission, graph.first_arc, graph.target))
    others = graph.weight.numpy(), graph.word.numpy(), graph.final.numpy()
    arrays, own = Arrays(np.uint32(graph.nulls_from[0]), *unsigned, *others), local()  # type: ignore[call-arg]
    rows, beams = scores.numpy(), widths.numpy()

    def run(utterance: int) -> Outcome:
        if not hasattr(own, "candidates"):
            nodes, offers = len(arrays.final) + 1, len(arrays.target) * (1 + int(graph.null_depth)) + 1
            sizes, kinds = (nodes,) * 4 + (offers,) * 2, ("u4", "u4", "u4", "f4", "u4", "f4")
            own.candidates = Candidates(*map(np.zeros, sizes, kinds, strict=True))  # only the pages in use take memory
        heard = rows[bounds[utterance] : bounds[utterance + 1]]
        return use(utterance, arrays, _forward(arrays, heard, beams[utterance], cap, own.candidates), own.candidates)

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(run, utterances))


@numba.njit(cache=True, nogil=True)
def _forward(graph: Arrays, scores: np.ndarray, width: np.float32, cap: int, candidates: Candidates) -> Tokens:
    room = 1024 * (len(scores) + 1)
    tokens = Tokens(np.zeros(len(scores) + 2, np.int64), np.empty(room, np.uint32), np.empty(room, np.float32))
    tokens.arc[0], tokens.score[0] = NO_ARC, 0
    end, beam, cutoff = 1, width, -width
    for frame in range(len(scores) + 1):
        start = tokens.first[frame]
        if frame:
            before = tokens.first[frame - 1]
            count, best = _emit(graph, tokens, before, end, scores[frame - 1], beam, candidates)
            cutoff = _cutoff(candidates.score[:count], best, beam, cap)
            beam = min(width, best - cutoff + np.float32(REGAIN) * width) if count else width
            tokens, end = _keep(tokens, end, candidates, count, cutoff)
        while start < end:
            count = _enter_nulls(graph, tokens, start, end, cutoff, candidates)
            start = end
            tokens, end = _keep(tokens, end, candidates, count, cutoff)
        tokens.first[frame + 1] = end
    return tokens


@numba.njit(cache=True, inline="always")
def node_of(graph: Arrays, arc: np.uint32) -> np.uint32:
    return np.uint32(START) if arc == NO_ARC else graph.target[arc]


@numba.njit(cache=True, _nrt=False)  # counting references to the arrays would cost several times the search
def _emit(
    graph: Arrays, tokens: Tokens, start: int, end: int, heard: np.ndarray, beam: np.float32, candidates: Candidates
) -> tuple[np.uint32, np.float32]:
    """Take the tokens one frame on. Returns the number of candidates, and the best one's score.

    Most of the time goes in waiting for new nodes to come from memory. No branch depends on them, so the waits overlap.
    """
    nulls_from, emission, first_arc, target, weight, _, _ = graph
    offers, best = np.uint32(0), np.float32(-np.inf)
    for token in range(np.uint64(start), np.uint64(end)):
        node, score = node_of(graph, tokens.arc[token]), tokens.score[token]
        for arc in range(first_arc[node], first_arc[np.uint32(node + ONE)]):
            to, entry = target[arc], score + weight[arc]
            total = entry + heard[emission[to]]
            total = total if to < nulls_from else np.float32(-np.inf)
            best = max(best, total)
            candidates.offered_arc[offers], candidates.offered_score[offers] = arc, entry
            offers = np.uint32(offers + ((total >= best - beam) & (total > -np.inf)))
    count = _merge(target, candidates, offers)
    for index in range(count):
        candidates.score[index] += heard[emission[candidates.node[index]]]
    return count, best


@numba.njit(cache=True, _nrt=False)
def _enter_nulls(
    graph: Arrays, tokens: Tokens, start: int, end: int, cutoff: np.float32, candidates: Candidates
) -> np.uint32:
    nulls_from, _, first_arc, target, weight, _, _ = graph
    offers = np.uint32(0)
    for token in range(np.uint64(start), np.uint64(end)):
        node = node_of(graph, tokens.arc[token])
        first, arc = first_arc[node], first_arc[np.uint32(node + ONE)]
        while arc > first and target[np.uint32(arc - ONE)] >= nulls_from:
            arc = np.uint32(arc - ONE)
            entry = tokens.score[token] + weight[arc]
            candidates.offered_arc[offers], candidates.offered_score[offers] = arc, entry
            offers = np.uint32(offers + (entry >= cutoff))
    return _merge(target, candidates, offers)


@numba.njit(cache=True, _nrt=False)
def _merge(target: np.ndarray, candidates: Candidates, offers: np.uint32) -> np.uint32:
    """Make the best offer for each node its candidate. Returns their number."""
    slot, nodes, arcs, scores, offered_arc, offered_score = candidates
    count = np.uint32(0)
    for offer in range(offers):
        arc, score = offered_arc[offer], offered_score[offer]
        node = target[arc]
        place = min(slot[node], count)
        fresh = (place == count) | (nodes[place] != node)
        place = count if fresh else place
        held_arc, held_score = arcs[place], scores[place]
        better = fresh | (score > held_score) | ((score == held_score) & (arc < held_arc))
        slot[node], nodes[place] = place, node
        arcs[place], scores[place] = arc if better else held_arc, score if better else held_score
        count = np.uint32(count + fresh)
    return count


@numba.njit(cache=True)
def _cutoff(scores: np.ndarray, best: np.float32, beam: np.float32, cap: int) -> np.float32:
    """The lowest score to keep: the beam's edge, or that of the last bin within the cap."""
    step = beam * np.float32(1 / BINS)
    if len(scores) <= cap:
        return best - beam
    counts, scale = np.zeros(BINS + 1, np.int64), np.float32(1) / step
    for score in scores:
        counts[int(min((best - score) * scale, np.float32(BINS)))] += 1
    bins: int = max(1, int((counts[:BINS].cumsum() <= cap).sum()))
    return best - step * np.float32(bins)


@numba.njit(cache=True)
def _keep(tokens: Tokens, end: int, candidates: Candidates, count: int, cutoff: np.float32) -> tuple[Tokens, int]:
    if end + count > len(tokens.arc):
        room = 2 * (end + count)
        roomier = Tokens(tokens.first, np.empty(room, np.uint32), np.empty(room, np.float32))
        roomier.arc[:end], roomier.score[:end] = tokens.arc[:end], tokens.score[:end]
        tokens = roomier
    (_, arcs, scores), new_arcs, new_scores = tokens, candidates.arc, candidates.score
    for index in range(count):
        arcs[np.uint64(end)], scores[np.uint64(end)] = new_arcs[index], new_scores[index]
        end += new_scores[index] >= cutoff
    return tokens, end


@numba.njit(cache=True, nogil=True)
def _trace_back(graph: Arrays, tokens: Tokens, nodes: np.ndarray, words: np.ndarray) -> tuple[np.float32, bool]:
    """Fill in `nodes` and `words` [frames]. Returns the path's score, and whether it is partial."""
    frame = first_word = len(nodes)
    nodes[:], words[:] = -1, NO_WORD
    node, total = _best_ending(graph, tokens, True)
    partial = total == -np.inf
    if partial:
        node, total = _best_ending(graph, tokens, False)
    while node != START:
        arc = _best_arc(graph, tokens, frame, node)
        if node < graph.nulls_from:
            frame -= 1
            nodes[frame] = node
        if graph.word[arc] != NO_WORD and first_word:
            first_word -= 1
            words[first_word] = graph.word[arc]
        node = np.int64(np.searchsorted(graph.first_arc, arc, "right") - 1)
    return total, partial and total > -np.inf


@numba.njit(cache=True, _nrt=False)
def _best_arc(graph: Arrays, tokens: Tokens, frame: int, node: np.int64) -> np.uint32:
    """That of the node's best token in the frame."""
    arc, best = NO_ARC, -np.inf
    for token in range(np.uint64(tokens.first[frame]), np.uint64(tokens.first[frame + 1])):
        rival, score = tokens.arc[token], tokens.score[token]
        if node_of(graph, rival) == node and (score > best or (score == best and rival < arc)):
            arc, best = rival, score
    return arc


@numba.njit(cache=True, _nrt=False)
def _best_ending(graph: Arrays, tokens: Tokens, finally_weighed: bool) -> tuple[np.int64, np.float32]:
    best_node, best = np.int64(START), np.float32(-np.inf)
    for token in range(tokens.first[-2], tokens.first[-1]):
        node = np.int64(node_of(graph, tokens.arc[token]))
        total = tokens.score[token] + graph.final[node] if finally_weighed else tokens.score[token]
        if total > best or (total == best and node < best_node):
            best_node, best = node, total
    return best_node, best
