"""Dividing a corpus into train, dev and test."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from avsr.corpus.utterance import Utterance
from avsr.errors import AvsrError, Problems, some_of
from avsr.files import read_text
from avsr.settings import CorpusSettings, Split

SPLIT_NAMES: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "dev": "dev",
    "val": "dev",
    "valid": "dev",
    "validation": "dev",
    "test": "test",
    "eval": "test",
}
TEST_SHARE = 0.2
DEV_SHARE = 0.125  # of what is left to train on, so a tenth of the whole


def listed(by_name: dict[str, Utterance], lists: Iterable[tuple[Split, Path]], problems: Problems) -> list[Utterance]:
    """The utterances that each file names, first on each of its lines, in that file's split."""
    chosen = []
    for split, file in lists:
        for number, line in enumerate(read_text(file).split("\n"), start=1):
            for name in line.replace("\\", "/").split()[:1]:
                if name in by_name:
                    chosen.append(replace(by_name[name], split=split))
                else:
                    problems.add(f"{file}, line {number}: there is no clip {name}. Add it or remove the line.")
    return chosen


def assign_splits(utterances: list[Utterance], settings: CorpusSettings) -> list[Utterance]:
    """Named speakers come first, then the corpus's own split. What is still lacking is drawn from each speaker."""
    speakers = {utterance.speaker for utterance in utterances}
    if absent := sorted({*settings.test_speakers, *settings.dev_speakers} - speakers):
        raise AvsrError(f"The corpus has no speaker {some_of(absent)}. Choose from {some_of(sorted(speakers))}.")
    if both := sorted({*settings.test_speakers} & {*settings.dev_speakers}):
        raise AvsrError(f"{some_of(both)} is in corpus.test_speakers and corpus.dev_speakers. Choose one.")

    named: dict[str, Split] = dict.fromkeys(settings.test_speakers, "test")
    named.update(dict.fromkeys(settings.dev_speakers, "dev"))
    unsplit = not settings.test_speakers and (bool(named) or all(u.split is None for u in utterances))
    utterances = [replace(u, split=named.get(u.speaker, "train") if named else u.split or "train") for u in utterances]
    if unsplit:
        utterances = _hold_out(utterances, "test", TEST_SHARE, settings.seed)
    if not any(utterance.split == "dev" for utterance in utterances):
        utterances = _hold_out(utterances, "dev", DEV_SHARE, settings.seed)
    return utterances


def _hold_out(utterances: list[Utterance], split: Split, share: float, seed: int) -> list[Utterance]:
    """Move a share of each speaker's training utterances. The draw depends on the ids, not on their order."""

    def lot(name: str) -> bytes:
        return hashlib.sha256(f"{seed} {split} {name}".encode()).digest()

    by_speaker = defaultdict(list)
    for utterance in utterances:
        if utterance.split == "train":
            by_speaker[utterance.speaker].append(utterance.id)
    held: set[str] = set()
    passed = 0
    for speaker in sorted(by_speaker, key=lot):
        # Rounding carries over, so that many speakers with few utterances each still give the share.
        passed += len(by_speaker[speaker])
        held.update(sorted(by_speaker[speaker], key=lot)[: round(share * passed) - len(held)])
    return [replace(utterance, split=split) if utterance.id in held else utterance for utterance in utterances]
