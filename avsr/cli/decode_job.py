"""One decoding job, alone or in a sweep."""

import hashlib
import logging
import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from statistics import median

from hydra.core.hydra_config import HydraConfig

from avsr.audio.noise import Babble
from avsr.cli.options import sweep_job_folder
from avsr.cli.sweep import JOB_FILE, SCORE_CACHE, Job
from avsr.corpus import Utterance, load_corpus
from avsr.corpus.folder import find_recordings
from avsr.errors import AvsrError, some_of
from avsr.evaluation import Trial, choose_babble
from avsr.files import write_whole
from avsr.model.modes import MODES
from avsr.model.scores import Scores
from avsr.recognizer import Recognizer, Transcript
from avsr.report import result_summary
from avsr.settings import CLEAN, CorpusSettings, DecodeSettings, NoiseSettings

log = logging.getLogger(__name__)
# A sweep's jobs follow one another in one process.
_load_recognizer = lru_cache(maxsize=2)(Recognizer.load)
_load_corpus = lru_cache(maxsize=2)(load_corpus)


def run(settings: DecodeSettings) -> float | None:
    """Returns the WER, if there are transcripts, for Hydra's optimising sweepers."""
    job_folder = sweep_job_folder()
    _check(settings, sweeping=job_folder is not None)
    corpus = _load_corpus(settings.corpus, settings.cache) if settings.corpus else None
    utterances = corpus.part(settings.split) if corpus else find_recordings(settings.input or Path())
    if not utterances:
        raise AvsrError(f"The corpus has no {settings.split} split. Choose another split=, or split=all.")
    recognizer = _load_recognizer(settings.model, settings.device, settings.cache)
    if recognizer.card.synthetic and not corpus:
        log.info("This model was trained on synthetic data, and will not understand real speech.")
    if out := job_folder or settings.out:
        out.mkdir(parents=True, exist_ok=True)

    snr = settings.noise.snr
    noise = NoiseSettings(**settings.noise.model_dump(exclude={"snr"}))
    babble = None if snr in (None, CLEAN) else _babble(noise, settings.corpus, settings.cache)
    fusion = settings.fusion if settings.fusion.snr is not None else settings.fusion.model_copy(update={"snr": snr})
    modes = recognizer.modes_for(fusion)
    mouth_only = corpus.mouth_only if corpus and settings.mouth_only is None else settings.mouth_only
    batches = recognizer.score(utterances, modes, mouth_only, (babble, snr))
    if job_folder:
        streams = [any(MODES[mode].sees for mode in modes), any(MODES[mode].stacked for mode in modes)]
        key = hashlib.sha256(f"{settings.model_dump_json(exclude={'fusion'})} {streams}".encode()).hexdigest()
        batches = _cached(batches, Path(HydraConfig.get().sweep.dir) / SCORE_CACHE / key, recognizer)

    transcripts: list[Transcript] = []
    contrasts: list[float] = []
    for scores in batches:
        transcripts += recognizer.decode(scores, fusion)
        contrasts += [recording.contrast for recording in scores.recordings if recording.heard]

    result = None
    if corpus:
        trial = Trial(corpus, settings.split, CLEAN if snr is None else snr, babble.origin if babble else None)
        result = trial.result(
            HydraConfig.get().runtime.choices["fusion"] if not fusion.mode else fusion.mode, transcripts
        )
    if out:
        write_whole(out / "hyp.txt", _hypotheses(transcripts))
        if result:
            write_whole(out / "results.json", result.model_dump_json(indent=2))
        else:
            (out / "results.json").unlink(missing_ok=True)  # an earlier run's would not describe these words
    _report_gaps(utterances, transcripts)

    if job_folder:
        job = Job(
            overrides=tuple(HydraConfig.get().overrides.task),
            result=result,
            contrast=median(contrasts or [0.0]),
            failures=sum(transcript.error is not None for transcript in transcripts),
        )
        write_whole(job_folder / JOB_FILE, job.model_dump_json(indent=2))
        return result.wer if result else None

    if result:
        print(result_summary(result))
    elif settings.input and settings.input.is_file():
        print(transcripts[0].text, end="" if transcripts[0].error else "\n")
    elif not out:
        print(_hypotheses(transcripts), end="")
    if out:
        log.info("Wrote %s.", out / "hyp.txt")
    if any(transcript.error for transcript in transcripts):
        sys.exit(1)
    return None


def _check(settings: DecodeSettings, sweeping: bool) -> None:
    if (settings.input is None) == (settings.corpus is None):
        raise AvsrError("Name what to decode with either input= (a file or a folder) or corpus=.")
    if settings.noise.file and settings.noise.snr is None:
        raise AvsrError("noise.file= needs noise.snr= too. Give the SNR in dB.")
    if settings.save_best and not (sweeping and settings.corpus and settings.split == "dev"):
        raise AvsrError("save_best=true tunes the model, so it needs a sweep on dev. Use -m, corpus= and split=dev.")


@lru_cache(maxsize=2)
def _babble(noise: NoiseSettings, corpus: CorpusSettings | None, cache: Path | None) -> Babble:
    return choose_babble(noise, "testing", _load_corpus(corpus, cache) if corpus else None)


def _cached(batches: Iterator[Scores], folder: Path, recognizer: Recognizer) -> Iterator[Scores]:
    """Scores from `folder` if an earlier job left them all there, so that `batches` is never computed."""
    if (folder / "complete").exists():
        yield from (Scores.load(file, recognizer.model.device) for file in sorted(folder.glob("*.safetensors")))
        return
    for number, scores in enumerate(batches):
        scores.save(folder / f"{number:08}.safetensors")
        yield scores
    (folder / "complete").touch()


def _hypotheses(transcripts: Sequence[Transcript]) -> str:
    # A tab ends an id that has spaces in it.
    return "".join(f"{t.id}{chr(9) if ' ' in t.id else ' '}{t.text}".rstrip(" ") + "\n" for t in transcripts)


def _report_gaps(utterances: Sequence[Utterance], transcripts: Sequence[Transcript]) -> None:
    for stream, note in (
        ("video", "No face, so decoded from audio alone"),
        ("audio", "No sound, so decoded from video alone"),
    ):
        if names := [str(u.path) for u, t in zip(utterances, transcripts, strict=True) if t.missing == stream]:
            log.warning("%s: %s.", note, some_of(names))
    for transcript in transcripts:
        if transcript.error:
            log.error("error: %s", transcript.error)
