import math
import os
import random
import subprocess
import sys

import pytest
import torch

from avsr.search import NO_WORD, Graph, Paths, best_paths

COLUMNS = 5


def random_parts(chance, nodes, arcs, whole_numbers=False):
    weight = (lambda: -chance.randrange(2)) if whole_numbers else (lambda: -chance.random())
    return (
        [chance.randrange(COLUMNS) for _ in range(nodes)],
        [(chance.randrange(nodes), chance.randrange(1, nodes), weight(), chance.randrange(-1, 9)) for _ in range(arcs)],
        {node: weight() for node in chance.sample(range(nodes), nodes // 2)},
    )


def all_paths(emissions, arcs, finals, scores, node=0):
    if not scores:
        yield finals.get(node, -math.inf), [], []
        return
    for source, target, weight, word in arcs:
        if source == node:
            for score, columns, words in all_paths(emissions, arcs, finals, scores[1:], target):
                column = emissions[target]
                yield score + weight + scores[0][column], [column, *columns], [word] * (word != NO_WORD) + words


@pytest.mark.parametrize("seed", range(30))
def test_viterbi_agrees_with_trying_every_path(seed, device):
    chance = random.Random(seed)
    parts = [random_parts(chance, chance.randint(2, 6), chance.randint(3, 12)) for _ in range(4)]
    lengths = [chance.randint(1, 5) for _ in parts]
    scores = torch.randn(sum(lengths), COLUMNS, generator=torch.Generator().manual_seed(seed))
    graph = Graph.join([Graph.from_arcs(*part) for part in parts])

    paths = best_paths(graph, scores.to(device), torch.tensor(lengths))

    for index, (part, own) in enumerate(zip(parts, scores.split(lengths), strict=True)):
        candidates = list(all_paths(*part, own.tolist()))
        best = max((score for score, _, _ in candidates), default=-math.inf)
        nodes = paths.node.cpu().split(lengths)[index]
        assert paths.score[index].item() == pytest.approx(best, abs=1e-5)
        if best == -math.inf:
            assert (nodes == -1).all() and paths.sentences()[index] == []
        else:
            winners = [(columns, words) for score, columns, words in candidates if score > best - 1e-5]
            assert (graph.emission[nodes].tolist(), paths.sentences()[index]) in winners


def test_a_hand_worked_graph_with_transitions(device):
    arcs = [(0, 1, 0.0, 7), (1, 1, 0.0, NO_WORD), (1, 2, 0.0, 8), (2, 2, 0.0, NO_WORD)]
    graph = Graph.from_arcs([0, 0, 1], arcs, {2: -0.5})
    graph = graph.with_transitions(stay=torch.tensor([-1.0, -2.0]), leave=torch.tensor([-10.0, -20.0]))
    paths = best_paths(graph, torch.zeros(4, 2, device=device), torch.tensor([3, 1]))
    assert paths.score.tolist() == [-1 - 10 - 20 - 0.5, -math.inf]
    assert paths.word.tolist() == [7, NO_WORD, 8, NO_WORD]


def test_scores_that_do_not_fit_the_graph_are_refused():
    graph = Graph.from_arcs([0, 3], [(0, 1, 0.0, 0)], {1: 0.0})
    with pytest.raises(ValueError, match="do not fit"):
        best_paths(graph, torch.zeros(1, 3), torch.tensor([1]))


@pytest.mark.parametrize("graphs", [1, 3])
@pytest.mark.parametrize("seed", range(4))
def test_triton_kernel_equals_numba_kernel_even_in_ties(seed, graphs, monkeypatch):
    cuda = pytest.importorskip("avsr.search.cuda", reason="Triton is not installed")
    monkeypatch.setattr(cuda, "BLOCK", 8)  # so that nodes, and one node's arcs, span several blocks
    monkeypatch.setattr(cuda, "TRELLIS_CELLS", 150)  # and the batch several launches
    chance, ties = random.Random(seed), seed % 2 == 0
    graph = Graph.join([Graph.from_arcs(*random_parts(chance, 12 + index, 90, ties)) for index in range(graphs)])
    lengths = torch.tensor([7, 1, 9])
    scores = torch.randn(17, COLUMNS, generator=torch.Generator().manual_seed(seed))
    scores = scores.round() if ties else scores
    scores[7] = -math.inf  # the second utterance has no path
    expected = best_paths(graph, scores, lengths)

    scores = scores.to("cuda" if torch.cuda.is_available() else "cpu")
    found = Paths.blank(lengths, scores)
    cuda.search(graph.to(scores.device), scores, found)

    assert expected.score.isfinite().tolist() == [True, False, True]
    for name, array in vars(expected).items():
        assert torch.equal(getattr(found, name).cpu(), array), name


COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from avsr.search.cuda import BLOCK, WARPS, viterbi_kernel

types = dict.fromkeys(viterbi_kernel.arg_names, "*i32")
types |= dict.fromkeys(["final", "weight", "scores", "path_score", "trellis"], "*fp32")
types |= dict(first_frame="*i64", first_cell="*i64", first_utterance="i32", columns="i32")
types |= dict(ONE_GRAPH="constexpr", BLOCK="constexpr")
for one_graph in (True, False):
    source = triton.compiler.ASTSource(viterbi_kernel, types, dict(ONE_GRAPH=one_graph, BLOCK=BLOCK))
    built = triton.compile(source, GPUTarget("cuda", 90, 32), dict(num_warps=WARPS))
    print(built.asm["cubin"][1:4].decode(), ".target sm_90" in built.asm["ptx"])
"""


def test_triton_kernel_compiles_for_an_h100(tmp_path):
    pytest.importorskip("triton")
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    process = subprocess.run([sys.executable, "-c", COMPILE], env=environment, capture_output=True, text=True)
    assert process.stdout.splitlines() == ["ELF True"] * 2, process.stderr
