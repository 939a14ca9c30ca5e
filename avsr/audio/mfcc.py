"""Mel cepstra with both derivatives."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torchaudio.functional import compute_deltas, preemphasis
from torchaudio.transforms import MFCC

from avsr.media import FRAME_RATE, SAMPLE_RATE

HOP = SAMPLE_RATE // FRAME_RATE
CEPSTRA = 10
LOUDNESS = 0.01  # every file is brought to this RMS, so that the logarithm's fixed floor masks the same faint detail
MEL_FLOOR = 1e-6  # as in torchaudio's MFCC
SPECTRUM: dict[str, Any] = {"n_fft": 400, "hop_length": HOP, "f_min": 20, "pad_mode": "constant"}


def levelled(sounds: Sequence[Tensor], device: torch.device) -> Tensor:
    """[files, samples]: each at the same loudness, padded and pre-emphasised."""
    samples = nn.utils.rnn.pad_sequence(list(sounds), batch_first=True).to(device)
    loudness = samples.norm(dim=1) / torch.tensor([len(sound) for sound in sounds], device=device).sqrt()
    samples = samples * (LOUDNESS / loudness.clamp_min(1e-10))[:, None]
    return preemphasis(nn.functional.pad(samples, (0, 1)))  # the longest file rings out as the rest do


def frame_count(samples: int) -> int:
    return samples // HOP + 1


class Cepstra(nn.Module):
    """MFCC, less their mean over the file, with first and second derivatives. Frame t is centred on t × 10 ms."""

    def __init__(self, count: int = CEPSTRA) -> None:
        super().__init__()
        # Without log_mels, torchaudio floors each file by the loudest one in its batch.
        self.mfcc = MFCC(SAMPLE_RATE, count, log_mels=True, melkwargs={"n_mels": 23, **SPECTRUM})

    def forward(self, sounds: Sequence[Tensor]) -> Tensor:
        """Sounds [samples] of any lengths to [frames, 3 × count], one file after another."""
        device = self.mfcc.dct_mat.device
        static = self.mfcc(levelled(sounds, device))

        lengths = torch.tensor([frame_count(len(sound)) for sound in sounds], device=device)[:, None, None]
        frames = torch.arange(static.shape[2], device=device)
        inside = frames < lengths
        static = static - (static * inside).sum(2, keepdim=True) / lengths
        repeat_last = torch.minimum(frames, lengths - 1).expand_as(static)  # as if no padding followed
        first = compute_deltas(static.gather(2, repeat_last))
        second = compute_deltas(first.gather(2, repeat_last))
        return torch.cat([static, first, second], dim=1).transpose(1, 2)[inside[:, 0]]
