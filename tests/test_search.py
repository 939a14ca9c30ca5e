import math
import os
import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from avsr.arcs import NO_WORD, Arcs
from avsr.search import Graph, Paths, beam_cpu, best, best_paths
from avsr.search.graph import NULL
from avsr.search.rivals import best_sentences
from avsr.settings import Beam

COLUMNS = 5
WIDE = Beam(width=1e4, tokens=10_000)
GPU_OR_INTERPRETER = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture
def every_graph_is_large(monkeypatch):
    monkeypatch.setattr(best, "MAX_EXACT_ARCS", 0)


def graph_of(emissions, arcs, finals):
    final = np.array([finals.get(node, -np.inf) for node in range(len(emissions))])
    return Graph.from_arrays(np.array(emissions), np.zeros(len(emissions), bool), final, Arcs.of(arcs))


def random_parts(chance, nodes, arcs, whole_numbers=False):
    """A third of the nodes are null. A path has no more words than frames."""
    weight = (lambda: -chance.randrange(2)) if whole_numbers else (lambda: 0.2 - chance.random())
    emissions = [NULL] + [NULL if chance.random() < 0.33 else chance.randrange(COLUMNS) for _ in range(nodes - 1)]
    pairs = [(chance.randrange(nodes), chance.randrange(1, nodes)) for _ in range(arcs)]
    pairs = [(s, t) for s, t in pairs if s < t or emissions[s] != NULL or emissions[t] != NULL]
    return (
        emissions,
        [(s, t, weight(), chance.randrange(-1, 4) if emissions[s] != NULL else NO_WORD) for s, t in pairs],
        {node: weight() for node in chance.sample(range(nodes), nodes // 2)},
    )


def random_scores(seed, frames, whole_numbers=False):
    scores = torch.randn(frames, COLUMNS, generator=torch.Generator().manual_seed(seed))
    return scores.round() if whole_numbers else scores


def all_paths(emissions, arcs, finals, scores, node=0):
    if not scores and node in finals:
        yield finals[node], [], []
    for source, target, weight, word in arcs:
        taken = [] if emissions[target] == NULL else [emissions[target]]
        if source == node and len(taken) <= len(scores):
            for score, columns, words in all_paths(emissions, arcs, finals, scores[len(taken) :], target):
                heard = sum(scores[0][column] for column in taken)
                yield score + weight + heard, taken + columns, [word] * (word != NO_WORD) + words


def assert_same(found, expected):
    for name, array in vars(expected).items():
        assert torch.equal(getattr(found, name).cpu(), array), name


def triton_kernel(name, monkeypatch):
    module = pytest.importorskip(f"avsr.search.{name}_cuda", reason="Triton is not installed")
    monkeypatch.setattr(module, "BLOCK", 8)  # so that nodes, tokens and one node's arcs span several blocks
    room = {"exact": 600, "beam": 4000}[name]  # and a batch several launches
    monkeypatch.setattr("avsr.search.launches.spare_bytes", lambda device: room)
    return module


@pytest.mark.parametrize("seed", range(30))
def test_viterbi_agrees_with_trying_every_path(seed, device):
    chance = random.Random(seed)
    parts = [random_parts(chance, chance.randint(2, 7), chance.randint(3, 14)) for _ in range(4)]
    lengths = [chance.randint(1, 4) for _ in parts]
    scores = random_scores(seed, sum(lengths))
    graph = Graph.join([graph_of(*part) for part in parts])

    paths = best_paths(graph, scores.to(device), torch.tensor(lengths))

    for index, (part, own) in enumerate(zip(parts, scores.split(lengths), strict=True)):
        candidates = list(all_paths(*part, own.tolist()))
        top = max((score for score, _, _ in candidates), default=-math.inf)
        nodes = paths.node.cpu().split(lengths)[index]
        assert paths.score[index].item() == pytest.approx(top, abs=1e-5)
        if top == -math.inf:
            assert (nodes == -1).all() and paths.sentences()[index] == []
        else:
            winners = [(columns, words) for score, columns, words in candidates if score > top - 1e-5]
            assert (graph.emission[nodes].tolist(), paths.sentences()[index]) in winners


@pytest.mark.parametrize("seed", range(3))
def test_many_columns_and_utterances_change_nothing_and_a_nan_is_impossible(seed, monkeypatch):
    chance, lengths = random.Random(seed), torch.tensor([3, 1, 4, 2] * (3 + torch.get_num_threads()))
    graph, scores = graph_of(*random_parts(chance, 12, 60)), random_scores(seed, int(lengths.sum()))
    scores[::2, seed] = -math.inf
    expected = [best_paths(graph, own, torch.tensor([len(own)])) for own in scores.split(lengths.tolist())]
    columns, wide = torch.tensor(chance.sample(range(27), COLUMNS)), torch.zeros(len(scores), 27)
    wide[:, columns] = scores.where(scores.isfinite(), math.nan)
    spread = replace(graph, emission=columns[graph.emission].int())
    on_gpu = Paths.blank(lengths[:4], few := wide[:10].to(GPU_OR_INTERPRETER))
    triton_kernel("exact", monkeypatch).search(spread.to(few.device), few, on_gpu)
    for found in (best_paths(spread, wide, lengths), on_gpu):
        for name in ("score", "node", "word"):
            assert getattr(found, name).cpu().equal(torch.cat([getattr(e, name) for e in expected[: len(found.score)]]))


@pytest.mark.parametrize("seed", range(30))
def test_the_n_best_sentences_are_those_of_trying_every_path(seed):
    parts, scores = random_parts(random.Random(seed), 6, 16), random_scores(seed, 4)
    by_sentence = {}
    for score, _, words in sorted(all_paths(*parts, scores.tolist())):
        by_sentence[tuple(words)] = score

    (rivals,) = best_sentences(graph_of(*parts), scores, torch.tensor([4]), Beam(), 7)

    assert [rival.score for rival in rivals] == pytest.approx(sorted(by_sentence.values())[::-1][:7], abs=1e-4)
    assert [by_sentence[words] for words, _ in rivals] == pytest.approx([score for _, score in rivals], abs=1e-4)
    assert len({words for words, _ in rivals}) == len(rivals)


@pytest.mark.parametrize("seed", range(60))
def test_a_wide_beam_finds_the_exact_path_even_in_ties(seed, device, monkeypatch):
    chance, ties = random.Random(seed), seed % 2 == 0
    graph = graph_of(*random_parts(chance, 60, 400, ties))
    scores, lengths = random_scores(seed, 60, ties), torch.tensor([30, 5, 25])
    expected = best_paths(graph, scores, lengths)
    monkeypatch.setattr(best, "MAX_EXACT_ARCS", 0)
    assert expected.ended.all()
    assert_same(best_paths(graph, scores.to(device), lengths, WIDE), expected)


@pytest.mark.parametrize("seed", range(6))
def test_the_triton_beam_finds_the_exact_path_when_wide_and_prunes_as_numba_does(seed, monkeypatch):
    kernel, chance, ties = triton_kernel("beam", monkeypatch), random.Random(seed), seed % 2 == 0
    graph = graph_of(*random_parts(chance, 20, 90, ties))
    scores, lengths = random_scores(seed, 12, ties), torch.tensor([5, 1, 6])
    scores[5] = -math.inf  # the second utterance has no path

    def search(module, device, width, cap):
        paths, widths = Paths.blank(lengths, scores.to(device)), torch.full((3,), width, device=device)
        module.search(graph.to(device), scores.to(device), paths, [0, 1, 2], widths, cap)
        return paths

    assert_same(search(kernel, GPU_OR_INTERPRETER, WIDE.width, WIDE.tokens), best_paths(graph, scores, lengths))
    for narrow in ((0.3, 100), (4.0, 2)):
        assert_same(search(kernel, GPU_OR_INTERPRETER, *narrow), search(beam_cpu, "cpu", *narrow))


def dead_end(handicap):
    """Word 1 leads nowhere. Word 2 may end, and starts `handicap` behind."""
    arcs = [(0, 1, 0.0, 1), (1, 1, 0.0, NO_WORD), (0, 2, -handicap, 2), (2, 2, 0.0, NO_WORD)]
    return graph_of([NULL, 0, 0], arcs, {2: 0.0})


@pytest.mark.parametrize(("handicap", "words", "partial"), [(5, [2], False), (35, [2], False), (45, [1], True)])
def test_a_beam_widens_until_a_path_ends_and_else_is_partial(handicap, words, partial, device, every_graph_is_large):
    paths = best_paths(dead_end(handicap), torch.zeros(3, 1, device=device), torch.tensor([3]), Beam(width=10))
    assert (paths.sentences(), paths.partial.tolist()) == ([words], [partial])


@pytest.mark.parametrize("seed", range(5))
def test_a_beam_prunes_the_same_under_larger_weights(seed, every_graph_is_large):
    emissions, arcs, finals = random_parts(random.Random(seed), 200, 900)
    emissions = [column if column == NULL else node for node, column in enumerate(emissions)]
    graph = graph_of(emissions, [(s, t, 0.0, w) for s, t, _, w in arcs], dict.fromkeys(finals, 0.0))
    scores, lengths = 8 * random_scores(seed, 400 * 40).view(400, 200), torch.tensor([50] * 8)
    narrow, louder, exact = (
        best_paths(graph, factor * scores, lengths, beam)
        for factor, beam in ((1, Beam(width=3)), (64, Beam(width=3)), (1, WIDE))
    )
    assert torch.equal(narrow.node, louder.node) and not torch.equal(narrow.node, exact.node)


@pytest.mark.parametrize("seed", range(10))
def test_utterances_in_lanes_get_the_paths_that_each_gets_alone(seed):
    chance, ties = random.Random(seed), seed % 2 == 0
    graph, lengths = graph_of(*random_parts(chance, 40, 200, ties)), [chance.randint(1, 30) for _ in range(67)]
    scores = random_scores(seed, sum(lengths), ties)
    together = best_paths(graph, scores, torch.tensor(lengths))
    alone = [best_paths(graph, own, torch.tensor([len(own)])) for own in scores.split(lengths)]
    assert together.ended.any()
    for name in ("score", "node", "word"):
        assert torch.equal(getattr(together, name), torch.cat([getattr(paths, name) for paths in alone])), name


def test_null_nodes_in_a_cycle_are_refused():
    with pytest.raises(ValueError, match="cycle"):
        graph_of([NULL] * 3, [(0, 1, 0.0, 0), (1, 2, 0.0, 0), (2, 1, 0.0, 0)], {})


def test_a_hand_worked_graph_with_transitions(device):
    arcs = [(0, 1, 0.0, 7), (1, 1, 0.0, NO_WORD), (1, 2, 0.0, 8), (2, 2, 0.0, NO_WORD)]
    graph = graph_of([0, 0, 1], arcs, {2: -0.5})
    graph = graph.with_transitions(stay=torch.tensor([-1.0, -2.0]), leave=torch.tensor([-10.0, -20.0]))
    paths = best_paths(graph, torch.zeros(4, 2, device=device), torch.tensor([3, 1]))
    assert paths.score.tolist() == [-1 - 10 - 20 - 0.5, -math.inf]
    assert paths.sentences() == [[7, 8], []]


def test_scores_that_do_not_fit_the_graph_are_refused():
    graph = graph_of([0, 3], [(0, 1, 0.0, 0)], {1: 0.0})
    with pytest.raises(ValueError, match="do not fit"):
        best_paths(graph, torch.zeros(1, 3), torch.tensor([1]))


@pytest.mark.parametrize("graphs", [1, 3])
@pytest.mark.parametrize("seed", range(4))
def test_triton_kernel_equals_numba_kernel_even_in_ties(seed, graphs, monkeypatch):
    kernel = triton_kernel("exact", monkeypatch)
    chance, ties = random.Random(seed), seed % 2 == 0
    graph = Graph.join([graph_of(*random_parts(chance, 12 + index, 90, ties)) for index in range(graphs)])
    lengths = torch.tensor([7, 1, 9])
    scores = random_scores(seed, 17, ties)
    scores[7] = -math.inf  # the second utterance has no path
    expected = best_paths(graph, scores, lengths)

    scores = scores.to(GPU_OR_INTERPRETER)
    found = Paths.blank(lengths, scores)
    kernel.search(graph.to(scores.device), scores, found)

    assert expected.score.isfinite().tolist() == [True, False, True]
    assert_same(found, expected)


COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from avsr.search import beam_cuda, exact_cuda

def build(kernel, warps, **constants):
    types = dict.fromkeys(kernel.arg_names, "*i32")
    for kind, names in {
        "*fp32": "final weight scores path_score trellis widths token_score",
        "*i64": "first_frame first_cell utterances first_token first_row table",
        "*i1": "path_partial",
        "i32": "columns nodes nulls cap",
        "constexpr": " ".join(constants),
    }.items():
        types |= {name: kind for name in names.split() if name in types}
    source = triton.compiler.ASTSource(kernel, types, constants)
    built = triton.compile(source, GPUTarget("cuda", 90, 32), dict(num_warps=warps))
    print(built.asm["cubin"][1:4].decode(), ".target sm_90" in built.asm["ptx"])

for one_graph in (True, False):
    build(exact_cuda.viterbi_kernel, exact_cuda.WARPS, ONE_GRAPH=one_graph, BLOCK=exact_cuda.BLOCK)
block = beam_cuda.BLOCK
build(beam_cuda.beam_kernel, beam_cuda.WARPS, BINS=128, REGAIN=0.04, BLOCK=block, HALVINGS=block.bit_length() - 1)
"""


def test_the_triton_kernels_compile_for_an_h100(tmp_path):
    pytest.importorskip("triton")
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    process = subprocess.run([sys.executable, "-c", COMPILE], env=environment, capture_output=True, text=True)
    assert process.stdout.splitlines() == ["ELF True"] * 3, process.stderr
