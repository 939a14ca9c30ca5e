"""Mass functions over a frame Ω of classes, and what is done to their plausibilities.

Combining with a Bayesian source needs only each single class's plausibility, so that is what discounting and
ballooning work on. No power set is ever built.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class Mass(NamedTuple):
    """A mass function whose focal sets are single classes and Ω (equation 1)."""

    singletons: Tensor  # [..., classes]
    ignorance: Tensor  # [..., 1], the mass of Ω

    def plausibility(self, subsets: Tensor | None = None) -> Tensor:
        """Equation 3, for each single class [..., classes], or for masks `subsets` [sets, classes]: [..., sets]."""
        if subsets is None:
            return self.singletons + self.ignorance
        return self.singletons @ subsets.T.to(self.singletons) + self.ignorance * subsets.any(1)

    def belief(self, subsets: Tensor) -> Tensor:
        """Equation 2, for masks `subsets` [sets, classes]: [..., sets]."""
        return 1 - self.plausibility(~subsets)


class NestedMass(NamedTuple):
    """A mass function whose focal sets are nested. Its single classes' plausibilities say all there is to it."""

    contour: Tensor  # [..., classes]

    def plausibility(self, subsets: Tensor | None = None) -> Tensor:
        """As for `Mass`."""
        return self.contour if subsets is None else (self.contour[..., None, :] * subsets).amax(-1)

    def belief(self, subsets: Tensor) -> Tensor:
        return 1 - self.plausibility(~subsets)


class BayesianMass(nn.Module):
    """Equation 6: likelihoods [..., classes], normalised."""

    def forward(self, likelihoods: Tensor) -> Mass:
        total = likelihoods.sum(-1, keepdim=True)
        return Mass(likelihoods / total, torch.zeros_like(total))


class ConsonantMass(nn.Module):
    """Equation 11: the best class gets what it leads the second by, and Ω the rest. A tie is vacuous."""

    def forward(self, likelihoods: Tensor) -> Mass:
        values, classes = likelihoods.topk(2)
        ignorance = values[..., 1:] / values[..., :1]
        return Mass(torch.zeros_like(likelihoods).scatter(-1, classes[..., :1], 1 - ignorance), ignorance)


class FullConsonantMass(nn.Module):
    """Shafer's consonant function: a class is as plausible as its likelihood's ratio to the best one's."""

    def forward(self, likelihoods: Tensor) -> NestedMass:
        return NestedMass(likelihoods / likelihoods.amax(-1, keepdim=True))


class Discounting(nn.Module):
    """Shafer's discounting: a source keeps the share `reliability` of each mass, and Ω gets the rest."""

    def __init__(self, reliability: float = 1.0) -> None:
        super().__init__()
        self.reliability = reliability

    def forward(self, plausibility: Tensor, trust: Tensor | float = 1.0) -> Tensor:
        """plausibility: [..., classes]. trust: [..., 1] in [0, 1], a further discount for each frame."""
        kept = self.reliability * trust
        return kept * plausibility + (1 - kept)


class Ballooning(nn.Module):
    """Equation 4: extends plausibilities [..., trained classes] to all classes [..., classes].

    trained: [classes] bool. An untrained class is fully plausible, which favours it over every trained one.
    With `neutral` it gets the trained classes' mean instead.
    """

    trained: Tensor
    place: Tensor

    def __init__(self, trained: Tensor, neutral: bool = False) -> None:
        super().__init__()
        self.neutral = neutral
        self.register_buffer("trained", trained)
        self.register_buffer("place", (trained.cumsum(0) - 1).clamp(min=0), persistent=False)

    def forward(self, plausibility: Tensor) -> Tensor:
        untrained = plausibility.mean(-1, keepdim=True) if self.neutral else plausibility.new_ones(())
        return torch.where(self.trained, plausibility.index_select(-1, self.place), untrained)
