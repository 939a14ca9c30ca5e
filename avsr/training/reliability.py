"""The stage that tunes the reliabilities on dev, for few word errors.

On train the encoders know the lips by heart, so the video seems better there than it ever is on a new file.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from avsr.model.system import Model
from avsr.search import Graph, best_paths
from avsr.settings import TrainSettings
from avsr.spans import Spans
from avsr.training.examples import Example
from avsr.training.fusion import FusionStage, Sample, unfrozen

MARGIN = 0.5  # by which the right sentence should lead a rival, for each frame on which their phonemes differ
SHORTFALL = 3.0  # past this, a rival's lead counts less and less: the sentence is lost anyway


class ReliabilityStage(FusionStage):
    """Frames alone mislead: a competing talker's phonemes are wrong for whole words on end, and so add up.

    The loss therefore adds how far the best sentence in the graph leads the right one.
    """

    name, title = "reliability", "Reliabilities"

    def __init__(self, model: Model, dev: Sequence[Example], settings: TrainSettings) -> None:
        super().__init__(model, settings)
        sentences = {example.recording.utterance.words for example in dev}
        grammars = {words: model.language.grammar.only(words) for words in sentences}
        self.graphs = {words: model.graph_of(grammar) for words, grammar in grammars.items() if grammar}
        self.examples = [example for example in dev if example.recording.utterance.words in self.graphs]

    def groups(self) -> list[dict[str, Any]]:
        return [{"params": unfrozen(self.arbiter)}]

    def loss(self, batch: list[Sample]) -> dict[str, Tensor]:
        scores, fused, states = self.fuse(batch)
        owner, spans = self.model.phoneme_of_state, Spans(scores.lengths, self.device)
        handicapped = fused - MARGIN * (owner == owner[states, None])

        def best_score(graph: Graph) -> Tensor:
            """[files], with the gradient of the scores along the best path."""
            paths = best_paths(graph, handicapped, scores.lengths)
            columns = graph.emission.to(self.device)[paths.node].long()
            along = spans.total(handicapped.gather(1, columns[:, None])[:, 0])
            return paths.score + along - along.detach()

        right = Graph.join([self.graphs[example.recording.utterance.words] for example, _ in batch])
        lead = (best_score(self.model.graph) - best_score(right)).nan_to_num(0, 0, 0).relu()
        return {"fused": self.frame_loss(fused, states), "sentences": torch.log1p(lead / SHORTFALL).mean()}
