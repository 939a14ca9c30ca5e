"""`avsr align`."""

import logging
import sys

from avsr.cli.options import launch, sweep_job_folder
from avsr.errors import AvsrError
from avsr.files import write_whole
from avsr.settings import AlignSettings
lazy from avsr.cli.decode_job import part_of
lazy from avsr.cli.formats import ctm, json_lines
lazy from avsr.cli.outputs import check_printable, formatted, report_gaps, write_formats
lazy from avsr.corpus import Utterance, load_corpus
lazy from avsr.recognizer import Recognizer

OUTPUTS = ("words.ctm", "phonemes.ctm", "alignments.jsonl")
log = logging.getLogger(__name__)


def main() -> None:
    launch("align", AlignSettings, _run)


def _run(settings: AlignSettings) -> None:
    if (settings.input is None) == (settings.corpus is None) or (settings.input is None) != (settings.text is None):
        raise AvsrError("Name what to align with either input= and text=, or corpus=.")

    recognizer = Recognizer.load(settings.model, settings.device, settings.cache)
    language = recognizer.model.decoder.language
    if settings.corpus:
        utterances = part_of(load_corpus(settings.corpus, settings.cache, language.code), settings.split)
    else:
        assert settings.input
        utterances = [Utterance.of_file(settings.input, words=language.split(settings.text or ""))]
    if out := sweep_job_folder() or settings.out:
        out.mkdir(parents=True, exist_ok=True)
    else:
        check_printable(settings.format, utterances)

    transcripts = list(
        recognizer.align_utterances(utterances, settings.fusion, settings.shows_only_mouths, settings.lexicon)
    )
    report_gaps(utterances, transcripts, recognizer.card.bandwidth)
    if out:
        contents = ctm(transcripts), ctm(transcripts, phonemes=True), json_lines(transcripts)
        for name, content in zip(OUTPUTS, contents, strict=True):
            write_whole(out / name, content)
        write_formats(out, settings.format, utterances, transcripts)
        log.info("Wrote %s to %s.", ", ".join(OUTPUTS), out)
    else:
        print(formatted(next(iter(settings.format), "ctm"), utterances, transcripts), end="")
    if any(transcript.error for transcript in transcripts):
        sys.exit(1)
