"""Running gradient descent under Lightning, with the user's `trainer.*` options, checkpoints and logs."""

import io
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.plugins.io import CheckpointIO, TorchCheckpointIO
from torch.utils.data import DataLoader, Dataset, DistributedSampler, get_worker_info

from avsr.errors import AvsrError
from avsr.files import write_whole
from avsr.settings import TrainSettings
from avsr.training.ranks import agree, placement, rank, rank_count
from avsr.training.stage import ProgressBar, quiet_lightning

Data = Dataset[Any] | list[Any]
MOST_WORKERS = 8
WARM_UP = 0.1  # of the steps
STAGES = ("encoders", "fusion", "reliability", "adaptation", "gpd-audio", "gpd-video", "gpd-stack")  # in order


class Descent(lightning.LightningModule):
    """AdamW, with a rate that rises and then falls to nothing. Subclasses give `loss`."""

    name: str  # one of STAGES
    whole_model = False  # then it stays on the model's device, at the 32 bits that Gaussian scores need
    fixed_options: tuple[tuple[str, Any], ...] = ()  # of the trainer, whatever the user asks
    title: str
    collate: Callable[[list[Any]], Any] | None = None

    def __init__(self, batch_size: int, rate: float, weight_decay: float) -> None:
        super().__init__()
        self.batch_size, self.rate, self.weight_decay = batch_size, rate, weight_decay

    def loss(self, batch: Any) -> dict[str, torch.Tensor]:
        """The parts of the loss, by the names to log them under."""
        raise NotImplementedError

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        # A stage that collates for itself also moves what it needs.
        return batch if type(self).collate else super().transfer_batch_to_device(batch, device, dataloader_idx)

    def groups(self) -> list[dict[str, Any]]:
        """The optimiser's groups of parameters."""
        return [{"params": list(self.parameters())}]

    def training_step(self, batch: Any) -> torch.Tensor:
        return self._logged_loss("train", batch)

    def validation_step(self, batch: Any) -> torch.Tensor | None:
        return self._logged_loss("val", batch)

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.AdamW(self.groups(), self.rate, weight_decay=self.weight_decay, foreach=True)
        steps = self.trainer.estimated_stepping_batches

        def share(step: int) -> float:
            if not 0 < steps < float("inf"):
                return 1.0
            return max(0.0, min((step + 1) / (WARM_UP * steps), 1.0, (steps - step) / ((1 - WARM_UP) * steps)))

        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, share)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def _logged_loss(self, prefix: str, batch: Any) -> torch.Tensor:
        parts = self.loss(batch)
        total = torch.stack(list(parts.values())).sum()
        self.log_dict({f"{prefix}_{name}": part for name, part in parts.items()}, batch_size=self.batch_size)
        self.log(f"{prefix}_loss", total, batch_size=self.batch_size, prog_bar=True)
        return total


@dataclass(frozen=True)
class Trainers:
    """Makes a `lightning.Trainer` for each stage. `options` gives the user's arguments, with objects of its own."""

    settings: TrainSettings
    device: torch.device
    options: Callable[[], dict[str, Any]]

    def checkpoints(self, name: str) -> Path:
        return self.settings.out / "checkpoints" / name

    def fit(self, stage: Descent, train: Data, dev: Data, epochs: int | None = None) -> None:
        """Go on from the stage's checkpoint, if there is one, for at most `epochs`."""
        last = self.checkpoints(stage.name) / "last.ckpt"
        options = self.options() | dict(stage.fixed_options)
        if stage.whole_model or rank_count() > 1:
            options |= placement(self.device) | ({"precision": 32} if stage.whole_model else {})
        stage.groups()  # which unfreezes them, before DDP looks for what has gradients
        if epochs:
            asked = options.get("max_epochs")
            options["max_epochs"] = epochs if asked in (None, -1) else min(asked, epochs)
        callbacks, plugins = (_as_list(options.pop(name, None)) for name in ("callbacks", "plugins"))
        callbacks.append(_Outdate([self.checkpoints(later) for later in STAGES[STAGES.index(stage.name) + 1 :]]))
        if not any(isinstance(plugin, CheckpointIO) for plugin in plugins):
            plugins.append(_WholeCheckpoints())
        if options.get("enable_checkpointing", True):
            callbacks.append(
                _LastEpoch(last.parent, last.stem, enable_version_counter=False, save_on_train_epoch_end=True)
            )
        if "enable_progress_bar" not in options:
            callbacks.append(ProgressBar(stage.title))
        defaults: dict[str, Any] = {
            "logger": CSVLogger(self.settings.out / "logs", stage.name),
            "default_root_dir": self.settings.out,
            "enable_progress_bar": False,
            "enable_model_summary": False,
            "num_sanity_val_steps": 0,
            "precision": "bf16-mixed" if self.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else 32,
        }
        with quiet_lightning():
            trainer = lightning.Trainer(
                **placement(self.device) | defaults | options, callbacks=callbacks, plugins=plugins
            )
            loaders = self._loader(stage, train, shuffle=True), self._loader(stage, dev, shuffle=False)
            try:
                trainer.fit(stage, *loaders, ckpt_path=last if last.exists() else None, weights_only=True)
            except MisconfigurationException as error:
                raise AvsrError(f"Lightning stopped: {error}") from error
        stage.to(self.device, torch.float32).requires_grad_(False).eval()
        agree(stage)

    def _loader(self, stage: Descent, data: Any, shuffle: bool) -> DataLoader[Any]:
        """The ranks share each batch of training, and each validates on all."""
        workers, size = self.settings.learning.workers, max(1, stage.batch_size // (rank_count() if shuffle else 1))
        if workers is None:
            workers = min(MOST_WORKERS, torch.get_num_threads() - 1) if self.device.type == "cuda" else 0
        options: dict[str, Any] = {"collate_fn": type(stage).collate}
        if workers and not isinstance(data, list):  # a list is ready, perhaps on a GPU
            forks = "fork" if sys.platform == "linux" else None  # or each would be sent every alignment
            options |= {"num_workers": workers, "persistent_workers": True, "multiprocessing_context": forks}
        if not shuffle:
            return DataLoader(data, size, **options)
        order = _EpochOrder(data, num_replicas=rank_count(), rank=rank(), seed=self.settings.seed)
        return DataLoader(_Seeded(data), size, sampler=order, **options)


def asked_trainer(device: torch.device, options: dict[str, Any]) -> lightning.Trainer:
    """With just the user's options, to check them and to count its devices."""
    try:
        with quiet_lightning():
            return lightning.Trainer(**{**placement(device), "logger": False, **options})
    except (TypeError, ValueError, MisconfigurationException) as error:
        raise AvsrError(f"Lightning refuses the trainer options: {str(error).splitlines()[0]}") from error


def _as_list(option: Any) -> list[Any]:
    return list(option) if isinstance(option, list) else [option] * bool(option)


class _WholeCheckpoints(TorchCheckpointIO):
    """Lightning's own may copy its file in from another disk, and be stopped halfway."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        if "://" in str(path):
            return super().save_checkpoint(checkpoint, path, storage_options)
        torch.save(checkpoint, content := io.BytesIO())
        return write_whole(Path(path), content.getvalue())


class _Outdate(lightning.Callback):
    """Removes the later stages' checkpoints as soon as the stage that they were built on changes."""

    def __init__(self, folders: list[Path]) -> None:
        self.folders = folders

    def on_train_batch_end(self, *_: Any) -> None:
        while self.folders:
            shutil.rmtree(self.folders.pop(), ignore_errors=True)


class _LastEpoch(ModelCheckpoint):
    """A class of its own, since Lightning refuses it beside a user's `ModelCheckpoint` otherwise."""


class _EpochOrder(DistributedSampler[Any]):
    """Seeds all that an epoch draws, so that a resumed run goes on as an unbroken one would.

    Lightning skips `on_train_epoch_start` for the first epoch after a resume.
    """

    def __iter__(self) -> Iterator[tuple[int, int]]:
        """Places in the data, each with a seed of its own."""
        seed = self.seed * 100_003 + self.epoch
        torch.manual_seed(seed + 1_000_003 * self.rank)
        yield from ((place, hash((seed, place))) for place in super().__iter__())


@dataclass(frozen=True)
class _Seeded(Dataset[Any]):
    """The loader's processes outlive an epoch, and so do not see its seed."""

    data: Any

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, key: tuple[int, int]) -> Any:
        place, seed = key
        if get_worker_info():
            torch.default_generator.manual_seed(seed)
        return self.data[place]
