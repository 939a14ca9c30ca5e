"""The learned audio front end: mel spectra to features for the Gaussian mixtures."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torchaudio.transforms import MelSpectrogram

from avsr.audio.mfcc import MEL_FLOOR, SPECTRUM, Cepstra, frame_count, levelled
from avsr.encoder import FEATURES, FRAMES_PER_STEP, ChannelsLast, Encoder, convolution, dense, step_count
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
    """Learned features, which hold up in noise, before the cepstra, which keep the fine detail of clean speech."""

    def __init__(self, features: int = FEATURES, narrow: bool = False) -> None:
        super().__init__()
        self.spectra, self.cepstra = LogMels(), Cepstra()
        layers = convolution(1, 24, (5, 4), (2, 2), (2, 0)), convolution(24, 48, (5, 3), (2, 1), (2, 0))
        stem = nn.Sequential(ChannelsLast(), *layers, dense(48 * BANDS // 4))
        self.encoder = Encoder(stem, features, blocks=1) if narrow else Encoder(stem, features)

    def forward(self, sounds: Sequence[Tensor]) -> Tensor:
        """Sounds [samples] of any lengths to [frames, features + 30], one file after another."""
        return torch.cat([self.learned(sounds), self.cepstra(sounds)], dim=1)

    def learned(self, sounds: Sequence[Tensor]) -> Tensor:
        spectra = self.spectra(sounds)
        return self.encoder.encode([spectral_steps(file) for file in spectra], [len(file) for file in spectra])


def spectral_steps(spectra: Tensor) -> Tensor:
    """[frames, BANDS] to [steps, 1, BANDS, frames that a step sees]."""
    rows = torch.arange(-OVERLAP, step_count(len(spectra)) * FRAMES_PER_STEP + OVERLAP, device=spectra.device)
    return spectra[rows.clamp(0, len(spectra) - 1), None].unfold(0, FRAMES_PER_STEP + 2 * OVERLAP, FRAMES_PER_STEP)
