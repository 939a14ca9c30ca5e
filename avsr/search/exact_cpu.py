"""Exact Viterbi in Numba, with utterances that share a graph in the lanes of a vector. `exact_cuda.py` is its twin."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import torch
from torch import Tensor

from avsr.arcs import NO_WORD
from avsr.search.graph import START, Graph
from avsr.search.lanes import BLOCK, enter, turn
from avsr.search.paths import Paths

LANES = 8
MAX_CELLS = 2**23  # of a trellis, for it to be kept in all lanes at once
Lanes = tuple[int, ...]  # their numbers; a tuple's length is known to the compiler


def search(graph: Graph, scores: Tensor, paths: Paths) -> None:
    entries, lengths, threads = graph.entries, paths.first_frame.diff(), torch.get_num_threads()
    alike = graph.count == 1 and len(lengths) > 2 * threads and len(graph.final) * int(lengths.max()) <= MAX_CELLS
    lanes = tuple(range(LANES if alike else 1))
    longest_first = lengths.argsort(descending=True, stable=True).numpy()
    groups = np.pad(longest_first, (0, -len(lengths) % len(lanes)), "edge").reshape(-1, len(lanes))
    # Unsigned indices spare Numba its test for negative ones.
    emission, first_arc, source = (x.numpy().view(np.uint32) for x in (graph.emission, entries.first, entries.source))
    arrays = (
        *(graph.first_node.numpy(), graph.nulls_from.numpy(), emission, graph.final.numpy()),
        *(first_arc, source, entries.weight.numpy(), entries.word.numpy()),
        *(scores.numpy(), paths.first_frame.numpy()),
        *(paths.score.numpy(), paths.node.numpy(), paths.word.numpy()),
    )
    shares = [groups[first::threads].copy() for first in range(min(threads, len(groups)))]
    with ThreadPoolExecutor(threads) as pool:  # Numba's own threads would end a forked process
        others = pool.map(lambda share: _search(share, lanes, *arrays), shares[1:])
        _search(shares[0], lanes, *arrays)
        list(others)


@numba.njit(cache=True, nogil=True)
def _search(
    groups: np.ndarray,
    lanes: Lanes,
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
    """groups: [groups, lanes] utterances, each group's longest first."""
    for group in groups:
        graph = group[0] if len(first_node) > 2 else 0
        low, high, nulls = first_node[graph], first_node[graph + 1], nulls_from[graph]
        begins, ends = first_frame[group], first_frame[group + 1]
        # Finding the one path's arcs again is cheaper than keeping all backpointers.
        trellis = np.empty((ends[0] - begins[0] + 1, high - low, len(lanes)), np.float32)
        heard = np.zeros((scores.shape[1] + 1, len(lanes)), np.float32)
        own_graph = emission[low:high], nulls, first_arc[low:], source, weight
        _forward(trellis, heard, np.empty_like(begins), lanes, *own_graph, scores, begins, ends)

        for lane, utterance in enumerate(group):
            own, begin, end = trellis[:, :, lane], begins[lane], ends[lane]
            node, path_score[utterance] = _best_ending(own[end - begin], final[low:high])
            frame, first_word = end, end
            while node != START and path_score[utterance] > -np.inf:
                if node < nulls:
                    frame -= 1
                    path_node[frame] = low + node
                arc = _best_arc(own[frame - begin], first_arc[low + node], first_arc[low + node + 1], source, weight)
                if word[arc] != NO_WORD and first_word > begin:
                    first_word -= 1
                    path_word[first_word] = word[arc]
                node = np.int64(source[arc])


@numba.njit(cache=True, _nrt=False)  # counting references to the rows would cost as much as the search
def _forward(
    trellis: np.ndarray,
    heard: np.ndarray,
    rows: np.ndarray,
    lanes: Lanes,
    emission: np.ndarray,
    nulls: int,
    first_arc: np.ndarray,
    source: np.ndarray,
    weight: np.ndarray,
    scores: np.ndarray,
    begins: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Fill `trellis` [frames + 1, nodes, lanes] with best scores.

    heard: [columns + 1, lanes] zeros, and rows: [lanes], to work in.
    """
    for frame in range(len(trellis)):
        after, before = trellis[frame], trellis[frame - 1]
        after[: 1 if frame else nulls] = -np.inf
        if not frame:
            after[START] = 0
        for lane in range(len(lanes)):
            rows[lane] = max(0, min(begins[lane] + frame, ends[lane]) - 1)
        whole = scores.shape[1] // BLOCK * BLOCK
        for state in range(0, whole, BLOCK):
            turn(heard, scores, rows, state, lanes)
        for state in range(whole, scores.shape[1]):
            for lane in range(len(lanes)):
                heard[state, lane] = scores[rows[lane], state]
        for node in range(np.uint64(1 if frame else nulls), np.uint64(len(emission))):
            # A null node is entered within the frame, and scores nothing.
            known, column = (before, np.uint64(emission[node])) if node < nulls else (after, np.uint64(len(heard) - 1))
            first, last = first_arc[node], first_arc[node + np.uint64(1)]
            enter(after, node, known, source[first:last], weight[first:last], heard, column, lanes)


@numba.njit(cache=True)
def _best_ending(last: np.ndarray, final: np.ndarray) -> tuple[np.int64, np.float32]:
    totals = last + final
    return totals.argmax(), totals.max()


@numba.njit(cache=True, inline="always")
def _best_arc(before: np.ndarray, first: int, last: int, source: np.ndarray, weight: np.ndarray) -> int:
    best = first
    for arc in range(first, last):
        if before[source[arc]] + weight[arc] > before[source[best]] + weight[best]:
            best = arc
    return best
