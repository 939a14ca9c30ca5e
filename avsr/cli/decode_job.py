"""One decoding job, alone or in a sweep."""

import logging
import sys
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from statistics import median
from typing import NamedTuple

from hydra.core.hydra_config import HydraConfig

from avsr.audio.noise import Noise
from avsr.cli.formats import ctm, hypotheses, json_lines, nbest_lines
from avsr.cli.handover import Decoded, scored_once
from avsr.cli.options import checked, sweep_job_folder
from avsr.cli.outputs import KALDI_FILE, check_printable, formatted, report_gaps, write_formats
from avsr.cli.sweep import JOB_FILE, Job
from avsr.corpus import Corpus, Utterance, load_corpus
from avsr.corpus.folder import find_recordings
from avsr.errors import AvsrError, some_of
from avsr.evaluation import Trial, choose_noise
from avsr.files import write_or_remove, write_whole
from avsr.model.scores import Scores
from avsr.parallel import forks_for, on_all_cores
from avsr.recognizer import Recognizer
from avsr.report import PAGE_FILE, Result, result_summary
from avsr.report.page import write_page
from avsr.settings import CLEAN, DecodeSettings, Fusion
from avsr.transcript import Transcript, joined

log = logging.getLogger(__name__)
# A sweep's jobs follow one another in one process.
_load_recognizer = lru_cache(maxsize=1)(Recognizer.load)
_load_corpus = lru_cache(maxsize=2)(load_corpus)
_choose_noise = lru_cache(maxsize=2)(choose_noise)


def run(settings: DecodeSettings) -> float | None:
    """Returns the WER, if there are transcripts, for Hydra's optimising sweepers."""
    job_folder = sweep_job_folder()
    _check(settings, sweeping=job_folder is not None)
    words = {name: getattr(settings, name) for name in ("lexicon", "lm", "grammar", "ngram", "beam")}
    recognizer = _load_recognizer(settings.model, settings.device, settings.cache, **words)
    language = recognizer.model.decoder.language.code
    corpus = _load_corpus(settings.corpus, settings.cache, language) if settings.corpus else None
    utterances = _utterances(settings, corpus, recognizer)
    if settings.save_best and settings.fusion.mode not in recognizer.model.modes:
        own = some_of(recognizer.model.modes)
        raise AvsrError(f"This model has no weights of its own for fusion={settings.fusion.mode}. Sweep {own}.")
    if recognizer.card.synthetic and not (corpus and corpus.synthetic):
        log.info("This model was trained on synthetic data, and will not understand real speech.")
    points = _points(settings, job_folder or settings.out)
    for point in points:
        if point.out:
            _claim(point.out, settings.overwrite)
        else:
            check_printable(settings.format, utterances)

    snr, noise, portion = settings.noise.snr, None, settings.portion
    if snr not in (None, CLEAN):
        noise = _choose_noise(settings.noise.file, settings.noise.kind, corpus, settings.noise.seed, for_testing=True)
    if portion and settings.merges:
        decoded = Decoded.merged(portion)
    else:
        decoded = _decode(recognizer, settings.own(utterances), [point.fusion for point in points], noise, settings)
    if portion and portion.shard is not None:
        decoded.save(portion)
        return None

    report_gaps(utterances * len(points), list(chain.from_iterable(decoded.transcripts)), recognizer.card.bandwidth)
    heard = CLEAN if snr is None else snr, noise.origin if noise else None
    trial = corpus and Trial(corpus, settings.split, *heard, recognizer.card, settings.grammar)

    def deliver(turn: int) -> float | None:
        point, transcripts = points[turn], decoded.transcripts[turn]
        result = trial.result(point.fusion.mode or "best", transcripts) if trial else None
        if point.out:
            _write(point.out, transcripts, result)
            write_formats(point.out, settings.format, utterances, transcripts)
        if point.out and job_folder:
            write_whole(point.out / JOB_FILE, _job(point, transcripts, result, decoded).model_dump_json(indent=2))
        else:
            _print(settings, utterances, transcripts, result)
            if any(transcript.error for transcript in transcripts):
                sys.exit(1)
        return result.wer if result else None

    if not forks_for(len(points)):
        return list(map(deliver, range(len(points))))[-1]
    return list(on_all_cores(lambda turns: list(map(deliver, turns)), range(len(points)), "Writing", pauses=False))[-1]


class _Point(NamedTuple):
    fusion: Fusion
    out: Path | None
    weights: tuple[str, ...]  # the overrides that the sweeper took out of the job's own


def _points(settings: DecodeSettings, out: Path | None) -> list[_Point]:
    """One, unless the sweeper has joined several in this job."""
    fusion = settings.fusion.told(settings.noise.snr)
    if not (settings.portion and out):
        return [_Point(fusion, out, ())]
    return [
        _Point(
            checked(Fusion, dict(fusion) | point.weights, "fusion"),
            out.with_name(str(point.number)),
            tuple(f"fusion.{name}={value}" for name, value in point.weights.items()),
        )
        for point in settings.portion.points
    ]


def _job(point: _Point, transcripts: Sequence[Transcript], result: Result | None, decoded: Decoded) -> Job:
    shared = (override for override in HydraConfig.get().overrides.task if not override.startswith("+portion="))
    return Job(
        overrides=(*shared, *point.weights),
        result=result,
        contrast=median(decoded.contrasts or [0]),
        failures=sum(transcript.error is not None for transcript in transcripts),
    )


def _decode(
    recognizer: Recognizer,
    utterances: Sequence[Utterance],
    fusions: Sequence[Fusion],
    noise: Noise | None,
    settings: DecodeSettings,
) -> Decoded:
    modes, confident = recognizer.modes_for(fusions[0]), len(fusions) == 1 or "jsonl" in settings.format
    score = partial(
        recognizer.score, modes=modes, mouth_only=settings.shows_only_mouths, noise=(noise, settings.noise.snr)
    )

    def decode(scores: Scores) -> tuple[list[list[Transcript]], list[float]]:
        contrasts = [recording.contrast for recording in scores.recordings if recording.heard]
        return recognizer.sweep(scores, fusions, settings.nbest, confident), contrasts

    if sweep_job_folder() and not (settings.portion and settings.portion.alone):
        batches = list(map(decode, scored_once(score(utterances), settings, modes, recognizer.model.device)))
    else:
        batches = list(recognizer.apply(score, decode, utterances))
    pieces = (chain.from_iterable(found[turn] for found, _ in batches) for turn in range(len(fusions)))
    return Decoded.model_construct(
        transcripts=[list(joined(own, settings.nbest)) for own in pieces],
        contrasts=[contrast for _, contrasts in batches for contrast in contrasts],
    )


def _check(settings: DecodeSettings, sweeping: bool) -> None:
    settings.check_shards()
    if (settings.input is None) == (settings.corpus is None):
        raise AvsrError("Name what to decode with either input= (a file or a folder) or corpus=.")
    if settings.nbest and settings.corpus and not (settings.out or sweeping):
        raise AvsrError("With corpus=, the lists of nbest= go to a file. Name its folder with out=.")
    if settings.noise.file and settings.noise.snr is None:
        raise AvsrError("noise.file= needs noise.snr= too. Give the SNR in dB.")
    if settings.save_best and not (sweeping and settings.corpus and settings.split == "dev"):
        raise AvsrError("save_best=true tunes the model, so it needs a sweep on dev. Use -m, corpus= and split=dev.")
    if settings.save_best and (settings.lm or settings.lexicon or not settings.grammar):
        raise AvsrError("save_best=true keeps weights for the model's own graph. Leave out lm=, lexicon= and grammar=.")
    if settings.save_best and (settings.fusion.mode is None or settings.noise.snr is None):
        raise AvsrError("save_best=true keeps one mode's weights for one SNR. Give fusion= and noise.snr= (or clean).")


def part_of(corpus: Corpus, split: str) -> list[Utterance]:
    if not (utterances := corpus.part(split)):
        raise AvsrError(f"The corpus has no {split} split. Choose another split=, or split=all.")
    return utterances


def _utterances(settings: DecodeSettings, corpus: Corpus | None, recognizer: Recognizer) -> list[Utterance]:
    if corpus is None:
        return find_recordings(settings.input or Path())
    utterances, trained_on = part_of(corpus, settings.split), set(recognizer.card.trained_on)
    if settings.split in ("dev", "test") and (known := [u.id for u in utterances if u.fingerprint in trained_on]):
        raise AvsrError(
            f"The model was trained on {some_of(known, limit=3)} of this {settings.split} split. Give corpus.seed, "
            "corpus.test_speakers and corpus.dev_speakers as in training, or use split=all."
        )
    return utterances


def _claim(out: Path, overwrite: bool) -> None:
    """An earlier decoding may be replaced unasked, and nothing else."""
    foreign = (out / "results.md").exists() or ((out / "results.json").exists() and not (out / "hyp.txt").exists())
    if foreign and not overwrite:
        raise AvsrError(f"{out} holds the results of another kind of run. Choose another out=, or add overwrite=true.")
    out.mkdir(parents=True, exist_ok=True)


def _write(out: Path, transcripts: Sequence[Transcript], result: Result | None) -> None:
    write_whole(out / "hyp.txt", hypotheses(transcripts))
    write_whole(out / "words.jsonl", json_lines(transcripts))
    write_whole(out / "hyp.ctm", ctm(transcripts))
    (out / KALDI_FILE).unlink(missing_ok=True)
    write_or_remove(out / "nbest.tsv", nbest_lines(transcripts))
    write_or_remove(out / "results.json", result.model_dump_json(indent=2) if result else None)
    (out / PAGE_FILE).unlink(missing_ok=True)


def _print(
    settings: DecodeSettings, utterances: Sequence[Utterance], transcripts: Sequence[Transcript], result: Result | None
) -> None:
    if result and settings.out:
        log.info("Wrote %s.", write_page(settings.out, f"Evaluation: {settings.out.resolve().name}", [result]))
    if settings.format and not settings.out:
        print(formatted(settings.format[0], utterances, transcripts), end="")
        if result:
            log.info("%s", result_summary(result))
    elif result:
        print(result_summary(result))
    elif settings.nbest and not settings.out:
        print(nbest_lines(transcripts), end="")
    elif settings.input and settings.input.is_file():
        print(transcripts[0].text, end="" if transcripts[0].error else "\n")
    elif not settings.out:
        print(hypotheses(transcripts), end="")
    if settings.out:
        log.info("Wrote %s.", settings.out / "hyp.txt")
