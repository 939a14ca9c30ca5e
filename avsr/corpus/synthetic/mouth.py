"""A drawn mouth that follows phonemes. As on a real face, several phonemes share each shape."""

import numpy as np

VIDEO_RATE = 25
HEIGHT, WIDTH = 40, 64
REST = (0.55, 0.02, 0.0)
# Half the width and half the opening, as shares of half the picture, and how much of the teeth shows.
SHAPES = {
    "pbm": (0.52, 0.0, 0.0),
    "fv": (0.58, 0.10, 1.0),
    "θð": (0.58, 0.20, 0.6),
    "tdnszlɾ": (0.62, 0.16, 0.9),
    "ʃʒ": (0.44, 0.20, 0.9),
    "kɡŋhɲʁ": (0.58, 0.26, 0.4),
    "wuʊyɥ": (0.34, 0.14, 0.0),
    "oɔɹɚɜøœ": (0.42, 0.28, 0.1),
    "iɪj": (0.70, 0.20, 0.7),
    "eɛəʌ": (0.63, 0.36, 0.4),
    "aæɑ": (0.60, 0.52, 0.3),
}
SHAPE_OF = {phoneme: shape for phonemes, shape in SHAPES.items() for phoneme in phonemes}
SLUGGISHNESS = 0.025  # seconds over which one shape blends into the next


def draw_mouth(
    phonemes: list[tuple[float, str]], seconds: float, speaker: int, random: np.random.Generator
) -> np.ndarray:
    """[frames, HEIGHT, WIDTH] uint8, for IPA phonemes with their starting times."""
    times = np.arange(0, seconds, 1 / VIDEO_RATE)
    width, opening, teeth = _articulate(phonemes, times, random).T[..., None, None]
    skin, lips, size = np.random.default_rng(speaker).uniform((140, 80, 0.9), (190, 110, 1.1))

    shift = random.normal(0, 0.02, (2, 1, 1, 1)) + random.normal(0, 0.015, (2, len(times), 1, 1))
    x = (np.linspace(-1, 1, WIDTH) - shift[0]) / size
    y = (np.linspace(-1, 1, HEIGHT)[:, None] - shift[1]) / size

    def inside(half_width: np.ndarray, half_height: np.ndarray) -> np.ndarray:
        return np.clip((1 - np.hypot(x / half_width, y / half_height)) * 8, 0, 1)

    opening = np.maximum(opening, 0.02)
    cavity = np.where(y < opening * (2 * teeth - 1), 220, 25)
    picture = skin + (lips - skin) * inside(width + 0.12, opening + 0.28)
    picture += (cavity - picture) * inside(width, opening)
    return np.clip(picture + random.normal(0, 6, picture.shape), 0, 255).astype(np.uint8)


def _articulate(phonemes: list[tuple[float, str]], times: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """[frames, 3] shapes, each phoneme's a little off its target. A diphthong's parts share its time."""
    ticks = np.arange(0, times[-1] + 0.1, 0.005)
    targets = np.tile(REST, (len(ticks), 1))
    for (start, phoneme), (end, _) in zip(phonemes, [*phonemes[1:], (ticks[-1], "")], strict=True):
        parts = [SHAPE_OF[letter] for letter in phoneme if letter in SHAPE_OF] or [REST]
        for shape, since in zip(parts, np.linspace(start, end, len(parts), endpoint=False), strict=True):
            targets[ticks >= since] = shape + random.normal(0, (0.03, 0.04, 0.12))
    blend = np.exp(-0.5 * ((times[:, None] - ticks) / SLUGGISHNESS) ** 2)
    return blend @ targets / blend.sum(1, keepdims=True)
