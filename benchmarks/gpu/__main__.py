"""CUDA checked against the CPU for every part and both searches, and then timed, on synthetic speech."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import chain, cycle, islice
from pathlib import Path

import torch
from torch import Tensor

from avsr import Fusion, Recognizer, Transcript
from avsr.corpus import Utterance
from avsr.device import CPU
from avsr.media import FRAME_RATE
from avsr.reader import batched
from avsr.recording import Recording
from avsr.report import table
from avsr.scoring import evaluate
from benchmarks.gpu.parts import parts, search
from benchmarks.gpu.systems import System, synthetic_systems
from benchmarks.timing import speeds, timed

CUDA = torch.device("cuda")
TOLERANCE = 2e-3  # of the result's norm: PyTorch rounds the inputs of a GPU's convolutions to eleven bits
ALLOWED = 0.2  # points of WER
COUNTS, FILES = (1, 100, 8000), 2000
Row = tuple[list[str], bool]  # cells, and whether the GPU agrees with the CPU


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/bench-gpu"), help="its models are used again")
    out = parser.parse_args().out
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU.")
    systems = synthetic_systems(out, "device=cuda")
    checks = [row for system in systems for row in check(system, every_part=system is systems[0])]
    print(f"{torch.cuda.get_device_name()}, {torch.get_num_threads()} cores, torch {torch.__version__}.\n")
    _show(["part", "difference", "CPU s", "GPU s", "speed-up"], checks)
    timings = [row for system in systems for row in time_decoding(system)]
    _show(["graph", "from", "utterances", "WER", "the CPU's", "seconds", "real time"], timings)
    sys.exit(not all(agrees for _, agrees in checks + timings))


def check(system: System, every_part: bool) -> list[Row]:
    reference = Recognizer.load(system.model, "cpu")
    recordings, rows = in_memory(reference, system.test), []
    for make in (parts, search) if every_part else (search,):
        on_cpu, on_gpu = (make(reference, recordings, device) for device in (CPU, CUDA))
        for name in on_cpu:
            on_cpu[name](), on_gpu[name]()  # the first call compiles
            (slow, expected), (fast, found) = timed(on_cpu[name]), timed(partial(_finished, on_gpu[name]))
            difference, limit = _difference(found.cpu(), expected), TOLERANCE * expected.is_floating_point()
            rows.append(
                ([name, f"{difference:.0e}" if difference else "none", *speeds(slow, fast)], difference <= limit)
            )
    return rows


def time_decoding(system: System, counts: Sequence[int] = COUNTS, files: int = FILES) -> list[Row]:
    """With `fusion=auto`. The test split is repeated, and every copy has memory or a file of its own."""
    reference, recognizer = (Recognizer.load(system.model, device) for device in ("cpu", "cuda"))
    recordings, rows = in_memory(reference, system.test), []
    known = list(zip(system.test, recordings, transcribe(reference, recordings), strict=True))

    def add(source: str, count: int, work: Callable[[], list[Transcript]]) -> None:
        work()
        (timing, found), (said, heard, expected) = timed(work), zip(*islice(cycle(known), count), strict=True)
        wer, on_cpu = (evaluate(said, [t.words for t in transcripts]).wer for transcripts in (found, expected))
        speed = sum(recording.frames for recording in heard) / FRAME_RATE / timing.seconds
        cells = [system.name, source, f"{count:,}", f"{wer:.1f}", f"{on_cpu:.1f}", str(timing), f"{speed:,.0f}×"]
        rows.append((cells, abs(wer - on_cpu) <= ALLOWED))

    for count in counts:
        add("memory", count, partial(transcribe, recognizer, list(map(deepcopy, islice(cycle(recordings), count)))))
    with tempfile.TemporaryDirectory() as folder:
        sources = enumerate(utterance.path for utterance in islice(cycle(system.test), files))
        copies = [shutil.copy(path, Path(folder, f"{number}{path.suffix}")) for number, path in sources]
        no_cache = replace(recognizer, cache=Path(copies[0]))  # a file, so no mouth is ever cached
        add("files, mouths cached", files, partial(recognizer.transcribe, copies))
        add("files, no cache", files, partial(no_cache.transcribe, copies))
    return rows


def in_memory(recognizer: Recognizer, utterances: Sequence[Utterance]) -> list[Recording]:
    return list(chain.from_iterable(recognizer.reader(["video"]).pieces(utterances, "Reading")))


def transcribe(recognizer: Recognizer, recordings: Sequence[Recording]) -> list[Transcript]:
    """All that `Recognizer.transcribe` does once the files are read: words, their times and their confidences."""
    fusion = Fusion(mode="auto")
    batches = recognizer.score_batches(batched(recordings, recognizer.batch_frames), recognizer.modes_for(fusion))
    return [transcript for scores in batches for transcript in recognizer.decode(scores, fusion)]


def _finished(work: Callable[[], Tensor]) -> Tensor:
    outcome = work()
    torch.cuda.synchronize()
    return outcome


def _difference(found: Tensor, expected: Tensor) -> float:
    """As a share of the norm, or for whole numbers of their count."""
    if not expected.is_floating_point():
        return float((found != expected).double().mean())
    return float((found - expected).double().norm() / expected.double().norm())


def _show(headings: list[str], rows: list[Row]) -> None:
    print(table(headings, [[cells[0] + " (DIFFERS)" * (not agrees), *cells[1:]] for cells, agrees in rows]), end="\n\n")


if __name__ == "__main__":
    main()
