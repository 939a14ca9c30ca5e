"""The stages in their order: from recordings and transcripts to a model that has yet to be tuned."""

import gc
import logging
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from avsr.audio.encoder import SoundEncoder
from avsr.audio.noise import Babble, Noise
from avsr.audio.sounds import Sounds
from avsr.errors import some_of
from avsr.model.arbiter import Arbiter
from avsr.model.decoder import Decoder
from avsr.model.language import Language
from avsr.model.lips import LipMixtures, LipReader, reel_for
from avsr.model.system import Acoustics, Model
from avsr.training.acoustic import MixtureTrainer, component_counts, count_transitions
from avsr.training.batch import Batch, hearing
from avsr.training.bootstrap import Bootstrap
from avsr.training.descent import Trainers
from avsr.training.encoders import KEPT_FEATURES, EncoderStage, keep_discriminants
from avsr.training.examples import Spoiler, aligned_examples, heard_by, list_unaligned, looks_of, state_counts
from avsr.training.fusion import FusionStage, Spoiled, standardise_cues
from avsr.training.ranks import agree
from avsr.training.reliability import Case, ReliabilityStage, spoiled_cases
from avsr.training.shelf import Stored, hoarded
from avsr.training.visual import fit_features, seen_by, train_lips, with_lips
from avsr.training.windows import Windows
from avsr.vision.encoder import LipEncoder

WELL_KNOWN = 20  # times that a word is spoken in training, on average
log = logging.getLogger(__name__)


class Estimation:
    """`train` and `dev` are batches of recordings. Dev gives validation losses, and tunes the reliabilities."""

    def __init__(
        self,
        train: Sequence[list[Stored]],
        dev: Sequence[list[Stored]],
        language: Language,
        babble: Babble | None,
        trainers: Trainers,
        teacher: Model | None,
    ) -> None:
        self.trainers, self.settings, self.device = trainers, trainers.settings, trainers.device
        self.start = start = Bootstrap.of(train, language, trainers, teacher)
        dev_batches = start.align(dev) if self.settings.learns_features_or_fusion else []
        self.tying, self.phoneme_of_state = start.tying, torch.tensor(start.tree.phoneme_of_state())
        self.train, self.dev = aligned_examples(start.batches, self.tying), aligned_examples(dev_batches, self.tying)
        self.frames = state_counts(self.train, len(self.phoneme_of_state))
        list_unaligned(train, self.train, self.settings.out)
        self.recordings = [recording for batch in train for recording in batch]
        self.spoiler = Spoiler(babble, self.recordings) if babble else None
        hmm = self.settings.hmm
        components = component_counts(start.tree, hmm, self.settings.audio.augment)
        self.train_mixtures = MixtureTrainer(start.tree, self.tying, components, hmm.triphone_passes)
        self.sees = any(recording.has_face for recording in self.recordings)

    def run(self) -> Model:
        settings, start, decoder = self.settings, self.start, self._decoder()
        torch.manual_seed(settings.seed)
        ears = SoundEncoder(narrow=self._narrow).to(self.device) if settings.audio.features == "learned" else None
        eyes = LipEncoder() if settings.vision.features == "learned" and self.sees else None
        self._train_encoders(ears, eyes)

        torch.manual_seed(settings.seed)
        front_end = (ears or start.cepstra).to(self.device)
        heard = self._heard_by(front_end)
        mixtures = start.mixtures
        if ears or settings.audio.augment:
            realign = bool(ears) and self._narrow  # wide features only repeat the alignments that they learned
            mixtures = self.train_mixtures("Gaussians", heard, realign)
        acoustics = Acoustics(decoder, front_end, mixtures)
        if not self.sees:
            return Model(acoustics).to(self.device)
        model = self._add_lips(acoustics, eyes, heard[-2 * len(start.batches) :])  # one copy in noise is enough
        if model.arbiter:
            self._train_fusion(model, reframe=bool(eyes))
            gc.collect()  # Lightning's trainers are in cycles, and hold their data
        return model

    def matched(self, model: Model, noise: Noise, snr: float) -> Model:
        """With new audio and audio-visual Gaussians, trained in this noise on the clean segmentation."""
        heard = [
            batch.with_features(model.hear([recording.with_noise(noise, snr) for recording in batch.recordings]))
            for batch in self.start.batches
        ]
        audio = self.train_mixtures(f"Gaussians at {snr:g} dB", heard, realign=False)
        both = model.lips and with_lips(model.lips, heard)
        stack = both and self.train_mixtures(f"Stacked Gaussians at {snr:g} dB", both, realign=False)
        return model.with_parts(audio=audio, stack=stack)

    @property
    def _narrow(self) -> bool:
        """With a wide context an encoder learns whole words, which misleads it if most words will be new to it."""
        if context := self.settings.audio.context:
            return context == "narrow"
        words = [word for recording in self.recordings for word in recording.utterance.words]
        return len(words) < WELL_KNOWN * len(set(words))

    def _decoder(self) -> Decoder:
        """Compiled now, so that a language model that cannot serve stops the run early."""
        start, settings = self.start, self.settings
        heard = set(self.phoneme_of_state[self.frames > 0].tolist())
        language = start.language.without(p for number, p in enumerate(start.language.phonemes) if number not in heard)
        language.report(settings.out)
        transitions = count_transitions(start.batches, self.tying, start.tree, settings.hmm.transition_scale)
        decoder = Decoder(language, start.tree, transitions)
        decoder.beam = settings.beam
        log.info(
            "The graph has %s nodes and %s arcs.", f"{len(decoder.graph.final):,}", f"{len(decoder.graph.target):,}"
        )
        return decoder

    def _train_fusion(self, model: Model, reframe: bool) -> None:
        assert self.spoiler and model.arbiter
        epochs = self.settings.learning.fusion_epochs
        train, dev = Spoiled(self.train, self.spoiler, reframe), Spoiled(self.dev, self.spoiler, False, fixed=True)
        torch.manual_seed(self.settings.seed)
        standardise_cues(model, train)
        self.trainers.fit(FusionStage(model, self.settings), train, dev, epochs)
        if cases := hoarded(spoiled_cases(model, self.dev, self.spoiler), Case.size, self.settings.out, self.device):
            self.trainers.fit(ReliabilityStage(model), cases, cases[::10], epochs)
        else:
            log.warning("No dev sentence fits the vocabulary and grammar, so the reliabilities are not tuned on dev.")

    def _train_encoders(self, ears: SoundEncoder | None, eyes: LipEncoder | None) -> None:
        encoders = {stream: part.encoder for stream, part in (("audio", ears), ("video", eyes)) if part}
        if not encoders:
            return
        stage = EncoderStage(encoders, len(self.phoneme_of_state), self.settings)
        train = Windows(self.train, list(encoders), self.phoneme_of_state, self.spoiler, self.settings.audio.augment)
        self.trainers.fit(stage, train, Windows(self.dev, list(encoders), self.phoneme_of_state))
        torch.manual_seed(self.settings.seed)
        if ears:
            keep_discriminants(
                ears.encoder,
                lambda batch: batch.features,
                self._heard_by(ears.learned),
                self.tying,
                KEPT_FEATURES["audio"],
            )
        if eyes:
            keep_discriminants(
                eyes.encoder,
                lambda batch: eyes(reel_for(eyes, batch.recordings)),
                self.start.batches,
                self.tying,
                KEPT_FEATURES["video"],
            )

    def _heard_by(self, front_end: Callable[[Sounds], Tensor]) -> list[Batch]:
        spoiler = self.spoiler if self.settings.audio.augment else None
        return heard_by(hearing(front_end, self.device), self.start.batches, spoiler)

    def _add_lips(self, acoustics: Acoustics, eyes: LipEncoder | None, heard: list[Batch]) -> Model:
        settings, batches, phonemes = self.settings, self.start.batches, self.start.language.phonemes
        if faceless := [recording.utterance.id for recording in self.recordings if not recording.has_face]:
            log.warning("Trained on their audio alone, with no face to see: %s.", some_of(faceless))
        features = eyes or fit_features(batches, settings.vision, self.device)
        agree(features)
        lips: LipReader | LipMixtures
        if settings.vision.model == "mixtures":
            lips = LipMixtures(features, self.train_mixtures("Visual Gaussians", seen_by(features, batches)))
        else:
            lips = train_lips(features, batches, self.tying, self.phoneme_of_state, settings)
            if rare := [name for name, known in zip(phonemes, lips.ballooning.trained, strict=True) if not known]:
                log.info(
                    "Ballooned, being seen in fewer than %d frames: %s.", settings.heads.min_frames, " ".join(rare)
                )

        realign = acoustics.mixtures is self.start.mixtures
        stack = self.train_mixtures("Stacked Gaussians", with_lips(lips, heard), realign)
        arbiter = None
        if settings.learns_fusion:
            counts, looks = self.frames + 1, looks_of(self.recordings).to(self.device)
            usual_fit = acoustics.mixtures(heard[-1].features).amax(1).mean()
            arbiter = Arbiter(counts / counts.sum(), usual_fit, looks, self.phoneme_of_state)
        return Model(acoustics, lips, stack, arbiter).to(self.device)
