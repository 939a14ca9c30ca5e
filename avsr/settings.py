"""The type and range of every option. The defaults are in `configs/`."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PlainSerializer,
    PositiveInt,
    StrictBool,
)

CLEAN = math.inf
Mode = Literal["audio", "video", "bayesian", "consonant", "stack", "stack_consonant", "full_consonant", "auto"]
Split = Literal["train", "dev", "test"]
Snr = Annotated[
    float,
    Field(ge=-100),
    BeforeValidator(lambda value: CLEAN if value == "clean" else value),
    PlainSerializer(lambda value: "clean" if value == CLEAN else value, when_used="json"),
]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(gt=0, le=1)]


class Record(BaseModel):
    """Checked when made, unchanged afterwards, and saved as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings", coerce_numbers_to_str=True)


class Fusion(Record):
    """How to decode. What is left out is taken from the model's tuning, at the SNR given or else estimated."""

    mode: Mode | None = None
    lambda_a: Weight | None = None
    lambda_v: Weight | None = None
    snr: Snr | Literal["estimate"] | None = None


class CorpusSettings(Record):
    layout: Literal["grid", "manifest", "synthetic"]
    path: Path | None = None
    utterances: PositiveInt | None = None
    mouth_only: bool = False
    seed: NonNegativeInt = 0
    test_speakers: tuple[str, ...] = ()
    dev_speakers: tuple[str, ...] = ()


class NoiseSettings(Record):
    file: Path | None
    seed: NonNegativeInt


class HmmSettings(Record):
    tied_states: PositiveInt
    components: PositiveInt
    monophone_passes: PositiveInt
    triphone_passes: PositiveInt
    transition_scale: Weight


class AudioSettings(Record):
    features: Literal["learned", "mfcc"]
    augment: bool


class VisionSettings(Record):
    features: Literal["learned", "pca"]
    centre: Literal["speaker", "file"]
    variance: Share


class HeadSettings(Record):
    landmarks: Annotated[int, Field(ge=2)]
    sharpness: Positive
    ridge: Positive
    min_frames: PositiveInt


class EvidenceSettings(Record):
    votes: Literal["hard", "soft"]
    reliability: Share
    untrained: Literal["plausible", "neutral"]
    learned: bool = False


class LearningSettings(Record):
    batch_size: Annotated[int, Field(ge=2)]
    rate: Positive
    fusion_epochs: PositiveInt
    workers: NonNegativeInt


class TuningSettings(Record):
    lambda_a: Annotated[tuple[Positive, ...], Field(min_length=1)]
    lambda_v: Annotated[tuple[Positive, ...], Field(min_length=1)]
    utterances: PositiveInt


class RunSettings(Record):
    overwrite: StrictBool
    device: str
    cache: Path | None


class TrainNoiseSettings(NoiseSettings):
    train_file: Path | None
    snrs: Annotated[tuple[Snr, ...], Field(min_length=1)]


class TrainSettings(RunSettings):
    corpus: CorpusSettings
    out: Path
    resume: bool
    seed: NonNegativeInt
    lexicon: Path | None
    lm: Path | None
    noise: TrainNoiseSettings
    hmm: HmmSettings
    audio: AudioSettings
    vision: VisionSettings
    heads: HeadSettings
    evidence: EvidenceSettings
    learning: LearningSettings
    trainer: dict[str, Any]
    tuning: TuningSettings

    @property
    def descends(self) -> bool:
        """Whether any stage trains by gradient descent."""
        return "learned" in (self.audio.features, self.vision.features) or self.evidence.learned


class DecodeNoiseSettings(NoiseSettings):
    snr: Snr | None


class DecodeSettings(RunSettings):
    model: Path
    input: Path | None
    mouth_only: bool | None
    corpus: CorpusSettings | None = None
    split: Split | Literal["all"]
    out: Path | None
    fusion: Fusion
    noise: DecodeNoiseSettings
    save_best: StrictBool
