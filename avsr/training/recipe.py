"""From a corpus to a tuned, saved and tested model."""

import json
import logging
import random
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from avsr.audio.noise import Babble
from avsr.corpus import Corpus, Utterance, load_corpus
from avsr.device import choose_device
from avsr.errors import AvsrError, some_of
from avsr.evaluation import Trial, choose_babble
from avsr.files import read_text, write_whole
from avsr.model.storage import Card, save_model
from avsr.recognizer import Recognizer, Transcript
from avsr.recording import Reader, Recording
from avsr.report import SYNTHETIC_NOTE, Result
from avsr.settings import CLEAN, Fusion, TrainSettings
from avsr.training.adaptation import adapt, adapted_language
from avsr.training.descent import Trainers
from avsr.training.estimation import Estimation
from avsr.training.preparation import check_files, prepare_language
from avsr.training.tuning import tune
from avsr.vision.mouths import CLOSE_UP, THUMBNAIL, Framing

FIXED_BY_CHECKPOINTS = (
    "corpus",
    "seed",
    "language",
    "init",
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
    """Write `out`/model, and return its results on the test split."""
    folder, device = settings.out / "model", choose_device(settings.device)
    _check_out(settings)
    trainers = Trainers(settings, device, trainer_options)
    trainers.check()
    initial = _initial(settings)
    code = initial.model.decoder.language.code if initial else settings.language or "en"
    corpus = load_corpus(settings.corpus, settings.cache, code)
    framing: Framing | None = CLOSE_UP if settings.vision.features == "learned" else THUMBNAIL
    if initial:
        language, framing = adapted_language(initial.model, corpus, settings), initial.model.framing(["video"])
    else:
        language = prepare_language(corpus, code, settings)
    augmented = initial.card.augmented if initial else settings.audio.augment
    reader = Reader(framing if check_files(corpus) else None, corpus.mouth_only, settings.cache, device)
    if initial and initial.model.lips and not reader.framing:
        raise AvsrError(f"{settings.init} reads lips too, so adapting it needs video. Give recordings that have it.")
    noise, snrs = settings.noise, list(dict.fromkeys(settings.noise.snrs))
    tuning_babble = testing_babble = None
    if snrs != [CLEAN] or settings.descends or augmented:
        tuning_babble = choose_babble(noise.train_file, corpus, noise.seed, for_testing=False)
    if snrs != [CLEAN]:
        testing_babble = choose_babble(noise.file, corpus, noise.seed, for_testing=True)
    if not settings.resume:
        shutil.rmtree(settings.out / "checkpoints", ignore_errors=True)
    write_whole(settings.out / "settings.json", settings.model_dump_json(indent=2))
    _announce(corpus, reader, tuning_babble)

    dev = corpus.part("dev")
    dev = random.Random(settings.seed).sample(dev, min(len(dev), settings.tuning.utterances))
    dev_batches = list(_read(reader, dev, "Reading dev"))
    train_batches = list(_read(reader, corpus.part("train"), "Reading train"))
    if reader.framing and not any(recording.mouths for batch in train_batches for recording in batch):
        raise AvsrError(
            "No training video shows a face. If the picture is just the mouth, add corpus.mouth_only=true. "
            "For an audio-only model, list audio files."
        )
    if initial:
        model = adapt(
            initial.model, train_batches, dev_batches, language, tuning_babble if augmented else None, trainers
        )
    else:
        model = Estimation(train_batches, dev_batches, language, tuning_babble, trainers).run()
    tuning = tune(model, dev_batches, tuning_babble, snrs, settings.tuning, augmented)
    earlier = initial.card.trained_on if initial else ()
    card = Card(
        synthetic=corpus.synthetic,
        mouth_only=corpus.mouth_only,
        augmented=augmented,
        evidence=initial.card.evidence if initial else settings.evidence,
        trained_on=(*earlier, *(utterance.fingerprint for utterance in corpus.part("train"))),
    )
    save_model(folder, model, card, tuning)
    log.info("Saved %s: %d tied states, %d Gaussians.", folder, len(model.audio.means), model.audio.gaussians)
    return _test(Recognizer(model, card, tuning), corpus, reader, testing_babble, snrs)


def _initial(settings: TrainSettings) -> Recognizer | None:
    if not settings.init:
        return None
    if settings.init.resolve() == (settings.out / "model").resolve():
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
        if changed := [name for name in FIXED_BY_CHECKPOINTS if before.get(name) != now[name]]:
            raise AvsrError(f"The {changed[0]} options differ from {out / 'settings.json'}. To resume, repeat those.")
    elif not settings.overwrite:
        for output in (out / "model", out / "results.json", out / "checkpoints"):
            if output.exists():
                remedies = "resume=true or overwrite=true" if output.name == "checkpoints" else "overwrite=true"
                raise AvsrError(f"{output} exists already. Choose another out=, or add {remedies}.")


def _announce(corpus: Corpus, reader: Reader, babble: Babble | None) -> None:
    sizes = ", ".join(f"{len(corpus.part(split))} {split}" for split in ("train", "dev", "test"))
    log.info("Utterances: %s; %s; on %s.", sizes, "audio and video" if reader.framing else "audio only", reader.device)
    if corpus.synthetic:
        log.info(SYNTHETIC_NOTE)
    if babble:
        log.info("Noise for training and tuning: %s.", babble.origin)


def _read(reader: Reader, utterances: Sequence[Utterance], description: str) -> Iterator[list[Recording]]:
    for recordings in reader.batches(utterances, description):
        for recording in recordings:
            if not recording.sound:
                raise AvsrError(recording.error or f"{recording.utterance.path} is silent. Replace it or leave it out.")
        yield recordings


def _test(
    recognizer: Recognizer, corpus: Corpus, reader: Reader, babble: Babble | None, snrs: Sequence[float]
) -> list[Result]:
    """Every mode told the SNR, and `auto`, which is not."""
    model = recognizer.model
    transcripts: dict[tuple[str, float], list[Transcript]] = defaultdict(list)
    for recordings in reader.batches(corpus.part("test"), "Testing"):
        for snr in snrs:
            scores = model.score([recording.with_noise(babble, snr) for recording in recordings], model.modes)
            for mode in dict.fromkeys([*model.modes, "auto"]):
                transcripts[mode, snr] += recognizer.decode(scores, Fusion(mode=mode, snr=snr))
    if errors := {t.error: None for decoded in transcripts.values() for t in decoded if t.error}:
        log.warning("Scored as deletions wherever they could not be decoded:\n%s", some_of(errors, "\n"))
    noise = babble.origin if babble else None
    return [Trial(corpus, "test", snr, noise).result(mode, decoded) for (mode, snr), decoded in transcripts.items()]
