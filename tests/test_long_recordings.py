"""On the synthetic corpus, so that they run with no real recordings."""

import os

import numpy as np
import pytest
from helpers import write_wav

from avsr import AvsrError, Recognizer
from avsr.corpus import Utterance
from avsr.media import read_sound
from avsr.scoring import count_edits
from benchmarks.clips import Clip


@pytest.fixture(scope="module")
def recognizer(demo):
    return Recognizer.load(demo.model)


@pytest.fixture(scope="module")
def sounds(demo):
    return [read_sound(clip).samples / 2 for clip in demo.clips[:120:4]]  # one voice


def test_a_recording_past_the_limit_of_an_utterance_is_decoded_in_pieces(demo, recognizer, sounds, tmp_path):
    rounds = 320 * 16000 // sum(map(len, sounds)) + 1
    path = write_wav(tmp_path / "long.wav", np.concatenate(sounds * rounds))
    said = " ".join([demo.texts[clip] for clip in demo.clips[:120:4]] * rounds).split()
    (transcript,) = recognizer.transcribe(path)
    assert count_edits([said], [transcript.words])[0, 1:].sum() < 0.03 * len(said)
    times = [time for word in transcript.timed_words for time in (word.start, word.end)]
    assert times == sorted(times) and times[-1] == pytest.approx(rounds * sum(map(len, sounds)) / 16000, abs=1)
    (transcript,) = recognizer.transcribe(
        write_wav(tmp_path / "two pieces.wav", np.concatenate(sounds)[: 30 * 16000]), nbest=3
    )
    assert len({rival.text for rival in transcript.nbest}) == 3 and transcript.nbest[0].text == transcript.text
    with pytest.raises(AvsrError, match="longer than the limit of 300 seconds"):
        recognizer.align(path, "one")


@pytest.mark.parametrize("hiss", [0, 0.002])
def test_long_pauses_give_no_words_and_move_none(hiss, demo, recognizer, sounds, tmp_path):
    pause = np.zeros(40 * 16000)
    samples = np.concatenate([pause, sounds[0], pause, sounds[1], pause])
    path = write_wav(tmp_path / "a.wav", samples + np.random.default_rng(0).normal(0, hiss, len(samples)))
    (transcript,), parts = recognizer.transcribe(path), recognizer.transcribe(demo.clips[:8:4], "audio")
    assert transcript.words == parts[0].words + parts[1].words
    offsets = 40, 80 + len(sounds[0]) / 16000
    starts = [offset + word.start for offset, part in zip(offsets, parts, strict=True) for word in part.timed_words]
    assert [word.start for word in transcript.timed_words] == pytest.approx(starts, abs=0.1)


def test_a_long_file_is_read_as_its_pieces_are_asked_for(recognizer, sounds, tmp_path):
    path = write_wav(tmp_path / "a.wav", np.resize(np.concatenate(sounds), 600 * 16000))
    batches = recognizer.reader(["audio"]).pieces([Utterance("a", path)], "Reading")
    next(batches)
    os.truncate(path, path.stat().st_size // 2)
    pieces = [piece for batch in batches for piece in batch]
    assert "cut short" in pieces.pop().error
    assert pieces[-1].sound.end == pytest.approx(300, abs=1) and max(len(piece.times) for piece in pieces) <= 2150


@pytest.mark.parametrize("suffix", [".wav", ".flac"])
def test_a_file_that_is_cut_short_is_named_and_keeps_its_words_so_far(suffix, recognizer, sounds, tmp_path):
    samples, codec = np.resize(np.concatenate(sounds), (1, 60 * 16000)), {".wav": "pcm_s16le", ".flac": "flac"}[suffix]
    path, _ = Clip([], np.empty(0), samples, suffix=suffix, audio_codec=codec).write(tmp_path / "a")
    os.truncate(path, path.stat().st_size * 2 // 3)
    (transcript,) = recognizer.transcribe(path, keep_going=True)
    assert "is cut short" in transcript.error and transcript.timed_words[-1].end == pytest.approx(40, abs=2)


def test_steady_noise_is_not_aligned(recognizer, tmp_path):
    with pytest.raises(AvsrError, match=r"hum\.wav has only silence or steady noise"):
        recognizer.align(write_wav(tmp_path / "hum.wav", np.sin(np.arange(48000) / 51) / 4), "one two")
