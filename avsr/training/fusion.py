"""The stage that trains the heads, the vote temperature and the reliabilities through the fusion layer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import Dataset

from avsr.model.system import Model
from avsr.settings import TrainSettings
from avsr.training.batch import UNALIGNED
from avsr.training.descent import Descent
from avsr.training.encoders import frame_loss
from avsr.training.examples import Example, Spoiler, new_chance
from avsr.vision.corruption import jiggle

DAMAGE = {"none": 0.6, "swapped": 0.16, "covered": 0.08, "misframed": 0.08, "blurred": 0.08}
RATE = 0.01
WEIGHT_DECAY = 0.01
Sample = tuple[Example, bool]  # and whether its video still shows what is said


class Spoiled(Dataset[Sample]):
    """Whole utterances with either stream, or both, corrupted. With `fixed`, each is corrupted the same every time."""

    def __init__(self, examples: Sequence[Example], spoiler: Spoiler, reframe: bool, fixed: bool = False) -> None:
        self.examples, self.spoiler, self.reframe, self.fixed = examples, spoiler, reframe, fixed

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: int) -> Sample:
        recording, states = self.examples[index]
        with torch.random.fork_rng([], enabled=self.fixed):
            if self.fixed:
                torch.default_generator.manual_seed(index)
            chance = new_chance()
            recording, damage = self.spoiler.video(self.spoiler.sound(recording, chance), DAMAGE, chance)
            if self.reframe and recording.mouths:  # or lips that the encoder has learned by heart would seem too good
                recording = replace(recording, mouths=jiggle(recording.mouths))
        return Example(recording, states), damage in ("none", "blurred")


class FusionStage(Descent):
    """The loss is the cross-entropy of the fused scores, plus that of the lips alone, which `fusion=video` needs."""

    name, title = "fusion", "Fusion"
    collate = list

    def __init__(self, model: Model, settings: TrainSettings) -> None:
        super().__init__(settings.learning.batch_size // 2, RATE, WEIGHT_DECAY, settings.seed)
        assert model.lips and model.arbiter
        self.model, self.arbiter = model, model.arbiter
        for part in (model.lips.heads, model.lips.voting, model.lips.state_head, model.lips.conjunction, model.arbiter):
            assert part
            part.requires_grad_()

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch  # the front ends move what they need

    def loss(self, batch: list[Sample]) -> dict[str, Tensor]:
        scores = self.model.score([example.recording for example, _ in batch], ["auto"])
        states = torch.cat([example.states for example, _ in batch]).to(self.device)
        readable = torch.tensor([sound for _, sound in batch]).repeat_interleave(scores.lengths).to(self.device)
        fused, alone = self.model.terms(scores, "auto"), self.model.terms(scores, "video")
        assert fused.seen is not None and alone.seen is not None
        log_prior = self.arbiter.prior.log()
        return {
            "fused": frame_loss(fused.heard + fused.seen + log_prior, states, smoothing=0),
            "video": frame_loss(alone.seen + log_prior, torch.where(readable, states, UNALIGNED), smoothing=0),
        }
