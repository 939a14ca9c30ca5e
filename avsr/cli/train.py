"""`avsr train`."""

import logging
from functools import partial
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from avsr.cli.options import launch, sweep_job_folder
from avsr.errors import AvsrError
from avsr.files import write_whole
from avsr.settings import TrainSettings

FIGURE = "matched_noise.png"
log = logging.getLogger(__name__)


def main() -> None:
    launch("train", TrainSettings, run)


def run(settings: TrainSettings) -> None:
    from avsr.report import Results, matched_curves, training_summary
    from avsr.training.recipe import train

    out = sweep_job_folder() or settings.out
    results = train(settings.model_copy(update={"out": out}), partial(_trainer_options, settings))
    summary = training_summary(results) if results else "The corpus has no test split, so there is nothing to report."
    write_whole(out / "results.json", Results(results=tuple(results)).model_dump_json(indent=2))
    write_whole(out / "results.md", summary + "\n")
    print(summary)
    if curves := matched_curves(results):
        from avsr.plots import accuracy_plot

        write_whole(out / FIGURE, accuracy_plot(curves, results[0].synthetic))
        log.info("Drew %s.", out / FIGURE)
    else:
        (out / FIGURE).unlink(missing_ok=True)  # an earlier run's would not describe this model


def _trainer_options(settings: TrainSettings) -> dict[str, Any]:
    """With a new object for each `_target_`, such as a logger or a callback."""
    try:
        return instantiate(settings.trainer, _convert_="all")
    except InstantiationException as error:
        raise AvsrError(f"A trainer option cannot be made: {' '.join(str(error).splitlines()[:2])}") from error
