"""The layout of LRS2 and LRS3: a `.txt` beside each video."""

import re
from pathlib import Path

from avsr.corpus.folder import AUDIO_SUFFIXES, id_in, media_files
from avsr.corpus.splits import SPLIT_NAMES, listed
from avsr.corpus.utterance import Corpus, Utterance
from avsr.errors import STRICT, AvsrError, Problems
from avsr.files import read_text
from avsr.language.text import split_words
from avsr.settings import LanguageCode, Split

PARTS: dict[str, Split] = SPLIT_NAMES | {"pretrain": "train", "trainval": "train"}
_TEXT = re.compile(r"^\s*text\s*:(.*)", re.IGNORECASE | re.MULTILINE)


def read_lrs(root: Path, language: LanguageCode, problems: Problems = STRICT) -> Corpus:
    """LRS3's folders name their splits. LRS2 lists those of its folder `main`, beside or above it."""
    if not root.is_dir():
        raise AvsrError(f"{root} is not a folder. Point corpus.path= at the one that holds the videos' folders.")
    files = media_files(root)
    videos = {path.with_suffix("") for path in files if path.suffix.lower() not in AUDIO_SUFFIXES}
    utterances = []
    for path in files:
        if path.suffix.lower() in AUDIO_SUFFIXES and path.with_suffix("") in videos:
            continue  # recipes leave a copy of the sound beside the video
        folders = (root.absolute().name, *path.relative_to(root).parts[:-1])
        split = next((PARTS[name.lower()] for name in folders[1:] if name.lower() in PARTS), None)
        with problems.noted():
            utterances.append(Utterance(id_in(root, path), path, _transcript(path, language), folders[-1], split))
    if not files:
        raise AvsrError(f"{root} holds no recordings. Check corpus.path=.")
    for main in (folder for folder in (root / "main", *root.glob("*/main")) if folder.is_dir()):
        utterances = _with_lists(utterances, main, problems)
    return Corpus(utterances)


def _transcript(path: Path, language: LanguageCode) -> tuple[str, ...]:
    """The line that starts with `Text:`, or with none the whole file."""
    if not (file := path.with_suffix(".txt")).is_file():
        raise AvsrError(f"{path} has no transcript. Write it in {file.name} beside it, or remove the recording.")
    text = read_text(file)
    return split_words(line[1] if (line := _TEXT.search(text)) else text, language)


def _with_lists(utterances: list[Utterance], main: Path, problems: Problems) -> list[Utterance]:
    inside = {id_in(main, u.path): u for u in utterances if u.path.is_relative_to(main)}
    for folder in main.absolute().parents[:2]:
        if lists := [(split, file) for name, split in SPLIT_NAMES.items() if (file := folder / f"{name}.txt").exists()]:
            return [u for u in utterances if not u.path.is_relative_to(main)] + listed(inside, lists, problems)
    return utterances
