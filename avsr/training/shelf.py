"""Keeping a corpus's recordings and features on disk, so that training holds only a batch of them in memory."""

import io
import mmap
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
import torch
from torch import Tensor

from avsr.corpus import Utterance
from avsr.recording import Recording


@dataclass(frozen=True)
class Shelf:
    """A file with no name, so that even a killed run leaves nothing behind."""

    file: IO[bytes]
    folder: Path

    @classmethod
    @contextmanager
    def within(cls, folder: Path) -> Iterator[Self]:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(buffering=0, dir=folder) as file:  # a buffer would fail again on a full disk
            yield cls(io.BufferedWriter(file), folder)

    def put[Thing](self, thing: Thing) -> Shelved[Thing]:
        start = self.file.tell()
        try:
            _Pickler(self.file, pickle.HIGHEST_PROTOCOL).dump(thing)
            self.file.flush()
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.folder)) from error
        return Shelved(self, start)

    def store(self, recording: Recording) -> Stored:
        facts = recording.utterance, recording.frames, recording.mouths is not None, recording.bandwidth
        return Stored(self, self.put(recording).start, *facts)


@dataclass(frozen=True, slots=True)
class Shelved[Thing]:
    shelf: Shelf
    start: int

    def load(self) -> Thing:
        """A new copy. It is read through a map, since forked processes share the file's own position."""
        with mmap.mmap(self.shelf.file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            content.seek(self.start)
            return pickle.load(content)


@dataclass(frozen=True, slots=True)
class Stored(Shelved[Recording]):
    """With what can be asked of the recording without loading it."""

    utterance: Utterance
    frames: int
    has_face: bool
    bandwidth: int | None


def loaded[Thing](things: Iterable[Shelved[Thing]]) -> list[Thing]:
    return [thing.load() for thing in things]


class _Pickler(pickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        """A tensor goes as an array, since torch would write all of the storage that it is a view of."""
        if isinstance(thing, Tensor):
            return _tensor, (thing.numpy(force=True), thing.device)
        return NotImplemented


def _tensor(array: np.ndarray, device: torch.device) -> Tensor:
    return torch.from_numpy(array).to(device)
