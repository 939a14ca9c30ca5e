"""What decoding and alignment print, write and warn of."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from avsr.cli import formats
from avsr.corpus import Utterance
from avsr.errors import AvsrError, some_of
from avsr.files import write_whole
from avsr.media import MAX_SECONDS
from avsr.reader import streams_of
from avsr.settings import Format
from avsr.transcript import Transcript

TABLES: dict[Format, Callable[[Sequence[Transcript]], str]] = {
    "kaldi": formats.kaldi_text,
    "ctm": formats.ctm,
    "jsonl": formats.json_lines,
}
SUFFIXES: dict[Format, str] = {"srt": ".srt", "vtt": ".vtt", "textgrid": ".TextGrid"}  # a file for each recording
KALDI_FILE = "kaldi.txt"  # not `text`, which `out` may hold already as a reference
NOTABLE_OFFSET = 0.1  # seconds
log = logging.getLogger(__name__)


def check_printable(wanted: Sequence[Format], utterances: Sequence[Utterance]) -> None:
    """Before the work, for when there is no `out`."""
    if len(wanted) > 1:
        raise AvsrError("Only one format can be printed. Name a folder with out=.")
    if len(utterances) > 1 and SUFFIXES.keys() & wanted:
        raise AvsrError(f"format={wanted[0]} gives a file for each recording. Name their folder with out=.")


def formatted(kind: Format, utterances: Sequence[Utterance], transcripts: Sequence[Transcript]) -> str:
    if kind in TABLES:
        return TABLES[kind](transcripts)
    (utterance,), (transcript,) = utterances, transcripts
    if kind != "textgrid":
        return formats.srt(transcript) if kind == "srt" else formats.webvtt(transcript)
    seconds = 0.0
    with suppress(AvsrError):  # it is named with the other failures
        seconds = streams_of(utterance, MAX_SECONDS).seconds
    return formats.textgrid(transcript, seconds)


def write_formats(
    out: Path, wanted: Sequence[Format], utterances: Sequence[Utterance], transcripts: Sequence[Transcript]
) -> None:
    """Those that are not always written."""
    if "kaldi" in wanted:
        write_whole(out / KALDI_FILE, formats.kaldi_text(transcripts))
    for kind in SUFFIXES.keys() & wanted:
        for utterance, transcript in zip(utterances, transcripts, strict=True):
            file = out / kind / f"{_file_name(utterance.id)}{SUFFIXES[kind]}"
            if transcript.words or not transcript.error:  # an empty file says that there is no speech
                write_whole(file, formatted(kind, [utterance], [transcript]))
            else:
                file.unlink(missing_ok=True)  # an earlier decoding's would pass for this one's


def report_gaps(utterances: Sequence[Utterance], transcripts: Sequence[Transcript], bandwidth: int | None) -> None:
    """bandwidth: the model's."""
    pairs = list(zip(utterances, transcripts, strict=True))

    def name(note: str, applies: Callable[[Transcript], object]) -> None:
        if paths := dict.fromkeys(str(utterance.path) for utterance, transcript in pairs if applies(transcript)):
            log.warning("%s: %s.", note, some_of(paths))

    name("No face, so decoded from audio alone", lambda t: t.missing == "video")
    name("No sound, so decoded from video alone", lambda t: t.missing == "audio")
    name("No speech", lambda t: not (t.words or t.error))
    name("Partial, since even a wider beam reached no end of a sentence", lambda t: t.partial)
    for other in {t.bandwidth for t in transcripts if t.bandwidth and bandwidth} - {bandwidth}:
        assert bandwidth
        effect = "so it was narrowed to match" if other > bandwidth else "so expect more errors"
        note = f"The sound has a bandwidth of {other / 1000:g} kHz and the model {bandwidth / 1000:g} kHz, {effect}"
        name(note, lambda t, other=other: t.bandwidth == other)  # type: ignore[misc]
    if offsets := {f"{u.path} ({t.offset:+.2f} s)": None for u, t in pairs if abs(t.offset) >= NOTABLE_OFFSET}:
        log.info("The video seems late (+) or early (-), and was moved to match: %s.", some_of(offsets, limit=3))
    for error in dict.fromkeys(transcript.error for transcript in transcripts if transcript.error):
        log.error("error: %s", error)


def _file_name(utterance_id: str) -> str:
    """An id may name folders, but none outside its own."""
    inside = all(part.strip(". ") for part in utterance_id.split("/")) and not set(utterance_id) & set("\\:%\0")
    return utterance_id if inside else quote(utterance_id, safe=" ")
