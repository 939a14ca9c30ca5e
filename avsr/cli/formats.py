"""Transcripts in the formats that other tools read."""

import html
import json
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from avsr.model.words import Phoneme, Word
from avsr.transcript import Transcript

LINE = 42  # characters in each of a subtitle's two lines
CUE_SECONDS, CUE_PAUSE = 7.0, 0.5


def hypotheses(transcripts: Sequence[Transcript]) -> str:
    """`id words…` lines. A tab ends an id that has spaces in it."""
    lines = (("\t" if " " in t.id else " ").join([t.id, t.text]) for t in transcripts)
    return "".join(line.rstrip(" ") + "\n" for line in lines)


def kaldi_text(transcripts: Sequence[Transcript]) -> str:
    return "".join(" ".join([name, *transcript.words]) + "\n" for name, transcript in _by_plain_id(transcripts))


def ctm(transcripts: Sequence[Transcript], phonemes: bool = False) -> str:
    """NIST's time-marked words: id, channel, start, duration, text."""
    return "".join(
        f"{name} 1 {part.start:.2f} {part.end - part.start:.2f} {part.text}\n"
        for name, transcript in _by_plain_id(transcripts)
        for part in (transcript.phonemes if phonemes else transcript.timed_words)
    )


def json_lines(transcripts: Sequence[Transcript]) -> str:
    def fields(transcript: Transcript) -> dict[str, object]:
        about = {
            name: getattr(transcript, name) for name in ("id", "offset", "missing", "error", "partial", "bandwidth")
        }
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


def srt(transcript: Transcript) -> str:
    cues = enumerate(_cues(transcript.timed_words), start=1)
    return "".join(f"{number}\n{times.replace('.', ',')}\n{text}\n\n" for number, (times, text) in cues)


def webvtt(transcript: Transcript) -> str:
    cues = _cues(transcript.timed_words)
    return "WEBVTT\n\n" + "".join(f"{times}\n{html.escape(text, quote=False)}\n\n" for times, text in cues)


def textgrid(transcript: Transcript, seconds: float) -> str:
    """Praat's long form, for a recording of this length. An alignment has a tier of phonemes too."""
    tiers: dict[str, Sequence[Word | Phoneme]] = {"words": transcript.timed_words}
    tiers |= {"phones": transcript.phonemes} if transcript.phonemes else {}
    end = max(round(seconds, 3), 0.001, *(word.end for word in transcript.timed_words[-1:]))
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0", f"xmax = {end}"]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for tier, (name, parts) in enumerate(tiers.items(), start=1):
        intervals = list(_intervals(parts, end))
        about = ['class = "IntervalTier"', f'name = "{name}"', "xmin = 0", f"xmax = {end}"]
        lines += [f"    item [{tier}]:", *(" " * 8 + line for line in [*about, f"intervals: size = {len(intervals)}"])]
        for number, (start, stop, text) in enumerate(intervals, start=1):
            fields = f"xmin = {start}", f"xmax = {stop}", 'text = "{}"'.format(text.replace('"', '""'))
            lines += [f"        intervals [{number}]:", *(" " * 12 + field for field in fields)]
    return "\n".join(lines) + "\n"


def _by_plain_id(transcripts: Sequence[Transcript]) -> list[tuple[str, Transcript]]:
    """Sorted, as Kaldi and sclite want. Spaces become underscores, or `%20` where two ids would then be the same."""
    names = ["_".join(transcript.id.split()) for transcript in transcripts]
    uses = Counter(names)
    pairs = ((name if uses[name] == 1 else quote(t.id), t) for name, t in zip(names, transcripts, strict=True))
    return sorted(pairs, key=lambda pair: pair[0])


def _cues(words: Sequence[Word]) -> Iterator[tuple[str, str]]:
    """Each subtitle's times and lines."""

    def lines(cue: Sequence[Word]) -> list[str]:
        return textwrap.wrap(" ".join(word.text for word in cue), LINE, break_long_words=False)

    cues: list[list[Word]] = []
    for word in words:
        cue = cues[-1] if cues else []
        if (
            cue
            and word.start - cue[-1].end < CUE_PAUSE
            and word.end - cue[0].start <= CUE_SECONDS
            and len(lines([*cue, word])) <= 2
        ):
            cue.append(word)
        else:
            cues.append([word])
    return ((f"{_clock(cue[0].start)} --> {_clock(cue[-1].end)}", "\n".join(lines(cue))) for cue in cues)


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def _intervals(parts: Sequence[Word | Phoneme], end: float) -> Iterator[tuple[float, float, str]]:
    """A tier has no gaps and no overlaps."""
    reached = 0.0
    for part in parts:
        if part.start > reached:
            yield reached, part.start, ""
        yield max(part.start, reached), part.end, part.text
        reached = part.end
    if end > reached:
        yield reached, end, ""
