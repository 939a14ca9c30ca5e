"""`fusion=auto` beside each stream alone, and beside fixed weights tuned on dev for each condition."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from avsr import Fusion, Recognizer
from avsr.audio.noise import Babble
from avsr.corpus import Utterance
from avsr.corpus.grid import read_grid
from avsr.files import cache_folder
from avsr.model.decoder import Terms
from avsr.model.modes import Point
from avsr.model.scores import Scores
from avsr.recording import Recording
from avsr.report import table
from avsr.scoring import Sentence, count_edits
from avsr.settings import Mode, TuningSettings
from avsr.training.grid import Errors, Grid
from avsr.training.shelf import Held, Hoard
from benchmarks.conditions import PICTURE_CONDITIONS, change_pictures, change_sounds, sound_conditions, swap_videos
from benchmarks.data import DATA, TEST_NOISE, TRAIN_NOISE

BATCH = 33
FIXED = TuningSettings(lambda_a=(0.01, 0.03, 0.1, 0.2, 0.4), lambda_v=(0.003, 0.03, 0.1, 0.3, 0.6, 1.2), utterances=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the default system, trained on GRID")
    recognizer = Recognizer.load(parser.parse_args().model)
    names, rates = [], []
    for (name, dev), (_, test) in zip(conditions(recognizer, "dev"), conditions(recognizer, "test"), strict=True):
        words = [recording.utterance.words for recording in dev]
        fixed = best_point(recognizer, score(recognizer, dev), words, "full_consonant", FIXED)
        fusions = Fusion(mode="audio"), Fusion(mode="video"), Fusion(**dict(fixed)), Fusion(mode="auto")
        scores = score(recognizer, test)
        names.append(name)
        rates.append([error_rate(edits(recognizer, test, scores, fusion)) for fusion in fusions])
    wer = np.array(rates)
    wer = np.column_stack([wer, wer[:, 3] - wer[:, :2].min(1)])
    rows = zip([*names, "mean"], [*wer, wer.mean(0)], strict=True)
    headings = ["condition", "audio", "video", "fixed weights", "auto", "auto less the better stream"]
    print(table(headings, [[name, *(f"{rate:.1f}" for rate in row)] for name, row in rows]))

    strangers = read(recognizer, read_grid(DATA / "grid/other_speakers").utterances)
    scores = score(recognizer, strangers)
    print(f"\nWord errors on {len(strangers)} other speakers:")
    for mode in ("audio", "video", "auto"):
        counts = edits(recognizer, strangers, scores, Fusion(mode=mode))
        print(f"{mode}: {counts[:, 1:].sum()} of {counts[:, 0].sum()}")


def best_point(
    recognizer: Recognizer, scores: Sequence[Scores], words: Sequence[Sentence], mode: Mode, weights: TuningSettings
) -> Point:
    grid = Grid(recognizer.model, mode, weights)
    terms: Hoard[Terms] = [Held(recognizer.model.terms(batch, mode)) for batch in scores]
    return grid.point(grid.search(Errors(recognizer.model.decoder, terms, words, mode)))


def conditions(recognizer: Recognizer, split: str) -> Iterator[tuple[str, list[Recording]]]:
    recordings, babble = read(recognizer, read_grid(DATA / "grid").part(split)), babble_for(split)
    for name, change in sound_conditions(babble).items():
        yield name, change_sounds(recordings, change)
    videos = {
        name: change_pictures(
            recordings, change, recognizer.reader(["video"]), cache_folder(None) / "benchmarks" / name
        )
        for name, change in PICTURE_CONDITIONS.items()
    }
    for name, spoiled in (videos | {"another sentence's video": swap_videos(recordings)}).items():
        yield f"{name}, clean audio", spoiled
        yield f"{name}, 9.55 dB", [recording.with_noise(babble, 9.55) for recording in spoiled]


def babble_for(split: str) -> Babble:
    return Babble.read(TEST_NOISE if split == "test" else TRAIN_NOISE)


def read(recognizer: Recognizer, utterances: Sequence[Utterance]) -> list[Recording]:
    return [recording for batch in recognizer.reader(["video"]).batches(utterances, "Reading") for recording in batch]


def score(recognizer: Recognizer, recordings: Sequence[Recording]) -> list[Scores]:
    starts = range(0, len(recordings), BATCH)
    return [recognizer.model.score(recordings[start : start + BATCH], ["bayesian"]) for start in starts]


def edits(
    recognizer: Recognizer, recordings: Sequence[Recording], scores: Sequence[Scores], fusion: Fusion
) -> np.ndarray:
    hypotheses = [transcript.words for batch in scores for transcript in recognizer.decode(batch, fusion)]
    return count_edits([recording.utterance.words for recording in recordings], hypotheses)


def error_rate(counts: np.ndarray) -> float:
    return 100 * counts[:, 1:].sum() / counts[:, 0].sum()


if __name__ == "__main__":
    main()
