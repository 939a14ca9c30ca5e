"""`avsr train`."""

import logging
from functools import partial
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from avsr.cli.options import launch, sweep_job_folder
from avsr.errors import AvsrError
from avsr.settings import UNCHOSEN, TrainSettings

log = logging.getLogger(__name__)


def main() -> None:
    launch("train", TrainSettings, run)


def run(settings: TrainSettings) -> None:
    from avsr.training.recipe import train
    from avsr.training.runs import default_folder, is_finished

    job_folder = sweep_job_folder()
    out = job_folder or (default_folder(settings) if settings.out == UNCHOSEN else settings.out)
    settings = settings.model_copy(update={"out": out})
    if job_folder and not (settings.overwrite or settings.resume) and is_finished(settings):
        log.info("%s holds a finished run with these options, and is passed over.", out)  # so that a sweep resumes
    else:
        print(train(settings, partial(_trainer_options, settings)))


def _trainer_options(settings: TrainSettings) -> dict[str, Any]:
    """With a new object for each `_target_`, such as a logger or a callback."""
    try:
        return instantiate(settings.trainer, _convert_="all")
    except InstantiationException as error:
        raise AvsrError(f"A trainer option cannot be made: {' '.join(str(error).splitlines()[:2])}") from error
