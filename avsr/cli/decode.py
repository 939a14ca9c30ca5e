"""`avsr decode`."""

from avsr.cli.options import launch
from avsr.settings import DecodeSettings
lazy from avsr.cli.decode_job import run


def main() -> None:
    launch("decode", DecodeSettings, _run)


def _run(settings: DecodeSettings) -> float | None:
    return run(settings)  # not named in `main`, so that --help does not import it
