"""The type and range of every option. The defaults are in `configs/`, and here for what Python callers leave out."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Json,
    NonNegativeInt,
    PlainSerializer,
    PositiveInt,
    StrictBool,
)

from avsr.errors import AvsrError

CLEAN = math.inf
UNCHOSEN = Path("runs/…")  # a training run's folder, until one is found for it
Mode = Literal["audio", "video", "bayesian", "consonant", "stack", "stack_consonant", "full_consonant", "auto"]
LanguageCode = Literal["en", "fr", "other"]
NoiseKind = Literal["babble", "same_speaker"]
Training = Literal["viterbi", "gpd"]
Format = Literal["kaldi", "ctm", "srt", "vtt", "textgrid", "jsonl"]
Split = Literal["train", "dev", "test"]
WEIGHTS = ("lambda_a", "lambda_v", "lm_weight", "word_penalty")
Snr = Annotated[
    float,
    Field(ge=-100),
    BeforeValidator(lambda value: CLEAN if value == "clean" else value),
    PlainSerializer(lambda value: "clean" if value == CLEAN else value, when_used="json"),
]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Share = Annotated[float, Field(gt=0, le=1)]


class Record(BaseModel):
    """Checked when made, unchanged afterwards, and saved as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings", coerce_numbers_to_str=True)


class Fusion(Record):
    """How to decode. What is left out is taken from the model's tuning, at the SNR given or else estimated."""

    mode: Mode | None = None
    lambda_a: Weight | None = None
    lambda_v: Weight | None = None
    lm_weight: Positive | None = None
    word_penalty: Finite | None = None
    snr: Snr | Literal["estimate"] | None = None

    def told(self, snr: float | None) -> Self:
        """The SNR of the noise that is mixed in, unless it has one of its own."""
        return self if self.snr is not None else self.model_copy(update={"snr": snr})


class Beam(Record):
    """What a search of a large graph keeps at each frame."""

    width: Positive = 13.0  # below the best token, in the graph's log weights
    tokens: Annotated[int, Field(ge=1, le=100_000)] = 4000


class NGramSettings(Record):
    """For an n-gram that is estimated from text."""

    order: Annotated[int, Field(ge=1, le=9)] = 3
    words: PositiveInt = 60_000
    size: PositiveInt = 400_000


class CorpusSettings(Record):
    layout: Literal["grid", "kaldi", "lhotse", "lrs", "manifest", "recorded", "synthetic"]
    path: Path | None = None
    utterances: PositiveInt | None = None
    text: Path | None = None
    microphone: PositiveInt = 1
    mouth_only: bool = False
    seed: NonNegativeInt = 0
    test_speakers: tuple[str, ...] = ()
    dev_speakers: tuple[str, ...] = ()


class NoiseSettings(Record):
    file: Path | None
    kind: NoiseKind
    seed: NonNegativeInt


class HmmSettings(Record):
    units: Literal["phonemes", "words"]
    word_states: Annotated[int, Field(ge=2, le=50)]
    tied_states: PositiveInt | None
    components: PositiveInt | None
    silence_components: PositiveInt | None
    monophone_passes: PositiveInt
    triphone_passes: PositiveInt
    transition_scale: Weight


class AudioSettings(Record):
    features: Literal["learned", "mfcc"]
    cepstra: Annotated[int, Field(ge=4, le=23)]
    context: Literal["wide", "narrow"] | None
    augment: bool


class FramingSettings(Record):
    features: Literal["learned", "pca", "dwt", "dct", "geometric"]
    fields: bool


class VisionSettings(FramingSettings):
    model: Literal["heads", "mixtures"]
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
    workers: NonNegativeInt | None


class TuningSettings(Record):
    lambda_a: Annotated[tuple[Positive, ...], Field(min_length=1)]
    lambda_v: Annotated[tuple[Positive, ...], Field(min_length=1)]
    lm_weight: Annotated[tuple[Positive, ...], Field(min_length=1)] = (1.0,)
    word_penalty: Annotated[tuple[Finite, ...], Field(min_length=1)] = (0.0,)
    utterances: PositiveInt


class AdaptationSettings(Record):
    prior_frames: Positive
    epochs: PositiveInt
    rate: Positive


class GpdSettings(Record):
    epochs: NonNegativeInt
    rate: Positive
    patience: PositiveInt


class CommonSettings(Record):
    cache: Path | None


class MachineSettings(CommonSettings):
    device: str


class RunSettings(MachineSettings):
    lexicon: Path | None


class SweptPoint(Record):
    number: int  # which names its folder
    weights: dict[str, str]


class Portion(Record):
    """What the sweeper gives one job."""

    points: tuple[SweptPoint, ...]
    shard: int | None  # None for a job that has all the utterances, or merges the shards
    shards: Any  # as the sweeper found the option, which has yet to be checked
    alone: bool  # no other job could use its scores


class ShardedSettings(Record):
    shards: PositiveInt
    portion: Json[Portion] | None = None

    def check_shards(self) -> None:
        if self.shards != (self.portion.shards if self.portion else 1):
            raise AvsrError(
                "shards= is one number for a whole multirun. Add -m, and keep the usual sweeper and subdir."
            )

    @property
    def merges(self) -> bool:
        return self.shards > 1 and self.portion is not None and self.portion.shard is None

    def own[Item](self, items: Sequence[Item]) -> Sequence[Item]:
        """This job's, when they are dealt to the shards in turn."""
        shard = self.portion.shard if self.portion else None
        return items if shard is None else items[shard :: self.shards]


class MouthsSettings(CommonSettings, ShardedSettings):
    out: Path | None
    corpus: CorpusSettings
    language: LanguageCode
    vision: FramingSettings


class CheckSettings(CommonSettings):
    lexicon: Path | None
    corpus: CorpusSettings
    language: LanguageCode
    video: StrictBool


class SearchSettings(RunSettings):
    overwrite: StrictBool
    lm: Path | None
    ngram: NGramSettings
    beam: Beam


class TrainNoiseSettings(NoiseSettings):
    train_file: Path | None
    matched: bool
    snrs: Annotated[tuple[Snr, ...], Field(min_length=1), AfterValidator(lambda snrs: (*dict.fromkeys(snrs),))]


class TrainSettings(SearchSettings):
    corpus: CorpusSettings
    out: Annotated[Path, BeforeValidator(lambda path: path or UNCHOSEN)]
    resume: bool
    seed: NonNegativeInt
    language: LanguageCode | None
    init: Path | None
    bootstrap: Path | None
    adaptation: AdaptationSettings
    noise: TrainNoiseSettings
    hmm: HmmSettings
    audio: AudioSettings
    vision: VisionSettings
    heads: HeadSettings
    evidence: EvidenceSettings
    learning: LearningSettings
    gpd: GpdSettings
    trainer: dict[str, Any]
    tuning: TuningSettings

    @property
    def learns_fusion(self) -> bool:
        return self.evidence.learned and self.vision.model == "heads"

    @property
    def learns_features_or_fusion(self) -> bool:
        return "learned" in (self.audio.features, self.vision.features) or self.learns_fusion

    @property
    def descends(self) -> bool:
        """Whether any stage trains by gradient descent."""
        return self.learns_features_or_fusion or self.gpd.epochs > 0


class DecodeNoiseSettings(NoiseSettings):
    snr: Snr | None


class ApplySettings(RunSettings):
    """For a trained model and some recordings."""

    model: Path
    input: Path | None
    mouth_only: bool | None
    corpus: CorpusSettings | None = None
    split: Split | Literal["all"]
    out: Path | None
    format: Annotated[tuple[Format, ...], BeforeValidator(lambda kinds: [kinds] if isinstance(kinds, str) else kinds)]
    fusion: Fusion

    @property
    def shows_only_mouths(self) -> bool | None:
        return self.corpus.mouth_only if self.corpus and self.mouth_only is None else self.mouth_only


class AddedNoise(Record):
    file: Path | None
    snr: Snr | None


class InspectSettings(MachineSettings):
    model: Path
    input: Path
    start: Weight
    end: Positive | None
    text: str | None
    mouth_only: bool | None
    out: Path | None
    video: Path | None
    overwrite: StrictBool
    fusion: Fusion
    noise: AddedNoise


class AlignSettings(ApplySettings):
    text: str | None


class DecodeSettings(ApplySettings, SearchSettings, ShardedSettings):
    grammar: bool
    nbest: Annotated[int, Field(ge=0, le=1000)]
    noise: DecodeNoiseSettings
    save_best: StrictBool
