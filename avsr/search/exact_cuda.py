"""Exact Viterbi in Triton, an utterance to a program. `exact_cpu.py` is its twin."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from avsr.search.graph import Graph, offsets
from avsr.search.launches import launches
from avsr.search.paths import Paths

BLOCK = 256
WARPS = 8


def search(graph: Graph, scores: Tensor, paths: Paths) -> None:
    cells = ((paths.first_frame.diff() + 1) * graph.first_node.diff()).cpu()
    with torch.cuda.device_of(scores):  # Triton launches on the current device, wherever the tensors are
        for group in launches(torch.arange(len(cells)), 4 * cells, scores.device):
            first_cell = offsets(cells[group])
            viterbi_kernel[(len(group),)](
                *(graph.first_node, graph.nulls_from, graph.null_depth, graph.emission, graph.final),
                *graph.entries,
                *(scores, paths.first_frame, paths.score, paths.node, paths.word),
                *(array.to(scores.device) for array in (group, first_cell)),
                trellis=scores.new_empty(int(first_cell[-1])),
                columns=scores.shape[1],
                ONE_GRAPH=graph.count == 1,
                BLOCK=BLOCK,
                num_warps=WARPS,
            )


@triton.jit(do_not_specialize=["columns"])
def viterbi_kernel(
    first_node: tl.tensor,
    nulls_from: tl.tensor,
    null_depth: tl.tensor,
    emission: tl.tensor,
    final: tl.tensor,
    first_arc: tl.tensor,
    source: tl.tensor,
    weight: tl.tensor,
    word: tl.tensor,
    scores: tl.tensor,
    first_frame: tl.tensor,
    path_score: tl.tensor,
    path_node: tl.tensor,
    path_word: tl.tensor,
    utterances: tl.tensor,
    first_cell: tl.tensor,
    trellis: tl.tensor,
    columns: tl.int32,
    ONE_GRAPH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    utterance = tl.load(utterances + tl.program_id(0))
    graph = 0 if ONE_GRAPH else utterance
    low = tl.load(first_node + graph)
    nodes = tl.load(first_node + graph + 1) - low
    begin, end = tl.load(first_frame + utterance), tl.load(first_frame + utterance + 1)
    row = trellis + tl.load(first_cell + tl.program_id(0))
    lanes = tl.arange(0, BLOCK)
    nulls, depth = tl.load(nulls_from + graph), tl.load(null_depth + graph)

    for base in range(0, nodes, BLOCK):
        tl.store(row + base + lanes, tl.where(base + lanes == 0, 0.0, -float("inf")), base + lanes < nodes)
    _enter_nulls(row, first_arc + low, source, weight, nulls, nodes, depth, BLOCK)
    for heard_frame in range(begin, end):
        for base in range(0, nodes, BLOCK):
            block = base + lanes
            best = _best_entries(row, first_arc + low, source, weight, block, block < nulls)
            heard = tl.load(scores + heard_frame * columns + tl.load(emission + low + block, block < nulls, 0))
            best += heard
            tl.store(row + nodes + block, tl.where(best == best, best, -float("inf")), block < nodes)  # never a NaN
        row += nodes
        _enter_nulls(row, first_arc + low, source, weight, nulls, nodes, depth, BLOCK)

    node, total = 0, -float("inf")
    for base in range(0, nodes, BLOCK):
        live = base + lanes < nodes
        endings = tl.load(row + base + lanes, live, -float("inf")) + tl.load(final + low + base + lanes, live, 0.0)
        node, total = _keep_best(endings, base, node, total)
    tl.store(path_score + utterance, total)

    frame, first_word = end, end
    while (node != 0) & (total > -float("inf")):
        if node < nulls:
            frame -= 1
            row -= nodes
            tl.store(path_node + frame, low + node)
        last = tl.load(first_arc + low + node + 1)
        arc, value = 0, -float("inf")
        for base in range(tl.load(first_arc + low + node), last, BLOCK):
            entries = _through(row, source, weight, base + lanes, base + lanes < last)
            arc, value = _keep_best(entries, base, arc, value)
        if (tl.load(word + arc) >= 0) & (first_word > begin):
            first_word -= 1
            tl.store(path_word + first_word, tl.load(word + arc))
        node = tl.load(source + arc)


@triton.jit
def _enter_nulls(
    row: tl.tensor,
    first_arc: tl.tensor,
    source: tl.tensor,
    weight: tl.tensor,
    nulls: tl.tensor,
    nodes: tl.tensor,
    depth: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    """Each sweep settles one more level. Scores only rise, so a lane that reads one too early does no harm."""
    tl.debug_barrier()  # every lane reads what other lanes wrote
    for _ in range(depth):
        for base in range(nulls, nodes, BLOCK):
            block = base + tl.arange(0, BLOCK)
            tl.store(row + block, _best_entries(row, first_arc, source, weight, block, block < nodes), block < nodes)
        tl.debug_barrier()


@triton.jit
def _best_entries(
    row: tl.tensor, first_arc: tl.tensor, source: tl.tensor, weight: tl.tensor, block: tl.tensor, live: tl.tensor
) -> tl.tensor:
    first = tl.load(first_arc + block, live, 0)
    degree = tl.load(first_arc + block + 1, live, 0) - first
    best = tl.full(block.shape, -float("inf"), tl.float32)
    for rank in range(0, tl.max(degree)):
        best = tl.maximum(best, _through(row, source, weight, first + rank, rank < degree))
    return best


@triton.jit
def _through(row: tl.tensor, source: tl.tensor, weight: tl.tensor, arcs: tl.tensor, live: tl.tensor) -> tl.tensor:
    return tl.load(row + tl.load(source + arcs, live, 0), live, -float("inf")) + tl.load(weight + arcs, live, 0.0)


@triton.jit
def _keep_best(values: tl.tensor, base: tl.tensor, index: tl.tensor, best: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    top, lane = tl.max(values, 0, return_indices=True, return_indices_tie_break_left=True)
    return tl.where(top > best, base + lane, index), tl.maximum(top, best)
