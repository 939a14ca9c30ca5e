import json

import numpy as np
import pytest
import torch
from helpers import read_pictures, run, write_video, write_wav
from scipy.signal import resample_poly

from avsr import Recognizer
from avsr.hmm.adaptation import adapt_means
from avsr.hmm.mixtures import GaussianMixtures, MixtureStatistics
from avsr.media import read_sound
from avsr.scoring import count_edits


def test_heard_gaussians_reach_their_own_frames_and_the_rest_move_with_them():
    generator = torch.Generator().manual_seed(0)
    means = 3 * torch.randn(60, 1, 2, generator=generator)
    prior = GaussianMixtures(torch.ones(60, 1), means, torch.ones(60, 1, 2))
    truth = means[:, 0] @ torch.tensor([[0.9, 0.3], [-0.2, 1.1]]) + torch.tensor([2.0, -1.0])
    truth[0] += 1.5  # which no shared map explains
    states, statistics = torch.arange(40).repeat(1000), MixtureStatistics(prior)
    statistics.accumulate(truth[states] + torch.randn(len(states), 2, generator=generator), states)
    assert (adapt_means(prior, statistics, 10).means[:, 0] - truth).abs().max() < 0.3
    assert torch.equal(adapt_means(prior, MixtureStatistics(prior), 10).means, means)


@pytest.mark.parametrize("system", ["demo", "learned"])
def test_adapting_mends_both_streams_for_a_stranger(system, request, tmp_path):
    first, rows = request.getfixturevalue(system), {}
    for number, (clip, text) in enumerate(list(first.texts.items())[:80]):
        pictures = [np.roll(255 - picture, 5, axis=0) for picture in read_pictures(clip)]
        voice, times = resample_poly(read_sound(clip).samples, 3, 4), [30 * n for n in range(len(pictures))]
        rows[write_video(tmp_path / f"{number}.mkv", pictures, times, voice)] = text
    train, test = list(rows)[:60], list(rows)[60:]
    (tmp_path / "m.tsv").write_text("\n".join(["path\ttext\tsplit", *(f"{p}\t{rows[p]}\ttrain" for p in train)]))
    corpus = "corpus=manifest", "corpus.path=m.tsv", "corpus.mouth_only=true"

    run("train", f"init={first.model}", *corpus, "noise.snrs=[clean]", "out=run", cwd=tmp_path)

    for mode in ("audio", "video"):
        before, after = (
            count_edits([rows[p].split() for p in test], [t.words for t in Recognizer.load(m).transcribe(test, mode)])
            for m in (first.model, tmp_path / "run/model")
        )
        assert after[:, 1:].sum() < 2 / 3 * before[:, 1:].sum(), mode
    cards = [json.loads((model / "model.json").read_text()) for model in (first.model, tmp_path / "run/model")]
    assert set(cards[0]["trained_on"]) < set(cards[1]["trained_on"]) and cards[0]["evidence"] == cards[1]["evidence"]


def test_a_model_that_reads_lips_is_not_adapted_on_sound_alone(demo, tmp_path):
    rows = [f"{write_wav(tmp_path / f'{n}.wav', np.ones(9 + n) / 2)}\tone" for n in range(12)]
    (tmp_path / "m.tsv").write_text("\n".join(["path\ttext", *rows]))
    options = f"init={demo.model}", "corpus=manifest", "corpus.path=m.tsv"
    assert "needs video" in run("train", *options, cwd=tmp_path, fails=True).stderr


def test_adapting_never_replaces_its_own_start(demo):
    options = f"init={demo.model}", f"out={demo.out}", "overwrite=true"
    assert "would replace it" in run("train", *demo.corpus, *options, fails=True).stderr
