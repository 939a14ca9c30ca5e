"""Real video, end to end, on a part of GRID."""

import json

import pytest
from helpers import train_on_half_of_grid

from avsr import Recognizer


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    return train_on_half_of_grid(data, tmp_path_factory.mktemp("grid"), "experiment=tbm_paper")


def test_whole_words_are_found_with_no_lexicon_and_read_from_wavelets(data, tmp_path):
    out = train_on_half_of_grid(data, tmp_path, "experiment=whole_word_dwt", "gpd.epochs=3", "noise.snrs=[clean,0]")
    results = json.loads((out / "results.json").read_text())["results"]
    wer = {(r["fusion"], r["snr"], r["training"]): r["wer"] for r in results if r["grammar"]}
    assert wer["audio", "clean", "viterbi"] < 5 and wer["stack", 0, "viterbi"] < wer["audio", 0, "viterbi"]
    assert wer["video", "clean", "gpd"] < wer["video", "clean", "viterbi"] < 30


def test_fusion_beats_audio_in_babble_and_costs_little_on_clean_audio(trained):
    wer = {(r["fusion"], r["snr"]): r["wer"] for r in json.loads((trained / "results.json").read_text())["results"]}
    assert wer["audio", "clean"] < 4
    for mode in ("bayesian", "consonant", "stack", "stack_consonant", "auto"):
        assert wer[mode, 9.55] < 0.7 * wer["audio", 9.55], mode
    for mode in ("bayesian", "consonant"):
        assert wer[mode, "clean"] <= wer["audio", "clean"] + 1, mode


def test_the_corpus_own_mpg_files_decode_like_their_re_encodings(trained, data):
    recognizer = Recognizer.load(trained / "model")
    originals = sorted((data / "grid/original").glob("*.mpg"))
    transcripts = recognizer.transcribe(originals, "bayesian")
    assert transcripts[0].text == "bin blue at f two now"
    again = recognizer.transcribe([data / f"grid/s1/{path.stem}.mp4" for path in originals], "bayesian")
    assert [transcript.words for transcript in transcripts] == [transcript.words for transcript in again]


def test_the_default_system_beats_both_streams_in_babble_without_being_told_the_snr(grid_run):
    wer = {(r["fusion"], r["snr"]): r["wer"] for r in json.loads((grid_run / "results.json").read_text())["results"]}
    assert wer["auto", 9.55] < min(wer["audio", 9.55], wer["video", 9.55], 8)
    assert wer["auto", "clean"] < 4 and wer["video", "clean"] < 20
