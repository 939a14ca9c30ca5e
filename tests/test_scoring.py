from pathlib import Path

import numpy as np
import pytest
from scipy.stats import bootstrap

from avsr.corpus import Utterance
from avsr.scoring import evaluate, right_words, snr_gain
from avsr.settings import CLEAN


def score(rows):
    utterances = [Utterance("", Path(), tuple(said.split()), speaker) for speaker, said, _ in rows]
    return evaluate(utterances, [heard.split() for _, _, heard in rows])


def test_counts_worked_by_hand():
    result = score([("a", "x y z", "x q z"), ("a", "x y", ""), ("b", "x y z", "x y z"), ("b", "", "q q")])
    assert (result.words, result.substitutions, result.deletions, result.insertions) == (8, 1, 2, 2)
    assert (result.wer, result.sentence_errors, result.sentence_error_rate) == (62.5, 3, 75)
    assert {name: rates.wer for name, rates in result.speakers.items()} == pytest.approx({"a": 60, "b": 200 / 3})


def test_the_interval_agrees_with_scipys_bootstrap():
    errors = np.random.default_rng(0).binomial(5, 0.2, 200)
    result = score([("a", "x " * 5, "q " * wrong + "x " * (5 - wrong)) for wrong in errors])
    expected = bootstrap([20 * errors], np.mean, method="percentile", rng=1).confidence_interval
    assert result.wer_interval == pytest.approx(expected, abs=0.4)


def test_gain_is_read_off_the_audio_curve():
    audio = {CLEAN: 0, 30: 2, 20: 2, 10: 42, 0: 82}
    assert snr_gain(audio, 10, 22) == 5
    assert snr_gain(audio, 10, 62) == -5
    assert snr_gain(audio, 10, 1) is None
    assert snr_gain(audio, 30, 2) == 0


def test_each_hypothesis_word_is_marked_right_or_wrong():
    marks = right_words([["a", "b", "c"], ["d", "e"], ["f"]], [["a", "x", "c", "y"], ["e"], []])
    assert marks == [True, False, True, False, True]
