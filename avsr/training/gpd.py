"""Generalised probabilistic descent: moving the Gaussians so that the right sentence leads its best rivals."""

import logging
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from avsr.audio.noise import Babble
from avsr.hmm.mixtures import GaussianMixtures
from avsr.language.grammar import Grammar
from avsr.model.lips import TEMPERING, LipMixtures, reel_for
from avsr.model.system import Model
from avsr.progress import progress
from avsr.recognizer import Recognizer
from avsr.recording import Recording
from avsr.scoring import word_errors
from avsr.search import Graph, best_paths
from avsr.search.paths import spreads
from avsr.settings import GpdSettings, Mode
from avsr.training.descent import Descent, Trainers
from avsr.training.examples import Spoiler, new_chance
from avsr.training.paths import path_scores
from avsr.training.ranks import copy_from
from avsr.training.shelf import Shelved, Stored, loaded

FILES_A_STEP = 16
KEPT_GRAPHS = 2000
# Both are in spreads: the mean lead of a frame's best state over its average one.
HANDICAPS = (0.1, 0.3)  # a frame
SOFTNESS = 5.0  # of the sigmoid
log = logging.getLogger(__name__)


class Case(NamedTuple):
    words: tuple[str, ...]
    right: Graph  # of those words
    features: Tensor  # [frames, features]
    usable: Tensor  # [frames] bool


class Contest:
    """The right sentences against all the others of one grammar, at the weights that were tuned for it."""

    def __init__(self, recognizer: Recognizer, mode: Mode) -> None:
        point, self.decoder = recognizer.tuning.conditions[0].points[mode], recognizer.model.decoder
        weight = TEMPERING * point.lambda_v if mode == "video" else point.lambda_a
        self.scale, self.penalty = weight / point.lm_weight, point.word_penalty
        self.graph, self.beam = self.decoder.graph_on(recognizer.model.device, self.penalty), self.decoder.quick_beam
        self._weight = cache(self.decoder.language.grammar.weight)

    def errors(self, scores: Tensor, batch: list[Case]) -> int:
        sentences = best_paths(self.graph, self.scale * scores, _lengths(batch), self.beam).sentences()
        return word_errors([case.words for case in batch], list(map(self.decoder.spell, sentences)))

    def losses(self, scores: Tensor, batch: list[Case], spread: float) -> Tensor:
        """[files] a sigmoid of the rivals' lead; zero with no rival, or where the grammar forbids the right words.

        On training speech the best path is nearly always the right one. Searches in which the right phonemes bear a
        handicap find the rivals behind it.
        """
        lengths, scores, spread = _lengths(batch), self.scale * scores, self.scale * spread
        graph, owner = Graph.join([case.right for case in batch]), self.decoder.phoneme_of_state.to(scores.device)
        right, paths = path_scores(graph, scores, lengths)
        right = right + right.new_tensor([self._weight(case.words) - self.penalty * len(case.words) for case in batch])
        on_course = spread * (owner == owner[graph.emission[paths.node], None])
        leads = []
        for handicap in HANDICAPS:
            rival, paths = path_scores(self.graph, scores, lengths, self.beam, handicap * on_course)
            sentences = map(self.decoder.spell, paths.sentences())
            wrong = torch.tensor([tuple(words) != case.words for words, case in zip(sentences, batch, strict=True)])
            counts = wrong.to(scores.device) & rival.isfinite() & right.isfinite()
            leads.append(((rival - right) / (SOFTNESS * spread)).where(counts, -1e4))
        return torch.stack(leads).logsumexp(0).sigmoid()


def discriminate(
    recognizer: Recognizer,
    train: Sequence[list[Stored]],
    dev: Sequence[list[Stored]],
    babble: Babble | None,
    trainers: Trainers,
) -> Model:
    """A model with each set of Gaussians trained on its own. With `babble`, they hear the speech in noise too."""
    model, settings = recognizer.model, trainers.settings
    torch.manual_seed(settings.seed)
    spoiler = Spoiler(babble, [recording for batch in train for recording in batch]) if babble else None
    train_cases, dev_cases = (_cases(model, batches, spoiler) for batches in (train, dev))
    recognizers = recognizer.tuned_grammars().values()

    def trained(mode: Mode, mixtures: GaussianMixtures) -> GaussianMixtures:
        if not (train_cases[mode] and dev_cases[mode]):
            log.warning("No GPD for %s: train or dev has no sentence for it that the model can say.", mode)
            return mixtures
        stage = GpdStage(mode, mixtures, [Contest(r, mode) for r in recognizers], dev_cases[mode], settings.gpd)
        trainers.fit(stage, train_cases[mode], dev_cases[mode], settings.gpd.epochs)
        log.info("GPD took the %s model from %d to %d word errors on dev.", mode, stage.first_errors, stage.fewest[0])
        return stage.mixtures(stage.kept)

    parts: dict[str, Any] = {"audio": trained("audio", model.audio)}
    if isinstance(model.lips, LipMixtures):
        parts["lips"] = LipMixtures(model.lips.features, trained("video", model.lips.mixtures))
    if model.stack:
        parts["stack"] = trained("stack", model.stack)
    return model.with_parts(**parts)


def _cases(model: Model, batches: Sequence[list[Stored]], spoiler: Spoiler | None) -> dict[Mode, list[Shelved[Case]]]:
    """Less any sentence that the model cannot say."""
    decoder, chance = model.decoder, new_chance()
    graph_of = lru_cache(KEPT_GRAPHS)(lambda words: decoder.compile(Grammar.from_sentence(words)).to(model.device))
    cases: dict[Mode, list[Shelved[Case]]] = {"audio": [], "video": [], "stack": []}
    for batch in progress(batches, "Preparing GPD", unit="batch"):
        recordings = loaded(r for r in batch if decoder.language.can_say(r.utterance.words))
        recordings += [spoiler.sound(recording, chance) for recording in recordings] if spoiler else []
        lengths, sentences = [r.frames for r in recordings], [r.utterance.words for r in recordings]
        for mode, *frames in _features(model, recordings) if recordings else ():
            for words, features, usable in zip(sentences, *(part.split(lengths) for part in frames), strict=True):
                if usable.any():
                    cases[mode].append(batch[0].shelf.put(Case(words, graph_of(words), features, usable)))
    return cases


def _features(model: Model, recordings: list[Recording]) -> Iterator[tuple[Mode, Tensor, Tensor]]:
    heard = model.hear(recordings)
    usable = heard.new_ones(len(heard), dtype=torch.bool)
    yield "audio", heard, usable
    if model.lips:
        streams = model.lips(reel_for(model.lips.features, recordings))
        if isinstance(model.lips, LipMixtures):
            usable = streams["face"] > 0
            yield "video", streams["components"], usable
        yield "stack", model.lips.stacked(heard, streams["components"]), usable


class GpdStage(Descent):
    """Keeps the epoch with the fewest errors on dev, which may be the start, and stops once that is long past."""

    collate = staticmethod(loaded)
    whole_model = True
    fixed_options = (
        ("limit_val_batches", 1.0),
        ("val_check_interval", 1.0),
        ("check_val_every_n_epoch", 1),
        ("num_sanity_val_steps", 0),
    )
    kept: Tensor  # that epoch's `changes`
    fewest: Tensor  # its word errors, and then its loss, to break ties
    stale: Tensor  # epochs since

    def __init__(
        self,
        mode: Mode,
        start: GaussianMixtures,
        contests: list[Contest],
        dev: list[Shelved[Case]],
        settings: GpdSettings,
    ) -> None:
        super().__init__(FILES_A_STEP, settings.rate, weight_decay=0)
        self.name, self.title, self.patience = f"gpd-{mode}", f"GPD for {mode}", settings.patience
        self.start, self.contests = start, contests
        # To the means in standard deviations, to the variances' logarithms, and to the weights'.
        self.changes = nn.Parameter(torch.zeros_like(start.coefficients))
        self.register_buffer("kept", torch.zeros_like(start.coefficients))
        self.register_buffer("stale", torch.tensor(0))
        batches = [loaded(dev[first : first + FILES_A_STEP]) for first in range(0, len(dev), FILES_A_STEP)]
        with torch.no_grad():
            self.spread = float(spreads(self._scores(batches[0]), _lengths(batches[0])).mean())
            self.register_buffer("fewest", torch.stack(list(map(self._judge, batches))).sum(0))
        self.first_errors = int(self.fewest[0])

    def loss(self, batch: list[Case]) -> dict[str, Tensor]:
        scores = self._scores(batch)
        return {"gpd": torch.cat([contest.losses(scores, batch, self.spread) for contest in self.contests]).mean()}

    def on_validation_epoch_start(self) -> None:
        self.tally = torch.zeros_like(self.fewest)

    def validation_step(self, batch: list[Case]) -> None:
        self.tally += self._judge(batch)

    def on_validation_epoch_end(self) -> None:
        copy_from(0, [self.tally, self.fewest])  # or rounding might stop one rank and not another
        self.log_dict({"val_errors": self.tally[0], "val_loss": self.tally[1]}, prog_bar=True)
        self.stale += 1
        if self.tally.tolist() < self.fewest.tolist():
            self.kept.copy_(self.changes)
            self.fewest.copy_(self.tally)
            self.stale.zero_()

    def on_train_batch_start(self, batch: list[Case], batch_idx: int) -> int | None:
        """Stopping here, and not after validation, also stops a resumed run that had stopped already."""
        if self.stale < self.patience:
            return None
        self.trainer.should_stop = True
        return -1

    def _judge(self, batch: list[Case]) -> Tensor:
        scores = self._scores(batch)
        rows = [[c.errors(scores, batch), c.losses(scores, batch, self.spread).sum()] for c in self.contests]
        return scores.new_tensor(rows).sum(0)

    def _scores(self, batch: list[Case]) -> Tensor:
        features, usable = torch.cat([case.features for case in batch]), torch.cat([case.usable for case in batch])
        return self.mixtures(self.changes)(features) * usable[:, None]

    def mixtures(self, changes: Tensor) -> GaussianMixtures:
        start, (shifts, stretches) = self.start, changes[..., :-1].chunk(2, 2)
        return GaussianMixtures(
            nn.functional.normalize(start.weights * changes[..., -1].exp(), p=1),
            start.means + shifts * start.variances.sqrt(),
            start.variances * stretches.exp(),
        )


def _lengths(batch: Sequence[Case]) -> Tensor:
    return torch.tensor([len(case.features) for case in batch])
