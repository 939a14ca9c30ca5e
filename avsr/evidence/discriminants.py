"""Fisher discriminants, estimated from statistics whose size does not grow with the corpus."""

from typing import Self

import torch
from torch import Tensor, nn

PAIRS_AT_ONCE = 16


def class_pairs(classes: int) -> Tensor:
    """[2, pairs]: (0, 1), (0, 2), … in the order that heads and votes share."""
    return torch.triu_indices(classes, classes, offset=1)


class ClassStatistics(nn.Module):
    """Each class's count, sum and sum of outer products."""

    counts: Tensor
    sums: Tensor
    products: Tensor

    def __init__(self, classes: int, features: int) -> None:
        super().__init__()
        self.register_buffer("counts", torch.zeros(classes, dtype=torch.float64))
        self.register_buffer("sums", torch.zeros(classes, features, dtype=torch.float64))
        self.register_buffer("products", torch.zeros(classes, features, features, dtype=torch.float64))

    @torch.no_grad()
    def accumulate(self, features: Tensor, labels: Tensor) -> None:
        """features: [examples, features]. labels: [examples]."""
        for label in labels.unique().tolist():
            members = features[labels == label]
            self.counts[label] += len(members)
            self.sums[label] += members.sum(0)
            self.products[label] += members.T @ members

    def moments(self) -> tuple[Tensor, Tensor]:
        """Means [classes, features] and covariances [classes, features, features]."""
        if not self.counts.all():
            raise ValueError(f"Classes {(self.counts == 0).nonzero()[:, 0].tolist()} have no examples.")
        means = self.sums / self.counts[:, None]
        return means, self.products / self.counts[:, None, None] - means[:, :, None] * means[:, None, :]


class _Affine(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(bias)

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.linear(features, self.weight, self.bias)


class PairwiseHeads(_Affine):
    """One discriminant for each pair of classes: [..., features] to margins [..., pairs].

    A margin is the log-likelihood ratio of the pair's first class to its second, were both Gaussian with one
    covariance. The classes count equally, however frequent, because the votes stand for likelihoods.
    """

    @classmethod
    def fit(cls, statistics: ClassStatistics, ridge: float = 1e-4, dtype: torch.dtype = torch.float32) -> Self:
        means, covariances = statistics.moments()
        covariances.diagonal(dim1=1, dim2=2).add_(ridge)
        weights, biases = [], []
        for first, second in class_pairs(len(means)).to(means.device).split(PAIRS_AT_ONCE, dim=1):
            factor = torch.linalg.cholesky((covariances[first] + covariances[second]) / 2)
            weights.append(torch.cholesky_solve((means[first] - means[second])[..., None], factor)[..., 0])
            biases.append(-(weights[-1] * (means[first] + means[second])).sum(1) / 2)
        return cls(torch.cat(weights).to(dtype), torch.cat(biases).to(dtype))


class DiscriminantProjection(_Affine):
    """Multi-class LDA: [..., features] to [..., components], zero at the training mean."""

    @classmethod
    def fit(
        cls, statistics: ClassStatistics, components: int, ridge: float = 1e-4, dtype: torch.dtype = torch.float32
    ) -> Self:
        """At most `components`, and fewer than there are classes."""
        means, covariances = statistics.moments()
        within = covariances.mean(0)
        within.diagonal().add_(ridge)
        factor = torch.linalg.cholesky(within)
        spread = torch.linalg.solve_triangular(factor, (means - means.mean(0)).T, upper=False)
        directions = torch.linalg.svd(spread, full_matrices=False).U[:, : min(components, len(means) - 1)]
        weight = torch.linalg.solve_triangular(factor.T, directions, upper=True).T
        return cls(weight.to(dtype), (-weight @ statistics.sums.sum(0) / statistics.counts.sum()).to(dtype))
