"""The stage that trains the heads, the vote temperature and the reliabilities through the fusion layer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from avsr.model.lips import LipReader
from avsr.model.modes import Point
from avsr.model.scores import Scores
from avsr.model.system import Model
from avsr.settings import TrainSettings
from avsr.training.batch import UNALIGNED
from avsr.training.descent import Descent
from avsr.training.encoders import frame_loss
from avsr.training.examples import Aligned, Example, Spoiler, as_stranger, new_chance
from avsr.vision.corruption import jiggle

NOISES = {"none": 0.2, "babble": 0.42, "hiss": 0.1, "talker": 0.06, "rival": 0.22}  # the hardest to tell from bad video
DAMAGE = {"none": 0.63, "swapped": 0.09, "spliced": 0.14, "covered": 0.06, "misframed": 0.04, "blurred": 0.04}
STRANGERS = 0.07  # of the files
STANDARDISING_FILES = 48
RATE = 0.01
HEAD_RATE = 0.002
WEIGHT_DECAY = 0.01
AS_LEARNED = Point(mode="auto", lambda_a=1, lambda_v=1)
Sample = tuple[Example, bool]  # and whether its video still shows what is said


@dataclass(frozen=True)
class Spoiled(Dataset[Sample]):
    """Whole utterances with either stream, or both, corrupted. With `fixed`, each is corrupted the same every time."""

    examples: Sequence[Aligned]
    spoiler: Spoiler
    reframe: bool
    fixed: bool = False

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: int) -> Sample:
        recording, states = example = self.examples[index].load()
        with torch.random.fork_rng([], enabled=self.fixed):
            if self.fixed:
                torch.default_generator.manual_seed(index)
            chance = new_chance()
            if chance.random() < STRANGERS:
                return as_stranger(example, chance), False
            recording, damage = self.spoiler.video(self.spoiler.sound(recording, chance, NOISES), DAMAGE, chance)
            if self.reframe and recording.mouths:  # or lips that the encoder has learned by heart would seem too good
                recording = replace(recording, mouths=jiggle(recording.mouths))
        return Example(recording, states), damage in ("none", "blurred")


class FusionStage(Descent):
    """The loss is the cross-entropy of the fused scores, plus that of the lips alone, which `fusion=video` needs."""

    name, title = "fusion", "Fusion"
    collate = list
    whole_model = True

    def __init__(self, model: Model, settings: TrainSettings) -> None:
        super().__init__(settings.learning.batch_size // 2, RATE, WEIGHT_DECAY)
        assert isinstance(model.lips, LipReader)
        self.model, self.lips = model, model.lips

    def groups(self) -> list[dict[str, Any]]:
        return [
            {"params": unfrozen(self.model.arbiter, self.lips.voting, self.lips.conjunction)},
            {"params": unfrozen(self.lips.heads, self.lips.state_head), "lr": HEAD_RATE},
        ]

    def loss(self, batch: list[Sample]) -> dict[str, Tensor]:
        scores, states = score_samples(self.model, batch)
        readable = torch.tensor([sound for _, sound in batch]).repeat_interleave(scores.lengths).to(self.device)
        fused, alone = (self.model.terms(scores, mode) for mode in ("auto", "video"))
        assert alone.seen is not None
        return {
            "fused": state_loss(self.model, fused.weighted(AS_LEARNED), states),
            "video": state_loss(self.model, alone.seen, torch.where(readable, states, UNALIGNED)),
        }


def standardise_cues(model: Model, examples: Spoiled) -> None:
    """From a sample. The state head knows nothing yet, so the cues that depend on it get a spread of about one."""
    assert model.arbiter
    sample = [examples[index] for index in range(0, len(examples), len(examples) // STANDARDISING_FILES + 1)]
    cues = model.evidence(score_samples(model, sample)[0], "auto").cues
    assert cues is not None
    model.arbiter.reliability.standardise(cues)


def score_samples(model: Model, batch: Sequence[Sample]) -> tuple[Scores, Tensor]:
    """The streams' scores, and the right states [frames]."""
    scores = model.score([example.recording for example, _ in batch], ["auto"])
    return scores, torch.cat([example.states for example, _ in batch]).to(model.device)


def state_loss(model: Model, log_likelihoods: Tensor, states: Tensor) -> Tensor:
    assert model.arbiter
    return frame_loss(log_likelihoods + model.arbiter.prior.log(), states, smoothing=0)


def unfrozen(*modules: nn.Module | None) -> list[Tensor]:
    return [parameter.requires_grad_() for module in modules if module for parameter in module.parameters()]
