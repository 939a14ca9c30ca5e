"""`avsr inspect`."""

import logging
import math
from pathlib import Path

from avsr.cli.options import launch, sweep_job_folder
from avsr.errors import AvsrError, printable
from avsr.files import write_whole
from avsr.settings import CLEAN, InspectSettings
lazy from avsr.audio.noise import Babble
lazy from avsr.corpus import Span, Utterance
lazy from avsr.inspection.film import write_film
lazy from avsr.inspection.picture import draw
lazy from avsr.inspection.trace import trace
lazy from avsr.media import TooLong, probe
lazy from avsr.recognizer import Recognizer
lazy from avsr.report import snr_label

MAX_SECONDS = 30
KINDS = (".png", ".svg", ".pdf")
log = logging.getLogger(__name__)


def main() -> None:
    launch("inspect", InspectSettings, _run)


def _run(settings: InspectSettings) -> None:
    picture, film = _outputs(settings)

    span = Span(settings.start, settings.end or math.inf) if settings.start or settings.end else None
    try:
        streams = probe(settings.input, span, MAX_SECONDS)
    except TooLong:
        raise AvsrError(
            f"{settings.input} is too long to draw. Choose {MAX_SECONDS} seconds with start= and end=."
        ) from None
    if film and not streams.video:
        raise AvsrError(f"{settings.input} has no video to draw on. Leave out video=.")
    recognizer = Recognizer.load(settings.model, settings.device, settings.cache)
    reader = recognizer.reader(recognizer.model.modes, settings.mouth_only)
    utterance = Utterance.of_file(settings.input, span=span)
    noise, snr = settings.noise.file, settings.noise.snr
    ((recording,),) = reader.batches([utterance], "Reading")
    fusion = settings.fusion.told(snr)
    found = trace(recognizer, recording.with_noise(Babble.read(noise) if noise else None, snr), fusion)

    said = None if settings.text is None else recognizer.model.decoder.language.split(settings.text)
    title = [printable(settings.input.name), *[f"in noise at {snr_label(snr or 0)}"] * (snr not in (None, CLEAN))]
    title += [f"fusion={both.point.mode}"] if (both := found.words.get("both")) and both.point else []
    title += [f"said: {' '.join(said)}"] if said else []
    write_whole(picture, draw(found, "  ·  ".join(title), said, picture.suffix[1:].lower()))
    log.info("Drew %s.", picture)
    if film:
        write_film(film, found, reader.mouth_only)
        log.info("Wrote %s.", film)
    for stream, transcript in found.words.items():
        print(f"{stream}: {transcript.text}")


def _outputs(settings: InspectSettings) -> tuple[Path, Path | None]:
    picture, film = settings.out or Path(f"{settings.input.stem}.inspection.png"), settings.video
    if job := sweep_job_folder():
        picture, film = job / "inspection.png", film and job / film.name
    if picture.suffix.lower() not in KINDS or (film and film.suffix.lower() != ".mp4"):
        raise AvsrError("out= must end in .png, .svg or .pdf, and video= in .mp4. Change the name.")
    if film and film.exists() and (not settings.overwrite or film.samefile(settings.input)):
        raise AvsrError(f"{film} exists already. Choose another video=, or add overwrite=true if it is not the input.")
    if settings.end and settings.end <= settings.start:
        raise AvsrError("end= must be after start=. Give both in seconds.")
    if settings.noise.snr != CLEAN and (settings.noise.file is None) != (settings.noise.snr is None):
        raise AvsrError("noise.file= and noise.snr= go together. Give both, or neither.")
    return picture, film
