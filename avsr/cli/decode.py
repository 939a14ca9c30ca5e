"""`avsr decode`."""

from avsr.cli.options import launch
from avsr.settings import DecodeSettings


def main() -> None:
    launch("decode", DecodeSettings, _run)


def _run(settings: DecodeSettings) -> float | None:
    from avsr.cli.decode_job import run  # torch is not needed to print the help or refuse an option

    return run(settings)
