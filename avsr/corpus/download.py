"""Fetching one GRID speaker from Zenodo."""

import hashlib
import zipfile
from http import HTTPStatus
from pathlib import Path, PurePosixPath

import requests

from avsr.corpus.grid import CLIP_NAME
from avsr.errors import AvsrError, some_of
from avsr.files import write_whole
from avsr.progress import progress

GRID_RECORD = "https://zenodo.org/api/records/3625687"
TIMEOUT = 60


def download_speaker(speaker: str, root: Path, record: str = GRID_RECORD) -> int:
    """Put a speaker's clips in `root`/`speaker`, and count them. An interrupted download goes on where it stopped."""
    archive = root / f"{speaker}.zip.part"
    try:
        response = requests.get(record, timeout=TIMEOUT)
        response.raise_for_status()
        files = {entry["key"].removesuffix(".zip"): entry for entry in response.json()["files"]}
        speakers = sorted((name for name in files if name[0] == "s" and name[1:].isdigit()), key=lambda s: int(s[1:]))
        if speaker not in speakers:
            raise AvsrError(f"GRID has no video of '{speaker}'. Choose from {some_of(speakers, limit=40)}.")
        _fetch(files[speaker]["links"]["self"], archive, files[speaker]["size"])
    except requests.RequestException as error:
        raise AvsrError(f"The download of {speaker} stopped: {error}. Run the same command to go on.") from error

    algorithm, expected = files[speaker]["checksum"].split(":")
    with archive.open("rb") as file:
        digest = hashlib.file_digest(file, algorithm).hexdigest()
    if digest != expected:
        archive.unlink()
        raise AvsrError(f"{speaker}.zip arrived with the wrong checksum and was deleted. Run the same command again.")

    with zipfile.ZipFile(archive) as zipped:
        clips = [name for name in zipped.namelist() if CLIP_NAME.fullmatch(PurePosixPath(name).name)]
        for name in progress(clips, "Unpacking", unit="clip"):
            write_whole(root / speaker / PurePosixPath(name).name, zipped.read(name))
    if not clips:
        raise AvsrError(f"{archive} holds no GRID clips. Open it as a zip file to see what it does hold.")
    archive.unlink()
    return len(clips)


def _fetch(url: str, target: Path, size: int) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    have = target.stat().st_size if target.exists() else 0
    if have >= size:
        return
    headers = {"Range": f"bytes={have}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
        response.raise_for_status()
        have = have if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0
        bar = progress(None, "Downloading", total=size, initial=have, unit="B", unit_scale=True)
        with target.open("ab" if have else "wb") as file, bar:
            for piece in response.iter_content(2**16):
                bar.update(file.write(piece))
    if target.stat().st_size < size:
        raise requests.ConnectionError("the server closed the connection early")
