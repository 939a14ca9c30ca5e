"""GRID's test videos to mouths, beside MTCNN on every frame, and then to words."""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from facenet_pytorch import MTCNN

from avsr import Recognizer
from avsr.corpus.grid import read_grid
from avsr.media import read_frames
from avsr.reader import Reader
from avsr.report import table
from benchmarks.timing import REPEATS, timed

PEER_CLIPS = 10
VIDEO_RATE = 25


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="trained on GRID")
    model = parser.parse_args().model
    test = read_grid(Path(os.environ["AVSR_DATA"]) / "grid").part("test")
    files = [utterance.path for utterance in test]
    lengths = [sum(1 for _ in read_frames(file)) for file in files]
    framing = Recognizer.load(model, "cpu").reader(["video"]).framing
    detector = MTCNN(min_face_size=100)

    def detect_everywhere() -> None:
        for file in files[:PEER_CLIPS]:
            detector.detect(np.stack([frame.rgb(10_000)[0] for frame in read_frames(file)]), landmarks=True)

    def cut_mouths() -> None:
        with tempfile.TemporaryDirectory() as cache:
            list(Reader(framing, False, Path(cache)).batches(test, "Cutting mouths"))

    def transcribe_cold() -> None:
        with tempfile.TemporaryDirectory() as cache:
            Recognizer.load(model, "cpu", cache).transcribe(files)

    with tempfile.TemporaryDirectory() as cache:
        transcribe_warm = partial(Recognizer.load(model, "cpu", cache).transcribe, files)
        transcribe_warm()
        speeds = {
            "batched MTCNN on every frame, smallest face 100 px": sum(lengths[:PEER_CLIPS])
            / timed(detect_everywhere)[0].seconds,
            "files to tracked mouths": sum(lengths) / timed(cut_mouths)[0].seconds,
            "files to words, cold cache": sum(lengths) / timed(transcribe_cold)[0].seconds,
            "files to words, mouths cached": sum(lengths) / timed(transcribe_warm)[0].seconds,
        }
    rows = [[name, f"{speed:,.0f}", f"{speed / VIDEO_RATE:.0f}×"] for name, speed in speeds.items()]
    print(f"{len(files)} files ({PEER_CLIPS} for MTCNN), {torch.get_num_threads()} cores, medians of {REPEATS}.\n")
    print(table(["work", "frames a second", "real time"], rows))


if __name__ == "__main__":
    main()
