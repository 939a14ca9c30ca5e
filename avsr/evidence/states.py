"""Evidence about context-dependent states, which are too many to vote on in pairs."""

import torch
from torch import Tensor, nn

LOG_RANGE = 30.0  # a state further than this below the best one is no less likely for it


class StateHead(nn.Module):
    """One multi-class head: mapped features [..., features] to likelihoods [..., states], of which the best is 1."""

    def __init__(self, features: int, states: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(states, features))
        self.bias = nn.Parameter(torch.zeros(states))

    def forward(self, features: Tensor) -> Tensor:
        scores = nn.functional.linear(features, self.weight, self.bias)
        return (scores - scores.amax(-1, keepdim=True)).clamp(min=-LOG_RANGE).exp()


class Conjunction(nn.Module):
    """The conjunctive combination of a source about phonemes with a source about their states.

    A single state's plausibility is the product of the two sources'. Sources that read the same lips are not
    independent, so the phonemes' is raised to a learnable power. phoneme_of_state: [states] integers.
    """

    phoneme_of_state: Tensor

    def __init__(self, phoneme_of_state: Tensor) -> None:
        super().__init__()
        self.register_buffer("phoneme_of_state", phoneme_of_state, persistent=False)
        self.log_power = nn.Parameter(torch.tensor(0.0))

    def forward(self, phonemes: Tensor, states: Tensor) -> Tensor:
        """Plausibilities [..., phonemes] and [..., states] to [..., states]."""
        weighted = phonemes.pow(self.log_power.exp())
        return states * weighted.gather(-1, self.phoneme_of_state.expand(*weighted.shape[:-1], -1))
