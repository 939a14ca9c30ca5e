"""Learned fusion on the synthetic corpus: missing, late and wrong video, and words' times and confidences."""

import json

import numpy as np
import pytest
import torch
from helpers import read_pictures, run, write_video, write_wav

from avsr import Fusion, Recognizer
from avsr.audio.noise import mix
from avsr.corpus import Utterance
from avsr.media import read_sound
from avsr.scoring import count_edits, right_words
from avsr.search import Graph
from avsr.training.reliability import Case, ReliabilityStage


@pytest.fixture(scope="module")
def recognizer(learned):
    return Recognizer.load(learned.model)


@pytest.fixture(scope="module")
def clips(learned):
    """The pictures, samples and words of some clips."""
    return [(read_pictures(c), read_sound(c).samples, learned.texts[c].split()) for c in learned.clips[:16]]


def hissing(samples, snr):
    return mix(samples, np.random.default_rng(0).normal(size=len(samples)), snr)


def errors(clips, transcripts):
    return count_edits([words for *_, words in clips], [t.words for t in transcripts])[:, 1:].sum()


def test_auto_is_the_default_and_follows_the_better_stream(learned, recognizer):
    wer = {(r["fusion"], r["snr"]): r["wer"] for r in json.loads((learned.out / "results.json").read_text())["results"]}
    assert wer["auto", -4] <= min(wer["audio", -4] - 5, wer["video", -4] + 2) and wer["auto", "clean"] < 3
    assert recognizer.transcribe(learned.clips[0], Fusion())[0].point.mode == "auto"


def test_auto_is_not_told_the_snr_and_does_not_depend_on_the_batch(learned, clips, tmp_path, device):
    recognizer = Recognizer.load(learned.model, device)
    files = [write_video(tmp_path / f"{n}.mkv", p, samples=hissing(s, -5)) for n, (p, s, _) in enumerate(clips[:5])]
    alone = [recognizer.transcribe(file, Fusion(mode="auto", snr="clean"))[0] for file in files]
    together = recognizer.transcribe(files[::-1], Fusion(mode="auto", snr=-5))[::-1]
    assert [(t.words, t.point, t.offset) for t in alone] == [(t.words, t.point, t.offset) for t in together]


def test_with_one_stream_the_words_are_exactly_that_streams(recognizer, clips, tmp_path):
    for n, (pictures, samples, _) in enumerate(clips[:4]):
        noisy = hissing(samples, -10)
        unseen = write_wav(tmp_path / f"{n}.wav", noisy / abs(noisy).max() / 2)
        (heard,), (expected,) = (
            recognizer.transcribe(unseen),
            recognizer.transcribe(unseen, Fusion(mode="audio", snr=0)),
        )
        assert (heard.missing, heard.timed_words) == ("video", expected.timed_words)
        for name, silence in (("none", None), ("zeros", 0 * samples)):
            unheard = write_video(tmp_path / f"{n}{name}.mkv", pictures, samples=silence)
            (seen,), (expected,) = recognizer.transcribe(unheard), recognizer.transcribe(unheard, "video")
            assert seen.words and (seen.missing, seen.timed_words) == ("audio", expected.timed_words)


@pytest.mark.parametrize("late", [-0.28, 0, 0.2])
def test_an_offset_is_found_and_undone(late, recognizer, clips, tmp_path):
    def decode(late):
        files = [
            write_video(tmp_path / f"{n}.mkv", p, range(300, 300 + 40 * len(p), 40), hissing(s, 0), 0.3 - late)
            for n, (p, s, _) in enumerate(clips)
        ]
        return recognizer.transcribe(files)

    shifted = decode(late)
    assert [transcript.offset for transcript in shifted] == pytest.approx([late] * len(clips), abs=0.045)
    assert errors(clips, shifted) <= errors(clips, decode(0)) + 2


def test_the_video_of_another_sentence_is_not_believed(recognizer, clips, tmp_path):
    files = [write_video(tmp_path / f"{n}.mkv", clips[n - 1][0], samples=clips[n][1]) for n in range(len(clips))]
    assert errors(clips, recognizer.transcribe(files, "video")) > 30
    assert errors(clips, recognizer.transcribe(files)) <= errors(clips, recognizer.transcribe(files, "audio")) + 1


def test_words_have_times_from_the_start_of_the_file(learned, clips, tmp_path):
    _, samples, words = clips[0]
    write_video(tmp_path / "a.mkv", clips[0][0], range(2000, 2000 + 40 * len(clips[0][0]), 40), samples, 2.2)
    run("decode", f"model={learned.model}", "input=a.mkv", "out=.", cwd=tmp_path)
    timed = json.loads((tmp_path / "words.jsonl").read_text())["words"]
    loud = 0.2 + np.flatnonzero(abs(samples) > 0.05 * abs(samples).max()) / 16000
    edges = [time for word in timed for time in (word["start"], word["end"])]
    assert [word["text"] for word in timed] == words and edges == sorted(edges)
    assert (edges[0], edges[-1]) == pytest.approx((loud[0], loud[-1]), abs=0.12)


def test_the_snr_is_estimated_without_a_pause(recognizer, clips, tmp_path):
    speech = [samples[np.convolve(np.abs(samples), np.ones(320), "same") > 3] for _, samples, _ in clips[:6]]
    files = [write_wav(tmp_path / f"{n}.wav", samples) for n, samples in enumerate(speech)]
    assert [transcript.snr for transcript in recognizer.transcribe(files, "audio")].count(np.inf) >= 4


def test_wrong_words_get_lower_confidences(recognizer, clips, tmp_path):
    snrs = -12, -10, -8, -6, np.inf
    sounds = [hissing(samples, snr) for snr in snrs for _, samples, _ in clips]
    files = [write_wav(tmp_path / f"{n}.wav", sound / abs(sound).max() / 2) for n, sound in enumerate(sounds)]
    transcripts = recognizer.transcribe(files, "audio")
    right = np.array(right_words([words for *_, words in clips] * len(snrs), [t.words for t in transcripts]))
    confidence = np.array([word.confidence for t in transcripts for word in t.timed_words])
    assert (~right).sum() > 5 and confidence[~right].mean() < confidence[right].mean() - 0.1


def test_the_sentence_loss_gains_nothing_by_shrinking_all_scores(learned, recognizer):
    clips = learned.clips[:2]
    utterances = [Utterance(clip.stem, clip) for clip in clips]
    model = recognizer.model
    evidence = model.evidence(next(recognizer.score(utterances, ["auto"])), "auto")
    wrong = Graph.join([model.decoder.compile(model.decoder.language.grammar.only(["one"]))] * 2)
    size = torch.ones((), requires_grad=True)
    scaled = evidence._replace(heard=size * evidence.heard, plausibility=None)
    loss = ReliabilityStage(model).loss(Case(scaled, torch.zeros(len(evidence.heard)).long(), wrong))["sentences"]
    assert loss > 1 and torch.autograd.grad(loss, size)[0].abs() < 0.05
