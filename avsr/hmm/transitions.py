"""How likely each tied state is to last another frame."""

from typing import Self

import torch
from torch import Tensor, nn

from avsr.search import Graph


class Transitions(nn.Module):
    """stay, leave: [tied states] log weights."""

    stay: Tensor
    leave: Tensor

    def __init__(self, stay: Tensor, leave: Tensor) -> None:
        super().__init__()
        self.register_buffer("stay", stay)
        self.register_buffer("leave", leave)

    @classmethod
    def estimate(cls, frames: Tensor, visits: Tensor, scale: float) -> Self:
        """From how many frames each state held and how often it was entered, both [tied states]."""
        leaving = ((visits + 1) / (frames + 2)).float()
        return cls(scale * torch.log1p(-leaving), scale * leaving.log())

    def forward(self, graph: Graph) -> Graph:
        return graph.with_transitions(self.stay, self.leave)
