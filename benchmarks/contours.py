"""Lip contours against GRID's model-labelled ones, for whole faces and for close-ups cut from them, and their speed."""

import argparse
import json
import os
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.path import Path as Outline

from avsr import trace_lips
from avsr.media import read_frames
from avsr.report import table
from benchmarks.clips import NO_SOUND, Clip

Labels = dict[int, np.ndarray]  # a clip's contours, by frame


class Agreement(NamedTuple):
    centred: float  # the share of frames whose centre is within 15% of the mouth's width
    overlap: float  # the mean intersection over union
    height: float  # the correlation of the heights


def read_labels(grid: Path) -> dict[Path, Labels]:
    clips: dict[Path, Labels] = defaultdict(dict)
    for row in map(json.loads, (grid / "lip_contours.jsonl").read_text().splitlines()):
        clips[grid / row["clip"]][row["frame"]] = np.array(row["outer_lip"])
    return clips


def agreement(contours: np.ndarray, labels: Labels) -> Agreement:
    centred, overlaps, heights = [], [], []
    for frame, label in labels.items():
        pair = np.nan_to_num(contours[frame]), label
        low, high = np.vstack(pair).min(0), np.vstack(pair).max(0)
        places = np.stack(np.meshgrid(*np.linspace(low, high, 150).T), 2).reshape(-1, 2)
        ours, theirs = (Outline(points).contains_points(places) for points in pair)
        centred.append(np.linalg.norm(places[ours].mean(0) - places[theirs].mean(0)) <= 0.15 * np.ptp(label[:, 0]))
        overlaps.append((ours & theirs).sum() / (ours | theirs).sum())
        heights.append([np.ptp(points[:, 1]) for points in pair])
    return Agreement(float(np.mean(centred)), float(np.mean(overlaps)), np.corrcoef(np.transpose(heights))[0, 1])


def summary(clips: list[Agreement]) -> Agreement:
    """Every clip has as many labels. The correlation is the clips' median."""
    centred, overlap, height = np.transpose(clips)
    return Agreement(centred.mean(), overlap.mean(), np.median(height))


def trace_close_up(clip: Path, labels: Labels, folder: Path) -> np.ndarray:
    """The contours in a cut that is 1.3 to 3 mouths wide and off centre, moved back to the clip's pixels."""
    chance, lips = np.random.default_rng(list(clip.name.encode())), np.array(list(labels.values()))
    size = np.ptp(lips[..., 0], axis=1).mean() * chance.uniform(1.3, 3) * np.array([1, 160 / 192])
    corner = (lips.mean((0, 1)) - size * chance.uniform(0.42, 0.58, 2)).astype(int)
    (left, top), (width, height) = corner, size.astype(int).tolist()
    cuts = [frame.rgb()[0][top : top + height, left : left + width] for frame in read_frames(clip)]
    lossless = Clip(cuts, np.arange(len(cuts)) / 25, NO_SOUND, video_codec="ffv1", pixels="bgr0")
    file, _ = lossless.write(folder / clip.stem)
    return trace_lips(file, mouth_only=True).numpy() + corner


def draw(contours: dict[Path, np.ndarray], labels: dict[Path, Labels], file: Path) -> None:
    """A row for each face: ours as a line, and the labels as dots."""
    faces = list({clip.stem if clip.parent.name != "s1" else "s1": clip for clip in labels}.values())
    figure = Figure(figsize=(16, 1.5 * len(faces)), layout="constrained")
    for row, clip in zip(figure.subplots(len(faces), 8), faces, strict=True):
        pictures = [frame.rgb()[0] for frame in read_frames(clip)]
        for axes, (frame, label) in zip(row, list(labels[clip].items())[::2], strict=True):
            (x, y), height, width = label.mean(0), *pictures[frame].shape[:2]
            axes.imshow(pictures[frame], extent=(0, width, height, 0))
            axes.fill(*contours[clip][frame].T, fill=False, edgecolor="cyan")
            axes.plot(*label.T, "w.", markersize=3)
            axes.set(xlim=(x - 36, x + 36), ylim=(y + 26, y - 26))
            axes.set_axis_off()
    figure.savefig(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path, help="where to draw the contours on every face")
    picture, labels = parser.parse_args().picture, read_labels(Path(os.environ["AVSR_DATA"], "grid"))
    trace_lips(next(iter(labels)))
    start = time.perf_counter()
    contours = {clip: trace_lips(clip).numpy() for clip in labels}
    rate = sum(map(len, contours.values())) / (time.perf_counter() - start)
    with tempfile.TemporaryDirectory() as folder:
        close_ups = {clip: trace_close_up(clip, labels[clip], Path(folder)) for clip in labels}
    rows = []
    for view, traced in (("whole face", contours), ("mouth only", close_ups)):
        for faces in ("s1", "other_speakers"):
            found = summary([agreement(traced[clip], labels[clip]) for clip in labels if clip.parent.name == faces])
            rows.append([view, faces, f"{found.centred:.1%}", f"{found.overlap:.3f}", f"{found.height:.2f}"])
    print(table(["picture", "faces", "centred", "IoU", "height r"], rows, labels=2))
    print(f"\n{rate:,.0f} frames a second, from the file to its contours, one file at a time.")
    if picture:
        draw(contours, labels, picture)


if __name__ == "__main__":
    main()
