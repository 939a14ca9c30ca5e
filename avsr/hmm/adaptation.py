"""Moving a model's Gaussians towards a new speaker."""

import torch
from torch import nn

from avsr.hmm.mixtures import GaussianMixtures, MixtureStatistics

STIFFNESS = 200.0  # frames' worth of belief that the speaker needs no shared transform


def adapt_means(prior: GaussianMixtures, statistics: MixtureStatistics, prior_frames: float) -> GaussianMixtures:
    """MAP estimates of the means (Gauvain and Lee).

    A few minutes reach few Gaussians, so all the prior means first go through one affine map that is fitted to the
    speaker (MLLR, by Leggetter and Woodland).
    """
    means, precisions = prior.means.flatten(0, 1).double(), 1 / prior.variances.flatten(0, 1).double()
    sums = statistics.sums.flatten(0, 1)
    totals, counts = sums[:, : means.shape[1]], sums[:, -1:]
    inputs = nn.functional.pad(means, (0, 1), value=1.0)

    weights = (counts + STIFFNESS / prior.gaussians * (prior.weights.reshape(-1, 1) > 0)) * precisions
    normals = torch.stack([(inputs * column[:, None]).T @ inputs for column in weights.T])
    normals += 1e-6 * torch.eye(inputs.shape[1], device=inputs.device)
    moved = means + inputs @ torch.linalg.solve(normals, ((totals - counts * means) * precisions).T @ inputs).T
    adapted = (prior_frames * moved + totals) / (prior_frames + counts)
    return GaussianMixtures(prior.weights, adapted.float().view_as(prior.means), prior.variances)
