"""The trained system: recordings to each stream's scores, and those to the terms that its decoder weighs."""

from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from avsr.audio.contrast import contrast, local_contrast
from avsr.audio.encoder import SoundEncoder
from avsr.audio.mfcc import Cepstra
from avsr.errors import printable
from avsr.evidence import Discounting, PlausibilityFusion
from avsr.hmm.mixtures import GaussianMixtures
from avsr.hmm.tree import SILENCE
from avsr.model.arbiter import Arbiter
from avsr.model.decoder import Decoder, Terms
from avsr.model.lips import VISUAL_STREAMS, LipMixtures, LipReader
from avsr.model.modes import MIXTURE_MODES, MODES, PAPER_MODES
from avsr.model.scores import Scored, Scores
from avsr.recording import Recording, reel_of, sounds_of
from avsr.search.paths import spreads
from avsr.settings import Mode
from avsr.spans import Spans
from avsr.vision.mouths import Framing


class Acoustics(NamedTuple):
    """The audio-only part of a model."""

    decoder: Decoder
    front_end: Cepstra | SoundEncoder
    mixtures: GaussianMixtures


class Evidence(NamedTuple):
    """What one mode fuses."""

    heard: Tensor  # [frames, tied states] log-likelihoods
    plausibility: Tensor | None  # as `LipReader.plausibility` gives it
    cues: Tensor | None  # as `Arbiter.cues` gives them
    lengths: Tensor  # [files]


class Model(nn.Module):
    """`lips` and `stack` are None in an audio-only model, and `arbiter` unless the fusion is learned.

    All sets of mixtures share one tree, so one graph.
    """

    phoneme_of_state: Tensor

    def __init__(
        self,
        acoustics: Acoustics,
        lips: LipReader | LipMixtures | None = None,
        stack: GaussianMixtures | None = None,
        arbiter: Arbiter | None = None,
    ) -> None:
        super().__init__()
        self.decoder, self.front_end, self.audio = acoustics
        self.transitions = self.decoder.transitions  # so that they are saved with the other tensors
        self.lips, self.stack, self.arbiter = lips, stack, arbiter
        owners = self.decoder.phoneme_of_state
        self.register_buffer("phoneme_of_state", owners, persistent=False)
        by_phoneme = isinstance(lips, LipReader) and not lips.state_head
        self.fusion = PlausibilityFusion(owners if by_phoneme else torch.arange(len(owners)))
        self.requires_grad_(False).eval()

    @property
    def device(self) -> torch.device:
        return self.audio.means.device

    @property
    def modes(self) -> list[Mode]:
        if isinstance(self.lips, LipMixtures):
            return list(MIXTURE_MODES)
        return list(MODES if self.arbiter else PAPER_MODES) if self.lips else ["audio"]

    def with_parts(self, **parts: Any) -> Model:
        """A model that shares all else with this one. The parts are named as its attributes are."""
        own = {name: getattr(self, name) for name in ("decoder", "front_end", "audio", "lips", "stack", "arbiter")}
        decoder, front_end, audio, *rest = (own | parts).values()
        return Model(Acoustics(decoder, front_end, audio), *rest).to(self.device)

    def framing(self, modes: Collection[Mode]) -> Framing | None:
        """How `modes` want the mouths cut, if at all."""
        return self.lips.features.framing if self.lips and any(MODES[mode].sees for mode in modes) else None

    def hear(self, recordings: Sequence[Recording]) -> Tensor:
        """[frames, features] for the audio's Gaussians."""
        return self.front_end(sounds_of(recordings, self.device))

    def score(self, recordings: Sequence[Recording], modes: Collection[Mode]) -> Scores:
        """Whatever `modes` need, and the audio's scores in any case: they serve a file that shows no face."""
        sounds = sounds_of(recordings, self.device)
        features, spans = self.front_end(sounds), sounds.frames
        streams = {"audio": self._across_gaps(self.audio(features), recordings)}
        lags = torch.zeros_like(spans.lengths)
        if self.lips and self.stack and (framing := self.framing(modes)):
            reel = reel_of(recordings, framing, self.device)
            streams |= self.lips(reel)
            if self.arbiter and any(MODES[mode].hears for mode in modes):
                streams["quiet"] = local_contrast(sounds)
                streams["strangeness"] = self.arbiter.strangeness(reel)[spans.file]
                lags = self.arbiter.lags(streams, spans)
            if any(MODES[mode].stacked for mode in modes):
                seen = _in_step(streams, spans, lags)
                stacked = self.stack(self.lips.stacked(features, seen["components"]))
                streams["stack"] = self._across_gaps(stacked, recordings)
                if isinstance(self.lips, LipMixtures):  # these Gaussians have met no frame without a face
                    streams["stack"] = streams["stack"].where(seen["face"][:, None] > 0, streams["audio"])
        facts = contrast(sounds), spreads(streams["audio"], spans.lengths), lags
        return Scores(list(map(_describe, recordings, *(fact.tolist() for fact in facts), strict=True)), streams)

    def _across_gaps(self, scores: Tensor, recordings: Sequence[Recording]) -> Tensor:
        """A dropout says nothing, and leaves the words to the lips. Any other gap says silence."""
        for end, recording in zip(accumulate(r.frames for r in recordings), recordings, strict=True):
            if recording.gaps:
                own = scores[end - recording.frames : end]
                best, usual = own.amax(1).mean(), own.mean()
                for first, last, mouthed in recording.gaps:
                    own[first:last] = best.where((self.phoneme_of_state == SILENCE) | mouthed, usual)
        return scores

    def evidence(self, scores: Scores, mode: Mode) -> Evidence:
        makeup, streams = MODES[mode], scores.streams
        heard = streams["stack" if makeup.stacked else "audio"]
        if makeup.mass is None or self.lips is None:
            return Evidence(heard, None, None, scores.lengths)
        spans = Spans(scores.lengths, self.device)
        if makeup.hears:
            streams = _in_step(streams, spans, scores.lags)
        cues = None
        if mode == "auto" and self.arbiter:
            streams = streams | {"face": streams["face"] * streams["moving"]}  # a frozen picture is no evidence
            cues = self.arbiter.cues(streams, spans)
        return Evidence(heard, self.lips.plausibility(streams, makeup.mass), cues, scores.lengths)

    def weigh(self, evidence: Evidence) -> Terms:
        """Equation 9's two terms. Given cues, they carry each frame's own weights already (equation 7)."""
        heard, plausibility, cues, lengths = evidence
        if plausibility is None:
            return Terms(heard, None, lengths)
        if cues is None or self.arbiter is None:
            return Terms(*self.fusion.terms(heard, plausibility, 1.0, 1.0), lengths)
        lambda_a, lambda_v, trust = self.arbiter.reliability(cues)
        return Terms(*self.fusion.terms(heard, Discounting()(plausibility, trust), lambda_a, lambda_v), lengths)

    def terms(self, scores: Scores, mode: Mode) -> Terms:
        return self.weigh(self.evidence(scores, mode))


def _in_step(streams: dict[str, Tensor], spans: Spans, lags: Tensor) -> dict[str, Tensor]:
    """With each file's video brought forward by its lag. Where that leaves no video, there is no face."""
    if not lags.any():
        return streams
    rows, inside = spans.ahead(lags.to(spans.device))
    moved = {name: streams[name].index_select(0, rows) for name in VISUAL_STREAMS}
    return streams | moved | {"face": moved["face"] * inside}


def _describe(recording: Recording, contrast: float, spread: float, lag: int) -> Scored:
    heard, seen = recording.sound is not None, recording.mouths is not None
    return Scored(
        id=recording.utterance.id,
        path=printable(str(recording.utterance.path)),
        start=recording.start,
        frames=recording.frames,
        heard=heard,
        seen=seen,
        contrast=contrast,
        spread=spread,
        lag=lag if heard and seen else 0,
        error=recording.error,
        continues=recording.continues,
        speechless=recording.speechless,
        bandwidth=recording.bandwidth,
    )
