"""A table of recordings: `path` and `text`, and optionally `id`, `speaker`, `split` and `audio`."""

import csv
import os
import re
from collections.abc import Iterator
from pathlib import Path

from avsr.corpus.folder import MEDIA_SUFFIXES
from avsr.corpus.splits import SPLIT_NAMES
from avsr.corpus.utterance import Corpus, Utterance
from avsr.errors import STRICT, AvsrError, Problems, printable
from avsr.files import listed_path, read_text
from avsr.language.text import split_words
from avsr.settings import LanguageCode

COLUMNS = ("path", "text", "id", "speaker", "split", "audio")


def read_manifest(file: Path, language: LanguageCode = "en", problems: Problems = STRICT) -> Corpus:
    """Paths are relative to the manifest. An id left out is the path without its suffix."""
    utterances = []
    files: dict[object, int] = {}
    ids: dict[str, int] = {}
    for line, row in _rows(file, problems):
        where = f"{file}, line {line}"
        with problems.noted():
            utterance = _utterance(row, file.parent, language, where)
            if (first := files.setdefault(os.path.realpath(utterance.sound_path), line)) != line:
                raise AvsrError(f"{where}: {utterance.sound_path} is already on line {first}. List each file once.")
            if (first := ids.setdefault(utterance.id, line)) != line:
                raise AvsrError(f"{where}: the id '{utterance.id}' is already on line {first}. Give each row its own.")
            utterances.append(utterance)
    if not utterances and not problems.found:
        raise AvsrError(f"{file} lists no recordings. Add a row for each.")
    return Corpus(utterances)


def _utterance(row: dict[str, str], folder: Path, language: LanguageCode, where: str) -> Utterance:
    if not row["path"] or "\0" in row["path"] + row.get("audio", ""):
        raise AvsrError(f"{where}: the path is empty or not text. Fill it in or remove the row.")
    if "split" in row and row["split"].lower() not in SPLIT_NAMES:
        raise AvsrError(f"{where}: the split is '{row['split']}'. Write train, dev or test.")
    path, audio = listed_path(row["path"], folder), listed_path(row["audio"], folder) if row.get("audio") else None
    name = printable(row.get("id") or row["path"].replace("\\", "/").removesuffix(path.suffix))
    speaker, split = row.get("speaker") or "unknown", SPLIT_NAMES.get(row.get("split", "").lower())
    return Utterance(name, path, split_words(row["text"], language), speaker, split, audio=audio)


def _rows(file: Path, problems: Problems) -> Iterator[tuple[int, dict[str, str]]]:
    lines = read_text(file).split("\n")
    skipped, delimiter = _find_header(file, lines)
    rows = _cells(file, [""] * skipped + lines[skipped:], delimiter, problems)
    header = [name.lower() for name in next(rows, (0, []))[1]]
    if not {"path", "text"} <= set(header):
        raise AvsrError(f"{file}, line {skipped + 1}: the header cannot be read. Check its quotation marks.")
    if twice := [name for name in COLUMNS if header.count(name) > 1]:
        raise AvsrError(f"{file} has two columns named '{twice[0]}'. Rename one.")

    while not header[-1]:
        header.pop()
    for line, cells in rows:
        if len(cells) < len(header) or any(cells[len(header) :]):
            remedy = "keep tabs and line breaks out of" if delimiter == "\t" else f"quote any {delimiter!r} in"
            problems.add(
                f"{file}, line {line}: {len(cells)} cells under {len(header)} columns. "
                f"Give each column a cell, and {remedy} the cells."
            )
        else:
            yield line, dict(zip(header, cells, strict=False))


def _find_header(file: Path, lines: list[str]) -> tuple[int, str]:
    """How many lines come before the header, and its delimiter. A title may come first, but no recording."""
    for skipped, line in enumerate(lines):
        for delimiter in "\t,;":
            cells = {cell.strip().strip('"') for cell in line.lower().split(delimiter)}
            if {"path", "text"} <= cells:
                return skipped, delimiter
        if _names_media(line):
            break
    raise AvsrError(
        f"{file} needs a header row above its recordings that names the columns 'path' and 'text'. Add one."
    )


def _cells(file: Path, lines: list[str], delimiter: str, problems: Problems) -> Iterator[tuple[int, list[str]]]:
    # Tab-separated transcripts often hold stray quotation marks, which must not swallow the following rows.
    tabs = delimiter == "\t"
    reader = csv.reader(
        (line + "\n" for line in lines),
        delimiter=delimiter,
        quotechar=None if tabs else '"',
        skipinitialspace=not tabs,
        strict=True,
    )
    while True:
        first = reader.line_num + 1
        try:
            cells = [cell.strip().strip('"') for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            problems.add(f"{file}, line {first}: {error}. Check its quotation marks.")
            continue
        if any("\n" in cell and _names_media(cell) for cell in cells):
            problems.add(f"{file}, line {first}: a cell runs on over other rows. Check its quotation marks.")
        elif any(cells):
            yield reader.line_num, cells


def _names_media(text: str) -> bool:
    return not MEDIA_SUFFIXES.isdisjoint(re.findall(r"\.\w+", text.lower()))
