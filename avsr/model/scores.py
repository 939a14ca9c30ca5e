"""Each stream's scores for a batch, before any weights are chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import safetensors
import safetensors.torch
import torch
from pydantic import TypeAdapter
from torch import Tensor

from avsr.files import write_whole
from avsr.spans import Spans


class Scored(NamedTuple):
    """What decoding needs to know of one recording."""

    id: str
    path: str
    start: float  # seconds
    frames: int
    heard: bool
    seen: bool
    contrast: float
    spread: float  # of the audio's log-likelihoods
    lag: int  # frames by which the video is late
    error: str | None
    continues: bool  # these three are as in `Recording`
    speechless: bool
    bandwidth: int | None


_RECORDINGS = TypeAdapter(list[Scored])


@dataclass(frozen=True)
class Scores:
    """The tensors hold the recordings' frames end to end.

    "audio" and "stack": [frames, tied states] log-likelihoods. "quiet": [frames], the audio's local contrast.
    "votes": [frames, trained phonemes]. "states": [frames, tied states] visual likelihoods.
    "components": [frames, components] for stack fusion. "face": [frames], the tracker's confidence.
    "strangeness": [frames], of the file's face. "moving": [frames] bool, false where the picture is frozen.
    Only "audio" is always there.
    """

    recordings: list[Scored]
    streams: dict[str, Tensor]

    @cached_property
    def lengths(self) -> Tensor:
        return torch.tensor([recording.frames for recording in self.recordings])

    @property
    def lags(self) -> Tensor:
        return torch.tensor([recording.lag for recording in self.recordings])

    def select(self, places: Sequence[int]) -> Self:
        """places: of recordings, in rising order."""
        if len(places) == len(self.recordings):
            return self
        chosen, device = torch.tensor(places), self.streams["audio"].device
        kept, firsts = Spans(self.lengths[chosen], device), (self.lengths.cumsum(0) - self.lengths)[chosen].to(device)
        rows, recordings = firsts[kept.file] + kept.place, [self.recordings[place] for place in places]
        return type(self)(recordings, {name: stream.index_select(0, rows) for name, stream in self.streams.items()})

    def save(self, path: Path) -> None:
        about = {"recordings": _RECORDINGS.dump_json(self.recordings).decode()}
        write_whole(path, safetensors.torch.save(self.streams, about))

    @classmethod
    def load(cls, path: Path, device: torch.device) -> Self:
        with safetensors.safe_open(path, "pt", str(device)) as file:
            streams = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return cls(_RECORDINGS.validate_json(file.metadata()["recordings"]), streams)
