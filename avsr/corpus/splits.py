"""Dividing a corpus into train, dev and test."""

import hashlib
from collections import defaultdict
from dataclasses import replace

from avsr.corpus.utterance import Utterance
from avsr.errors import AvsrError, some_of
from avsr.settings import CorpusSettings, Split

TEST_SHARE = 0.2
DEV_SHARE = 0.125  # of what is left to train on, so a tenth of the whole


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
