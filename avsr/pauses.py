"""Cutting a recording at its pauses, and leaving out the stretches in which nobody speaks."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from avsr.audio.activity import dead_frames, frame_powers, rising_frames
from avsr.audio.sounds import HOP
from avsr.recording import Gap, Recording
from avsr.vision.speaker import STILL, articulation

# In frames:
SHORTEST, LONGEST = 800, 2000  # of a section that is cut off a longer recording
PAUSE_WIDTHS = (21, 121)  # of a pause between phrases, and between sentences
MARGIN = 150  # kept on each side of speech, so that a shorter pause than twice this splits nothing
DEAD_END, DEAD_GAP = 25, 100  # of digital silence that is cut out or bridged, at an end and elsewhere
TONE = 20  # of the quietest sound, with which a gap is bridged
MOUTHING = 50  # of moving lips, that keep a stretch of digital silence in


def spoken_pieces(blocks: Iterable[Recording]) -> Iterator[Recording]:
    """At least one piece of an utterance that is given in consecutive blocks. The last block may have an error."""
    held, continues = None, False
    for held, whole in _sections(blocks):
        for piece in _spoken_parts(held, whole) if held.sound or held.mouths else [held]:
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


def _sections(blocks: Iterable[Recording]) -> Iterator[tuple[Recording, bool]]:
    """Each with whether it is the whole recording."""
    held, whole = None, True
    for block in blocks:
        if block.error:
            yield from ((section, False) for section in (held, block) if section)
            return
        held = held.followed_by(block) if held else block
        while (frames := held.frames) > LONGEST + MARGIN:
            cut, whole = _best_pause(held.part(0, LONGEST + MARGIN)), False
            yield held.part(0, cut), whole
            held = held.part(cut, frames)
    if held:
        yield held, whole


def _best_pause(recording: Recording) -> int:
    """The quietest and stillest moment."""
    powers = frame_powers(recording.samples.numpy())
    signs = [np.log(powers + 1e-3 * powers.mean() + 1e-20), np.sqrt(_articulation(recording))]
    unrest = np.sum([(sign - sign.mean()) / (sign.std() + 1e-6) for sign in signs], axis=0)
    around = sum(np.convolve(unrest, np.hanning(width) / (width / 2), "same") for width in PAUSE_WIDTHS)
    return SHORTEST + int(np.argmin(np.asarray(around)[SHORTEST:LONGEST]))


def _spoken_parts(section: Recording, whole: bool) -> Iterator[Recording]:
    """In a `whole` recording, lips that move with never a rise in the sound mean a dead microphone, and no pause."""
    samples = section.samples.numpy()
    dead = dead_frames(samples)
    active, dead = rising_frames(samples, dead), _dead_stretches(dead)
    if _widened(active).all() and not dead.any():  # the usual case, and no need to look at the lips
        yield section
        return
    moving, cut, gaps = _articulation(section) > STILL, dead.copy(), []
    if whole and not active.any() and moving.sum() >= MOUTHING and section.sound:
        section = section.with_samples(np.zeros_like(samples))
    for first, last in _runs(dead):
        mouthed = bool(moving[first:last].sum() >= min(MOUTHING, len(dead) // 5 + 1))
        if mouthed or (first > 0 and last < len(dead) and last - first < 2 * MARGIN):
            cut[first:last] = False
            gaps.append(Gap(first, last, mouthed))
    active |= moving
    for first, last in _runs(_widened(active) & ~cut):
        if active[first:last].any():
            own = [Gap(max(a, first) - first, min(b, last) - first, m) for a, b, m in gaps if a < last and b > first]
            yield _bridged(section.part(first, last), own)


def _bridged(piece: Recording, gaps: list[Gap]) -> Recording:
    """With its gaps marked, and filled with its quietest sound, since zeros would skew the features' means."""
    if not (piece.sound and gaps):
        return piece
    samples = piece.sound.samples
    lost = np.zeros(len(samples), bool)
    for gap in gaps:
        lost[gap.first * HOP : gap.last * HOP] = True
    if (rest := samples[~lost]).size < TONE * HOP:
        return piece.with_samples(np.zeros_like(samples))
    quietest = HOP * int(np.convolve(frame_powers(rest)[:-1], np.ones(TONE), "valid").argmin())
    filled = np.where(lost, np.resize(rest[quietest : quietest + TONE * HOP], len(samples)), samples)
    return replace(piece.with_samples(filled), gaps=tuple(gaps))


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
