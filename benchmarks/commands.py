"""Running the product as its users do."""

import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from avsr.corpus import Utterance
from avsr.files import write_whole
from avsr.report import Result, Results

# A process's peak counts the memory of the one that started it, so a small one must.
LAUNCHER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the largest resident size

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, {self.gigabytes:.1f} GB"


def run(program: str, *options: str) -> Cost:
    start, command = time.perf_counter(), [sys.executable, "-m", "avsr", program, *options]
    process = subprocess.run([sys.executable, "-S", "-c", LAUNCHER, *command], stdout=subprocess.PIPE)
    if process.returncode:
        sys.exit(f"avsr {program} failed.")
    return Cost(time.perf_counter() - start, int(process.stdout) / 2**20)


def listed(file: Path, utterances: Iterable[Utterance]) -> tuple[str, str]:
    """Write a manifest, and return the options that name it."""
    rows = (
        [u.id, u.path.absolute(), u.audio.absolute() if u.audio else "", u.speaker, u.split, " ".join(u.words)]
        for u in utterances
    )
    write_whole(
        file, "id\tpath\taudio\tspeaker\tsplit\ttext\n" + "".join("\t".join(map(str, row)) + "\n" for row in rows)
    )
    return "corpus=manifest", f"corpus.path={file}"


def trained(out: Path, *options: str) -> tuple[Result, ...]:
    """The results of a training run, which is made unless it is there."""
    if not (out / "results.json").exists():
        print(f"Training {out}: {run('train', *options, f'out={out}', 'overwrite=true')}.")
    return Results.model_validate_json((out / "results.json").read_text()).results


def decoded(out: Path, *options: str) -> Result:
    run("decode", *options, f"out={out}")
    return Result.model_validate_json((out / "results.json").read_text())
