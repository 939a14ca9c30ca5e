"""What a sweep's jobs leave for each other, in a folder that lasts until the sweep ends."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, zip_longest
from pathlib import Path
from typing import Self

import torch
from hydra.core.hydra_config import HydraConfig

from avsr.cli.sweep import HANDOVER
from avsr.files import temporary_twin, write_whole
from avsr.model.modes import MODES
from avsr.model.scores import Scores
from avsr.settings import DecodeSettings, Mode, Portion, Record
from avsr.transcript import Transcript

SEARCH_OPTIONS = {"fusion", "lexicon", "lm", "grammar", "ngram", "beam", "nbest", "format", "portion"}


class Decoded(Record):
    """What a job or a shard found."""

    transcripts: list[list[Transcript]]  # for each point, and then for each utterance
    contrasts: list[float]

    def save(self, portion: Portion) -> None:
        write_whole(_shard_file(portion, portion.shard), self.model_dump_json())

    @classmethod
    def merged(cls, portion: Portion) -> Self:
        """The utterances were dealt to the shards in turn."""
        parts = [cls.model_validate_json(_shard_file(portion, shard).read_bytes()) for shard in range(portion.shards)]
        points = zip(*(part.transcripts for part in parts), strict=True)
        transcripts = [list(filter(None, chain.from_iterable(zip_longest(*hands)))) for hands in points]
        return cls(transcripts=transcripts, contrasts=[contrast for part in parts for contrast in part.contrasts])


def scored_once(
    batches: Iterator[Scores], settings: DecodeSettings, modes: Sequence[Mode], device: torch.device
) -> Iterator[Scores]:
    """An earlier job's scores in place of `batches`, if it differed only in what it did with them."""
    streams = [any(getattr(MODES[mode], need) for mode in modes) for need in ("hears", "sees", "stacked")]
    facts = settings.model_dump_json(exclude=SEARCH_OPTIONS), streams, settings.portion and settings.portion.shard
    folder = _folder() / hashlib.sha256(str(facts).encode()).hexdigest()
    if folder.exists():
        yield from (Scores.load(file, device) for file in sorted(folder.glob("*.safetensors")))
    else:
        draft = temporary_twin(folder)
        for number, scores in enumerate(batches):
            scores.save(draft / f"{number:08}.safetensors")
            yield scores
        with suppress(OSError):  # a job on another machine was first
            draft.rename(folder)


def _folder() -> Path:
    return Path(HydraConfig.get().sweep.dir) / HANDOVER


def _shard_file(portion: Portion, shard: int | None) -> Path:
    return _folder() / f"{portion.points[0].number}-{shard}.json"
