"""Aligned utterances, spoiled anew each time that they are drawn."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from avsr.audio.corruption import TALKERS, corrupt_sound
from avsr.audio.noise import Babble
from avsr.errors import some_of
from avsr.files import write_or_remove
from avsr.model.arbiter import known_looks
from avsr.progress import progress
from avsr.recording import Recording
from avsr.training.batch import UNALIGNED, Batch, Hearing
from avsr.training.shelf import Stored
from avsr.vision.corruption import blur, cover, jiggle, splice

PIECE_FRAMES = 900
LOOKED_AT = 10_000
AMPLE_FRAMES = 360_000  # the Gaussians hear a smaller training set twice in noise, and a larger one once
NOISES = {"none": 0.2, "babble": 0.5, "hiss": 0.14, "talker": 0.16}
log = logging.getLogger(__name__)


class Example(NamedTuple):
    recording: Recording
    states: Tensor  # [frames] tied states


class Aligned(NamedTuple):
    """An example whose recording is on the shelf."""

    stored: Stored
    states: Tensor

    def load(self) -> Example:
        # Of a tensor that leaves a loader's process, torch keeps a file open for as long as the tensor lives.
        return Example(self.stored.load(), self.states.clone())

    def pieces(self) -> list[Aligned]:
        """Equal parts of at most PIECE_FRAMES, so that one window does not cost a whole long file."""
        if (frames := len(self.states)) <= PIECE_FRAMES:
            return [self]
        whole, bounds = self.stored.load(), np.linspace(0, frames, -(-frames // PIECE_FRAMES) + 1).astype(int).tolist()
        store = self.stored.shelf.store
        return [Aligned(store(whole.part(first, last)), self.states[first:last]) for first, last in pairwise(bounds)]


def aligned_examples(batches: Sequence[Batch], tying: Tensor) -> list[Aligned]:
    return [
        Aligned(stored, tying[alignment])
        for batch in batches
        for stored, alignment in zip(batch.stored, batch.alignment.cpu().split(batch.lengths.tolist()), strict=True)
        if alignment[0] != UNALIGNED
    ]


def state_counts(examples: Sequence[Aligned], states: int) -> Tensor:
    """[states] frames."""
    return sum((example.states.bincount(minlength=states) for example in examples), torch.tensor(0))


def looks_of(recordings: Sequence[Stored]) -> Tensor:
    """The arbiter's, from no more than LOOKED_AT of the recordings."""
    seen = [recording for recording in recordings if recording.has_face]
    mouths = (recording.load().mouths for recording in seen[:: -(-len(seen) // LOOKED_AT)])
    return known_looks(torch.stack([own.mean for own in mouths if own]))


def list_unaligned(batches: Sequence[list[Stored]], examples: Sequence[Aligned], out: Path) -> None:
    """Name the recordings that gave no example, and list them all in `out`."""
    used, file = {example.stored.utterance.id for example in examples}, out / "unaligned.txt"
    unused = [r.utterance.id for batch in batches for r in batch if r.utterance.id not in used]
    write_or_remove(file, "".join(f"{name}\n" for name in unused))
    if unused:
        cause = "being too short for their transcripts or having a word that the model cannot say"
        log.warning("Not trained on, %s: %s. They are listed in %s.", cause, some_of(unused), file)


def new_chance() -> np.random.Generator:
    """Seeded from torch's generator, so that one seed governs everything, in loader processes too."""
    return np.random.default_rng(int(torch.randint(2**62, ())))


def as_stranger(example: Example, chance: np.random.Generator) -> Example:
    """Played faster or slower, which changes the voice, and with a face that does not fit the window."""
    (recording, states), speed = example, float(np.exp(chance.choice([-1, 1]) * chance.uniform(0.05, 0.2)))
    assert recording.sound
    samples, start, mouths = recording.sound.samples, recording.sound.start, recording.mouths
    samples = np.interp(np.arange(0, len(samples), speed), np.arange(len(samples)), samples).astype(np.float32)
    mouths = mouths and replace(jiggle(mouths, strength=5), times=start + (mouths.times - start) / speed)
    recording = replace(recording.with_samples(samples), mouths=mouths)
    return Example(recording, states[(torch.arange(recording.frames) * speed).long().clamp(max=len(states) - 1)])


@dataclass(frozen=True)
class Spoiler:
    """Corrupts a recording with the training noise, generated noise and the other training utterances."""

    babble: Babble
    others: Sequence[Stored]

    def sound(self, recording: Recording, chance: np.random.Generator, kinds: dict[str, float] = NOISES) -> Recording:
        assert recording.sound
        talker, kind = self._other(recording, chance), _draw(kinds, chance)
        source = talker.load().samples.numpy() if kind in TALKERS else self.babble.samples
        return recording.with_samples(corrupt_sound(recording.sound.samples, kind, source, chance))

    def video(
        self, recording: Recording, kinds: dict[str, float], chance: np.random.Generator
    ) -> tuple[Recording, str]:
        """With one of `kinds` of damage, drawn by their shares, and which it was."""
        kind, mouths = _draw(kinds, chance), recording.mouths
        if kind == "swapped":
            mouths = self._other(recording, chance).load().mouths
        if mouths is None:
            return recording, "none"
        if kind == "spliced" and (other := self._other(recording, chance).load().mouths):
            mouths = splice(mouths, other, chance)
        elif kind == "blurred":
            mouths = blur(mouths)
        elif kind in ("spotted", "covered"):
            mouths = cover(mouths, (0.02, 0.15) if kind == "spotted" else (0.4, 1.3), chance)
        elif kind == "misframed":
            mouths = jiggle(mouths, strength=4)
        return replace(recording, mouths=mouths), kind

    def _other(self, recording: Recording, chance: np.random.Generator) -> Stored:
        place = int(chance.integers(len(self.others)))
        return self.others[place - (self.others[place].utterance == recording.utterance)]


def heard_by(hear: Hearing, batches: Sequence[Batch], spoiler: Spoiler | None) -> list[Batch]:
    """The batches with other features: first in noise, given a spoiler, and then clean."""
    chance = new_chance()

    def copy(batch: Batch, spoiler: Spoiler | None) -> Batch:
        recordings = [spoiler.sound(r, chance) for r in batch.recordings] if spoiler else batch.recordings
        return batch.with_features(hear(recordings), noisy=bool(spoiler))

    copies = 0 if not spoiler else 2 if sum(len(batch.alignment) for batch in batches) < AMPLE_FRAMES else 1
    turns = list(product([*[spoiler] * copies, None], batches))
    return [copy(batch, turn) for turn, batch in progress(turns, "Hearing", unit="batch")]


def _draw(kinds: dict[str, float], chance: np.random.Generator) -> str:
    return str(chance.choice(list(kinds), p=list(kinds.values())))
