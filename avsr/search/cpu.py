"""Exact Viterbi in Numba, an utterance to a thread. `cuda.py` is its twin."""

import numba
import numpy as np
from torch import Tensor

from avsr.search.graph import START, Graph
from avsr.search.viterbi import Paths


def search(graph: Graph, scores: Tensor, paths: Paths) -> None:
    # Unsigned indices spare Numba its test for negative ones.
    emission, first_arc, source = (x.numpy().view(np.uint32) for x in (graph.emission, graph.first_arc, graph.source))
    with numba.parallel_chunksize(1):  # utterances differ in length
        _search(
            *(graph.first_node.numpy(), emission, graph.final.numpy()),
            *(first_arc, source, graph.weight.numpy(), graph.word.numpy()),
            *(scores.numpy(), paths.first_frame.numpy()),
            *(paths.score.numpy(), paths.node.numpy(), paths.word.numpy()),
        )


@numba.njit(parallel=True, cache=True)
def _search(
    first_node: np.ndarray,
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
    for utterance in numba.prange(len(path_score)):
        graph = np.int64(utterance) if len(first_node) > 2 else 0
        low, high = first_node[graph], first_node[graph + 1]
        begin, end = first_frame[utterance], first_frame[utterance + 1]
        trellis = _forward(emission[low:high], first_arc[low : high + 1], source, weight, scores[begin:end])

        node, path_score[utterance] = _best_ending(trellis[-1], final[low:high])
        if path_score[utterance] > -np.inf:
            for frame in range(end - 1, begin - 1, -1):
                arc = _best_arc(
                    trellis[frame - begin], first_arc[low + node], first_arc[low + node + 1], source, weight
                )
                path_node[frame], path_word[frame] = low + node, word[arc]
                node = np.int64(source[arc])


@numba.njit(cache=True)
def _forward(
    emission: np.ndarray, first_arc: np.ndarray, source: np.ndarray, weight: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """[frames + 1, nodes] best scores. Finding the one path's arcs again is cheaper than keeping all backpointers."""
    trellis = np.empty((len(scores) + 1, len(emission)), np.float32)
    trellis[0] = -np.inf
    trellis[0, START] = 0
    for frame in range(len(scores)):
        before, after, heard = trellis[frame], trellis[frame + 1], scores[frame]
        for node in range(np.uint64(len(emission))):
            best = np.float32(-np.inf)
            for arc in range(first_arc[node], first_arc[node + np.uint64(1)]):
                best = max(best, before[source[arc]] + weight[arc])
            after[node] = best + heard[emission[node]]
    return trellis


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
