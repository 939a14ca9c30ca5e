"""`avsr decode`."""

from avsr.cli.options import launch
from avsr.settings import DecodeSettings
lazy from avsr.cli.decode_job import run


def main() -> None:
    launch("decode", DecodeSettings, lambda settings: run(settings))  # so that --help does not import it
