"""Reading users' text files, and writing files that are never seen half-written."""

import gzip
import uuid
import zlib
from pathlib import Path

from platformdirs import user_cache_path

from avsr.errors import AvsrError


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, gzipped if its name ends in `.gz`."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            return file.read()
    except UnicodeDecodeError as error:
        raise AvsrError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise AvsrError(f"{path} cannot be read: {reason}. Check the path and the file.") from error


def cache_folder(chosen: Path | None) -> Path:
    return chosen or user_cache_path("avsr")


def temporary_twin(path: Path) -> Path:
    """An unused name beside `path`, to be renamed to it once complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{uuid.uuid4().hex}")


def write_whole(path: Path, content: bytes | str) -> None:
    twin = temporary_twin(path)
    try:
        twin.write_bytes(content.encode() if isinstance(content, str) else content)
        twin.replace(path)
    finally:
        twin.unlink(missing_ok=True)
