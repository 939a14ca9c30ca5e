"""Round-robin voting."""

import math

import torch
from torch import Tensor, nn

from avsr.evidence.discriminants import class_pairs


class Voting(nn.Module):
    """Margins [..., pairs] to a histogram of votes [..., classes].

    A hard vote goes whole to the pair's winner, or half to each in a tie. A soft vote is shared by a sigmoid with a
    learnable temperature, and passes gradients. Every class starts with `smoothing` votes, since one with none would
    have no plausibility and veto the audio.
    """

    transfer: Tensor
    base: Tensor

    def __init__(self, classes: int, soft: bool = False, temperature: float = 1.0, smoothing: float = 1.0) -> None:
        super().__init__()
        self.soft = soft
        self.log_temperature = nn.Parameter(torch.tensor(math.log(temperature)))
        first, second = nn.functional.one_hot(class_pairs(classes), classes).float()
        self.register_buffer("transfer", (first - second) / 2, persistent=False)
        self.register_buffer("base", torch.tensor((classes - 1) / 2 + smoothing), persistent=False)

    def forward(self, margins: Tensor) -> Tensor:
        # Each pair starts with half a vote each; a lean of ±1 moves it all to one side.
        lean = torch.tanh(margins / (2 * self.log_temperature.exp())) if self.soft else margins.sign()
        return lean @ self.transfer + self.base
