"""The system of Potamianos et al., on the synthetic corpus."""

import csv
import json
import math
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
import torch
from helpers import read_pictures, run, write_video, write_wav
from PIL import Image

from avsr import AvsrError, Fusion, Recognizer
from avsr.audio.noise import SameSpeaker
from avsr.corpus import Utterance
from avsr.language.grammar import Grammar
from avsr.media import read_sound
from avsr.model.decoder import Decoder
from avsr.reader import Reader
from avsr.training import gpd
from avsr.training.batch import Inventory, prepare_batches
from avsr.training.segmentation import segment_by
from avsr.training.visual import with_lips

QUICK = "noise.snrs=[clean]", "tuning.lambda_a=[0.03]", "tuning.lambda_v=[0.3]", "heads.landmarks=64"


@pytest.fixture(scope="module")
def words(demo, tmp_path_factory):
    out = tmp_path_factory.mktemp("words")
    options = "experiment=whole_word_dwt", "noise.snrs=[0,clean]", "gpd.epochs=3", f"out={out}"
    return out, run("train", *demo.corpus, *options).stdout


def error_rates(out):
    results = json.loads((out / "results.json").read_text())["results"]
    return {(r["fusion"], r["snr"], r["training"], r["grammar"], r["matched"]): r["wer"] for r in results}


def test_the_model_has_the_papers_shape(words):
    model = Recognizer.load(words[0] / "model").model
    assert model.decoder.tree.sizes == [1] + [8] * 10
    for mixtures, features in ((model.audio, 39), (model.lips.mixtures, 45), (model.stack, 84)):
        assert mixtures.means.shape[2] == features
        gaussians = mixtures.weights.count_nonzero(1)
        assert gaussians[0] == 16 and gaussians[1:].max() == 2 and gaussians[1:].median() == 2


def test_the_run_prints_table_3_and_draws_figure_5(words):
    (out, printed), wer = words, error_rates(words[0])
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in printed.splitlines()]
    for grammar, training in product((True, False), ("Viterbi", "GPD")):
        (row,) = (row for row in rows if row[:2] == ["with grammar" if grammar else "no grammar", training])
        rates = [wer[mode, "clean", training.lower(), grammar, False] for mode in ("audio", "video", "stack")]
        assert [cell.split()[0] for cell in row[2:]] == [f"{100 - rate:.1f}" for rate in rates]
        assert rates[0] < 5 and rates[1] < 40
    matched = {mode: wer[mode, 0, "viterbi", True, True] for mode in ("audio", "stack")}
    assert matched["stack"] < matched["audio"] < wer["audio", 0, "gpd", True, False]
    assert Image.open(out / "matched_noise.png").width > 800


def test_the_saved_gaussians_are_those_of_gpds_best_epoch_on_dev(words):
    state = torch.load(words[0] / "checkpoints/gpd-video/last.ckpt")["state_dict"]
    (log,) = (words[0] / "logs/gpd-video").glob("*/metrics.csv")
    epochs = [row for row in csv.DictReader(log.read_text().splitlines()) if row["val_errors"]]
    assert len(epochs) == 3 and state["fewest"][0] == pytest.approx(min(float(row["val_errors"]) for row in epochs))
    saved = Recognizer.load(words[0] / "model").model.lips.mixtures
    moved = (saved.means - state["start.means"]) / state["start.variances"].sqrt()
    torch.testing.assert_close(moved, state["kept"][..., :45], atol=1e-4, rtol=0)
    assert moved.abs().max() > 0.02


def test_decoding_a_matched_model_with_no_grammar_repeats_the_runs_figure(demo, words, tmp_path):
    options = "fusion=stack", "grammar=false", "noise.kind=same_speaker", "noise.snr=0", f"out={tmp_path}"
    run("decode", f"model={words[0]}/matched/snr0", *demo.corpus, *options)
    result = json.loads((tmp_path / "results.json").read_text())
    assert result["wer"] == error_rates(words[0])["stack", 0, "viterbi", False, True]
    assert result["matched"] and not result["grammar"] and "same speaker" in result["noise"]


def test_realigning_the_stacked_features_leaves_the_audio_models_segmentation(demo, words, shelf):
    """Or the lips would have a hand in the audio-only models of matched noise."""
    recognizer = Recognizer.load(words[0] / "model")
    model, inventory = recognizer.model, Inventory(recognizer.model.decoder.tree.sizes, contextual=False)
    utterance = Utterance("a", demo.clips[0], tuple(demo.texts[demo.clips[0]].split()))
    ((recording,),) = recognizer.reader(["stack"]).batches([utterance], "Reading")
    (heard,) = prepare_batches([[shelf.store(recording)]], model.hear, model.decoder.language, inventory)
    before, (both,) = heard.alignment.clone(), with_lips(model.lips, [heard])
    both.align(model.stack, inventory.tying(model.decoder.tree))
    assert heard.alignment.equal(before) and not both.alignment.equal(before)


def test_a_word_takes_a_frame_for_each_state_and_an_untrained_word_is_named(demo, words, tmp_path):
    recognizer, samples = Recognizer.load(words[0] / "model"), read_sound(demo.clips[0]).samples[8000:]
    fits, short = (write_wav(tmp_path / f"{frames}.wav", samples[: 160 * frames - 80]) for frames in (16, 15))
    assert [round(word.end - word.start, 2) for word in recognizer.align(fits, "one two")[0].timed_words] == [0.08] * 2
    with pytest.raises(AvsrError, match=r"15\.wav is too short"):
        recognizer.align(short, "one two")
    with pytest.raises(AvsrError, match="no words for eleven"):
        recognizer.align(fits, "eleven")
    (tmp_path / "my.dict").write_text("eleven IH L EH V AH N\n")
    with pytest.raises(AvsrError, match="Leave out lexicon="):
        Recognizer.load(words[0] / "model", lexicon=tmp_path / "my.dict")


def test_frames_with_no_picture_are_left_to_the_audio(demo, words, tmp_path):
    recognizer, clip = Recognizer.load(words[0] / "model"), max(demo.clips, key=lambda clip: len(demo.texts[clip]))
    cut = write_video(tmp_path / "cut.mkv", read_pictures(clip)[:5], samples=read_sound(clip).samples)
    for mode in ("stack", "bayesian"):
        assert recognizer.transcribe(cut, Fusion(mode=mode, snr=math.inf))[0].text == demo.texts[clip]


def test_the_gpd_loss_is_the_sigmoid_of_the_best_rivals_lead_and_has_its_gradient(words, monkeypatch):
    """Against every path of a choice between two words, in a frame more than they have states."""
    own = Recognizer.load(words[0] / "model")
    decoder = own.model.decoder
    choice = Decoder(
        replace(decoder.language, grammar=Grammar.from_slots([["one", "two"]])), decoder.tree, decoder.transitions
    )
    contest = gpd.Contest(replace(own, model=own.model.with_parts(decoder=choice)), "audio")
    monkeypatch.setattr(gpd, "HANDICAPS", (1e3,))
    scores = (torch.randn(9, 81, generator=torch.Generator().manual_seed(0)) / contest.scale).requires_grad_()

    def best(word):
        states, stay, leave = decoder.tree.roots[decoder.language.phonemes.index(word)], *decoder.transitions.buffers()
        rows = [(sorted([*states, state]), stay[state]) for state in states]
        rows += [(row, leave[0] + math.log(0.5)) for row in ([0, *states], [*states, 0])]
        return (
            max(contest.scale * scores[range(9), row].sum() + extra for row, extra in rows) + leave[list(states)].sum()
        )

    case = gpd.Case(("one",), choice.compile(Grammar.from_sentence(["one"])), scores, torch.ones(9))
    (loss,) = contest.losses(scores, [case], spread=1 / contest.scale)
    expected = ((best("two") - best("one")) / gpd.SOFTNESS).sigmoid()
    torch.testing.assert_close(loss, expected, atol=1e-3, rtol=0)
    torch.testing.assert_close(
        *(torch.autograd.grad(value, scores)[0] for value in (loss, expected)), atol=1e-4, rtol=0.01
    )


@pytest.mark.parametrize("units", ["words", "phonemes"])
def test_another_model_gives_the_first_segmentation(demo, words, shelf, units):
    """With the same units every state is kept, and with others every word's times."""
    pupil, teacher = (
        Recognizer.load(path) for path in (words[0] / "model", words[0] / "model" if units == "words" else demo.model)
    )
    model, clips = pupil.model, demo.clips[:4]
    utterances = [Utterance(clip.stem, clip, tuple(demo.texts[clip].split())) for clip in clips]
    (recordings,) = Reader(None, True, None).batches(utterances, "Reading")
    inventory = Inventory(model.decoder.tree.sizes, contextual=False)
    (batch,) = prepare_batches([list(map(shelf.store, recordings))], model.hear, model.decoder.language, inventory)
    segment_by(teacher.model, [batch], model.decoder.language, inventory)
    tying = inventory.tying(model.decoder.tree)
    given = tying[batch.alignment]
    if units == "words":
        batch.align(model.audio, tying)
        assert given.equal(tying[batch.alignment])
    aligned = teacher.align(clips, [demo.texts[clip] for clip in clips], "audio")
    for states, recording, transcript in zip(given.split(batch.lengths.tolist()), recordings, aligned, strict=True):
        for word in transcript.timed_words:
            inside = states[(recording.times > word.start + 0.03) & (recording.times < word.end - 0.04)]
            assert {model.decoder.language.phonemes[unit] for unit in model.phoneme_of_state[inside]} == {word.text}


def test_the_background_is_the_same_speakers_other_speech_from_the_same_split(tmp_path):
    pitches, utterances = {}, []
    for number, (split, speaker, take) in enumerate(product(("train", "test"), "ab", range(3))):
        name, pitches[split, speaker, take] = f"{split}{speaker}{take}", 300 + 200 * number
        tone = 0.1 * np.sin(2 * np.pi * pitches[split, speaker, take] * np.arange(8000) / 16000)
        utterances.append(Utterance(name, write_wav(tmp_path / f"{name}.wav", tone), (), speaker, split))
    utterances.append(Utterance("broken", tmp_path / "absent.wav", (), "b", "test"))
    speech = np.full(16000, 0.1, np.float32)
    added, again = (
        SameSpeaker(order, 0).add_to(speech, "testb1", 6) - speech for order in (utterances, utterances[::-1])
    )
    spectrum = abs(np.fft.rfft(added))
    assert {key for key, pitch in pitches.items() if spectrum[pitch] > spectrum.max() / 10} == {
        ("test", "b", 0),
        ("test", "b", 2),
    }
    assert 10 * np.log10(0.01 / np.mean(added**2)) == pytest.approx(6, abs=1e-3)
    np.testing.assert_array_equal(added, again)


def test_wavelets_feed_the_kernel_heads_and_gpd_moves_triphones(demo, words, tmp_path):
    options = "experiment=tbm_paper", "vision.features=dwt", "evidence.votes=soft", "gpd.epochs=2", *QUICK
    run("train", *demo.corpus, *options, f"bootstrap={words[0]}/model", f"out={tmp_path}")
    wer = error_rates(tmp_path)
    assert wer["audio", "clean", "gpd", True, False] < 5 and wer["video", "clean", "gpd", True, False] < 60
    assert Recognizer.load(tmp_path / "model").model.decoder.tree.contextual
    assert torch.load(tmp_path / "checkpoints/gpd-stack/last.ckpt")["state_dict"]["changes"].any()


def test_a_whole_word_model_adapts_all_of_its_gaussians_and_gpd_stops_when_it_gains_nothing(demo, words, tmp_path):
    idle = "gpd.epochs=9", "gpd.patience=2", "gpd.rate=1e-30"
    run("train", *demo.corpus, *QUICK, *idle, f"init={words[0]}/model", f"out={tmp_path}")
    assert torch.load(tmp_path / "checkpoints/gpd-audio/last.ckpt")["epoch"] <= 2
    old, new = (Recognizer.load(out / "model").model.state_dict() for out in (words[0], tmp_path))
    moved = {name for name in old if not old[name].allclose(new[name])}
    assert moved == {"audio.means", "lips.mixtures.means", "stack.means"}
    assert error_rates(tmp_path)["stack", "clean", "gpd", True, False] < 10


def test_too_many_words_are_refused_before_any_file_is_read(tmp_path):
    text = " ".join(map("".join, combinations("abcdefghijklmnop", 3)))
    (tmp_path / "m.tsv").write_text(f"path\ttext\tsplit\nabsent.mp4\t{text}\ttrain\nother.mp4\tabc\tdev\n")
    options = "corpus=manifest", "corpus.path=m.tsv", "experiment=whole_word_geometric"
    assert "560 different words" in run("train", *options, cwd=tmp_path, fails=True).stderr
