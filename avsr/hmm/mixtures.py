"""Diagonal Gaussian mixtures, one a state, and their re-estimation."""

import math
from collections.abc import Callable
from functools import partial
from typing import Self

import torch
from torch import Tensor, nn

CPU_BLOCK = 2**20  # component scores at once: few enough to stay in cache
CUDA_BLOCK = 2**27
IMPOSSIBLE = -1e30  # finite, so that matrix products stay free of NaN
MIN_FRAMES_TO_UPDATE = 3
MIN_FRAMES_TO_SPLIT = 20
VARIANCE_FLOOR = 0.1  # of the variance of all frames; narrower Gaussians fail sooner in noise


class GaussianMixtures(nn.Module):
    """weights: [states, components], zero where a state has fewer. means, variances: [states, components, features]."""

    weights: Tensor
    means: Tensor
    variances: Tensor
    coefficients: Tensor
    crowded: Tensor

    def __init__(self, weights: Tensor, means: Tensor, variances: Tensor) -> None:
        super().__init__()
        self.register_buffer("weights", weights)
        self.register_buffer("means", means)
        self.register_buffer("variances", variances)
        used = weights > 0
        constant = weights.where(used, 1).log() - ((2 * math.pi * variances).log() + means**2 / variances).sum(2) / 2
        coefficients = torch.cat([means / variances, -0.5 / variances, constant.where(used, IMPOSSIBLE)[..., None]], 2)
        self.register_buffer("coefficients", coefficients, persistent=False)  # of [x, x², 1] in each log density
        # Silence may have eight times the Gaussians of a word's state. Such crowded states are scored apart.
        widths = torch.arange(1, weights.shape[1] + 1, device=weights.device)
        wider = (used * widths).amax(1) > widths[:, None]
        self.usual = int((widths + widths[-1] * wider.float().mean(1)).argmin()) + 1
        self.register_buffer("crowded", wider[self.usual - 1], persistent=False)

    @classmethod
    def flat(cls, states: int, frames: Tensor) -> Self:
        """Every state as the one Gaussian of `frames` [frames, features]."""
        variance, mean = torch.var_mean(frames, 0, correction=0)
        return cls(frames.new_ones(states, 1), mean.repeat(states, 1, 1), (variance + 1e-6).repeat(states, 1, 1))

    @property
    def gaussians(self) -> int:
        return int(self.weights.count_nonzero())

    def forward(self, frames: Tensor, states: Tensor | None = None) -> Tensor:
        """Log-likelihoods [frames, states] of `frames` [frames, features], for all states or the listed ones."""
        chosen = slice(None) if states is None else states
        coefficients, inputs, quick = self.coefficients[chosen], powers(frames), states is None
        scores = _log_likelihoods(inputs, coefficients[:, : self.usual], quick)
        if self.usual < coefficients.shape[1] and len(crowded := self.crowded[chosen].nonzero()[:, 0]):
            scores[:, crowded] = _log_likelihoods(inputs, coefficients[crowded], quick=False)
        return scores


class MixtureStatistics:
    """What one step of expectation-maximisation needs, gathered from frames whose states are known."""

    def __init__(self, mixtures: GaussianMixtures) -> None:
        self.mixtures = mixtures
        self.sums = torch.zeros_like(mixtures.coefficients, dtype=torch.float64)  # of [x, x², 1] in each component

    def accumulate(self, frames: Tensor, states: Tensor) -> None:
        """frames: [frames, features]. states: [frames]."""
        coefficients, sums = self.mixtures.coefficients, torch.zeros_like(self.mixtures.coefficients)
        rows = max(64, (CUDA_BLOCK if frames.is_cuda else CPU_BLOCK) // coefficients[0].numel())
        for block, owners in zip(powers(frames)[:, None].split(rows), states.split(rows), strict=True):
            shares = (coefficients.index_select(0, owners) * block).sum(2, keepdim=True).softmax(1)
            sums.index_add_(0, owners, shares * block)
        self.sums += sums

    def reestimate(self, components: int | Tensor) -> GaussianMixtures:
        """The most likely mixtures, with their heaviest Gaussians split up to `components`: a number, or [states]."""
        old, counts = self.mixtures, self.sums[..., -1]
        means, variances = moments(self.sums)
        variances = variances.maximum(variance_floor(self.sums))
        enough = (counts >= MIN_FRAMES_TO_UPDATE)[..., None]
        means, variances = torch.where(enough, means, old.means), torch.where(enough, variances, old.variances)
        counts = counts + 1e-3 * old.weights  # a state with no frames keeps its weights
        wanted = torch.as_tensor(components, device=counts.device)
        for column in range(counts.shape[1], int(wanted.max())):
            counts, means, variances = _split_heaviest(counts, means, variances, column < wanted)
        return GaussianMixtures(*(part.float() for part in (counts / counts.sum(1, keepdim=True), means, variances)))


def powers(frames: Tensor) -> Tensor:
    """[x, x², 1] of each frame: a Gaussian's log density is linear in these, and their sums estimate it."""
    return torch.cat([frames, frames.square(), frames.new_ones(len(frames), 1)], dim=1)


def moments(sums: Tensor) -> tuple[Tensor, Tensor]:
    """Means and variances [..., features] from sums of `powers`."""
    means, squares = (sums[..., :-1] / sums[..., -1:].clamp(min=1e-10)).chunk(2, dim=-1)
    return means, squares - means.square()


def variance_floor(sums: Tensor) -> Tensor:
    return VARIANCE_FLOOR * moments(sums.flatten(0, -2).sum(0))[1] + 1e-6


def _log_likelihoods(inputs: Tensor, coefficients: Tensor, quick: bool) -> Tensor:
    # With states innermost, the sum over components runs along whole vectors.
    matrix = coefficients.transpose(0, 1).flatten(0, 1) / math.log(2)
    rows = max(64, (CUDA_BLOCK if inputs.is_cuda else CPU_BLOCK) // len(matrix))
    quick = quick and _suits_onednn(inputs) and not matrix.requires_grad
    product = _onednn_product(matrix, rows) if quick else partial(nn.functional.linear, weight=matrix)
    shape = coefficients.shape[1], len(coefficients)
    return torch.cat([_sum_components(product(block).unflatten(1, shape)) for block in inputs.split(rows)])


def _suits_onednn(frames: Tensor) -> bool:
    plain = frames.is_cpu and frames.dtype == torch.float32 and not frames.requires_grad
    return plain and len(frames) > 0 and torch.backends.mkldnn.is_available()


def _onednn_product(matrix: Tensor, rows: int) -> Callable[[Tensor], Tensor]:
    """Twice as fast as torch's usual product on an AMD CPU, but it passes no gradient."""
    packed = torch.ops.mkldnn._reorder_linear_weight(matrix, rows)
    return lambda block: torch.ops.mkldnn._linear_pointwise(block, packed, None, "none", [], "")


def _sum_components(log2_densities: Tensor) -> Tensor:
    """[frames, components, states] to natural logarithms [frames, states].

    This is torch.logsumexp, in place, in base 2 and clear of underflow, which makes it six times as fast on a CPU.
    """
    top = log2_densities.detach().amax(1, keepdim=True)
    return (log2_densities.sub_(top).clamp_(min=-60).exp2_().sum(1).log2() + top[:, 0]) * math.log(2)


def _split_heaviest(counts: Tensor, means: Tensor, variances: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Add a column of components. A state that wants none, or has too few frames, gets one of weight zero."""
    heaviest = torch.arange(len(counts), device=counts.device), counts.argmax(1)
    worth_it = wanted & (counts[heaviest] >= MIN_FRAMES_TO_SPLIT)
    moved = counts[heaviest] / 2 * worth_it
    step = 0.2 * variances[heaviest].sqrt() * worth_it[:, None]
    return (
        torch.cat([counts.index_put(heaviest, -moved, accumulate=True), moved[:, None]], 1),
        torch.cat([means.index_put(heaviest, -step, accumulate=True), (means[heaviest] + step)[:, None]], 1),
        torch.cat([variances, variances[heaviest][:, None]], 1),
    )
