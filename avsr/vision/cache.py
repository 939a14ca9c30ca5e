"""Mouths that were cut before, by the content of their file."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
from safetensors import SafetensorError

from avsr.files import cache_folder, digest, write_whole
from avsr.media import Frame
from avsr.vision.mouths import Framing, Mouths
lazy from avsr.vision.tracking import cut_mouths  # cached mouths need no MTCNN

TRACKER_VERSION = 6  # raise with any change to what is cut, so that older entries go unused
log = logging.getLogger(__name__)


class MouthCache(NamedTuple):
    framing: Framing
    mouth_only: bool
    folder: Path | None = None

    def read(self, path: Path, part: tuple[object, ...], frames: Iterable[Frame]) -> Mouths:
        """The mouths in `frames`, which are that part of the file, and are not touched if it is in the cache."""
        kind = "-".join(map(str, ("whole" if self.mouth_only else "tracked", *self.framing, TRACKER_VERSION)))
        name = "-".join(map(str, [digest(path), *part]))
        entry = cache_folder(self.folder) / "mouths" / kind / f"{name}.safetensors"
        with suppress(OSError, SafetensorError, TypeError):
            return Mouths(**safetensors.torch.load(entry.read_bytes()))

        mouths = cut_mouths(frames, self.framing, self.mouth_only)
        try:
            write_whole(entry, safetensors.torch.save(vars(mouths)))
        except OSError as error:
            _warn_once(cache_folder(self.folder), error.strerror)
        return mouths


@cache
def _warn_once(folder: Path, cause: str) -> None:
    log.warning("Mouths cannot be cached in %s: %s. The work goes on without.", folder, cause)
