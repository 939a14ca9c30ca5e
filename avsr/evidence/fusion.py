"""The conjunctive combination of a Bayesian source with an evidential one."""

import torch
from torch import Tensor, nn


class PlausibilityFusion(nn.Module):
    """Equation 9 in logarithms: λa · log P(audio | state) + λv · log pl(the state's phoneme).

    phoneme_of_state: [states] integers. The weights are learnable.
    """

    phoneme_of_state: Tensor

    def __init__(self, phoneme_of_state: Tensor, lambda_a: float = 1.0, lambda_v: float = 1.0) -> None:
        super().__init__()
        self.register_buffer("phoneme_of_state", phoneme_of_state)
        self.lambda_a = nn.Parameter(torch.tensor(float(lambda_a)))
        self.lambda_v = nn.Parameter(torch.tensor(float(lambda_v)))

    def forward(
        self,
        log_likelihood: Tensor,
        plausibility: Tensor,
        lambda_a: Tensor | float | None = None,
        lambda_v: Tensor | float | None = None,
    ) -> Tensor:
        """log_likelihood [..., states] and plausibility [..., phonemes] to unnormalised log masses [..., states].

        Weights given here replace the layer's own, and may vary by frame: [..., 1] (equation 7).
        """
        lambda_a = self.lambda_a if lambda_a is None else lambda_a
        lambda_v = self.lambda_v if lambda_v is None else lambda_v
        return torch.add(*self.terms(log_likelihood, plausibility, lambda_a, lambda_v))

    def terms(
        self, log_likelihood: Tensor, plausibility: Tensor, lambda_a: Tensor | float, lambda_v: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        """The audio's and the video's parts of the sum, each [..., states]."""
        visual = lambda_v * plausibility.clamp(min=torch.finfo(plausibility.dtype).tiny).log()
        return lambda_a * log_likelihood, visual.gather(-1, self.phoneme_of_state.expand(*visual.shape[:-1], -1))


def conflict(probabilities: Tensor, plausibility: Tensor) -> Tensor:
    """[...] the mass that Dempster's rule finds on the empty set, for a Bayesian source [..., classes] and another."""
    return 1 - (probabilities * plausibility).sum(-1)
