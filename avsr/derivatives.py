"""Features with their slopes in time, for both streams."""

from functools import partial

import torch
from torch import Tensor
from torchaudio.functional import compute_deltas

from avsr.spans import Spans


def with_derivatives(static: Tensor, frames: Spans, width: int) -> Tensor:
    """[frames, features] to [frames, 3 × features]: they, their slopes over `width` frames, and those of the slopes."""
    slopes = partial(frames.filtered, reach=width // 2, along=partial(compute_deltas, win_length=width))
    first = slopes(static)
    return torch.cat([static, first, slopes(first)], 1)
