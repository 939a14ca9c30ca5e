"""Files in, words out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Literal, Self

import torch

from avsr.audio.noise import Babble
from avsr.corpus import Utterance
from avsr.device import choose_device
from avsr.errors import AvsrError, some_of
from avsr.media import FRAME_RATE
from avsr.model.modes import MODES, Point, Tuning
from avsr.model.scores import Scored, Scores
from avsr.model.storage import Card, load_model
from avsr.model.system import Model
from avsr.model.words import FoundWords, Word
from avsr.recording import Reader
from avsr.settings import Fusion, Mode

File = str | PathLike[str]


@dataclass(frozen=True)
class Transcript:
    id: str
    timed_words: tuple[Word, ...] = ()
    point: Point | None = None  # the mode and weights that were used
    snr: float | None = None  # that they were tuned for
    missing: Literal["audio", "video"] | None = None  # a stream that the mode wanted and the file lacks
    offset: float = 0.0  # seconds by which the video was found to be late
    error: str | None = None  # why there are no words

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(word.text for word in self.timed_words)

    @property
    def text(self) -> str:
        return " ".join(self.words)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Recognizer:
    model: Model
    card: Card
    tuning: Tuning
    cache: Path | None = None

    @classmethod
    def load(cls, path: File, device: str | torch.device = "auto", cache: File | None = None) -> Self:
        """Open a model's folder. Mouths are cached in `cache`, or else in the user's cache folder."""
        model, card, tuning = load_model(Path(path))
        return cls(model.to(choose_device(str(device))), card, tuning, Path(cache) if cache else None)

    def transcribe(
        self,
        files: File | Iterable[File],
        fusion: Fusion | Mode = "auto",
        *,
        mouth_only: bool | None = None,
        keep_going: bool = False,
    ) -> list[Transcript]:
        """One transcript for each file, in order.

        mouth_only: whether the picture is just the mouth. Left out, it is as in training.
        keep_going: for a file that cannot be decoded, return a transcript with an `error` instead of raising it.
        """
        if isinstance(fusion, str):
            if fusion not in MODES:
                raise AvsrError(f"There is no fusion mode '{fusion}'. Choose from {some_of(MODES)}.")
            fusion = Fusion(mode=fusion)
        paths = [Path(file) for file in ([files] if isinstance(files, str | PathLike) else files)]
        transcripts = []
        for scores in self.score([Utterance(path.stem, path) for path in paths], self.modes_for(fusion), mouth_only):
            for transcript in self.decode(scores, fusion):
                if transcript.error and not keep_going:
                    raise AvsrError(transcript.error)
                transcripts.append(transcript)
        return transcripts

    def modes_for(self, fusion: Fusion) -> list[Mode]:
        """The modes that decoding with `fusion` may come to use."""
        fusion = self._resolve(fusion)
        if fusion.mode is None:
            best = {condition.best for condition in self.tuning.conditions}
            return [mode for mode in self.model.modes if mode in best or mode == "video"]
        if fusion.mode not in self.model.modes and self.model.lips:
            raise AvsrError(f"This model has no {fusion.mode} mode. Choose from auto, {some_of(self.model.modes)}.")
        if fusion.mode not in self.model.modes:
            raise AvsrError(f"This model was trained without video, so it has no {fusion.mode} mode. Use fusion=audio.")
        return [fusion.mode]

    def score(
        self,
        utterances: Sequence[Utterance],
        modes: Sequence[Mode],
        mouth_only: bool | None = None,
        noise: tuple[Babble | None, float | None] = (None, None),
    ) -> Iterator[Scores]:
        """The costly half of decoding, batch by batch. It depends on no weights. `noise` is a babble and its SNR."""
        mouth_only = self.card.mouth_only if mouth_only is None else mouth_only
        reader = Reader(self.model.framing(modes), mouth_only, self.cache, self.model.device)
        for recordings in reader.batches(utterances, "Decoding"):
            yield self.model.score([recording.with_noise(*noise) for recording in recordings], modes)

    def decode(self, scores: Scores, fusion: Fusion) -> list[Transcript]:
        """The cheap half: choose each recording's weights, and search."""
        transcripts = [self._plan(recording, self._resolve(fusion)) for recording in scores.recordings]
        for point in {transcript.point for transcript in transcripts if transcript.point}:
            chosen = [transcript.point == point for transcript in transcripts]
            places = [place for place, taken in enumerate(chosen) if taken]
            part = scores.select(chosen)
            found, long_enough = self.model.search(self.model.terms(part, point.mode), point)
            sentences = self._timed_words(found, part.recordings, point.mode)
            for place, words, fits in zip(places, sentences, long_enough, strict=True):
                too_short = f"{scores.recordings[place].path} is too short for any sentence. Check the recording."
                transcripts[place] = replace(transcripts[place], timed_words=words, error=None if fits else too_short)
        return transcripts

    def _resolve(self, fusion: Fusion) -> Fusion:
        """`auto` is never told the SNR. Without learned fusion, it is the best mode at the SNR that it estimates."""
        if fusion.mode != "auto":
            return fusion
        return fusion.model_copy(update={"mode": "auto" if self.model.arbiter else None, "snr": "estimate"})

    def _timed_words(self, found: FoundWords, recordings: Sequence[Scored], mode: Mode) -> list[tuple[Word, ...]]:
        calibration = self.tuning.calibrations.get(mode)
        confidences = found.confidence(calibration).double().round(decimals=3).tolist() if calibration else []
        sentences: list[list[Word]] = [[] for _ in recordings]
        for place, (file, word, *frames) in enumerate(zip(*(column.tolist() for column in found[:4]), strict=True)):
            start, end = (round(recordings[file].start + frame / FRAME_RATE, 3) for frame in frames)
            sentences[file].append(
                Word(self.model.words[word], start, end, confidences[place] if calibration else None)
            )
        return [tuple(sentence) for sentence in sentences]

    def _plan(self, recording: Scored, fusion: Fusion) -> Transcript:
        """A transcript with its weights but no words yet. A fused mode makes do with one stream if it must."""
        if recording.error:
            return Transcript(recording.id, error=recording.error)
        point, snr = self.tuning.choose(fusion, recording.contrast)
        makeup = MODES[point.mode]
        lacks_audio, lacks_video = makeup.hears and not recording.heard, makeup.sees and not recording.seen
        if not (lacks_audio or lacks_video):
            offset = recording.lag / FRAME_RATE if makeup.hears and makeup.sees else 0.0
            return Transcript(recording.id, point=point, snr=None if point.mode == "auto" else snr, offset=offset)

        if fusion.mode not in ("audio", "video") and (recording.heard or recording.seen):
            alone = Fusion(mode="audio" if recording.heard else "video", snr=fusion.snr)
            point, snr = self.tuning.choose(alone, recording.contrast)
            return Transcript(recording.id, point=point, snr=snr, missing="video" if recording.heard else "audio")
        lacks = " and ".join(["no sound"] * lacks_audio + ["no face"] * lacks_video)
        remedy = "Use another fusion mode, or mouth_only=true for a close-up" if lacks_video else "Check the recording"
        return Transcript(recording.id, error=f"{recording.path} has {lacks} to decode. {remedy}.")
