"""What the encoders train on: short windows of speech, stretched and warped."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from avsr.audio.encoder import BANDS, LogMels, spectral_steps
from avsr.device import CPU
from avsr.hmm.tree import SILENCE
from avsr.media import FRAME_RATE
from avsr.recording import Recording, sounds_of
from avsr.spans import Spans
from avsr.training.batch import UNALIGNED
from avsr.training.examples import Aligned, Spoiler, new_chance
from avsr.vision.corruption import jiggle
from avsr.vision.encoder import mouth_steps
from avsr.vision.mouths import CLOSE_UP
from avsr.vision.reel import Clock, Reel

WINDOW = 160  # frames
FRAMES_PER_WINDOW = 300  # an epoch draws a window for each so many
STRETCH = 0.12  # of time, as a logarithm
WARP = 0.05  # of the mel scale, as other voices would have it
DAMAGE = {"none": 0.6, "spotted": 0.25, "blurred": 0.12, "covered": 0.03}


class Windows(Dataset[dict[str, tuple[Tensor, Tensor]]]):
    """For each of `streams` ("audio", "video"): an encoder's steps, and the tied states [WINDOW] to learn from them.

    With no `spoiler`, the windows are for validation, and the same every time.
    """

    def __init__(
        self,
        examples: Sequence[Aligned],
        streams: Sequence[str],
        phoneme_of_state: Tensor,
        spoiler: Spoiler | None = None,
        noisy: bool = False,
    ) -> None:
        self.examples = [
            e
            for whole in examples
            for e in whole.pieces()
            for _ in range(max(1, round(len(e.states) / FRAMES_PER_WINDOW)))
        ]
        self.streams, self.spoiler, self.noisy = streams, spoiler, noisy
        self.spoken, self.spectra = phoneme_of_state != SILENCE, LogMels()
        self.frames = Spans(torch.tensor([WINDOW]), CPU)

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: int) -> dict[str, tuple[Tensor, Tensor]]:
        recording, states = self.examples[index].load()
        chance = new_chance() if self.spoiler else np.random.default_rng(index)
        frames = self._place(states, chance)
        nearest = frames.round().long().clamp(0, len(states) - 1)
        labels = torch.where(frames < len(states), states[nearest], UNALIGNED)
        windows = {}
        if "audio" in self.streams:
            windows["audio"] = self._hear(recording, frames, chance), labels
        if "video" in self.streams:
            steps, visible = self._see(recording, recording.start + frames / FRAME_RATE, chance)
            windows["video"] = steps, torch.where(visible, labels, UNALIGNED)
        return windows

    def _place(self, states: Tensor, chance: np.random.Generator) -> Tensor:
        """[WINDOW] fractional frames around a spoken one: silence is easy, and most of some corpora."""
        spoken = self.spoken[states].nonzero()[:, 0].tolist() or [0]
        pace = math.exp(chance.uniform(-STRETCH, STRETCH)) if self.spoiler else 1.0
        start = max(0, min(chance.choice(spoken) - WINDOW * pace / 2, len(states) - WINDOW * pace))
        return start + chance.uniform(-2, 2) + torch.arange(WINDOW, dtype=torch.float64) * pace

    def _hear(self, recording: Recording, frames: Tensor, chance: np.random.Generator) -> Tensor:
        if self.spoiler and self.noisy:
            recording = self.spoiler.sound(recording, chance)
        spectra = self.spectra(sounds_of([recording], CPU))
        bands = torch.arange(BANDS) * (chance.uniform(1 - WARP, 1 + WARP) if self.spoiler else 1.0)
        places = torch.stack(torch.meshgrid(bands, frames.float(), indexing="xy"), 2)
        grid = (2 * places + 1) / torch.tensor([BANDS, len(spectra)]) - 1
        window = nn.functional.grid_sample(spectra[None, None], grid[None], "bilinear", "border", False)[0, 0]
        if self.spoiler:  # as another microphone would colour it
            window += torch.from_numpy(np.interp(range(BANDS), np.linspace(0, BANDS, 5), chance.normal(0, 0.3, 5)))
        return spectral_steps(window, self.frames)

    def _see(self, recording: Recording, times: Tensor, chance: np.random.Generator) -> tuple[Tensor, Tensor]:
        mouths = self.spoiler.video(recording, DAMAGE, chance)[0].mouths if self.spoiler else recording.mouths
        gain = 1.0
        if mouths and self.spoiler:
            mouths, gain = jiggle(mouths), chance.uniform(0.7, 1.4)
        reel = Reel.of([mouths], CLOSE_UP, Clock(self.frames, times))
        return gain * mouth_steps(reel), reel.face > 0
