"""Other words for a trained model, large graphs, N-best lists and alignment."""

import json
import shutil
from itertools import pairwise

import jiwer
import numpy as np
import pytest
import safetensors.torch
import yaml
from helpers import ROOT, run, write_wav

from avsr import AvsrError, Beam, Fusion, NGramSettings, Recognizer
from avsr.files import read_text
from avsr.language.lexicon import english_lexicon
from avsr.media import read_sound
from avsr.model.storage import save_model
from avsr.search import best
from avsr.settings import TuningSettings
from avsr.training.grid import Grid


@pytest.fixture(scope="module")
def many_words(demo, tmp_path_factory):
    """Text with the digits and 3,000 other words, many of which the digits' phonemes can say."""
    heard = set(Recognizer.load(demo.model).model.decoder.language.phonemes)
    others = [word for word, ways in english_lexicon().items() if heard.issuperset(ways[0]) and len(ways[0]) > 5][:3000]
    file = tmp_path_factory.mktemp("lm") / "text.txt"
    file.write_text("\n".join([*demo.texts.values(), *map(" ".join, pairwise(others)), "Mumble zorblat fivesix."]))
    return file


def test_every_mode_works_on_a_large_graph(learned, many_words, device):
    own, recognizer = Recognizer.load(learned.model), Recognizer.load(learned.model, device.type, lm=many_words)
    assert best.is_large(recognizer.model.decoder.graph) and not best.is_large(own.model.decoder.graph)
    clips = learned.clips[:40]
    texts = [learned.texts[clip] for clip in clips]
    for mode in own.model.modes:
        small, large = (jiwer.wer(texts, [t.text for t in r.transcribe(clips, mode)]) for r in (own, recognizer))
        assert large < (0.2 if mode == "video" else 0.05) and large < small + 0.04, mode
    assert recognizer.transcribe(clips[::-1])[::-1] == recognizer.transcribe(clips)


def test_a_new_language_model_is_cached_and_its_odd_words_are_listed(demo, many_words, tmp_path):
    options = f"model={demo.model}", f"input={demo.clips[0]}", f"lm={many_words}", f"cache={tmp_path}"
    first, again = run("decode", *options), run("decode", *options)
    assert first.stdout == again.stdout == demo.texts[demo.clips[0]] + "\n"
    assert "as text" in first.stderr and "as text" not in again.stderr
    (folder,) = tmp_path.glob("graphs/*")
    assert (folder / "left_out.txt").read_text() == "mumble\nzorblat\n"  # no digit has an M or an L
    assert (folder / "guessed.dict").read_text().startswith("fivesix\tF AY V")
    assert all("mumble, zorblat" in process.stderr and "fivesix" in process.stderr for process in (first, again))


def test_a_new_lexicon_and_a_changed_file_take_effect(demo, tmp_path):
    clip = next(clip for clip, text in demo.texts.items() if "six" in text and "one" in text)
    lexicon, words = tmp_path / "my.dict", tmp_path / "words.txt"
    lexicon.write_text("six W AH N\none S IH K S\nsechs S IH K S\n")
    swapped = [{"six": "one", "one": "six"}.get(word, word) for word in demo.texts[clip].split()]
    assert list(Recognizer.load(demo.model, lexicon=lexicon).transcribe(clip)[0].words) == swapped
    lexicon.write_text("sechs S IH K S\n")
    words.write_text("\n".join(demo.texts[clip].replace("six", "sechs").split()))
    (transcript,) = Recognizer.load(demo.model, lexicon=lexicon, lm=words).transcribe(clip)
    assert transcript.text == demo.texts[clip].replace("six", "sechs")
    lexicon.write_text("six s ɪ k s\n")
    with pytest.raises(AvsrError, match=r"my\.dict is not in the model's phonemes"):
        Recognizer.load(demo.model, lexicon=lexicon)


def test_a_phrase_comes_out_as_timed_words(demo, tmp_path):
    text = demo.texts[demo.clips[0]]
    (tmp_path / "slots.txt").write_text(f"{text.replace(' ', '-').title()} | 0 0\n")
    (phrase,), (plain,) = (
        Recognizer.load(demo.model, lm=lm).transcribe(demo.clips[0]) for lm in (tmp_path / "slots.txt", None)
    )
    assert [(w.text, w.start, w.end) for w in phrase.timed_words] == [
        (w.text, w.start, w.end) for w in plain.timed_words
    ]


def test_a_search_that_reaches_no_end_is_partial(demo, tmp_path, monkeypatch):
    text = demo.texts[demo.clips[0]]
    (tmp_path / "slots.txt").write_text(f"{text} {'seven ' * 40}| {'nine ' * 99}\n")
    recognizer = Recognizer.load(demo.model, lm=tmp_path / "slots.txt")
    assert "too short" in recognizer.transcribe(demo.clips[0], keep_going=True)[0].error
    monkeypatch.setattr(best, "MAX_EXACT_ARCS", 0)
    (transcript,) = recognizer.transcribe(demo.clips[0])
    assert transcript.partial and not transcript.error and transcript.text in (text, f"{text} seven")


def test_the_word_penalty_and_the_graphs_weight(demo):
    def decode(**weights):
        return Recognizer.load(demo.model).transcribe(demo.clips[0], Fusion(mode="audio", **weights), nbest=1)[0]

    plain = decode(lambda_a=0.1, lm_weight=1, word_penalty=0)
    doubled, penalised = (
        decode(lambda_a=0.2, lm_weight=2, word_penalty=0),
        decode(lambda_a=0.1, lm_weight=1, word_penalty=1),
    )
    assert doubled.nbest[0].score == pytest.approx(2 * plain.nbest[0].score, abs=0.01)
    assert penalised.nbest[0].score == pytest.approx(plain.nbest[0].score - len(plain.words), abs=0.01)
    assert len(decode(word_penalty=-500).words) > len(plain.words) > len(decode(word_penalty=500).words)


def test_weights_tuned_on_a_slot_grammar_are_brought_into_balance_with_a_language_model(demo, many_words, tmp_path):
    (tmp_path / "slots.txt").write_text("one | two\n")
    slotted = Recognizer.load(demo.model, lm=tmp_path / "slots.txt")
    save_model(tmp_path / "model", slotted.model, slotted.card, slotted.tuning)
    faint, clip = Fusion(mode="audio", lambda_a=1e-4), demo.clips[0]
    texts = [
        Recognizer.load(m, lm=many_words).transcribe(clip, faint)[0].text for m in (tmp_path / "model", demo.model)
    ]
    assert texts[0] == demo.texts[clip] != texts[1]


def test_n_best_lists(demo, many_words, tmp_path):
    run(
        "decode",
        f"model={demo.model}",
        f"input={demo.clips[1]}",
        f"lm={many_words}",
        "nbest=5",
        "beam.width=40",
        f"out={tmp_path}",
    )
    rows = [line.split("\t") for line in (tmp_path / "nbest.tsv").read_text().splitlines()]
    names, ranks, scores, texts = zip(*rows, strict=True)
    assert set(names) == {demo.clips[1].stem} and ranks == tuple("12345") and len(set(texts)) == 5
    assert texts[0] == demo.texts[demo.clips[1]] and list(scores) == sorted(scores, key=float, reverse=True)
    assert [rival["text"] for rival in json.loads((tmp_path / "words.jsonl").read_text())["nbest"]] == list(texts)


def test_alignment_finds_where_the_words_were_put(demo, tmp_path):
    one, two = (read_sound(clip).samples for clip in demo.clips[:2])
    path = write_wav(tmp_path / "both.wav", np.concatenate([one, two]))
    texts = [demo.texts[clip] for clip in demo.clips[:2]]
    first, second = Recognizer.load(demo.model).transcribe(demo.clips[:2], "audio")
    offset = len(one) / 16000 - read_sound(demo.clips[1]).start
    expected = [w.start - read_sound(demo.clips[0]).start for w in first.timed_words]
    expected += [w.start + offset for w in second.timed_words]

    output = run("align", f"model={demo.model}", f"input={path}", f"text={texts[0].title()}, ({texts[1]})!").stdout

    rows = [line.split() for line in output.splitlines()]
    assert [row[4] for row in rows] == " ".join(texts).split()
    assert [float(row[2]) for row in rows] == pytest.approx(expected, abs=0.04)


def test_aligning_a_corpus_names_what_it_cannot_align_and_goes_on(demo, tmp_path):
    texts = demo.texts[demo.clips[0]], "seven " * 60, "mumble"
    rows = [f"{name}\t{clip}\t{text}" for name, clip, text in zip("abc", demo.clips, texts, strict=False)]
    (tmp_path / "m.tsv").write_text("\n".join(["id\tpath\ttext", *rows]))
    options = f"model={demo.model}", "corpus=manifest", "corpus.path=m.tsv", "corpus.mouth_only=true", "out=o"
    errors = run("align", *options, cwd=tmp_path, fails=True).stderr
    assert "too short for its transcript" in errors and "no phonemes for mumble" in errors
    good = json.loads((tmp_path / "o/alignments.jsonl").read_text().splitlines()[0])
    for word in good["words"]:
        inside = [p for p in good["phonemes"] if word["start"] <= p["start"] < word["end"]]
        assert tuple(p["text"] for p in inside) in english_lexicon()[word["text"]] and inside[-1]["end"] == word["end"]
    assert len((tmp_path / "o/phonemes.ctm").read_text().splitlines()) == len(good["phonemes"])


def test_a_graph_that_points_outside_itself_is_refused(demo, tmp_path):
    model = shutil.copytree(demo.model, tmp_path / "model")
    arrays = safetensors.torch.load((model / "graph.safetensors").read_bytes())
    arrays["target"][3] = 10**9
    safetensors.torch.save_file(arrays, model / "graph.safetensors")
    with pytest.raises(AvsrError, match="is damaged"):
        Recognizer.load(model)


def test_tuning_on_a_large_graph_gets_off_a_plateau(demo):
    weights = TuningSettings(lambda_a=(0.01, 0.1, 1), lambda_v=(0.01, 0.1, 1, 3, 10, 30, 100, 300), utterances=1)
    grid = Grid(Recognizer.load(demo.model).model, "bayesian", weights)
    grid.costly = True
    place = grid.search(lambda point: {0.01: 9, 0.1: 4}.get(point.lambda_v, 100))
    assert grid.point(place).lambda_v == 0.1


def test_python_has_the_commands_defaults():
    defaults = yaml.safe_load((ROOT / "avsr/configs/search.yaml").read_text())
    assert (Beam(**defaults["beam"]), NGramSettings(**defaults["ngram"])) == (Beam(), NGramSettings())


def test_french_from_text_alone_is_trained_and_tuned_on_a_large_graph(data, tmp_path):
    lines = read_text(data / "french/assemblee_nationale.txt.gz").splitlines()[:4000]
    (tmp_path / "text.txt").write_text("\n".join(lines))
    corpus = "corpus=synthetic", "corpus.utterances=160", "corpus.text=text.txt", "corpus.path=."
    system = "language=fr", "lm=text.txt", "experiment=tbm_paper", "heads.landmarks=96", "hmm.components=3"
    tuning = "noise.snrs=[clean]", "tuning.utterances=6"
    run("train", *corpus, *system, *tuning, "out=run", cwd=tmp_path)
    recognizer = Recognizer.load(tmp_path / "run/model")
    assert best.is_large(recognizer.model.decoder.graph) and "l'" in recognizer.model.decoder.language.lexicon
    results = json.loads((tmp_path / "run/results.json").read_text())["results"]
    assert all(result["wer"] < 10 for result in results if result["fusion"] != "video")
