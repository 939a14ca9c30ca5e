"""`avsr align`."""

import logging
import sys

from avsr.cli.options import launch, sweep_job_folder
from avsr.errors import AvsrError
from avsr.files import write_whole
from avsr.settings import AlignSettings

OUTPUTS = ("words.ctm", "phonemes.ctm", "alignments.jsonl")
log = logging.getLogger(__name__)


def main() -> None:
    launch("align", AlignSettings, _run)


def _run(settings: AlignSettings) -> None:
    if (settings.input is None) == (settings.corpus is None) or (settings.input is None) != (settings.text is None):
        raise AvsrError("Name what to align with either input= and text=, or corpus=.")

    from avsr.cli.decode_job import part_of, report_gaps  # torch is not needed to print the help or refuse an option
    from avsr.cli.outputs import ctm, json_lines
    from avsr.corpus import Utterance, load_corpus
    from avsr.recognizer import Recognizer

    recognizer = Recognizer.load(settings.model, settings.device, settings.cache)
    language, mouth_only = recognizer.model.decoder.language, settings.mouth_only
    if settings.corpus:
        corpus = load_corpus(settings.corpus, settings.cache, language.code)
        utterances, mouth_only = (
            part_of(corpus, settings.split),
            corpus.mouth_only if mouth_only is None else mouth_only,
        )
    else:
        assert settings.input
        utterances = [Utterance(settings.input.stem, settings.input, language.split(settings.text or ""))]
    if out := sweep_job_folder() or settings.out:
        out.mkdir(parents=True, exist_ok=True)

    transcripts = list(recognizer.align_utterances(utterances, settings.fusion, mouth_only, settings.lexicon))
    report_gaps(utterances, transcripts)
    words = ctm((transcript.id, transcript.timed_words) for transcript in transcripts)
    if out:
        phonemes = ctm((transcript.id, transcript.phonemes) for transcript in transcripts)
        for name, content in zip(OUTPUTS, (words, phonemes, json_lines(transcripts)), strict=True):
            write_whole(out / name, content)
        log.info("Wrote %s to %s.", ", ".join(OUTPUTS), out)
    else:
        print(words, end="")
    if any(transcript.error for transcript in transcripts):
        sys.exit(1)
