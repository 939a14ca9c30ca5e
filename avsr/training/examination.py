"""Tuning a trained model on dev, saving it, and testing it."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from avsr.audio.noise import Noise
from avsr.corpus import Corpus
from avsr.errors import some_of
from avsr.evaluation import Trial
from avsr.model.storage import Card, save_model
from avsr.model.system import Model
from avsr.progress import progress
from avsr.recognizer import Recognizer
from avsr.recording import Recording
from avsr.report import HeatMap, Result
from avsr.settings import Fusion, TuningSettings
from avsr.training.tuning import tune
from avsr.transcript import Transcript, joined

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Examiner:
    """A whole-word model is tuned and tested both with its grammar and without."""

    corpus: Corpus
    cache: Path | None
    dev: Sequence[list[Recording]]
    tuning_noise: Noise | None
    testing_noise: Noise | None
    settings: TuningSettings
    scratch: Path

    def examine(
        self, model: Model, card: Card, snrs: Sequence[float], folder: Path
    ) -> tuple[list[Result], list[HeatMap]]:
        recognizer, heat_maps = self.tune(model, card, snrs)
        save_model(folder, model, card, recognizer.tuning)
        log.info("Saved %s: %d states, %d Gaussians.", folder, len(model.audio.means), model.audio.gaussians)
        return self.test(recognizer, snrs), heat_maps

    def tune(self, model: Model, card: Card, snrs: Sequence[float]) -> tuple[Recognizer, list[HeatMap]]:
        conditions = self.dev, self.tuning_noise, snrs, self.settings, card.augmented, self.scratch
        tuning, heat_maps = tune(model, *conditions)
        if model.decoder.language.whole_words:
            free = model.with_parts(decoder=model.decoder.without_grammar())
            tuning = tuning.model_copy(update={"no_grammar": tune(free, *conditions)[0]})
        return Recognizer(model, card, tuning, self.cache), heat_maps

    def test(self, recognizer: Recognizer, snrs: Sequence[float]) -> list[Result]:
        """Every mode told the SNR, and `auto`, which is not."""
        model, noise = recognizer.model, self.testing_noise
        decoders = recognizer.tuned_grammars()
        pieces: dict[tuple[bool, str, float], list[Transcript]] = defaultdict(list)
        for snr in progress(snrs, "Testing", unit="SNR"):
            for scores in recognizer.score(self.corpus.part("test"), model.modes, noise=(noise, snr)):
                for grammar, mode in product(decoders, dict.fromkeys([*model.modes, "auto"])):
                    pieces[grammar, mode, snr] += decoders[grammar].decode(scores, Fusion(mode=mode, snr=snr))
        transcripts = {condition: list(joined(decoded)) for condition, decoded in pieces.items()}
        if errors := {t.error: None for decoded in transcripts.values() for t in decoded if t.error}:
            log.warning("Scored as deletions wherever they could not be decoded:\n%s", some_of(errors, "\n"))
        origin = noise.origin if noise else None
        return [
            Trial(self.corpus, "test", snr, origin, recognizer.card, grammar).result(mode, decoded)
            for (grammar, mode, snr), decoded in transcripts.items()
        ]
