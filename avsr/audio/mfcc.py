"""Mel cepstra with both derivatives."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torchaudio.functional import compute_deltas
from torchaudio.transforms import MFCC

from avsr.audio.sounds import WINDOW, Sounds
from avsr.media import SAMPLE_RATE
from avsr.spans import Spans

CEPSTRA = 10
LOWEST = 20  # Hz
MEL_FLOOR = 1e-6  # as in torchaudio's MFCC


class Cepstra(nn.Module):
    """MFCC, less their mean over the file, with first and second derivatives."""

    def __init__(self, count: int = CEPSTRA) -> None:
        super().__init__()
        bands: dict[str, Any] = {"n_mels": 23, "n_fft": WINDOW, "f_min": LOWEST}
        # Without log_mels, torchaudio floors each file by the loudest one in its batch.
        self.mfcc = MFCC(SAMPLE_RATE, count, log_mels=True, melkwargs=bands)
        self.mfcc.MelSpectrogram.spectrogram = nn.Identity()  # `Sounds` has the spectra, which the encoder shares

    def forward(self, sounds: Sounds) -> Tensor:
        """[frames, 3 × count]."""
        return with_derivatives(sounds.frames.centred(self.mfcc(sounds.spectra).T), sounds.frames, width=5)


def with_derivatives(static: Tensor, frames: Spans, width: int) -> Tensor:
    """[frames, features] to [frames, 3 × features]: they, their slopes over `width` frames, and those of the slopes."""
    slopes = partial(frames.filtered, reach=width // 2, along=partial(compute_deltas, win_length=width))
    first = slopes(static)
    return torch.cat([static, first, slopes(first)], 1)
