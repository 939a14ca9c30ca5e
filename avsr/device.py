"""Choosing where to compute, and getting the data there."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from itertools import accumulate

import torch
from torch import Tensor

from avsr.errors import AvsrError

CPU = torch.device("cpu")
CPU_BYTES = 2**31
COPY_BYTES = 2**23  # a thread's share of what is gathered


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise AvsrError(f"device={name} is not a device. Use auto, cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise AvsrError(f"device={name}: PyTorch finds no such GPU. Use device=auto.")
    return device


def spare_bytes(device: torch.device) -> int:
    """What one step may take: on a GPU, half of what is free."""
    if device.type != "cuda":
        return CPU_BYTES
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return (torch.cuda.mem_get_info(device)[0] + cached) // 2


def joined_on(device: torch.device, parts: Sequence[Tensor]) -> Tensor:
    """Tensors on the CPU, end to end on `device`. One core cannot gather them as fast as a GPU uses them."""
    if device.type != "cuda":
        return torch.cat(list(parts))
    ends = [0, *accumulate(part.shape[0] for part in parts)]
    dtype = reduce(torch.promote_types, {part.dtype for part in parts})
    whole = torch.empty(ends[-1], *parts[0].shape[1:], dtype=dtype, pin_memory=True)
    threads = min(whole.nbytes // COPY_BYTES + 1, torch.get_num_threads())
    share = -(-len(parts) // threads)

    def gather(first: int) -> None:
        own = list(parts[first : first + share])
        torch.cat(own, out=whole[ends[first] : ends[first + len(own)]])

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(gather, range(0, len(parts), share)))
    return whole.to(device, non_blocking=True)
