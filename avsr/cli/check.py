"""`avsr check`."""

import sys

from avsr.cli.options import launch
from avsr.settings import CheckSettings
lazy from avsr.checking import check_corpus


def main() -> None:
    launch("check", CheckSettings, _run)


def _run(settings: CheckSettings) -> None:
    findings = check_corpus(settings)
    for kind, messages in (("problem", findings.problems), ("note", findings.notes)):
        print(*(f"{kind}: {message}\n" for message in messages), sep="", end="")
    sizes = ", ".join(f"{size} {split}" for split, size in findings.sizes.items())
    print(f"Utterances: {sizes}. Problems: {len(findings.problems)}. Notes: {len(findings.notes)}.")
    sys.exit(bool(findings.problems))
