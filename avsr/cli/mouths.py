"""`avsr mouths`."""

import logging
from itertools import chain

from avsr.cli.options import launch, sweep_job_folder
from avsr.errors import AvsrError, some_of
from avsr.files import cache_folder, read_text, write_whole
from avsr.settings import MouthsSettings
lazy from avsr.corpus import load_corpus
lazy from avsr.reader import Reader
lazy from avsr.vision.mouths import framing_for

log = logging.getLogger(__name__)


def main() -> None:
    launch("mouths", MouthsSettings, _run)


def _run(settings: MouthsSettings) -> None:
    """A shard leaves its errors for the last job, since one that failed would stop the rest."""
    settings.check_shards()
    folder, shard = sweep_job_folder(), settings.portion.shard if settings.portion else None
    if folder and settings.merges:
        errors = [line for n in range(settings.shards) for line in read_text(folder / f"errors{n}.txt").splitlines()]
    else:
        errors = _cut(settings)
    if folder and shard is not None:
        write_whole(folder / f"errors{shard}.txt", "\n".join(errors))
    elif errors:
        raise AvsrError(some_of(errors, "\n"))
    else:
        log.info("The mouths are in %s.", cache_folder(settings.cache))


def _cut(settings: MouthsSettings) -> list[str]:
    corpus = load_corpus(settings.corpus, settings.cache, settings.language)
    reader = Reader(framing_for(settings.vision), corpus.mouth_only, settings.cache)
    # Training reads a long file whole, and testing in blocks.
    own = settings.own(corpus.utterances)
    whole, cut = ([utterance for utterance in own if (utterance.split == "test") == tested] for tested in (False, True))
    recordings = chain.from_iterable(chain(reader.batches(whole, "Cutting"), reader.pieces(cut, "Cutting")))
    return [recording.error for recording in recordings if recording.error]
