"""How far a sound stands out from its quiet moments, in dB: a sign of its SNR."""

import torch
from torch import Tensor

from avsr.audio.sounds import Sounds

QUIET_REACH = 40  # frames within which speech nearly always dips to the noise


def contrast(sounds: Sounds) -> Tensor:
    """[files] mean power over that of the quietest fifth. It rises with the SNR, and dev data maps it to one."""
    frames = sounds.frames
    used = (sounds.powers > 0) & (frames.frame < frames.end - 1)  # padding says nothing about the noise
    count = frames.total(used.float())
    # The bits of positive numbers are in their order, so one sort serves all files.
    keys = frames.file << 32 | sounds.powers.where(used, torch.inf).view(torch.int32)
    rising, few = keys.sort().values.int().view(torch.float32), count // 5 + 1
    quiet = frames.total(rising.where(frames.place < few[frames.file], 0)) / few
    return (10 * torch.log10(frames.total(sounds.powers * used) / count / quiet)).where(count > 0, 0)


def local_contrast(sounds: Sounds) -> Tensor:
    """[frames] the file's mean power over that of the quietest moment nearby, up to 40 dB."""
    frames = sounds.frames
    shares = (sounds.powers / frames.mean(sounds.powers).clamp(min=1e-20)[frames.file])[:, None]
    smooth = frames.nearby_means(shares, torch.ones_like(shares), 2)[:, 0]
    return -10 * torch.log10(1e-4 - frames.nearby_max(-smooth, QUIET_REACH))
