import gzip
import math
import random
from collections import Counter
from itertools import product

import kenlm
import numpy as np
import pytest

from avsr import AvsrError
from avsr.files import read_text
from avsr.language.arpa import parse_arpa
from avsr.language.grammar import Grammar
from avsr.language.kneser_ney import estimate_ngram
from avsr.language.sources import read_grammar
from avsr.settings import NGramSettings

LN10 = math.log(10)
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


def score(ngram, sentence):
    """The log probability of the words and then the end."""
    numbers = np.array([[ngram.words.index(word) for word in ("<s>", *sentence, "</s>")]])
    return float(sum(ngram.log_probabilities(numbers[:, : last + 1])[0] for last in range(1, numbers.shape[1])))


def read(tmp_path, text, name="lm.txt", language="en"):
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return read_grammar(tmp_path / name, language, NGramSettings())


def weight(grammar, sentence):
    allowed = grammar.only(sentence.split())
    return allowed and allowed.final[-1]


def walk(grammar, words):
    """The sentence's weight if a state backs off only where it has no step of its own."""
    steps = {(source, word): (target, weight) for source, target, weight, word in zip(*grammar.steps, strict=True)}
    state, total = 0, 0.0
    for word in [*map(grammar.words.index, words), None]:
        while (state, word) not in steps and not (word is None and grammar.final[state] > -math.inf):
            state, total = steps[state, -1][0], total + steps[state, -1][1]
        if word is not None:
            state, total = steps[state, word][0], total + steps[state, word][1]
    return total + grammar.final[state]


def random_text(chance, sentences, words=12):
    vocabulary, odds = [f"w{chr(97 + n)}" for n in range(words)], [1 / (n + 1) for n in range(words)]
    return [chance.choices(vocabulary, odds, k=chance.randrange(7)) for _ in range(sentences)]


def as_arpa(ngram):
    lines = ["\\data\\", *(f"ngram {n}={len(order.key)}" for n, order in enumerate(ngram.orders, 1))]
    for n, (_, probabilities, backoffs) in enumerate(ngram.orders, 1):
        lines += ["", f"\\{n}-grams:"]
        for gram, probability, backoff in zip(ngram.grams(n), probabilities / LN10, backoffs / LN10, strict=True):
            words = " ".join(ngram.words[word] for word in gram)
            lines.append(f"{max(probability, -99):.6f}\t{words}" + f"\t{backoff:.6f}" * (n < len(ngram.orders)))
    return "\n".join([*lines, "", "\\end\\", ""])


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
    assert weight(read(tmp_path, ARPA, "lm.gz"), sentence) == pytest.approx(log10 * LN10)


@pytest.mark.parametrize(("order", "size"), list(product([2, 3, 4, 5], [150, 10**6])))
def test_sentence_scores_agree_with_kenlms(order, size, tmp_path):
    chance = random.Random(order)
    estimated = estimate_ngram(random_text(chance, 300), NGramSettings(order=order, size=size))
    (tmp_path / "lm.arpa").write_text(as_arpa(estimated))
    peer, ngram = kenlm.Model(str(tmp_path / "lm.arpa")), parse_arpa(read_text(tmp_path / "lm.arpa"), "lm")
    grammar = ngram.grammar()
    for words in random_text(chance, 50):
        expected = pytest.approx(peer.score(" ".join(words)) * LN10, abs=1e-3)
        assert (score(ngram, words), walk(grammar, words)) == (expected, expected)


def test_the_real_bigram_scores_as_kenlm_does(data, tmp_path):
    text = read_text(data / "english/bigram_20k.arpa.gz")
    (tmp_path / "lm.arpa").write_text(text)
    peer, ngram = kenlm.Model(str(tmp_path / "lm.arpa")), parse_arpa(text, "lm")
    sentences = [line.split("\t")[-1].lower().split() for line in read_text(data / "arctic/utterances.tsv").split("\n")]
    for words in ([word for word in sentence if word in peer] for sentence in sentences[:100]):
        assert score(ngram, words) == pytest.approx(peer.score(" ".join(words)) * LN10, abs=1e-3)


def test_an_n_gram_whose_beginning_was_pruned_still_counts():
    pruned = parse_arpa(ARPA.replace("-0.1 <s> YES -0.05\n", "").replace("2=3", "2=2"), "lm")
    assert score(pruned, ["yes", "no"]) == pytest.approx(((-0.5 - 0.4) - 0.15 - 0.2) * LN10)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARPA.replace("-0.3 YES no", "-0.3 YES"), "line 18: this is not a 2-gram"),
        (ARPA.replace("-0.3 YES no", "-0.3 YES maybe"), "line 18: 'maybe' has no 1-gram"),
        (ARPA.replace("-0.3 YES no\n", ""), "has 2 of the 3 2-grams"),
        (ARPA[:-7], "not a whole ARPA file"),
        (ARPA.replace("\\data\\", ""), "not a whole ARPA file"),
        ("\n", "is empty"),
        ("... !\n? ?", "has no words"),
    ],
)
def test_a_broken_language_model_is_named(text, message, tmp_path):
    with pytest.raises(AvsrError, match=rf"lm\.txt.*{message}"):
        read(tmp_path, text)


def test_an_impossible_back_off_leaves_no_step():
    grammar = parse_arpa(
        ARPA.replace("no -0.3", "no -inf").replace("-0.2 no </s>\n", "").replace("2=3", "2=2"), ""
    ).grammar()
    assert np.isfinite(grammar.steps.weight).all() and weight(grammar, "no") is None and weight(grammar, "yes")


def test_kneser_ney_against_its_definition():
    text = random_text(random.Random(0), 120, words=26)
    marked = [("<s>", *words, "</s>") for words in text]
    raw = {n: Counter(s[i : i + n] for s in marked for i in range(len(s) - n + 1)) for n in (1, 2, 3)}
    counts = {n: Counter(gram[1:] for gram in raw[n + 1]) for n in (1, 2)} | {3: raw[3]}
    counts[2].update({gram: count for gram, count in raw[2].items() if gram[0] == "<s>"})

    def probability(gram):
        if not gram:
            return 1 / len(counts[1])
        seen = Counter(counts[len(gram)].values())
        y = seen[1] / (seen[1] + 2 * seen[2] or 1)
        discounts = [0] + [k - (k + 1) * y * seen[k + 1] / (seen[k] or 1) for k in (1, 2, 3)]
        if not all(seen[k] for k in (1, 2, 3, 4)) or min(discounts[1:]) <= 0:
            discounts = [0, 0.5, 1, 1.5]
        rivals, own = [c for g, c in counts[len(gram)].items() if g[:-1] == gram[:-1]], counts[len(gram)][gram]
        spare = sum(discounts[min(count, 3)] for count in rivals)
        below = probability(gram[1:])
        return (own - discounts[min(own, 3)] + spare * below) / sum(rivals) if rivals else below

    ngram = estimate_ngram(text, NGramSettings())
    for words in (random.Random(seed).choices(ngram.words[2:9], k=5) for seed in range(20)):
        row = ("<s>", *words, "</s>")
        expected = sum(math.log(probability(row[max(0, last - 2) : last + 1])) for last in range(1, len(row)))
        assert score(ngram, words) == pytest.approx(expected)


@pytest.mark.parametrize(("size", "words"), [(10**6, 100), (120, 100), (30, 6)])
def test_every_history_sums_to_one_however_much_is_pruned(size, words):
    ngram = estimate_ngram(random_text(random.Random(1), 300), NGramSettings(size=size, words=words))
    rows = np.array(list(product(range(len(ngram.words)), repeat=3)))
    assert np.exp(ngram.log_probabilities(rows)).reshape(-1, len(ngram.words)).sum(1) == pytest.approx(1)
    assert sum(len(order.key) for order in ngram.orders[1:]) <= size
    assert len(ngram.grammar().words) == min(words, 12)


def test_pruning_keeps_what_matters():
    text = random_text(random.Random(2), 300) + [["new", "york", "city"]] * 30
    ngram = estimate_ngram(text, NGramSettings(size=30))
    assert score(ngram, ["new", "york", "city"]) > score(ngram, ["city", "york", "new"]) + 8


def test_the_content_tells_the_kind_of_language_model(tmp_path):
    slots = read(tmp_path, "Turn | Switch |\r\n|\r\nthe | <eps>\r\nlight\r\n1 | 21\r\n")
    assert [weight(slots, s) for s in ("turn light one", "switch the light one", "light one")] == [0, 0, None]
    assert "twenty one" in slots.words
    assert weight(read(tmp_path, "# commands\nplease\nturn\non|off\nlight"), "please turn on light") == 0
    assert "five" in read(tmp_path, "channel 1\nvolume 5").words
    for listed in ("Yes\nno\n\nyes\n", "<eps> 0\nno 1\nyes 2\n#0 3\n<s> 4\n"):
        assert weight(read(tmp_path, listed), "no no yes") == pytest.approx(3 * math.log(0.5))
    text = read(tmp_path, "L’ami a 2 chats. Le chat dort | rêve.\nLe chat mange.\nIl dort, le chat.", language="fr")
    assert text.vocabulary == {"l'", "ami", "a", "deux", "chats", "le", "chat", "dort", "rêve", "mange", "il"}
    assert weight(text, "l' ami a deux chats") > weight(text, "l' a ami chats deux")


def test_one_sentence_of_a_slot_grammar():
    slots = Grammar.from_slots([["a", "b"], ["c"]])
    assert (weight(slots, "b c"), weight(slots, "a"), weight(slots, "c c"), weight(slots, "d c")) == (
        0,
        None,
        None,
        None,
    )
