"""Choosing the mode and the weights for each recording, and which can be searched together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from avsr.media import FRAME_RATE
from avsr.model.modes import MODES, Point, Tuning
from avsr.model.scores import Scored
from avsr.settings import Fusion, Mode
from avsr.transcript import Transcript

SENTENCE_FRAMES = 500  # a longer piece may hold several sentences of a slot grammar


class Planner:
    def __init__(self, tuning: Tuning, fusion: Fusion) -> None:
        self._tuning, self._fusion, self._choose = tuning, fusion, tuning.chooser(fusion)

    def plan(self, recording: Scored) -> Transcript:
        """A transcript with its weights but no words yet."""
        own = self._choices(recording)
        return Transcript(recording.id, continues=recording.continues, bandwidth=recording.bandwidth, **own)

    def _choices(self, recording: Scored) -> dict[str, Any]:
        """A fused mode makes do with one stream if it must."""
        if recording.error or recording.speechless:
            return {"error": recording.error, "unread": bool(recording.error)}
        point, snr = self._choose(recording.contrast, recording.spread)
        makeup = MODES[point.mode]
        lacks_audio, lacks_video = makeup.hears and not recording.heard, makeup.sees and not recording.seen
        if not (lacks_audio or lacks_video):
            offset = recording.lag / FRAME_RATE if makeup.hears and makeup.sees else 0.0
            return {"point": point, "snr": None if point.mode == "auto" else snr, "offset": offset}

        if self._fusion.mode not in ("audio", "video") and (recording.heard or recording.seen):
            only = {"mode": "audio" if recording.heard else "video", "lambda_a": None, "lambda_v": None}
            choose = self._tuning.chooser(self._fusion.model_copy(update=only))
            point, snr = choose(recording.contrast, recording.spread)
            return {"point": point, "snr": snr, "missing": "video" if recording.heard else "audio"}
        lacks = " and ".join(["no sound"] * lacks_audio + ["no face"] * lacks_video)
        remedy = "Use another fusion mode, or mouth_only=true for a close-up" if lacks_video else "Check the recording"
        return {"error": f"{recording.path} has {lacks} to decode. {remedy}."}


class Group(NamedTuple):
    """Recordings that are decoded alike."""

    mode: Mode
    long: bool
    places: tuple[int, ...]


def searches(
    recordings: Sequence[Scored], plans: Sequence[Sequence[Transcript]]
) -> Iterator[tuple[Group, list[int], list[Point]]]:
    """Each group, with the turns in which it is one and their points, which share a word penalty.

    plans: for each turn, a plan for each recording.
    """
    found: dict[tuple[Group, float], dict[int, Point]] = defaultdict(dict)
    for turn, own in enumerate(plans):
        alike: dict[tuple[Point, bool], list[int]] = defaultdict(list)
        for place, (plan, recording) in enumerate(zip(own, recordings, strict=True)):
            if plan.point:
                alike[plan.point, recording.frames > SENTENCE_FRAMES].append(place)
        for (point, long), places in alike.items():
            found[Group(point.mode, long, tuple(places)), point.word_penalty][turn] = point
    return ((group, list(points), list(points.values())) for (group, _), points in found.items())
