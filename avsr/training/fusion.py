"""The stage that trains the heads, the vote temperature and the reliabilities through the fusion layer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from avsr.model.modes import Point
from avsr.model.scores import Scores
from avsr.model.system import Model
from avsr.settings import TrainSettings
from avsr.training.batch import UNALIGNED
from avsr.training.descent import Descent
from avsr.training.encoders import frame_loss
from avsr.training.examples import Example, Spoiler, new_chance
from avsr.vision.corruption import jiggle

DAMAGE = {"none": 0.56, "swapped": 0.12, "spliced": 0.1, "covered": 0.08, "misframed": 0.07, "blurred": 0.07}
RATE = 0.01
HEAD_RATE = 0.002
WEIGHT_DECAY = 0.01
Sample = tuple[Example, bool]  # and whether its video still shows what is said


@dataclass(frozen=True)
class Spoiled(Dataset[Sample]):
    """Whole utterances with either stream, or both, corrupted. With `fixed`, each is corrupted the same every time."""

    examples: Sequence[Example]
    spoiler: Spoiler
    reframe: bool
    fixed: bool = False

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
    precision = 32  # Gaussian scores do not survive less

    def __init__(self, model: Model, settings: TrainSettings) -> None:
        super().__init__(settings.learning.batch_size // 2, RATE, WEIGHT_DECAY, settings.seed)
        assert model.lips and model.arbiter
        self.model, self.lips, self.arbiter = model, model.lips, model.arbiter

    def groups(self) -> list[dict[str, Any]]:
        return [
            {"params": unfrozen(self.arbiter, self.lips.voting, self.lips.conjunction)},
            {"params": unfrozen(self.lips.heads, self.lips.state_head), "lr": HEAD_RATE},
        ]

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch  # the front ends move what they need

    def loss(self, batch: list[Sample]) -> dict[str, Tensor]:
        scores, fused, states = self.fuse(batch)
        readable = torch.tensor([sound for _, sound in batch]).repeat_interleave(scores.lengths).to(self.device)
        alone = self.model.terms(scores, "video").seen
        assert alone is not None
        return {
            "fused": self.frame_loss(fused, states),
            "video": self.frame_loss(alone, torch.where(readable, states, UNALIGNED)),
        }

    def fuse(self, batch: list[Sample]) -> tuple[Scores, Tensor, Tensor]:
        """The streams' scores, the fused ones [frames, states], and the right states [frames]."""
        scores = self.model.score([example.recording for example, _ in batch], ["auto"])
        fused = self.model.terms(scores, "auto").weighted(Point(mode="auto", lambda_a=1, lambda_v=1))
        return scores, fused, torch.cat([example.states for example, _ in batch]).to(self.device)

    def frame_loss(self, log_likelihoods: Tensor, states: Tensor) -> Tensor:
        return frame_loss(log_likelihoods + self.arbiter.prior.log(), states, smoothing=0)


def unfrozen(*modules: nn.Module | None) -> list[Tensor]:
    return [parameter.requires_grad_() for module in modules if module for parameter in module.parameters()]
