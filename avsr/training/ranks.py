"""Training in several processes, under Lightning's DDP. Each shelves the whole corpus, and works on its share of it."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial
from typing import Any

import lightning
import torch
from lightning.fabric.plugins.environments import LightningEnvironment
from lightning.fabric.strategies import DDPStrategy as Launching
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor, distributed, nn
from torch.multiprocessing import ProcessExitedException

from avsr.errors import AvsrError

PATIENCE = timedelta(days=1)  # the others wait while the first tunes and tests


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def rank_count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def on_every_rank(work: Callable[[torch.device], None], asked: lightning.Trainer) -> None:
    """In as many processes as the trainer has devices. SLURM or torchrun may have started them already."""
    if not isinstance(asked.strategy, DDPStrategy) or not asked.strategy.cluster_environment:
        raise AvsrError("Several devices need Lightning's DDP. Leave out trainer.strategy.")
    started, kind = asked.strategy.cluster_environment.creates_processes_externally, asked.strategy.root_device.type
    strategy = Launching(start_method="popen" if started else "spawn", timeout=PATIENCE)
    devices = asked.device_ids if kind == "cuda" else asked.num_devices
    try:
        lightning.Fabric(accelerator=kind, strategy=strategy, devices=devices, num_nodes=asked.num_nodes).launch(
            partial(_on_own_device, work)
        )
    except ProcessExitedException as error:
        raise AvsrError(f"Training stopped, since {error}. See above.") from None


def placement(device: torch.device, gradients: bool = True) -> dict[str, Any]:
    """A trainer's options for this process."""
    options = {"accelerator": device.type, "devices": [device.index or 0] if device.type == "cuda" else 1}
    if rank_count() == 1:
        return options
    strategy = (DDPStrategy if gradients else _Unwrapped)(cluster_environment=_Joined(), find_unused_parameters=True)
    return options | {"num_nodes": rank_count(), "strategy": strategy, "use_distributed_sampler": False}


def add_up(sums: Iterable[Tensor]) -> None:
    """Over the ranks, in place."""
    for part in sums if rank_count() > 1 else ():
        distributed.all_reduce(part)


def copy_from(owner: int, tensors: Iterable[Tensor]) -> None:
    for tensor in tensors if rank_count() > 1 else ():
        distributed.broadcast(whole := tensor.detach().contiguous(), owner)
        tensor.detach().copy_(whole)


def agree(module: nn.Module) -> None:
    """Take the first rank's tensors. Each rank has worked them out, but an eigenvector's sign may differ."""
    copy_from(0, module.state_dict().values())


def from_first[Value](value: Value) -> Value:
    """It also waits for the first rank to get here."""
    held = [value]
    if rank_count() > 1:
        distributed.broadcast_object_list(held)
    return held[0]


def meet() -> None:
    if rank_count() > 1:
        distributed.barrier()


def _on_own_device(work: Callable[[torch.device], None], fabric: lightning.Fabric) -> None:
    work(fabric.device)


class _Joined(LightningEnvironment):
    """The processes are there already. To each stage's trainer, each is a node with one device."""

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return 0

    def node_rank(self) -> int:
        return rank()


class _Unwrapped(DDPStrategy):
    """For a stage that sums statistics. PyTorch's DDP refuses a module with no gradients."""

    def configure_ddp(self) -> None:
        pass
