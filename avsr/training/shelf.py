"""Keeping a corpus's recordings and features on disk, so that training holds only a batch of them in memory."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from avsr.corpus import Utterance
from avsr.errors import AvsrError
from avsr.files import temporary_twin
from avsr.recording import Recording


@dataclass(frozen=True)
class Shelf:
    """A file that only grows. It is opened anew for each use, so that any process can read it."""

    file: Path

    @classmethod
    @contextmanager
    def within(cls, folder: Path) -> Iterator[Self]:
        """If the run is killed, the next one there removes it with the other twins."""
        shelf = cls(temporary_twin(folder.absolute() / "shelf"))
        try:
            yield shelf
        finally:
            shelf.file.unlink(missing_ok=True)

    def put[Thing](self, thing: Thing) -> Shelved[Thing]:
        try:
            with self.file.open("ab") as file:
                start = file.tell()
                _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(thing)
        except OSError as error:
            raise AvsrError(
                f"Training cannot keep the corpus in {self.file.parent} while it runs: {error.strerror}. "
                "It needs about 1 GB there for each hour of speech. Free some space, or choose another out=."
            ) from error
        return Shelved(self, start)

    def store(self, recording: Recording) -> Stored:
        facts = recording.utterance, recording.frames, recording.mouths is not None, recording.bandwidth
        return Stored(self, self.put(recording).start, *facts)


@dataclass(frozen=True, slots=True)
class Shelved[Thing]:
    shelf: Shelf
    start: int

    def load(self) -> Thing:
        """A new copy."""
        with self.shelf.file.open("rb") as file:
            file.seek(self.start)
            return pickle.load(file)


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
