"""Whole commands on ten times the corpus and on an utterance ten times as long, beside the same at the usual size."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from avsr.corpus import Utterance
from avsr.corpus.grid import SLOTS
from benchmarks.clips import Clip
from benchmarks.commands import listed, run
from benchmarks.data import NOISES
from benchmarks.speed.setting import GRID, Row, Setting
from benchmarks.timing import Timing

FACTOR = 10
FEW_EPOCHS = "trainer.max_epochs=1", "noise.snrs=[clean]"  # every stage runs, and each further epoch costs the same
JOINED = 6  # clips in the shorter utterance, which is decoded in one piece


def scaling(setting: Setting) -> Iterator[Row]:
    """The larger corpus has ten copies of each clip. A corpus's mouths are cached, and an utterance's are not."""
    model, work = f"model={setting.model(GRID)}", setting.work
    run("mouths", *GRID.options)
    copies = [_copies(work, turn) for turn in range(FACTOR)]
    corpora = [listed(work / f"{times}.tsv", chain(*copies[:times])) for times in (1, FACTOR)]
    yield _compare("decoding the corpus", [["decode", model, *corpus, "split=all"] for corpus in corpora])

    joined = [_joined(work, GRID.part("test")[:count]) for count in (JOINED, JOINED * FACTOR)]
    yield _compare("decoding one utterance", [["decode", model, f"input={u.path}", f"cache={work}"] for u in joined])

    (grammar := work / "slots.txt").write_text("\n".join("|".join(slot.values()) for slot in SLOTS))
    options = f"lm={grammar}", f"lexicon={GRID.lexicon}", *NOISES, *FEW_EPOCHS, f"out={work}/scaled", "overwrite=true"
    yield _compare("training on the corpus", [["train", *corpus, *options] for corpus in corpora])

    others = GRID.part("train")[::FACTOR] + GRID.part("dev")[::FACTOR]
    corpora = [listed(work / f"{utterance.id}.tsv", [utterance, *others]) for utterance in joined]
    yield _compare("training on one utterance", [["train", *corpus, *options] for corpus in corpora])


def _joined(folder: Path, clips: Sequence[Utterance]) -> Utterance:
    """For training."""
    whole = replace(Clip.joined([clip.path for clip in clips]), suffix=".mp4", audio_codec="aac")
    file, _ = whole.write(folder / f"joined{len(clips)}")
    words = tuple(word for clip in clips for word in clip.words)
    return replace(clips[0], id=file.stem, path=file, words=words, split="train")


def _compare(work: str, commands: Sequence[Sequence[str]]) -> Row:
    small, large = (run(*command, "device=cpu") for command in commands)
    note = f"{large.seconds / small.seconds:.1f} times as long; {small.gigabytes:.1f} and {large.gigabytes:.1f} GB"
    return Row(f"{work}, once and ten times", Timing(small.seconds, 0), Timing(large.seconds, 0), note)


def _copies(folder: Path, turn: int) -> list[Utterance]:
    names = {f"{utterance.id}-{turn}": utterance for utterance in GRID.corpus.utterances}
    return [replace(u, id=name, path=Path(shutil.copy(u.path, folder / f"{name}.mp4"))) for name, u in names.items()]
