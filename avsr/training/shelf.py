"""Keeping a corpus's recordings and features on disk, so that training holds only a batch of them in memory."""

import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from avsr.corpus import Utterance
from avsr.device import spare_bytes
from avsr.errors import AvsrError
from avsr.files import temporary_twin
from avsr.recording import Recording

HELD_SHARE = 1 / 7  # of a device's spare memory, for one hoard: a few may be there at once


@dataclass(frozen=True)
class Shelf:
    """A file that only grows. It is opened anew for each use, so that any process can read it."""

    file: Path

    @classmethod
    def new(cls, folder: Path) -> Self:
        """It goes with the last thing on it. If the run is killed, the next one there removes it as a twin."""
        shelf = cls(temporary_twin(folder.absolute() / "shelf"))
        weakref.finalize(shelf, shelf.file.unlink, missing_ok=True)
        return shelf

    @classmethod
    @contextmanager
    def within(cls, folder: Path) -> Iterator[Self]:
        shelf = cls.new(folder)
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
                f"Training cannot keep its data in {self.file.parent} while it runs: {error.strerror}. "
                "It needs 1 GB for each hour of speech, and up to 7 GB more. Free some space, or choose another out=."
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


@dataclass(frozen=True)
class Held[Thing]:
    """In memory, where a shelved thing might be."""

    thing: Thing

    def load(self) -> Thing:
        return self.thing


type Hoard[Thing] = list[Held[Thing] | Shelved[Thing]]


def hoarded[Thing](
    things: Iterable[Thing], size: Callable[[Thing], int], folder: Path, device: torch.device
) -> Hoard[Thing]:
    """For what is used again and again: the first stay on the device, and the rest go on a shelf. size: in bytes."""
    shelf, room = Shelf.new(folder), HELD_SHARE * spare_bytes(device)
    return [Held(thing) if (room := room - size(thing)) >= 0 else shelf.put(thing) for thing in things]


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
