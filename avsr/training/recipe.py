"""From a corpus to a tuned, saved and tested model."""

import json
import logging
import random
import shutil
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from avsr.audio.noise import Noise
from avsr.corpus import Corpus, Utterance, load_corpus
from avsr.device import choose_device
from avsr.errors import AvsrError
from avsr.evaluation import choose_babble, choose_noise
from avsr.files import read_text, write_whole
from avsr.model.storage import FORMAT_VERSION, Card
from avsr.recognizer import Recognizer
from avsr.recording import Reader, Recording
from avsr.report import SYNTHETIC_NOTE, Result
from avsr.settings import CLEAN, TrainSettings
from avsr.training.adaptation import adapt, adapted_language
from avsr.training.descent import Trainers
from avsr.training.estimation import Estimation
from avsr.training.examination import Examiner
from avsr.training.gpd import discriminate
from avsr.training.preparation import check_files, prepare_language
from avsr.training.visual import FRAMINGS
from avsr.vision.mouths import Framing

MATCHED = "matched"  # the folder of the models that are trained in noise
FIXED_BY_CHECKPOINTS = (
    "corpus",
    "seed",
    "language",
    "init",
    "bootstrap",
    "lexicon",
    "lm",
    "ngram",
    "noise",
    "hmm",
    "audio",
    "vision",
    "heads",
    "evidence",
)
log = logging.getLogger(__name__)


def train(settings: TrainSettings, trainer_options: Callable[[], dict[str, Any]]) -> list[Result]:
    """Write `out`/model, and return the results on the test split: its own first."""
    device = choose_device(settings.device)
    _check_out(settings)
    trainers = Trainers(settings, device, trainer_options)
    trainers.check()
    teacher = Recognizer.load(settings.bootstrap, settings.device).model if settings.bootstrap else None
    initial = _initial(settings)
    code = initial.model.decoder.language.code if initial else settings.language or "en"
    corpus = load_corpus(settings.corpus, settings.cache, code)
    language = (
        adapted_language(initial.model, corpus, settings) if initial else prepare_language(corpus, code, settings)
    )
    card = _card(settings, corpus, initial)
    reader = Reader(_framing(settings, corpus, initial), corpus.mouth_only, settings.cache, device)
    noise, snrs = settings.noise, list(dict.fromkeys(settings.noise.snrs))
    babble = tuning_noise = testing_noise = None
    if card.augmented or (settings.learns_features_or_fusion and not initial):
        babble = choose_babble(noise.train_file, corpus, noise.seed, for_testing=False)
    if snrs != [CLEAN]:
        tuning_noise = choose_noise(noise.train_file, noise.kind, corpus, noise.seed, for_testing=False)
        testing_noise = choose_noise(noise.file, noise.kind, corpus, noise.seed, for_testing=True)
    if not settings.resume:
        shutil.rmtree(settings.out / "checkpoints", ignore_errors=True)
    write_whole(settings.out / "settings.json", settings.model_dump_json(indent=2))
    _announce(corpus, reader, babble, tuning_noise)

    train_batches, dev_batches = _read_both(reader, corpus, settings)
    examiner = Examiner(corpus, reader, dev_batches, tuning_noise, testing_noise, settings.tuning)
    matched = {snr: settings.out / MATCHED / f"snr{snr:g}" for snr in snrs if noise.matched and snr != CLEAN}
    others: list[Result] = []
    if initial:
        model = adapt(initial.model, train_batches, dev_batches, language, babble, trainers)
    else:
        estimation = Estimation(train_batches, dev_batches, language, babble, trainers, teacher)
        model = estimation.run()
        for snr, folder in matched.items():
            assert tuning_noise
            in_noise = estimation.matched(model, tuning_noise, snr)
            others += examiner.examine(in_noise, card.model_copy(update={"matched_snr": snr}), [snr], folder)
    if settings.gpd.epochs:
        before = examiner.tune(model, card, [max(snrs)])
        others += examiner.test(before, [max(snrs)]) if card.training == "viterbi" else []
        model = discriminate(before, train_batches, dev_batches, babble if card.augmented else None, trainers)
        card = card.model_copy(update={"training": "gpd"})
    results = examiner.examine(model, card, snrs, settings.out / "model")
    for stale in (settings.out / MATCHED).glob("snr*/model.json"):
        if stale.parent not in matched.values():  # of the run that this one replaces
            shutil.rmtree(stale.parent)
    return results + others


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
        return FRAMINGS[settings.vision.features]._replace(fields=settings.vision.fields) if has_video else None
    if initial.model.lips and not has_video:
        raise AvsrError(f"{settings.init} reads lips too, so adapting it needs video. Give recordings that have it.")
    return initial.framing(["video"])


def _initial(settings: TrainSettings) -> Recognizer | None:
    if not settings.init:
        return None
    if settings.bootstrap or settings.noise.matched:
        option = "bootstrap=null" if settings.bootstrap else "noise.matched=false"
        raise AvsrError(f"init= adapts a model's Gaussians, and trains no new ones. Leave it out, or give {option}.")
    if any(settings.init.resolve().is_relative_to((settings.out / name).resolve()) for name in ("model", MATCHED)):
        raise AvsrError(f"Adapting {settings.init} would replace it. Choose another out=.")
    initial = Recognizer.load(settings.init, settings.device)
    if settings.language not in (None, code := initial.model.decoder.language.code):
        raise AvsrError(f"{settings.init} has language={code}, and adapting cannot change that. Leave out language=.")
    return initial


def _check_out(settings: TrainSettings) -> None:
    out = settings.out
    if settings.resume:
        if not (out / "checkpoints").is_dir():
            raise AvsrError(f"{out} has no checkpoints to resume. Name the out= of a run, or leave out resume=true.")
        before, now = json.loads(read_text(out / "settings.json")), settings.model_dump(mode="json")
        for options in (before, now):
            options["noise"] = options["noise"]["train_file"], options["noise"]["seed"]
        fixed = list(FIXED_BY_CHECKPOINTS)
        if any(out.glob("checkpoints/gpd-*")):
            fixed += ["tuning", "gpd"]
            now["gpd"] |= {name: before["gpd"][name] for name in ("epochs", "patience")}
        if changed := [name for name in fixed if before.get(name) != now[name]]:
            raise AvsrError(f"The {changed[0]} options differ from {out / 'settings.json'}. To resume, repeat those.")
    elif not settings.overwrite:
        for output in (out / "model", *out.glob(f"{MATCHED}/snr*"), out / "results.json", out / "checkpoints"):
            if output.exists():
                remedies = "resume=true or overwrite=true" if output.name == "checkpoints" else "overwrite=true"
                raise AvsrError(f"{output} exists already. Choose another out=, or add {remedies}.")


def _announce(corpus: Corpus, reader: Reader, training: Noise | None, tuning: Noise | None) -> None:
    sizes = ", ".join(f"{len(corpus.part(split))} {split}" for split in ("train", "dev", "test"))
    log.info("Utterances: %s; %s; on %s.", sizes, "audio and video" if reader.framing else "audio only", reader.device)
    if corpus.synthetic:
        log.info(SYNTHETIC_NOTE)
    if training and tuning and training.origin != tuning.origin:
        log.info("Noise for augmentation: %s. Noise for tuning: %s.", training.origin, tuning.origin)
    elif noise := training or tuning:
        log.info("Noise for training and tuning: %s.", noise.origin)


def _read_both(reader: Reader, corpus: Corpus, settings: TrainSettings) -> tuple[list[list[Recording]], ...]:
    """Train, and as much of dev as tuning wants."""
    dev = corpus.part("dev")
    dev = random.Random(settings.seed).sample(dev, min(len(dev), settings.tuning.utterances))
    dev_batches = list(_read(reader, dev, "Reading dev"))
    train_batches = list(_read(reader, corpus.part("train"), "Reading train"))
    if reader.framing and not any(recording.mouths for batch in train_batches for recording in batch):
        raise AvsrError(
            "No training video shows a face. If the picture is just the mouth, add corpus.mouth_only=true. "
            "For an audio-only model, list audio files."
        )
    return train_batches, dev_batches


def _read(reader: Reader, utterances: Sequence[Utterance], description: str) -> Iterator[list[Recording]]:
    for recordings in reader.batches(utterances, description):
        for recording in recordings:
            if not recording.sound:
                raise AvsrError(recording.error or f"{recording.utterance.path} is silent. Replace it or leave it out.")
        yield recordings
