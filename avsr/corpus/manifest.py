"""A table of recordings: `path` and `text`, and optionally `id`, `speaker` and `split`."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from avsr.corpus.folder import MEDIA_SUFFIXES
from avsr.corpus.utterance import Corpus, Utterance
from avsr.errors import AvsrError
from avsr.files import read_text
from avsr.language.text import split_words
from avsr.settings import LanguageCode, Split

COLUMNS = ("path", "text", "id", "speaker", "split")
SPLITS: dict[str, Split] = {"train": "train", "dev": "dev", "valid": "dev", "val": "dev", "test": "test"}


def read_manifest(file: Path, language: LanguageCode = "en") -> Corpus:
    """Paths are relative to the manifest. An id left out is the path without its suffix."""
    utterances = []
    lines: dict[Path, int] = {}
    for line, row in _rows(file):
        where = f"{file}, line {line}"
        if not row["path"]:
            raise AvsrError(f"{where}: the path is empty. Fill it in or remove the row.")
        if "split" in row and row["split"].lower() not in SPLITS:
            raise AvsrError(f"{where}: the split is '{row['split']}'. Write train, dev or test.")
        path = file.parent / Path(row["path"].replace("\\", "/")).expanduser()
        if (first := lines.setdefault(path.resolve(), line)) != line:
            raise AvsrError(f"{where}: {path} is already on line {first}. List each file once.")
        name = row.get("id") or row["path"].replace("\\", "/").removesuffix(path.suffix)
        split = SPLITS.get(row.get("split", "").lower())
        utterances.append(
            Utterance(name, path, split_words(row["text"], language), row.get("speaker") or "unknown", split)
        )
    if not utterances:
        raise AvsrError(f"{file} lists no recordings. Add a row for each.")
    return Corpus(utterances)


def _rows(file: Path) -> Iterator[tuple[int, dict[str, str]]]:
    lines = read_text(file).split("\n")
    skipped, delimiter = _find_header(file, lines)
    rows = _cells(file, [""] * skipped + lines[skipped:], delimiter)
    header = [name.lower() for name in next(rows)[1]]
    if twice := [name for name in COLUMNS if header.count(name) > 1]:
        raise AvsrError(f"{file} has two columns named '{twice[0]}'. Rename one.")

    while not header[-1]:
        header.pop()
    for line, cells in rows:
        if len(cells) < len(header) or any(cells[len(header) :]):
            remedy = "keep tabs and line breaks out of" if delimiter == "\t" else f"quote any {delimiter!r} in"
            raise AvsrError(
                f"{file}, line {line}: {len(cells)} cells under {len(header)} columns. "
                f"Give each column a cell, and {remedy} the cells."
            )
        yield line, dict(zip(header, cells, strict=False))


def _find_header(file: Path, lines: list[str]) -> tuple[int, str]:
    """How many lines come before the header, and its delimiter. A title may come first, but no recording."""
    for skipped, line in enumerate(lines):
        for delimiter in "\t,;":
            cells = {cell.strip().strip('"') for cell in line.lower().split(delimiter)}
            if {"path", "text"} <= cells:
                return skipped, delimiter
        if MEDIA_SUFFIXES.intersection(re.findall(r"\.\w+", line.lower())):
            break
    raise AvsrError(
        f"{file} needs a header row above its recordings that names the columns 'path' and 'text'. Add one."
    )


def _cells(file: Path, lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    # Tab-separated transcripts often hold stray quotation marks, which must not swallow the following rows.
    tabs = delimiter == "\t"
    reader = csv.reader(
        (line + "\n" for line in lines),
        delimiter=delimiter,
        quotechar=None if tabs else '"',
        skipinitialspace=not tabs,
        strict=True,
    )
    try:
        for raw in reader:
            cells = [cell.strip().strip('"') for cell in raw]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise AvsrError(f"{file}, line {reader.line_num}: {error}. Check its quotation marks.") from error
