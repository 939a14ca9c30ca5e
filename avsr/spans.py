"""Working along time on files whose frames lie end to end, without one file reaching into the next."""

import torch
from torch import Tensor


class Spans:
    """lengths: [files] their numbers of frames."""

    def __init__(self, lengths: Tensor, device: torch.device) -> None:
        self.lengths = lengths.to(device)
        self.file = torch.repeat_interleave(self.lengths)  # [frames], as are the rest
        self.frame = torch.arange(len(self.file), device=device)
        self.end = self.lengths.cumsum(0)[self.file]
        self.start = self.end - self.lengths[self.file]

    def ahead(self, lags: Tensor | int) -> tuple[Tensor, Tensor]:
        """The frame that comes `lags` (one, or one a file) after each, and whether its file has such a frame."""
        wanted = self.frame + (lags[self.file] if isinstance(lags, Tensor) else lags)
        found = wanted.clamp(self.start, self.end - 1)
        return found, found == wanted

    def total(self, values: Tensor) -> Tensor:
        """[frames, ...] to each file's sum [files, ...]."""
        return torch.segment_reduce(values, "sum", lengths=self.lengths)

    def nearby_mean(self, values: Tensor, weights: Tensor, reach: int) -> Tensor:
        """The weighted mean of `values` [frames, columns] within `reach` frames of each. weights: [frames, 1]."""
        sums = torch.cat([values * weights, weights], 1).double().cumsum(0)
        sums = torch.nn.functional.pad(sums, (0, 0, 1, 0))
        window = sums[(self.frame + reach + 1).minimum(self.end)] - sums[(self.frame - reach).maximum(self.start)]
        return (window[:, :-1] / window[:, -1:]).to(values)
