"""Recordings without transcripts: one file, or a folder of them."""

from pathlib import Path

from avsr.corpus.utterance import Utterance, refuse_shared_ids
from avsr.errors import AvsrError

_VIDEO = "3gp asf avi dv flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf nut ogv ts vob webm wmv y4m"
_AUDIO = "aac ac3 aif aiff amr au caf flac m4a mka mp2 mp3 oga ogg opus sph w64 wav wma wv"
MEDIA_SUFFIXES = {f".{suffix}" for suffix in f"{_VIDEO} {_AUDIO}".split()}


def find_recordings(source: Path) -> list[Utterance]:
    """In a folder, an id is the file's path in it without the suffix. Hidden files are passed over."""
    if source.is_file():
        return [Utterance(source.stem, source)]
    if not source.is_dir():
        raise AvsrError(f"{source} does not exist. Point input= at a recording or a folder of them.")
    names = sorted(path.relative_to(source) for path in source.rglob("*") if not path.is_dir())
    utterances = [
        Utterance(name.with_suffix("").as_posix(), source / name)
        for name in names
        if name.suffix.lower() in MEDIA_SUFFIXES and not any(part.startswith(".") for part in name.parts)
    ]
    if not utterances:
        raise AvsrError(f"{source} holds no audio or video files. Check input=.")
    refuse_shared_ids(utterances)
    return utterances
