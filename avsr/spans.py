"""Working along time on files whose frames lie end to end, without one file reaching into the next."""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor, nn


class Spans:
    """counts: [files] their numbers of frames. If they are on the CPU, nothing here waits for a GPU."""

    def __init__(self, counts: Tensor, device: torch.device) -> None:
        self.counts, self.device = counts, device
        self.lengths = counts.to(device, non_blocking=True)  # [files], as is `first`
        self.first = self.lengths.cumsum(0) - self.lengths
        self.file = torch.repeat_interleave(self.lengths, output_size=int(counts.sum()))  # [frames], as are the rest
        self.frame = torch.arange(len(self.file), device=device)

    @cached_property
    def start(self) -> Tensor:
        return self.first[self.file]

    @cached_property
    def end(self) -> Tensor:
        return self.start + self.lengths[self.file]

    @cached_property
    def place(self) -> Tensor:
        """Counted from the file's start."""
        return self.frame - self.start

    def nearest(self, file: Tensor, place: Tensor) -> Tensor:
        """The frames at those places in those files, or else at the files' ends."""
        return self.first[file] + place.clamp(min=0).minimum(self.lengths[file] - 1)

    def ahead(self, lags: Tensor) -> tuple[Tensor, Tensor]:
        """The frame that comes `lags` [files] after each, and whether its file has such a frame."""
        wanted = self.frame + lags[self.file]
        found = wanted.clamp(self.start, self.end - 1)
        return found, found == wanted

    def total(self, values: Tensor, weights: Tensor | None = None) -> Tensor:
        """[frames, ...] to each file's sum [files, ...]. weights: [frames]."""
        if values.ndim == 1 and weights is None:
            return torch.segment_reduce(values, "sum", lengths=self.lengths, unsafe=True)
        return weighted_sums(values, self.frame, self.first, weights)

    def mean(self, values: Tensor) -> Tensor:
        return self.total(values) / self.lengths.view(-1, *[1] * (values.ndim - 1))

    def centred(self, values: Tensor) -> Tensor:
        return values - self.mean(values).index_select(0, self.file)

    def nearby_means(self, values: Tensor, weights: Tensor, *reaches: int) -> Tensor:
        """The weighted means of `values` [frames, columns] within each reach of each frame, side by side.

        weights: [frames, 1].
        """
        columns = nn.functional.pad(torch.cat([values * weights, weights], 1).T, (1, 0))
        sums = columns.flatten().cumsum(0, dtype=torch.float64).view(columns.shape).T  # a GPU scans one row fastest
        bounds = [((self.frame - r).maximum(self.start), (self.frame + r + 1).minimum(self.end)) for r in reaches]
        windows = ((sums[last] - sums[first]).to(values) for first, last in bounds)
        return torch.cat([window[:, :-1] / window[:, -1:] for window in windows], 1)

    def filtered(self, values: Tensor, reach: int, along: Callable[[Tensor], Tensor]) -> Tensor:
        """`values` [frames, columns] through a filter of [columns, time], which finds each file's ends repeated."""
        padded = Spans(self.counts + 2 * reach, self.device)
        spaced = values.index_select(0, self.nearest(padded.file, padded.place - reach))
        return along(spaced.T).T.index_select(0, self.frame + (2 * self.file + 1) * reach)

    def nearby_max(self, values: Tensor, reach: int) -> Tensor:
        """[frames] to [frames]."""
        return self.filtered(values[:, None], reach, nn.MaxPool1d(2 * reach + 1, 1, reach))[:, 0]


def weighted_sums(values: Tensor, rows: Tensor, firsts: Tensor | None, weights: Tensor | None) -> Tensor:
    """Of `values[rows]`, in one pass: for each run of rows that begins at one of `firsts`, or else for each line."""
    flat, weights = values.reshape(len(values), -1).contiguous(), None if weights is None else weights.to(values)
    sums = nn.functional.embedding_bag(rows, flat, firsts, mode="sum", per_sample_weights=weights)
    return sums.view(-1, *values.shape[1:])
