"""Hydra's own sweep, with the points that differ only in their weights joined in one job, and jobs split in shards.

Hydra finds sweepers only in this package. Every Hydra program imports them all, so this one imports nothing of avsr.
"""

import json
import re
from collections import defaultdict
from functools import partial
from itertools import chain
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.types import Override, Quote, QuotedString
from omegaconf import OmegaConf

WEIGHT = re.compile(r"fusion\.(lambda_a|lambda_v|lm_weight|word_penalty)=(-?[\d.]+(?:e[-+]?\d+)?)")
SCORING = re.compile(r"(noise|corpus|split|input|model)\b")  # jobs that differ in these can share no scores
FOLLOWER = re.compile(r"\$\\?\{(fusion)?\.")  # an interpolation that may need a swept weight
MOST_POINTS = 128  # in a job, which holds all their words in memory
Job = list[str]


class PortionSweeper(BasicSweeper):
    def split_arguments(self, overrides: list[Override], max_batch_size: int | None) -> list[list[Job]]:  # type: ignore[override]
        """Each batch of jobs ends before the next begins."""
        assert self.config
        (jobs,), shards = BasicSweeper.split_arguments(overrides, None), self.config.shards
        folders: Any = OmegaConf.to_container(self.config.hydra.sweep)
        if folders["subdir"] != "${hydra.job.num}" or any(map(FOLLOWER.search, chain(*jobs))):
            return BasicSweeper.split_arguments(overrides, max_batch_size)  # each point needs a config of its own
        portions = _portions(jobs)
        rounds: list[list[int | None]] = [[None]]
        if isinstance(shards, int) and shards > 1:
            rounds = [list(range(shards)), *rounds]  # the last merges them
        alone = len({tuple(filter(SCORING.match, shared)) for shared, _ in portions}) == len(portions)
        job = partial(_job, shards=shards, alone=alone)
        batches = ([job(*portion, shard=shard) for portion in portions for shard in turn] for turn in rounds)
        return [chunk for batch in batches for chunk in self.split_overrides_to_chunks(batch, max_batch_size)]


def _portions(jobs: list[Job]) -> list[tuple[Job, list[dict[str, Any]]]]:
    """What each group of points shares, and its points. A point keeps the number that Hydra would give it."""
    groups: dict[tuple[str, ...], list[dict[str, Any]]] = defaultdict(list)
    for number, job in enumerate(jobs):
        weights = {found[1]: found[2] for found in map(WEIGHT.fullmatch, job) if found}
        groups[tuple(part for part in job if not WEIGHT.fullmatch(part))].append({"number": number, "weights": weights})
    starts = ((shared, own, first) for shared, own in groups.items() for first in range(0, len(own), MOST_POINTS))
    return [(list(shared), own[first : first + MOST_POINTS]) for shared, own, first in starts]


def _job(shared: Job, points: list[dict[str, Any]], **facts: object) -> Job:
    portion = QuotedString(json.dumps({"points": points, **facts}), Quote.single).with_quotes()
    return [*shared, f"+portion={portion}", f"hydra.sweep.subdir={points[0]['number']}"]
