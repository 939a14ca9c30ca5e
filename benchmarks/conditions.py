"""Ways to spoil GRID's recordings for testing. Only the mixing at an SNR is shared with training's corruption."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.signal import fftconvolve

from avsr.audio.noise import Babble, mix
from avsr.corpus import Utterance
from avsr.media import SAMPLE_RATE, read_frames
from avsr.reader import Reader
from avsr.recording import Recording
from avsr.vision.trackers import MouthTracker
from benchmarks.clips import NO_SOUND, Clip

VIDEO_RATE = 25
SoundChange = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]  # the speech, and another sentence
PictureChange = Callable[[np.ndarray, np.ndarray], np.ndarray]  # [frames, height, width, 3], and the mouth's pose


def sound_conditions(babble: Babble) -> dict[str, SoundChange]:
    def starts_midway(speech: np.ndarray, _: np.ndarray, chance: np.random.Generator) -> np.ndarray:
        noisy = babble.add_to(speech, str(chance.random()), 0)
        middle = np.searchsorted(np.cumsum(speech**2), np.sum(speech**2) / 2)
        return np.concatenate([speech[:middle], noisy[middle:]])

    def reverberant(speech: np.ndarray, _: np.ndarray, chance: np.random.Generator) -> np.ndarray:
        """A reverberation time of 0.6 s, with the direct sound 5 dB below the rest."""
        times = np.arange(int(0.6 * SAMPLE_RATE)) / SAMPLE_RATE
        response = chance.normal(size=len(times)) * 10 ** (-3 * times / 0.6)
        response[0] = np.linalg.norm(response) * 10 ** (-5 / 20)
        return fftconvolve(speech, response / np.linalg.norm(response))[: len(speech)]

    return {
        "white noise, 0 dB": lambda speech, _, chance: mix(speech, chance.normal(size=len(speech)), 0),
        "a competing talker, 0 dB": lambda speech, other, _: mix(speech, np.resize(other, len(speech)), 0),
        "reverberation": reverberant,
        "babble from mid-sentence, 0 dB": starts_midway,
    }


def change_sounds(recordings: Sequence[Recording], change: SoundChange) -> list[Recording]:
    changed = []
    for place, recording in enumerate(recordings):
        assert recording.sound
        other = recordings[(place + len(recordings) // 2) % len(recordings)].samples.numpy()
        samples = change(recording.sound.samples, other, np.random.default_rng(place)).astype(np.float32)
        changed.append(recording.with_samples(samples))
    return changed


def _covered(pictures: np.ndarray, pose: np.ndarray) -> np.ndarray:
    x, y, size, _ = pose
    pictures[:, int(y - 0.4 * size) : int(y + 0.5 * size), int(x - 0.7 * size) : int(x + 0.7 * size)] = (90, 140, 190)
    return pictures


def _frozen(pictures: np.ndarray, _: np.ndarray) -> np.ndarray:
    """For the middle third."""
    third = len(pictures) // 3
    pictures[third : 2 * third] = pictures[third]
    return pictures


PICTURE_CONDITIONS: dict[str, PictureChange] = {
    "covered mouth": _covered,
    "blur": lambda pictures, _: gaussian_filter(pictures, (0, 4, 4, 0)),
    "frozen frames": _frozen,
    "video 200 ms late": lambda pictures, _: np.concatenate([pictures[[0] * 5], pictures[:-5]]),
}


def change_pictures(
    recordings: Sequence[Recording], change: PictureChange, reader: Reader, folder: Path
) -> list[Recording]:
    """Through real files, so that the face tracker meets the change too. Those already in `folder` are used again."""

    def write(utterance: Utterance) -> Utterance:
        path = folder / f"{utterance.id}.mp4"
        if not path.exists():
            frames = list(read_frames(utterance.path))
            pose = np.median(MouthTracker().track(frames)[0].poses, axis=0) if change is _covered else np.zeros(4)
            pictures = change(np.stack([frame.rgb(10_000)[0] for frame in frames]), pose)
            times = np.arange(len(pictures)) / VIDEO_RATE
            Clip(pictures, times, NO_SOUND, suffix=path.suffix, video_codec="mpeg4", options={"b": "2M"}).write(path)
        return replace(utterance, path=path)

    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(2) as pool:
        files = list(pool.map(write, [recording.utterance for recording in recordings]))
    seen = [recording for batch in reader.batches(files, folder.name) for recording in batch]
    return [replace(recording, mouths=other.mouths) for recording, other in zip(recordings, seen, strict=True)]


def swap_videos(recordings: Sequence[Recording]) -> list[Recording]:
    half = len(recordings) // 2
    return [replace(recording, mouths=recordings[place - half].mouths) for place, recording in enumerate(recordings)]
