"""A file's mouth images, cached by the file's content."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from avsr.files import cache_folder, write_whole

MOUTH_SHAPE = (10, 16)
TRACKER_VERSION = 1  # raise with any change to what is cut, so that older cache entries go unused


@dataclass(frozen=True)
class Mouths:
    images: Tensor  # [frames, *MOUTH_SHAPE] uint8
    times: Tensor  # [frames] float64 seconds on the file's clock, increasing
    visible: Tensor  # [frames] bool: a face was seen

    @classmethod
    def join(cls, chunks: list[Self]) -> Self:
        if not chunks:
            return cls(torch.empty(0, *MOUTH_SHAPE).byte(), torch.empty(0).double(), torch.empty(0).bool())
        return cls(*map(torch.cat, zip(*(vars(chunk).values() for chunk in chunks), strict=True)))


def read_mouths(path: Path, mouth_only: bool, cache: Path | None = None) -> Mouths:
    """The mouths of a file, from the cache if they were cut before."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    kind = f"{'whole' if mouth_only else 'tracked'}-{TRACKER_VERSION}"
    entry = cache_folder(cache) / "mouths" / kind / f"{digest}.safetensors"
    with suppress(FileNotFoundError, SafetensorError):
        return Mouths(**safetensors.torch.load(entry.read_bytes()))

    from avsr.vision.tracking import cut_mouths  # MTCNN takes longer to import than torch

    mouths = cut_mouths(path, mouth_only)
    write_whole(entry, safetensors.torch.save(vars(mouths)))
    return mouths
