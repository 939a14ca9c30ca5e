"""The start and the end of a decoding multirun: one table, the best points, and saving them."""

import atexit
import logging
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from avsr.cli.console import plain_errors
from avsr.errors import AvsrError
from avsr.files import read_text
from avsr.report import PAGE_FILE, Result, conditions_note, snr_label, table
from avsr.report.page import write_page, write_results
from avsr.report.results import swept_heat_maps
from avsr.settings import WEIGHTS, Record
lazy from avsr.model.modes import Condition, Point
lazy from avsr.model.storage import load_model, save_tuning

JOB_FILE = "job.json"
OUTPUTS = (JOB_FILE, "hyp.txt", "hyp.ctm", "words.jsonl", "nbest.tsv", "results.json", "results.md", PAGE_FILE)
HANDOVER = ".handover"
LAMBDAS = WEIGHTS[:2]
TABULATED = {"fusion", "fusion.mode", "fusion.lambda_a", "fusion.lambda_v", "noise.snr"}
TUNABLE = TABULATED | {"fusion.lm_weight", "fusion.word_penalty"}
log = logging.getLogger(__name__)


class Job(Record):
    """What a job leaves for the summary. It goes through a file, since a launcher may run jobs anywhere."""

    overrides: tuple[str, ...]
    result: Result | None
    contrast: float
    failures: int


class SweepCallback(Callback):
    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        folder = Path(config.hydra.sweep.dir)
        with plain_errors():
            if _is_on(config, "save_best") and (others := _swept_keys(config.hydra.overrides.task) - TUNABLE):
                raise AvsrError(f"save_best=true cannot keep a choice of {min(others)}. Give it one value.")
            places = [folder, *(job for job in folder.glob("*") if job.name.isdigit())]
            earlier = [place / name for place in places for name in OUTPUTS if (place / name).exists()]
            if earlier and not _is_on(config, "overwrite"):
                raise AvsrError(f"{folder} holds earlier results. Choose another out=, or add overwrite=true.")
            for file in earlier:
                file.unlink()
        shutil.rmtree(folder / HANDOVER, ignore_errors=True)
        atexit.register(shutil.rmtree, folder / HANDOVER, ignore_errors=True)

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        with plain_errors():
            _summarise(Path(config.hydra.sweep.dir), config)


def _is_on(config: DictConfig, option: str) -> bool:
    """To Hydra, `no` is a string, and so true."""
    if not isinstance(config[option], bool):
        raise AvsrError(f"{option}={config[option]} is not allowed. Write true or false.")
    return config[option]


def _swept_keys(overrides: Sequence[str]) -> set[str]:
    parsed = OverridesParser.create().parse_overrides(list(overrides))
    return {override.key_or_group for override in parsed if override.is_sweep_override()}


def _summarise(folder: Path, config: DictConfig) -> None:
    numbered = (file for file in folder.glob(f"*/{JOB_FILE}") if file.parent.name.isdigit())
    files = sorted(numbered, key=lambda file: int(file.parent.name))
    jobs = [Job.model_validate_json(read_text(file)) for file in files]
    if results := [job.result for job in jobs if job.result]:
        summary = "\n\n".join([conditions_note(results), _table(jobs), "\n".join(_best_points(results))])
        write_results(folder, results, summary)
        print(summary)
        log.info("Wrote %s.", write_page(folder, f"Sweep: {folder.resolve().name}", results, swept_heat_maps(results)))
    log.info("Each job's output is in a folder of its own in %s.", folder)
    if any(job.failures for job in jobs):
        sys.exit(
            "error: some files could not be decoded" + ", so nothing was saved" * config.save_best + ". See above."
        )
    if config.save_best:
        _save_best(jobs, Path(config.model))


def _table(jobs: Sequence[Job]) -> str:
    """A row for each mode and pair of weights, and for whatever else was swept; a column for each SNR."""
    settings = [dict(override.partition("=")[::2] for override in job.overrides) for job in jobs]
    others = [key for key in settings[0] if key not in TABULATED and len({chosen.get(key) for chosen in settings}) > 1]
    rows: dict[tuple[str, ...], dict[float, str]] = {}
    results = [(job.result, chosen) for job, chosen in zip(jobs, settings, strict=True) if job.result]
    lowest = {result.snr: result.wer for result, _ in sorted(results, key=lambda pair: -pair[0].wer)}
    for result, chosen in results:
        weights = [chosen.get(f"fusion.{name}", "tuned") if getattr(result, name) != 0 else "0" for name in LAMBDAS]
        label = (*(chosen[key] for key in others), result.fusion, *weights)
        rows.setdefault(label, {})[result.snr] = f"{'* ' * (result.wer == lowest[result.snr])}{result.wer:.2f}"
    snrs = sorted({result.snr for result, _ in results}, reverse=True)
    cells = [[*label, *(wers.get(snr, "") for snr in snrs)] for label, wers in rows.items()]
    return table([*others, "fusion", "λa", "λv", *map(snr_label, snrs)], cells, labels=len(others) + 1)


def _best_points(results: Sequence[Result]) -> list[str]:
    lines = []
    for snr in sorted({result.snr for result in results}, reverse=True):
        rivals = [result for result in results if result.snr == snr]
        best = min(rivals, key=lambda result: result.wer)
        options, edges = [f"fusion={best.fusion}", *["grammar=false"] * (not best.grammar)], []
        for name in WEIGHTS:
            value = getattr(best, name)
            tried = {getattr(result, name) for result in rivals if result.fusion == best.fusion} - {None}
            if value if name in LAMBDAS else value is not None and len(tried) > 1:
                options.append(f"fusion.{name}={value:g}")
                edges += [name] * (len(tried) > 1 and value in (min(tried), max(tried)))
        advice = f" It is on the grid's edge: widen {' and '.join(edges)}." if edges else ""
        lines.append(f"Best at {snr_label(snr)}: {' '.join(options)} (WER {best.wer:.2f}).{advice}")
    return lines


def _save_best(jobs: Sequence[Job], model: Path) -> None:
    _, _, tuning = load_model(model)
    scored = [(job.result, job.contrast) for job in jobs if job.result]
    # The best is applied last, and among equals the first, as in the summary.
    for result, contrast in sorted(scored, key=lambda pair: pair[0].wer)[::-1]:
        if result.lambda_a is None:
            raise AvsrError(f"No one pair of weights served fusion={result.fusion}, so nothing was saved. Give both.")
        point = Point.model_validate({"mode": result.fusion} | {name: getattr(result, name) for name in WEIGHTS})
        tuning = tuning.updated(
            Condition(snr=result.snr, contrast=contrast, best=point.mode, points={point.mode: point})
        )
    save_tuning(model, tuning)
    log.info("Saved the best points in %s.", model)
