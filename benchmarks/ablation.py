"""What each part of the default system adds, on GRID's test split, with paired bootstrap intervals."""

import argparse
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avsr import Fusion, Recognizer
from avsr.corpus.grid import read_grid
from avsr.model.modes import Condition, Tuning
from avsr.model.scores import Scores
from avsr.report import table
from avsr.scoring import RESAMPLES
from avsr.settings import Mode, TuningSettings
from avsr.training.tuning import Grid
from benchmarks.robustness import DATA, babble_for, conditions, edits, read, score

SNRS = (9.55, 0, -5)
GRID = TuningSettings(lambda_a=(0.003, 0.01, 0.03, 0.1, 0.3), lambda_v=(0.1, 0.3, 1, 3, 10, 30), utterances=1)
RUNS = {
    "paper": "the paper's system",
    "lips": "+ learned lips",
    "ears": "+ learned audio front end",
    "noise": "+ training in noise",
}


class Rung(NamedTuple):
    name: str
    recognizer: Recognizer
    mode: Mode = "auto"
    in_step: bool = True  # the offset is corrected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, help=f"the folder of the runs {', '.join(RUNS)} and default")
    rows = []
    before: dict[str, np.ndarray] = {}
    for rung in ladder(parser.parse_args().runs):
        counts = measure(rung)
        rows.append([rung.name, *(cell(counts[column], before.get(column)) for column in counts)])
        before = counts
    print(table(["system", *counts], rows))


def ladder(runs: Path) -> Iterator[Rung]:
    yield from (Rung(name, Recognizer.load(runs / run / "model")) for run, name in RUNS.items())
    default = Recognizer.load(runs / "default/model")
    votes_only, states_only = deepcopy(default), deepcopy(default)
    assert votes_only.model.lips and votes_only.model.lips.state_head
    assert states_only.model.lips and states_only.model.lips.conjunction
    for parameter in votes_only.model.lips.state_head.parameters():
        parameter.zero_()
    states_only.model.lips.conjunction.log_power.fill_(-np.inf)
    yield Rung("+ heads trained through the fusion layer", retuned(votes_only), "full_consonant", in_step=False)
    yield Rung("+ the state head", default, "full_consonant", in_step=False)
    yield Rung("+ offset correction", default, "full_consonant")
    yield Rung("+ learned reliabilities: the default", default)
    yield Rung("the default without the phoneme votes", states_only)


def retuned(recognizer: Recognizer) -> Recognizer:
    dev, babble = read(recognizer, read_grid(DATA / "grid").part("dev")), babble_for("dev")
    words = [recording.utterance.words for recording in dev]

    def retune(condition: Condition) -> Condition:
        scores = unshifted(score(recognizer, [recording.with_noise(babble, condition.snr) for recording in dev]))
        modes: tuple[Mode, ...] = ("video", "full_consonant")
        points = {mode: Grid.search(recognizer.model, scores, words, mode, GRID).best for mode in modes}
        return condition.model_copy(update={"points": condition.points | points})

    return replace(recognizer, tuning=Tuning(conditions=tuple(map(retune, recognizer.tuning.conditions))))


def unshifted(scores: list[Scores]) -> list[Scores]:
    return [replace(batch, recordings=[r.model_copy(update={"lag": 0}) for r in batch.recordings]) for batch in scores]


def measure(rung: Rung) -> dict[str, np.ndarray]:
    """For each column of the table, [utterances, 2]: the words and the errors, summed over its conditions."""
    recognizer, babble = rung.recognizer, babble_for("test")
    clean = read(recognizer, read_grid(DATA / "grid").part("test"))
    columns = {
        "clean": [clean],
        "in babble": ([recording.with_noise(babble, snr) for recording in clean] for snr in SNRS),
        "spoiled": (recordings for _, recordings in conditions(recognizer, "test")),
        "video alone": [clean],
    }
    totals = {column: np.zeros((len(clean), 2)) for column in columns}
    for column, sets in columns.items():
        fusion = Fusion(mode="video" if column == "video alone" else rung.mode)
        for recordings in sets:
            scores = score(recognizer, recordings)
            counts = edits(recognizer, recordings, scores if rung.in_step else unshifted(scores), fusion)
            totals[column] += np.column_stack([counts[:, 0], counts[:, 1:].sum(1)])
    return totals


def cell(counts: np.ndarray, before: np.ndarray | None) -> str:
    """The WER, and the 95% interval of its change from the row before."""
    words, errors = counts.T
    rate = f"{100 * errors.sum() / words.sum():.1f}"
    if before is None:
        return rate
    draws = np.random.default_rng(0).integers(len(words), size=(RESAMPLES, len(words)))
    low, high = np.percentile(100 * (errors - before[:, 1])[draws].sum(1) / words[draws].sum(1), (2.5, 97.5))
    return f"{rate} ({low:+.1f}, {high:+.1f})"


if __name__ == "__main__":
    main()
