"""Recordings without transcripts: one file, or a folder of them."""

import os
from pathlib import Path

from avsr.corpus.duplicates import with_own_ids
from avsr.corpus.utterance import Utterance
from avsr.errors import STRICT, AvsrError, printable

_VIDEO = "3gp asf avi dv flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf nut ogv ts vob webm wmv y4m"
_AUDIO = "aac ac3 aif aiff amr au caf flac m4a mka mp2 mp3 oga ogg opus sph w64 wav wma wv"
AUDIO_SUFFIXES = {f".{suffix}" for suffix in _AUDIO.split()}
MEDIA_SUFFIXES = {f".{suffix}" for suffix in _VIDEO.split()} | AUDIO_SUFFIXES


def find_recordings(source: Path) -> list[Utterance]:
    """In a folder, an id is the file's path in it without the suffix."""
    if source.is_file():
        return [Utterance.of_file(source)]
    if not source.is_dir():
        raise AvsrError(f"{source} does not exist. Point input= at a recording or a folder of them.")
    utterances = [Utterance(id_in(source, path), path) for path in media_files(source)]
    if not utterances:
        raise AvsrError(f"{source} holds no audio or video files. Check input=.")
    return with_own_ids(utterances, STRICT)


def media_files(root: Path) -> list[Path]:
    """Those anywhere under `root`, through links too, that are not hidden."""
    files, visited = list[Path](), set[str]()
    for folder, folders, names in os.walk(root, onerror=_refuse, followlinks=True):
        visited.add(os.path.realpath(folder))
        # A folder inside `root` is reached without a link, and one above it would lead round in a circle.
        folders[:] = sorted(
            name for name in folders if not name.startswith(".") and _is_new(Path(folder, name), root, visited)
        )
        files += (Path(folder, name) for name in names if not name.startswith("."))
    return sorted(file for file in files if file.suffix.lower() in MEDIA_SUFFIXES)


def id_in(root: Path, path: Path) -> str:
    return printable(path.relative_to(root).with_suffix("").as_posix())


def _is_new(folder: Path, root: Path, visited: set[str]) -> bool:
    if not folder.is_symlink():
        return True
    target, root = folder.resolve(), root.resolve()
    return not (str(target) in visited or target.is_relative_to(root) or root.is_relative_to(target))


def _refuse(error: OSError) -> None:
    raise AvsrError(f"{error.filename} cannot be listed: {error.strerror}. Check its permissions.")
