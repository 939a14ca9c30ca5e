"""Cutting a recording at its pauses, and leaving out the stretches in which nobody speaks."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from avsr.audio.activity import dead_frames, frame_powers, rising_frames
from avsr.recording import Recording
from avsr.vision.speaker import STILL, articulation

# In frames:
SHORTEST, LONGEST = 800, 2000  # of a section that is cut off a longer recording
PAUSE_WIDTHS = (21, 121)  # of a pause between phrases, and between sentences
MARGIN = 150  # kept on each side of speech, so that a shorter pause than twice this splits nothing
DEAD_END, DEAD_GAP = 25, 100  # digital silence that is cut out, since it would skew the features' means
MOUTHING = 50  # of moving lips, that keep a stretch of digital silence in


def spoken_pieces(blocks: Iterable[Recording]) -> Iterator[Recording]:
    """At least one piece of an utterance that is given in consecutive blocks. The last block may have an error."""
    held, continues = None, False
    for held in _sections(blocks):
        for piece in _spoken_parts(held) if held.sound or held.mouths else [held]:
            yield replace(piece.without_silence(), continues=continues)
            continues = True
    if held and not continues:
        yield Recording(held.utterance, speechless=True)


def without_dead_ends(recording: Recording) -> Recording:
    """As decoding would have it, so that training sees the same."""
    if not recording.sound or (dead := _dead_stretches(dead_frames(recording.sound.samples))).all():
        return recording.without_silence()
    live = np.flatnonzero(~dead)
    return recording.part(live[0], live[-1] + 1)


def _sections(blocks: Iterable[Recording]) -> Iterator[Recording]:
    held = None
    for block in blocks:
        if block.error:
            yield from filter(None, (held, block))
            return
        held = held.followed_by(block) if held else block
        while (frames := len(held.times)) > LONGEST + MARGIN:
            cut = _best_pause(held.part(0, LONGEST + MARGIN))
            yield held.part(0, cut)
            held = held.part(cut, frames)
    yield from filter(None, [held])


def _best_pause(recording: Recording) -> int:
    """The quietest and stillest moment."""
    powers = frame_powers(recording.samples.numpy())
    signs = [np.log(powers + 1e-3 * powers.mean() + 1e-20), np.sqrt(_articulation(recording))]
    unrest = np.sum([(sign - sign.mean()) / (sign.std() + 1e-6) for sign in signs], axis=0)
    around = sum(np.convolve(unrest, np.hanning(width) / (width / 2), "same") for width in PAUSE_WIDTHS)
    return SHORTEST + int(np.argmin(np.asarray(around)[SHORTEST:LONGEST]))


def _spoken_parts(section: Recording) -> Iterator[Recording]:
    samples = section.samples.numpy()
    dead = dead_frames(samples)
    active, dead = rising_frames(samples, dead), _dead_stretches(dead)
    if _widened(active).all() and not dead.any():  # the usual case, and no need to look at the lips
        yield section
        return
    moving = _articulation(section) > STILL
    for first, last in _runs(dead):
        dead[first:last] = moving[first:last].sum() < min(MOUTHING, len(dead) // 5 + 1)
    active |= moving
    for first, last in _runs(_widened(active) & ~dead):
        if active[first:last].any():
            yield section.part(first, last)


def _dead_stretches(dead: np.ndarray) -> np.ndarray:
    stretches = np.zeros_like(dead)
    for first, last in _runs(dead):
        ends = (first == 0) + (last == len(dead))
        stretches[first:last] = last - first >= (DEAD_GAP, DEAD_END, 0)[ends]
    return stretches


def _articulation(recording: Recording) -> np.ndarray:
    """[frames]."""
    times, mouths = recording.times, recording.mouths
    if mouths is None:
        return np.zeros(len(times))
    return (mouths.at(times, articulation(mouths)) * (mouths.confidence_at(times) > 0)).numpy()


def _widened(active: np.ndarray) -> np.ndarray:
    counts = np.pad(active, (MARGIN + 1, MARGIN)).cumsum()
    return counts[2 * MARGIN + 1 :] > counts[: len(active)]


def _runs(chosen: np.ndarray) -> list[tuple[int, int]]:
    """Where each run of true values starts, and the place after it."""
    return list(pairwise(np.flatnonzero(np.diff(chosen, prepend=False, append=False)).tolist()))[::2]
