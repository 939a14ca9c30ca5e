"""The command lines. Only this package knows Hydra."""

import argparse
import sys
from importlib import import_module
from importlib.metadata import version

COMMANDS = {
    "train": "train, tune and test a recogniser",
    "decode": "recognise a file, a folder or a corpus",
    "align": "find when each word of a transcript is spoken",
    "check": "list every problem in a corpus",
    "mouths": "cut the mouths of a corpus ahead of training",
    "inspect": "draw why the recogniser chose its words for one recording",
    "record": "record a corpus in the browser",
    "download": "fetch speakers of the GRID corpus",
}


def main() -> None:
    parser = argparse.ArgumentParser("avsr", description="Speech recognition from sound and lips together.")
    parser.add_argument("--version", action="version", version=version("avsr"))
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    command = parser.parse_args(sys.argv[1:2]).command
    sys.argv[:2] = [f"avsr {command}"]
    import_module(f"avsr.cli.{command}").main()
