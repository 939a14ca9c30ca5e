"""Choosing where to compute."""

import re

import torch

from avsr.errors import AvsrError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise AvsrError(f"device={name} is not a device. Use auto, cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise AvsrError(f"device={name}: PyTorch finds no such GPU. Use device=auto.")
    return device
