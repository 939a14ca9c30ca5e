"""Training the triphone HMM/GMM from WAV files, beside Kaldi at the same size."""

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
from benchmarks.speed.setting import ARCTIC, GRID, Row, Setting, Task
from benchmarks.timing import REPEATS, timed


def triphones(setting: Setting) -> Iterator[Row]:
    return map(partial(_compare, setting), (GRID, ARCTIC), (REPEATS, 1), strict=True)


def _compare(setting: Setting, task: Task, repeats: int) -> Row:
    """Kaldi's tree comes out smaller than it is allowed, so ours has more Gaussians a state than the quotient."""
    peer = setting.peer(task, repeats)
    sizes = f"hmm.tied_states={task.leaves}", f"hmm.components={task.gaussians // task.leaves + 1 + (task is GRID)}"
    with initialize_config_dir(str(CONFIGS), version_base="1.3"):
        config = compose("train", [*task.options, "experiment=tbm_paper", *sizes, f"out={setting.work}"])
    settings = parse_settings(config, TrainSettings)
    language = prepare_language(task.corpus, "en", settings)
    utterances = [replace(u, path=file, span=None) for u, file in zip(task.part("train"), peer.files, strict=True)]

    def train() -> Bootstrap:
        recordings = list(Reader(None, False, None).batches(utterances, "Reading"))
        return Bootstrap.of(recordings, language, Trainers(settings, CPU, dict), None)

    own, model = timed(train, repeats)
    note = f"{peer.gaussians:,} and {model.mixtures.gaussians:,} Gaussians"
    return Row(f"training triphones, {task.name}", peer.training, own, note)
