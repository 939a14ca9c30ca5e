"""`avsr train`."""

import logging
import sys
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate
lazy import torch

from avsr.cli.console import plain_errors, show_notes
from avsr.cli.options import launch, sweep_job_folder
from avsr.errors import AvsrError
from avsr.settings import UNCHOSEN, TrainSettings
lazy from avsr.device import choose_device
lazy from avsr.training.descent import asked_trainer
lazy from avsr.training.ranks import from_first, on_every_rank, rank
lazy from avsr.training.recipe import train
lazy from avsr.training.runs import check_folder, default_folder, is_finished

log = logging.getLogger(__name__)


def main() -> None:
    launch("train", TrainSettings, run)


def run(settings: TrainSettings) -> None:
    job_folder = sweep_job_folder()
    out = job_folder or (default_folder(settings) if settings.out == UNCHOSEN else settings.out)
    settings, device = settings.model_copy(update={"out": out}), choose_device(settings.device)
    if job_folder and not (settings.overwrite or settings.resume) and is_finished(settings):
        log.info("%s holds a finished run with these options, and is passed over.", out)  # so that a sweep resumes
        return
    check_folder(settings)
    if (asked := asked_trainer(device, _trainer_options(settings))).world_size > 1:
        on_every_rank(partial(_train, settings), asked)
    else:
        _train(settings, device)


def _train(settings: TrainSettings, device: torch.device) -> None:
    """Only the first rank speaks, unless another fails."""
    settings = from_first(settings)  # whose `out` may have the time in it
    with plain_errors(), redirect_stderr(StringIO() if rank() else sys.stderr):
        show_notes()
        if summary := train(settings, partial(_trainer_options, settings), device):
            print(summary)


def _trainer_options(settings: TrainSettings) -> dict[str, Any]:
    """With a new object for each `_target_`, such as a logger or a callback."""
    try:
        return instantiate(settings.trainer, _convert_="all")
    except InstantiationException as error:
        raise AvsrError(f"A trainer option cannot be made: {' '.join(str(error).splitlines()[:2])}") from error
