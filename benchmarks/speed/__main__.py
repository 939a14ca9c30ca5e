"""Every stage on the CPU, beside its peer in the same run. Nothing else should be running."""

import argparse
import tempfile
from pathlib import Path

import torch

from avsr.report import table
from benchmarks.speed.decoding import arctic, grid, start_up
from benchmarks.speed.heads import heads
from benchmarks.speed.scaling import scaling
from benchmarks.speed.setting import Row, Setting
from benchmarks.speed.sweeps import sweep
from benchmarks.speed.training import triphones
from benchmarks.speed.video import video
from benchmarks.timing import speeds

PARTS = {part.__name__: part for part in (triphones, grid, arctic, sweep, heads, video, start_up, scaling)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--kaldi", type=Path, required=True, help="the folder that holds Kaldi's bin/")
    parser.add_argument("--out", type=Path, default=Path("runs/bench"), help="its models are used again")
    arguments = parser.parse_args()
    print(f"{torch.get_num_threads()} cores, torch {torch.__version__}.")
    with tempfile.TemporaryDirectory() as work:
        setting = Setting(arguments.out, arguments.kaldi, Path(work))
        for name in arguments.parts:
            rows = list(map(_cells, PARTS[name](setting)))
            print(f"\n{table(['work', 'peer s', 'avsr s', 'speed-up', 'notes'], rows)}", flush=True)


def _cells(row: Row) -> list[str]:
    return [row.work, *(speeds(row.peer, row.own) if row.peer else ["", str(row.own), ""]), row.note]


if __name__ == "__main__":
    main()
