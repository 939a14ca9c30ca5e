"""Mel cepstra with both derivatives."""

from typing import Any

from torch import Tensor, nn
from torchaudio.transforms import MFCC

from avsr.audio.sounds import WINDOW, Sounds
from avsr.derivatives import with_derivatives
from avsr.media import SAMPLE_RATE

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
