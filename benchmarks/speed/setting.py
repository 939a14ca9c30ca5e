"""What the comparisons share: the corpora, their models, and the form of a result."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from avsr.corpus import Corpus, Utterance, load_corpus
from avsr.language.grammar import Grammar
from avsr.language.lexicon import Lexicon
from avsr.settings import CorpusSettings
from benchmarks.commands import trained
from benchmarks.data import DATA, ENGLISH_BIGRAM, ENGLISH_LEXICON, NOISES
from benchmarks.kaldi import Kaldi
from benchmarks.timing import Timing, timed


class Row(NamedTuple):
    work: str
    peer: Timing | None
    own: Timing
    note: str = ""


@dataclass(frozen=True)
class Task:
    """A corpus, with the sizes of Kaldi's model for it."""

    name: str
    layout: str
    path: Path
    lexicon: Path
    lm: Path | None
    leaves: int
    gaussians: int

    @property
    def options(self) -> list[str]:
        words = [f"lexicon={self.lexicon}", f"lm={self.lm}"] if self.lm else []
        return [f"corpus={self.layout}", f"corpus.path={self.path}", *words]

    @cached_property
    def corpus(self) -> Corpus:
        return load_corpus(CorpusSettings.model_validate({"layout": self.layout, "path": self.path}))

    @cached_property
    def spellings(self) -> Lexicon:
        """As the files have them, such as `kids'`."""
        lexicon: Lexicon = {}
        for word, *phonemes in map(str.split, self.lexicon.read_text().splitlines()):
            lexicon.setdefault(word.partition("(")[0], []).append(tuple(phonemes))
        return lexicon

    def part(self, split: str) -> list[Utterance]:
        """In Kaldi's order, and for training only those that its lexicon covers."""
        usable = (u for u in self.corpus.part(split) if split != "train" or self.spellings.keys() >= set(u.words))
        return sorted(usable, key=lambda utterance: utterance.id)


GRID = Task("GRID", "grid", DATA / "grid", DATA / "grid/lexicon.dict", None, 400, 3000)
ARCTIC = Task("ARCTIC", "manifest", DATA / "arctic/utterances.tsv", ENGLISH_LEXICON, ENGLISH_BIGRAM, 1500, 12_000)
SHORTER = "trainer.max_epochs=12", "noise.snrs=[clean,18.9]"


class Peer(NamedTuple):
    kaldi: Kaldi
    training: Timing
    gaussians: int
    files: Sequence[Path]  # that it trained on


class Setting:
    """`out` keeps the models from run to run, and `work` lasts for one."""

    def __init__(self, out: Path, kaldi: Path, work: Path) -> None:
        self.out, self.work, self._kaldi, self._peers = out, work, kaldi, dict[str, Peer]()

    def model(self, task: Task) -> Path:
        """The default system. ARCTIC's trains for fewer epochs, which changes nothing in its size."""
        trained(self.out / task.name, *task.options, *NOISES, *SHORTER * (task is ARCTIC))
        return self.out / task.name / "model"

    def peer(self, task: Task, repeats: int = 1) -> Peer:
        if task.name not in self._peers:
            (folder := self.work / task.name).mkdir()
            words: Grammar | Path | None = task.lm or task.corpus.grammar
            assert words
            kaldi = Kaldi(self._kaldi, folder, task.spellings, words)
            files = kaldi.add_training_set(task.part("train"))
            training, gaussians = timed(lambda: kaldi.train(task.leaves, task.gaussians), repeats)
            self._peers[task.name] = Peer(kaldi, training, gaussians, files)
        return self._peers[task.name]
