"""Exact Viterbi in Numba, an utterance to a thread. `exact_cuda.py` is its twin."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import torch
from torch import Tensor

from avsr.arcs import NO_WORD
from avsr.search.graph import START, Graph
from avsr.search.paths import Paths


def search(graph: Graph, scores: Tensor, paths: Paths) -> None:
    entries = graph.entries
    # Unsigned indices spare Numba its test for negative ones.
    emission, first_arc, source = (x.numpy().view(np.uint32) for x in (graph.emission, entries.first, entries.source))
    arrays = (
        *(graph.first_node.numpy(), graph.nulls_from.numpy(), emission, graph.final.numpy()),
        *(first_arc, source, entries.weight.numpy(), entries.word.numpy()),
        *(scores.numpy(), paths.first_frame.numpy()),
        *(paths.score.numpy(), paths.node.numpy(), paths.word.numpy()),
    )
    # Numba's own threads would end a forked process.
    threads = min(torch.get_num_threads(), len(paths.score))
    with ThreadPoolExecutor(threads) as pool:
        others = pool.map(lambda first: _search(first, threads, *arrays), range(1, threads))
        _search(0, threads, *arrays)
        list(others)


@numba.njit(cache=True, nogil=True)
def _search(
    first: int,
    step: int,
    first_node: np.ndarray,
    nulls_from: np.ndarray,
    emission: np.ndarray,
    final: np.ndarray,
    first_arc: np.ndarray,
    source: np.ndarray,
    weight: np.ndarray,
    word: np.ndarray,
    scores: np.ndarray,
    first_frame: np.ndarray,
    path_score: np.ndarray,
    path_node: np.ndarray,
    path_word: np.ndarray,
) -> None:
    for utterance in range(first, len(path_score), step):
        graph = utterance if len(first_node) > 2 else 0
        low, high, nulls = first_node[graph], first_node[graph + 1], nulls_from[graph]
        begin, end = first_frame[utterance], first_frame[utterance + 1]
        trellis = _forward(emission[low:high], nulls, first_arc[low : high + 1], source, weight, scores[begin:end])

        node, path_score[utterance] = _best_ending(trellis[-1], final[low:high])
        frame, first_word = end, end
        while node != START and path_score[utterance] > -np.inf:
            if node < nulls:
                frame -= 1
                path_node[frame] = low + node
            arc = _best_arc(trellis[frame - begin], first_arc[low + node], first_arc[low + node + 1], source, weight)
            if word[arc] != NO_WORD and first_word > begin:
                first_word -= 1
                path_word[first_word] = word[arc]
            node = np.int64(source[arc])


@numba.njit(cache=True)
def _forward(
    emission: np.ndarray, nulls: int, first_arc: np.ndarray, source: np.ndarray, weight: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """[frames + 1, nodes] best scores. Finding the one path's arcs again is cheaper than keeping all backpointers."""
    trellis = np.empty((len(scores) + 1, len(emission)), np.float32)
    trellis[0] = -np.inf
    trellis[0, START] = 0
    for frame in range(len(trellis)):
        after = trellis[frame]
        if frame:
            before, heard = trellis[frame - 1], scores[frame - 1]
            for node in range(np.uint64(nulls)):
                after[node] = _best_entry(before, node, first_arc, source, weight) + heard[emission[node]]
        for node in range(np.uint64(nulls), np.uint64(len(emission))):
            after[node] = _best_entry(after, node, first_arc, source, weight)
    return trellis


@numba.njit(cache=True, inline="always")
def _best_entry(
    row: np.ndarray, node: np.uint64, first_arc: np.ndarray, source: np.ndarray, weight: np.ndarray
) -> np.float32:
    best = np.float32(-np.inf)
    for arc in range(first_arc[node], first_arc[node + np.uint64(1)]):
        best = max(best, row[source[arc]] + weight[arc])
    return best


@numba.njit(cache=True)
def _best_ending(last: np.ndarray, final: np.ndarray) -> tuple[np.int64, np.float32]:
    totals = last + final
    return totals.argmax(), totals.max()


@numba.njit(cache=True)
def _best_arc(before: np.ndarray, first: int, last: int, source: np.ndarray, weight: np.ndarray) -> int:
    best = first
    for arc in range(first, last):
        if before[source[arc]] + weight[arc] > before[source[best]] + weight[best]:
            best = arc
    return best
