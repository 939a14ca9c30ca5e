"""What each part of the default system adds, on GRID's test split, with paired bootstrap intervals."""

import argparse
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from avsr import Fusion, Recognizer
from avsr.corpus.grid import read_grid
from avsr.model.lips import LipReader
from avsr.model.modes import Condition, Tuning
from avsr.model.scores import Scores
from avsr.model.system import Acoustics, Model
from avsr.report import table
from avsr.scoring import RESAMPLES
from avsr.settings import CLEAN, Mode, TuningSettings
from benchmarks.reliability import DATA, babble_for, best_point, conditions, edits, read, score

SNRS = (9.55, 0, -5)
COLUMNS = ("clean", "in babble", "video alone", "spoiled")
GRID = TuningSettings(lambda_a=(0.001, 0.003, 0.01, 0.03, 0.1), lambda_v=(1, 3, 10, 30), utterances=1)
Counts = dict[str, np.ndarray]  # for each column, [utterances, 2]: the words and the errors in all its conditions


class Rung(NamedTuple):
    name: str
    recognizer: Recognizer
    mode: Mode
    change: Callable[[Scores], Scores] = lambda scores: scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paper", help="a model trained with experiment=tbm_paper")
    parser.add_argument("plain", help="a model trained with audio.augment=false evidence.learned=false")
    parser.add_argument("default", help="a model trained with the defaults")
    paper, plain, default = (Recognizer.load(Path(path)) for path in vars(parser.parse_args()).values())
    rows = []
    before: Counts = {}
    for rungs in ladder(paper, plain, default):
        for rung, counts in zip(rungs, measure(rungs), strict=True):
            rows.append([rung.name, *(cell(counts.get(column), before.get(column)) for column in COLUMNS)])
            before = counts
    print(table(["system", *COLUMNS], rows))


def ladder(paper: Recognizer, plain: Recognizer, default: Recognizer) -> Iterator[list[Rung]]:
    """In groups that share their streams' scores."""
    yield [Rung("the paper's system", paper, "bayesian")]
    for name, hearing in (
        ("+ learned lips", paper),
        ("+ learned audio features", plain),
        ("+ training in noise", default),
    ):
        yield [retuned(Rung(name, with_hearing(plain, hearing.model), "bayesian"))]

    states_only = deepcopy(default)
    assert isinstance(states_only.model.lips, LipReader) and states_only.model.lips.conjunction
    states_only.model.lips.conjunction.log_power.fill_(-np.inf)
    yield [
        retuned(Rung("+ heads trained through the fusion layer", default, "full_consonant", votes_only)),
        Rung("+ the state head", default, "full_consonant", unshifted),
        Rung("+ offset correction", default, "full_consonant"),
        Rung("+ learned reliabilities: the default", default, "auto"),
        Rung("the default without the phoneme votes", states_only, "auto"),
    ]


def with_hearing(seeing: Recognizer, hearing: Model) -> Recognizer:
    assert hearing.decoder.tree == seeing.model.decoder.tree, "The models must be trained on one corpus, on the CPU."
    acoustics = Acoustics(hearing.decoder, hearing.front_end, hearing.audio)
    return replace(seeing, model=Model(acoustics, seeing.model.lips, hearing.stack))


def unshifted(scores: Scores) -> Scores:
    return replace(scores, recordings=[recording._replace(lag=0) for recording in scores.recordings])


def votes_only(scores: Scores) -> Scores:
    return replace(unshifted(scores), streams=scores.streams | {"states": torch.ones_like(scores.streams["states"])})


def retuned(rung: Rung) -> Rung:
    recognizer = rung.recognizer
    dev, babble = read(recognizer, read_grid(DATA / "grid").part("dev")), babble_for("dev")
    words = [recording.utterance.words for recording in dev]

    def retune(condition: Condition) -> Condition:
        scores = list(map(rung.change, score(recognizer, [r.with_noise(babble, condition.snr) for r in dev])))
        modes: tuple[Mode, ...] = ("video", rung.mode)
        points = {mode: best_point(recognizer, scores, words, mode, GRID) for mode in modes}
        return condition.model_copy(update={"points": condition.points | points})

    tuned = tuple(retune(condition) for condition in recognizer.tuning.conditions if condition.snr in (CLEAN, *SNRS))
    return rung._replace(recognizer=replace(recognizer, tuning=Tuning(conditions=tuned)))


def measure(rungs: list[Rung]) -> list[Counts]:
    recognizer, babble = rungs[-1].recognizer, babble_for("test")
    clean = read(recognizer, read_grid(DATA / "grid").part("test"))
    columns = {
        ("clean", "video alone"): [clean],
        ("in babble",): ([recording.with_noise(babble, snr) for recording in clean] for snr in SNRS),
        ("spoiled",): (recordings for _, recordings in conditions(recognizer, "test")) if len(rungs) > 1 else [],
    }
    totals: list[Counts] = [{} for _ in rungs]
    for names, sets in columns.items():
        for recordings in sets:
            scores = score(recognizer, recordings)
            for rung, total in zip(rungs, totals, strict=True):
                for name in names:
                    fusion = Fusion(mode="video" if name == "video alone" else rung.mode)
                    counts = edits(rung.recognizer, recordings, list(map(rung.change, scores)), fusion)
                    total[name] = total.get(name, 0) + np.column_stack([counts[:, 0], counts[:, 1:].sum(1)])
    return totals


def cell(counts: np.ndarray | None, before: np.ndarray | None) -> str:
    """The WER, and the 95% interval of its change from the row before."""
    if counts is None:
        return ""
    words, errors = counts.T
    rate = f"{100 * errors.sum() / words.sum():.1f}"
    if before is None:
        return rate
    draws = np.random.default_rng(0).integers(len(words), size=(RESAMPLES, len(words)))
    low, high = np.percentile(100 * (errors - before[:, 1])[draws].sum(1) / words[draws].sum(1), (2.5, 97.5))
    return f"{rate} ({low:+.1f}, {high:+.1f})"


if __name__ == "__main__":
    main()
