"""`avsr mouths`."""

import logging
import sys
from itertools import chain

from avsr.cli.options import launch
from avsr.settings import MouthsSettings

log = logging.getLogger(__name__)


def main() -> None:
    launch("mouths", MouthsSettings, _run)


def _run(settings: MouthsSettings) -> None:
    from avsr.corpus import load_corpus  # torch is not needed to print the help or refuse an option
    from avsr.files import cache_folder
    from avsr.reader import Reader
    from avsr.vision.mouths import FRAMINGS

    settings.check_shards()
    corpus = load_corpus(settings.corpus, settings.cache, settings.language)
    framing = FRAMINGS[settings.vision.features]._replace(fields=settings.vision.fields)
    reader, utterances = Reader(framing, corpus.mouth_only, settings.cache), settings.own(corpus.utterances)
    # Training reads a long file whole, and testing in blocks.
    whole, cut = ([u for u in utterances if (u.split == "test") == tested] for tested in (False, True))
    recordings = chain.from_iterable(chain(reader.batches(whole, "Cutting"), reader.pieces(cut, "Cutting")))
    errors = [recording.error for recording in recordings if recording.error]
    for error in errors:
        log.error("error: %s", error)
    log.info("The mouths of %d utterances are in %s.", len(utterances) - len(errors), cache_folder(settings.cache))
    if errors:
        sys.exit("error: some files could not be read. See above.")
