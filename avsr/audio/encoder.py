"""The learned audio front end: mel spectra to features for the Gaussian mixtures."""

import torch
from torch import Tensor, nn
from torchaudio.transforms import MelScale

from avsr.audio.mfcc import LOWEST, MEL_FLOOR, Cepstra
from avsr.audio.sounds import WINDOW, Sounds
from avsr.encoder import FEATURES, FRAMES_PER_STEP, ChannelsLast, Encoder, convolution, dense, steps_of
from avsr.media import SAMPLE_RATE
from avsr.spans import Spans

BANDS = 40
OVERLAP = 2  # frames that a step also sees on each side


class LogMels(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mels = MelScale(BANDS, SAMPLE_RATE, LOWEST, n_stft=WINDOW // 2 + 1)

    def forward(self, sounds: Sounds) -> Tensor:
        """[frames, BANDS], less the mean over the file."""
        return sounds.frames.centred((self.mels(sounds.spectra).T + MEL_FLOOR).log())


class SoundEncoder(nn.Module):
    """Learned features, which hold up in noise, before the cepstra, which keep the fine detail of clean speech."""

    def __init__(self, features: int = FEATURES, narrow: bool = False) -> None:
        super().__init__()
        self.spectra, self.cepstra = LogMels(), Cepstra()
        layers = convolution(1, 24, (5, 4), (2, 2), (2, 0)), convolution(24, 48, (5, 3), (2, 1), (2, 0))
        stem = nn.Sequential(ChannelsLast(), *layers, dense(48 * BANDS // 4))
        self.encoder = Encoder(stem, features, blocks=1) if narrow else Encoder(stem, features)

    def forward(self, sounds: Sounds) -> Tensor:
        """[frames, features + 30]."""
        return torch.cat([self.learned(sounds), self.cepstra(sounds)], dim=1)

    def learned(self, sounds: Sounds) -> Tensor:
        return self.encoder.encode(spectral_steps(self.spectra(sounds), sounds.frames), sounds.frames)


def spectral_steps(spectra: Tensor, frames: Spans) -> Tensor:
    """[frames, BANDS] to [steps, 1, BANDS, frames that a step sees]."""
    steps, seen = steps_of(frames), torch.arange(-OVERLAP, FRAMES_PER_STEP + OVERLAP, device=spectra.device)
    rows = frames.nearest(steps.file[:, None], FRAMES_PER_STEP * steps.place[:, None] + seen)
    return spectra.index_select(0, rows.flatten()).view(-1, 1, len(seen), BANDS).mT
