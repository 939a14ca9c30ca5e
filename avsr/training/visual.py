"""The stage that estimates the lip reader from the audio model's alignments."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from avsr.errors import AvsrError
from avsr.evidence import ClassStatistics, DiscriminantProjection, PairwiseHeads, RBFMap
from avsr.model.lips import STACKED_COMPONENTS, LipMixtures, LipReader, VisualFeatures, reel_for
from avsr.progress import progress
from avsr.settings import TrainSettings, VisionSettings
from avsr.training.batch import Batch, with_copies
from avsr.training.ranks import agree
from avsr.training.stage import Stage
from avsr.vision.features import MouthFeatures
from avsr.vision.lip_features import ShapeFeatures, TransformFeatures
from avsr.vision.mouths import LIPS
from avsr.vision.transforms import cosine_matrix, triangle_basis, wavelet_matrix

TRANSFORMS = {"dwt": wavelet_matrix, "dct": cosine_matrix}
UNUSED = -1
WHITENING_FRAMES = 30_000
WHITE_RIDGE = 0.1  # on a map whose features all have a variance near 1


class HeadStage(Stage):
    """Its batches hold the visual features, and phoneme classes in place of the alignment."""

    heads: PairwiseHeads
    projection: DiscriminantProjection

    def __init__(self, kernel: RBFMap, classes: int, ridge: float) -> None:
        super().__init__("Kernel discriminants")
        self.kernel, self.ridge = kernel, ridge
        self.statistics = ClassStatistics(classes, len(kernel.landmarks))

    def learn_from(self, batch: Batch) -> None:
        used = batch.alignment != UNUSED
        self.statistics.accumulate(self.kernel(batch.features[used]), batch.alignment[used])

    def gathered(self) -> list[Tensor]:
        return list(self.statistics.buffers())

    def estimate(self) -> None:
        self.heads = PairwiseHeads.fit(self.statistics, self.ridge)
        self.projection = DiscriminantProjection.fit(self.statistics, STACKED_COMPONENTS, self.ridge)


def fit_features(batches: Sequence[Batch], settings: VisionSettings, device: torch.device) -> VisualFeatures:
    """Any that are not learned by gradient descent."""
    if settings.features != "pca":
        transform = TRANSFORMS.get(settings.features)
        features = TransformFeatures(triangle_basis(transform(LIPS.height))) if transform else ShapeFeatures()
        return features.to(device).standardise(reel_for(features, batch.recordings) for batch in batches)
    files = [(r.mouths, r.utterance.speaker) for batch in batches for r in batch.recordings if r.mouths]
    speakers = [speaker for _, speaker in files] if settings.centre == "speaker" else None
    return MouthFeatures.fit([mouths for mouths, _ in files], speakers, settings.variance).to(device)


def seen_by(features: VisualFeatures, batches: Sequence[Batch]) -> list[Batch]:
    """Batches of visual features, each with its own copy of the audio model's segmentation."""
    seen = []
    for batch in progress(batches, "Seeing", unit="batch"):
        reel = reel_for(features, batch.recordings)
        seen.append(batch.with_features(features(reel), usable=reel.face > 0, alignment=batch.alignment.clone()))
    return seen


def with_lips(lips: LipReader | LipMixtures, heard: Sequence[Batch]) -> list[Batch]:
    """Batches for stack fusion, with their own alignments. A batch's noisy copies share a reading of the lips."""
    both: dict[int, Batch] = {}
    for copies in progress(with_copies(heard), "Stacking", unit="batch"):
        streams = lips(reel_for(lips.features, copies[0].recordings))
        usable = streams["face"] > 0 if isinstance(lips, LipMixtures) else None
        for batch in copies:
            features = lips.stacked(batch.features, streams["components"])
            both[id(batch)] = batch.with_features(features, usable=usable, alignment=batch.alignment.clone())
    return [both[id(batch)] for batch in heard]


def train_lips(
    features: VisualFeatures,
    batches: Sequence[Batch],
    tying: Tensor,
    phoneme_of_state: Tensor,
    settings: TrainSettings,
) -> LipReader:
    """Phonemes seen in too few frames get no heads, and are ballooned."""
    device = batches[0].alignment.device
    seen = [_labelled(batch, phoneme_of_state[tying].to(device)) for batch in seen_by(features, batches)]
    labels = torch.cat([batch.alignment for batch in seen])
    counts = labels.bincount(minlength=int(phoneme_of_state.max()) + 1)
    trained = counts >= settings.heads.min_frames
    if trained.sum() < 2:
        raise AvsrError(
            f"Fewer than two phonemes are seen in {settings.heads.min_frames} frames of video. "
            "Add recordings that show a face, or lower heads.min_frames."
        )

    # Every phoneme gets its share of the landmarks; by frames, silence would take most of them.
    lots = torch.empty(len(labels)).exponential_(generator=torch.Generator().manual_seed(settings.seed)).to(device)
    lots *= counts[labels].clamp(min=settings.heads.min_frames)

    def draw(number: int) -> Tensor:
        drawn = (lots <= lots.kthvalue(min(number, len(lots))).values).split([len(batch.alignment) for batch in seen])
        return torch.cat([batch.features[own] for batch, own in zip(seen, drawn, strict=True)])

    kernel, ridge = RBFMap.fit(draw(settings.heads.landmarks), settings.heads.sharpness), settings.heads.ridge
    if settings.evidence.learned:
        kernel, ridge = kernel.decorrelated(draw(WHITENING_FRAMES), ridge), WHITE_RIDGE

    agree(kernel)
    class_of_phoneme = torch.where(trained, trained.cumsum(0) - 1, UNUSED)
    stage = HeadStage(kernel, int(trained.sum()), ridge)
    stage.run([replace(batch, alignment=class_of_phoneme[batch.alignment]) for batch in seen])
    agree(stage.projection)
    parts = stage.heads, stage.projection, trained.cpu(), phoneme_of_state, settings.evidence
    return LipReader(features, kernel, *parts).requires_grad_(False).to(device)


def _labelled(batch: Batch, phoneme_of_state: Tensor) -> Batch:
    """The features and phonemes of the frames that are visible and aligned."""
    kept = batch.counted
    return batch.with_features(batch.features[kept], alignment=phoneme_of_state[batch.alignment[kept]], usable=None)
