"""Transcripts as the files that decoding and alignment write."""

import json
from collections.abc import Iterable, Sequence

from avsr.model.words import Phoneme, Word
from avsr.recognizer import Transcript


def hypotheses(transcripts: Sequence[Transcript]) -> str:
    """`id words…` lines. A tab ends an id that has spaces in it."""
    lines = (("\t" if " " in t.id else " ").join([t.id, t.text]) for t in transcripts)
    return "".join(line.rstrip(" ") + "\n" for line in lines)


def json_lines(transcripts: Sequence[Transcript]) -> str:
    def fields(transcript: Transcript) -> dict[str, object]:
        about = {name: getattr(transcript, name) for name in ("id", "offset", "missing", "error", "partial")}
        asked_for = {name: list(map(vars, getattr(transcript, name))) for name in ("phonemes", "nbest")}
        return about | {"words": list(map(vars, transcript.timed_words))} | {k: v for k, v in asked_for.items() if v}

    return "".join(json.dumps(fields(transcript), ensure_ascii=False) + "\n" for transcript in transcripts)


def nbest_lines(transcripts: Sequence[Transcript]) -> str:
    """The id, the rank, the score and the words, between tabs."""
    return "".join(
        f"{transcript.id}\t{rank}\t{rival.score:.3f}\t{rival.text}\n"
        for transcript in transcripts
        for rank, rival in enumerate(transcript.nbest, start=1)
    )


def ctm(rows: Iterable[tuple[str, Sequence[Word | Phoneme]]]) -> str:
    """NIST's time-marked words: id, channel, start, duration, text. Spaces in an id become underscores."""
    return "".join(
        f"{'_'.join(name.split())} 1 {part.start:.2f} {part.end - part.start:.2f} {part.text}\n"
        for name, parts in rows
        for part in parts
    )
