"""The stage that tunes the reliabilities on dev, for few word errors.

On train the encoders know the lips by heart, so the video seems better there than it ever is on a new file.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from avsr.model.system import Evidence, Model
from avsr.progress import progress
from avsr.search import Graph
from avsr.training.descent import Descent
from avsr.training.examples import Aligned, Spoiler
from avsr.training.fusion import AS_LEARNED, Spoiled, score_samples, state_loss, unfrozen
from avsr.training.paths import path_scores

MAX_FRAMES = 400_000  # kept with their scores
MAX_COPIES = 15  # of dev
CASE_FILES = 8
RATE, WEIGHT_DECAY = 0.005, 0.05
MARGIN = 0.5  # by which the right sentence should lead a rival, for each frame on which their phonemes differ
SENTENCE_WEIGHT = 4.0  # beside the frames' cross-entropy
SHORTFALL = 10.0  # past this, a rival's lead counts less and less: the sentence is lost anyway


class Case(NamedTuple):
    """A few spoiled utterances, scored once and for all."""

    evidence: Evidence
    states: Tensor  # [frames] the right ones
    right: Graph  # of each one's transcript

    def size(self) -> int:
        """In bytes, near enough: the plausibilities take as many as the likelihoods."""
        return 2 * self.evidence.heard.nbytes


def spoiled_cases(model: Model, dev: Sequence[Aligned], spoiler: Spoiler) -> Iterator[Case]:
    """Dev many times over, less any sentence that the grammar does not allow."""
    grammars = {(words := e.stored.utterance.words): model.decoder.language.grammar.only(words) for e in dev}
    graphs = {words: model.decoder.compile(grammar).to(model.device) for words, grammar in grammars.items() if grammar}
    usable = [example for example in dev if example.stored.utterance.words in graphs] * MAX_COPIES
    fitting = int((torch.tensor([len(example.states) for example in usable]).cumsum(0) <= MAX_FRAMES).sum())
    spoiled = Spoiled(usable, spoiler, reframe=False, fixed=True)
    for indices in progress(torch.arange(fitting).split(CASE_FILES) if fitting else [], "Spoiling dev", unit="batch"):
        batch = [spoiled[index] for index in indices.tolist()]
        scores, states = score_samples(model, batch)
        right = Graph.join([graphs[example.recording.utterance.words] for example, _ in batch])
        yield Case(model.evidence(scores, "auto"), states, right)


class ReliabilityStage(Descent):
    """Frames alone mislead: a competing talker's phonemes are wrong for whole words on end, and so add up.

    The loss therefore adds how far the best sentence in the graph leads the right one.
    """

    name, title = "reliability", "Reliabilities"
    collate = staticmethod(lambda cases: cases[0].load())
    whole_model = True

    def __init__(self, model: Model) -> None:
        super().__init__(1, RATE, WEIGHT_DECAY)
        self.model = model

    def groups(self) -> list[dict[str, Any]]:
        return [{"params": unfrozen(self.model.arbiter)}]

    def loss(self, batch: Case) -> dict[str, Tensor]:
        fused, lengths = self.model.weigh(batch.evidence).weighted(AS_LEARNED), batch.evidence.lengths
        owner = self.model.phoneme_of_state
        # Sentences set the streams' balance and frames their size, since shrinking the scores would hide any lead.
        size = fused.amax(1, keepdim=True) - fused.mean(1, keepdim=True) + 1e-3
        handicapped = (fused - fused.mean(1, keepdim=True)) * (size.detach() / size) - MARGIN * (
            owner == owner[batch.states, None]
        )
        decoder = self.model.decoder
        best, _ = path_scores(decoder.graph_on(self.device), handicapped, lengths, decoder.quick_beam)
        lead = (best - path_scores(batch.right, handicapped, lengths)[0]).nan_to_num(0, 0, 0).relu()
        return {
            "fused": state_loss(self.model, fused, batch.states),
            "sentences": SENTENCE_WEIGHT * torch.log1p(lead / SHORTFALL).mean(),
        }
