"""From a corpus to a tuned, saved and tested model."""

import logging
import random
import shutil
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from avsr.audio.noise import Babble, Noise
from avsr.corpus import Corpus, Utterance, load_corpus
from avsr.errors import AvsrError, Problems, some_of
from avsr.evaluation import choose_babble, choose_noise
from avsr.files import write_whole
from avsr.model.language import Language
from avsr.model.storage import FORMAT_VERSION, Card
from avsr.model.system import Model
from avsr.reader import BATCH_FRAMES, Reader
from avsr.recognizer import Recognizer
from avsr.report import PAGE_FILE, SYNTHETIC_NOTE, HeatMap, Result, matched_curves, training_summary
from avsr.report.page import write_page, write_results
from avsr.report.results import of_saved_model
from avsr.settings import CLEAN, TrainSettings
from avsr.training.adaptation import adapt, adapted_language
from avsr.training.descent import Trainers
from avsr.training.estimation import Estimation
from avsr.training.examination import Examiner
from avsr.training.gpd import discriminate
from avsr.training.preparation import check_files, prepare_language
from avsr.training.ranks import from_first, meet, rank, rank_count
from avsr.training.runs import MATCHED, running
from avsr.training.shelf import Shelf, Stored, loaded
from avsr.training.stage import make_repeatable
from avsr.vision.mouths import Framing, framing_for
lazy from avsr.report.plots import accuracy_plot

FIGURE = "matched_noise.png"
TRAINING_FRAMES = {"cpu": BATCH_FRAMES, "cuda": 100_000}  # of a batch: fixed, so that free memory changes no result
log = logging.getLogger(__name__)


def train(settings: TrainSettings, trainer_options: Callable[[], dict[str, Any]], device: torch.device) -> str:
    """Write `out`/model and its results on the test split, and return their summary. Only the first rank does."""
    make_repeatable(device)
    trainers = Trainers(settings, device, trainer_options)
    teacher = Recognizer.load(settings.bootstrap, device).model if settings.bootstrap else None
    initial = _initial(settings, device)
    code = initial.model.decoder.language.code if initial else settings.language or "en"
    corpus = load_corpus(settings.corpus, settings.cache, code)
    language = (
        adapted_language(initial.model, corpus, settings) if initial else prepare_language(corpus, code, settings)
    )
    card = _card(settings, corpus, initial)
    framing = _framing(settings, corpus, initial)
    reader = Reader(framing, corpus.mouth_only, settings.cache, card.bandwidth, TRAINING_FRAMES[device.type])
    noise, snrs = settings.noise, settings.noise.snrs
    babble = tuning_noise = testing_noise = None
    if card.augmented or (settings.learns_features_or_fusion and not initial):
        babble = choose_babble(noise.train_file, corpus, noise.seed, for_testing=False)
    if snrs != (CLEAN,):
        tuning_noise = choose_noise(noise.train_file, noise.kind, corpus, noise.seed, for_testing=False)
        testing_noise = choose_noise(noise.file, noise.kind, corpus, noise.seed, for_testing=True)

    with nullcontext() if rank() else running(settings, corpus, language), Shelf.within(settings.out) as shelf:
        _announce(corpus, reader, device, babble, tuning_noise)
        train_batches, dev_batches = _read_both(reader, corpus, settings, shelf)
        card = card.model_copy(update={"bandwidth": _bandwidth(train_batches + dev_batches, card.bandwidth)})
        dev = list(map(loaded, dev_batches))
        examiner = Examiner(corpus, settings.cache, dev, tuning_noise, testing_noise, settings.tuning, settings.out)
        material = _Material(train_batches, dev_batches, language, babble, initial.model if initial else None, teacher)
        results, heat_maps = _fit(trainers, material, card, examiner)
        return "" if rank() else _write_results(results, heat_maps, settings.out)


class _Material(NamedTuple):
    """What a model is made from."""

    train: list[list[Stored]]
    dev: list[list[Stored]]
    language: Language
    babble: Babble | None
    initial: Model | None
    teacher: Model | None


def _fit(trainers: Trainers, material: _Material, card: Card, examiner: Examiner) -> tuple[list[Result], list[HeatMap]]:
    """Returns the results on the test split, the saved model's first, and what tuning that model found."""
    train_batches, dev_batches, language, babble, initial, teacher = material
    settings, tuning_noise = trainers.settings, examiner.tuning_noise
    noise, snrs = settings.noise, settings.noise.snrs
    matched = {snr: settings.out / MATCHED / f"snr{snr:g}" for snr in snrs if noise.matched and snr != CLEAN}
    others: list[Result] = []
    if initial:
        model = adapt(initial, train_batches, dev_batches, language, babble, trainers)
    else:
        estimation = Estimation(train_batches, dev_batches, language, babble, trainers, teacher)
        model = estimation.run()
        for snr, folder in matched.items():
            assert tuning_noise
            in_noise = estimation.matched(model, tuning_noise, snr)
            if not rank():
                others += examiner.examine(in_noise, card.model_copy(update={"matched_snr": snr}), [snr], folder)[0]
    if settings.gpd.epochs:
        before, _ = examiner.tune(model, card, [max(snrs)])
        before = replace(before, tuning=from_first(before.tuning))
        others += examiner.test(before, [max(snrs)]) if card.training == "viterbi" and not rank() else []
        model = discriminate(before, train_batches, dev_batches, babble if card.augmented else None, trainers)
        card = card.model_copy(update={"training": "gpd"})
    if rank():
        return [], []
    results, heat_maps = examiner.examine(model, card, snrs, settings.out / "model")
    for stale in (settings.out / MATCHED).glob("snr*/model.json"):
        if stale.parent not in matched.values():  # of the run that this one replaces
            shutil.rmtree(stale.parent)
    return results + others, heat_maps


def _card(settings: TrainSettings, corpus: Corpus, initial: Recognizer | None) -> Card:
    trained_on = tuple(utterance.fingerprint for utterance in corpus.part("train"))
    about: dict[str, Any] = {"synthetic": corpus.synthetic, "mouth_only": corpus.mouth_only}
    if initial:
        about |= {"format_version": FORMAT_VERSION, "matched_snr": None}
        return initial.card.model_copy(update=about | {"trained_on": initial.card.trained_on + trained_on})
    about |= {"fields": settings.vision.fields, "augmented": settings.audio.augment}
    return Card(**about, evidence=settings.evidence, trained_on=trained_on)


def _framing(settings: TrainSettings, corpus: Corpus, initial: Recognizer | None) -> Framing | None:
    """None where there is no video to read. It checks the files too."""
    has_video = check_files(corpus)
    if not initial:
        return framing_for(settings.vision) if has_video else None
    if initial.model.lips and not has_video:
        raise AvsrError(f"{settings.init} reads lips too, so adapting it needs video. Give recordings that have it.")
    return initial.reader(["video"]).framing


def _initial(settings: TrainSettings, device: torch.device) -> Recognizer | None:
    if not settings.init:
        return None
    if settings.bootstrap or settings.noise.matched:
        option = "bootstrap=null" if settings.bootstrap else "noise.matched=false"
        raise AvsrError(f"init= adapts a model's Gaussians, and trains no new ones. Leave it out, or give {option}.")
    if any(settings.init.resolve().is_relative_to((settings.out / name).resolve()) for name in ("model", MATCHED)):
        raise AvsrError(f"Adapting {settings.init} would replace it. Choose another out=.")
    initial = Recognizer.load(settings.init, device)
    if settings.language not in (None, code := initial.model.decoder.language.code):
        raise AvsrError(f"{settings.init} has language={code}, and adapting cannot change that. Leave out language=.")
    return initial


def _write_results(results: list[Result], heat_maps: list[HeatMap], out: Path) -> str:
    summary = training_summary(results) if results else "The corpus has no test split, so there is nothing to report."
    write_results(out, results, summary)
    if results:
        log.info(
            "Wrote %s.", write_page(out, f"Training run: {out.resolve().name}", of_saved_model(results), heat_maps)
        )
    else:
        (out / PAGE_FILE).unlink(missing_ok=True)
    if curves := matched_curves(results):
        write_whole(out / FIGURE, accuracy_plot(curves, results[0].synthetic))
        log.info("Drew %s.", out / FIGURE)
    else:
        (out / FIGURE).unlink(missing_ok=True)  # an earlier run's would not describe this model
    return summary


def _announce(
    corpus: Corpus, reader: Reader, device: torch.device, training: Noise | None, tuning: Noise | None
) -> None:
    sizes = ", ".join(f"{len(corpus.part(split))} {split}" for split in ("train", "dev", "test"))
    log.info("Utterances: %s; %s; on %s.", sizes, "audio and video" if reader.framing else "audio only", device)
    if corpus.synthetic:
        log.info(SYNTHETIC_NOTE)
    if training and tuning and training.origin != tuning.origin:
        log.info("Noise for augmentation: %s. Noise for tuning: %s.", training.origin, tuning.origin)
    elif noise := training or tuning:
        log.info("Noise for training and tuning: %s.", noise.origin)


def _read_both(reader: Reader, corpus: Corpus, settings: TrainSettings, shelf: Shelf) -> tuple[list[list[Stored]], ...]:
    """Train, and as much of dev as tuning wants."""
    dev = corpus.part("dev")
    dev = random.Random(settings.seed).sample(dev, min(len(dev), settings.tuning.utterances))
    if rank_count() > 1 and reader.framing:  # so that each mouth is cut once, and the other ranks find it in the cache
        deque(reader.batches((dev + corpus.part("train"))[rank() :: rank_count()], "Cutting mouths"), maxlen=0)
    meet()
    problems = Problems()
    dev_batches = list(_read(reader, dev, "Reading dev", problems, shelf))
    train_batches = list(_read(reader, corpus.part("train"), "Reading train", problems, shelf))
    problems.refuse()
    if reader.framing and not any(recording.has_face for batch in train_batches for recording in batch):
        raise AvsrError(
            "No training video shows a face. If the picture is just the mouth, add corpus.mouth_only=true. "
            "For an audio-only model, list audio files."
        )
    return train_batches, dev_batches


def _read(
    reader: Reader, utterances: Sequence[Utterance], description: str, problems: Problems, shelf: Shelf
) -> Iterator[list[Stored]]:
    for recordings in reader.batches(utterances, description):
        for lost in (r for r in recordings if not r.sound and (r.error or r.utterance.words)):
            problems.add(lost.error or f"{lost.utterance.sound_path} is silent. Replace it or leave it out.")
        if heard := [
            shelf.store(recording) for recording in recordings if recording.sound
        ]:  # digital silence teaches nothing
            yield heard


def _bandwidth(batches: Sequence[list[Stored]], given: int | None) -> int | None:
    """That of most files, unless the model has one already. It names the others."""
    recordings = [recording for batch in batches for recording in batch]
    usual = given or Counter(recording.bandwidth for recording in recordings).most_common(1)[0][0]
    if usual and (others := [f"{r.utterance.id} ({r.bandwidth} Hz)" for r in recordings if r.bandwidth != usual]):
        log.warning("The model's bandwidth is %d Hz, unlike that of: %s.", usual, some_of(others))
    return usual
