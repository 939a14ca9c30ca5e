"""`avsr decode`."""

import gc
from collections.abc import Callable
from functools import cache

from avsr.cli.options import launch
from avsr.settings import DecodeSettings
lazy from avsr.cli.decode_job import run


def main() -> None:
    launch("decode", DecodeSettings, _run)


def _run(settings: DecodeSettings) -> float | None:
    return _imported()(settings)  # not in `main`, so that --help does not import it


@cache
def _imported() -> Callable[[DecodeSettings], float | None]:
    """What imports make is never garbage, and searching it for any would slow a short decoding and its exit."""
    gc.disable()
    job = run
    gc.freeze()
    gc.enable()
    return job
