"""A batch of sounds on a device, and their short-time spectra. Frame t is centred on t × 10 ms."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor
from torchaudio.functional import preemphasis

from avsr.device import joined_on
from avsr.media import FRAME_RATE, SAMPLE_RATE
from avsr.spans import Spans

HOP = SAMPLE_RATE // FRAME_RATE
WINDOW = 400
GAP = 2  # hops of silence around each sound, so that no window reaches the next
LOUDNESS = 0.01  # every file is brought to this RMS, so that the logarithm's fixed floor masks the same faint detail
_SILENCES = [torch.zeros(size) for size in range((GAP + 1) * HOP + 1)]


def frame_count[Count: (int, Tensor)](samples: Count) -> Count:
    return samples // HOP + 1


class Sounds:
    """They lie end to end, so a short one costs no more for being beside a long one. files: each [samples]."""

    def __init__(self, files: Sequence[Tensor], device: torch.device) -> None:
        sizes, parts = [file.shape[0] for file in files], [_SILENCES[GAP * HOP]]
        for file, size in zip(files, sizes, strict=True):
            parts += file, _SILENCES[(GAP + 1) * HOP - size % HOP]
        self._samples, counts = joined_on(device, parts), torch.tensor(sizes)
        self._sizes, self.frames = counts.to(device, non_blocking=True), Spans(frame_count(counts), device)
        self._rows = self.frames.frame + GAP * self.frames.file

    @cached_property
    def powers(self) -> Tensor:
        """[frames] the variance of the hop that begins at each. A file's last is padded."""
        hops = self._samples.view(-1, HOP)[GAP:]
        return (hops - hops.mean(1, keepdim=True)).norm(dim=1).square()[self._rows] / HOP

    @cached_property
    def spectra(self) -> Tensor:
        """[bins, frames] power, with each file at one loudness and pre-emphasised."""
        energies = self._samples.view(-1, HOP)[GAP:].norm(dim=1).square()[self._rows]
        gains = LOUDNESS**2 / (self.frames.total(energies) / self._sizes).clamp(min=1e-20)
        windows = preemphasis(self._samples)[GAP * HOP - WINDOW // 2 :].unfold(0, WINDOW, HOP)
        waves = torch.fft.rfft(windows.index_select(0, self._rows).mul_(torch.hann_window(WINDOW, device=gains.device)))
        return torch.addcmul(waves.real.square(), waves.imag, waves.imag).mul_(gains[self.frames.file, None]).T
