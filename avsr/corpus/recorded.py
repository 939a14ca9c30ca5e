"""The folder that `avsr record` writes. docs/recording.md describes the format."""

import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from avsr.corpus.utterance import Corpus, Span, Utterance
from avsr.errors import STRICT, AvsrError, Problems
from avsr.files import read_text
from avsr.language.text import split_words
from avsr.settings import LanguageCode, Record

FORMAT_VERSION = 1
CORPUS_FILE, TAKE_FILE, VIDEO_FILE = "corpus.json", "take.json", "video.mp4"


class Microphone(Record):
    label: str
    offset: float  # seconds by which its capture began after the camera's; its file has been moved by that much
    matched: bool  # its sound gave that offset, and not just the browser's clock
    level: float  # of the speech, in dB of full scale
    clipped: float  # the share of the speech's samples
    snr: float  # dB


class Take(Record):
    """All its files start at one moment."""

    text: str | None  # None until free speech is typed
    recorded: str  # in ISO 8601
    kept: Span  # of the capture, on the camera's clock
    speech: Span  # in the files
    microphones: tuple[Microphone, ...]
    face: float  # the share of the sampled frames that show one
    frontal: float  # and that show it from the front
    frame_rate: float  # new pictures a second
    warnings: tuple[str, ...]


def read_recorded(root: Path, language: LanguageCode, microphone: int, problems: Problems = STRICT) -> Corpus:
    """The last take of each prompt, with the sound of one microphone, counted from 1."""
    check_version(root)
    utterances = []
    for folder in last_takes(root, "*/*"):
        with problems.noted():
            take, (subject, script, prompt) = read_saved(folder / TAKE_FILE, Take), folder.parent.parts[-3:]
            if microphone > len(take.microphones):
                raise AvsrError(
                    f"{folder} has no microphone {microphone}, only {len(take.microphones)}. "
                    "Choose a lower corpus.microphone=, or record that prompt again."
                )
            if take.text is None:
                raise AvsrError(f"{folder} is free speech with no transcript yet. Type it or skip it in `avsr record`.")
            name, audio = f"{subject}_{script}_{prompt}", sound_file(folder, microphone)
            utterances.append(
                Utterance(name, folder / VIDEO_FILE, split_words(take.text, language), subject, audio=audio)
            )
    if not utterances and not problems.found:
        raise AvsrError(f"{root} has no takes yet. Record some with `avsr record`.")
    return Corpus(utterances)


def check_version(root: Path) -> None:
    if not (root / CORPUS_FILE).is_file():
        raise AvsrError(f"{root} is not a recorded corpus: it has no {CORPUS_FILE}. Name the folder of `avsr record`.")
    try:
        newer = (version := json.loads(read_text(root / CORPUS_FILE))["format_version"]) > FORMAT_VERSION
    except (ValueError, LookupError, TypeError) as error:
        raise AvsrError(f"{root / CORPUS_FILE} gives no format_version. Copy it again.") from error
    if newer:
        raise AvsrError(f"{root} has format {version}, newer than this avsr reads. Upgrade avsr.")


def numbered(folder: Path, prefix: str = "") -> dict[int, Path]:
    """What it holds that is named by `prefix` and a number, in order."""
    names = {path: path.name.removeprefix(prefix) for path in folder.glob(f"{prefix}[0-9]*")}
    return dict(sorted((int(name), path) for path, name in names.items() if name.isdecimal()))


def last_takes(root: Path, scripts: str) -> Iterator[Path]:
    """For each prompt of the scripts that fit this pattern, unless it was skipped."""
    for script in sorted(root.glob(scripts)):
        for prompt in numbered(script).values():
            if (takes := numbered(prompt, "take")) and not is_skipped(prompt):
                yield takes[max(takes)]


def is_skipped(prompt: Path) -> bool:
    return skip_marker(prompt).exists()


def skip_marker(prompt: Path) -> Path:
    return prompt / "skipped"


def sound_file(take: Path, microphone: int) -> Path:
    return take / f"microphone{microphone}.wav"


def read_saved[Saved: Record](file: Path, kind: type[Saved]) -> Saved:
    try:
        return kind.model_validate_json(read_text(file))
    except ValidationError as error:
        problem = error.errors()[0]
        cause = ": ".join([*map(str, problem["loc"]), problem["msg"]])
        raise AvsrError(f"{file} is damaged: {cause}. Mend it, or copy it again.") from None
