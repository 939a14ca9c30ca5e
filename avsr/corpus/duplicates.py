"""Utterances that share an id, and speech that is in two splits."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from avsr.corpus.utterance import Span, Utterance
from avsr.errors import Problems
from avsr.files import digest

SAMPLE_BYTES = 4096
WHOLE = Span(0, math.inf)


def with_own_ids(utterances: Iterable[Utterance], problems: Problems) -> list[Utterance]:
    """The first with each id."""
    seen: dict[str, Utterance] = {}
    for utterance in utterances:
        if (other := seen.setdefault(utterance.id, utterance)) is utterance:
            continue
        if other.path == utterance.path and other.split != utterance.split:
            problems.add(_leak(other, utterance))
        else:
            problems.add(f"{other.path} and {utterance.path} both have the id '{other.id}'. Rename or remove one.")
    return list(seen.values())


def find_leaks(utterances: Sequence[Utterance], problems: Problems) -> None:
    """By content, so that a link or a copy is found too. Only files that may be the same are read."""
    if any(utterance.audio for utterance in utterances):  # then the videos are other files
        find_leaks([replace(utterance, audio=None) for utterance in utterances], problems)
    groups: Iterable[Sequence[Utterance]] = [utterances]
    for key in (os.path.getsize, _middle, digest):
        groups = [alike for group in groups for alike in _alike(group, key) if len({u.split for u in alike}) > 1]
    for group in groups:
        running: list[Utterance] = []
        for utterance in sorted(group, key=lambda utterance: utterance.span or WHOLE):
            running = [other for other in running if (other.span or WHOLE).end > (utterance.span or WHOLE).start]
            if twin := next((o for o in running if o.split != utterance.split and _same_speech(o, utterance)), None):
                problems.add(_leak(twin, utterance))
            running.append(utterance)


def _alike(utterances: Sequence[Utterance], key: Callable[[Path], Hashable]) -> Iterator[list[Utterance]]:
    by_file, groups = defaultdict[Path, list[Utterance]](list), defaultdict[Hashable, list[Utterance]](list)
    for utterance in utterances:
        by_file[utterance.sound_path].append(utterance)
    for path, own in by_file.items():
        with suppress(OSError):  # a missing or empty file is named when it is opened
            if value := key(path):
                groups[value] += own
    return iter(groups.values())


def _middle(path: Path) -> int:
    with path.open("rb") as file:
        file.seek(path.stat().st_size // 2)
        return hash(file.read(SAMPLE_BYTES))


def _same_speech(earlier: Utterance, later: Utterance) -> bool:
    """Of two that overlap in one file. Neighbours may share a margin, and two speakers may talk at once."""
    if None not in (earlier.channel, later.channel) and earlier.channel != later.channel:
        return False
    if not (earlier.span and later.span):
        return True
    shared = min(earlier.span.end, later.span.end) - later.span.start
    shorter = min(end - start for start, end in (earlier.span, later.span))
    return shared >= shorter / 2 and (earlier.speaker == later.speaker or earlier.words == later.words)


def _leak(first: Utterance, second: Utterance) -> str:
    named = [f"'{u.id}' ({u.sound_path}) in {u.split}" for u in (first, second)]
    return f"{named[0]} and {named[1]} are the same recording, which would skew the scores. Remove one."
