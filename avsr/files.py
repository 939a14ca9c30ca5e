"""Reading users' text files, and writing files that are never seen half-written."""

import gzip
import hashlib
import os
import re
import shutil
import unicodedata
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from platformdirs import user_cache_path
lazy from filelock import AcquireReturnProxy, FileLock, Timeout

from avsr.errors import AvsrError

MEGABYTE = 10**6
MAX_TABLE_BYTES = 500 * MEGABYTE
MAX_LANGUAGE_MODEL_BYTES = 4000 * MEGABYTE
_TWIN = re.compile(r"\..*\.[0-9a-f]{32}")


def read_text(path: Path, limit: int = MAX_TABLE_BYTES) -> str:
    """The text of a UTF-8 file, gzipped if its name ends in `.gz`, with each line ending in a line feed."""
    content = bytearray()
    try:
        size = path.stat().st_size
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            while size <= limit and (piece := file.read(MEGABYTE)):
                content += piece
                size = len(content)
        if size > limit:
            raise AvsrError(f"{path} is larger than the limit of {limit // MEGABYTE:,} MB. Use a part of it.")
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise AvsrError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise AvsrError(f"{path} cannot be read: {reason}. Check the path and the file.") from error


def listed_path(text: str, *folders: Path) -> Path:
    """Where a path in a table leads, from the first of `folders` that has it. macOS spells accents in its own way."""
    spellings = [text] if text.isascii() else [text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))]
    places = [folder / os.path.expanduser(name.replace("\\", "/")) for folder in folders for name in spellings]  # noqa: PTH111
    return next(filter(os.path.exists, places), places[0]) if len(places) > 1 else places[0]


def digest(path: Path) -> str:
    """The SHA-256 of a file's content. A large file, which may have a thousand segments, is read once."""
    status = path.stat()
    if status.st_size < 10 * MEGABYTE:
        return _digest.__wrapped__(path)
    return _digest(path, status.st_ino, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=10_000)
def _digest(path: Path, *_state: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hold(folder: Path, refusal: str) -> AcquireReturnProxy:
    """Keep other programs from writing to `folder`, for a block or for as long as the result is kept."""
    try:
        return FileLock(folder / ".lock", timeout=0, thread_local=False).acquire()
    except Timeout:
        raise AvsrError(refusal) from None


def cache_folder(chosen: Path | None) -> Path:
    return chosen or user_cache_path("avsr")


def temporary_twin(path: Path) -> Path:
    """An unused name beside `path`, to be renamed to it once complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name[:40]}.{uuid.uuid4().hex}")


def remove_twins(paths: Iterable[Path]) -> None:
    """Those among `paths` that a killed program was writing."""
    for path in [path for path in paths if _TWIN.fullmatch(path.name)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A name to write under. The file takes the place of `path` if the block ends well."""
    twin = temporary_twin(path)
    try:
        yield twin
        twin.replace(path)
    finally:
        twin.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | str) -> None:
    try:
        with drafted(path) as twin:
            twin.write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error  # a failed write names no file


def write_or_remove(path: Path, content: bytes | str | None) -> None:
    """With no content, an earlier run's file would pass for this one's."""
    write_whole(path, content) if content else path.unlink(missing_ok=True)
