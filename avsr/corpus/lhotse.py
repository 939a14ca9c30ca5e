"""Lhotse's JSON manifests: cuts, or recordings with their supervisions."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from avsr.corpus.splits import SPLIT_NAMES
from avsr.corpus.utterance import Corpus, Span, Utterance
from avsr.errors import STRICT, AvsrError, Problems, printable
from avsr.files import listed_path, read_text
from avsr.language.text import split_words
from avsr.settings import Finite, LanguageCode, Positive, Split

SUFFIXES = (".json", ".jsonl", ".json.gz", ".jsonl.gz")
SLACK = 0.05  # seconds by which a supervision may fall short of its recording and still be all of it
Channels = Annotated[list[Annotated[int, Field(ge=0)]], BeforeValidator(lambda c: c if isinstance(c, list) else [c])]


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Source(_Entry):
    type: str
    channels: Channels
    source: Any
    video: Any = None


class _Recording(_Entry):
    id: str
    sources: Annotated[list[_Source], Field(min_length=1)]
    duration: Finite
    transforms: list[dict[str, Any]] | None = None


class _Supervision(_Entry):
    id: str
    recording_id: str
    start: Finite
    duration: Positive
    channel: Channels = [0]
    text: str
    speaker: str | None = None


class _Cut(_Entry):
    start: Finite
    recording: _Recording
    supervisions: Annotated[list[_Supervision], Field(min_length=1)]


def read_lhotse(path: Path, language: LanguageCode, problems: Problems = STRICT) -> Corpus:
    """One manifest, or a folder of them whose names tell their splits. Each supervision is an utterance."""
    files = [path]
    if path.is_dir():
        manifests = sorted(file for file in path.iterdir() if file.name.endswith(SUFFIXES) and file.name[0] != ".")
        kinds = ([file for file in manifests if kind in file.name] for kind in ("supervisions", "cuts"))
        files = next(filter(None, kinds), [])
    utterances: dict[Utterance, None] = {}  # cuts that part a supervision each list the whole of it
    for file in files:
        with problems.noted():
            split = _split(file) if path.is_dir() else None
            for where, supervision, recording, start in _supervisions(file, problems):
                with problems.noted():
                    utterances[_utterance(supervision, recording, start, file, split, language, where)] = None
    if not utterances and not problems.found:
        raise AvsrError(f"{path} has no Lhotse cuts or supervisions in JSON. Check corpus.path=.")
    return Corpus(list(utterances))


def _split(file: Path) -> Split | None:
    return next(
        (SPLIT_NAMES[word] for word in re.findall("[a-z]+", file.name.lower())[::-1] if word in SPLIT_NAMES), None
    )


def _supervisions(file: Path, problems: Problems) -> Iterator[tuple[str, _Supervision, _Recording, float]]:
    """Each with its place in the file, its recording, and the time that its start counts from."""
    if "cuts" in re.findall("[a-z]+", file.name) or not re.search("supervisions|recordings", file.name):
        for where, cut in _entries(file, _Cut, problems):
            yield from ((where, supervision, cut.recording, cut.start) for supervision in cut.supervisions)
        return
    file, listing = (
        file.with_name(re.sub("supervisions|recordings", kind, file.name)) for kind in ("supervisions", "recordings")
    )
    recordings = {recording.id: recording for _, recording in _entries(listing, _Recording, problems)}
    for where, supervision in _entries(file, _Supervision, problems):
        if supervision.recording_id in recordings:
            yield where, supervision, recordings[supervision.recording_id], 0.0
        else:
            problems.add(f"{where}: {listing} has no recording '{supervision.recording_id}'. Add it.")


def _entries[Entry: _Entry](file: Path, kind: type[Entry], problems: Problems) -> Iterator[tuple[str, Entry]]:
    text = read_text(file)
    listed = text.lstrip().startswith("[")
    for number, item in enumerate(_parse(text, str(file)) if listed else text.split("\n"), start=1):
        where = f"{file}, {'entry' if listed else 'line'} {number}"
        with problems.noted():
            if listed or item.strip():
                yield where, _checked(item if listed else _parse(item, where), kind, where)


def _parse(text: str, where: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise AvsrError(f"{where}: this is not JSON ({error}). Save the manifest as .jsonl.") from None


def _checked[Entry: _Entry](fields: Any, kind: type[Entry], where: str) -> Entry:
    if isinstance(fields, dict) and fields.get("type") in ("MixedCut", "PaddingCut"):
        raise AvsrError(f"{where}: a {fields['type']} is in no file. Write it to one with Lhotse's save_audios.")
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(map(str, problem["loc"])) or "the entry"
        raise AvsrError(
            f"{where}: {name} does not fit a Lhotse {kind.__name__[1:].lower()}: {problem['msg']}."
        ) from None


def _utterance(
    said: _Supervision,
    recording: _Recording,
    origin: float,
    file: Path,
    split: Split | None,
    language: LanguageCode,
    where: str,
) -> Utterance:
    if changes := [change.get("name") for change in recording.transforms or () if change.get("name") != "Resample"]:
        raise AvsrError(f"{where}: avsr does not apply Lhotse's {changes[0]}. Use the manifest from before that step.")
    heard = next((source for source in recording.sources if set(said.channel) & set(source.channels)), None)
    if heard is None:
        raise AvsrError(f"{where}: the recording '{recording.id}' has no channel {said.channel}. Mend the channel.")
    shown = next((source for source in (heard, *recording.sources) if source.video), heard)
    if kinds := [
        source.type for source in (heard, shown) if source.type != "file" or not isinstance(source.source, str)
    ]:
        raise AvsrError(f"{where}: the source is a {kinds[0]}, and avsr only opens files. Put a path in its place.")
    path, audio = (listed_path(s.source, Path(), file.parent, *file.absolute().parents[1:3]) for s in (shown, heard))
    start, end = (round(origin + said.start + part, 6) for part in (0, said.duration))
    span = None if start <= 0 and end >= recording.duration - SLACK else Span(max(start, 0), end)
    channel = heard.channels.index(said.channel[0]) if len(said.channel) == 1 < len(heard.channels) else None
    words, speaker = split_words(said.text, language), said.speaker or "unknown"
    return Utterance(printable(said.id), path, words, speaker, split, span, None if audio == path else audio, channel)
