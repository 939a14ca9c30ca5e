"""Beam search in Triton, an utterance to a program. `beam_cpu.py` is its twin.

A prefix sum spreads the tokens' arcs over the lanes. Arcs into one node meet in an atomic maximum of 64 bits: the
score above, and the complement of the arc below.
"""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor

from avsr.arcs import NO_WORD
from avsr.search.graph import Graph, offsets
from avsr.search.launches import launches
from avsr.search.paths import BINS, REGAIN, Paths

BLOCK = 512
WARPS = 8
MAX_TOKENS = 2**30  # of one utterance, so that they are counted in 32 bits
ROOM = 2  # times the cap, for a frame's tokens on average: null nodes' tokens are not capped
EMPTY = tl.constexpr(-(2**63))
INFINITY = tl.constexpr(float("inf"))
LAST = tl.constexpr(2**31 - 1)


def search(graph: Graph, scores: Tensor, paths: Paths, utterances: Sequence[int], widths: Tensor, cap: int) -> None:
    nodes, frames = len(graph.final), paths.first_frame.diff().cpu() + 2
    room = (frames * min(ROOM * cap + BLOCK, nodes * (1 + int(graph.null_depth)))).clamp(max=MAX_TOKENS)
    chosen = torch.zeros_like(paths.partial).index_fill(0, torch.tensor(utterances, device=scores.device), True)
    again = chosen.repeat_interleave(paths.first_frame.diff())
    paths.node.masked_fill_(again, -1)
    paths.word.masked_fill_(again, NO_WORD)
    with torch.cuda.device_of(scores):  # Triton launches on the current device, wherever the tensors are
        for group in launches(torch.tensor(utterances), 12 * nodes + 8 * room, scores.device):
            first_token, first_row = offsets(room[group]), offsets(frames[group])
            beam_kernel[(len(group),)](
                *(graph.emission, graph.final, graph.first_arc, graph.target, graph.weight, graph.word),
                *(scores, widths, paths.first_frame, paths.score, paths.partial, paths.node, paths.word),
                *(array.to(scores.device) for array in (group, first_token, first_row)),
                table=scores.new_full((len(group), nodes), EMPTY.value, dtype=torch.int64),
                touched=scores.new_empty(len(group), nodes, dtype=torch.int32),
                sums=scores.new_empty(len(group), BLOCK, dtype=torch.int32),
                rows=scores.new_empty(int(first_row[-1]), dtype=torch.int32),
                token_arc=scores.new_empty(int(first_token[-1]), dtype=torch.int32),
                token_score=scores.new_empty(int(first_token[-1])),
                nodes=nodes,
                nulls=int(graph.nulls_from),
                columns=scores.shape[1],
                cap=cap,
                BINS=BINS,
                REGAIN=REGAIN,
                BLOCK=BLOCK,
                HALVINGS=BLOCK.bit_length() - 1,
                num_warps=WARPS,
                enable_fp_fusion=False,  # round as the CPU does
            )


@triton.jit(do_not_specialize=["nodes", "nulls", "columns", "cap"])
def beam_kernel(
    emission: tl.tensor,
    final: tl.tensor,
    first_arc: tl.tensor,
    target: tl.tensor,
    weight: tl.tensor,
    word: tl.tensor,
    scores: tl.tensor,
    widths: tl.tensor,
    first_frame: tl.tensor,
    path_score: tl.tensor,
    path_partial: tl.tensor,
    path_node: tl.tensor,
    path_word: tl.tensor,
    utterances: tl.tensor,
    first_token: tl.tensor,
    first_row: tl.tensor,
    table: tl.tensor,  # [programs, nodes] the best way into each node so far, or EMPTY
    touched: tl.tensor,  # [programs, nodes] the nodes that are not EMPTY
    sums: tl.tensor,  # [programs, BLOCK] for the prefix sum
    rows: tl.tensor,  # where each frame's tokens begin
    token_arc: tl.tensor,
    token_score: tl.tensor,
    nodes: tl.int32,
    nulls: tl.int32,
    columns: tl.int32,
    cap: tl.int32,
    BINS: tl.constexpr,
    REGAIN: tl.constexpr,
    BLOCK: tl.constexpr,
    HALVINGS: tl.constexpr,
) -> None:
    program = tl.program_id(0).to(tl.int64)
    utterance, first = tl.load(utterances + program), tl.load(first_token + program)
    room = (tl.load(first_token + program + 1) - first).to(tl.int32)
    begin = tl.load(first_frame + utterance)
    frames = (tl.load(first_frame + utterance + 1) - begin).to(tl.int32)
    rows += tl.load(first_row + program)
    graph = (emission, first_arc, target, weight, nulls)
    tokens = (token_arc + first, token_score + first)
    work = (table + program * nodes, touched + program * nodes, sums + program * BLOCK)

    tl.store(tokens[0], -1)
    tl.store(tokens[1], 0.0)
    tl.store(rows, 0)
    width = tl.load(widths + utterance)
    beam, cutoff = width, -width
    before, start, end = tl.full([], 0, tl.int32), tl.full([], 0, tl.int32), tl.full([], 1, tl.int32)
    for frame in range(frames + 1):
        heard = scores + (begin + frame - 1) * columns
        if frame > 0:
            count, best = _expand(graph, tokens, work, before, end, heard, -INFINITY, beam, False, BLOCK, HALVINGS)
            cutoff = _cutoff(emission, work, count, heard, best, beam, cap, BINS, BLOCK)
            beam = tl.where(count > 0, tl.minimum(width, best - cutoff + REGAIN * width), width)
            end = _keep(emission, tokens, work, count, heard, cutoff, end, room, False, BLOCK)
        before = start
        while start < end:
            entered, _ = _expand(graph, tokens, work, start, end, heard, cutoff, beam, True, BLOCK, HALVINGS)
            start = end
            end = _keep(emission, tokens, work, entered, heard, cutoff, end, room, True, BLOCK)
        tl.store(rows + frame + 1, end)
    tl.debug_barrier()

    node, total = _best_ending(tokens, target, final, before, end, True, BLOCK)
    if total == -INFINITY:
        node, total = _best_ending(tokens, target, final, before, end, False, BLOCK)
        tl.store(path_partial + utterance, total > -INFINITY)
    else:
        tl.store(path_partial + utterance, False)
    tl.store(path_score + utterance, total)

    row, first_word = frames, frames
    while (node != 0) & (total > -INFINITY):
        arc = _best_arc(tokens, target, node, tl.load(rows + row), tl.load(rows + row + 1), BLOCK)
        if node < nulls:
            row -= 1
            tl.store(path_node + begin + row, node)
        if (tl.load(word + arc) >= 0) & (first_word > 0):
            first_word -= 1
            tl.store(path_word + begin + first_word, tl.load(word + arc))
        node = _source(first_arc, nodes, arc)


@triton.jit
def _expand(
    graph: tl.tuple,
    tokens: tl.tuple,
    work: tl.tuple,
    start: tl.tensor,
    end: tl.tensor,
    heard: tl.tensor,
    cutoff: tl.tensor,
    beam: tl.tensor,
    TO_NULLS: tl.constexpr,
    BLOCK: tl.constexpr,
    HALVINGS: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """Follow the tokens' arcs into emitting or else null nodes. Gives how many it touched, and the best score."""
    emission, first_arc, target, weight, nulls = graph
    table, touched, sums = work
    lanes = tl.arange(0, BLOCK)
    count, best = tl.full([], 0, tl.int32), tl.full([], -INFINITY, tl.float32)
    for base in range(start, end, BLOCK):
        tl.debug_barrier()  # the tokens are written, and the last block's sums have been read
        live = base + lanes < end
        node = _nodes(tokens, target, base + lanes, live)
        degree = tl.load(first_arc + node + 1, live, 0) - tl.load(first_arc + node, live, 0)
        tl.store(sums + lanes, tl.cumsum(degree, 0) - degree)
        tl.debug_barrier()
        arcs = tl.sum(degree)
        for done in range(0, arcs, BLOCK):
            rank, owner = done + lanes, tl.zeros([BLOCK], tl.int32)
            for halving in tl.static_range(HALVINGS):
                probe = owner + (BLOCK >> (halving + 1))
                owner = tl.where(tl.load(sums + probe) <= rank, probe, owner)
            real = rank < arcs
            arc = tl.load(first_arc + _nodes(tokens, target, base + owner, real)) + rank - tl.load(sums + owner)
            to = tl.load(target + arc, real, 0)
            taken = real & ((to >= nulls) if TO_NULLS else (to < nulls))
            entry = tl.load(tokens[1] + base + owner, taken, -INFINITY) + tl.load(weight + arc, taken, 0.0)
            if TO_NULLS:
                taken &= entry >= cutoff
            else:
                total = entry + tl.load(heard + tl.load(emission + to), taken, 0.0)
                best = tl.maximum(best, tl.max(total))
                taken &= (total >= best - beam) & (total > -INFINITY)
            fresh = taken & (tl.atomic_max(table + to, _pack(entry, arc), taken, "relaxed", "cta") == EMPTY)
            tl.store(touched + count + tl.cumsum(fresh.to(tl.int32), 0) - 1, to, fresh)
            count += tl.sum(fresh.to(tl.int32))
    tl.debug_barrier()
    return count, best


@triton.jit
def _cutoff(
    emission: tl.tensor,
    work: tl.tuple,
    count: tl.tensor,
    heard: tl.tensor,
    best: tl.tensor,
    beam: tl.tensor,
    cap: tl.tensor,
    BINS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> tl.tensor:
    """The lowest score to keep: the beam's edge, or that of the last bin within the cap."""
    cutoff = best - beam
    if count > cap:
        step, counts = beam * (1 / BINS), tl.zeros([BINS], tl.int32)
        for base in range(0, count, BLOCK):
            live = base + tl.arange(0, BLOCK) < count
            _, _, score = _candidates(emission, work, base, live, heard, False, BLOCK)
            place = tl.where(live, (best - score) * tl.div_rn(1.0, step), BINS)
            counts += tl.histogram(tl.minimum(place, BINS - 1).to(tl.int32), BINS, mask=place < BINS)
        cutoff = best - step * tl.maximum(1, tl.sum((tl.cumsum(counts, 0) <= cap).to(tl.int32))).to(tl.float32)
    return cutoff


@triton.jit
def _keep(
    emission: tl.tensor,
    tokens: tl.tuple,
    work: tl.tuple,
    count: tl.tensor,
    heard: tl.tensor,
    cutoff: tl.tensor,
    end: tl.tensor,
    room: tl.tensor,
    TO_NULLS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> tl.tensor:
    """Turn the candidates that reach the cutoff into tokens, and empty the table. Gives the tokens' new end."""
    for base in range(0, count, BLOCK):
        live = base + tl.arange(0, BLOCK) < count
        node, arc, score = _candidates(emission, work, base, live, heard, TO_NULLS, BLOCK)
        kept = live & (score >= cutoff)
        place = end + tl.cumsum(kept.to(tl.int32), 0) - 1
        kept &= place < room
        tl.store(tokens[0] + place, arc, kept)
        tl.store(tokens[1] + place, score, kept)
        tl.debug_barrier()  # every lane has read its entry
        tl.store(work[0] + node, EMPTY, live)
        end += tl.sum(kept.to(tl.int32))
    return end


@triton.jit
def _candidates(
    emission: tl.tensor,
    work: tl.tuple,
    base: tl.tensor,
    live: tl.tensor,
    heard: tl.tensor,
    TO_NULLS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    node = tl.load(work[1] + base + tl.arange(0, BLOCK), live, 0)
    score, arc = _unpack(tl.load(work[0] + node, live, 0, cache_modifier=".cg"))  # atomics pass the L1 cache by
    if not TO_NULLS:
        score += tl.load(heard + tl.load(emission + node), live, 0.0)
    return node, arc, score


@triton.jit
def _best_ending(
    tokens: tl.tuple,
    target: tl.tensor,
    final: tl.tensor,
    start: tl.tensor,
    end: tl.tensor,
    FINALLY_WEIGHED: tl.constexpr,
    BLOCK: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    best = _pack(tl.full([], -INFINITY, tl.float32), tl.full([], 0, tl.int32))
    for base in range(start, end, BLOCK):
        places = base + tl.arange(0, BLOCK)
        node, total = _nodes(tokens, target, places, places < end), tl.load(tokens[1] + places, places < end, -INFINITY)
        if FINALLY_WEIGHED:
            total += tl.load(final + node)
        best = tl.maximum(best, tl.max(_pack(total, node)))
    best_total, best_node = _unpack(best)
    return best_node, best_total


@triton.jit
def _best_arc(
    tokens: tl.tuple, target: tl.tensor, node: tl.tensor, start: tl.tensor, end: tl.tensor, BLOCK: tl.constexpr
) -> tl.tensor:
    """That of the node's best token among these."""
    best = tl.full([], EMPTY, tl.int64)
    for base in range(start, end, BLOCK):
        places = base + tl.arange(0, BLOCK)
        own = _nodes(tokens, target, places, places < end) == node
        keys = _pack(tl.load(tokens[1] + places, own, 0.0), tl.load(tokens[0] + places, own, 0))
        best = tl.maximum(best, tl.max(tl.where(own, keys, EMPTY)))
    return _unpack(best)[1]


@triton.jit
def _source(first_arc: tl.tensor, nodes: tl.tensor, arc: tl.tensor) -> tl.tensor:
    low, high = tl.full([], 0, tl.int32), nodes + 0
    while high - low > 1:
        middle = (low + high) // 2
        within = tl.load(first_arc + middle) <= arc
        low, high = tl.where(within, middle, low), tl.where(within, high, middle)
    return low


@triton.jit
def _nodes(tokens: tl.tuple, target: tl.tensor, places: tl.tensor, live: tl.tensor) -> tl.tensor:
    arc = tl.load(tokens[0] + places, live, -1)
    return tl.load(target + arc, arc >= 0, 0)


@triton.jit
def _pack(score: tl.tensor, index: tl.tensor) -> tl.tensor:
    """Greater for a higher score, and among equals for a lower index."""
    bits = tl.where(score == 0, 0.0, score).to(tl.int32, bitcast=True)  # one zero, not two
    return ((bits ^ ((bits >> 31) & LAST)).to(tl.int64) << 32) | (index ^ LAST).to(tl.int64)


@triton.jit
def _unpack(key: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    bits = (key >> 32).to(tl.int32)
    return (bits ^ ((bits >> 31) & LAST)).to(tl.float32, bitcast=True), (key & LAST).to(tl.int32) ^ LAST
