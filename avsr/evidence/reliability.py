"""Weights that vary with time (equation 7)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

HIDDEN = 48
START = (-1.6, -0.5, 3.0)  # λa near 0.2, λv near 0.6, and a video that is trusted


class Weights(NamedTuple):
    """Each is [..., 1]."""

    lambda_a: Tensor
    lambda_v: Tensor
    trust: Tensor  # in [0, 1], for `Discounting`


class Reliability(nn.Module):
    """A small network from what can be observed of the streams [..., cues] to each frame's `Weights`."""

    centre: Tensor
    spread: Tensor

    def __init__(self, cues: int) -> None:
        super().__init__()
        last = nn.Linear(HIDDEN, len(START))
        last.weight.data, last.bias.data = torch.zeros_like(last.weight), torch.tensor(START)
        self.layers = nn.Sequential(nn.Linear(cues, HIDDEN), nn.Tanh(), nn.Linear(HIDDEN, HIDDEN), nn.Tanh(), last)
        self.register_buffer("centre", torch.zeros(cues))
        self.register_buffer("spread", torch.ones(cues))

    def standardise(self, cues: Tensor) -> None:
        """Before training, take each cue's usual size from examples [examples, cues]. A constant one keeps its own."""
        spread = cues.std(0)
        self.centre, self.spread = cues.mean(0), torch.where(spread > 0.05, spread, 1)

    def forward(self, cues: Tensor) -> Weights:
        audio, video, trust = self.layers((cues - self.centre) / self.spread).split(1, dim=-1)
        return Weights(audio.exp(), video.exp(), trust.sigmoid())
