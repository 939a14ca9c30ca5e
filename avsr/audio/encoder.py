"""The learned audio front end: mel spectra to features for the Gaussian mixtures."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torchaudio.transforms import MelSpectrogram

from avsr.audio.mfcc import MEL_FLOOR, SPECTRUM, frame_count, levelled
from avsr.encoder import FEATURES, FRAMES_PER_STEP, Encoder, dense, step_count
from avsr.media import SAMPLE_RATE

BANDS = 40
OVERLAP = 2  # frames that a step also sees on each side


class LogMels(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mels = MelSpectrogram(SAMPLE_RATE, n_mels=BANDS, **SPECTRUM)

    def forward(self, sounds: Sequence[Tensor]) -> list[Tensor]:
        """For each sound, [frames, BANDS], less the mean over the file."""
        spectra = (self.mels(levelled(sounds, self.mels.mel_scale.fb.device)) + MEL_FLOOR).log().transpose(1, 2)
        files = [spectrum[: frame_count(len(sound))] for spectrum, sound in zip(spectra, sounds, strict=True)]
        return [file - file.mean(0) for file in files]


class SoundEncoder(nn.Module):
    """Takes the place of `Cepstra`."""

    def __init__(self, features: int = FEATURES) -> None:
        super().__init__()
        self.spectra = LogMels()
        self.encoder = Encoder(dense(BANDS * (FRAMES_PER_STEP + 2 * OVERLAP)), features)

    def forward(self, sounds: Sequence[Tensor]) -> Tensor:
        """Sounds [samples] of any lengths to [frames, features], one file after another."""
        spectra = self.spectra(sounds)
        return self.encoder.encode([spectral_steps(file) for file in spectra], [len(file) for file in spectra])


def spectral_steps(spectra: Tensor) -> Tensor:
    """[frames, BANDS] to [steps, BANDS, frames that a step sees]."""
    rows = torch.arange(-OVERLAP, step_count(len(spectra)) * FRAMES_PER_STEP + OVERLAP, device=spectra.device)
    return spectra[rows.clamp(0, len(spectra) - 1)].unfold(0, FRAMES_PER_STEP + 2 * OVERLAP, FRAMES_PER_STEP)
