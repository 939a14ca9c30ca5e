"""A run's folder: whether it may be written, and whether its checkpoints may be resumed."""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from avsr.corpus import Corpus
from avsr.errors import AvsrError
from avsr.files import digest, hold, read_text, remove_twins, write_whole
from avsr.model.language import Language
from avsr.progress import progress
from avsr.settings import TrainSettings

RUNS = Path("runs")
MATCHED = "matched"  # the folder of the models that are trained in noise
UNFINISHED, INPUTS, SETTINGS = "unfinished", "inputs.sha256", "settings.json"
INCIDENTAL = {"out", "overwrite", "resume", "cache", "device"}
FIXED_BY_CHECKPOINTS = (
    *("corpus", "seed", "language", "init", "bootstrap", "lexicon", "lm", "ngram"),
    *("noise", "hmm", "audio", "vision", "heads", "evidence"),
)
log = logging.getLogger(__name__)


def default_folder(settings: TrainSettings) -> Path:
    """That of a run with these options that was stopped, or else a new one."""
    for marker in sorted(RUNS.glob(f"[0-9]*-*-*/{UNFINISHED}"), reverse=True):
        with suppress(AvsrError), hold(marker.parent, "It is still running."):
            if _has_options(marker.parent, settings):
                return marker.parent
    return RUNS / f"{datetime.now():%Y%m%d-%H%M%S-%f}"


def is_finished(settings: TrainSettings) -> bool:
    """Whether `out` holds a whole run with these options."""
    out = settings.out
    return (out / "results.json").exists() and not (out / UNFINISHED).exists() and _has_options(out, settings)


def check_folder(settings: TrainSettings) -> None:
    out = settings.out
    if settings.resume:
        _check_resumable(settings)
    elif not (settings.overwrite or _was_stopped(settings)):
        for output in (out / "model", *out.glob(f"{MATCHED}/snr*"), out / "results.json", out / "checkpoints"):
            if output.exists():
                remedies = "resume=true or overwrite=true" if output.name == "checkpoints" else "overwrite=true"
                raise AvsrError(f"{output} exists already. Choose another out=, or add {remedies}.")


@contextmanager
def running(settings: TrainSettings, corpus: Corpus, language: Language) -> Iterator[None]:
    """Hold the folder, with only such checkpoints as fit. It is marked as unfinished until the block ends well."""
    out, inputs = settings.out, _inputs(settings, corpus, language)
    out.mkdir(parents=True, exist_ok=True)
    with hold(out, f"Another run is writing to {out}. Wait for it, or choose another out=."):
        check_folder(settings)  # another run may have come and gone
        unchanged = (out / INPUTS).exists() and read_text(out / INPUTS) == inputs
        if settings.resume and not unchanged:
            raise AvsrError(f"The data or avsr has changed since {out} began. Use overwrite=true, not resume=true.")
        if settings.resume or (unchanged and _was_stopped(settings)):
            log.info("Resuming the run in %s.", out)
        else:
            if _was_stopped(settings):
                log.info("The data or avsr has changed since the run in %s was stopped, so it starts again.", out)
            (out / INPUTS).unlink(missing_ok=True)  # first, so that a stop among these steps trusts no checkpoint
            shutil.rmtree(out / "checkpoints", ignore_errors=True)
        remove_twins([*out.glob(".*"), *out.glob("checkpoints/**/.*"), *out.glob(f"{MATCHED}/.*")])
        write_whole(out / SETTINGS, settings.model_dump_json(indent=2))
        write_whole(out / UNFINISHED, "This run has not ended. The same command resumes it.\n")
        write_whole(out / INPUTS, inputs)
        yield
        (out / UNFINISHED).unlink()


def _was_stopped(settings: TrainSettings) -> bool:
    return (settings.out / UNFINISHED).exists() and _has_options(settings.out, settings)


def _has_options(folder: Path, settings: TrainSettings) -> bool:
    before = _saved_options(folder)
    return all(before.get(name) == now for name, now in settings.model_dump(mode="json", exclude=INCIDENTAL).items())


def _saved_options(folder: Path) -> dict[str, Any]:
    with suppress(AvsrError, ValueError):
        return json.loads(read_text(folder / SETTINGS))
    return {}


def _check_resumable(settings: TrainSettings) -> None:
    out, before, now = settings.out, _saved_options(settings.out), settings.model_dump(mode="json")
    if not (before and ((out / "checkpoints").is_dir() or (out / UNFINISHED).exists())):
        raise AvsrError(f"{out} has no checkpoints to resume. Name the out= of a run, or leave out resume=true.")
    for options in (before, now):
        options["noise"] = options["noise"]["train_file"], options["noise"]["seed"]
    fixed = list(FIXED_BY_CHECKPOINTS)
    if any(out.glob("checkpoints/gpd-*")):
        fixed += ["tuning", "gpd"]
        now["gpd"] |= {name: before["gpd"][name] for name in ("epochs", "patience")}
    if changed := [name for name in fixed if before.get(name) != now[name]]:
        raise AvsrError(f"The {changed[0]} options differ from {out / SETTINGS}. To resume, repeat those.")


def _inputs(settings: TrainSettings, corpus: Corpus, language: Language) -> str:
    """A digest of all that checkpoints are made from, apart from the options."""
    models = [model / "tensors.safetensors" for model in (settings.init, settings.bootstrap) if model]
    facts: list[object] = [version("avsr"), language.lexicon]
    facts += [digest(file) for file in (settings.lm, settings.noise.train_file, *models) if file]
    for u in progress(corpus.part("train") + corpus.part("dev"), "Identifying files", unit="file"):
        facts.append(
            [u.id, u.words, u.speaker, u.split, u.span, u.channel, digest(u.path), u.audio and digest(u.audio)]
        )
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()
