"""Adapting a trained model to a few minutes of a new speaker."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from avsr.audio.encoder import SoundEncoder
from avsr.audio.noise import Babble
from avsr.corpus import Corpus
from avsr.errors import AvsrError
from avsr.hmm.adaptation import adapt_means
from avsr.hmm.mixtures import GaussianMixtures
from avsr.model.arbiter import AUDIO_SCALE
from avsr.model.decoder import Decoder
from avsr.model.language import Language
from avsr.model.lips import LipMixtures, LipReader, reel_for
from avsr.model.system import Model
from avsr.model.vocabulary import revised_language
from avsr.recording import Recording
from avsr.settings import TrainSettings
from avsr.training.acoustic import MixtureStage
from avsr.training.batch import UNALIGNED, Batch, Inventory, prepare_batches
from avsr.training.descent import Descent, Trainers
from avsr.training.encoders import frame_loss
from avsr.training.examples import (
    Aligned,
    Example,
    Spoiler,
    aligned_examples,
    heard_by,
    list_unaligned,
    looks_of,
    new_chance,
    state_counts,
)
from avsr.training.fusion import unfrozen
from avsr.training.preparation import spoken_words
from avsr.training.shelf import Stored
from avsr.training.visual import seen_by, with_lips
from avsr.vision.corruption import jiggle
from avsr.vision.encoder import LipEncoder

PASSES = 3
FILES_A_STEP = 4
HEAD_RATE = 20  # times the encoders', relative to the size of the heads' weights
log = logging.getLogger(__name__)


def adapted_language(model: Model, corpus: Corpus, settings: TrainSettings) -> Language:
    language = revised_language(model.decoder.language, settings.lexicon, settings.lm, settings.ngram)
    return language.knowing(spoken_words(corpus), {})


def adapt(
    model: Model,
    train: Sequence[list[Stored]],
    dev: Sequence[list[Stored]],
    language: Language,
    babble: Babble | None,
    trainers: Trainers,
) -> Model:
    """Changes `model`. With `babble`, the speaker is also heard in noise, as the model's first speakers were."""
    settings, old = trainers.settings, model.decoder
    language.report(settings.out)
    model.decoder = Decoder(language, old.tree, old.transitions, None if settings.lm or settings.lexicon else old.graph)
    model.decoder.beam = settings.beam
    torch.manual_seed(settings.seed)

    inventory = Inventory(old.tree.sizes, old.tree.contextual)
    batches, dev_batches = (prepare_batches(part, model.hear, language, inventory) for part in (train, dev))
    tying, prior = inventory.tying(old.tree), model.audio

    def adapted(mixtures: GaussianMixtures, heard: Sequence[Batch], realign: bool = False) -> GaussianMixtures:
        stage = MeanStage(mixtures, tying, settings.adaptation.prior_frames, realign)
        stage.run(heard)
        return stage.mixtures

    for batch in batches:
        batch.align(prior, tying.to(model.device))
    if batches:
        model.audio = adapted(prior, batches, realign=True)
    for batch in [*batches, *dev_batches]:
        batch.align(model.audio, tying.to(model.device))
    examples = aligned_examples(batches, tying)
    if not examples:
        raise AvsrError(
            "No recording can be aligned with its transcript in the model's phonemes. Check both, and init=."
        )
    list_unaligned(train, examples, settings.out)

    recordings = [example.stored for example in examples]
    spoiler, sees = Spoiler(babble, recordings) if babble else None, any(r.has_face for r in recordings)
    stage = AdaptationStage(model, examples, sees, settings)
    if stage.hears or stage.lips:
        varied = Varied(examples, spoiler, reframe=isinstance(model.lips and model.lips.features, LipEncoder))
        plain = Varied(aligned_examples(dev_batches, tying), None, reframe=False)
        trainers.fit(stage, varied, plain, settings.adaptation.epochs)

    heard = heard_by(model.hear, batches, spoiler)
    model.audio = adapted(prior, heard)
    if model.lips and model.stack and sees:
        model.stack = adapted(model.stack, with_lips(model.lips, heard))
    if isinstance(model.lips, LipMixtures) and sees:
        model.lips.mixtures = adapted(model.lips.mixtures, seen_by(model.lips.features, batches))
    if model.arbiter and sees:
        model.arbiter.looks = torch.cat([model.arbiter.looks, looks_of(recordings).to(model.device)])
    return model


class MeanStage(MixtureStage):
    """Each pass starts again from the prior's means, with the frames shared out by the last pass's."""

    def __init__(self, prior: GaussianMixtures, tying: Tensor, prior_frames: float, realign: bool) -> None:
        sizes = prior.weights.count_nonzero(1)
        super().__init__("Adapting Gaussians", PASSES, prior, tying, sizes, realign_every=1 if realign else PASSES)
        self.prior, self.prior_frames = prior, prior_frames

    def estimate(self) -> None:
        self.mixtures = adapt_means(self.prior, self.statistics, self.prior_frames)


@dataclass(frozen=True)
class Varied(Dataset[Example]):
    examples: Sequence[Aligned]
    spoiler: Spoiler | None
    reframe: bool

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: int) -> Example:
        recording, states = self.examples[index].load()
        if self.spoiler:
            recording = self.spoiler.sound(recording, new_chance())
        if self.reframe and recording.mouths:
            recording = replace(recording, mouths=jiggle(recording.mouths))
        return Example(recording, states)


class AdaptationStage(Descent):
    """The encoders learn to put the new speaker where the Gaussians and the kernel map expect the old ones."""

    name, title = "adaptation", "Adapting"
    collate = list
    whole_model = True
    log_prior: Tensor

    def __init__(self, model: Model, examples: Sequence[Aligned], sees: bool, settings: TrainSettings) -> None:
        super().__init__(FILES_A_STEP, settings.adaptation.rate, weight_decay=0)
        self.model, self.lips, self.hears = (
            model,
            model.lips if sees and isinstance(model.lips, LipReader) else None,
            isinstance(model.front_end, SoundEncoder),
        )
        self.register_buffer("log_prior", (state_counts(examples, len(model.phoneme_of_state)) + 1.0).log())
        for dropout in (module for module in model.modules() if isinstance(module, nn.Dropout)):
            dropout.train()  # but not the batch norms, whose statistics a few files cannot replace

    def groups(self) -> list[dict[str, Any]]:
        groups: list[dict[str, Any]] = [{"params": unfrozen(self.model.front_end, self.lips and self.lips.features)}]
        for head in (self.lips.heads, self.lips.state_head) if self.lips else ():
            if head:
                size = float(head.weight.detach().square().mean().sqrt())
                groups.append({"params": unfrozen(head), "lr": self.rate * HEAD_RATE * size})
        return groups

    def loss(self, batch: list[Example]) -> dict[str, Tensor]:
        recordings, states = [e.recording for e in batch], torch.cat([e.states for e in batch]).to(self.device)
        parts = self._visual_losses(self.lips, recordings, states) if self.lips else {}
        if self.hears:
            heard = self.model.audio(self.model.hear(recordings))
            parts["audio"] = frame_loss(AUDIO_SCALE * heard + self.log_prior, states, smoothing=0)
        return parts

    def _visual_losses(self, lips: LipReader, recordings: list[Recording], states: Tensor) -> dict[str, Tensor]:
        reel = reel_for(lips.features, recordings)
        features, face = lips.features(reel), reel.face
        mapped, phonemes, trained = lips.kernel(features), self.model.phoneme_of_state[states], lips.ballooning.trained
        sides = (
            2 * lips.voting.transfer[:, trained.cumsum(0)[phonemes] - 1].T * ((face > 0) & trained[phonemes])[:, None]
        )
        disputes = nn.functional.softplus(-sides * lips.heads(mapped)) * sides.abs()
        losses = {"votes": disputes.sum() / sides.abs().sum().clamp(min=1)}
        if lips.state_head:
            seen = lips.state_head(mapped).log() + self.log_prior
            losses["states"] = frame_loss(seen, torch.where(face > 0, states, UNALIGNED), smoothing=0)
        return losses
