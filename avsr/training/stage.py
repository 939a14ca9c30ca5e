"""Running closed-form estimation under Lightning."""

import logging
import warnings
from collections.abc import Sequence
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
        for name in ("lightning.pytorch", "lightning.fabric"):
            logging.getLogger(name).setLevel(logging.WARNING)
        with warnings.catch_warnings():
            # Lightning's advice on optimisers and loader workers is for gradient descent from disk.
            warnings.filterwarnings("ignore", module="lightning")
            lightning.Trainer(
                accelerator=device.type,
                devices=[device.index or 0] if device.type == "cuda" else 1,
                max_epochs=self.passes,
                callbacks=[_Progress(self.title, self.passes * len(batches))],
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
            ).fit(self, DataLoader(batches, batch_size=None, collate_fn=lambda batch: batch))  # type: ignore[arg-type]
        self.to(device)  # Lightning leaves a module on the CPU


class _Progress(lightning.Callback):
    """One bar for all of a stage's passes."""

    def __init__(self, title: str, steps: int) -> None:
        self.bar = progress(None, title, total=steps, unit="batch")

    def on_train_batch_end(self, *_: Any) -> None:
        self.bar.update()

    def on_train_end(self, *_: Any) -> None:
        self.bar.close()
