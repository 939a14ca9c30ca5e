import gzip
import math
import random
from itertools import product

import pytest
import torch

from avsr import AvsrError
from avsr.hmm.tree import ALONE, FIRST, INSIDE, LAST, Context
from avsr.language.compiler import PAUSE, compile_graph
from avsr.language.grammar import Grammar
from avsr.language.lexicon import parse_lexicon
from avsr.language.ngram import NGram
from avsr.language.text import split_words
from avsr.search import best_paths

ARPA = """Any text may come first, even a picture of the format:
\\1-grams:
p word backoff

\\data\\
ngram 1=4
ngram 2=3
ngram 3=1

\\1-grams:
-99 <s> -0.5
-0.6 </s>
-0.4 YES -0.2
-0.7 no -0.3

\\2-grams:
-0.1 <s> YES -0.05
-0.3 YES no
-0.2 no </s>

\\3-grams:
-0.15 <s> YES no

\\end\\
"""


def score_sentence(grammar, words):
    steps, state, total = {(step.source, step.word): step for step in grammar.steps}, 0, 0
    for word in words:
        _, state, _, weight = steps[state, word]
        total += weight
    return total + grammar.finals[state]


def test_text_loses_case_and_punctuation_but_not_accents_or_inner_apostrophes():
    assert split_words("'Don’t,' said Zoe\u0308 -- twice-over.") == ("don't", "said", "zoë", "twice", "over")
    assert split_words("नमस्ते!") == ("नमस्ते",)


def test_lexicon_forms():
    text = ";;; comment\nREAD  R IY1 D\nread(2) R EH1 D # past\n\nread\t0.5\tR IY0 D\nbon\tb ɔ̃\nma m a1\n"
    expected = {"read": [("R", "IY", "D"), ("R", "EH", "D")], "bon": [("b", "ɔ̃")], "ma": [("m", "a1")]}
    assert parse_lexicon(text, "my.dict") == expected
    with pytest.raises(AvsrError, match=r"my\.dict, line 2: 'b' has no phonemes"):
        parse_lexicon("a EY\nb\n", "my.dict")


@pytest.mark.parametrize(
    ("sentence", "log10"),
    [
        ("yes no", -0.1 - 0.15 - 0.2),
        ("yes yes", -0.1 + (-0.05 - 0.2 - 0.4) + (-0.2 - 0.6)),
        ("no yes no", (-0.5 - 0.7) + (-0.3 - 0.4) - 0.3 - 0.2),
        ("", -0.5 - 0.6),
    ],
)
def test_arpa_scores_worked_by_hand(sentence, log10, tmp_path):
    (tmp_path / "lm.arpa.gz").write_bytes(gzip.compress(ARPA.encode()))
    ngram = NGram.read_arpa(tmp_path / "lm.arpa.gz")
    assert score_sentence(ngram.grammar(ngram.words), sentence.split()) == pytest.approx(log10 * math.log(10))


@pytest.mark.parametrize(
    ("text", "message"), [(ARPA.replace("-0.3 YES no", "-0.3 YES"), "line 18"), (ARPA[:-7], "not a whole ARPA file")]
)
def test_a_broken_arpa_file_is_named(text, message, tmp_path):
    (tmp_path / "lm.arpa").write_text(text)
    with pytest.raises(AvsrError, match=rf"lm\.arpa.*{message}"):
        NGram.read_arpa(tmp_path / "lm.arpa")


def test_the_estimated_bigram_sums_to_one_and_prefers_what_it_saw():
    ngram = NGram.estimate_bigram(map(str.split, ["a b c", "a b", "c a b", ""]))
    grammar = ngram.grammar(ngram.words)
    for state, final in grammar.finals.items():
        weights = [final, *(step.log_probability for step in grammar.steps if step.source == state)]
        assert sum(map(math.exp, weights)) == pytest.approx(1)
    assert score_sentence(grammar, "ab") > score_sentence(grammar, "ba") > -math.inf


def test_a_vocabulary_past_the_limit_is_refused():
    ngram = NGram.estimate_bigram([[f"w{number}" for number in range(3000)]])
    with pytest.raises(AvsrError, match="3,000 words is too large"):
        ngram.grammar(ngram.words)


@pytest.mark.parametrize("seed", range(25))
def test_the_compiled_graph_scores_as_spelling_out_every_sentence_does(seed):
    chance, frames = random.Random(seed), 7
    phonemes = ["silence", "a", "b", "c"]
    lexicon = {"x": [("a",), ("b",)], "y": [("b", "c"), ("c",)], "z": [("c", "a", "b")]}
    slots = [["x", "y"], ["x", "y", "z"], ["x", "y"]]
    every_context = product(range(4), repeat=4)
    column = {Context(*context): chance.randrange(3) + 3 * context[1] for context in every_context}  # many are tied
    scores = torch.randn(frames, 12, generator=torch.Generator().manual_seed(seed))

    def spellings():
        for words, pauses in product(product(*slots), product(range(frames - 2), repeat=4)):
            for ways in product(*(lexicon[word] for word in words)) if sum(pauses) <= frames - 3 else []:
                row = [(0, ALONE)] * pauses[0]
                for way, pause in zip(ways, pauses[1:], strict=True):
                    places = [ALONE] if len(way) == 1 else [FIRST, *[INSIDE] * (len(way) - 2), LAST]
                    row += [*zip(map(phonemes.index, way), places, strict=True), *[(0, ALONE)] * pause]
                around = [0, *(phoneme for phoneme, _ in row), 0]
                contexts = [Context(around[i], p, around[i + 2], place) for i, (p, place) in enumerate(row)]
                yield words, [column[c if c.phoneme else Context(0, 0, 0, ALONE)] for c in contexts], sum(pauses)

    def best_alignment(columns):
        best = [0.0] + [-math.inf] * len(columns)
        for row in scores.tolist():
            best = [-math.inf] + [max(best[i], best[i + 1]) + row[c] for i, c in enumerate(columns)]
        return best[-1]

    totals = [(best_alignment(columns) + PAUSE * pauses, words) for words, columns, pauses in spellings()]
    grammar = Grammar.from_slots(slots)
    graph = compile_graph(grammar, lexicon, phonemes, lambda context: (column[context],))
    paths = best_paths(graph, scores, torch.tensor([frames]))

    assert paths.score.item() == pytest.approx(max(totals)[0], abs=1e-4)
    winners = [words for total, words in totals if total > max(totals)[0] - 1e-4]
    assert tuple(grammar.words[word] for word in paths.sentences()[0]) in winners


def test_one_sentence_of_a_grammar_keeps_its_weights():
    bigram = NGram.estimate_bigram([["a", "b"], ["b"]])
    sentence = bigram.grammar(["a", "b"]).only(["b", "a"])
    expected = [bigram.log_probability((before,), word) for before, word in (("<s>", "b"), ("b", "a"), ("a", "</s>"))]
    assert [step.log_probability for step in sentence.steps] + [sentence.finals[2]] == expected
    slots = Grammar.from_slots([["a", "b"], ["c"]])
    assert (slots.only(["a"]), slots.only(["c", "c"])) == (None, None)
