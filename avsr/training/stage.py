"""Running closed-form estimation under Lightning."""

import logging
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import lightning
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from avsr.progress import progress
from avsr.training.batch import Batch, with_copies
from avsr.training.ranks import add_up, copy_from, placement, rank, rank_count


class Stage(lightning.LightningModule):
    """An epoch is one pass: each step gathers sums from a batch, and the epoch's end estimates from all ranks' sums."""

    def __init__(self, title: str, passes: int = 1) -> None:
        super().__init__()
        self.title, self.passes = title, passes
        self.automatic_optimization = False

    def learn_from(self, batch: Batch) -> None:
        raise NotImplementedError

    def gathered(self) -> Iterable[Tensor]:
        raise NotImplementedError

    def estimate(self) -> None:
        raise NotImplementedError

    def training_step(self, batches: list[Batch]) -> None:
        for batch in batches:
            self.learn_from(batch)

    def on_train_epoch_end(self) -> None:
        add_up(self.gathered())
        self.estimate()

    def configure_optimizers(self) -> None:
        return None

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch  # it is there already, and a copy would lose its new alignment

    def run(self, batches: Sequence[Batch]) -> None:
        device, hands = batches[0].alignment.device, _dealt(batches)
        # Lightning wants as many steps on every rank, so some have no batch.
        steps: Any = [hands[rank()][step : step + 1] for step in range(max(map(len, hands)))]
        with quiet_lightning():
            lightning.Trainer(
                **placement(device, gradients=False),
                max_epochs=self.passes,
                callbacks=[ProgressBar(self.title)],
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
            ).fit(self, DataLoader(steps, batch_size=None, collate_fn=lambda step: step))
        self.to(device)  # Lightning leaves a module on the CPU
        for owner, hand in enumerate(hands):
            copy_from(owner, (batch.alignment for batch in hand))


def _dealt(batches: Sequence[Batch]) -> list[list[Batch]]:
    """Each rank's. Copies in noise go with their clean batch, whose alignment they share."""
    owners = {id(batch): turn % rank_count() for turn, group in enumerate(with_copies(batches)) for batch in group}
    return [[batch for batch in batches if owners[id(batch)] == owner] for owner in range(rank_count())]


def make_repeatable(device: torch.device) -> None:
    """A GPU's sums otherwise come in any order, and one seed gives many results."""
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Its advice on optimisers, loader workers and frozen modules does not fit these stages."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        yield


class ProgressBar(lightning.Callback):
    """One bar for all of a stage's epochs, on standard error."""

    def __init__(self, title: str) -> None:
        self.title = title

    def on_train_start(self, trainer: lightning.Trainer, _: lightning.LightningModule) -> None:
        steps = max(trainer.max_epochs or 0, 0) * trainer.num_training_batches or None
        done = trainer.current_epoch * trainer.num_training_batches
        self.bar = progress(None, self.title, total=steps, initial=done, unit="batch")

    def on_train_batch_end(self, trainer: lightning.Trainer, *_: Any) -> None:
        self.bar.set_postfix(trainer.progress_bar_metrics, refresh=False)
        self.bar.update()

    def on_train_end(self, *_: Any) -> None:
        self.bar.close()
