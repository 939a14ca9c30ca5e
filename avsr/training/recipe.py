"""From a corpus to a tuned, saved and tested model."""

import logging
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch

from avsr.audio.mfcc import Cepstra
from avsr.audio.noise import Babble
from avsr.corpus import Corpus, Utterance, load_corpus
from avsr.device import choose_device
from avsr.errors import AvsrError, some_of
from avsr.evaluation import Trial, choose_babble
from avsr.files import write_whole
from avsr.model.storage import Card, save_model
from avsr.model.system import Language, Model
from avsr.recognizer import Recognizer, Transcript
from avsr.recording import Reader, Recording
from avsr.report import SYNTHETIC_NOTE, Result
from avsr.settings import CLEAN, Fusion, TrainSettings
from avsr.training.acoustic import count_transitions, train_mixtures, train_tree
from avsr.training.batch import Batch, Inventory
from avsr.training.preparation import check_files, prepare_language
from avsr.training.tuning import tune
from avsr.training.visual import train_lips

log = logging.getLogger(__name__)


def train(settings: TrainSettings) -> list[Result]:
    """Write `out`/model, and return its results on the test split."""
    folder = settings.out / "model"
    for output in (folder, settings.out / "results.json"):
        if output.exists() and not settings.overwrite:
            raise AvsrError(f"{output} exists already. Choose another out=, or add overwrite=true.")
    device = choose_device(settings.device)
    corpus = load_corpus(settings.corpus, settings.cache)
    language = prepare_language(corpus, settings)
    reader = Reader(check_files(corpus), corpus.mouth_only, settings.cache, device)
    noise, snrs = settings.noise, list(dict.fromkeys(settings.noise.snrs))
    tuning_babble = testing_babble = None
    if snrs != [CLEAN]:
        tuning_babble = choose_babble(noise.train_file, corpus, noise.seed, for_testing=False)
        testing_babble = choose_babble(noise.file, corpus, noise.seed, for_testing=True)
    write_whole(settings.out / "settings.json", settings.model_dump_json(indent=2))
    _announce(corpus, reader, tuning_babble)

    dev = corpus.part("dev")
    dev = random.Random(settings.seed).sample(dev, min(len(dev), settings.tuning.utterances))
    dev_batches = list(_read(reader, dev, "Reading dev"))
    train_batches = list(_read(reader, corpus.part("train"), "Reading train"))
    if reader.video and not any(recording.mouths for batch in train_batches for recording in batch):
        raise AvsrError(
            "No training video shows a face. If the picture is just the mouth, add corpus.mouth_only=true. "
            "For an audio-only model, list audio files."
        )
    model = _estimate(train_batches, language, device, settings)
    tuning = tune(model, dev_batches, tuning_babble, snrs, settings.tuning)
    card = Card(
        synthetic=corpus.synthetic,
        mouth_only=corpus.mouth_only,
        evidence=settings.evidence,
        trained_on=tuple(utterance.fingerprint for utterance in corpus.part("train")),
    )
    save_model(folder, model, card, tuning)
    log.info("Saved %s: %d tied states, %d Gaussians.", folder, len(model.audio.means), model.audio.gaussians)
    return _test(Recognizer(model, card, tuning), corpus, reader, testing_babble, snrs)


def _announce(corpus: Corpus, reader: Reader, babble: Babble | None) -> None:
    sizes = ", ".join(f"{len(corpus.part(split))} {split}" for split in ("train", "dev", "test"))
    log.info("Utterances: %s; %s; on %s.", sizes, "audio and video" if reader.video else "audio only", reader.device)
    if corpus.synthetic:
        log.info(SYNTHETIC_NOTE)
    if babble:
        log.info("Noise for tuning: %s.", babble.origin)


def _read(reader: Reader, utterances: Sequence[Utterance], description: str) -> Iterator[list[Recording]]:
    for recordings in reader.batches(utterances, description):
        for recording in recordings:
            if not recording.sound:
                raise AvsrError(recording.error or f"{recording.utterance.path} is silent. Replace it or leave it out.")
        yield recordings


def _estimate(
    recordings: Sequence[list[Recording]], language: Language, device: torch.device, settings: TrainSettings
) -> Model:
    cepstra, inventory, hmm = Cepstra().to(device), Inventory(), settings.hmm
    batches = [Batch.prepare(group, cepstra([r.samples for r in group]), language, inventory) for group in recordings]
    tree = train_tree(batches, inventory, len(language.phonemes), hmm)
    unaligned = [utterance.id for batch in batches for utterance in batch.unaligned]
    if len(unaligned) == sum(len(batch.utterances) for batch in batches):
        raise AvsrError("Every training recording is too short for its transcript. Check that they belong together.")
    if unaligned:
        log.warning("Not trained on, being too short for their transcripts: %s.", ", ".join(unaligned))
    audio = train_mixtures("Triphones", batches, inventory, tree, hmm)
    transitions = count_transitions(batches, inventory, tree, hmm.transition_scale)

    faceless = [
        u.id for batch in batches for u, (mouths, _) in zip(batch.utterances, batch.mouths, strict=True) if not mouths
    ]
    if len(faceless) == sum(len(batch.utterances) for batch in batches):
        return Model(language, tree, transitions, audio).to(device)
    if faceless:
        log.warning("Trained on their audio alone, with no face to see: %s.", some_of(faceless))

    phoneme_of_state = torch.tensor(tree.phoneme_of_state())[inventory.tying(tree)]
    lips = train_lips(batches, phoneme_of_state, len(language.phonemes), settings)
    if rare := [name for name, known in zip(language.phonemes, lips.ballooning.trained, strict=True) if not known]:
        log.info("Ballooned, being seen in fewer than %d frames: %s.", settings.heads.min_frames, " ".join(rare))
    stacked = [replace(b, features=lips.look(*lips.features(b.mouths)).stacked_with(b.features)) for b in batches]
    stack = train_mixtures("Stacked triphones", stacked, inventory, tree, hmm)
    return Model(language, tree, transitions, audio, lips, stack).to(device)


def _test(
    recognizer: Recognizer, corpus: Corpus, reader: Reader, babble: Babble | None, snrs: Sequence[float]
) -> list[Result]:
    """Every mode told the SNR, and `auto`, which is not."""
    model = recognizer.model
    transcripts: dict[tuple[str, float], list[Transcript]] = defaultdict(list)
    for recordings in reader.batches(corpus.part("test"), "Testing"):
        for snr in snrs:
            scores = model.score([recording.with_noise(babble, snr) for recording in recordings], model.modes)
            for mode in model.modes:
                transcripts[mode, snr] += recognizer.decode(scores, Fusion(mode=mode, snr=snr))
            transcripts["auto", snr] += recognizer.decode(scores, Fusion())
    if errors := {t.error: None for decoded in transcripts.values() for t in decoded if t.error}:
        log.warning("Scored as deletions wherever they could not be decoded:\n%s", some_of(errors, "\n"))
    noise = babble.origin if babble else None
    return [Trial(corpus, "test", snr, noise).result(mode, decoded) for (mode, snr), decoded in transcripts.items()]
