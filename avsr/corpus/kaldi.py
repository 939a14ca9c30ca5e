"""Kaldi data directories: `wav.scp` and `text`, and optionally `utt2spk` and `segments`."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, get_args

from avsr.corpus.splits import SPLIT_NAMES
from avsr.corpus.utterance import Corpus, Span, Utterance
from avsr.errors import STRICT, AvsrError, Problems, some_of
from avsr.files import listed_path, read_text
from avsr.language.text import split_words
from avsr.settings import LanguageCode, Split


class _Row(NamedTuple):
    value: str
    where: str


def read_kaldi(root: Path, language: LanguageCode, problems: Problems = STRICT) -> Corpus:
    """One data directory, or a folder of them named for their splits."""
    if (root / "wav.scp").is_file():
        return Corpus(list(_utterances(root, None, language, problems)))
    folders = sorted(file.parent for file in root.glob("*/wav.scp"))
    utterances: list[Utterance] = []
    for split in get_args(Split):
        names = "|".join(name for name, meaning in SPLIT_NAMES.items() if meaning == split)
        named = [folder for folder in folders if re.match(rf"({names})(?![a-z])", folder.name.lower())]
        named = [folder for folder in named if re.fullmatch(names, folder.name.lower())] or named
        if len(named) > 1:
            raise AvsrError(
                f"{root} has several folders that could be the {split} split: {some_of(f.name for f in named)}. "
                f"Name or link the one that you want '{split}'."
            )
        utterances += (utterance for folder in named for utterance in _utterances(folder, split, language, problems))
    if not utterances and not problems.found:
        raise AvsrError(f"{root} has no wav.scp, and no train, dev or test folder with one. Check corpus.path=.")
    return Corpus(utterances)


def _utterances(folder: Path, split: Split | None, language: LanguageCode, problems: Problems) -> Iterator[Utterance]:
    recordings, texts = _table(folder / "wav.scp", problems), _table(folder / "text", problems)
    speakers = _table(folder / "utt2spk", problems) if (folder / "utt2spk").exists() else {}
    segmented = (folder / "segments").exists()
    listing, sources = folder / "wav.scp", recordings
    if segmented:
        listing, sources = folder / "segments", _table(folder / "segments", problems)
    for these, others, file in ((texts, sources, listing), (sources, texts, folder / "text")):
        for name in (name for name in these if name not in others):
            problems.add(f"{file} has no line for {name}. Add one, or remove {these[name].where}.")
    if not sources:
        raise AvsrError(f"{listing} lists no recordings. Add a line for each.")
    for name, row in sources.items():
        with problems.noted():
            recording, span = _segment(row, recordings) if segmented else (row, None)
            path, speaker = _recording(recording, folder), speakers[name].value if name in speakers else ""
            if name in texts:
                yield Utterance(name, path, split_words(texts[name].value, language), speaker or "unknown", split, span)


def _table(file: Path, problems: Problems) -> dict[str, _Row]:
    rows: dict[str, _Row] = {}
    for number, line in enumerate(read_text(file).split("\n"), start=1):
        if fields := line.strip().split(maxsplit=1):
            if fields[0] in rows:
                problems.add(f"{file}, line {number}: '{fields[0]}' is listed twice. Remove one line.")
            rows[fields[0]] = _Row("".join(fields[1:]), f"{file}, line {number}")
    return rows


def _recording(row: _Row, folder: Path) -> Path:
    """Kaldi's paths are relative to where its recipe runs, which is most often above the data directory."""
    if row.value.endswith("|"):
        raise AvsrError(
            f"{row.where}: this is a command, and avsr runs none. "
            "Write the recording's path in its place; any format that FFmpeg reads will do."
        )
    if not row.value:
        raise AvsrError(f"{row.where}: the path is missing. Write it after the id.")
    return listed_path(row.value.strip('"'), folder, *folder.absolute().parents[:2], Path())


def _segment(row: _Row, files: dict[str, _Row]) -> tuple[_Row, Span]:
    try:
        recording, start, end = row.value.split()
        span = Span(float(start), math.inf if float(end) == -1 else float(end))
    except ValueError:
        raise AvsrError(f"{row.where}: write `utterance recording start end`, with no channel.") from None
    if recording not in files:
        raise AvsrError(f"{row.where}: wav.scp has no recording '{recording}'. Add it, or remove the line.")
    if not 0 <= span.start < span.end:
        raise AvsrError(f"{row.where}: a segment must start at 0 or later, and before it ends. Mend the times.")
    return files[recording], span
