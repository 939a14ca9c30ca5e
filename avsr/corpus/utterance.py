"""The records that every corpus reader returns."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from avsr.errors import printable
from avsr.language.grammar import Grammar
from avsr.language.lexicon import Lexicon
from avsr.settings import Split


class Span(NamedTuple):
    """A part of a file, in seconds from its start."""

    start: float
    end: float


@dataclass(frozen=True)
class Utterance:
    id: str
    path: Path
    words: tuple[str, ...] = ()
    speaker: str = "unknown"
    split: Split | None = None
    span: Span | None = None  # None is the whole file
    audio: Path | None = None  # the sound, where it is in a file of its own that starts when `path` does
    channel: int | None = None  # of the sound; None mixes them all

    @classmethod
    def of_file(cls, path: Path, words: tuple[str, ...] = (), span: Span | None = None) -> Self:
        return cls(printable(path.stem), path, words, span=span)

    @property
    def sound_path(self) -> Path:
        return self.audio or self.path

    @property
    def fingerprint(self) -> str:
        """Lets a model recognise an utterance that it trained on, without holding its name or its words."""
        return hashlib.sha256(" ".join((self.id, *self.words)).encode()).hexdigest()[:12]


@dataclass(frozen=True, eq=False)
class Corpus:
    utterances: list[Utterance]
    grammar: Grammar | None = None  # where the corpus has one by design
    pronunciations: Lexicon = field(default_factory=dict)  # where its speakers depart from CMUdict
    mouth_only: bool = False
    synthetic: bool = False

    def part(self, split: str) -> list[Utterance]:
        return [utterance for utterance in self.utterances if split in (utterance.split, "all")]
