"""Running closed-form estimation under Lightning."""

import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import lightning
import torch
from torch.utils.data import DataLoader

from avsr.progress import progress
from avsr.training.batch import Batch


class Stage(lightning.LightningModule):
    """An epoch is one pass: each step gathers statistics from a batch, and the epoch's end estimates from them."""

    def __init__(self, title: str, passes: int = 1) -> None:
        super().__init__()
        self.title, self.passes = title, passes
        self.automatic_optimization = False

    def configure_optimizers(self) -> None:
        return None

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        return batch  # it is there already, and a copy would lose its new alignment

    def run(self, batches: Sequence[Batch]) -> None:
        device = batches[0].features.device
        with quiet_lightning():
            lightning.Trainer(
                **placement(device),
                max_epochs=self.passes,
                callbacks=[ProgressBar(self.title)],
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
            ).fit(self, DataLoader(batches, batch_size=None, collate_fn=lambda batch: batch))  # type: ignore[arg-type]
        self.to(device)  # Lightning leaves a module on the CPU


def placement(device: torch.device) -> dict[str, Any]:
    return {"accelerator": device.type, "devices": [device.index or 0] if device.type == "cuda" else 1}


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """A GPU's sums otherwise come in any order, and one seed gives many results."""
    asked = torch.are_deterministic_algorithms_enabled()
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(asked)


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
