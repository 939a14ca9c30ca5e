"""A multirun of 64 pairs of weights at eight SNRs, beside the same with the scores cached and one search a job."""

from collections.abc import Iterator
from functools import partial

from avsr.report import snr_label
from benchmarks.commands import run
from benchmarks.data import TRAIN_NOISE
from benchmarks.speed.decoding import SNRS
from benchmarks.speed.setting import GRID, Row, Setting
from benchmarks.timing import timed

WEIGHTS = "fusion.lambda_a=0.01,0.02,0.03,0.05,0.1,0.2,0.3,0.5", "fusion.lambda_v=0.1,0.2,0.3,0.5,1,2,3,5"


def sweep(setting: Setting) -> Iterator[Row]:
    snrs = ",".join(snr_label(snr).removesuffix(" dB") for snr in SNRS)
    noise = f"noise.file={TRAIN_NOISE}", f"noise.snr={snrs}"
    options = f"model={setting.model(GRID)}", *GRID.options, "split=dev", "fusion=bayesian", *noise, *WEIGHTS
    command = partial(run, "decode", "-m", *options, "device=cpu", "overwrite=true")
    own, _ = timed(partial(command, f"out={setting.work}/together"))
    peer, _ = timed(partial(command, f"out={setting.work}/apart", "hydra/sweeper=basic"), 1)
    tables = {(setting.work / name / "results.md").read_text() for name in ("together", "apart")}
    yield Row("a sweep of 512 points, whole command", peer, own, "the same table" if len(tables) == 1 else "DIFFERENT")
