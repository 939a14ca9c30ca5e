"""`avsr download`."""

import argparse
from pathlib import Path

from avsr.cli.console import plain_errors
from avsr.corpus.download import GRID_RECORD, download_speaker


def main() -> None:
    parser = argparse.ArgumentParser(description="Fetch speakers of the GRID corpus. Run it again to resume.")
    parser.add_argument("speakers", nargs="+", help="s1 to s34, without s21")
    parser.add_argument("--to", type=Path, default=Path("GRID"), help="the corpus's folder (default: %(default)s)")
    parser.add_argument("--record", default=GRID_RECORD, help="the Zenodo record, or a mirror (default: %(default)s)")
    arguments = parser.parse_args()
    with plain_errors():
        for speaker in arguments.speakers:
            clips = download_speaker(speaker, arguments.to, arguments.record)
            print(f"{clips} clips are in {arguments.to / speaker}.")
    print("GRID is by Cooke, Barker, Cunningham and Shao (2006), under CC BY 4.0.")
