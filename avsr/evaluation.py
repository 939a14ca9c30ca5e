"""Testing a recogniser on a corpus in noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from avsr.audio.noise import Babble, Noise, SameSpeaker
from avsr.corpus import Corpus
from avsr.errors import AvsrError
from avsr.model.storage import Card
from avsr.report import Result
from avsr.scoring import evaluate
from avsr.settings import CLEAN, WEIGHTS, NoiseKind
from avsr.transcript import Transcript


def choose_noise(file: Path | None, kind: NoiseKind, corpus: Corpus | None, seed: int, for_testing: bool) -> Noise:
    if kind == "same_speaker" and corpus and not file:
        if lone := [split for split in ("train", "dev", "test") if len(corpus.part(split)) == 1]:
            raise AvsrError(f"The {lone[0]} split has no second utterance to be the noise. Use noise.kind=babble.")
        return SameSpeaker(corpus.utterances, seed)
    return choose_babble(file, corpus, seed, for_testing)


def choose_babble(file: Path | None, corpus: Corpus | None, seed: int, for_testing: bool) -> Babble:
    """The file, or else babble from the training speech: one half of it for tuning, and the other for testing."""
    if file:
        return Babble.read(file)
    speech = sorted(corpus.part("train"), key=lambda utterance: utterance.id)[for_testing::2] if corpus else []
    if not speech:
        raise AvsrError("There is no training speech here to make noise from. Name a recording with noise.file=.")
    return Babble.from_speech(speech, seed)


@dataclass(frozen=True)
class Trial:
    """A split of a corpus, heard in one condition."""

    corpus: Corpus
    split: str
    snr: float
    noise: str | None
    card: Card
    grammar: bool = True

    def result(self, fusion: str, transcripts: Sequence[Transcript]) -> Result:
        points = {transcript.point for transcript in transcripts if transcript.point and not transcript.missing}
        point = points.pop() if len(points) == 1 else None
        rates = evaluate(self.corpus.part(self.split), [transcript.words for transcript in transcripts])
        weights: dict[str, Any] = {name: getattr(point, name, None) for name in WEIGHTS}
        return Result(
            **dict(rates),
            **weights,
            fusion=fusion,
            training=self.card.training,
            matched=self.card.matched_snr == self.snr,
            grammar=self.grammar,
            snr=self.snr,
            noise=None if self.snr == CLEAN else self.noise,
            split=self.split,
            synthetic=self.corpus.synthetic,
            failed=tuple(transcript.id for transcript in transcripts if transcript.error),
            partial=tuple(transcript.id for transcript in transcripts if transcript.partial),
        )
