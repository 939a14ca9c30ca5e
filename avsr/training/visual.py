"""The stage that estimates the lip reader from the audio model's alignments."""

from collections.abc import Sequence

import torch
from torch import Tensor

from avsr.errors import AvsrError
from avsr.evidence import ClassStatistics, DiscriminantProjection, PairwiseHeads, RBFMap
from avsr.model.lips import STACKED_COMPONENTS, LipReader
from avsr.settings import TrainSettings
from avsr.training.batch import UNALIGNED, Batch
from avsr.training.stage import Stage
from avsr.vision.features import MouthFeatures

UNUSED = -1


class HeadStage(Stage):
    heads: PairwiseHeads
    projection: DiscriminantProjection
    class_of_state: Tensor

    def __init__(self, features: MouthFeatures, kernel: RBFMap, class_of_state: Tensor, ridge: float) -> None:
        super().__init__("Kernel discriminants")
        self.features, self.kernel, self.ridge = features, kernel, ridge
        self.register_buffer("class_of_state", class_of_state)
        self.statistics = ClassStatistics(int(class_of_state.max()) + 1, len(kernel.landmarks))

    def training_step(self, batch: Batch) -> None:
        inputs, labels = _examples(batch, self.features, self.class_of_state)
        self.statistics.accumulate(self.kernel(inputs), labels)

    def on_train_epoch_end(self) -> None:
        self.heads = PairwiseHeads.fit(self.statistics, self.ridge)
        self.projection = DiscriminantProjection.fit(self.statistics, STACKED_COMPONENTS, self.ridge)


def train_lips(batches: Sequence[Batch], phoneme_of_state: Tensor, phonemes: int, settings: TrainSettings) -> LipReader:
    """phoneme_of_state: [untied states]. Phonemes seen in too few frames get no heads, and are ballooned."""
    device = batches[0].features.device
    files = [
        (mouths, utterance.speaker)
        for batch in batches
        for utterance, (mouths, _) in zip(batch.utterances, batch.mouths, strict=True)
        if mouths
    ]
    speakers = [speaker for _, speaker in files] if settings.vision.centre == "speaker" else None
    features = MouthFeatures.fit([mouths for mouths, _ in files], speakers, settings.vision.variance).to(device)

    phoneme_of_state = phoneme_of_state.to(device)
    labels = torch.cat([_examples(batch, features, phoneme_of_state)[1] for batch in batches])
    counts = labels.bincount(minlength=phonemes)
    trained = counts >= settings.heads.min_frames
    if trained.sum() < 2:
        raise AvsrError(
            f"Fewer than two phonemes are seen in {settings.heads.min_frames} frames of video. "
            "Add recordings that show a face, or lower heads.min_frames."
        )

    # Every phoneme gets its share of the landmarks; by frames, silence would take most of them.
    lots = torch.empty(len(labels)).exponential_(generator=torch.Generator().manual_seed(settings.seed)).to(device)
    lots *= counts[labels].clamp(min=settings.heads.min_frames)
    drawn = (lots <= lots.kthvalue(min(settings.heads.landmarks, len(lots))).values).cpu()
    landmarks = []
    for batch in batches:
        inputs, _ = _examples(batch, features, phoneme_of_state)
        landmarks.append(inputs[drawn[: len(inputs)]])
        drawn = drawn[len(inputs) :]
    kernel = RBFMap.fit(torch.cat(landmarks), settings.heads.sharpness)

    class_of_phoneme = torch.where(trained, trained.cumsum(0) - 1, UNUSED)
    stage = HeadStage(features, kernel, class_of_phoneme[phoneme_of_state], settings.heads.ridge)
    stage.run(batches)
    return LipReader(features, kernel, stage.heads, stage.projection, trained.cpu(), settings.evidence).to(device)


def _examples(batch: Batch, features: MouthFeatures, label_of_state: Tensor) -> tuple[Tensor, Tensor]:
    """The features and labels of the frames that are visible, aligned and labelled."""
    inputs, visible = features(batch.mouths)
    labels = label_of_state[batch.alignment]
    usable = visible & (batch.alignment != UNALIGNED) & (labels != UNUSED)
    return inputs[usable], labels[usable]
