"""Training in two processes."""

import json

import pytest
import safetensors.torch
import torch
from helpers import TINY, run

from avsr import Recognizer

TWO = "trainer.devices=2", "device=cpu"


def rates(out):
    return {(r["fusion"], r["snr"]): r["wer"] for r in json.loads((out / "results.json").read_text())["results"]}


def test_statistics_summed_over_two_ranks_give_the_model_of_one(demo, tmp_path):
    options = *demo.corpus, "experiment=tbm_paper", *TINY, "heads.landmarks=128"
    run("train", *options, *TWO, f"out={tmp_path}/two")
    run("train", *options, "device=cpu", f"out={tmp_path}/one")
    one, two = (safetensors.torch.load_file(tmp_path / name / "model/tensors.safetensors") for name in ("one", "two"))
    for name in ("audio.means", "audio.weights", "transitions.stay", "lips.heads.bias", "stack.weights"):
        values = (model[name].flatten().sort().values for model in (one, two))  # a tie may renumber the tied states
        torch.testing.assert_close(*values, atol=1e-3, rtol=1e-3, msg=name)
    assert rates(tmp_path / "two") == pytest.approx(rates(tmp_path / "one"), abs=1)


def test_two_ranks_descend_through_every_stage_to_the_wer_of_one(learned, tmp_path):
    options = "trainer.max_epochs=16", "learning.fusion_epochs=6", "noise.snrs=[clean]", "heads.landmarks=128"
    process = run("train", *learned.corpus, *options, *TWO, "gpd.epochs=1", f"out={tmp_path}")
    one, two = rates(learned.out), rates(tmp_path)
    assert process.stdout.count("Word error rate") == process.stderr.count("Saved ") == 1
    for mode, noise in (("audio", 2), ("auto", 2), ("video", 8)):  # of about 110 words
        assert two[mode, "clean"] <= one[mode, "clean"] + noise, mode
    assert Recognizer.load(tmp_path / "model").card.training == "gpd"


def test_a_rank_that_fails_stops_the_others_with_its_message(tmp_path):
    errors = run("train", "corpus=grid", f"corpus.path={tmp_path}", *TWO, f"out={tmp_path}/run", fails=True).stderr
    assert "holds no GRID clips" in errors
