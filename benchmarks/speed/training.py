"""Training the triphone HMM/GMM from WAV files, beside Kaldi at the same size."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from hydra import compose, initialize_config_dir

from avsr.cli.options import CONFIGS, parse_settings
from avsr.device import CPU
from avsr.reader import Reader
from avsr.settings import TrainSettings
from avsr.training.bootstrap import Bootstrap
from avsr.training.descent import Trainers
from avsr.training.preparation import prepare_language
from avsr.training.shelf import Shelf
from benchmarks.speed.setting import ARCTIC, GRID, Row, Setting, Task
from benchmarks.timing import REPEATS, timed

SPARE = 1.1


def triphones(setting: Setting) -> Iterator[Row]:
    return map(partial(_compare, setting), (GRID, ARCTIC), (REPEATS, 1), strict=True)


def _compare(setting: Setting, task: Task, repeats: int) -> Row:
    """Rare states get fewer Gaussians than they are allowed, so we allow more than Kaldi has a state."""
    peer = setting.peer(task, repeats)
    sizes = f"hmm.tied_states={task.leaves}", f"hmm.components={math.ceil(SPARE * peer.gaussians / task.leaves)}"
    with initialize_config_dir(str(CONFIGS), version_base="1.3"):
        config = compose("train", [*task.options, "experiment=tbm_paper", *sizes, f"out={setting.work}"])
    settings = parse_settings(config, TrainSettings)
    language = prepare_language(task.corpus, "en", settings)
    utterances = [replace(u, path=file, span=None) for u, file in zip(task.part("train"), peer.files, strict=True)]

    def train() -> Bootstrap:
        with Shelf.within(setting.work) as shelf:
            recordings = [
                list(map(shelf.store, batch)) for batch in Reader(None, False, None).batches(utterances, "Reading")
            ]
            return Bootstrap.of(recordings, language, Trainers(settings, CPU, dict), None)

    own, model = timed(train, repeats)
    note = f"{peer.gaussians:,} and {model.mixtures.gaussians:,} Gaussians"
    return Row(f"training triphones, {task.name}", peer.training, own, note)
