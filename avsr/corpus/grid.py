"""The GRID corpus (Cooke, Barker, Cunningham and Shao, 2006), whose file names spell its sentences."""

import re
from pathlib import Path
from typing import get_args

from avsr.corpus.folder import media_files
from avsr.corpus.splits import listed
from avsr.corpus.utterance import Corpus, Utterance
from avsr.errors import STRICT, AvsrError, Problems
from avsr.language.grammar import Grammar
from avsr.language.lexicon import Lexicon
from avsr.settings import Split

# For each of a name's six characters, the word that it stands for.
SLOTS = [
    {word[0]: word for word in ("bin", "lay", "place", "set")},
    {word[0]: word for word in ("blue", "green", "red", "white")},
    {word[0]: word for word in ("at", "by", "in", "with")},
    {letter: letter for letter in "abcdefghijklmnopqrstuvxyz"},
    dict(zip("z123456789", "zero one two three four five six seven eight nine".split(), strict=True)),  # noqa: SIM905
    {word[0]: word for word in ("again", "now", "please", "soon")},
]
SENTENCE = re.compile("".join(f"[{''.join(slot)}]" for slot in SLOTS))
CLIP_NAME = re.compile(SENTENCE.pattern + r"\.(mpg|mp4)")
BRITISH_LETTERS: Lexicon = {"a": [("EY",)], "z": [("Z", "EH", "D")]}


def read_grid(root: Path, problems: Problems = STRICT) -> Corpus:
    """Clips anywhere under `root`. Lists in `splits/` choose among them, if there are any.

    The names are the transcripts, since the released alignments file some speakers under others. The released WAV
    files are trimmed, so not in step with the video, and serve only where there is none at all.
    """
    if not root.is_dir():
        raise AvsrError(f"{root} is not a folder. Point corpus.path= at GRID, or get it with `avsr download`.")
    files = [path for path in media_files(root) if SENTENCE.fullmatch(path.stem)]
    clips = [path for path in files if CLIP_NAME.fullmatch(path.name)] or files
    if not clips:
        raise AvsrError(f"{root} holds no GRID clips, such as s1/bbaf2n.mpg. Check corpus.path=.")
    utterances = [_utterance(path, root) for path in clips]
    lists = {split: file for split in get_args(Split) if (file := root / "splits" / f"{split}.txt").exists()}
    grammar = Grammar.from_slots([list(slot.values()) for slot in SLOTS])
    by_name = {f"{utterance.speaker}/{utterance.path.stem}": utterance for utterance in utterances}
    return Corpus(listed(by_name, lists.items(), problems) if lists else utterances, grammar, BRITISH_LETTERS)


def _utterance(path: Path, root: Path) -> Utterance:
    folders = (root.absolute().name, *path.relative_to(root).parts[:-1])
    speaker = next((name for name in reversed(folders) if re.fullmatch(r"s\d+", name)), folders[-1])
    words = tuple(slot[character] for slot, character in zip(SLOTS, path.stem, strict=True))
    return Utterance(f"{speaker}_{path.stem}", path, words, speaker)
