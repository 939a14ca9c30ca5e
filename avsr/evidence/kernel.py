"""An explicit feature map for the RBF kernel."""

from typing import Self

import torch
from torch import Tensor, nn


class RBFMap(nn.Module):
    """Nyström's map: φ(x)·φ(y) ≈ exp(−γ‖x − y‖²), exactly so if x or y is a landmark.

    Linear discriminants on φ are kernel discriminants, at a cost that does not grow with the training set.

    landmarks: [landmarks, inputs]. gamma: []. whitening: [landmarks, landmarks].
    """

    landmarks: Tensor
    gamma: Tensor
    whitening: Tensor

    def __init__(self, landmarks: Tensor, gamma: Tensor, whitening: Tensor) -> None:
        super().__init__()
        self.register_buffer("landmarks", landmarks)
        self.register_buffer("gamma", gamma)
        self.register_buffer("whitening", whitening)

    @classmethod
    def fit(cls, landmarks: Tensor, sharpness: float = 1.0) -> Self:
        """The map through some examples, with γ = `sharpness` over their mean squared distance."""
        exact = landmarks.detach().double()
        gamma = sharpness / (2 * exact.var(0, correction=0).sum()).clamp(min=1e-12)
        values, vectors = torch.linalg.eigh(_kernel(exact, exact, gamma))
        # Landmarks that nearly coincide give eigenvalues that are only rounding error.
        scales = torch.where(values > torch.finfo(landmarks.dtype).eps * values[-1], values.rsqrt(), 0)
        return cls(landmarks.detach().clone(), gamma.to(landmarks), (vectors * scales).to(landmarks))

    def decorrelated(self, examples: Tensor, ridge: float = 1e-5) -> Self:
        """A map of the same span whose outputs are about white on `examples`. Heads on it descend much faster."""
        mapped = self(examples).double()
        values, vectors = torch.linalg.eigh(mapped.T @ mapped / len(mapped))
        turn = vectors * (values + ridge).rsqrt()
        return type(self)(self.landmarks, self.gamma, (self.whitening.double() @ turn).to(self.whitening))

    def forward(self, inputs: Tensor) -> Tensor:
        """[..., inputs] to [..., landmarks]."""
        return _kernel(inputs, self.landmarks, self.gamma) @ self.whitening


def _kernel(inputs: Tensor, landmarks: Tensor, gamma: Tensor) -> Tensor:
    exponent = nn.functional.linear(inputs, 2 * gamma * landmarks, -gamma * landmarks.square().sum(1))
    return (exponent - gamma * inputs.square().sum(-1, keepdim=True)).exp()
