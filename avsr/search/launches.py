"""Sharing a batch among a GPU's launches."""

import torch
from torch import Tensor

from avsr.device import spare_bytes
from avsr.search.graph import offsets


def launches(utterances: Tensor, sizes: Tensor, device: torch.device) -> tuple[Tensor, ...]:
    """Groups of `utterances` that fit in memory, the largest first so that a launch's programs end together.

    sizes: [all utterances] bytes. Both are on the CPU.
    """
    utterances = utterances[sizes[utterances].argsort(descending=True, stable=True)]
    launch = offsets(sizes[utterances])[:-1] // spare_bytes(device)
    return utterances.split(launch.unique_consecutive(return_counts=True)[1].tolist())
