"""Fitting all pairwise heads and voting with them, beside scikit-learn, on synthetic clusters."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem
from sklearn.multiclass import OneVsOneClassifier
from sklearn.pipeline import make_pipeline

from avsr.evidence import ClassStatistics, PairwiseHeads, RBFMap, Voting
from benchmarks.kaldi import JOBS
from benchmarks.speed.setting import Row, Setting
from benchmarks.timing import timed

CLASSES, FEATURES, LANDMARKS = 40, 32, 256
FRAMES_AT_ONCE = 10_000


def heads(_: Setting) -> Iterator[Row]:
    for frames in (10_000, 100_000):
        chance = np.random.default_rng(0)
        labels = chance.integers(CLASSES, size=2 * frames)
        inputs = chance.normal(0, 0.6, (CLASSES, FEATURES))[labels] + chance.normal(size=(len(labels), FEATURES))
        problem = inputs[:frames].astype(np.float32), inputs[frames:].astype(np.float32), labels[:frames]
        (peer, theirs), (own, ours) = timed(partial(_peer, *problem), 1), timed(partial(_own, *problem))
        note = " and ".join(f"{np.mean(found == labels[frames:]):.1%}" for found in (theirs, ours))
        yield Row(f"780 heads, {frames:,} frames", peer, own, f"{note} right")


def _peer(train: np.ndarray, test: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """With the fastest of its solvers."""
    kernel = Nystroem(gamma=1 / (2 * train.var(0).sum()), n_components=LANDMARKS, random_state=0)
    pairs = OneVsOneClassifier(LinearDiscriminantAnalysis("lsqr"), n_jobs=JOBS)
    return make_pipeline(kernel, pairs).fit(train, labels).predict(test)


@torch.no_grad()
def _own(train: np.ndarray, test: np.ndarray, labels: np.ndarray) -> np.ndarray:
    inputs, classes, others = (torch.from_numpy(array).split(FRAMES_AT_ONCE) for array in (train, labels, test))
    kernel, statistics = RBFMap.fit(inputs[0][:LANDMARKS]), ClassStatistics(CLASSES, LANDMARKS)
    for part, own in zip(inputs, classes, strict=True):
        statistics.accumulate(kernel(part), own)
    voter = torch.nn.Sequential(kernel, PairwiseHeads.fit(statistics), Voting(CLASSES))
    return torch.cat([voter(part).argmax(1) for part in others]).numpy()
