"""What the recogniser made of one recording, frame by frame."""

from dataclasses import dataclass

import torch
from torch import Tensor

from avsr.errors import AvsrError
from avsr.evidence import conflict
from avsr.model.arbiter import AUDIO_SCALE
from avsr.model.modes import MODES, Point
from avsr.model.scores import Scores
from avsr.model.system import Model
from avsr.recognizer import Recognizer
from avsr.recording import Recording
from avsr.settings import Fusion
from avsr.transcript import Transcript


@dataclass(frozen=True)
class Trace:
    """The tensors have a row for each frame. What needs a stream that is not there is left out."""

    recording: Recording
    phonemes: tuple[str, ...]
    words: dict[str, Transcript]  # by "audio", "video" and "both"
    weights: dict[str, Tensor]  # by "λa", "λv" and "trust"
    plausibility: Tensor | None  # [frames, phonemes] by the lips, of which the best is 1
    conflict: Tensor | None  # between the two streams


def trace(recognizer: Recognizer, recording: Recording, fusion: Fusion) -> Trace:
    model = recognizer.model
    scores = model.score([recording], [*recognizer.modes_for(fusion), "video"])
    (chosen,) = recognizer.decode(scores, fusion)
    if chosen.error or not chosen.point:
        raise AvsrError(chosen.error)
    if fusion.mode is None and recording.sound and recording.mouths and chosen.point.mode in ("audio", "video"):
        return trace(recognizer, recording, fusion.model_copy(update={"mode": "bayesian"}))  # so as to show both
    point, sees = chosen.point, recording.mouths is not None
    streams = {"audio": recording.sound is not None, "video": sees}
    words = {
        mode: recognizer.decode(scores, Fusion.model_validate({"mode": mode, "snr": fusion.snr}))[0]
        for mode, present in streams.items()
        if present
    }
    words["both" if point.mode not in streams else point.mode] = chosen

    plausibility = disagreement = None
    if sees:
        plausibility = _plausibility(model, scores, point)
        if recording.sound:
            heard = _by_phoneme(model, AUDIO_SCALE * scores.streams["audio"]).softmax(1)
            disagreement = conflict(heard, plausibility).cpu()
        plausibility = plausibility.cpu()
    phonemes = tuple(model.decoder.language.phonemes)
    return Trace(recording, phonemes, words, _weights(model, scores, point), plausibility, disagreement)


def _plausibility(model: Model, scores: Scores, point: Point) -> Tensor:
    """As the mode has it before any discount for reliability, or else as video alone would."""
    values = model.evidence(scores, point.mode if MODES[point.mode].mass else "video").plausibility
    assert values is not None
    values = _by_phoneme(model, values[:, model.fusion.phoneme_of_state])
    return values / values.amax(1, keepdim=True)


def _by_phoneme(model: Model, values: Tensor) -> Tensor:
    """[frames, tied states] to that of each phoneme's best state."""
    owners = model.phoneme_of_state.expand_as(values)
    best = values.new_zeros(len(values), len(model.decoder.language.phonemes))
    return best.scatter_reduce(1, owners, values, "amax", include_self=False)


def _weights(model: Model, scores: Scores, point: Point) -> dict[str, Tensor]:
    cues, ones = model.evidence(scores, point.mode).cues, torch.ones(scores.recordings[0].frames)
    if cues is None or model.arbiter is None:
        return {name: ones * weight for name, weight in (("λa", point.lambda_a), ("λv", point.lambda_v)) if weight}
    audio, video, trust = (part[:, 0].cpu() for part in model.arbiter.reliability(cues))
    return {"λa": point.lambda_a * audio, "λv": point.lambda_v * video, "trust": trust}
