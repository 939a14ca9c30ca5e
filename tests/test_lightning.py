"""Checkpoints, resuming, logs and `trainer.*`, on a tiny synthetic corpus."""

import csv

import pytest
import safetensors.torch
import torch
from helpers import TINY, run

from avsr import Recognizer

KEEP_ALL = (
    "[{_target_:lightning.pytorch.callbacks.ModelCheckpoint,dirpath:kept,save_top_k:-1,save_on_train_epoch_end:true}]"
)
STOP = "[{_target_:lightning.pytorch.callbacks.EarlyStopping,monitor:val_loss,stopping_threshold:1000}]"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    corpus = "corpus=synthetic", "corpus.utterances=24", f"corpus.path={tmp_path_factory.mktemp('tiny')}"
    return [*corpus, *TINY, "trainer.max_epochs=3"]


def logged(out, stage, column):
    files = sorted((out / "logs" / stage).glob("*/metrics.csv"))
    return [row[column] for file in files for row in csv.DictReader(file.read_text().splitlines()) if row["val_loss"]]


def test_a_stopped_and_resumed_run_ends_as_an_unbroken_one(tiny, tmp_path):
    run("train", *tiny, "out=whole", f"trainer.callbacks={KEEP_ALL}", "trainer.check_val_every_n_epoch=5", cwd=tmp_path)
    assert len(list((tmp_path / "kept").glob("*.ckpt"))) >= 3
    assert len(list((tmp_path / "whole/checkpoints").glob("*/last.ckpt"))) == 3
    run("train", *tiny, "out=broken", f"trainer.callbacks={STOP}", cwd=tmp_path)
    assert logged(tmp_path / "broken", "encoders", "epoch") == ["0"]
    assert (
        "heads options differ"
        in run("train", *tiny, "out=broken", "resume=true", "heads.ridge=1", cwd=tmp_path, fails=True).stderr
    )

    run("train", *tiny, "out=broken", "resume=true", cwd=tmp_path)
    assert logged(tmp_path / "broken", "encoders", "epoch") == ["0", "1", "2"]
    whole, broken = (
        safetensors.torch.load_file(tmp_path / out / "model/tensors.safetensors") for out in ("whole", "broken")
    )
    torch.testing.assert_close(broken, whole)
    learned = ("lips.voting.log_temperature", "lips.state_head.weight", "arbiter.reliability.layers.4.weight")
    assert all(whole[name].any() for name in learned)  # each starts at zero


@pytest.mark.parametrize(
    "system",
    [
        "audio.features=mfcc vision.features=pca",
        "audio.augment=false evidence.learned=false",
        "hmm.units=words vision.features=geometric gpd.epochs=1",
    ],
)
def test_the_parts_combine_and_trainer_options_reach_lightning(system, tiny, tmp_path):
    options = ["trainer.logger=false", "trainer.enable_checkpointing=false", "+trainer.gradient_clip_val=1"]
    run("train", *tiny, *system.split(), *options, "learning.workers=1", f"out={tmp_path}")
    assert not list(tmp_path.rglob("*.ckpt")) and not (tmp_path / "logs").exists()
    assert ("auto" in Recognizer.load(tmp_path / "model").model.modes) == ("evidence" not in system)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("trainer.max_epoch=3", "'max_epoch'"),
        ("trainer.devices=0", "devices"),
        ("trainer.logger={_target_:no.Such}", "no.Such"),
        ("resume=true", "no checkpoints to resume"),
    ],
)
def test_a_wrong_option_is_refused_before_any_work(option, message, tmp_path):
    errors = run("train", "corpus=grid", "corpus.path=absent", option, cwd=tmp_path, fails=True).stderr
    assert message in errors and len(errors.splitlines()) == 1
